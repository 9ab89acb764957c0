"""A linear structural equation model, fitted by semopy."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sm_causal._names import locate, quoted
from sm_causal._typing import Floats, Ints, Name
from sm_causal.data.dataset import Dataset
from sm_causal.data.moments import weakest_columns
from sm_causal.estimation.influence import Equation, robust_covariance
from sm_causal.estimation.path_model import PathModel
from sm_causal.estimation.semopy_bridge import fit_path_model
from sm_causal.exceptions import CollinearityError, MisfitWarning
from sm_causal.graph.lavaan import safe_names
from sm_causal.results import sampling, wording
from sm_causal.results.coefficients import Coefficients, LabelledResults
from sm_causal.results.member import Member
from sm_causal.results.summary import Summary, fit_facts


def linear_fit_statistics(data: Dataset, model: PathModel) -> pd.Series:
    """The fit of a linear model, with NaN for what a sandwich covariance makes invalid."""
    found = pd.Series(model.fit_measures(), dtype=float)
    if data.cov_type:
        found[sampling.LIKELIHOOD_MEASURES] = np.nan
    elif data.sampling.var_weights is not None:
        counts = data.row_counts
        gain = counts @ np.log(data.row_weights / counts) * (len(data.labels) - len(model.fixed))
        found[["llf", "aic", "bic"]] += np.array([0.5, -1, -1]) * gain
    return found


class SEMResults(Coefficients):
    """Maximum likelihood estimates, labelled ``"y ~ x"`` and ``"a ~~ b"`` as in lavaan.

    `params`, `bse`, `tvalues`, `pvalues`, `conf_int`, `cov_params`, `t_test` and `wald_test` are
    statsmodels' own. Variances divide by the number of observations, and standard errors come
    from the expected information, or from the model's sandwich covariance.

    Attributes
    ----------
    graph : Graph
        The DAG that was fitted.
    chosen_arrows : list of (cause, effect)
        The arrows of that DAG which the data left undirected.
    fit_statistics : Series
    semopy_names : dict
        The label behind each name in `semopy_model`.
    """

    def __init__(self, data: Dataset, member: Member, start: PathModel) -> None:
        self._data, self._notes, self._df = data, list(member.notes), None
        try:
            self._fitted, cov, self._semopy_model = fit_path_model(start)
        except np.linalg.LinAlgError as error:
            close = quoted(data.labels[c] for c in weakest_columns(data.moments.corr, 0.1))
            raise CollinearityError(
                f"{error} The columns {close} are almost collinear. Centre a variable before "
                "taking its powers, or drop a column."
            ) from error
        fitted, sd, names = self._fitted, data.moments.sd, data.labels
        (effect, cause), (a, b) = fitted.paths.T, fitted.covariances.T
        labels = [f"{names[i]} ~ {names[j]}" for i, j in fitted.paths]
        labels += [f"{names[i]} ~~ {names[j]}" for i, j in fitted.covariances]
        units = np.concatenate([sd[effect] / sd[cause], sd[a] * sd[b]])
        params = np.concatenate([fitted.slopes[effect, cause], fitted.errors[a, b]])
        if data.sandwich:
            cov = robust_covariance(data, data.sandwich, fitted)
            most = np.bincount(effect).max(initial=0)
            self._df = float(data.sandwich.df(max(data.moments.nobs - 1 - most, 1)))
        scaled = params * units, cov * np.outer(units, units)
        super().__init__("SEM", labels, *scaled, data.nobs, self._df)
        self.graph, self.chosen_arrows = member.graph, member.chosen
        self.fit_statistics = linear_fit_statistics(data, fitted)
        self.semopy_names = {f"v{i}": label for i, label in enumerate(names)}
        at = np.flatnonzero(cov.diagonal()[: len(effect)] < 0.85**2 * fitted.regression_variances())
        if at.size and not data.sandwich:
            self._notes.append(
                f"The standard errors of {wording.listed((labels[i] for i in at), 4)} are well "
                "below OLS's, because their causes are more correlated in the data than in this "
                "model. Use exog_cov='free', add the missing edges, or use effect()."
            )
            warnings.warn(self._notes[-1], MisfitWarning, stacklevel=3)

    @property
    def llf(self) -> float:
        """The log-likelihood."""
        return float(self.fit_statistics["llf"])

    @property
    def semopy_model(self) -> Any:
        """semopy's own model, which is fitted to the correlation matrix."""
        if self._semopy_model is None:
            self._semopy_model = fit_path_model(self._fitted).semopy_model
        return self._semopy_model

    @property
    def syntax(self) -> str:
        """The model in lavaan's syntax. A comment gives each name that had to be replaced."""
        fitted, labels = self._fitted, self._data.labels
        names = safe_names(labels)
        lines = [
            f"# {new} is {old!a}" for new, old in zip(names, labels, strict=True) if new != old
        ]
        causes: dict[int, list[int]] = {}
        for effect, cause in fitted.paths.tolist():
            causes.setdefault(effect, []).append(cause)
        lines += [f"{names[i]} ~ {' + '.join(names[j] for j in js)}" for i, js in causes.items()]
        free = dict.fromkeys(map(tuple, fitted.covariances.tolist()))
        lines += [f"{names[i]} ~~ {names[j]}" for i, j in free]
        # lavaan lets exogenous variables covary, and final effects too, unless it is told not to.
        exogenous = set(range(len(names))) - causes.keys() - set(fitted.fixed)
        final = causes.keys() - set(fitted.paths[:, 1].tolist())
        for group in exogenous, final:
            pairs = [pair for pair in combinations(sorted(group), 2) if pair not in free]
            lines += [f"{names[i]} ~~ 0*{names[j]}" for i, j in pairs]
        return "\n".join(lines)

    def equation(self, y: Name) -> LabelledResults:
        """One variable's equation, named as a regression's is, for use in `summary_col`."""
        data, paths = self._data, self._fitted.paths
        (v,) = locate([y], data.index)
        if len(data.variables[v].levels) > 2:
            raise ValueError(f"{y!r} has an equation for each of its dummies. See params.")
        column = data.offsets[v]
        at = np.flatnonzero(paths[:, 0] == column)
        labels = [data.labels[cause] for cause in paths[at, 1]]
        params, cov = self.params[at], self.normalized_cov_params[np.ix_(at, at)]
        if data.has_means and data.absorbed is None:
            labels, params, cov = ["Intercept", *labels], *self._with_intercept(column, at)
        elif not labels:
            raise ValueError(f"{y!r} has no causes in the fitted DAG, so it has no equation.")
        name = data.labels[column]
        return LabelledResults(Coefficients(name, labels, params, cov, self.nobs, self._df))

    def _with_intercept(self, column: int, at: Ints) -> tuple[Floats, Floats]:
        data, m, causes = self._data, self._data.moments, self._fitted.paths[at, 1].tolist()
        spread = np.vstack([-m.mean[causes], np.eye(len(at))])
        params = spread @ self.params[at]
        params[0] += m.mean[column]
        if data.sandwich is None:
            cov = spread @ self.normalized_cov_params[np.ix_(at, at)] @ spread.T
            cov[0, 0] += self._fitted.errors[column, column] * m.sd[column] ** 2 / m.nobs
            return params, cov
        equation, residual = Equation(data, [column], causes), -self._fitted.slopes[column, causes]
        influence = np.zeros((len(params), data.sandwich.n_cells))
        influence[:1] = equation.means(np.append(residual, 1)[None], [*causes, column])
        if causes:
            influence += spread / m.sd[causes] @ equation.slopes()[0]
        return params, data.sandwich.meat(influence) * m.sd[column] ** 2

    def summary(self, alpha: float = 0.05) -> Summary:
        """The fit statistics, the estimates, and the arrows that had to be chosen."""
        facts = [("No. Observations", self.nobs), ("Parameters", len(self.params))]
        facts += sampling.facts(self._data)
        summary = Summary(
            "Structural Equation Model Results", facts + fit_facts(self.fit_statistics)
        )
        table, n_paths = self._table(alpha), len(self._fitted.paths)
        summary.add_frame("Paths", table[:n_paths])
        summary.add_frame("Variances and covariances of the errors", table[n_paths:])
        summary.notes += [
            *self._notes,
            *sampling.notes(self._data),
            *sampling.about_fit(self._data),
            wording.CONDITIONAL,
            wording.assumptions(self._data),
        ]
        return summary

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_semopy_model": None}
