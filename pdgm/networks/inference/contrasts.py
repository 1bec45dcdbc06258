"""The effect of a cause by simulation: the same rows, with the same noise, at two of its values."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pdgm.networks.inference import evidence, gradients, queries
from pdgm.networks.inference.sampling import REPLICATES, sobol
from pdgm.networks.model import Model
from pdgm.networks.rows.unknowns import quantile

ROWS = 2**11  # in each replicate
NUDGE = 0.1  # of a cause's sd, to either side, for its average slope

Values = dict[int, np.ndarray]


class Contrast(NamedTuple):
    value: float
    error: float  # of the simulation
    sampling: float


def contrast(
    network: Any, x: int, ys: list[int], outcome: Callable, ends: Any, given: Any
) -> Contrast:
    """Give the change in the mean of `outcome(values)` between two `ends`, on the linear scale.

    Without ends it is the change per unit, when every row's own value of x moves a little.
    """
    model = network._model
    known = list(evidence.read(model, given).domains)
    needed, picked = set(model.ancestors(ys + known)), {}
    nodes = [v for v in model.order if v in needed]
    uniform = dict(zip(nodes, sobol(len(nodes), ROWS)))
    if known:
        drawn = queries.draw(model, REPLICATES * ROWS, given, np.random.default_rng(0))[0]
        picked = {v: drawn[v] for v in model.ancestors(known)}
    natural = _run(model, uniform, picked)
    span: Any = 1.0
    if ends is None:
        *ends, span = nudged(model, x, natural[x])
    below = {x}
    for v in nodes:
        below |= {v} if below.intersection(model.parents[v]) else set()
    kept = {v: column for v, column in natural.items() if v not in below}
    arms = [
        _run(model, uniform, kept | {x: np.broadcast_to(end, REPLICATES * ROWS)}) for end in ends
    ]
    low, high = (outcome(arm) * 1.0 for arm in arms)
    change = high - low
    if not ys[1:] and model.sizes[last := ys[0]]:  # sum over its levels, which is steadier
        each = outcome({last: np.arange(model.sizes[last])})
        before, after = (each @ np.exp(model.nodes[last].log_probabilities(arm)) for arm in arms)
        change = after - before
    runs = (change / span).reshape(REPLICATES, -1).mean(axis=1)
    value, error = float(runs.mean()), float(runs.std(ddof=1) / np.sqrt(REPLICATES))
    if network.fit is None:
        return Contrast(value, error, 0.0)
    found, scale = {}, span * len(low)
    for v in (v for v in nodes if v != x and v not in model.fixed):
        if v not in below:
            own = gradients.gradient(network, v, natural, (change - value * span) / scale)
        else:
            own = np.zeros(1)
            for sign, arm, y in zip((-1, 1), arms, (low, high)):
                # What the outcome would be at this node's median is no part of the covariance.
                usual = y.mean()
                if ys == [v] and not model.sizes[v]:
                    usual = outcome(arm | {v: model.nodes[v].quantile(arm, np.zeros(len(y)))})
                own = own + gradients.gradient(network, v, arm, sign * (y - usual) / scale)
        found[model.labels[v]] = own
    return Contrast(value, error, gradients.standard_error(network, found))


def nudged(model: Model, v: int, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move values a little down and up, to others that the node can take, and give the distance."""
    step, scale = NUDGE * (x.std() or 1), model.scales.get(v)
    low, high = x - step, x + step
    if scale:
        step = max(float(scale.rounded(step)), scale.step)
        low, high = (scale.rounded(x + own).clip(*scale.values[[0, -1]]) for own in (-step, step))
    return low, high, model.column(v, high) - model.column(v, low)


def _run(model: Model, uniform: Mapping[int, np.ndarray], held: Values) -> Values:
    values = dict(held)
    for v, own in uniform.items():
        if v not in values:
            values[v] = quantile(model, v, values, own)
    return values
