import os
import subprocess
import sys
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import (
    arrows,
    digraph,
    equivalent_dags,
    graph,
    linear_data,
    members_by_definition,
    pattern_of,
    random_dag,
    seeds,
    skeleton,
)

import sm_causal as smc

pytestmark = pytest.mark.filterwarnings("ignore::sm_causal.SparseTableWarning")

SEARCHES = [
    (smc.PC, {}),
    (smc.PC, {"pc_star": True}),
    (smc.PC, {"colliders": "conservative"}),
    (smc.SGS, {}),
    (smc.IG, {}),
]
searches = st.sampled_from(SEARCHES)


def noisy_data(seed, nobs=80, most=8):
    return smc.simulate.linear_model(random_dag(seed, most), rng=seed).sample(nobs, rng=seed)


def random_knowledge(nodes, rng):
    """Consistent in itself, and true of nothing in particular."""
    order = rng.permutation(nodes).tolist()
    forward = [pair for pair in combinations(order, 2) if rng.random() < 0.5]
    return smc.Knowledge(
        tiers=[order[:1], order[1:3]],
        required=forward[::6],
        nonadjacent=forward[1::6],
        forbidden=forward[2::6] + forward[3::6] + [pair[::-1] for pair in forward[4::6]],
        exogenous=order[: rng.integers(2)],
    )


def test_each_search_finds_the_true_pattern_of_1000_dags():
    for seed in range(1000):
        dag = random_dag(seed, 8)
        truth = pattern_of(equivalent_dags(dag), dag.nodes)
        for search, options in SEARCHES:
            res = search.from_oracle(dag).fit(**options)
            assert res.graph == truth, (seed, search, options)
            assert res.conflicts.empty
        order = smc.Knowledge(tiers=list(nx.topological_sort(digraph(dag))))
        found = smc.WermuthLauritzen.from_oracle(dag, knowledge=order).fit().graph
        assert (found, found.kind) == (dag, "dag")


def test_pc_finds_a_large_true_pattern():
    dag = smc.simulate.random_dag(60, 2.5, rng=3)
    assert smc.PC.from_oracle(dag).fit().graph == dag.to_pattern()


@given(seeds, searches)
def test_true_knowledge_gives_the_members_that_agree_with_it(seed, search):
    dag, rng = random_dag(seed), np.random.default_rng(seed)
    order = list(nx.topological_sort(digraph(dag)))
    early, late = order[:2], order[-2:] if len(order) > 3 else order[-1:]
    known = [edge for edge in sorted(arrows(dag)) if rng.random() < 0.2]
    absent = [pair for pair in combinations(order, 2) if not dag.edge(*pair)]
    knowledge = smc.Knowledge([early, late], required=known, nonadjacent=absent[::2])
    members = [
        m
        for m in equivalent_dags(dag)
        if m.issuperset(known) and not any(u in late and v in early for u, v in m)
    ]
    res = search[0].from_oracle(dag, knowledge=knowledge).fit(**search[1])
    assert res.graph == pattern_of(members, dag.nodes)
    assert res.conflicts.empty
    assert all(dag.is_separated(*pair, given) for pair, given in res.sepsets.items())


@given(seeds)
def test_skeleton_equals_a_plain_stable_pc(seed):
    data = noisy_data(seed)
    corr, nodes = data.corr().to_numpy(), range(data.shape[1])

    def independent(*at):
        precision = np.linalg.inv(corr[np.ix_(at, at)])
        r = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
        return abs(np.arctanh(r)) * np.sqrt(len(data) - len(at) - 1) < 1.959963984540054

    edges = nx.complete_graph(nodes)
    for depth in nodes:
        frozen = edges.copy()
        for x, y in nx.DiGraph(frozen).edges:
            if any(independent(x, y, *s) for s in combinations(set(frozen[x]) - {y}, depth)):
                edges.remove_edges_from([(x, y)])
    expected = {frozenset(data.columns[list(edge)]) for edge in edges.edges}
    assert skeleton(smc.PC(data).fit().graph) == expected


@settings(max_examples=300)
@given(seeds, searches, st.sampled_from(["linear", "discrete", "mixed"]), st.booleans())
def test_order_names_and_units_change_nothing(seed, search, kind, informed):
    rng = np.random.default_rng(seed)
    data = noisy_data(seed, 400 if kind == "discrete" else 80)
    for name in {"linear": [], "discrete": data.columns, "mixed": data.columns[:2]}[kind]:
        data[name] = pd.qcut(data[name], 3, labels=list("lmh"))
    knowledge = random_knowledge(data.columns, rng) if informed else smc.Knowledge()
    res = search[0](data, knowledge=knowledge).fit(0.2, **search[1])

    new = dict(zip(data, (f"n{i}" for i in rng.permutation(data.shape[1])), strict=True))
    other = data[rng.permutation(data.columns)].rename(columns=new)
    for name in other.select_dtypes("number"):
        other[name] = (other[name] + rng.normal()) * rng.choice([-1, 1]) * 10 ** rng.uniform(-8, 8)
    fields = ("tiers", "required", "forbidden", "nonadjacent")
    renamed = {f: [[new[v] for v in group] for group in getattr(knowledge, f)] for f in fields}
    knowledge = smc.Knowledge(**renamed, exogenous=[new[v] for v in knowledge.exogenous])
    again = search[0](other, knowledge=knowledge).fit(0.2, **search[1])

    back = again.graph.in_order([new[name] for name in data])
    assert back.edges == tuple((new[u], mark, new[v]) for u, mark, v in res.graph.edges)
    assert back.ambiguous == tuple(tuple(new[v] for v in t) for t in res.graph.ambiguous)
    assert len(again.conflicts) == len(res.conflicts)
    for (x, y), separating in res.sepsets.items():
        assert again.sepsets[new[x], new[y]] == {new[v] for v in separating}
    assert again.fit_statistics["chi2"] == pytest.approx(res.fit_statistics["chi2"], abs=1e-6)


@given(seeds)
def test_wermuth_lauritzen_is_regression_on_all_earlier_variables_in_any_units(seed):
    data, rng = noisy_data(seed), np.random.default_rng(seed)
    order, expected = list(data), set()
    for k in range(1, len(order)):
        ols = sm.OLS(data[order[k]], sm.add_constant(data[order[:k]])).fit()
        r = ols.tvalues[order[:k]] / np.hypot(ols.tvalues[order[:k]], np.sqrt(ols.df_resid))
        z = np.arctanh(r.abs()) * np.sqrt(len(data) - k - 2)
        expected |= {(cause, order[k]) for cause in z.index[z > 1.959963984540054]}
    other = data[rng.permutation(order)] * 10 ** rng.uniform(-8, 8, len(order))
    res = smc.WermuthLauritzen(other, knowledge=smc.Knowledge(tiers=order)).fit()
    assert arrows(res.graph) == expected


@settings(max_examples=300)
@given(seeds, searches)
def test_arbitrary_decisions_give_a_class_that_obeys_the_knowledge(seed, search):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(20, 6)), columns=list("abcdef"))
    knowledge = random_knowledge(data.columns, rng) if seed % 2 else smc.Knowledge()

    def coin(data, x, y, given):
        question = np.random.default_rng([seed, *map(ord, [x, y, *given])])
        return question.choice([0.0, 0.5, 0.9], p=[0.9, 0.05, 0.05])

    g = search[0](data, knowledge=knowledge).fit(test=coin, **search[1]).graph
    assert g == search[0](data.iloc[:, ::-1], knowledge=knowledge).fit(test=coin, **search[1]).graph
    members = members_by_definition(g)
    assert {arrows(dag) for dag in g.dags()} == members
    assert g.count_dags() == len(members) > 0
    tier = {v: t for t, names in enumerate(knowledge.tiers) for v in names}
    apart = {*knowledge.nonadjacent, *(pair[::-1] for pair in knowledge.nonadjacent)}
    for member in members:
        assert member.issuperset(knowledge.required)
        assert member.isdisjoint({*knowledge.forbidden, *apart})
        assert not any(v in knowledge.exogenous for _, v in member)
        assert all(tier[u] <= tier[v] for u, v in member if u in tier and v in tier)


@pytest.mark.parametrize("search", [smc.PC, smc.SGS, smc.IG, smc.WermuthLauritzen])
def test_nothing_later_than_both_ends_is_conditioned_on(search):
    asked = []
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 5)), columns=list("dbeac"))
    model = search(data, knowledge=smc.Knowledge(tiers=list("abcde")))
    model.fit(test=lambda data, x, y, given: asked.append((max(x, y), given)) or 0.0)
    assert any(given for _, given in asked)
    assert all(v < last for last, given in asked for v in given)


def by_table(pvalues):
    """A test with these p-values for questions such as "ac|b", and 0 for all others."""
    return lambda data, x, y, given: pvalues.get(f"{x}{y}|{''.join(given)}", 0.0)


def columns(names):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(20, len(names))), columns=list(names))


@pytest.mark.parametrize(
    ("alone", "with_b", "expected"),
    [(0.9, 0.2, "a --> b, c --> b"), (0.2, 0.9, "a --- b, b --- c")],
)
def test_the_largest_p_value_decides_a_collider(alone, with_b, expected):
    test = by_table({"ac|": alone, "ac|b": with_b})
    res = smc.PC(columns("abc")).fit(test=test)
    assert res.graph == graph(expected)
    assert res.sepsets["a", "c"] == ({"b"} if with_b > alone else set())
    cautious = smc.PC(columns("abc")).fit(test=test, colliders="conservative").graph
    assert (arrows(cautious), cautious.ambiguous) == (set(), (("a", "b", "c"),))
    assert cautious.count_dags() == 4
    assert not cautious.is_separated("a", "c", ["b"])


def test_the_better_supported_collider_wins_and_ties_leave_both_open():
    def search(ac, bd):
        return smc.PC(columns("abcd")).fit(test=by_table({"ac|": ac, "bd|": bd, "ad|": 0.5}))

    res = search(0.9, 0.3)
    assert res.graph == graph("a --> b, c --> b, c --- d")
    assert res.conflicts[["kind", "nodes"]].values.tolist() == [["collider", ("b", "c", "d")]]
    assert "conflict" in res.effect("c", "b").reason
    tied = search(0.5, 0.5)
    assert (arrows(tied.graph), len(tied.conflicts)) == (set(), 2)


def test_bans_that_force_a_cycle_remove_its_weakest_edge():
    knowledge = smc.Knowledge(forbidden=[("b", "a"), ("c", "b"), ("a", "c")])
    res = smc.PC(columns("abc"), knowledge=knowledge).fit(test=by_table({"ac|": 0.04}))
    assert res.graph == graph("a --> b, b --> c")
    assert "cycle" in res.conflicts["detail"].sum()
    assert ("a", "c") not in res.sepsets


def test_pc_star_conditions_only_on_paths():
    test = by_table({"ad|": 1, "bd|": 1, "cd|a": 1, "ab|d": 1, "ac|": 1})
    assert smc.PC(columns("abcd")).fit(test=test).graph.edge("a", "b")
    test = by_table({"bd|": 1, "cd|": 1, "ab|d": 1})
    assert not smc.PC(columns("abcd")).fit(test=test).graph.edge("a", "b")
    assert smc.PC(columns("abcd")).fit(test=test, pc_star=True).graph.edge("a", "b")


def test_strongest_neighbours_are_tried_first():
    pvalues = {"ab|": 1e-3, "ac|": 1e-4, "ad|": 1e-9, "ae|": 1e-5, "ab|d": 0.5}
    pvalues |= {f"b{v}|": 0.5 for v in "cde"}
    asked = []

    def test(data, x, y, given):
        asked.extend(given * (x + y == "ab"))
        return by_table(pvalues)(data, x, y, given)

    smc.PC(columns("abcde")).fit(test=test, max_depth=1)
    assert asked[0] == "d"


def test_max_depth_is_reported_when_it_cuts_the_search_short():
    diamond = graph("a --> b, a --> c, b --> d, c --> d")
    res = smc.PC.from_oracle(diamond).fit(max_depth=1)
    assert res.graph.edge("a", "d")
    assert "were not tried" in res.summary().as_text()
    assert "were not tried" not in smc.PC.from_oracle(diamond).fit(max_depth=2).summary().as_text()


def test_an_oracle_hides_latent_nodes_and_conditions_on_selection():
    g = graph("L --> a, L --> b, b --> s, c --> s")
    found = smc.PC.from_oracle(g, latent=["L"], selection=["s"]).fit().graph
    assert found == graph("a --- b, b --- c")


def test_a_hub_does_not_make_the_search_exponential():
    star = smc.Graph.from_edges([(f"x{i}", "y") for i in range(40)])
    cov = smc.simulate.linear_model(star).cov()
    res = smc.PC.from_cov(cov, 10**6).fit()
    assert res.graph == star
    assert res.n_tests < 10**6


def test_hopeless_searches_are_refused():
    cov = pd.DataFrame(np.eye(40) + 1)
    with pytest.raises(smc.TooLargeError, match="max_depth"):
        smc.PC.from_cov(cov, 10**7).fit()
    with pytest.raises(smc.TooLargeError, match="Use PC"):
        smc.SGS.from_cov(cov, 10**7).fit()
    assert len(smc.PC.from_cov(cov, 10**7).fit(max_depth=2).graph.edges) == 780


def test_default_alpha_keeps_wide_data_clean():
    dag = smc.simulate.random_dag(2000, 2, rng=5)
    res = smc.PC(smc.simulate.linear_model(dag, rng=5).sample(1000, rng=5)).fit()
    errors = smc.compare_graphs(res.graph, dag)
    assert errors["edge_precision"] >= 0.95
    assert errors["edge_omission"] < 0.15
    assert smc.PC(np.random.default_rng(0).normal(size=(50, 20))).fit().alpha == 0.05


def test_workers_and_progress_change_nothing(capsys):
    data = smc.simulate.linear_model(smc.simulate.random_dag(250, 3)).sample(500)
    res = smc.PC(data).fit(n_jobs=2, progress=True)
    pd.testing.assert_frame_equal(res.edges, smc.PC(data).fit().edges)
    assert "tests" in capsys.readouterr().err


def test_the_hash_seed_changes_nothing():
    code = (
        "import sm_causal as s; m = s.simulate.linear_model(s.simulate.random_dag(12, 3)); "
        "r = s.PC(m.sample(90)).fit(); print(r.summary(), r.get_prediction(do={'x1': 0}).summary())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("search", "options", "message"),
    [
        (smc.PC, {"alpha": 5}, "alpha must be"),
        (smc.PC, {"max_depth": -1}, "max_depth must be"),
        (smc.PC, {"colliders": "majority"}, "colliders must be"),
        (smc.PC, {"cov_type": "cluster"}, "cov_type"),
        (smc.SGS, {"pc_star": True}, "PC can"),
        (smc.IG, {"max_depth": 0}, "Use PC"),
        (smc.WermuthLauritzen, {}, "PC needs no order"),
    ],
)
def test_bad_options(search, options, message):
    with pytest.raises(ValueError, match=message):
        search(linear_data("a --> b, b --> c")).fit(**options)


def test_knowledge_about_an_unknown_variable():
    with pytest.raises(KeyError, match=r"'A'.*Did you mean 'a'"):
        smc.PC(linear_data("a --> b"), knowledge=smc.Knowledge(exogenous=["A"]))


def test_max_depth_is_reported_for_a_banned_pair_too():
    diamond = graph("a --> b, a --> c, b --> d, c --> d")
    model = smc.PC.from_oracle(diamond, knowledge=smc.Knowledge(nonadjacent=[("a", "d")]))
    assert "were not tried" in model.fit(max_depth=1).summary().as_text()


def test_a_few_causes_of_many_variables():
    factors, assets = [f"f{i}" for i in range(4)], [f"a{i}" for i in range(35)]
    dag = smc.Graph.from_edges((f, a) for f in factors for a in assets)
    cov = smc.simulate.linear_model(dag).cov()
    assert smc.PC.from_cov(cov, 1e24, knowledge=smc.Knowledge([factors, assets])).fit().graph == dag


def test_a_graph_too_dense_to_direct_is_refused():
    with pytest.raises(smc.TooLargeError, match="too dense"):
        smc.PC.from_cov(np.eye(400) + 1, 1000).fit(max_depth=0)


def test_a_single_tier_is_pointed_out():
    with pytest.warns(UserWarning, match="constrains nothing"):
        smc.PC(linear_data("a --> b"), knowledge=smc.Knowledge(tiers=[["b"]]))


@settings(max_examples=40)
@given(seeds)
def test_separation_with_ambiguous_triples_holds_in_every_member(seed):
    g = smc.PC(noisy_data(seed, 60, 6)).fit(0.2, colliders="conservative").graph
    members, rng = [digraph(dag) for dag in g.dags()], np.random.default_rng(seed)
    for size in 0, 0, 1, 1, 2:
        x, y, *rest = rng.permutation(g.nodes).tolist()
        expected = all(nx.is_d_separator(m, x, y, set(rest[:size])) for m in members)
        assert g.is_separated(x, y, rest[:size]) == expected
