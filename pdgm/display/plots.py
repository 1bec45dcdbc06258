"""What the matplotlib plots share: axes, panels, text that stays text, and interval plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pdgm.display.palette import BLUE, GREY, SERIES, VERMILION
from pdgm.display.text import format_number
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
    if not count:
        raise PdgmValueError("There is nothing to plot for these nodes.")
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
    return panels(count, ax, count, (7.5 if count == 1 else 2.6, 1.1 + 0.22 * rows))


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


def axis(ax: Any, which: str, name: object, levels: Sequence = (), logged: bool = False) -> None:
    """Label the "x" or "y" axis, and give it a variable's levels or a logarithmic scale."""
    from matplotlib import ticker

    ax.set(**{f"{which}label": literal(name)})
    own = getattr(ax, f"{which}axis")
    if levels:
        own.set_ticks(range(len(levels)), [literal(level) for level in levels])
    elif logged:
        ax.set(**{f"{which}scale": "log"})
        low, high = own.get_view_interval()
        if high < 8 * low:
            own.set_major_locator(ticker.MaxNLocator(4))
        elif high < 300 * low:
            own.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 40 * low else (1, 3)))
        own.set_major_formatter(lambda value, _: format_number(value))
        own.set_minor_locator(ticker.NullLocator())


def density(ax: Any, grid: Any, height: Any, marks: Any, colour: str, row: int) -> None:
    """Draw a density, and its (low, median, high) in a row under it. No grid means one value."""
    if len(grid):
        ax.plot(grid, height, color=colour, linewidth=1.6)
        ax.fill_between(grid, height, color=colour, alpha=0.2, linewidth=0)
    else:
        ax.axvline(marks[1], color=colour, linewidth=2)
    y, across = [0.12 - 0.065 * row] * 3, ax.get_xaxis_transform()
    ax.plot(marks, y, "-o", color=colour, markevery=[1], markersize=4.5, transform=across)


def make_room(ax: Any, rows: int) -> None:
    """Lift the densities above their rows of intervals, and drop the meaningless vertical axis."""
    top = max([0, *(line.get_ydata().max() for line in ax.lines if len(line.get_xdata()) > 3)]) or 1
    ax.set(ylim=(-0.23 * top, 1.05 * top), yticks=[])
    ax.spines["left"].set_visible(False)


def legend(axes: Any, entries: Sequence[tuple[object, str]], line: str, own: bool) -> None:
    """Name the colours and the interval: above a figure of our `own`, or else in the first axes."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    handles: list[Any] = [Patch(color=colour, alpha=0.8) for _, colour in entries]
    handles += [Line2D([], [], color=GREY, marker="o", markersize=4.5)] * bool(line)
    names = [*(literal(name) for name, _ in entries), line][: len(handles)]
    if handles and own:
        figure = axes[0].figure
        across = 3 if 0.085 * sum(map(len, names)) + 2 < figure.get_figwidth() else 1
        figure.legend(handles, names, loc="outside upper center", ncols=across, frameon=False)
    elif handles:
        axes[0].legend(handles, names, frameon=False, fontsize=8)


def opacity(points: int) -> float:
    """Fade points as they grow many."""
    return float(np.clip(14 / math.sqrt(points + 1), 0.15, 0.8))


def colouring(values: np.ndarray, levels: Sequence, logged: bool) -> dict[str, Any]:
    """Give the options of `scatter` that colour points by numbers, or by level codes."""
    from matplotlib.colors import ListedColormap

    if not levels:
        return {"c": values, "cmap": "viridis", "norm": "log" if logged else None}
    if len(levels) > len(SERIES):
        raise LimitError(f"At most {len(SERIES)} levels can be told apart by colour.")
    colours = ListedColormap(SERIES[: len(levels)])
    return {"c": values, "cmap": colours, "vmin": -0.5, "vmax": len(levels) - 0.5}


def colour_key(dots: Any, name: object, levels: Sequence, ax: Any) -> None:
    """Explain the colours of a scatter plot beside these axes."""
    shrink = min(0.8, 0.1 * len(levels)) if levels else 0.8
    bar = dots.figure.colorbar(dots, ax=ax, shrink=shrink, aspect=25 * shrink)
    bar.solids.set_alpha(1)
    bar.outline.set_visible(False)
    bar.ax.set_title(literal(name), fontsize=10, loc="left")
    if levels:
        bar.set_ticks(range(len(levels)), labels=[literal(level) for level in levels])
        bar.ax.invert_yaxis()


def areas(ax: Any, values: np.ndarray, name: object) -> np.ndarray:
    """Turn values into the areas of points, and explain them in a legend."""
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

    def area(x: Any) -> Any:
        return 4 + 120 * ((x - values.min()) / (np.ptp(values) or 1)) ** 2

    whole = bool((values == values.round()).all())
    ticks = np.array(MaxNLocator(4, integer=whole).tick_values(values.min(), values.max()))
    marks = ticks[(values.min() <= ticks) & (ticks <= values.max())]
    handles = [
        Line2D([], [], color=GREY, marker="o", linewidth=0, ms=area(x) ** 0.5) for x in marks
    ]
    ax.legend(handles, [format_number(x) for x in marks], title=literal(name), framealpha=0.6)
    return area(values)


def histogram(ax: Any, values: np.ndarray, logged: bool) -> None:
    """Draw a histogram of numbers, or of level codes, without the gaps."""
    if values.dtype.kind != "f":
        counts = np.bincount(values[values >= 0])
        ax.bar(range(len(counts)), counts, color=GREY, alpha=0.5)
        return
    values = values[~np.isnan(values)]
    edges = np.histogram_bin_edges(np.log(values) if logged else values, 20)
    ax.hist(values, np.exp(edges) if logged else edges, color=GREY, alpha=0.5)


def trend(ax: Any, x: np.ndarray, z: np.ndarray) -> None:
    """Follow the mean of z, and two standard deviations around it, along x."""
    for level in (-2, 0, 2):
        ax.axhline(level, color=GREY, linewidth=0.7, linestyle=":")
    if (count := min(len(x) // 40, 10)) > 1:
        bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
        parts = [bins == k for k in np.unique(bins)]
        at, mean, sd = np.array([(x[i].mean(), z[i].mean(), z[i].std()) for i in parts]).T
        for side, style in [(-2, "--"), (0, "-"), (2, "--")]:
            ax.plot(at, mean + side * sd, style, color=VERMILION, linewidth=1.2)
