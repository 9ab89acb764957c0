"""Checked data, in the forms that tests and estimators ask for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sm_causal._names import quoted
from sm_causal._typing import Floats, Ints, Name
from sm_causal.data.counts import Counts
from sm_causal.data.moments import Moments, collinear_columns, duplicate_columns
from sm_causal.data.variables import Variable
from sm_causal.exceptions import CollinearityError, TooLargeError

MAX_VARIABLES = 20_000
MAX_LEVELS = 1_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Variables with their rows, with only their moments, or, under an oracle, with neither."""

    variables: tuple[Variable, ...]
    values: Floats | None = None
    """Rows by variables: the value on the scale of the variable's term, or the level's code."""
    weights: Floats | None = None
    blocks: dict[int, Floats] = field(default_factory=dict)
    """For a transformed variable, its value in the data's units and then its further columns."""
    given_moments: Moments | None = None
    has_means: bool = True
    outcome: Name | None = None
    interactions: tuple[str, ...] = ()
    dropped: int = 0
    """How many rows were left out for missing values."""

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """The variables' names."""
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def index(self) -> dict[Name, int]:
        """The position of each name."""
        return {name: i for i, name in enumerate(self.names)}

    @property
    def is_empty(self) -> bool:
        """Whether there are only names."""
        return self.values is None and self.given_moments is None

    @cached_property
    def nobs(self) -> float:
        """The number of observations, which with counts is their sum."""
        if self.values is None:
            nobs = self.given_moments.nobs if self.given_moments else 0
        else:
            nobs = len(self.values) if self.weights is None else float(self.weights.sum())
        return int(nobs) if nobs == int(nobs) and nobs < 2**53 else nobs

    @cached_property
    def is_categorical(self) -> bool:
        """Whether every variable has levels."""
        return all(variable.is_categorical for variable in self.variables)

    @cached_property
    def offsets(self) -> Ints:
        """Where each variable's design columns start, and where the last one's end."""
        return np.cumsum([0, *(len(variable.labels) for variable in self.variables)])

    @cached_property
    def labels(self) -> list[str]:
        """The labels of the design columns."""
        return [label for variable in self.variables for label in variable.labels]

    @property
    def rows(self) -> Floats:
        """`values`, for the callers that cannot do without them."""
        if self.values is None:
            raise ValueError("This needs the rows of the data, not only their covariances.")
        return self.values

    def columns(self, nodes: Iterable[int]) -> list[int]:
        """The design columns of these variables."""
        return [c for v in nodes for c in range(self.offsets[v], self.offsets[v + 1])]

    def in_data_units(self, v: int) -> Floats:
        """A continuous variable's values before any transformation by a formula."""
        return self.blocks[v][:, 0] if v in self.blocks else self.rows[:, v]

    @cached_property
    def moments(self) -> Moments:
        """The moments of the design columns, which are checked for linear dependence.

        With more columns than rows some dependence is certain, so only pairs are checked.
        """
        check_width(int(self.offsets[-1]))
        moments = self.given_moments or Moments.of_rows(self._design(), self.weights)
        if (extreme := np.flatnonzero(~((moments.sd > 1e-70) & (moments.sd < 1e70)))).size:
            labels = quoted(self.labels[c] for c in extreme)
            raise ValueError(f"The standard deviation of {labels} is not from 1e-70 to 1e70.")
        wide = len(moments.corr) >= moments.nobs
        columns = (duplicate_columns if wide else collinear_columns)(moments.corr)
        if columns.size:
            raise self.collinearity(np.searchsorted(self.offsets, columns, side="right") - 1)
        return moments

    @cached_property
    def counts(self) -> Counts:
        """The cell counts of categorical variables."""
        sizes = np.array([len(variable.levels) for variable in self.variables])
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return Counts(self.rows.T.astype(np.int16, order="C"), sizes, weights).collapsed()

    def collinearity(self, nodes: Iterable[int]) -> CollinearityError:
        """The error that names these variables as linearly dependent."""
        names = quoted(self.names[v] for v in sorted(set(nodes)))
        return CollinearityError(
            f"The variables {names} are collinear: one is, to rounding, a linear function of the "
            "others, so independence cannot be tested. Drop one of them."
        )

    def as_categorical(self) -> Dataset:
        """The same rows with each continuous variable's distinct values as its levels."""
        if self.is_categorical:
            return self
        values, variables = self.rows.copy(), list(self.variables)
        for v, variable in enumerate(variables):
            if not variable.is_categorical:
                levels, values[:, v] = np.unique(values[:, v], return_inverse=True)
                labels = tuple(int(x) if x.is_integer() else x for x in levels.tolist())
                variables[v] = variable._replace(kind="categorical", levels=labels, further=())
        return replace(self, variables=tuple(variables), values=values, blocks={})

    def check_levels(self, *, identifiers: bool = True) -> None:
        """Refuse categorical variables with so many levels that they only label rows."""
        most = min(MAX_LEVELS, max(self.nobs / 2, 10)) if identifiers else np.iinfo(np.int16).max
        if many := [variable for variable in self.variables if len(variable.levels) > most]:
            raise ValueError(
                f"{quoted(variable.name for variable in many)} would be categorical with "
                f"{len(many[0].levels):,} levels in {self.nobs:,} rows, such as "
                f"{quoted(many[0].levels[:2])}. Drop an identifier, group rare levels, or convert "
                "numbers stored as text with pandas.to_numeric."
            )

    def _design(self) -> Floats:
        if not self.blocks and not any(variable.is_categorical for variable in self.variables):
            return self.rows
        parts = []
        for v, variable in enumerate(self.variables):
            column = self.rows[:, [v]]
            parts.append(column == variable.contrasted if variable.is_categorical else column)
            if v in self.blocks:
                parts.append(self.blocks[v][:, 1:])
        return np.hstack(parts, dtype=float)


def check_width(columns: int) -> None:
    """Refuse data whose correlation matrix would not fit in memory."""
    if columns > MAX_VARIABLES:
        raise TooLargeError(
            f"The data have {columns:,} columns, and the limit is {MAX_VARIABLES:,}. Variables go "
            "in columns and observations in rows."
        )
