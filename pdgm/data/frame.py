"""The source over a pandas DataFrame: rows, or a frequency table."""

import copy
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from pdgm.data import counts, hints
from pdgm.data.chunk import Chunk, add
from pdgm.data.reading import Declared, as_list, read
from pdgm.data.schema import Variable
from pdgm.data.source import Source
from pdgm.errors import PdgmTypeError, PdgmValueError, warn

T = TypeVar("T")

CHUNK = 2**17  # rows
CHUNK_BYTES = 2**25
THREADS = min(os.cpu_count() or 1, 8)


class FrameSource(Source):
    """A DataFrame whose columns are read when first needed, and never copied or changed."""

    def __init__(
        self,
        frame: pd.DataFrame,
        freq: Hashable = None,
        types: Mapping[Hashable, Declared] | None = None,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise PdgmTypeError(f"pdgm reads a pandas DataFrame, not a {type(frame).__name__}.")
        super().__init__(hints.bare_labels(as_list(frame.columns)))
        self.frame, self.size = frame, len(frame)
        self.freq = freq if freq is None or freq is False else self.index(freq)
        self.types = {self.index(label): kind for label, kind in (types or {}).items()}
        self.variables: dict[int, Variable] = {}
        self.arrays: dict[int, np.ndarray] = {}

    @classmethod
    def snapshot(
        cls, frame: pd.DataFrame, freq: Hashable, types: Mapping[Hashable, Declared] | None
    ) -> Self:
        """A source that later changes to the frame do not reach."""
        source = cls(frame, freq, types)
        source.frame = frame.copy(deep=int(pd.__version__.split(".")[0]) < 3)  # 3 copies on write
        source.describe(list(source.types))
        return source

    def fresh(self) -> Self:
        """A source for the next call, which shares the columns that have been read."""
        other = copy.copy(self)
        other.named, other.known = set(self.types), {}
        for name in ("counts", "weights"):
            vars(other).pop(name, None)
        return other

    def column(self, j: int) -> Any:
        """The column's own array. A Series around it would cost more than a small test does."""
        return self.frame._get_column_array(j)

    def check_layout(self) -> None:
        hints.check_layout(self.frame)

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        if new := [j for j in columns if j not in self.variables]:
            for j, (variable, array) in zip(new, self._map(self._read, new)):
                self.variables[j], self.arrays[j] = variable, array
                if variable.note:
                    warn(variable.note)
        return [self.variables[j] for j in columns]

    def _read(self, j: int) -> tuple[Variable, np.ndarray]:
        return read(self.labels[j], self.column(j), self.types.get(j))

    def _map(self, function: Callable[[int], T], columns: Sequence[int]) -> Iterable[T]:
        """Map over columns; long columns of text, whose hashing is most of the work, in threads."""
        if self.size < CHUNK or sum("str" in str(self.column(j).dtype) for j in columns) < 2:
            return map(function, columns)
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(function, columns))

    def variable(self, j: int) -> Variable:
        known = self.variables.get(j)
        return super().variable(j) if known is None or known.problem else known

    @cached_property
    def counts(self) -> int | None:
        if self.size and self.labels:
            hints.check_last_row(self.labels[0], self.column(0))
        if self.freq is not None:
            return None if self.freq is False else self.freq  # type: ignore[return-value]
        others = (j for j in range(len(self.labels)) if j not in self.named)
        whole = [j for j in others if counts.may_count(self.labels[j], self.column(j))]
        return counts.find(self.frame, whole) if whole else None

    @cached_property
    def weights(self) -> np.ndarray | None:
        return None if self.counts is None else counts.read(self.frame, self.counts)

    @property
    def n(self) -> float:
        return self.size if self.weights is None else float(self.weights.sum())

    def column_notes(self, j: int, thorough: bool = False) -> list[str]:
        if hints.names_identifier(self.labels[j]) and self.counts is None:
            return hints.repeat_notes(
                self.labels[j], self.column(j)[: None if thorough else 20_000]
            )
        variable = self.variables.get(j) or self.describe([j])[0]
        if variable.declared or not variable.numbers:
            return [variable.note] if variable.note else []
        step = 1 if thorough or self.size <= 2**15 else self.size // 2**11
        values = np.array(variable.scores) if variable.levels else self.arrays[j][::step]
        return hints.code_notes(variable.label, values)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        for variable in self.describe(columns):
            if variable.problem:
                raise PdgmValueError(variable.problem)
        return Chunk(self.variables, {j: self.arrays[j] for j in columns}, self.size, self.weights)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        return sum_chunks(function, self.rows(columns), THREADS)


def sum_chunks(function: Callable[[Chunk], T], rows: Chunk, threads: int = 1) -> T:
    """Add a function's results over slices of rows, in an order that no thread count changes."""
    width = sum([array.itemsize for array in rows.arrays.values()])
    narrow = width == len(rows.arrays)  # codes of a byte are too quick for threads in small chunks
    step = min(CHUNK * (8 if narrow else 1), max(CHUNK_BYTES // max(width, 1), 2**13))
    if len(rows) <= step:
        return function(rows)
    chunks = [rows.take(slice(start, start + step)) for start in range(0, len(rows), step)]
    with ThreadPoolExecutor(threads) as pool:
        return reduce(add, pool.map(function, chunks))
