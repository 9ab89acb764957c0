"""From the `test=` option to a test."""

from functools import partial
from typing import Any

from sm_causal._names import check_choice, quoted
from sm_causal.data.dataset import Dataset
from sm_causal.data.levels import as_categorical, check_levels
from sm_causal.independence.base import IndependenceTest
from sm_causal.independence.discrete_response import can_hold_effects, is_glm
from sm_causal.independence.fisherz import FisherZ
from sm_causal.independence.function import FunctionTest, TestFunction
from sm_causal.independence.mixed import Mixed
from sm_causal.independence.pairwise import Pairwise
from sm_causal.independence.rank import as_normal_scores
from sm_causal.independence.spline import SplineResiduals
from sm_causal.independence.tables import PearsonTest, TableTest
from sm_causal.independence.wald import Wald
from sm_causal.independence.wilks import Wilks

_CLASSICAL = {"fisherz": FisherZ, "wilks": Wilks, "g2": TableTest, "chi2": PearsonTest}


def choose_test(
    data: Dataset, test: str | TestFunction, *, allow_identifiers: bool = False
) -> tuple[Dataset, IndependenceTest]:
    """The data as estimates are to read them, and the test."""
    if callable(test):
        make = partial(FunctionTest, function=test)
        whole = make(data)
        return data, Pairwise(data, make, whole.name, whole.assumes) if data.observed else whole
    check_choice("test", test, ["auto", *_CLASSICAL, "wald", "rank", "spline"])
    if test in ("g2", "chi2"):
        data = as_categorical(data)
    if test in ("rank", "spline") and data.values is None:
        raise ValueError(f"test={test!r} needs the rows of the data, not only their covariances.")
    tested = as_normal_scores(data) if test == "rank" else data
    kind = _kind(tested, test)
    check_levels(data, identifiers=not (allow_identifiers and issubclass(kind, TableTest)))
    decider = Pairwise(tested, kind, kind.name, kind.assumes) if data.observed else kind(tested)
    if test == "rank":
        decider.name = f"Rank {decider.name}"
        decider.assumes += " This is after each number is made normal by its ranks."
    elif (
        test == "auto"
        and kind in (Wald, Wilks)
        and any(is_glm(data, v) for v in range(len(data.names)))
    ):
        decider.assumes += " With these fixed effects, that goes for discrete variables too."
    return data, decider


def _kind(data: Dataset, test: str) -> Any:
    """The class of the test."""
    linear = Wald if data.cov_type else Wilks
    blocks = [variable.name for variable in data.variables if len(variable.labels) > 1]
    if test in _CLASSICAL:
        _check_honoured(data, test, blocks)
        return _CLASSICAL[test]
    if test in ("wald", "spline"):
        return linear if test == "wald" else SplineResiduals
    if data.is_tabular:
        return TableTest
    has_discrete = any(is_glm(data, v) for v in range(len(data.names)))
    if has_discrete and data.feedback is None and can_hold_effects(data):
        return Mixed
    sampling = data.sampling
    is_plain = not (data.cov_type or blocks or sampling.is_reweighted or sampling.is_partialled)
    return FisherZ if is_plain else linear


def _check_honoured(data: Dataset, test: str, blocks: list[object]) -> None:
    if data.cov_type:
        need = data.cov_type.why or f"cov_type={data.cov_type.name!r} is a sandwich covariance"
        raise ValueError(f"{need}, which test={test!r} does not have. Use test='auto'.")
    if test in ("g2", "chi2") and not data.is_tabular:
        raise ValueError(f"test={test!r} cannot honour var_weights or absorb. Use test='auto'.")
    if blocks and test == "fisherz":
        raise ValueError(
            f"test='fisherz' needs one column for each variable, and {quoted(blocks)} has several. "
            "Use test='auto', or set its kind to 'continuous'."
        )
