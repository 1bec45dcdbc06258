"""Tests between series: what is new in the one against what is new in the other.

Each side's past, trend and seasons join the given columns, and the default test runs on those. A
delay is tested alike, with one side moved back, and gets a tenth of the level.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.labels import Lag
from pdgm.reading.units import UNITS
from pdgm.sources.chunk import Chunk
from pdgm.sources.memory import DEPTH, Block, Memories, Memory
from pdgm.sources.series import Series
from pdgm.sources.source import Source
from pdgm.sources.window import Unit
from pdgm.stats.tails import chi2_logsf

MAX_DELAY = 12  # steps, or a tenth of the series if that is less
SHARE = 0.1  # of the level, for all delays together
SHOWN = math.log(0.05)  # a delay that is not significant leaves the same step's figures alone
SCREEN = math.log(0.5)  # a delay that is less clear than this by its correlation is not retested

Runner = Callable[[Source, Hypothesis, Collection[int], bool], Outcome]


class Side(NamedTuple):
    """The columns of x or y as they are tested, and the memory of their parts."""

    columns: tuple[int, ...]
    memories: list[Memory]

    @property
    def blocks(self) -> list[Block]:
        return [block for memory in self.memories for block in memory.blocks]


def timed_tests(
    source: Source, pairs: Sequence[tuple[Hypothesis, Collection[int]]], run: Runner
) -> list[Outcome]:
    """`run` tests a hypothesis without regard to time; its flag asks for clusters."""
    columns = sorted({j for hypothesis, _ in pairs for j in hypothesis.columns})
    memories = Memories(Series(source, columns, DEPTH + MAX_DELAY))
    return [_test(memories, hypothesis, nominal, run) for hypothesis, nominal in pairs]


def _test(
    memories: Memories, hypothesis: Hypothesis, nominal: Collection[int], run: Runner
) -> Outcome:
    series, timed = memories.series, memories.series.timed
    parts = [[k for j in side for k in memories.parts(j, nominal)] for side in hypothesis[:2]]
    if any(memories.is_fixed(side, "unit") for side in parts):  # time tells nothing more of it
        return run(series.with_errors("" if timed.cluster else "unit"), hypothesis, nominal, True)
    common = any(memories.is_fixed(side, "step") for side in parts)
    errors = "" if memories.units == 1 else "step" if common or memories.units < UNITS else "unit"
    if errors == "unit" and timed.cluster:
        errors = ""  # the clusters are the units, or hold several of them
    design = {*timed.time, *(timed.series.columns if timed.series else ())}
    given = [k for j in hypothesis.given if j not in design for k in memories.parts(j, nominal)]
    x, y = (_side(memories, side, nominal, given, not common) for side in hypothesis[:2])

    def given_blocks(tested: Hypothesis, blocks: list[Block], moved: Sequence[int] = ()) -> Outcome:
        made = [j for block in blocks for j in block.columns]
        made = [j for j in dict.fromkeys([*made, *moved]) if j not in tested.columns]
        series.fixed.update(j for j in made if not isinstance(series.recipes[j], Unit))
        tested = tested._replace(given=(*tested.given, *made))
        new = [j for j in tested.columns if j >= series.width and series.variable(j).levels]
        labels = {
            *nominal,
            *(j for j in new if getattr(series.recipes[j], "column", -1) not in scores),
        }
        rows = series.with_errors(errors)
        rows.uneven = any(b.moves for b in blocks) and not (series.is_full and series.clock.spacing)
        outcome = run(rows, tested, labels, bool(errors or timed.cluster))
        names = dict.fromkeys(block.name for block in blocks)
        return outcome._replace(terms=(*names, *outcome.terms), timed=True)

    scores = set(hypothesis.columns) - set(nominal)
    outcome = given_blocks(Hypothesis(x.columns, y.columns, hypothesis.given), x.blocks + y.blocks)
    if any(isinstance(series.labels[j], Lag) for j in hypothesis.x + hypothesis.y):
        return outcome  # the delay is the user's
    price = math.log(2 * _most(memories) / SHARE)
    ((lag, screened),) = _clearest_delays(
        memories, [[[m.new for m in side.memories] for side in (x, y)]]
    )
    if not outcome.informative or screened + price >= min(outcome.log_pvalue / 2, SCREEN):
        return outcome
    early, late = (x, y) if lag > 0 else (y, x)
    back = tuple(series.lag(j, abs(lag)) for j in early.columns)
    behind = [j for block in early.blocks if block.moves for j in block.columns]
    moved = [series.lag(j, abs(lag)) for j in [*behind, *given]]
    sides = (back, late.columns) if lag > 0 else (late.columns, back)
    tested = Hypothesis(*sides, hypothesis.given)
    still = [block for block in early.blocks if not block.moves]
    delayed = given_blocks(tested, late.blocks + still, moved)
    if delayed.informative and delayed.log_pvalue + price < min(outcome.log_pvalue, SHOWN):
        terms = dict.fromkeys([*(block.name for block in x.blocks + y.blocks), *delayed.terms])
        return delayed._replace(log_pvalue=delayed.log_pvalue + price, lag=lag, terms=tuple(terms))
    return outcome


def _side(
    memories: Memories,
    columns: Sequence[int],
    nominal: Collection[int],
    given: Sequence[int],
    shocks: bool,
) -> Side:
    """A number is tested less what time explains, so that its scale is that of what is new."""
    tested, found = [], []
    for j in columns:
        parts = memories.parts(j, nominal)
        found += [memories.of(k, parts, given, shocks) for k in parts]
        tested.append(j if j in nominal or not found[-1].blocks else found[-1].adjusted)
    return Side(tuple(tested), found)


def _most(memories: Memories) -> int:
    return int(min(max(memories.steps // 10, 1), MAX_DELAY))


def delayed_pairs(memories: Memories, new: Mapping[int, list[int]]) -> list[tuple[int, int]]:
    """List the pairs of columns whose new parts may be related with a delay."""
    pairs = list(combinations(new, 2))
    found = _clearest_delays(memories, [[new[a], new[b]] for a, b in pairs]) if pairs else []
    price = math.log(2 * _most(memories) / SHARE)
    return [pair for pair, (_, screened) in zip(pairs, found) if screened + price < SCREEN]


def _clearest_delays(
    memories: Memories, pairs: Sequence[Sequence[list[int]]]
) -> list[tuple[int, float]]:
    """Correlate two sides' columns at every delay, and give the clearest with its log p-value.

    A positive delay has the first side first.
    """
    series, most = memories.series, _most(memories)
    now = sorted({j for pair in pairs for side in pair for j in side})
    before = [series.lag(j, k) for k in range(1, most + 1) for j in now]
    sums = series.sum(partial(_pair_sums, before, now), [*now, *before])
    n, first, second, squares, others, cross = sums.reshape(6, most, len(now), len(now))
    spread = (n * squares - first**2) * (n * others - second**2)
    statistics = n * (n * cross - first * second) ** 2 / np.where(spread > 0, spread, np.inf)
    found = []
    for pair in pairs:
        a, b = (np.searchsorted(now, side) for side in pair)
        both = np.concatenate(
            [statistics[:, i[:, None], k].sum(axis=(1, 2)) for i, k in ((a, b), (b, a))]
        )
        best = int(both.argmax())
        lag = best + 1 if best < most else most - best - 1
        found.append((lag, float(chi2_logsf(both[best], len(a) * len(b)))))
    return found


def _pair_sums(before: Sequence[int], now: Sequence[int], chunk: Chunk) -> np.ndarray:
    """Sum what the correlation of each two columns needs, over the rows that hold both."""
    powers = []
    for columns in before, now:
        values = chunk.matrix(columns)
        held, values = ~np.isnan(values), np.nan_to_num(values)
        powers.append([held * 1.0, values, values * values])
    a, b = powers
    return np.array([a[i].T @ b[k] for i, k in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))])
