"""What every graph is made of: labels, edges and evidence."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from pdgm.errors import PdgmError, PdgmTypeError, PdgmValueError, unknown
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.orientation import Pattern
from pdgm.graphs.parts import ROLES, Pair, Parts


class GraphAttributeError(PdgmError, AttributeError):
    """A graph was changed, or asked for what only a learned graph has."""


class Structure:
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

    def adjacent(self, x: Hashable, y: Hashable) -> bool:
        """Say whether an edge joins x and y, in either direction.

        >>> from pdgm.graphs import DAG
        >>> DAG("a -> b").adjacent("b", "a")
        True
        """
        return self._position(y) in self._pattern.adjacent[self._position(x)]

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

    def _position(self, label: Hashable) -> int:
        try:
            return self._index[label]
        except (KeyError, TypeError):
            raise unknown("node", label, self.nodes) from None

    def _labels(self, positions: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(self._nodes[i] for i in sorted(positions))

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
        sets: list[Any] = [parts.nodes, parts.directed, parts.partial, *lines, *roles]
        return tuple(map(frozenset, sets))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def _ordered(a: int, b: int) -> tuple[int, int]:
    return (a, b) if a < b else (b, a)
