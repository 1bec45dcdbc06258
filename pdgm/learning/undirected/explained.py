"""The share of each node's variance that its neighbours explain."""

from collections.abc import Hashable

import numpy as np

from pdgm.graphs import Graph
from pdgm.sources.cells import Cells, Request, group, sum_by
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source


def explained(source: Source, selection: Selection, graph: Graph) -> dict[Hashable, float]:
    """Give each node's adjusted R² on its neighbours, from the rows complete in those.

    The regression has an intercept for each cell of the categorical neighbours. A categorical node
    enters as the indicators of its levels, whose variances add up to its Gini variance.
    """
    column = {source.labels[j]: j for j in selection.columns}
    joined = [node for node in graph.nodes if graph.neighbors(node)]
    families = [[column[v] for v in (*graph.neighbors(node), node)] for node in joined]
    nominal = set(selection.categorical)
    requests = [
        Request(tuple(j for j in js if j in nominal), tuple(j for j in js if j not in nominal))
        for js in families
    ]
    shares = dict.fromkeys(graph.nodes, 0.0)
    for node, cells in zip(joined, source.cells(requests)):
        shares[node] = _share(cells, column[node] in nominal) if cells.n else np.nan
    return shares


def _share(cells: Cells, categorical: bool) -> float:
    """Regress the last column of its kind on the others, within strata."""
    if categorical:
        axes, level = range(len(cells.shape) - 1), cells.keys[:, -1]
        strata = cells.margin(axes)
        stratum, _ = group([cells.keys[:, a] for a in axes], strata.shape, len(level))
        total = cells.n - (np.bincount(level, cells.count) ** 2).sum() / cells.n
        within = cells.n - (cells.count**2 / strata.count[stratum]).sum()
        apart = cells.count[:, None] * (cells.mean - strata.mean[stratum])
        xx, xy = strata.scatter.sum(axis=0), sum_by(level, apart, cells.shape[-1]).T
    else:
        strata, scatter = cells, cells.scatter.sum(axis=0)
        between = cells.mean[:, -1] - np.average(cells.mean[:, -1], weights=cells.count)
        within, xx, xy = scatter[-1, -1], scatter[:-1, :-1], scatter[:-1, -1:]
        total = within + cells.count @ between**2
    sd = np.sqrt(np.where(xx.diagonal() > 0, xx.diagonal(), 1))[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(xx / (sd * sd.T), xy / sd)
    dof = cells.n - len(strata.count) - rank
    if dof <= 0 or total <= 0:
        return np.nan
    residual = within - np.vdot(slopes, xy / sd)
    return float(np.clip(1 - residual / dof / (total / (cells.n - 1)), 0, 1))
