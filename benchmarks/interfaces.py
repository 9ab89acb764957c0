"""The time of each call that users make, in milliseconds, on small and large inputs.

python benchmarks/interfaces.py
"""

import pickle
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

import sm_causal as smc

# Kind of data, variables, rows.
INPUTS = [
    ("linear", 10, 500),
    ("linear", 30, 1_000_000),
    ("linear", 100, 2000),
    ("linear", 1000, 2000),
    ("discrete", 10, 2000),
    ("discrete", 40, 20_000),
    ("mixed", 30, 2000),
    ("mixed", 30, 100_000),
    ("panel", 30, 10_000),
    ("panel", 30, 1_000_000),
    ("dynamic", 10, 10_000),
    ("gaps", 30, 10_000),
]
# The options of the model and of `fit`. Panels have 20 periods, and are clustered by unit.
PANEL = {"entity": "unit", "time": "period", "absorb": ["unit", "period"]}
OPTIONS = {
    "panel": (PANEL, {"cov_type": "cluster"}),
    "dynamic": (PANEL | {"lags": 1}, {"cov_type": "cluster"}),
    "gaps": ({"missing": "pairwise"}, {}),
}


def sample(kind, size, nobs):
    dag = smc.simulate.random_dag(size, 3, rng=size)
    if kind == "discrete":
        return smc.simulate.discrete_model(dag, levels=3).sample(nobs)
    if kind == "mixed":
        return with_discrete(dag, nobs)
    data = smc.simulate.linear_model(dag).sample(nobs)
    if kind in ("panel", "dynamic"):
        index = pd.MultiIndex.from_product([range(nobs // 20), range(20)], names=PANEL["absorb"])
        return data.set_axis(index)
    if kind == "gaps":
        return data.mask(np.random.default_rng(0).uniform(size=data.shape) < 0.05)
    return data


def with_discrete(dag, nobs):
    """Every third variable is cut into levels, before it acts on the others."""
    data, rng, kinds = {}, np.random.default_rng(0), {}
    for i, v in enumerate(sorted(dag.nodes, key=lambda v: len(dag.ancestors(v)))):
        index = sum(rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) * data[u] for u in dag.parents(v))
        data[v] = index + rng.logistic(size=nobs) / 2
        if i % 3 == 0:
            levels, ordered = [(2, False), (3, False), (4, True)][i // 3 % 3]
            data[v] = pd.qcut(data[v], levels, labels=False) - (levels - 1) / 2
            kinds[v] = pd.CategoricalDtype(np.unique(data[v]), ordered)
    return pd.DataFrame(data).astype(kinds)


def calls(data, kind):
    model, fit = OPTIONS.get(kind, ({}, {}))
    res = smc.PC(data, **model).fit(**fit)
    x = max(data, key=lambda v: len(res.graph.descendants(v)))
    y = res.graph.descendants(x)[-1]
    do = {x: data[x].dropna().iloc[0]}
    yield "PC(frame).fit", lambda: smc.PC(data, **model).fit(**fit)
    if data.shape[1] <= 100:
        yield (
            "from_formula",
            lambda: smc.PC.from_formula("~" + "+".join(data), data, **model).fit(**fit),
        )
    if kind == "linear":
        cov = data.cov()
        yield "from_cov", lambda: smc.PC.from_cov(cov, len(data)).fit()
    yield "ci_test", lambda: smc.ci_test(data, "x1", "x2", ["x3", "x4"], **model, **fit)
    yield "edges", lambda: res.edges
    yield "fit_statistics", lambda: res.fit_statistics
    yield "effect", lambda: res.effect(x, y)
    yield "predict", lambda: res.predict(do=do)
    yield "summary", lambda: res.summary().as_text()
    yield "pickle", lambda: pickle.loads(pickle.dumps(res))
    if data.shape[1] <= 100:
        yield "fit_sem", res.fit_sem
        yield "plot", lambda: plt.close(res.plot())


def times(kind, size, nobs):
    found = {}
    for name, call in calls(sample(kind, size, nobs), kind):
        start = time.perf_counter()
        call()
        found[name] = 1e3 * (time.perf_counter() - start)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", ModelWarning)
    for kind in dict.fromkeys(kind for kind, _, _ in INPUTS):
        times(kind, 12, 3000)
    table = pd.DataFrame({shape: times(*shape) for shape in INPUTS})
    print(table.to_string(float_format="{:.1f}".format, na_rep=""))
