"""From statsmodels' `cov_type` and `cov_kwds` to a `CovType` on the rows that are used."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.sandwich_covariance import kernel_dict

from sm_causal._names import check_choice, quoted
from sm_causal._typing import Floats
from sm_causal.data.dataset import Dataset
from sm_causal.data.options import by_name, codes_of, columns_for, names_in
from sm_causal.data.periods import period_numbers
from sm_causal.data.sandwich import CovType

_KERNEL = ("maxlags", "kernel", "weights_func", "use_correction")
_KEYWORDS = {
    **dict.fromkeys(["nonrobust", "HC0", "HC1", "HC2", "HC3"], ()),
    "HAC": (*_KERNEL, "df_correction"),
    "cluster": ("groups", "use_correction", "df_correction"),
    "hac-panel": ("groups", "time", *_KERNEL, "df_correction"),
    "hac-groupsum": ("time", *_KERNEL, "df_correction"),
}
_SPELLINGS = {name.lower(): name for name in _KEYWORDS}
_SPELLINGS |= {"nw-panel": "hac-panel", "nw-groupsum": "hac-groupsum"}
_MANY = 30
"""Enough units to cluster by, or enough periods to do without."""


def with_covariance(data: Dataset, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> Dataset:
    """The data with the covariance type that was asked for, or with the one that they need."""
    name = _SPELLINGS.get(str(cov_type).lower(), cov_type)
    check_choice("cov_type", name, _KEYWORDS)
    if not isinstance(cov_kwds, Mapping | None):
        raise TypeError(f"cov_kwds must be a dict such as {{'groups': ...}}, not {cov_kwds!r}.")
    keywords = {key: value for key, value in (cov_kwds or {}).items() if value is not None}
    if unknown := set(keywords).difference(_KEYWORDS[name]):
        takes = quoted(_KEYWORDS[name]) or "no cov_kwds"
        raise ValueError(f"cov_type={name!r} takes {takes}, not {quoted(sorted(unknown))}.")
    if name != "nonrobust" and data.values is None:
        raise ValueError(f"cov_type={name!r} needs the rows of the data, and this model has none.")
    if data.feedback is not None and not _KEYWORDS[name]:
        return replace(data, cov_type=_for_dynamic_panel(data.feedback.unit))
    if name == "nonrobust":
        if data.sampling.sampling_weights is None:
            return data
        why = "Sampling weights need a sandwich covariance"
        return replace(data, cov_type=CovType("HC1", correction="hac", why=why))
    if name.startswith("HC"):
        return replace(data, cov_type=CovType(name, correction="hac" * (name == "HC1")))
    if data.sampling.is_in_row_order and name != "HAC":
        raise ValueError(
            f"cov_type={name!r} suggests a panel, whose lags need entity= so that they do not run "
            "from one unit into the next. For a single series, give time=."
        )
    read = _cluster if name == "cluster" else _autocorrelated
    data = replace(data, cov_type=read(data, name, keywords))
    if data.sandwich and data.sandwich.n_groups == 1:
        raise ValueError(f"cov_type={name!r} needs at least two groups, and there is one.")
    return data


def for_other_rows(cov_kwds: Mapping[str, Any] | None, frame: pd.DataFrame) -> dict[str, Any]:
    """The same keywords for another frame."""
    return {
        key: by_name(value, frame, f"cov_kwds[{key!r}]")
        if key in ("groups", "time") and value is not None
        else value
        for key, value in (cov_kwds or {}).items()
    }


def _for_dynamic_panel(unit: np.ndarray) -> CovType:
    why = "The correction for Nickell bias needs a sandwich covariance"
    if unit.max() + 1 < _MANY <= len(unit) / (unit.max() + 1):
        return CovType("HC1", correction="hac", why=why)
    return CovType("cluster", unit[:, None], correction="cluster", why=f"{why} by unit")


def _cluster(data: Dataset, name: str, keywords: dict[str, Any]) -> CovType:
    groups = _groups(data, keywords, 2)
    if groups is None:
        raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}, or entity=.")
    correction = "cluster" * bool(keywords.get("use_correction", True))
    df_correction = bool(keywords.get("df_correction", True))
    return CovType(name, groups, correction=correction, df_correction=df_correction)


def _autocorrelated(data: Dataset, name: str, keywords: dict[str, Any]) -> CovType:
    if data.sampling.freq_weights is not None and name != "hac-groupsum":
        raise ValueError(f"cov_type={name!r} needs one row for each period, not freq_weights.")
    time, groups = data.sampling.time, _groups(data, keywords, 1)
    if "time" in keywords:
        time = period_numbers(_columns(data, keywords, "time", 1)[0])
    if name == "hac-groupsum":
        if time is None:
            raise ValueError("cov_type='hac-groupsum' needs cov_kwds={'time': ...}, or time=.")
        groups, periods = None, len(np.unique(time))
    elif name == "HAC":
        if (groups is not None and np.ptp(groups)) or _repeats(time):
            raise ValueError(
                "cov_type='HAC' is for one series, and these rows are a panel. Use 'cluster', "
                "'hac-panel' or 'hac-groupsum'."
            )
        groups, periods = None, len(data.rows)
    else:
        if groups is None:
            if time is None:
                raise ValueError("cov_type='hac-panel' needs cov_kwds={'groups': ...}, or entity=.")
            groups = np.append(0, np.cumsum(np.diff(time) < 0))[:, None]
        periods = np.bincount(groups[:, 0].astype(np.intp)).max()

    default = {"HAC": False, "hac-panel": "hac", "hac-groupsum": "cluster"}[name]
    correction = keywords.get("use_correction", default)
    choices = [False, True] if name == "HAC" else [False, "hac", "cluster"]
    check_choice("use_correction", correction, choices)
    correction = "hac" if correction is True else correction or ""
    kernel, df_correction = _kernel(keywords, periods), bool(keywords.get("df_correction", True))
    return CovType(name, groups, time, kernel, correction, df_correction)


def _repeats(time: Floats | None) -> bool:
    return time is not None and len(np.unique(time)) < len(time)


def _kernel(keywords: dict[str, Any], periods: int) -> tuple[float, ...]:
    """Newey and West's rule of thumb has too few lags for a test, so the default has more."""
    lags = keywords.get("maxlags", int(1.3 * periods ** (1 / 3)))
    if not isinstance(lags, Integral) or not 0 <= int(lags) <= 10 * periods:
        raise ValueError(f"maxlags must be a whole number from 0 to {10 * periods}, not {lags!r}.")
    kernel = keywords.get("kernel", keywords.get("weights_func", "bartlett"))
    if not callable(kernel):
        check_choice("kernel", kernel, kernel_dict)
        kernel = kernel_dict[kernel]
    return tuple(np.asarray(kernel(lags), dtype=float)[: min(int(lags) + 1, periods)].tolist())


def _groups(data: Dataset, keywords: dict[str, Any], most: int) -> Floats | None:
    if "groups" in keywords:
        return np.column_stack([codes_of(c) for c in _columns(data, keywords, "groups", most)])
    return None if data.sampling.entity is None else data.sampling.entity[:, None]


def _columns(data: Dataset, keywords: dict[str, Any], key: str, most: int) -> list[pd.Series]:
    assert data.source is not None
    option = f"cov_kwds[{key!r}]"
    for name in names_in(keywords[key]):
        if name in data.index and name not in data.source.columns:
            raise ValueError(
                f"{option} names {name!r}, which is a variable of the model. Leave it out of the "
                f"variables with {'entity' if key == 'groups' else key}={name!r} or a formula, or "
                "pass its values if it is meant to be both."
            )
    columns = columns_for(keywords[key], data.source, option, most, data.sampling.positions)
    if missing := max(int(column.isna().sum()) for column in columns):
        raise ValueError(f"{option} is missing in {missing:,} of the rows used. Drop those rows.")
    return columns
