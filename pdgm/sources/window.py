"""Rows in the order of their time, and the columns that can be made from that order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk
from pdgm.sources.layout import Layout, times_of

Recipe = Callable[["Window"], np.ndarray]  # gives an encoded column


class Window(dict[int, np.ndarray]):
    """Some rows, with enough of their past. `window[j]` is a column, stored or made by a recipe."""

    def __init__(
        self,
        rows: Chunk,
        layout: Layout,
        recipes: Mapping[int, Recipe],
        variables: Mapping[int, Variable],
    ) -> None:
        super().__init__(rows.arrays)
        assert layout.clock
        self.recipes, self.clock = recipes, layout.clock
        self.rows = Chunk(variables, self, len(rows))
        self.place = layout.clock.places(times_of(rows, layout.time))  # -1 without a time
        self.unit = layout.series(rows) if layout.series else np.zeros(len(rows), np.intp)
        self._earlier: dict[tuple[int, bool], np.ndarray] = {}

    def __missing__(self, j: int) -> np.ndarray:
        self[j] = made = self.recipes[j](self)
        return made

    def of_time(self, values: np.ndarray) -> np.ndarray:
        """Give each row the value of its time."""
        return np.append(values, np.nan).take(self.place)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows that have a time, by unit and then by time."""
        timed = np.flatnonzero(self.place >= 0)
        return timed[
            np.argsort((self.unit * len(self.clock.times) + self.place)[timed], kind="stable")
        ]

    def earlier(self, steps: int, skipping: bool) -> np.ndarray:
        """Give the row so many steps before each in its unit, or -1.

        With `skipping`, steps that the unit has no row for are not counted.
        """
        if (steps, skipping) not in self._earlier:
            order, found = self.order, np.full(len(self.place), -1)
            unit = self.unit[order]
            own = np.arange(len(order)) if skipping else self.clock.steps[self.place[order]]
            keys = unit * (max(len(order), self.clock.steps[-1]) + steps + 1) + own
            at = keys.searchsorted(keys - steps)
            held = (keys[at] == keys - steps) & (unit[at] == unit)
            found[order[held]] = order[at[held]]
            self._earlier[steps, skipping] = found
        return self._earlier[steps, skipping]


@dataclass(frozen=True)
class Shift:
    """Another column, some steps earlier."""

    column: int
    steps: int
    skipping: bool = False

    def __call__(self, window: Window) -> np.ndarray:
        labelled = window.rows.variables[self.column].levels
        values = window[self.column] if labelled else window.rows.values(self.column)
        return np.append(values, -1 if labelled else np.nan).take(
            window.earlier(self.steps, self.skipping)
        )


@dataclass(frozen=True)
class Numbers:
    """A column's numbers or scores; with `level`, whether it has that level."""

    column: int
    level: int | None = None

    def __call__(self, window: Window) -> np.ndarray:
        if self.level is None:
            return window.rows.values(self.column)
        codes = window[self.column]
        return np.where(codes < 0, np.nan, codes == self.level)


@dataclass(frozen=True)
class Trend:
    """The time from 0 to 1, or a cosine that turns so many times on the way."""

    turns: int = 0

    def __call__(self, window: Window) -> np.ndarray:
        times = window.clock.times
        line = (times - times[0]) / (times[-1] - times[0])
        return window.of_time(np.cos(np.pi * self.turns * line) if self.turns else line)


@dataclass(frozen=True)
class Season:
    """The place in a cycle of steps, as a level."""

    period: int

    def __call__(self, window: Window) -> np.ndarray:
        return np.append(window.clock.steps % self.period, -1).take(window.place)


@dataclass(frozen=True)
class Wave:
    """The cosine or sine of a cycle. Its period is in steps, or off any grid in the time's unit."""

    period: float
    sine: bool

    def __call__(self, window: Window) -> np.ndarray:
        clock = window.clock
        turns = (clock.steps if clock.spacing else clock.times) / self.period
        return window.of_time(np.cos(2 * np.pi * (turns - self.sine / 4)))


@dataclass(frozen=True)
class Unit:
    """The unit of a panel, as a level."""

    def __call__(self, window: Window) -> np.ndarray:
        return window.unit


@dataclass(frozen=True, eq=False)
class ByTime:
    """A number for each time."""

    values: np.ndarray

    def __call__(self, window: Window) -> np.ndarray:
        return window.of_time(self.values)


@dataclass(frozen=True, eq=False)
class Remainder:
    """A column, less multiples of numeric ones and a number for each level of others."""

    column: int
    slopes: Mapping[int, float]
    effects: Mapping[int, np.ndarray]

    def __call__(self, window: Window) -> np.ndarray:
        left = window.rows.values(self.column).copy()
        for j, slope in self.slopes.items():
            left -= slope * window.rows.values(j)
        for j, effects in self.effects.items():
            left -= np.append(effects, np.nan).take(window[j])
        return left
