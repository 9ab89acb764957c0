"""The worked examples of Spirtes, Glymour and Scheines (2000)."""

import re

import numpy as np
import pandas as pd
import pytest
from reference import arrows, pairs, skeleton

import sm_causal as smc

PUBLISHING = [
    *[("ABILITY", v) for v in ("GPQ", "PREPROD", "CITES")],
    *[(u, v) for u in ("PREPROD", "QFJ") for v in ("PUBS", "CITES")],
    *[("GPQ", "QFJ"), ("SEX", "PUBS"), ("PUBS", "CITES")],
]


def search(name, alpha, last=(), tiers=None, algorithm=smc.PC):
    table = getattr(smc.datasets, name).load_pandas()
    tiers = tiers or [[v for v in table.names if v not in last], last]
    return (
        algorithm.from_cov(table.cov, table.nobs, knowledge=smc.Knowledge(tiers)).fit(alpha).graph
    )


def test_afqt():
    assert set(search("afqt", 0.05, ["AFQT"]).adjacent("AFQT")) == {"AR", "NO", "WK"}
    table = smc.datasets.afqt.load_pandas()
    regression = [(v, "AFQT") for v in table.names[1:]]
    sem = smc.CausalModel.from_cov(table.cov, table.nobs, regression).fit().fit_sem("fixed")
    pvalues = sem.equation("AFQT").pvalues
    assert set(pvalues.index[pvalues < 0.05]) == {"AR", "NO", "WK", "MK", "GS"}


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.2])
def test_spartina(alpha):
    g = search("spartina", alpha)
    assert g.adjacent("BIO") == ("PH",)
    assert "NA" in g.nodes


def test_math_marks():
    assert skeleton(search("math_marks", 0.05)) == pairs(
        "Mechanics-Vectors Mechanics-Algebra Vectors-Algebra "
        "Analysis-Statistics Analysis-Algebra Statistics-Algebra"
    )


@pytest.mark.parametrize(
    ("alpha", "edges"), [(0.12, "FI-CV FI-EN PO-CV PO-EN"), (0.05, "FI-CV PO-CV PO-EN")]
)
def test_foreign_investment(alpha, edges):
    assert skeleton(search("foreign_investment", alpha, algorithm=smc.SGS)) == pairs(edges)


@pytest.mark.parametrize(
    ("without", "chi2", "in_the_book", "df"),
    [(None, 13.67, 13.58, 11), (("PREPROD", "PUBS"), 19.33, 19.21, 12)],
)
def test_publishing_model(without, chi2, in_the_book, df):
    table = smc.datasets.publishing.load_pandas()
    edges = [edge for edge in PUBLISHING if edge != without]
    res = smc.CausalModel.from_cov(table.cov, table.nobs, edges).fit()
    for fit in res.fit_statistics, res.fit_sem().fit_statistics:
        assert (fit["chi2"], fit["df"]) == pytest.approx((chi2, df), abs=0.005)
        assert fit["chi2"] * 161 / 162 == pytest.approx(in_the_book, abs=0.005)


def test_publishing_search():
    order = [["ABILITY", "SEX"], "GPQ", "PREPROD", "QFJ", "PUBS", "CITES"]
    expected = [edge for edge in PUBLISHING if edge != ("ABILITY", "CITES")]
    assert search("publishing", 0.1, tiers=order) == smc.Graph.from_edges(expected)


def test_fertility():
    g = search("fertility", 0.05, ["ED", "AGE"])
    assert set(g.adjacent("ED")) == {"DADSO", "RACE", "NOSIB", "REGN", "ADOLF", "YCIG", "AGE"}
    assert set(g.adjacent("AGE")) == {"RACE", "REGN", "ADOLF", "YCIG", "FEC", "ED"}


def test_bentler_peeler():
    assert "SMOR" in search("bentler_peeler", 0.05).adjacent("ATM")


def test_leading_crowd():
    waves = smc.Knowledge([["member1", "attitude1"], ["member2", "attitude2"]])
    table = smc.datasets.leading_crowd.load_pandas()
    res = smc.PC(table.data, freq_weights="count", knowledge=waves).fit(0.05, test="g2")
    assert list(res.sepsets) == [("member1", "attitude2")]
    assert (len(res.graph.edges), res.nobs) == (5, 3398)


def test_college_plans(outside_data):
    counts = pd.read_csv(outside_data / "public/real/college-plans.counts.csv")
    knowledge = smc.Knowledge([["sex"], ["iq", "pe", "ses"], ["cp"]])
    res = smc.PC(counts, freq_weights="Freq", knowledge=knowledge).fit(0.05, test="g2")
    assert skeleton(res.graph) == pairs("sex-pe iq-pe ses-pe iq-ses iq-cp pe-cp ses-cp")
    assert res.nobs == 10318


@pytest.fixture
def alarm(outside_data):
    text = (outside_data / "public/networks/alarm.graph.txt").read_text()
    return smc.Graph.from_edges(re.findall(r"(X\d+) --> (X\d+)", text))


def test_linear_alarm(alarm):
    """Section 5.8.5 has errors of .06% and 4.1% in edges, and 17% and 3.5% in arrowheads."""
    errors = []
    for seed in range(40):
        model = smc.simulate.linear_model(
            alarm, coefficients=(0.1, 0.9), signed=False, error_variances=(1, 1), rng=seed
        )
        errors.append(smc.compare_graphs(smc.PC(model.sample(10000, rng=seed)).fit().graph, alarm))
    mean = 100 * pd.DataFrame(errors).mean()
    assert mean.filter(like="mission").sum() <= 0.06 + 4.1 + 17 + 3.5


@pytest.mark.filterwarnings("ignore::sm_causal.SparseTableWarning")
def test_discrete_alarm(alarm, outside_data):
    rows = pd.read_csv(outside_data / "public/networks/alarm.txt", sep=" ")
    res = smc.PC(rows).fit(0.01, test="g2")
    assert skeleton(res.graph) <= skeleton(alarm)
    assert len(arrows(res.graph) & arrows(alarm)) >= 0.75 * len(alarm.edges)


@pytest.mark.parametrize(
    "name", [v for v in dir(smc.datasets) if v not in ("Table", "table") and v[0] != "_"]
)
def test_datasets_load(name):
    source = getattr(smc.datasets, name)
    table = source.load_pandas()
    assert source.NOTE and source.SOURCE
    if source.is_matrix:
        assert list(table.cov.index) == table.names
        np.testing.assert_array_equal(table.cov, table.cov.T)
    else:
        assert table.data.iloc[:, -1].sum() == table.nobs
