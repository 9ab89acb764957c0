"""The rank test and the spline test."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from reference import graph, linear_data, pairs, seeds, skeleton
from scipy import stats

import sm_causal as smc


def test_rank_is_fisher_z_on_normal_scores():
    data = linear_data("z --> x, z --> y, x --> y", 300).round(1)
    scores = pd.DataFrame(stats.norm.ppf((data.rank() - 0.5) / len(data)), columns=data.columns)
    for cov_type in "nonrobust", "HC3":
        found = smc.ci_test(data, "x", "y", "z", test="rank", cov_type=cov_type)
        expected = smc.ci_test(scores, "x", "y", "z", cov_type=cov_type)
        assert found.statistic == pytest.approx(expected.statistic, rel=1e-10)


@settings(max_examples=20)
@given(seeds)
def test_monotone_transformations_change_no_rank_search(seed):
    data = linear_data("a --> c, b --> c, c --> d, d --> e", 200, seed)
    bent = data.assign(a=np.exp(3 * data.a), c=-(data.c**3), d=np.arctan(data.d))
    first, second = (smc.PC(frame).fit(test="rank") for frame in (data, bent))
    assert first.graph == second.graph
    np.testing.assert_allclose(first.edges.pvalue, second.edges.pvalue, rtol=1e-6)


def test_estimates_after_a_rank_search_are_in_the_datas_units():
    data = np.exp(linear_data("a --> c, b --> c"))
    found = smc.PC(data).fit(test="rank").effect("a", "c").estimate
    assert found == smc.CausalModel(data, "c ~ a + b").fit().effect("a", "c").estimate


@pytest.mark.parametrize("shape", [np.square, np.abs, lambda x: np.cos(2 * x)])
def test_spline_finds_dependence_that_has_no_correlation(shape):
    x, z, error = np.random.default_rng(0).normal(size=(3, 600))
    data = pd.DataFrame({"x": x, "z": z, "y": shape(x) + z + error})
    one, other = (smc.ci_test(data, *ends, "z", test="spline") for ends in ("xy", "yx"))
    assert one.pvalue < 1e-8
    assert one.pvalue == pytest.approx(other.pvalue)


def test_spline_removes_a_nonlinear_common_cause():
    rng = np.random.default_rng(0)
    z, a, b, c = rng.normal(size=(4, 3000))
    data = pd.DataFrame({"z": z, "a": z**2 + a, "b": np.cos(2 * z) + b / 2})
    data["c"] = np.abs(z) + c > 1
    assert skeleton(smc.PC(data).fit(0.01, test="spline").graph) == pairs("z-a z-b z-c")
    assert smc.PC(data[["z", "a", "b"]]).fit(0.01).graph.edge("a", "b")


def test_spline_honours_fixed_effects_and_clusters():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(150), 10)
    data = linear_data("a --> c, b --> c", 1500) + 3 * rng.normal(size=(150, 1))[unit]
    cov = {"cov_type": "cluster", "cov_kwds": {"groups": unit}}
    res = smc.PC(data, absorb=unit).fit(0.01, test="spline", **cov)
    assert res.graph == graph("a --> c, b --> c").to_pattern()


@settings(max_examples=20)
@given(seeds, seeds.map(lambda seed: 8 + seed % 200))
def test_spline_ignores_units_and_survives_few_values(seed, size):
    data = linear_data("z --> x, z --> y", 100 + size, seed).assign(x=lambda d: d.x.round())
    found = smc.ci_test(data, "x", "y", "z", test="spline")
    scaled = smc.ci_test(data * [-1e5, 1e-4, -3] + 7, "x", "y", "z", test="spline")
    assert 0 <= found.pvalue == pytest.approx(scaled.pvalue, rel=1e-5)


@pytest.mark.parametrize("test", ["rank", "spline"])
def test_covariances_are_not_enough(test):
    with pytest.raises(ValueError, match="needs the rows"):
        smc.PC.from_cov(np.eye(3), 100).fit(test=test)


@pytest.mark.parametrize("clusters", [8, 10, 20])
def test_spline_has_power_with_few_clusters(clusters):
    data = linear_data("x --> y").assign(unit=lambda d: d.index % clusters)
    found = smc.ci_test(data, "x", "y", test="spline", cov_type="cluster", entity="unit")
    assert found.pvalue < 1e-5
