"""The number of DAGs in a class, without listing them."""

from itertools import combinations
from math import factorial, prod

from sm_causal.exceptions import TooLargeError
from sm_causal.graph.equivalence import subclasses
from sm_causal.graph.meek import apply_rules
from sm_causal.graph.pdag import PDAG

MAX_WORK = 50_000
"""The most edges, summed over the constrained blocks that have to be split."""


def count_members(g: PDAG) -> int:
    """The size of a class that is closed under Meek's rules."""
    return _Counter().count(g)


class _Counter:
    """Counts block by block, and remembers the blocks that it has seen."""

    def __init__(self) -> None:
        self.known: dict[tuple[frozenset, frozenset], int] = {}
        self.work = 0

    def count(self, g: PDAG) -> int:
        return prod(self._count_block(g.subgraph(block)) for block in g.blocks())

    def _count_block(self, g: PDAG) -> int:
        key = frozenset(g.adjacent), frozenset(g.arrows())
        if key not in self.known:
            if g.arrows() or g.ambiguous:
                self.work += len(g.arrows()) + len(g.lines())
                if self.work > MAX_WORK:
                    raise TooLargeError(
                        "This class cannot be counted in reasonable time, because knowledge or "
                        "ambiguous triples constrain a large undirected part."
                    )
                self.known[key] = sum(map(self.count, subclasses(g, [min(g.lines())])))
            else:
                self.known[key] = self._count_chordal(g)
        return self.known[key]

    def _count_chordal(self, g: PDAG) -> int:
        """Clique picking (Wienöbst, Bannach and Liśkiewicz 2021).

        Every member has a causal order that starts with a maximal clique. To count it once, an
        order may not start with a separator that lies nearer the root of a clique tree.
        """
        import networkx as nx

        cliques = list(nx.chordal_graph_cliques(nx.Graph(g.lines())))
        overlaps = nx.Graph()
        overlaps.add_nodes_from(cliques)
        overlaps.add_weighted_edges_from(
            (a, b, len(a & b)) for a, b in combinations(cliques, 2) if a & b
        )
        separators: dict[frozenset, set[frozenset]] = {cliques[0]: set()}
        for above, clique in nx.bfs_edges(nx.maximum_spanning_tree(overlaps), cliques[0]):
            separators[clique] = {s for s in separators[above] if s <= clique} | {above & clique}
        total = 0
        for clique, barred in separators.items():
            rest = g.copy()
            for u in clique:
                for v in g.adjacent[u] - clique:
                    rest.orient(u, v)
            apply_rules(rest)
            starts = _orders(len(clique), sorted(map(len, barred)))
            total += starts * self.count(rest.subgraph(set(g.adjacent) - clique))
        return total


def _orders(size: int, prefixes: list[int]) -> int:
    """The orders of `size` items that start with none of some nested sets of these sizes."""
    counts: list[tuple[int, int]] = []
    for n in [*prefixes, size]:
        counts.append((n, factorial(n) - sum(factorial(n - k) * ways for k, ways in counts)))
    return counts[-1][1]
