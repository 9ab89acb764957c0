"""The levels of categorical variables."""

from dataclasses import replace

import numpy as np

from sm_causal._names import quoted
from sm_causal.data.dataset import Dataset

MAX_LEVELS = 1_000


def as_categorical(data: Dataset) -> Dataset:
    """The same rows with each continuous variable's distinct values as its levels."""
    if data.is_categorical:
        return data
    values, variables = data.rows.copy(), list(data.variables)
    for v, variable in enumerate(variables):
        if not variable.is_categorical:
            seen = ~np.isnan(values[:, v])
            levels, values[seen, v] = np.unique(values[seen, v], return_inverse=True)
            labels = tuple(int(x) if x.is_integer() else x for x in levels.tolist())
            variables[v] = variable._replace(kind="categorical", levels=labels, further=())
    return replace(data, variables=tuple(variables), values=values, blocks={})


def check_levels(data: Dataset, *, identifiers: bool = True) -> None:
    """Refuse categorical variables with so many levels that they only label rows."""
    most = min(MAX_LEVELS, max(data.nobs / 2, 10)) if identifiers else np.iinfo(np.int16).max
    if many := [variable for variable in data.variables if len(variable.levels) > most]:
        raise ValueError(
            f"{quoted(variable.name for variable in many)} would be categorical with "
            f"{len(many[0].levels):,} levels in {data.nobs:,} rows, such as "
            f"{quoted(many[0].levels[:2])}. Drop or absorb an identifier, group rare levels, or "
            "convert numbers stored as text with pandas.to_numeric."
        )
