"""The one table of an independence graph: a test of each pair, given a Markov blanket."""

from collections.abc import Hashable, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.graphs import Evidence, Graph
from pdgm.graphs.evidence import triangle
from pdgm.independence.batch import Tests
from pdgm.independence.outcome import Outcome
from pdgm.learning.retest import Claim, Judge
from pdgm.learning.signs import about_edges
from pdgm.sources.selection import Selection
from pdgm.stats.gram import Relations
from pdgm.stats.multiplicity import adjust
from pdgm.threads import progress

Blankets = Sequence[Set[int]]
Pair = tuple[int, int]  # the lower node first


class Screen(NamedTuple):
    """Each pair's linear test on the blocks, in the order of `np.triu_indices`."""

    relations: Relations
    effect: np.ndarray
    signed: np.ndarray

    def tests(self) -> Tests:
        f, dof, residual_dof, log_pvalue = self.relations.tests()
        t, informative = self.signed & (dof == 1), ~np.isnan(log_pvalue)
        return Tests(
            statistic=np.where(t, np.sign(self.effect) * np.sqrt(f), f),
            dof=np.where(t, residual_dof, dof),
            pvalue=np.exp(log_pvalue),
            log_pvalue=log_pvalue,
            effect=self.effect.copy(),
            n=self.relations.n.copy(),
            informative=informative,
            signed=self.signed.copy(),
            method=np.full(len(f), "screen", object),
        )


class Pairs:
    """Tests of each pair given the simpler of its ends' blankets, either of which separates it."""

    def __init__(self, judge: Judge, blankets: Blankets) -> None:
        self.judge, self.blankets, p = judge, blankets, len(blankets)
        self.x, self.y = np.triu_indices(p, 1)
        self.retested: dict[int, Outcome] = {}
        sizes = judge.gram.sizes
        self.cost = np.array([sizes[[*members]].sum() for members in blankets])

    def given(self, a: int, b: int) -> set[int]:
        end = min((a, b), key=lambda v: (self.cost[v], v))
        return {*self.blankets[end]} - {a, b}

    def claim(self, place: int) -> Claim:
        a, b = int(self.x[place]), int(self.y[place])
        return a, b, self.given(a, b)

    def place(self, a: int, b: int) -> int:
        return int(triangle(np.array(a), np.array(b), len(self.blankets)))

    def screen(self) -> Screen:
        gram, x, y = self.judge.gram, self.x, self.y
        found = Relations(*np.empty((len(Relations._fields), len(x))))
        nodes = np.arange(len(self.blankets))
        for v in progress(nodes.tolist(), "Pairs"):
            others = np.flatnonzero(
                (self.cost > self.cost[v]) | (self.cost == self.cost[v]) & (nodes > v)
            )
            if len(others):
                own, places = (
                    gram.relations(v, sorted(self.blankets[v] - {v})),
                    triangle(np.array(v), others, len(nodes)),
                )
                for whole, part in zip(found, own):
                    whole[places] = part[others]
        first = self.cost[x] <= self.cost[y]
        return Screen(
            found,
            *self.judge.effects(found, np.where(first, x, y), np.where(first, y, x), edge=False),
        )

    def retest(self, places: Sequence[int], exactly: bool = False) -> list[Outcome]:
        outcomes = self.judge.test(map(self.claim, places), exactly)
        self.retested.update(zip(places, outcomes))
        return outcomes


def combined(screen: Screen, retested: Mapping[int, Outcome]) -> Tests:
    """Give each pair's default test where one ran, and else the screen's."""
    tests = screen.tests()
    for whole, part in zip(tests, Tests.of([*retested.values()])):
        whole[[*retested]] = part
    return tests


def report(
    selection: Selection,
    pairs: Pairs,
    screen: Screen,
    edges: Mapping[Pair, tuple[float, bool]],
    correction: str | None = "fdr_bh",
    notes: Sequence[str] = (),
    **evidence: Any,
) -> Graph:
    """Put the labels back. `edges` holds each edge's effect, and whether that has a sign."""
    judge, source = pairs.judge, pairs.judge.source
    names = [source.labels[j] for j in judge.columns]
    nodes = [source.labels[j] for j in selection.columns]
    position = {label: k for k, label in enumerate(nodes)}
    effects, strengths = dict[Any, float](), dict[Any, float]()
    for (x, y), (effect, signed) in sorted(
        (sorted(position[names[v]] for v in e), edges[e]) for e in edges
    ):
        (effects if signed else strengths)[nodes[x], nodes[y]] = effect
    shown = {pairs.place(*edge): effect for edge, (effect, _) in edges.items()}
    order = np.array([position[name] for name in names], int)
    found = Evidence(
        n=evidence.pop("n", source.n),
        notes=(*selection.notes, *notes),
        table=partial(_table, nodes, order, screen, pairs.retested, shown, correction),
        effects=effects,
        strengths=strengths,
        explained=dict.fromkeys(nodes, 0.0) | dict(zip(names, _explained(judge, edges))),
        **about_edges(judge, edges),
        **evidence,
    )
    return Graph([*effects, *strengths], nodes, evidence=found)


def _explained(judge: Judge, edges: Mapping[Pair, Any]) -> list[float]:
    """Give each node's adjusted R² on its neighbours; for a label, the mean over its contrasts."""
    gram, near = judge.gram, [list[int]() for _ in judge.columns]
    for a, b in edges:
        near[a].append(b)
        near[b].append(a)
    labels = [j in judge.blocks.nominal for j in judge.columns]
    return [gram.explained(v, own, whole=labels[v]) if own else 0.0 for v, own in enumerate(near)]


def _table(
    nodes: list[Hashable],
    order: np.ndarray,
    screen: Screen,
    retested: Mapping[int, Outcome],
    effects: Mapping[int, float],
    correction: str | None,
) -> pd.DataFrame:
    tests, edge = combined(screen, retested), np.zeros(len(screen.effect), bool)
    edge[[*effects]], tests.effect[[*effects]] = True, [*effects.values()]
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    x, y = np.minimum(first, second), np.maximum(first, second)
    labels = pd.Index(nodes, tupleize_cols=False)
    columns = tests.columns(adjust(tests.pvalue, tests.informative, correction))
    table = pd.DataFrame({"x": labels[x], "y": labels[y], "edge": edge} | columns)
    return table.take(np.lexsort([y, x])).reset_index(drop=True)
