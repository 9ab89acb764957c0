"""An answer under one formula, and the answers of a whole class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sm_causal._typing import Floats
from sm_causal.data.variables import Variable

Setting = dict[int, Floats]
"""For each treatment, the values of its design columns."""


class Estimate(NamedTuple):
    """One entry for each measure of the outcome."""

    low: Floats
    high: Floats
    """Above `low` where the answer depends on cells that the data never show."""
    se: Floats
    df: float = np.inf

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        """A confidence interval, given the graph."""
        margin = -stdtrit(self.df, alpha / 2) * self.se
        return self.low - margin, self.high + margin


@dataclass(frozen=True)
class Answer:
    """The estimates under each formula of the class."""

    estimates: Sequence[Estimate]

    @property
    def identified(self) -> bool:
        """Whether the class and the data give a single value."""
        low, high = self.bounds
        if len(self.estimates) == 1:
            return not (low < high).any()
        return bool(np.allclose(low, high, rtol=1e-10, atol=0))

    @property
    def value(self) -> Floats:
        """The estimate, or NaN if it is not identified."""
        return self._if_identified(self.estimates[0].low)

    @property
    def se(self) -> Floats:
        """Its standard error given the graph: the largest, if several formulas agree on it."""
        return self._if_identified(reduce(np.maximum, (e.se for e in self.estimates)))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The smallest and largest estimates."""
        return _hull([(estimate.low, estimate.high) for estimate in self.estimates])

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        """The smallest interval that holds the confidence interval of every formula."""
        return _hull([estimate.interval(alpha) for estimate in self.estimates])

    def _if_identified(self, values: Floats) -> Floats:
        return values if self.identified else np.full_like(values, np.nan)


def reported_levels(variable: Variable) -> list[int]:
    """The levels whose probabilities measure a categorical outcome: one of two, or else all."""
    return variable.contrasted if len(variable.levels) == 2 else list(range(len(variable.levels)))


def _hull(ranges: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    if len(ranges) == 1:
        return ranges[0]
    lows, highs = zip(*ranges, strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)
