"""`df.gm.effect` in 20 settings with a known effect: coverage, and error beside DoubleML's.

python -m benchmarks.effects coverage [draws] [first seed] [settings ...]
python -m benchmarks.effects doubleml [draws] [first seed] [settings ...]
python -m benchmarks.effects parts [draws] [first seed]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import pdgm


def frame(x, t, y, **more):
    return pd.DataFrame(x).add_prefix("x").assign(t=t, y=y, **more)


def flip(rng, odds):
    return (rng.random(len(odds)) < expit(odds)).astype(int)


def binary(odds, mean, effect=lambda x: 1.0, truth=1.0, n=1000, p=5, noise=None):
    """A two-level cause: its log odds, the outcome's mean without it, and its effect."""

    def draw(rng):
        x = rng.normal(size=(n, p))
        t = flip(rng, odds(x.T))
        e = rng.normal(size=n) if noise is None else noise(rng, x.T, t)
        return frame(x, t, mean(x.T) + effect(x.T) * t + e), truth, {}

    return draw


def dose(level, mean, response, truth, **options):
    """A numeric cause: its mean, the outcome's mean without it, and the response to it."""

    def draw(rng):
        x = rng.normal(size=(1000, 5))
        t = level(x.T) + rng.normal(size=1000)
        return frame(x, t, mean(x.T) + response(t, x.T) + rng.normal(size=1000)), truth, options

    return draw


def odds(x):
    return 0.6 * x[0] - 0.4 * x[1] + 0.3 * x[2]


def line(x):
    return x[0] - x[1] + 0.5 * x[3]


def curved(x):
    return x[0] ** 2 + 2 * np.sin(1.5 * x[1]) + np.abs(x[2])


def bent_odds(x):
    return 0.4 * (x[0] ** 2 - 1) + 0.7 * np.sin(1.5 * x[1])


def skewed(rng):
    x = rng.normal(size=(1000, 5))
    t = flip(rng, odds(x.T))
    return frame(np.exp(x), t, line(x.T) + t + rng.normal(size=1000)), 1.0, {}


def counts(rng):
    x = rng.normal(size=(1000, 5))
    t = flip(rng, odds(x.T))
    y = rng.poisson(np.exp(0.4 * line(x.T) + 0.4 * t))
    return frame(x, t, y), np.exp(0.16 * 2.25 / 2) * np.expm1(0.4), {}


def rare(rng):
    x = rng.normal(size=(3000, 5))
    t = flip(rng, odds(x.T))
    z, w = np.polynomial.hermite_e.hermegauss(40)
    truth = w @ (expit(-3.5 + 0.75 * z) - expit(-4 + 0.75 * z)) / w.sum()
    return frame(x, t, flip(rng, -4 + 0.5 * line(x.T) + 0.5 * t)), truth, {}


def gaps(chance):
    def draw(rng):
        df, truth, _ = binary(odds, line)(rng)
        for name in ("x0", "x3"):
            df[name] = df[name].mask(rng.random(len(df)) < chance(df))
        return df, truth, {}

    return draw


def clusters(rng):
    school = np.repeat(np.arange(50), 20)
    own, shock = rng.normal(size=(2, 50))
    x = rng.normal(size=(1000, 5))
    x[:, 0] = own[school]
    t = flip(rng, 0.6 * own)[school]
    y = line(x.T) + t + 0.6 * shock[school] + rng.normal(size=1000)
    return frame(x, t, y, school=school), 1.0, {"design": {"cluster": "school"}}


def weighted(rng):
    x = rng.normal(size=(2000, 5))
    chance = 0.15 + 0.7 * expit(1.5 * x[:, 4])
    t = flip(rng, odds(x.T))
    df = frame(x, t, line(x.T) + (1 + x[:, 4]) * t + rng.normal(size=2000), w=1 / chance)
    return df[rng.random(2000) < chance], 1.0, {"design": {"weights": "w"}}


def three(rng):
    x = rng.normal(size=(1000, 5))
    region = rng.integers(6, size=1000)
    push = odds(x.T) + 0.5 * (region % 2)
    t = (np.outer(push, [0, 0.5, 1]) + rng.gumbel(size=(1000, 3))).argmax(axis=1)
    y = line(x.T) + region % 2 + 0.5 * t + rng.normal(size=1000)
    df = frame(x, np.array([*"abc"])[t], y, x5=np.array([*"uvwxyz"])[region])
    return df, 1.0, {"between": ("a", "c")}


def weak(x):
    return 0.12 * x.sum(axis=0)


SETTINGS = {
    "small_trial": binary(lambda x: 0 * x[0], line, n=80),
    "lines": binary(odds, line),
    "weak_confounders": binary(weak, weak, lambda x: 0.15, 0.15, n=500, p=8),
    "thirty_covariates": binary(weak, weak, p=30),
    "curved_outcome": binary(odds, curved),
    "both_curved": binary(bent_odds, curved),
    "products": binary(lambda x: 0.5 * x[0] * x[1] + 0.3 * x[2], lambda x: x[0] * x[1] + x[2]),
    "skewed_covariates": skewed,
    "varying_effect": binary(lambda x: odds(x) - 1, line, lambda x: 1 + x[0] + 0.5 * x[4]),
    "unequal_variance": binary(
        lambda x: odds(x) - 1.5,
        line,
        noise=lambda rng, x, t: (1 + 2 * t) * np.exp(x[0] / 3) * rng.standard_t(5, len(t)),
    ),
    "thin_overlap": binary(lambda x: 2.5 * odds(x), line),
    "counts": counts,
    "rare_outcome": rare,
    "random_gaps": gaps(lambda df: 0.2),
    "selective_gaps": gaps(lambda df: expit(df.x1 + df.t - 2)),
    "clusters": clusters,
    "survey_weights": weighted,
    "three_levels": three,
    "dose": dose(lambda x: 1.5 * bent_odds(x), curved, lambda t, x: (0.5 + 0.3 * x[4]) * t, 0.5),
    "curved_dose": dose(odds, curved, lambda t, x: np.tanh(t), 2 * np.tanh(1), between=(-1, 1)),
}


def ours(df, options):
    design = options.get("design", {})
    covariates = [name for name in df if name.startswith("x")]
    gm = df.gm(**design) if design else df.gm
    found = gm.effect("t", "y", adjust=covariates, between=options.get("between"))
    return found.value, *found.interval()


def doubleml(df, options):
    """Five folds of LightGBM, with small trees and a low learning rate, for so few rows."""
    import doubleml as dml
    from lightgbm import LGBMClassifier, LGBMRegressor

    tuned = {
        "n_estimators": 100,
        "learning_rate": 0.05,
        "num_leaves": 8,
        "verbose": -1,
        "n_jobs": 1,
    }
    if "between" in options:  # only levels can be compared, by keeping their rows
        df = df[df.t.isin(options["between"])]
        df = df.assign(t=(df.t == options["between"][1]).astype(int))
    df, design = pd.get_dummies(df, dtype=float).reset_index(drop=True), options.get("design", {})
    covariates = [name for name in df if name.startswith("x")]
    data = dml.DoubleMLData(
        df, "y", "t", covariates, cluster_cols=design.get("cluster"), force_all_x_finite="allow-nan"
    )
    outcome = (LGBMClassifier if df.y.nunique() == 2 else LGBMRegressor)(**tuned)
    if df.t.nunique() > 2:
        model = dml.DoubleMLPLR(data, outcome, LGBMRegressor(**tuned))
    else:
        weights = (df.w / df.w.mean()).to_numpy() if "weights" in design else None
        model = dml.DoubleMLIRM(data, outcome, LGBMClassifier(**tuned), weights=weights)
    model.fit()
    return model.coef[0], *model.confint().iloc[0]


def measure(method, name, draws, first):
    """Give the coverage, the bias, the root mean squared error and the CPU seconds a draw."""
    rows, seconds = [], []
    for seed in range(first, first + draws):
        df, truth, options = SETTINGS[name](np.random.default_rng(seed))
        start = time.process_time()
        value, low, high = method(df, options)
        seconds.append(time.process_time() - start)
        rows.append((low <= truth <= high, value - truth, (value - truth) ** 2))
    covered, bias, squared = np.mean(rows, axis=0)
    return covered, bias, squared**0.5, np.median(seconds)


def parts(draws, first):
    """Cover the effects in segments and through a mediator. The segments are all alike."""
    rows = []
    for seed in range(first, first + draws):
        df, _, _ = binary(odds, line)(rng := np.random.default_rng(seed))
        df = df.assign(
            g=rng.choice([*"abc"], len(df)), m=0.7 * df.t + df.x0 / 2 + rng.normal(size=len(df))
        )
        effect = partial(
            df.assign(y=df.y + df.m).gm.effect, "t", "y", adjust=[f"x{j}" for j in range(5)]
        )
        by, through = effect(by="g"), effect(through="m").table.iloc[1:]
        split = (through.low <= [1, 0.7]) & (through.high >= [1, 0.7])
        rows.append(
            [
                ((by.table.low <= 1.7) & (by.table.high >= 1.7)).mean(),
                *split,
                by.heterogeneity <= 0.05,
            ]
        )
    for name, share in zip(
        ["segment", "direct", "mediated", "said to differ"], np.mean(rows, axis=0)
    ):
        print(f"| {name} | {share:.1%} |")


def main(task="coverage", draws=1000, first=0, *names):
    if task == "parts":
        parts(int(draws), int(first))
        return
    for name in names or SETTINGS:
        covered, bias, error, seconds = measure(ours, name, int(draws), int(first))
        row = f"| {name} | {covered:.1%} | {bias:+.3f} | {error:.3f} | {seconds * 1e3:.0f} ms |"
        if task == "doubleml" and name != "curved_dose":  # it has no dose-response curve
            with warnings.catch_warnings(action="ignore"):
                covered, _, theirs, slow = measure(doubleml, name, int(draws), int(first))
            row += f" {covered:.0%} | {theirs:.3f} | {slow * 1e3:.0f} ms | {slow / seconds:.0f}x |"
        print(row, flush=True)


if __name__ == "__main__":
    print(f"pdgm {pdgm.__version__}")
    main(*sys.argv[1:])
