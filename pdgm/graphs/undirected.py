"""Undirected graphs."""

from collections.abc import Hashable, Iterable
from typing import Any

from pdgm.errors import PdgmValueError
from pdgm.graphs.base import MAX_LISTED, BaseGraph, at_most, read
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.separation import Adjacency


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

    _has_arrows = False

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

    def _paths(self, among: set[int]) -> Adjacency:
        return self._pattern.adjacent
