"""G² and Pearson's χ² for conditional independence in a contingency table."""

import numpy as np
from numba import njit
from scipy.special import chdtrc

from sm_causal._typing import Bools, Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import IndependenceTest, Outcomes
from sm_causal.likelihood.discrete import ROWS_PER_CELL


class TableTest(IndependenceTest):
    """The sum of a two-way statistic over the strata of the given variables.

    Within a stratum, levels that do not occur add no cells and no degrees of freedom. A stratum
    is informative if both variables vary in it. A test is reliable when those strata have
    `ROWS_PER_CELL` observations per cell on average, and at least that many observations off
    the commonest levels. Without the second condition, a variable that the given ones almost
    determine would look independent of everything.
    """

    name = "G-square"
    pearson = False
    assumes = "Rows are independent draws from one multinomial distribution."

    def __init__(self, data: Dataset) -> None:
        self.counts = data.counts
        self.budget = 1e11 / (len(self.counts.weights) + 200)

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        codes, sizes, weights = self.counts.codes, self.counts.sizes, self.counts.weights
        cells = sizes[given].prod(axis=1, dtype=float) * sizes[x] * sizes[y]
        small = cells <= max(8 * len(weights), 4096)
        out = np.empty((len(x), 5))
        most = int(cells[small].max(initial=1))
        count_tables(codes, sizes, weights, x, y, given, small, most, self.pearson, out)
        for t in np.flatnonzero(~small):
            nx, ny = sizes[x[t]], sizes[y[t]]
            key = (self.counts.cells(given[t]) * nx + codes[x[t]]) * ny + codes[y[t]]
            occupied, cell = np.unique(key, return_inverse=True)
            sum_strata(occupied, np.bincount(cell, weights), nx, ny, self.pearson, out[t])
        statistic, df, size, nobs, unusual = np.maximum(out.T, 0)
        pvalue = np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), 1.0)
        reliable = (nobs >= ROWS_PER_CELL * size) & (unusual >= ROWS_PER_CELL)
        return Outcomes(statistic, df, pvalue, reliable)


class PearsonTest(TableTest):
    """The same with Pearson's statistic."""

    name = "Pearson chi-square"
    pearson = True


@njit(cache=True, nogil=True, error_model="numpy")
def count_tables(
    codes: Ints,
    sizes: Ints,
    weights: Floats,
    x: Ints,
    y: Ints,
    given: Ints,
    wanted: Bools,
    most: int,
    pearson: bool,
    out: Floats,
) -> None:
    """Tabulate and test the wanted questions, whose tables have at most `most` cells."""
    depth = given.shape[1]
    key = np.empty(len(weights), dtype=np.uint32)
    table = np.empty(most)
    occupied = np.empty(most, dtype=np.int64)
    for t in range(len(x)):
        if not wanted[t]:
            continue
        nx, ny = sizes[x[t]], sizes[y[t]]
        cells, first, second = nx * ny, codes[x[t]], codes[y[t]]
        for row in range(len(key)):
            key[row] = first[row] * ny + second[row]
        for j in range(depth):
            column = codes[given[t, j]]
            for row in range(len(key)):
                key[row] += column[row] * cells
            cells *= sizes[given[t, j]]
        for cell in range(cells):
            table[cell] = 0.0
        for row in range(len(key)):
            table[key[row]] += weights[row]
        found = 0
        for cell in range(cells):
            if table[cell] > 0:
                occupied[found], table[found] = cell, table[cell]
                found += 1
        sum_strata(occupied[:found], table[:found], nx, ny, pearson, out[t])


@njit(cache=True, nogil=True, error_model="numpy")
def sum_strata(cell: Ints, count: Floats, nx: int, ny: int, pearson: bool, out: Floats) -> None:
    """Sum over the informative strata, from the occupied cells in order.

    `out` gets the statistic, the degrees of freedom, the cells, the observations, and the
    observations off the commonest level of the variable that has fewer of those. A cell is
    numbered `(stratum * nx + level of x) * ny + level of y`.
    """
    margins = np.zeros(nx + ny)
    out[0] = out[1] = out[2] = out[3] = out[4] = 0.0
    start = 0
    while start < len(cell):
        base = cell[start] - cell[start] % (nx * ny)
        end, total, commonest, rows, columns = start, 0.0, 0.0, 0, 0
        while end < len(cell) and cell[end] - base < nx * ny:
            i, j = (cell[end] - base) // ny, nx + cell[end] % ny
            rows += margins[i] == 0
            columns += margins[j] == 0
            margins[i] += count[end]
            margins[j] += count[end]
            total += count[end]
            commonest = max(commonest, margins[i], margins[j])
            end += 1
        for c in range(start, end):
            ratio = (
                count[c] * total / (margins[(cell[c] - base) // ny] * margins[nx + cell[c] % ny])
            )
            out[0] += count[c] * (ratio - 1 if pearson else 2 * np.log(ratio))
        for c in range(start, end):
            margins[(cell[c] - base) // ny] = margins[nx + cell[c] % ny] = 0.0
        if rows > 1 and columns > 1:
            out[1] += (rows - 1) * (columns - 1)
            out[2] += rows * columns
            out[3] += total
            out[4] += total - commonest
        start = end
