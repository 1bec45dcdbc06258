"""Standard errors of anything computed from a fitted network, by the delta method."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from pdgm.networks.parameters import parameters_of

STEP = 1e-4  # of a standard error
DIRECTIONS = 400  # past this many parameters, as many random directions give an se within ~4%
GUESSES = 50  # the same for guessed lines, whose doubt is a rough figure anyway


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


def standard_errors(
    network: Any, function: Callable[[Any], Any], nodes: Iterable[Hashable]
) -> tuple[Any, Any, Any]:
    """Give the errors of `function(network)` from sampling, and from lines that the fit guessed.

    The third is roughly the part of the first that comes from tables' combinations without rows.
    The function must depend only on `nodes`, and be smooth in their parameters.
    """
    found, fits = {v: parameters_of(network, v) for v in nodes}, network.fit.nodes
    error = partial(_error, network, function, function(network), found)
    values = {v: found[v][1] for v in found}
    tables = {v: values[v] for v in found if found[v][0].is_table}
    steps = _directions(fits, values), _guesses(fits, found), _blanks(fits, tables)
    return error(steps[0]), error(steps[1]), error(steps[2])


def _error(
    network: Any, function: Callable, centre: Any, found: Mapping, directions: Iterable[dict]
) -> Any:
    total = 0.0
    for direction in directions:
        moved = dict(network.locals)
        for node, step in direction.items():
            family, values = found[node]
            values = values + STEP * step.reshape(values.shape)
            moved[node] = family.local(values.clip(0) if family.is_table else values)
        total += ((function(type(network)(moved)) - centre) / STEP) ** 2
    return np.sqrt(total)


def _guesses(fits: Mapping, nodes: Iterable[Hashable]) -> Iterator[dict]:
    """Yield steps, by node, along what the rows leave undetermined."""
    roots = {node: fits[node].guessed for node in nodes if fits[node].guessed is not None}
    places = [(node, at) for node, root in roots.items() for at in np.argwhere(root.any(axis=1))]
    if len(places) > GUESSES:
        rng = np.random.default_rng(0)
        for _ in range(GUESSES):
            signs = {v: rng.choice([-1.0, 1.0], root[:, :1].shape) for v, root in roots.items()}
            yield {v: np.vecdot(roots[v], signs[v]) / math.sqrt(GUESSES) for v in roots}
        return
    for node, (case, column) in places:
        step = np.zeros(roots[node].shape[:2])
        step[case] = roots[node][case, :, column]
        yield {node: step}


def _blanks(fits: Mapping, tables: Mapping[Hashable, np.ndarray]) -> Iterator[dict]:
    """Yield random steps, by node, in the combinations of parents that no row has."""
    empty = {v: rows for v in tables if (rows := fits[v].counts.sum(axis=1) == 0).any()}
    rng = np.random.default_rng(0)
    for _ in range(GUESSES if empty else 0):
        steps = {v: fits[v].draw(tables[v], rng) * rows[:, None] for v, rows in empty.items()}
        yield {v: step / math.sqrt(GUESSES) for v, step in steps.items()}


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
