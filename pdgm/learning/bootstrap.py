"""Run a learner again on resamples of the rows."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from scipy.special import bdtrik

from pdgm.errors import PdgmValueError
from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk
from pdgm.sources.pilot import Lots
from pdgm.sources.source import Source
from pdgm.threads import in_parallel

Result = TypeVar("Result")

# A multiple of a row's lot is a new lot. A much larger one would magnify its rounding error.
FACTORS = 2**5, 2**10


def bootstrap(
    source: Source, function: Callable[[Source], Result], count: int, rng: Any
) -> list[Result]:
    """Apply a function to `count` resamples of the rows.

    Each resample has a random stream of its own, so the number of cores changes nothing.
    """
    check_count("bootstrap", count)
    streams = np.random.default_rng(rng).spawn(count)
    return in_parallel(lambda stream: function(source.resample(stream)), streams, "Bootstrap")


def subsamples(
    source: Source,
    columns: Sequence[int],
    function: Callable[[Source], Result],
    shares: Sequence[float],
    rng: Any,
) -> list[Result]:
    """Apply a function to parts of the rows, one for each share.

    A row's own values decide whether it is taken, so that no order of rows or columns and no unit
    changes the parts. Equal rows are split between taken and left, and clusters stay whole.
    """
    rows, drawn = source.rows(columns, "Resampling"), Lots.of(source, columns)
    lots, cluster = drawn(rows), rows.design.cluster
    if cluster is not None:
        lots = np.bincount(cluster, lots)[cluster]
    elif len(np.unique(lots)) < len(lots):
        lots = drawn(rows := rows.distinct())
    counts = np.ones(len(rows)) if rows.weights is None else rows.weights
    many: Any = np.flatnonzero(counts > 1) if cluster is None else []

    def part(draw: tuple[float, int, float]) -> Result:
        share, factor, shift = draw
        chance = (lots * factor + shift) % 1
        kept, whole = counts * (chance > 1 - share), np.ceil(counts[many])
        kept[many] = np.ceil(bdtrik(chance[many], whole, share)) * counts[many] / whole
        taken = rows.take(np.flatnonzero(kept))
        single = rows.weights is None
        return function(Held(source, taken if single else taken.recounted(kept[kept > 0])))

    generator, size = np.random.default_rng(rng), len(shares)
    draws = zip(shares, generator.integers(*FACTORS, size), generator.random(size))
    return in_parallel(part, draws, "Resampling")


class Held(Source):
    """Some rows of a source, in memory. Kinds and levels stay those of the whole table."""

    def __init__(self, whole: Source, chunk: Chunk) -> None:
        super().__init__(whole.labels)
        self.whole, self.chunk, self.counts = whole, chunk, whole.counts

    @property
    def n(self) -> float:
        return self.chunk.n

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        return self.whole.describe(columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        return self.chunk.only(columns)

    def sum(self, function: Callable[[Chunk], Result], columns: Sequence[int]) -> Result:
        return function(self.rows(columns))


def check_count(name: str, value: object) -> None:
    """Refuse an argument that is not a whole number from 0 up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise PdgmValueError(f"{name}={value!r} must be a whole number, 0 or more.")
