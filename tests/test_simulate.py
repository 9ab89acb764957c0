import numpy as np
import pytest
from reference import exact_counts, graph
from scipy import stats

import sm_causal as smc


def test_random_dags_have_the_degree_asked_for_and_follow_their_seed():
    dag = smc.simulate.random_dag(2000, 3, rng=1)
    assert 2 * len(dag.edges) / 2000 == pytest.approx(3, abs=0.2)
    assert dag == smc.Graph.from_edges(dag.edges, dag.nodes, kind="dag")
    assert dag == smc.simulate.random_dag(2000, 3, rng=1) != smc.simulate.random_dag(2000, 3, rng=2)


def test_linear_samples_have_the_covariance_of_the_path_rules():
    model = smc.simulate.linear_model(graph("L --> a, L --> b, a --> b", latent=["L"]))
    b, v = model.coefficients, model.error_variances
    total = b.loc["L", "b"] + b.loc["L", "a"] * b.loc["a", "b"]
    assert model.total_effects().loc["L", "b"] == pytest.approx(total)
    expected = b.loc["L", "a"] * v["L"] * total + v["a"] * b.loc["a", "b"]
    assert model.cov().loc["a", "b"] == pytest.approx(expected)
    np.testing.assert_allclose(model.sample(200_000).cov(), model.cov(), atol=0.03)


def test_discrete_samples_follow_their_tables():
    model = smc.simulate.discrete_model(graph("b --> c, a --> c"), levels=3, concentration=5)
    observed = model.sample(50_000).value_counts().sort_index()
    assert stats.chisquare(observed, exact_counts(model, 50_000)["count"]).pvalue > 0.001


def test_only_dags_are_simulated():
    with pytest.raises(ValueError, match="needs a DAG"):
        smc.simulate.linear_model(graph("a --- b"))
