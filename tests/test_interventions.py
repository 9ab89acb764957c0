from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from reference import (
    arrows,
    equivalent_dags,
    exact_counts,
    family_probability,
    graph,
    linear_data,
    mean_after,
    random_dag,
    seeds,
    slopes_in,
)

import sm_causal as smc


def partly_known(dag, rng):
    """A pattern with some true knowledge, and its members."""
    known = [edge for edge in sorted(arrows(dag)) if rng.random() < 0.15]
    pattern = dag.to_pattern().with_knowledge(smc.Knowledge(required=known))
    return pattern, [m for m in equivalent_dags(dag) if m.issuperset(known)]


def check(identified, estimate, bounds, values):
    assert bounds == pytest.approx((min(values), max(values)), abs=1e-8)
    assert identified == (np.ptp(values) < 1e-9)
    assert estimate == pytest.approx(values[0] if identified else np.nan, abs=1e-8, nan_ok=True)


@settings(max_examples=60)
@given(seeds)
def test_linear_answers_are_those_of_the_members_of_the_class(seed):
    dag, rng = random_dag(seed, 6), np.random.default_rng(seed)
    cov = smc.simulate.linear_model(dag, rng=seed).cov()
    pattern, members = partly_known(dag, rng)
    res = smc.CausalModel.from_cov(cov, 1000, pattern).fit()
    slopes = [slopes_in(member, cov) for member in members]
    totals = [np.linalg.inv(np.eye(len(cov)) - b) for b in slopes]
    for (i, x), (j, y) in permutations(enumerate(dag.nodes), 2):
        total, direct = res.effect(x, y), res.effect(x, y, kind="direct")
        check(total.identified, total.estimate, total.bounds, [t[i, j] for t in totals])
        check(direct.identified, direct.estimate, direct.bounds, [b.iloc[i, j] for b in slopes])
    for size in 1, 2, 3:
        do = {x: rng.normal() for x in rng.permutation(dag.nodes)[:size].tolist()}
        means = pd.DataFrame([mean_after(b, do) for b in slopes])
        for y, row in res.get_prediction(do=do).summary_frame().iterrows():
            check(row.identified, row["mean"], (row.lower_bound, row.upper_bound), means[y].values)


@pytest.mark.filterwarnings("ignore::sm_causal.SparseTableWarning")
@settings(max_examples=40)
@given(seeds)
def test_discrete_predictions_are_the_truncated_product(seed):
    dag, rng = random_dag(seed, 5), np.random.default_rng(seed)
    model = smc.simulate.discrete_model(dag, levels=2 + seed % 2, rng=seed)
    cells = exact_counts(model)
    do = {x: int(rng.integers(2)) for x in dag.nodes[: 1 + seed // 2 % 2]}
    weight = np.prod(
        [cells[v] == do[v] if v in do else family_probability(model, cells, v) for v in dag.nodes],
        0,
    )
    known = smc.CausalModel(cells, dag, freq_weights="count").fit().predict(do=do)
    pattern = smc.CausalModel(cells, dag.to_pattern(), freq_weights="count").fit()
    ranges = pattern.get_prediction(do=do).summary_frame()
    for y in dag.nodes:
        label, truth = f"{y}[1]" if seed % 2 else y, weight[cells[y] == 1].sum()
        assert known[label] == pytest.approx(truth)
        assert ranges.lower_bound[label] - 1e-9 <= truth <= ranges.upper_bound[label] + 1e-9
        assert not ranges.identified[label] or ranges["mean"][label] == pytest.approx(truth)


@pytest.mark.filterwarnings("ignore::sm_causal.MisfitWarning")
@settings(max_examples=60)
@given(seeds)
def test_ambiguous_triples_widen_the_range_to_every_member(seed):
    data = smc.simulate.linear_model(random_dag(seed, 6), rng=seed).sample(60, rng=seed)
    res = smc.PC(data).fit(0.2, colliders="conservative")
    members = [smc.CausalModel(data, dag).fit() for dag in res.graph.dags()][:30]
    for x, y in combinations(data.columns, 2):
        low, high = res.effect(x, y).bounds
        assert all(low - 1e-9 <= m.effect(x, y).estimate <= high + 1e-9 for m in members)


def test_the_books_examples():
    """Section 7.4: X - Y - Z predicts nothing of Y, and U - X -> Y <- Z does."""
    chain = smc.PC(linear_data("X --> Y, Y --> Z")).fit()
    effect = chain.effect("X", "Y")
    assert not effect.identified and 0 in effect.bounds and "X --- Y" in effect.reason
    assert np.isnan(chain.predict(do={"X": 1})["Y"])
    fork = smc.PC(linear_data("U --> X, X --> Y, Z --> Y")).fit()
    assert fork.predict(do={"X": 1}).isna().to_dict() == {
        "U": True,
        "X": False,
        "Y": False,
        "Z": False,
    }


def test_effect_and_prediction_equal_ols_on_the_adjustment_set():
    text = "z --> x, z --> y, x --> m, m --> y, w --> m, i --> x"
    data = linear_data(text, 300) + 5
    res = smc.CausalModel(data, graph(text)).fit()
    effect, ols = res.effect("x", "y"), smf.ols("y ~ x + z + w", data).fit()
    assert effect.adjustment_set == {"z", "w"}
    assert (effect.estimate, effect.bse) == pytest.approx((ols.params["x"], ols.bse["x"]))
    assert effect.conf_int(0.1) == pytest.approx(tuple(ols.conf_int(0.1).loc["x"]))
    assert res.effect("x", "y", values=(4, 6)).estimate == pytest.approx(2 * effect.estimate)
    assert res.predict(do={"x": 6})["y"] == pytest.approx(ols.predict(data.assign(x=6)).mean())
    alone = smf.ols("x ~ 1", data).fit(), smf.ols("m ~ x + w", data).fit()
    frame = res.get_prediction(do={"m": 6}).summary_frame()
    assert frame.loc["x", "mean_se"] == pytest.approx(alone[0].bse.item())
    expected = (
        alone[1].get_prediction(pd.DataFrame({"x": [6], "w": [4]})).summary_frame().iloc[0, :4]
    )
    frame = res.get_prediction(do={"x": 6, "w": 4}).summary_frame()
    np.testing.assert_allclose(frame.loc["m"].iloc[:4].astype(float), expected)


def test_no_set_empty_set_and_no_path_are_distinct():
    data = linear_data("x --> y")
    res = smc.CausalModel(data, [("x", "y")]).fit()
    forward, backward = res.effect("x", "y"), res.effect("y", "x")
    unknown = smc.PC(data).fit().effect("x", "y")
    assert [e.adjustment_set for e in (forward, backward, unknown)] == [set(), None, None]
    assert len({e.reason for e in (forward, backward, unknown)}) == 3
    assert (backward.identified, backward.estimate) == (True, 0)
    assert sorted(unknown.alternatives["estimate"]) == sorted([0, forward.estimate])
    assert unknown.conf_int() == (min(0, forward.conf_int()[0]), max(0, forward.conf_int()[1]))


@pytest.mark.parametrize("discrete", [False, True])
def test_standard_errors_match_the_spread_over_samples(discrete):
    """No adjustment set exists here, because b responds to m."""
    g = graph("z --> a, a --> m, m --> b, m --> y, b --> y, z --> y")
    model = smc.simulate.linear_model(g, rng=2)
    if discrete:
        model = smc.simulate.discrete_model(g, concentration=4, rng=2)
    rows = []
    for seed in range(300):
        res = smc.CausalModel(model.sample(1500, rng=seed), g).fit()
        joint, direct = res.get_prediction(do={"a": 1, "b": 0}), res.effect("m", "y", kind="direct")
        total = res.effect("a", "y", values=(0, 1))
        rows.append([joint.predicted_mean["y"], joint.se_mean["y"], total.estimate, total.bse])
        rows[-1] += np.ravel([direct.estimate, direct.bse]).tolist()
    rows = np.array(rows)
    np.testing.assert_allclose(rows[:, 1::2].mean(axis=0), rows[:, ::2].std(axis=0), rtol=0.13)


def test_formula_terms_set_the_scale(engine):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(1, 9, 500), "z": rng.uniform(1, 5, 500)})
    data["y"] = np.exp(data.x - 0.1 * data.x**2 + np.log(data.z) + rng.normal(size=500))
    formula = "np.log(y) ~ x + I(x**2) + np.log(z)"
    res = smc.CausalModel.from_formula(formula, data, graph="y ~ x + z").fit()
    ols = smf.ols(formula, data).fit()
    slope = ols.t_test([0, 1, 2 * data.x.mean(), 0])
    effect = res.effect("x", "y")
    assert (effect.estimate, effect.bse) == pytest.approx((slope.effect[0], slope.sd.item()), 1e-5)
    assert res.effect("z", "y").estimate == pytest.approx(ols.params["np.log(z)"])
    at = [ols.predict(data.assign(x=x, z=2.0)).mean() for x in (3.0, 7.0)]
    assert res.effect("x", "y", values=(3, 7)).estimate == pytest.approx(at[1] - at[0])
    assert res.predict(do={"x": 7, "z": 2}).tolist() == pytest.approx([at[1], 7, np.log(2)])
    with pytest.raises(ValueError, match=r"np\.log"):
        res.predict(do={"z": -1})
    with pytest.warns(smc.ExtrapolationWarning, match="'x' is set to 20"):
        res.predict(do={"x": 20})


@pytest.mark.parametrize("term", ["bs(x, df=5)", "standardize(x)"])
def test_stateful_terms_keep_their_state(engine, term):
    data = linear_data("x --> y", 300)
    res = smc.CausalModel.from_formula(f"y ~ {term}", data, graph="y ~ x").fit()
    expected = smf.ols(f"y ~ {term}", data).fit().predict(pd.DataFrame({"x": [0.5]})).item()
    assert res.predict(do={"x": 0.5})["y"] == pytest.approx(expected)


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x / x.max())", "x.shift(1)", "x.rank()"])
def test_a_term_that_depends_on_other_rows_cannot_be_set(engine, term):
    res = smc.CausalModel.from_formula(f"y ~ {term}", linear_data("x --> y"), graph="y ~ x").fit()
    with pytest.raises(ValueError, match=r"other rows|Cannot compute"):
        res.predict(do={"x": 0.5})


def test_categorical_treatments_and_outcomes():
    data = linear_data("x --> y, x --> w", 900)
    data = data.assign(x=pd.qcut(data.x, 3, labels=list("abc")), w=pd.qcut(data.w, 3, list("lmh")))
    shares = pd.crosstab(data.x, data.w, normalize="index")
    for model in "y ~ x; w ~ x", "w ~ x":
        res = smc.CausalModel(data, model).fit()
        expected = (shares - shares.loc["a"]).iloc[1:].stack()
        assert res.effect("x", "w").estimate.to_dict() == pytest.approx(expected.to_dict())
        means = res.predict(do={"x": "c"})
        np.testing.assert_allclose(means[["w[l]", "w[m]", "w[h]"]], shares.loc["c"])
        assert "P(w = h)" in res.effect("x", "w").summary().as_text()
    with pytest.raises(ValueError, match="levels are 'a', 'b', 'c'"):
        res.predict(do={"x": "d"})


def test_cells_that_never_occur_give_a_range():
    cells = [
        (0, 0, 0, 30),
        (0, 0, 1, 10),
        (0, 1, 0, 10),
        (0, 1, 1, 30),
        (1, 0, 0, 5),
        (1, 0, 1, 15),
    ]
    table = pd.DataFrame(cells, columns=["z", "x", "y", "n"])
    res = smc.CausalModel(table, "y ~ x + z; x ~ z", freq_weights="n").fit(test="g2")
    row = res.get_prediction(do={"x": 1}).summary_frame().loc["y"]
    assert not row.identified
    assert (row.lower_bound, row.upper_bound) == pytest.approx((0.8 * 0.75, 0.8 * 0.75 + 0.2))
    assert "never occur" in res.effect("x", "y").reason
    assert res.fit_sem().tables["y"].loc[1, 1].isna().all()


def test_a_long_discrete_chain_needs_no_joint_table():
    g = smc.Graph.from_edges((i, i + 1) for i in range(80))
    model = smc.simulate.discrete_model(g, concentration=0.5)
    data = model.sample(3000)
    fit = smc.CausalModel(data.loc[:, data.nunique() > 1], g).fit()
    expected = np.linalg.multi_dot([fit.fit_sem().tables[v].to_numpy() for v in range(76, 81)])
    assert fit.predict(do={75: 1})[80] == pytest.approx(expected[1, 1])


def test_a_huge_class_is_not_listed():
    tree = smc.Graph.from_edges([(0, "---", i) for i in range(1, 150)])
    cov = smc.simulate.linear_model(smc.Graph.from_edges((0, i) for i in range(1, 150))).cov()
    frame = (
        smc.CausalModel.from_cov(cov, 1000, tree).fit().get_prediction(do={0: 1}).summary_frame()
    )
    assert frame["identified"].sum() == 1
    clique = smc.Graph.from_edges((u, "---", v) for u, v in combinations(range(25), 2))
    with pytest.raises(smc.TooLargeError, match="Knowledge"):
        smc.CausalModel.from_cov(cov, 1000, clique).fit().effect(0, 1)


def test_an_oracle_identifies_but_does_not_estimate():
    res = smc.PC.from_oracle(graph("a --> c, b --> c")).fit()
    assert res.effect("a", "c").identified and np.isnan(res.effect("a", "c").estimate)
    with pytest.raises(ValueError, match="needs data"):
        res.predict(do={"a": 1})


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda res: res.effect("x", "x"), ValueError, "both 'x'"),
        (lambda res: res.effect("x", "z"), KeyError, "'z'"),
        (lambda res: res.effect("x", "y", kind="indirect"), ValueError, "kind"),
        (lambda res: res.effect("x", "y", values=3), ValueError, "pair"),
        (lambda res: res.effect("x", "y").conf_int(95), ValueError, "alpha"),
        (lambda res: res.predict(do=["x"]), TypeError, "do must map"),
        (lambda res: res.predict(do={"x": np.nan}), ValueError, "finite number"),
        (lambda res: res.predict(do={"x": "high"}), ValueError, "finite number"),
    ],
)
def test_bad_questions(ask, error, message):
    with pytest.raises(error, match=message):
        ask(smc.PC(linear_data("x --> y")).fit())


@pytest.mark.parametrize("term", ["I(x >= 4)", "np.where(x > 0, 1, 0)", "np.sqrt(x)"])
def test_a_jump_has_no_effect_per_unit(engine, term):
    data = linear_data("x --> y").assign(x=np.arange(2000) % 9)
    formula = f"y ~ x + {term}"
    res = smc.CausalModel.from_formula(formula, data, graph="y ~ x").fit()
    with pytest.raises(ValueError, match="Give values"):
        res.effect("x", "y")
    ends = smf.ols(formula, data).fit().predict(pd.DataFrame({"x": [0, 5]}))
    assert res.effect("x", "y", values=(0, 5)).estimate == pytest.approx(ends[1] - ends[0])


@pytest.mark.parametrize("term", ["I(x > 0.5)", "C(np.floor(x / 4))", "pd.cut(x, [-9, 0.5, 9])"])
def test_a_coarsened_variable_is_set_in_the_datas_units(engine, term):
    data = linear_data("x --> y")
    res = smc.CausalModel.from_formula(f"y ~ {term}", data, graph="y ~ x").fit()
    ends = smf.ols(f"y ~ {term}", data).fit().predict(pd.DataFrame({"x": [-1.0, 1.0]}))
    assert res.predict(do={"x": 1})["y"] == pytest.approx(ends[1])
    assert res.effect("x", "y", values=(-1, 1)).estimate == pytest.approx(ends[1] - ends[0])
    if term[0] != "I":
        with pytest.raises(ValueError, match="Cannot compute"):
            res.predict(do={"x": 99})


def test_a_zero_that_the_data_contradict_says_so():
    """The direct effect of x cancels its confounding, so x and y are uncorrelated."""
    rng = np.random.default_rng(0)
    z, noise, error = rng.normal(size=(3, 3000))
    data = pd.DataFrame({"z": z, "x": noise - z, "y": 2 * z + (noise - z) + error})
    res = smc.PC(data, knowledge=smc.Knowledge(tiers=["z", "x", "y"])).fit()
    for kind in "total", "direct":
        with pytest.warns(smc.MisfitWarning, match="dependent given z"):
            effect = res.effect("x", "y", kind=kind)
        assert "contradict" in effect.reason and "fit rejects" in effect.reason
    assert "fit rejects" in " ".join(res.get_prediction(do={"x": 0}).summary().notes)


def test_arrows_that_the_search_drew_out_of_the_outcome_are_pointed_out():
    res = smc.PC.from_formula("y ~ x + z", linear_data("y --> x, z --> x")).fit()
    assert "not knowledge, direct y --> x" in res.effect("x", "y").reason
    assert "outcome a cause of x" in " ".join(res.summary().notes)


@pytest.mark.filterwarnings("ignore::sm_causal.SparseTableWarning")
@pytest.mark.parametrize("colliders", ["max-p", "conservative"])
def test_ambiguous_triples_widen_the_range_for_tables_too(colliders):
    checked = 0
    for seed in 28, 804, *range(40):
        dag = smc.simulate.random_dag(6, 2.6, rng=seed)
        data = smc.simulate.discrete_model(dag, rng=seed).sample(5000, rng=seed)
        if data.nunique().min() < 2:
            continue
        res = smc.PC(data).fit(colliders=colliders)
        if not res.graph.ambiguous:
            continue
        members = [smc.CausalModel(data, member).fit() for member in res.graph.dags()]
        for do in {"x4": 1}, {"x1": 0, "x2": 1}:
            frames = [m.get_prediction(do=do).summary_frame() for m in members]
            found = res.get_prediction(do=do).summary_frame()
            lows, highs = ([f[end] for f in frames] for end in ("lower_bound", "upper_bound"))
            np.testing.assert_allclose(found.lower_bound, np.min(lows, axis=0), atol=1e-3)
            np.testing.assert_allclose(found.upper_bound, np.max(highs, axis=0), atol=1e-3)
            checked += 1
    assert checked


def test_a_cell_with_one_row_is_not_known_exactly():
    z = np.arange(2000) < 1000
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"z": z, "x": z & (rng.random(2000) < 0.5), "y": rng.random(2000) < 0.5})
    data.loc[1999, "x"] = True
    low, high = smc.CausalModel(data, "y ~ x + z; x ~ z").fit().effect("x", "y").conf_int()
    assert low.item() < 0 < high.item()


def test_one_outcome_with_too_many_cases_does_not_spoil_a_prediction():
    edges = [(u, "---", v) for u, v in combinations(range(15), 2)] + [(15, "-->", 16)]
    res = smc.CausalModel.from_cov(pd.DataFrame(np.eye(17) + 1), 99, edges).fit()
    prediction = res.get_prediction(do={0: 1, 15: 1})
    assert prediction.predicted_mean[16] == pytest.approx(0.5)
    assert prediction.summary_frame().loc[1, "upper_bound"] == np.inf
    assert "Knowledge" in prediction.reasons[1]


@pytest.mark.parametrize(("kinds", "test"), [(None, "g2"), ({"x": "categorical"}, "auto")])
def test_a_transformed_number_read_as_categories_is_set_in_the_datas_units(engine, kinds, test):
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=900)
    data = pd.DataFrame({"x": x, "y": rng.random(900) < 0.2 + 0.3 * x})
    model = smc.CausalModel.from_formula("y ~ I(x + 1)", data, graph="y ~ x", kinds=kinds)
    assert model.fit(test=test).predict(do={"x": 2})["y"] == pytest.approx(data.y[x == 2].mean())


def test_members_that_happen_to_agree_give_the_largest_standard_error():
    data = linear_data("x --> y")
    do = {"x": data.x.mean()}
    errors = [
        smc.CausalModel(data, [edge]).fit().get_prediction(do=do).se_mean["y"]
        for edge in [("x", "y"), ("y", "x")]
    ]
    for name in "a", "z":
        res = smc.PC(data.rename(columns={"y": name})).fit()
        assert res.get_prediction(do=do).se_mean[name] == pytest.approx(max(errors))
