"""Setting nodes from outside, as far as the directions of the arrows allow."""

from collections.abc import Hashable, Mapping
from typing import Any

from pdgm.errors import PdgmValueError, listing
from pdgm.networks.inference import evidence
from pdgm.networks.local import Fixed, Local, Table
from pdgm.networks.model import Model


def intervened(network: Any, settings: Any) -> Any:
    """Give the network in which each node of `settings` is held at its value."""
    check_causal(network, "do")
    held = held_at(network._model, settings)
    check_directions(network, list(held))
    changed = rebuilt(network, {**network.locals, **held})
    vars(changed)["_open"] = tuple(edge for edge in network._open if edge[0] not in held)
    return changed


def check_directions(network: Any, nodes: list[Hashable]) -> None:
    """Refuse to set nodes where an open edge decides what they move."""
    if edges := open_edges(network, nodes):
        raise PdgmValueError(
            f"{unsettled(network, edges, nodes)} effect() gives the range over the directions."
        )


def unsettled(network: Any, edges: list[tuple], causes: list[Hashable]) -> str:
    """Name some open edges, and say how to settle them."""
    a, b = edges[0]
    named = listing((f"{x} - {y}" for x, y in edges), 4).replace("'", "")
    way = f"Choose, as in pdag.orient([({a!r}, {b!r})]), and fit again."
    if not network.fit or network.fit.arrows == "learned":
        below = {v for cause in causes for v in network.dag.descendants(cause)}.difference(causes)
        others = [v for v in network.nodes if v not in causes]
        tiers = [[v for v in others if v not in below], causes, [v for v in others if v in below]]
        way += f" Or correct this order, and learn with tiers={[t for t in tiers if t]!r}."
    return f"The data do not settle the direction of {named}. {way}"


def check_causal(network: Any, call: str) -> None:
    """Refuse a question about causes where the arrows were chosen to predict."""
    if network._model.predictive:
        raise PdgmValueError(
            f"{call}() needs arrows that are causes, and these were chosen to predict. Use "
            "df.gm.effect(cause, on, adjust=[...]) for an effect, query(given=...) for what goes "
            "with what, or fit_bn(dag) with a DAG that you believe."
        )


def rebuilt(network: Any, locals: Mapping[Hashable, Local]) -> Any:
    """Give a network of other distributions, whose nodes hold the same dates and scores."""
    dates = {v: zone for v, zone in network.dates.items() if v in locals}
    scores = {v: values for v, values in network.scores.items() if v in locals}
    return type(network)(locals, dates=dates, scores=scores, variables=network.variables)


def held_at(model: Model, settings: Any) -> dict[Hashable, Any]:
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


def open_edges(network: Any, nodes: list[Hashable]) -> list[tuple]:
    return [edge for edge in network._open if (edge[0] in nodes) != (edge[1] in nodes)]
