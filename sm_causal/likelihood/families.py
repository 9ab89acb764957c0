"""The likelihoods of Logit, MNLogit, OrderedModel with the logit link, and Poisson.

A design has a row of ones and then a row for each regressor. Parameters are the intercepts and
then each equation's slopes.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from sm_causal._typing import Floats, Ints


class State(NamedTuple):
    """The log-likelihood and its derivatives."""

    llf: float
    score: Floats
    information: Floats
    unexplained: float
    """About how many observations the regressors fail to predict."""


class Family(ABC):
    """One response with its weights."""

    n_equations = 1
    has_scale = True
    """Whether the model's variance follows from its mean, so that a likelihood ratio is valid."""

    def __init__(self, weights: Floats, null: Floats) -> None:
        """`null` are the intercepts of the model without regressors."""
        self.weights, self.nobs, self._null = weights, float(weights.sum()), null

    @abstractmethod
    def evaluate(self, design: Floats, params: Floats) -> State:
        """The state at these parameters. Its `llf` is NaN or -inf if they are impossible."""

    @abstractmethod
    def influence(self, design: Floats, params: Floats, bread: Floats) -> Floats:
        """`bread` times each row's weighted score."""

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

    @abstractmethod
    def _fitted(self, index: Floats) -> tuple[Floats, float]:
        """The means, and the weighted sum of the log of the normalising constant."""

    @abstractmethod
    def _covariance(self, means: Floats, i: int, j: int) -> Floats:
        """The weighted covariance of two responses."""

    def evaluate(self, design: Floats, params: Floats) -> State:
        index = self._coefficients(params) @ design
        fit = np.vdot(self._response, index)
        means, normalizer = self._fitted(index)
        score = (self._response - means * self.weights) @ design.T
        size = self.n_equations
        information = np.empty((size, len(design), size, len(design)))
        for i in range(size):
            for j in range(i + 1):
                block = (design * self._covariance(means, i, j)) @ design.T
                information[i, :, j] = information[j, :, i] = block
        order = self._order(len(design))
        spread = information[:, 0, :, 0]
        return State(
            fit - normalizer,
            score.ravel()[order],
            information.reshape(len(order), -1)[order][:, order],
            float(spread.trace() + spread.sum()),
        )

    def influence(self, design: Floats, params: Floats, bread: Floats) -> Floats:
        means, _ = self._fitted(self._coefficients(params) @ design)
        residuals = self._response - means * self.weights
        bread = bread[:, np.argsort(self._order(len(design)))].reshape(len(bread), -1, len(design))
        return np.add.reduce([(bread[:, i] @ design) * part for i, part in enumerate(residuals)])

    def _coefficients(self, params: Floats) -> Floats:
        return np.column_stack([self.intercepts(params), self.slopes(params)])

    def _order(self, width: int) -> Ints:
        """Where each parameter is in the flattened coefficients."""
        place = np.arange(self.n_equations * width).reshape(-1, width)
        return self.packed(place[:, 0], place[:, 1:])


class Multinomial(_Canonical):
    """The log odds of each level against the commonest are linear. With two levels, a logit."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        totals = np.bincount(codes, weights)
        others = np.delete(np.arange(len(totals)), totals.argmax())
        super().__init__(weights, np.log(totals[others] / totals.max()))
        self.n_equations, self._response = len(others), (codes == others[:, None]) * weights

    def _fitted(self, index: Floats) -> tuple[Floats, float]:
        if index.max() < 500:
            odds = np.exp(index, out=index)
            total = odds.sum(axis=0) + 1
            return np.divide(odds, total, out=odds), self.weights @ np.log(total)
        top = np.maximum(index.max(axis=0), 0)
        odds = np.exp(index - top)
        total = odds.sum(axis=0) + np.exp(-top)
        return odds / total, self.weights @ (np.log(total) + top)

    def _covariance(self, means: Floats, i: int, j: int) -> Floats:
        return self.weights * means[i] * (float(i == j) - means[j])


class Poisson(_Canonical):
    """The log of the mean is linear. Counts are often overdispersed, so nothing else is assumed."""

    has_scale = False

    def __init__(self, counts: Floats, weights: Floats) -> None:
        super().__init__(weights, np.zeros(1))
        self._response = counts[None] * weights / np.average(counts, weights=weights)
        self._positive = float(weights @ (counts > 0))

    def evaluate(self, design: Floats, params: Floats) -> State:
        return super().evaluate(design, params)._replace(unexplained=self._positive)

    def _fitted(self, index: Floats) -> tuple[Floats, float]:
        means = np.exp(index)
        return means, self.weights @ means[0]

    def _covariance(self, means: Floats, i: int, j: int) -> Floats:
        return self.weights * means[0]


class Ordered(Family):
    """The log odds of being at or below each level are a threshold less a linear index."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        totals = np.bincount(codes, weights)
        super().__init__(weights, logit(totals.cumsum()[:-1] / totals.sum()))
        self._codes = codes
        self._above = (codes == np.arange(len(totals) - 1)[:, None]) * weights
        """For each threshold, the weight of the rows that it bounds from above."""
        self._below = (codes == np.arange(1, len(totals))[:, None]) * weights

    def evaluate(self, design: Floats, params: Floats) -> State:
        high, low, chance = self._bounds(design, params)
        up, down = high * (1 - high) / chance, low * (1 - low) / chance
        # The second derivatives of minus the log-likelihood in the upper and the lower bound.
        upper, lower, both = up * (up + 2 * high - 1), down * (down + 1 - 2 * low), -up * down
        regressors, size = design[1:], len(self._null)
        information = np.empty((len(params), len(params)))
        between = (self._above[1:] @ both)[:, None] * np.eye(size - 1, size, 1)
        information[:size, :size] = np.diag(self._above @ upper + self._below @ lower)
        information[: size - 1, :size] += between
        information[:size, : size - 1] += between.T
        mixed = -(self._above * (upper + both) + self._below * (lower + both)) @ regressors.T
        information[:size, size:], information[size:, :size] = mixed, mixed.T
        curvature = self.weights * (upper + lower + 2 * both)
        information[size:, size:] = (regressors * curvature) @ regressors.T
        slopes = regressors @ (self.weights * (down - up))
        score = self.packed(self._above @ up - self._below @ down, slopes)
        llf = float(self.weights @ np.log(chance))
        return State(llf, score, information, float(self.weights @ (1 - chance)))

    def influence(self, design: Floats, params: Floats, bread: Floats) -> Floats:
        high, low, chance = self._bounds(design, params)
        up, down = high * (1 - high) / chance, low * (1 - low) / chance
        size = len(self._null)
        thresholds = bread[:, :size] @ (self._above * up - self._below * down)
        return thresholds + (bread[:, size:] @ design[1:]) * (self.weights * (down - up))

    def _bounds(self, design: Floats, params: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities of being at most at each row's level, below it, and at it."""
        index = self.slopes(params)[0] @ design[1:]
        cuts = np.concatenate([[-np.inf], self.intercepts(params), [np.inf]])
        with np.errstate(over="ignore"):
            high = 1 / (1 + np.exp(index - cuts[1:][self._codes]))
            low = 1 / (1 + np.exp(index - cuts[self._codes]))
            # Written so that it keeps its precision where both are near 1.
            beyond = 1 / (1 + np.exp(cuts[self._codes] - index))
            return high, low, high * beyond * -np.expm1(-np.diff(cuts))[self._codes]
