"""The little that is needed from each of statsmodels' two formula engines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._typing import Floats, Ints

Term = tuple[str, ...]
"""The Python code of each factor of a term."""


@dataclass(frozen=True)
class Evaluated:
    """One factor's design columns, without the rows in which it is missing."""

    columns: pd.DataFrame
    again: Callable[[pd.DataFrame], Any]
    """The design matrix of other rows, intercept first, with knots and means as before."""
    levels: tuple[Any, ...] = ()
    contrasts: Floats | None = None

    def codes(self, rows: Floats) -> Ints:
        """The position of each row's level, recovered from its contrast coding."""
        contrasts = np.asarray(self.contrasts)
        return (rows @ contrasts.T - (contrasts**2).sum(axis=1) / 2).argmax(axis=1)


class Patsy:
    """statsmodels' default engine."""

    @staticmethod
    def parse(formula: str) -> tuple[list[Term], list[Term]]:
        """The terms on the left and on the right."""
        import patsy

        parsed = patsy.ModelDesc.from_formula(formula)
        left, right = (
            [tuple(factor.code for factor in term.factors) for term in side if term.factors]
            for side in (parsed.lhs_termlist, parsed.rhs_termlist)
        )
        return left, right

    @staticmethod
    def evaluate(code: str, frame: pd.DataFrame, namespace: Mapping[str, Any]) -> Evaluated:
        """Evaluate one factor."""
        import patsy

        factor = patsy.EvalFactor(code)
        term = patsy.Term([factor])
        description = patsy.ModelDesc([], [patsy.INTERCEPT, term])
        environment = patsy.EvalEnvironment([namespace])
        matrix = patsy.dmatrix(description, frame, environment, return_type="dataframe")
        info = matrix.design_info

        def again(rows: pd.DataFrame) -> Any:
            return patsy.build_design_matrices([info], rows, NA_action="raise")[0]

        levels = info.factor_infos[factor].categories
        if levels is None:
            return Evaluated(matrix.iloc[:, 1:], again)
        contrasts = info.term_codings[term][0].contrast_matrices[factor].matrix
        return Evaluated(matrix.iloc[:, 1:], again, levels, contrasts)


class Formulaic:
    """The engine that `statsmodels.formula.options` can switch to."""

    @staticmethod
    def parse(formula: str) -> tuple[list[Term], list[Term]]:
        """The terms on the left and on the right."""
        from formulaic import Formula

        def codes(side: Any) -> list[Term]:
            terms = (
                tuple(
                    f"Q({f.expr!r})" if f.eval_method.value == "lookup" else f.expr
                    for f in term.factors
                    if f.eval_method.value != "literal"
                )
                for term in side
            )
            return [term for term in terms if term]

        parsed: Any = Formula(formula)
        return codes(getattr(parsed, "lhs", ())), codes(getattr(parsed, "rhs", parsed))

    @staticmethod
    def evaluate(code: str, frame: pd.DataFrame, namespace: Mapping[str, Any]) -> Evaluated:
        """Evaluate one factor."""
        from formulaic import model_matrix

        matrix: Any = model_matrix(f"1 + {{{code}}}", frame, context=namespace)
        spec = matrix.model_spec

        def again(rows: pd.DataFrame) -> Any:
            return spec.get_model_matrix(rows, context=namespace, na_action="raise")

        columns = matrix.iloc[:, 1:]
        for state in spec.factor_contrasts.values():
            contrasts = np.asarray(state.get_coding_matrix(reduced_rank=True), dtype=float)
            return Evaluated(columns, again, tuple(state.levels), contrasts)
        return Evaluated(columns, again)


Engine = type[Patsy] | type[Formulaic]


def current_engine() -> Engine:
    """The engine that statsmodels is set to use."""
    from statsmodels.formula import options

    return Formulaic if options.formula_engine == "formulaic" else Patsy
