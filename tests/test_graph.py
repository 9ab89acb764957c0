import pickle
from itertools import combinations, permutations
from math import factorial

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from reference import (
    arrows,
    digraph,
    equivalent_dags,
    graph,
    members_by_definition,
    pattern_of,
    random_dag,
    seeds,
)

import sm_causal as smc
from sm_causal.graph import meek


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a --> b", "dag"),
        ("a --> b, a <-> b", "admg"),
        ("a --> b, b --> a, a <-> c", "cyclic"),
        ("a --> b, b --- c", "pattern"),
        ("a <-o b, b --- c", "pag"),
    ],
)
def test_kind_is_inferred(text, kind):
    assert graph(text).kind == kind


def test_edges_read_from_either_end():
    g = graph("a <-- b, b o-- c, c <-o d, a <-> d")
    assert (g.edge("a", "b"), g.edge("b", "a"), g.edge("a", "c")) == ("<--", "-->", None)
    assert (g.edge("c", "b"), g.edge("d", "c"), g.edge("d", "a")) == ("--o", "o->", "<->")
    assert (g.parents("a"), g.children("b"), g.adjacent("a")) == (("b",), ("a",), ("b", "d"))
    assert g == graph("d <-> a, d o-> c, c --o b, b --> a") == pickle.loads(pickle.dumps(g))
    assert g != graph("a --> b, b o-- c, c <-o d, a <-> d")


def test_several_edges_between_a_pair():
    g = graph("a --> b, a <-> b")
    assert set(g.edges_between("b", "a")) == {"<--", "<->"}
    with pytest.raises(ValueError, match="edges_between"):
        g.edge("a", "b")


def test_graph_is_immutable():
    with pytest.raises(AttributeError):
        graph("a --> b").nodes = ()


@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        ("a -> b", {}, ValueError, "Unknown edge mark '->'"),
        ("a --> a", {}, ValueError, "itself"),
        ("a --> b, b --> a", {"kind": "dag"}, ValueError, "cycle among 'a', 'b'"),
        ("a --> b, a --- b", {}, ValueError, "two edges"),
        ("a --- b, b <-> c", {}, ValueError, "'<->'"),
        ("a --> b", {"nodes": ["a"]}, KeyError, "'b'"),
        ("a --> b", {"latent": ["L"]}, KeyError, "'L'"),
        ("a --> b", {"kind": "tree"}, ValueError, "kind must be"),
    ],
)
def test_bad_graphs(text, options, error, message):
    with pytest.raises(error, match=message):
        graph(text, **options)


@given(seeds)
def test_separation_and_ancestry_agree_with_networkx(seed):
    dag, rng = random_dag(seed, 9), np.random.default_rng(seed)
    pattern = dag.to_pattern()
    for _ in range(10):
        x, y, *rest = rng.permutation(dag.nodes).tolist()
        z = rest[: rng.integers(len(rest) + 1)]
        expected = nx.is_d_separator(digraph(dag), x, y, set(z))
        assert dag.is_separated(x, y, z) == pattern.is_separated(x, y, z) == expected
        assert set(dag.ancestors(x)) == nx.ancestors(digraph(dag), x)
        assert set(dag.descendants(x)) == nx.descendants(digraph(dag), x)


def test_separation_with_bidirected_edges_and_sets():
    g = graph("a --> b, b <-> c, b --> d")
    assert g.is_separated("a", "c")
    assert not g.is_separated("a", "c", given="d")
    assert g.is_separated(["a", "c"], "d", given=["b"])
    with pytest.raises(ValueError, match="share 'a'"):
        g.is_separated("a", "c", given=["a"])


@given(seeds)
def test_pattern_members_and_count(seed):
    dag = random_dag(seed)
    members, pattern = equivalent_dags(dag), dag.to_pattern()
    listed = [arrows(member) for member in pattern.dags()]
    assert pattern == pattern_of(members, dag.nodes)
    assert set(listed) == members
    assert len(listed) == pattern.count_dags() == len(members)
    assert arrows(pattern.to_dag()) in members


@given(seeds)
def test_knowledge_narrows_a_pattern_as_far_as_it_can(seed):
    dag, rng = random_dag(seed), np.random.default_rng(seed)
    known = [edge for edge in sorted(arrows(dag)) if rng.random() < 0.3]
    knowledge = smc.Knowledge(required=known[::2], forbidden=[e[::-1] for e in known[1::2]])
    members = {m for m in equivalent_dags(dag) if m.issuperset(known)}
    narrowed = dag.to_pattern().with_knowledge(knowledge)
    assert narrowed == pattern_of(members, dag.nodes)
    assert {arrows(member) for member in narrowed.dags()} == members
    assert narrowed.count_dags() == len(members)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (meek.avoids_collider, "c --> a, a --- b"),
        (meek.avoids_cycle, "a --> c, c --> b, a --- b"),
        (meek.avoids_two_cycles, "a --- c, a --- d, c --> b, d --> b, a --- b"),
        (meek.avoids_long_cycle, "a --- d, a --- c, d --> c, c --> b, a --- b"),
    ],
)
def test_each_of_meeks_rules_is_needed(rule, text, monkeypatch):
    g = graph(text)
    assert all(("a", "b") in member for member in members_by_definition(g))
    assert g.with_knowledge(smc.Knowledge()).edge("a", "b") == "-->"
    monkeypatch.setattr(meek, "RULES", [other for other in meek.RULES if other is not rule])
    assert g.with_knowledge(smc.Knowledge()).edge("a", "b") == "---"


def test_large_classes_are_counted_without_listing():
    def count(edges):
        return smc.Graph.from_edges((u, "---", v) for u, v in edges).count_dags()

    assert count(combinations(range(20), 2)) == factorial(20)
    # He, Jia and Yu (2015), theorem 1: a tree, and a clique less one edge.
    assert count(nx.random_labeled_tree(60, seed=1).edges) == 60
    assert count(list(combinations(range(15), 2))[1:]) == 2 * factorial(14) - factorial(13)


def test_a_count_that_would_take_too_long_is_refused():
    clique = smc.Graph.from_edges((u, "---", v) for u, v in combinations(range(20), 2))
    with pytest.raises(smc.TooLargeError):
        clique.with_knowledge(smc.Knowledge(required=[(0, 1)])).count_dags()


def test_a_pattern_that_no_dag_fits():
    square = graph("a --- b, b --- c, c --- d, d --- a")
    assert (square.count_dags(), list(square.dags())) == (0, [])
    with pytest.raises(ValueError, match="No DAG"):
        square.to_dag()


def test_knowledge_that_no_member_agrees_with():
    knowledge = smc.Knowledge(required=[("a", "b"), ("c", "b")])
    with pytest.raises(ValueError, match="No DAG of the class"):
        graph("a --- b, b --- c").with_knowledge(knowledge)


def test_faithful_indistinguishability_is_having_the_same_separations():
    """Theorem 4.2, on every DAG with three nodes."""
    dags = {
        smc.Graph.from_edges(edges, ["a", "b", "c"])
        for order in permutations("abc")
        for size in range(4)
        for edges in combinations(combinations(order, 2), size)
    }
    questions = [(x, y, z) for x, y, w in permutations("abc") for z in (set(), {w})]
    facts = {g: [nx.is_d_separator(digraph(g), *q) for q in questions] for g in dags}
    assert len(dags) == 25
    for g, h in combinations(dags, 2):
        assert g.is_indistinguishable(h) == (facts[g] == facts[h])


def test_strong_indistinguishability_counts_shielded_colliders():
    """Theorem 4.1."""
    g = graph("a --> b, b --> c, a --> c")
    moved_collider = graph("a --> b, c --> b, a --> c")
    assert g.is_indistinguishable(graph("b --> a, b --> c, a --> c"), strong=True)
    assert g.is_indistinguishable(moved_collider)
    assert not g.is_indistinguishable(moved_collider, strong=True)
    assert not g.is_indistinguishable(graph("a --> b"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tiers": [["a"], ["a", "b"]]}, "more than one tier"),
        ({"tiers": [["a"], ["b"]], "required": [("b", "a")]}, "required, but"),
        ({"required": [("a", "b")], "nonadjacent": [("b", "a")]}, "required, but"),
        ({"required": [("a", "b")], "exogenous": "b"}, "required, but"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle"),
        ({"forbidden": ("ab", "cd")}, "list of pairs"),
    ],
)
def test_contradictory_knowledge(options, message):
    with pytest.raises(ValueError, match=message):
        smc.Knowledge(**options)


def test_comparison_counts_errors_over_errors_possible():
    true = graph("a --> c, b --> c, c --> d, e --- f")
    found = graph("a --> c, b --- c, e --> f, a --- b", nodes=list("fedcba"))
    assert smc.compare_graphs(found, true).to_dict() == {
        "shd": 4,
        "edge_commission": 1 / 11,
        "edge_omission": 1 / 4,
        "arrowhead_commission": 1 / 4,
        "arrowhead_omission": 1 / 2,
        "edge_precision": 3 / 4,
    }
    assert smc.compare_graphs(graph("a --- b"), graph("a --> b"))["shd"] == 0
    with pytest.raises(ValueError, match="'c'"):
        smc.compare_graphs(graph("a --> b"), graph("a --> b, b --> c"))
