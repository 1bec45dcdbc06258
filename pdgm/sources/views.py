"""Other ways to see a table with a design: plainly, within its clusters, or between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd

from pdgm.reading.schema import Kind, Variable
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.frame import FrameSource
from pdgm.sources.layout import Declared, Layout
from pdgm.sources.source import Source
from pdgm.stats.moments import group_sums
from pdgm.stats.regression import EXACT, least_squares

T = TypeVar("T")

GRAIN = 2**24  # counts in such parts add up exactly, in any order, so none seems to be missing
ROUNDING = 1e4  # units in the last place, which arithmetic and ill-set slopes may leave
TRAIT = 1e-9  # a column with less of its variance within the clusters is a trait of theirs


@dataclass(frozen=True)
class Lens:
    """What a view does to a chunk. It holds no rows."""

    designed: bool  # whether the rows keep their design
    stand_ins: Mapping[int, int] = field(default_factory=dict)  # the column read for each
    centres: Mapping[int, np.ndarray] = field(default_factory=dict)  # taken off, by cluster
    lines: Mapping[int, Mapping[int, float]] = field(default_factory=dict)  # taken off, as slopes
    needed: Sequence[int] = ()  # a row with a gap in these is left out
    weighed: bool = False  # whether a row's weight becomes its count

    def inputs(self, columns: Sequence[int]) -> list[int]:
        others = [k for j in columns for k in self.lines.get(j, ())]
        return list(
            dict.fromkeys([*(self.stand_ins.get(j, j) for j in columns), *others, *self.needed])
        )

    def __call__(self, variables: Mapping[int, Variable], chunk: Chunk) -> Chunk:
        chunk = chunk.complete(self.needed)
        arrays = {
            j: chunk.values(j) - self.centres[j][chunk.design.cluster]
            if j in self.centres
            else chunk.arrays[self.stand_ins.get(j, j)]
            for j in variables
        }
        for j in self.lines.keys() & arrays.keys():
            arrays[j] = chunk.values(j) - sum(b * chunk.values(k) for k, b in self.lines[j].items())
        counts = chunk.weights
        if self.weighed and (mass := chunk.design.mass) is not None:
            counts = np.rint(mass * GRAIN) / GRAIN
        return Chunk(variables, arrays, len(chunk), counts, chunk.origin if self.designed else None)


class View(Source):
    """A source through a lens, under the same labels and positions."""

    def __init__(self, whole: Source, lens: Lens) -> None:
        super().__init__(whole.labels)
        self.whole, self.lens, self.in_memory = whole, lens, whole.in_memory
        self.counts, self.layout = whole.counts, whole.layout if lens.designed else Layout()

    @cached_property
    def n(self) -> float:
        return self.sum(_cases, ()) if self.lens.needed or self.lens.weighed else self.whole.n

    def index(self, label: object) -> int:
        made = [j for j in self.lens.stand_ins if self.labels[j] == label]
        return (
            made[0]
            if made
            else self.labels.index(label)
            if label in self.labels
            else super().index(label)
        )

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        found = self.whole.describe([self.lens.stand_ins.get(j, j) for j in columns])
        return [
            Variable(v.label, Kind.NUMERIC, (), True, declared=True)
            if j in self.lens.centres
            else v
            for j, v in zip(columns, found)
        ]

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        return self.whole.notes(columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        rows = self.whole.rows(self.lens.inputs(columns), purpose)
        return self.lens(dict(zip(columns, self.describe(columns))), rows)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        seen = partial(self.lens, dict(zip(columns, self.describe(columns))))
        return self.whole.sum(partial(_through, seen, function), self.lens.inputs(columns))


def _through(lens: Callable[[Chunk], Chunk], function: Callable[[Chunk], T], chunk: Chunk) -> T:
    return function(lens(chunk))


def _cases(chunk: Chunk) -> float:
    return chunk.n


def plain(source: Source) -> Source:
    """The same rows, taken as independent and equal."""
    return source if source.layout.is_plain else View(source, Lens(False))


def sharpened(source: Source, columns: Sequence[int], given: Sequence[int]) -> Source | None:
    """Take the given numbers' lines off the columns that they all but determine, row by row.

    Sums of squares lose what is under a millionth of a column's spread, such as minutes among
    years, though the rows still hold it. None: there is no such column, or only rounding is left.
    """
    columns, given = (
        [j for j in some if not source.variable(j).levels] for some in (columns, given)
    )
    if not (columns and given and source.has_rows):
        return None
    (cells,) = source.cells([Request((), (*given, *columns))])
    if cells.n <= len(given) + 1:
        return None
    scatter, k = cells.scatter[0], len(given)
    slopes = least_squares(scatter[:k, :k], scatter[:k, k:])
    left = scatter.diagonal()[k:] - (scatter[:k, k:] * slopes).sum(axis=0)
    close = np.flatnonzero(left <= EXACT * scatter.diagonal()[k:]).tolist()
    view = View(
        source, Lens(True, lines={columns[i]: dict(zip(given, slopes[:, i])) for i in close})
    )
    (after,) = view.cells([Request((), tuple(columns[i] for i in close))]) if close else [None]
    if after is None:
        return None
    size = (scatter.diagonal() / cells.n + cells.mean[0] ** 2)[k:][close]
    single = source.sum(partial(_has_singles, [*given, *columns]), [*given, *columns])
    real = (
        after.scatter[0].diagonal() / after.n
        > (ROUNDING * np.finfo("f" if single else "d").eps) ** 2 * size
    )
    return view if real.all() else None


def _has_singles(columns: Sequence[int], chunk: Chunk) -> int:
    return sum(chunk.arrays[j].dtype == np.float32 for j in columns)


def cluster_means(source: Source, columns: Sequence[int]) -> tuple[dict[int, np.ndarray], set[int]]:
    """Give each column's mean number or code by cluster, and the columns that are their traits."""
    size = len(source.layout.cluster or ())
    sums = source.sum(partial(_cluster_sums, columns, size), columns)
    with np.errstate(invalid="ignore"):
        means = {j: total / mass for j, (mass, total) in sums.items()}
    squares = source.sum(partial(_squares, means), columns)
    return means, {j for j, (within, whole) in squares.items() if within <= TRAIT * whole}


def _cluster_sums(columns: Sequence[int], size: int, chunk: Chunk) -> dict[int, np.ndarray]:
    sums = {}
    for j in columns:
        rows = chunk.only([j]).complete([j])
        mass = np.ones(len(rows)) if rows.design.mass is None else rows.design.mass
        sums[j] = group_sums(
            np.array([mass, mass * rows.values(j)]), np.asarray(rows.design.cluster), size
        )
    return sums


def _squares(means: Mapping[int, np.ndarray], chunk: Chunk) -> dict[int, np.ndarray]:
    """Sum each column's squares around its cluster's mean, and around the mean of those."""
    return {
        j: np.array(
            [
                np.nansum((chunk.values(j) - at) ** 2)
                for at in (own[chunk.design.cluster], np.nanmean(own))
            ]
        )
        for j, own in means.items()
    }


def between(source: Source, means: Mapping[int, np.ndarray], traits: set[int]) -> FrameSource:
    """Give a table with a row for each cluster, of its traits and its means."""
    arrays, types = [], {}
    for j, values in means.items():
        variable = source.variable(j)
        if j in traits and variable.kind is Kind.CATEGORICAL:
            codes = np.abs(values[:, None] - variable.scores).argmin(axis=1)
            levels = pd.Index(variable.levels, tupleize_cols=False)
            arrays.append(pd.Categorical.from_codes(np.where(np.isnan(values), -1, codes), levels))
        else:
            arrays.append(values)
            types[variable.label] = "numeric"
    labels = pd.Index([source.labels[j] for j in means], tupleize_cols=False)
    frame = pd.DataFrame(dict(enumerate(arrays))).set_axis(labels, axis=1)
    return FrameSource(frame, False, types, Declared(False, False))
