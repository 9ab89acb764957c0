"""Compiled passes over the rows for the likelihoods in `families`.

Each takes the rows a cache-sized chunk at a time, in loops simple enough to be vectorised.
`design[columns]` are the regressors, of which the first is a row of ones. `first` and `second`
get the sums of the rows' derivatives times each regressor, and times each pair of regressors.
"""

import numpy as np
from numba import njit

from sm_causal._typing import Floats, Ints

CHUNK = 1024
_LIMIT = 80.0
_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_kernel
def canonical(
    regressors: tuple[Floats, Ints],
    coefficients: Floats,
    response: Floats,
    weights: Floats,
    is_count: bool,
    out: tuple[Floats, Floats, Floats],
) -> float:
    """The log-likelihood of a multinomial logit or a Poisson regression. `response` is weighted.

    `out` is `first`, `second` for each pair of equations, and the weighted residuals of the rows.
    """
    (design, columns), (first, second, residuals) = regressors, out
    size, llf = len(coefficients), 0.0
    means, spread = np.empty((size, CHUNK)), np.empty((len(second), CHUNK))
    left, top, total = np.empty((size, CHUNK)), np.zeros(CHUNK), np.ones(CHUNK)
    for start in range(0, len(weights), CHUNK):
        w = weights[start : start + CHUNK]
        n = len(w)
        for j in range(size):
            linear_index(design, columns, coefficients[j], start, means[j, :n])
            llf += dot(means[j, :n], response[j, start : start + n])
        if is_count:
            for i in range(n):
                means[0, i] = exp(means[0, i])
            llf -= dot(w, means[0])
        else:
            softmax(means, n, top, total)
            llf -= dot(w, top) + sum_of_logs(w, total)
        pair = 0
        for j in range(size):
            mean, seen, kept = means[j], response[j, start:], residuals[j, start:]
            for i in range(n):
                left[j, i] = kept[i] = seen[i] - w[i] * mean[i]
            for h in range(j + 1):
                other, own, crowding = means[h], 1.0 * (h == j), 1.0 - is_count
                for i in range(n):
                    spread[pair, i] = w[i] * mean[i] * (own - crowding * other[i])
                pair += 1
        accumulate(design, columns, start, n, left, first, spread, second)
    return llf


@_kernel
def cumulative(
    regressors: tuple[Floats, Ints],
    slopes: Floats,
    levels: tuple[Floats, Floats],
    codes: Ints,
    weights: Floats,
    out: tuple[Floats, Floats, Floats, Floats],
) -> float:
    """The log-likelihood of an ordered logit. `levels` has the cuts, and 1 - exp(-their gaps).

    `first` has a row for the score and one for each cut. `sums` gets, by level, the derivatives in
    the upper and lower cut, the second derivatives in each and in both, and the misses. The rows'
    own derivatives in the two cuts go to `by_row`.
    """
    (design, columns), (cuts, gaps), (first, second, sums, by_row) = regressors, levels, out
    left, curvature = np.empty((len(first), CHUNK)), np.empty((1, CHUNK))
    work, llf = np.empty((8, CHUNK)), 0.0
    index, high, low, chance, upper, lower, both = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
    )
    for start in range(0, len(weights), CHUNK):
        w, code = weights[start : start + CHUNK], codes[start : start + CHUNK]
        n, up, down = len(w), by_row[0, start:], by_row[1, start:]
        linear_index(design, columns, slopes, start, index[:n])
        for i in range(n):
            high[i], low[i], chance[i] = cuts[code[i] + 1], cuts[code[i]], gaps[code[i]]
        for i in range(n):
            # What `exp` cuts off still counts against a row that is that far on the wrong side.
            excess = max(index[i] - high[i], low[i] - index[i]) - _LIMIT
            llf -= w[i] * (excess if excess > 0 else 0.0)
        for i in range(n):
            # The odds against being at most at the row's level, and for being below it.
            high[i] = exp(index[i] - high[i])
        for i in range(n):
            low[i] = exp(low[i] - index[i])
        for i in range(n):
            at_most, at_least = 1 / (1 + high[i]), 1 / (1 + low[i])
            u, d = (
                high[i] * at_most / (at_least * chance[i]),
                low[i] * at_least / (at_most * chance[i]),
            )
            chance[i] *= at_most * at_least
            up[i], down[i], high[i], low[i] = u, d, at_most, at_least
        for i in range(n):
            u, d = up[i], down[i]
            upper[i], lower[i] = w[i] * u * (u + 2 * high[i] - 1), w[i] * d * (d + 2 * low[i] - 1)
            both[i] = -w[i] * u * d
        for i in range(n):
            up[i], down[i] = w[i] * up[i], w[i] * down[i]
            left[0, i], curvature[0, i] = down[i] - up[i], upper[i] + lower[i] + 2 * both[i]
        for cut in range(len(first) - 1):
            for i in range(n):
                above, below = code[i] == cut, code[i] == cut + 1
                left[cut + 1, i] = -above * (upper[i] + both[i]) - below * (lower[i] + both[i])
        for i in range(n):
            level = sums[code[i]]
            level[0] += up[i]
            level[1] += down[i]
            level[2] += upper[i]
            level[3] += lower[i]
            level[4] += both[i]
            level[5] += w[i] * (1 - chance[i])
        llf += sum_of_logs(w, chance)
        accumulate(design, columns, start, n, left, first, curvature, second)
    return llf


@_kernel
def accumulate(
    design: Floats,
    columns: Ints,
    start: int,
    n: int,
    left: Floats,
    first: Floats,
    spread: Floats,
    second: Floats,
) -> None:
    """Add one chunk's `left` times each regressor, and its `spread` times each pair of them."""
    product = np.empty(n)
    for a in range(len(columns)):
        one = design[columns[a], start : start + n]
        for j in range(len(left)):
            first[j, a] += dot(one, left[j])
        for b in range(a + 1):
            other = design[columns[b], start : start + n]
            for i in range(n):
                product[i] = one[i] * other[i]
            for j in range(len(spread)):
                second[j, a, b] += dot(product, spread[j])
                second[j, b, a] = second[j, a, b]


@_kernel
def linear_index(design: Floats, columns: Ints, slopes: Floats, start: int, out: Floats) -> None:
    """The regressors times their coefficients, for the rows from `start`."""
    for i in range(len(out)):
        out[i] = slopes[0]
    for c in range(1, len(columns)):
        column, slope = design[columns[c], start:], slopes[c]
        for i in range(len(out)):
            out[i] += slope * column[i]


@_kernel
def softmax(means: Floats, n: int, top: Floats, total: Floats) -> None:
    """Turn log odds into probabilities. The log of the sum of the odds is `top + log(total)`."""
    for i in range(n):
        top[i] = 0.0
    for j in range(len(means)):
        for i in range(n):
            top[i] = max(top[i], means[j, i])
    for i in range(n):
        total[i] = exp(-top[i])
    for j in range(len(means)):
        for i in range(n):
            means[j, i] = exp(means[j, i] - top[i])
            total[i] += means[j, i]
    for j in range(len(means)):
        for i in range(n):
            means[j, i] /= total[i]


@_kernel
def sum_of_logs(weights: Floats, values: Floats) -> float:
    """One log serves eight neighbours that have the same weight."""
    total = 0.0
    for start in range(0, len(weights), 8):
        weight, product = weights[start], 1.0
        for i in range(start, min(start + 8, len(weights))):
            if weights[i] == weight:
                product *= values[i]
            else:
                total += weights[i] * np.log(values[i])
        total += weight * np.log(product)
    return total


@njit(cache=True, inline="always")
def dot(a: Floats, b: Floats) -> float:
    """Over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, inline="always")
def exp(x: float) -> float:
    """The library's function stops a loop from being vectorised. This is good to 12 digits."""
    x = min(max(x, -_LIMIT), _LIMIT) / 1024
    y = 1 + x * (
        1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040)))))
    )
    for _ in range(10):
        y *= y
    return y
