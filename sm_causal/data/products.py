"""Sums of products of residuals within cells: the scores of any least squares regression.

A batch of regressions is given by their design `columns` and a lower triangular `whitening` of
each, whose rows turn those columns into orthonormal residuals: each column net of those before.
"""

from typing import Protocol

import numpy as np
from numba import njit

from sm_causal._typing import Floats, Ints
from sm_causal.data.sandwich import Sandwich

_CHUNK = 1024


class Products(Protocol):
    """Over all cells, the products of a residual with itself sum to 1, and others to 0."""

    size: int
    """How many numbers one product passes through."""

    def __call__(self, columns: Ints, whitening: Floats, first: int, split: int) -> Floats:
        """The product of each residual from `first` up to `split` with each later one.

        The result is (batch, pairs, cells). The residuals before `split` are the regressors.
        With `first == split`, it is each of the later residuals with each of them.
        """


class RowProducts:
    """Computed from the rows each time."""

    def __init__(
        self, rows: Floats, sandwich: Sandwich, leverage: Floats, counts: Floats | None
    ) -> None:
        """`rows` are weighted, with columns of unit length. `leverage` is of what was absorbed."""
        self._by_column, self._sandwich = np.ascontiguousarray(rows.T), sandwich
        self._leverage, self.size = leverage, len(rows)
        self._copies = np.ones(len(leverage)) if counts is None else counts

    def __call__(self, columns: Ints, whitening: Floats, first: int, split: int) -> Floats:
        left, right = _pairs(columns.shape[1], first, split)
        out = np.empty((len(columns), len(left), self._by_column.shape[1]))
        power = self._sandwich.leverage_power * (first < split)
        adjustment = self._leverage, self._copies, split, power
        multiply_rows(self._by_column, columns, whitening, left, right, adjustment, out)
        return self._sandwich.total(out)


class CellProducts:
    """Computed from each cell's matrix of cross products, in a time that ignores its size."""

    def __init__(self, grams: Floats) -> None:
        """`grams` is (cells, columns, columns), and sums to the correlation matrix."""
        self._grams = np.ascontiguousarray(grams.transpose(1, 2, 0))
        self.size = len(grams)

    def __call__(self, columns: Ints, whitening: Floats, first: int, split: int) -> Floats:
        left, right = _pairs(columns.shape[1], first, split)
        out = np.zeros((len(columns), len(left), self._grams.shape[2]))
        combine_cells(self._grams, columns, whitening, left, right, out)
        return out


def cell_grams(a: Floats, b: Floats, sandwich: Sandwich) -> Floats:
    """`a' b` within each cell."""
    out = np.zeros((sandwich.n_cells, a.shape[1], b.shape[1]))
    cell = np.arange(len(a)) if sandwich.cell is None else sandwich.cell
    add_outer_products(np.ascontiguousarray(a), np.ascontiguousarray(b), cell, out)
    return out


def _pairs(width: int, first: int, split: int) -> tuple[Ints, Ints]:
    left, right = np.arange(first, split if first < split else width), np.arange(split, width)
    return np.repeat(left, len(right)), np.tile(right, len(left))


@njit(cache=True, nogil=True, error_model="numpy")
def multiply_rows(
    by_column: Floats,
    columns: Ints,
    whitening: Floats,
    left: Ints,
    right: Ints,
    adjustment: tuple[Floats, Floats, int, int],
    out: Floats,
) -> None:
    """Fill `out` with products of residuals, a cache-sized chunk of the rows at a time."""
    absorbed, copies, n_regressors, power = adjustment
    width, size = columns.shape[1], by_column.shape[1]
    residuals, inflation = np.empty((width, _CHUNK)), np.ones(_CHUNK)
    for start in range(0, size, _CHUNK):
        stop = min(start + _CHUNK, size)
        for t in range(len(columns)):
            for r in range(0 if power else left[0], width):
                residual = residuals[r]
                for i in range(stop - start):
                    residual[i] = 0.0
                for c in range(r + 1):
                    column, weight = by_column[columns[t, c], start:stop], whitening[t, r, c]
                    for i in range(stop - start):
                        residual[i] += weight * column[i]
            if power:
                own, count = absorbed[start:stop], copies[start:stop]
                for i in range(stop - start):
                    inflation[i] = own[i]
                for r in range(n_regressors):
                    residual = residuals[r]
                    for i in range(stop - start):
                        inflation[i] += residual[i] * residual[i]
                for i in range(stop - start):
                    # A row that is fitted exactly has no residual to inflate.
                    free = 1 - inflation[i] / count[i]
                    inflation[i] = (free > 1e-9) / max(free, 1e-9)
                if power == 1:
                    for i in range(stop - start):
                        inflation[i] = np.sqrt(inflation[i])
            for j in range(len(left)):
                a, b, product = residuals[left[j]], residuals[right[j]], out[t, j, start:stop]
                for i in range(stop - start):
                    product[i] = a[i] * b[i] * inflation[i]


@njit(cache=True, nogil=True)
def combine_cells(
    grams: Floats, columns: Ints, whitening: Floats, left: Ints, right: Ints, out: Floats
) -> None:
    """Add to `out` the quadratic form of each pair of residuals in each cell's matrix."""
    for t in range(len(columns)):
        for j in range(len(left)):
            total = out[t, j]
            for a in range(left[j] + 1):
                for b in range(right[j] + 1):
                    weight = whitening[t, left[j], a] * whitening[t, right[j], b]
                    entry = grams[columns[t, a], columns[t, b]]
                    for cell in range(len(total)):
                        total[cell] += weight * entry[cell]


@njit(cache=True, nogil=True)
def add_outer_products(a: Floats, b: Floats, cell: Ints, out: Floats) -> None:
    """Add the outer product of each row of `a` and of `b` to its cell."""
    for i in range(len(cell)):
        row = b[i]
        for j in range(a.shape[1]):
            total, weight = out[cell[i], j], a[i, j]
            for k in range(len(row)):
                total[k] += weight * row[k]
