"""Each method through each source, at three sizes, beside the fastest Python peer that has it.

python -m benchmarks.everything [table ...] [method ...] [--alone]

The tables are numbers, text, mixed, gaps, wide, counts, covariance and dask. A row gives the time
and the lead at the two smaller sizes, and how the time grows at ten times the second.
"""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import pdgm
import pdgm.dask
from benchmarks.harness import best, duration

TABLES = ["numbers", "text", "mixed", "gaps", "wide", "counts", "covariance", "dask"]
ONE = ("v4", "v5", ["v0", "v1"])
MANY = [(f"v{a}", f"v{b}", ["v0", "v1"]) for a in range(2, 12) for b in range(2, a)]
CYCLE = [("v0", "v1"), ("v1", "v2"), ("v2", "v3"), ("v3", "v0")]


def table(kind, rows):
    """Give rows in which each column follows two earlier ones, and that DAG."""
    width = 150 if kind == "wide" else 12
    labelled = {"text": width, "counts": width, "mixed": 4, "gaps": 4}.get(kind, 0)
    rng, columns, parents = np.random.default_rng(2027), {}, {}
    for k in range(width):
        parents[f"v{k}"] = [f"v{j}" for j in rng.permutation(k)[:2]]
    for k, (name, own) in enumerate(parents.items()):
        x = sum((-0.6) ** i * 0.7 * columns[v] for i, v in enumerate(own)) + rng.normal(size=rows)
        columns[name] = np.digitize(x, [-0.5, 0.5]) - 1 if k < labelled else x
    words = pd.Series(["low", "middle", "high"], dtype="str")
    df = pd.DataFrame(columns)
    df = df.assign(**{v: words.take(df[v] + 1).array for v in df.columns[:labelled]})
    return df.mask(rng.random(df.shape) < 0.02) if kind == "gaps" else df, pdgm.DAG(parents)


def calls(kind, df, dag, folder):
    """Give each method that suits the table, from the source to the result."""
    rows = df
    if kind == "counts":
        df = df.value_counts().reset_index()
    if kind == "dask":
        df = dd.from_pandas(df, chunksize=250_000).persist()
    cov = df.cov() if kind == "covariance" else None
    gm = {
        "counts": lambda: df.gm(freq="count"),
        "covariance": lambda: pdgm.from_covariance(cov, len(df)),
    }.get(kind, lambda: df.gm)
    text = rows.v0.dtype.kind != "f"
    found = {
        "audit": lambda: gm().audit(),
        "ci_test": lambda: gm().ci_test(*ONE),
        "ci_tests": lambda: gm().ci_tests(MANY),
        "check": lambda: gm().check(dag),
        "explain": lambda: gm().explain("v4", "v5"),
        "independence_graph": lambda: gm().independence_graph(),
        "learn_dag": lambda: gm().learn_dag(),
        "fit_bn": lambda: gm().fit_bn(dag),
    }
    if text:
        found["joint"] = lambda: gm().joint(["v0", "v1", "v2"])
        found["prob"] = lambda: gm().prob({"v1": "low"}, {"v0": "low"})
        found["fit_loglinear"] = lambda: gm().fit_loglinear(CYCLE)
    else:
        found["glasso"] = lambda: gm().independence_graph(method="glasso")
        found["fit_ggm"] = lambda: gm().fit_ggm(dag.moralize())
    if not text and cov is None:
        found["prob"] = lambda: gm().prob("v1 > 0", "v0 > 0")
    if kind == "numbers":
        found["spearman"] = lambda: gm().ci_test(*ONE, method="spearman")
    if kind == "mixed":
        found["compare_groups"] = lambda: gm().compare_groups("v0", permutations=99)
    if kind in ("counts", "covariance"):
        return found
    network, path = rows.head(20_000).gm.fit_bn(dag), Path(folder, "network.json")
    done = (lambda lazy: lazy.compute()) if kind == "dask" else lambda result: result
    found["predict"] = lambda: done(network.predict(df, "v5"))
    found["logpdf"] = lambda: done(network.logpdf(df))
    if kind == "gaps":
        found["impute"] = lambda: network.impute(df)
    elif kind != "dask":
        found["sample"] = lambda: network.sample(len(df))
        found["diagnose"] = lambda: network.diagnose(df)
        found["query"] = lambda: repr(network.query("v2", {"v9": rows.v9[0]}))
        on = {"v9": "low"} if kind == "text" else "v9"
        found["effect"] = lambda: network.effect("v0", on, ("low", "high") if text else None)
        found["save, load"] = lambda: (network.save(path), pdgm.load(path))
    return found


def fastest(call, budget=0.5):
    """A call is repeated unless it is very slow, so imports and compiling do not count."""
    first = best(call, 1)
    return first if first > 8 else min(first, best(call, 20, budget))


def run(kind, methods, alone, folder):
    sizes = (1_000, 10_000, 100_000) if kind == "wide" else (1_000, 100_000, 1_000_000)
    cells, times = {}, {}
    for rows in sizes:
        df, dag = table(kind, rows)
        theirs = {}
        if not alone and rows < sizes[-1] and kind in TABLES[:5]:
            from benchmarks import peers

            theirs = peers.calls(kind, df, dag, ONE, MANY, CYCLE)
        for method, call in calls(kind, df, dag, folder).items():
            if methods and method not in methods:
                continue
            ours = fastest(call)
            cell = duration(ours)
            if method in theirs:
                least, peer = min((fastest(make()), name) for name, make in theirs[method].items())
                cell += f", {least / ours:.1f}x {peer}"
            if rows == sizes[-1]:
                cell = f"{ours / times[method]:.1f}x"
            times[method] = ours
            cells.setdefault(method, []).append(cell)
    for method, row in cells.items():
        print(f"| {kind} | `{method}` | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    words = [word for word in sys.argv[1:] if word != "--alone"]
    with tempfile.TemporaryDirectory() as scratch:
        for name in [word for word in words if word in TABLES] or TABLES:
            run(name, set(words) - set(TABLES), "--alone" in sys.argv, scratch)
