"""Making one decision of the two regressions that can test a pair."""

import numpy as np

from sm_causal._typing import Bools, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import Outcomes


def responses(data: Dataset, x: Ints, y: Ints) -> tuple[Bools, Bools]:
    """Whether x, and whether y, is to be regressed on the other.

    A polynomial or spline is a response only if the other variable is one too.
    """
    curved = np.array([bool(variable.further) for variable in data.variables])
    return curved[y] | ~curved[x], curved[x] | ~curved[y]


def larger_p(a: Outcomes, b: Outcomes) -> Outcomes:
    """The outcome with the larger p-value, of those that are reliable.

    Its level holds if either regression is specified correctly.
    """
    weaker = (b.pvalue > a.pvalue) | ((b.pvalue == a.pvalue) & (b.statistic < a.statistic))
    weaker |= np.isnan(a.pvalue)
    return a.where(np.where(a.reliable == b.reliable, weaker, b.reliable), b)


def simes(a: Outcomes, b: Outcomes) -> Outcomes:
    """Simes' rule, for regressions that test different things: twice the smaller p, if smaller."""
    larger = larger_p(a, b)
    smaller = a.where(larger.statistic == a.statistic, b)
    doubled = smaller._replace(pvalue=2 * smaller.pvalue)
    return larger.where(doubled.reliable & (doubled.pvalue < larger.pvalue), doubled)
