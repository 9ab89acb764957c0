"""Interventions in a linear model."""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from sm_causal._names import quoted
from sm_causal._typing import Floats
from sm_causal.data.complete import for_estimate
from sm_causal.data.dataset import Dataset
from sm_causal.estimation.influence import Equation
from sm_causal.graph.identification import Formula
from sm_causal.likelihood.gaussian import regress
from sm_causal.prediction.estimates import Estimate, Setting, reported_levels


class _Step(NamedTuple):
    """A node's equation, which under lags is estimated on its copy in the present."""

    node: int
    causes: list[int]
    """For each regressor, the node that it stands for, or -1 for one before the first lag."""
    target: int
    regressors: tuple[int, ...]


def estimate(data: Dataset, formula: Formula, new: Setting, old: Setting | None) -> Estimate:
    """The outcome's mean under `new`, less that under `old` if given.

    Where adjustment is enough this is one regression, with statsmodels' standard error. Otherwise
    the change is passed through the equations of the affected nodes, and the standard error is by
    the delta method.
    """
    y, treatments, steps = formula.outcome, sorted(formula.treatments), _steps(data, formula)
    used = {v for step in steps for v in (step.node, step.target, *step.causes, *step.regressors)}
    nodes = sorted({y, *treatments, *used} - {-1})
    part, local = for_estimate(data, nodes)
    m, own = part.moments, {v: part.columns([local[v]]) for v in nodes}

    # Changes are in the data's units, since copies of a variable differ a little in spread.
    change = {x: new[x] - (m.mean[own[x]] if old is None else old[x]) for x in treatments}
    fits, df = [], m.nobs - 1
    for step in steps:
        targets, regressors = own[step.target], [c for v in step.regressors for c in own[v]]
        df = m.nobs - len(regressors) - 1
        if df < 1:
            names = quoted(data.names[v] for v in step.regressors)
            raise ValueError(
                f"There are too few rows to regress {data.names[step.node]!r} on {names}."
            )
        pairs = list(zip(step.causes, step.regressors, strict=True))
        moved = np.concatenate([change.get(u, np.zeros(len(own[v]))) for u, v in pairs])
        slopes = regress(m.corr, targets, regressors)[0] * m.sd[targets, None] / m.sd[regressors]
        change[step.node] = slopes @ moved
        ends = np.cumsum([len(own[v]) for v in step.regressors[:-1]], dtype=int)
        fits.append((step, targets, regressors, np.split(slopes, ends, axis=1), moved))

    loadings, constant = _measures(data, y)
    weight: dict[int, Floats] = {y: loadings}
    gradients: dict[tuple[tuple[int, ...], tuple[int, ...]], Floats] = {}
    for step, targets, regressors, by_cause, moved in reversed(fits):
        here, key = weight[step.node], (tuple(targets), tuple(regressors))
        gradient = (here * m.sd[targets])[:, :, None] * (moved / m.sd[regressors])
        gradients[key] = gradients.get(key, 0) + gradient
        for cause, slopes in zip(step.causes, by_cause, strict=True):
            if cause in change:
                weight[cause] = weight.get(cause, 0) + here @ slopes

    value = loadings @ change.get(y, np.zeros(len(own[y])))
    means: dict[int, Floats] = {}
    if old is None:
        value += constant + loadings @ m.mean[own[y]]
        terms = {y: loadings} | {x: -weight[x] for x in treatments}
        means = {c: w[:, i] * m.sd[c] for v, w in terms.items() for i, c in enumerate(own[v])}
    if part.sandwich is None:
        variance = _classical(part, gradients, means if data.has_means else {}, df, len(value))
    else:
        variance, df = _robust(part, gradients, means, len(value)), float(part.sandwich.df(df))
    return Estimate(value, value, np.sqrt(np.where(variance < 0, np.nan, variance)), df)


_Gradients = dict[tuple[tuple[int, ...], tuple[int, ...]], Floats]
"""For each regression, the derivative as [measure, target, regressor] in its standard slopes."""


def _classical(
    data: Dataset, gradients: _Gradients, means: dict[int, Floats], df: float, size: int
) -> Floats:
    """The estimates of different equations, and the means, are independent."""
    m, variance = data.moments, np.zeros(size)
    for (targets, regressors), gradient in gradients.items():
        residual = regress(m.corr, targets, regressors)[1] / (m.nobs - len(regressors) - 1)
        spread = gradient @ np.linalg.inv(m.select(regressors).corr)
        variance += (residual @ spread * gradient).sum(axis=(1, 2))
    if means:
        measure = np.column_stack(list(means.values()))
        spread = measure @ m.select(list(means)).corr
        variance += (spread * measure).sum(axis=1) / df * (m.nobs / data.nobs)
    return variance


def _robust(data: Dataset, gradients: _Gradients, means: dict[int, Floats], size: int) -> Floats:
    assert data.sandwich is not None
    influence = np.zeros((size, data.sandwich.n_cells))
    equations = [Equation(data, *key) for key in gradients]
    for equation, gradient in zip(equations, gradients.values(), strict=True):
        influence += np.tensordot(gradient, equation.slopes(), 2)
    if means:
        last = equations[0] if equations else Equation(data, list(means), [])
        influence += last.means(np.column_stack(list(means.values())), list(means))
    return data.sandwich.meat(influence[:, None])[:, 0, 0]


def needs_equations(data: Dataset, formula: Formula) -> bool:
    """Whether no one regression gives the answer. A lag's own causes may precede the data."""
    through_past = data.window is not None and data.window.past[list(formula.affected)].any()
    return bool(through_past) or not formula.by_adjustment


def _steps(data: Dataset, formula: Formula) -> list[_Step]:
    y, dag, window = formula.outcome, formula.parents, data.window
    if formula.treatments and not needs_equations(data, formula):
        regressors = sorted(formula.treatments | formula.covariates)
        return [_Step(y, regressors, y, tuple(regressors))]
    steps = []
    for v in TopologicalSorter({v: dag[v] for v in formula.affected}).static_order():
        if v in formula.affected and window is not None and (lag := window.lag(v)):
            target = window.shifted(v, -lag)
            now = {window.shifted(u, -lag) for u in dag[v]}
            regressors = sorted(now | {u for u in dag[target] if window.past[u]})
            causes = [window.shifted(u, lag) for u in regressors]
            steps.append(_Step(v, causes, target, tuple(regressors)))
        elif v in formula.affected:
            steps.append(_Step(v, sorted(dag[v]), v, tuple(sorted(dag[v]))))
    return steps


def _measures(data: Dataset, y: int) -> tuple[Floats, Floats]:
    """Each measure of the outcome as weights on its design columns, plus a constant."""
    variable = data.variables[y]
    if not variable.is_categorical:
        return np.eye(1, len(variable.labels)), np.zeros(1)
    levels = np.array(reported_levels(variable))
    is_reference = (levels == variable.reference).astype(float)
    return (levels[:, None] == variable.contrasted) - is_reference[:, None], is_reference
