"""Deciding, for each unshielded triple a - b - c, whether it is a collider."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import njit

from sm_causal._typing import Floats, Ints, Triple
from sm_causal.search.evidence import Evidence
from sm_causal.search.skeleton import Skeleton
from sm_causal.search.subsets import ANY_GROUP, Subsets

SETS_PER_SIZE = 16
ALL_SETS = 256
_CERTAIN = 1e3


class Decisions(NamedTuple):
    """The triples, each with its support for being a collider, the most supported first.

    Support is negative for a non-collider and zero where the tests do not decide.
    """

    triples: list[Triple]
    support: list[float]
    evidence: Evidence
    """The tests of the triples' ends."""


def decide_triples(skeleton: Skeleton, triples: list[Triple]) -> Decisions:
    """Compare the best set for a and c that holds b with the best that does not.

    The one with the larger p-value wins. The conservative rule decides only when just one of
    them separates the pair.
    """
    context = skeleton.context
    table = np.fromiter(chain.from_iterable(triples), np.int32).reshape(-1, 3)
    table = table[np.lexsort([table[:, 2], table[:, 0]])]
    evidence, (without, within) = _weakest_tests(skeleton, table)
    separating = (without < context.critical).astype(int) + (within < context.critical)
    decided = separating == 1 if context.conservative else separating > 0
    margin = np.minimum(within, _CERTAIN) - np.minimum(without, _CERTAIN)
    # Rounding makes ties in exact arithmetic ties here too, whatever the order of the columns.
    support = np.where(decided, margin, 0.0).round(7)
    order = np.argsort(-support, kind="stable")
    ordered = list(zip(*table[order].T.tolist(), strict=True))
    return Decisions(ordered, support[order].tolist(), evidence)


def _weakest_tests(skeleton: Skeleton, triples: Ints) -> tuple[Evidence, Floats]:
    """For triples sorted by their ends, the least strength without and with the middle node."""
    context, earlier = skeleton.context, skeleton.evidence
    a, middle, c = (column.copy() for column in triples.T)
    first = np.ones(len(a) + 1, dtype=bool)
    first[1:-1] = (a[1:] != a[:-1]) | (c[1:] != c[:-1])
    starts = np.flatnonzero(first)
    x, y = a[first[:-1]], c[first[:-1]]
    evidence = Evidence(x, y, context.strength(x, y, np.empty((len(x), 0), dtype=np.int32)))

    weakest = np.full((2, len(a)), np.inf)
    weakest[0] = evidence.strength[np.cumsum(first[:-1]) - 1]
    rows = earlier.rows(a, c)
    listed = np.flatnonzero(rows >= 0)
    found = earlier.holds(rows[listed], middle[listed]).astype(int), listed
    weakest[found] = np.minimum(weakest[found], earlier.strength[rows[listed]])

    pools = skeleton.pools()
    everyone, groups = np.ones(len(x), dtype=bool), np.full(len(x), ANY_GROUP, dtype=np.int32)
    quota = ALL_SETS if context.conservative or pools.shared else SETS_PER_SIZE
    for size in range(1, context.depth_limit + 1):
        subsets, before = Subsets(context, pools, x, y, groups, size), evidence.decided.sum()
        while subsets.live.any():
            for pairs, given, strength in subsets.test_next(min(quota, context.batch), everyone):
                keep_weakest_by_middle(pairs, given, strength, starts, middle, weakest)
                evidence.update(pairs, given, strength)
            if not pools.shared:
                break
        if evidence.decided.sum() == before:
            break
    return evidence, weakest


@njit(cache=True, nogil=True)
def keep_weakest_by_middle(
    pairs: Ints, given: Ints, strength: Floats, starts: Ints, middle: Ints, weakest: Floats
) -> None:
    """Lower each triple's least strength in row 1 if the set holds its middle, else in row 0."""
    for t in range(len(pairs)):
        for triple in range(starts[pairs[t]], starts[pairs[t] + 1]):
            side = 0
            for i in range(given.shape[1]):
                if given[t, i] == middle[triple]:
                    side = 1
            if strength[t] < weakest[side, triple]:
                weakest[side, triple] = strength[t]
