"""One test of conditional independence."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sm_causal._names import as_names, quoted
from sm_causal._typing import Name
from sm_causal.data.reader import Reader
from sm_causal.exceptions import SparseTableWarning
from sm_causal.independence.choice import choose_test
from sm_causal.independence.function import TestFunction
from sm_causal.models.constraint import check_covariance_type


@dataclass(frozen=True)
class CITestResults:
    """The result of `ci_test`.

    `df` is `nobs - len(given) - 3` for Fisher z, and the numerator's for Wilks' F. `reliable` is
    False where there are too few rows for the cells, and a search would then decide nothing.
    """

    statistic: float
    pvalue: float
    df: float
    nobs: float
    test: str
    reliable: bool


def ci_test(
    data: Any,
    x: Name,
    y: Name,
    given: Any = (),
    *,
    test: str | TestFunction = "auto",
    cov_type: str = "nonrobust",
    cov_kwds: None = None,
    missing: str = "raise",
    kinds: dict[Name, str] | None = None,
    freq_weights: Any = None,
) -> CITestResults:
    """Test whether `x` and `y` are independent given some other variables.

    Only those columns are read. The options are those of `PC` and its `fit`.

    Examples
    --------
    >>> import sm_causal as smc
    >>> table = smc.datasets.leading_crowd.load_pandas().data
    >>> given = ["attitude1", "member2"]
    >>> result = smc.ci_test(table, "member1", "attitude2", given, freq_weights="count")
    >>> result.test, result.df, result.pvalue > 0.05
    ('G-square', 4.0, True)
    """
    check_covariance_type(cov_type, cov_kwds)
    names = (x, y, *as_names(given))
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"x, y and given must all differ, but {quoted(repeated)} is repeated.")
    kinds = {name: kind for name, kind in (kinds or {}).items() if name in names}
    read = Reader(missing, kinds, only=names).read(data, freq_weights)
    read, decider = choose_test(read, test, allow_identifiers=True)
    nodes = np.arange(len(names), dtype=np.int32)
    statistic, df, pvalue, reliable = (
        part.item() for part in decider.outcomes(nodes[:1], nodes[1:2], nodes[None, 2:])
    )
    if not reliable:
        warnings.warn(
            f"There are too few rows in the cells to test {x!r} and {y!r}, so the p-value is no "
            "evidence of independence. Merge levels, or condition on less.",
            SparseTableWarning,
            stacklevel=2,
        )
    return CITestResults(statistic, pvalue, df, read.nobs, decider.name, bool(reliable))
