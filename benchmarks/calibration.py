"""The level and power of the default test, beside the peers' defaults.

    python -m benchmarks.calibration [repeats] [part of a setting's name] [--peers]

Each setting draws x and y independent given the other columns. For power, y also takes after x.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import pdgm


def chance(rng, logit):
    return rng.random(len(logit)) < 1 / (1 + np.exp(-logit))


def named(values):
    return pd.Categorical.from_codes(np.asarray(values, int), list("abcdefgh"))


def frame(x, y, *given):
    return pd.DataFrame({"x": x, "y": y} | {f"z{i}": z for i, z in enumerate(given)})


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
}


def ours(df):
    """Give the p-value; NaN for a refusal, or a test without information."""
    try:
        test = df.gm.ci_test("x", "y", list(df.columns[2:]))
    except pdgm.PdgmError:
        return np.nan
    return test.pvalue if test.informative else np.nan


def pgmpy(df):
    from pgmpy.ci_tests import get_ci_test

    return get_ci_test(None, data=df).run_test("x", "y", list(df.columns[2:]))[1]


def bnlearn(frames):
    from benchmarks.harness import run_r

    code = """library(bnlearn); reply(sapply(split(d[-1], d$sample), function(s) tryCatch(
        ci.test("x", "y", names(s)[-(1:2)], data=droplevels(s))$p.value, error=function(e) -1)))"""
    stacked = pd.concat(frames, keys=range(len(frames)), names=["sample", None]).reset_index(0)
    return np.array(
        [p if isinstance(p, int | float) and p >= 0 else np.nan for p in run_r(code, d=stacked)]
    )


def tolerant(test, df):
    try:
        with warnings.catch_warnings(action="ignore"):
            return test(df.dropna())
    except Exception:
        return np.nan


def main(repeats=4000, part="", peers=False):
    few = max(repeats // 20, 100)  # for power, and for the peers
    print("| Setting | Rows | No answer | At 5% | At 0.1% | Power |", end="")
    print(
        " pgmpy: at 5%, power | bnlearn: at 5%, power |" * peers + "\n|" + "---|" * (6 + 2 * peers)
    )
    for seed, (name, (draw, sizes)) in enumerate(SETTINGS.items()):
        for n in sizes if part in name else ():
            rng = np.random.default_rng([seed, n, repeats])
            null = np.array([ours(draw(rng, n, 0)) for _ in range(repeats)])
            dependent = [draw(rng, n, min(3 / n**0.5, 0.6)) for _ in range(few)]
            power = np.mean(np.array([ours(df) for df in dependent]) < 0.05)
            cells = [f"{np.isnan(null).mean():.0%}", f"{np.mean(null < 0.05):.1%}"]
            cells += [f"{np.mean(null < 0.001):.2%}", f"{power:.0%}"]
            if peers:
                frames = [draw(rng, n, 0) for _ in range(few)] + dependent
                for p in (np.array([tolerant(pgmpy, df) for df in frames]), bnlearn(frames)):
                    cells.append(f"{np.mean(p[:few] < 0.05):.0%}, {np.mean(p[few:] < 0.05):.0%}")
            print(f"| {name} | {n:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--peers"]
    main(*map(int, words[:1]), *words[1:], peers="--peers" in sys.argv)
