"""The seam between methods and data: a source answers requests for sufficient statistics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from pdgm.errors import PdgmTypeError, PdgmValueError, listing, unknown
from pdgm.labels import as_labels
from pdgm.reading import hints
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.cells import Cells, Request, tabulate
from pdgm.sources.chunk import Chunk
from pdgm.sources.gaps import Moments, normal_moments
from pdgm.sources.layout import Declared, Layout
from pdgm.stats.variance import Design

T = TypeVar("T")


class Source(ABC):
    """A table, seen through its sums. Labels stop here: inside, a column is its position.

    A source serves one call. It remembers the columns that the call names, because those are
    never taken for counts, and unless they are only `given`, for clusters or time.
    """

    has_rows = True  # whether `sum` works
    declared = Declared()  # what the user said of the rows
    fixed: Collection[
        int
    ] = ()  # columns that a model takes as they are, without curves or products
    uneven = False  # whether some rows lie further from their past than others, and so vary more
    in_memory = True  # whether `rows`, `take` and `resample` work

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self.labels = tuple(labels)
        self.width = len(self.labels)  # the table's own columns come first, then derived ones
        self.named: set[int] = set()
        self.given: set[int] = set()
        self.known: dict[Request, Cells] = {}  # sums that the reading rules have already made
        self.blocks: list[tuple[dict[int, int], Cells, bool]] = []  # those of numbers alone

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: j for j, label in enumerate(self.labels)}

    def index(self, label: Hashable) -> int:
        """Find a column by its label."""
        try:
            j = self._positions.get(label)
        except TypeError:
            raise PdgmTypeError(
                f"A column is named by its label, not by a {type(label).__name__}."
            ) from None
        if j is None:
            j = self._positions.get(hints.bare_label(label))
        if j is None and (j := self.derive(label)) is None:
            self.check_layout()
            raise unknown("column", label, self.labels)
        if len(self._positions) < len(self.labels) and self.labels.count(self.labels[j]) > 1:
            raise PdgmValueError(f"Several columns are labelled {label!r}. Rename or drop them.")
        self.named.add(j)
        return j

    def derive(self, label: Hashable) -> int | None:
        """Add the column that a label stands for, if the table can make it."""
        return None

    def indices(self, labels: Any) -> tuple[int, ...]:
        """Find one column or many."""
        if type(labels) is str:
            return (self.index(labels),)
        if type(labels) is tuple:
            labels = hints.bare_label(labels)
        columns = tuple([self.index(label) for label in as_labels(labels, self._positions)])
        if len(set(columns)) < len(columns):
            twice = next(j for j in columns if columns.count(j) > 1)
            raise PdgmValueError(f"Column {self.labels[twice]!r} is named twice. Name it once.")
        return columns

    def listing(self, columns: Iterable[int]) -> str:
        """Quote the labels of columns for a message."""
        return listing(self.labels[j] for j in columns)

    def check_layout(self) -> None:  # noqa: B027
        """Refuse a table whose file seems to have been misread."""

    @abstractmethod
    def describe(self, columns: Sequence[int]) -> list[Variable]:
        """Read columns by the rules, usable or not, in one pass at most."""

    def with_listed_levels(self) -> "Source":
        """The same table, whose variables keep every declared level, rows or not."""
        return self

    def in_time(self) -> "Source":
        """The same table with its whole design, for a call that asks for lags."""
        return self

    def past_marks(self, steps: int) -> list[int]:
        """Give columns that have a gap where a row's unit has no row so many steps earlier."""
        return []

    def keys(self, columns: Sequence[int]) -> Chunk:
        """The rows of a few columns, or each different one with its count."""
        return self.rows(columns)

    def with_labels(self, columns: Collection[int]) -> "Source":
        """The same table, in which these columns of codes are labels."""
        return self

    def variable(self, j: int) -> Variable:
        """Read a column, or say why it cannot be used."""
        (variable,) = self.describe([j])
        if variable.problem:
            raise PdgmValueError(variable.problem)
        return variable

    def require(self, columns: Sequence[int], kind: Kind, purpose: str) -> None:
        """Refuse the columns that cannot be read as this kind."""
        self.describe(columns)
        for v in map(self.variable, columns):
            if kind is Kind.CATEGORICAL and not v.levels and not v.skip:
                raise PdgmValueError(
                    f"{purpose} needs categories, and {v.label!r} holds measurements. Bin it with "
                    f"pd.qcut, or pass types={{{v.label!r}: 'categorical'}} if they are codes."
                )
            ranked = kind is Kind.ORDINAL and (v.kind is Kind.ORDINAL or len(v.levels) <= 2)
            numbers = v.numbers and not (v.declared and v.kind is Kind.CATEGORICAL)
            if kind is not Kind.CATEGORICAL and not (numbers or ranked or v.kind is Kind.NUMERIC):
                need, way = ("numbers", "Convert it, or use a method for categories.")
                if kind is Kind.ORDINAL:
                    need, way = "an order", f"List them in order: types={{{v.label!r}: [...]}}."
                raise PdgmValueError(
                    f"{purpose} needs {need}, and {v.label!r} holds the labels "
                    f"{listing(v.levels, 3)}. {way}"
                )

    @property
    @abstractmethod
    def n(self) -> float:
        """The number of observations, with or without gaps."""

    @cached_property
    def counts(self) -> int | None:
        """The column that holds the counts of a frequency table."""
        return None

    @cached_property
    def layout(self) -> Layout:
        """How the rows came about, as far as the method follows it. Name the columns first."""
        return Layout()

    def following(self, parts: Collection[str], method: str = "This method") -> "Source":
        """The same table for a method that follows these parts of a design, and no others.

        Its chunks carry those parts. Any other that the user declared is an error.
        """
        return self

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        """What a result must say about the way that these columns were read."""
        notes = list(self.layout.notes)
        if self.counts is not None:
            notes.append(f"{self.labels[self.counts]!r} is read as the count of each row.")
        for j in dict.fromkeys(columns):
            notes += self.column_notes(j)
        return tuple(notes)

    def column_notes(self, j: int) -> list[str]:
        """What is suspicious in a column, or was changed in reading it."""
        return []

    def cells(self, requests: Sequence[Request]) -> list[Cells]:
        """Answer a batch of requests in one pass, each on the rows complete in its columns."""
        requests = [Request(tuple(c), tuple(x)) for c, x in requests]
        found = {request: self._answer(request) for request in requests}
        if new := [request for request, cells in found.items() if cells is None]:
            columns = sorted({j for c, x in new for j in c + x})
            found.update(zip(new, self.sum(partial(_tabulate_all, new), columns)))
        return [found[request] for request in requests]  # type: ignore[misc]

    def remember(self, requests: Sequence[Request]) -> list[Cells]:
        """Answer requests, and keep the answers for the rest of the call."""
        answers = self.cells(requests)
        for request, cells in zip(requests, answers):
            self.known[request] = cells
            if not request.categorical:
                places = {j: k for k, j in enumerate(request.numeric)}
                self.blocks.append((places, cells, cells.n == self.n > 0))
        return answers

    def recall(self, numeric: Sequence[int], all_rows: bool = False) -> Cells | None:
        """Give these numbers' sums from a remembered request that has them all, without a pass.

        Unless `all_rows`, its other columns' gaps may have cost it rows.
        """
        for places, cells, whole in self.blocks:
            if (whole or not all_rows) and places.keys() >= set(numeric):
                return cells.only([places[j] for j in numeric])
        return None

    def _answer(self, request: Request) -> Cells | None:
        if request in self.known or request.categorical:
            return self.known.get(request)
        return self.recall(request.numeric, all_rows=True)

    def moments(self, columns: Sequence[int]) -> Moments:
        """Estimate the mean and covariance by maximum likelihood, on all rows, gaps or not."""
        (cells,) = self.cells([Request((), tuple(columns))])
        if not 0 < cells.n == self.n:
            return normal_moments(self, columns)
        pairs = np.broadcast_to(cells.n, (len(columns), len(columns)))
        return Moments(cells.n, cells.mean[0], cells.scatter[0] / cells.n, pairs)

    @abstractmethod
    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        """Add up a function's results over the chunks of these columns, in one pass."""

    @abstractmethod
    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        """Hand over the rows themselves, or refuse and name the way out."""

    def take(self, rows: np.ndarray) -> "Source":
        """A source of the rows that a mask or positions pick, with the same variables."""
        return Subset(self, rows, self.rows((), "Picking rows").take(rows).weights)

    def resample(self, rng: np.random.Generator) -> "Source":
        """A bootstrap sample of the observations, or of whole clusters, with the same variables."""
        chunk = self.rows((), "The bootstrap")
        if not self.layout.is_plain:
            return self._resample_units(chunk, rng)
        if chunk.weights is None:
            return Subset(self, rng.integers(len(chunk), size=len(chunk)), None)
        counts = rng.multinomial(int(chunk.n), chunk.weights / chunk.n)
        return Subset(self, counts > 0, counts[counts > 0].astype(float))

    def _resample_units(self, chunk: Chunk, rng: np.random.Generator) -> "Source":
        """Draw clusters within their strata. A cluster that is drawn twice counts as two."""
        design = chunk.design
        unit = np.arange(len(chunk)) if design.cluster is None else design.cluster
        order = np.argsort(unit, kind="stable")
        _, starts, sizes = np.unique(unit[order], return_index=True, return_counts=True)
        strata = (
            np.zeros(len(starts), int) if design.stratum is None else design.stratum[order[starts]]
        )
        members, counts = np.argsort(strata, kind="stable"), np.bincount(strata)
        first = np.repeat(counts.cumsum() - counts, counts)
        drawn = members[first + rng.integers(np.repeat(counts, counts))]
        cluster = np.repeat(np.arange(len(drawn)), sizes[drawn])
        within = np.arange(len(cluster)) - (sizes[drawn].cumsum() - sizes[drawn])[cluster]
        picked = order[starts[drawn][cluster] + within]
        sample = Subset(self, picked, chunk.take(picked).weights)
        if design.cluster is not None:
            sample.origin = design.take(picked)._replace(cluster=cluster)
        return sample


class Subset(Source):
    """Picked rows with their own weights. Kinds and levels stay those of the whole table."""

    def __init__(self, whole: Source, picked: np.ndarray, weights: np.ndarray | None) -> None:
        super().__init__(whole.labels)
        self.whole, self.weights, self.counts = whole, weights, whole.counts
        self.picked = np.flatnonzero(picked) if picked.dtype == bool else picked
        self.arrays: dict[int, np.ndarray] = {}
        self.layout = whole.layout
        origin = whole.rows(()).origin
        self.origin: Design | None = origin and origin.take(self.picked)

    @property
    def n(self) -> float:
        return self.rows(()).n

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        return self.whole.describe(columns)

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        return self.whole.notes(columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        whole = self.whole.rows(columns, purpose)
        for j in set(columns) - self.arrays.keys():
            self.arrays[j] = whole.arrays[j].take(self.picked)
        arrays = {j: self.arrays[j] for j in columns}
        return Chunk(whole.variables, arrays, len(self.picked), self.weights, self.origin)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        return function(self.rows(columns))


def _tabulate_all(requests: Sequence[Request], chunk: Chunk) -> list[Cells]:
    return [tabulate(chunk, request) for request in requests]
