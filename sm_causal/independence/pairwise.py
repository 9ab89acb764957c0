"""Running any test on the rows in which its own variables are observed."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sm_causal._typing import Ints, Name
from sm_causal.data.checks import is_flat
from sm_causal.data.complete import TooFewRows, count_rows, for_estimate, part_of, shared_rows
from sm_causal.data.dataset import Dataset
from sm_causal.exceptions import CollinearityError
from sm_causal.independence.base import IndependenceTest, Outcomes

FEWEST_ROWS = 20
ENOUGH_ROWS = 200
LEAST_SHARE = 0.2
"""Below `ENOUGH_ROWS`, a test needs this share of the rows that its pair is observed in."""


class Pairwise(IndependenceTest):
    """A test with few rows cannot reject, so it decides nothing. Nor does one of a constant."""

    def __init__(
        self, data: Dataset, make: Callable[[Dataset], IndependenceTest], name: str, assumes: str
    ) -> None:
        self.data, self.make, self.name = data, make, name
        self.assumes = f"{assumes} Values are missing completely at random."
        self.budget = 1e10 / (len(data.rows) + 5000)
        self.separated: set[Name] = set()
        numbers = [v for v, variable in enumerate(data.variables) if not variable.is_categorical]
        if len(numbers) > 1 and shared_rows(data, numbers).sum() >= FEWEST_ROWS * len(numbers):
            with suppress(TooFewRows):
                _ = for_estimate(data, numbers)[0].moments

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        found = Outcomes.undecided(len(x))
        groups: dict[frozenset[int], list[int]] = {}
        for t, nodes in enumerate(np.column_stack([x, y, given]).tolist()):
            groups.setdefault(frozenset(nodes), []).append(t)
        for nodes, at in groups.items():
            with suppress(CollinearityError):
                self._test(sorted(nodes), np.array(at), x, y, found)
        return found

    def _test(self, nodes: list[int], at: Ints, x: Ints, y: Ints, found: Outcomes) -> None:
        """Answer the questions that involve just these nodes, and so share their rows."""
        data, rows = self.data, shared_rows(self.data, nodes)
        nobs = count_rows(data, rows)
        if nobs < min(FEWEST_ROWS, data.nobs / 2):
            return
        if nobs < ENOUGH_ROWS:
            own = [count_rows(data, shared_rows(data, [x[t], y[t]])) for t in at]
            at = at[nobs >= LEAST_SHARE * np.array(own)]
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
        for whole, answer in zip(
            found, test.outcomes(a, b, rest.reshape(len(at), -1)), strict=True
        ):
            whole[at] = answer
        self.separated.update(test.separated)
