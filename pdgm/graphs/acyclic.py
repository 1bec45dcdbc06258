"""What DAG and PDAG share: arrows that form no cycle, and the kinship that they define."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

from pdgm.errors import PdgmValueError
from pdgm.graphs.adjustment import Adjustment, BackDoor
from pdgm.graphs.base import T, at_most
from pdgm.graphs.causal import Causal
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.orientation import Arc, Pattern, causal_order
from pdgm.graphs.parts import Parts
from pdgm.graphs.reading import read
from pdgm.graphs.separation import reach
from pdgm.graphs.undirected import Graph
from pdgm.labels import as_labels

MAX_CASES = 256  # ways to direct a cause's open edges, each of which takes an estimate


class Acyclic(Causal):
    """A graph whose arrows form no cycle."""

    _order: list[int]

    def _build(self, parts: Parts, nodes: Any, evidence: Evidence | None) -> None:
        super()._build(parts, nodes, evidence)
        vars(self)["_order"] = causal_order(self._pattern, self.nodes)

    @property
    def latent(self) -> tuple[Hashable, ...]:
        """The nodes marked as unobserved. They enter no independence and no adjustment set.

        >>> from pdgm.graphs import DAG
        >>> DAG("x <-> y").latent
        ('U(x, y)',)
        """
        return self._labels(self._latent)

    @property
    def selected(self) -> tuple[Hashable, ...]:
        """The nodes that decide which rows were observed. Every statement is conditional on them.

        >>> from pdgm.graphs import DAG
        >>> DAG("x -> s <- y; s [selected]").separated("x", "y")
        False
        """
        return self._labels(self._selected)

    @property
    def adjusted(self) -> tuple[Hashable, ...]:
        """The nodes that every adjustment set must hold.

        >>> from pdgm.graphs import DAG
        >>> DAG("x -> y <- a; a [adjusted]").adjustment_sets("x", "y")
        [('a',)]
        """
        return self._labels(self._adjusted)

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
        return replace(self._written(), directed=arrows, undirected=lines)

    def _arcs(self, spec: Any) -> list[Arc]:
        """Read arrows that lie on edges of this graph."""
        arrows = read(spec, directed=True).directed
        for a, b in arrows:
            if not self.adjacent(a, b):
                raise PdgmValueError(f"The graph has no edge between {a!r} and {b!r} to direct.")
            if self._index[b] in self._pattern.parents[self._index[a]]:
                raise PdgmValueError(f"{a} -> {b} goes against the graph's arrow {b} -> {a}.")
        return [(self._index[a], self._index[b]) for a, b in arrows]

    def _in_member(self, dag: Pattern, x: int, y: int, direct: bool = False) -> BackDoor:
        return BackDoor(dag, x, y, direct, self._latent, self._adjusted, self._selected)

    def _members(self, x: int) -> Iterator[Pattern]:
        """Yield one DAG of the class for each set of parents that x can have."""
        raise NotImplementedError

    def _adjustments(self, cause: Hashable, on: Hashable) -> list[Adjustment]:
        x, y = self._ends(cause, on)
        if y in (earlier := self._earlier(x)):
            return [Adjustment((), reverse=True)]
        around = {self._index[v] for e in self.open_edges if cause in e for v in e} - {x}
        cases: dict[tuple, set[Arc]] = {}
        ways = self._turned(x, y, around) if self._weak else self._in_class(x, y)
        for parents, columns in self._few(x, ways):
            key = ((), True) if columns is None else (self._labels(columns | earlier), False)
            arcs = {(u, x) if u in parents else (x, u) for u in around}
            cases[key] = cases.get(key, arcs) & arcs
        return [
            Adjustment(
                key[0], key[1], tuple((self.nodes[a], self.nodes[b]) for a, b in sorted(arcs))
            )
            for key, arcs in cases.items()
        ]

    def _in_class(self, x: int, y: int) -> Iterator[tuple[set[int], frozenset[int] | None]]:
        """Yield the parents of x in each member, and the best set there, or None if y causes x."""
        for dag in self._members(x):
            if y in reach(dag.parents, [x]):
                yield dag.parents[x], None
            else:  # an arrow that the graph lacks is no proof that there is no effect
                joined = Pattern(len(self.nodes), [*dag.directed(), (x, y)])
                yield dag.parents[x], self._optimal(self._in_member(joined, x, y))

    def _turned(
        self, x: int, y: int, around: set[int]
    ) -> Iterator[tuple[set[int], frozenset[int] | None]]:
        """Yield the same, where any open edge may point either way.

        The parents of x are valid however the other edges point, and stay so beside the
        neighbours of y that cannot lie below x.
        """
        firm, lines = (
            [(self._index[a], self._index[b]) for a, b in edges]
            for edges in (self.firm_edges, self.open_edges)
        )
        own = Pattern(len(self.nodes), firm, lines)
        onward = [heads | others for heads, others in zip(own.children, own.neighbors)]
        above, below = reach(own.parents, [x]), reach(own.children, [x])
        known = own.parents[x] | (around & (above | self._earlier(x)))
        free = sorted(around - known - below)
        subsets = (s for size in range(len(free) + 1) for s in combinations(free, size))
        for chosen in self._few(x, subsets):
            parents = known.union(chosen)
            causes = reach(own.parents, parents)
            if not causes.isdisjoint(around - parents):
                continue  # a cycle
            reached = reach(onward, [x, y], causes | self._earlier(x))
            columns = frozenset(parents | (own.adjacent[y] - reached))
            yield parents, None if y in causes else columns

    def _few(self, x: int, ways: Iterable[T]) -> list[T]:
        name = repr(self.nodes[x])
        what, way_out = f"ways to direct the open edges of {name}", f"give {name} a tier of its own"
        return at_most(MAX_CASES, ways, what, way_out, "Name the columns, or")
