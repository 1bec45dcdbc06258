"""Turn an event about a network's nodes into cases that the methods of inference take."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from pdgm.errors import PdgmValueError, listing
from pdgm.events.boxes import Box, Domain, Event, above, check_boxes, read_event
from pdgm.networks.model import Model


class Facts(NamedTuple):
    """One case of the evidence, with numbers on the linear scale.

    `known` holds level codes and numbers, `allowed` sets of several codes, and `bounds` pairs
    (low, high). `points` holds the observed numbers as they were given.
    """

    known: dict[int, Any]
    allowed: dict[int, frozenset]
    bounds: dict[int, tuple[float, float]]
    points: dict[int, float]

    @property
    def nodes(self) -> list[int]:
        return [*self.known, *self.allowed, *self.bounds]


def domain(model: Model, label: Hashable) -> Domain:
    """Describe the values of a node."""
    v = model.index(label)
    return Domain(
        v, label, model.codes[v], model.ordered[v], model.zones.get(v), model.variables.get(v)
    )


def read(model: Model, given: Any) -> Event:
    """Read evidence, as a mapping or a string. A single score is a point, as it was in the fit."""
    event = read_event(given, model.position, partial(domain, model))
    return _on_scores(model, event, event.boxes) if model.scores else event


def read_outcome(model: Model, outcome: Any, given: Sequence[Box] = ()) -> Event:
    """Read an event whose probability is asked, under the boxes of the evidence."""
    event = read_event(outcome, model.position, partial(domain, model))
    return _on_scores(model, event, given) if model.scores else event


def _on_scores(model: Model, event: Event, given: Sequence[Box]) -> Event:
    """Widen scores to the numbers nearest to them, but for nodes that `given` holds at points."""
    widened = {
        v: model.scores[v]
        for v in event.domains
        if v in model.scores and not (given and all(v in box and box[v].is_point for box in given))
    }
    if not widened:
        return event
    boxes = [
        {v: values.nearest(widened[v]) if v in widened else values for v, values in box.items()}
        for box in event.boxes
    ]
    notes = tuple(
        f"{model.labels[v]!r} is read as one of its values, {scores[0]:g} to {scores[-1]:g}: "
        "each stands for the numbers nearest to it."
        for v, scores in widened.items()
    )
    return Event([box for box in boxes if all(box.values())], event.domains, event.written, notes)


def cases(model: Model, boxes: list[Box]) -> list[Facts]:
    """Split boxes until each numeric node has one point or one interval."""
    found: list[Facts] = []
    for box in boxes:
        known, allowed, spans = dict(model.constants), {}, {}
        for v, values in box.items():
            if v in model.fixed:
                if not values.holds(model.fixed[v]):
                    break
            elif not model.sizes[v]:
                spans[v] = values
            elif len(values) == 1:
                (known[v],) = values
            else:
                allowed[v] = values
        else:
            check_boxes(len(found) + math.prod(map(len, spans.values())))
            for chosen in product(*spans.values()):
                facts = Facts(dict(known), allowed, {}, {})
                if all(_add(model, facts, v, *span) for v, span in zip(spans, chosen)):
                    found.append(facts)
    return found


def weighty(model: Model, found: list[Facts]) -> list[Facts]:
    """Keep the cases that have weight. Beside an interval, a single point has none."""
    if len(found) < 2:
        return found
    fewest = min((facts.points.keys() for facts in found), key=len)
    for facts in found:
        if not fewest <= facts.points.keys():
            labels = listing(model.labels[v] for v in sorted(fewest ^ facts.points.keys()))
            raise PdgmValueError(
                f"Exact values of {labels} cannot be alternatives: densities in different units "
                "do not add. Give each an interval."
            )
    return [facts for facts in found if facts.points.keys() == fewest]


def _add(model: Model, facts: Facts, v: int, low: float, high: float) -> bool:
    """Record a span of a numeric node; False if the node cannot lie in it."""
    logged = model.logged[v]
    if high == above(low):
        if logged and low <= 0:
            raise PdgmValueError(f"{model.labels[v]!r} is log-normal, so it cannot be {low:g}.")
        if (scale := model.scales.get(v)) and scale.has_mass(low) and not logged:
            facts.known[v] = low  # an event like any other, not a density
            return True
        facts.points[v], facts.known[v] = low, math.log(low) if logged else low
        return abs(low) < 1e100  # beyond, squares overflow
    if logged:
        low, high = (math.log(end) if end > above(0) else -math.inf for end in (low, high))
    if -math.inf < low or high < math.inf:
        facts.bounds[v] = low, high
    return low < high
