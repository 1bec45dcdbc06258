"""Columns as the features of a regression within strata, and their sums."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pdgm.errors import LimitError
from pdgm.independence.outcome import Hypothesis
from pdgm.sources.cells import Cells, combine, products, sweep
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.source import Source

T = TypeVar("T")

MAX_FEATURES = 5000
ROWS_PER_STRATUM = 4  # with fewer, further categorical columns enter by their main effects
BLOCK = 2**17  # values of the features that are held at a time, to stay in the processor's cache

Feature = tuple[int, int]  # a column, and the level that it indicates, or -1 for its numbers


class Design(NamedTuple):
    """A test's features: first those of the given columns that are no strata, then x's and y's."""

    strata: tuple[int, ...]
    shape: tuple[int, ...]  # the levels of each
    features: tuple[Feature, ...]
    k: int  # given features
    p: int  # features of x
    columns: tuple[int, ...]
    mean: np.ndarray | None = None  # (strata, features), to take off the blocks
    gaps: bool = True  # False once the columns are known to have none
    bulk: np.ndarray | None = None  # (2, features, 1): arctan's centre and scale, to pull tails in

    @property
    def numbers(self) -> list[int]:
        """The places of the given features that are numbers."""
        return [i for i, (_, level) in enumerate(self.features[: self.k]) if level < 0]

    def blocks(self, chunk: Chunk, added: int = 0) -> Iterator["Block"]:
        """Give the complete rows, a few thousand at a time; fewer if features will be `added`."""
        chunk = chunk.only(self.columns)
        chunk = chunk.complete(self.columns) if self.gaps else chunk
        rows = max(BLOCK // (len(self.features) + 2 * added), 1024, 2 * math.prod(self.shape))
        step = 2 ** rows.bit_length()
        starts = range(0, max(len(chunk), 1), step)
        if not self.strata:
            origin = None if self.mean is None else self.mean[0, :, None]
            for start in starts:
                part = chunk if len(chunk) <= step else chunk.take(slice(start, start + step))
                yield Block(self._values(part, origin), None, part.weights)
            return
        place = combine([chunk.codes(j) for j in self.strata], self.shape, len(chunk))
        order = place.argsort(kind="stable")
        chunk, place = chunk.only({j for j, _ in self.features}).take(order), place.take(order)
        for start in starts:
            part = chunk if len(chunk) <= step else chunk.take(slice(start, start + step))
            stratum = place[start : start + step].astype(np.intp)
            origins = None if self.mean is None else self.mean.T.take(stratum, axis=1)
            yield Block(self._values(part, origins), stratum, part.weights)

    def _values(self, chunk: Chunk, origin: np.ndarray | None) -> np.ndarray:
        if self.bulk is None:
            return feature_rows(chunk, self.features, origin)
        values = np.arctan(feature_rows(chunk, self.features, self.bulk[0]) / self.bulk[1])
        return values if origin is None else values - origin

    def total(self, function: Callable[["Block"], T], chunk: Chunk, added: int = 0) -> T:
        """Add a function's results over the blocks of a chunk."""
        return reduce(add, map(function, self.blocks(chunk, added)))


class Block(NamedTuple):
    values: np.ndarray  # (features, rows)
    stratum: np.ndarray | None  # each row's, in rising order; None without strata
    weights: np.ndarray | None

    def sums(self, strata: int) -> tuple[np.ndarray, np.ndarray]:
        """Give each stratum's count, and the sums of its values as (features, strata)."""
        values, stratum, weights = self
        stratum = np.zeros(values.shape[1], np.intp) if stratum is None else stratum
        sizes, sums = np.bincount(stratum, None, strata), np.zeros((len(values), strata))
        seen = sizes.nonzero()[0]
        weighted = values if weights is None else values * weights
        sums[:, seen] = np.add.reduceat(weighted, (sizes.cumsum() - sizes)[seen], axis=1)
        return (sizes if weights is None else np.bincount(stratum, weights, strata)) * 1.0, sums

    def cross(self, others: np.ndarray, strata: int) -> np.ndarray:
        """Sum the values times other rows within each stratum, as (strata, features, others)."""
        values = self.values if self.weights is None else self.values * self.weights
        if self.stratum is None:
            return (values @ others.T)[None]
        sizes, sums = np.bincount(self.stratum), np.zeros((strata, len(values), len(others)))
        seen, start = sizes.nonzero()[0], 0
        for s, end in zip(seen.tolist(), sizes.cumsum()[seen].tolist()):
            sums[s], start = values[:, start:end] @ others[:, start:end].T, end
        return sums

    def scatter(self) -> np.ndarray:
        """Sum the products of the values as they stand."""
        rows = self.values if self.weights is None else self.values * np.sqrt(self.weights)
        if len(rows) > 16:
            return rows.dot(rows.T)
        top, scatter = products(rows), np.empty((len(rows), len(rows)))
        scatter[:-1], scatter[-1, :-1], scatter[-1, -1] = top, top[:, -1], rows[-1].dot(rows[-1])
        return scatter


def features_of(source: Source, columns: Sequence[int], nominal: Collection[int]) -> list[Feature]:
    """Give a number for each numeric column, and indicators of a nominal one's later levels."""
    features: list[Feature] = []
    for j in columns:
        if j in nominal:
            features += [(j, level) for level in range(1, max(len(source.variable(j).levels), 2))]
        else:
            features.append((j, -1))
    if len(features) > MAX_FEATURES:
        raise LimitError(
            f"{source.listing(columns)} make {len(features):,} regressors, and the limit is "
            f"{MAX_FEATURES:,}. Merge rare levels, or use fewer columns."
        )
    return features


def feature_rows(chunk: Chunk, features: Sequence[Feature], origin: Any = None) -> np.ndarray:
    """Give a row for each feature, less its entry in `origin`."""
    values = np.empty((len(features), len(chunk)))
    for i, (j, level) in enumerate(features):
        column = chunk.values(j) if level < 0 else chunk.codes(j) == level
        np.subtract(column, 0.0 if origin is None else origin[i], values[i])
    return values


def make_design(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], crossed: bool
) -> Design:
    """Lay out a test. `crossed` lets the given nominal columns interact, as far as rows allow."""
    levels = {j: max(len(source.variable(j).levels), 1) for j in hypothesis.given if j in nominal}
    strata = sorted(levels, key=lambda j: (levels[j], str(source.labels[j])))
    strata, others = strata[-1:], strata[:-1]
    for j in others if crossed else ():
        if math.prod(levels[s] for s in strata) * levels[j] <= min(
            source.n / ROWS_PER_STRATUM, 2000
        ):
            strata.append(j)
    given = features_of(source, [j for j in hypothesis.given if j not in strata], nominal)
    x, y = features_of(source, hypothesis.x, nominal), features_of(source, hypothesis.y, nominal)
    shape = tuple([levels[j] for j in strata])
    return Design(tuple(strata), shape, (*given, *x, *y), len(given), len(x), hypothesis.columns)


@dataclass(slots=True)
class Pooled:
    """Each stratum's count and means, and the scatter around those means, summed over strata."""

    count: np.ndarray  # (strata,)
    mean: np.ndarray  # (strata, features)
    scatter: np.ndarray  # (features, features)

    @classmethod
    def of(cls, strata: int, block: Block) -> "Pooled":
        """Summarise a block, whose values may be overwritten."""
        values, stratum, weights = block
        if stratum is None and weights is None and values.size:
            mean, scatter = sweep(list(values))
            return cls(np.array([values.shape[1]], float), mean[None], scatter)
        origin = values[:, :1].copy() if values.size else np.zeros((len(values), 1))
        with np.errstate(invalid="ignore"):  # infinities are reported once the sums are in
            values -= origin
            count, sums = block.sums(strata)
            mean = sums / np.maximum(count, 1)
            values -= mean if stratum is None else mean.take(stratum, axis=1)
            return cls(count, (mean + origin).T, block.scatter())

    @classmethod
    def of_small(cls, strata: int, block: Block) -> "Pooled":
        """Summarise values whose means are no larger than their spread, with no need to centre."""
        count, sums = block.sums(strata)
        mean, seen = sums / np.maximum(count, 1), count.nonzero()[0]
        return cls(count, mean.T, block.scatter() - sums.take(seen, 1).dot(mean.take(seen, 1).T))

    @classmethod
    def from_cells(cls, cells: Cells) -> "Pooled":
        return cls(cells.count, cells.mean, cells.scatter.sum(axis=0))

    def __add__(self, other: "Pooled") -> "Pooled":
        count, apart = self.count + other.count, other.mean - self.mean
        moved = apart * (other.count / np.maximum(count, 1))[:, None]
        both = (self.count * other.count).nonzero()[0]
        between = (self.count[both, None] * apart[both]).T @ moved[both]
        return Pooled(count, self.mean + moved, self.scatter + other.scatter + between)

    def spread(self) -> np.ndarray:
        """Give each feature's sum of squares around its grand mean."""
        if len(self.count) == 1:
            return self.scatter.diagonal()
        apart = self.mean - self.count @ self.mean / max(self.count.sum(), 1)
        return self.scatter.diagonal() + self.count @ apart**2
