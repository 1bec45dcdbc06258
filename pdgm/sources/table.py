"""What the sources over a pandas and a Dask frame share: the user's options, and the counts."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.labels import Lag, as_labels
from pdgm.reading import counts, dates, dummies, hints, unknowns
from pdgm.reading.columns import Declared
from pdgm.reading.schema import Variable
from pdgm.reading.storage import as_list
from pdgm.sources import finding
from pdgm.sources.layout import EVERYTHING, Layout, Units
from pdgm.sources.layout import Declared as Said
from pdgm.sources.source import Source

Types = Mapping[Hashable, Declared] | None


class TableSource(Source):
    """A table whose columns are read when first needed, and never changed."""

    lagged = False  # whether the call asks for lags, so that a few steps are time too
    method = "This method"
    listed = False  # whether declared levels without rows are kept

    def __init__(
        self, frame: Any, freq: Hashable = None, types: Types = None, declared: Said | None = None
    ) -> None:
        super().__init__(hints.bare_labels(as_list(frame.columns)))
        self.frame = frame
        self.freq = freq if freq is None or freq is False else self.index(freq)
        if types is not None and not isinstance(types, Mapping):
            raise PdgmTypeError("types= maps columns to kinds, as in {'grade': 'ordinal'}.")
        self.types = {self.index(label): kind for label, kind in types.items()} if types else {}
        self.variables: dict[int, Variable] = {}
        self.numbered: dict[tuple, Units] = {}
        self.declared, self.follows = declared or Said(), frozenset[str]()
        self.reserved: set[int] = set()  # the columns of the design are never counts
        for part in self.declared.parts:
            own = self._columns_of(part)
            self.reserved.update(own)
            if part in ("cluster", "strata"):  # their text is a name, whatever it looks like
                texts = [j for j in own if hints.is_text(frame.dtypes.iloc[j])]
                self.types = dict.fromkeys(texts, "categorical") | self.types

    def _columns_of(self, part: str) -> list[int]:
        """Find the columns of a declared part, apart from levels of the index."""
        given = getattr(self.declared, part)
        labels = as_labels(given, self._positions)
        if not labels or given is True or isinstance(given, pd.Series | np.ndarray):
            raise PdgmTypeError(
                f"{part}= takes the label of a column. Add the values to the table with "
                "df.assign, and name that column."
            )
        index = self._index_levels()
        return [self.index(x) for x in labels if x in self.labels or x not in index]

    def fresh(self) -> Self:
        """A source for the next call, which shares the columns that have been read."""
        other = copy.copy(self)
        other.named, other.given, other.known, other.blocks = set(), set(), {}, []
        for name in ("counts", "weights", "layout", "origin"):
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
        other.variables, other.known, other.numbered, other.listed = {}, {}, {}, True
        for name in ("layout", "origin"):  # they go by the codes of levels
            vars(other).pop(name, None)
        return other

    @abstractmethod
    def _append(self, make: Callable[[pd.DataFrame], Any], inputs: list[int]) -> None:
        """Store a last column, which is made row by row from a frame of some others."""

    def derive(self, label: Hashable) -> int | None:
        """Make a lag, a column of a level of the index, or a variable of its dummies."""
        if isinstance(label, Lag) and label not in self.labels:
            return self._lag(label) if label.column in self.labels else None
        if label in (names := self._index_levels()) and label not in self.labels:
            return self.extend(label, partial(_level, names.index(label)), [0])
        levels = dummies.members(label, self.labels[: self.width])
        make = partial(dummies.combine, levels=dict(enumerate(levels.values())))
        if not levels or make(self.head(counts.HEAD, list(levels))) is None:
            return None
        return self.extend(label, partial(_dummies, label, make), list(levels))

    def in_time(self) -> Self:
        """The same table with its whole design, for a call that asks for lags."""
        other = self.following(EVERYTHING)
        other.named, other.given, other.lagged = set(), set(), True
        return other

    def _lag(self, label: Lag) -> int:
        raise PdgmValueError(
            f"On a Dask table only tests and learn_dag(lags=) look back in time, so {label!r} "
            "cannot be named. Call this on ddf.compute()."
        )

    def extend(
        self, label: Hashable, make: Callable[[pd.DataFrame], Any], inputs: list[int]
    ) -> int:
        """Add a column for this call alone, and give its position."""
        self.counts  # noqa: B018  # is found among the table's own columns
        self._append(make, inputs)
        self.labels, self.variables = (*self.labels, label), dict(self.variables)
        vars(self).pop("_positions", None)
        return len(self.labels) - 1

    def _index_levels(self) -> list[Hashable]:
        """Name the levels of the index. Without a name, only dates are of use."""
        index = self.frame.index
        dated = index.dtype.kind == "M" or isinstance(index.dtype, pd.PeriodDtype)
        names = index.names if isinstance(index, pd.MultiIndex) else [index.name]
        return ["index" if name is None and dated else name for name in names]

    def units(self, columns: Sequence[int]) -> Units:
        """Number the combinations of some columns' values."""
        if (key := tuple((j, self.labels[j]) for j in columns)) not in self.numbered:
            self.numbered[key] = Units.of(self.keys(columns), columns)
        return self.numbered[key]

    def dated(self) -> list[int]:
        """The columns whose type or first value is that of dates."""
        found = []
        for j, dtype in enumerate(self.frame.dtypes.tolist()):
            if dtype.kind in "OU" and self.width <= counts.WIDTH * 4:
                first = next(iter(self.first_values(j)), None)
                found += [j] * dates.looks_like_date(first)
            found += [j] * (dtype.kind == "M")
        return [j for j in found if j < self.width] + [
            j for j in range(self.width, len(self.labels)) if not isinstance(self.labels[j], Lag)
        ]

    def discrete(self) -> list[int]:
        """The columns whose first values are labels or whole numbers."""
        return [
            j
            for j in range(len(self.labels))
            if not any(isinstance(v, float) and v % 1 > 0 for v in self.first_values(j))
        ]

    @abstractmethod
    def first_values(self, j: int) -> list[Any]:
        """A column's first few values that are no gaps."""

    def with_labels(self, columns: Collection[int]) -> Self:
        other = self.with_listed_levels()
        other.listed, other.types = self.listed, self.types | dict.fromkeys(columns, "categorical")
        return other

    def following(self, parts: Collection[str], method: str = "This method") -> Self:
        other = copy.copy(self)
        other.follows, other.method = frozenset(parts), method
        other._refuse(set(self.declared.parts) - {*parts, "time"})  # the call may yet name lags
        for name in ("layout", "origin"):
            vars(other).pop(name, None)
        return other

    def _refuse(self, parts: set[str]) -> None:
        if parts:
            lags = " Or name the past among its columns, as pdgm.Lag(column, 1)." * (
                parts == {"time"}
            )
            raise PdgmValueError(
                f"{self.method} cannot allow for {min(parts)}=, and will not ignore it. To take "
                f"the rows as independent and equal, call it on df.gm without {min(parts)}=.{lags}"
            )

    @cached_property
    def layout(self) -> Layout:
        declared = self.declared
        if self.lagged and "time" not in self.follows:  # the call has its own model of time
            declared = declared._replace(time=False)
        self._refuse(set(declared.parts) - self.follows)
        if self.counts is not None or not self.labels:  # the cells of a table of counts
            declared = declared._replace(
                cluster=declared.cluster if "cluster" in declared.parts else False,
                time=declared.time if "time" in declared.parts else False,
            )
        named, follows = set(self.named), self.follows
        for label in self._index_levels():
            if label is not None and label not in self.labels:
                self.derive(label)
        typed = {j for j, kind in self.types.items() if kind in ("numeric", "ordinal")}
        variables = (named - self.given) | typed
        free = [
            j for j, it in enumerate(self.labels) if j not in variables and not isinstance(it, Lag)
        ]
        self.follows = frozenset()  # the rules see plain rows
        try:
            return finding.find(self, declared, free, follows, self.lagged)
        finally:
            self.named, self.follows = named, follows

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
        taken = self.named | self.reserved | self.types.keys()
        others = [j for j in range(self.width) if j not in taken]
        if len(self.labels) > counts.WIDTH or self.declared.parts:
            others = [j for j in others if counts.named_like_count(self.labels[j])]
        whole = self._may_count(others)
        return counts.find(self.head, whole) if whole else None

    def column_notes(self, j: int) -> list[str]:
        variable = self.variables.get(j) or self.describe([j])[0]
        doubts = []
        if variable.numbers and not (variable.declared or variable.time):
            ends = np.array(variable.scores) if variable.levels else self._extremes(j)
            doubts, variable = unknowns.doubts(variable, ends), self.variables[j]
        return [*filter(None, [variable.note]), *doubts]


def _level(level: int, frame: pd.DataFrame) -> pd.Index:
    return frame.index.get_level_values(level)


def _dummies(label: Hashable, combine: Callable, frame: pd.DataFrame) -> pd.Categorical:
    if (levels := combine(frame)) is None:
        raise PdgmValueError(
            f"There is no column {label!r}, and {listing(frame.columns, 3)} are not its dummies: "
            "they must be 0 or 1, and at most one of them 1 in a row."
        )
    return levels
