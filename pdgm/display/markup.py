"""Graphviz's HTML-like labels: text that stays text, legends, bars and small densities."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from pdgm.display.palette import BLUE, GREY, INK, tint

MAX_LABEL = 200  # characters of a name that are drawn
MAX_BARS = 10

Key = tuple[object, str, str]  # a name, its colour and its symbol

BEFORE, AFTER, BOTH = "#C9CDD2", tint(BLUE, 0.75), "#2F6F96"
_TABLE = '<table border="0" cellspacing="0" cellpadding="0"'
_WIDTH, _HEIGHT = 120, 32


def lines(name: object, width: int = 20) -> list[str]:
    """Break a name into lines at spaces. Control characters, which SVG cannot hold, are shown."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(name))
    text = text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [" "]


def plain(name: object) -> str:
    """Write a name as an ordinary label."""
    import graphviz

    escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in lines(name))
    return graphviz.nohtml("\\n".join(escaped))


def text(name: object, size: int = 10, colour: str = GREY, width: int = MAX_LABEL) -> str:
    """Write a name inside an HTML-like label."""
    escaped = "<br/>".join(escape(line).replace("\\", "\\\\") for line in lines(name, width))
    return f'<font point-size="{size}" color="{colour}">{escaped}</font>'


def over(name: object, level: object) -> str:
    """Write a name, and under it the level that counts as high."""
    rows = [text(name, 13, INK, 20), text(f"▲ {level}", width=24)]
    return f"<{table(f'<td>{row}</td>' for row in rows)}>"


def block(width: float, height: float, colour: str = "") -> str:
    """Give a cell of a fixed size, in a colour or empty."""
    fill = f' bgcolor="{colour}"' if colour else ""
    return f'<td fixedsize="true" width="{round(width)}" height="{round(height)}"{fill}></td>'


def table(rows: Iterable[str], attributes: str = "") -> str:
    """Stack rows of cells."""
    return f"{_TABLE} {attributes}>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def legend(keys: Sequence[Sequence[Key]], captions: Sequence[str], width: int) -> str:
    """Set out each run of keys, then the captions, in lines about `width` characters long."""
    rows = []
    for run in keys:
        used = width
        for name, colour, symbol in run:
            if used + len(str(name)) + 5 > width:
                rows.append("")
                used = 0
            entry = f"{text(symbol, 12, colour)}&#160;{text(name, width=width)}"
            rows[-1] += "&#160;" * 4 * bool(used) + entry
            used += len(str(name)) + 5
    rows += [
        text(line, width=width) for caption in captions for line in textwrap.wrap(caption, width)
    ]
    return f"<{table([block(1, 12), *(f'<td>{row}</td>' for row in rows)])}>" if rows else ""


def tag(label: str, on_line: bool) -> str:
    """Write an edge's figures: on white to lie on the edge, or with a margin to stand beside it."""
    figures = "<br/>".join(text(line, 11, INK) for line in label.split("\n"))
    cell = f'<td cellpadding="{1 if on_line else 3}">{figures}</td>'
    return "<" + table([cell], 'bgcolor="white"' if on_line else "") + ">"


def bars(levels: Sequence[object], after: Sequence[float], before: Sequence[float] | None) -> str:
    """Draw a bar for each level's probability, with a thin one under it for `before`."""
    order = sorted(sorted(range(len(levels)), key=lambda i: -after[i])[:MAX_BARS])
    rows = []
    for i in order:
        strips = [_bar(after[i], 8, AFTER)]
        strips += [] if before is None else [_bar(before[i], 3, BEFORE)]
        share = "<1%" if 0 < after[i] < 0.005 else ">99%" if 0.995 <= after[i] < 1 - 1e-12 else ""
        rows.append(
            f'<td align="right" height="15">{text(levels[i], width=24)}</td>{block(5, 1)}'
            f"<td>{table([block(1, 2), *strips, block(1, 2)])}</td>"
            f'<td align="right" width="32">{text(share or f"{after[i]:.0%}")}</td>'
        )
    if len(levels) > MAX_BARS:
        rows.append(f'<td colspan="4">{text(f"and {len(levels) - MAX_BARS} rarer levels")}</td>')
    return table(rows)


def _bar(share: float, height: int, colour: str) -> str:
    filled = round(60 * share)
    parts = [(filled, colour), (60 - filled, "")]
    return f"<td>{table([''.join(block(w, height, c) for w, c in parts if w)])}</td>"


def density(after: np.ndarray, before: np.ndarray, low: str, high: str) -> str:
    """Draw two densities over one another as thin columns; their heights are at most 1."""
    columns, step = [], _WIDTH / len(after)
    for new, old in zip(after, before):
        new, old = round(_HEIGHT * new), round(_HEIGHT * old)
        parts = [
            (_HEIGHT - max(new, old), ""),
            (abs(new - old), AFTER if new > old else BEFORE),
            (min(new, old), BOTH),
            (1, GREY),
        ]
        columns.append(f"<td>{table(block(step, h, colour) for h, colour in parts if h)}</td>")
    ends = f'<td align="left">{text(low, 9)}</td><td align="right">{text(high, 9)}</td>'
    shape = table(["".join(columns)], f'fixedsize="true" width="{_WIDTH}" height="{_HEIGHT + 1}"')
    return table([f"<td>{shape}</td>", f"<td>{table([ends])}</td>"])
