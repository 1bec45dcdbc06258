"""Time graph theory beside the peers, on graphs built beforehand: python -m benchmarks.graphs."""

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.base import DAG as PgmpyDAG

from benchmarks.harness import best, report, run_r
from pdgm.graphs import DAG


def random_arrows(size, parents=2):
    rng = np.random.default_rng(0)
    pairs = {(rng.integers(b), b) for b in range(1, size) for _ in range(rng.poisson(parents))}
    return [(f"v{a}", f"v{b}") for a, b in sorted(pairs)]


def in_r(arrows, call):
    """Time a call on `net` (bnlearn) or `dag` (dagitty), both built beforehand."""
    code = f"""net <- bnlearn::empty.graph(unique(c(as.matrix(e))))
        bnlearn::arcs(net) <- as.matrix(e)
        dag <- dagitty::dagitty(paste("dag {{", paste(e$from, "->", e$to, collapse=" "), "}}"))
        reply(best(function() {call}, 3, 1))"""
    return run_r(code, e=pd.DataFrame(arrows, columns=["from", "to"]))


def classes(size):
    arrows = random_arrows(size)
    peers = {"bnlearn": in_r(arrows, "bnlearn::cpdag(net)")}
    peers["pgmpy"] = best(PgmpyDAG(arrows).to_pdag, 3, 1)
    report(f"Class of a DAG, {size:,} nodes", best(DAG(arrows).cpdag), peers, "2x")


def separations(size=200, count=500):
    arrows, rng = random_arrows(size), np.random.default_rng(1)
    ours, theirs, other = DAG(arrows), nx.DiGraph(arrows), PgmpyDAG(arrows)
    asked = [rng.choice(ours.nodes, 5, replace=False).tolist() for _ in range(count)]
    peers = {
        "networkx": best(
            lambda: [nx.is_d_separator(theirs, x, y, set(z)) for x, y, *z in asked], 3
        ),
        "pgmpy": best(lambda: [other.is_dconnected(x, y, z) for x, y, *z in asked], 3),
    }
    own = best(lambda: [ours.separated(x, y, z) for x, y, *z in asked])
    report(f"{count} d-separations, {size} nodes", own, peers, "2x")


def independencies(size=25):
    arrows = random_arrows(size)
    peers = {"dagitty": in_r(arrows, "dagitty::impliedConditionalIndependencies(dag)")}
    work = f"All {len(DAG(arrows).independencies()):,} minimal independencies, {size} nodes"
    report(work, best(DAG(arrows).independencies), peers, "2x")


if __name__ == "__main__":
    classes(200)
    classes(2000)
    separations()
    independencies()
