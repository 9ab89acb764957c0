"""The mutable, partly directed graph on integer nodes that algorithms work on."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from sm_causal._typing import Pair, Triple
from sm_causal.graph.reachability import reach, strong_components


def triple(a: int, middle: int, c: int) -> Triple:
    """The one way in which the path a - middle - c is stored."""
    return (a, middle, c) if a < c else (c, middle, a)


def inward_edges(triples: Iterable[Triple]) -> set[Pair]:
    """The two edges of each triple, read from its ends to its middle."""
    return {(end, b) for a, b, c in triples for end in (a, c)}


class PDAG:
    """Arrows and undirected edges, standing for a class of DAGs.

    A member of the class directs every edge without making a cycle or a new unshielded collider.
    An `ambiguous` triple is exempt: it may be a collider or not.
    """

    def __init__(
        self,
        nodes: Iterable[int],
        arrows: Iterable[Pair] = (),
        lines: Iterable[Pair] = (),
        ambiguous: Iterable[Triple] = (),
    ) -> None:
        self.adjacent: dict[int, set[int]] = {v: set() for v in nodes}
        self.parents: dict[int, set[int]] = {v: set() for v in self.adjacent}
        self.children: dict[int, set[int]] = {v: set() for v in self.adjacent}
        self.neighbors: dict[int, set[int]] = {v: set() for v in self.adjacent}
        self.ambiguous = set(ambiguous)
        for u, v in lines:
            self.neighbors[u].add(v)
            self.neighbors[v].add(u)
        for u, v in arrows:
            self.orient(u, v)
        for v, adjacent in self.adjacent.items():
            adjacent.update(self.neighbors[v], self.parents[v], self.children[v])

    def arrows(self) -> list[Pair]:
        """The directed edges, as (cause, effect)."""
        return [(u, v) for u, children in self.children.items() for v in children]

    def lines(self) -> list[Pair]:
        """The undirected edges, each once."""
        return [(u, v) for u, others in self.neighbors.items() for v in others if u < v]

    def subgraph(self, nodes: Collection[int]) -> PDAG:
        """A copy of the part among these nodes."""
        return PDAG(
            nodes,
            [(u, v) for u in nodes for v in self.children[u] if v in nodes],
            [(u, v) for u in nodes for v in self.neighbors[u] if u < v and v in nodes],
            [t for t in self.ambiguous if all(v in nodes for v in t)],
        )

    def copy(self) -> PDAG:
        """An independent copy."""
        return self.subgraph(self.adjacent)

    def orient(self, u: int, v: int) -> None:
        """Turn u - v into u -> v."""
        self.neighbors[u].discard(v)
        self.neighbors[v].discard(u)
        self.children[u].add(v)
        self.parents[v].add(u)

    def unorient(self, u: int, v: int) -> None:
        """Take back the arrow u -> v."""
        self.children[u].discard(v)
        self.parents[v].discard(u)
        self.neighbors[u].add(v)
        self.neighbors[v].add(u)

    def is_noncollider(self, a: int, middle: int, c: int) -> bool:
        """Whether directing a and c into the middle node would make a collider that is barred."""
        return a != c and c not in self.adjacent[a] and triple(a, middle, c) not in self.ambiguous

    def has_path(self, u: int, v: int) -> bool:
        """Whether arrows lead from u to v."""
        if not (self.children[u] and self.parents[v]):
            return False
        if not self.children[u].isdisjoint(self.parents[v]):
            return True
        return v in reach([u], self.children.__getitem__)

    def open_triples(self) -> set[Triple]:
        """The ambiguous triples that the arrows present leave undecided."""
        return {
            (a, b, c)
            for a, b, c in self.ambiguous
            if self.neighbors[b] & {a, c} and not self.children[b] & {a, c}
        }

    def blocks(self) -> list[set[int]]:
        """Groups of nodes whose undirected edges can be directed without regard to other groups."""
        return strong_components({v: self.children[v] | self.neighbors[v] for v in self.adjacent})
