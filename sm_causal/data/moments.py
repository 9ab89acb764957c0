"""Means, standard deviations and correlations: all that a linear model needs of the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sm_causal._typing import Floats, Ints

SINGULAR = 1e-11
"""A correlation matrix with an eigenvalue below this has a linear dependence."""
SINGULAR_PIVOT = SINGULAR / 10
"""The same for one test, lower so that data which pass as a whole pass in every part."""


@dataclass(frozen=True)
class Moments:
    """Maximum likelihood moments, so variances have the divisor `nobs`."""

    mean: Floats
    sd: Floats
    corr: Floats
    nobs: float

    @classmethod
    def of_rows(cls, design: Floats, weights: Floats | None) -> "Moments":
        """The moments of a design matrix whose rows have these counts."""
        nobs = len(design) if weights is None else weights.sum()
        mean = design.mean(axis=0) if weights is None else weights @ design / nobs
        centered = design - mean
        if weights is not None:
            centered *= np.sqrt(weights)[:, None]
        with np.errstate(all="ignore"):
            corr = centered.T @ centered
            norms = np.sqrt(corr.diagonal())
            return cls(mean, norms / np.sqrt(nobs), standardize(corr, norms), float(nobs))

    def select(self, columns: Sequence[int]) -> "Moments":
        """The moments of some columns."""
        at = np.asarray(columns, dtype=np.intp)
        return Moments(self.mean[at], self.sd[at], self.corr[np.ix_(at, at)], self.nobs)


def standardize(cov: Floats, sd: Floats) -> Floats:
    """Turn a covariance matrix into correlations, in place."""
    cov *= 1 / sd
    cov *= (1 / sd)[:, None]
    np.fill_diagonal(cov, 1.0)
    return cov


def collinear_columns(corr: Floats) -> Ints:
    """The columns that take part in a linear dependence."""
    # NumPy's Cholesky, not SciPy's: their two BLAS thread pools slow each other down severalfold.
    with suppress(np.linalg.LinAlgError):
        if np.linalg.cholesky(corr.T).diagonal().min() ** 2 > np.sqrt(SINGULAR):
            return np.empty(0, dtype=np.intp)
    values, vectors = np.linalg.eigh(corr)
    null = values < SINGULAR
    noise = 10 * np.sqrt(np.abs(values[null]).max(initial=1e-15))
    return np.flatnonzero(np.linalg.norm(vectors[:, null], axis=1) > min(noise, 1e-3))


def weakest_columns(corr: Floats, share: float) -> Ints:
    """The columns with over this share of the largest weight in the direction of least variance."""
    weight = np.abs(np.linalg.eigh(corr)[1][:, 0])
    return np.flatnonzero(weight > share * weight.max())


def duplicate_columns(corr: Floats) -> Ints:
    """The columns that are perfectly correlated with another."""
    perfect = (corr > 1 - SINGULAR) | (corr < SINGULAR - 1)
    if np.count_nonzero(perfect) == len(corr):
        return np.empty(0, dtype=np.intp)
    return np.flatnonzero(perfect.sum(axis=1) > 1)
