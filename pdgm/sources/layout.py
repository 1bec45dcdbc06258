"""How a table's rows came about: in clusters, in time, or by a survey's design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.reading import clock
from pdgm.reading.clock import Clock
from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk
from pdgm.stats.variance import Design

EVERYTHING = ("cluster", "time", "weights", "strata")
UNITS_AND_WEIGHTS = ("cluster", "weights", "strata")


class Declared(NamedTuple):
    """What the user said of the rows. None leaves a part to the rules, and False turns it off."""

    cluster: Any = None
    time: Any = None
    weights: Any = None
    strata: Any = None

    @property
    def parts(self) -> list[str]:
        """The parts that name a column."""
        return [name for name, it in zip(self._fields, self) if it is not None and it is not False]


@dataclass(frozen=True, eq=False)
class Units:
    """Numbers the combinations of some columns' values in order, alike in every chunk.

    A gap is a value like any other, so rows without a cluster form one together.
    """

    columns: tuple[int, ...]
    values: tuple[pd.Index, ...]  # those of each column, and then the combinations that occur
    sizes: np.ndarray  # the cases in each

    @classmethod
    def of(cls, rows: Chunk, columns: Sequence[int]) -> "Units":
        if len(columns) == 1:
            place, own = pd.factorize(rows.arrays[columns[0]], sort=True, use_na_sentinel=False)
            return cls(tuple(columns), (pd.Index(own),), np.bincount(place, rows.weights) * 1.0)
        values = [pd.Index(np.sort(pd.unique(rows.arrays[j]))) for j in columns]
        draft = cls(tuple(columns), tuple(values), np.empty(0))
        place = draft._place(rows)
        values.append(pd.Index(np.sort(pd.unique(place))))
        place = values[-1].get_indexer(place)
        return cls(tuple(columns), tuple(values), np.bincount(place, rows.weights).astype(float))

    def _place(self, chunk: Chunk) -> np.ndarray:
        place = np.zeros(len(chunk), np.int64)
        for j, values in zip(self.columns, self.values):
            place = place * len(values) + values.get_indexer(chunk.arrays[j])
        return place

    def __call__(self, chunk: Chunk) -> np.ndarray:
        place = self._place(chunk)
        return self.values[-1].get_indexer(place) if len(self.columns) > 1 else place

    def __len__(self) -> int:
        return len(self.sizes)


def times_of(chunk: Chunk, columns: Sequence[int]) -> np.ndarray:
    """Give each row's time, from one column or from a year, a month and so on."""
    parts = {}
    for j in columns:
        variable, values = chunk.variables[j], chunk.arrays[j]
        numbers: Any = clock.numbers_of(variable) if variable.levels else None
        parts[clock.part_of(variable)] = (
            values.astype(float) if numbers is None else numbers[values]
        )
    return clock.combine(parts) if len(parts) > 1 else parts.popitem()[1]


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns that say how the rows came about. It holds no rows, so it travels cheaply."""

    cluster: Units | None = None  # numbered across the strata
    strata: Units | None = None
    weights: int | None = None
    mean_weight: float = 1.0  # weights are divided by it, so that their scale plays no part
    time: tuple[int, ...] = ()
    copies: tuple[int, ...] = ()  # other columns that tell the same time
    clock: Clock | None = None
    series: Units | None = None  # the units of a panel, each of which has its own past
    notes: tuple[str, ...] = ()

    @property
    def roles(self) -> dict[int, str]:
        """The columns that describe the design, and are therefore no variables."""
        roles = dict.fromkeys(self.cluster.columns if self.cluster else (), "cluster")
        roles |= dict.fromkeys(self.strata.columns if self.strata else (), "strata")
        roles |= dict.fromkeys(() if self.weights is None else [self.weights], "weights")
        return roles | dict.fromkeys(self.time + self.copies, "time")

    @property
    def is_survey(self) -> bool:
        return self.weights is not None or self.strata is not None

    @property
    def is_plain(self) -> bool:
        """Whether the rows are taken as independent and equal."""
        return not (self.cluster or self.is_survey or self.time)

    @property
    def inputs(self) -> list[int]:
        """The columns from which `design` is made."""
        return [j for j, role in self.roles.items() if role != "time"]

    def design(self, rows: Chunk) -> Design:
        """Give the design of rows that hold the `inputs`."""
        weights = None if self.weights is None else rows.values(self.weights) / self.mean_weight
        cluster, stratum = (units(rows) if units else None for units in (self.cluster, self.strata))
        return Design(rows.weights, weights, cluster, stratum)


def check_weights(variables: Mapping[int, Variable], j: int, chunk: Chunk) -> tuple[float, float]:
    """Give the total of the weights and the number of cases, or refuse wrong weights."""
    weights = chunk.matrix([j])[:, 0]
    if not (weights >= 0).all():
        what = "gaps. Fill them in, or drop those rows" if np.isnan(weights).any() else "negatives"
        raise PdgmValueError(f"The weights in {variables[j].label!r} have {what}.")
    return float(weights.sum() if chunk.weights is None else weights @ chunk.weights), chunk.n
