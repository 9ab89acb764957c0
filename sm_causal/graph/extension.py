"""From a partly directed graph to one DAG of its class (Dor and Tarsi 1992)."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from typing import TypeAlias

from sm_causal._typing import Triple
from sm_causal.graph.pdag import PDAG, triple
from sm_causal.graph.reachability import strong_components

Parents: TypeAlias = dict[int, frozenset[int]]
"""A DAG, as the parents of each node."""


def extend(g: PDAG, rank: Sequence[int] | None = None) -> Parents | None:
    """One member of the class with its nodes in causal order, or None if the class is empty.

    Where there is a choice, a node of higher rank is placed later.
    """
    left = set(g.adjacent)
    peeled = _peel(g, left, left, rank)
    return None if left else dict(reversed(peeled.items()))


def make_extendable(g: PDAG) -> list[list[Triple]]:
    """Mark non-colliders as ambiguous until the class has a member. The arrows must be acyclic.

    Returns groups of triples. No DAG respects all of a group, and nothing says which to give up,
    so the whole group is marked.
    """
    left = set(g.adjacent)
    _peel(g, left, left)
    groups = []
    while left:
        onward = {v: (g.children[v] | g.neighbors[v]) & left for v in left}
        freed: list[int] = []
        for block in strong_components(onward):
            if all(onward[v] <= block for v in block):
                sinks = [v for v in block if g.children[v].isdisjoint(left)]
                groups.append(sorted({t for v in sinks for t in _obstacles(g, v, left)}))
                g.ambiguous.update(groups[-1])
                freed += sinks
        _peel(g, left, freed)
    return groups


def _obstacles(g: PDAG, v: int, left: set[int]) -> Iterator[Triple]:
    """The barred colliders that directing the remaining edges of v into v would make."""
    for u in g.neighbors[v] & left:
        for w in (g.adjacent[v] & left) - g.adjacent[u]:
            if g.is_noncollider(u, v, w):
                yield triple(u, v, w)


def _peel(
    g: PDAG, left: set[int], candidates: Iterable[int], rank: Sequence[int] | None = None
) -> Parents:
    """Remove from `left` each node that can be last among those left, for as long as one can."""
    ready: list[tuple[int, int]] = []
    offered: set[int] = set()

    def offer(nodes: Iterable[int]) -> None:
        for v in nodes:
            if v in offered or not g.children[v].isdisjoint(left):
                continue
            if not g.neighbors[v] or next(_obstacles(g, v, left), None) is None:
                offered.add(v)
                heappush(ready, (-(v if rank is None else rank[v]), v))

    offer(candidates)
    peeled = {}
    while ready:
        _, v = heappop(ready)
        left.remove(v)
        peeled[v] = frozenset(g.adjacent[v] & left)
        offer(peeled[v])
    return peeled
