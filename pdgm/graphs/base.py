"""What Graph, DAG and PDAG share: labels, evidence, separation and display."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import pandas as pd

from pdgm.display.diagram import is_small, to_graphviz
from pdgm.display.methods import methods_paragraph
from pdgm.display.picture import PathLike, Picture
from pdgm.display.plan import Diagram
from pdgm.display.text import Displayed, Report, counted
from pdgm.errors import LimitError, PdgmError, PdgmTypeError, PdgmValueError, listing, unknown
from pdgm.graphs.comparison import Comparison, compare, kind_of
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.matrices import from_matrix, to_matrix
from pdgm.graphs.orientation import Pattern
from pdgm.graphs.parts import ROLES, Pair, Parts
from pdgm.graphs.picture import diagram
from pdgm.graphs.reading import read as read
from pdgm.graphs.reading import read_among
from pdgm.graphs.report import report
from pdgm.graphs.separation import Adjacency, minimal_separators, reach
from pdgm.labels import as_labels

if TYPE_CHECKING:
    import graphviz
    import networkx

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


class GraphAttributeError(PdgmError, AttributeError):
    """A graph was changed, or asked for what only a learned graph has."""


class BaseGraph(Displayed):
    """An immutable graph whose edges may be directed. Inside, a node is its position."""

    _nodes: tuple[Hashable, ...]
    _index: dict[Hashable, int]
    _directed: tuple[Pair, ...]
    _undirected: tuple[Pair, ...]
    _latent: frozenset[int]
    _selected: frozenset[int] = frozenset()
    _adjusted: frozenset[int] = frozenset()
    _kind: str
    _pattern: Pattern
    evidence: Evidence | None

    def _build(self, parts: Parts, nodes: Any, evidence: Evidence | None) -> None:
        if parts.ancestral and self._kind != "PAG":
            raise PdgmValueError(
                f"A {self._kind} is needed, but a PAG allows for hidden causes. Write a DAG, or "
                "learn one without hidden=True."
            )
        ends = [v for edge in parts.edges for v in edge]
        first = [nodes] if isinstance(nodes, str) else list(nodes)
        try:
            labels = tuple(dict.fromkeys([*first, *parts.nodes, *ends]))
        except TypeError as error:
            raise PdgmTypeError(f"A node must be a hashable label ({error}).") from None
        index = {label: i for i, label in enumerate(labels)}
        arrows = list(dict.fromkeys((index[a], index[b]) for a, b in parts.directed))
        lines = sorted({_ordered(index[a], index[b]) for a, b in parts.undirected})
        for a, b in arrows + lines:
            if a == b:
                raise PdgmValueError(
                    f"The graph has a cycle: {labels[a]} -> {labels[a]}. Remove this edge."
                )
        for a, b in sorted({_ordered(a, b) for a, b in arrows}.intersection(lines)):
            raise PdgmValueError(
                f"{labels[a]!r} and {labels[b]!r} have both a directed and an undirected edge. "
                "Keep one."
            )
        vars(self).update(
            _nodes=labels,
            _index=index,
            _directed=tuple((labels[a], labels[b]) for a, b in arrows),
            _undirected=tuple((labels[a], labels[b]) for a, b in lines),
            **{f"_{role}": frozenset(map(index.get, getattr(parts, role))) for role in ROLES},
            _pattern=Pattern(len(labels), arrows, lines),
            evidence=evidence,
        )

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The labels of the nodes, in the order in which they were given.

        >>> from pdgm.graphs import DAG
        >>> DAG("b -> a").nodes
        ('b', 'a')
        """
        return self._nodes

    @property
    def edges(self) -> tuple[Pair, ...]:
        """The edges as pairs: arrows as (tail, head), then undirected edges in node order.

        >>> from pdgm.graphs import DAG
        >>> DAG("a <- b").edges
        (('b', 'a'),)
        """
        return tuple(self._written().edges)

    @property
    def table(self) -> pd.DataFrame:
        """The evidence of a learned graph, with a row for each pair of nodes.

        >>> import pdgm
        >>> pdgm.datasets.breast_cancer().gm.independence_graph().table.edge.tolist()
        [True, False, False]
        """
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        if (evidence := self.evidence) is None:
            raise GraphAttributeError
        return evidence.pairs(self.nodes, self.edges)

    def methods(self) -> str:
        """Say how the graph was learned, in a paragraph fit for a paper.

        Returns
        -------
        str
            The method, its settings, pdgm's version and the references.

        Examples
        --------
        >>> import pdgm
        >>> pdgm.__version__ in pdgm.datasets.breast_cancer().gm.independence_graph().methods()
        True
        """
        if (evidence := self.evidence) is None:
            return methods_paragraph(f"The {self._title()} was specified, not learned from data.")
        text = " ".join([evidence.methods or f"{evidence.summary}.", *evidence.notes])
        return methods_paragraph(text, evidence.references)

    def adjacent(self, x: Hashable, y: Hashable) -> bool:
        """Say whether an edge joins x and y, in either direction.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> b").adjacent("b", "a")
        True
        """
        return self._position(y) in self._pattern.adjacent[self._position(x)]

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

    def draw(
        self,
        path: PathLike | None = None,
        *,
        focus: Any = None,
        title: str | None = None,
        groups: Any = None,
        layout: Any = "auto",
        labels: bool | None = None,
        min_effect: float = 0,
    ) -> Picture:
        """Draw the graph.

        Parameters
        ----------
        path : str, optional
            A file to write: .svg, .png, .pdf or .dot.
        focus : label or list, optional
            Marks these nodes, and shows only their own edges, with their figures.
        title : str, optional
            A heading.
        groups : mapping, optional
            Colours the nodes, by `{group: [nodes]}` or `{node: group}`.
        layout : str or mapping
            "down" or "right" for layers, "spring", "circle", or `{node: (x, y)}`.
        labels : bool, optional
            Whether edges carry their figures. By default they do, up to 20 undirected edges or
            70 arrows.
        min_effect : float
            Leaves the weaker edges out of the picture.

        Returns
        -------
        Picture
            It shows itself in a notebook.

        Examples
        --------
        >>> from pdgm.graphs import Graph
        >>> Graph("a - b - c").draw(focus="a", title="What goes with a")
        <Picture: What goes with a>
        """
        options = {"groups": groups, "layout": layout, "labels": labels, "min_effect": min_effect}
        dot = self.to_graphviz(focus=focus, title=title, **options)
        return Picture(dot.source, str(title or self._title())).save(path)

    def to_graphviz(self, **options: Any) -> "graphviz.Graph | graphviz.Digraph":
        """Give what `draw` draws with these options, as an object of the graphviz package.

        >>> from pdgm.graphs import DAG
        >>> "n0 -> n1" in DAG("a -> b").to_graphviz().source
        True
        """
        return to_graphviz(self._diagram(), **options)

    def to_networkx(self) -> "networkx.Graph":
        """Copy the graph to networkx, with the `effect` and `stability` of learned edges.

        A DAG or PDAG becomes a DiGraph, in which an undirected edge runs both ways.

        >>> from pdgm.graphs import DAG
        >>> list(DAG("a -> b").to_networkx().edges)
        [('a', 'b')]
        """
        import networkx

        graph = networkx.DiGraph() if self._has_arrows else networkx.Graph()
        graph.add_nodes_from(self.nodes)
        mutual = self._undirected + tuple(self._written().bidirected)
        for x, y in [*self.edges, *((y, x) for x, y in mutual)]:
            known = self.evidence.of_edge(x, y).items() if self.evidence else ()
            graph.add_edge(x, y, **{name: value for name, value in known if not pd.isna(value)})
        return graph

    def adjacency(self, *, weighted: bool = False) -> pd.DataFrame:
        """Give the graph as a square table, in which an arrow leads from a row to a column.

        Parameters
        ----------
        weighted : bool
            Whether an edge is written as its effect, instead of 1.

        Returns
        -------
        DataFrame
            An undirected edge has both entries. In a PAG an entry is the mark at the column's
            end: 1 for a circle, 2 for a head and 3 for a tail.

        Examples
        --------
        >>> from pdgm.graphs import PDAG
        >>> PDAG("a - b -> c").adjacency()
           a  b  c
        a  0  1  0
        b  1  0  1
        c  0  0  0
        """
        return to_matrix(self._written(), self.evidence if weighted else None)

    @classmethod
    def from_adjacency(cls, matrix: Any) -> Self:
        """Build a graph from a square table, such as `adjacency` gives.

        Parameters
        ----------
        matrix : DataFrame or array
            Each entry other than 0 is an edge from its row to its column. Unless all are 1, they
            are kept as the edges' effects. An undirected graph ignores the diagonal.

        Returns
        -------
        graph
            Its nodes are the columns' labels.

        Examples
        --------
        >>> from pdgm.graphs import DAG
        >>> DAG.from_adjacency([[0, 1], [0, 0]]).edges
        ((0, 1),)
        """
        parts, evidence = from_matrix(matrix, cls._kind)
        return cls(parts, evidence=evidence)  # type: ignore[call-arg]

    def _written(self) -> Parts:
        """Take the graph apart."""
        roles = (list(self._labels(getattr(self, f"_{role}"))) for role in ROLES)
        parts = Parts(list(self.nodes), list(self._directed), list(self._undirected))
        parts.latent, parts.selected, parts.adjusted = roles
        return parts

    @property
    def _has_arrows(self) -> bool:
        return self._kind != "Graph"

    @cached_property
    def _weak(self) -> tuple[Pair, ...]:
        """The arrows that were examined, and did not hold up."""
        if self.evidence is None or self.evidence.firm is None:
            return ()
        firm = set(self.evidence.firm)
        return tuple(arrow for arrow in self._directed if arrow not in firm)

    def _shown(self) -> Parts:
        """Give the edges as text and pictures show them: only a firm arrow has a head."""
        parts, weak = self._written(), set(self._weak)
        parts.directed = [arrow for arrow in parts.directed if arrow not in weak]
        parts.undirected += self._weak
        return parts

    def _diagram(self, nodes: Sequence[Hashable] = ()) -> Diagram:
        return diagram(self._shown(), self.evidence, self._has_arrows, nodes)

    def _legend(self) -> list[str]:
        """Say what the edges claim, where that is not plain."""
        if self.evidence is None or self.evidence.firm is None or not self._shown().undirected:
            return []
        return ["The data do not settle the direction of an edge a - b; tiers= can."]

    def _paths(self, among: set[int]) -> Adjacency:
        """Give the undirected graph that decides the separations among these nodes."""
        raise NotImplementedError

    def _position(self, label: Hashable) -> int:
        try:
            return self._index[label]
        except (KeyError, TypeError):
            raise unknown("node", label, self.nodes) from None

    def _labels(self, positions: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(self._nodes[i] for i in sorted(positions))

    def _statement(self, *sets: Any) -> list[set[int]]:
        """Read x, y and given as three disjoint sets of positions."""
        xs, ys, zs = ({self._position(v) for v in as_labels(s, self._index)} for s in sets)
        if not xs or not ys:
            raise PdgmValueError("x and y must each name at least one node.")
        if shared := self._labels(xs & ys | zs & (xs | ys)):
            raise PdgmValueError(f"{listing(shared)} may stand in only one of x, y and given.")
        return [xs, ys, zs]

    def _repr_html_(self) -> str:
        small = is_small(len(self.nodes), len(self.edges))
        return self._report(self.draw()._repr_html_() if small else "").html()

    def _title(self) -> str:
        title = f"{type(self).__name__} of {counted(len(self.nodes), 'node')}"
        title += f" and {counted(len(self.edges), 'edge')}"
        if self._kind == "PDAG" and (lines := self._shown().undirected):
            title += f", {len(lines):,} of them undirected"
        return title

    def _report(self, picture: str = "") -> Report:
        return report(self._title(), self._shown(), self.evidence, self._legend(), picture)

    def __getattr__(self, name: str) -> Any:
        """Give `method`, `n`, `notes`, `conflicts` and the details of a learned graph."""
        evidence, learned = vars(self).get("evidence"), ("method", "n", "notes", "conflicts")
        if evidence and name in evidence.details:
            return evidence.details[name]
        if evidence and name in learned:
            return getattr(evidence, name)
        if not evidence and name in (*learned, "table"):
            raise GraphAttributeError(f"Only a graph that was learned from data has .{name}.")
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        raise GraphAttributeError(f"A {type(self).__name__} cannot be changed. Build a new one.")

    def __contains__(self, label: object) -> bool:
        return label in self._index

    @cached_property
    def _key(self) -> tuple[frozenset, ...]:
        parts = self._written()
        roles = [getattr(parts, role) for role in ROLES]
        lines = [list(map(frozenset, edges)) for edges in (parts.undirected, parts.bidirected)]
        return tuple(map(frozenset, [parts.nodes, parts.directed, parts.partial, *lines, *roles]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def at_most(
    limit: int, items: Iterable[T], what: str, way_out: str, advice: str = "Raise limit=, or"
) -> list[T]:
    """List the items, or refuse once there are more than `limit`."""
    if len(found := list(islice(items, limit + 1))) > limit:
        raise LimitError(f"There are more than {limit:,} {what}. {advice} {way_out}.")
    return found


def _ordered(a: int, b: int) -> tuple[int, int]:
    return (a, b) if a < b else (b, a)
