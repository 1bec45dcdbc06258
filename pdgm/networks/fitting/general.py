"""Choose the nodes' forms on the pilot, and estimate them on all rows.

Gaps are filled by draws from the network so far, and the network is fitted again (stochastic EM).
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pdgm.networks.fitting import forms
from pdgm.networks.fitting.columns import Column
from pdgm.networks.fitting.forms import NodeFitter, Wishes
from pdgm.networks.fitting.ordered import OrderedFit
from pdgm.networks.fitting.reader import Reader, Rows
from pdgm.networks.model import Model, gaps_in
from pdgm.networks.parameters import Family
from pdgm.networks.rows.unknowns import Luck, Unknowns, scrambled
from pdgm.reading.schema import Kind
from pdgm.sources import pilot
from pdgm.sources.chunk import add
from pdgm.sources.source import Source
from pdgm.threads import in_parallel, progress

FEWEST = 10  # values of a number, below which no shape can be told from a bell
ROUGH = 4_000  # rows for the first network, which only fills the gaps
FILLED = 2_000  # rows with gaps that are completed: if there are fewer, each is so up to 5 times
LEFT = 0.02  # of the first network's error, when the rounds of filling end
MAX_ROUNDS = 12
PASSES = 2  # of Newton's method on all rows, where the pilot is only some of them


class Pilot:
    """The pilot's rows by the nodes' numbers, in an order that only their values decide."""

    def __init__(self, source: Source, reader: Reader) -> None:
        self.labels = sorted(reader.columns, key=str)
        self.number = {label: j for j, label in enumerate(self.labels)}
        self.variables = [source.variable(reader.columns[label]) for label in self.labels]
        self.numeric = reader.numeric
        rows, counts = reader.rows(pilot.pilot(source, list(reader.columns.values())))
        self.whole = bool(counts.sum() == source.n <= pilot.ROWS)
        values, mass = self.numbered(rows, counts * min(pilot.ROWS / max(counts.sum(), 1), 1))
        order = np.lexsort([mass, *values.values()])
        self.values, self.mass = {j: x[order] for j, x in values.items()}, mass[order]

    def numbered(self, rows: Rows, counts: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """Leave out empty rows, and repeat those with a count, so that each gets its own draws."""
        held = ~np.all([gaps_in(x) for x in rows.values()], axis=0)
        times = np.ceil(counts * min(2 * pilot.ROWS / max(counts.sum(), 1), 1)).astype(int) * held
        kept = slice(None) if (times == 1).all() else np.arange(len(times)).repeat(times)
        values = {j: rows[label][kept] for j, label in enumerate(self.labels)}
        return values, (counts / np.maximum(times, 1))[kept]

    def columns(self, values: Mapping[int, np.ndarray], mass: np.ndarray) -> list[Column]:
        found = []
        for j, (label, read) in enumerate(zip(self.labels, self.variables)):
            levels = () if label in self.numeric else read.levels
            ordered = read.kind is Kind.ORDINAL and not read.numbers
            closed = bool(read.levels) and read.kind is not Kind.NUMERIC
            found.append(Column(j, label, values[j], mass, mass, levels, ordered, closed))
        return found


def is_shapeless(column: Column) -> bool:
    """Say whether a column has too few values for any form but the textbook's."""
    return len(column.seen) < FEWEST or bool(np.ptp(column.seen) == 0)


class General:
    """The fit of all `families`, whose forms are chosen. `lacking` marks the pilot's gaps."""

    def __init__(self, rows: Pilot, families: Sequence[Family], wishes: Wishes) -> None:
        self.pilot, self.wishes = rows, wishes
        self.families = {family.node: family for family in families}
        self.members = {f.node: [rows.number[v] for v in f.members] for f in families}
        self.columns = rows.columns(rows.values, rows.mass)
        self.lacking = {
            node: ~np.all([self.columns[j].held for j in members], axis=0)
            for node, members in self.members.items()
        }
        self.has_gaps = any(lacking.any() for lacking in self.lacking.values())
        self.bells = {c.label for c in self.columns if not c.levels and _is_bell(c)}
        self.shapeless = {
            node
            for node, members in self.members.items()
            if not self.families[node].levels and is_shapeless(self.columns[members[-1]])
        }
        self.fits: dict[Hashable, NodeFitter] = {}

    @property
    def is_hopeless(self) -> bool:
        """Whether a column that has arrows, or every column, has too few values for a shape."""
        joined = {j for members in self.members.values() if members[1:] for j in members}
        few = [c for c in self.columns if (len(c.seen) < FEWEST if c.levels else is_shapeless(c))]
        return len(few) == len(self.columns) or any(c.number in joined for c in few)

    def choose(self) -> None:
        """Choose the forms: with gaps, from the rows that hold each family if they are enough."""
        self.rough = self.has_gaps and len(self.pilot.mass) > ROUGH
        self._each(self._first if self.has_gaps else partial(self._choose, self.columns))

    @property
    def textbook(self) -> list[Hashable]:
        """The nodes whose form is the textbook's."""
        return [
            node
            for node, family in self.families.items()
            if node in self.shapeless or forms.is_textbook(self.fits[node], family, self.wishes)
        ]

    def fill(self) -> None:
        """Fill the gaps and fit again, until little is left of the first network."""
        mass = self.pilot.mass
        lost = max(np.average(~column.held, weights=mass) for column in self.columns)
        lost = max(lost, max(np.average(x, weights=mass) for x in self.lacking.values()) / 2)
        rounds = min(math.ceil(math.log(LEFT) / math.log(min(lost, 0.99))), MAX_ROUNDS) - 1
        rounds = max(rounds - (not self.pilot.whole), 1)
        lacking = np.any([*self.lacking.values()], axis=0)
        times = np.where(lacking, np.clip(FILLED // lacking.sum(), 1, 5), 1)
        copies = np.arange(len(mass)).repeat(times)
        values, mass = {j: x[copies] for j, x in self.pilot.values.items()}, (mass / times)[copies]
        for turn in progress(range(rounds), "Filling gaps"):
            keys = scrambled(np.arange(len(mass), dtype=np.uint64) + np.uint64(turn << 40))
            done = _completed(self._model(), self.pilot.labels, values, Luck(keys))
            columns = self.pilot.columns(done, mass)
            self._each(partial(self._choose if turn in (0, 4) else self._refit, columns))

    def finish(self, total: Callable, nodes: Collection[Hashable]) -> tuple[dict, float, float]:
        """Give these nodes' fits, the rows that hold any value, and those that hold all.

        `total(function)` adds function(rows, counts) over the table.
        """
        fits = {node: self.fits[node] for node in nodes}
        mass, labels = self.pilot.mass, self.pilot.labels
        n, whole = mass.sum(), mass @ ~np.any([*self.lacking.values()], axis=0)
        for _ in range(0 if self.pilot.whole else 1 if self.has_gaps else PASSES):
            model = self._model() if self.has_gaps else None
            n, whole, sums = total(
                partial(_gather, self.pilot.numbered, labels, model, self.members, fits)
            )
            for node, fit in fits.items():
                fit.improve(sums[node])
        found = {}
        for node, fit in fits.items():
            share = max(1 - np.average(self.lacking[node], weights=mass), 2 / n)
            found[node] = forms.finish(
                fit, self.families[node], self.wishes, float(n), min(share, 1)
            )
        return found, float(n), float(whole)

    def loglik(self, model: Model, n: float) -> float:
        """Estimate the log-likelihood of the observed cells, on the linear scale."""
        mass, step = self.pilot.mass, -(-len(self.pilot.mass) // ROUGH)
        values = {
            model.position[v]: x[::step]
            for v, x in zip(self.pilot.labels, self.pilot.values.values())
            if v in model.position
        }
        each = Unknowns(model, values).loglik(12, 32)[0]
        return n * float(np.average(each.clip(-1e3), weights=mass[::step]))

    def _each(self, function: Callable[[Hashable], NodeFitter]) -> None:
        def fit(node: Hashable) -> NodeFitter:
            found = function(node)
            if isinstance(found, OrderedFit):
                found.match_means()
            found.forget()
            return found

        nodes = [node for node in self.families if node not in self.shapeless]
        self.fits = dict(zip(nodes, in_parallel(fit, nodes, "Fitting")))

    def _choose(self, columns: Sequence[Column], node: Hashable, values: Any = None) -> NodeFitter:
        own = [columns[j] for j in self.members[node]]
        values = values or {column.number: column.values for column in own}
        return forms.choose(self.families[node], own, values, node in self.bells, self.wishes)

    def _refit(self, columns: Sequence[Column], node: Hashable) -> NodeFitter:
        fit, own = self.fits[node], [columns[j] for j in self.members[node]]
        if not isinstance(fit, forms.TableFit) and not getattr(fit, "rigid", False):
            fit.column = own[-1]
        fit.look_at({column.number: column.values for column in own}, own[-1].mass)
        fit.refit(2)
        return fit

    def _first(self, node: Hashable) -> NodeFitter:
        """Where too few rows hold a family, take the parents' gaps from other rows at random."""
        own = self.columns[self.members[node][-1]]
        rows = np.flatnonzero(~self.lacking[node])
        if (
            len(rows) < max(len(own.seen) / 4, FEWEST * len(self.members[node]))
            or np.ptp(own.values[rows]) == 0
        ):
            rows = np.flatnonzero(own.held)
        if len(thinned := rows[:: -(-len(rows) // ROUGH)]) and np.ptp(own.values[thinned]):
            rows = thinned
        values = {}
        for column in (self.columns[j] for j in self.members[node]):
            values[column.number] = x = column.values[rows]
            gaps = ~column.held[rows]
            x[gaps] = np.random.default_rng(column.number).choice(column.seen, gaps.sum())
        mass = own.mass[rows]
        child = replace(own, values=values[own.number], mass=mass, cases=mass)
        return self._choose([child if c is own else c for c in self.columns], node, values)

    def _model(self) -> Model:
        """Give the network so far, on the linear scale."""
        locals_ = {}
        wishes = replace(self.wishes, predictive=True, plain=())
        for node, fit in self.fits.items():
            family = replace(self.families[node], logged=False)
            shrunk = isinstance(fit, forms.TableFit) and forms.table(family, fit.counts, wishes)
            locals_[node] = (shrunk or forms.finish(fit, family, self.wishes, 1, 1)).local
        return Model(locals_, {}, {}, {})


def _is_bell(column: Column) -> bool:
    return not is_shapeless(column) and forms.may_be_bell(column)


def _completed(
    model: Model, labels: Sequence[Hashable], values: Mapping[int, np.ndarray], luck: Luck
) -> dict[int, np.ndarray]:
    places = {j: model.position[label] for j, label in enumerate(labels) if label in model.position}
    done = Unknowns(model, {v: values[j] for j, v in places.items()}).completed(luck, 4, 1)
    return {**values, **{j: done[v] for j, v in places.items()}}


def _gather(
    numbered: Callable,
    labels: Sequence[Hashable],
    model: Model | None,
    members: Mapping[Hashable, Sequence[int]],
    fits: Mapping[Hashable, NodeFitter],
    rows: Rows,
    counts: np.ndarray,
) -> tuple[float, float, dict]:
    """Sum what each fit needs, over rows that the model completes, or else that hold its family."""
    values, mass = numbered(rows, counts)
    whole = mass @ ~np.any([gaps_in(x) for x in values.values()], axis=0)
    if model is not None and len(mass):
        values = _completed(model, labels, values, Luck(_keys(values)))
    sums = {}
    for node, fit in fits.items():
        held = ~np.any([gaps_in(values[j]) for j in members[node]], axis=0)
        parts = np.array_split(np.flatnonzero(held), 1 + len(held) // pilot.ROWS)
        each = (
            fit.gather({j: values[j][part] for j in members[node]}, mass[part]) for part in parts
        )
        sums[node] = reduce(add, each)
    return mass.sum(), whole, sums


def _keys(values: Mapping[int, np.ndarray]) -> np.ndarray:
    """Hash each row's values, and its number among the rows that are equal to it."""
    keys: Any = np.uint64(1)
    for x in values.values():
        keys = scrambled(keys ^ np.nan_to_num(x + 0.0, nan=np.inf).astype(float).view(np.uint64))
    order = keys.argsort()
    keys[order] += (np.arange(len(keys)) - keys[order].searchsorted(keys[order])).astype(np.uint64)
    return scrambled(keys)
