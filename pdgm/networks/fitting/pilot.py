"""The rows on which a network's forms are chosen."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pdgm.networks.fitting.columns import Column
from pdgm.networks.fitting.margins import MOST_SHARED
from pdgm.networks.fitting.reader import Reader, Rows
from pdgm.networks.model import gaps_in
from pdgm.reading.schema import Kind
from pdgm.sources import pilot
from pdgm.sources.source import Source

# Where only prediction counts, a parent keeps its commonest levels: these many, or as many as make
# these cells with the rows. The work grows with their square, and rare levels add little.
FEW_LEVELS, LEVEL_CELLS = 30, 400_000


class Pilot:
    """The pilot's rows by the nodes' numbers, in an order that only their values decide."""

    def __init__(
        self, source: Source, reader: Reader, predictive: bool, weighted: bool = False
    ) -> None:
        self.labels = sorted(reader.columns, key=str)
        self.number = {label: j for j, label in enumerate(self.labels)}
        self.variables = [source.variable(reader.columns[label]) for label in self.labels]
        self.numeric = reader.numeric
        rows, counts = reader.rows(pilot.pilot(source, list(reader.columns.values())))
        self.whole = bool(counts.sum() == source.n <= pilot.ROWS)
        scaled = counts * min(pilot.ROWS / max(counts.sum(), 1), 1)
        values, mass, origin = numbered(self.labels, rows, scaled)
        order = np.lexsort([mass, *values.values()])
        self.values, self.mass = {j: x[order] for j, x in values.items()}, mass[order]
        # However much a row weighs, it is one case: alone it may not make a value a shared one.
        self.weights = counts[origin][order] if weighted else np.ones(len(mass))
        self.most = max(FEW_LEVELS, LEVEL_CELLS // max(len(mass), 1)) if predictive else MOST_SHARED

    def columns(
        self, values: Mapping[int, np.ndarray], mass: np.ndarray, rows: Any = slice(None)
    ) -> list[Column]:
        """Give the columns of the pilot's `rows`, with these values and masses."""
        found, cases = [], mass / self.weights[rows]
        for j, (label, read) in enumerate(zip(self.labels, self.variables)):
            levels = () if label in self.numeric else read.levels
            ordered = read.kind is Kind.ORDINAL and not read.numbers
            closed = bool(read.levels) and read.kind is not Kind.NUMERIC
            found.append(
                Column(j, label, values[j], mass, cases, levels, ordered, closed, self.most)
            )
        return found


def numbered(
    labels: list, rows: Rows, counts: np.ndarray
) -> tuple[dict[int, np.ndarray], np.ndarray, Any]:
    """Leave out empty rows, and repeat those with a count, so that each gets its own draws."""
    held = ~np.all([gaps_in(x) for x in rows.values()], axis=0)
    times = np.ceil(counts * min(2 * pilot.ROWS / max(counts.sum(), 1), 1)).astype(int) * held
    kept = slice(None) if (times == 1).all() else np.arange(len(times)).repeat(times)
    values = {j: rows[label][kept] for j, label in enumerate(labels)}
    return values, (counts / np.maximum(times, 1))[kept], kept
