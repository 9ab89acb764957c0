"""Classes of DAGs that no distribution tells apart, and their members."""

from collections.abc import Iterator, Sequence

from sm_causal._typing import Pair, Triple
from sm_causal.exceptions import TooLargeError
from sm_causal.graph.extension import extend
from sm_causal.graph.meek import apply_rules
from sm_causal.graph.pdag import PDAG, inward_edges
from sm_causal.graph.reachability import connected, reach

MAX_SUBCLASSES = 4096


def colliders(g: PDAG, *, shielded: bool = False) -> set[Triple]:
    """The triples a -> b <- c. Those with a and c adjacent count only if `shielded`."""
    return {
        (a, b, c)
        for b, parents in g.parents.items()
        for a in parents
        for c in (parents if shielded else parents - g.adjacent[a])
        if a < c
    }


def pattern_of(g: PDAG) -> PDAG:
    """The pattern that has the adjacencies and the unshielded colliders of `g`."""
    pattern = PDAG(g.adjacent, inward_edges(colliders(g)), g.arrows() + g.lines())
    apply_rules(pattern)
    return pattern


def narrowed(g: PDAG, u: int, v: int) -> PDAG | None:
    """The members of `g` that have u -> v, or None if there are none.

    `g` must be closed under Meek's rules, and the result is. The rules are complete unless
    triples are ambiguous, so only then can an undirected edge have an impossible direction.
    """
    g = g.copy()
    g.orient(u, v)
    if g.ambiguous and extend(g) is None:
        return None
    apply_rules(g)
    return g


def subclasses(g: PDAG, edges: Sequence[Pair]) -> Iterator[PDAG]:
    """Split a class that is closed under Meek's rules by the directions of these edges."""
    stack = [g]
    while stack:
        g = stack.pop()
        edge = next(((u, v) for u, v in edges if v in g.neighbors[u]), None)
        if edge is None:
            yield g
        else:
            halves = narrowed(g, *edge[::-1]), narrowed(g, *edge)
            stack += [half for half in halves if half is not None]


def always_separated(g: PDAG, xs: set[int], ys: set[int], given: set[int]) -> bool:
    """Whether d-separation holds in every member. Only ambiguous triples can make them differ."""
    if ys.isdisjoint(reach(xs, g.adjacent.__getitem__)):
        return True
    g = g.subgraph(reach(xs | ys | given, lambda v: g.parents[v] | g.neighbors[v]))
    edges = sorted(inward_edges(g.ambiguous))
    for count, part in enumerate(subclasses(g, edges), 1):
        check_subclasses(count)
        incident: dict[int, list[tuple[int, str]]] = {v: [] for v in g.adjacent}
        for v, parents in (extend(part) or {}).items():
            incident[v] += [(u, "<--") for u in parents]
            for u in parents:
                incident[u].append((v, "-->"))
        if not ys.isdisjoint(connected(incident, xs, given)):
            return False
    return True


def check_subclasses(count: int) -> None:
    """Refuse a question that splits the class too many ways."""
    if count > MAX_SUBCLASSES:
        raise TooLargeError(
            "The undirected edges that bear on this question can point in more than "
            f"{MAX_SUBCLASSES:,} ways. Direct some of them with Knowledge."
        )
