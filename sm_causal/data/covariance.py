"""From a covariance or correlation matrix to a `Dataset`."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._names import locate, quoted
from sm_causal._typing import Name
from sm_causal.data.dataset import Dataset
from sm_causal.data.frames import as_frame
from sm_causal.data.moments import Moments, standardize, weakest_columns
from sm_causal.data.variables import Variable


def read_covariance(cov: Any, nobs: float, means: Any, only: Sequence[Name] | None) -> Dataset:
    """Check a sample covariance matrix, whose divisor is `nobs - 1` as in `DataFrame.cov`."""
    if not isinstance(nobs, Real) or not 4 <= nobs < np.inf:
        raise ValueError(f"nobs must be the number of observations, at least 4, not {nobs!r}.")
    frame = _square(as_frame(cov))
    if only is not None:
        at = locate(only, {name: i for i, name in enumerate(frame.columns)}, "cov")
        means = None if means is None else _means(means, frame.columns)[at]
        frame = frame.iloc[at, at]
    names = frame.columns
    matrix = np.array(frame.to_numpy(float), order="C")
    if (bad := ~np.isfinite(matrix).all(axis=0)).any():
        raise ValueError(
            f"cov has missing or infinite entries for {quoted(names[bad])}. Give the full matrix, "
            "not one triangle."
        )
    if (bad := matrix.diagonal() <= 0).any():
        raise ValueError(f"The variance of {quoted(names[bad])} is not positive.")
    sd = np.sqrt(matrix.diagonal())
    corr = standardize(matrix, sd)
    if (bad := (np.abs(corr - corr.T) > 1e-6).any(axis=0)).any():
        raise ValueError(f"cov is not symmetric in {quoted(names[bad])}.")
    corr = (corr + corr.T) / 2
    _check_semidefinite(names, corr)
    moments = Moments(_means(means, names), sd * np.sqrt(1 - 1 / nobs), corr, float(nobs))
    variables = tuple(Variable(name, str(name)) for name in names.tolist())
    return Dataset(variables, given_moments=moments, has_means=means is not None)


def _square(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.shape[0] != frame.shape[1] or len(frame) < 2:
        raise ValueError(
            f"cov must be a square matrix of at least two variables, but has shape {frame.shape}. "
            "Labels belong in the index, not in a column."
        )
    if set(frame.index) == set(frame.columns):
        return frame.loc[frame.columns]
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        odd = sorted(set(frame.index) ^ set(frame.columns), key=str)
        raise ValueError(f"The row and column labels of cov differ in {quoted(odd)}.")
    return frame


def _check_semidefinite(names: pd.Index, corr: np.ndarray) -> None:
    try:
        np.linalg.cholesky(corr + 1e-9 * np.eye(len(corr)))
    except np.linalg.LinAlgError:
        culprits = quoted(names[weakest_columns(corr, 1 / 3)])
        raise ValueError(
            "cov is not positive definite, so no data could have it. The trouble is mostly in "
            f"{culprits}. Look for a mistyped entry, heavy "
            "rounding, or covariances computed from different rows."
        ) from None


def _means(means: Any, names: pd.Index) -> np.ndarray:
    if means is None:
        return np.zeros(len(names))
    if isinstance(means, pd.Series | dict):
        locate(names, dict.fromkeys(means.keys(), 0), "means")
        means = [means[name] for name in names]
    means = np.array(means, dtype=float)
    if means.shape != (len(names),) or not np.isfinite(means).all():
        raise ValueError(f"means must hold a finite number for each of the {len(names)} variables.")
    return means
