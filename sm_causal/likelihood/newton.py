"""Newton's method for the concave likelihood of a discrete regression."""

from typing import NamedTuple

import numpy as np

from sm_causal._typing import Bools, Floats
from sm_causal.likelihood.families import Family

_MOST_STEPS = 100
_DIVERGING = 1e-3
"""A last step of this size, on standardised regressors, means that a parameter has no limit."""


class Fit(NamedTuple):
    """The maximum, or under separation a point where the likelihood has reached its limit."""

    params: Floats
    llf: float
    inverse_information: Floats
    converged: bool
    diverging: Bools
    unexplained: float


def maximize(family: Family, design: Floats, start: Floats, *, exact: bool) -> Fit:
    """`design` has a row of ones and then a row for each standardised regressor.

    The maximum is known long before its place is. `exact` goes on until that is known too.
    """
    params, nobs = start, family.nobs
    tolerance = 1e-20 * nobs if exact else max(1e-6, 1e-15 * nobs)
    ridge = 1e-13 * nobs * np.eye(len(start))
    with np.errstate(all="ignore"):
        state = family.evaluate(design, params)
        for _ in range(_MOST_STEPS):
            inverse = np.linalg.inv(state.information + ridge)
            step = inverse @ state.score
            gain, diverging = step @ state.score / 2, np.abs(step) > _DIVERGING
            # Under separation the likelihood only creeps up to its limit.
            if gain < (1e-12 * nobs if diverging.any() else tolerance):
                llf = state.llf + gain
                return Fit(params + step, llf, inverse, True, diverging, state.unexplained)
            for _ in range(40):
                trial = family.evaluate(design, params + step)
                if trial.llf >= state.llf - 1e-13 * nobs:
                    break
                step /= 2
            else:
                break
            params, state = params + step, trial
    return Fit(params, state.llf, inverse, False, diverging, state.unexplained)
