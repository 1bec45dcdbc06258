"""What a series owes to time alone: its own past, a trend, seasons, and its unit's level."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.reading.units import UNITS
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import groups_of, over_features, textbook_terms, width
from pdgm.sources.series import Series
from pdgm.sources.window import ByTime, Numbers, Remainder, Season, Trend, Unit, Wave
from pdgm.stats.association import share_test
from pdgm.stats.features import Features
from pdgm.stats.moments import Moments
from pdgm.stats.regression import EXACT, eliminate, regress
from pdgm.stats.tails import f_logsf

LEVEL = math.log(0.01)  # at which a block enters
FIRST = math.log(0.05)  # and the previous step, which is the likeliest to matter
LAGS = (1, 2, 3, 4, 5, 7, 12)
SEASONS = (4, 5, 7, 12, 24)  # quarters, working days, weekdays, months and hours
CALENDAR = (1, 1 / 2, 7, 7 / 2, 7 / 3, 365.25, 365.25 / 2)  # in days, for dates off any grid
TREND, OWN_LEVEL = "a trend", "each unit's level"
SHARED = "what the units share at each step"
TRENDS = (1, 3, 5, 9, 17)  # terms: a line, and then ever quicker cosines
WAVES = 4  # further cycles that the periodogram may find
LEVELS = 5  # of a label, whose past is followed
ROWS_PER_TERM = 4
DEPTH = max(LAGS)


class Block(NamedTuple):
    """Columns that enter together."""

    name: str
    columns: tuple[int, ...]
    level: float = LEVEL
    moves: bool = False  # whether it is made of earlier rows


class Memory(NamedTuple):
    """A series' blocks, and the columns that are left after them, and after the given ones too."""

    blocks: tuple[Block, ...]
    adjusted: int
    new: int


@dataclass
class Spread:
    """A column's count, sum and sum of squares at each time, or in each unit."""

    sums: np.ndarray

    @classmethod
    def of(cls, j: int, size: int, chunk: Chunk) -> "Spread":
        chunk = chunk.only([j]).complete([j])
        values, group = chunk.values(j), chunk.design.cluster
        return cls(np.array([np.bincount(group, values**k, size) for k in range(3)], float))  # type: ignore[arg-type]

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.sums + other.sums)

    @property
    def means(self) -> np.ndarray:
        return self.sums[1] / np.maximum(self.sums[0], 1)

    @property
    def share(self) -> float:
        """The share of the variance that lies between the groups."""
        n, total, squares = self.sums.sum(axis=1)
        mean = total**2 / max(n, 1)
        return float((self.means @ self.sums[1] - mean) / max(squares - mean, 1e-300))

    @property
    def differ(self) -> bool:
        groups, n = int(np.count_nonzero(self.sums[0])), self.sums[0].sum()
        return n > groups > 1 and share_test(self.share, groups - 1, n - 1).log_pvalue < LEVEL


class Memories:
    """Finds and keeps the memory of each column of a series."""

    def __init__(self, series: Series) -> None:
        self.series, self.units = series, len(series.timed.series or [0])
        self.steps = series.n / self.units  # of a typical unit
        self.lags = [k for k in LAGS if k == 1 or 6 * k <= self.steps]
        self._found: dict[tuple, Memory] = {}
        self._shared: dict[int, int] = {}
        self._spreads: dict[tuple, Spread] = {}

    def parts(self, j: int, nominal: Collection[int]) -> list[int]:
        """Give a column as numeric ones: its scores, or indicators of its commonest levels."""
        series, levels = self.series, self.series.variable(j).levels
        if not levels:
            return [j]
        if j not in nominal:
            return [series.add(series.labels[j], Numbers(j))]
        counts = series.remember([Request((j,))])[0].dense()
        kept = np.argsort(-counts, kind="stable")[: max(min(LEVELS, len(levels) - 1), 1)]
        return [series.add(series.labels[j], Numbers(j, k)) for k in kept.tolist()]

    def spread(self, j: int, by: str) -> Spread:
        """Sum a numeric column by "step" or by "unit"."""
        if (j, by) not in self._spreads:
            size = self.units if by == "unit" else len(self.series.clock.times)
            work = partial(Spread.of, j, size)
            self._spreads[j, by] = self.series.with_errors(by).sum(work, [j])
        return self._spreads[j, by]

    def is_fixed(self, parts: Sequence[int], by: str) -> bool:
        """Whether a panel's column is the same within each "unit", or at each "step"."""
        return self.units > 1 and all(self.spread(j, by).share > 1 - 1e-6 for j in parts)

    def of(
        self, j: int, own: Sequence[int], given: Sequence[int] = (), shocks: bool = True
    ) -> Memory:
        """Choose the blocks of a numeric column, given other numeric ones.

        `own` holds the parts of its own variable. `shocks` allows for what a panel's units share.
        """
        key = j, tuple(given), shocks
        if key not in self._found:
            self._found[key] = self._choose(j, own, given, shocks)
        return self._found[key]

    def steady(self, columns: Sequence[int]) -> dict[int, Memory]:
        """Take trends, seasons and the units' levels off numeric columns, but not their past.

        What one column needs is taken off all, so that the lines between them stay as they were.
        """
        still = {
            j: [
                b for b in self.of(j, [j], (), not self.is_fixed([j], "step")).blocks if not b.moves
            ]
            for j in columns
        }
        common = [*dict.fromkeys(b for own in still.values() for b in own if b.name != SHARED)]
        if common:  # a drift hides behind a series' past, and would join it to any other's trend
            common = [*dict.fromkeys([*common, *self._calendar()[:1]])]
        units = next((block.columns[0] for block in common if block.name == OWN_LEVEL), None)
        still = {j: common + [b for b in own if b.name == SHARED] for j, own in still.items()}
        return {j: self._select(j, (), own, [], units) for j, own in still.items() if own}

    def _choose(self, j: int, own: Sequence[int], given: Sequence[int], shocks: bool) -> Memory:
        series, kept, groups = self.series, [], None
        if self.units > 1 and self.spread(j, "unit").differ:
            groups = series.add("unit", Unit(), self.units)
            kept.append(Block(OWN_LEVEL, (groups,)))
        blocks = self._past([*own, *given])
        if shocks and self.units >= UNITS:  # which takes in any trend and season that they share
            mean = self._means(j, groups)
            kept.append(Block(SHARED, (mean,)))
            earlier = [block._replace(name=kept[-1].name) for block in self._past([mean])]
            return self._select(j, given, kept, blocks + earlier, groups)
        blocks += self._calendar()
        if period := self._cycle(j):  # once lags have taken in a cycle, its peak is gone
            blocks.append(self._wave(period)._replace(level=LEVEL - math.log(self.steps)))
        for _ in range(WAVES + 1):
            memory = self._select(j, given, kept, blocks, groups)
            period = self._cycle(memory.new)
            if not period or memory.new == j or self._wave(period) in blocks:
                break
            blocks.append(self._wave(period))
        return memory

    def _means(self, j: int, units: int | None) -> int:
        """Give the column of a series' mean at each step, apart from the units' levels."""
        if j not in self._shared:
            effects = {} if units is None else {units: self.spread(j, "unit").means}
            level = self.series.add("within", Remainder(j, {}, effects))
            self._shared[j] = self.series.add("mean", ByTime(self.spread(level, "step").means))
        return self._shared[j]

    def _past(self, columns: Sequence[int]) -> list[Block]:
        series = self.series
        return [
            Block(
                f"the past of {series.labels[j]}",
                (series.lag(j, k, True),),
                FIRST if k == 1 else LEVEL,
                moves=True,
            )
            for j in columns
            for k in self.lags
        ]

    def _calendar(self) -> list[Block]:
        series, clock = self.series, self.series.clock
        waves = tuple(series.add("time", Trend(k)) for k in range(TRENDS[-1]))
        blocks = [Block(TREND, waves[:k]) for k in TRENDS if 8 * k <= max(len(clock.times), 8)]
        if not clock.spacing:
            span = clock.times[-1] - clock.times[0]
            return blocks + [
                self._wave(days) for days in CALENDAR if clock.dated and span > 2 * days
            ]
        return blocks + [
            Block(
                f"a season of {period} steps",
                (series.add(f"season {period}", Season(period), period),),
            )
            for period in SEASONS
            if len(clock.times) >= 2 * period and series.n >= ROWS_PER_TERM * period
        ]

    def _wave(self, period: float) -> Block:
        pair = tuple(self.series.add("cycle", Wave(period, sine)) for sine in (False, True))
        return Block(
            f"a cycle of {period:.3g} {'steps' if self.series.clock.spacing else 'days'}", pair
        )

    def _select(
        self,
        j: int,
        given: Sequence[int],
        kept: list[Block],
        blocks: list[Block],
        groups: int | None,
    ) -> Memory:
        """Take in the clearest block, as long as one is clear."""
        series = self.series
        fixed = [*given, *(k for block in kept for k in block.columns if k != groups)]
        columns = list(dict.fromkeys([*fixed, *(k for block in blocks for k in block.columns), j]))
        labels = {k for k in columns if series.variable(k).levels}
        terms = textbook_terms(series, columns, labels)
        within = None if groups is None else groups_of(series, groups)
        function = partial(Features.moments, terms=terms, groups=within)
        read = [*columns, *([] if groups is None else [groups])]
        moments: Moments = series.sum(over_features(function, read), read)
        ends = np.cumsum([0, *map(width, terms)])
        places = {k: list(range(a, b)) for k, a, b in zip(columns, ends, ends[1:])}
        taken = [i for k in dict.fromkeys(fixed) for i in places[k]]
        options = [[i for k in block.columns for i in places[k]] for block in blocks]
        if blocks:  # the lags that were not chosen cost rows, on which a trend would run wild
            chosen = _forward(moments, taken, options, blocks)
            return self._select(j, given, kept + [blocks[k] for k in chosen], [], groups)
        fit = regress(moments.only(np.array([*taken, ends[-2]])), len(taken))
        slopes = dict(zip(taken, fit.slopes[:, 0].tolist()))
        used = [k for k in columns if places[k][0] in slopes]
        effects = {k: np.array([0, *map(slopes.get, places[k])]) for k in used if k in labels}
        if groups is not None:
            effects[groups] = fit.intercepts[:, 0]
        lines = {k: slopes[places[k][0]] for k in used if k not in labels}
        label, timed = series.labels[j], {k: b for k, b in lines.items() if k not in given}
        adjusted = series.add(label, Remainder(j, timed, effects)) if kept else j
        new = series.add(label, Remainder(j, lines, effects)) if given else adjusted
        return Memory(tuple(kept), adjusted, new)

    def _cycle(self, j: int) -> float | None:
        """Give the period of the periodogram's peak, if it is clear by Fisher's (1929) test."""
        clock = self.series.clock
        if not clock.spacing or not 2 * max(SEASONS) <= clock.steps[-1] < 4 * len(clock.steps):
            return None
        counts, sums, _ = self.spread(j, "step").sums
        grid = np.zeros(clock.steps[-1] + 1)
        means, times = sums / counts.clip(1), clock.steps / clock.steps[-1]
        if np.count_nonzero(counts) < 2 * max(SEASONS):
            return None
        trend = np.polynomial.Legendre.fit(times, means, 3, w=np.sqrt(counts))
        grid[clock.steps] = counts * (means - trend(times))
        fine = 16 if len(grid) < 2**17 else 2
        power = np.abs(np.fft.rfft(grid, fine * len(grid))) ** 2
        peak = int(power[2 * fine :].argmax()) + 2 * fine  # slower waves are the trend's
        share, waves = power[peak] / max(power.mean(), 1e-300), len(grid) / 2
        chance = math.log(2 * waves) + (waves - 1) * math.log1p(-min(share / waves, 1 - 1e-12))
        return fine * len(grid) / peak if chance < LEVEL else None


def _forward(
    moments: Moments, taken: list[int], options: list[list[int]], blocks: list[Block]
) -> list[int]:
    """Choose among blocks of features for the last one, by F tests."""
    chosen: list[int] = []
    size, floor = len(moments.scatter), EXACT * moments.scatter.diagonal()
    while options:
        fit = regress(moments.only(np.array([*taken, *range(size)])), len(taken))
        alive = fit.residual.diagonal() > floor
        left = fit.residual * np.outer(alive, alive)
        if not alive[-1]:
            return chosen
        after, rank = np.full(len(options), left[-1, -1]), np.zeros(len(options))
        for k in set(map(len, options)):
            alike = [i for i, own in enumerate(options) if len(own) == k]
            at = np.array([[*options[i], size - 1] for i in alike])
            rest, rank[alike] = eliminate(left[at[:, :, None], at[:, None, :]], k)
            after[alike] = rest[:, 0, 0]
        dof = fit.dof - rank
        room = (rank > 0) & (dof >= max(moments.n * (1 - 2 / ROWS_PER_TERM), 3))
        f = (left[-1, -1] / np.maximum(after, floor[-1]) - 1).clip(0) * dof.clip(1) / rank.clip(1)
        # A long memory wanders, and passes for a trend far more often than an F test says.
        wanders = any(blocks[k].moves for k in chosen)
        levels = [block.level * (3 if wanders and block.name == TREND else 1) for block in blocks]
        margin = np.where(room, f_logsf(f, rank.clip(1), dof.clip(1)) - levels, 0).round(6)
        if margin.min(initial=0) >= 0:
            return chosen
        chosen.append(int(margin.argmin()))
        taken = list(dict.fromkeys([*taken, *options[chosen[-1]]]))
    return chosen
