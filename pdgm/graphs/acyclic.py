"""What DAG and PDAG share: arrows that form no cycle, and the kinship that they define."""

import heapq
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from pdgm.errors import PdgmValueError
from pdgm.graphs.base import BaseGraph
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.orientation import Arc
from pdgm.graphs.parsing import Parts
from pdgm.graphs.reading import read
from pdgm.graphs.separation import reach
from pdgm.graphs.undirected import Graph
from pdgm.labels import as_labels


class Acyclic(BaseGraph):
    """A graph whose arrows form no cycle."""

    _order: list[int]

    def _build(self, parts: Parts, nodes: Any, evidence: Evidence | None) -> None:
        super()._build(parts, nodes, evidence)
        waiting = [len(tails) for tails in self._pattern.parents]
        free, order = [v for v, count in enumerate(waiting) if not count], []
        while free:
            order.append(v := heapq.heappop(free))
            for child in self._pattern.children[v]:
                waiting[child] -= 1
                if not waiting[child]:
                    heapq.heappush(free, child)
        if left := {v for v, count in enumerate(waiting) if count}:
            # Every node left has a parent that is left, so a walk upwards must come round.
            path = [min(left)]
            while (v := min(self._pattern.parents[path[-1]] & left)) not in path:
                path.append(v)
            cycle = " -> ".join(str(self.nodes[u]) for u in [v, *path[path.index(v) :][::-1]])
            raise PdgmValueError(f"The graph has a cycle: {cycle}. Remove or reverse one arrow.")
        vars(self)["_order"] = order

    @property
    def latent(self) -> tuple[Hashable, ...]:
        """The nodes marked as unobserved. They enter no independence and no adjustment set.

        >>> from pdgm.graphs import DAG
        >>> DAG("x <-> y").latent
        ('U(x, y)',)
        """
        return self._labels(self._latent)

    @cached_property
    def _parents(self) -> list[list[Hashable]]:
        parents: list[list[Hashable]] = [[] for _ in self.nodes]
        for tail, head in self._directed:
            parents[self._index[head]].append(tail)
        return parents

    def parents(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the nodes with an arrow into v, in the order in which they were written.

        >>> from pdgm.graphs import DAG
        >>> DAG("[G][E][V|G:E]").parents("V")
        ('G', 'E')
        """
        return tuple(self._parents[self._position(v)])

    def children(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the nodes with an arrow from v.

        >>> from pdgm.graphs import DAG
        >>> DAG("V -> N, W").children("V")
        ('N', 'W')
        """
        return self._labels(self._pattern.children[self._position(v)])

    def ancestors(self, v: Any) -> tuple[Hashable, ...]:
        """Give the other nodes from which arrows lead to v, or to any of a list.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> b -> c -> d").ancestors("c")
        ('a', 'b')
        """
        return self._reached(self._pattern.parents, v)

    def descendants(self, v: Any) -> tuple[Hashable, ...]:
        """Give the other nodes to which arrows lead from v, or from any of a list.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> b -> c -> d").descendants("b")
        ('c', 'd')
        """
        return self._reached(self._pattern.children, v)

    def _reached(self, steps: list[set[int]], v: Any) -> tuple[Hashable, ...]:
        start = {self._position(u) for u in as_labels(v, self._index)}
        return self._labels(reach(steps, start) - start)

    def skeleton(self) -> Graph:
        """Drop the directions.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> c <- b").skeleton().edges
        (('a', 'c'), ('c', 'b'))
        """
        return Graph(self.edges, self.nodes)

    def moralize(self) -> Graph:
        """Join the parents of each node, and drop the directions.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> c <- b").moralize().edges
        (('a', 'c'), ('a', 'b'), ('c', 'b'))
        """
        return Graph({v: list(self.markov_blanket(v)) for v in self.nodes})

    def _parts(self, directed: Iterable[Arc], undirected: Iterable[Arc] = ()) -> Parts:
        """Label other edges on the same nodes."""
        nodes = list(self.nodes)
        arrows, lines = ([(nodes[a], nodes[b]) for a, b in e] for e in (directed, undirected))
        return Parts(nodes, arrows, lines, list(self.latent))

    def _arcs(self, spec: Any) -> list[Arc]:
        """Read arrows that lie on edges of this graph."""
        arrows = read(spec, directed=True).directed
        for a, b in arrows:
            if not self.adjacent(a, b):
                raise PdgmValueError(f"The graph has no edge between {a!r} and {b!r} to direct.")
            if self._index[b] in self._pattern.parents[self._index[a]]:
                raise PdgmValueError(f"{a} -> {b} goes against the graph's arrow {b} -> {a}.")
        return [(self._index[a], self._index[b]) for a, b in arrows]
