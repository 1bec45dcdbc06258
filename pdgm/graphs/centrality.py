"""How central each node of a weighted graph is.

The measures are those of Opsahl, Agneessens and Skvoretz (2010), and their bridge forms, which
count only what joins different groups, those of Jones, Ma and McNally (2021).
"""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pdgm.display.plan import group_of
from pdgm.errors import PdgmValueError, listing

MEASURES = ["strength", "expected_influence", "betweenness", "closeness"]
BRIDGES = [f"bridge_{name}" for name in MEASURES]
NO_EDGE = 1e-9  # a weight up to this size marks an edge whose effect is 0 or unknown


def centralities(
    weights: np.ndarray, measures: Sequence[str], groups: np.ndarray | None = None
) -> np.ndarray:
    """Give each node's measures, from a symmetric matrix. An edge's length is 1 / |weight|."""
    weights = np.where(abs(weights) > NO_EDGE, weights, 0.0)
    columns = []
    for name in measures:
        own = groups if name in BRIDGES else np.arange(len(weights))
        assert own is not None
        columns.append(_MEASURES[name.removeprefix("bridge_")](weights, own))
    return np.column_stack(columns)


def group_codes(nodes: Sequence[Hashable], groups: Any) -> np.ndarray:
    """Number the groups of the nodes, each of which must have one."""
    found = group_of(nodes, groups)
    if loose := [v for v in nodes if v not in found]:
        raise PdgmValueError(f"Bridge centrality needs a group for {listing(loose)} too.")
    names = list(dict.fromkeys(found.values()))
    if len(names) < 2:
        raise PdgmValueError("Bridge centrality needs two groups or more.")
    return np.array([names.index(found[v]) for v in nodes])


def _influence(weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return weights.sum(axis=1, where=groups[:, None] != groups)


def _lengths(weights: np.ndarray) -> np.ndarray:
    return np.divide(1, abs(weights), out=np.zeros_like(weights), where=weights != 0)


def _betweenness(weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    import networkx

    graph = networkx.from_numpy_array(_lengths(weights))
    members = [np.flatnonzero(groups == group).tolist() for group in np.unique(groups)]
    if len(members) == len(graph):
        return _listed(networkx.betweenness_centrality(graph, weight="weight", normalized=False))
    # networkx halves the paths of an undirected graph, as if it had counted them from both ends.
    return 2 * np.sum(
        [
            _listed(networkx.betweenness_centrality_subset(graph, a, b, weight="weight"))
            for a, b in combinations(members, 2)
        ],
        axis=0,
    )


def _closeness(weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import dijkstra

    distance, others = dijkstra(_lengths(weights)), groups[:, None] != groups
    reached = others & np.isfinite(distance)
    count, total = reached.sum(axis=1), distance.sum(axis=1, where=reached)
    # A node that reaches only some of the others is scaled down by their share.
    return np.divide(count**2, others.sum(axis=1) * total, out=total * 0, where=count > 0)


def _listed(values: dict[int, float]) -> np.ndarray:
    return np.array([values[v] for v in range(len(values))])


_MEASURES = {
    "strength": lambda weights, groups: _influence(abs(weights), groups),
    "expected_influence": _influence,
    "betweenness": _betweenness,
    "closeness": _closeness,
}
