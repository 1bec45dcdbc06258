"""`Network.plot.curves`: each node's mean, or its probabilities, against one parent at a time."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pdgm.display import plots
from pdgm.display.palette import BLUE, GREY, SERIES
from pdgm.display.plots import literal, panels
from pdgm.errors import PdgmValueError
from pdgm.networks.reports.picture import arrows
from pdgm.networks.reports.shapes import Shapes

PANELS = 12  # arrows that are shown unasked
LEVELS = 15  # of a parent, the commonest


def plot(network: Any, nodes: Sequence[Hashable] | None, ax: Any) -> np.ndarray:
    """Draw a panel for each arrow into these nodes, or for the strongest arrows."""
    model = network._model
    if nodes is None:
        strongest = sorted(arrows(network, labelled=False), key=lambda edge: -edge.size)[:PANELS]
        pairs = [
            (network.nodes[e.head], network.nodes[e.tail])
            for e in sorted(strongest, key=lambda e: e.head)
        ]
    else:
        pairs = [(node, parent) for node in nodes for parent in network.locals[node].parents]
    if not pairs:
        raise PdgmValueError("None of these nodes has a parent, so there is no curve to plot.")
    shapes, axes = Shapes(network, 400), panels(len(pairs), ax)
    ranges: dict[int, list] = {}
    for (node, parent), one in zip(pairs, axes):
        v = model.index(node)
        _panel(shapes, v, model.index(parent), one)
        ranges.setdefault(v, []).append(one)
    for own in ranges.values():  # one scale for a node, so that its parents can be compared
        low, high = np.array([one.get_ylim() for one in own]).T
        for one in own:
            one.set_ylim(low.min(), high.max())
    return axes


def _panel(shapes: Shapes, v: int, p: int, ax: Any) -> None:
    model = shapes.model
    at, means = shapes.curve(v, p, 40)
    name, levels = literal(model.labels[v]), model.levels[v]
    shown = [1] if len(levels) == 2 else sorted(np.argsort(-means.mean(axis=1))[: len(SERIES)])
    if model.sizes[p]:
        at = np.sort(np.argsort(-np.bincount(shapes.values[p], minlength=len(at)))[:LEVELS])
        x, means, names = np.arange(len(at)), means[:, at], [model.levels[p][k] for k in at]
        style = {"marker": "o", "linestyle": "-" if model.ordered[p] else "none"}
        plots.axis(ax, "x", model.labels[p], names)
        ax.tick_params(axis="x", labelrotation=90 * (sum(len(str(n)) + 2 for n in names) > 30))
    else:
        x, style = model.dated(p, model.column(p, at)), {}
        ax.plot(x, np.zeros(len(x)), "|", color=GREY, transform=ax.get_xaxis_transform())
        ax.set_xlabel(literal(model.labels[p]))
        ax.tick_params(axis="x", labelrotation=45 * (p in model.zones))
    for k, colour in zip(shown, SERIES if shown[1:] else [BLUE]):
        label = literal(levels[k]) if levels else None
        ax.plot(x, model.dated(v, means[k]), color=colour, label=label, **style)
    ax.set_ylabel(
        f"P({name} = {literal(levels[1])})"
        if len(levels) == 2
        else f"P({name})"
        if levels
        else f"mean {name}"
    )
    if shown[1:]:
        ax.legend(fontsize=7, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
