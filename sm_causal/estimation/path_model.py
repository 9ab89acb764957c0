"""The linear model of a DAG, on standardised design columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from sm_causal._typing import Floats, Ints, Pair
from sm_causal.data.dataset import Dataset
from sm_causal.data.moments import Moments
from sm_causal.likelihood.gaussian import fit_measures, implied_covariance, regress


@dataclass(frozen=True)
class PathModel:
    """Which slopes and covariances are free, with values for them."""

    moments: Moments
    paths: Ints
    """Rows of (effect, cause)."""
    covariances: Ints
    groups: list[list[int]]
    """The columns whose errors covary."""
    fixed: list[int]
    """Exogenous columns that the likelihood is conditional on."""
    slopes: Floats
    errors: Floats

    @classmethod
    def of_dag(
        cls,
        data: Dataset,
        dag: Mapping[int, Collection[int]],
        covarying: Collection[int] = (),
        fixed: bool = False,
    ) -> "PathModel":
        """Least squares on each node's parents, which maximises the likelihood of a DAG.

        The columns of one node covary freely, and so do those of the `covarying` nodes.
        """
        corr = data.moments.corr
        slopes, errors = np.zeros_like(corr), np.zeros_like(corr)
        together = data.columns(sorted(covarying))
        equations: list[tuple[list[int], list[int]]] = [(together, [])] if together else []
        for v in sorted(dag.keys() - covarying):
            equations.append((data.columns([v]), data.columns(sorted(dag[v]))))
        paths: list[Pair] = []
        covariances: list[Pair] = []
        for effects, causes in equations:
            fit = regress(corr, effects, causes)
            slopes[np.ix_(effects, causes)], errors[np.ix_(effects, effects)] = fit
            paths += [(effect, cause) for effect in effects for cause in causes]
            if not (fixed and effects is together):
                covariances += combinations_with_replacement(effects, 2)
        return cls(
            data.moments,
            np.array(paths, dtype=np.intp).reshape(-1, 2),
            np.array(sorted(covariances), dtype=np.intp).reshape(-1, 2),
            [effects for effects, _ in equations],
            together if fixed else [],
            slopes,
            errors,
        )

    @property
    def n_params(self) -> int:
        """The number of free parameters."""
        return len(self.paths) + len(self.covariances)

    def regression_variances(self) -> Floats:
        """The variance of each path's estimate, given the causes' covariances in the sample."""
        variances = np.empty(len(self.paths))
        for effect in np.unique(self.paths[:, 0]):
            at = self.paths[:, 0] == effect
            precision = np.linalg.inv(self.moments.select(self.paths[at, 1].tolist()).corr)
            variances[at] = self.errors[effect, effect] * precision.diagonal() / self.moments.nobs
        return variances

    def fit_measures(self) -> dict[str, float]:
        """The fit at the present values."""
        m, implied = self.moments, implied_covariance(self.slopes, self.errors)
        return fit_measures(m.corr, m.sd, implied, m.nobs, self.n_params, self.groups, self.fixed)
