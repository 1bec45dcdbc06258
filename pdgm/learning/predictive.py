"""The network that predicts best: an order of the columns, and then generous parents."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.graphs import DAG
from pdgm.networks.fitting.columns import Block, Column
from pdgm.networks.fitting.fit import fit_bn, numeric_nodes
from pdgm.networks.fitting.forms import FEWEST
from pdgm.networks.fitting.nominal import QUICK
from pdgm.networks.fitting.pilot import Pilot
from pdgm.networks.fitting.reader import Reader
from pdgm.networks.network import Network
from pdgm.sources.selection import select
from pdgm.sources.source import Source
from pdgm.stats.regression import whitener
from pdgm.stats.shrinkage import Forward

ALPHA = 0.157  # the p-value at which one more coefficient lowers AIC
FALSE_PARENTS = 2.0  # that a node may expect, however many columns are on offer
SPARSE = 0.02  # of its rows, past twice the usual share, that a column lacks to be put last
ONE_WAY = 0.05  # of a variance: a curve that explains so much more one way must run that way
MANY_LEVELS = 6
MAX_PARENTS = 16
TABLE_CELLS = 2**12  # of a category whose parents are all categories
ROWS_PER_FEATURE = 4


def fit_predictive(source: Source, **options: Any) -> Network:
    """Choose the arrows, and fit them with shrinkage."""
    if not source.has_rows:
        source.rows((), "fit_bn without a DAG")
    selection = select(source)
    nodes = {source.labels[j]: j for j in selection.columns}
    numeric = numeric_nodes(source, nodes, [], False, [])
    pilot = Pilot(source, Reader(nodes, numeric, ()), predictive=True)
    if (n := pilot.mass.sum()) < FEWEST:
        raise PdgmValueError(
            f"{n:.0f} rows are too few rows to choose arrows from: it takes {FEWEST}. "
            "Add rows, or give the DAG."
        )
    columns = pilot.columns(pilot.values, pilot.mass)
    usable = [c for c in columns if len(c.seen) >= FEWEST and c.varies]
    arrows = _arrows(usable)
    left_out = [note for note in selection.notes if note.startswith("Left out")]
    return fit_bn(
        source, DAG(arrows, nodes=list(nodes)), predictive=True, notes=left_out, **options
    )


def _arrows(columns: Sequence[Column]) -> list[tuple[Hashable, Hashable]]:
    """Choose each column's parents among those before it, on one scatter of all their features."""
    if len(columns) < 2:
        return []
    blocks = [(k, block) for k, column in enumerate(columns) for block in _blocks(column)]
    owners, sizes = np.array([(k, len(block.term)) for k, block in blocks]).T
    places = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    x = np.zeros((sizes.sum(), len(columns[0].mass)))
    for (k, block), own in zip(blocks, places):
        column = columns[k]
        features = block.term.features({column.number: column.seen})
        features -= (features @ column.weights / column.weights.sum())[:, None]
        x[np.ix_(own, column.held)] = features * np.sqrt(column.weights)  # a gap is at the mean
    scatter, arrows = x @ x.T, []
    firsts = [places[owners.searchsorted(k)] for k in range(len(columns))]
    roots = [whitener(scatter[np.ix_(own, own)]) for own in firsts]
    related = _relatedness(scatter, firsts, roots)
    numbers = [k for k, column in enumerate(columns) if not column.levels]
    curves = {k: own for (k, block), own in zip(blocks, places) if block.role == "curve"}
    related[numbers] = _after_curves(
        scatter, related[numbers], [(firsts[k], curves.get(k, [])) for k in numbers]
    )
    order = _in_order(columns, related)
    for turn, k in enumerate(order[1:], 1):
        child, n = columns[k], columns[k].weights.sum()
        # A parent must be there in most of the child's rows.
        usable = [j for j in order[:turn] if columns[j].held[child.held] @ child.weights > n / 2]
        if not len(offered := np.flatnonzero(np.isin(owners, usable))):
            continue
        features, responses = np.concatenate([places[b] for b in offered]), roots[k].shape[1]
        among = scatter[np.ix_(features, features)] * (n / child.mass.sum())
        search = Forward(
            among, scatter[np.ix_(features, firsts[k])] @ roots[k], 0, responses, n - 1
        )
        allows = partial(_allows, child, [columns[j] for j in owners[offered]], sizes[offered])
        chosen = search.choose(sizes[offered], min(ALPHA, FALSE_PARENTS / len(offered)), allows)
        arrows += [(columns[j].label, child.label) for j in np.unique(owners[offered[chosen]])]
    return arrows


def _relatedness(scatter: np.ndarray, firsts: list, roots: list) -> np.ndarray:
    """Sum each column's squared correlations with the others; of labels, the canonical ones."""
    from scipy.linalg import block_diag

    root, own = block_diag(*roots), np.concatenate(firsts)
    squares = np.square(root.T @ scatter[np.ix_(own, own)] @ root).sum(axis=1)
    sizes = [root.shape[1] for root in roots]
    return (np.bincount(np.arange(len(roots)).repeat(sizes), squares, len(roots)) / sizes).round(9)


def _after_curves(scatter: np.ndarray, related: np.ndarray, places: list[tuple]) -> np.ndarray:
    """Put a number after any other of which it is a U or a wave: no curve leads back from those."""
    size, lines = np.sqrt(scatter.diagonal()) + 1e-300, [line[0] for line, _ in places]
    squares = np.square(scatter[:, lines] / np.outer(size, size[lines]))
    explained = np.array([squares[curve].sum(axis=0) for _, curve in places]).reshape(
        len(lines), len(lines)
    )
    leads = explained - explained.T > ONE_WAY
    for _ in lines:
        related = np.maximum(related, (leads * (related[:, None] + 1e-6)).max(axis=0))
    return related


def _in_order(columns: Sequence[Column], related: np.ndarray) -> list[int]:
    """Put late the columns that have most to do with the others, so that they are regressions.

    Labels of many levels come first, being dear as children. Those of two come last, as plain
    classifiers, but for the columns with many gaps: as parents those would have to be filled.
    """
    gaps = [round(1 - column.weights.sum() / column.mass.sum(), 9) for column in columns]
    usual = SPARSE + 2 * np.median(gaps)

    def place(k: int) -> tuple:
        levels = len(columns[k].levels) * (not columns[k].ordered)
        kind = -levels * (levels > MANY_LEVELS), len(columns[k].levels) == 2
        return gaps[k] * (gaps[k] > usual), *kind, related[k], k

    return sorted(range(len(columns)), key=place)


def _allows(child: Column, owners: Sequence[Column], sizes: np.ndarray, chosen: list[int]) -> bool:
    """Say whether a node can afford these blocks."""
    shape = [len(parent.levels) for parent in {owners[b] for b in chosen}]
    cells = len(child.levels) * math.prod(shape)  # 0 unless it is a table
    room = child.weights.sum() / ROWS_PER_FEATURE
    if child.levels and not child.ordered:
        room = min(room, QUICK / (len(child.levels) - 1))
    few = len(shape) <= MAX_PARENTS and cells <= TABLE_CELLS
    return few and (sizes[chosen].sum() <= room or len(chosen) == 1)


def _blocks(column: Column) -> list[Block]:
    """Give the features of a column. The first block stands for it as a child."""
    if column.levels:
        return column.main(shrunk=True, calm=True)
    return [column.calm, *column.heaps, *([column.curve] if column.curve else [])]
