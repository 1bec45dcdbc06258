"""Undirected graphs."""

from collections.abc import Hashable, Iterable
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.plots import interval_panels, intervals
from pdgm.errors import PdgmValueError, check_option, check_share, listing
from pdgm.graphs.base import MAX_LISTED, BaseGraph, at_most
from pdgm.graphs.centrality import BRIDGES, MEASURES, centralities, group_codes
from pdgm.graphs.evidence import Evidence, differences, percentiles, triangle
from pdgm.graphs.reading import read, read_among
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

    def centrality(self, level: float = 0.95, *, groups: Any = None) -> pd.DataFrame:
        """Measure how central each node is, with an edge's effect as its weight, or else 1.

        `strength` sums a node's absolute weights, and `expected_influence` its signed ones. With
        1 / |weight| as an edge's length, `betweenness` counts the shortest paths through a node,
        and `closeness` is the inverse of its mean distance to the nodes that it reaches, times
        the share that it reaches.

        Parameters
        ----------
        level : float
            That of the intervals.
        groups : mapping, optional
            `{group: [nodes]}` or `{node: group}`. Adds the `bridge_` form of each measure, which
            counts only the edges and paths between different groups.

        Returns
        -------
        DataFrame
            A row for each node. A learned graph adds the share of variance `explained` by the
            neighbours; with `bootstrap=`, each measure gets a `_low` and a `_high` percentile.

        References
        ----------
        Opsahl, Agneessens and Skvoretz (2010); Jones, Ma and McNally (2021).

        Examples
        --------
        >>> Graph("a - b - c").centrality().round(2)
              strength  expected_influence  betweenness  closeness
        node
        a          1.0                 1.0          0.0       0.67
        b          2.0                 2.0          1.0       1.00
        c          1.0                 1.0          0.0       0.67
        """
        check_share("level", level)
        evidence, measures = self.evidence, MEASURES if groups is None else MEASURES + BRIDGES
        codes = None if groups is None else group_codes(self.nodes, groups)
        values: Any = centralities(self._weights(), measures, codes) if self.nodes else []
        index = pd.Index(self.nodes, name="node", tupleize_cols=False)
        table = pd.DataFrame(values, index, measures)
        if evidence and evidence.explained:
            table["explained"] = [evidence.explained.get(v, np.nan) for v in self.nodes]
        if evidence and evidence.replicates is not None:
            low, high = percentiles(self._resampled(measures, codes), level)
            for k, name in enumerate(measures):
                table[f"{name}_low"], table[f"{name}_high"] = low[:, k], high[:, k]
        return table

    def edge_differences(self, edges: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Test whether edges differ in their effects, from the resamples of `bootstrap=`.

        Two edges differ if the percentile interval of their difference leaves out 0. No
        allowance is made for testing many pairs.

        Parameters
        ----------
        edges : list of pairs or str, optional
            Two or more pairs of nodes. By default, all edges.
        level : float
            That of the intervals.

        Returns
        -------
        DataFrame
            For each two, `first`, `second`, their `difference`, its `low` and `high` ends, and
            whether they `differ`.

        References
        ----------
        Epskamp, Borsboom and Fried (2018), Behavior Research Methods 50, 195-212.

        Examples
        --------
        >>> import pdgm
        >>> graph = pdgm.datasets.crop().sample(300, rng=0).gm.independence_graph(bootstrap=50)
        >>> graph.edge_differences("G - V; G - E").differ.tolist()
        [True]
        """
        pairs = self.edges if edges is None else read_among(edges, self.nodes, False).edges
        x, y = np.array([[self._position(v) for v in pair] for pair in pairs], int).reshape(-1, 2).T
        if (x == y).any():
            raise PdgmValueError("An edge joins two different nodes.")
        draws = self._replicates()[:, triangle(x, y, len(self.nodes))]
        return differences(pairs, self._weights()[x, y], draws, level)

    def centrality_differences(
        self,
        nodes: Any = None,
        measure: str = "strength",
        level: float = 0.95,
        *,
        groups: Any = None,
    ) -> pd.DataFrame:
        """Test whether nodes differ in a centrality, from the resamples of `bootstrap=`.

        Parameters
        ----------
        nodes : list, optional
            Two or more nodes. By default, all.
        measure : str
            A column of `centrality`.
        level : float
            That of the intervals.
        groups : mapping, optional
            The groups of a bridge measure.

        Returns
        -------
        DataFrame
            As for `edge_differences`, whose test this is.

        Examples
        --------
        >>> import pdgm
        >>> graph = pdgm.datasets.crop().sample(300, rng=0).gm.independence_graph(bootstrap=50)
        >>> graph.centrality_differences(["V", "W"]).differ.tolist()
        [True]
        """
        check_option("measure", measure, MEASURES + BRIDGES)
        codes = group_codes(self.nodes, groups) if measure in BRIDGES else None
        names = self.nodes if nodes is None else as_labels(nodes, self._index)
        places = [self._position(v) for v in names]
        draws = self._resampled([measure], codes)[:, places, 0]
        values = centralities(self._weights(), [measure], codes)[places, 0]
        return differences(names, values, draws, level)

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
        replicates, weights = self._replicates(), self._weights()
        effects = np.array([weights[edge] for edge in self._pattern.undirected()])
        shown = sorted(np.argsort(-abs(effects), kind="stable")[:top], key=lambda k: -effects[k])
        x, y = np.array(self._pattern.undirected(), int).reshape(-1, 2)[shown].T
        low, high = percentiles(replicates[:, triangle(x, y, len(self.nodes))], level)
        (ax,) = interval_panels(1, len(shown), ax)
        names = ["{} – {}".format(*self.edges[k]) for k in shown]
        what = f"effect, with its {100 * level:g}% bootstrap interval"
        intervals(ax, names, effects[shown], low, high, what)
        if len(shown) < len(effects):
            ax.set_title(f"The {len(shown)} strongest of {len(effects):,} edges", fontsize=10)
        return ax

    def _weights(self) -> np.ndarray:
        return np.nan_to_num(self.adjacency(weighted=True).to_numpy(float), nan=1)

    def _replicates(self) -> np.ndarray:
        if self.evidence is None or self.evidence.replicates is None:
            raise PdgmValueError("The graph has no intervals. Learn it with bootstrap=1000.")
        return self.evidence.replicates

    def _resampled(self, measures: list[str], groups: np.ndarray | None) -> np.ndarray:
        """Give the measures as an array of resamples by nodes by measures."""
        from scipy.spatial.distance import squareform

        weights = (squareform(row.astype(float)) for row in self._replicates())
        return np.array([centralities(matrix, measures, groups) for matrix in weights])

    def _paths(self, among: set[int]) -> Adjacency:
        return self._pattern.adjacent
