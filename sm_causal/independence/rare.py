"""A second opinion for robust tests of rare events, whose sandwich can collapse.

If two rare events never coincide, the residuals of each are all alike where the other occurs. Both
regressions then find almost no variance, and independence is rejected at any level. The classical
F test does not estimate that variance from the few rows, so it has to reject too.
"""

from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from sm_causal._typing import Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import Outcomes
from sm_causal.independence.blocks import widths
from sm_causal.independence.wilks import Wilks

RARE_CELL = 10
"""Below this many expected observations, a combination of two levels is rare."""
RARE_LEVEL = 20
"""The same for one level, against a continuous variable."""


class RareEvents:
    """Counts are divided by the design effect, which is also applied to the F statistic."""

    def __init__(self, data: Dataset, rare_level: float = RARE_LEVEL) -> None:
        self._data, self._rare_level = data, rare_level
        self._share = np.array([_rarest_share(data, v) for v in range(len(data.names))])

    def checked(self, found: Outcomes, x: Ints, y: Ints, given: Ints) -> Outcomes:
        """Raise the p-value to the F test's where an event is rare. The statistic stays."""
        a, b = self._share[x], self._share[y]
        if not (a * b < 1).any():
            return found
        effect = self._design_effect(x, y)
        needed = np.where((a < 1) & (b < 1), RARE_CELL, self._rare_level)
        rare = (a * b < 1) & (self._data.nobs * a * b / effect < needed) & found.reliable
        second = Outcomes.partly(rare, Wilks(self._data).outcomes, x, y, given)
        p, q, s = widths(self._data, x, y, given)
        spare = np.maximum(self._data.moments.nobs - s - p - q, 1)
        pvalue = fdtrc(second.df, spare, second.statistic / effect)
        return found._replace(pvalue=np.fmax(found.pvalue, np.where(second.reliable, pvalue, 0)))

    def _design_effect(self, x: Ints, y: Ints) -> Floats:
        """Kish's factor for the weights, plus Moulton's for correlation within clusters."""
        kish, most, by_variable = self._effects_on_means
        if most <= 1.001 * kish:
            return np.full(len(x), kish)
        shared = (by_variable[x] - kish) * (by_variable[y] - kish) / (most - kish)
        return kish + np.clip(shared, 0, most - kish)

    @cached_property
    def _effects_on_means(self) -> tuple[float, float, Floats]:
        """Of weighting alone, of clusters whose rows are all alike, and for each variable."""
        data, weights = self._data, self._data.row_weights
        kish = 1.0
        if data.sampling.sampling_weights is not None:
            kish = float(weights @ (weights / data.row_counts)) / data.nobs
        if (sandwich := data.sandwich) is None or sandwich.cov_type.name.startswith("HC"):
            return kish, kish, np.zeros(0)

        def effect(scores: Floats) -> float:
            return float(sandwich.meat(sandwich.total(scores[None])).item())

        by_column = [effect(column * np.sqrt(weights)) for column in data.unit_rows[1].T]
        return kish, effect(weights) / data.nobs, np.maximum.reduceat(by_column, data.offsets[:-1])


def _rarest_share(data: Dataset, v: int) -> float:
    """Of a variable's rarest level, or off the value that most rows of a number have. Else 1."""
    values, weights = data.rows[:, v], data.row_weights
    if data.variables[v].is_categorical:
        return float(np.bincount(values.astype(np.intp), weights).min()) / data.nobs
    # A value that most rows have is the median.
    off = values != np.partition(values, len(values) // 2)[len(values) // 2]
    is_lumpy = np.count_nonzero(off) <= len(values) / 2
    return float(weights @ off) / data.nobs if is_lumpy else 1.0
