"""The formula terms of one variable, kept so that they can be computed at new values."""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._pickling import PicklesFunctions
from sm_causal._typing import Floats
from sm_causal.data.engines import Engine, Evaluated

_STATEFUL = re.compile(r"\b(bs|cr|cc|cs|te|poly|center|standardize|scale)\(")


@dataclass(eq=False)
class Terms(PicklesFunctions):
    """Factors that are all computed from the columns of `source`."""

    engine: Engine
    codes: list[str]
    source: pd.DataFrame
    namespace: dict[str, Any]
    chosen: list[int] | None = None
    """Which of the source column and the factors' columns, in that order, the design holds."""

    _not_pickled = ("evaluated",)

    @cached_property
    def evaluated(self) -> list[Evaluated]:
        """Each factor on the rows of the data. Neither engine's objects survive pickling."""
        return [self._evaluate(code) for code in self.codes]

    def columns_at(self, values: Floats | float) -> Floats:
        """The design columns at one or many values of the source column."""
        design = self._at_new(np.atleast_1d(values))[:, self.chosen]
        return design if np.ndim(values) else design[0]

    def level_at(self, value: float) -> Any:
        """The level at a value of the source column. Numbers read as categories are their own."""
        if self.chosen is not None:
            return self.columns_at(value)[0].item()
        (factor,) = self.evaluated
        return factor.levels[factor.codes(self._at_new(np.array([value]))[:, 1:])[0]]

    def _evaluate(self, code: str) -> Evaluated:
        """Knots and means come from the observed rows, since one NaN would make them all NaN."""
        rows = self.source.dropna() if _STATEFUL.search(code) else self.source
        try:
            with np.errstate(all="ignore"):
                return self.engine.evaluate(code, rows, self.namespace)
        except Exception as error:
            raise ValueError(f"Cannot compute the term {code}: {error}") from error

    def _at(self, values: Floats) -> Floats:
        """The values themselves, and then the columns of each factor."""
        name = self.source.columns[0]
        rows = pd.DataFrame({name: values})
        problem = f"Cannot compute {', '.join(self.codes)} at this value of {name!r}"
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                # formulaic only warns of a level that it has not seen.
                warnings.filterwarnings("error", message=".*categories outside")
                parts = [np.asarray(factor.again(rows))[:, 1:] for factor in self.evaluated]
        except Exception as error:
            raise ValueError(f"{problem}: {error}") from error
        design = np.column_stack([values, *parts]).astype(float)
        if not np.isfinite(design).all():
            raise ValueError(f"{problem}: the result is not finite.")
        return design

    def _at_new(self, values: Floats) -> Floats:
        if not self._is_pointwise:
            raise ValueError(
                f"{', '.join(self.codes)} depends on other rows, so it cannot be computed at a "
                "new value. Make it a column of the data, or use center() or standardize()."
            )
        return self._at(values)

    @cached_property
    def _is_pointwise(self) -> bool:
        """False for terms such as ``x - x.mean()``, whose value depends on the other rows."""
        computed = pd.concat([self.source, *(f.columns for f in self.evaluated)], axis=1)
        rows = computed.to_numpy(float)
        rows = rows[np.isfinite(rows).all(axis=1)]
        probes = rows[[rows[:, 0].argmin(), len(rows) // 2, rows[:, 0].argmax()]]
        return all(np.allclose(self._at(row[:1])[0], row) for row in probes)
