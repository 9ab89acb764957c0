"""From a frame or an array to a `Dataset`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from sm_causal._names import check_choice, locate, quoted
from sm_causal._typing import Bools, Floats, Ints, Name
from sm_causal.data.dataset import Dataset, check_width
from sm_causal.data.variables import KINDS, Variable


@dataclass(frozen=True)
class Derived:
    """What a formula adds to a column of the frame."""

    variable: Variable
    """Its levels, if any, are only the one that is to be the reference."""
    block: Floats | None = None


def as_frame(data: Any) -> pd.DataFrame:
    """The data as a pandas frame with distinct column names."""
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        data = pd.DataFrame(data)
    if not isinstance(data, pd.DataFrame):
        if not isinstance(data, np.ndarray | list | tuple) or np.ndim(data) != 2:
            raise TypeError(
                f"data must be a DataFrame or a 2-D array, not this {type(data).__name__}. "
                "For a formula use from_formula()."
            )
        data = pd.DataFrame(data, copy=False)
        data.columns = pd.Index([f"x{j + 1}" for j in range(data.shape[1])], dtype=object)
    check_distinct(data.columns.tolist())
    return data


def check_distinct(names: Iterable[Name]) -> None:
    """Refuse names that would print alike."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise ValueError(f"More than one column is named {quoted(repeated)}. Rename or drop one.")


def split_weights(frame: pd.DataFrame, freq_weights: Any) -> tuple[pd.DataFrame, Floats | None]:
    """The frame without a column of counts, and the counts."""
    if freq_weights is None:
        return frame, None
    if np.ndim(freq_weights) == 0:
        locate([freq_weights], dict.fromkeys(frame.columns, 0), "the data, for freq_weights")
        frame, freq_weights = frame.drop(columns=[freq_weights]), frame[freq_weights]
    elif isinstance(freq_weights, pd.Series) and not freq_weights.index.equals(frame.index):
        if not (freq_weights.index.is_unique and frame.index.isin(freq_weights.index).all()):
            raise ValueError("The index of freq_weights does not match the index of the data.")
        freq_weights = freq_weights.loc[frame.index]
    if np.shape(freq_weights) != (len(frame),):
        raise ValueError(
            f"freq_weights has shape {np.shape(freq_weights)}, but the data have {len(frame)} rows."
        )
    weights = _numbers(pd.Series(freq_weights, name="freq_weights"))
    if (weights < 0).any() or np.isinf(weights).any():
        raise ValueError("freq_weights are counts, so they must be finite and not negative.")
    return frame, weights


def read_frame(
    frame: pd.DataFrame,
    weights: Floats | None,
    missing: str,
    kinds: Mapping[Name, str] | None,
    derived: Mapping[Name, Derived] | None = None,
) -> Dataset:
    """Type, copy and check the columns of a frame."""
    check_choice("missing", missing, ["raise", "drop"])
    check_width(frame.shape[1])
    if frame.shape[1] < 2:
        raise ValueError(f"At least two variables are needed, not {frame.shape[1]}.")
    if frame.index.equals(frame.columns) and frame.round(6).equals(frame.T.round(6)):
        raise ValueError("The data look like a covariance matrix. Use from_cov(cov, nobs).")
    variables, values = _typed(frame, kinds or {})
    blocks = {}
    for name, extra in (derived or {}).items():
        v = frame.columns.get_loc(name)
        variables[v] = _merged(variables[v], extra.variable)
        if extra.block is not None and not variables[v].is_categorical:
            blocks[v] = extra.block

    keep, dropped = _usable_rows(frame.columns, values, blocks, weights, missing)
    if not keep.all():
        values, blocks = values[keep], {v: block[keep] for v, block in blocks.items()}
    for v, variable in enumerate(variables):
        if variable.is_categorical:
            variables[v], values[:, v] = _without_unused_levels(variable, values[:, v])
    _check_values(frame.columns, values, blocks)
    weights = None if weights is None else weights[keep]
    return Dataset(tuple(variables), values, weights, blocks, dropped=dropped)


def _typed(frame: pd.DataFrame, kinds: Mapping[Name, str]) -> tuple[list[Variable], Floats]:
    names, dtypes = frame.columns.tolist(), frame.dtypes.tolist()
    locate(kinds, dict.fromkeys(names, 0), "the data, for kinds")
    for kind in kinds.values():
        check_choice("A kind", kind, KINDS)
    variables = [Variable(name, str(name)) for name in names]
    numeric = {dtype: _is_number(dtype) for dtype in set(dtypes)}
    plain = np.array([numeric[d] and n not in kinds for n, d in zip(names, dtypes, strict=True)])
    if plain.all():
        return variables, frame.to_numpy(float, copy=True)
    values = np.empty(frame.shape, order="F")
    values[:, plain] = frame.iloc[:, plain].to_numpy(float)
    for v in np.flatnonzero(~plain):
        column = frame.iloc[:, v]
        kind = kinds.get(names[v]) or _kind(column)
        if kind == "continuous":
            values[:, v] = _numbers(column)
        else:
            coded = pd.Categorical(column)
            values[:, v] = np.where(coded.codes < 0, np.nan, coded.codes)
            variables[v] = Variable(names[v], str(names[v]), kind, tuple(coded.categories.tolist()))
    return variables, values


def _is_number(dtype: Any) -> bool:
    return types.is_integer_dtype(dtype) or types.is_float_dtype(dtype)


def _kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordinal" if column.dtype.ordered else "categorical"
    content = types.infer_dtype(column)
    if content in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return "continuous"
    if content in ("string", "boolean", "bytes"):
        return "categorical"
    raise TypeError(
        f"Column {column.name!r} holds {content} values, which are neither all numbers nor all "
        "labels. Convert it, drop it, or give its kind in kinds=."
    )


def _numbers(column: pd.Series) -> Floats:
    try:
        return column.astype(object).to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{column.name!r} must hold numbers: {error}") from error


def _merged(typed: Variable, derived: Variable) -> Variable:
    if not typed.is_categorical:
        return derived._replace(kind="continuous", levels=())
    reference = typed.code(derived.levels[0]) if derived.levels else 0
    return typed._replace(term=derived.term, reference=reference, terms=derived.terms)


def _usable_rows(
    names: pd.Index, values: Floats, blocks: dict[int, Floats], weights: Floats | None, missing: str
) -> tuple[Bools, int]:
    """Which rows are complete and have a positive count, and how many are incomplete."""
    keep = np.ones(len(values), dtype=bool) if weights is None else weights != 0
    incomplete, culprits = np.zeros_like(keep), []
    for v in sorted({*_not_finite(values).tolist(), *blocks}):
        columns = (
            np.column_stack([values[:, v], blocks[v][:, 1:]]) if v in blocks else values[:, [v]]
        )
        holes = keep & np.isnan(columns).any(axis=1)
        incomplete |= holes
        culprits += [names[v]] * bool(holes.any())
    if weights is not None and np.isnan(weights).any():
        incomplete, culprits = incomplete | np.isnan(weights), [*culprits, "freq_weights"]
    dropped = int(incomplete.sum())
    if dropped and missing == "raise":
        raise ValueError(
            f"{dropped:,} rows have missing values, in {quoted(culprits)}. "
            "Pass missing='drop' to leave those rows out."
        )
    keep &= ~incomplete
    nobs = keep.sum() if weights is None else weights[keep].sum()
    if nobs < 4:
        why = f" Values are missing in {quoted(culprits)}." if dropped else ""
        raise ValueError(f"At least 4 complete observations are needed, not {nobs:g}.{why}")
    return keep, dropped


def _without_unused_levels(variable: Variable, codes: Floats) -> tuple[Variable, Floats]:
    whole = codes.astype(np.intp)
    used = np.bincount(whole, minlength=len(variable.levels)) > 0
    renumbered = np.cumsum(used) - 1.0
    levels = tuple(level for level, occurs in zip(variable.levels, used, strict=True) if occurs)
    reference = int(renumbered[variable.reference]) if used[variable.reference] else 0
    return variable._replace(levels=levels, reference=reference), renumbered[whole]


def _not_finite(values: Floats) -> Ints:
    """The columns with a missing or infinite value, found in one pass."""
    with np.errstate(all="ignore"):
        return np.flatnonzero(~np.isfinite(values.sum(axis=0)))


def _check_values(names: pd.Index, values: Floats, blocks: dict[int, Floats]) -> None:
    infinite = {*_not_finite(values), *(v for v in blocks if _not_finite(blocks[v][:, 1:]).size)}
    if infinite:
        raise ValueError(
            f"There are infinite values in {quoted(names[sorted(infinite)])}, as the log of zero "
            "would give. Remove those rows or change the transformation."
        )
    # A few rows clear most columns, so only the others are read in full.
    suspects = np.flatnonzero(_is_flat(values[:32]))
    if (constant := suspects[_is_flat(values[:, suspects])]).size:
        raise ValueError(
            f"{quoted(names[constant])} is constant in the rows used, so it cannot be related to "
            "anything. Drop it. No intercept column is needed."
        )


def _is_flat(values: Floats) -> Bools:
    low, high = values.min(axis=0), values.max(axis=0)
    return high - low <= 1e-14 * np.abs(high)
