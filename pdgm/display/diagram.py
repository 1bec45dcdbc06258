"""Nodes and edges, as plain values, to DOT."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pdgm.display import markup
from pdgm.display.layout import (
    circle,
    corners,
    given,
    label_distances,
    shrinkage,
    spring,
    touching,
    wings,
)
from pdgm.display.palette import BLUE, FILLS, GREY, INK, PAPER, VERMILION
from pdgm.display.picture import measure
from pdgm.display.plan import Diagram as Diagram
from pdgm.display.plan import Edge as Edge
from pdgm.display.plan import around, group_of, joined, strong
from pdgm.errors import LimitError, PdgmValueError, check_option, check_share

if TYPE_CHECKING:
    import graphviz

MAX_NODES, MAX_EDGES = 2_000, 10_000
MAX_LAYERED = 700  # edges; layers of more are slow to find and cannot be read
MAX_LABELLED, MAX_LABELLED_ARROWS = 20, 70  # edges that carry their figures by default
MAX_SHRINKAGE = 2.2  # layers that need more than this to fit a slide cannot be read on it
LAYOUTS = ("auto", "down", "right", "spring", "circle")
_BARE = {"shape": "plain", "style": "solid"}


def is_small(nodes: int, edges: int) -> bool:
    """Say whether a graph is quick to draw and can be read at the width of a notebook."""
    return 0 < nodes <= 100 and edges <= 400


def to_graphviz(diagram: Diagram, **options: Any) -> "graphviz.Graph | graphviz.Digraph":
    """Build the DOT of one diagram."""
    return side_by_side({"": diagram}, **options)


def side_by_side(
    panels: Mapping[Any, Diagram],
    *,
    focus: Any = None,
    title: str | None = None,
    groups: Any = None,
    layout: Any = "auto",
    labels: bool | None = None,
    min_effect: float = 0,
) -> "graphviz.Graph | graphviz.Digraph":
    """Build the DOT of diagrams on the same nodes, with one layout and one scale of widths."""
    diagrams, centre = list(panels.values()), set[int]()
    if min_effect:
        check_share("min_effect", min_effect)
        diagrams = [strong(diagram, min_effect) for diagram in diagrams]
    if focus is not None:
        diagrams, shown, centre = around(diagrams, focus)
    elif isinstance(layout, Mapping):  # the user has given every node a place
        shown = list(range(len(diagrams[0].nodes)))
    else:
        diagrams, shown = joined(diagrams)
    canvas = _Canvas(diagrams, shown, groups, labels, bool(centre))
    winged = layout == "auto" and len(centre) == 1
    arranged = canvas.wings(*centre) if winged else canvas.arrange(layout)
    if len(panels) == 1 and isinstance(arranged, dict) and not (title and "layout" in arranged):
        dot = canvas.blank(**arranged)
        if title:  # the graph's own label is its legend
            with dot.subgraph(name="cluster_all") as whole:
                whole.attr(label=_heading(title, 19, 70), labelloc="t", peripheries="0")
                canvas.add(whole, canvas.edges)
        else:
            canvas.add(dot, canvas.edges)
    else:
        if isinstance(arranged, dict):
            arranged = measure(canvas.add(canvas.blank(**arranged), canvas.union).source)[0]
        dot = _pinned(canvas, arranged, list(panels), title, winged or layout == "circle")
    dot.graph_attr["label"] = canvas.legend()
    return dot


def _pinned(canvas: "_Canvas", places: np.ndarray, names: list, title: Any, straight: bool) -> Any:
    """Set out each panel with its nodes at these places, under its name."""
    straight = straight or canvas.dense or not canvas.small
    straight = straight or touching(places, canvas.boxes)  # no curve fits between them
    dot = canvas.blank(layout="neato", inputscale="72", splines="line" if straight else "true")
    low, high = corners(places, canvas.boxes)
    size, top = high - low + 60 + 90j, complex((low + high).real / 2, high.imag + 30)
    across = min(len(names), 2 if len(names) == 4 or size.real > 330 else 3)
    for k, (name, diagram) in enumerate(zip(names, canvas.diagrams)):
        shift = complex(k % across * size.real, -(k // across) * size.imag)
        canvas.add(dot, diagram.edges, places + shift, f"p{k}n" if k else "n")
        if len(names) > 1:
            dot.node(f"p{k}", _heading(name, 15, 30), pos=_pin(top + shift), **_BARE)
    if title:
        rise = 12 * len(markup.lines(title, 70)) - 4 + 40 * (len(names) > 1)
        place = top + complex((across - 1) * size.real / 2, rise)
        dot.node("title", _heading(title, 19, 70), pos=_pin(place), **_BARE)
    return dot


def _heading(text: object, size: int, width: int) -> str:
    return f"<<b>{markup.text(text, size, INK, width)}</b>>"


class _Canvas:
    """The choices that all panels of a picture share.

    Arrays of places and boxes have an entry for each of the `shown` positions.
    """

    def __init__(
        self,
        diagrams: Sequence[Diagram],
        shown: list[int],
        groups: Any,
        labels: bool | None,
        focused: bool,
    ) -> None:
        self.diagrams, self.nodes = diagrams, [diagrams[0].nodes[i] for i in shown]
        self.slot = {i: k for k, i in enumerate(shown)}
        self.edges = [edge for diagram in diagrams for edge in diagram.edges]
        if len(self.nodes) > MAX_NODES or len(self.edges) > MAX_EDGES:
            raise LimitError(
                f"A picture holds at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges, not "
                f"{len(self.nodes):,} and {len(self.edges):,}. Pass focus=, or use to_networkx()."
            )
        if not self.nodes:
            raise PdgmValueError("The graph has no node to draw.")
        ranked = sorted(self.edges, key=lambda edge: edge.size)
        self.union = list({frozenset((edge.tail, edge.head)): edge for edge in ranked}.values())
        self.sized = [edge for edge in self.edges if not math.isnan(edge.size)]
        self.largest = max([0.3, *(e.size for e in self.sized if not e.copy)])
        self.directed = any(edge.arrow for edge in self.edges)
        crowd = max(
            30, (2 if len(self.nodes) > 50 else 3 if self.directed else 2.5) * len(self.nodes)
        )
        self.dense = len(self.union) > crowd and not focused
        # In a dense graph, only about as many edges as there are nodes can be followed.
        sizes = sorted((edge.size for edge in self.sized), reverse=True)
        self.clear = max([1e-3, *sizes[: len(self.nodes) * len(diagrams)][-1:]])
        self.small = is_small(len(self.nodes), len(self.union))
        most = MAX_LABELLED_ARROWS if self.directed and not self.dense else MAX_LABELLED
        labels = focused or len(self.union) <= most if labels is None else labels
        self.labels = labels and any(edge.label for edge in self.edges)
        self.fills, self.groups = _fills(diagrams[0].nodes, groups)
        signed = {v for e in self.edges if e.sign for v in (e.tail, e.head)}
        self.high = {i: level for d in diagrams for i, level in d.high.items() if i in signed}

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
            if not self.small:
                return right
            least, layers = min(
                ((self._shrinkage(w), w) for w in (down, right)), key=lambda t: t[0]
            )
            if least <= MAX_SHRINKAGE:
                return layers
        if len(self.nodes) > 120 or len(self.union) > 1_500:
            return {"layout": "neato", "mode": "sgd", "overlap": "vpsc", "sep": "+8", "pack": "20"}
        weighted = self.dense and len(self.sized) == len(self.edges)
        links = [
            (self.slot[e.tail], self.slot[e.head], self._share(e) if weighted else 1)
            for e in self.union
        ]
        return spring(self.boxes, links, gap)

    def wings(self, centre: int) -> np.ndarray:
        """Give places around one node, with its strongest neighbours at the top."""
        own = sorted(self.union, key=lambda e: -np.nan_to_num(e.size))
        order = [self.slot[e.tail + e.head - centre] for e in own]
        return wings(self.boxes, self.slot[centre], order, 75)

    def _share(self, edge: Edge) -> float:
        return min(edge.size / self.largest, 1)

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
        for (i, k), name in zip(self.slot.items(), self.nodes):
            style = {**self.fills.get(i, {}), **self.diagrams[0].styles.get(i, {})}
            place = None if places is None else _pin(places[k])
            label = markup.over(name, self.high[i]) if i in self.high else markup.plain(name)
            dot.node(f"{prefix}{i}", pos=place, **{"label": label, **style})
        styles = [self._stroke(edge) for edge in edges]
        if self.labels and edges and places is not None:
            # Only a label at an end can be set on the line itself, and then moved along it.
            tails, heads = np.array([(self.slot[e.tail], self.slot[e.head]) for e in edges]).T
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
        if math.isnan(share := self._share(edge)):
            width = 0.8 if self.dense else 1.2
        elif self.dense:  # weak edges fade, so that the strong ones can be followed
            opacity = min(1, 0.22 + 0.78 * (edge.size / self.clear) ** 3)
            width, colour = 0.4 + 6.5 * share, f"{colour}{round(255 * opacity):02X}"
        else:
            width = 0.7 + 3.8 * share
        style = {"color": colour, "penwidth": f"{width:.2f}"}
        if edge.copy:
            style = {"color": f"{colour}:white:{colour}", "penwidth": "1.4"}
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
        first, signs = self.diagrams[0], {np.sign(e.sign) for e in self.sized}
        meanings = [(1, "positive", BLUE), (-1, "negative", VERMILION), (0, "no sign", GREY)]
        lines = [(name, c, "▬") for sign, name, c in meanings if sign in signs and signs != {0}]
        captions = [first.figures] if self.labels else []
        captions += ["Width: strength."] if self.sized else []
        captions += ["Double line: near copies."] * any(e.copy for e in self.edges)
        captions += ["▲ marks the level that counts as high."] * bool(self.high)
        captions = [" ".join(captions)] if captions else []
        if any(edge.stability < 0.8 for edge in self.edges):
            captions.append("Dashed: in under 80% of resamples. Dotted: under 50%.")
        captions += dict.fromkeys(text for diagram in self.diagrams for text in diagram.captions)
        width = min(54 + 4 * len(self.nodes) * len(self.diagrams), 150)
        return markup.legend([self.groups, first.keys, lines], captions, width)


def _pin(place: complex) -> str:
    return f"{place.real:.1f},{place.imag:.1f}!"


def _fills(nodes: Sequence[Hashable], groups: Any) -> tuple[dict, list[markup.Key]]:
    """Give each position's fill, and the legend's keys."""
    members = {} if groups is None else group_of(nodes, groups)
    names = list(dict.fromkeys(members.values()))
    if len(names) > len(FILLS):
        raise LimitError(f"At most {len(FILLS)} groups can be told apart by colour. Merge some.")
    colours = dict(zip(names, FILLS))
    fills = {i: {"fillcolor": colours[members[v]]} for i, v in enumerate(nodes) if v in members}
    return fills, [(name, colour, "■") for name, colour in colours.items()]
