"""The level and power of a library's default test.

    python -m benchmarks.calibration pdgm|pgmpy|bnlearn [repeats] [part of a setting's name]

Each setting draws x and y independent given the other columns. For power, y also takes after x.
Every library meets the same tables in the same order; the peers get them without incomplete rows.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import pdgm
from benchmarks.harness import run_r

LABELS = pd.CategoricalDtype(list("abcdefgh"))
POWER = 200  # tables with a dependence, in each setting


def chance(rng, logit):
    return rng.random(len(logit)) < 1 / (1 + np.exp(-logit))


def named(values):
    return pd.Categorical.from_codes(np.asarray(values, np.int8), dtype=LABELS, validate=False)


def frame(x, y, *given):
    return pd.DataFrame({"x": x, "y": y} | {f"z{i}": z for i, z in enumerate(given)}, copy=False)


def table(levels, given, skew=1.0):
    """Categories that lean towards the sum of the given ones; `skew` thins out the later levels."""

    def draw(rng, n, pull):
        shares = skew ** np.arange(levels) / (skew ** np.arange(levels)).sum()
        z = rng.choice(levels, (given + 2, n), p=shares)
        x, y = (
            np.where(rng.random(n) < 0.3 * (given > 0), z[2:].sum(0) % levels, v) for v in z[:2]
        )
        return frame(named(x), named(np.where(rng.random(n) < pull, x, y)), *map(named, z[2:]))

    return draw


def flags(share):
    """Two rare flags, whose table has an expected count far below 1."""

    def draw(rng, n, pull):
        x, y = rng.random((2, n)) < share
        return frame(named(x), named(np.where(rng.random(n) < pull, x, y)))

    return draw


def numbers(noise, given=1, link=lambda v: v):
    def draw(rng, n, pull):
        z = rng.normal(size=(given, n))
        first = z[0] if given else rng.normal(size=n)
        e, f = noise(rng, first), noise(rng, first)
        return frame(link(z.sum(0) / 2 + e), link(z.sum(0) / 2 + f + pull * e), *z)

    return draw


def normal(rng, z):
    return rng.normal(size=len(z))


def logistic(given):
    def draw(rng, n, pull):
        z = rng.normal(size=(given, n))
        x = chance(rng, 5 * z.sum(0))
        return frame(named(x), named(chance(rng, 5 * z.sum(0) + 10 * pull * (x - 0.5))), *z)

    return draw


def group_variance(rng, n, pull):
    z = rng.random(n) < 0.25
    e, f = rng.normal(size=(2, n)) * (1 + 3 * z)
    return frame(z + e, z + f + pull * e, named(z))


def rare_in_wide_group(rng, n, pull):
    z = rng.random(n) < 0.3
    x = rng.random(n) < np.where(z, 0.5, 0.1)
    return frame(named(x), rng.normal(size=n) * (1 + 3 * z) + 6 * pull * x, named(z))


def xor(rng, n, pull):
    a, b = rng.random((2, n)) < 0.5
    e, f = rng.normal(size=(2, n))
    return frame(2 * (a ^ b) + e, 2 * (a ^ b) + f + pull * e, named(a), named(b))


def slopes(rng, n, pull):
    g, (z, e, f) = rng.random(n) < 0.5, rng.normal(size=(3, n))
    return frame(z * (2 * g - 1) + e, z * (2 * g - 1) + f + pull * e, named(g), z)


def many_slopes(groups, given):
    """x and y share a slope on the first number that each group draws for itself."""

    def draw(rng, n, pull):
        g, (e, f, *z) = rng.integers(groups, size=n), rng.normal(size=(given + 2, n))
        line = rng.normal(size=groups)[g] * z[0]
        return frame(line + e, line + f + pull * e, pd.Categorical(g), *z)

    return draw


def hidden(curve, given):
    """x and y share a curve in the first given number, and each leans on another."""

    def draw(rng, n, pull):
        e, f, *z = rng.normal(size=(given + 2, n))
        return frame(curve(z[0]) + z[1] + e, curve(z[0]) + z[2] + f + pull * e, *z)

    return draw


def classes(rng, n, pull):
    z = rng.normal(size=n)
    x = np.digitize(z + rng.normal(size=n), [-1, 0, 1.5])
    return frame(named(x), z + rng.exponential(size=n) + 2 * pull * (x == 1), z)


def many_levels(rng, n, pull):
    z, x = rng.normal(size=n), np.minimum(rng.geometric(0.06, n), 60)
    return frame(pd.Categorical(x), z + np.exp(rng.normal(size=n)) + 6 * pull * (x % 2), z)


def likert(rng, n, pull):
    z, e, f = rng.normal(size=(3, n))
    z = np.digitize(z, [-1.2, -0.4, 0.4, 1.2])
    x, y = (np.digitize(z / 2 + v, [0, 0.7, 1.4, 2.2]) for v in (e, f + pull * e))
    return frame(x, y, z)


def with_gaps(draw, column, cause):
    """Blank a column at random, more often where `cause` of the rows is high."""

    def gappy(rng, n, pull):
        df = draw(rng, n, pull)
        return df.assign(**{column: df[column].mask(chance(rng, cause(df) - 1.5))})

    return gappy


SIZES = (30, 200, 5000)
SETTINGS = {
    "2 levels, none given": (table(2, 0), (30, 60)),
    "2 rare levels, 1 given": (table(2, 1, 0.1), (100, 1000)),
    "2 levels, 6 given": (table(2, 6), (60, 1000)),
    "2 levels, 10 given": (table(2, 10), (300, 5000)),
    "3 levels, 2 given": (table(3, 2), (30, 200, 1000)),
    "4 uneven levels, 1 given": (table(4, 1, 0.4), (30, 300)),
    "4 levels, 4 given": (table(4, 4), (300, 5000)),
    "normal, 3 given": (numbers(normal, 3), SIZES),
    "log-normal noise, none given": (numbers(lambda r, z: np.exp(normal(r, z)), 0), (30, 200)),
    "log-normal noise, 2 given": (numbers(lambda r, z: np.exp(normal(r, z)), 2), SIZES),
    "t noise, 3 dof": (numbers(lambda r, z: r.standard_t(3, len(z))), (50, 500)),
    "log-normal columns": (numbers(lambda r, z: normal(r, z) / 2, 2, np.exp), SIZES),
    "noise proportional to z": (numbers(lambda r, z: z * normal(r, z)), (30, 100, 5000)),
    "noise growing with z, 3 given": (numbers(lambda r, z: np.exp(z / 2) * normal(r, z), 3), SIZES),
    "steep logistic, 1 given": (logistic(1), (30, 100, 500, 5000)),
    "steep logistic, 3 given": (logistic(3), (200, 5000)),
    "variance by group": (group_variance, SIZES),
    "rare level in the wide group": (rare_in_wide_group, (30, 100, 1000)),
    "XOR of two given": (xor, (30, 1000)),
    "slopes by group": (slopes, (60, 1000)),
    "4 classes and a skewed number": (classes, (30, 200, 2000)),
    "40 uneven levels and a skewed number": (many_levels, (100, 1000)),
    "Likert items": (likert, (50, 1000)),
    "gaps in z at random": (with_gaps(numbers(normal, 2), "z0", lambda d: 0 * d.x), (40, 1000)),
    "gaps in z, by x": (with_gaps(numbers(normal), "z0", lambda d: 2 * d.x), (60, 1000)),
    "gaps in z, by x and y": (
        with_gaps(numbers(normal), "z0", lambda d: 2 * (d.x + d.y)),
        (60, 1000),
    ),
    "gaps in y, by x; categories": (
        with_gaps(table(3, 1), "y", lambda d: 2 * (d.x == "a")),
        (60, 1000),
    ),
    "2 flags, each true in 1%": (flags(0.01), (300, 1500)),
    "a U in one of 12 given": (hidden(np.square, 12), (100, 1000)),
    "slopes by 40 groups": (many_slopes(40, 1), (200, 2000)),
    "slopes by 5 groups, 4 given numbers": (many_slopes(5, 4), (100, 1000)),
    "a U in one of 3 given": (hidden(np.square, 3), (100, 1000)),
    "a wave in one of 3 given": (hidden(lambda z: np.sin(2 * z), 3), (100, 1000)),
}


def drawn(function, given, law="normal"):
    """`function(z, e, rng)` makes x and y from the given numbers; y's noise takes after x's."""

    def draw(rng, n, pull):
        z, (e, f) = getattr(rng, law)(size=(given, n)), rng.normal(size=(2, n))
        return frame(function(z, e, rng), function(z, f + pull * e, rng), *z)

    return draw


def codes(rng, n, pull):
    state, (e, f), means = rng.integers(30, size=n), rng.normal(size=(2, n)), rng.normal(size=30)
    return frame(means[state] + e, means[state] ** 2 + f + pull * e, state)


def flag_and_count(rng, n, pull):
    g, z = rng.integers(3, size=n), rng.gamma(2, size=n)
    x = chance(rng, np.log(z) + g - 1.5)
    return frame(x, rng.poisson(z * (1 + g) * (1 + pull * x)), named(g), z)


def rating(z, e, rng):
    return np.digitize(z[0] + e, [-1.5, -0.5, 0.3, 1, 2])


# Written once the default test was fixed, and never tuned to.
UNSEEN = {
    "a product of two of 4 given": (drawn(lambda z, e, r: z[0] * z[1] + z[2] + e, 4), (150, 1500)),
    "a step": (drawn(lambda z, e, r: 2.0 * (z[0] > 0.3) + e, 1), (100, 1000)),
    "logarithms of skewed numbers": (
        drawn(lambda z, e, r: np.log(z).sum(0) + e, 2, "exponential"),
        (80, 800),
    ),
    "overdispersed counts": (
        drawn(lambda z, e, r: r.poisson(np.exp(1 + z[0] / 2 + e / 2)), 2),
        (100, 1000),
    ),
    "amounts with half zeros": (
        drawn(lambda z, e, r: np.exp(z[0] + e) * (z[0] + e > 0), 1),
        (100, 1000),
    ),
    "shares": (drawn(lambda z, e, r: 1 / (1 + np.exp(-2 * z.sum(0) - e)), 2), (60, 600)),
    "ratings given a number": (drawn(rating, 1), (100, 1000)),
    "the larger of two given": (drawn(lambda z, e, r: 2 * z.max(0) + e, 2), (100, 1000)),
    "30 whole-number codes": (codes, (300, 1500)),
    "a flag and a count": (flag_and_count, (100, 1000)),
}


def ours(frames):
    """Give the p-values; NaN for a refusal, or a test without information."""
    for df in frames:
        try:
            test = df.gm.ci_test("x", "y", list(df.columns[2:]))
            yield test.pvalue if test.informative else np.nan
        except pdgm.PdgmError:
            yield np.nan


def pgmpy(frames):
    from pgmpy.ci_tests import get_ci_test

    default = None  # looking it up takes longer than a test
    for df in frames:
        try:
            with warnings.catch_warnings(action="ignore"):
                default = default or type(get_ci_test(None, data=df.dropna()))
                yield default(data=df.dropna()).run_test("x", "y", list(df.columns[2:]))[1]
        except ValueError:
            yield np.nan


def bnlearn(frames):
    code = """library(bnlearn); reply(unname(sapply(split(d[-1], d$sample), function(s) tryCatch(
        ci.test("x", "y", names(s)[-(1:2)], data=droplevels(s))$p.value, error=function(e) -1))))"""
    stacked = pd.concat(dict(enumerate(frames)), names=["sample", None]).dropna().reset_index(0)
    return [p if isinstance(p, int | float) and p >= 0 else np.nan for p in run_r(code, d=stacked)]


def pvalues(library, draw, n, pull, repeats, seed):
    rng = np.random.default_rng([seed, n, pull > 0])
    return np.fromiter(library(draw(rng, n, pull) for _ in range(repeats)), float)


def main(library, repeats="3000", part=""):
    test = {"pdgm": ours, "pgmpy": pgmpy, "bnlearn": bnlearn}[library]
    print("| Setting | Rows | No answer | At 5% | At 0.1% | Power |\n" + "|---" * 6 + "|")
    for seed, (name, (draw, sizes)) in enumerate((SETTINGS | UNSEEN).items()):
        for n in sizes if part in name else ():
            null = pvalues(test, draw, n, 0, int(repeats), seed)
            pull = min(3 / n**0.5, 0.6)
            power = np.mean(pvalues(test, draw, n, pull, min(int(repeats), POWER), seed) < 0.05)
            print(
                f"| {name} | {n:,} | {np.isnan(null).mean():.0%} | {np.mean(null < 0.05):.1%} "
                f"| {np.mean(null < 0.001):.2%} | {power:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
