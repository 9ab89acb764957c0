"""Which sets to condition on: the subsets of each node's pool, strongest members first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit

from sm_causal._typing import Bools, Floats, Ints
from sm_causal.search.context import Context

ANY_GROUP = -1


@dataclass(frozen=True)
class Pools:
    """Node v draws from `members[starts[v]:starts[v + 1]]`. Each member belongs to a group."""

    starts: Ints
    members: Ints
    groups: Ints
    shared: bool = False
    """Whether the two nodes of a pair draw from the same pool, so that one of them is enough."""

    @classmethod
    def of_edges(cls, rank: Ints, x: Ints, y: Ints, strength: Floats, groups: Ints) -> "Pools":
        """Each node's neighbours, the most strongly related first, and then by rank."""
        order = np.argsort(-strength)
        if (strength[order[1:]] == strength[order[:-1]]).any():
            order = np.lexsort((rank[x] + rank[y], -strength))
        ends = np.stack([x[order], y[order]], axis=1)
        owners = ends.ravel()
        by_owner = np.argsort(owners.astype(np.int16), kind="stable")
        starts = np.searchsorted(owners[by_owner], np.arange(len(rank) + 1))
        return cls(starts, ends[:, ::-1].ravel()[by_owner], groups[order][by_owner // 2])

    @classmethod
    def of_everything(cls, rank: Ints) -> "Pools":
        """Every node, for every node."""
        size = len(rank)
        members = np.tile(np.argsort(rank).astype(np.int32), size)
        return cls(np.arange(size + 1) * size, members, np.full_like(members, ANY_GROUP), True)

    @property
    def sizes(self) -> Ints:
        """How many members each pool has."""
        return self.starts[1:] - self.starts[:-1]


class Subsets:
    """A position, for each of some pairs, in the list of their conditioning sets of one size.

    A pair with a group draws only members of that group. No set holds a node that can be a
    parent of neither end, such as one that is later than both.
    """

    def __init__(
        self, context: Context, pools: Pools, x: Ints, y: Ints, groups: Ints, size: int
    ) -> None:
        self.context, self.pools, self.size = context, pools, size
        in_order = context.rank[x] < context.rank[y]
        x, y = np.where(in_order, x, y), np.where(in_order, y, x)
        sides = 1 if pools.shared else 2
        self.owner = np.concatenate([x, y][:sides])
        self.other = np.concatenate([y, x][:sides])
        self.groups = np.concatenate([groups] * sides)
        self.pair = np.arange(len(self.owner)) % max(len(x), 1)
        self.live = pools.sizes[self.owner] >= size
        self.cursor = np.empty((len(self.owner), size), dtype=np.int32)
        self.cursor[:] = np.arange(size)

    def test_next(self, quota: int, wanted: Bools) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Test the next `quota` sets from each end of the wanted pairs.

        Yields batches of (position of the pair, set, strength).
        """
        self.live &= wanted[self.pair]
        jobs = np.flatnonzero(self.live)
        pools = self.pools
        while len(jobs):
            room = min(len(jobs) * quota, max(self.context.batch, quota))
            job, given = np.empty(room, dtype=np.intp), np.empty((room, self.size), dtype=np.int32)
            served, filled = next_subsets(
                (pools.starts, pools.members, pools.groups),
                (self.owner, self.other, self.groups),
                self.context.knowledge.forbidden,
                jobs,
                self.cursor,
                self.live,
                quota,
                job,
                given,
            )
            jobs, job, given = jobs[served:], job[:filled], given[:filled]
            if filled:
                strength = self.context.strength(self.owner[job], self.other[job], given)
                yield self.pair[job], given, strength


@njit(cache=True, nogil=True)
def next_subsets(
    pools: tuple[Ints, Ints, Ints],
    pairs: tuple[Ints, Ints, Ints],
    forbidden: Bools,
    jobs: Ints,
    cursor: Ints,
    live: Bools,
    quota: int,
    out_job: Ints,
    out_given: Ints,
) -> tuple[int, int]:
    """Write each job's next sets while there is room. Returns the jobs served and rows written.

    The order is colexicographic: all sets of the strongest m members come before any that uses
    the next, so a pool is read only as far as it is needed.
    """
    starts, members, member_groups = pools
    owners, others, groups = pairs
    size = cursor.shape[1]
    pool = np.empty(len(starts), dtype=np.int32)
    filled = 0
    for served in range(len(jobs)):
        if filled + quota > len(out_job):
            return served, filled
        j = jobs[served]
        x, y, group = owners[j], others[j], groups[j]
        read, known = starts[x], 0
        for written in range(quota + 1):
            while known <= cursor[j, size - 1] and read < starts[x + 1]:
                s = members[read]
                in_group = group == ANY_GROUP or group == member_groups[read]
                if in_group and s != x and s != y and not (forbidden[s, x] and forbidden[s, y]):
                    pool[known] = s
                    known += 1
                read += 1
            live[j] = known > cursor[j, size - 1]
            if written == quota or not live[j]:
                break
            out_job[filled] = j
            for i in range(size):
                out_given[filled, i] = pool[cursor[j, size - 1 - i]]
            filled += 1
            i = 0
            while i < size - 1 and cursor[j, i] + 1 == cursor[j, i + 1]:
                cursor[j, i] = i
                i += 1
            cursor[j, i] += 1
    return len(jobs), filled
