"""What a search hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sm_causal._typing import Bools, Floats, Ints, Pair
from sm_causal.graph.extension import Parents, extend
from sm_causal.graph.pdag import PDAG
from sm_causal.graph.time_order import repeat
from sm_causal.search.evidence import Evidence


class Conflict(NamedTuple):
    """Decisions that contradict one another or the knowledge."""

    kind: str
    nodes: tuple[int, ...]
    detail: str
    """A sentence in which `{0}`, `{1}`, ... stand for the nodes."""


@dataclass
class Findings:
    """A class of DAGs that is not empty and is closed under Meek's rules, with its grounds."""

    pdag: PDAG
    evidence: list[Evidence] = field(default_factory=list)
    basis: dict[Pair, str] = field(default_factory=dict)
    """Why an arrow points as it does. One that is not listed follows from the others."""
    conflicts: list[Conflict] = field(default_factory=list)
    unseparated: set[Pair] = field(default_factory=set)
    """The pairs that the knowledge keeps apart although no test separates them."""
    n_tests: int = 0
    n_undecided: int = 0
    notes: list[str] = field(default_factory=list)
    original: dict[Pair, Pair] = field(default_factory=dict)
    """Under lags, the edge into the present that each earlier edge repeats."""

    def repeated(self, earlier: Ints, past: Bools) -> "Findings":
        """With the earlier copies of the edges. No set separates two nodes of the past."""
        pdag, original = repeat(self.pdag, earlier)
        pairs = combinations(np.flatnonzero(past).tolist(), 2)
        unseparated = self.unseparated | {pair for pair in pairs if pair not in original}
        basis = self.basis | dict.fromkeys(original.keys() & pdag.arrows(), "repeated")
        return replace(self, pdag=pdag, original=original, unseparated=unseparated, basis=basis)

    def tested(self, pairs: Sequence[Pair]) -> Ints:
        """The two rows of ends of the pairs whose tests speak for these."""
        if self.original:
            pairs = [self.original.get(pair, pair) for pair in pairs]
        return np.array(pairs, dtype=np.int32).reshape(-1, 2).T.copy()

    def given(self, x: Ints, y: Ints) -> list[list[int]]:
        """For each pair, the set with the largest p-value among those tried.

        For a graph that was not searched, it is the other parents of the later of the two.
        """
        if not self.evidence:
            dag, place = self._member
            pairs = zip(x.tolist(), y.tolist(), strict=True)
            return [
                sorted(dag[max(pair, key=place.__getitem__)].difference(pair)) for pair in pairs
            ]
        best = np.argmin([evidence.least(x, y) for evidence in self.evidence], axis=0)
        sets = [evidence.given(x, y) for evidence in self.evidence]
        return [sets[source][i] for i, source in enumerate(best.tolist())]

    def undecided(self, x: Ints, y: Ints) -> Ints:
        """For each edge, how many of its tests had too few rows to decide."""
        if not self.evidence:
            return np.zeros(len(x), dtype=int)
        return self.evidence[0].undecided[self.evidence[0].rows(x, y)]

    def prominence(self) -> Floats:
        """The summed strength of each node's edges, which no renaming or rescaling changes."""
        total = np.zeros(len(self.pdag.adjacent))
        if self.evidence:
            x, y = np.array(self.pdag.arrows() + self.pdag.lines(), dtype=int).reshape(-1, 2).T
            strength = np.nan_to_num(self.evidence[0].least(x, y), posinf=0)
            np.add.at(total, np.concatenate([x, y]), np.tile(strength, 2))
        return total.round(6)

    @cached_property
    def _member(self) -> tuple[Parents, dict[int, int]]:
        dag = extend(self.pdag) or {}
        return dag, {v: i for i, v in enumerate(dag)}
