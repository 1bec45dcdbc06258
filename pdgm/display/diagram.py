"""Nodes and edges, as plain values, to DOT."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pdgm.display import markup
from pdgm.display.layout import circle, corners, given, label_distances, shrinkage, spring, touching
from pdgm.display.palette import BLUE, FILLS, GREY, INK, PAPER, VERMILION
from pdgm.display.picture import measure
from pdgm.errors import LimitError, PdgmValueError, check_option, check_share, unknown
from pdgm.labels import as_labels

if TYPE_CHECKING:
    import graphviz

MAX_NODES, MAX_EDGES = 2_000, 10_000
MAX_LAYERED = 700  # edges; layers of more are slow to find and cannot be read
MAX_LABELLED, MAX_LABELLED_ARROWS = 20, 70  # edges that carry their figures by default
LAYOUTS = ("auto", "down", "right", "spring", "circle")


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


@dataclass(frozen=True)
class Diagram:
    """What to draw. `styles` adds Graphviz attributes to nodes; the rest is its legend."""

    nodes: Sequence[Hashable]
    edges: Sequence[Edge]
    styles: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    keys: Sequence[markup.Key] = ()
    captions: Sequence[str] = ()
    figures: str = ""


def is_small(nodes: int, edges: int) -> bool:
    """Say whether a graph is quick to draw and can be read at the width of a notebook."""
    return 0 < nodes <= 100 and edges <= 400


def to_graphviz(diagram: Diagram, **options: Any) -> "graphviz.Graph | graphviz.Digraph":
    """Build the DOT of one diagram."""
    return side_by_side({"": diagram}, **options)


def side_by_side(
    panels: Mapping[Any, Diagram],
    *,
    groups: Any = None,
    layout: Any = "auto",
    labels: bool | None = None,
    min_effect: float = 0,
) -> "graphviz.Graph | graphviz.Digraph":
    """Build the DOT of diagrams on the same nodes, with one layout and one scale of widths."""
    if min_effect:
        check_share("min_effect", min_effect)
        panels = {title: _strong(diagram, min_effect) for title, diagram in panels.items()}
    canvas = _Canvas(list(panels.values()), groups, labels)
    arranged = canvas.arrange(layout)
    if len(panels) == 1 and isinstance(arranged, dict):
        dot = canvas.add(canvas.blank(**arranged), canvas.edges)
    else:
        if isinstance(arranged, dict):
            arranged = measure(canvas.add(canvas.blank(**arranged), canvas.union).source)[0]
        straight = canvas.dense or layout == "circle" or not canvas.small
        straight = straight or touching(arranged, canvas.boxes)  # no curve fits between them
        dot = canvas.blank(layout="neato", inputscale="72", splines="line" if straight else "true")
        low, high = corners(arranged, canvas.boxes)
        size = high - low + 60 + 90j
        across = 2 if len(panels) == 4 or size.real > 330 else 3
        for k, (title, diagram) in enumerate(panels.items()):
            shift = complex(k % across * size.real, -(k // across) * size.imag)
            canvas.add(dot, diagram.edges, arranged + shift, f"p{k}n" if k else "n")
            if len(panels) > 1:
                top = complex((low + high).real / 2, high.imag + 30) + shift
                heading = f"<<b>{markup.text(title, 15, INK, 30)}</b>>"
                dot.node(f"p{k}", heading, pos=_pin(top), shape="plain", style="solid")
    dot.graph_attr["label"] = canvas.legend()
    return dot


def _strong(diagram: Diagram, least: float) -> Diagram:
    edges = [edge for edge in diagram.edges if not edge.size < least]
    caption = f"Edges weaker than {least:g} are not drawn."
    return replace(diagram, edges=edges, captions=[*diagram.captions, caption])


class _Canvas:
    """The choices that all panels of a picture share."""

    def __init__(self, diagrams: Sequence[Diagram], groups: Any, labels: bool | None) -> None:
        self.diagrams, self.nodes = diagrams, diagrams[0].nodes
        self.edges = [edge for diagram in diagrams for edge in diagram.edges]
        if len(self.nodes) > MAX_NODES or len(self.edges) > MAX_EDGES:
            raise LimitError(
                f"A picture holds at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges, not "
                f"{len(self.nodes):,} and {len(self.edges):,}. Draw a part, or use to_networkx()."
            )
        if not self.nodes:
            raise PdgmValueError("The graph has no node to draw.")
        ranked = sorted(self.edges, key=lambda edge: edge.size)
        self.union = list({frozenset((edge.tail, edge.head)): edge for edge in ranked}.values())
        self.sized = [edge for edge in self.edges if not math.isnan(edge.size)]
        self.largest = max([0.3, *(edge.size for edge in self.sized)])
        self.directed = any(edge.arrow for edge in self.edges)
        self.dense = len(self.union) > max(30, (3 if self.directed else 2.5) * len(self.nodes))
        self.small = is_small(len(self.nodes), len(self.union))
        most = MAX_LABELLED_ARROWS if self.directed and not self.dense else MAX_LABELLED
        labels = len(self.union) <= most if labels is None else labels
        self.labels = labels and any(edge.label for edge in self.edges)
        self.fills, self.groups = _fills(self.nodes, groups)

    @cached_property
    def boxes(self) -> np.ndarray:
        return measure(self.add(self.blank(layout="osage"), []).source)[1]

    def arrange(self, layout: Any) -> dict[str, str] | np.ndarray:
        """Give the nodes' places, or the attributes with which Graphviz finds them."""
        gap = 40.0
        if self.labels:  # figures need room, and more where they have two lines or edges cross
            gap = 95 if any("\n" in edge.label for edge in self.edges) else 62
            gap *= np.clip(len(self.union) / len(self.nodes) - 0.2, 1, 1.8)
        if isinstance(layout, Mapping):
            return given(self.nodes, self.boxes, layout, gap)
        check_option("layout", layout, LAYOUTS)
        if layout == "circle":
            return circle(self.boxes, gap if self.labels else 12)
        down, right = (
            {"rankdir": way, "nodesep": "0.3", "ranksep": "0.45"} for way in ("TB", "LR")
        )
        if layout in ("down", "right"):
            if len(self.union) > MAX_LAYERED:
                raise LimitError(f"Layers hold at most {MAX_LAYERED} edges. Use layout='spring'.")
            return down if layout == "down" else right
        if layout == "auto" and self.directed and not self.dense and len(self.union) <= MAX_LAYERED:
            return min(down, right, key=self._shrinkage) if self.small else right
        if len(self.nodes) > 120 or len(self.union) > 1_500:
            return {"layout": "neato", "mode": "sgd", "overlap": "vpsc", "sep": "+8", "pack": "20"}
        weighted = self.dense and len(self.sized) == len(self.edges)
        pulls = [(e.size / self.largest) ** 1.5 + 0.002 if weighted else 1 for e in self.union]
        return spring(self.boxes, [(e.tail, e.head, w) for e, w in zip(self.union, pulls)], gap)

    def _shrinkage(self, attributes: dict[str, str]) -> float:
        return shrinkage(measure(self.add(self.blank(**attributes), self.union).source)[2])

    def blank(self, **attributes: str) -> Any:
        import graphviz

        dot = graphviz.Digraph() if self.directed else graphviz.Graph()
        dot.graph_attr.update(fontname="Helvetica", bgcolor="white", pad="0.25")
        dot.graph_attr.update(outputorder="edgesfirst", **attributes)
        dot.node_attr.update(fontname="Helvetica", fontsize="13", fontcolor=INK, color=GREY)
        dot.node_attr.update(shape="box", style="rounded,filled", fillcolor=PAPER)
        dot.node_attr.update(width="0.45", height="0.4", margin="0.1,0.05", penwidth="0.8")
        dot.edge_attr.update(fontname="Helvetica", fontsize="11", fontcolor=INK)
        return dot

    def add(self, dot: Any, edges: Sequence[Edge], places: Any = None, prefix: str = "n") -> Any:
        """Add all nodes, at these places if any, and these edges."""
        for i, name in enumerate(self.nodes):
            style = {**self.fills.get(i, {}), **self.diagrams[0].styles.get(i, {})}
            place = None if places is None else _pin(places[i])
            dot.node(f"{prefix}{i}", pos=place, **{"label": markup.plain(name), **style})
        styles = [self._stroke(edge) for edge in edges]
        if self.labels and edges and places is not None:
            # Only a label at an end can be set on the line itself, and then moved along it.
            tails, heads = np.array([(edge.tail, edge.head) for edge in edges]).T
            for style, distance in zip(styles, label_distances(places, self.boxes, tails, heads)):
                style |= {"labelangle": "0", "labeldistance": f"{distance / 10:.2f}"}
        for edge, style in zip(edges, styles):
            if self.labels and edge.label:
                on_line = places is not None
                style["headlabel" if on_line else "label"] = markup.tag(edge.label, on_line)
            dot.edge(f"{prefix}{edge.tail}", f"{prefix}{edge.head}", **style)
        return dot

    def _stroke(self, edge: Edge) -> dict[str, str]:
        colour = BLUE if edge.sign > 0 else VERMILION if edge.sign < 0 else GREY
        if math.isnan(share := edge.size / self.largest):
            width = 0.8 if self.dense else 1.2
        elif self.dense:  # weak edges fade, so that the strong ones can be followed
            width, colour = (
                0.4 + 6.5 * share,
                f"{colour}{round(255 * min(1, 0.15 + 2 * share)):02X}",
            )
        else:
            width = 0.7 + 3.8 * share
        style = {"color": colour, "penwidth": f"{width:.2f}"}
        if edge.stability < 0.8:
            style["style"] = "dashed" if edge.stability >= 0.5 else "dotted"
        if edge.ends:
            style |= {"dir": "both", "arrowtail": edge.ends[0], "arrowhead": edge.ends[1]}
            style["arrowsize"] = f"{0.7 + 0.15 * width:.2f}"
        elif edge.arrow and edge.hollow:  # a wide pen would fill a small head
            style |= {"arrowsize": f"{0.8 + 0.22 * width:.2f}", "arrowhead": "empty"}
        elif edge.arrow:
            style |= {"arrowsize": "0.8", "arrowhead": "normal"}
        elif self.directed:
            style["dir"] = "none"
        return style

    def legend(self) -> str:
        first, signs = self.diagrams[0], {np.sign(edge.sign) for edge in self.sized}
        meanings = [(1, "positive", BLUE), (-1, "negative", VERMILION), (0, "no sign", GREY)]
        lines = [(name, c, "▬") for sign, name, c in meanings if sign in signs and signs != {0}]
        captions = [first.figures] if self.labels else []
        captions += ["Width: strength."] if self.sized else []
        captions = [" ".join(captions)] if captions else []
        if any(edge.stability < 0.8 for edge in self.edges):
            captions.append("Dashed: in under 80% of resamples. Dotted: under 50%.")
        captions += dict.fromkeys(text for diagram in self.diagrams for text in diagram.captions)
        width = min(54 + 2 * len(self.nodes) * len(self.diagrams), 120)
        return markup.legend([self.groups, first.keys, lines], captions, width)


def _pin(place: complex) -> str:
    return f"{place.real:.1f},{place.imag:.1f}!"


def _fills(nodes: Sequence[Hashable], groups: Any) -> tuple[dict, list[markup.Key]]:
    """Read {node: group} or {group: nodes} as each position's fill, and the legend's keys."""
    if groups is None:
        return {}, []
    if not hasattr(groups, "items"):
        raise PdgmValueError("groups= takes a mapping, {group: [nodes]} or {node: group}.")
    index = {name: i for i, name in enumerate(nodes)}
    members = list(groups.items())
    if not all(key in index and isinstance(group, Hashable) for key, group in members):
        listed = [(v, group) for group, vs in members for v in as_labels(vs, index)]
        by_node = all(isinstance(group, str) and group not in index for _, group in members)
        members = members if by_node else listed
    names = list(dict.fromkeys(group for _, group in members))
    if len(names) > len(FILLS):
        raise LimitError(f"At most {len(FILLS)} groups can be told apart by colour. Merge some.")
    for v, _ in members:
        if v not in index:
            raise unknown("node", v, nodes)
    colours = dict(zip(names, FILLS))
    fills = {index[v]: {"fillcolor": colours[group]} for v, group in members}
    return fills, [(name, colour, "■") for name, colour in colours.items()]
