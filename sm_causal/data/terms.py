"""The formula terms of one variable, kept so that they can be computed at new values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._pickling import PicklesFunctions
from sm_causal._typing import Floats
from sm_causal.data.engines import Engine, Evaluated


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
        evaluated = []
        for code in self.codes:
            try:
                with np.errstate(all="ignore"):
                    evaluated.append(self.engine.evaluate(code, self.source, self.namespace))
            except Exception as error:
                raise ValueError(f"Cannot compute the term {code}: {error}") from error
        return evaluated

    def at(self, values: Floats) -> Floats:
        """The design columns at these values of the source column."""
        name = self.source.columns[0]
        rows = pd.DataFrame({name: values})
        problem = f"Cannot compute {', '.join(self.codes)} at this value of {name!r}"
        try:
            with np.errstate(all="ignore"):
                parts = [np.asarray(factor.again(rows))[:, 1:] for factor in self.evaluated]
        except Exception as error:
            raise ValueError(f"{problem}: {error}") from error
        design = np.column_stack([values, *parts])[:, self.chosen]
        if not np.isfinite(design).all():
            raise ValueError(f"{problem}: the result is not finite.")
        return design

    def check_pointwise(self, observed: Floats) -> None:
        """Refuse terms such as ``x - x.mean()``, whose value depends on the other rows."""
        probes = np.quantile(observed, [0, 0.5, 1], method="nearest")
        if not np.allclose(self.at(probes), np.vstack([self.at(probes[[i]]) for i in range(3)])):
            raise ValueError(
                f"{', '.join(self.codes)} depends on other rows, so it cannot be computed at a new "
                "value. Make it a column of the data, or use center() or standardize()."
            )
