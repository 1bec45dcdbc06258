"""Lagged DAGs against PCMCI+: wrong or missing arrows, and processor time. And unrelated series.

python -m benchmarks.lags systems [count]     # with tigramite, if it is installed
python -m benchmarks.lags unrelated [draws]
"""

import importlib.util
import sys
import time

import numpy as np
import pandas as pd

SERIES, LAGS, STEPS = 20, 3, 500


def system(rng, curved):
    """Each series follows its own last step. Of 30 further arrows, about 30% are within a step."""
    arrows = {(j, 1, j): rng.uniform(0.3, 0.7) for j in range(SERIES)}
    while len(arrows) < SERIES + 30:
        a, b = sorted(rng.choice(SERIES, 2, replace=False).tolist())
        lag = 0 if rng.random() < 0.3 else int(rng.integers(1, LAGS + 1))
        arrows[a, lag, b] = rng.choice([-1, 1]) * rng.uniform(0.2, 0.5)
    shapes = [lambda x: x, lambda x: 2 * np.tanh(x), lambda x: 1.5 * np.abs(x)]
    bend = {key: shapes[rng.integers(3) * (curved and key[0] != key[2])] for key in arrows}
    values = rng.normal(size=(STEPS + 100, SERIES))
    for t in range(LAGS, len(values)):
        for a, lag, b in sorted(arrows, key=lambda key: key[2]):
            values[t, b] += arrows[a, lag, b] * bend[a, lag, b](values[t - lag, a])
    return values[100:], set(arrows)


def unoriented(arrows):
    return {(a, lag, b) if lag else (min(a, b), 0, max(a, b)) for a, lag, b in arrows}


def dated(values):
    return pd.DataFrame(values, pd.date_range("2020-01-01", periods=len(values)))


def by_pdgm(values):
    import pdgm

    edges = dated(values).gm.learn_dag(lags=LAGS).edges
    return {(a.column, a.steps, b) if isinstance(a, pdgm.Lag) else (a, 0, b) for a, b in edges}


def by_tigramite(values):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    found = PCMCI(DataFrame(values), ParCorr()).run_pcmciplus(tau_max=LAGS, pc_alpha=0.01)
    return {(a, lag, b) for a, b, lag in np.argwhere(found["graph"] != "").tolist()}


def systems(count=3):
    learners = {"pdgm": by_pdgm, "tigramite": by_tigramite}
    for name in filter(importlib.util.find_spec, learners):
        for curved in (False, True):
            made = [system(np.random.default_rng([curved, k]), curved) for k in range(count)]
            if name == "pdgm":
                by_pdgm(made[0][0])  # compiles
            start = time.process_time()
            errors = sum(len(unoriented(learners[name](x)) ^ unoriented(true)) for x, true in made)
            seconds = (time.process_time() - start) / count
            kind = "curved" if curved else "linear"
            print(
                f"{name:10} {kind}: {errors} errors among {50 * count} arrows, {seconds:.2f} s each"
            )


def unrelated(draws=100):
    """Count the draws in which any of eight series, with long memories, gets an edge to another."""
    import pdgm

    found = np.zeros(3)
    for draw in range(draws):
        values = np.random.default_rng(draw).normal(size=(300, 8))
        for t in range(1, 300):
            values[t] += values[t - 1] * [1, 1, 1, 0.9, 0.9, 0.5, 0.5, 0]
        gm = dated(values + np.outer(np.arange(300), [0.2, 0, 0, 0, 0.02, 0, 0.01, 0])).gm
        lagged = [
            (a.column if isinstance(a, pdgm.Lag) else a) != b for a, b in gm.learn_dag(lags=2).edges
        ]
        found += [bool(gm.independence_graph().edges), bool(gm.learn_dag().edges), any(lagged)]
    for name, share in zip(
        ["independence_graph()", "learn_dag()", "learn_dag(lags=2)"], found / draws
    ):
        print(f"{name:22} {share:.0%}")


if __name__ == "__main__":
    {"systems": systems, "unrelated": unrelated}[sys.argv[1]](*map(int, sys.argv[2:]))
