"""Meek's (1995) rules. Each says when the undirected edge a - b must be a -> b."""

from itertools import combinations

from sm_causal.graph.pdag import PDAG


def avoids_collider(g: PDAG, a: int, b: int) -> bool:
    """Rule 1: c -> a - b, where b -> a would make a new collider."""
    return any(g.is_noncollider(c, a, b) for c in g.parents[a])


def avoids_cycle(g: PDAG, a: int, b: int) -> bool:
    """Rule 2: arrows lead from a to b, so b -> a would close a cycle."""
    return g.has_path(a, b)


def avoids_two_cycles(g: PDAG, a: int, b: int) -> bool:
    """Rule 3: a - c -> b and a - d -> b, where b -> a would force the collider c -> a <- d."""
    between = g.neighbors[a] & g.parents[b]
    return any(g.is_noncollider(c, a, d) for c, d in combinations(between, 2))


def avoids_long_cycle(g: PDAG, a: int, b: int) -> bool:
    """Rule 4: a - d -> c -> b, where b -> a would force the collider b -> a <- d."""
    return any(
        g.is_noncollider(d, a, b) for c in g.parents[b] for d in g.parents[c] & g.neighbors[a]
    )


RULES = (avoids_collider, avoids_cycle, avoids_two_cycles, avoids_long_cycle)


def apply_rules(g: PDAG) -> None:
    """Direct every edge that the rules settle. The class of `g` must not be empty."""
    changed = True
    while changed:
        changed = False
        pending = [(a, b) for a, others in g.neighbors.items() for b in others]
        while pending:
            a, b = pending.pop()
            if b not in g.neighbors[a] or not (g.parents[a] or g.parents[b]):
                continue
            if any(rule(g, a, b) for rule in RULES):
                g.orient(a, b)
                pending += [(b, c) for c in g.neighbors[b]]
                changed = True
