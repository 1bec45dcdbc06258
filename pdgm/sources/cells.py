"""The sufficient statistics: the count, mean and centred scatter of each observed cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import LimitError
from pdgm.sources.chunk import Chunk

MAX_DENSE = 100_000_000  # entries in an array with a place for every cell
BLOCK = 2**14  # rows that are shifted and multiplied at a time, to stay in the processor's cache


class Request(NamedTuple):
    """The columns whose levels make the cells, and those that are summarised within each."""

    categorical: tuple[int, ...] = ()
    numeric: tuple[int, ...] = ()


@dataclass(slots=True)
class Cells:
    """For k observed cells, in the order of their keys, c categorical and p numeric columns."""

    shape: tuple[int, ...]  # levels of each categorical column
    keys: np.ndarray  # (k, c) level codes
    count: np.ndarray  # (k,)
    mean: np.ndarray  # (k, p)
    scatter: np.ndarray  # (k, p, p) sums of products around the cell's mean

    @property
    def n(self) -> float:
        return float(self.count.sum())

    def dense(self) -> np.ndarray:
        """The contingency table, with its empty cells."""
        check_size(math.prod(self.shape))
        table = np.zeros(self.shape)
        if self.shape:
            table[tuple(self.keys.T)] = self.count
        return table if self.shape else table + self.n

    def only(self, places: Sequence[int]) -> "Cells":
        """Keep some of the numeric columns, given by their places in `mean`."""
        scatter = self.scatter.take(places, axis=1).take(places, axis=2)
        return Cells(self.shape, self.keys, self.count, self.mean.take(places, axis=1), scatter)

    def margin(self, axes: Sequence[int] = ()) -> "Cells":
        """Pool the cells that agree in these categorical columns, given by their places in keys."""
        shape = tuple(self.shape[axis] for axis in axes)
        cell, keys = group([self.keys[:, axis] for axis in axes], shape, len(self.count))
        count = sum_by(cell, self.count, len(keys))
        origin = np.empty((len(keys), self.mean.shape[1]))
        origin[cell] = self.mean  # so that equal means pool exactly
        apart = self.mean - origin[cell]
        shift = sum_by(cell, self.count[:, None] * apart, len(keys)) / count[:, None]
        apart -= shift[cell]
        between = self.count[:, None, None] * apart[:, :, None] * apart[:, None, :]
        scatter = sum_by(cell, self.scatter + between, len(keys))
        return Cells(shape, keys, count, origin + shift, scatter)

    def __add__(self, other: "Cells") -> "Cells":
        if self.keys.shape == other.keys.shape and (self.keys == other.keys).all():
            count, apart = self.count + other.count, other.mean - self.mean
            moved = apart * (other.count / count)[:, None]
            between = (self.count[:, None] * apart)[:, :, None] * moved[:, None, :]
            scatter = self.scatter + other.scatter + between
            return Cells(self.shape, self.keys, count, self.mean + moved, scatter)
        fields = ("keys", "count", "mean", "scatter")
        stacked = (np.concatenate([getattr(self, f), getattr(other, f)]) for f in fields)
        return Cells(self.shape, *stacked).margin(range(len(self.shape)))


def check_size(entries: int) -> None:
    if entries > MAX_DENSE:
        raise LimitError(
            f"This needs a table of {entries:,} entries, and the limit is {MAX_DENSE:,}. "
            "Use fewer columns, or merge rare levels."
        )


def sum_by(cell: np.ndarray, values: np.ndarray, cells: int) -> np.ndarray:
    """Sum the rows of an array within each cell."""
    if values.ndim == 1:
        return np.bincount(cell, values, cells)
    width = math.prod(values.shape[1:])
    places = (cell[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(places, values.ravel(), cells * width).astype(float, copy=False)
    return sums.reshape(cells, *values.shape[1:])


def combine(codes: Sequence[np.ndarray], shape: Sequence[int], rows: int) -> np.ndarray:
    """Give each complete row's place in the flattened table, in a narrow type if rows are many."""
    size = math.prod(shape)
    narrow = np.uint8 if size < 2**8 else np.uint16 if size < 2**16 else np.int64
    if not codes or rows < 1000:
        return (
            np.ravel_multi_index(tuple(codes), tuple(shape))
            if codes and size
            else np.zeros(rows, int)
        )
    codes = [column.view(np.uint8) if column.itemsize == 1 else column for column in codes]
    if narrow is np.uint16 and len(codes) > 3:  # bytes are twice as quick, so make halves of them
        k = min(range(1, len(codes)), key=lambda k: abs(math.prod(shape[:k]) ** 2 - size))
        codes = [combine(codes[:k], shape[:k], rows), combine(codes[k:], shape[k:], rows)]
        shape = math.prod(shape[:k]), math.prod(shape[k:])
    place: Any = codes[0].astype(narrow)
    for column, levels in zip(codes[1:], shape[1:]):
        place *= levels
        place += column if column.itemsize == 1 else column.astype(narrow, copy=False)
    return place


def group(
    codes: Sequence[np.ndarray], shape: Sequence[int], rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of codes that occur, in order: each row's number, and their keys."""
    place, size = np.zeros(rows, np.int64), 1
    for column, levels in zip(codes, shape):
        if size * levels >= 2**62:
            place, size = _renumber(place, size)
        place, size = place * levels + column, size * levels
    place, size = _renumber(place, size)
    member = np.empty(size, np.intp)
    member[place] = np.arange(rows)
    keys = np.empty((size, len(codes)), np.intp)
    for axis, column in enumerate(codes):
        keys[:, axis] = column[member]
    return place, keys


def _renumber(place: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    if size > 8 * len(place) + 1024:
        used, place = np.unique(place, return_inverse=True)
        return place, len(used)
    seen = np.zeros(size, bool)
    seen[place] = True
    return (np.cumsum(seen) - 1)[place], int(np.count_nonzero(seen))


def tabulate(chunk: Chunk, request: Request) -> Cells:
    """Summarise the rows of a chunk that are complete in the request's columns."""
    categorical, numeric = request
    if numeric and not categorical and chunk.weights is None and chunk.size:
        mean, scatter = sweep([chunk.values(j) for j in numeric])
        if math.isfinite(scatter[0, 0]):
            count = np.array([chunk.size], float)
            return Cells((), np.empty((1, 0), np.intp), count, mean[None], scatter[None])
    chunk = chunk.only(categorical + numeric).complete(categorical + numeric)
    shape = tuple([len(chunk.variables[j].levels) for j in categorical])
    if not numeric and shape and 0 < math.prod(shape) <= 8 * chunk.size + 1024:
        table = _count(chunk, categorical, shape)
        used = table.nonzero()[0]
        keys, count = np.array(np.unravel_index(used, shape)).T, table[used].astype(float)
        return Cells(shape, keys, count, np.empty((len(used), 0)), np.empty((len(used), 0, 0)))
    if chunk.weights is not None:
        chunk = chunk.take(chunk.weights > 0)
    cell, keys = group([chunk.codes(j) for j in categorical], shape, chunk.size)
    return Cells(shape, keys, *within(cell, len(keys), chunk.matrix(numeric).T, chunk.weights))


def _count(chunk: Chunk, columns: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """Count complete rows into the flattened table, as far as its last observed cell."""
    place = combine([chunk.arrays[j] for j in columns], shape, chunk.size)
    if place.itemsize > 1 or chunk.weights is not None or chunk.size < 2**18:
        return np.bincount(place, chunk.weights)
    even = chunk.size - chunk.size % 2  # two rows of a byte each are counted as one pair
    pairs = np.bincount(place[:even].view(np.uint16), minlength=2**16).reshape(256, 256)
    return pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(place[even:], minlength=256)


@np.errstate(invalid="ignore", over="ignore")
def sweep(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Give the means and the centred scatter of columns; all NaN if any value is not finite."""
    p, n = len(columns), len(columns[0])
    origin = [column[0] for column in columns]  # raw sums of squares would lose the digits
    block = np.empty((p + 1, min(n, BLOCK if p <= 64 else BLOCK // 4)))
    block[p] = 1
    sums: np.ndarray = np.zeros((p, p + 1))
    for start in range(0, n, block.shape[1]):
        part = block[:, : n - start]
        for row, column, shift in zip(part, columns, origin):
            np.subtract(column[start : start + len(row)], shift, row)
        sums += products(part)
        if not math.isfinite(sum(sums.diagonal().tolist())):
            return np.full(p, np.nan), np.full((p, p), np.nan)
    total = sums[:, p]
    return total / n + origin, sums[:, :p] - total[:, None] * total / n


def products(rows: np.ndarray) -> np.ndarray:
    """Multiply each row but the last by every row. BLAS is quickest on few rows in short pieces."""
    p = len(rows) - 1
    if p > 64 or rows.shape[1] % 512:
        return rows.dot(rows.T)[:-1]
    pieces, sums = rows.reshape(p + 1, -1, 512).transpose(1, 0, 2), np.empty((p, p + 1))
    for a in range(0, p, 16):
        b = min(a + 16, p)
        sums[a:b, a:] = np.add.reduce(pieces[:, a:b] @ pieces[:, a:].mT)
        sums[b:, a:b] = sums[a:b, b:p].T
    return sums


def within(
    cell: np.ndarray, cells: int, columns: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each cell's count, mean and scatter. `columns` is (p, rows), and is overwritten."""
    p = len(columns)
    check_size(cells * p * p)
    count = np.bincount(cell, weights, cells).astype(float)
    mean, scatter = np.empty((p, cells)), np.empty((cells, p, p))
    for column, centre in zip(columns, mean):
        centre[cell] = column  # a value of the cell itself, so a constant has no scatter at all
        column -= centre.take(cell)
        shift = np.bincount(cell, column if weights is None else column * weights, cells) / count
        column -= shift.take(cell)
        centre += shift
    if weights is not None:
        columns *= np.sqrt(weights)
    if p > 3 and cells * 200 < len(cell) * p * p:
        order = np.argsort(cell.astype(np.min_scalar_type(cells)), kind="stable")
        ends = np.cumsum(np.bincount(cell))[:-1]
        for k, part in enumerate(np.split(columns.take(order, axis=1), ends, axis=1)):
            scatter[k] = part @ part.T
    else:
        for a in range(p):
            for b in range(a + 1):
                sums = np.bincount(cell, columns[a] * columns[b], cells)
                scatter[:, a, b] = scatter[:, b, a] = sums
    return count, mean.T, scatter
