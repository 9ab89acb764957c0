"""Lags, dynamic panels and VARs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from reference import arrows, graph, seeds
from statsmodels.tools.sm_exceptions import SpecificationWarning
from statsmodels.tsa.api import SVAR, VAR

import sm_causal as smc

NAMES = ["a", "b", "c"]
NOW = np.array([[0, 0, 0], [0.6, 0, 0], [0, 0, 0]])
BEFORE = np.array([[0.5, 0, 0], [0, 0.3, 0], [0, 0.4, 0.2]])
TRUTH = graph("L1.a --> a, L1.b --> b, L1.c --> c, a --> b, L1.a --> L1.b, L1.b --> c")
INDEX = {"entity": "unit", "time": "year"}


def process(units, periods, seed=0, now=NOW, before=BEFORE, effects=0.0):
    rng, mixing = np.random.default_rng(seed), np.linalg.inv(np.eye(3) - now)
    own, state, rows = effects * rng.normal(size=(units, 3)), np.zeros((units, 3)), []
    for _ in range(periods + 50):
        state = (own + state @ before.T + rng.normal(size=(units, 3))) @ mixing.T
        rows.append(state)
    data = pd.DataFrame(np.stack(rows[50:], axis=1).reshape(-1, 3), columns=NAMES)
    return data.assign(unit=data.index // periods, year=1980 + data.index % periods)


def with_lags(data, lags=1):
    """Lags by joining on the unit and the year before."""
    for k in range(1, lags + 1):
        earlier = data[[*NAMES, "unit", "year"]].assign(year=data.year + k)
        earlier = earlier.rename(columns={name: f"L{k}_{name}" for name in NAMES})
        data = data.merge(earlier, "left", ["unit", "year"])
    return data.dropna()


@pytest.mark.parametrize("options", [{}, {"pc_star": True}, {"colliders": "conservative"}])
@pytest.mark.parametrize("search", [smc.PC, smc.SGS, smc.IG])
def test_the_structure_is_found_and_repeats(search, options):
    if search is smc.SGS and "pc_star" in options:
        options = {}
    res = search(process(1, 4000)[NAMES], lags=1).fit(0.001, **options)
    assert arrows(res.graph) == arrows(TRUTH)
    assert res.nobs == 3999
    assert res.conflicts.empty
    edges = res.edges.set_index(["source", "target"])
    assert edges.loc[("L1.a", "L1.b"), "orientation"] == "repeated"
    assert edges.loc[("L1.a", "L1.b"), "pvalue"] == edges.loc[("a", "b"), "pvalue"]
    assert edges.loc[("L1.b", "c"), "orientation"] == "time"
    assert len(res.sepsets) == len(list(res.sepsets)) == 7
    assert res.fit_statistics["df"] == 7
    assert res.fit_statistics["pvalue"] > 0.01
    assert "Lags" in str(res.summary())
    res.plot()


@settings(max_examples=25)
@given(seeds)
def test_no_search_points_backwards_or_differs_between_periods(seed):
    rng = np.random.default_rng(seed)
    sparse = rng.uniform(-0.4, 0.4, (2, 3, 3)) * rng.integers(2, size=(2, 3, 3))
    data = process(1, 150, seed, 2 * np.tril(sparse[0], -1), sparse[1] / 2)[NAMES]
    res = smc.PC(data, lags=2).fit(0.2)

    def node(name, lag):
        return f"L{lag}.{name}" if lag else name

    for u in NAMES:
        for v in NAMES:
            for gap in range(u == v, 3):
                marks = {res.graph.edge(node(u, k + gap), node(v, k)) for k in range(3 - gap)}
                assert len(marks) == 1
                assert not gap or marks <= {None, "-->"}
    res.get_prediction(do={"L2.a": 0.0}).summary()
    assert res.rerun(data[NAMES[::-1]]).graph == res.graph


def test_knowledge_is_about_one_period():
    data = process(1, 4000)[NAMES]
    order = smc.Knowledge(tiers=["c", "a", "b"])
    res = smc.WermuthLauritzen(data, knowledge=order, lags=1).fit(0.001)
    assert (arrows(res.graph), res.graph.kind) == (arrows(TRUTH), "dag")
    known = smc.Knowledge(exogenous=["a"], required=[("L1.a", "L1.c")], forbidden=[("L1.b", "c")])
    found = smc.PC(data, knowledge=known, lags=1).fit(0.001).graph
    assert (found.parents("a"), found.edge("a", "c")) == (("L1.a",), "-->")
    assert found.edge("L1.b", "c") is None
    with pytest.raises(ValueError, match=r"cannot be a cause of 'L1.b'"):
        smc.PC(data, knowledge=smc.Knowledge(required=[("a", "L1.b")]), lags=1).fit()


@settings(max_examples=15)
@given(seeds)
def test_lags_cross_no_entity_or_gap_in_any_row_order(seed):
    data = process(12, 12, seed).sample(frac=0.85, random_state=seed)
    data.loc[data.index[:4], "c"] = np.nan
    rows = with_lags(data, 2)
    ols = smf.ols("b ~ a + L2_b", rows).fit(cov_type="cluster", cov_kwds={"groups": rows.unit})
    model = smc.CausalModel(data, "b ~ a + L2.b; c ~~ c", lags=2, missing="drop", **INDEX)
    res = model.fit(cov_type="cluster", cov_kwds={"groups": data.unit.to_numpy()})
    effect = res.effect("L2.b", "b")
    assert res.nobs == len(rows)
    assert (effect.estimate, effect.bse) == pytest.approx((ols.params["L2_b"], ols.bse["L2_b"]))


@pytest.mark.parametrize(
    "times",
    [
        np.arange(40) * 5,
        1959 + np.arange(40) / 12,
        pd.date_range("2001-01-31", periods=40, freq="ME"),
        pd.date_range("2001-01-01", periods=40, freq="MS"),
        pd.date_range("2001-01-01", periods=40, freq="YS"),
        pd.date_range("2001-03-01", periods=40, freq="D", tz="Europe/Paris"),
        pd.date_range("2001-01-01", periods=40, freq="h"),
        pd.date_range("2001-01-01", periods=40, freq="W").date,
        pd.bdate_range("2001-01-01", periods=40),
        pd.period_range("2001Q1", periods=40, freq="Q"),
        pd.Categorical.from_codes(range(40), [f"wave {40 - i}" for i in range(40)], ordered=True),
    ],
)
def test_kinds_of_time(times):
    data = process(1, 40)[NAMES].assign(when=times).drop(20).iloc[::-1]
    assert smc.PC(data, lags=1, time="when").data.nobs == 37


def test_an_index_gives_entity_and_time():
    data = process(10, 10).drop(13).sample(frac=1, random_state=0)
    expected = smc.PC(data, lags=1, **INDEX).fit().edges
    pd.testing.assert_frame_equal(
        smc.PC(data.set_index(["unit", "year"]), lags=1).fit().edges, expected
    )
    series = process(1, 30)[NAMES].set_axis(pd.period_range("1990", periods=30, freq="Y"))
    assert smc.PC(series.drop(series.index[9]), lags=1).data.nobs == 27


def test_without_time_a_subset_or_a_missing_row_is_a_gap():
    data = process(3, 20).sort_values("year")
    data.loc[5, "a"] = np.nan
    model = smc.PC.from_formula("a ~ b", data, data.year != 1990, lags=1, entity="unit")
    assert model.data.nobs == 3 * 17 - 2


def test_formula_terms_and_categories_are_lagged():
    data = process(1, 500).assign(
        a=lambda d: np.exp(d.a), c=lambda d: pd.qcut(d.c, 3, labels=False)
    )
    model = smc.PC.from_formula("b ~ np.log(a) + C(c)", data, lags=1)
    assert model.data.labels[4:] == ["L1.b", "L1.np.log(a)", "L1.C(c)[T.1]", "L1.C(c)[T.2]"]
    assert "np.log(a) ~ L1.np.log(a)" in model.fit().fit_sem().params


def test_traits_and_trends_get_no_lags():
    data = process(200, 6).assign(trait=lambda d: d.unit % 5, age=lambda d: d.year - d.unit % 7)
    res = smc.PC(data.assign(c=data.c + data.trait), lags=1, **INDEX).fit(0.01)
    assert res.graph.nodes[3:] == ("trait", "age", "L1.a", "L1.b", "L1.c")
    assert res.graph.edge("trait", "c") == "-->"
    assert "not in the long run" in res.effect("trait", "c").reason
    with pytest.raises(ValueError, match="causes were not sought"):
        res.effect("c", "trait")


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_an_effect_through_the_past_is_the_impulse_response(cov_type):
    data = process(1, 500)
    res = smc.CausalModel(data, TRUTH, lags=1).fit(cov_type=cov_type)
    rows = with_lags(data)
    first, second = (smf.ols(f, rows).fit() for f in ("b ~ a + L1_b", "c ~ L1_b + L1_c"))
    effect = res.effect("L1.a", "c")
    assert effect.estimate == pytest.approx(first.params["a"] * second.params["L1_b"])
    errors = first.params["a"] * second.bse["L1_b"], first.bse["a"] * second.params["L1_b"]
    assert effect.bse == pytest.approx(np.hypot(*errors), rel=1e-9 if cov_type != "HC0" else 0.1)
    assert (effect.adjustment_set, effect.method) == (None, "repeated equations")
    assert res.effect("L1.a", "L1.b").estimate == pytest.approx(res.effect("a", "b").estimate)
    assert res.effect("b", "L1.a").estimate == 0


def test_a_repeated_equation_counts_once_in_the_error():
    data = process(1, 500)
    ols = smf.ols("a ~ L1_a", with_lags(data, 2)).fit()
    effect = smc.CausalModel(data, "a ~ L1.a", lags=2).fit().effect("L2.a", "a")
    slope = ols.params["L1_a"]
    assert (effect.estimate, effect.bse) == pytest.approx((slope**2, 2 * slope * ols.bse["L1_a"]))


def test_the_sem_is_conditional_on_the_past():
    data = process(1, 500)
    sem = smc.CausalModel(data, TRUTH, lags=1).fit().fit_sem()
    fits = [
        smf.ols(f, with_lags(data)).fit() for f in ("a ~ L1_a", "b ~ a + L1_b", "c ~ L1_b + L1_c")
    ]
    assert len(sem.params) == 8
    assert sem.llf == pytest.approx(sum(fit.llf for fit in fits))
    assert sem.params["b ~ L1.b"] == pytest.approx(fits[1].params["L1_b"], rel=1e-5)


def test_a_short_panel_with_unit_effects():
    data = process(3000, 7, effects=1.0).sample(frac=0.9, random_state=0)
    data[NAMES] += np.random.default_rng(1).normal(size=(7, 3))[data.year - 1980]
    res = smc.PC(data, lags=1, absorb=["unit", "year"], **INDEX).fit(0.001)
    assert arrows(res.graph) == arrows(TRUTH)
    sem = res.fit_sem()
    truth = pd.Series(
        {"a ~ L1.a": 0.5, "b ~ a": 0.6, "b ~ L1.b": 0.3, "c ~ L1.b": 0.4, "a ~~ a": 1}
    )
    assert ((sem.params[truth.index] - truth).abs() < 3 * sem.bse[truth.index]).all()
    assert sem.bse.max() < 0.02
    assert res.effect("L1.a", "a").bse == pytest.approx(sem.bse["a ~ L1.a"])
    assert "Nickell" in " ".join(res.summary().notes)
    assert pickle.loads(pickle.dumps(res)).predict(do={"a": 1}).notna().all()


@pytest.mark.parametrize(
    ("units", "periods", "fit"),
    [
        (150, 7, {}),
        (8, 40, {}),
        (60, 12, {"cov_type": "cluster", "cov_kwds": {"groups": ["unit", "year"]}}),
    ],
)
def test_corrected_estimates_are_centred_and_their_errors_right(units, periods, fit):
    found = []
    for seed in range(120):
        data = process(units, periods, seed, effects=1.0)
        res = smc.CausalModel(data, TRUTH, lags=1, absorb="unit", **INDEX).fit(**fit)
        found.append([(e.estimate, e.bse) for e in (res.effect("L1.a", "a"), res.effect("a", "b"))])
    estimates, errors = np.array(found).T
    spread = estimates.std(axis=1)
    assert (np.abs(estimates.mean(axis=1) - [0.5, 0.6]) < 0.35 * spread).all()
    np.testing.assert_allclose(errors.mean(axis=1), spread, rtol=0.2)


def test_period_effects_alone_need_no_correction():
    data = process(50, 8)
    ols = smf.ols("a ~ L1_a + C(year)", with_lags(data)).fit()
    found = smc.ci_test(data, "a", "L1.a", lags=1, absorb="year", **INDEX)
    assert found.statistic == pytest.approx(ols.tvalues["L1_a"] ** 2, rel=1e-8)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d[d.year < 1983], {"absorb": "unit"}, "too short to correct"),
        (
            lambda _: process(10, 8, 2, before=np.diag([0.2, 0.2, 1])),
            {"absorb": "unit"},
            "as persistent as 'c'",
        ),
        (lambda d: d, {"lags": 8}, "Only 0 rows"),
        (lambda d: d, {"lags": 1.5}, "whole number"),
        (lambda d: d, {"entity": None}, "repeat the time"),
        (lambda d: d, {"entity": None, "time": None, "absorb": "unit"}, "need entity"),
        (lambda d: d, {"freq_weights": "year"}, "not freq_weights"),
        (lambda d: d.astype({"year": str}), {}, "time must hold"),
        (lambda d: d.rename(columns={"b": "L1.a"}), {}, "named 'L1.a'"),
        (
            lambda d: d.assign(c=d.c.mask(d.c > 2)),
            {"absorb": "unit", "missing": "pairwise"},
            "drop",
        ),
    ],
)
def test_what_cannot_be_lagged(change, options, message):
    with pytest.raises(ValueError, match=message):
        smc.PC(change(process(40, 8)), **{"lags": 1, **INDEX, **options}).fit()


@pytest.fixture(scope="module")
def var():
    now = np.array([[0, 0, 0], [0, 0, 0], [0.7, -0.5, 0]])
    return VAR(process(1, 400, now=now)[NAMES] * [1, 100, 0.01]).fit(2)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3"])
def test_innovations_are_tested_as_if_every_lag_were_given(var, cov_type):
    present = var.endog[2:]
    fits = [
        sm.OLS(present[:, i], np.c_[present[:, [1 - i, 2]], var.endog_lagged]).fit(
            cov_type=cov_type
        )
        for i in (0, 1)
    ]
    found = smc.ci_test(var, "a", "b", "c", cov_type=cov_type)
    assert found.statistic == pytest.approx(min(fit.tvalues[0] ** 2 for fit in fits), rel=1e-8)


def test_from_var_to_svar(var):
    res = smc.PC(var).fit()
    assert res.svar_a().tolist() == [["1", "0", "0"], ["0", "1", "0"], ["E", "E", "1"]]
    svar, slopes = res.fit_svar(), res.fit_sem().params
    np.testing.assert_allclose(svar.A[2, :2], -slopes[["c ~ a", "c ~ b"]], rtol=1e-5)
    np.testing.assert_allclose(np.diag(svar.B)[:2] ** 2, np.diag(var.sigma_u)[:2])
    assert svar.irf(5).svar_irfs.shape == (6, 3, 3)
    scaled = var.model.data.orig_endog / [1, 100, 0.01]
    own = SVAR(scaled, "A", A=res.svar_a()).fit(maxlags=2)
    np.testing.assert_allclose(own.A[2, :2], svar.A[2, :2] * [100, 1e4], rtol=1e-3)


def test_an_undirected_edge_gives_no_one_svar():
    var = VAR(process(1, 400)[NAMES]).fit(1)
    res = smc.PC(var).fit(0.01)
    with pytest.raises(ValueError, match="do not direct a --- b"):
        res.svar_a()
    assert {res.fit_svar(dag).A_mask[1, 0] for dag in res.graph.dags()} == {True, False}
    with pytest.raises(ValueError, match="must direct the edges of this graph"):
        res.svar_a(graph("a --> c, b --> c"))
    with pytest.raises(ValueError, match="fitted VAR"):
        smc.CausalModel(var.resid, "b ~ a").fit().fit_svar()
    with pytest.raises(ValueError, match="take no subset, weights or lags"):
        smc.PC(var, lags=1)


def test_the_svar_is_in_the_order_of_the_var(var):
    expected = smc.PC(var).fit()
    for model in smc.CausalModel(var, "c ~ b + a"), smc.PC.from_formula("c ~ b + a", var):
        assert model.fit().svar_a().tolist() == expected.svar_a().tolist()
        np.testing.assert_allclose(model.fit().fit_svar().A, expected.fit_svar().A)


@pytest.mark.parametrize("growth", [-0.1, 0.1])
def test_the_correction_allows_variances_that_change_over_time(growth):
    rng = np.random.default_rng(0)
    own, path = rng.normal(size=8000), [np.zeros(8000)]
    for t in range(6):
        path.append(own + 0.6 * path[-1] + (1 + growth * t) * rng.normal(size=8000))
    data = pd.DataFrame({"y": np.array(path[1:]).T.ravel(), "unit": np.arange(48_000) // 6})
    res = smc.CausalModel(data, "y ~ L1.y", lags=1, absorb="unit", entity="unit").fit()
    assert res.effect("L1.y", "y").estimate == pytest.approx(0.6, abs=0.02)


def test_an_imprecise_correction_is_noted():
    data = process(545, 8, 1, before=np.diag([0.95, 0.2, 0.2]), effects=1.0)
    res = smc.PC(data, lags=1, absorb="unit", **INDEX).fit(0.01)
    assert "weak evidence" in res.effect("L1.a", "c").reason
    assert "weak evidence" in " ".join(res.summary().notes)


def test_panels_are_not_lagged_as_one_series():
    data = process(10, 10)
    with pytest.raises(ValueError, match="lags need entity"):
        smc.PC(data[NAMES], lags=1).fit(cov_type="cluster", cov_kwds={"groups": data.unit})
    with pytest.raises(ValueError, match="looks like a panel"):
        smc.PC(data.set_index("unit")[NAMES], lags=1)
    with pytest.raises(ValueError, match="Pass it as absorb"):
        smc.PC.from_formula("a ~ b + C(unit)", data, lags=1, **INDEX)
    assert smc.PC(data.set_index(["year", "unit"]), lags=1).data.nobs == 90


def test_seasons_get_no_lags_and_coded_quarters_a_warning():
    data = process(1, 200)[NAMES].assign(season=lambda d: (d.index % 4).astype(str))
    assert "L1.season" not in smc.PC(data, lags=1).fit().graph.nodes
    with pytest.warns(SpecificationWarning, match="100 of 198 rows"):
        smc.PC(data[NAMES], lags=2, time=19500 + data.index // 4 * 10 + data.index % 4)


@settings(max_examples=20)
@given(seeds)
def test_the_fitted_dag_repeats(seed):
    data = smc.simulate.linear_model(smc.simulate.random_dag(4, 2, rng=seed)).sample(200, rng=seed)
    found = smc.PC(data, lags=2).fit().fit_sem().graph
    for u in data:
        for v in data.columns.drop(u):
            assert (
                found.edge(u, v)
                == found.edge(f"L1.{u}", f"L1.{v}")
                == found.edge(f"L2.{u}", f"L2.{v}")
            )


def test_a_var_is_rerun_on_a_var_and_not_on_its_levels(var):
    res = smc.PC(var).fit()
    assert res.rerun(var).graph == res.graph
    with pytest.raises(TypeError, match="another fitted VAR"):
        res.rerun(var.model.data.orig_endog)
