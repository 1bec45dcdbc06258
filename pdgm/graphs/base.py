"""What every type of graph can be asked: which nodes are separated, and how it compares."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations, islice
from typing import Any, NamedTuple, TypeVar

from pdgm.errors import LimitError, PdgmValueError, listing
from pdgm.graphs.comparison import Comparison, compare, kind_of
from pdgm.graphs.reading import read as read
from pdgm.graphs.reading import read_among
from pdgm.graphs.separation import Adjacency, minimal_separators, reach
from pdgm.graphs.views import Views
from pdgm.labels import as_labels

T = TypeVar("T")
MAX_LISTED = 10_000


class Independence(NamedTuple):
    """The statement that x and y are independent given a tuple of other nodes.

    >>> print(Independence("a", "c", ("b",)))
    a ⫫ c | b
    """

    x: Hashable
    y: Hashable
    given: tuple[Hashable, ...]

    def __str__(self) -> str:
        given = f" | {', '.join(map(str, self.given))}" if self.given else ""
        return f"{self.x} ⫫ {self.y}{given}"


class BaseGraph(Views):
    """A graph in which separation stands for conditional independence."""

    def separated(self, x: Any, y: Any, given: Any = ()) -> bool:
        """Say whether `given` separates x from y; with arrows, whether it d-separates them.

        Each argument is one node or a list.

        >>> from pdgm.graphs import DAG
        >>> dag = DAG("V -> N -> C; V -> W -> C")
        >>> dag.separated("N", "W", given="V"), dag.separated("N", "W", given=["V", "C"])
        (True, False)
        """
        xs, ys, zs = self._statement(x, y, given)
        return ys.isdisjoint(reach(self._paths(xs | ys | zs), xs, zs))

    def separators(self, x: Hashable, y: Hashable) -> Iterator[tuple[Hashable, ...]]:
        """Yield each minimal set of observed nodes that separates x from y.

        >>> from pdgm.graphs import Graph
        >>> list(Graph("a - b - c - d").separators("a", "d"))
        [('b',), ('c',)]
        """
        (i,), (j,), _ = self._statement([x], [y], ())
        return map(self._labels, minimal_separators(self._paths({i, j}), i, j))

    def iter_independencies(self) -> Iterator[Independence]:
        """Yield the statements of `independencies()` one at a time, without a limit.

        >>> from pdgm.graphs import Graph
        >>> print(next(Graph("a - b - c - d").iter_independencies()))
        a ⫫ c | b
        """
        unseen = self._latent | self._selected
        observed = [v for i, v in enumerate(self.nodes) if i not in unseen]
        for x, y in combinations(observed, 2):
            if not self.adjacent(x, y):
                yield from (Independence(x, y, given) for given in self.separators(x, y))

    def independencies(self, limit: int = MAX_LISTED) -> list[Independence]:
        """List every minimal independence of two nodes, as triples (x, y, given).

        Minimal means that no part of `given` would do. Their number can be exponential in the
        number of nodes, so more than `limit` is a LimitError.

        >>> from pdgm.graphs import Graph
        >>> print(*Graph("a - b - c - d - a").independencies(), sep="; ")
        a ⫫ c | b, d; b ⫫ d | a, c
        """
        found = at_most(
            limit,
            self.iter_independencies(),
            "minimal independencies",
            "take them one at a time from iter_independencies(), or ask separated(x, y, given)",
        )
        return sorted(found, key=lambda s: [self._index[v] for v in (s.x, s.y, *s.given)])

    def markov_blanket(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the least set of nodes that separates v from all the others.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> b -> c <- d; c -> e").markov_blanket("b")
        ('a', 'c', 'd')
        """
        return self._labels(self._pattern.blanket(self._position(v)))

    def compare(self, other: Any) -> Comparison:
        """Measure this graph against a reference, such as the true one.

        Graphs of one type are compared as they are. Beside a PDAG, a DAG stands for its class;
        beside an undirected graph, either stands for its moral graph.

        >>> from pdgm.graphs import Graph
        >>> Graph("a - b - c").compare(Graph("a - b; a - c"))
        Structural Hamming distance 2
        Precision 0.500, recall 0.500, F1 0.500
        Extra (1): b - c
        Missing (1): a - c
        """
        parts = read_among(other, self.nodes, directed=self._kind != "Graph")
        kinds = self._kind, other._kind if isinstance(other, BaseGraph) else kind_of(parts)
        return compare(self._written(), parts, kinds)

    def _paths(self, among: set[int]) -> Adjacency:
        """Give the undirected graph that decides the separations among these nodes."""
        raise NotImplementedError

    def _statement(self, *sets: Any) -> list[set[int]]:
        """Read x, y and given as three disjoint sets of positions."""
        xs, ys, zs = ({self._position(v) for v in as_labels(s, self._index)} for s in sets)
        if not xs or not ys:
            raise PdgmValueError("x and y must each name at least one node.")
        if shared := self._labels(xs & ys | zs & (xs | ys)):
            raise PdgmValueError(f"{listing(shared)} may stand in only one of x, y and given.")
        return [xs, ys, zs]


def at_most(
    limit: int, items: Iterable[T], what: str, way_out: str, advice: str = "Raise limit=, or"
) -> list[T]:
    """List the items, or refuse once there are more than `limit`."""
    if len(found := list(islice(items, limit + 1))) > limit:
        raise LimitError(f"There are more than {limit:,} {what}. {advice} {way_out}.")
    return found
