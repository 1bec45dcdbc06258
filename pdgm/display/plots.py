"""What the matplotlib plots share: axes, panels, text that stays text, and interval plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pdgm.display.palette import BLUE, GREY, VERMILION
from pdgm.errors import LimitError, PdgmImportError, PdgmValueError

MAX_PANELS = 144
MAX_INTERVALS = 500


def literal(name: object) -> str:
    """Keep matplotlib from reading the text between dollar signs as a formula."""
    return str(name).replace("$", r"\$")


def panels(
    count: int, ax: Any, columns: int | None = None, size: tuple[float, float] = (3.2, 2.3)
) -> np.ndarray:
    """Give `count` axes, flat: the user's, or those of a new figure with panels of this size."""
    if ax is not None:
        if len(axes := np.ravel(ax)) < count:
            raise PdgmValueError(f"This plot needs {count} axes, and ax= holds {len(axes)}.")
        return axes[:count]
    if count > MAX_PANELS:
        raise LimitError(f"A figure holds at most {MAX_PANELS} panels, not {count}. Name fewer.")
    try:
        from matplotlib import pyplot
    except ImportError:
        raise PdgmImportError("Plots need matplotlib: pip install matplotlib.") from None
    columns = columns or (count if count <= 3 else max(2, min(5, math.ceil(math.sqrt(count)))))
    rows = math.ceil(count / columns)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = np.array([figure.add_subplot(rows, columns, i + 1) for i in range(count)])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def interval_panels(count: int, rows: int, ax: Any) -> np.ndarray:
    """Give axes that are tall enough for `rows` intervals each."""
    if rows > MAX_INTERVALS:
        raise LimitError(f"A plot holds at most {MAX_INTERVALS} intervals, not {rows}. Name fewer.")
    return panels(count, ax, count, (6.4 if count == 1 else 2.6, 1.1 + 0.22 * rows))


def intervals(ax: Any, names: Sequence[object], value: Any, low: Any, high: Any, what: str) -> None:
    """Draw a point and its interval for each name, from the top down, coloured by sign."""
    value, y = np.asarray(value, float), np.arange(len(names))
    colours = np.where(value > 0, BLUE, np.where(value < 0, VERMILION, GREY))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(y, low, high, colors=colours, linewidth=2, alpha=0.55)
    ax.scatter(value, y, c=colours, s=20, zorder=3)
    ax.set_yticks(y, [literal(name) for name in names], fontsize=9)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=what)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", alpha=0.2)
