"""A model whose graph the user supplies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from sm_causal._names import quoted
from sm_causal._typing import Name
from sm_causal.data.covariance import read_covariance
from sm_causal.data.reader import Reader
from sm_causal.graph.graph import Graph
from sm_causal.graph.lavaan import parse_path_model
from sm_causal.independence.choice import choose_test
from sm_causal.independence.function import TestFunction
from sm_causal.models.base import GraphModel, capture_formula
from sm_causal.results.causal import CausalResults
from sm_causal.results.evidence import Grounds
from sm_causal.search.findings import Findings


class CausalModel(GraphModel):
    """The user's own graph, with the same results as a search.

    Parameters
    ----------
    data : DataFrame or 2-D array
        Columns that are not in the graph are ignored.
    graph : Graph, list of edges, or lavaan text
        A DAG or a pattern on measured variables.
    missing, kinds, freq_weights
        As for `PC`.

    Examples
    --------
    >>> import sm_causal as smc, statsmodels.api as sm
    >>> macro = sm.datasets.macrodata.load_pandas().data
    >>> res = smc.CausalModel(macro, "realcons ~ realdpi + tbilrate; tbilrate ~ realdpi").fit()
    >>> round(res.effect("tbilrate", "realcons").estimate, 2)
    -21.51
    """

    def __init__(
        self,
        data: Any,
        graph: Any,
        *,
        missing: str = "raise",
        kinds: dict[Name, str] | None = None,
        freq_weights: Any = None,
    ) -> None:
        self._take(graph)
        self._read(Reader(missing, kinds, only=self.graph.nodes), data, freq_weights)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        graph: Any,
        missing: str = "drop",
        kinds: dict[Name, str] | None = None,
        freq_weights: Any = None,
        eval_env: int | Mapping[str, Any] = 0,
    ) -> Self:
        """The graph on the variables of a formula, which gives each variable's terms."""
        model = cls.__new__(cls)
        model._take(graph)
        reader = Reader(missing, kinds, capture_formula(formula, data, eval_env))
        model._read(reader, data, freq_weights, subset)
        if odd := set(model.graph.nodes) ^ set(model.data.names):
            raise ValueError(
                f"{quoted(sorted(odd, key=str))} must be in the formula and the graph."
            )
        return model

    @classmethod
    def from_cov(cls, cov: Any, nobs: float, graph: Any, *, means: Any = None) -> Self:
        """The graph on a labelled covariance or correlation matrix."""
        model = cls.__new__(cls)
        model._take(graph)
        model.data = read_covariance(cov, nobs, means, model.graph.nodes)
        return model

    def fit(self, *, test: str | TestFunction = "auto") -> CausalResults:
        """The results. `test` gives the evidence in `edges` and `sepsets`, and changes no edge."""
        data, decider = choose_test(self.data, test)
        g = self.graph.in_order(data.names).to_pdag()
        findings = Findings(g, basis=dict.fromkeys(g.arrows(), "given"))
        return CausalResults(
            self, Grounds(data, decider, findings), self.graph.kind, {"test": test}
        )

    def _take(self, graph: Any) -> None:
        if isinstance(graph, str):
            graph, self.uncorrelated = parse_path_model(graph)
        elif not isinstance(graph, Graph):
            graph = Graph.from_edges(graph)
        if graph.kind not in ("dag", "pattern") or graph.latent:
            what = "has latent nodes" if graph.latent else f"is of kind {graph.kind!r}"
            raise ValueError(
                f"CausalModel needs a DAG or a pattern on measured variables. This graph {what}."
            )
        self.graph: Graph = graph
