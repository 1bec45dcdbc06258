"""The effect of one node on another, along the arrows as they stand."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from pdgm.display.estimate import Estimate
from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.networks.inference import contrasts, evidence, sampling, uncertainty
from pdgm.networks.inference.interventions import held_at, rebuilt
from pdgm.networks.local import Fixed, Local
from pdgm.networks.model import Model

PATHS = 10  # shown with an effect
_PRESENT = ("1", "1.0", "true", "yes", "y")
_GUESSED = (
    "The data cannot settle this effect: it rests on combinations of parents that the rows do not "
    "cover, which summary() lists. The standard error allows for that, roughly."
)


class Question:
    """The effect of `cause` on a numeric node's mean, or on the probability of an `event`."""

    def __init__(self, model: Model, cause: Hashable, on: Any, between: Any, given: Any) -> None:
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
        known = evidence.read(model, given)
        self.given = given if known.domains else None
        if moved := [v for v in known.domains if model.index(cause) in model.ancestors([v])]:
            raise PdgmValueError(
                f"given= picks a group before {cause!r} is set, so it cannot name "
                f"{listing(model.labels[v] for v in moved)}, which that would move. Leave it out."
            )
        self.known = [model.labels[v] for v in known.domains]
        self.what = f"Effect of {cause} on {named}, {change}" + f", given {known}" * bool(
            self.known
        )

    def outcome(self, model: Model) -> tuple[Callable, tuple[str, ...]]:
        """Give the function from some rows' values to their outcome, and the notes on it."""
        ys = [model.index(label) for label in self.outcomes]
        event = None if self.event is None else evidence.read_outcome(model, self.event)

        def outcome(values: Any) -> np.ndarray:
            own = {v: values[v] if model.sizes[v] else model.column(v, values[v]) for v in ys}
            return own[ys[0]] if event is None else event.holds(own)

        return outcome, () if event is None else event.notes

    def answer(self, network: Any) -> Estimate:
        model = network._model
        x, ys = model.index(self.cause), [model.index(label) for label in self.outcomes]
        between = _on_paths(model, x, ys)
        ends = [held_at(model, {self.cause: value})[self.cause] for value in self.between or ()]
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
        needed = set(model.ancestors([*ys, *map(model.index, self.known)])) - {x}
        if not ((ends or linear) and model.shaped.isdisjoint(needed)):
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
        outcomes = [network._model.index(label) for label in self.outcomes + self.known]
        nodes = [network._model.labels[v] for v in network._model.ancestors(outcomes)]
        nodes.remove(self.cause)

        def arms(of: Any) -> Iterator[Any]:
            kept = {v: of.locals[v] for v in nodes}
            return (rebuilt(network, kept | {self.cause: own}) for own in held)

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
            return network.prob(self.event, self.given)
        found = network.query([self.on], self.given)
        return Estimate(float(found.mean.iloc[0]), float(found.se.iloc[0]), method=found.method)

    def _by_simulation(self, network: Any, between: list[int], held: list) -> Estimate:
        """Draw the same rows at two values of the cause, or around each row's own."""
        model, x = network._model, between[0]
        ys, (outcome, notes) = list(map(model.index, self.outcomes)), self.outcome(model)
        ends: list = [getattr(own, "probabilities", None) for own in held]
        ends = [own.intercept if end is None else end.argmax() for own, end in zip(held, ends)]
        found = contrasts.contrast(network, x, ys, outcome, ends or None, self.given)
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
