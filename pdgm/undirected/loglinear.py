"""Graphical log-linear models: the table's logarithm is a sum of one term for each clique."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pdgm.display.text import counted
from pdgm.errors import LimitError, PdgmValueError, listing
from pdgm.graphs import Graph
from pdgm.reading.schema import Kind
from pdgm.sources.cells import Cells, group
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.undirected.fit import UndirectedFit, read_graph, search_note
from pdgm.undirected.margins import Clique, exists, margin, peel, rank, ratio, scale

MAX_CELLS = 5_000_000  # in the table, times the number of patterns of gaps
TOLERANCE = 1e-10  # relative change of a margin in a sweep
PATIENCE = 100  # sweeps before asking whether the fit exists at all
MAX_SWEEPS = 100_000

Patterns = dict[Clique, np.ndarray]  # the counts of the rows that hold just these axes


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearFit(UndirectedFit):
    """A graphical log-linear model.

    Cells in an empty margin of a clique are fitted as 0. They count for no degrees of freedom, and
    neither do the parameters that only they could show.

    >>> import pdgm
    >>> fit = pdgm.datasets.breast_cancer().gm.fit_loglinear("centre - grade; outcome")
    >>> round(float(fit.fitted["Boston", "malignant", "died"]), 2)
    29.75
    """

    _title = "Log-linear model"
    _levels: tuple[tuple[Any, ...], ...]
    _observed: np.ndarray
    _fitted: np.ndarray
    _gaps: bool

    @property
    def fitted(self) -> pd.Series:
        """The expected count of each cell."""
        return self.table["fitted"]

    @property
    def table(self) -> pd.DataFrame:
        """Each cell's `observed` and `fitted` count, and its Pearson `residual`.

        Rows with gaps are shared out among the observed cells as the fit expects.
        """
        return self._cells(np.arange(self._fitted.size))

    def _residuals(self) -> np.ndarray:
        return ratio(self._observed - self._fitted, np.sqrt(self._fitted))

    def _cells(self, places: np.ndarray) -> pd.DataFrame:
        levels = [pd.Index(named, tupleize_cols=False) for named in self._levels]
        codes = np.unravel_index(places, self._fitted.shape)
        index = pd.MultiIndex(levels, codes, names=self.graph.nodes)
        parts = {"observed": self._observed, "fitted": self._fitted, "residual": self._residuals()}
        cells = pd.DataFrame({name: part.ravel()[places] for name, part in parts.items()}, index)
        return cells if len(levels) > 1 else cells.set_axis(index.get_level_values(0))

    def _same_data(self, other: Self) -> bool:
        axes = [other.graph.nodes.index(node) for node in self.graph.nodes]
        if self._levels != tuple(other._levels[axis] for axis in axes):
            return False
        return self._gaps or np.array_equal(self._observed, other._observed.transpose(axes))

    def _freed_by(self, large: Self) -> int:
        support, nodes = self._fitted > 0, self.graph.nodes
        own, wider = (rank(support, _cliques(fit.graph, nodes)) for fit in (self, large))
        return wider - own

    def _details(self) -> tuple[str | pd.DataFrame, ...]:
        if self._fitted.size <= 16:
            return (self.table,)
        worst = np.argsort(-np.abs(self._residuals()), axis=None, kind="stable")[:5]
        return f"The worst fitted of {self._fitted.size:,} cells:", self._cells(worst)


def fit_loglinear(source: Source, graph: Any) -> LoglinearFit:
    """Fit any graph on categorical columns by maximum likelihood; with gaps, by EM on all rows."""
    graph, columns = read_graph(source, graph)
    source.require(columns, Kind.CATEGORICAL, "fit_loglinear")
    levels = tuple(source.variable(j).levels for j in columns)
    shape, everything = tuple(map(len, levels)), tuple(range(len(columns)))
    patterns = _patterns(source, columns, shape)
    n, cliques = sum(float(part.sum()) for part in patterns.values()), _cliques(graph, graph.nodes)
    notes = [*source.notes(columns), *search_note(graph)]
    if gaps := list(patterns) != [everything]:
        fitted, free = _em(patterns, shape, cliques), _em(patterns, shape, [everything])
        observed = _share_out(patterns, fitted)
        notes.append("Rows with gaps are used, on the assumption that gaps fall at random.")
    else:
        observed = free = patterns[everything]
        fitted = _fit(observed, cliques, graph)
    support, loglik = fitted > 0, _loglik(patterns, fitted)
    cells, estimable = int(support.sum()), rank(support, cliques)
    nominal = estimable if support.all() else rank(np.ones(shape, bool), cliques)
    if cells < fitted.size:
        empty = counted(fitted.size - cells, "cell")
        notes.append(
            f"Fitted as 0 and left out of the degrees of freedom: {empty} in empty margins."
        )
    if cells > estimable and (fitted[support] < 1).mean() > 0.2:
        notes.append(
            "Many cells expect less than one row, so the deviance's p-value is unreliable. "
            "Use compare() on nested fits, or check(graph)."
        )
    deviance = max(2 * (_loglik(patterns, free) - loglik), 0.0)
    figures = n, loglik, nominal - 1, deviance, cells - estimable, tuple(notes)
    return LoglinearFit(graph, *figures, levels, observed, fitted, gaps)


def _cliques(graph: Graph, nodes: Sequence[Any]) -> list[Clique]:
    """Give the cliques as axes, in the order that fits a decomposable graph in one sweep."""
    core, peeled = peel([tuple(map(nodes.index, clique)) for clique in graph.cliques()])
    return core + [clique for clique, _ in peeled]


def _patterns(source: Source, columns: Sequence[int], shape: tuple[int, ...]) -> Patterns:
    """Count the rows, apart for each pattern of gaps."""
    size = math.prod(shape)
    if size > MAX_CELLS or len(shape) > 32:
        raise LimitError(
            f"The table of {source.listing(columns)} has {size:,} cells; the limit is "
            f"{MAX_CELLS:,} cells and 32 columns. Fit fewer columns, or merge rare levels. "
            "check(graph) tests a graph of any size."
        )
    cells = source.sum(partial(_count_with_gaps, columns, shape), columns)
    present = cells.keys > 0
    kinds, kind = np.unique(present, axis=0, return_inverse=True)
    if size * len(kinds) > MAX_CELLS:
        raise LimitError(
            f"The table has {size:,} cells and {len(kinds):,} patterns of gaps, and the limit of "
            f"their product is {MAX_CELLS:,}. Fit fewer columns, or drop the rows with gaps."
        )
    for j, held in zip(columns, present.sum(axis=0)):
        if not held:
            raise PdgmValueError(f"Column {source.labels[j]!r} is empty. Take it out of the graph.")
    patterns = {}
    for k, held in enumerate(kinds):
        rows, table = kind.ravel() == k, np.zeros(np.where(held, shape, 1))
        table[tuple(np.maximum(cells.keys[rows] - 1, 0).T)] = cells.count[rows]
        patterns[tuple(np.flatnonzero(held).tolist())] = table
    patterns.pop((), None)
    return patterns


def _count_with_gaps(columns: Sequence[int], shape: Sequence[int], chunk: Chunk) -> Cells:
    """Count the cells, with a gap as a further level, 0."""
    if chunk.weights is not None:
        chunk = chunk.take(chunk.weights > 0)
    wider = tuple(levels + 1 for levels in shape)
    cell, keys = group([chunk.codes(j).astype(np.intp) + 1 for j in columns], wider, len(chunk))
    count = np.bincount(cell, chunk.weights, len(keys)).astype(float)
    return Cells(wider, keys, count, np.empty((len(keys), 0)), np.empty((len(keys), 0, 0)))


def _fit(observed: np.ndarray, cliques: Sequence[Clique], graph: Graph) -> np.ndarray:
    fitted, targets = np.ones(observed.shape), [margin(observed, clique) for clique in cliques]
    for sweep in range(MAX_SWEEPS):
        if scale(fitted, cliques, targets) < TOLERANCE:
            return fitted
        if sweep == PATIENCE and not exists(observed, fitted > 0, cliques):
            break
    cycle = listing(graph.nodes[axis] for axis in sorted(set().union(*peel(cliques)[0])))
    raise PdgmValueError(
        f"This graph has no maximum-likelihood fit: the table of {cycle} has empty or almost empty "
        "cells that drive a parameter to infinity. Merge rare levels, or make the graph "
        "decomposable by giving its cycles chords."
    )


def _em(patterns: Patterns, shape: tuple[int, ...], cliques: Sequence[Clique]) -> np.ndarray:
    """Share the rows out and refit in turn, until the likelihood stops rising."""
    fitted, before = np.ones(shape), -math.inf
    for _ in range(MAX_SWEEPS):
        filled = _share_out(patterns, fitted)
        scale(fitted, cliques, [margin(filled, clique) for clique in cliques])
        loglik = _loglik(patterns, fitted)
        if abs(loglik - before) < 1e-7 + 1e-14 * abs(loglik):
            break
        before = loglik
    return fitted


def _share_out(patterns: Patterns, fitted: np.ndarray) -> np.ndarray:
    return fitted * sum(ratio(part, margin(fitted, axes)) for axes, part in patterns.items())


def _loglik(patterns: Patterns, fitted: np.ndarray) -> float:
    shares = fitted / fitted.sum()
    seen = ((part, margin(shares, axes), part > 0) for axes, part in patterns.items())
    return float(sum(part[held] @ np.log(share[held]) for part, share, held in seen))
