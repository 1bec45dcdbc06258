"""The source over a Dask DataFrame. A pass maps over the partitions and adds up in a tree."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NoReturn, Self, TypeVar
from uuid import uuid4

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed
from tqdm import tqdm
from tqdm.dask import TqdmCallback

from pdgm import blas
from pdgm.errors import LimitError, PdgmValueError
from pdgm.reading import columns as reading
from pdgm.reading import counts, hints, unknowns
from pdgm.reading.schema import Variable
from pdgm.reading.storage import as_array, as_numbers, column
from pdgm.reading.tally import Tally
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.frame import sum_chunks
from pdgm.sources.layout import Declared, Layout
from pdgm.sources.table import TableSource, Types

T = TypeVar("T")

FAN_IN = 8  # partial sums that one task adds up
MAX_KEYS = 5_000_000  # different clusters, or times and units, that are gathered
PROGRESS: dict[str, Any] = {"desc": "Reading the table", "delay": 2, "leave": False}


class PartitionSource(TableSource):
    """A table of any length, of which only a few partitions are ever in memory."""

    in_memory = False

    def __init__(
        self,
        frame: Any,
        freq: Hashable = None,
        types: Types = None,
        declared: Declared | None = None,
    ) -> None:
        self.first: dict[int, pd.Series] = {}  # the first rows of each column
        self.extremes: dict[int, np.ndarray] = {}  # of the numbers that a pass has seen
        self.gathered: dict[tuple, Chunk | None] = {}
        self.sizes: dict[int | None, float] = {}  # observations, by the column of counts
        super().__init__(
            frame.copy(), freq, types, declared
        )  # assigning a column changes a frame in place

    def _partitions(self, columns: Sequence[int]) -> list[Delayed]:
        """Dask hands the choice of columns on to its reader, so the others are never read."""
        labels = self.frame.columns[list(columns)]
        if not self.frame.columns.is_unique:
            self.indices(list(self.labels))  # raises, with the repeated label
        return self.frame[list(labels)].to_delayed()

    def head(self, rows: int, columns: Sequence[int] | None = None) -> pd.DataFrame:
        columns = range(len(self.labels)) if columns is None else columns
        if rows > counts.HEAD:
            return _leading(self._partitions(columns), rows)
        if new := [j for j in columns if j not in self.first]:
            first = _leading(self._partitions(new), counts.HEAD)
            self.first |= {j: first.iloc[:, k] for k, j in enumerate(new)}
        parts = [self.first[j][:rows] for j in columns]
        return pd.concat(parts, axis=1) if parts else pd.DataFrame()

    def _first(self, columns: Sequence[int]) -> dict[int, Any]:
        head = self.head(counts.HEAD, columns)
        return {j: column(head, k) for k, j in enumerate(columns)}

    def _read(self, columns: list[int]) -> list[Variable]:
        """The first rows can prove a column numeric. Anything else takes a look at every row."""
        first, labels, types = self._first(columns), self.labels, self.types
        found = {
            j: variable
            for j in columns
            if (numbers := as_numbers(first[j])) is not None
            and (variable := reading.measurement(labels[j], first[j], numbers, types.get(j)))
        }
        if unproven := [j for j in columns if j not in found]:
            declared = [types.get(j) for j in unproven]
            tallies = _total(partial(_tally, declared), self._partitions(unproven))
            found |= {j: t.decide(labels[j], types.get(j)) for j, t in zip(unproven, tallies)}
        if self.listed:
            found = {j: variable.with_listed_levels() for j, variable in found.items()}
        found |= {
            j: unknowns.mark(v, self.extremes[j]) for j, v in found.items() if j in self.extremes
        }
        return [
            v if v.problem else reading.mark_identifier(v, reading.encode(first[j], v))
            for j, v in zip(columns, map(found.__getitem__, columns))
        ]

    def _may_count(self, columns: list[int]) -> list[int]:
        dtypes = list(self.frame.dtypes)
        columns = [
            j for j in columns if dtypes[j].kind in "fiu" or counts.named_like_count(self.labels[j])
        ]
        named = self._first(sorted(self.named)) if columns else {}
        if not columns or any(counts.is_measurement(self.labels[j], named[j]) for j in named):
            return []  # and the other columns stay unread
        first = self._first(range(self.width))
        return [j for j in columns if counts.may_count(self.labels[j], first[j])]

    def _append(self, make: Callable[[pd.DataFrame], Any], inputs: list[int]) -> None:
        own = self.frame[list(self.frame.columns[inputs])]
        meta = _series(make, self.head(0, inputs))
        made = own.map_partitions(partial(_series, make), meta=meta, enforce_metadata=False)
        self.frame = self.frame.assign(**{f"pdgm-{uuid4().hex}": made})
        self.first, self.extremes = dict(self.first), dict(self.extremes)

    def _check_rows(self) -> None:
        if not hints.is_text(self.frame.dtypes.iloc[0]):
            return
        partitions = self._partitions([0])
        ends = (delayed(_rows)(part, -1, None).compute() for part in reversed(partitions))
        last = next((end.iloc[0, 0] for end in ends if len(end)), None)
        hints.check_last_row(self.labels[0], last, lambda: _total(partial(_seen, last), partitions))

    def _extremes(self, j: int) -> np.ndarray:
        if j not in self.extremes:
            self.sum(len, [k for k in self.variables if not self.variables[k].problem])
        return self.extremes[j]

    @property
    def n(self) -> float:
        if self.counts is None and None not in self.sizes:
            self.sizes[None] = len(self.frame)  # Parquet knows this without a pass
        elif self.counts not in self.sizes:
            self.sum(len, ())
        return self.sizes[self.counts]

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        layout = self.layout if self.follows else Layout()
        self.describe([*columns, *layout.inputs])
        variables = {j: self.variable(j) for j in [*columns, *layout.inputs]}
        watched = [
            j for j, v in variables.items() if unknowns.may_have(v) and j not in self.extremes
        ]
        read = [j for j in dict.fromkeys([*variables, self.counts]) if j is not None]
        work = partial(
            _work,
            partial(_designed, function, layout, columns),
            variables,
            read,
            self.counts,
            watched,
        )
        total, n, extremes = _total(work, self._partitions(read or [0]))
        self.sizes[self.counts] = n
        self.extremes |= {j: ends.values for j, ends in extremes.items()}
        marked = {j: unknowns.mark(variables[j], self.extremes[j]) for j in watched}
        if all(marked[j] == variables[j] for j in watched):
            return total
        self.variables.update(marked)  # codes for "unknown" are too rare to look for beforehand
        return self.sum(function, columns)

    def with_listed_levels(self) -> Self:
        other = super().with_listed_levels()
        other.gathered = {}
        return other

    def first_values(self, j: int) -> list[Any]:
        if j not in self.first:  # one look serves all the columns of text
            self.head(
                1,
                [
                    k
                    for k, dtype in enumerate(self.frame.dtypes)
                    if dtype.kind == self.frame.dtypes.iloc[j].kind
                ],
            )
        return self.first[j][:8].dropna().tolist()

    def keys(self, columns: Sequence[int]) -> Chunk:
        if (key := (self.labels[-1], *columns)) not in self.gathered:
            self.gathered[key] = self.sum(_Keys, columns).rows
        if (rows := self.gathered[key]) is None:
            raise LimitError(
                f"{self.listing(columns)} has over {MAX_KEYS:,} different values, which is more "
                "than pdgm gathers from a Dask table. Use coarser ones."
            )
        return rows

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> NoReturn:
        raise PdgmValueError(
            f"{purpose} needs all the rows at once, and pdgm never collects a Dask table. If the "
            "columns fit in memory, call it on ddf[columns].compute(); if not, on "
            "ddf.sample(frac=...).compute()."
        )


class _Keys:
    """Each different row with its count, or None once they are too many."""

    def __init__(self, rows: Chunk | None) -> None:
        if rows is not None:
            rows = rows.distinct()
        self.rows = rows if rows is None or len(rows) <= MAX_KEYS else None

    def __add__(self, other: "_Keys") -> "_Keys":
        lost = self.rows is None or other.rows is None
        return _Keys(None if lost else Chunk.join([self.rows, other.rows]))  # type: ignore[list-item]


def _designed(
    function: Callable[[Chunk], T], layout: Layout, columns: Sequence[int], chunk: Chunk
) -> T:
    if layout.inputs:
        chunk.origin = layout.design(chunk)
    return function(chunk.only(columns))


def _work(
    function: Callable[[Chunk], T],
    variables: Mapping[int, Variable],
    read: list[int],
    freq: int | None,
    watched: list[int],
    part: pd.DataFrame,
) -> tuple[T, float, dict[int, unknowns.Extremes]]:
    """Give the function's sum over a partition of the columns `read`, its size and its extremes."""
    arrays = {j: reading.encode(column(part, k), v) for k, (j, v) in enumerate(variables.items())}
    weights = None if freq is None else counts.read(part, read.index(freq))
    chunk = Chunk(variables, arrays, len(part), weights)
    extremes = {j: unknowns.Extremes(arrays[j]) for j in watched}
    return sum_chunks(function, chunk), chunk.n, extremes


def _tally(declared: list[reading.Declared], part: pd.DataFrame) -> list[Tally]:
    return [Tally.of(column(part, k), kind) for k, kind in enumerate(declared)]


def _series(make: Callable[[pd.DataFrame], Any], part: pd.DataFrame) -> pd.Series:
    return pd.Series(as_array(make(part)), part.index)


def _seen(value: Any, part: pd.DataFrame) -> int:
    return int(part.iloc[:, 0].eq(value).sum())


def _rows(part: pd.DataFrame, start: int, stop: int | None) -> pd.DataFrame:
    return part.iloc[start:stop].copy()


def _leading(partitions: Sequence[Delayed], rows: int) -> pd.DataFrame:
    """Gather the first rows, from twice as many partitions each time that they are too few."""
    found: list[pd.DataFrame] = []
    while len(found) < len(partitions) and sum(map(len, found)) < rows:
        batch = partitions[len(found) : 2 * len(found) + 1]
        found += dask.compute(*[delayed(_rows)(part, 0, rows) for part in batch])
    filled = [part for part in found if len(part)] or found[:1]
    return pd.concat(filled, ignore_index=True).iloc[:rows]


def _total(function: Callable[[pd.DataFrame], T], partitions: Iterable[Delayed]) -> T:
    """Add up a function's results, in an order that no scheduler changes, and show progress."""
    task = delayed(function, name=f"pdgm-{uuid4().hex}", traverse=False)
    leaves = level = [task(part) for part in partitions]
    while len(level) > 1:
        level = [delayed(_add_all)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "gather"):
        with blas.one_thread(), TqdmCallback(tqdm_class=tqdm, **PROGRESS):
            return level[0].compute()
    from distributed import as_completed

    total, *marks = client.compute([level[0], *map(delayed(type), leaves)])  # type: ignore[union-attr]
    for _ in tqdm(as_completed(marks), total=len(marks), **PROGRESS):
        if total.status == "error":
            break
    return total.result()


def _add_all(*parts: T) -> T:
    return reduce(add, parts)
