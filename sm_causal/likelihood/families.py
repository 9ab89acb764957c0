"""The likelihoods of Logit, MNLogit, OrderedModel with the logit link, and Poisson.

Parameters are the intercepts or thresholds, and then each equation's slopes.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import logit

from sm_causal._typing import Floats, Ints
from sm_causal.likelihood.derivatives import canonical, cumulative

Regressors: TypeAlias = tuple[Floats, Ints]
"""A matrix with a row for each design column, and the rows to use. The first is all ones."""


class State(NamedTuple):
    """The log-likelihood and its derivatives."""

    llf: float
    score: Floats
    information: Floats
    unexplained: float
    """About how many observations the regressors fail to predict."""
    by_row: Floats
    """What the family needs to give each row's score."""


class Family(ABC):
    """One response with its weights."""

    n_equations = 1
    has_scale = True
    """Whether the model's variance follows from its mean, so that a likelihood ratio is valid."""

    def __init__(self, weights: Floats, null: Floats) -> None:
        """`null` are the intercepts of the model without regressors."""
        self.weights, self.nobs, self._null = weights, float(weights.sum()), null

    @abstractmethod
    def evaluate(self, regressors: Regressors, params: Floats) -> State:
        """The state at these parameters. Its `llf` is NaN or -inf if they are impossible."""

    @abstractmethod
    def influence(self, design: Floats, by_row: Floats, bread: Floats) -> Floats:
        """`bread` times each row's weighted score. `design` has the rows of the regressors."""

    def start(self, n_regressors: int) -> Floats:
        """The parameters of the model without regressors."""
        return self.packed(self._null, np.zeros((self.n_equations, n_regressors)))

    def packed(self, intercepts: Floats, slopes: Floats) -> Floats:
        """The vector of parameters."""
        return np.concatenate([intercepts, slopes.ravel()])

    def intercepts(self, params: Floats) -> Floats:
        """The intercepts or thresholds."""
        return params[: len(self._null)]

    def slopes(self, params: Floats) -> Floats:
        """The slopes, as [equation, regressor]."""
        return params[len(self._null) :].reshape(self.n_equations, -1)


class _Canonical(Family):
    """A family whose score is the design times the residuals."""

    _response: Floats

    def evaluate(self, regressors: Regressors, params: Floats) -> State:
        size, width = self.n_equations, len(regressors[1])
        to_table, from_table, entries = _layout(size, width)
        first, second = np.zeros((size, width)), np.zeros((size * (size + 1) // 2, width, width))
        out = first, second, np.empty_like(self._response)
        llf = canonical(
            regressors, params[to_table], self._response, self.weights, not self.has_scale, out
        )
        information = second.ravel()[entries]
        return State(
            llf, first.ravel()[from_table], information, self._unexplained(information), out[2]
        )

    def influence(self, design: Floats, by_row: Floats, bread: Floats) -> Floats:
        bread = bread[:, _layout(self.n_equations, len(design))[0]]
        return np.add.reduce([(bread[:, i] @ design) * part for i, part in enumerate(by_row)])

    @abstractmethod
    def _unexplained(self, information: Floats) -> float: ...


class Multinomial(_Canonical):
    """The log odds of each level against the commonest are linear. With two levels, a logit."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        totals = np.bincount(codes, weights)
        others = np.delete(np.arange(len(totals)), totals.argmax())
        super().__init__(weights, np.log(totals[others] / totals.max()))
        self.n_equations, self._response = len(others), (codes == others[:, None]) * weights

    def _unexplained(self, information: Floats) -> float:
        """The sum of p(1 - p) over all the levels."""
        spread = information[: self.n_equations, : self.n_equations]
        return float(spread.trace() + spread.sum())


class Poisson(_Canonical):
    """The log of the mean is linear. Counts are often overdispersed, so nothing else is assumed."""

    has_scale = False

    def __init__(self, counts: Floats, weights: Floats) -> None:
        super().__init__(weights, np.zeros(1))
        self._response = counts[None] * weights / np.average(counts, weights=weights)
        self._positive = float(weights @ (counts > 0))

    def _unexplained(self, information: Floats) -> float:
        return self._positive


class Ordered(Family):
    """The log odds of being at or below each level are a threshold less a linear index."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        totals = np.bincount(codes, weights)
        super().__init__(weights, logit(totals.cumsum()[:-1] / totals.sum()))
        self._codes = codes.astype(np.uint8)

    def evaluate(self, regressors: Regressors, params: Floats) -> State:
        size, width = len(self._null), len(regressors[1])
        cuts = np.concatenate([[-np.inf], params[:size], [np.inf]])
        gaps = -np.expm1(cuts[:-1] - cuts[1:])
        first, second = np.zeros((size + 1, width)), np.zeros((1, width, width))
        out = first, second, np.zeros((size + 1, 6)), np.empty((2, len(self._codes)))
        slopes = np.concatenate([[0.0], params[size:]])
        llf = cumulative(regressors, slopes, (cuts, gaps), self._codes, self.weights, out)
        up, down, upper, lower, both, misses = out[2].T
        information = np.empty((len(params), len(params)))
        between = np.diag(both[1:-1], 1)
        information[:size, :size] = np.diag(upper[:-1] + lower[1:]) + between + between.T
        information[:size, size:], information[size:, :size] = first[1:, 1:], first[1:, 1:].T
        information[size:, size:] = second[0, 1:, 1:]
        score = self.packed(up[:-1] - down[1:], first[0, 1:])
        return State(llf if gaps.min() > 0 else -np.inf, score, information, misses.sum(), out[3])

    def influence(self, design: Floats, by_row: Floats, bread: Floats) -> Floats:
        (up, down), size = by_row, len(self._null)
        on_cuts = np.pad(bread[:, :size], [(0, 0), (1, 1)])
        thresholds = on_cuts[:, 1:][:, self._codes] * up - on_cuts[:, self._codes] * down
        return thresholds + (bread[:, size:] @ design[1:]) * (down - up)


@cache
def _layout(size: int, width: int) -> tuple[Ints, Ints, Ints]:
    """Indices from parameters to a table by equation, back again, and to the information."""
    place = np.arange(size * width).reshape(size, width)
    from_table = np.concatenate([place[:, 0], place[:, 1:].ravel()])
    equation, column = np.divmod(from_table, width)
    later, earlier = np.maximum.outer(equation, equation), np.minimum.outer(equation, equation)
    entries = ((later * (later + 1) // 2 + earlier) * width + column[:, None]) * width + column
    return np.argsort(from_table).reshape(size, width), from_table, entries
