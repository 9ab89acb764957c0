"""Counts and correlations of many sets of variables, each in the rows where it is complete."""

from functools import cached_property

import numpy as np
from numba import njit

from sm_causal._typing import Bools, Floats, Ints
from sm_causal.data.dataset import Dataset


class Gaps:
    """Each set of variables is a row of `nodes`."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._seen = data, np.ascontiguousarray(~np.isnan(data.rows.T))

    def nobs(self, nodes: Ints) -> Floats:
        """The number of observations in which each set is complete."""
        out = np.empty(len(nodes))
        count_complete(self._seen, self._data.row_counts, nodes, out)
        return out

    def partial_correlations(self, nodes: Ints) -> tuple[Floats, Floats]:
        """Of the last two variables given the others, and the least variance left in any."""
        out = np.empty((2, len(nodes)))
        correlate_complete(self._filled, self._seen, self._data.row_weights, nodes, out)
        return out[0], out[1]

    @cached_property
    def _filled(self) -> Floats:
        """Each variable in standard units, with zeros in its gaps."""
        values = self._data.rows.T
        centered = values - np.nanmean(values, axis=1, keepdims=True)
        return np.ascontiguousarray(np.nan_to_num(centered / np.nanstd(values, axis=1)[:, None]))


@njit(cache=True, nogil=True, inline="always")
def mask(seen: Bools, weights: Floats, nodes: Ints, complete: Bools, out: Floats) -> float:
    """Fill `out` with the weights of the complete rows and zeros, and return their sum."""
    complete[:] = True
    for v in nodes:
        own = seen[v]
        for i in range(len(out)):
            complete[i] &= own[i]
    total = 0.0
    for i in range(len(out)):
        out[i] = weights[i] * complete[i]
        total += out[i]
    return total


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def count_complete(seen: Bools, weights: Floats, nodes: Ints, out: Floats) -> None:
    """The weight of each set's complete rows."""
    complete, masked = np.empty(len(weights), dtype=np.bool_), np.empty(len(weights))
    for t in range(len(nodes)):
        out[t] = mask(seen, weights, nodes[t], complete, masked)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def correlate_complete(
    values: Floats, seen: Bools, weights: Floats, nodes: Ints, out: Floats
) -> None:
    """Form each set's covariances, and sweep out all but its last two variables."""
    size, width = len(weights), nodes.shape[1]
    complete, masked, weighted = np.empty(size, dtype=np.bool_), np.empty(size), np.empty(size)
    mean, cov = np.empty(width), np.empty((width, width))
    for t in range(len(nodes)):
        nobs = mask(seen, weights, nodes[t], complete, masked)
        for a in range(width):
            one, total = values[nodes[t, a]], 0.0
            for i in range(size):
                weighted[i] = masked[i] * one[i]
                total += weighted[i]
            mean[a] = total / nobs
            for b in range(a + 1):
                other, total = values[nodes[t, b]], 0.0
                for i in range(size):
                    total += weighted[i] * other[i]
                cov[a, b] = total / nobs - mean[a] * mean[b]
        least, r = 1.0, 0.0
        for s in range(width):
            if not cov[s, s] > least:
                least = cov[s, s] if cov[s, s] > 0 and least > 0 else 0.0
            if s == width - 2:
                r = cov[s + 1, s] / np.sqrt(cov[s, s] * cov[s + 1, s + 1])
            for a in range(s + 1, width):
                for b in range(s + 1, a + 1):
                    cov[a, b] -= cov[a, s] * cov[b, s] / cov[s, s]
        out[0, t], out[1, t] = r, least
