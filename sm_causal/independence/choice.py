"""From the `test=` option to a test."""

from sm_causal._names import check_choice, quoted
from sm_causal.data.dataset import Dataset
from sm_causal.independence.base import IndependenceTest
from sm_causal.independence.fisherz import FisherZ
from sm_causal.independence.function import FunctionTest, TestFunction
from sm_causal.independence.tables import TableTest
from sm_causal.independence.wilks import Wilks


def choose_test(
    data: Dataset, test: str | TestFunction, *, allow_identifiers: bool = False
) -> tuple[Dataset, IndependenceTest]:
    """The data as the test reads them, and the test."""
    if callable(test):
        return data, FunctionTest(data, test)
    check_choice("test", test, ["auto", "fisherz", "g2", "chi2", "wilks"])
    if test in ("g2", "chi2") or (test == "auto" and data.is_categorical):
        data = data.as_categorical()
        data.check_levels(identifiers=not allow_identifiers)
        return data, TableTest(data, pearson=test == "chi2")
    data.check_levels()
    blocks = [variable.name for variable in data.variables if len(variable.labels) > 1]
    if blocks and test == "fisherz":
        raise ValueError(
            f"test='fisherz' needs one column for each variable, and {quoted(blocks)} has several. "
            "Use test='auto', or set its kind to 'continuous'."
        )
    return data, Wilks(data) if blocks or test == "wilks" else FisherZ(data)
