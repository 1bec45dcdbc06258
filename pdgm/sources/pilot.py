"""The pilot: the rows on which a method chooses its model, before it estimates on all of them.

A short table is its own pilot. Of a long one it is a sample that is picked by the rows' values, so
that it is the same in any order of rows and columns, in any units, and in any partitions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

ROWS = 20_000
BUCKETS = 2**16
SPREAD = 2**20 * (math.sqrt(5) - 1) / 2  # rows a millionth of an sd apart get unrelated lots


def pilot(source: Source, columns: Sequence[int], complete: bool = False) -> Chunk:
    """Give all the rows, or about 20,000 of them; `complete` leaves out those with a gap.

    Past a million rows the sample grows with the root of their number. What it then overlooks
    stays as small, in standard errors of the whole table, as it is at a million. The sample's
    counts need not be whole: a row that very many cases share has its expected count.
    """
    columns = list(columns)
    if source.in_memory and len(rows := source.rows(columns)) <= ROWS:
        return _usable(rows, columns, complete)
    if source.n <= ROWS or source.counts is not None:
        whole = source.sum(partial(_pick, columns, complete, None, 1.0), columns)[0]
        if len(found := whole.joined()) <= ROWS:
            return found
    lots, n = Lots.of(source, columns), source.n
    picked, counts = source.sum(partial(_pick, columns, complete, lots, _rate(n)), columns)
    rate, mean = _rate(counts.sum()), counts.mean()
    # Equal rows draw equal lots. Where they crowd a bucket, it is taken whole and scaled down.
    crowded = counts > max(2 * mean + 30, 2 / rate)
    if crowded.any() or rate > 1.5 * _rate(n):
        rates = np.where(crowded, 1.0, rate)
        picked, _ = source.sum(partial(_pick, columns, complete, lots, rates), columns)
    found = picked.joined()
    if not crowded.any():
        return found
    scale = np.where(crowded[_bucket(lots(found))], rate, 1.0)
    return found.recounted(scale if found.weights is None else found.weights * scale)


def is_sample(source: Source) -> bool:
    """Say whether a pilot may lack some of the source's rows."""
    return (len(source.rows(())) if source.in_memory else source.n) > ROWS


def _rate(n: float) -> float:
    return min(max(ROWS, 20 * math.sqrt(n)) / max(n, 1), 1.0)


@dataclass(frozen=True)
class Lots:
    """A number from 0 to 1 for each row: the fraction of a vast multiple of its standard scores.

    A label stands for a number that its frequency fixes, so that its name plays no part.
    """

    numbers: dict[int, tuple[float, float]]  # each column's centre, and its factor
    labels: dict[int, np.ndarray]  # each level's part, and last that of a gap

    @classmethod
    def of(cls, source: Source, columns: Sequence[int]) -> "Lots":
        measured = tuple(j for j in columns if not source.variable(j).levels)
        labelled = [j for j in columns if j not in measured]
        joint, *margins = source.remember(
            [Request((), measured), *(Request((j,)) for j in labelled)]
        )
        singles = [joint.only([k]) for k in range(len(measured))]
        if joint.n < source.n:
            singles = source.remember([Request((), (j,)) for j in measured])
        numbers = {
            j: (float(cells.mean.sum()), SPREAD * math.sqrt(cells.n / cells.scatter.sum()))
            for j, cells in zip(measured, singles)
            if cells.scatter.sum() > 0
        }
        labels = {
            j: np.append(SPREAD * np.sqrt(cells.dense() / source.n), 0)
            for j, cells in zip(labelled, margins)
        }
        return cls(numbers, labels)

    def __call__(self, chunk: Chunk) -> np.ndarray:
        total, part = np.full(len(chunk), 1 / math.e), np.empty(len(chunk))
        for j, (centre, factor) in self.numbers.items():
            np.multiply(np.subtract(chunk.values(j), centre, part), factor, part)
            if math.isnan(part.sum()):
                part[np.isnan(part)] = 0
            total += part
        for j, parts in self.labels.items():
            total += parts.take(chunk.codes(j))
        return np.subtract(total, np.floor(total, part), total)


@dataclass
class _Picked:
    chunks: list[Chunk]

    def __add__(self, other: "_Picked") -> "_Picked":
        return _Picked(self.chunks + other.chunks)

    def joined(self) -> Chunk:
        return Chunk.join(self.chunks)


def _bucket(lots: np.ndarray) -> np.ndarray:
    return (lots * (BUCKETS - 1)).astype(np.intp)


def _usable(chunk: Chunk, columns: list[int], complete: bool) -> Chunk:
    chunk = chunk.complete(columns) if complete else chunk
    return chunk if chunk.weights is None else chunk.take(chunk.weights > 0)


def _pick(
    columns: list[int], complete: bool, lots: Lots | None, rate: float | np.ndarray, chunk: Chunk
) -> tuple[_Picked, np.ndarray]:
    """Give the rows whose lot is under the rate, or their bucket's; and count each bucket."""
    chunk = _usable(chunk.only(columns), columns, complete)
    if lots is None:
        return _Picked([chunk]), np.zeros(0)
    drawn = lots(chunk)
    bucket = _bucket(drawn)
    counts = np.bincount(bucket, chunk.weights, BUCKETS)
    if isinstance(rate, float):
        return _Picked([chunk.take(np.flatnonzero(drawn < rate))]), counts
    return _Picked([chunk.take(np.flatnonzero(drawn < rate[bucket])).distinct()]), counts
