"""Pictures of graphs: what their evidence looks like."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pdgm.display.diagram import side_by_side
from pdgm.display.picture import PathLike, Picture
from pdgm.display.plan import Diagram, Edge
from pdgm.errors import PdgmTypeError
from pdgm.graphs.evidence import Evidence, either
from pdgm.graphs.parts import Parts
from pdgm.labels import Lag

FIRM = 0.7  # the share of an edge's resamples in which its arrow must hold to be drawn full


CLAIMS = {
    "->": "a causes b, perhaps through other things.",
    "o->": "b does not cause a. Either a causes b, or they share a hidden cause.",
    "<->": "neither causes the other; they share a hidden cause.",
    "o-o": "they are related, and the data do not tell how.",
}
_DRAWN = {"->": "a → b", "o->": "a o→ b", "<->": "a ↔ b", "o-o": "a o–o b"}
_ENDS = {"o->": ("odot", "normal"), "<->": ("normal", "normal"), "o-o": ("odot", "odot")}


def diagram(
    parts: Parts, evidence: Evidence | None, directed: bool, nodes: Sequence[Hashable] = ()
) -> Diagram:
    """Turn a graph into plain values to draw, on these nodes if any are given."""
    nodes = tuple(nodes or parts.nodes)
    present = {v: v.column if isinstance(v, Lag) and v.column in nodes else v for v in nodes}
    nodes = tuple(v for v in nodes if present[v] == v)  # a series is drawn once, with all its lags
    place = {name: i for i, name in enumerate(nodes)}
    index, edges = {v: place[now] for v, now in present.items()}, []
    for x, link, y in parts.links():
        edge = Edge(index[x], index[y], link != "-", ends=_ENDS.get(link))
        edge = edge if evidence is None else _measured(edge, x, y, evidence)
        if present[x] != x:
            edge = replace(edge, label=f"t−{x.steps} {edge.label}".strip())  # type: ignore[attr-defined]
        edges.append(edge)
    links = {link for _, link, _ in parts.links()}
    captions = []
    if parts.ancestral:
        captions += [f"{_DRAWN[link]}: {claim}" for link, claim in CLAIMS.items() if link in links]
    elif directed and "-" in links:
        advice = "; tiers= can settle it" if evidence and evidence.firm is not None else ""
        captions.append(f"No arrowhead: the direction is not settled{advice}.")
    if any(edge.arrow and edge.hollow for edge in edges):
        captions.append(f"Hollow head: direction holds in under {FIRM:.0%} of resamples.")
    styles = {index[v]: {"style": "rounded,dashed"} for v in parts.latent}
    styles |= {index[v]: {"peripheries": "2"} for v in parts.selected + parts.adjusted}
    if parts.selected or parts.adjusted:
        captions.append("Double border: selected on, or adjusted for.")
    resampled = ", share of resamples" if evidence and evidence.stability else ""
    high = {index[v]: h for v, h in evidence.high_levels(parts.edges).items()} if evidence else {}
    return Diagram(nodes, edges, styles, (), captions, f"Figures: effect{resampled}.", high)


def _measured(edge: Edge, x: Hashable, y: Hashable, evidence: Evidence) -> Edge:
    effect, stability = evidence.effect(x, y), either(evidence.stability, x, y)
    sign = 0 if math.isnan(either(evidence.effects, x, y)) else effect
    label = "" if math.isnan(effect) else f"{effect:.2f}".replace("-", "−")
    label += "" if math.isnan(stability) else f"\n{stability:.0%}"
    hollow = bool(evidence.direction) and evidence.direction.get((x, y), 0) < FIRM * stability
    edge = replace(edge, size=abs(effect), sign=sign, label=label.strip(), stability=stability)
    return replace(edge, hollow=hollow, copy=evidence.is_copy(x, y))


def draw_together(
    graphs: Mapping[Any, Any],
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
    panels = {title: graph._diagram(nodes) for title, graph in graphs.items()}
    if caption:
        panels = {k: replace(one, captions=[*one.captions, caption]) for k, one in panels.items()}
    dot = side_by_side(panels, **options)
    return Picture(dot.source, ", ".join(map(str, graphs))).save(path)
