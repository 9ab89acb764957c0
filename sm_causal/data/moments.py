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
    """Maximum likelihood moments, so variances have the divisor `nobs`.

    Net of fixed effects, `nobs` is less by their number, which makes the usual formulas hold.
    """

    mean: Floats
    sd: Floats
    corr: Floats
    nobs: float

    @classmethod
    def of_gram(cls, mean: Floats, gram: Floats, nobs: float) -> "Moments":
        """From the cross products of the centred columns, which are overwritten."""
        with np.errstate(all="ignore"):
            norms = np.sqrt(gram.diagonal())
            return cls(mean, norms / np.sqrt(nobs), standardize(gram, norms), float(nobs))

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
