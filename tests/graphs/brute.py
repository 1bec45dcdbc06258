"""Random graphs, and their theory by enumeration, straight from the definitions."""

from itertools import combinations, product

import networkx as nx
import numpy as np


def random_arrows(seed, sizes=(3, 7)):
    rng = np.random.default_rng(seed)
    size, density = rng.integers(*sizes), rng.uniform(0.2, 0.75)
    order = rng.permutation(size).tolist()
    return list(range(size)), [pair for pair in combinations(order, 2) if rng.random() < density]


def digraph(nodes, arrows):
    graph = nx.DiGraph(arrows)
    graph.add_nodes_from(nodes)
    return graph


def subsets(items):
    return [frozenset(s) for k in range(len(items) + 1) for s in combinations(items, k)]


def minimal(sets):
    return {s for s in sets if not any(other < s for other in sets)}


def colliders(arrows):
    joined = set(map(frozenset, arrows))
    return {
        (frozenset((a, b)), c)
        for (a, c), (b, d) in combinations(arrows, 2)
        if c == d and frozenset((a, b)) not in joined
    }


def equivalent(arrows):
    """All DAGs with the same skeleton and colliders (Verma and Pearl)."""
    own = colliders(arrows)
    free = [(a, b) for a, b in arrows if not any(b == c and a in pair for pair, c in own)]
    fixed = [arrow for arrow in arrows if arrow not in free]
    tries = (fixed + list(chosen) for chosen in product(*([e, e[::-1]] for e in free)))
    return [
        frozenset(t)
        for t in tries
        if colliders(t) == own and nx.is_directed_acyclic_graph(nx.DiGraph(t))
    ]


class Linear:
    """A linear model on a DAG, with unit noise and random slopes."""

    def __init__(self, nodes, arrows, seed):
        rng, self.slopes = np.random.default_rng(seed), np.zeros((len(nodes), len(nodes)))
        for a, b in arrows:
            self.slopes[a, b] = rng.uniform(0.5, 1.5)
        self.total = np.linalg.inv(np.eye(len(nodes)) - self.slopes)
        self.cov = self.total.T @ self.total

    def fit(self, x, y, given):
        """The slope of x in the regression of y, and its variance times the rows."""
        terms = [x, *given]
        inverse = np.linalg.inv(self.cov[np.ix_(terms, terms)])
        slopes = inverse @ self.cov[terms, y]
        return slopes[0], (self.cov[y, y] - slopes @ self.cov[terms, y]) * inverse[0, 0]
