"""Questions under one piece of evidence: distributions, probabilities, explanations and draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.estimate import Estimate
from pdgm.display.text import Displayed, Report, format_number
from pdgm.errors import LimitError, PdgmTypeError, PdgmValueError, listing
from pdgm.events.boxes import Event, intersection, probability_of
from pdgm.labels import as_labels
from pdgm.networks.inference import evidence, sampling
from pdgm.networks.inference.elimination import Intractable
from pdgm.networks.inference.exact import Exact
from pdgm.networks.inference.posterior import Posterior, method_of, pool
from pdgm.networks.inference.simulation import Simulated
from pdgm.networks.local import Frozen
from pdgm.networks.model import Model, labelled, log_sum

FARTHEST = 100_000  # standard deviations, for evidence


class MostProbable(Displayed, Frozen):
    """The most probable levels, as a mapping from node to level, with their `probability`.

    >>> from pdgm import Network, Table
    >>> best = Network({"coin": Table(["heads", "tails"], [0.4, 0.6])}).most_probable()
    >>> best["coin"], float(best.probability)
    ('tails', 0.6)
    """

    def __init__(self, levels: dict, probability: Estimate) -> None:
        super().__init__(levels)
        self.probability = probability

    def _report(self) -> Report:
        found = self.probability
        error = f", standard error {format_number(found.se, 2)}" if found.se else ""
        title = f"Most probable explanation (probability {format_number(found.value)}{error})"
        table = pd.DataFrame({"node": labelled(self), "level": list(map(str, self.values()))})
        return Report(title, table, found.method, notes=found.notes, rows=60)


def solve(model: Model, facts: evidence.Facts, targets: Sequence[int] = ()) -> Exact | Simulated:
    """Condition on one case of the evidence: exactly if that can be done."""
    try:
        part: Exact | Simulated = Exact(model, facts, targets)
    except Intractable as reason:
        part = Simulated(model, facts, targets, str(reason))
    for v in model.scales.keys() & facts.known.keys() - facts.points.keys():
        part.log_probability = part.log_probability + np.log(model.scales[v].step or 1)
    for v in facts.points:
        if model.logged[v]:  # the density of x is that of ln x, over x
            part.log_probability = part.log_probability - facts.known[v]
    return part


def condition(model: Model, given: Event, targets: Sequence[int] = ()) -> list[Any]:
    """Solve each case of the evidence that can happen."""
    found = evidence.weighty(model, evidence.cases(model, given.boxes))
    parts = [solve(model, facts, targets) for facts in found]
    if possible := [part for part in parts if max(part.log_probability.tolist()) > -np.inf]:
        if max(max(part.log_probability.tolist()) for part in possible) < -(FARTHEST**2) / 2:
            raise LimitError(
                f"The evidence ({given}) lies over {FARTHEST:,} standard deviations from what the "
                "network expects, which leaves too few digits to work with. Check its units."
            )
        return possible
    if any(isinstance(part, Simulated) for part in parts):
        raise PdgmValueError(
            f"No simulated row meets the evidence ({given}). It is impossible in this network, "
            "or all but so. Observe more nodes, or change the evidence."
        )
    raise PdgmValueError(
        f"The evidence ({given}) is impossible: this network gives it probability 0. "
        "Check the values, or leave some of them out."
    )


def query(model: Model, nodes: Any, given: Any) -> Posterior:
    """Give the distribution of some nodes, or of all."""
    targets, event = _targets(model, nodes), evidence.read(model, given)
    return Posterior(model, targets, event, condition(model, event, targets))


def prob(model: Model, event: Any, given: Any) -> Estimate:
    """Give P(event | given) = P(event and given) / P(given), each in logarithms."""
    known = evidence.read(model, given)
    wanted = evidence.read_outcome(model, event, known.boxes)
    if not wanted.domains:
        raise PdgmValueError("The event names no node. Write one such as 'x > 1' or {'x': 1}.")
    whole = condition(model, known)
    found = evidence.cases(model, intersection(wanted.boxes, known.boxes))
    points = whole[0].facts.points.keys()
    inside = [solve(model, facts) for facts in found if facts.points.keys() == points]
    top, bottom = _log_total(inside), _log_total(whole)
    if len(top) == len(bottom) == 1:
        value, se = np.exp(top[0] - bottom[0]), 0.0
    else:
        scale = log_sum(bottom) - np.log(len(bottom))
        top, bottom = np.broadcast_arrays(np.exp(top - scale), np.exp(bottom - scale))
        value = top.mean()
        se = (top - value * bottom).std(ddof=1) / np.sqrt(len(top))
    if se > 1e-3 and all(isinstance(part, Simulated) for part in whole):
        # Two runs under rare evidence each have their own error. A common event is better counted.
        whole = condition(model, known, list(wanted.domains))
        counted = pool([p.log_probability for p in whole], [p.share(wanted) for p in whole])
        if counted[0] > 0.01 and counted[1] < se:
            value, se = counted
    notes = tuple(dict.fromkeys(wanted.notes + known.notes))
    if found and not inside:
        notes += ("A numeric node takes any one value with probability 0.",)
    return Estimate(
        min(float(value), 1.0),
        float(se),
        what=probability_of(wanted, known),
        method=method_of(whole + inside),
        dof=sampling.REPLICATES - 1,
        limits=(0, 1),
        notes=notes,
    )


def most_probable(model: Model, nodes: Any, given: Any) -> MostProbable:
    """Find the likeliest combination of levels, with all other nodes summed out."""
    known = evidence.read(model, given)
    categorical = [v for v in model.listed if model.sizes[v]]
    targets = categorical if nodes is None else _targets(model, nodes)
    if not targets or not all(model.sizes[v] for v in targets):
        numeric = listing(model.labels[v] for v in targets or model.listed if not model.sizes[v])
        raise PdgmTypeError(f"An explanation needs levels, which {numeric} lack. Use query().")
    parts = condition(model, known, targets)
    bearing = model.ancestors([*targets, *known.domains])  # the other nodes sum out
    if all(v in targets or v in parts[0].facts.known for v in bearing if model.sizes[v]) and (
        len(targets) == len(categorical) or len(parts) == 1
    ):
        candidates = [part.facts.known | part.likeliest() for part in parts]
    else:
        table = Posterior(model, targets, known, parts).probabilities.to_numpy()
        best = np.unravel_index(table.argmax(), [model.sizes[v] for v in targets])
        candidates = [dict(zip(targets, best))]
    named = [{model.labels[v]: model.levels[v][codes[v]] for v in targets} for codes in candidates]
    found = [MostProbable(levels, prob(model, levels, given)) for levels in named]
    return max(found, key=lambda explanation: explanation.probability.value)


def sample(model: Model, n: Any, given: Any, rng: Any) -> pd.DataFrame:
    """Draw rows under evidence, in the columns' own types."""
    if not (isinstance(n, int | float | np.integer) and n >= 0 and n % 1 == 0):
        raise PdgmValueError(f"n={n!r} must be a whole number of rows, 0 or more.")
    values, numbers = draw(model, int(n), given, np.random.default_rng(rng))
    columns = [numbers[v] if v in numbers else model.column(v, values[v]) for v in model.listed]
    for k, v in enumerate(model.listed):
        if (
            v in model.scales
            and model.scales[v].step == 1
            and not (v in model.zones or v in numbers)
        ):
            columns[k] = columns[k].astype(np.int64)
    frame = pd.DataFrame(dict(enumerate(map(model.dated, model.listed, columns))), copy=False)
    frame.columns = labelled([model.labels[v] for v in model.listed])
    return frame


def draw(model: Model, n: int, given: Any, rng: np.random.Generator) -> tuple[list, dict]:
    """Draw the nodes that bear on the evidence from their posterior, and then the others.

    Gives the values on the linear scale, and the numbers that were observed or set, as given.
    """
    event = evidence.read(model, given)
    known: dict[int, np.ndarray] = {}
    numbers = {v: np.full(n, value) for v, value in model.fixed.items()}
    parts = condition(model, event, list(event.domains)) if event.domains else []
    if parts and n:
        weights = np.array(
            [log_sum(runs) - np.log(len(runs)) for runs in (p.log_probability for p in parts)]
        )
        chosen = sampling.choose(
            sampling.thresholds(np.exp(weights - weights.max())), rng.random(n)
        )
        for k in np.unique(chosen):
            rows = np.flatnonzero(chosen == k)
            for v, drawn in parts[k].draw(len(rows), rng).items():
                known.setdefault(v, np.empty(n, sampling.code_type(model.sizes[v])))[rows] = drawn
            for v, value in parts[k].facts.points.items():
                numbers.setdefault(v, np.empty(n))[rows] = value  # exp(ln x) may miss x by a bit
    return sampling.forward(model, n, rng, known), numbers


def _targets(model: Model, nodes: Any) -> list[int]:
    if nodes is None:
        return model.listed
    if not (targets := [model.index(label) for label in as_labels(nodes, model.position)]):
        raise PdgmValueError("Name at least one node, or pass nodes=None for all of them.")
    return list(dict.fromkeys(targets))


def _log_total(parts: list[Any]) -> np.ndarray:
    """Add the probabilities of disjoint cases, replicate by replicate."""
    if len(parts) == 1:
        return parts[0].log_probability
    return log_sum(np.array(np.broadcast_arrays([-np.inf], *(p.log_probability for p in parts))))
