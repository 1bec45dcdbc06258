"""Tables that are fixed by their margins: proportional fitting, its existence and its rank.

A clique is a tuple of axes of a dense table. A `support` marks the cells that may be positive.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pdgm.errors import LimitError

Clique = tuple[int, ...]

MAX_MARGIN_CELLS = 4000  # in the cliques that lie on chordless cycles


def margin(table: np.ndarray, clique: Sequence[int]) -> np.ndarray:
    """Sum over the other axes, which stay with length 1."""
    for axis in range(table.ndim):  # one at a time is several times faster than all at once
        if axis not in clique:
            table = table.sum(axis, keepdims=True)
    return table


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, 1)


def scale(fitted: np.ndarray, cliques: Sequence[Clique], targets: Sequence[np.ndarray]) -> float:
    """Make one sweep of iterative proportional fitting; give the largest relative change."""
    moved = 0.0
    for clique, target in zip(cliques, targets):
        factor = ratio(target, margin(fitted, clique))
        fitted *= factor
        moved = max(moved, np.abs(factor - 1)[target > 0].max())
    return moved


def peel(cliques: Sequence[Clique]) -> tuple[list[Clique], list[tuple[Clique, Clique]]]:
    """Take off cliques that meet all the others within a single one (Graham's reduction).

    Returns the core that is left, which is empty for a decomposable graph, and the others with
    their separators, in an order in which one sweep fits them.
    """
    core, peeled = list(cliques), []
    while True:
        for clique in core:
            others = [set(other) for other in core if other != clique]
            separator = set(clique) & set().union(*others)
            if not separator or any(separator <= other for other in others):
                core.remove(clique)
                peeled.append((clique, tuple(separator)))
                break
        else:
            return core, peeled[::-1]


def rank(support: np.ndarray, cliques: Sequence[Clique]) -> int:
    """Count the parameters, with the total, that these cells can tell apart."""
    core, peeled = peel(cliques)
    count = sum(
        np.count_nonzero(margin(support, clique)) - np.count_nonzero(margin(support, separator))
        for clique, separator in peeled
    )
    if not core:
        return int(count) + 1
    design = _design(_on_core(support, core) > 0, core)
    return int(count + np.linalg.matrix_rank((design @ design.T).toarray(), hermitian=True))


def exists(observed: np.ndarray, support: np.ndarray, cliques: Sequence[Clique]) -> bool:
    """Say whether a table that is positive on the support has the observed margins.

    That is the condition for a maximum of the likelihood (Haberman 1974). It depends only on which
    cells are empty, and up to a common factor it is a linear programme.
    """
    from scipy.optimize import linprog
    from scipy.sparse import hstack

    core, _ = peel(cliques)
    cells = _on_core(support, core) > 0
    seen, design = _on_core(observed, core)[cells] > 0, _design(cells, core)
    if seen.all():
        return True
    equations = hstack([design, -(design @ seen)[:, None]])
    zeros = np.zeros(equations.shape[1]), np.zeros(equations.shape[0])
    return bool(linprog(zeros[0], A_eq=equations, b_eq=zeros[1], bounds=(1, None)).status != 2)


def _on_core(table: np.ndarray, core: Sequence[Clique]) -> np.ndarray:
    return margin(table, [axis for clique in core for axis in clique])


def _design(support: np.ndarray, cliques: Sequence[Clique]) -> Any:
    """Give the sparse matrix that turns the cells of the support into their margins."""
    from scipy.sparse import csc_array

    keys, rows, start = np.nonzero(support), [], 0
    for clique in cliques:
        shape = [support.shape[axis] for axis in clique]
        rows.append(start + np.ravel_multi_index([keys[axis] for axis in clique], shape))
        start += math.prod(shape)
    if start > MAX_MARGIN_CELLS:
        raise LimitError(
            f"The cliques on this graph's chordless cycles have {start:,} cells, and the limit is "
            f"{MAX_MARGIN_CELLS:,}. Merge rare levels, or make the graph decomposable."
        )
    places = np.stack(rows, axis=1).ravel()
    starts = np.arange(0, len(places) + 1, len(cliques))
    return csc_array((np.ones(len(places)), places, starts), (start, len(keys[0])))
