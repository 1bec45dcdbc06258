"""Run a learner again on resamples of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
Deal = tuple[float, int, float]  # the share that a part takes; the factor and shift of its lots

# A multiple of a row's lot is a new lot. A much larger one would magnify its rounding error.
FACTORS = 2**5, 2**10


def bootstrap(
    source: Source,
    function: Callable[[Source], Result],
    count: int,
    rng: Any,
    columns: Sequence[int] = (),
) -> list[Result]:
    """Apply a function to `count` resamples of the rows.

    Each resample has a random stream of its own, so the number of cores changes nothing. The
    rows are first sorted by their lots in `columns`, so that their own order does not either.
    """
    check_count("bootstrap", count)
    if columns and source.layout.is_plain:
        lots = Lots.of(source, columns)(source.rows(columns, "The bootstrap"))
        source = source.take(np.argsort(lots, kind="stable"))
    streams = np.random.default_rng(rng).spawn(count)
    return in_parallel(lambda stream: function(source.resample(stream)), streams, "Bootstrap")


def subsamples(
    source: Source,
    columns: Sequence[int],
    function: Callable[[Source], Result],
    shares: Sequence[float],
    rng: Any,
) -> list[Result]:
    """Apply a function to parts of the rows, one for each share."""
    rows = source.rows(columns, "Resampling")
    if len(distinct := rows.distinct()) < len(rows):
        rows = distinct  # so that a part of equal rows is a whole number of them
    draw = Dealer.of(source, columns, rows)

    def part(deal: Deal) -> Result:
        kept = draw(deal)
        taken = rows.take(np.flatnonzero(kept))
        single = rows.weights is None
        return function(Held(source, taken if single else taken.recounted(kept[kept > 0])))

    return in_parallel(part, deals(shares, rng), "Resampling")


def deals(shares: Sequence[float], rng: Any) -> list[Deal]:
    """Draw what tells one part of the rows from another."""
    generator, size = np.random.default_rng(rng), len(shares)
    return list(zip(shares, generator.integers(*FACTORS, size).tolist(), generator.random(size)))


@dataclass(frozen=True)
class Dealer:
    """Says how many of each row's cases a part takes.

    A row's own values decide that, so that no order of rows or columns and no unit changes the
    parts. Equal rows are one unit, whose cases are split; a cluster is one that stays whole.
    """

    lots: np.ndarray  # (units,) from 0 to 1
    cases: np.ndarray  # (units,) that can be taken one by one
    unit: np.ndarray  # (rows,)
    counts: np.ndarray  # (rows,)

    @classmethod
    def of(cls, source: Source, columns: Sequence[int], rows: Chunk) -> "Dealer":
        lots, cluster = Lots.of(Held(source, rows), columns)(rows), rows.design.cluster
        counts = np.ones(len(rows)) if rows.weights is None else rows.weights
        if cluster is not None:
            totals = np.bincount(cluster, lots * counts)
            return cls(totals, np.ones(len(totals)), cluster, counts)
        lots, unit = np.unique(lots, return_inverse=True)
        return cls(lots, np.bincount(unit, counts), unit, counts)

    def __call__(self, deal: Deal) -> np.ndarray:
        share, factor, shift = deal
        chance, many = (self.lots * factor + shift) % 1, self.cases > 1
        taken, whole = (chance > 1 - share) * 1.0, np.ceil(self.cases[many])
        taken[many] = np.ceil(bdtrik(chance[many], whole, share)) / whole  # a binomial quantile
        return (self.counts * taken[self.unit]).round(9)


class Held(Source):
    """Some rows of a source, in memory. Kinds and levels stay those of the whole table."""

    def __init__(self, whole: Source, chunk: Chunk) -> None:
        super().__init__(whole.labels)
        self.whole, self.chunk, self.counts = whole, chunk, whole.counts
        self.layout = whole.layout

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
