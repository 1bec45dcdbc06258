"""How a weighted sum of log densities moves with a node's parameters.

The gradient of a mean is the covariance of the outcome with that of the log density, so drawn rows
give the sampling error of any simulated mean, even where the draws themselves move in jumps.
"""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pdgm.networks.nodes.additive import Additive, AdditiveLogit, General
from pdgm.networks.nodes.scale import quick_log_mass
from pdgm.networks.nodes.terms import design
from pdgm.networks.parameters import parameters_of
from pdgm.sources.cells import sum_by


def gradient(network: Any, v: int, values: Any, weight: np.ndarray) -> np.ndarray:
    """Give that of Σ weight · ln p(v | parents), laid out as the node's parameters.

    The exponents of a `variance=` node, which barely move a mean, are taken as known.
    """
    model = network._model
    node, (family, at) = model.nodes[v], parameters_of(network, model.labels[v])
    if isinstance(local := network.locals[family.node], General):
        parents = [x[:, None] for x in node.given(values)]
        return general_gradient(local, parents, values[v][:, None], weight[:, None])[None]
    case, own = np.broadcast_to(node.case(values), len(weight)), values[v]
    if family.is_table:
        sums = np.bincount(case * at.shape[1] + own, weight, at.size).reshape(at.shape)
        return sums / np.where(at > 0, at, 1)
    x = [np.ones(len(weight)), *(values[p] for p in node.inputs)]
    if family.levels:
        x += [values[p] == k for p, size in zip(node.by, node.shape) for k in range(1, size)]
        chosen = own == np.arange(len(family.levels))[:, None]
        residuals = (chosen - np.exp(node.log_probabilities(values)))[1:]
        return ((residuals * weight) @ np.array(x).T).reshape(1, -1)
    sd = node.scale(values, case)
    z = (own - node.mean(values, case)) / sd
    spread = (z * z - 1) / np.nan_to_num(at[case, len(x)], nan=np.inf)
    each = np.vstack([np.array(x) * z / sd, spread]) * weight
    return np.pad(sum_by(case, each.T, len(at)), [(0, 0), (0, len(family.forms))])


def general_gradient(local: Any, parents: list, own: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Give the same for a general node: `parents` are (rows, 1), and the others (rows, draws)."""
    if isinstance(local, AdditiveLogit):
        chosen = own == np.arange(len(local.levels))[:, None, None]
        pulls = [((chosen - np.exp(local.log_probabilities(parents)))[1:] * weight).sum(axis=2)]
    else:
        pulls = [(pull * weight).sum(axis=1)[None] for pull in _pulls(local, parents, own)]
    columns = [x[:, 0] for x in parents]
    designs = (design(total.terms, columns, len(own)) for total in local.sums)
    return np.concatenate([(pull @ x.T).ravel() for pull, x in zip(pulls, designs)])


def _pulls(local: Additive, parents: list, own: np.ndarray) -> list[np.ndarray]:
    """Give the derivatives of the log density in μ and in ln σ.

    The noise's density has steps, so the differences are taken over a stretch that spans them.
    """
    mean, sd = local.moments(parents, 2)
    low, high = ((end - mean) / sd for end in local.scale.stretch(own)[:2])

    def at(shift: float, factor: float) -> np.ndarray:
        return quick_log_mass(*(local.noise.score((end - shift) / factor) for end in (low, high)))

    step = 0.25
    moved = (at(step, 1) - at(-step, 1)) / (2 * step * sd)
    return [moved, (at(0, math.exp(step / 2)) - at(0, math.exp(-step / 2))) / step]


def standard_error(network: Any, gradients: Mapping[Hashable, np.ndarray]) -> float:
    """Give the sampling error of a quantity that has these gradients, by the delta method."""
    total, tied = 0.0, 0.0
    for node, own in gradients.items():
        fit, values = network.fit.nodes[node], parameters_of(network, node)[1]
        shared = np.einsum("qp,qps->s", own, fit.shared)
        if fit.tied:
            tied = tied + shared
        else:
            total += shared @ shared + fit.own_variance(values, own)
    return math.sqrt(total + np.square(tied).sum())
