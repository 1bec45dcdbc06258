"""What a picture shows, as plain values, and the ways to show less of it."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pdgm.display import markup
from pdgm.display.palette import INK
from pdgm.display.text import counted
from pdgm.errors import PdgmValueError, unknown
from pdgm.labels import as_labels

MAX_NAMED = 20  # nodes without edges that the legend names
FOCUS = {"penwidth": "2.4", "color": INK, "fontname": "Helvetica-Bold"}


@dataclass(frozen=True)
class Edge:
    """An edge between two positions. `size` is its effect's magnitude, and `sign` 1, -1 or 0."""

    tail: int
    head: int
    arrow: bool = False
    size: float = math.nan
    sign: float = 0
    label: str = ""
    stability: float = math.nan
    hollow: bool = False
    ends: tuple[str, str] | None = None  # Graphviz's shapes at the tail and the head, in a PAG
    copy: bool = False  # its ends are near copies, so its size would dwarf the others


@dataclass(frozen=True)
class Diagram:
    """What to draw. `styles` adds Graphviz attributes to nodes, and `high` the level that the
    signs of their edges refer to; the rest is its legend."""

    nodes: Sequence[Hashable]
    edges: Sequence[Edge]
    styles: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    keys: Sequence[markup.Key] = ()
    captions: Sequence[str] = ()
    figures: str = ""
    high: Mapping[int, object] = field(default_factory=dict)


def strong(diagram: Diagram, least: float) -> Diagram:
    """Leave out the edges whose effect is smaller."""
    edges = [edge for edge in diagram.edges if not edge.size < least]
    caption = f"Edges weaker than {least:g} are not drawn."
    return replace(diagram, edges=edges, captions=[*diagram.captions, caption])


def around(diagrams: Sequence[Diagram], focus: Any) -> tuple[list[Diagram], list[int], set[int]]:
    """Mark some nodes, and keep only their edges and their neighbours."""
    nodes = diagrams[0].nodes
    index = {name: i for i, name in enumerate(nodes)}
    for name in (names := as_labels(focus, index)):
        if not isinstance(name, Hashable) or name not in index:
            raise unknown("node", name, nodes)
    centre = {index[name] for name in names}
    own = [e for diagram in diagrams for e in diagram.edges if centre & {e.tail, e.head}]
    kept = centre | _ends(own)
    left = sum(len(diagram.edges) for diagram in diagrams) - len(own)
    rest = f"Not drawn: {counted(left, 'edge')} between other nodes."
    narrowed = [
        replace(
            diagram,
            edges=[edge for edge in diagram.edges if centre & {edge.tail, edge.head}],
            styles={
                **diagram.styles,
                **{i: {**diagram.styles.get(i, {}), **FOCUS} for i in centre},
            },
            captions=[*diagram.captions, *[rest] * bool(left)],
        )
        for diagram in diagrams
    ]
    return narrowed, sorted(kept), centre


def joined(diagrams: Sequence[Diagram]) -> tuple[list[Diagram], list[int]]:
    """Name the plain nodes without edges in the legend, unless nothing else would be left."""
    first = diagrams[0]
    kept = _ends([edge for diagram in diagrams for edge in diagram.edges])
    alone = [str(v) for i, v in enumerate(first.nodes) if i not in kept and i not in first.styles]
    if not (kept and alone):
        return list(diagrams), list(range(len(first.nodes)))
    more = f" and {len(alone) - MAX_NAMED:,} more" * (len(alone) > MAX_NAMED)
    caption = f"Without edges: {', '.join(alone[:MAX_NAMED])}{more}."
    named = [replace(diagram, captions=[caption, *diagram.captions]) for diagram in diagrams]
    return named, sorted(kept.union(first.styles))


def group_of(nodes: Sequence[Hashable], groups: Any) -> dict[Hashable, Hashable]:
    """Read {node: group} or {group: nodes} as the former."""
    if not hasattr(groups, "items"):
        raise PdgmValueError("groups= takes a mapping, {group: [nodes]} or {node: group}.")
    index = dict.fromkeys(nodes)
    members = list(groups.items())
    if not all(key in index and isinstance(group, Hashable) for key, group in members):
        listed = [(v, group) for group, vs in members for v in as_labels(vs, index)]
        by_node = all(isinstance(group, str) and group not in index for _, group in members)
        members = members if by_node else listed
    for v, _ in members:
        if v not in index:
            raise unknown("node", v, nodes)
    return dict(members)


def _ends(edges: Collection[Edge]) -> set[int]:
    return {v for edge in edges for v in (edge.tail, edge.head)}
