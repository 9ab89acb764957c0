"""Interventions in a linear model."""

from graphlib import TopologicalSorter

import numpy as np

from sm_causal._names import quoted
from sm_causal._typing import Floats
from sm_causal.data.dataset import Dataset
from sm_causal.graph.identification import Formula
from sm_causal.likelihood.gaussian import regress
from sm_causal.prediction.estimates import Estimate, Setting, reported_levels


def estimate(data: Dataset, formula: Formula, new: Setting, old: Setting | None) -> Estimate:
    """The outcome's mean under `new`, less that under `old` if given.

    Where adjustment is enough this is one OLS regression, with OLS's standard error. Otherwise
    the change is passed through the equations of the affected nodes, whose estimates are
    independent, and the standard error is by the delta method.
    """
    y, treatments = formula.outcome, sorted(formula.treatments)
    nodes = sorted({y} | formula.treatments | formula.affected | formula.covariates)
    columns = data.columns(nodes)
    m, position = data.moments.select(columns), {c: i for i, c in enumerate(columns)}
    own = {v: [position[c] for c in data.columns([v])] for v in nodes}

    shift = np.zeros(len(columns))
    for x in treatments:
        shift[own[x]] = (new[x] - (m.mean[own[x]] if old is None else old[x])) / m.sd[own[x]]
    fits, df = [], m.nobs - 1
    for v, parents in _equations(formula):
        regressors = [c for parent in sorted(parents) for c in own[parent]]
        df = m.nobs - len(regressors) - 1
        if df < 1:
            names = quoted(data.names[parent] for parent in parents)
            raise ValueError(f"There are too few rows to regress {data.names[v]!r} on {names}.")
        slopes, residual = regress(m.corr, own[v], regressors)
        shift[own[v]] = slopes @ shift[regressors]
        spread = m.corr[np.ix_(regressors, regressors)]
        leverage = shift[regressors] @ np.linalg.solve(spread, shift[regressors])
        fits.append((own[v], regressors, slopes, residual * leverage / df))

    loadings, constant = _measures(data, y)
    measure = np.zeros((len(loadings), len(columns)))
    measure[:, own[y]] = loadings * m.sd[own[y]]
    value, variance, weight = measure @ shift, np.zeros(len(measure)), measure.copy()
    for targets, regressors, slopes, noise in reversed(fits):
        variance += _quadratic(weight[:, targets], noise)
        weight[:, regressors] += weight[:, targets] @ slopes
    if old is None:
        value += constant + loadings @ m.mean[own[y]]
        for x in treatments:
            measure[:, own[x]] -= weight[:, own[x]]
        variance += data.has_means * _quadratic(measure, m.corr) / df
    return Estimate(value, value, np.sqrt(variance), df)


def _equations(formula: Formula) -> list[tuple[int, frozenset[int]]]:
    if formula.by_adjustment and formula.treatments:
        return [(formula.outcome, formula.treatments | formula.covariates)]
    order = TopologicalSorter({v: formula.parents[v] for v in formula.affected}).static_order()
    return [(v, formula.parents[v]) for v in order if v in formula.affected]


def _measures(data: Dataset, y: int) -> tuple[Floats, Floats]:
    """Each measure of the outcome as weights on its design columns, plus a constant."""
    variable = data.variables[y]
    if not variable.is_categorical:
        return np.eye(1, len(variable.labels)), np.zeros(1)
    levels = np.array(reported_levels(variable))
    is_reference = (levels == variable.reference).astype(float)
    return (levels[:, None] == variable.contrasted) - is_reference[:, None], is_reference


def _quadratic(rows: Floats, matrix: Floats) -> Floats:
    return ((rows @ matrix) * rows).sum(axis=1)
