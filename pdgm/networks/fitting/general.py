"""Choose the nodes' forms on the pilot, and estimate them on all rows.

Gaps are filled by draws from the network so far, and the network is fitted again (stochastic EM).
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from pdgm.networks.fitting import forms
from pdgm.networks.fitting.columns import Column
from pdgm.networks.fitting.forms import FEWEST, NodeFitter, Wishes
from pdgm.networks.fitting.ordered import OrderedFit
from pdgm.networks.fitting.pilot import Pilot, numbered
from pdgm.networks.fitting.reader import Rows
from pdgm.networks.model import Model, gaps_in
from pdgm.networks.parameters import Family
from pdgm.networks.rows.luck import Luck, row_keys, scrambled
from pdgm.networks.rows.unknowns import Unknowns
from pdgm.sources import pilot
from pdgm.sources.chunk import add
from pdgm.threads import in_parallel, progress

ROUGH = 4_000  # rows for a first fit, which only fills the gaps
FILLED = 2_000  # rows with gaps that are completed: if there are fewer, each is so up to 5 times
LEFT = 0.02  # of the first network's error, when the rounds of filling end
MAX_ROUNDS = 12
REFITS = 100  # of single nodes, past which a wide network takes only two rounds
SPARED = 0.15  # of its rows, that a node which only predicts may lose to gaps
PASSES = 2  # of Newton's method on all rows, where the pilot is only some of them


class General:
    """The fit of all `families`, whose forms are chosen.

    A row is `used` for a node if it holds the node or a descendant: no other tells about it. `lost`
    is the share of those rows with a gap in the node's family.
    """

    def __init__(self, rows: Pilot, families: Sequence[Family], wishes: Wishes) -> None:
        self.pilot, self.wishes = rows, wishes
        self.families = {family.node: family for family in families}
        self.members = {f.node: [rows.number[v] for v in f.members] for f in families}
        self.columns = rows.columns(rows.values, rows.mass)
        held = {column.label: column.held for column in self.columns}
        self.lacking = ~np.all([*held.values()], axis=0)
        self.has_gaps, self.used = bool(self.lacking.any()), dict(held)
        order = TopologicalSorter({f.node: f.members[:-1] for f in families}).static_order()
        for node in reversed([*order]):
            for parent in self.families[node].members[:-1]:
                self.used[parent] = self.used[parent] | self.used[node]
        self.whole = {f.node: np.all([held[v] for v in f.members], axis=0) for f in families}
        self.lost = {
            node: rows.mass @ (used & ~self.whole[node]) / max(rows.mass @ used, 1e-9)
            for node, used in self.used.items()
        }
        self.filled = [v for v in self.families if self.lost[v] > SPARED * wishes.predictive]
        self.constant = [c.label for c in self.columns if not (c.levels or c.varies)]
        self.fits: dict[Hashable, NodeFitter] = {}

    @property
    def is_hopeless(self) -> bool:
        """Whether the rows are too few for any shape, or an arrow meets a column without values."""
        joined = {v for f in self.families.values() if f.members[1:] for v in f.members}
        empty = [column.label for column in self.columns if len(column.seen) < 3]
        few = self.pilot.mass.sum() < FEWEST or len(self.constant) == len(self.columns)
        return few or not joined.isdisjoint(self.constant + empty)

    @property
    def textbook(self) -> list[Hashable]:
        """The nodes whose form is the textbook's."""
        return [
            node
            for node, family in self.families.items()
            if node in self.constant or forms.is_textbook(self.fits[node], family, self.wishes)
        ]

    def choose(self) -> None:
        """Choose the forms, from the rows that hold each family if they are enough."""
        self._each(self._first, [node for node in self.families if node not in self.constant])

    def fill(self) -> None:
        """Fill the gaps and fit again, until little is left of the first network."""
        if not (nodes := [node for node in self.filled if node in self.fits]):
            return
        mass, lost = self.pilot.mass, max(self.lost.values()) / 2
        for column in self.columns:
            lost = max(lost, 1 - column.weights.sum() / max(mass @ self.used[column.label], 1e-9))
        rounds = math.ceil(math.log(LEFT) / math.log(min(lost, 0.99))) - 1 - (not self.pilot.whole)
        rounds = min(max(rounds, 1), MAX_ROUNDS, max(REFITS // len(self.fits), 2))
        lacking = np.any([self.used[node] & ~self.whole[node] for node in nodes], axis=0)
        times = np.where(lacking, np.clip(FILLED // lacking.sum(), 1, 5), 1)
        copies = np.arange(len(mass)).repeat(times)
        values, mass = {j: x[copies] for j, x in self.pilot.values.items()}, (mass / times)[copies]
        for turn in progress(range(rounds), "Filling gaps"):
            keys = scrambled(np.arange(len(mass), dtype=np.uint64) + np.uint64(turn << 40))
            done = _completed(self._model(), self.pilot.labels, values, Luck(keys))
            again = self._again if turn not in (0, 4) else self._afresh
            self._each(partial(again, self.pilot.columns(done, mass, copies)), nodes)

    def finish(self, total: Callable, nodes: Collection[Hashable]) -> tuple[dict, float, float]:
        """Give these nodes' fits, the rows that hold any value, and those that hold all.

        `total(function)` adds function(rows, counts) over the table.
        """
        fits, mass = {node: self.fits[node] for node in nodes}, self.pilot.mass
        n, whole = mass.sum(), mass @ ~self.lacking
        for _ in range(0 if self.pilot.whole else 1 if self.filled else PASSES):
            model = self._model() if self.filled else None
            n, whole, sums = total(partial(_gather, self.pilot.labels, model, self.members, fits))
            for node, fit in fits.items():
                fit.improve(sums[node])
        found = {}
        for node, fit in fits.items():
            rows = n * np.average(
                (self.used if node in self.filled else self.whole)[node], weights=mass
            )
            share = max(1 - self.lost[node], min(2 / rows, 1)) if node in self.filled else 1.0
            found[node] = forms.finish(fit, self.families[node], self.wishes, float(rows), share)
        return found, float(n), float(whole)

    def loglik(self, model: Model, n: float) -> float:
        """Estimate the log-likelihood of the observed cells, on the linear scale."""
        mass, step = self.pilot.mass, -(-len(self.pilot.mass) // ROUGH)
        columns = zip(self.pilot.labels, self.pilot.values.values())
        values = {model.position[v]: x[::step] for v, x in columns if v in model.position}
        each = Unknowns(model, values).loglik(12, 16)[0]
        return n * float(np.average(each.clip(-1e3), weights=mass[::step]))

    def _each(self, function: Callable[[Hashable], NodeFitter], nodes: list[Hashable]) -> None:
        def fit(node: Hashable) -> NodeFitter:
            found = function(node)
            if isinstance(found, OrderedFit):
                found.match_means()
            found.forget()
            return found

        self.fits |= zip(nodes, in_parallel(fit, nodes, "Fitting"))

    def _first(self, node: Hashable) -> NodeFitter:
        """Where too few rows hold a family, take the parents' gaps from other rows at random."""
        own, rows = self.columns[self.members[node][-1]], np.flatnonzero(self.whole[node])
        if node in self.filled:
            few = len(rows) < max(len(own.seen) / 4, FEWEST * len(self.members[node]))
            rows = np.flatnonzero(own.held) if few else rows
            rows = rows[:: -(-len(rows) // ROUGH)]
        varies = len(rows) and np.ptp(own.values[rows])
        return self._afresh(self.columns, node, rows if varies else np.flatnonzero(own.held))

    def _afresh(self, columns: Sequence[Column], node: Hashable, rows: Any = None) -> NodeFitter:
        family, values = self._family(columns, node, rows)
        bell = forms.may_be_bell(self.columns[self.members[node][-1]])
        return forms.choose(self.families[node], family, values, bell, self.wishes)

    def _again(self, columns: Sequence[Column], node: Hashable) -> NodeFitter:
        fit, (family, values) = self.fits[node], self._family(columns, node)
        if isinstance(fit, OrderedFit) and not fit.rigid:
            fit.column = family[-1]
        fit.look_at(values, family[-1].mass)
        fit.refit(2)
        return fit

    def _family(self, columns: Sequence[Column], node: Hashable, rows: Any = None) -> tuple:
        """Give a family's columns, and its values in some rows, or in all that hold the node."""
        *parents, own = (columns[j] for j in self.members[node])
        rows, values = np.flatnonzero(own.held) if rows is None else rows, {}
        for column in (*parents, own):
            values[column.number] = x = column.values[rows]
            if (gaps := ~column.held[rows]).any():
                x[gaps] = np.random.default_rng(column.number).choice(column.seen, gaps.sum())
        if len(rows) < len(own.mass):
            own = replace(
                own, values=values[own.number], mass=own.mass[rows], cases=own.cases[rows]
            )
        return [*parents, own], values

    def _model(self) -> Model:
        """Give the network so far, on the linear scale."""
        locals_ = {node: forms.draft(fit, self.families[node]) for node, fit in self.fits.items()}
        return Model(locals_, {}, {}, {})


def _completed(
    model: Model, labels: Sequence[Hashable], values: Mapping[int, np.ndarray], luck: Luck
) -> dict[int, np.ndarray]:
    places = {j: model.position[label] for j, label in enumerate(labels) if label in model.position}
    done = Unknowns(model, {v: values[j] for j, v in places.items()}).completed(luck, 4, 1)
    return {**values, **{j: done[v] for j, v in places.items()}}


def _gather(
    labels: list,
    model: Model | None,
    members: Mapping[Hashable, Sequence[int]],
    fits: Mapping[Hashable, NodeFitter],
    rows: Rows,
    counts: np.ndarray,
) -> tuple[float, float, dict]:
    """Sum what each fit needs, over rows that the model completes, or else that hold its family."""
    values, mass, _ = numbered(labels, rows, counts)
    whole = mass @ ~np.any([gaps_in(x) for x in values.values()], axis=0)
    if model is not None and len(mass):
        values = _completed(model, labels, values, Luck(row_keys(values.values())))
    sums = {}
    for node, fit in fits.items():
        held = ~np.any([gaps_in(values[j]) for j in members[node]], axis=0)
        parts = np.array_split(np.flatnonzero(held), 1 + len(held) // pilot.ROWS)
        each = (
            fit.gather({j: values[j][part] for j in members[node]}, mass[part]) for part in parts
        )
        sums[node] = reduce(add, each)
    return mass.sum(), whole, sums
