"""From a fitted statsmodels VAR to a `Dataset` of its innovations."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sm_causal.data.dataset import Dataset


def is_var(data: Any) -> bool:
    """Whether these are the results of `VAR.fit`."""
    return not isinstance(data, pd.DataFrame) and hasattr(data, "endog_lagged")


def innovations(var: Any) -> pd.DataFrame:
    """The residuals, under the VAR's names."""
    return pd.DataFrame(np.asarray(var.resid), getattr(var.resid, "index", None), var.names)


def net_of_var(data: Dataset, var: Any) -> Dataset:
    """Make each regression among the innovations count the VAR's regressors as its own."""
    if len(data.rows) < var.nobs or data.sampling.weights is not None or data.window:
        raise ValueError("The innovations of a VAR take no subset, weights or lags.")
    if data.sampling.absorb is not None:
        raise ValueError("The innovations of a VAR take no absorb. Give the VAR exog instead.")
    regressors = np.array(var.endog_lagged, dtype=float)
    return replace(data, sampling=replace(data.sampling, regressors=regressors))
