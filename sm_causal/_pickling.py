"""Pickling for objects that hold the user's own functions."""

from typing import ClassVar

import cloudpickle


class PicklesFunctions:
    """Lets plain `pickle` store lambdas, local functions and modules among the attributes."""

    _not_pickled: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> bytes:
        kept = {key: value for key, value in vars(self).items() if key not in self._not_pickled}
        return cloudpickle.dumps(kept)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))
