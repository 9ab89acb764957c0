"""Estimates with a covariance matrix, given statsmodels' methods for inference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults, LikelihoodResultsWrapper, Model

from sm_causal._typing import Floats
from sm_causal.results.summary import Summary


class Coefficients(LikelihoodModelResults):
    """Estimates for `LabelledResults` to wrap. They are normal, or t if `df` is given."""

    def __init__(
        self,
        name: str,
        labels: Sequence[str],
        params: Floats,
        cov: Floats,
        nobs: float,
        df: float | None = None,
    ) -> None:
        # statsmodels keeps labels on a model's data, so each set of results gets its own.
        exog = pd.DataFrame(np.zeros((1, len(labels))), columns=labels)
        super().__init__(Model(pd.Series([0.0], name=name), exog, hasconst=False), params, cov)
        self.nobs, self.df_resid, self.use_t = nobs, df or nobs - len(labels), df is not None

    def summary(self, alpha: float = 0.05) -> Summary:
        """The table of coefficients."""
        summary = Summary(
            f"Equation for {self.model.endog_names}", [("No. Observations", self.nobs)]
        )
        summary.add_frame("Coefficients", self._table(alpha))
        return summary

    def _table(self, alpha: float) -> pd.DataFrame:
        low, high = self.conf_int(alpha).T
        columns = {"": self.model.exog_names, "coef": self.params, "std err": self.bse}
        letter = "t" if self.use_t else "z"
        columns |= {letter: self.tvalues, f"P>|{letter}|": self.pvalues}
        return pd.DataFrame({**columns, f"[{alpha / 2:g}": low, f"{1 - alpha / 2:g}]": high})


class LabelledResults(LikelihoodResultsWrapper):
    """statsmodels' wrapper, which attaches the labels."""
