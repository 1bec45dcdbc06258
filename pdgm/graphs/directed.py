"""Directed acyclic graphs, and the partly directed graphs that stand for classes of them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

from pdgm.errors import PdgmValueError, listing, warn
from pdgm.graphs.acyclic import Acyclic
from pdgm.graphs.adjustment import BackDoor
from pdgm.graphs.base import MAX_LISTED, at_most
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.fci import marks_of
from pdgm.graphs.orientation import Arc, Pattern
from pdgm.graphs.pag import PAG
from pdgm.graphs.parts import Pair
from pdgm.graphs.reading import read
from pdgm.graphs.separation import Adjacency, eliminate, moral, reach, without
from pdgm.labels import as_labels


class DAG(Acyclic):
    """A directed acyclic graph.

    `spec` is a model string (`"[G][E][V|G:E]"`), arrows ("G -> V; E -> V"), a dagitty export, a
    list of (parent, child) pairs, a mapping {child: parents}, a networkx DiGraph, or a PDAG, of
    which one member is taken. `nodes` fixes the order, and adds nodes without edges. `latent`
    marks unobserved nodes, as "[latent]" and "a <-> b" do in text.

    >>> dag = DAG("G, E -> V -> N")
    >>> dag
    DAG of 4 nodes and 3 edges
    G -> V; E -> V; V -> N
    >>> dag == DAG({"V": ["G", "E"], "N": "V"})
    True
    """

    _kind = "DAG"

    def __init__(
        self,
        spec: Any = (),
        nodes: Iterable[Hashable] = (),
        *,
        latent: Any = (),
        evidence: Evidence | None = None,
    ) -> None:
        parts = read(spec.to_dag() if isinstance(spec, PDAG) else spec, directed=True)
        for a, b in [] if parts.ancestral else parts.undirected:
            raise PdgmValueError(
                f"A DAG is needed, but the edge {a} - {b} has no direction. "
                f"Write {a} -> {b} or {b} -> {a}, or pass a PDAG."
            )
        self._build(parts, nodes, evidence)
        hidden = {self._position(v) for v in as_labels(latent, self._index)}
        vars(self)["_latent"] |= hidden

    @property
    def order(self) -> tuple[Hashable, ...]:
        """The nodes with parents before children, and otherwise in the order of `nodes`.

        >>> DAG("a <- b").order
        ('b', 'a')
        """
        return tuple(self.nodes[i] for i in self._order)

    def cpdag(self, keep: Any = (), *, evidence: Evidence | None = None) -> "PDAG":
        """Give the class of DAGs with the same independencies as this one.

        `keep` lists arrows that are known. They stay directed, and so do those that they imply.

        >>> DAG("a -> b -> c").cpdag().undirected_edges
        (('a', 'b'), ('b', 'c'))
        >>> DAG("a -> b -> c").cpdag(keep="a -> b").directed_edges
        (('a', 'b'), ('b', 'c'))
        """
        pattern = self._pattern.equivalence_class(self._arcs(keep))
        return PDAG(self._parts(pattern.directed(), pattern.undirected()), evidence=evidence)

    def factorization(self) -> str:
        """Write the joint density as a product over the nodes.

        >>> DAG("G, E -> V").factorization()
        'f(G) f(E) f(V|G,E)'
        """
        return " ".join(f"f({self._family(v, ',')})" for v in self.order)

    def model_string(self) -> str:
        """Write the graph as bnlearn does.

        >>> DAG("G, E -> V").model_string()
        '[G][E][V|G:E]'
        """
        if odd := [v for v in self.nodes if not str(v).strip() or set(str(v)) & set("[]|:")]:
            raise PdgmValueError(
                f"A model string cannot hold {listing(odd)}: names may not be blank or contain "
                "[ ] | or :. Use .edges, or rename the nodes."
            )
        return "".join(f"[{self._family(v, ':')}]" for v in self.order)

    def pag(self) -> PAG:
        """Give what the independencies of the observed nodes can tell of this DAG.

        >>> DAG("a -> b <-> c <- d").pag().bidirected_edges
        (('b', 'c'),)
        """
        if self._selected:
            raise PdgmValueError(f"A PAG cannot hold the selection on {listing(self.selected)}.")
        seen = [v for v in range(len(self.nodes)) if v not in self._latent]
        return PAG(marks_of(self._pattern.parents, seen).parts(self._labels(seen)))

    def _back_door(self, x: int, y: int, direct: bool) -> BackDoor:
        return self._in_member(self._pattern, x, y, direct)

    def _members(self, x: int) -> Iterator[Pattern]:
        yield self._pattern

    def _family(self, v: Hashable, separator: str) -> str:
        parents = separator.join(map(str, self.parents(v)))
        return f"{v}|{parents}" if parents else str(v)

    def _paths(self, among: set[int]) -> Adjacency:
        parents, given = self._pattern.parents, self._selected - among
        joined = moral(parents, reach(parents, among | given))
        return eliminate(without(joined, given), self._latent - among)


class PDAG(Acyclic):
    """A class of DAGs: an edge has an arrow where all of them agree on its direction.

    `directed` is any spelling of a DAG, and as text it may hold undirected edges too.

    >>> pdag = PDAG("a -> c <- b; a - d")
    >>> pdag.directed_edges, pdag.undirected_edges
    ((('a', 'c'), ('b', 'c')), (('a', 'd'),))
    """

    _kind = "PDAG"

    def __init__(
        self,
        directed: Any = (),
        undirected: Any = (),
        nodes: Iterable[Hashable] = (),
        *,
        evidence: Evidence | None = None,
    ) -> None:
        a, b = read(directed, directed=True), read(undirected, directed=False)
        arrows, lines = a.directed + b.directed, a.undirected + b.undirected
        joined = replace(a, nodes=a.nodes + b.nodes, directed=arrows, undirected=lines)
        joined.latent, joined.ancestral = a.latent + b.latent, a.ancestral or b.ancestral
        self._build(joined, nodes, evidence)

    @property
    def undirected_edges(self) -> tuple[Pair, ...]:
        """The edges whose direction is open.

        >>> PDAG("a - b -> c").undirected_edges
        (('a', 'b'),)
        """
        return self._undirected

    def neighbors(self, v: Hashable) -> tuple[Hashable, ...]:
        """Give the nodes that share an undirected edge with v.

        >>> PDAG("a - b -> c").neighbors("b")
        ('a',)
        """
        return self._labels(self._pattern.neighbors[self._position(v)])

    def to_dag(self, order: Iterable[Hashable] = ()) -> DAG:
        """Pick one DAG of the class. Nodes in `order` come as early as the class allows.

        A graph learned with conflicts may have no such DAG. The result then keeps every arrow,
        has no cycle, and comes with a warning.

        >>> PDAG("a - b - c").to_dag(order=["b"]).model_string()
        '[b][a|b][c|b]'
        """
        dag, faithful = self._member(order) if (order := list(order)) else self._default_member
        if not faithful:
            warn(
                "No DAG has exactly this graph's colliders, so the one taken adds some. "
                "Settle the undirected edges with orient(), or learn with method='order'."
            )
        return dag

    def orient(self, arrows: Any) -> "PDAG":
        """Direct some edges from knowledge, and then all that follow by Meek's rules.

        >>> PDAG("a - b - c").orient("a -> b").directed_edges
        (('a', 'b'), ('b', 'c'))
        """
        pattern = self._directing([])
        for a, b in (known := self._arcs(arrows)):
            if b in pattern.parents[a] or a in reach(pattern.children, [b]):
                x, y = self.nodes[a], self.nodes[b]
                raise PdgmValueError(
                    f"No DAG of the class has {x} -> {y}: the other arrows imply {y} -> {x}. "
                    "To overrule the class, build a DAG, or learn again with require=."
                )
            pattern.orient(a, b)
            pattern.close()
        if evidence := self.evidence:
            names = "; ".join(f"{self.nodes[a]} -> {self.nodes[b]}" for a, b in known)
            evidence = replace(evidence, notes=(*evidence.notes, f"Directed afterwards: {names}."))
            if evidence.firm is not None:
                said = [(self.nodes[a], self.nodes[b]) for a, b in known]
                evidence = replace(evidence, firm=(*evidence.firm, *said))
        return PDAG(self._parts(pattern.directed(), pattern.undirected()), evidence=evidence)

    def parent_sets(self, v: Hashable, limit: int = MAX_LISTED) -> list[tuple[Hashable, ...]]:
        """List the sets of parents that v has in some DAG of the class.

        Regressing y on v and each set gives the possible effects of v on y (Maathuis, Kalisch and
        Bühlmann 2009). The test of each set is that of Fang and He (2020), which allows for
        arrows known from outside the data.

        >>> PDAG("a - b - c").parent_sets("b")
        [(), ('a',), ('c',)]
        """
        i, own = self._position(v), self._closed
        way_out = f"direct some edges of {v!r} with orient()"
        found = at_most(limit, own.possible_parents(i), "sets of parents", way_out)
        return [self._labels(own.parents[i].union(chosen)) for chosen in found]

    def dags(self) -> Iterator[DAG]:
        """Yield every DAG of the class. There can be exponentially many.

        >>> [dag.model_string() for dag in PDAG("a - b - c").dags()]
        ['[a][b|a][c|b]', '[b][a|b][c|b]', '[c][b|c][a|b]']
        """
        stack: list[list[Arc]] = [[]]
        while stack:
            pattern = self._directing(stack.pop())
            if lines := pattern.undirected():
                stack += [[*pattern.directed(), arc] for arc in (lines[0][::-1], lines[0])]
            else:
                yield DAG(self._parts(pattern.directed()))

    def _back_door(self, x: int, y: int, direct: bool) -> BackDoor:
        # The members share all their sets or none (Perković, Kalisch and Maathuis 2017).
        own = self._closed
        if direct:
            unsettled = [(y, u) for u in own.neighbors[y] if x in own.parents[y] or u == x]
        else:
            avoided = own.parents[x] | {x}
            unsettled = [(x, u) for u in own.neighbors[x] if y in own.possibly_below(u, avoided)]
        for a, b in sorted(unsettled):
            raise PdgmValueError(
                f"What to control for depends on the direction of {self.nodes[a]} - "
                f"{self.nodes[b]}, which is not settled. Direct it with orient()."
            )
        return self._in_member(self.to_dag()._pattern, x, y, direct)

    def _members(self, x: int) -> Iterator[Pattern]:
        own, place = self._closed, {v: k for k, v in enumerate(self._default_member[0]._order)}
        for chosen in own.possible_parents(x):
            pattern = self._directing([])
            pattern.orient_all([(u, x) if u in chosen else (x, u) for u in own.neighbors[x]])
            pattern.close()
            yield Pattern(len(place), pattern.extension([place[v] for v in sorted(place)])[0])

    def _directing(self, arrows: list[Arc]) -> Pattern:
        own = self._pattern
        pattern = Pattern(len(self.nodes), own.directed() + arrows, own.undirected())
        pattern.close()
        return pattern

    @cached_property
    def _closed(self) -> Pattern:
        return self._directing([])

    @cached_property
    def _default_member(self) -> tuple[DAG, bool]:
        return self._member([])

    def _member(self, order: list[Hashable]) -> tuple[DAG, bool]:
        learned, tiers = (self.evidence.order, self.evidence.tiers) if self.evidence else ((), {})
        wanted = [*order, *learned, *self.nodes]
        dag, faithful = self._extension(wanted)
        if any(tiers.get(w, inf) < t for v, t in tiers.items() for w in dag.descendants(v)):
            return self._extension(sorted(wanted, key=lambda v: tiers.get(v, inf)))
        return dag, faithful

    def _extension(self, wanted: list[Hashable]) -> tuple[DAG, bool]:
        rank = {v: place for place, v in enumerate(dict.fromkeys(map(self._position, wanted)))}
        arrows, faithful = self._pattern.extension([rank[v] for v in range(len(rank))])
        return DAG(self._parts(sorted(arrows))), faithful

    def _paths(self, among: set[int]) -> Adjacency:
        return self._default_member[0]._paths(among)
