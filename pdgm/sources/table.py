"""What the sources over a pandas and a Dask frame share: the user's options, and the counts."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.reading import counts, dummies, hints, unknowns
from pdgm.reading.columns import Declared
from pdgm.reading.schema import Variable
from pdgm.reading.storage import as_list
from pdgm.sources.source import Source

Types = Mapping[Hashable, Declared] | None


class TableSource(Source):
    """A table whose columns are read when first needed, and never changed."""

    listed = False  # whether declared levels without rows are kept

    def __init__(self, frame: Any, freq: Hashable = None, types: Types = None) -> None:
        super().__init__(hints.bare_labels(as_list(frame.columns)))
        self.frame = frame
        self.freq = freq if freq is None or freq is False else self.index(freq)
        if types is not None and not isinstance(types, Mapping):
            raise PdgmTypeError("types= maps columns to kinds, as in {'grade': 'ordinal'}.")
        self.types = {self.index(label): kind for label, kind in types.items()} if types else {}
        self.variables: dict[int, Variable] = {}

    def fresh(self) -> Self:
        """A source for the next call, which shares the columns that have been read."""
        other = copy.copy(self)
        other.named, other.known, other.blocks = set(self.types), {}, []
        for name in ("counts", "weights"):
            vars(other).pop(name, None)
        return other

    @abstractmethod
    def head(self, rows: int, columns: Sequence[int] | None = None) -> pd.DataFrame:
        """The first rows."""

    @abstractmethod
    def _read(self, columns: list[int]) -> list[Variable]:
        """Apply the reading rules to columns that have not been read."""

    @abstractmethod
    def _may_count(self, columns: list[int]) -> list[int]:
        """Keep the columns whose name, type and first rows could be those of counts."""

    @abstractmethod
    def _check_rows(self) -> None:
        """Refuse a table that ends in a row of totals, or holds no rows of data at all."""

    @abstractmethod
    def _extremes(self, j: int) -> np.ndarray:
        """The least and greatest numbers of a column, where a code for "unknown" would show."""

    def with_listed_levels(self) -> Self:
        other = copy.copy(self)
        other.variables, other.known, other.listed = {}, {}, True
        return other

    @abstractmethod
    def _append(self, make: Callable[[pd.DataFrame], Any], inputs: list[int]) -> None:
        """Store a last column, which is made row by row from a frame of some others."""

    def derive(self, label: Hashable) -> int | None:
        """Make a variable of its dummies."""
        levels = dummies.members(label, self.labels[: self.width])
        make = partial(dummies.combine, levels=dict(enumerate(levels.values())))
        if not levels or make(self.head(counts.HEAD, list(levels))) is None:
            return None
        self.named.update(levels)
        return self.extend(label, partial(_dummies, label, make), list(levels))

    def extend(
        self, label: Hashable, make: Callable[[pd.DataFrame], Any], inputs: list[int]
    ) -> int:
        """Add a column for this call alone, and give its position."""
        self.counts  # noqa: B018  # is found among the table's own columns
        self._append(make, inputs)
        self.labels, self.variables = (*self.labels, label), dict(self.variables)
        vars(self).pop("_positions", None)
        return len(self.labels) - 1

    def check_layout(self) -> None:
        hints.check_layout(self.head(20))

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        if new := [j for j in columns if j not in self.variables]:
            self.variables.update(zip(new, self._read(new)))
        return [self.variables[j] for j in columns]

    def variable(self, j: int) -> Variable:
        known = self.variables.get(j)
        return super().variable(j) if known is None or known.problem else known

    @cached_property
    def counts(self) -> int | None:
        if self.labels:
            self._check_rows()
        if self.freq is not None:
            return None if self.freq is False else self.freq
        others = [j for j in range(len(self.labels)) if j not in self.named]
        if len(self.labels) > counts.WIDTH:
            others = [j for j in others if counts.named_like_count(self.labels[j])]
        whole = self._may_count(others)
        return counts.find(self.head, whole) if whole else None

    def column_notes(self, j: int) -> list[str]:
        if hints.names_identifier(self.labels[j]) and self.counts is None:
            return hints.repeat_notes(self.labels[j], self.head(hints.REPEATS, [j]).iloc[:, 0])
        variable = self.variables.get(j) or self.describe([j])[0]
        doubts = []
        if variable.numbers and not (variable.declared or variable.time):
            ends = np.array(variable.scores) if variable.levels else self._extremes(j)
            doubts, variable = unknowns.doubts(variable, ends), self.variables[j]
        return [*filter(None, [variable.note]), *doubts]


def _dummies(label: Hashable, combine: Callable, frame: pd.DataFrame) -> pd.Categorical:
    if (levels := combine(frame)) is None:
        raise PdgmValueError(
            f"There is no column {label!r}, and {listing(frame.columns, 3)} are not its dummies: "
            "they must be 0 or 1, and at most one of them 1 in a row."
        )
    return levels


def zone_of(source: Source, j: int) -> str | None:
    """Give the zone of a column of dates, and None for any other column."""
    return source.variable(j).zone
