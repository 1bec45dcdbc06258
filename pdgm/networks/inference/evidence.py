"""Turn an event about a network's nodes into cases that the methods of inference take."""

import math
from collections.abc import Hashable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from pdgm.data.events import Box, Domain, Event, above, check_boxes, read_event
from pdgm.errors import PdgmValueError, listing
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
    return Domain(v, label, model.codes[v], model.ordered[v], model.zones.get(v))


def read(model: Model, event: Any) -> Event:
    """Read a mapping or a string about the nodes."""
    return read_event(event, model.position, partial(domain, model))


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
        facts.points[v], facts.known[v] = low, math.log(low) if logged else low
        return abs(low) < 1e100  # beyond, squares overflow
    if logged:
        low, high = (math.log(end) if end > above(0) else -math.inf for end in (low, high))
    if -math.inf < low or high < math.inf:
        facts.bounds[v] = low, high
    return low < high
