"""A table in time, with further columns made from the order of its rows: lags, trend, seasons."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.labels import Lag
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.chunk import Chunk
from pdgm.sources.layout import Layout
from pdgm.sources.source import Source
from pdgm.sources.window import Recipe, Shift, Window
from pdgm.stats.variance import Design

T = TypeVar("T")

MAX_CARRIED = 2_000_000  # rows at the ends of a Dask table's partitions, which others look back to


class Series(Source):
    """Some columns of a source whose layout has a time, and what is made of them.

    No recipe may look back more than `depth` rows. The made columns allow for time, so the layout
    here has none. `errors` says which rows may be dependent: those of a "unit", those of a "step",
    or with "" those that the whole table's design joins.
    """

    def __init__(self, whole: Source, columns: Sequence[int], depth: int) -> None:
        self.timed = layout = whole.layout
        if layout.clock is None:
            raise PdgmValueError(
                "Lags need the time of each row, and no column tells it. Name one, as in "
                "df.gm(time='date'), with cluster= for the units of a panel."
            )
        super().__init__(whole.labels)
        self.whole, self.depth, self.errors = whole, depth, ""
        self.clock, self.in_memory = layout.clock, whole.in_memory
        units = layout.series.columns if layout.series else ()
        self.naming = [*layout.time, *units]
        self.stored = list(dict.fromkeys([*columns, *self.naming]))
        self.variables = dict(zip(self.stored, whole.describe(self.stored)))
        self.recipes: dict[int, Recipe] = {}
        self.fixed: set[int] = set()
        self.layout = replace(layout, time=(), copies=(), clock=None, series=None)
        self.counts = whole.counts
        self._made: dict[Recipe, int] = {}
        self._shared: dict[str, Any] = {}  # with the copies that differ only in their errors

    @property
    def n(self) -> float:
        return self.whole.n

    def add(self, label: Hashable, recipe: Recipe, levels: int = 0, like: int | None = None) -> int:
        """Give the position of a made column: numbers, so many levels, or the kind of another."""
        if recipe not in self._made:
            j = self._made[recipe] = len(self.labels)
            kind = Kind.CATEGORICAL if levels else Kind.NUMERIC
            variable = Variable(label, kind, tuple(range(levels)), not levels, declared=True)
            if like is not None:
                variable = self.variables[like]._replace(label=label, skip="", note="")
            self.labels, self.recipes[j], self.variables[j] = (
                (*self.labels, label),
                recipe,
                variable,
            )
            vars(self).pop("_positions", None)
        return self._made[recipe]

    def lag(self, j: int, steps: int, skipping: bool = False) -> int:
        """Give the position of a column some steps earlier."""
        skipping &= not self.is_full
        return self.add(Lag(self.labels[j], steps), Shift(j, steps, skipping), like=j)

    @cached_property
    def is_full(self) -> bool:
        """Whether every unit has a row at every step."""
        return self.n == (self.clock.steps[-1] + 1) * len(self.timed.series or [0])

    def with_errors(self, errors: str) -> "Series":
        """The same columns, in other clusters. Make no further columns of the copy."""
        other = copy.copy(self)
        other.errors = errors
        return other

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        if new := [j for j in dict.fromkeys(columns) if j not in self.variables]:
            self.variables.update(zip(new, self.whole.describe(new)))
            self.stored += new
            self._shared.clear()  # what was gathered lacks these columns
        return [self.variables[j] for j in columns]

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        return self.whole.notes([j for j in columns if j not in self.recipes])

    @property
    def window(self) -> Window:
        """All the rows, where they are in memory."""
        if "window" not in self._shared:
            rows = self.whole.rows(self.stored)
            self._shared["window"] = Window(rows, self.timed, self.recipes, self.variables)
        return self._shared["window"]

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        return _chunk(self.whole.rows((), purpose), self.window, columns, self.errors)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        if self.in_memory:
            return function(self.rows(columns))
        if "carried" not in self._shared:
            self._shared["carried"] = self._carried()
        made = dict(self.recipes), dict(self.variables), self.errors
        work = partial(_with_past, function, columns, self.timed, self._shared["carried"], *made)
        return self.whole.sum(work, self.stored)

    def _carried(self) -> Chunk:
        """Gather the last rows of each unit in each chunk, unless the unit ends there."""
        keys = self.whole.keys(self.naming)
        window = Window(keys, self.timed, {}, self.variables)
        last = np.full(len(self.timed.series or [0]), -1)
        np.maximum.at(last, window.unit, window.place)
        ends = self.whole.sum(partial(_Ends.of, self.timed, last, self.depth), self.stored)
        unit, first, final = ends.spans[:, np.lexsort(ends.spans[::-1])]
        if ((unit[1:] == unit[:-1]) & (first[1:] <= final[:-1])).any():
            names = self.listing(self.timed.time)
            raise PdgmValueError(
                f"The partitions are not sorted by {names}, so no row can find its past. Sort them "
                "with ddf.sort_values, or take the rows as independent with ddf.gm(time=False)."
            )
        return ends.rows


def _chunk(rows: Chunk, window: Window, columns: Sequence[int], errors: str) -> Chunk:
    """Give columns of a window's first rows, which are these."""
    size, origin = len(rows), rows.origin
    if errors:
        origin = Design(cluster=(window.unit if errors == "unit" else window.place.clip(0))[:size])
    arrays = {j: window[j][:size] for j in columns}
    return Chunk(window.rows.variables, arrays, size, rows.weights, origin)


def _with_past(
    function: Callable[[Chunk], T],
    columns: Sequence[int],
    layout: Layout,
    carried: Chunk,
    recipes: Mapping[int, Recipe],
    variables: Mapping[int, Variable],
    errors: str,
    chunk: Chunk,
) -> T:
    own, others = (Window(rows, layout, {}, variables) for rows in (chunk, carried))
    first = np.full(len(layout.series or [0]), np.inf)
    np.minimum.at(first, own.unit[own.order], own.place[own.order])
    past = carried.take((others.place < first[others.unit]) & np.isfinite(first[others.unit]))
    window = Window(Chunk.join([chunk, past]), layout, recipes, variables)
    return function(_chunk(chunk, window, columns, errors))


@dataclass
class _Ends:
    """The last rows of each unit, and the unit's first and last time in each chunk."""

    rows: Chunk
    spans: np.ndarray  # (3, units of chunks)

    @classmethod
    def of(cls, layout: Layout, last: np.ndarray, depth: int, chunk: Chunk) -> "_Ends":
        window = Window(chunk, layout, {}, chunk.variables)
        order = window.order
        units, starts, sizes = np.unique(window.unit[order], return_index=True, return_counts=True)
        ends, place = starts + sizes - 1, window.place[order]
        near = np.repeat(ends, sizes) - np.arange(len(order)) < depth
        goes_on = np.repeat(place[ends] < last[units], sizes)
        return cls(chunk.take(order[near & goes_on]), np.array([units, place[starts], place[ends]]))

    def __add__(self, other: "_Ends") -> "_Ends":
        if len(self.rows) + len(other.rows) > MAX_CARRIED:
            raise LimitError(
                f"Over {MAX_CARRIED:,} rows would have to pass between the partitions. Sort the "
                "table by its units first, and then by time."
            )
        return _Ends(Chunk.join([self.rows, other.rows]), np.hstack([self.spans, other.spans]))
