"""The one DAG of a class that is fitted when parameters are asked for."""

from collections.abc import Sequence
from typing import NamedTuple

from sm_causal._typing import Name
from sm_causal.graph.graph import Graph
from sm_causal.graph.identification import DagClass
from sm_causal.results.wording import listed


class Member(NamedTuple):
    """The DAG, the arrows that had to be chosen for it, and notes that say so."""

    graph: Graph
    chosen: list[tuple[Name, Name]]
    notes: list[str]

    @classmethod
    def of(cls, dags: DagClass, names: Sequence[Name]) -> "Member":
        """Label the member that stands for the class."""
        arrows = sorted((u, v) for v, parents in dags.member.items() for u in parents)
        chosen = [(names[u], names[v]) for u, v in arrows if u in dags.g.neighbors[v]]
        notes = []
        if chosen:
            fit = "may fit differently" if dags.g.ambiguous else "fit equally well"
            notes.append(
                f"The data do not direct {listed((f'{u} --> {v}' for u, v in chosen), 30)}. These "
                f"directions were chosen to get one model. Other DAGs of the class {fit} and have "
                "other parameters, so use effect() for causal claims."
            )
        return cls(Graph(names, [(u, "-->", v) for u, v in arrows], "dag"), chosen, notes)
