"""From dates, periods or numbers to consecutive period numbers."""

import numpy as np
import pandas as pd

from sm_causal._typing import Floats

_DAY = np.timedelta64(1, "D")


def period_numbers(column: pd.Series) -> Floats:
    """Whole numbers that rise by 1 from a period to the next, and by more across a gap.

    A period is the shortest step between two distinct times. Steps less than half as long again
    count as one too, since months differ in length.
    """
    known = column.notna().to_numpy()
    times, place = np.unique(_on_a_line(column[known]), return_inverse=True)
    steps = np.diff(times)
    periods = np.full(len(column), np.nan)
    periods[known] = np.append(0, np.floor(steps / steps.min(initial=np.inf) + 0.5).cumsum())[place]
    return periods


def _on_a_line(column: pd.Series) -> Floats:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.ordered and not pd.api.types.is_numeric_dtype(dtype.categories):
            return column.cat.codes.to_numpy(float)
        return _on_a_line(column.astype(dtype.categories.dtype))
    if isinstance(dtype, pd.PeriodDtype):
        return column.astype("int64").to_numpy(float)
    content = pd.api.types.infer_dtype(column)
    if content in ("datetime64", "datetime", "date"):
        dates = pd.DatetimeIndex(column).tz_localize(None).to_numpy()
        days = dates.astype("datetime64[D]")
        if (days == dates).all() and np.is_busday(days).all():
            # Friday is next to Monday in daily data without weekends.
            return np.busday_count(days.min(), days).astype(float)
        return (dates - dates.min()) / _DAY
    if content in ("timedelta64", "timedelta"):
        return pd.to_timedelta(column).to_numpy() / _DAY
    if content in ("integer", "floating", "mixed-integer-float", "empty"):
        numbers = column.to_numpy(float)
        if np.isfinite(numbers).all():
            return numbers.round(9)
    raise ValueError(
        f"{column.name} must hold finite numbers, dates, periods or an ordered category, but holds "
        f"{content} values such as {column.iloc[0]!r}. Convert text with pandas.to_datetime or "
        "pandas.PeriodIndex."
    )
