"""The middle of a sandwich covariance, from the scores of any estimator.

Rows are first summed within **cells**: clusters, periods, or single rows. A covariance type is
then a rule for which cells may be correlated.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit

from sm_causal._typing import Floats, Ints
from sm_causal.data.sampling import ByRow, renumbered


@dataclass(frozen=True, eq=False)
class CovType(ByRow):
    """A robust covariance type of statsmodels, with its keywords aligned to the rows."""

    name: str
    groups: Floats | None = None
    """A column of codes for each way of clustering."""
    time: Floats | None = None
    kernel: tuple[float, ...] = (1.0,)
    """The weights of lags 0, 1, ..."""
    correction: str = ""
    """The small-sample factor: none, "hac" for n / (n - k), or "cluster"."""
    df_correction: bool = True
    why: str = ""
    """The reason, if the user did not ask for this type."""


class Sandwich:
    """A covariance type, ready for use on the rows that it is aligned to.

    Attributes
    ----------
    cell : array or None
        Each row's cell, unless every row is its own.
    n_groups : int or None
        The number of clusters, panel units or periods, which limits the degrees of freedom.
    leverage_power : int
        Squared residuals are divided by this power of one minus the leverage.
    """

    def __init__(self, cov_type: CovType, size: int, nobs: float, counts: Floats | None) -> None:
        self.cov_type, self.nobs = cov_type, nobs
        self.leverage_power = {"HC2": 1, "HC3": 2}.get(cov_type.name, 0)
        self.cell: Ints | None = None
        self.n_groups: int | None = None
        self._copies = counts if cov_type.name.startswith("HC") else None
        self._ways: list[tuple[Ints, int]] = []
        groups, time, reach = cov_type.groups, cov_type.time, len(cov_type.kernel) - 1
        if cov_type.name == "hac-groupsum" and time is not None:
            periods, place = np.unique(time, return_inverse=True)
            self.cell = np.append(0, np.minimum(np.diff(periods), reach + 1).cumsum())[place]
            self.cell, self.n_groups = self.cell.astype(np.intp), len(periods)
        elif cov_type.name == "cluster" and groups is not None:
            self._cluster([renumbered(column) for column in groups.T])
        elif groups is not None or time is not None:
            unit = np.zeros(size, np.intp) if groups is None else renumbered(groups[:, 0])
            order = np.lexsort([unit] if time is None else [time, unit])
            # Empty cells between the units keep the kernel from reaching across.
            self.cell = np.argsort(order) + unit * min(reach, np.bincount(unit).max())
            self.n_groups = None if groups is None else int(unit.max()) + 1
        self.n_cells = size if self.cell is None else int(self.cell.max()) + 1

    def total(self, scores: Floats) -> Floats:
        """Sum the last axis, of rows, within cells."""
        return scores if self.cell is None else _summed(scores, self.cell, self.n_cells)

    def meat(self, scores: Floats) -> Floats:
        """The covariance of the sums of scores, from (..., d, cells) to (..., d, d)."""
        if self._ways:
            clustered = [_summed(scores, *way) for way in self._ways]
            first, second, both = (
                _cross(part, part) * self._for_groups(part.shape[-1])
                for part in (*clustered, scores)
            )
            # A variance that this makes negative is counted twice in the overlap instead.
            meat = first + second - both
            return meat + both * np.eye(meat.shape[-1]) * (meat <= 0)
        own, *weights = self.cov_type.kernel
        meat = own * _cross(scores, scores if self._copies is None else scores / self._copies)
        for lag, weight in enumerate(weights, 1):
            lagged = _cross(scores[..., lag:], scores[..., :-lag])
            meat += weight * (lagged + np.swapaxes(lagged, -1, -2))
        return meat * self._for_groups(self.n_groups)

    def factor(self, df_resid: Floats | float) -> Floats | float:
        """What the meat is multiplied by, for a regression with these degrees of freedom."""
        correction = self.cov_type.correction
        return (self.nobs - (correction == "cluster")) / df_resid if correction else 1.0

    def df(self, df_resid: Floats | float) -> Floats | float:
        """The degrees of freedom of the t distribution that a statistic is referred to."""
        name, kernel = self.cov_type.name, self.cov_type.kernel
        if not self.cov_type.df_correction:
            return df_resid
        df = np.inf if self.n_groups is None else self.n_groups - 1.0
        if name in ("HAC", "hac-groupsum"):
            # Tukey's equivalent degrees of freedom of a kernel estimate.
            df = min(df, (self.n_groups or self.nobs) / (2 * np.square(kernel).sum() - 1))
        return np.minimum(df, df_resid)

    def _cluster(self, ways: list[Ints]) -> None:
        self.n_groups = min(int(way.max()) + 1 for way in ways)
        self.cell = ways[0]
        if len(ways) == 2:
            cell = pd.factorize(ways[0] * (ways[1].max() + 1) + ways[1])[0]
            example = np.empty(cell.max() + 1, dtype=np.intp)
            example[cell] = np.arange(len(cell))
            # Additions to different totals can overlap, so neighbours should share no cluster.
            order = np.argsort(ways[0][example] - ways[1][example], kind="stable")
            self.cell = np.argsort(order)[cell]
            self._ways = [(way[example[order]], int(way.max()) + 1) for way in ways]

    def _for_groups(self, count: int | None) -> float:
        return count / max(count - 1, 1) if count and self.cov_type.correction == "cluster" else 1.0


def _cross(a: Floats, b: Floats) -> Floats:
    return a @ np.swapaxes(b, -1, -2)


def _summed(scores: Floats, cell: Ints, n_cells: int) -> Floats:
    out = np.zeros((*scores.shape[:-1], n_cells))
    add_by_cell(np.ascontiguousarray(scores).reshape(-1, len(cell)), cell, out.reshape(-1, n_cells))
    return out


@njit(cache=True, nogil=True)
def add_by_cell(scores: Floats, cell: Ints, out: Floats) -> None:
    """Add each column of `scores` to its cell's column of `out`."""
    for j in range(len(scores)):
        for i in range(len(cell)):
            out[j, np.uint64(cell[i])] += scores[j, i]
