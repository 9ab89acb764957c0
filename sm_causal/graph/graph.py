"""The immutable, labelled graph that users see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sm_causal._names import as_names, locate, quoted
from sm_causal._typing import Name, Triple
from sm_causal.graph.counting import count_members
from sm_causal.graph.equivalence import (
    always_separated,
    colliders,
    narrowed,
    pattern_of,
    subclasses,
)
from sm_causal.graph.extension import extend
from sm_causal.graph.kinds import checked_kind
from sm_causal.graph.knowledge import Knowledge
from sm_causal.graph.marks import canonical, mirror
from sm_causal.graph.meek import apply_rules
from sm_causal.graph.pdag import PDAG, triple
from sm_causal.graph.reachability import Incidence, connected, reach


class Graph:
    """A causal graph, or a class of them. Build one with `Graph.from_edges`.

    Two graphs are equal when they have the same nodes and edges, in any order, and mean the same
    by them. A pattern with no undirected edge equals the DAG that it stands for.

    Examples
    --------
    >>> g = Graph.from_edges([("a", "-->", "b"), ("b", "-->", "c")])
    >>> g.is_separated("a", "c", given=["b"])
    True
    >>> g.to_pattern()
    <Graph pattern: a --- b, b --- c>
    >>> g.to_pattern().count_dags()
    3
    """

    def __init__(
        self,
        nodes: Sequence[Name],
        edges: Iterable[tuple[int, str, int]],
        kind: str,
        latent: Iterable[Name] = (),
        ambiguous: Iterable[Triple] = (),
    ) -> None:
        self._nodes = tuple(nodes)
        self._edges = tuple(sorted(edges, key=lambda edge: (edge[0], edge[2], edge[1])))
        self._kind = kind
        self._latent = tuple(latent)
        self._ambiguous = tuple(sorted(ambiguous))

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[Sequence[Any]],
        nodes: Iterable[Name] | None = None,
        kind: str | None = None,
        latent: Iterable[Name] = (),
    ) -> Graph:
        """Build a graph from `(u, mark, v)` triples or `(cause, effect)` pairs.

        Parameters
        ----------
        edges : iterable of tuples
            The marks are ``-->``, ``---``, ``<->``, ``o->``, ``o-o``, ``--o`` and their mirror
            images.
        nodes : iterable of names, optional
            Every node, in order. Needed only for nodes without edges.
        kind : str, optional
            By default a circle makes a "pag", else ``---`` a "pattern", else a cycle "cyclic",
            else ``<->`` an "admg", else a "dag".
        latent : iterable of names
            The nodes that are not measured.
        """
        triples = [_as_triple(edge) for edge in edges]
        ends = [name for u, _, v in triples for name in (u, v)]
        names = list(dict.fromkeys(ends)) if nodes is None else as_names(nodes)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"nodes lists {quoted(repeated)} more than once.")
        index = {name: i for i, name in enumerate(names)}
        latent = as_names(latent)
        locate(dict.fromkeys(ends + latent), index, "the graph's nodes")
        numbered = sorted({canonical(index[u], mark, index[v]) for u, mark, v in triples})
        return cls(names, numbered, checked_kind(names, numbered, kind), latent)

    @classmethod
    def from_pdag(
        cls, nodes: Sequence[Name], g: PDAG, kind: str = "pattern", latent: Iterable[Name] = ()
    ) -> Graph:
        """Label the working graph of an algorithm."""
        edges = [(u, "-->", v) for u, v in g.arrows()] + [(u, "---", v) for u, v in g.lines()]
        return cls(nodes, edges, kind, latent, g.open_triples())

    @property
    def kind(self) -> str:
        """One of "dag", "admg", "cyclic", "chain", "pattern", "mag", "pag" and "cyclic_pag"."""
        return self._kind

    @property
    def nodes(self) -> tuple[Name, ...]:
        """The names of the nodes."""
        return self._nodes

    @property
    def edges(self) -> tuple[tuple[Name, str, Name], ...]:
        """The `(u, mark, v)` triples. An arrow always reads from cause to effect."""
        return tuple((self._nodes[u], mark, self._nodes[v]) for u, mark, v in self._edges)

    @property
    def latent(self) -> tuple[Name, ...]:
        """The nodes that are not measured."""
        return self._latent

    @property
    def ambiguous(self) -> tuple[tuple[Name, ...], ...]:
        """The unshielded triples of a pattern that may be colliders or not."""
        return tuple(tuple(self._nodes[v] for v in t) for t in self._ambiguous)

    @cached_property
    def incident(self) -> Incidence:
        """By position, each node's edges as (other end, mark read from the node)."""
        incident: list[list[tuple[int, str]]] = [[] for _ in self._nodes]
        for u, mark, v in self._edges:
            incident[u].append((v, mark))
            incident[v].append((u, mirror(mark)))
        return tuple(tuple(sorted(edges)) for edges in incident)

    def edges_between(self, u: Name, v: Name) -> tuple[str, ...]:
        """The marks of all edges between two nodes, read from `u`."""
        i, j = locate([u, v], self._index)
        return tuple(mark for other, mark in self.incident[i] if other == j)

    def edge(self, u: Name, v: Name) -> str | None:
        """The mark of the edge between two nodes, read from `u`, or None."""
        marks = self.edges_between(u, v)
        if len(marks) > 1:
            raise ValueError(f"{u!r} and {v!r} share several edges. Use edges_between().")
        return marks[0] if marks else None

    def adjacent(self, node: Name) -> tuple[Name, ...]:
        """The nodes that share an edge with this one."""
        return self._around(node)

    def parents(self, node: Name) -> tuple[Name, ...]:
        """The nodes with a ``-->`` edge into this one."""
        return self._around(node, "<--")

    def children(self, node: Name) -> tuple[Name, ...]:
        """The nodes that this one has a ``-->`` edge into."""
        return self._around(node, "-->")

    def ancestors(self, node: Name) -> tuple[Name, ...]:
        """The other nodes from which ``-->`` edges lead to this one."""
        found = reach([node], self.parents) - {node}
        return tuple(v for v in self._nodes if v in found)

    def descendants(self, node: Name) -> tuple[Name, ...]:
        """The other nodes to which ``-->`` edges lead from this one."""
        found = reach([node], self.children) - {node}
        return tuple(v for v in self._nodes if v in found)

    def is_separated(self, x: Any, y: Any, given: Any = ()) -> bool:
        """Whether `x` and `y` are d-separated by `given`. Each is a name or several.

        In a pattern, the answer is True when it is so in every DAG of the class.
        """
        xs, ys, zs = (set(self._locate_some(names)) for names in (x, y, given))
        if shared := (xs & ys) | (xs & zs) | (ys & zs):
            raise ValueError(f"x, y and given share {quoted(self._nodes[v] for v in shared)}.")
        if self._kind == "pattern":
            return always_separated(self.to_pdag(), xs, ys, zs)
        self._require("is_separated", "dag", "admg", "cyclic", "mag")
        return ys.isdisjoint(connected(self.incident, xs, zs))

    def is_indistinguishable(self, other: Graph, *, strong: bool = False) -> bool:
        """Whether no data can tell two DAGs apart.

        Faithful indistinguishability, or Markov equivalence, needs the same adjacencies and the
        same unshielded colliders (theorem 4.2 of Spirtes, Glymour and Scheines). With `strong`,
        faithfulness is not assumed, and every collider must agree (theorem 4.1).
        """
        self._require("is_indistinguishable", "dag")
        other._require("is_indistinguishable", "dag")
        if set(self._nodes) != set(other._nodes):
            return False
        g, h = self.to_pdag(), other.in_order(self._nodes).to_pdag()
        same_colliders = colliders(g, shielded=strong) == colliders(h, shielded=strong)
        return g.adjacent == h.adjacent and same_colliders

    def to_pattern(self) -> Graph:
        """The pattern (CPDAG) of all DAGs that are Markov equivalent to this graph's."""
        g = self.to_pdag()
        return self if self._ambiguous else self._relabel(pattern_of(g), "pattern")

    def to_dag(self) -> Graph:
        """One DAG of the class. The data do not favour it over the others."""
        return self._member(self.to_pdag())

    def dags(self) -> Iterator[Graph]:
        """Every DAG of a pattern's class, one at a time. A DAG yields itself."""
        g = self._closure()
        if g is not None:
            yield from (self._relabel(dag, "dag") for dag in subclasses(g, sorted(g.lines())))

    def count_dags(self) -> int:
        """How many DAGs `dags` yields, found without listing them."""
        g = self._closure()
        return 0 if g is None else count_members(g)

    def with_knowledge(self, knowledge: Knowledge) -> Graph:
        """The pattern of the DAGs in this class that agree with the knowledge."""
        g = self.to_pdag()
        known = knowledge.constraints(self._index)
        banned = np.argwhere(known.forbidden).tolist()
        for u, v in known.required.tolist() + [(v, u) for u, v in banned if v in g.adjacent[u]]:
            if v in g.children[u]:
                continue
            half = narrowed(g, u, v) if v in g.neighbors[u] else None
            if half is None:
                raise ValueError(
                    "No DAG of the class agrees with the knowledge about "
                    f"{self._nodes[u]!r} and {self._nodes[v]!r}."
                )
            g = half
        return self._relabel(g, "pattern")

    def in_order(self, nodes: Sequence[Name]) -> Graph:
        """The same graph with its nodes listed in another order."""
        if len(nodes) != len(self._nodes) or set(nodes) != set(self._nodes):
            raise ValueError("nodes must list each node of the graph once.")
        new = locate(self._nodes, {name: i for i, name in enumerate(nodes)})
        edges = [canonical(new[u], mark, new[v]) for u, mark, v in self._edges]
        ambiguous = [triple(new[a], new[b], new[c]) for a, b, c in self._ambiguous]
        return Graph(nodes, edges, self._kind, self._latent, ambiguous)

    def to_pdag(self) -> PDAG:
        """A working copy on integer nodes, closed under Meek's rules."""
        g = self._closure()
        if g is None:
            raise ValueError(
                "No DAG fits this pattern: every way to direct its edges makes a cycle or a new "
                "unshielded collider."
            )
        return g

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        if len(self._edges) > 30 or len(self._nodes) > 30:
            return f"<Graph {self._kind}: {len(self._nodes)} nodes, {len(self._edges)} edges>"
        alone = [str(v) for v, edges in zip(self._nodes, self.incident, strict=True) if not edges]
        parts = [f"{u} {mark} {v}" for u, mark, v in self.edges] + alone
        return f"<Graph {self._kind}: {', '.join(parts)}>"

    @cached_property
    def _index(self) -> dict[Name, int]:
        return {name: i for i, name in enumerate(self._nodes)}

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        return (
            "pattern" if self._kind == "dag" else self._kind,
            frozenset(self._nodes),
            frozenset(self._latent),
            frozenset(e for u, m, v in self.edges for e in [(u, m, v), (v, mirror(m), u)]),
            frozenset(t for forward in self.ambiguous for t in [forward, forward[::-1]]),
        )

    def _locate_some(self, names: Any) -> list[int]:
        is_one = isinstance(names, tuple) and names in self._index
        return locate([names] if is_one else as_names(names), self._index)

    def _around(self, node: Name, mark: str | None = None) -> tuple[Name, ...]:
        edges = self.incident[locate([node], self._index)[0]]
        return tuple(dict.fromkeys(self._nodes[v] for v, m in edges if mark in (None, m)))

    def _require(self, method: str, *kinds: str) -> None:
        if self._kind not in kinds:
            raise ValueError(f"{method} needs a graph of kind {quoted(kinds)}, not {self._kind!r}.")

    def _closure(self) -> PDAG | None:
        self._require("A class of DAGs", "dag", "pattern")
        arrows = [(u, v) for u, mark, v in self._edges if mark == "-->"]
        lines = [(u, v) for u, mark, v in self._edges if mark == "---"]
        g = PDAG(range(len(self._nodes)), arrows, lines, self._ambiguous)
        if lines and extend(g) is None:
            return None
        apply_rules(g)
        return g

    def _member(self, g: PDAG) -> Graph:
        edges = [(u, "-->", v) for v, parents in (extend(g) or {}).items() for u in parents]
        return Graph(self._nodes, edges, "dag", self._latent)

    def _relabel(self, g: PDAG, kind: str) -> Graph:
        return Graph.from_pdag(self._nodes, g, kind, self._latent)


def _as_triple(edge: Sequence[Any]) -> tuple[Name, str, Name]:
    parts: list[Any] = as_names(edge)
    if len(parts) not in (2, 3):
        raise ValueError(f"An edge is (u, mark, v) or (cause, effect), not {edge!r}.")
    if parts[0] == parts[-1]:
        raise ValueError(f"An edge cannot join {parts[0]!r} to itself.")
    return parts[0], parts[1] if len(parts) == 3 else "-->", parts[-1]
