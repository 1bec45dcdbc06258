"""Standard errors of anything computed from a fitted network, by the delta method."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pdgm.networks.parameters import parameters_of

STEP = 1e-4  # of a standard error
DIRECTIONS = 400  # past this many parameters, as many random directions give an se within ~4%


def variance(network: Any, gradient: Mapping[tuple[Hashable, Hashable], float]) -> float:
    """Give the sampling variance of a function of the slopes of plain Gaussian nodes.

    `gradient` maps (node, parent) to the derivative with respect to that slope.
    """
    loadings: dict[tuple, Any] = {}
    for (node, parent), derivative in gradient.items():
        fit = network.fit.nodes[node]
        row = 1 + network.locals[node].parents.index(parent)
        root = fit.shared[0, row] if fit.tied else np.append(fit.own[0, row], fit.shared[0, row])
        group = () if fit.tied else (node,)
        loadings[group] = loadings.get(group, 0) + derivative * root
    return float(sum(loading @ loading for loading in loadings.values()))


def standard_error(
    network: Any, function: Callable[[Any], Any], nodes: Iterable[Hashable] | None = None
) -> Any:
    """Give the standard error of `function(network)`, which depends only on `nodes`.

    The function must be smooth in the parameters, so a simulation must reuse its random numbers.
    """
    found = {v: parameters_of(network, v) for v in (network.nodes if nodes is None else nodes)}
    centre, total = np.asarray(function(network)), 0.0
    for direction in _directions(network.fit.nodes, {v: found[v][1] for v in found}):
        moved = dict(network.locals)
        for node, step in direction.items():
            family, values = found[node]
            values = values + STEP * step.reshape(values.shape)
            moved[node] = family.local(values.clip(0) if family.is_table else values)
        total += ((np.asarray(function(type(network)(moved))) - centre) / STEP) ** 2
    return np.sqrt(total) if np.ndim(total) else math.sqrt(total)


def _directions(fits: Mapping, values: Mapping[Hashable, np.ndarray]) -> Iterator[dict]:
    """Yield steps, by node, whose outer products add up to the covariance of the parameters."""
    tied = [node for node in values if fits[node].tied]
    free = [node for node in values if not fits[node].tied]
    if sum(array.size for array in values.values()) > DIRECTIONS:
        rng = np.random.default_rng(0)
        for _ in range(DIRECTIONS):
            signs = rng.choice([-1.0, 1.0], fits[tied[0]].shared.shape[-1] if tied else 0)
            steps = {node: fits[node].shared @ signs for node in tied}
            steps |= {node: fits[node].draw(values[node], rng) for node in free}
            yield {node: step / math.sqrt(DIRECTIONS) for node, step in steps.items()}
        return
    for node in free:
        yield from ({node: step} for step in fits[node].root(values[node]).T if step.any())
    if tied:
        root = np.vstack([fits[node].root(values[node]) for node in tied])
        ends = np.cumsum([values[node].size for node in tied])[:-1]
        for step in np.linalg.qr(root.T, mode="r"):  # no more directions than parameters
            yield dict(zip(tied, np.split(step, ends)))
