"""How a model reads its rows, kept so that other rows can be read in the same way."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._names import locate
from sm_causal._typing import Name
from sm_causal.data.dataset import Dataset
from sm_causal.data.formula import Formula
from sm_causal.data.frames import as_frame, read_frame, split_weights


@dataclass(frozen=True)
class Reader:
    """The options that turn a frame into a `Dataset`."""

    missing: str = "raise"
    kinds: dict[Name, str] | None = None
    formula: Formula | None = None
    only: tuple[Name, ...] | None = None
    """The columns to read. By default, all."""

    def read(self, data: Any, freq_weights: Any = None, subset: Any = None) -> Dataset:
        """Read a frame or an array. `subset` is a mask or index labels, as in statsmodels."""
        frame, weights = split_weights(as_frame(data), freq_weights)
        if isinstance(subset, str):
            raise TypeError("subset must be a mask, such as data.age > 30, or index labels.")
        if subset is not None:
            rows = pd.Series(np.arange(len(frame)), frame.index).loc[subset].to_numpy()
            frame, weights = frame.iloc[rows], None if weights is None else weights[rows]
        if self.formula:
            return self.formula.read(frame, weights, self.missing, self.kinds)
        if self.only is not None:
            index = {name: i for i, name in enumerate(frame.columns.tolist())}
            frame = frame.iloc[:, locate(self.only, index, "the data")]
        return read_frame(frame, weights, self.missing, self.kinds)
