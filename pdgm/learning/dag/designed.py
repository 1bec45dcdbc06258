"""DAGs of rows in clusters, in time or from a survey, and DAGs with lags."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.labels import Lag
from pdgm.learning.dag.checked import Searched
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.designed import RETESTED, innovations, retest
from pdgm.learning.retest import FALSE_DISCOVERIES, discoveries
from pdgm.sources import views
from pdgm.sources.memory import DEPTH, Memories
from pdgm.sources.selection import Selection
from pdgm.sources.series import Series
from pdgm.sources.source import Source
from pdgm.sources.views import Lens, View
from pdgm.sources.window import Trend

MAX_LAGGED = 2000  # nodes, the present ones included
STEPS_PER_LAG = 4
ACROSS = 0.01  # the false discovery rate between series, whose tests are still a little too bold
WANDERS = 0.7  # a correlation with its own last step, past which t tests of a series are too bold
SAME_STEP = (
    "The arrows are those within a step, among what is new in it. lags= adds the earlier steps."
)


class Narrowed(Knowledge):
    """Knowledge under which some columns have no parents, and only some pairs may be joined."""

    roots: Collection[int] = ()
    joinable: Collection[tuple[int, int]] | None = None

    @property
    def is_stated(self) -> bool:
        return super().is_stated and not self.roots  # the future is no conflict with the past

    @classmethod
    def of(cls, knowledge: Knowledge, **limits: Any) -> "Narrowed":
        other = cls.__new__(cls)
        vars(other).update(vars(knowledge), **limits)
        return other

    def rules(self, columns: Sequence[int]) -> Rules:
        rules, node = super().rules(columns), {j: v for v, j in enumerate(columns)}
        closed = np.full(rules.toll.shape, self.joinable is not None)
        for a, b in self.joinable or ():
            closed[node[a], node[b]] = closed[node[b], node[a]] = False
        closed[[node[j] for j in self.roots if j in node]] = True
        return rules._replace(toll=np.where(closed & (rules.toll > -np.inf), np.inf, rules.toll))


def by_design(
    source: Source,
    selection: Selection,
    knowledge: Knowledge,
    search: Callable[[Source, Selection, Knowledge], Searched],
) -> tuple[Searched, Knowledge]:
    """Search as if the rows were independent, and again among the arrows that hold up."""
    if source.layout.is_plain:
        return _across_series(search(source, selection, knowledge), source, knowledge), knowledge
    rows = views.plain(innovations(source, selection)[0])
    found = search(rows, selection, knowledge)
    at = found.judge.columns
    claims = {
        (at[a], at[b]): [at[c] for c in own] for b, own in enumerate(found.parents) for a in own
    }
    _, adjusted = retest(source, selection, claims, FALSE_DISCOVERIES, "fdr_bh")
    held = [pair for pair in claims if adjusted[pair] <= FALSE_DISCOVERIES]
    knowledge = Narrowed.of(knowledge, joinable=held)
    return (search(rows, selection, knowledge) if len(held) < len(claims) else found), knowledge


def _across_series(found: Searched, source: Source, knowledge: Knowledge) -> Searched:
    """Keep the arrows between different series that stand out among all such arrows.

    Two series that wander look related by chance, so one that does is tested given a neighbouring
    step too, which leaves only its change (Toda and Yamamoto 1995).
    """
    judge, labels = found.judge, [source.labels[j] for j in found.judge.columns]
    steps = [(x.column, x.steps) if isinstance(x, Lag) else (x, 0) for x in labels]
    if not any(step for _, step in steps):
        return found
    node, toll = {key: v for v, key in enumerate(steps)}, knowledge.rules(judge.columns).toll

    def beside(v: int) -> list[int]:
        name, step = steps[v]
        near = [node[key] for key in ((name, step + 1), (name, step - 1)) if key in node][:1]
        return [u for u in near if judge.linear(v, u, ()).effect > WANDERS]

    claims = [
        (a, b, {*own, *(beside(a) if beside(b) else ())} - {a, b})
        for b, own in enumerate(found.parents)
        for a in own
        if steps[a][0] != steps[b][0] and toll[b, a] > -np.inf
    ]
    tests = judge.retest(claims)
    pvalues = np.exp([test.log_pvalue if test.informative else -np.inf for test in tests])
    series = sum(not step for _, step in steps)
    held = discoveries(pvalues, ACROSS, max((series - 1) * len(steps), 1))
    failed = {claim[:2] for claim, ok in zip(claims, held) if not ok}
    parents = [[a for a in own if (a, b) not in failed] for b, own in enumerate(found.parents)]
    return found._replace(parents=parents)


def with_design(found: Found, source: Source, past: Collection[int]) -> Found:
    """Say that the arrows were retested. A series that follows its own past is no copy of it."""
    if past:
        copies = [
            (a, b)
            for a, b in found.about["copies"]
            if not isinstance(a, Lag) and not isinstance(b, Lag)
        ]
        found = replace(found, about={**found.about, "copies": copies})
    if source.layout.is_plain:
        return found
    notes = [*found.notes, *[SAME_STEP] * bool(source.layout.clock)]
    return replace(found, notes=notes, methods=f"{found.methods} {RETESTED}.")


def lagged(source: Source, selection: Selection, lags: Any) -> tuple[Source, Selection, list[int]]:
    """Add each column's earlier steps, and give their positions. Rows without them are left out.

    Trends, seasons and the units' levels are first taken off the numbers: they would join any two.
    """
    columns = selection.categorical + selection.numeric
    if not isinstance(lags, int | np.integer) or lags < 1:
        raise PdgmValueError(f"lags={lags!r} must be a whole number of steps, such as 2.")
    lags = int(lags)
    if (size := len(columns) * (lags + 1)) > MAX_LAGGED:
        raise LimitError(
            f"lags={lags} makes {size:,} nodes, and the limit is {MAX_LAGGED:,}. Use fewer."
        )
    memories = Memories(series := Series(source, columns, DEPTH + lags))
    if memories.steps <= lags or series.n < STEPS_PER_LAG * (lags + 1):
        raise PdgmValueError(
            f"The {memories.steps:.0f} steps of {source.listing(source.layout.time)} are too few "
            f"for lags={lags}. Use fewer lags."
        )
    traits = {
        j for j in columns if memories.is_fixed(memories.parts(j, selection.categorical), "unit")
    }
    parts = {j: memories.parts(j, ())[0] for j in selection.numeric if j not in traits}
    steady = memories.steady(list(parts.values()))
    stand_ins = {j: steady[k].adjusted for j, k in parts.items() if k in steady}
    steps = range(1, lags + 1)
    past = {
        series.lag(stand_ins.get(j, j), k): j for j in columns if j not in traits for k in steps
    }
    needed = [series.lag(series.add("time", Trend()), k) for k in steps]
    taken = dict.fromkeys(block.name for memory in steady.values() for block in memory.blocks)
    note = f"Taken off {source.listing(stand_ins)} first: {', '.join(taken)}."
    selection = selection._replace(
        columns=(*selection.columns, *past),
        categorical=(
            *selection.categorical,
            *(k for k, j in past.items() if j in selection.categorical),
        ),
        numeric=(*selection.numeric, *(k for k, j in past.items() if j in selection.numeric)),
        notes=(*selection.notes, *[note] * bool(taken)),
    )
    # The units of a panel are alike once their levels are off, but a trait's rows are not new ones.
    designed = bool(traits or (series.layout.cluster and memories.units == 1))
    return View(series, Lens(designed, stand_ins, needed=needed)), selection, list(past)


def with_past(knowledge: Knowledge, past: Sequence[int]) -> Knowledge:
    """Put the earlier steps in a tier before all others, and give them no parents."""
    tier = knowledge.tier or dict.fromkeys(knowledge.columns, 0)
    return Narrowed.of(knowledge, roots=past, tier=tier | dict.fromkeys(past, -1))
