"""The default test on clusters and series, with nothing declared: its level, and its power.

python -m benchmarks.rows level [draws] [first:last]
python -m benchmarks.rows power [draws]
python -m benchmarks.rows cover [draws]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import signal, stats

import pdgm


def cut(values, levels):
    """Turn standardised numbers into labels, or leave them for 0 levels."""
    if not levels:
        return values
    return np.array(list("abcdef"))[
        np.digitize(values, stats.norm.ppf(np.arange(1, levels) / levels))
    ]


def clusters(rng, count, shares=(0.3, 0.3), levels=(0, 0), given=False, skewed=False, effect=0.0):
    """Clusters of 2 to about 100 rows. `shares` of x's and y's variance lie between them."""
    unit = np.repeat(np.arange(count), 2 + rng.lognormal(2.3, 0.8, count).astype(int))

    def column(share):
        return share**0.5 * rng.normal(size=count)[unit] + (1 - share) ** 0.5 * rng.normal(
            size=len(unit)
        )

    x, y = map(column, shares)
    y = y + effect * x
    df = pd.DataFrame({"customer_id": unit})
    if given:
        df["z"] = z = column(given)
        x, y = (x + z) / 2**0.5, (y + z * z - 1) / 3**0.5
    return df.assign(x=cut(x, levels[0]), y=np.exp(y) if skewed else cut(y, levels[1]))


def ar(rng, steps, *slopes):
    noise = rng.normal(size=steps + 200)
    return signal.lfilter([1], [1, *-np.array(slopes)], noise)[200:]


def walk(rng, steps, drift=0.0):
    return (drift + rng.normal(size=steps)).cumsum()


def cycle(rng, steps, period):
    return 2 * np.sin(2 * np.pi * np.arange(steps) / period + rng.random()) + rng.normal(size=steps)


def weekdays(rng, steps):
    return np.resize([0, 0, 0, 0, 1, 3, 2], steps) + ar(rng, steps, 0.4)


def trend(rng, steps, shape):
    return 4 * shape(np.linspace(0, 1, steps)) + rng.normal(size=steps)


def series(rng, make, steps=300, levels=0, kept=1.0, given=False):
    x, y = make(rng, steps), make(rng, steps)
    df = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=steps)})
    if given:
        df["z"] = z = make(rng, steps)
        x, y = x + z + np.roll(z, 1), y + z - np.roll(z, 2)
    df = df.assign(x=cut(x / x.std(), levels), y=cut(y / y.std(), levels))
    return df[rng.random(steps) < kept].sample(frac=1, random_state=0)


def panel(rng, count, steps, make, shocks=0.0):
    def column():
        own = np.concatenate([make(rng, steps) + 2 * rng.normal() for _ in range(count)])
        return own + shocks * np.tile(ar(rng, steps, 0.8), count)

    days = pd.date_range("2020-01-01", periods=steps)
    df = pd.DataFrame(
        {"store": np.repeat([f"s{k}" for k in range(count)], steps), "date": np.tile(days, count)}
    )
    return df.assign(x=column(), y=column())


def memory(*slopes):
    return lambda rng, steps: ar(rng, steps, *slopes)


NULLS = {
    "20 clusters": partial(clusters, count=20),
    "50 clusters": partial(clusters, count=50),
    "500 clusters": partial(clusters, count=500),
    "20 clusters, x by cluster": partial(clusters, count=20, shares=(1, 0.3)),
    "20 clusters, a trial": partial(clusters, count=20, shares=(1, 0.1), levels=(2, 0)),
    "30 clusters, a trial, y a flag": partial(clusters, count=30, shares=(1, 0.3), levels=(2, 2)),
    "20 clusters, four arms": partial(clusters, count=20, shares=(1, 0.3), levels=(4, 0)),
    "20 clusters, 3 by 3 labels": partial(clusters, count=20, shares=(0.5, 0.5), levels=(3, 3)),
    "100 clusters, 5 by 4 labels": partial(clusters, count=100, shares=(0.5, 0.5), levels=(5, 4)),
    "40 clusters, y skewed": partial(clusters, count=40, shares=(1, 0.3), skewed=True),
    "20 clusters, given z by cluster": partial(clusters, count=20, shares=(1, 0.3), given=1),
    "60 clusters, given z": partial(clusters, count=60, given=0.3),
    "AR 0.5": partial(series, make=memory(0.5)),
    "AR 0.9, 60 steps": partial(series, make=memory(0.9), steps=60),
    "AR 0.9, 1,000 steps": partial(series, make=memory(0.9), steps=1000),
    "AR 2": partial(series, make=memory(1.2, -0.5)),
    "AR 0.9, given z": partial(series, make=memory(0.9), given=True),
    "AR 0.9, 30% of steps missing": partial(series, make=memory(0.9), kept=0.7),
    "walks, uneven steps": partial(series, make=walk, steps=1500, kept=0.15),
    "walks": partial(series, make=walk),
    "walks with drift": partial(series, make=partial(walk, drift=0.3)),
    "straight trends": partial(series, make=partial(trend, shape=lambda t: t)),
    "curved trends": partial(series, make=partial(trend, shape=lambda t: np.sin(5 * t))),
    "weekdays": partial(series, make=weekdays),
    "a cycle of 30.4 steps": partial(series, make=partial(cycle, period=30.4)),
    "AR 0.9 as flags": partial(series, make=memory(0.9), levels=2),
    "AR 0.9 as 3 labels": partial(series, make=memory(0.9), levels=3),
    "panel, 4 walks of 100": partial(panel, count=4, steps=100, make=walk),
    "panel, 30 AR of 24": partial(panel, count=30, steps=24, make=memory(0.7)),
    "panel, 20 AR of 50, common shocks": partial(
        panel, count=20, steps=50, make=memory(0.7), shocks=1
    ),
}


def pvalue(df):
    try:
        return df.gm.ci_test("x", "y", ["z"] * ("z" in df)).pvalue
    except pdgm.PdgmError:
        return np.nan


def level(draws, part=":"):
    chosen = slice(*(int(end) if end else None for end in part.split(":")))
    for k, (name, make) in list(enumerate(NULLS.items()))[chosen]:
        found = np.array([pvalue(make(np.random.default_rng([k, draw]))) for draw in range(draws)])
        print(
            f"{name:36} rejects {np.mean(found < 0.05):6.1%}, refuses {np.isnan(found).mean():.1%}",
            flush=True,
        )


def dated(x, y):
    return pd.DataFrame({"date": pd.date_range("2020-01-01", periods=len(x)), "x": x, "y": y})


def slope_pvalue(y, x, *others):
    return sm.OLS(y, sm.add_constant(np.column_stack([x, *others]))).fit().pvalues[1]


def independent_rows(rng, key):
    x = rng.normal(size=300)
    y = 0.13 * x + rng.normal(size=300)
    df = dated(x, y) if key == "date" else pd.DataFrame({"id": np.arange(300), "x": x, "y": y})
    return df, slope_pvalue(y, x)


def trial(rng):
    df = clusters(rng, 30, shares=(1, 0.3), effect=0.27)
    means = df.groupby("customer_id").agg(x=("x", "mean"), y=("y", "mean"), n=("y", "size"))
    fit = sm.WLS(means.y, sm.add_constant(means.x), 1 / (0.3 + 0.7 / means.n)).fit()
    return df, fit.pvalues["x"]


def within(rng):
    df = clusters(rng, 30, shares=(0.3, 0.3), effect=0.11)
    fit = sm.MixedLM(df.y, sm.add_constant(df.x), df.customer_id).fit(method="powell")
    return df, fit.pvalues["x"]


def same_step(rng, slope):
    x = ar(rng, 300, slope)
    y = 0.14 * x + ar(rng, 300, slope)
    return dated(x, y), slope_pvalue(y[1:] - slope * y[:-1], x[1:] - slope * x[:-1])


def delay(rng, slope):
    x = ar(rng, 303, slope)
    x, y = x[3:], 0.22 * x[:-3] + ar(rng, 300, slope)
    a, b = x[1:] - slope * x[:-1], y[1:] - slope * y[:-1]
    lags = [(a[:-k], b[k:]) for k in range(1, 13)] + [(a[k:], b[:-k]) for k in range(1, 13)]
    return dated(x, y), 10 * len(lags) * min(stats.pearsonr(*pair).pvalue for pair in lags)


def level_only(rng):
    x = ar(rng, 300, 0.9)
    y = 0.08 * x + rng.normal(size=300)
    return dated(x, y), slope_pvalue(y, x)


POWERS = {
    "independent rows with a date": partial(independent_rows, key="date"),
    "independent rows with an id": partial(independent_rows, key="id"),
    "x by cluster, against weighted means": trial,
    "x within clusters, against a mixed model": within,
    "AR 0.9, against prewhitening": partial(same_step, slope=0.9),
    "a delay without memory, against Bonferroni": partial(delay, slope=0),
    "a delay in AR 0.8, against Bonferroni": partial(delay, slope=0.8),
    "y is AR 0.9 x plus white noise, against OLS": level_only,
}


def power(draws):
    for k, (name, make) in enumerate(POWERS.items()):
        made = (make(np.random.default_rng([100 + k, draw])) for draw in range(draws))
        ours, right = (np.array([(pvalue(df), p) for df, p in made]) < 0.05).mean(axis=0)
        print(f"{name:46} {ours:6.1%} against {right:6.1%}", flush=True)


def cover(draws):
    """The share of positive values is one half in each of these."""
    names = [
        "20 clusters",
        "500 clusters",
        "AR 0.5",
        "AR 0.9, 60 steps",
        "AR 0.9, 1,000 steps",
        "AR 2",
        "panel, 30 AR of 24",
    ]
    for k, name in enumerate(names):
        made = (NULLS[name](np.random.default_rng([200 + k, draw])) for draw in range(draws))
        low, high = np.array([df.gm.prob("x > 0").interval() for df in made]).T
        print(f"{name:36} covers {np.mean((low < 0.5) & (high > 0.5)):6.1%}", flush=True)


if __name__ == "__main__":
    task, draws, *rest = [*sys.argv[1:], "1000"][: max(len(sys.argv) - 1, 2)]
    {"level": level, "power": power, "cover": cover}[task](int(draws), *rest)
