"""The variables of a model with lags: which are copies of which."""

from dataclasses import dataclass

import numpy as np

from sm_causal._typing import Bools, Ints


@dataclass(frozen=True, eq=False)
class Window:
    """The present period and the `lags` before it."""

    lags: int
    earlier: Ints
    """For each variable, its copy one period before, or -1."""
    past: Bools
    """The variables that are taken as given: lagged copies, and those that have no lags."""

    @property
    def unlagged(self) -> list[int]:
        """The variables that their own past determines, such as a constant trait or a trend."""
        return np.setdiff1d(np.flatnonzero(self.past), self.earlier).tolist()

    def lag(self, v: int) -> int:
        """How many periods before the present a variable is."""
        later = np.flatnonzero(self.earlier == v)
        return 1 + self.lag(int(later[0])) if later.size else 0

    def shifted(self, v: int, periods: int) -> int:
        """The copy that many periods earlier, or later if negative, or -1 if there is none."""
        for _ in range(abs(periods)):
            step = [self.earlier[v]] if periods > 0 else np.flatnonzero(self.earlier == v)
            v = int(step[0]) if v >= 0 and len(step) else -1
        return v
