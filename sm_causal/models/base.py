"""What all models share: the ways to give them data."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self

from sm_causal._typing import Name
from sm_causal.data.dataset import Dataset
from sm_causal.data.formula import Formula
from sm_causal.data.frames import as_frame
from sm_causal.data.reader import Reader
from sm_causal.graph.knowledge import Knowledge
from sm_causal.results.causal import CausalResults


class GraphModel(ABC):
    """A model holds checked data. `fit` makes the decisions and returns results."""

    data: Dataset
    knowledge: Knowledge = Knowledge()
    uncorrelated: Collection[Name] = ()
    """Parentless variables that covary with nothing, whatever `fit_sem` is asked."""
    _reader: Reader = Reader()
    _weights_column: Name | None = None

    @abstractmethod
    def fit(self, *args: Any, **kwargs: Any) -> CausalResults:
        """Return the results."""

    @property
    def formula(self) -> str | None:
        """The formula, if the model was made from one."""
        return self._reader.formula.text if self._reader.formula else None

    @property
    def endog_names(self) -> Name | None:
        """The outcome that a formula marks."""
        return self.data.outcome

    def with_data(self, data: Any, *, freq_weights: Any = None) -> Self:
        """The same model of other rows."""
        if freq_weights is None and self.data.weights is not None:
            if self._weights_column is None:
                raise ValueError("The model has freq_weights, so the new rows need them too.")
            freq_weights = self._weights_column
        model = copy.copy(self)
        model._read(replace(self._reader, only=self.data.names), data, freq_weights)
        return model

    def _read(self, reader: Reader, data: Any, freq_weights: Any, subset: Any = None) -> None:
        self._reader = replace(reader, kinds=None if reader.kinds is None else dict(reader.kinds))
        self._weights_column = freq_weights if isinstance(freq_weights, str | int) else None
        self.data = reader.read(data, freq_weights, subset)


def capture_formula(formula: str, data: Any, eval_env: int | Mapping[str, Any]) -> Formula:
    """The formula with what it needs from the scope that called `from_formula`."""
    if not isinstance(eval_env, Mapping):
        frame: Any = inspect.currentframe()
        for _ in range(2 + eval_env):
            frame = frame.f_back
        eval_env = ChainMap(frame.f_locals, frame.f_globals)
    return Formula.capture(formula, eval_env, as_frame(data).columns)
