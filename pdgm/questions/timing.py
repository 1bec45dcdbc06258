"""Rows in time: what a question holds equal besides its own columns, and which rows go together."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.errors import listing
from pdgm.sources.chunk import Chunk
from pdgm.sources.layout import Layout, times_of
from pdgm.sources.memory import DEPTH, Block, Memories
from pdgm.sources.series import Series
from pdgm.sources.source import Source
from pdgm.sources.window import Season, Trend
from pdgm.stats.variance import Design

LONG = 12  # stretches of time, where nothing is done about memory: few and long ones outlast it
SHORT = 40  # and where the past is held equal
SWITCHES = 20  # a cause that changes less often cannot be compared with its own past
MAX_STEPS = 100  # that get a level each in a panel; more get a curve


class Stretches(NamedTuple):
    """Runs of steps that serve as clusters, which is the method of batch means."""

    layout: Layout
    number: int
    length: int = 1

    def over(self, rows: float) -> "Stretches":
        """Give the stretches that divide so many rows."""
        steps = rows / len(self.layout.series or [0])
        return self._replace(length=max(math.ceil(steps / self.number), 1))

    def __call__(self, chunk: Chunk) -> Chunk:
        assert self.layout.clock
        place = self.layout.clock.places(times_of(chunk, self.layout.time))
        origin = Design(cluster=place.clip(0) // self.length)
        return Chunk(chunk.variables, chunk.arrays, len(chunk), chunk.weights, origin)


class Timing(NamedTuple):
    """A source that has the `controls` as further columns."""

    source: Source
    controls: tuple[int, ...] = ()
    stretches: Stretches | None = None
    notes: tuple[str, ...] = ()


def unadjusted(source: Source) -> Timing:
    """Allow for time in the variance alone. A panel's clusters do so already."""
    layout = source.layout
    return Timing(
        source, (), Stretches(layout, LONG) if layout.clock and not layout.cluster else None
    )


def adjusted(
    source: Source, outcome: Sequence[int], columns: Sequence[int], cause: int | None = None
) -> Timing:
    """Hold equal what the outcome or the cause owes to time: the past, a trend and seasons.

    In a panel that is each step's level, since the clusters allow for each unit's own past.
    """
    layout = source.layout
    if not layout.clock or cause in layout.time:
        return unadjusted(source)
    causes = [] if cause is None else [cause]
    series = Series(source, [*outcome, *columns, *causes], DEPTH)
    memories = Memories(series)

    def parts(own: Sequence[int]) -> list[int]:
        nominal = [j for j in own if not series.variable(j).numbers]
        return [k for j in own if j not in layout.roles for k in memories.parts(j, nominal)]

    if layout.cluster and not (causes and memories.is_fixed(parts(causes), "step")):
        steps = int(layout.clock.steps[-1]) + 1
        if set(layout.time) <= set(columns):
            return Timing(source)
        recipe, levels = (Season(steps), steps) if steps <= MAX_STEPS else (Trend(), 0)
        note = "Rows are compared within the same time."
        return Timing(series, (series.add("time", recipe, levels),), None, (note,))
    if cause is not None:
        pair = [cause, series.lag(cause, 1, True)]
        if (
            switches := series.sum(partial(_switches, pair[0], pair[1]), pair) / memories.units
        ) < SWITCHES:
            note = (
                f"{source.labels[cause]!r} seldom changes (switches: {switches:.0f}), so whatever "
                "else changed at those times counts as its effect."
            )
            return Timing(source, (), Stretches(layout, LONG), (note,))
    blocks: list[Block] = []
    for own, given in ((outcome, [*causes, *columns]), (causes, columns)):
        for j in (mine := parts(own)):
            blocks += memories.of(j, mine, parts(given), shocks=False).blocks
    controls = tuple(dict.fromkeys(j for block in blocks for j in block.columns))
    held = listing(dict.fromkeys(block.name for block in blocks)).replace("'", "")
    note = f"This is about the same step, with these held equal: {held}."
    return Timing(series, controls, Stretches(layout, SHORT), (note,) * bool(blocks))


def _switches(now: int, before: int, chunk: Chunk) -> int:
    return int(np.count_nonzero(np.abs(chunk.values(now) - chunk.values(before)) > 0))
