"""The network that predicts best: an order from the search for causes, then generous parents."""

import math
from collections.abc import Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.graphs import DAG
from pdgm.learning.dag import best_parents
from pdgm.networks.fitting import fit_bn
from pdgm.networks.fitting.columns import Block, Column
from pdgm.networks.fitting.fit import numeric_nodes
from pdgm.networks.fitting.general import FEWEST, Pilot
from pdgm.networks.fitting.nominal import QUICK
from pdgm.networks.fitting.reader import Reader
from pdgm.networks.network import Network
from pdgm.sources.selection import select
from pdgm.sources.source import Source
from pdgm.stats.regression import whitener
from pdgm.stats.shrinkage import Forward

ALPHA = 0.157  # the p-value at which one more coefficient lowers AIC
FALSE_PARENTS = 2.0  # that a node may expect, however many columns are on offer
MAX_PARENTS = 16
TABLE_CELLS = 2**12  # of a category whose parents are all categories
ROWS_PER_FEATURE = 4


def fit_predictive(source: Source, **options: Any) -> Network:
    """Choose the arrows, and fit them with shrinkage."""
    source.rows((), "fit_bn without a DAG") if not source.has_rows else None
    selection = select(source)
    labels = {j: source.labels[j] for j in selection.columns}
    nodes = {label: j for j, label in labels.items()}
    numeric = numeric_nodes(source, nodes, [], False, [])
    pilot = Pilot(source, Reader(nodes, numeric, ()))
    if (n := pilot.mass.sum()) < FEWEST:
        raise PdgmValueError(
            f"{n:.0f} rows are too few rows to choose arrows from: it takes {FEWEST}. "
            "Add rows, or give the DAG."
        )
    columns = pilot.columns(pilot.values, pilot.mass)
    usable = [c for c in columns if len(c.seen) >= FEWEST and np.ptp(c.seen) > 0]
    causes = best_parents(source, selection, restarts=0)
    parents = {labels[j]: [labels[k] for k in own] for j, own in causes.items()}
    arrows = _arrows(_in_order(usable, parents))
    left_out = [note for note in selection.notes if note.startswith("Left out")]
    return fit_bn(
        source, DAG(arrows, nodes=list(nodes)), predictive=True, notes=left_out, **options
    )


def _in_order(columns: Sequence[Column], parents: Mapping[Hashable, list]) -> list[Column]:
    """Follow the search, but start with the labels of many levels and end with those of two.

    The first are dear as children, and the last are then plain classifiers.
    """
    depth: dict[Hashable, int] = {}
    for node in TopologicalSorter(parents).static_order():
        depth[node] = 1 + max((depth[parent] for parent in parents[node]), default=0)

    def place(column: Column) -> tuple:
        levels = len(column.levels) * (not column.ordered)
        return -levels * (levels > 6), len(column.levels) == 2, depth[column.label], column.number

    return sorted(columns, key=place)


def _arrows(order: Sequence[Column]) -> list[tuple[Hashable, Hashable]]:
    """Choose each column's parents among those before it, on one scatter of all their features."""
    if not order:
        return []
    blocks = [(k, block) for k, column in enumerate(order) for block in _blocks(column)]
    owners, sizes = np.array([(k, len(block.term)) for k, block in blocks]).T
    ends = np.cumsum(sizes)
    x = np.zeros((ends[-1], len(order[0].mass)))
    for (k, block), size, end in zip(blocks, sizes, ends):
        column = order[k]
        own = block.term.features({column.number: column.seen})
        own -= (own @ column.weights / column.weights.sum())[:, None]
        x[end - size : end, column.held] = own * np.sqrt(column.weights)  # a gap is at the mean
    scatter, arrows = x @ x.T, []
    for k, column in enumerate(order[1:], 1):
        first = owners.searchsorted(k)
        before, own = slice(0, ends[first - 1]), slice(ends[first - 1], ends[first])
        root, n = whitener(scatter[own, own]), column.weights.sum()
        share = n / column.mass.sum()
        search = Forward(
            scatter[before, before] * share, scatter[before, own] @ root, 0, root.shape[1], n - 1
        )
        logit = bool(column.levels) and not column.ordered
        room = min(n / ROWS_PER_FEATURE, QUICK / root.shape[1] if logit else math.inf)

        def allows(chosen: list[int], column: Column = column, room: float = room) -> bool:
            shape = [len(order[j].levels) for j in {*owners[chosen]}]
            cells = len(column.levels) * math.prod(shape)  # 0 unless it is a table
            few = len(shape) <= MAX_PARENTS and cells <= TABLE_CELLS
            return few and (sizes[chosen].sum() <= room or len(chosen) == 1)

        chosen = search.choose(sizes[:first], min(ALPHA, FALSE_PARENTS / first), allows)
        arrows += [(order[j].label, column.label) for j in sorted({*owners[chosen]})]
    return arrows


def _blocks(column: Column) -> list[Block]:
    """Give the features of a column. The first block stands for it as a child."""
    if column.levels:
        return column.main(shrunk=True, calm=True)
    return [column.calm, *column.heaps, *([column.curve] if column.curve else [])]
