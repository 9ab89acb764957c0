import pickle
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.iolib.summary
from hypothesis import given, settings
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Polygon
from reference import graph, linear_data, seeds

import sm_causal as smc

TRUTH = "a --> c, b --> c, c --> d, e --> a"


@pytest.fixture
def data():
    return linear_data(TRUTH, seed=1)


def test_edges_show_the_weakest_test_and_the_basis_of_each_mark(data):
    res = smc.PC(data, knowledge=smc.Knowledge(required=[("b", "c")])).fit()
    basis = {(u, v): why for u, v, why in res.edges[["source", "target", "orientation"]].values}
    assert basis == {
        ("a", "c"): "collider",
        ("b", "c"): "knowledge",
        ("c", "d"): "implied",
        ("a", "e"): "undetermined",
    }
    for edge in res.edges.itertuples():
        test = smc.ci_test(data, edge.source, edge.target, edge.given)
        assert (edge.statistic, edge.pvalue) == pytest.approx((test.statistic, test.pvalue))
        for end in edge.source, edge.target:
            others = set(res.graph.adjacent(end)) - {edge.source, edge.target}
            rival = smc.ci_test(data, edge.source, edge.target, others)
            assert abs(edge.statistic) <= abs(rival.statistic) + 1e-9


@pytest.mark.parametrize("search", [smc.PC, smc.SGS, smc.IG])
def test_every_absent_edge_has_a_set_that_separates_it(data, search):
    res = search(data).fit()
    assert len(res.sepsets) == len(list(res.sepsets)) == 10 - len(res.edges)
    for row in res.sepsets.to_frame().itertuples():
        assert res.sepsets[row.y, row.x] == res.sepsets[frozenset([row.x, row.y])] == set(row.given)
        assert smc.ci_test(data, row.x, row.y, row.given).pvalue == pytest.approx(row.pvalue)
        assert row.pvalue > 0.05
    assert ("a", "c") not in res.sepsets


def test_the_users_graph_has_the_same_tables(data):
    g = graph(TRUTH)
    res = smc.CausalModel(data.assign(unused="x"), g).fit()
    assert res.graph == g and res.conflicts.empty
    assert all(g.is_separated(*pair, given) for pair, given in res.sepsets.items())
    assert res.edges.set_index(["source", "target"]).loc[("a", "c"), "given"] == ("b",)
    assert "CausalModel Results" in res.summary().as_text()


def test_summary_in_each_format(data):
    summary = smc.PC.from_formula("d ~ a + b + c + e", data).fit(0.01).summary()
    assert isinstance(summary, statsmodels.iolib.summary.Summary)
    for word in "PC Results", "0.01", "Fisher z", "c --> d", "a --- e", "RMSEA", "hidden common":
        assert word in str(summary)
        assert word in summary.as_csv()
    assert "c --&gt; d" in summary._repr_html_()
    assert r"c -{}-\textgreater{} d" in summary.as_latex()
    assert "2 of 4 edges are shown" in str(smc.PC(data).fit().summary(max_rows=2))


def test_results_pickle_and_rerun_on_other_rows(data):
    knowledge = smc.Knowledge(tiers=[["e"], ["a"]])

    def search(rows):
        model = smc.PC.from_formula("d ~ a + np.abs(b + 9) + c + e", rows, knowledge=knowledge)
        return model.fit(0.2, test=lambda *args: smc.ci_test(*args).pvalue, max_depth=1)

    res = search(data)
    before = str(res.summary()), repr(res.sepsets), repr(res.effect("a", "d"))
    copy = pickle.loads(pickle.dumps(res))
    assert (str(copy.summary()), repr(copy.sepsets), repr(copy.effect("a", "d"))) == before
    pd.testing.assert_frame_equal(copy.rerun(data[:60]).edges, search(data[:60]).edges)


def test_rerun_keeps_the_variables_and_asks_for_weights(data):
    res = smc.PC(data, freq_weights=np.full(len(data), 2)).fit()
    with pytest.raises(ValueError, match="freq_weights"):
        res.rerun(data)
    again = smc.PC(data.assign(n=3), freq_weights="n").fit().rerun(data.assign(n=1, extra=0))
    assert (again.nobs, again.graph.nodes) == (len(data), res.graph.nodes)
    assert smc.PC.from_cov(data.cov(), 2000).fit().rerun(data[:99]).nobs == 99


def boxes(ax):
    shapes = [p for p in ax.patches if isinstance(p, FancyBboxPatch)]
    return {p.get_gid(): p.get_bbox() for p in shapes}


@pytest.mark.parametrize("mark", ["-->", "<--", "---", "<->", "o->", "<-o", "o-o", "--o", "o--"])
def test_each_end_is_drawn_with_its_mark(mark):
    ax = smc.plot_graph(graph(f"a {mark} b")).axes[0]
    drawn = {"a": "-", "b": "-"}
    for patch in ax.patches:
        if isinstance(patch, Polygon | Circle):
            point = patch.center if isinstance(patch, Circle) else patch.xy[0]
            (name,) = [name for name, box in boxes(ax).items() if box.padded(5).contains(*point)]
            drawn[name] = "o" if isinstance(patch, Circle) else "<>"[name == "b"]
    assert f"{drawn['a']}-{drawn['b']}" == mark


@settings(max_examples=15)
@given(seeds)
def test_nothing_overlaps_in_a_plot(seed):
    g = smc.simulate.random_dag(5 + seed % 25, 2.5, rng=seed).to_pattern()
    ax = smc.plot_graph(g).axes[0]
    ax.figure.canvas.draw()
    nodes = boxes(ax)
    assert not any(a.overlaps(b) for a, b in combinations(nodes.values(), 2))
    assert all(nodes[u].x1 < nodes[v].x0 for u, mark, v in g.edges if mark == "-->")
    lines = [p.get_path() for p in ax.patches if isinstance(p, PathPatch)]
    assert len(lines) == len(g.edges)
    for line in lines:
        points = np.vstack([curve(np.linspace(0, 1, 12)) for curve, _ in line.iter_bezier()])
        assert not any(box.padded(-0.5).count_contains(points) for box in nodes.values())
    for text in ax.texts:
        extent = text.get_window_extent().transformed(ax.transData.inverted())
        assert extent.width < nodes[text.get_text()].width
    plt.close(ax.figure)


def test_plot_on_given_axes_and_of_a_part(data):
    figure, (left, right) = plt.subplots(1, 2)
    assert smc.PC(data).fit().plot(right, nodes=["a", "c"]) is figure
    assert (set(boxes(right)), boxes(left)) == ({"a", "c"}, {})
    assert len(boxes(smc.plot_graph(graph("a --> b, b --> a, a <-> b")).axes[0])) == 2
    with pytest.raises(smc.TooLargeError, match="nodes="):
        smc.plot_graph(smc.simulate.random_dag(400))
