"""The classical F test, also for variables that have several design columns."""

import numpy as np
from scipy.special import fdtrc

from sm_causal._typing import Ints
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import IndependenceTest, Outcomes
from sm_causal.independence.blocks import factored, widths


class Wilks(IndependenceTest):
    """Wilks' lambda for the partial correlations between two blocks, with Rao's F.

    It is symmetric in the two blocks. Where one is a single column, it is OLS's F test that the
    other block's coefficients vanish.
    """

    name = "Wilks' lambda"
    assumes = (
        "Relations are linear in the terms and dummies, and rows are independent with constant "
        "error variance."
    )
    budget = 1e8
    batch = 64

    def __init__(self, data: Dataset) -> None:
        self.data, self.nobs = data, data.moments.nobs
        if len(data.labels) == len(data.names):
            self.name = "F"

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        p, q, s = widths(self.data, x, y, given)
        spare = self.nobs - 1 - s
        reliable = spare >= p + q
        log_lambda = np.zeros(len(x))
        for at, _, factor, first_x, first_y in factored(self.data, x, y, given, reliable):
            explained, left = factor[:, first_y:, first_x:first_y], factor[:, first_y:, first_y:]
            if left.shape[1] == 1:
                log_lambda[at] = -np.log1p((explained**2).sum(axis=(1, 2)) / left[:, 0, 0] ** 2)
            else:
                ratio = np.linalg.svd(np.linalg.solve(left, explained), compute_uv=False)
                log_lambda[at] = -np.log1p(ratio**2).sum(axis=1)

        df = (p * q).astype(float)
        root = np.sqrt(np.divide(df**2 - 4, p**2 + q**2 - 5, out=np.ones(len(x)), where=df > 2))
        df_denom = np.maximum((spare - (p + q + 1) / 2) * root - (df - 2) / 2, 1)
        statistic = np.expm1(-log_lambda / root) * df_denom / df
        return Outcomes(statistic, df, fdtrc(df, df_denom, statistic), reliable)

    directed = outcomes
    """The test in the regression of `y` on `x`, which here is the same either way."""
