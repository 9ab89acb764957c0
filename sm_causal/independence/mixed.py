"""Tests among variables of mixed kinds, each by the regression that suits the response."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sm_causal._typing import Floats, Ints, Name
from sm_causal.data.dataset import Dataset
from sm_causal.data.sandwich import CovType
from sm_causal.independence.base import IndependenceTest, Outcomes
from sm_causal.independence.blocks import factored, widths
from sm_causal.independence.symmetry import larger_p, responses, simes
from sm_causal.independence.wald import Wald, quadratic_form, wald_outcomes
from sm_causal.independence.wilks import Wilks
from sm_causal.likelihood.discrete import ROWS_PER_CELL
from sm_causal.likelihood.families import Family, Multinomial, Ordered, Poisson
from sm_causal.likelihood.newton import Fit, maximize

MOST_LEVELS = 12
"""A response with more levels has a linear probability model."""


class _Summary(NamedTuple):
    """What is kept of a fit, for the other tests that need the same one."""

    llf: float
    converged: bool
    separated: bool
    unexplained: float
    intercepts: Floats
    slopes: dict[int, Floats]


class Mixed(IndependenceTest):
    """OLS, Logit, MNLogit, OrderedModel or Poisson of each variable on the other and the rest.

    Discrete responses have likelihood-ratio tests where the likelihood can be trusted, and
    otherwise Wald tests with a sandwich covariance.
    """

    name = "Mixed regression"
    assumes = "Each variable's mean, log odds or log rate is linear in the terms and dummies."

    def __init__(self, data: Dataset) -> None:
        self.data, self.linear = data, Wald(data) if data.sandwich else Wilks(data)
        self.budget = 1e10 / (len(data.rows) + 1000)
        self.separated: set[Name] = set()
        self._by_ratio = data.sandwich is None and not data.sampling.is_reweighted
        if data.sandwich is None:
            self.assumes += " Rows are independent."
        sandwich = data.sandwich or replace(data, cov_type=CovType("HC0")).sandwich
        assert sandwich is not None
        self._sandwich = sandwich
        self._families = {v: _family(data, v) for v in range(len(data.names)) if is_glm(data, v)}
        self._is_glm = np.isin(np.arange(len(data.names)), list(self._families))
        self._is_ordered = self._is_glm & [
            variable.kind == "ordinal" for variable in data.variables
        ]
        self._by_column = np.ascontiguousarray(data.design().T - data.moments.mean[:, None])
        self._by_column /= data.moments.sd[:, None]
        self._known: dict[tuple[int, frozenset[int]], _Summary] = {}

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        on_y, on_x = responses(self.data, x, y)
        first = Outcomes.partly(on_x, self._directed, x, y, given)
        second = Outcomes.partly(on_y, self._directed, y, x, given)
        ordered = self._is_ordered[x] | self._is_ordered[y]
        return larger_p(first, second).where(ordered, simes(first, second))

    def _directed(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        is_glm = self._is_glm[y]
        linear = Outcomes.partly(~is_glm, self.linear.directed, x, y, given)
        return linear.where(is_glm, Outcomes.partly(is_glm, self._by_likelihood, x, y, given))

    def _by_likelihood(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        p, q, s = widths(self.data, x, y, given)
        equations = np.array([self._families[v].n_equations for v in y.tolist()])
        count, df_resid = p * equations, self.data.nobs - (s + p) * equations - q
        by_ratio = self._by_ratio & np.array([self._families[v].has_scale for v in y.tolist()])
        df_denom = self._sandwich.df(np.maximum(df_resid, 1e-9))
        wanted = df_resid >= (ROWS_PER_CELL - 1) * (count + q)
        wanted &= by_ratio | (count <= df_denom)
        found = np.full(len(x), np.nan)
        for group in factored(self.data, x, y, given, wanted):
            for t in group.at.tolist():
                run = self._ratio if by_ratio[t] else self._wald
                found[t] = run(int(x[t]), int(y[t]), given[t].tolist())
        # As in statsmodels, HC1 to HC3 are HC0 for a likelihood.
        plain = self._sandwich.cov_type.name.startswith("HC")
        factor = 1.0 if plain else self._sandwich.factor(np.maximum(df_resid, 1))
        ratio = Outcomes(found, count.astype(float), chdtrc(count, found), ~np.isnan(found))
        return wald_outcomes(found / factor, count, df_denom).where(by_ratio, ratio)

    def _ratio(self, x: int, y: int, given: list[int]) -> float:
        """Under separation the likelihood still has a limit, as it has at a table's empty cell."""
        without = self._summary(y, given)
        if not self._leaves_variation(y, without):
            return np.nan
        full = self._summary(y, [*given, x])
        self._note(y, full)
        return max(2 * (full.llf - without.llf), 0.0) if full.converged else np.nan

    def _wald(self, x: int, y: int, given: list[int]) -> float:
        if not self._leaves_variation(y, self._summary(y, given)):
            return np.nan
        family, (design, fit) = self._families[y], self._fit(y, [*given, x], exact=True)
        tested = family.slopes(np.arange(len(fit.params)))[:, len(self.data.columns(given)) :]
        self._note(y, self._summary(y, [*given, x]))
        if not fit.converged or fit.diverging[tested].any():
            return np.nan
        bread = fit.inverse_information[tested.ravel()]
        cov = self._sandwich.meat(self._sandwich.total(family.influence(design, fit.params, bread)))
        floor = 1e-12 / self.data.nobs
        return float(quadratic_form(fit.params[tested.reshape(1, -1)], cov[None], floor)[0])

    def _leaves_variation(self, y: int, fit: _Summary) -> bool:
        """A response that the given variables almost determine would seem independent of all."""
        self._note(y, fit)
        return fit.converged and fit.unexplained >= ROWS_PER_CELL

    def _note(self, y: int, fit: _Summary) -> None:
        if fit.separated or not fit.converged:
            self.separated.add(self.data.names[y])

    def _summary(self, y: int, nodes: list[int]) -> _Summary:
        if (y, frozenset(nodes)) not in self._known:
            self._fit(y, nodes)
        return self._known[y, frozenset(nodes)]

    def _fit(self, y: int, nodes: list[int], exact: bool = False) -> tuple[Floats, Fit]:
        """Start from the same fit or else from that without the last node, if it is finite."""
        family, width = self._families[y], np.diff(self.data.offsets)
        design = np.ones((width[nodes].sum() + 1, len(self.data.rows)))
        np.take(self._by_column, self.data.columns(nodes), axis=0, out=design[1:], mode="clip")
        start = family.start(len(design) - 1)
        near = self._known.get((y, frozenset(nodes))) or self._known.get((y, frozenset(nodes[:-1])))
        if near and near.converged and not near.separated and near.slopes:
            zeros = np.zeros((family.n_equations, width[nodes[-1]]))
            slopes = np.hstack([near.slopes.get(v, zeros) for v in nodes])
            start = family.packed(near.intercepts, slopes)
        fit = maximize(family, design, start, exact=exact)
        by_node = np.split(family.slopes(fit.params), width[nodes].cumsum()[:-1], axis=1)
        self._known[y, frozenset(nodes)] = _Summary(
            fit.llf,
            fit.converged,
            bool(fit.diverging.any()),
            fit.unexplained,
            family.intercepts(fit.params),
            dict(zip(nodes, by_node, strict=False)),
        )
        return design, fit


def is_glm(data: Dataset, v: int) -> bool:
    """Whether a variable, as a response, has a model other than OLS."""
    variable = data.variables[v]
    return variable.kind == "count" or 0 < len(variable.levels) <= MOST_LEVELS


def _family(data: Dataset, v: int) -> Family:
    variable, values = data.variables[v], data.rows[:, v]
    if variable.kind == "count":
        return Poisson(values, data.row_weights)
    is_ordered = variable.kind == "ordinal" and len(variable.levels) > 2
    return (Ordered if is_ordered else Multinomial)(values.astype(np.intp), data.row_weights)
