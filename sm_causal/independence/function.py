"""The user's own function as a test."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._typing import Ints, Name
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import IndependenceTest, Outcomes

TestFunction = Callable[[pd.DataFrame, Any, Any, list[Any]], float]


class FunctionTest(IndependenceTest):
    """Calls `function(data, x, y, given)` once for each distinct question.

    Names are passed in alphabetical order, so that a function that is not symmetric cannot make
    the graph depend on the order of the columns.
    """

    assumes = "The assumptions of the user's test hold."

    def __init__(self, data: Dataset, function: TestFunction) -> None:
        if data.sampling.weights is not None or data.sampling.absorb is not None or data.cov_type:
            raise ValueError(
                "A test function cannot honour freq_weights, other weights, absorb or cov_type. "
                "Use one of the built-in tests, or apply them in the function."
            )
        self.name = getattr(function, "__name__", "function")
        self.function = function
        self.names = data.names
        self.frame = pd.DataFrame(data.rows, columns=pd.Index(data.names, tupleize_cols=False))
        for v, variable in enumerate(data.variables):
            if variable.is_categorical:
                codes = np.nan_to_num(data.rows[:, v], nan=-1).astype(int)
                ordered = variable.kind == "ordinal"
                self.frame.isetitem(v, pd.Categorical.from_codes(codes, variable.levels, ordered))
        self.known: dict[tuple[Name, ...], float] = {}

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        questions = zip(x.tolist(), y.tolist(), given.tolist(), strict=True)
        pvalues = [self._pvalue(*self._sorted([a, b]), *self._sorted(s)) for a, b, s in questions]
        return Outcomes.of_pvalues(np.array(pvalues, dtype=float))

    def _sorted(self, nodes: list[int]) -> list[Name]:
        return sorted((self.names[v] for v in nodes), key=str)

    def _pvalue(self, *question: Name) -> float:
        if question not in self.known:
            x, y, *given = question
            pvalue = self.function(self.frame, x, y, given)
            if not isinstance(pvalue, Real) or isinstance(pvalue, bool) or not 0 <= pvalue <= 1:
                raise ValueError(
                    f"The test function returned {pvalue!r} for {x!r} and {y!r} given {given!r}. "
                    "It must return a p-value between 0 and 1."
                )
            self.known[question] = float(pvalue)
        return self.known[question]
