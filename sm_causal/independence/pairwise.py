"""Running any test on the rows in which its own variables are observed."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sm_causal._typing import Bools, Floats, Ints, Name
from sm_causal.data.checks import is_flat
from sm_causal.data.complete import TooFewRows, for_estimate, part_of, shared_rows
from sm_causal.data.dataset import Dataset
from sm_causal.data.gaps import Gaps
from sm_causal.exceptions import CollinearityError
from sm_causal.independence.base import IndependenceTest, Outcomes, budget_at
from sm_causal.independence.fisherz import FisherZ, fisher_outcomes

FEWEST_ROWS = 20
ENOUGH_ROWS = 200
LEAST_SHARE = 0.2
"""Below `ENOUGH_ROWS`, a test needs this share of the rows that its pair is observed in."""
_WELL_CONDITIONED = 1e-6


class Pairwise(IndependenceTest):
    """A test with few rows cannot reject, so it decides nothing. Nor does one of a constant."""

    def __init__(
        self, data: Dataset, make: Callable[[Dataset], IndependenceTest], name: str, assumes: str
    ) -> None:
        self.data, self.make, self.name, self.gaps = data, make, name, Gaps(data)
        self.assumes = f"{assumes} Values are missing completely at random."
        self._from_moments = make is FisherZ and not data.sampling.is_partialled
        size = len(data.rows)
        self.budget = budget_at(2 + size / 400 if self._from_moments else 300 + size / 20)
        self.batch = 64 if self._from_moments else 1
        self.separated: set[Name] = set()
        numbers = [v for v, variable in enumerate(data.variables) if not variable.is_categorical]
        if len(numbers) > 1 and shared_rows(data, numbers).sum() > len(numbers) + FEWEST_ROWS:
            with suppress(TooFewRows):
                _ = for_estimate(data, numbers)[0].moments

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        nodes, found = np.column_stack([given, x, y]), Outcomes.undecided(len(x))
        nobs = self.gaps.nobs(nodes)
        wanted = nobs >= max(min(FEWEST_ROWS, self.data.nobs / 2), nodes.shape[1] + 4)
        if (few := nobs < ENOUGH_ROWS).any():
            wanted[few] &= nobs[few] >= LEAST_SHARE * self.gaps.nobs(nodes[few, -2:])
        if self._from_moments:
            found = Outcomes.partly(wanted, self._fisher_z, nodes, nobs)
        groups: dict[frozenset[int], list[int]] = {}
        for t in np.flatnonzero(wanted & ~found.reliable).tolist():
            groups.setdefault(frozenset(nodes[t].tolist()), []).append(t)
        for shared, at in groups.items():
            with suppress(CollinearityError):
                self._test(sorted(shared), np.array(at), x, y, found)
        return found

    def _fisher_z(self, nodes: Ints, nobs: Floats) -> Outcomes:
        """Straight from the moments. What is nearly singular is left for `_test` to look into."""
        r, pivot = self.gaps.partial_correlations(nodes)
        regular: Bools = pivot > _WELL_CONDITIONED
        df = nobs - nodes.shape[1] - 1
        z = np.arctanh(np.where(regular, r, np.nan)) * np.sqrt(df)
        return fisher_outcomes(z, df)._replace(reliable=regular)

    def _test(self, nodes: list[int], at: Ints, x: Ints, y: Ints, found: Outcomes) -> None:
        """Answer the questions that involve just these nodes, and so share their rows."""
        data, rows = self.data, shared_rows(self.data, nodes)
        part = part_of(data, nodes, rows)
        if (flat := is_flat(part.rows)).any():
            nodes = [v for v, is_constant in zip(nodes, flat, strict=True) if not is_constant]
            at = at[np.isin(x[at], nodes) & np.isin(y[at], nodes)]
            part = part_of(data, nodes, rows) if len(at) else part
        if not len(at) or part.effective_nobs < len(nodes) + 4:
            return
        test, every = self.make(part), np.arange(len(nodes), dtype=np.int32)
        a, b = (np.searchsorted(nodes, ends[at]).astype(np.int32) for ends in (x, y))
        rest = np.nonzero((every != a[:, None]) & (every != b[:, None]))[1].astype(np.int32)
        answers = test.outcomes(a, b, rest.reshape(len(at), -1))
        for whole, answer in zip(found, answers, strict=True):
            whole[at] = answer
        self.separated.update(test.separated)
