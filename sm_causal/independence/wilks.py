"""The linear test for variables that have several design columns."""

from contextlib import suppress

import numpy as np
from scipy.special import fdtrc

from sm_causal._typing import Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.data.moments import SINGULAR_PIVOT
from sm_causal.independence.base import IndependenceTest, Outcomes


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

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.corr = data.moments.corr
        self.widths = np.diff(data.offsets)

    def outcomes(self, x: Ints, y: Ints, given: Ints) -> Outcomes:
        p, q, s = self.widths[x], self.widths[y], self.widths[given].sum(axis=1)
        spare = self.data.nobs - 1 - s
        reliable = spare >= p + q
        nodes = np.column_stack([given, x, y])
        log_lambda = np.zeros(len(x))
        shape = (s * (len(self.corr) + 1) + p) * (len(self.corr) + 1) + q
        for key in np.unique(shape[reliable]):
            rows = np.flatnonzero(shape == key)
            first = rows[0]
            step = max(1, 2**21 // (s[first] + p[first] + q[first]) ** 2)
            for part in np.split(rows, range(step, len(rows), step)):
                log_lambda[part] = self._log_lambda(nodes[part], s[first], q[first])

        df = (p * q).astype(float)
        root = np.sqrt(np.divide(df**2 - 4, p**2 + q**2 - 5, out=np.ones(len(x)), where=df > 2))
        df_denom = np.maximum((spare - (p + q + 1) / 2) * root - (df - 2) / 2, 1)
        statistic = np.maximum(np.expm1(-log_lambda / root), 0) * df_denom / df
        return Outcomes(statistic, df, fdtrc(df, df_denom, statistic), reliable)

    def _log_lambda(self, nodes: Ints, n_given: int, n_last: int) -> Floats:
        """For rows of nodes whose given, x and y blocks all have the same widths."""
        widths = self.widths[nodes].ravel()
        shift = np.repeat(self.data.offsets[nodes].ravel() - (widths.cumsum() - widths), widths)
        columns = (np.arange(len(shift)) + shift).reshape(len(nodes), -1)
        matrices = self.corr[columns[:, :, None], columns[:, None, :]]
        factor = np.zeros_like(matrices)
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(matrices)
        if np.diagonal(factor, axis1=1, axis2=2).min() ** 2 < SINGULAR_PIVOT:
            raise self.data.collinearity(nodes[np.linalg.eigvalsh(matrices)[:, 0].argmin()])
        last = factor[:, -n_last:, n_given:]
        given_all = 2 * np.log(np.diagonal(last[:, :, -n_last:], axis1=1, axis2=2)).sum(axis=1)
        return given_all - np.linalg.slogdet(last @ last.transpose(0, 2, 1))[1]
