"""Taking fixed effects or other regressors out of the data, as if they were in each regression."""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from sm_causal._typing import Floats
from sm_causal.data.sampling import renumbered
from sm_causal.exceptions import TooLargeError

MOST_DENSE = 2500
"""Up to this many levels outside the largest set, fixed effects are solved for directly."""


class Absorbed(Protocol):
    """Regressors that are in every equation."""

    @property
    def rank(self) -> int:
        """The degrees of freedom that they take, the intercept included."""

    @property
    def leverage(self) -> Floats:
        """The diagonal of their weighted hat matrix."""

    def residuals(self, columns: Floats) -> Floats:
        """What weighted least squares on them leaves of these columns."""


class Regressors:
    """An intercept and any other columns, without weights."""

    def __init__(self, columns: Floats) -> None:
        centered = columns - columns.mean(axis=0)
        varying = centered[:, np.ptp(columns, axis=0) > 0]
        design = np.column_stack([np.ones(len(columns)), varying])
        basis, values, _ = np.linalg.svd(design / np.linalg.norm(design, axis=0), False)
        self._basis = basis[:, values > 1e-10]
        self.rank = self._basis.shape[1]
        self.leverage = (self._basis**2).sum(axis=1)

    def residuals(self, columns: Floats) -> Floats:
        return columns - self._basis @ (self._basis.T @ columns)


class FixedEffects:
    """One or more sets of dummies, which are never written out.

    The set with the most levels is removed by subtracting its means. What that leaves of the
    other sets has a small system of normal equations.
    """

    def __init__(self, codes: Floats, weights: Floats | None) -> None:
        self._weights = np.ones(len(codes)) if weights is None else weights
        sets = sorted((_dummies(column) for column in codes.T), key=lambda d: -d.shape[1])
        self._first, self._others = sets[0], sets[1:]
        self._totals = self._first.T @ self._weights
        self._means = sparse.diags_array(1 / self._totals) @ self._first.T.multiply(self._weights)
        if self._others:
            rest = sparse.hstack(self._others, format="csr")
            self._rest = rest @ sparse.diags_array((rest.T @ self._weights) ** -0.5)
            self._rest_means = (self._means @ self._rest).tocsr()

    @cached_property
    def rank(self) -> int:
        """Exact, except for three or more very large sets, where it may be a little too high."""
        if not self._others or self._is_dense:
            return self._first.shape[1] + (self._inverse_root.shape[1] if self._others else 0)
        sets = [self._first, *self._others]
        return sum(
            dummies.shape[1] - max((_components(dummies, d) for d in sets[:i]), default=0)
            for i, dummies in enumerate(sets)
        )

    @cached_property
    def leverage(self) -> Floats:
        leverage = self._first @ (1 / self._totals)
        if self._others and not self._is_dense:
            raise TooLargeError(
                f"HC2 and HC3 allow {MOST_DENSE:,} fixed effects outside the largest set. Use "
                "HC1, or clusters."
            )
        if self._others:
            step = max(1, 2**23 // len(leverage))
            for at in range(0, self._inverse_root.shape[1], step):
                basis = self._demeaned(self._rest @ self._inverse_root[:, at : at + step])
                leverage += (basis**2).sum(axis=1)
        return leverage * self._weights

    def residuals(self, columns: Floats) -> Floats:
        columns = self._demeaned(columns)
        if not self._others:
            return columns
        moments = self._rest.T @ (columns * self._weights[:, None])
        if self._is_dense:
            effects = self._inverse_root @ (self._inverse_root.T @ moments)
        else:
            floors = 1e-12 * np.sqrt(self._weights @ columns**2)
            effects = np.column_stack(list(map(self._iterated, moments.T, floors)))
        columns -= self._demeaned(self._rest @ effects)
        return columns

    @property
    def _is_dense(self) -> bool:
        return self._rest.shape[1] <= MOST_DENSE

    def _demeaned(self, columns: Floats) -> Floats:
        return columns - self._first @ (self._means @ columns)

    @cached_property
    def _gram(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The normal equations are `a - b @ _rest_means`."""
        a = self._rest.T.multiply(self._weights) @ self._rest
        return a.tocsr(), self._rest_means.T.multiply(self._totals).tocsr()

    @cached_property
    def _inverse_root(self) -> Floats:
        a, b = self._gram
        values, vectors = np.linalg.eigh((a - b @ self._rest_means).toarray())
        return vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])

    def _iterated(self, moments: Floats, floor: float) -> Floats:
        a, b = self._gram
        equations = LinearOperator(a.shape, lambda v: a @ v - b @ (self._rest_means @ v))
        effects, failed = cg(equations, moments, rtol=0, atol=floor, maxiter=20_000)
        if failed:
            raise ValueError(
                "The fixed effects could not be solved for, because their sets are barely "
                "connected. Absorb fewer sets, or keep the largest connected part of the data."
            )
        return effects


def _dummies(codes: Floats) -> sparse.csr_array:
    rows = np.arange(len(codes) + 1)
    return sparse.csr_array((np.ones(len(codes)), renumbered(codes), rows))


def _components(a: sparse.csr_array, b: sparse.csr_array) -> int:
    """Each connected group of the levels of two sets makes one dummy redundant."""
    links = a.T @ b
    return connected_components(sparse.block_array([[None, links], [links.T, None]]))[0]
