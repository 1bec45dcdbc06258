"""What BIF and XMLBIF share: networks of tables, whose labels are all text."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pdgm.errors import LimitError, PdgmError, PdgmValueError, listing, unknown
from pdgm.graphs import DAG
from pdgm.networks.local import Table, check_cells

MAX_TOTAL_CELLS = 2**26  # a default row lets a short file declare large tables
MAX_PARENTS = 32


class Declared:
    """The variables and tables of a file. An error gives the line that `line(place)` finds."""

    def __init__(self, line: Callable[[int], int] = int) -> None:
        self.line = line
        self.levels: dict[str, list[str]] = {}
        self.places: dict[str, int] = {}
        self.tables: dict[str, Table] = {}
        self.cells = 0

    def error(self, place: int, cause: object) -> PdgmValueError:
        kind = LimitError if isinstance(cause, LimitError) else PdgmValueError
        return kind(f"line {self.line(place)}: {cause}")

    @contextmanager
    def at(self, place: int) -> Iterator[None]:
        try:
            yield
        except PdgmError as error:
            raise self.error(place, error) from None

    def variable(self, name: str, levels: list[str], place: int) -> None:
        if not name or name in self.levels:
            raise self.error(place, f"the variable {name!r} needs a name of its own.")
        if not levels or not all(levels) or len(set(levels)) < len(levels):
            raise self.error(place, f"{name!r} needs distinct levels, none of them blank.")
        self.levels[name], self.places[name] = levels, place

    def shape(self, child: str, parents: list[str], place: int) -> list[int]:
        """Check a family before its table is allocated, and give the table's shape."""
        family = [*parents, child]
        with self.at(place):
            for name in family:
                if name not in self.levels:
                    raise unknown("variable", name, self.levels)
            if child in self.tables:
                raise PdgmValueError(f"{child!r} has a second table.")
            if len(set(family)) < len(family):
                raise PdgmValueError(f"the table of {child!r} names a variable twice.")
            check_cells(shape := [len(self.levels[name]) for name in family], f"Node {child!r}")
            self.cells += math.prod(shape)
            if self.cells > MAX_TOTAL_CELLS or len(parents) > MAX_PARENTS:
                raise LimitError(
                    f"{child!r} passes the limit of {MAX_PARENTS} parents for a node, or of "
                    f"{MAX_TOTAL_CELLS:,} cells for all tables."
                )
        return shape

    def numbers(self, text: str, count: int, place: int) -> list[float]:
        if "_" in text:  # Python would read 0.2_5 as a number
            raise self.error(place, "'_' stands where a probability should.")
        try:
            numbers = list(map(float, text.replace(",", " ").split()))
        except ValueError as error:
            word = str(error).partition(": ")[2][:40]
            raise self.error(place, f"{word} stands where a probability should.") from None
        if len(numbers) != count:
            raise self.error(place, f"{count} probabilities are needed, not {len(numbers)}.")
        return numbers

    def table(self, child: str, parents: list[str], array: np.ndarray, place: int) -> None:
        with self.at(place), np.errstate(all="ignore"):
            self.tables[child] = Table(tuple(self.levels[child]), array, parents)
        self.places[child] = place

    def checked(self) -> dict[str, Table]:
        """Give the tables in the order of the variables, once they are known to be a network."""
        if not self.levels:
            raise self.error(0, "the file declares no variable.")
        for name in self.levels:
            if name not in self.tables:
                raise self.error(self.places[name], f"{name!r} has no table of probabilities.")
        try:
            DAG({name: list(table.parents) for name, table in self.tables.items()})
        except PdgmValueError as error:  # a cycle, which the message spells out
            on_cycle = [self.places[v] for v in self.levels if f" {v} -> " in str(error)]
            raise self.error(max(on_cycle, default=0), error) from None
        return {name: self.tables[name] for name in self.levels}


def as_text(
    network: Any, form: str, holds: re.Pattern, rename: Callable[[str, bool], str] | None
) -> dict[str, Table]:
    """Give the network's tables under text labels that `holds` matches, or refuse.

    `rename`, where the user allows it, respells a label and is told whether that is a level.
    """
    if others := [v for v, local in network.locals.items() if not isinstance(local, Table)]:
        raise PdgmValueError(
            f"{form} holds only tables of probabilities, and so not {listing(others)}. "
            "Save as .json."
        )

    def spell(labels: Sequence[Hashable], what: str, is_level: bool) -> list[str]:
        odd = [v for v in labels if not (isinstance(v, str) and holds.fullmatch(v))]
        if odd and not rename:
            raise PdgmValueError(
                f"{form} cannot hold {listing(odd)} among {what} unchanged. Save as .json, or "
                "pass rename=True to write such labels as plain text."
            )
        texts = [rename(str(v), is_level) if rename else str(v) for v in labels]
        if len(set(texts)) < len(texts):
            same = [v for v, text in zip(labels, texts) if texts.count(text) > 1]
            raise PdgmValueError(f"{listing(same)} among {what} would get one name. Save as .json.")
        return texts

    names = dict(zip(network.nodes, spell(network.nodes, "the nodes", False)))
    tables = {}
    for v, table in network.locals.items():
        levels = tuple(spell(table.levels, f"the levels of {v!r}", True))
        tables[names[v]] = Table(levels, table.probabilities, [names[p] for p in table.parents])
    return tables
