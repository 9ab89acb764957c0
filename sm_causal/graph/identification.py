"""Which formulas a class of DAGs offers for the result of an intervention.

By the Manipulation Theorem, what an intervention does in a DAG depends only on how the edges at
the treatments point. So the class is split on those edges, not listed.
"""

from collections import ChainMap
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sm_causal._typing import Pair
from sm_causal.exceptions import TooLargeError
from sm_causal.graph.equivalence import subclasses
from sm_causal.graph.extension import Parents, extend
from sm_causal.graph.pdag import PDAG
from sm_causal.graph.reachability import reach

MAX_SUBCLASSES = 4096


@dataclass(frozen=True)
class Formula:
    """How some DAGs of a class express the outcome after an intervention."""

    outcome: int
    treatments: frozenset[int]
    """Those that reach the outcome. With none, the outcome is unchanged."""
    parents: Mapping[int, frozenset[int]]
    """One such DAG."""
    affected: frozenset[int] = frozenset()
    """The nodes on directed paths from the treatments to the outcome, the outcome included."""
    covariates: frozenset[int] = frozenset()
    """The other parents of the affected nodes."""
    by_adjustment: bool = True
    """Whether adjusting for the covariates is enough. They are then the optimal adjustment set."""
    direct: bool = False

    @property
    def key(self) -> Hashable:
        """Equal for formulas that agree on every distribution of the class."""
        entries = {(x, v) for v in self.affected for x in self.parents[v] & self.treatments}
        return self.treatments, self.covariates, None if self.by_adjustment else frozenset(entries)


@dataclass(frozen=True)
class Identification:
    """The distinct formulas, and the undirected edges that decide among them."""

    formulas: list[Formula]
    undecided: list[Pair]


class DagClass:
    """A class of DAGs that is closed under Meek's rules, ready for questions about interventions.

    `rank` breaks ties whenever one member has to stand for several.
    """

    def __init__(self, g: PDAG, rank: Sequence[int]) -> None:
        self.g = g
        self.rank = rank
        self.member = self._extend(g)
        self._splits: dict[frozenset[Pair], list[Mapping[int, frozenset[int]]]] = {}

    def possible_descendants(self, nodes: Iterable[int]) -> set[int]:
        """These nodes, and all that they may cause."""
        return reach(nodes, lambda v: self.g.children[v] | self.g.neighbors[v])

    def total_effect(self, treatments: Collection[int], outcome: int) -> Identification:
        """The formulas for the outcome when the treatments are set."""
        g = self.g
        upstream = reach(
            [outcome], lambda v: () if v in treatments else g.parents[v] | g.neighbors[v]
        )
        between = reach(
            upstream.intersection(treatments), lambda v: (g.children[v] | g.neighbors[v]) & upstream
        )
        edges = {(x, v) for x in treatments for v in g.neighbors[x] & upstream}
        # Members that differ at an ambiguous triple are not equivalent, so those count too.
        edges |= {(b, end) for a, b, c in g.ambiguous if b in between for end in (a, c)}
        dags, edges = self._split(edges)
        return _distinct((_total(dag, treatments, outcome) for dag in dags), edges)

    def direct_effect(self, treatment: int, outcome: int) -> Identification:
        """The formulas for the outcome when the treatment is set and its other parents are held."""
        neighbors = self.g.neighbors[outcome]
        may_be_parent = treatment in self.g.parents[outcome] | neighbors
        dags, edges = self._split({(outcome, v) for v in neighbors if may_be_parent})
        return _distinct((_direct(dag, treatment, outcome) for dag in dags), edges)

    @cached_property
    def _block(self) -> dict[int, set[int]]:
        return {v: block for block in self.g.blocks() for v in block}

    def _extend(self, g: PDAG) -> Parents:
        member = extend(g, self.rank)
        assert member is not None
        return member

    def _split(self, edges: set[Pair]) -> tuple[list[Mapping[int, frozenset[int]]], set[Pair]]:
        """One DAG for each way to direct the undirected ones among these edges, and those edges."""
        edges = {(u, v) for u, v in edges if v in self.g.neighbors[u]}
        if not edges:
            return [self.member], edges
        key = frozenset(edges)
        if key not in self._splits:
            nodes = {v for u, _ in edges for v in self._block[u]}
            in_order = sorted(edges, key=lambda edge: [self.rank[v] for v in edge])
            _check_ways(2 ** self._clique_size(in_order))
            parts = list(islice(subclasses(self.g.subgraph(nodes), in_order), MAX_SUBCLASSES + 1))
            _check_ways(len(parts))
            self._splits[key] = [
                ChainMap({v: ps | self.g.parents[v] for v, ps in dag.items()}, self.member)
                for dag in map(self._extend, parts)
            ]
        return self._splits[key], edges

    def _clique_size(self, edges: list[Pair]) -> int:
        """Edges from one node into an undirected clique can each point either way."""
        cliques: dict[int, set[int]] = {}
        for u, v in edges:
            if cliques.setdefault(u, set()) <= self.g.neighbors[v]:
                cliques[u].add(v)
        return max(map(len, cliques.values()))


def _check_ways(ways: int) -> None:
    if ways > MAX_SUBCLASSES:
        raise TooLargeError(
            "The undirected edges that bear on this question can point in more than "
            f"{MAX_SUBCLASSES:,} ways. Direct some of them with Knowledge."
        )


def _total(dag: Mapping[int, frozenset[int]], treatments: Collection[int], y: int) -> Formula:
    upstream = reach([y], lambda v: () if v in treatments else dag[v])
    causes = frozenset(upstream.intersection(treatments))
    children: dict[int, list[int]] = {v: [] for v in upstream}
    for v in upstream - causes:
        for parent in dag[v]:
            children[parent].append(v)
    affected = frozenset(reach(causes, children.__getitem__) - causes)
    covariates = frozenset(p for v in affected for p in dag[v]) - affected - causes
    # Adjustment fails when one treatment responds to something that another has affected.
    by_adjustment = len(causes) < 2 or affected.isdisjoint(reach(causes, dag.__getitem__))
    return Formula(y, causes, dag, affected, covariates, by_adjustment)


def _direct(dag: Mapping[int, frozenset[int]], x: int, y: int) -> Formula:
    if x not in dag[y]:
        return Formula(y, frozenset(), dag, direct=True)
    return Formula(y, frozenset([x]), dag, frozenset([y]), dag[y] - {x}, direct=True)


def _distinct(formulas: Iterable[Formula], edges: set[Pair]) -> Identification:
    distinct: dict[Hashable, Formula] = {}
    for formula in formulas:
        distinct.setdefault(formula.key, formula)
    found = list(distinct.values())
    varying = {
        (min(u, v), max(u, v)) for u, v in edges if len({u in f.parents[v] for f in found}) > 1
    }
    return Identification(found, sorted(varying))
