"""The rows behind a question: which they are, their pilot, and its first regressors."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.questions.terms import Gap, Rows, columns_of
from pdgm.questions.timing import Stretches, Timing
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.pilot import pilot
from pdgm.sources.source import Source
from pdgm.stats.basis import Basis, Library
from pdgm.stats.features import Combination, Features, Groups, Term
from pdgm.stats.variance import Sandwich

T = TypeVar("T")

SLICE = 2**14  # rows whose features are held at once
WIDER = " Name two values that more rows share, or ranges: between=(pd.Interval(0, 5), ...)."
MAX_FEATURES = 1000  # beside the label with the most levels, which costs nothing


class Pilot(Library):
    """The pilot's features, with the limits that a question puts on the choice of terms.

    A `measured` column's whole numbers never become groups, and nothing that is made of the
    `straight` column bends.
    """

    rows: Rows
    straight: int | None = None

    def __init__(self, rows: Rows, measured: Collection[int], additive: bool = False) -> None:
        super().__init__(rows)
        self.measured, self.additive = measured, additive

    def codes(self, column: int) -> Groups | None:
        return None if column in self.measured else super().codes(column)

    def curves(self, term: Term) -> Combination:
        if self.straight in columns_of(term):
            return Combination((term,), np.empty((0, 1)), np.empty((0, 1)))
        return super().curves(term)

    def standardised(self, term: Term) -> Term | None:
        """An additive model takes no curve in its fitted values, which belongs to no column."""
        fitted = isinstance(term, Combination)
        return None if fitted and self.additive else super().standardised(term)

    @cached_property
    def mass(self) -> np.ndarray:
        return mass_of(self)

    def quantiles(self, column: int, shares: Any) -> np.ndarray:
        """Give values that the column has, at these shares of its rows."""
        gaps = self.rows.gaps(column)
        known = gaps if gaps.all() else ~gaps  # without any value, its fill stands in
        values, mass = self.rows.values(column)[known], self.mass[known]
        return np.quantile(
            values, np.add(shares, 1e-9).clip(max=1), weights=mass, method="inverted_cdf"
        )


class Table:
    """The rows of a source that have a value in each `needed` column, and their pilot.

    `only` narrows them further, to those in which one of its indicators holds.
    """

    def __init__(
        self, timing: Timing, needed: Sequence[int], others: Sequence[int], only: Term | None = None
    ) -> None:
        source, self.controls, self.said = timing.source, timing.controls, timing.notes
        if not source.has_rows:
            raise PdgmValueError("This question needs the rows, and a covariance matrix has none.")
        self.source, self.needed = source, tuple(dict.fromkeys(needed))
        self.columns = list(dict.fromkeys([*needed, *others, *self.controls]))
        source.describe(self.columns)
        self.variables = {j: source.variable(j) for j in self.columns}
        self.kept = _Kept(source, self.needed, only)
        self.n = self.kept.n
        self.kept.stretches = timing.stretches and timing.stretches.over(self.n)
        self.sample = pilot(self.kept, self.columns)
        self.sample.matrix([j for j in self.columns if not self.variables[j].levels])  # no inf
        if self.sample.n < 4:
            where = (
                f"have values in {source.listing(self.needed)}"
                if only is None
                else "are in the two groups"
            )
            raise PdgmValueError(
                f"Too few rows {where}. This needs at least 4." + WIDER * bool(only)
            )
        self.units = {  # the numbers of clusters or strata are names
            own.columns[0]: Groups.of_codes(own.columns[0], own.values[0].dropna().to_numpy(float))
            for own in (source.layout.cluster, source.layout.strata)
            if own and len(own.columns) == 1 and not source.variable(own.columns[0]).levels
        }
        self.fills = {j: self._fill(j) for j in self.columns if j not in self.needed}

    def is_label(self, j: int) -> bool:
        """Say whether a column enters as groups. Two levels are a number, so they can interact."""
        return self.variables[j].kind is Kind.CATEGORICAL and len(self.variables[j].levels) > 2

    def discounted(self, library: Pilot, residuals: np.ndarray) -> Pilot:
        """Count the pilot's rows for less, by the design effect of some residuals.

        Tests that take clustered rows for independent ones would fit a curve to each cluster.
        """
        design = library.design
        if design.cluster is None:
            return library
        counts = np.ones(len(library.rows)) if design.counts is None else design.counts
        apart = Sandwich.of(residuals, design._replace(cluster=None)).cov.trace()
        effect = max(Sandwich.of(residuals, design).cov.trace() / max(apart, 1e-300), 1)
        rows = replace(library.rows, chunk=library.rows.chunk.recounted(counts / effect))
        return Pilot(rows, library.measured, library.additive)

    def _fill(self, j: int) -> float:
        """A label's gaps are one more level; a number's are its mean, beside an indicator."""
        gaps, sample = self.sample.gaps(j), self.sample
        if self.is_label(j):
            return len(self.variables[j].levels)
        counts = None if sample.design.counts is None else sample.design.counts[~gaps]
        return 0.0 if gaps.all() else float(np.average(sample.values(j)[~gaps], weights=counts))

    def pilot(
        self, complete: Iterable[int] = (), measured: Collection[int] = (), additive: bool = False
    ) -> Pilot:
        """Give the features of the pilot's rows that are `complete` in some columns."""
        few = [j for j, variable in self.variables.items() if variable.levels]
        rows = Rows(self.sample.complete(complete), self.fills, {})
        return Pilot(rows, {*measured, *few, *self.units}, additive)

    def basis(self, library: Any, columns: Iterable[int]) -> Basis:
        """Start a regression: a line in each number, its gaps, and each label's levels."""
        numbers: dict[Term, tuple[int, ...]] = {}
        labels, gaps = [], []
        for j in sorted(columns, key=lambda j: repr(self.variables[j].label)):
            if self.is_label(j):
                labels.append(Groups.of(j, len(self.variables[j].levels) + (j in self.fills)))
                continue
            if units := self.units.get(j):
                labels.append(units)
                continue
            numbers[library.line(j)] = (j,)
            gaps += [Gap(j)] * bool(library.rows.gaps(j).any())
        size = len(numbers) + len(gaps) + sum(sorted(label.size - 2 for label in labels)[:-1])
        if size > MAX_FEATURES:
            raise LimitError(
                f"These columns make {size:,} terms, and the limit is {MAX_FEATURES:,}. Name fewer "
                "columns, or merge rare levels."
            )
        return Basis(numbers, tuple(labels), slopes=tuple(gaps))

    def sum(self, function: Callable[[Features], T]) -> T:
        """Add up a function of the features over all the rows, in one pass."""
        return self.kept.sum(partial(_sliced, function, self.fills), self.columns)

    def notes(self) -> list[str]:
        """Say how the columns were read, and how many rows lack a needed value."""
        notes = [*self.source.notes(self.columns), *self.said]
        zero = "a weight of 0 or " * (self.source.layout.weights is not None)
        if (lost := round(self.source.n - self.n)) > 0 and self.kept.only is None:
            notes.append(
                f"Rows left out for {zero}gaps in {self.source.listing(self.needed)}: {lost:,}."
            )
        return notes


def mass_of(features: Features) -> np.ndarray:
    """Give what each row counts for in a mean."""
    mass = features.design.mass
    return np.ones(len(features.rows)) if mass is None else mass


class _Kept(Source):
    """The rows that a question is about, so that its pilot is drawn from them alone."""

    in_memory = False
    stretches: Stretches | None = None

    def __init__(self, whole: Source, needed: Sequence[int], only: Term | None) -> None:
        super().__init__(whole.labels)
        self.whole, self.needed, self.only, self.counts = whole, needed, only, whole.counts
        self.layout = whole.layout

    @cached_property
    def n(self) -> float:
        return self.sum(attrgetter("n"), ())

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        return self.whole.describe(columns)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        time = self.stretches.layout.time if self.stretches else ()
        work = partial(_on_kept, function, self.needed, self.only, self.stretches)
        return self.whole.sum(work, list(dict.fromkeys([*columns, *self.needed, *time])))

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        return _kept(self.needed, self.only, self.whole.rows([*columns, *self.needed], purpose))


def _kept(needed: Sequence[int], only: Term | None, chunk: Chunk) -> Chunk:
    chunk = chunk.complete(needed)
    if (weights := chunk.design.weights) is not None and not weights.all():
        chunk = chunk.take(np.flatnonzero(weights))
    if only is None or (kept := Features(chunk)[only].any(axis=0)).all():
        return chunk
    return chunk.take(np.flatnonzero(kept))


def _on_kept(
    function: Callable[[Chunk], T], needed: Any, only: Any, stretches: Any, chunk: Chunk
) -> T:
    chunk = _kept(needed, only, chunk)
    return function(stretches(chunk) if stretches else chunk)


def _sliced(function: Callable[[Features], T], fills: Any, chunk: Chunk) -> T:
    step = math.ceil(len(chunk) / math.ceil(len(chunk) / SLICE)) if len(chunk) else 1
    parts = (chunk.take(slice(at, at + step)) for at in range(0, max(len(chunk), 1), step))
    return reduce(add, (function(Features(Rows(part, fills, {}))) for part in parts))
