"""Tests among continuous, binary, categorical, ordinal and count variables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reference import cov_options, pairs, panel, skeleton
from scipy import stats
from scipy.special import expit, log_expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats import sandwich_covariance

import sm_causal as smc
from sm_causal.independence import mixed
from sm_causal.likelihood import newton
from sm_causal.likelihood.families import Ordered

KINDS = {"count": "count", "count2": "count"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = panel(60)
    noisy = [data.x + 3 * rng.normal(size=len(data)) for _ in range(7)]
    return data.assign(
        binary=noisy[0] > 0,
        binary2=noisy[1] > 1,
        group=pd.qcut(noisy[2], 3, labels=list("bca")).astype(str),
        group2=pd.qcut(noisy[3], 4, labels=list("wxyz")).astype(str),
        rating=pd.qcut(noisy[4], 4),
        count=rng.poisson(np.exp(noisy[5] / 8)),
        count2=rng.poisson(np.exp(noisy[6] / 8)),
    )


def design(data, names):
    parts = (
        data[name] if data[name].dtype.kind in "iuf" else pd.get_dummies(data[name]).iloc[:, 1:]
        for name in names
    )
    return np.column_stack(list(parts)).astype(float)


def fit(data, y, names, **cov):
    """statsmodels' model of y, and the positions of the last regressor's coefficients."""
    exog, width = design(data, names), design(data, names[-1:]).shape[1]
    cov = {key: value for key, value in cov.items() if value is not None}
    exog, exact = exog - exog.mean(axis=0), {"method": "newton", "tol": 1e-13, "disp": 0}
    last = np.arange(exog.shape[1] - width, exog.shape[1])
    if y == "rating":
        model = OrderedModel(data[y].cat.codes.to_numpy(), exog, distr="logit")
        return model.fit(method="newton", disp=0), last
    exog = sm.add_constant(exog)
    if y.startswith("group"):
        found = sm.MNLogit(pd.factorize(data[y])[0], exog).fit(**exact)
        return found, (last + 1 + exog.shape[1] * np.c_[: found.params.shape[1]]).ravel()
    if y.startswith(("binary", "count")):
        model = (sm.Logit if y.startswith("binary") else sm.Poisson)(data[y].to_numpy(float), exog)
        return model.fit(**exact, **cov), last + 1
    return sm.OLS(data[y].to_numpy(), exog).fit(**cov), last + 1


def classical(data, x, y, given):
    """The statistic and p-value of x in the regression of y."""
    (full, tested), (small, _) = fit(data, y, [*given, x]), fit(data, y, given)
    if y.startswith("count"):
        return wald(data, x, y, given, {"cov_type": "HC0"})
    if data[y].dtype.kind == "f":
        return full.compare_f_test(small)[:2]
    ratio = 2 * (full.llf - small.llf)
    return ratio, stats.chi2.sf(ratio, len(tested))


def wald(data, x, y, given, cov):
    full, tested = fit(data, y, [*given, x], **cov)
    params, matrix = full.params.ravel("F")[tested], full.cov_params()
    if y == "rating" or y.startswith("group"):
        matrix = sandwich_covariance.cov_cluster(full, cov["cov_kwds"]["groups"])
    statistic = params @ np.linalg.solve(matrix[np.ix_(tested, tested)], params) / len(tested)
    return statistic, stats.chi2.sf(statistic * len(tested), len(tested))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("binary", "binary2"),
        ("group", "binary"),
        ("group", "group2"),
        ("count", "y"),
        ("count", "count2"),
        ("y", "u"),
    ],
)
def test_the_larger_p_value_of_statsmodels_two_fits(data, x, y):
    given = ["z", "rating"]
    both = classical(data, x, y, given), classical(data, y, x, given)
    for ends in (x, y), (y, x):
        found = smc.ci_test(data, *ends, given, kinds=KINDS)
        assert found.statistic == pytest.approx(max(both, key=lambda one: one[1])[0], rel=1e-8)


@pytest.mark.parametrize("y", ["binary", "group"])
@pytest.mark.parametrize("x", ["y", "u"])
def test_a_category_against_a_number_is_the_logits_likelihood_ratio(data, x, y):
    for ends in (x, y), (y, x):
        found = smc.ci_test(data, *ends, ["z", "rating"])
        expected = classical(data, x, y, ["z", "rating"])
        assert (found.statistic, found.pvalue) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("x", ["y", "u", "binary", "group"])
def test_an_ordinal_variable_is_tested_both_ways_by_simes_rule(data, x):
    small, large = sorted(
        [classical(data, x, "rating", ["z"]), classical(data, "rating", x, ["z"])],
        key=lambda one: one[1],
    )
    expected = (small[0], 2 * small[1]) if 2 * small[1] < large[1] else large
    found = smc.ci_test(data, x, "rating", "z")
    assert (found.statistic, found.pvalue) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "cov_type", ["HC0", "HC3", "HAC", "cluster", "two-way", "hac-panel", "groupsum"]
)
@pytest.mark.parametrize(("x", "y"), [("binary", "binary2"), ("count", "count2"), ("binary", "y")])
def test_robust_wald_statistics_equal_statsmodels(data, cov_type, x, y):
    cov, given = cov_options(cov_type, data), ["z", "group"]
    expected = min(wald(data, x, y, given, cov)[0], wald(data, y, x, given, cov)[0])
    found = smc.ci_test(data, x, y, given, kinds=KINDS, **cov)
    assert found.statistic == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("y", "digits"), [("group", 1e-8), ("rating", 1e-5)])
def test_clustered_wald_of_several_equations(data, y, digits):
    """statsmodels differentiates OrderedModel numerically, so it is less exact."""
    cov = cov_options("cluster", data)
    full = data.assign(square=data.y**2)
    result, _ = fit(full, y, ["z", "y", "square"])
    size = 3 + (y == "group")
    tested = [c + size * e for e in range(1 + (y == "group")) for c in (size - 2, size - 1)]
    params = result.params.ravel("F")[tested]
    matrix = sandwich_covariance.cov_cluster(result, data.unit)[np.ix_(tested, tested)]
    model = smc.CausalModel.from_formula(f"{y} ~ z + y + I(y**2)", data, graph=f"{y} ~ z + y")
    found = model.fit(**cov).edges.set_index("source").loc["y"]
    expected = params @ np.linalg.solve(matrix, params) / len(tested)
    assert (found["statistic"], found["df"]) == pytest.approx((expected, len(tested)), rel=digits)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
@pytest.mark.parametrize("option", ["var_weights", "sampling_weights"])
def test_weights_bring_the_sandwich_of_a_weighted_glm(data, option):
    statistics = [
        sm.GLM(
            data[y].astype(float),
            sm.add_constant(design(data, ["z", x])),
            sm.families.Binomial(),
            var_weights=data.w,
        )
        .fit(cov_type="HC0", tol=1e-14)
        .tvalues.iloc[-1]
        ** 2
        for x, y in [("binary", "binary2"), ("binary2", "binary")]
    ]
    found = smc.ci_test(data, "binary", "binary2", "z", **{option: "w"})
    assert found.statistic == pytest.approx(min(statistics), rel=1e-8)


@pytest.mark.parametrize("x", ["binary", "group", "rating", "count"])
def test_counts_are_repeated_rows(data, x):
    counts = np.arange(len(data)) % 3
    found = smc.ci_test(data, x, "binary2", "z", kinds=KINDS, freq_weights=counts)
    expected = smc.ci_test(data.loc[data.index.repeat(counts)], x, "binary2", "z", kinds=KINDS)
    assert vars(found) == pytest.approx(vars(expected))


def test_a_steep_common_cause_leaves_no_edge_between_its_binary_effects():
    rng = np.random.default_rng(0)
    z = rng.normal(size=20_000)
    a, b = rng.uniform(size=(2, len(z))) < expit(4 * z)
    data = pd.DataFrame({"z": z, "a": a, "b": b})
    assert skeleton(smc.PC(data).fit().graph) == pairs("z-a z-b")
    assert len(smc.PC(data).fit(test="wilks").graph.edges) == 3


def test_a_hump_across_ordered_levels_is_found():
    rng = np.random.default_rng(0)
    age = rng.integers(3, size=600)
    data = pd.DataFrame({"age": age, "income": (age == 1) + rng.normal(size=600)})
    assert smc.ci_test(data, "age", "income", kinds={"age": "ordinal"}).pvalue < 1e-10


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_separation_by_the_tested_variable_is_dependence(data, cov_type):
    frame = data[["x", "u"]].assign(high=data.x > data.x.median())
    with pytest.warns(smc.SeparationWarning, match="of high"):
        assert smc.ci_test(frame, "x", "high", "u", cov_type=cov_type).pvalue < 1e-30
    with pytest.warns(smc.SeparationWarning, match="of high"):
        res = smc.PC(frame).fit(cov_type=cov_type)
    assert res.graph.edge("x", "high")
    assert "perfect separation" in " ".join(res.summary().notes)


def test_responses_that_the_given_variable_determines_decide_nothing(data):
    frame = data[["x"]].assign(a=data.x > 0, b=data.x > 1)
    with pytest.warns(smc.SeparationWarning), pytest.warns(smc.SparseTableWarning):
        assert not smc.ci_test(frame, "a", "b", "x").reliable


def test_an_empty_cell_gives_the_g_square_of_the_table(data):
    frame = data.assign(binary=data.binary & (data.group != "a"))
    res = smc.CausalModel(frame, "binary ~ group; y ~ u").fit()
    found = res.edges.set_index("source").loc["group", "statistic"]
    assert "perfect separation" in " ".join(res.summary().notes)
    table = pd.crosstab(frame.binary, frame.group)
    assert found == pytest.approx(stats.chi2_contingency(table, lambda_=0).statistic, rel=1e-8)


def test_a_fit_that_does_not_converge_is_not_a_decision(data, monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    with pytest.warns(smc.SeparationWarning), pytest.warns(smc.SparseTableWarning):
        res = smc.PC(data[["binary", "binary2", "z"]]).fit()
    assert res.graph.edge("binary", "binary2")


def test_fixed_effects_and_many_levels_use_linear_probabilities(data):
    assert smc.ci_test(data, "binary", "y", absorb="unit").test == "F"
    frame = data.assign(state=(data.unit % 20).astype(str))
    found, expected = (
        smc.ci_test(frame, "state", "y", "binary", test=t) for t in ("auto", "wilks")
    )
    assert found.statistic == pytest.approx(expected.statistic)


def test_clustered_categorical_data_get_clustered_estimates(data):
    cov = cov_options("cluster", data)
    expected = sm.OLS(data.binary.astype(float), sm.add_constant(design(data, ["binary2"])))
    res = smc.CausalModel(data, "binary ~ binary2").fit(**cov)
    assert res.effect("binary2", "binary").bse[True] == pytest.approx(
        expected.fit(**cov).bse.iloc[1]
    )


def test_a_count_cannot_be_negative(data):
    with pytest.raises(ValueError, match="'u' cannot be a count"):
        smc.PC(data[["u", "x"]], kinds={"u": "count"})


@pytest.mark.parametrize("cov_type", ["nonrobust", "cluster"])
def test_a_few_large_fixed_effects_are_dummies_in_the_logit(data, cov_type):
    data, cov = data.astype({"region": str, "year": str}), cov_options(cov_type, data)
    given = ["region", "year", "z"]
    both = [
        classical(data, *ends, given) if cov_type == "nonrobust" else wald(data, *ends, given, cov)
        for ends in [("binary", "binary2"), ("binary2", "binary")]
    ]
    found = smc.ci_test(data, "binary", "binary2", "z", absorb=["year", "region"], **cov)
    assert found.statistic == pytest.approx(min(both)[0], rel=1e-8)


@pytest.mark.parametrize("code", [1e6, 99_999_999])
def test_one_wild_value_hides_no_dependence(code):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    y = rng.uniform(size=1000) < expit(2 * x)
    x[0], y[0] = code, True
    without = sm.Logit(y[1:], sm.add_constant(x[1:])).fit(disp=0)
    expected = 2 * (without.llf - stats.bernoulli.logpmf(y, y.mean()).sum())
    found = smc.ci_test(pd.DataFrame({"x": x, "y": y}), "x", "y")
    assert found.statistic == pytest.approx(expected, rel=1e-6)


def test_a_row_far_on_the_wrong_side_counts_in_full():
    index, codes = np.array([0.3, -500, 1, 400]), np.array([1, 2, 0, 0])
    cuts = np.array([-np.inf, -1, 1, np.inf])
    above, below = cuts[codes + 1] - index, index - cuts[codes]
    expected = log_expit(above) + log_expit(below) + np.log(-np.expm1(-above - below))
    regressors = np.vstack([np.ones(4), index]), np.arange(2)
    found = Ordered(codes, np.ones(4)).evaluate(regressors, np.array([-1.0, 1, 1]))
    assert found.llf == pytest.approx(expected.sum(), rel=1e-10)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_shortcuts_for_clear_dependence_change_no_graph(monkeypatch, cov_type):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.uniform(size=9000) < 0.3, "b": rng.normal(size=9000)})
    data["c"] = data.a + data.b + rng.normal(size=9000)
    data["d"] = pd.qcut(data.c + rng.logistic(size=9000), 4)
    data["e"] = data.d.cat.codes / 2 + data.b / 10 + rng.logistic(size=9000) > 0
    found = smc.PC(data).fit(0.01, cov_type=cov_type)
    monkeypatch.setattr(mixed, "_CLEAR", np.inf)
    assert found.graph == smc.PC(data).fit(0.01, cov_type=cov_type).graph
    assert skeleton(found.graph) == pairs("a-c b-c c-d d-e b-e")
