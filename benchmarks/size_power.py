"""How often each test rejects at 5%, without and with an effect, beside Fisher z on the same data.

Each design tests x against y given z, and `effect` is the coefficient of x in y's equation.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter
from scipy.stats import logistic

import sm_causal as smc

PANEL = {"entity": "unit", "time": "period"}


def linear(z, u, e, effect, **others):
    x = 0.5 * z + u
    return pd.DataFrame({"x": x, "y": 0.5 * z + effect * x + e, "z": z, **others})


def grid(units, periods):
    unit, period = np.divmod(np.arange(units * periods), periods)
    return {"unit": unit, "period": period}


def autoregressive(rng, rho, units, periods):
    shocks = rng.normal(size=(3, units, periods + 50)) * np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)[:, :, 50:].reshape(3, -1)


def heteroskedastic(rng, effect):
    z, u, e = rng.normal(size=(3, 500))
    return linear(z, u, e * np.sqrt(0.2 + 0.8 * u**2), effect)


def clustered(clusters):
    def draw(rng, effect):
        unit = np.repeat(np.arange(clusters), 10 + np.arange(clusters) % 21)
        noise = rng.normal(size=(3, clusters))[:, unit] + rng.normal(size=(3, len(unit)))
        return linear(*noise / np.sqrt(2), effect, unit=unit)

    return draw


def crossed(rng, effect):
    rows = grid(50, 30)
    noise = rng.normal(size=(3, 1500)) + rng.normal(size=(3, 50))[:, rows["unit"]]
    return linear(
        *(noise + rng.normal(size=(3, 30))[:, rows["period"]]) / np.sqrt(3), effect, **rows
    )


def ar_panel(units, periods, rho, unit_effects=0):
    def draw(rng, effect):
        rows = grid(units, periods)
        noise = autoregressive(rng, rho, units, periods)
        return linear(
            *noise + unit_effects * rng.normal(size=(3, units))[:, rows["unit"]], effect, **rows
        )

    return draw


def common_shocks(rng, effect):
    rows = grid(20, 60)
    noise = autoregressive(rng, 0.3, 1, 60)[:, rows["period"]] + rng.normal(size=(3, 1200))
    return linear(*noise / np.sqrt(2), effect, **rows)


def dynamic(units, periods, rho):
    """x responds to y's past, both have unit effects, and the test is of x's lag given y's."""

    def draw(rng, effect):
        own, (x, y), path = rng.normal(size=(2, units)), np.zeros((2, units)), []
        for _ in range(periods + 30):
            u, e = rng.normal(size=(2, units))
            y = own[0] + rho * y + effect * x + e
            x = own[1] + 0.3 * x + 0.5 * y + u
            path.append((x, y))
        x, y = np.array(path[30:]).transpose(1, 2, 0).reshape(2, -1)
        return pd.DataFrame({"x": x, "y": y, **grid(units, periods)})

    return draw


def own_lag(rng, effect):
    rows = grid(545, 8)
    y = autoregressive(rng, effect, 545, 8)[0] + rng.normal(size=545)[rows["unit"]]
    return pd.DataFrame({"y": y, **rows})


def informative(rng, effect):
    """Rows with a large x + y are sampled more often, which makes the two dependent."""
    data = linear(*rng.normal(size=(3, 5000)), effect)
    chance = 0.05 + 0.45 * logistic.cdf(data.x + data.y - 1)
    return data.assign(weight=1 / chance)[rng.uniform(size=5000) < chance]


def lognormal_weights(rng, effect):
    return linear(*rng.normal(size=(3, 1000)), effect, weight=rng.lognormal(size=1000))


def variable(rng, kind, index):
    if kind == "binary":
        return rng.uniform(size=len(index)) < logistic.cdf(index)
    if kind == "categorical":
        utility = np.outer(index, [0, 1, -1]) + rng.gumbel(size=(len(index), 3))
        return pd.Categorical(utility.argmax(axis=1))
    if kind == "ordinal":
        return pd.cut(index + rng.logistic(size=len(index)), [-np.inf, -1.5, 0, 1.5, np.inf])
    if kind == "count":
        return rng.poisson(np.exp(index / 3) * rng.gamma(2, 0.5, len(index)))
    return index / 2 + rng.normal(size=len(index))


def mixed(first, second, clusters=None):
    def draw(rng, effect):
        z, unit = rng.normal(size=1000), np.arange(1000) % (clusters or 1)
        shared = rng.normal(size=(2, clusters))[:, unit] if clusters else np.zeros((2, 1))
        x = pd.Series(variable(rng, first, 2 * z + shared[0]))
        number = as_numbers(x)
        y = variable(rng, second, 2 * z + effect * (number - number.mean()) + shared[1])
        return pd.DataFrame({"x": x, "y": y, "z": z, "unit": unit})

    return draw


def rare_events(rng, effect):
    x = rng.uniform(size=1000) < 0.03
    y = rng.uniform(size=1000) < 0.03 + effect * x
    return pd.DataFrame({"x": x, "y": y, "z": rng.normal(size=1000)}, dtype=float)


def monotone(rng, effect):
    return np.exp(linear(*rng.normal(size=(3, 500)), effect)) ** [1, 1, -1]


def nonlinear(rng, effect):
    z, u, e = rng.normal(size=(3, 500))
    return pd.DataFrame({"x": np.abs(z) + u, "y": z**2 + effect * u**2 + e, "z": z})


def with_holes(rng, effect):
    return linear(*rng.normal(size=(3, 1000)), effect).mask(rng.uniform(size=(1000, 3)) < 0.2)


def as_numbers(column):
    return column.cat.codes if column.dtype == "category" else column.astype(float)


CLUSTER = {"cov_type": "cluster", "entity": "unit"}
DYNAMIC = {"lags": 1, "absorb": "unit", **PANEL}
COUNTS = {"kinds": {"x": "count", "y": "count"}}
DESIGNS = [
    ("Heteroskedastic, 500 rows", heteroskedastic, 0.2, {"cov_type": "HC3"}),
    ("50 clusters of 10 to 30", clustered(50), 0.2, CLUSTER),
    ("12 clusters of 10 to 21", clustered(12), 0.4, CLUSTER),
    (
        "Two-way clusters, 50 x 30",
        crossed,
        0.2,
        {"cov_type": "cluster", "cov_kwds": {"groups": ["unit", "period"]}},
    ),
    ("AR(0.8) panel, 100 x 10", ar_panel(100, 10, 0.8), 0.2, CLUSTER),
    ("The same with unit effects", ar_panel(100, 10, 0.8, 1), 0.15, {"absorb": "unit", **CLUSTER}),
    (
        "AR(0.5) panel, 30 x 30",
        ar_panel(30, 30, 0.5),
        0.12,
        {"cov_type": "hac-panel", "cov_kwds": {"maxlags": 6}, **PANEL},
    ),
    ("Common shocks, 20 x 60", common_shocks, 0.2, {"cov_type": "hac-groupsum", **PANEL}),
    ("AR(0.5) series, 500 periods", ar_panel(1, 500, 0.5), 0.15, {"cov_type": "HAC"}),
    ("AR(0.5) series, 200 periods", ar_panel(1, 200, 0.5), 0.25, {"cov_type": "HAC"}),
    ("Own lag of noise, 545 x 8", own_lag, 0.05, DYNAMIC),
    ("Dynamic panel, 0.5, 200 x 6", dynamic(200, 6, 0.5), 0.1, DYNAMIC),
    ("Dynamic panel, 0.8, 545 x 8", dynamic(545, 8, 0.8), 0.05, DYNAMIC),
    ("Informative sampling", informative, 0.12, {"sampling_weights": "weight"}),
    ("Lognormal sampling weights", lognormal_weights, 0.12, {"sampling_weights": "weight"}),
    ("Binary, continuous", mixed("binary", "continuous"), 0.4, {}),
    ("Binary, binary", mixed("binary", "binary"), 0.5, {}),
    ("Categorical, continuous", mixed("categorical", "continuous"), 0.3, {}),
    ("Categorical, categorical", mixed("categorical", "categorical"), 0.3, {}),
    ("Ordinal, continuous", mixed("ordinal", "continuous"), 0.2, {}),
    ("Ordinal, binary", mixed("ordinal", "binary"), 0.25, {}),
    ("Ordinal, ordinal", mixed("ordinal", "ordinal"), 0.2, {}),
    ("Overdispersed counts", mixed("count", "count"), 0.15, COUNTS),
    ("Binary, binary, 50 clusters", mixed("binary", "binary", 50), 0.6, CLUSTER),
    ("Two 3% events, HC1", rare_events, 0.25, {"cov_type": "HC1"}),
    ("Exponentiated", monotone, 0.12, {"test": "rank"}),
    ("Nonlinear", nonlinear, 0.15, {"test": "spline"}),
    ("A fifth of values missing", with_holes, 0.12, {"missing": "pairwise"}),
]


def rejections(draw, effect, options, seed):
    """Whether the matching test, and Fisher z on the same rows, reject."""
    data, question = draw(np.random.default_rng(seed), effect), ("x", "y", ["z"])
    plain = data.apply(as_numbers)
    if "lags" in options:
        question = ("L1.x", "y", ["L1.y"]) if "x" in data else ("L1.y", "y", [])
        plain = plain.join(plain.groupby("unit").shift().add_prefix("L1."))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", smc.SeparationWarning)
        try:
            matching = smc.ci_test(data, *question, **options).pvalue
        except ValueError as error:
            print(f"Refused, and counted as a rejection: {seed}, {error}", file=sys.stderr)
            matching = 0
    absorb = options.get("absorb")
    fisher = smc.ci_test(plain, *question, test="fisherz", missing="drop", absorb=absorb)
    return not matching >= 0.05, fisher.pvalue < 0.05


def row(index, first_seed, repetitions):
    name, draw, effect, options = DESIGNS[index]
    seeds = [(index, seed) for seed in range(first_seed, first_seed + repetitions)]
    size = np.mean([rejections(draw, 0, options, seed) for seed in seeds], axis=0)
    power = np.mean([rejections(draw, effect, options, seed) for seed in seeds[::4]], axis=0)
    return (
        f"| {name} | {size[0]:.1%} | {size[1]:.1%} | {effect} | {power[0]:.0%} | {power[1]:.0%} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=4000)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    print("| Design | Size | Fisher z | Effect | Power | Fisher z |\n|---|---|---|---|---|---|")
    jobs = (delayed(row)(i, args.first_seed, args.repetitions) for i in range(len(DESIGNS)))
    for line in Parallel(-1, return_as="generator")(jobs):
        print(line, flush=True)
