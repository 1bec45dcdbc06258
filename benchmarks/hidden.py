"""`learn_dag(hidden=True)` beside andrey's FCI and GFCI, on linear data with hidden causes.

`python -m benchmarks.hidden` prints errors summed over the draws, and times. An arrow a -> b is
true if a is an ancestor of b in the DAG behind the data.
"""

import warnings

import numpy as np

from benchmarks import random_dags
from benchmarks.harness import best, duration
from pdgm import DAG, Graph

SETTINGS = [(28, 3, 3, 1_000), (28, 3, 3, 10_000), (56, 3, 6, 2_000)]  # nodes, degree, hidden, rows
SEEDS = range(100, 110)


def world(nodes, degree, hidden, rows, seed):
    """Draw a table, and drop some columns that have two children or more."""
    table, dag = random_dags.gaussian(nodes, degree, rows, seed)
    causes = [v for v in dag.nodes if len(dag.children(v)) > 1]
    latent = np.random.default_rng(seed).choice(causes, hidden, replace=False).tolist()
    return table.drop(columns=latent), DAG(dag, latent=latent)


def errors(found, dag):
    """Count the extra edges, the missing ones, the true arrows and the false ones."""
    apart = found.skeleton().compare(dag.pag().skeleton())
    true = sum(b in dag.descendants(a) for a, b in found.directed_edges)
    return np.array([len(apart.extra), len(apart.missing), true, len(found.directed_edges) - true])


class Marked:
    """andrey's answer, which may hold cycles or tails at both ends, as far as `errors` reads it."""

    def __init__(self, result, labels):
        marks = result.structure.to_numpy()
        self.labels, self.joined = labels, np.argwhere(np.triu(marks))
        arrows = np.argwhere((marks == 1) & (marks.T == 2))
        self.directed_edges = [(labels[a], labels[b]) for a, b in arrows]

    def skeleton(self):
        return Graph([(self.labels[a], self.labels[b]) for a, b in self.joined], self.labels)


def peers():
    import andrey

    warnings.simplefilter("ignore")
    return {
        "FCI": lambda table: Marked(andrey.fci(table, alpha=0.01), table.columns),
        "GFCI": lambda table: Marked(andrey.gfci(table, alpha=0.01), table.columns),
    }


def main():
    learners = {"pdgm": lambda table: table.gm.learn_dag(hidden=True), **peers()}
    print("| Columns, rows | Method | Extra | Missing | True arrows | False arrows | Time |")
    print("|---|---|---|---|---|---|---|")
    for setting in SETTINGS:
        worlds = [world(*setting, seed) for seed in SEEDS]
        for name, learn in learners.items():
            counts = sum(errors(learn(table), dag) for table, dag in worlds)
            seconds = sum(best(lambda: learn(table), 2) for table, _ in worlds[:3]) / 3  # noqa: B023
            cells = [f"{setting[0] - setting[2]}, {setting[3]:,}", name, *counts, duration(seconds)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
