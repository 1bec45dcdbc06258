"""Score `independence_graph`'s methods against true graphs.

`python -m benchmarks.undirected FOLDER [part ...]`, where FOLDER holds the reference networks.
Each figure is the mean F1 over DRAWS data sets, or for unrelated columns the mean number of edges.
"""

import os
import sys
import warnings

import networkx as nx
import numpy as np
import pandas as pd

import pdgm
from benchmarks.networks_data import load, names

DRAWS = int(os.environ.get("DRAWS", 5))
FIRST = int(os.environ.get("FIRST", 100))  # the defaults were chosen on seeds below 100
METHODS = os.environ.get("METHODS", "auto tests bic glasso").split()
SHAPES = {
    "ring of 16": nx.cycle_graph(16),
    "ring of 50": nx.cycle_graph(50),
    "lattice 4 x 4": nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)),
    "lattice 7 x 7": nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7)),
}


def f1(found, truth):
    found, truth = (set(map(frozenset, graph.edges)) for graph in (found, truth))
    return 2 * len(found & truth) / (len(found) + len(truth)) if truth else len(found)


def row(name, n, draw, truth, numeric=True):
    """Print and give each method's mean score on the tables that `draw(n, seed)` makes."""
    tables = [draw(n, seed) for seed in range(FIRST, FIRST + DRAWS)]
    scores = [
        np.mean([f1(pdgm.gm(df).independence_graph(method=method), truth) for df in tables])
        if numeric or method != "glasso"
        else np.nan
        for method in METHODS
    ]
    show(name, n, scores)
    return scores


def show(name, n, scores):
    cells = " | ".join(f"{score:.3f}".replace("nan", "") for score in scores)
    print(f"| {name} | {n:,} | {cells} |", flush=True)


def network_row(folder, name, n, numeric):
    net = load(folder, name)
    name = f"{name} ({len(net.dag.nodes)})"
    return row(name, n, lambda n, seed: net.sample(n, rng=seed), net.dag.moralize(), numeric)


def gaussian(folder):
    for n in (200, 1000, 5000):
        scores = [network_row(folder, name, n, True) for name in names(folder, "gaussian")]
        show("**mean**", n, np.mean(scores, axis=0))


def categorical(folder):
    for name in ("survey", "asia", "sachs", "child", "insurance", "alarm", "hepar2", "sangiovese"):
        for n in (500, 5000):
            network_row(folder, name, n, False)


def gaps(folder):
    """The same networks with a tenth of their values missing."""
    for name in ("ecoli70", "alarm", "sangiovese"):
        net = load(folder, name)

        def draw(n, seed, net=net):
            df = net.sample(n, rng=seed)
            return df.mask(np.random.default_rng([seed, 1]).random(df.shape) < 0.1)

        row(f"{name}, 10% gaps", 2000, draw, net.dag.moralize(), name == "ecoli70")


def couplings(shape, rng, low, high):
    upper = np.triu(nx.to_numpy_array(shape))
    upper *= rng.uniform(low, high, upper.shape) * rng.choice([-1, 1], upper.shape)
    return upper + upper.T


def cycles(_):
    """Gaussian fields whose partial correlations are 0.2 to 0.45 on rings, 0.15 to 0.25 else."""
    for name, shape in SHAPES.items():

        def draw(n, seed, shape=shape, sizes=(0.2, 0.45) if "ring" in name else (0.15, 0.25)):
            rng = np.random.default_rng(seed)
            cov = np.linalg.inv(np.eye(len(shape)) - couplings(shape, rng, *sizes))
            return pd.DataFrame(rng.multivariate_normal(np.zeros(len(shape)), cov, n))

        for n in (200, 1000, 5000):
            row(name, n, draw, shape)


def ising(_):
    """Binary fields with couplings of 0.3 to 0.6, by 100 Gibbs sweeps of a chain for each row."""
    for name, shape in SHAPES.items():

        def draw(n, seed, shape=shape):
            rng = np.random.default_rng(seed)
            j, spins = couplings(shape, rng, 0.3, 0.6), rng.choice([-1.0, 1.0], (len(shape), n))
            for v in [*shape] * 100:
                spins[v] = np.sign(np.tanh(j[v] @ spins) - rng.uniform(-1, 1, n))
            return pd.DataFrame(spins.T > 0)

        for n in (500, 5000):
            row(f"binary {name}", n, draw, shape)


def wide(folder):
    """Independent copies of a network side by side, on fewer rows than columns."""
    for name, copies in ("ecoli70", 10), ("sangiovese", 20), ("alarm", 10):
        net = load(folder, name)
        own = net.dag.moralize().edges
        edges = [(f"{a} {k}", f"{b} {k}") for a, b in own for k in range(copies)]

        def draw(n, seed, net=net, copies=copies):
            parts = [net.sample(n, rng=100 * seed + k).add_suffix(f" {k}") for k in range(copies)]
            return pd.concat(parts, axis=1)

        row(f"{copies} x {name}", 200, draw, pdgm.Graph(edges), name == "ecoli70")


def unrelated(_):
    def raw(n, seed):
        rng = np.random.default_rng(seed)
        parts = rng.lognormal(0, 1.5, (n, 10)), rng.random((n, 10)) < 0.05
        parts += (rng.choice(list("abcd"), (n, 10), p=[0.7, 0.2, 0.07, 0.03]),)
        df = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True)
        return df.mask(rng.random(df.shape) < 0.05)

    def drawn(law, p):
        return lambda n, seed: pd.DataFrame(getattr(np.random.default_rng(seed), law)(size=(n, p)))

    for n in (100, 2000):
        row("30 normal columns", n, drawn("normal", 30), nx.Graph())
        row("30 log-normal columns", n, drawn("lognormal", 30), nx.Graph())
        row("30 skewed and mixed, 5% gaps", n, raw, nx.Graph(), numeric=False)
    row("200 normal columns", 40, drawn("normal", 200), nx.Graph())


if __name__ == "__main__":
    warnings.simplefilter("ignore", pdgm.PdgmWarning)  # a rare level may be absent from a draw
    print(f"| Table | Rows | {' | '.join(METHODS)} |\n|---|---|{'---|' * len(METHODS)}")
    for part in (gaussian, categorical, gaps, cycles, ising, wide, unrelated):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(sys.argv[1])
