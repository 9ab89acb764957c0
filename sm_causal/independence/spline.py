"""A test for dependence of any shape in the mean, by products of spline residuals."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr

from sm_causal._typing import Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.data.linear import within
from sm_causal.independence.base import IndependenceTest, Outcomes, budget_at
from sm_causal.independence.rare import RareEvents
from sm_causal.independence.symmetry import simes
from sm_causal.independence.wald import quadratic_form, wald_outcomes

_ROWS_PER_COLUMN = 4
_NIL = 1e-9
_Wald = tuple[float, int, float]
"""The statistic, the number of moments, and the reference degrees of freedom."""
_UNDECIDED = np.nan, 1, 1.0


class SplineResiduals(IndependenceTest):
    """Regress x and y on additive cubic splines of the given variables, and compare the residuals.

    Each residual must be uncorrelated with the other and with three waves of the other. The
    first moment alone, and all seven, have Wald tests that Simes' rule combines.
    """

    name = "Spline residual"
    assumes = "Means are sums of smooth functions of single variables."

    def __init__(self, data: Dataset) -> None:
        if data.feedback is not None:
            raise ValueError(
                "test='spline' cannot correct the Nickell bias of lags with unit effects. Use "
                "test='auto' or test='rank'."
            )
        self.data, self.nobs = data, data.moments.nobs
        self.budget = budget_at(300 + len(data.rows) / 4)
        if data.sandwich is None:
            self.assumes += " Rows are independent."
        self._sandwich, self._root = data.sandwich_or_hc0, np.sqrt(data.row_weights)
        self._share = self._sandwich.total(data.row_weights) / data.nobs
        self._rare = RareEvents(data, rare_level=0)
        nodes = range(len(data.names))
        self._own = [self._basis(data.design([v])[:, : self._width(v)]) for v in nodes]
        self._smooth = [
            self._own[v] if data.variables[v].is_categorical else self._basis(_splines(data, v))
            for v in nodes
        ]

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        questions = zip(x.tolist(), y.tolist(), given.tolist(), strict=True)
        tests = np.array([self._test(*question) for question in questions]).reshape(-1, 2, 3)
        linear, every = (wald_outcomes(*part) for part in tests.transpose(1, 2, 0))
        found = simes(linear, every)._replace(reliable=every.reliable)
        return self._rare.checked(found, x, y, given)

    def _test(self, x: int, y: int, given: list[int]) -> list[_Wald]:
        """The test of the residuals' own products, and that of all the moments."""
        undecided = [_UNDECIDED] * 2
        basis = np.vstack([np.empty((0, len(self._root))), *(self._smooth[v] for v in given)])
        df_resid = self.nobs - 1 - len(basis)
        if self.nobs < _ROWS_PER_COLUMN * (len(basis) + len(self._own[x]) * len(self._own[y]) + 6):
            return undecided
        values, vectors = np.linalg.eigh(basis @ basis.T)
        basis = (vectors[:, values > _NIL] / np.sqrt(values[values > _NIL])).T @ basis

        def net(rows: Floats) -> Floats:
            return rows - (rows @ basis.T) @ basis

        a, b = net(self._own[x]), net(self._own[y])
        if min((a**2).sum(), (b**2).sum()) < _NIL:
            return undecided
        pairs = (a, b), (net(self._waves(x, a)), b), (a, net(self._waves(y, b)))
        size = len(self._root)
        scores = np.vstack([(u[:, None] * v).reshape(-1, size) for u, v in pairs])
        return [self._wald(part, df_resid) for part in (scores[: len(a) * len(b)], scores)]

    def _wald(self, scores: Floats, df_resid: float) -> _Wald:
        """Of the moments that differ, since a variable with few values has few distinct waves."""
        values, vectors = np.linalg.eigh(scores @ scores.T)
        distinct = values > _NIL * values[-1]
        scores = (vectors[:, distinct] / np.sqrt(values[distinct])).T @ scores
        moments, df = scores.sum(axis=1), float(self._sandwich.df(df_resid))
        if not 0 < len(moments) <= df:
            return _UNDECIDED
        centered = self._sandwich.total(scores) - np.outer(moments, self._share)
        wald = quadratic_form(moments[None], self._sandwich.meat(centered)[None], 1e-14)[0]
        # Fitting the splines shrinks the residuals by this share.
        return wald * df_resid / self.data.nobs, len(moments), df

    def _waves(self, v: int, residual: Floats) -> Floats:
        """Cosines of two to four half periods over the residual's range. They are bounded."""
        if self.data.variables[v].is_categorical:
            return residual[:0]
        standard = residual[0] / self._root * np.sqrt(self.nobs / (residual[0] @ residual[0]))
        first = np.cos(np.pi * ndtr(standard))
        second = 2 * first**2 - 1
        waves = np.stack([second, first * (2 * second - 1), 2 * second**2 - 1])
        return within(self.data, waves.T)[1].T / np.sqrt(self.nobs)

    def _width(self, v: int) -> int:
        return max(len(self.data.variables[v].levels) - 1, 1)

    def _basis(self, columns: Floats) -> Floats:
        """Orthonormal rows that span these columns, net of what is absorbed."""
        rows = within(self.data, columns)[1]
        values, vectors = np.linalg.eigh(rows.T @ rows)
        kept = values > 1e-11 * values[-1]
        return (vectors[:, kept] / np.sqrt(values[kept])).T @ rows.T


def _splines(data: Dataset, v: int) -> Floats:
    """Cubic B-splines with knots at quantiles, and more of them as the sample grows."""
    values = data.rows[:, v]
    distinct = np.unique(values)
    size = min(round(max(4, 1.5 * data.nobs**0.25)), 24)
    if len(distinct) <= size + 1:
        return (values[:, None] == distinct).astype(float)
    knots = np.pad(np.quantile(distinct, np.linspace(0, 1, size - 1)), 3, mode="edge")
    return BSpline.design_matrix(values, knots, 3).toarray()
