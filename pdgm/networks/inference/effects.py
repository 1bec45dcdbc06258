"""Interventions, and the effects of one node on another."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.display.estimate import Estimate
from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.networks.inference import contrasts, evidence, sampling, uncertainty
from pdgm.networks.local import Fixed, Gaussian, Local, LogNormal, Table
from pdgm.networks.model import Lookup, Model, Regression

PATHS = 10  # shown with an effect
_PRESENT = ("1", "1.0", "true", "yes", "y")
_GUESSED = (
    "The data cannot settle this effect: it rests on combinations of parents that the rows do not "
    "cover, which summary() lists. The standard error allows for that, roughly."
)


def intervened(network: Any, settings: Any) -> Any:
    """Give the network in which each node of `settings` is held at its value."""
    check_causal(network, "do")
    held = _held(network._model, settings)
    if edges := _open_edges(network, list(held)):
        raise PdgmValueError(f"{_unsettled(edges)} effect() gives the range over the directions.")
    changed = _rebuilt(network, {**network.locals, **held})
    vars(changed)["_open"] = tuple(edge for edge in network._open if edge[0] not in held)
    return changed


def check_causal(network: Any, call: str) -> None:
    """Refuse a question about causes where the arrows were chosen to predict."""
    if network._model.predictive:
        raise PdgmValueError(
            f"{call}() needs arrows that are causes, and these were chosen to predict. Use "
            "df.gm.effect(cause, on, adjust=[...]) for an effect, query(given=...) for what goes "
            "with what, or fit_bn(dag) with a DAG that you believe."
        )


def _rebuilt(network: Any, locals: Mapping[Hashable, Local]) -> Any:
    """Give a network of other distributions, whose nodes hold the same dates and scores."""
    dates = {v: zone for v, zone in network.dates.items() if v in locals}
    scores = {v: values for v, values in network.scores.items() if v in locals}
    return type(network)(locals, dates=dates, scores=scores, variables=network.variables)


def _held(model: Model, settings: Any) -> dict[Hashable, Any]:
    event, held = evidence.read(model, settings), dict[Hashable, Any]()
    for v, (_, label, codes, ordered, *_) in event.domains.items():
        values: Any = event.boxes[0].get(v, ()) if len(event.boxes) == 1 else ()
        if len(values) != 1 or not (codes or values.is_point):
            raise PdgmValueError(
                f"An intervention sets {label!r} to one value, as in do({{'x': 1}}). "
                "For a range, pass evidence as given=."
            )
        if codes:
            held[label] = Table(
                model.levels[v], [k in values for k in codes.values()], ordered=ordered
            )
        elif model.logged[v] and values[0][0] <= 0:
            raise PdgmValueError(f"{label!r} is log-normal, so it cannot be {values[0][0]:g}.")
        else:
            held[label] = Fixed(values[0][0], model.logged[v])
    return held


def effect(network: Any, cause: Hashable, on: Any, between: Any) -> Estimate:
    """Give the total effect, or its range over the DAGs that the fit's graph leaves open."""
    check_causal(network, "effect")
    question = _Question(network._model, cause, on, between)
    if not (edges := _open_edges(network, [cause])):
        found = question.answer(network)
        return replace(found, bounds=(found.value, found.value))
    values = [question.answer(other).value for other in _equivalents(network, cause, edges)]
    low, high = min(values), max(values)
    if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-300):
        return replace(question.answer(network), bounds=(low, high))
    method = "Range over the DAGs that the data cannot tell apart, without sampling error"
    notes = (_unsettled(edges),)
    return Estimate(
        math.nan, math.nan, what=question.what, method=method, bounds=(low, high), notes=notes
    )


class _Question:
    """The effect of `cause` on a numeric node's mean, or on the probability of an `event`."""

    def __init__(self, model: Model, cause: Hashable, on: Any, between: Any) -> None:
        self.cause, self.on, self.event = cause, on, None
        levels, named = model.levels[model.index(cause)], str(on)
        if isinstance(on, Mapping) or (isinstance(on, str) and _is_expression(on, model)):
            self.event = on
        elif outcomes := model.levels[model.index(on)]:
            way_out = f"on={{{on!r}: {outcomes[-1]!r}}}"
            self.event = {on: _two_levels(on, outcomes, way_out)[1]}
        self.outcomes = [on]
        if self.event is not None:
            event = evidence.read(model, self.event)
            self.outcomes, named = [own.label for own in event.domains.values()], f"P({event})"
        if cause in self.outcomes:
            raise PdgmValueError(f"{cause!r} is both the cause and the outcome. Name two nodes.")
        if between is None and levels:
            between = _two_levels(cause, levels, f"between={levels[:2]!r}")
        if between is not None and not (isinstance(between, tuple | list) and len(between) == 2):
            raise PdgmTypeError(f"between={between!r} must be a pair of values of {cause!r}.")
        self.between = between
        unit = "day" if model.index(cause) in model.zones else "unit"
        change = f"per {unit}" if between is None else "from {} to {}".format(*between)
        self.what = f"Effect of {cause} on {named}, {change}"

    def answer(self, network: Any) -> Estimate:
        model = network._model
        x, ys = model.index(self.cause), [model.index(label) for label in self.outcomes]
        between = _on_paths(model, x, ys)
        ends = [_held(model, {self.cause: value})[self.cause] for value in self.between or ()]
        if not between:
            return Estimate(
                0.0, what=self.what, method="No directed path leads from one to the other"
            )
        if not model.shaped.isdisjoint(between[1:]):
            return self._by_simulation(network, between, ends)
        linear = self.event is None and not (model.logged[x] or model.logged[ys[0]])
        linear = linear and not any(model.sizes[v] for v in between)
        if linear and not any(model.nodes[v].by for v in between[1:]):
            span = ends[1].value - ends[0].value if ends else 1.0
            return self._along_paths(network, between, span)
        if not ((ends or linear) and model.shaped.isdisjoint(set(model.ancestors(ys)) - {x})):
            return self._by_simulation(network, between, ends)
        if ends:
            return self._by_contrast(network, between, ends, 1.0)
        # Any two values give the slope, but far from the cause's own, errors would swamp it.
        drawn = sampling.forward(model, 64, np.random.default_rng(0))[x]
        low, span = drawn.mean(), 1.0 if x in model.fixed else 4 * drawn.std()
        return self._by_contrast(network, between, [Fixed(low), Fixed(low + span)], span)

    def _along_paths(self, network: Any, between: list[int], span: float) -> Estimate:
        """Sum the products of slopes along the paths; the se is the delta method's."""
        model, (x, *rest) = network._model, between
        slopes = {
            (v, p): slope[0]
            for v in rest
            for p, slope in zip(model.nodes[v].inputs, model.nodes[v].slopes)
            if p in between
        }
        into, out = dict.fromkeys(between, 0.0) | {x: span}, dict.fromkeys(between, 0.0)
        out[between[-1]] = 1.0
        for (v, p), slope in slopes.items():
            into[v] += slope * into[p]
        for (v, p), slope in reversed(slopes.items()):
            out[p] += slope * out[v]
        se, dof = 0.0, math.inf
        if network.fit:
            gradient = {(model.labels[v], model.labels[p]): into[p] * out[v] for v, p in slopes}
            se = math.sqrt(uncertainty.variance(network, gradient))
            dof = float(min(network.fit.nodes[model.labels[v]].size.min() for v in rest))
        paths, notes = _strongest_paths(model, between, slopes, span)
        method = "Sum over the directed paths"
        value = float(into[between[-1]])
        return Estimate(value, se, what=self.what, method=method, dof=dof, paths=paths, notes=notes)

    def _by_contrast(
        self, network: Any, between: list[int], held: list[Local], span: float
    ) -> Estimate:
        """Subtract the outcomes of two interventions, and divide by `span`."""
        outcomes = [network._model.index(label) for label in self.outcomes]
        nodes = [network._model.labels[v] for v in network._model.ancestors(outcomes)]
        nodes.remove(self.cause)

        def arms(of: Any) -> Iterator[Any]:
            kept = {v: of.locals[v] for v in nodes}
            return (_rebuilt(network, kept | {self.cause: own}) for own in held)

        def difference(of: Any) -> float:
            low, high = (self._outcome(arm).value for arm in arms(of))
            return high - low

        low, high = map(self._outcome, arms(network))
        if low.se or high.se:  # it moves in jumps, so its finite differences would mean nothing
            return self._by_simulation(network, between, held if self.between else [])
        method = max(low.method, high.method)
        sampled = guessed = blank = 0.0
        if network.fit:
            sampled, guessed, blank = uncertainty.standard_errors(network, difference, nodes)
        paths, notes = _shortest_paths(network._model, between)
        method = "Difference between two interventions" + f". {method}" * (method != "Exact")
        return Estimate(
            float((high.value - low.value) / span),
            float(math.hypot(sampled, guessed) / span),
            what=self.what,
            method=method,
            limits=(-math.inf, math.inf) if self.event is None else (-1, 1),
            paths=paths,
            notes=low.notes + notes + (_GUESSED,) * bool(max(guessed, blank) > sampled / 2),
        )

    def _outcome(self, network: Any) -> Estimate:
        if self.event is not None:
            return network.prob(self.event)
        found = network.query([self.on])
        return Estimate(float(found.mean.iloc[0]), float(found.se.iloc[0]), method=found.method)

    def _by_simulation(self, network: Any, between: list[int], held: list[Local]) -> Estimate:
        """Draw the same rows at two values of the cause, or around each row's own."""
        model, x = network._model, between[0]
        ys, notes = [model.index(label) for label in self.outcomes], tuple[str, ...]()
        if self.event is not None:
            event = evidence.read_outcome(model, self.event)
            notes = event.notes

        def outcome(values: dict) -> np.ndarray:
            own = {v: values[v] if model.sizes[v] else model.column(v, values[v]) for v in ys}
            return own[ys[0]] if self.event is None else event.holds(own)

        ends = [
            own.probabilities.argmax() if isinstance(own, Table) else own.intercept for own in held
        ]  # type: ignore[union-attr]
        found = contrasts.contrast(network, x, ys, outcome, ends or None)
        paths, more = _shortest_paths(model, between)
        method = "Difference between two interventions"
        if not ends:
            method = f"Average slope over the values of {self.cause}"
            notes += (
                "The effect is not the same for every unit. between=(low, high) names two values.",
            )
        return Estimate(
            found.value,
            math.hypot(found.error, found.sampling),
            what=self.what,
            method=f"{method}. Simulation of {sampling.REPLICATES * contrasts.ROWS:,} rows",
            limits=(-1, 1) if self.event is not None and ends else (-math.inf, math.inf),
            paths=paths,
            notes=notes + more,
        )


def _is_expression(on: str, model: Model) -> bool:
    return on not in model.position and any(sign in on for sign in ("==", "!=", "<", ">", " in "))


def _two_levels(label: Hashable, levels: tuple, way_out: str) -> tuple:
    """Order two levels as (absent, present), where their names tell which is which."""
    if len(levels) != 2:
        raise PdgmValueError(
            f"{label!r} has the levels {listing(levels)}. Choose, as in {way_out}."
        )
    first, second = (str(level).lower() in _PRESENT for level in levels)
    flipped = first and not second and str(levels[1]).lower() in ("0", "false", "no", "n")
    return levels[::-1] if flipped else levels


def _on_paths(model: Model, x: int, ys: list[int]) -> list[int]:
    """List the nodes on directed paths from x to ys, parents first."""
    below: dict[int, None] = {}
    for v in model.ancestors(ys):
        if v == x or any(parent in below for parent in model.parents[v]):
            below[v] = None
    return list(below)


def _shortest_paths(model: Model, between: list[int]) -> tuple:
    links = {(v, p): math.nan for v in between for p in model.parents[v] if p in between}
    return _strongest_paths(model, between, links, 1)


def _strongest_paths(model: Model, between: list[int], slopes: dict, span: float) -> tuple:
    """Give the paths that carry most, or without slopes the shortest, and a note on others."""
    best: dict[int, list] = {v: [] for v in between} | {between[0]: [((between[0],), span)]}
    count = dict.fromkeys(between, 0) | {between[0]: 1}
    for (v, p), slope in slopes.items():
        longer = best[v] + [((*path, v), float(share * slope)) for path, share in best[p]]
        longer.sort(key=lambda found: (-abs(np.nan_to_num(found[1])), len(found[0])))
        best[v], count[v] = longer[:PATHS], count[v] + count[p]
    paths = tuple((tuple(model.labels[v] for v in path), x) for path, x in best[between[-1]])
    more = count[between[-1]] - len(paths)
    return paths, (f"{more:,} more paths are not shown.",) * (more > 0)


def _open_edges(network: Any, nodes: list[Hashable]) -> list[tuple]:
    return [edge for edge in network._open if (edge[0] in nodes) != (edge[1] in nodes)]


def _unsettled(edges: list[tuple]) -> str:
    a, b = edges[0]
    named = listing((f"{x} - {y}" for x, y in edges), 4).replace("'", "")
    return (
        f"The data do not settle the direction of {named}. "
        f"Choose, as in pdag.orient([({a!r}, {b!r})]), and fit again."
    )


def _equivalents(network: Any, cause: Hashable, edges: list[tuple]) -> Iterator[Any]:
    """Yield the same distribution on a DAG of the class for each set of parents of the cause."""
    model = network._model
    tables = all(isinstance(node, Lookup) for node in model.nodes)
    normal = all(isinstance(x, Regression) and not x.spreads for x in model.nodes)
    if not (network.fit and (tables or normal)):
        raise PdgmValueError(_unsettled(edges))
    if normal:
        linear = {
            v: Gaussian(x.intercept, x.coefficients, sd=x.sd) if v in network.log else x
            for v, x in network.locals.items()
        }
        joint = type(network)(linear).query()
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
        yield _rebuilt(network, locals)


def _table_on(network: Any, v: Hashable, parents: list) -> Table:
    shape = [len(network.levels[u]) for u in (*parents, v)]
    joint = network.query([*parents, v]).probabilities.to_numpy().reshape(shape)
    joint = np.where(joint.any(axis=-1, keepdims=True), joint, 1)
    shares = joint / joint.sum(axis=-1, keepdims=True)
    return replace(network.locals[v], probabilities=shares, parents=parents)
