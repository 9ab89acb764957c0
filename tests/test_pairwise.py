"""missing="pairwise": each test and estimate uses the rows that it can."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from reference import graph, linear_data, panel

import sm_causal as smc


def holed(data, names, share=0.15, seed=0):
    holes = np.random.default_rng(seed).uniform(size=(len(data), len(names))) < share
    return data.assign(**{name: data[name].mask(holes[:, i]) for i, name in enumerate(names)})


@pytest.mark.parametrize(
    ("kinds", "options", "fit"),
    [
        ({}, {}, {}),
        ({}, {}, {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}),
        ({}, {"absorb": ["unit", "year"], "var_weights": "w"}, {"cov_type": "HC3"}),
        ({}, {"entity": "unit", "time": "year"}, {"cov_type": "hac-panel"}),
        ({}, {"freq_weights": "region"}, {}),
        ({}, {}, {"test": "spline"}),
        ({"x": 2, "z": 3, "u": 2}, {}, {}),
        ({"x": 2, "y": 2, "z": 2, "u": 2}, {}, {}),
    ],
)
def test_each_test_equals_that_on_its_complete_rows(kinds, options, fit):
    data = panel(80)
    data = holed(data.assign(**{v: pd.qcut(data[v], k) for v, k in kinds.items()}), "xyzu")
    model = smc.PC.from_formula("y ~ x + z + u", data, missing="pairwise", **options)
    res = model.fit(**fit)
    tests = pd.concat(
        [res.edges.rename(columns={"source": "x", "target": "y"}), res.sepsets.to_frame()]
    )
    assert tests.nobs.nunique() > 1
    for test in tests.itertuples():
        one = smc.ci_test(data, test.x, test.y, test.given, missing="drop", **options, **fit)
        assert (test.pvalue, test.nobs) == pytest.approx((one.pvalue, one.nobs), rel=1e-7)
    assert "nobs" in str(res.summary())


@pytest.mark.parametrize("search", [smc.PC, smc.SGS, smc.IG])
def test_the_graph_is_found(search):
    text = "a --> c, b --> c, c --> d, d --> e"
    res = search(holed(linear_data(text, 4000), "abcde"), missing="pairwise").fit(0.01)
    assert res.graph == graph(text).to_pattern()


def test_estimates_use_the_rows_of_their_own_variables():
    data = holed(panel(), "xyzu")
    cov = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}
    res = smc.CausalModel(data, "y ~ x + z; u ~ y", missing="pairwise").fit(**cov)
    rows = data.dropna(subset=["x", "y", "z"])
    ols = smf.ols("y ~ x + z", rows).fit(cov_type="cluster", cov_kwds={"groups": rows.unit})
    effect = res.effect("x", "y")
    assert (effect.estimate, effect.bse) == pytest.approx((ols.params["x"], ols.bse["x"]))
    assert res.predict(do={"x": 0})["z"] == pytest.approx(data.z.mean())
    sem = res.fit_sem()
    assert sem.nobs == len(data.dropna())
    assert "nothing is missing" in str(sem.summary())


def test_tables_use_the_rows_of_their_own_variables():
    data = holed((linear_data("a --> b, b --> c") > 0).astype("boolean"), "abc")
    res = smc.CausalModel(data, "b ~ a; c ~ b", missing="pairwise").fit()
    shares = data.groupby("a").b.mean()
    assert res.effect("a", "b").estimate[True] == pytest.approx(shares[True] - shares[False])
    assert res.fit_sem().nobs == len(data.dropna())


def test_a_polynomial_with_gaps():
    data = holed(panel(), "xy")
    model = smc.CausalModel.from_formula("y ~ x + I(x**2)", data, graph="y ~ x", missing="pairwise")
    params = smf.ols("y ~ x + I(x**2)", data).fit().params
    expected = params.iloc[1] + 2 * params.iloc[2] * data.x.mean()
    assert model.fit().effect("x", "y").estimate == pytest.approx(expected)


def test_a_variable_seen_only_at_one_level_of_another():
    data = linear_data("educ --> works, educ --> wage").assign(works=lambda d: d.works > 0)
    data["wage"] = data.wage.where(data.works)
    with pytest.warns(smc.SparseTableWarning, match="works - wage cannot be tested"):
        res = smc.PC(data, missing="pairwise").fit()
    assert res.graph.edge("educ", "wage")


def test_a_rarely_seen_variable_does_not_separate_by_leaving_few_rows():
    rng = np.random.default_rng(0)
    a, error, c = rng.normal(size=(3, 2000))
    data = pd.DataFrame({"a": a, "b": 0.15 * a + error, "c": a + c / 2})
    data.loc[30:, "c"] = np.nan
    with pytest.warns(smc.SparseTableWarning):
        assert smc.PC(data, missing="pairwise").fit().graph.edge("a", "b")


def test_collinear_and_empty_columns_are_named():
    data = linear_data("a --> b, b --> c")
    with pytest.raises(smc.CollinearityError, match="'a', 'b', 'total'"):
        smc.PC(holed(data.assign(total=data.a + data.b), "abc"), missing="pairwise").fit()
    with pytest.raises(ValueError, match="'c' is constant"):
        smc.PC(data.assign(c=np.nan), missing="pairwise")


def test_complete_data_are_unchanged():
    data = linear_data("a --> b, b --> c")
    pd.testing.assert_frame_equal(
        smc.PC(data, missing="pairwise").fit().edges, smc.PC(data).fit().edges
    )
