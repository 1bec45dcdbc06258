"""What the sources over a pandas and a Dask frame share: the user's options, and the counts."""

import copy
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, warn
from pdgm.reading import counts, hints
from pdgm.reading.columns import Declared, as_list
from pdgm.reading.dates import DURATIONS, is_date, is_zone
from pdgm.reading.schema import Variable
from pdgm.sources.source import Source

Types = Mapping[Hashable, Declared] | None


class TableSource(Source):
    """A table whose columns are read when first needed, and never changed."""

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
    def _check_last_row(self) -> None:
        """Refuse a table that ends in a row of totals."""

    @abstractmethod
    def _sample(self, j: int) -> np.ndarray:
        """Numbers from all over a column, among which a code for "unknown" would show."""

    def check_layout(self) -> None:
        hints.check_layout(self.head(20))

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        if new := [j for j in columns if j not in self.variables]:
            for j, variable in zip(new, self._read(new)):
                self.variables[j] = variable
                if variable.note:
                    warn(variable.note)
        return [self.variables[j] for j in columns]

    def variable(self, j: int) -> Variable:
        known = self.variables.get(j)
        return super().variable(j) if known is None or known.problem else known

    @cached_property
    def counts(self) -> int | None:
        if self.labels:
            self._check_last_row()
        if self.freq is not None:
            return None if self.freq is False else self.freq
        others = [j for j in range(len(self.labels)) if j not in self.named]
        if len(self.labels) > counts.WIDTH:
            others = [j for j in others if counts.named_like_count(self.labels[j])]
        whole = self._may_count(others)
        return counts.find(self.head, whole) if whole else None

    def column_notes(self, j: int, extremes: np.ndarray | None = None) -> list[str]:
        if hints.names_identifier(self.labels[j]) and self.counts is None:
            return hints.repeat_notes(self.labels[j], self.head(hints.REPEATS, [j]).iloc[:, 0])
        variable = self.variables.get(j) or self.describe([j])[0]
        if variable.declared or not variable.numbers:
            return [variable.note] if variable.note else []
        if variable.levels:
            return hints.code_notes(variable.label, np.array(variable.scores))
        return hints.code_notes(variable.label, self._sample(j) if extremes is None else extremes)


def zone_of(source: Source, j: int) -> str | None:
    """Give the zone of a column of dates, and None for any other column."""
    variable = source.variable(j)
    time = variable.time
    if variable.levels or not (time or variable.declared) or not isinstance(source, TableSource):
        return None
    first = source.head(counts.HEAD, [j]).iloc[:, 0].dropna()
    value = first.iloc[0] if len(first) else None
    if first.dtype.kind == "m" or isinstance(value, DURATIONS):
        return None
    if not (time or first.dtype.kind == "M" or is_date(value)):
        return None
    zone = getattr(first.dtype, "tz", None) or getattr(value, "tzinfo", None)
    return "" if zone is None else str(zone) if is_zone(str(zone)) else "UTC"
