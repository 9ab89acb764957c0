"""Settings for the tests and for the examples in docstrings."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of other people's files, which are not part of this project."""
    if not os.environ.get("SM_CAUSAL_TEST_DATA"):
        pytest.skip("SM_CAUSAL_TEST_DATA is not set")
    return Path(os.environ["SM_CAUSAL_TEST_DATA"])


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request):
    """Each of statsmodels' formula engines in turn."""
    from statsmodels.formula import options

    before, options.formula_engine = options.formula_engine, request.param
    yield request.param
    options.formula_engine = before
