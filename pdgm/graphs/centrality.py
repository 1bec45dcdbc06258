"""How central each node of a weighted graph is (Opsahl, Agneessens and Skvoretz 2010)."""

import numpy as np

MEASURES = ["strength", "expected_influence", "betweenness", "closeness"]
_BLOCK = 2**22  # (source, edge) pairs in memory at once


def centralities(size: int, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Give the MEASURES of each node, for edges x - y of length 1 / |weight|."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    present = abs(weight) > 1e-9
    x, y, weight = x[present], y[present], np.tile(weight[present], 2).astype(float)
    tail, head = np.r_[x, y].astype(np.int32), np.r_[y, x].astype(np.int32)
    length = 1 / abs(weight)
    distance = dijkstra(csr_array((length, (tail, head)), shape=(size, size)))
    blocks = np.array_split(distance, 1 + size * max(size, len(tail)) // _BLOCK)
    betweenness = sum(_through(block, tail, head, length) for block in blocks if len(block)) / 2
    # A node that reaches only some of the others is scaled down by their share.
    reached = np.isfinite(distance).sum(axis=1) - 1
    total = distance.sum(axis=1, where=np.isfinite(distance))
    closeness = np.divide(reached**2, (size - 1) * total, out=np.zeros(size), where=reached > 0)
    strength, influence = (np.bincount(tail, w, size) for w in (abs(weight), weight))
    return np.column_stack([strength, influence, betweenness, closeness])


def _through(
    distance: np.ndarray, tail: np.ndarray, head: np.ndarray, length: np.ndarray
) -> np.ndarray:
    """Sum, for each node, the shares of shortest paths from some sources that pass through it.

    The two recursions of Brandes (2001) are triangular systems once each source's nodes are
    numbered by their distance from it, so all sources are solved for at once.
    """
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import spsolve_triangular

    near, far = distance[:, tail], distance[:, head]
    source, edge = np.nonzero((near < far) & (near + length <= far * (1 + 1e-12)))
    number = np.argsort(np.argsort(distance, axis=1), axis=1).astype(np.int32)
    number += distance.shape[1] * np.arange(len(distance), dtype=np.int32)[:, None]
    ends = number[source, head[edge]], number[source, tail[edge]]
    steps = csc_array((-np.ones(len(edge)), ends), shape=(distance.size, distance.size))
    start = np.zeros(distance.size)
    start[number[distance == 0]] = 1
    paths = spsolve_triangular(steps, start, unit_diagonal=True)
    each = np.divide(1, paths, out=np.zeros_like(paths), where=paths > 0)
    onward = spsolve_triangular(steps.T, each, lower=False, unit_diagonal=True) - each
    return (paths * onward * (1 - start))[number].sum(axis=0)
