"""Fit networks beside the peers: python -m benchmarks.fitting DATA_FOLDER [part ...]

The parts are sparse, medium, dense, small, alarm, hepar2, mixed and extras.
"""

import logging
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd

import pdgm
from benchmarks import networks_data
from benchmarks.harness import best, duration, report, run_r

ROWS = 1_000_000


def random_network(nodes=30, parents=2, seed=0):
    """A Gaussian network in which each node has that many parents among the earlier ones."""
    rng, locals_ = np.random.default_rng(seed), {}
    for v in range(nodes):
        slopes = {f"x{u}": rng.uniform(-0.9, 0.9) for u in rng.permutation(v)[:parents]}
        locals_[f"x{v}"] = pdgm.Gaussian(rng.normal(), slopes, sd=1)
    return pdgm.Network(locals_)


def pybnesian(frame, dag):
    import pybnesian as pbn

    numeric = frame.select_dtypes("number").shape[1]
    kinds = {0: pbn.DiscreteBN, frame.shape[1]: pbn.GaussianNetwork}
    kinds.get(numeric, pbn.CLGNetwork)(list(dag.nodes), list(dag.edges)).fit(frame)


def pgmpy(frame, dag):
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

    numeric = frame.select_dtypes("number").shape[1]
    model = (LinearGaussianBayesianNetwork if numeric else DiscreteBayesianNetwork)(dag.edges)
    model.add_nodes_from(dag.nodes)
    model.fit(frame)


def bnlearn(frame, dag):
    """R draws the rows from a sample of ours, since a million take long to hand over as text."""
    code = f"""
        suppressMessages(library(bnlearn))
        d <- data.frame(lapply(d, rep, length.out={len(frame)}), check.names=FALSE)
        dag <- model2network("{dag.model_string()}")
        reply(best(function() bn.fit(dag, d)))"""
    return run_r(code, d=frame.head(20_000))


def compare(work, network, rows, peers, target):
    frame, dag = network.sample(rows, rng=0), network.dag
    fit = partial(frame.gm.fit_bn, form="textbook") if network.levels else frame.gm.fit_gbn
    ours = best(lambda: fit(dag))
    times = {"bnlearn": bnlearn(frame, dag)}
    for peer in peers:
        peer(frame.head(20_000), dag)  # imports it
        times[peer.__name__] = best(lambda peer=peer: peer(frame, dag), budget=2)
    report(work, ours, times, target)
    tracemalloc.start()
    fit(dag)
    print(f"  extra memory: {tracemalloc.get_traced_memory()[1] / frame.memory_usage().sum():.1%}")
    tracemalloc.stop()


def extras():
    """Fits that take several passes."""
    network, rng = random_network(), np.random.default_rng(0)
    frame, dag = network.sample(ROWS, rng=0), network.dag
    gappy = frame.head(100_000).mask(rng.random((100_000, 30)) < 0.1)
    flagged = frame.assign(y=frame.x0 - frame.x1 + rng.logistic(size=ROWS) > 0)
    calls = {
        "EM, 100,000 x 30, a tenth of the cells missing": lambda: gappy.gm.fit_gbn(dag),
        "Logit on 3 numbers, 1M rows": lambda: flagged.gm.fit_bn(
            {"y": ["x0", "x1", "x2"]}, form="textbook"
        ),
        "variance=, 2 parents, 1M rows": lambda: frame.gm.fit_gbn(
            {"x2": ["x0", "x1"]}, variance="x2"
        ),
    }
    for work, call in calls.items():
        print(f"| {work} | {duration(best(call, 3))} |")


def main(folder, *parts):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    pd.set_option("future.infer_string", False)  # PyBNesian reads no Arrow text as levels

    def known(name, work, peers):
        compare(work, networks_data.load(folder, name), ROWS, peers, "5x")

    def random(nodes, parents, rows, target):
        work = f"fit_gbn, {rows:,} x {nodes}, {parents} parents a node"
        compare(work, random_network(nodes, parents), rows, [pybnesian, pgmpy], target)

    every = {
        "sparse": lambda: random(30, 2, ROWS, "8x"),
        "medium": lambda: random(30, 3, ROWS, "8x"),
        "dense": lambda: random(30, 6, ROWS, "8x"),
        "small": lambda: random(6, 2, 300, "2x"),
        "alarm": lambda: known("alarm", "fit_bn, alarm, 1,000,000 x 37", [pybnesian, pgmpy]),
        "hepar2": lambda: known("hepar2", "fit_bn, hepar2, 1,000,000 x 70", [pybnesian]),
        "mixed": lambda: known("sangiovese", "fit_bn, sangiovese, 1,000,000 x 15", [pybnesian]),
        "extras": extras,
    }
    for part in parts or every:
        every[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
