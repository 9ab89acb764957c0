"""Refusing columns that no test could use."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from sm_causal._names import quoted
from sm_causal._typing import Bools, Floats, Ints, Name


def check_distinct(names: Iterable[Name]) -> None:
    """Refuse names that would print alike."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise ValueError(f"More than one column is named {quoted(repeated)}. Rename or drop one.")


def check_values(names: pd.Index, values: Floats, blocks: dict[int, Floats]) -> None:
    """Refuse infinite values and constant columns. Missing values are passed over."""
    infinite = {v for v in not_finite(values) if np.isinf(values[:, v]).any()}
    if infinite := infinite | {v for v in blocks if np.isinf(blocks[v][:, 1:]).any()}:
        raise ValueError(
            f"There are infinite values in {quoted(names[sorted(infinite)])}, as the log of zero "
            "would give. Remove those rows or change the transformation."
        )
    # A few rows clear most columns, so only the others are read in full.
    suspects = np.flatnonzero(is_flat(values[:32]))
    if (constant := suspects[is_flat(values[:, suspects])]).size:
        raise ValueError(
            f"{quoted(names[constant])} is constant in the rows used, so it cannot be related to "
            "anything. Drop it. No intercept column is needed."
        )


def not_finite(values: Floats) -> Ints:
    """The columns with a missing or infinite value, found in one pass."""
    with np.errstate(all="ignore"):
        return np.flatnonzero(~np.isfinite(values.sum(axis=0)))


def is_flat(values: Floats) -> Bools:
    """The columns that have at most one value, to rounding."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    return ~(high - low > 1e-14 * np.abs(high))
