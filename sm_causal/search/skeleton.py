"""The adjacency search: remove each edge whose ends some set makes independent."""

import numpy as np
from scipy.special import comb

from sm_causal._typing import Bools, Ints
from sm_causal.search.context import Context
from sm_causal.search.evidence import Evidence
from sm_causal.search.subsets import ANY_GROUP, Pools, Subsets

_GROWTH = 6
_LARGE_POOL = 14


class Skeleton:
    """The pairs that are adjacent, by the evidence so far and the knowledge.

    Pairs that the knowledge settles are still tested, so that colliders are decided by the data
    and disagreements can be reported.
    """

    def __init__(self, context: Context, evidence: Evidence, pools: Pools | None = None) -> None:
        """Sets are drawn from `pools` or, by default, from the current neighbours."""
        self.context, self.evidence, self.fixed_pools = context, evidence, pools
        forbidden, required = context.knowledge.forbidden, context.knowledge.required
        self.banned = forbidden[evidence.x, evidence.y] & forbidden[evidence.y, evidence.x]
        self.required = np.zeros(len(evidence.x), dtype=bool)
        self.required[evidence.rows(required[:, 0], required[:, 1])] = True

    @property
    def dependent(self) -> Bools:
        """The rows of the evidence that no test has separated."""
        return self.evidence.strength >= self.context.critical

    @property
    def adjacent(self) -> Bools:
        """The rows of the evidence that are edges."""
        return (self.dependent | self.required) & ~self.banned

    def pools(self, groups: Ints | None = None) -> Pools:
        """What each node may be conditioned on now."""
        if self.fixed_pools:
            return self.fixed_pools
        e, at = self.evidence, np.flatnonzero(self.adjacent)
        groups = np.zeros(len(at), dtype=np.int32) if groups is None else groups[at]
        return Pools.of_edges(self.context.rank, e.x[at], e.y[at], e.strength[at], groups)

    def thin(self) -> None:
        """Try sets of size 1, 2 and so on.

        Pools change only between sizes, which makes the result independent of the order of the
        nodes (Colombo and Maathuis 2014).
        """
        context, evidence = self.context, self.evidence
        rows = np.flatnonzero(self.dependent & (evidence.decided > 0))
        settled = False
        for depth in range(1, context.depth_limit + 1):
            if not len(rows):
                return
            if settled:
                self._check_work(rows, depth)
            before = evidence.decided[rows]
            self._try_size(rows, depth)
            dependent = self.dependent[rows]
            settled = depth >= 2 and dependent.mean() > 0.99
            # A pair with no set left, or with only sets too sparse to decide, has no larger one.
            rows = rows[dependent & (evidence.decided[rows] > before)]
        sizes = self.pools().sizes - 1 - bool(self.fixed_pools)
        if (
            np.maximum(sizes[evidence.x[rows]], sizes[evidence.y[rows]]) > context.depth_limit
        ).any():
            context.notes.append(
                f"Sets of more than {context.depth_limit} variables were not tried, because of "
                "max_depth or the number of rows. A larger set might remove more edges."
            )

    def _try_size(self, rows: Ints, size: int) -> None:
        """Go through the sets in ever larger rounds, and leave a pair once it is separated."""
        context, evidence, groups = self.context, self.evidence, self._groups()
        pools = self.pools(groups)
        subsets = Subsets(context, pools, evidence.x[rows], evidence.y[rows], groups[rows], size)
        quota = max(1, context.test.batch // max(len(subsets.owner), 1))
        while subsets.live.any():
            # Shared pools are in alphabetical order, so stopping early would let names matter.
            wanted = pools.shared | (evidence.strength[rows] >= context.critical)
            for pairs, given, strength in subsets.test_next(quota, wanted):
                evidence.update(rows[pairs], given, strength)
                if context.n_tests > 2 * context.test.budget:
                    raise context.too_large(pools.sizes, context.n_tests)
            quota = min(quota * _GROWTH, context.batch // 8)

    def _groups(self) -> Ints:
        """Under PC*, the biconnected component of each edge.

        A neighbour of x lies on a path from x to y when its edge and x - y share a component.
        """
        groups = np.full(len(self.evidence.x), ANY_GROUP, dtype=np.int32)
        if self.context.on_paths:
            import networkx as nx

            # A banned pair that the data do not separate may still carry a path.
            at = np.flatnonzero(self.dependent | self.required)
            graph = nx.Graph()
            ends = self.evidence.x[at].tolist(), self.evidence.y[at].tolist()
            graph.add_weighted_edges_from(zip(*ends, at.tolist(), strict=True), weight="row")
            for group, edges in enumerate(nx.biconnected_component_edges(graph)):
                groups[[graph.edges[edge]["row"] for edge in edges]] = group
        return groups

    def _check_work(self, rows: Ints, depth: int) -> None:
        """Once edges stop falling, what is left is predictable. Reduce it or refuse it."""
        context, e = self.context, self.evidence
        degree = np.bincount(np.concatenate([e.x[self.adjacent], e.y[self.adjacent]]), minlength=1)
        if degree.max() <= _LARGE_POOL:
            return
        work = self._work(rows, depth)
        if work > context.test.budget / 100 and not (context.on_paths or self.fixed_pools):
            context.on_paths = True
            context.notes.append(
                f"Some variables have very many neighbours, so sets of {depth} or more were drawn "
                "only from variables on paths between the pair (PC*)."
            )
            work = self._work(rows, depth)
        if work > context.test.budget:
            raise context.too_large(self.pools().sizes, work)

    def _work(self, rows: Ints, depth: int) -> float:
        """How many tests the large pools need from this size on, if no more edges fall."""
        e, groups = self.evidence, self._groups()
        pools, forbidden = self.pools(groups), self.context.knowledge.forbidden
        sizes = np.arange(depth, min(self.context.depth_limit, pools.sizes.max()) + 1)
        total = 0.0
        for owners, others in (e.x[rows], e.y[rows]), (e.y[rows], e.x[rows]):
            for x in np.unique(owners[pools.sizes[owners] > _LARGE_POOL]):
                span, mine = slice(*pools.starts[x : x + 2]), owners == x
                s, y = pools.members[span, None], others[mine]
                usable = (s != x) & (s != y) & ~(forbidden[s, x] & forbidden[s, y])
                usable &= pools.groups[span, None] == groups[rows[mine]]
                total += comb(usable.sum(axis=0)[:, None], sizes).sum()
        return total / (1 + pools.shared)
