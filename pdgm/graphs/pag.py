"""Partial ancestral graphs: what data can tell of causes when some of them are hidden."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs.adjustment import Adjustment, BackDoor
from pdgm.graphs.causal import Causal
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.fci import CIRCLE, HEAD, TAIL, Marks
from pdgm.graphs.orientation import Pattern, causal_order
from pdgm.graphs.parsing import parse
from pdgm.graphs.parts import ROLES, Pair, Parts
from pdgm.graphs.picture import CLAIMS
from pdgm.graphs.reading import read
from pdgm.graphs.separation import Adjacency, eliminate, moral, reach
from pdgm.graphs.undirected import Graph


class PAG(Causal):
    """A class of DAGs that may have hidden nodes, with the marks on which all of them agree.

    A head at b says that b is no cause of a, a tail at a that a is a cause of b, and a circle
    that the class holds both cases.

    Parameters
    ----------
    spec : str
        Edges `a -> b`, `a <-> b`, `a o-> b` and `a o-o b`, or dagitty's `pag { ... }`.
    nodes : iterable
        Fixes the order, and adds nodes without edges.

    References
    ----------
    Zhang (2008), Artificial Intelligence 172, 1873-1896.

    Examples
    --------
    >>> PAG("a o-> b <-> c")
    PAG of 3 nodes and 2 edges
    a o-> b; b <-> c
    a o-> b says that b does not cause a. Either a causes b, or they share a hidden cause.
    a <-> b says that neither causes the other; they share a hidden cause.
    """

    _kind = "PAG"
    _partial: tuple[Pair, ...]
    _bidirected: tuple[Pair, ...]

    def __init__(
        self, spec: Any = (), nodes: Iterable[Hashable] = (), *, evidence: Evidence | None = None
    ) -> None:
        parts = parse(spec, ancestral=True) if isinstance(spec, str) else read(spec, directed=True)
        if marked := [v for role in ROLES for v in getattr(parts, role)]:
            raise PdgmValueError(
                f"A PAG holds only observed nodes, without marks such as those of "
                f"{listing(marked)}. DAG(...).pag() gives the PAG of a DAG with latent nodes."
            )
        self._build(replace(parts, undirected=parts.edges[len(parts.directed) :]), nodes, evidence)
        both, circles = (
            {*edges, *(edge[::-1] for edge in edges)}
            for edges in (parts.bidirected, parts.undirected)
        )
        vars(self).update(
            _partial=tuple(dict.fromkeys(parts.partial)),
            _bidirected=tuple(edge for edge in self._undirected if edge in both),
            _undirected=tuple(edge for edge in self._undirected if edge in circles),
        )
        seen = set()
        for a, b in self.edges:
            if frozenset((a, b)) in seen:
                raise PdgmValueError(f"{a!r} and {b!r} have two edges. Keep one.")
            seen.add(frozenset((a, b)))
        causal_order(self._pattern, self.nodes)

    @property
    def bidirected_edges(self) -> tuple[Pair, ...]:
        """The pairs a <-> b: neither causes the other, and they share a hidden cause.

        >>> PAG("a o-> b <-> c").bidirected_edges
        (('b', 'c'),)
        """
        return self._bidirected

    @property
    def partially_directed_edges(self) -> tuple[Pair, ...]:
        """The pairs a o-> b: b does not cause a, and a may cause b.

        >>> PAG("a o-> b <-> c").partially_directed_edges
        (('a', 'b'),)
        """
        return self._partial

    @property
    def undirected_edges(self) -> tuple[Pair, ...]:
        """The pairs a o-o b, of which nothing more is known.

        >>> PAG("a o-o b").undirected_edges
        (('a', 'b'),)
        """
        return self._undirected

    def skeleton(self) -> Graph:
        """Drop the marks.

        >>> PAG("a o-> b <-> c").skeleton().edges
        (('a', 'b'), ('b', 'c'))
        """
        return Graph(self.edges, self.nodes)

    def markov_blanket(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the least set of nodes that separates v from all the others.

        >>> PAG("a o-> b <-> c <-o d").markov_blanket("a")
        ('b', 'c', 'd')
        """
        return self._labels(self._paths(set(range(len(self.nodes))))[self._position(v)])

    def _written(self) -> Parts:
        partial, both = list(self._partial), list(self._bidirected)
        return replace(super()._written(), partial=partial, bidirected=both, ancestral=True)

    def _legend(self) -> list[str]:
        links = {link for _, link, _ in self._shown().links()}
        return [f"a {link} b says that {claim}" for link, claim in CLAIMS.items() if link in links]

    @cached_property
    def _marks(self) -> Marks:
        marks = Marks(len(self.nodes))
        for x, link, y in self._written().links():
            a, b = self._index[x], self._index[y]
            marks.at[b][a] = {"-": TAIL, "o": CIRCLE, "<": HEAD}[link[0]]
            marks.at[a][b] = HEAD if link[-1] == ">" else CIRCLE
        return marks

    @cached_property
    def _member(self) -> Pattern:
        return self._marks.member()

    @property
    def _hidden(self) -> range:
        return range(len(self.nodes), len(self._member.parents))

    def _paths(self, among: set[int]) -> Adjacency:
        parents = self._member.parents
        return eliminate(moral(parents, reach(parents, among)), self._hidden)

    def _back_door(self, x: int, y: int, direct: bool) -> BackDoor:
        # Every path that may be causal must start with a visible arrow (Perković et al. 2018).
        marks = self._marks
        onward = [marks.onward(v) for v in range(len(self.nodes))]
        if direct:  # it is the effect of x while the nodes between are held
            below = reach(onward, [x]) if y in marks.at[x] else set()
            steps = [(u, y) for u in marks.at[y] if u in below and y in onward[u]]
        else:
            steps = [(x, u) for u in onward[x] if y in reach(onward, [u], {x})]
        for a, b in sorted(steps):
            if not marks.is_visible(a, b):
                raise PdgmValueError(
                    f"No set of columns is sure to give the effect of {self.nodes[x]!r} on "
                    f"{self.nodes[y]!r}: the graph does not rule out a hidden cause of "
                    f"{self.nodes[a]!r} and {self.nodes[b]!r}. If you can, write a DAG, or name "
                    "the columns to control for."
                )
        held = frozenset(a for a, _ in steps) - {x}
        barred = reach(onward, [b for _, b in steps], {x}) if direct else set()
        return BackDoor(self._member, x, y, direct, self._hidden, held=held, barred=barred)

    def _adjustments(self, cause: Hashable, on: Hashable) -> list[Adjustment]:
        x, y = self._ends(cause, on)
        if y in reach(self._pattern.parents, [x]) | self._earlier(x):
            return [Adjustment((), reverse=True)]
        # With hidden causes a node of an earlier tier can open a path, so none is added.
        return [Adjustment(self.optimal_adjustment_set(cause, on))]
