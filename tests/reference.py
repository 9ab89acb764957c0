"""Slow, obvious answers to check the package against, and small helpers."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
from hypothesis import strategies as st

import sm_causal as smc

seeds = st.integers(0, 2**31)


def graph(text, **options):
    """A graph from text such as "a --> b, b --- c"."""
    return smc.Graph.from_edges([edge.split() for edge in text.split(",")], **options)


def random_dag(seed, most=7):
    rng = np.random.default_rng(seed)
    return smc.simulate.random_dag(int(rng.integers(3, most + 1)), rng.uniform(0.8, 3.6), rng=rng)


def digraph(g):
    result = nx.DiGraph((u, v) for u, mark, v in g.edges if mark == "-->")
    result.add_nodes_from(g.nodes)
    return result


def arrows(g):
    return frozenset((u, v) for u, mark, v in g.edges if mark == "-->")


def skeleton(g):
    return {frozenset((u, v)) for u, _, v in g.edges}


def pairs(text):
    return {frozenset(pair.split("-")) for pair in text.split()}


def v_structures(edges):
    linked = {frozenset(edge) for edge in edges}
    return {
        (frozenset((a, c)), b)
        for (a, b), (c, d) in combinations(edges, 2)
        if b == d and frozenset((a, c)) not in linked
    }


def equivalent_dags(dag):
    """The class, found by reversing covered edges (Chickering 1995)."""
    found, stack = {arrows(dag)}, [arrows(dag)]
    while stack:
        edges = stack.pop()
        for u, v in edges:
            if {a for a, b in edges if b == v} == {a for a, b in edges if b == u} | {u}:
                other = edges - {(u, v)} | {(v, u)}
                if other not in found:
                    found.add(other)
                    stack.append(other)
    return found


def pattern_of(members, nodes):
    """The graph that directs the edges on which all members agree."""
    members = list(members)
    edges = [(u, "-->" if all((u, v) in m for m in members) else "---", v) for u, v in members[0]]
    return smc.Graph.from_edges(edges, nodes, kind="pattern")


def members_by_definition(pattern):
    """Every acyclic way to direct the edges that adds no collider, except at ambiguous triples."""
    lines = [(u, v) for u, mark, v in pattern.edges if mark == "---"]
    free = {(frozenset((a, c)), b) for a, b, c in pattern.ambiguous}
    members = set()
    for flips in product([1, -1], repeat=len(lines)):
        edges = arrows(pattern) | {line[::flip] for line, flip in zip(lines, flips, strict=True)}
        new = {
            (ends, b)
            for ends, b in v_structures(edges)
            if not all((end, b) in arrows(pattern) for end in ends)
        }
        if new <= free and nx.is_directed_acyclic_graph(nx.DiGraph(list(edges))):
            members.add(edges)
    return members


def slopes_in(edges, cov):
    """The coefficients, as [cause, effect], that a DAG has in a distribution."""
    slopes = pd.DataFrame(0.0, cov.index, cov.columns)
    for v in cov:
        if parents := [a for a, b in edges if b == v]:
            slopes.loc[parents, v] = np.linalg.solve(cov.loc[parents, parents], cov.loc[parents, v])
    return slopes


def mean_after(slopes, do):
    """The means of a centred linear model once the equations of `do` are replaced."""
    cut = slopes.copy()
    cut[list(do)] = 0.0
    values = [do.get(name, 0.0) for name in cut]
    return pd.Series(np.linalg.solve(np.eye(len(cut)) - cut.T, values), cut.index)


def linear_data(text, nobs=2000, seed=0):
    return smc.simulate.linear_model(graph(text), rng=seed).sample(nobs, rng=seed)


def exact_counts(model, nobs=1e6):
    """The expected cell counts of a discrete model."""
    nodes = model.graph.nodes
    cells = pd.DataFrame(product(*(range(model.tables[v].shape[-1]) for v in nodes)), columns=nodes)
    count = nobs * np.prod([family_probability(model, cells, v) for v in nodes], axis=0)
    return cells.astype("category").assign(count=count)


def family_probability(model, cells, v):
    return model.tables[v][tuple(cells[[*model.graph.parents(v), v]].to_numpy(int).T)]


def panel(units=30, years=9, seed=0):
    """An unbalanced panel with unit effects and unequal variances, sorted by unit and year."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(product(range(units), range(2000, 2000 + years)), columns=["unit", "year"])
    data = data[data.year < 2000 + years - data.unit % 3].reset_index(drop=True)
    u, z, x, y = (rng.normal(size=(units, 4))[data.unit] + rng.normal(size=(len(data), 4))).T
    x = x + 0.6 * z
    y = 0.4 * x + 0.3 * z + y * (0.5 + np.abs(x) / 2)
    data = data.assign(u=u, z=z + 10, x=x, y=y, w=rng.lognormal(0, 0.5, len(data)))
    return data.assign(region=data.unit % 4, region_year=lambda d: d.region * 10_000 + d.year)


COV_TYPES = ["nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "HAC, uniform", "cluster"]
COV_TYPES += ["cluster, uncorrected", "two-way", "hac-panel", "hac-panel, by time", "groupsum"]


def cov_options(name, data):
    """`cov_type` and `cov_kwds` for the rows of `panel`, which statsmodels takes too."""
    unit, time = data.unit.to_numpy(), data.year.to_numpy() - 2000
    cov_type, cov_kwds = {
        "HAC": ("HAC", {"maxlags": 4}),
        "HAC, uniform": ("HAC", {"maxlags": 1, "kernel": "uniform", "use_correction": True}),
        "cluster": ("cluster", {"groups": unit}),
        "cluster, uncorrected": (
            "cluster",
            {"groups": unit, "use_correction": False, "df_correction": False},
        ),
        "two-way": ("cluster", {"groups": np.column_stack([unit, time // 2 + 5 * (unit % 3)])}),
        "hac-panel": ("hac-panel", {"groups": unit, "maxlags": 2}),
        "hac-panel, by time": (
            "hac-panel",
            {"time": time, "maxlags": 3, "use_correction": "cluster"},
        ),
        "groupsum": ("hac-groupsum", {"time": time, "maxlags": 2}),
    }.get(name, (name, None))
    return {"cov_type": cov_type, "cov_kwds": cov_kwds}
