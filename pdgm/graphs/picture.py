"""Pictures of graphs: what their evidence looks like."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pdgm.display.diagram import Diagram, Edge, side_by_side
from pdgm.display.picture import PathLike, Picture
from pdgm.errors import PdgmTypeError
from pdgm.graphs.evidence import either

if TYPE_CHECKING:
    from pdgm.graphs.base import BaseGraph

FIRM = 0.7  # the share of an edge's resamples in which its arrow must hold to be drawn full


def diagram(graph: "BaseGraph", nodes: Sequence[Hashable] = ()) -> Diagram:
    """Turn a graph into plain values to draw, on these nodes if any are given."""
    nodes = tuple(nodes or graph.nodes)
    index, edges = {name: i for i, name in enumerate(nodes)}, []
    for k, (x, y) in enumerate(graph.edges):
        arrow = k < len(graph._directed)
        if (evidence := graph.evidence) is None:
            edges.append(Edge(index[x], index[y], arrow))
            continue
        effect, stability = evidence.effect(x, y), either(evidence.stability, x, y)
        sign = 0 if math.isnan(either(evidence.effects, x, y)) else effect
        label = "" if math.isnan(effect) else f"{effect:.2f}".replace("-", "−")
        label += "" if math.isnan(stability) else f"\n{stability:.0%}"
        hollow = bool(evidence.direction) and evidence.direction.get((x, y), 0) < FIRM * stability
        edges.append(
            Edge(index[x], index[y], arrow, abs(effect), sign, label.strip(), stability, hollow)
        )
    captions = []
    if graph._has_arrows and graph._undirected:
        captions.append("No arrowhead: the direction is not settled.")
    if any(edge.arrow and edge.hollow for edge in edges):
        captions.append(f"Hollow head: direction holds in under {FIRM:.0%} of resamples.")
    latent = {index[v]: {"style": "rounded,dashed"} for v in graph._labels(graph._latent)}
    resampled = ", share of resamples" if graph.evidence and graph.evidence.stability else ""
    return Diagram(nodes, edges, latent, captions=captions, figures=f"Figures: effect{resampled}.")


def draw_together(
    graphs: Mapping[Any, "BaseGraph"],
    path: PathLike | None = None,
    *,
    caption: str = "",
    **options: Any,
) -> Picture:
    """Draw graphs side by side under their titles, with one layout and one scale of widths.

    A `caption` goes under the legend. The options are those of `Graph.draw`.

    >>> from pdgm.graphs import Graph
    >>> draw_together({"before": Graph("a - b - c"), "after": Graph("a - c")})
    <Picture: before, after>
    """
    if not (
        isinstance(graphs, Mapping)
        and graphs
        and all(hasattr(g, "_paths") for g in graphs.values())
    ):
        raise PdgmTypeError("draw_together takes a mapping of titles to graphs.")
    nodes = list(dict.fromkeys(v for graph in graphs.values() for v in graph.nodes))
    panels = {title: diagram(graph, nodes) for title, graph in graphs.items()}
    if caption:
        panels = {k: replace(one, captions=[*one.captions, caption]) for k, one in panels.items()}
    dot = side_by_side(panels, **options)
    return Picture(dot.source, ", ".join(map(str, graphs))).save(path)
