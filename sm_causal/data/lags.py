"""Adding lagged copies of the variables, within each entity and never across a gap in time."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import SpecificationWarning

from sm_causal._names import quoted
from sm_causal._typing import Floats, Ints, Name
from sm_causal.data.checks import check_distinct, check_values
from sm_causal.data.dataset import Dataset, check_width
from sm_causal.data.nickell import Feedback
from sm_causal.data.sampling import Sampling, renumbered
from sm_causal.data.variables import Variable
from sm_causal.data.window import Window

_MOST_ROWS = 0.55


def with_clock(sampling: Sampling, size: int) -> Sampling:
    """Give every row an entity and a time. Without `time`, rows are in order in each entity."""
    if sampling.freq_weights is not None:
        raise ValueError("lags need one row for each entity and period, not freq_weights.")
    is_in_row_order = sampling.entity is None and sampling.time is None
    if sampling.absorb is not None and is_in_row_order:
        raise ValueError(
            "With absorb, lags need entity= so that they do not run from one unit into the next. "
            "For a single series, give time=."
        )
    entity = np.zeros(size) if sampling.entity is None else sampling.entity
    time = sampling.time
    if time is None:
        time = pd.Series(entity).groupby(entity).cumcount().to_numpy(float)
    return replace(sampling, entity=entity, time=time, is_in_row_order=is_in_row_order)


def add_lags(data: Dataset, lags: int) -> Dataset:
    """The rows that have all their lags, with those lags as further variables."""
    check_width(int(data.offsets[-1]) * (lags + 1))
    before = _rows_before(data.sampling, lags)
    sampling, present = data.sampling.take(before[0]), range(len(data.variables))
    moving = [v for v in present if not _is_determined(data.variables[v], data.rows[before[:2], v])]
    if not moving:
        raise ValueError("No variable changes over time other than by a trend, so drop lags.")
    _check_no_unit_dummies(data, sorted(set(present) - set(moving)))
    copies = [(v, 0) for v in present] + [(v, k) for k in range(1, lags + 1) for v in moving]
    variables = tuple(_lagged(data.variables[v], k) for v, k in copies)
    names = pd.Index([variable.name for variable in variables], tupleize_cols=False)
    check_distinct(names)
    values = np.hstack([data.rows[before[0]], *(data.rows[np.ix_(r, moving)] for r in before[1:])])
    blocks = {i: data.blocks[v][before[k]] for i, (v, k) in enumerate(copies) if v in data.blocks}
    check_values(names, values, blocks)
    _check_levels_remain(variables, values)

    place = {copy: i for i, copy in enumerate(copies)}
    earlier = np.array([place.get((v, k + 1), -1) for v, k in copies])
    past = np.array([k > 0 or v not in moving for v, k in copies])
    feedback = Feedback.find(sampling, lags)
    if feedback and np.isnan(values).any():
        raise ValueError(
            "The correction for Nickell bias, which lags with unit effects need, uses complete "
            "rows. Pass missing='drop'."
        )
    return replace(
        data,
        variables=variables,
        values=values,
        blocks=blocks,
        sampling=sampling,
        window=Window(lags, earlier, past),
        feedback=feedback,
        lost_to_lags=len(data.rows) - len(values),
    )


def without_lag(name: Name, lags: int, columns: pd.Index) -> Name:
    """The column behind a name such as ``L1.x``, or else the name itself."""
    if lags and name not in columns:
        for column in columns:
            if name in [f"L{k}.{column}" for k in range(1, lags + 1)]:
                return column
    return name


def _rows_before(sampling: Sampling, lags: int) -> Ints:
    """Row k holds, for each usable row, the row k periods before it."""
    assert sampling.entity is not None and sampling.time is not None
    entity = renumbered(sampling.entity)
    order = np.lexsort([sampling.time, entity])
    step = np.where(np.diff(entity[order]) == 0, np.diff(sampling.time[order]), np.inf)
    if repeats := np.count_nonzero(step == 0):
        raise ValueError(
            f"lags need one row for each entity and period, and {repeats:,} rows repeat the time "
            "of another. For a panel, give entity=."
        )
    starts = np.flatnonzero(np.append(True, step != 1))
    run = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    usable = np.flatnonzero(run >= lags)
    if len(usable) < 4:
        raise ValueError(
            f"Only {len(usable)} rows follow {lags} consecutive periods of the same entity. Use "
            "fewer lags, or check time: a period is the shortest step between two of its values."
        )
    without_gaps = np.maximum(np.bincount(entity) - lags, 0).sum()
    if len(usable) < _MOST_ROWS * without_gaps:
        warnings.warn(
            f"Gaps in time leave {len(usable):,} of {without_gaps:,} rows with all their lags. A "
            "period is the shortest step between two times, so give codes such as 19904 as pandas "
            "periods, and number uneven waves 1, 2, 3.",
            SpecificationWarning,
            stacklevel=6,
        )
    usable = usable[np.argsort(order[usable])]
    return order[usable - np.arange(lags + 1)[:, None]]


def _is_determined(variable: Variable, now_and_before: Floats) -> bool:
    """Whether a variable changes by a fixed step, or not at all, or goes round like the seasons."""
    now, before = now_and_before[:, ~np.isnan(now_and_before).any(axis=0)]
    if not now.size:
        return False
    if variable.is_categorical:
        successions = len(pd.unique(before * len(variable.levels) + now))
        return successions == len(pd.unique(before)) == len(pd.unique(now))
    return np.ptp(now - before) <= 1e-12 * np.abs(now).max()


def _check_no_unit_dummies(data: Dataset, unlagged: list[int]) -> None:
    assert data.sampling.entity is not None
    units = len(pd.unique(data.sampling.entity))
    for v in unlagged:
        codes = data.rows[:, v]
        if (
            len(data.variables[v].levels) == units > 1
            and pd.Series(codes).groupby(data.sampling.entity).nunique().max() == 1
        ):
            raise ValueError(
                f"{data.names[v]!r} has a dummy for each entity, which would bias the lags. Pass "
                "it as absorb=, which corrects that, and not as a variable."
            )


def _lagged(variable: Variable, k: int) -> Variable:
    if k == 0:
        return variable
    further = tuple(f"L{k}.{label}" for label in variable.further)
    return variable._replace(
        name=f"L{k}.{variable.name}", term=f"L{k}.{variable.term}", further=further
    )


def _check_levels_remain(variables: tuple[Variable, ...], values: Floats) -> None:
    for variable, codes in zip(variables, values.T, strict=True):
        if variable.is_categorical:
            unused = np.setdiff1d(np.arange(len(variable.levels)), codes)
            if unused.size:
                raise ValueError(
                    f"{variable.name!r} never has the level "
                    f"{quoted(variable.levels[k] for k in unused)} in the rows that have lags. "
                    "Merge that level with another. For period effects, use absorb."
                )
