"""Newton's method for the concave likelihood of a discrete regression."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from sm_causal._typing import Bools, Floats
from sm_causal.likelihood.families import Family, Regressors, State

_MOST_STEPS = 100
_DIVERGING = 1e-3
"""A last step of this size, on standardised regressors, means that a parameter has no limit."""


class Fit(NamedTuple):
    """The maximum, or under separation a point where the likelihood has reached its limit."""

    params: Floats
    llf: float
    converged: bool
    diverging: Bools
    last: State
    """The state before the last step, with a ridge that keeps its information invertible."""


def maximize(
    family: Family, regressors: Regressors, extent: Floats, start: Floats, *, exact: bool
) -> Fit:
    """`extent` is each regressor's largest absolute value.

    The maximum is known long before its place is. `exact` goes on until that is known too.
    """
    params, nobs = start, family.nobs
    tolerance = 1e-20 * nobs if exact else max(1e-6, 1e-15 * nobs)
    state = family.evaluate(regressors, params)
    for _ in range(_MOST_STEPS):
        state.information.ravel()[:: len(params) + 1] += 1e-13 * nobs
        _, step, failed = dposv(state.information, state.score)
        if failed:
            break
        gain = step @ state.score / 2
        if gain < max(tolerance, 1e-12 * nobs):
            diverging = np.abs(step) > _DIVERGING
            # Under separation, and while one far row is being fitted, the likelihood only creeps.
            creeping = (
                diverging.any() or np.abs(family.slopes(step) * extent[1:]).max(initial=0) > 0.1
            )
            if gain < (1e-12 * nobs if creeping else tolerance):
                return Fit(params + step, state.llf + gain, True, diverging, state)
        for _ in range(40):
            trial = family.evaluate(regressors, params + step)
            if trial.llf >= state.llf - 1e-12 * nobs:
                break
            step /= 2
        else:
            break
        params, state = params + step, trial
    return Fit(params, state.llf, False, np.ones(len(params), dtype=bool), state)
