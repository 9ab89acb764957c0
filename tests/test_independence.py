import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from reference import linear_data, seeds
from scipy import stats
from statsmodels.multivariate.manova import MANOVA

import sm_causal as smc
from sm_causal.independence.base import IndependenceTest
from sm_causal.independence.choice import choose_test


@given(seeds, st.integers(0, 5))
def test_fisher_z_is_the_correlation_of_ols_residuals(seed, depth):
    data = smc.simulate.linear_model(smc.simulate.random_dag(7, 3, rng=seed)).sample(60, rng=seed)
    x, y, *rest = data.columns
    design = np.column_stack([np.ones(60), data[rest[:depth]]])
    r = np.corrcoef([sm.OLS(data[v], design).fit().resid for v in (x, y)])[0, 1]
    z = np.sqrt(60 - depth - 3) * np.arctanh(r)
    result = smc.ci_test(data, x, y, rest[:depth])
    assert (result.statistic, result.pvalue) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))
    assert (result.df, result.nobs) == (57 - depth, 60)


@pytest.mark.parametrize("name", ["fisherz", "wilks", "g2"])
def test_a_batch_equals_its_tests_one_by_one(name):
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(3000, 8)) @ rng.normal(size=(8, 8)) > 0) * 1.0
    _, test = choose_test(smc.PC(data).data, name)
    given = np.array([[2, 3, 4], [2, 3, 5], [2, 4, 5], [2, 4, 5], [3, 4, 5], [3, 4, 6]], np.int32)
    x, y = np.zeros(6, np.int32), np.array([1, 1, 1, 1, 1, 7], np.int32)
    alone = [test.strength(x[[i]], y[[i]], given[[i]])[0] for i in range(6)]
    np.testing.assert_allclose(test.strength(x, y, given), alone)
    nodes = np.array([0, 1, 3, 7], np.int32)
    np.testing.assert_allclose(
        test.strength_given_rest(x, y, nodes),
        IndependenceTest.strength_given_rest(test, x, y, nodes),
    )


@pytest.mark.filterwarnings("ignore::sm_causal.SparseTableWarning")
@given(seeds, st.sampled_from([("g2", "log-likelihood"), ("chi2", "pearson")]), st.integers(2, 9))
def test_tables_agree_with_scipy_summed_over_strata(seed, kind, levels):
    """With many levels the table is too large to hold, and is handled cell by cell."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.geometric(0.5, (300, 5)).clip(max=levels), columns=list("xyabc"))
    statistic = df = 0
    for _, stratum in data.groupby(["a", "b", "c"]):
        table = stats.contingency.crosstab(stratum.x, stratum.y).count
        part = stats.chi2_contingency(table, correction=False, lambda_=kind[1])
        statistic, df = statistic + part.statistic, df + part.dof
    result = smc.ci_test(data, "x", "y", ["a", "b", "c"], test=kind[0])
    assert (result.statistic, result.df) == pytest.approx((statistic, df))
    assert result.pvalue == pytest.approx(stats.chi2.sf(statistic, df))


@pytest.fixture
def mixed():
    data = linear_data("z --> x, z --> y, x --> y, z --> w, w --> v", 400)
    return data.assign(x=pd.qcut(data.x, 4, labels=False).astype(str), w=pd.qcut(data.w, 3))


def test_a_block_is_tested_by_the_f_test_of_ols(mixed):
    full, small = (smf.ols(f"y ~ z + C(w){more}", mixed).fit() for more in (" + C(x)", ""))
    for ends in ("xy", "yx"):
        result = smc.ci_test(mixed, *ends, ["z", "w"], test="wilks")
        assert (result.statistic, result.pvalue, result.df) == pytest.approx(
            full.compare_f_test(small), rel=1e-8, abs=0
        )


def test_two_blocks_are_tested_as_in_manova(mixed):
    left, right = (pd.get_dummies(mixed[v], drop_first=True).to_numpy(float) for v in "xw")
    fit = MANOVA(left, np.column_stack([np.ones(400), mixed.z, right]))
    wilks = fit.mv_test([("w", np.eye(4)[2:])]).results["w"]["stat"].loc["Wilks' lambda"]
    result = smc.ci_test(mixed, "x", "w", ["z"], test="wilks")
    assert (result.statistic, result.pvalue) == pytest.approx((wilks["F Value"], wilks["Pr > F"]))


@pytest.mark.parametrize("test", ["fisherz", "wilks", "g2", "chi2", "rank", "spline"])
def test_counts_equal_repeated_rows(test):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(3, size=(200, 3)), columns=list("abc"))
    counts = rng.integers(5, size=200)
    weighted = smc.ci_test(data, "a", "b", "c", test=test, freq_weights=counts)
    repeated = smc.ci_test(data.loc[data.index.repeat(counts)], "a", "b", "c", test=test)
    assert vars(weighted) == pytest.approx(vars(repeated))


def test_a_function_gets_the_frame_and_names(mixed):
    seen = []
    result = smc.ci_test(mixed, "x", "y", ["z"], test=lambda *args: seen.append(args) or 0.25)
    ((data, *question),) = seen
    assert (result.pvalue, question) == (0.25, ["x", "y", ["z"]])
    assert data["x"].tolist() == mixed["x"].tolist()


@pytest.mark.parametrize("returned", [np.nan, 1.5, None, True, (1.0, 0.3)])
def test_a_failed_function_is_not_a_decision(mixed, returned):
    with pytest.raises(ValueError, match="must return a p-value"):
        smc.PC(mixed).fit(test=lambda *args: returned)


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        (("y", "y"), {}, ValueError, "repeated"),
        (("y", "Z"), {}, KeyError, "Did you mean 'z'"),
        (("y", "x"), {"test": "fisherz"}, ValueError, "'x' has several"),
        (("y", "z"), {"test": "t"}, ValueError, "test must be one of"),
        (("y", "z"), {"cov_type": "HC9"}, ValueError, "cov_type"),
    ],
)
def test_bad_questions(mixed, args, options, error, message):
    with pytest.raises(error, match=message):
        smc.ci_test(mixed, *args, **options)
