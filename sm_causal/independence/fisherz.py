"""Fisher's z test of a vanishing partial correlation."""

import numpy as np
from numba import njit
from scipy.special import ndtr

from sm_causal._typing import Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.data.moments import SINGULAR_PIVOT
from sm_causal.independence.base import IndependenceTest, Outcomes


class FisherZ(IndependenceTest):
    """`sqrt(n - |S| - 3) * atanh(r)`, referred to the standard normal distribution."""

    name = "Fisher z"
    assumes = "Relations are linear, and rows are independent with constant error variance."
    budget = 2e9
    batch = 1024

    def __init__(self, data: Dataset) -> None:
        self.data, self.corr, self.nobs = data, data.moments.corr, data.moments.nobs
        self.max_depth = int(self.nobs) - 4

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        df = np.full(len(x), self.nobs - given.shape[1] - 3.0)
        return fisher_outcomes(self._z(x, y, given), df)

    def strength(self, x: Ints, y: Ints, given: Ints) -> Floats:
        return np.abs(self._z(x, y, given))

    def strength_given_rest(self, x: Ints, y: Ints, nodes: Ints) -> Floats:
        precision = np.linalg.inv(self.corr[np.ix_(nodes, nodes)])
        i, j = np.searchsorted(nodes, x), np.searchsorted(nodes, y)
        r = precision[i, j] / np.sqrt(precision[i, i] * precision[j, j])
        return np.abs(np.arctanh(r)) * self._scale(len(nodes) - 2)

    def _scale(self, depth: int) -> float:
        if depth > self.max_depth:
            raise ValueError(
                f"Conditioning on {depth} variables needs at least {depth + 4} observations, and "
                f"there are {self.nobs:g}."
            )
        return float(np.sqrt(self.nobs - depth - 3))

    def _z(self, x: Ints, y: Ints, given: Ints) -> Floats:
        scale, odds = self._scale(given.shape[1]), np.empty(len(x))
        failed = correlation_odds(self.corr, x, y, given, odds)
        if failed >= 0:
            raise self.data.collinearity([x[failed], y[failed], *given[failed]])
        z = np.log(odds, out=odds)
        z *= scale / 2
        return z


def fisher_outcomes(z: Floats, df: Floats) -> Outcomes:
    """Refer z to the standard normal distribution."""
    return Outcomes(z, df, 2 * ndtr(-np.abs(z)), np.ones(len(z), dtype=bool))


@njit(cache=True, nogil=True, error_model="numpy")
def correlation_odds(corr: Floats, x: Ints, y: Ints, given: Ints, out: Floats) -> int:
    """Fill `out` with (1 + r) / (1 - r). Returns the first singular question, or -1.

    The given variables are swept out one at a time, as in an LDL' factorisation. The rows of it
    that the previous question shares are kept.
    """
    depth = given.shape[1]
    lower = np.empty((depth, depth))
    # For given variable j, after those before it are swept out: its precision and covariances.
    precision, with_x, with_y = np.empty(depth), np.empty(depth), np.empty(depth)
    # What is left of the variances and covariance of x and y before variable j is swept out.
    left = np.empty((depth + 1, 3))
    last_x = last_y = -1
    for t in range(len(x)):
        shared = 0
        if x[t] == last_x and y[t] == last_y:
            while shared < depth - 1 and given[t, shared] == given[t - 1, shared]:
                shared += 1
        last_x, last_y = x[t], y[t]
        a, b = np.uint32(last_x), np.uint32(last_y)
        if shared:
            xx, yy, xy = left[shared, 0], left[shared, 1], left[shared, 2]
        else:
            xx, yy, xy = 1.0, 1.0, corr[a, b]
        for j in range(shared, depth):
            left[j, 0], left[j, 1], left[j, 2] = xx, yy, xy
            s = np.uint32(given[t, j])
            ss, sx, sy = 1.0, corr[a, s], corr[b, s]
            for i in range(j):
                entry = corr[np.uint32(given[t, i]), s]
                for h in range(i):
                    entry -= lower[j, h] * precision[h] * lower[i, h]
                lower[j, i] = entry
                slope = entry * precision[i]
                ss -= slope * entry
                sx -= slope * with_x[i]
                sy -= slope * with_y[i]
            if ss < SINGULAR_PIVOT:
                return t
            precision[j], with_x[j], with_y[j] = 1 / ss, sx, sy
            xx -= sx * sx * precision[j]
            yy -= sy * sy * precision[j]
            xy -= sx * sy * precision[j]
        if min(xx, yy) < SINGULAR_PIVOT or xy * xy > (1 - SINGULAR_PIVOT) * xx * yy:
            return t
        both = np.sqrt(xx * yy)
        out[t] = (both + xy) / (both - xy)
    return -1
