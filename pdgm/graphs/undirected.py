"""Undirected graphs."""

from collections.abc import Hashable, Iterable
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.plots import interval_panels, intervals
from pdgm.errors import PdgmValueError, check_share, listing
from pdgm.graphs.base import MAX_LISTED, BaseGraph, at_most
from pdgm.graphs.centrality import MEASURES, centralities
from pdgm.graphs.evidence import Evidence, percentiles, triangle
from pdgm.graphs.reading import read
from pdgm.graphs.separation import Adjacency
from pdgm.labels import as_labels


class Graph(BaseGraph):
    """An undirected graph, in which separation stands for conditional independence.

    `edges` is a list of pairs, text such as "a - b - c", a mapping of each node to its
    neighbours, or a networkx graph. `nodes` fixes the order, and adds nodes without edges.

    >>> graph = Graph([("a", "b"), ("b", "c")], nodes=["d"])
    >>> graph
    Graph of 4 nodes and 2 edges
    a - b; b - c
    Without edges: 'd'
    >>> graph.separated("a", "c", given="b")
    True
    """

    _kind = "Graph"

    def __init__(
        self, edges: Any = (), nodes: Iterable[Hashable] = (), *, evidence: Evidence | None = None
    ) -> None:
        parts = read(edges, directed=False)
        for a, b in parts.directed:
            raise PdgmValueError(
                f"An undirected graph is needed, but this one has the arrow {a} -> {b}. "
                "DAG(...).moralize() gives the undirected graph that a DAG implies."
            )
        self._build(parts, nodes, evidence)

    @classmethod
    def from_independencies(cls, triples: Iterable[Any], nodes: Iterable[Hashable] = ()) -> "Graph":
        """Build the largest graph in which every statement (x, y, given) holds by separation.

        Each of x, y and given is a node or a list. Every such graph lacks the edges between x
        and y. If dropping those leaves a path, several graphs are largest, and that is an error.

        >>> Graph.from_independencies([("X1", "X3", "X2")]).edges
        (('X1', 'X2'), ('X3', 'X2'))
        """
        nodes, statements = as_labels(nodes), []
        for triple in triples:
            if not isinstance(triple, tuple | list) or len(triple) not in (2, 3):
                raise PdgmValueError(f"A statement is a triple (x, y, given), not {triple!r}.")
            statements.append([as_labels(part, nodes) for part in (*triple, ())[:3]])
        nodes = list(dict.fromkeys(nodes + [v for s in statements for part in s for v in part]))
        apart = {frozenset(pair) for xs, ys, _ in statements for pair in product(xs, ys)}
        graph = cls(
            [pair for pair in combinations(nodes, 2) if frozenset(pair) not in apart], nodes
        )
        for xs, ys, zs in statements:
            if not graph.separated(xs, ys, zs):
                others = [v for v in nodes if v not in xs + ys + zs]
                x, y, given = (", ".join(map(str, part)) for part in (xs, ys, zs))
                raise PdgmValueError(
                    f"No single graph is largest. For {x} ⫫ {y}{f' | {given}' if zs else ''} to "
                    f"hold, a path through {listing(others)} must be cut, and there is more than "
                    "one way to cut it. Add a statement that says where."
                )
        return graph

    def neighbors(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the nodes that share an edge with v.

        >>> Graph("a - b - c").neighbors("b")
        ('a', 'c')
        """
        return self.markov_blanket(v)

    def cliques(self, limit: int = 10 * MAX_LISTED) -> list[tuple[Hashable, ...]]:
        """List the maximal cliques. More than `limit` is a LimitError.

        >>> Graph("a - b - c - a; c - d").cliques()
        [('a', 'b', 'c'), ('c', 'd')]
        """
        import networkx

        cliques = networkx.find_cliques(networkx.Graph(dict(enumerate(self._pattern.adjacent))))
        found = at_most(limit, map(sorted, cliques), "maximal cliques", "use a sparser graph")
        return [self._labels(clique) for clique in sorted(found)]

    def is_decomposable(self) -> bool:
        """Say whether every cycle of four or more nodes has a chord.

        >>> Graph("a - b - c - d - a").is_decomposable()
        False
        """
        # These are the graphs whose edges can all be directed without a collider.
        return self._pattern.extension(range(len(self.nodes)))[1]

    def centrality(self, level: float = 0.95) -> pd.DataFrame:
        """Measure how central each node is, with an edge's effect as its weight, or else 1.

        `strength` sums a node's absolute weights, and `expected_influence` its signed ones. With
        1 / |weight| as an edge's length, `betweenness` counts the shortest paths through a node,
        and `closeness` is the inverse of its mean distance to the nodes that it reaches, times
        the share that it reaches. A learned graph adds the share of variance `explained` by the
        neighbours; with `bootstrap=`, each measure gets a `_low` and a `_high` percentile.

        >>> Graph("a - b - c").centrality().round(2)
              strength  expected_influence  betweenness  closeness
        node
        a          1.0                 1.0          0.0       0.67
        b          2.0                 2.0          1.0       1.00
        c          1.0                 1.0          0.0       0.67
        """
        check_share("level", level)
        size, evidence = len(self.nodes), self.evidence
        x, y = np.array(self._pattern.undirected(), int).reshape(-1, 2).T
        weights = [evidence.effect(*edge) if evidence else 1 for edge in self.edges]
        values: Any = centralities(size, x, y, np.nan_to_num(weights, nan=1)) if size else []
        table = pd.DataFrame(
            values, pd.Index(self.nodes, name="node", tupleize_cols=False), MEASURES
        )
        if evidence and evidence.explained:
            table["explained"] = [evidence.explained.get(v, np.nan) for v in self.nodes]
        if evidence and evidence.replicates is not None:
            x, y = np.triu_indices(size, 1)
            low, high = percentiles(
                [centralities(size, x, y, w) for w in evidence.replicates], level
            )
            for k, name in enumerate(MEASURES):
                table[f"{name}_low"], table[f"{name}_high"] = low[:, k], high[:, k]
        return table

    def plot_centrality(self, level: float = 0.95, *, ax: Any = None) -> Any:
        """Plot the four centralities, with their bootstrap intervals if any. Returns the axes.

        >>> len(Graph("a - b - c").plot_centrality())
        4
        """
        table = self.centrality(level).sort_values("strength", ascending=False, kind="stable")
        axes = interval_panels(len(MEASURES), len(table), ax)
        for one, name in zip(axes, MEASURES):
            low, high = (table.get(f"{name}_{end}", table[name]) for end in ("low", "high"))
            intervals(one, list(table.index), table[name], low, high, name.replace("_", " "))
            one.tick_params(labelleft=one is axes[0])
        return axes

    def plot_intervals(self, level: float = 0.95, *, top: int = 40, ax: Any = None) -> Any:
        """Plot the `top` strongest edges with their bootstrap intervals. Returns the axes.

        >>> import pdgm
        >>> rows = pdgm.datasets.crop().sample(200, rng=0)
        >>> rows.gm.independence_graph(bootstrap=20).plot_intervals().get_xlabel()
        'effect, with its 95% bootstrap interval'
        """
        check_share("level", level)
        if (evidence := self.evidence) is None or evidence.replicates is None:
            raise PdgmValueError("The graph has no intervals. Learn it with bootstrap=1000.")
        effects = np.array([evidence.effect(*edge) for edge in self.edges])
        shown = sorted(np.argsort(-abs(effects), kind="stable")[:top], key=lambda k: -effects[k])
        x, y = np.array(self._pattern.undirected(), int).reshape(-1, 2)[shown].T
        low, high = percentiles(evidence.replicates[:, triangle(x, y, len(self.nodes))], level)
        (ax,) = interval_panels(1, len(shown), ax)
        names = ["{} – {}".format(*self.edges[k]) for k in shown]
        what = f"effect, with its {100 * level:g}% bootstrap interval"
        intervals(ax, names, effects[shown], low, high, what)
        if len(shown) < len(effects):
            ax.set_title(f"The {len(shown)} strongest of {len(effects):,} edges", fontsize=10)
        return ax

    def _paths(self, among: set[int]) -> Adjacency:
        return self._pattern.adjacent
