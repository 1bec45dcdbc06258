"""Effects where a search chose the arrows: it may have left some open, and dropped weak ones."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.display.estimate import Estimate
from pdgm.errors import PdgmValueError
from pdgm.graphs.adjustment import possible_adjustments
from pdgm.networks import linear
from pdgm.networks.inference import queries
from pdgm.networks.inference.effects import Question
from pdgm.networks.inference.interventions import (
    check_causal,
    held_at,
    open_edges,
    rebuilt,
    unsettled,
)
from pdgm.networks.local import Gaussian, LogNormal, Table
from pdgm.networks.model import Lookup, Regression

DRAWN = 2**15  # rows that stand for the network in a regression
CLASH = 3.5  # standard errors between the network's regression and that of the rows
WIDENED = "The interval allows for arrows that the search may have dropped."


def effect(network: Any, cause: Hashable, on: Any, between: Any, given: Any) -> Estimate:
    """Give the total effect, or its range over the directions that the fit's graph leaves open."""
    check_causal(network, "effect")
    question = Question(network._model, cause, on, between, given)
    values, method = _over_directions(network, question)
    if values and not math.isclose(min(values), max(values), rel_tol=1e-9, abs_tol=1e-300):
        edges = open_edges(network, [cause]) or list(network._open)
        what, bounds, notes = (
            question.what,
            (min(values), max(values)),
            (unsettled(network, edges, [cause]),),
        )
        method = f"Range over the DAGs that the data cannot tell apart, {method}"
        return Estimate(math.nan, math.nan, what=what, method=method, bounds=bounds, notes=notes)
    found = question.answer(network)
    if network.fit and network.fit.arrows == "learned":
        found = _checked(network, question, found)
    return replace(found, bounds=(found.value, found.value))


def _over_directions(network: Any, question: Question) -> tuple[list[float], str]:
    """Give the effect under each way in which the open edges can matter, and say how."""
    cause, model = question.cause, network._model
    edges, pdag = open_edges(network, [cause]), network.fit and network.fit.pdag
    weak = bool(pdag) and len(pdag.open_edges) > len(pdag.undirected_edges)
    if not (edges or weak):
        return [], ""
    if not pdag:
        raise PdgmValueError(unsettled(network, edges, [cause]))
    tables = all(isinstance(node, Lookup) for node in model.nodes)
    normal = all(isinstance(x, Regression) and not x.spreads for x in model.nodes)
    if (tables or normal) and not weak and question.given is None:
        others = _equivalents(network, cause, tables)
        return [question.answer(other).value for other in others], "without sampling error"
    cases = [case for on in question.outcomes for case in possible_adjustments(pdag, cause, on)]
    if len(cases) == len(question.outcomes) and not any(case.reverse for case in cases):
        return [], ""
    lines = _Lines(network, question, question.given)
    values = [0.0 if case.reverse else lines.adjusted(case.columns) for case in cases]
    return values, "by linear adjustment and without sampling error"


class _Lines:
    """The regressions of a question's outcome on its cause, in rows that the network draws."""

    def __init__(self, network: Any, question: Question, given: Any = None) -> None:
        self.model = model = network._model
        self.x, self.ys = model.index(question.cause), list(map(model.index, question.outcomes))
        drawn = queries.draw(model, DRAWN, given, np.random.default_rng(0))[0]
        self.drawn, self.outcome = drawn, question.outcome(model)[0]
        self.ends = [
            held_at(model, {question.cause: x})[question.cause] for x in question.between or ()
        ]

    def contrast(self, logs: bool) -> np.ndarray:
        """Weigh the cause's features."""
        if not self.ends:
            return np.ones(1)
        field = "probabilities" if self.model.sizes[self.x] else "intercept" if logs else "value"
        return np.atleast_1d(getattr(self.ends[1], field) - getattr(self.ends[0], field))

    def adjusted(self, columns: Iterable[Hashable]) -> float:
        """Give the effect in its own units, adjusted for some nodes."""
        model, nodes = self.model, [self.x, *map(self.model.index, columns)]
        own = [self.drawn[v] for v in nodes] + [self.outcome(self.drawn) * 1.0]
        sizes = [model.sizes[v] for v in nodes] + [0]
        own[0] = own[0] if sizes[0] else model.column(self.x, own[0])
        found, owner = _covariance(own, sizes), linear.owners(sizes)
        cause, last = np.zeros(len(owner)), owner == len(nodes)
        cause[owner == 0] = self.contrast(logs=False)
        return found.slope(cause, last * 1.0, ~last, DRAWN)[0]


def _covariance(columns: list[np.ndarray], sizes: list[int]) -> linear.Covariance:
    centred = [x if size else x - x.mean() for x, size in zip(columns, sizes)]
    return linear.covariance(linear.sums(centred, sizes, np.ones(DRAWN)), sizes)


def _checked(network: Any, question: Question, found: Estimate) -> Estimate:
    """Widen the interval until it holds the regression on all that the cause cannot move.

    That regression takes no arrow for absent, so the search cannot have biased it.
    """
    model, cause, rows = network._model, question.cause, network.fit.covariance
    call = f"df.gm.effect({cause!r}, {question.outcomes[0]!r}, adjust=[...])"
    below = set(network.dag.descendants(cause))
    if below.isdisjoint(question.outcomes):
        if all(cause in network.dag.descendants(on) for on in question.outcomes):
            return found  # the arrows run the other way
        raise PdgmValueError(
            f"The search kept no path from {cause!r} to {question.outcomes[0]!r}, which does not "
            f"show that the effect is 0. Estimate it from the rows, with {call}."
        )
    if rows is None:
        raise PdgmValueError(
            f"No interval holds after a search over so many levels and columns. Use {call}."
        )
    lines, sizes = _Lines(network, question), [model.sizes[v] for v in model.listed]
    owner = np.take(model.listed, linear.owners(sizes))
    y = next(v for v in lines.ys if model.labels[v] in below)
    contrast, outcome, direct = np.zeros(len(owner)), (owner == y) * 1.0, lines.ys == [y]
    contrast[owner == lines.x] = lines.contrast(logs=True)
    if model.sizes[y]:
        each = (lines.outcome(lines.drawn), lines.drawn[y])
        outcome[owner == y] = np.bincount(each[1], each[0], model.sizes[y]) / np.maximum(
            np.bincount(each[1], None, model.sizes[y]), 1
        )
    else:
        direct = direct and question.event is None and not model.logged[y]
    held = ~np.isin(owner, list(map(model.index, below)))
    n = min(rows.rows[model.listed.index(v)] for v in (lines.x, y))
    seen, error = rows.slope(contrast, outcome, held, n)
    drawn = _covariance([lines.drawn[v] for v in model.listed], sizes)
    implied, noise = drawn.slope(contrast, outcome, held, DRAWN)
    if abs(seen - implied) > CLASH * math.hypot(error, noise):
        raise PdgmValueError(
            f"The rows clash with the learned arrows about the effect of {cause!r}: the search "
            f"has dropped some that matter. Estimate it from the rows, with {call}."
        )
    if direct and (lines.ends or not model.logged[lines.x]):
        unit = 1.0
    else:
        unit = abs(found.value) / max(abs(implied), error, 1e-300)
    se = unit * math.sqrt(error**2 + max((seen - implied) ** 2 - noise**2, 0))
    return replace(found, se=se, notes=(*found.notes, WIDENED)) if se > found.se else found


def _equivalents(network: Any, cause: Hashable, tables: bool) -> Iterator[Any]:
    """Yield the same distribution on a DAG of the class for each set of parents of the cause."""
    if not tables:
        lines = {
            v: Gaussian(x.intercept, x.coefficients, sd=x.sd) if v in network.log else x
            for v, x in network.locals.items()
        }
        joint = type(network)(lines).query()
        mean, cov = joint.mean.to_numpy(), joint.cov.to_numpy()
    pdag, place = network.fit.pdag, {v: i for i, v in enumerate(network.nodes)}
    for chosen in pdag.parent_sets(cause):
        arrows = [(v, cause) if v in chosen else (cause, v) for v in pdag.neighbors(cause)]
        dag, locals = pdag.orient(arrows).to_dag(), dict(network.locals)
        for v in dag.nodes:
            if set(parents := list(dag.parents(v))) == set(locals[v].parents):
                continue
            if tables:
                locals[v] = _table_on(network, v, parents)
                continue
            at, i = [place[p] for p in parents], place[v]
            slopes = np.linalg.solve(cov[np.ix_(at, at)], cov[at, i])
            kind = LogNormal if v in network.log else Gaussian
            sd = math.sqrt(max(cov[i, i] - slopes @ cov[at, i], 1e-16 * cov[i, i]))
            locals[v] = kind(mean[i] - slopes @ mean[at], dict(zip(parents, slopes)), sd=sd)
        yield rebuilt(network, locals)


def _table_on(network: Any, v: Hashable, parents: list) -> Table:
    shape = [len(network.levels[u]) for u in (*parents, v)]
    joint = network.query([*parents, v]).probabilities.to_numpy().reshape(shape)
    joint = np.where(joint.any(axis=-1, keepdims=True), joint, 1)
    shares = joint / joint.sum(axis=-1, keepdims=True)
    return replace(network.locals[v], probabilities=shares, parents=parents)
