"""Type aliases shared by every layer."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Name: TypeAlias = Hashable
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pair: TypeAlias = tuple[int, int]
Triple: TypeAlias = tuple[int, int, int]
