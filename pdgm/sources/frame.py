"""The source over a pandas DataFrame: rows, or a frequency table."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from pdgm import blas
from pdgm.errors import PdgmTypeError, PdgmValueError
from pdgm.labels import Lag
from pdgm.reading import counts, hints, storage, unknowns
from pdgm.reading.columns import encode, read
from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.layout import Declared
from pdgm.sources.series import Series
from pdgm.sources.table import TableSource, Types
from pdgm.stats.variance import Design
from pdgm.threads import cores, in_parallel

T = TypeVar("T")

CHUNK = 2**17  # rows
CHUNK_BYTES = 2**25
LONG = 2**15  # rows from which threads pay for themselves in hashing text


class FrameSource(TableSource):
    """A DataFrame, whose columns are encoded once, and not copied where they are numbers."""

    def __init__(
        self,
        frame: pd.DataFrame,
        freq: Hashable = None,
        types: Types = None,
        declared: Declared | None = None,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            hint = " Import pdgm.dask first." * type(frame).__module__.startswith("dask")
            raise PdgmTypeError(
                "pdgm reads an Arrow table or a pandas DataFrame, "
                f"not this {type(frame).__name__}.{hint}"
            )
        self.size = len(frame)
        super().__init__(frame, freq, types, declared)
        self.stored: dict[int, Any] = {}
        self.arrays: dict[int, np.ndarray] = {}  # encoded

    @classmethod
    def snapshot(
        cls, frame: pd.DataFrame, freq: Hashable, types: Types, declared: Declared
    ) -> Self:
        """A source that later changes to the frame do not reach."""
        if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.DataFrame | pd.Series):
            frame = storage.from_arrow(frame)
        source = cls(frame, freq, types, declared)
        source.frame = frame.copy(deep=int(pd.__version__.split(".")[0]) < 3)  # 3 copies on write
        source.describe(list(source.types))
        return source

    def with_listed_levels(self) -> Self:
        other = super().with_listed_levels()
        other.arrays = {}
        return other

    def column(self, j: int) -> Any:
        """The column's own array."""
        if j not in self.stored:
            self.stored[j] = storage.column(self.frame, j)
        return self.stored[j]

    def head(self, rows: int, columns: Sequence[int] | None = None) -> pd.DataFrame:
        if columns is None:
            return self.frame if self.size <= rows else self.frame.iloc[:rows]
        return pd.DataFrame({j: self.column(j)[:rows] for j in columns})

    def map_columns(self, function: Callable[[int], T], columns: Sequence[int]) -> list[T]:
        """Map over columns; long ones of text, whose hashing is most of the work, in threads."""
        if self.size < LONG or sum("str" in str(self.column(j).dtype) for j in columns) < 2:
            return list(map(function, columns))
        return in_parallel(function, columns, "Reading")

    def _read(self, columns: list[int]) -> list[Variable]:
        return self.map_columns(self._read_column, columns)

    def _read_column(self, j: int) -> Variable:
        label = self.labels[j]
        if isinstance(label, Lag) and j >= self.width and label.column is not ...:
            (variable,) = self.describe([self._positions[label.column]])
            self.arrays[j] = encode(self.column(j), variable)
            return variable._replace(label=label, note="")
        variable, self.arrays[j] = read(label, self.column(j), self.types.get(j))
        if self.listed and variable.listed:
            variable = variable.with_listed_levels()
            self.arrays[j] = encode(self.column(j), variable)
        return variable

    def _may_count(self, columns: list[int]) -> list[int]:
        return [j for j in columns if counts.may_count(self.labels[j], self.column(j))]

    def _append(self, make: Callable[[pd.DataFrame], Any], inputs: list[int]) -> None:
        self.stored = self.stored | {
            len(self.labels): storage.as_array(make(self.frame.iloc[:, inputs]))
        }
        self.arrays = dict(self.arrays)

    def _lag(self, label: Lag) -> int:
        j = self.index(label.column)
        if "window" not in vars(self):
            self.window = Series(self.in_time(), [], 0).window
        self.lagged, earlier = True, self.window.earlier(label.steps, False)
        values = pd.api.extensions.take(self.column(j), earlier, allow_fill=True)
        return self.extend(label, lambda _: values, [])

    def past_marks(self, steps: int) -> list[int]:
        if "window" not in vars(self):  # the lags are columns of the table's own
            return []
        marks = np.where(self.window.earlier(steps, False) < 0, np.nan, 0.5)
        return [self.extend(Lag(..., steps), lambda _: marks, [])]

    def _check_rows(self) -> None:
        if 1 < self.size <= self.width <= self.size + 1:
            hints.check_square(self.frame)
        first = self.column(0)
        if self.size and hints.is_text(first.dtype):
            last = first[-1]
            hints.check_last_row(self.labels[0], last, lambda: pd.Series(first).eq(last).sum())

    def _extremes(self, j: int) -> np.ndarray:
        return unknowns.Extremes.if_coded(self.arrays[j]).values

    @cached_property
    def weights(self) -> np.ndarray | None:
        return None if self.counts is None else counts.read(self.frame, self.counts)

    @property
    def n(self) -> float:
        return self.size if self.weights is None else float(self.weights.sum())

    @cached_property
    def origin(self) -> Design | None:
        inputs = self.layout.inputs
        return self.layout.design(self.keys(inputs)) if inputs else None

    def first_values(self, j: int) -> list[Any]:
        values = storage.as_list(self.column(j)[:8])
        return [value for value in values if pd.isna(value) is not True]

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        origin = self.origin if self.follows else None
        rows = self.keys(columns)
        rows.origin = origin
        return rows

    def keys(self, columns: Sequence[int]) -> Chunk:
        for variable in self.describe(columns):
            if variable.problem:
                raise PdgmValueError(variable.problem)
        return Chunk(self.variables, {j: self.arrays[j] for j in columns}, self.size, self.weights)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        return sum_chunks(function, self.rows(columns), threads=True)


def with_derived(frame: Any, labels: Sequence[Hashable], whole: bool = True) -> Any:
    """Append the columns that a frame lacks but can make: lags, and the variables of dummies.

    Rows that are then picked from it keep their past. A partition, which is not `whole`, has none.
    """
    source = FrameSource(frame, freq=False)
    lacking = [label for label in labels if label not in source.labels]
    if not whole and (lags := [label for label in lacking if isinstance(label, Lag)]):
        raise PdgmValueError(
            f"A partition lacks the past for {lags[0]!r}. Call this on ddf.compute()."
        )
    made = {label: j for label in lacking if (j := source.derive(label)) is not None}
    parts = [
        pd.Series(source.column(j), frame.index).to_frame().set_axis([x], axis=1)
        for x, j in made.items()
    ]
    return pd.concat([frame, *parts], axis=1) if parts else frame


def sum_chunks(function: Callable[[Chunk], T], rows: Chunk, threads: bool = False) -> T:
    """Add a function's results over slices of rows, in an order that no thread count changes."""
    width = sum([array.itemsize for array in rows.arrays.values()])
    narrow = width == len(rows.arrays)  # codes of a byte are too quick for threads in small chunks
    step = min(CHUNK * (8 if narrow else 1), max(CHUNK_BYTES // max(width, 1), 2**13))
    if len(rows) <= step:
        return function(rows)
    pairs = -(-len(rows) // (2 * step))  # an even number of equal chunks keeps two threads busy
    step = -(-len(rows) // (2 * pairs * 512)) * 512
    chunks = [rows.take(slice(start, start + step)) for start in range(0, len(rows), step)]
    if not threads or cores() == 1:
        return reduce(add, map(function, chunks))
    with blas.one_thread(), ThreadPoolExecutor(min(cores(), 8)) as pool:
        return reduce(add, pool.map(function, chunks))
