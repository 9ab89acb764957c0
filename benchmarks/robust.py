"""PC with each kind of test, beside the same search calling statsmodels for every test."""

import argparse
import time
import tracemalloc

import numpy as np
import statsmodels.api as sm

import sm_causal as smc


def draw(rows, clusters, seed):
    """30 variables of mean degree 3, whose errors are half shared within clusters."""
    model = smc.simulate.linear_model(smc.simulate.random_dag(30, 3, rng=seed), rng=seed)
    groups = np.arange(rows) * clusters // rows
    shared = model.sample(clusters, rng=seed + 1).to_numpy()[groups]
    return model.sample(rows, rng=seed) + shared, groups


def calling_statsmodels(data, cov):
    """One OLS fit on arrays for each distinct test: half of what the built-in test does."""
    columns = {name: data[name].to_numpy() for name in data}

    def test(_, x, y, given):
        exog = np.column_stack([columns[x], *(columns[v] for v in given), np.ones(len(data))])
        return sm.OLS(columns[y], exog, hasconst=True).fit(**cov, use_t=True).pvalues[0]

    return test


def seconds(data, **options):
    start = time.perf_counter()
    smc.PC(data).fit(**options)
    return time.perf_counter() - start


def covariances(groups):
    periods = np.arange(len(groups)) % 20
    return {
        "cluster": {"cov_type": "cluster", "cov_kwds": {"groups": groups}},
        "two-way": {"cov_type": "cluster", "cov_kwds": {"groups": np.c_[groups, periods]}},
        "HC3": {"cov_type": "HC3"},
        "HAC": {"cov_type": "HAC", "cov_kwds": {"maxlags": 8}},
    }


def speed(seeds):
    print("| Covariance | Clusters | sm_causal | Calling statsmodels |\n|---|---|---|---|")
    cases = [("cluster", 50), ("cluster", 500), ("cluster", 2500), ("two-way", 500)]
    for name, clusters in [*cases, ("HC3", 10_000), ("HAC", 10_000)]:
        own, ratios = [], []
        for seed in seeds:
            data, groups = draw(10_000, clusters, seed)
            cov = covariances(groups)[name]
            own.append(min(seconds(data, **cov) for _ in range(3)))
            ratios.append(seconds(data, test=calling_statsmodels(data, cov)) / own[-1])
        print(f"| {name} | {clusters:,} | {np.median(own):.3f} s | {np.median(ratios):.0f}x |")


def memory(seed):
    print("| Rows | Clusters | Time | Peak memory over the data's |\n|---|---|---|---|")
    for rows in 10**4, 10**5, 10**6:
        for clusters in 50, rows // 10:
            data, groups = draw(rows, clusters, seed)
            cov = covariances(groups)["cluster"]
            elapsed = seconds(data, **cov)
            tracemalloc.start()
            seconds(data, **cov)
            ratio = tracemalloc.get_traced_memory()[1] / data.to_numpy().nbytes
            tracemalloc.stop()
            print(f"| {rows:,} | {clusters:,} | {elapsed:.2f} s | {ratio:.1f}x |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data-sets", type=int, default=3)
    args = parser.parse_args()
    speed(range(args.first_seed, args.first_seed + args.data_sets))
    memory(args.first_seed)
