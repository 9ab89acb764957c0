"""Random graphs, and samples from linear and discrete models on them.

Every function takes `rng`, a seed or a NumPy generator, and has a fixed default seed.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._typing import Floats, Name
from sm_causal.exceptions import TooLargeError
from sm_causal.graph.extension import Parents, extend
from sm_causal.graph.graph import Graph
from sm_causal.likelihood.discrete import MAX_CELLS
from sm_causal.likelihood.gaussian import implied_covariance, total_effects

__all__ = ["DiscreteModel", "LinearModel", "discrete_model", "linear_model", "random_dag"]


def random_dag(n_nodes: int, degree: float = 2.0, *, rng: Any = 0) -> Graph:
    """An Erdős-Rényi DAG on ``x1``, ``x2``, ... whose causal order is random too.

    `degree` is the expected number of edges at a node.

    Examples
    --------
    >>> len(random_dag(4, degree=3).edges)
    6
    """
    if n_nodes < 1 or degree < 0:
        raise ValueError("n_nodes must be positive, and degree must not be negative.")
    rng = np.random.default_rng(rng)
    order = rng.permutation(n_nodes).tolist()
    chance = min(1.0, degree / max(n_nodes - 1, 1))
    edges = [
        (order[i], "-->", order[j])
        for j in range(1, n_nodes)
        for i in rng.choice(j, rng.binomial(j, chance), replace=False)
    ]
    return Graph([f"x{i + 1}" for i in range(n_nodes)], edges, "dag")


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A linear model with independent normal errors. Latent nodes are left out of its data."""

    graph: Graph
    coefficients: pd.DataFrame
    """`coefficients.loc[cause, effect]`."""
    error_variances: pd.Series

    def cov(self) -> pd.DataFrame:
        """The exact covariance matrix."""
        cov = implied_covariance(self.coefficients.to_numpy().T, np.diag(self.error_variances))
        observed = _observed(self.graph)
        return self._labelled(cov).iloc[observed, observed]

    def total_effects(self) -> pd.DataFrame:
        """The true effects, as `.loc[cause, effect]`."""
        return self._labelled(total_effects(self.coefficients.to_numpy().T).T)

    def sample(self, nobs: int, *, rng: Any = 0) -> pd.DataFrame:
        """Draw independent rows."""
        values = np.random.default_rng(rng).standard_normal((len(self.graph.nodes), nobs))
        values *= np.sqrt(self.error_variances.to_numpy())[:, None]
        coefficients = self.coefficients.to_numpy()
        for v, parents in _parents(self.graph).items():
            values[v] += coefficients[sorted(parents), v] @ values[sorted(parents)]
        return pd.DataFrame(values.T, columns=self.coefficients.index).iloc[
            :, _observed(self.graph)
        ]

    def _labelled(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, self.coefficients.index, self.coefficients.index)


def linear_model(
    graph: Graph,
    *,
    coefficients: tuple[float, float] = (0.3, 1.0),
    signed: bool = True,
    error_variances: tuple[float, float] = (0.5, 1.5),
    rng: Any = 0,
) -> LinearModel:
    """A linear model on a DAG, with parameters uniform in these ranges.

    If `signed`, each coefficient is negated with probability one half.

    Examples
    --------
    >>> linear_model(random_dag(5)).sample(100).shape
    (100, 5)
    """
    rng = np.random.default_rng(rng)
    names = pd.Index(graph.nodes, tupleize_cols=False)
    matrix = np.zeros((len(names), len(names)))
    for v, parents in _parents(graph).items():
        signs = rng.choice([-1, 1], len(parents)) if signed else 1
        matrix[sorted(parents), v] = signs * rng.uniform(*coefficients, len(parents))
    variances = pd.Series(rng.uniform(*error_variances, len(names)), names)
    return LinearModel(graph, pd.DataFrame(matrix, names, names), variances)


@dataclass(frozen=True, eq=False)
class DiscreteModel:
    """A Bayesian network. Latent nodes are left out of its data."""

    graph: Graph
    tables: dict[Name, Floats]
    """For each node, an axis for each of `graph.parents(node)` and a last one for the node."""

    def sample(self, nobs: int, *, rng: Any = 0) -> pd.DataFrame:
        """Draw independent rows, as categorical columns with levels 0, 1, ..."""
        rng = np.random.default_rng(rng)
        nodes = self.graph.nodes
        codes = np.empty((len(nodes), nobs), dtype=int)
        for v, parents in _parents(self.graph).items():
            below = self.tables[nodes[v]].cumsum(axis=-1)[tuple(codes[sorted(parents)])]
            codes[v] = (rng.random((nobs, 1)) > below[..., :-1]).sum(axis=1)
        return pd.DataFrame({nodes[v]: pd.Categorical(codes[v]) for v in _observed(self.graph)})


def discrete_model(
    graph: Graph, *, levels: int = 2, concentration: float = 1.0, rng: Any = 0
) -> DiscreteModel:
    """A network on a DAG, whose conditional distributions are Dirichlet draws.

    A smaller `concentration` gives stronger dependences.

    Examples
    --------
    >>> discrete_model(random_dag(3), levels=3).sample(500)["x1"].cat.categories.tolist()
    [0, 1, 2]
    """
    if levels < 2:
        raise ValueError("levels must be at least 2.")
    rng = np.random.default_rng(rng)
    tables = {}
    for v, parents in _parents(graph).items():
        shape = (levels,) * len(parents)
        if prod(shape) * levels > MAX_CELLS:
            raise TooLargeError(f"{graph.nodes[v]!r} has too many parents for a table.")
        tables[graph.nodes[v]] = rng.dirichlet(np.full(levels, concentration), shape)
    return DiscreteModel(graph, tables)


def _parents(graph: Graph) -> Parents:
    if graph.kind != "dag":
        raise ValueError(f"Simulation needs a DAG, not a graph of kind {graph.kind!r}.")
    return extend(graph.to_pdag()) or {}


def _observed(graph: Graph) -> list[int]:
    return [v for v, name in enumerate(graph.nodes) if name not in graph.latent]
