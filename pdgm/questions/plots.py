"""The pictures of effects, drivers and changes. Each carries its own title, for a report."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.palette import BLUE, GREY, INK, PAPER, VERMILION
from pdgm.display.plots import literal, panels
from pdgm.display.text import format_number
from pdgm.questions.roles import amount

BALANCED = 0.1  # the customary bound on a standardised difference
MAX_ROWS = 30


def _axes(ax: Any, rows: float, title: str) -> Any:
    """Give axes as wide as a slide, under a title."""
    own = panels(1, ax, size=(9, 1.7 + 0.36 * max(rows, 2)))[0]
    title = literal(textwrap.fill(title, 88))
    if ax is None:
        own.figure.suptitle(title, x=0.01, ha="left", fontweight="bold", color=INK, fontsize=11.5)
    else:
        own.set_title(title, loc="left", fontsize=10)
    return own


def _rows(ax: Any, names: Sequence[object]) -> np.ndarray:
    labels = [literal(textwrap.fill(str(name), 52, max_lines=2, placeholder="…")) for name in names]
    ax.set_yticks(range(len(names)), labels)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return np.arange(len(names))


def _units(outcome: str, share: bool) -> str:
    return literal(f"Change in {outcome}" + ", in percentage points" * share)


def _numbers(axis: Any, share: bool) -> None:
    def written(x: float, _: Any) -> str:
        return f"{float(f'{x * (100 if share else 1):.9g}') + 0.0:,.9g}"

    axis.set_major_formatter(written)
    axis.get_major_locator().set_params(nbins=6)


def _label(ax: Any, text: str, x: float, y: float) -> None:
    ax.annotate(
        text, (x, y), (5, 0), textcoords="offset points", va="center", color=INK, fontsize=9
    )


def effects(table: pd.DataFrame, outcome: str, share: bool, title: str, ax: Any) -> Any:
    """Draw a bar for each `effect`, with its interval and its figure."""
    table = table.dropna(subset="effect").iloc[: 2 * MAX_ROWS]
    ax = _axes(ax, len(table), title)
    several = table.index.nlevels > 1
    y = _rows(ax, [", ".join(map(str, key)) if several else key for key in table.index])
    ax.barh(y, table.effect, 0.62, color=np.where(table.effect < 0, VERMILION, BLUE), alpha=0.8)
    ax.hlines(y, table.low, table.high, color=INK, linewidth=1.1)
    ax.axvline(0, color=GREY, linewidth=0.8)
    for row, value, high in zip(y, table.effect, table.high):
        _label(ax, amount(value, share), max(high, 0), row)
    ax.use_sticky_edges = False
    ax.margins(x=0.13)
    ax.set_xlabel(_units(outcome, share) + ", with 95% intervals")
    if not several and table.index.name not in (None, "part"):
        ax.set_ylabel(literal(table.index.name))
    _numbers(ax.xaxis, share)
    return ax


def balance(table: Any, title: str, ax: Any) -> Any:
    """Draw each covariate's standardised difference, before and after weighting."""
    table = table.abs().sort_values("raw", ascending=False, kind="stable").iloc[:MAX_ROWS]
    ax = _axes(ax, 0.8 * len(table), title)
    y = _rows(ax, table.index)
    ax.axvspan(0, BALANCED, color=PAPER, zorder=0, label="well balanced")
    ax.hlines(y, table.raw, table.adjusted, color=GREY, linewidth=0.8, alpha=0.5)
    ax.scatter(table.raw, y, facecolor="white", edgecolor=VERMILION, zorder=3, label="raw")
    ax.scatter(table.adjusted, y, color=BLUE, zorder=3, label="adjusted", clip_on=False)
    ax.set(xlim=(0, None), xlabel="Difference between the groups, in standard deviations")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderpad=0)
    return ax


def curve(table: Any, outcome: str, share: bool, origin: str, title: str, ax: Any) -> Any:
    """Draw the dose-response curve in its 95% band."""
    ax = _axes(ax, 8, title)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.fill_between(table.index, table.low, table.high, color=BLUE, alpha=0.18, linewidth=0)
    ax.plot(table.index, table.effect, color=BLUE, linewidth=2)
    ax.set_xlabel(
        literal(f"{table.index.name}, compared with its median of {origin}, in a 95% band")
    )
    ax.set_ylabel(_units(outcome, share))
    _numbers(ax.yaxis, share)
    return ax


def waterfall(
    table: pd.DataFrame, ends: pd.Series, outcome: str, share: bool, title: str, ax: Any
) -> Any:
    """Draw the steps that lead from one mean to the other, each with its interval."""
    ax = _axes(ax, len(table) + 2, title)
    y = _rows(ax, [ends.index[0], *table.index, ends.index[1]])
    steps = table.contribution.to_numpy()
    after = ends.iloc[0] + np.append(0, steps.cumsum())
    colours = np.where(table.rest, GREY, np.where(steps < 0, VERMILION, BLUE))
    ax.barh(y[1:-1], steps, 0.62, after[:-1], color=colours, alpha=0.8)
    ax.vlines(after, y[:-1], y[1:], color=GREY, linewidth=0.8)
    ax.hlines(y[1:-1], after[:-1] + table.low, after[:-1] + table.high, color=INK, linewidth=1.1)
    for row, step, start, high in zip(y[1:], steps, after, table.high.fillna(table.contribution)):
        _label(ax, amount(step, share), start + max(high, 0), row)
    ax.scatter(ends, y[[0, -1]], color=INK, marker="D", zorder=3)
    for row, mean in zip(y[[0, -1]], ends):
        _label(ax, f" {mean:.1%}" if share else f" {format_number(mean)}", mean, row)
        ax.get_yticklabels()[row].set_fontweight("bold")
    ax.use_sticky_edges = False
    ax.margins(x=0.1)
    ax.set_xlabel(
        literal(f"{outcome}, in percent" if share else f"Mean {outcome}")
        + ", with 95% intervals for the steps"
    )
    _numbers(ax.xaxis, share)
    return ax
