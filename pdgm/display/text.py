"""One report behind the text and the notebook HTML of every result."""

import math
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

_PVALUES = {"p", "pvalue", "adjusted"}

# Only greys with transparency, and the inherited text colour, so that any theme stays legible.
_MUTED = "opacity:.75;font-size:.92em"
_CELL = "padding:2px 10px;background:none;border:0;color:inherit;white-space:pre"
_RULE = "border-bottom:1px solid rgba(128,128,128,.6)"


def format_number(value: float, digits: int = 4) -> str:
    """Write a number to `digits` significant digits, but never round its whole part.

    >>> [format_number(x) for x in (13.781196, 1234567, 2.0, 0.0000123456, 98765.4)]
    ['13.78', '1,234,567', '2', '1.235e-05', '98,765']
    """
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def format_p(pvalue: float, log_pvalue: float | None = None) -> str:
    """Write a p-value to three digits, from its natural logarithm where it underflows.

    >>> format_p(0.00101731), format_p(6.096e-33), format_p(0.0, -1205.982), format_p(0.0)
    ('0.00102', '6.1e-33', '1.8e-524', '<1e-300')
    """
    if not pvalue < 1e-300:
        return f"{pvalue:.1e}" if pvalue < 1e-4 else f"{pvalue:.3g}"
    if log_pvalue is None or not math.isfinite(log_pvalue):
        return "<1e-300"
    exponent, fraction = divmod(log_pvalue / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.1e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Put a count before its noun.

    >>> counted(1, "edge"), counted(1200, "row"), counted(2, "stratum", "strata")
    ('1 edge', '1,200 rows', '2 strata')
    """
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


class Report:
    """A title, then lines (strings) and tables (DataFrames or Series) in order, then notes.

    Blocks that are None or empty text are skipped. A table shows its index unless that is an
    unnamed run of integers, and its first `rows` rows. Columns named `p`, `pvalue` or `adjusted`
    are written as p-values, with the help of a `log_pvalue` column, which is not shown. All text
    is escaped in HTML, except `picture`, which is markup and appears only there.

    >>> table = pd.DataFrame({"x": ["a", "bb"], "pvalue": [0.5, 1e-9]})
    >>> print(Report("Tests", "On 60 rows", table, notes=["Left out: 'id'."]).text())
    Tests
    On 60 rows
    x    pvalue
    a       0.5
    bb  1.0e-09
    Note: Left out: 'id'.
    """

    def __init__(
        self,
        title: str,
        *blocks: str | pd.DataFrame | pd.Series | None,
        notes: Iterable[str] = (),
        rows: int = 30,
        picture: str = "",
    ) -> None:
        self.title, self.notes, self.picture = title, tuple(notes), picture
        self.blocks: list[str | list[tuple[list[str], bool]]] = []
        for block in blocks:
            if isinstance(block, pd.DataFrame | pd.Series):
                self.blocks.append(_columns(pd.DataFrame(block.iloc[:rows])))
                if len(block) > rows:
                    self.blocks.append(f"... and {counted(len(block) - rows, 'more row')}")
            elif block:
                self.blocks.append(block)

    def text(self) -> str:
        """Write the report as plain text."""
        lines = [self.title]
        for block in self.blocks:
            if isinstance(block, str):
                lines.append(block)
                continue
            padded = []
            for cells, right in block:
                width = max(map(len, cells))
                padded.append([cell.rjust(width) if right else cell.ljust(width) for cell in cells])
            lines += ["  ".join(row).rstrip() for row in zip(*padded)]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def html(self) -> str:
        """Write the report as HTML for a notebook."""
        parts = [f"<div><strong>{_escape(self.title)}</strong></div>", self.picture]
        for block in self.blocks:
            if isinstance(block, str):
                parts.append(f'<div style="white-space:pre-wrap">{_escape(block)}</div>')
            else:
                parts.append(_html_table(block))
        parts += [f'<div style="{_MUTED}">Note: {_escape(note)}</div>' for note in self.notes]
        # The two classes keep MathJax from reading the text between dollar signs as a formula.
        opening = '<div class="pdgm tex2jax_ignore mathjax_ignore" style="line-height:1.5">'
        return f"{opening}{''.join(parts)}</div>"


class Displayed:
    """A result that shows its `_report()` as text and in a notebook.

    A dataclass that inherits from it needs `repr=False`.
    """

    __slots__ = ()

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def _escape(text: str) -> str:
    """Escape text for HTML. Many fonts lack the sign of independence, so it is made of two ⊥."""
    return escape(text).replace(
        "⫫", '<span style="letter-spacing:-.5em;margin-right:.5em">⊥⊥</span>'
    )


def _columns(table: pd.DataFrame) -> list[tuple[list[str], bool]]:
    """Give each column as its header and cells, and whether it is aligned right."""
    index, columns = table.index, []
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        for level, name in enumerate(index.names):
            cells = [str(label) for label in index.get_level_values(level)]
            if level == 0 and index.nlevels > 1:
                cells = [c if c != above else "" for c, above in zip(cells, [None, *cells])]
            columns.append((["" if name is None else str(name), *cells], False))
    has_logs = "log_pvalue" in table and "pvalue" in table
    for name, values in table.items():
        if has_logs and name == "log_pvalue":
            continue
        if name in _PVALUES and values.dtype.kind == "f":
            logs = table["log_pvalue"] if has_logs and name == "pvalue" else [None] * len(table)
            cells = ["" if pd.isna(p) else format_p(p, log) for p, log in zip(values, logs)]
        else:
            cells = [_cell(value) for value in values]
        columns.append(([str(name), *cells], values.dtype.kind in "fiu"))
    return columns


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if pd.isna(value) is True:
        return ""
    return format_number(float(value)) if isinstance(value, float | np.floating) else str(value)


def _html_table(columns: list[tuple[list[str], bool]]) -> str:
    rows = []
    for i, row in enumerate(zip(*(cells for cells, _ in columns))):
        tag, style = ("td", _CELL) if i else ("th", f"{_CELL};{_RULE}")
        cells = (
            f'<{tag} style="{style};text-align:{"right" if right else "left"}">'
            f"{_escape(cell)}</{tag}>"
            for cell, (_, right) in zip(row, columns)
        )
        rows.append(f'<tr style="background:none">{"".join(cells)}</tr>')
    style = "border-collapse:collapse;margin:6px 0;color:inherit;font-variant-numeric:tabular-nums"
    return f'<table style="{style}">{"".join(rows)}</table>'
