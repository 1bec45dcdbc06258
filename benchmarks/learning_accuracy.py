"""The structural Hamming distance of `learn_dag` to the true class, beside tabu search and FLOP.

    python -m benchmarks.learning_accuracy DATA [gaussian|categorical|mixed|logit|gaps|sachs ...]

The defaults were tuned on `--seed 0`, so the report takes another. `--cache FOLDER` keeps the
peers' graphs between runs.
"""

import argparse
import json
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pdgm
from benchmarks import networks_data, random_dags
from benchmarks.harness import run_r

RANDOM = {
    "gaussian": (random_dags.gaussian, [(20, 4), (50, 2), (50, 6), (100, 4)]),
    "categorical": (random_dags.categorical, [(10, 3), (20, 2), (20, 3), (50, 3)]),
    "mixed": (random_dags.mixed, [(10, 3), (15, 2), (20, 3), (30, 2), (40, 3)]),
    "logit": (partial(random_dags.mixed, logits=True), [(10, 3), (15, 2), (20, 3), (30, 2)]),
}
FOLDERS = {"gaussian": "gaussian", "categorical": "discrete", "mixed": "mixed"}


def cases(folder, kind, seed, skip=()):
    """Yield a name, a table and the true DAG."""
    for n in (1000, 10_000) if kind == "categorical" else (500, 5000):
        for name in networks_data.names(folder, FOLDERS[kind]) if kind in FOLDERS else ():
            if name not in skip:
                network = networks_data.load(folder, name)
                yield f"{name}, {n:,} rows", network.sample(n, rng=seed), network.dag
        draw, sizes = RANDOM[kind]
        for p, degree in sizes:
            yield f"random, {p} nodes of degree {degree}, {n:,} rows", *draw(p, degree, n, seed)


def tabu(frame):
    frame = frame.loc[:, frame.nunique() > 1]
    arcs = run_r("reply(unname(bnlearn::arcs(bnlearn::tabu(d))))", d=frame)
    return arcs, []


def flop(frame, penalty=2.0, restarts=50):
    import flopsearch

    x = frame.to_numpy()
    found = flopsearch.flop((x - x.mean(axis=0)) / x.std(axis=0), penalty, restarts=restarts)
    return [frame.columns.to_numpy()[np.argwhere(found == k)].tolist() for k in (1, 2)]


def peer_graph(peer, frame, cache, key):
    path = Path(cache, f"{peer.__name__} {key}.json") if cache else None
    if path and path.exists():
        directed, undirected = json.loads(path.read_text())
    else:
        directed, undirected = peer(frame)
        if path:
            path.write_text(json.dumps([directed, undirected]))
    graph = pdgm.PDAG(list(map(tuple, directed)), list(map(tuple, undirected)), frame.columns)
    return graph if peer is flop else graph.to_dag().cpdag()


def ours(frame, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pdgm.PdgmWarning)  # constant columns in small samples
        return frame.gm.learn_dag(**options)


def distance(graph, truth):
    """A column that was left out counts as a node without edges."""
    graph = pdgm.PDAG(graph.directed_edges, graph.undirected_edges, truth.nodes)
    return graph.compare(truth.cpdag()).shd


def print_table(title, rows):
    total = Counter()
    for k, (name, figures) in enumerate(rows):
        if not k:
            print(f"\n| {title} | {' | '.join(figures)} |\n|---|{'---:|' * len(figures)}")
        print(f"| {name} | {' | '.join(map(str, figures.values()))} |", flush=True)
        total.update(figures)
    print(f"| Sum | {' | '.join(map(str, total.values()))} |")


def compare(folder, kind, seed, cache, skip):
    for name, frame, truth in cases(folder, kind, seed, skip):
        graphs = {"pdgm": ours(frame)}
        for peer in (tabu, flop) if kind == "gaussian" else (tabu,):
            graphs[peer.__name__] = peer_graph(peer, frame, cache, f"{kind} {name} {seed}")
        distances = {who: distance(graph, truth) for who, graph in graphs.items()}
        yield name, {"arrows": len(truth.edges)} | distances


def with_gaps(folder, seed):
    for name in ("ecoli70", "alarm", "child", "sangiovese"):
        network = networks_data.load(folder, name)
        frame = network.sample(5000, rng=seed)
        luck = np.random.default_rng(seed).random(frame.shape)
        tables = {f"{share:.0%} gaps": frame.mask(luck < share) for share in (0, 0.05, 0.2)}
        tables["5% gaps, complete rows only"] = tables["5% gaps"].dropna()
        yield name, {what: distance(ours(table), network.dag) for what, table in tables.items()}


def sachs(folder):
    tables = Path(folder, "tables")
    arcs = pd.read_csv(tables / "sachs-consensus.csv")
    truth = pdgm.DAG(arcs.columns.to_numpy()[np.argwhere(arcs.to_numpy())].tolist(), arcs.columns)
    for file, separator in ("sachs-observational.csv", ","), ("sachs.tsv", "\t"):
        frame = pd.read_csv(tables / file, sep=separator)
        frame.columns = frame.columns.map(
            {v.lower(): v for v in truth.nodes} | {v: v for v in truth.nodes}
        )
        for scale, table in ("as measured", frame), ("logarithms", np.log(frame)):
            graphs = {"pdgm": ours(table)}
            graphs |= {peer.__name__: peer_graph(peer, table, None, "") for peer in (tabu, flop)}
            distances = {who: distance(graph, truth) for who, graph in graphs.items()}
            yield f"{len(frame):,} cells, {scale}", {"arrows": len(truth.edges)} | distances


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="*", default=[*RANDOM, "gaps", "sachs"])
    parser.add_argument("--seed", type=int, default=73019)
    parser.add_argument("--cache")
    parser.add_argument("--skip", nargs="*", default=(), help="networks to leave out")
    args = parser.parse_args()
    for part in args.parts:
        if part in RANDOM:
            print_table(part, compare(args.folder, part, args.seed, args.cache, args.skip))
        else:
            rows = with_gaps(args.folder, args.seed) if part == "gaps" else sachs(args.folder)
            print_table(part, rows)
