"""From the user's values to settings of design columns, and from formulas to answers."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from sm_causal._typing import Floats
from sm_causal.data.dataset import Dataset
from sm_causal.exceptions import ExtrapolationWarning
from sm_causal.graph.identification import Formula
from sm_causal.prediction import discrete, linear
from sm_causal.prediction.estimates import Answer, Estimate, Setting, reported_levels


def answer(
    data: Dataset, formulas: list[Formula], new: Setting, old: Setting | None = None
) -> Answer:
    """Estimate the outcome under `new`, or its change from `old`, by each formula."""
    if data.is_empty:
        values = [np.full(1, np.nan if formula.treatments else 0.0) for formula in formulas]
        return Answer([Estimate(value, value, value) for value in values])
    estimate = discrete.estimate if data.is_categorical else linear.estimate
    return Answer([estimate(data, formula, new, old) for formula in formulas])


def treated(data: Dataset, x: int, columns: Floats) -> Answer:
    """The value of a treatment itself."""
    variable, value = data.variables[x], columns[:1]
    if variable.is_categorical:
        value = np.insert(columns, variable.reference, 1 - columns.sum())[reported_levels(variable)]
    return Answer([Estimate(value, value, np.zeros_like(value))])


def encode(data: Dataset, x: int, value: Any) -> Floats:
    """A treatment's design columns at a level, or at a number in the data's units."""
    variable = data.variables[x]
    if variable.is_categorical:
        return (np.array(variable.contrasted) == variable.code(value)).astype(float)
    if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
        raise ValueError(f"{variable.name!r} must be set to one finite number, not {value!r}.")
    value = float(value)
    columns = np.array([value])
    if variable.terms:
        variable.terms.check_pointwise(data.in_data_units(x))
        columns = variable.terms.at(columns)[0]
    if data.values is not None:
        seen = data.in_data_units(x)
        if not seen.min() <= value <= seen.max():
            warnings.warn(
                f"{variable.name!r} is set to {value:g}, outside its observed range of "
                f"{seen.min():g} to {seen.max():g}.",
                ExtrapolationWarning,
                stacklevel=4,
            )
    return columns


def unit_change(data: Dataset, x: int) -> Floats:
    """The average change of a continuous treatment's columns per unit of its first."""
    terms = data.variables[x].terms
    if terms is None or not data.variables[x].further:
        return np.ones(1)
    seen = data.in_data_units(x)
    terms.check_pointwise(seen)
    step = 1e-6 * np.maximum(seen.std(), 1e-3 * np.abs(seen))
    change = terms.at(np.minimum(seen + step, seen.max())) - terms.at(
        np.maximum(seen - step, seen.min())
    )
    if not ((change[:, 0] > 0).all() or (change[:, 0] < 0).all()):
        raise ValueError(
            f"{data.variables[x].term} does not rise or fall steadily, so an effect per unit of it "
            "is undefined. Give values=(a, b)."
        )
    return np.average(change / change[:, :1], axis=0, weights=data.weights)
