"""The rows behind a question: gaps filled, a column held at a value, and the pilot's regressors."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.pilot import pilot
from pdgm.sources.source import Source
from pdgm.stats.basis import Basis, Library
from pdgm.stats.features import Combination, Features, Groups, Term
from pdgm.stats.variance import Design, Sandwich

T = TypeVar("T")

SLICE = 2**14  # rows whose features are held at once
WIDER = " Name two values that more rows share, or ranges: between=(pd.Interval(0, 5), ...)."
MAX_FEATURES = 1000  # beside the label with the most levels, which costs nothing


@dataclass(frozen=True)
class Rows:
    """A chunk whose gaps are filled: with a number, or with a level's code.

    `held` replaces columns by one value, or by one for each row. A held NaN is a gap.
    """

    chunk: Chunk
    fills: Mapping[int, float]
    held: Mapping[int, Any]

    def __len__(self) -> int:
        return len(self.chunk)

    @property
    def design(self) -> Design:
        return self.chunk.design

    def gaps(self, j: int) -> np.ndarray:
        return np.isnan(self._values(j))

    def values(self, j: int) -> np.ndarray:
        values = self._values(j)
        return np.where(np.isnan(values), self.fills[j], values) if j in self.fills else values

    def codes(self, j: int) -> np.ndarray:
        if j in self.held:  # only labels are asked for codes, and their scores rise
            scores = np.array(self.chunk.variables[j].scores)
            codes = np.where(self.gaps(j), -1, np.abs(self.held[j] - scores).argmin())
        else:
            codes = self.chunk.codes(j).astype(np.intp)
        return np.where(codes < 0, int(self.fills.get(j, 0)), codes)

    def _values(self, j: int) -> np.ndarray:
        if j in self.held:
            return np.broadcast_to(np.asarray(self.held[j], float), len(self))
        return self.chunk.values(j)


class Held(Features):
    """Some rows' features with one column changed. Terms without it are not computed again."""

    def __init__(self, actual: Any, column: int, value: Any) -> None:
        super().__init__(replace(actual.rows, held={**actual.rows.held, column: value}))
        self.actual, self.column = actual, column

    def __missing__(self, term: Term) -> Any:
        if self.column not in columns_of(term):
            return self.actual[term]
        if not isinstance(term, Combination) or all(
            self.column in columns_of(t) for t in term.terms
        ):
            return super().__missing__(term)
        self[term] = self._moved(term)
        return self[term]

    def _moved(self, term: Combination) -> np.ndarray:
        """Update fitted values by the few terms that change."""
        sums, start = self.actual[term].copy(), 0
        for part in term.terms:
            own = slice(start, start := start + len(self.actual[part]))
            if self.column in columns_of(part):
                sums += term.weights[:, own] @ (self[part] - self.actual[part])
        if term.groups is not None:
            sums += term.offsets[:, self[term.groups.index]]
            sums -= term.offsets[:, self.actual[term.groups.index]]
        return sums


@lru_cache(4096)
def columns_of(term: Any) -> frozenset[int]:
    """Give the columns that a term is made of."""
    if hasattr(term, "column") or hasattr(term, "columns"):
        return frozenset(getattr(term, "columns", None) or [term.column])
    if type(term) is tuple:
        return frozenset().union(*map(columns_of, term))
    parts = vars(term).values() if is_dataclass(term) else ()
    return (
        columns_of(tuple(p for p in parts if is_dataclass(p) or type(p) is tuple))
        if parts
        else frozenset()
    )


@dataclass(frozen=True)
class Gap:
    """Whether a column has no value."""

    column: int

    def __call__(self, features: Any) -> np.ndarray:
        return features.rows.gaps(self.column)[None].astype(float)


@dataclass(frozen=True)
class Equals:
    """For each of some values, whether a column has it."""

    column: int
    values: tuple[float, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return (features.rows.values(self.column) == np.array(self.values)[:, None]).astype(float)


@dataclass(frozen=True)
class Ones:
    """A constant."""

    def __call__(self, features: Features) -> np.ndarray:
        return np.ones((1, len(features.rows)))


@dataclass(frozen=True)
class Part:
    """Some of another term's features."""

    of: Term
    places: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return features[self.of][list(self.places)]


@dataclass(frozen=True)
class Stacked:
    """The features of several terms."""

    terms: tuple[Term, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return features.stack(self.terms)


@dataclass(frozen=True)
class Levels:
    """An indicator for every group, the first too."""

    groups: Groups

    def __call__(self, features: Features) -> np.ndarray:
        return (features[self.groups.index] == np.arange(self.groups.size)[:, None]).astype(float)


@dataclass(frozen=True, eq=False)
class Merged(Groups):
    """One label's levels, put together: `to` gives each level's group."""

    to: tuple[int, ...]
    given: tuple[int, ...] = ()  # the levels that other columns give away

    @property
    def index(self) -> "_Group":  # type: ignore[override]
        return _Group(self.columns[0], self.to)


@dataclass(frozen=True)
class _Group:
    column: int
    to: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return np.take(self.to, features.rows.codes(self.column))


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
        self,
        source: Source,
        needed: Sequence[int],
        others: Sequence[int],
        only: Term | None = None,
    ) -> None:
        if not source.has_rows:
            raise PdgmValueError("This question needs the rows, and a covariance matrix has none.")
        self.source, self.needed = source, tuple(dict.fromkeys(needed))
        self.columns = list(dict.fromkeys([*needed, *others]))
        source.describe(self.columns)
        self.variables = {j: source.variable(j) for j in self.columns}
        self.kept = _Kept(source, self.needed, only)
        self.n, self.sample = self.kept.n, pilot(self.kept, self.columns)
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
        notes = list(self.source.notes(self.columns))
        if (lost := round(self.source.n - self.n)) > 0 and self.kept.only is None:
            notes.append(f"Rows left out for gaps in {self.source.listing(self.needed)}: {lost:,}.")
        return notes


def mass_of(features: Features) -> np.ndarray:
    """Give what each row counts for in a mean."""
    mass = features.design.mass
    return np.ones(len(features.rows)) if mass is None else mass


class _Kept(Source):
    """The rows that a question is about, so that its pilot is drawn from them alone."""

    in_memory = False

    def __init__(self, whole: Source, needed: Sequence[int], only: Term | None) -> None:
        super().__init__(whole.labels)
        self.whole, self.needed, self.only, self.counts = whole, needed, only, whole.counts
        self.layout = whole.layout

    @cached_property
    def n(self) -> float:  # type: ignore[override]
        return self.sum(attrgetter("n"), ())

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        return self.whole.describe(columns)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        columns = list(dict.fromkeys([*columns, *self.needed]))
        return self.whole.sum(partial(_on_kept, function, self.needed, self.only), columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        return _kept(self.needed, self.only, self.whole.rows([*columns, *self.needed], purpose))


def _kept(needed: Sequence[int], only: Term | None, chunk: Chunk) -> Chunk:
    chunk = chunk.complete(needed)
    if only is None or (kept := Features(chunk)[only].any(axis=0)).all():
        return chunk
    return chunk.take(np.flatnonzero(kept))


def _on_kept(function: Callable[[Chunk], T], needed: Any, only: Any, chunk: Chunk) -> T:
    return function(_kept(needed, only, chunk))


def _sliced(function: Callable[[Features], T], fills: Any, chunk: Chunk) -> T:
    step = math.ceil(len(chunk) / math.ceil(len(chunk) / SLICE)) if len(chunk) else 1
    parts = (chunk.take(slice(at, at + step)) for at in range(0, max(len(chunk), 1), step))
    return reduce(add, (function(Features(Rows(part, fills, {}))) for part in parts))
