"""The data of a search, stripped of names, units and column order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pdgm.errors import LimitError
from pdgm.sources.cells import Cells, Request, group, sum_by, tabulate, within
from pdgm.sources.chunk import Chunk
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.gram import Gram

MAX_GATHERED = 2**27  # values in the summary of a table that is not in memory

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # codes, values and weights, as in a Sample
Parents = Sequence[Sequence[int]]  # a DAG, as each node's parents


@dataclass(frozen=True, eq=False)
class Sample:
    """Nodes 0 to c - 1 are categorical and the rest numeric, each in an order that the data fix.

    A search breaks its ties by node, so its answer cannot depend on the table's own order.
    """

    columns: tuple[int, ...]  # each node's column in the source
    n: float
    levels: np.ndarray  # (c,) levels that occur
    codes: np.ndarray  # (c, rows), -1 for a gap
    values: np.ndarray  # (rows, q), standardised, NaN for a gap
    weights: np.ndarray  # (rows,)
    gram: Gram | None = None  # in place of the rows: every node is then a block of numbers
    pairs: np.ndarray | None = None  # (p, p) rows that hold both nodes, where there are gaps
    tails: Any = None  # (p,) beside rows: kurtosis - 2, and at least 1

    @classmethod
    def of(cls, columns: Sequence[int], gram: Gram, n: float) -> "Sample":
        pairs = gram.n if gram.n.min(initial=n) < n * (1 - 1e-12) else None
        empty = np.empty(0, int), np.empty((0, 0), np.int32), np.empty((0, len(columns)))
        return cls(tuple(columns), n, *empty, np.empty(0), gram, pairs)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def counts(self) -> np.ndarray | None:
        """The weights, or None where each is 1."""
        return None if (self.weights == 1).all() else self.weights

    @cached_property
    def terms(self) -> np.ndarray:
        """Each node's columns in a regression: its levels less one, or 1 for a number."""
        if self.gram is not None:
            return self.gram.sizes
        return np.append(self.levels - 1, np.ones(len(self) - len(self.levels)))

    def split(self, nodes: Sequence[int]) -> tuple[list[int], list[int]]:
        """Give the categorical nodes among some, and the numeric ones."""
        c = len(self.levels)
        return [v for v in nodes if v < c], [v for v in nodes if v >= c]

    def cells(self, categorical: Sequence[int], numeric: Sequence[int] = ()) -> Cells:
        """Summarise numeric nodes within the observed cells of categorical ones."""
        places = [v - len(self.levels) for v in numeric]
        shape = tuple(self.levels[list(categorical)].tolist())
        cell, keys = group([self.codes[v] for v in categorical], shape, len(self.weights))
        return Cells(shape, keys, *within(cell, len(keys), self.values.T[places], self.counts))

    def reordered(self, order: np.ndarray) -> "Sample":
        """Renumber the nodes; the categorical ones must stay in front."""
        c = len(self.levels)
        return replace(
            self,
            columns=tuple(self.columns[v] for v in order),
            levels=self.levels[order[:c]],
            codes=self.codes[order[:c]],
            values=self.values[:, order[c:] - c],
            gram=self.gram and self.gram.only(order.tolist()),
            pairs=None if self.pairs is None else self.pairs[order].take(order, axis=1),
            tails=None if self.tails is None else self.tails[order],
        )


def read_sample(source: Source, selection: Selection) -> Sample:
    """Read those of the selected columns that vary: in one pass, but for numbers with gaps."""
    if selection.categorical:
        sample = _read_rows(source, selection.categorical, selection.numeric)
        if len(sample.levels):
            return sample.reordered(_order_of_rows(sample))
    n, mean, cov, pairs = source.moments(selection.numeric)
    varying = np.flatnonzero(cov.diagonal() > (1e-15 * mean) ** 2)
    gram = Gram.of(cov, np.arange(len(cov) + 1), pairs)
    gram = gram.only(varying.tolist()) if len(varying) < len(cov) else gram
    corr = gram.corr
    sample = Sample.of([selection.numeric[k] for k in varying], gram, n)
    return sample.reordered(np.argsort(-np.einsum("ij,ij->i", corr, corr).round(9), kind="stable"))


def _read_rows(source: Source, categorical: Sequence[int], numeric: Sequence[int]) -> Sample:
    shape = [len(source.variable(j).levels) for j in categorical]
    columns = [*categorical, *numeric]
    if source.in_memory and math.prod(shape) * (2 * len(numeric) + 1) > source.n:
        codes, values, weights = _arrays(source.rows(columns), categorical, numeric)
    else:
        codes, values, weights = source.sum(
            partial(_Summary.of, categorical, numeric), columns
        ).rows()
    if not weights.all():
        codes, values, weights = codes[:, weights > 0], values[weights > 0], weights[weights > 0]

    levels = np.zeros(len(codes), int)
    for v, cells in enumerate(source.cells([Request((j,)) for j in categorical])):
        levels[v] = len(cells.count)
        if levels[v] < shape[v]:
            renumbered = np.full(shape[v] + 1, -1, np.int32)
            renumbered[cells.keys[:, 0]] = np.arange(levels[v])
            codes[v] = renumbered[codes[v]]
    spread, units = np.zeros(len(numeric), bool), {}
    for k, column in enumerate(values.T):
        held = ~np.isnan(column)
        if held.any() and np.ptp(column[held]) > 0:
            column -= (mean := np.average(column[held], weights=weights[held]))
            column /= (sd := math.sqrt(np.average(column[held] ** 2, weights=weights[held])))
            spread[k], units[numeric[k]] = True, (mean, sd)
    varying = np.flatnonzero(np.append(levels > 1, spread))
    if len(varying) < len(columns):
        codes, values, levels = codes[levels > 1], values[:, spread], levels[levels > 1]
    pairs = None
    if codes.min(initial=0) < 0 or np.isnan(values).any():
        present = np.vstack([codes >= 0, ~np.isnan(values.T)])
        pairs = ((present * weights) @ present.T).round()
    n = float(weights.sum().round())
    used, tails = tuple(columns[v] for v in varying), np.ones(len(varying))
    if units:
        count, fourth = source.sum(partial(_fourth_powers, units), list(units))
        tails[len(levels) :] = np.maximum(fourth / count - 2, 1)
    return Sample(used, n, levels, codes, values, weights, None, pairs, tails)


def _fourth_powers(units: dict[int, tuple[float, float]], chunk: Chunk) -> np.ndarray:
    """Give each column's count of values, and their sum of fourth powers once standardised."""
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    squares = (((chunk.values(j) - mean) / sd) ** 2 for j, (mean, sd) in units.items())
    return np.array([[weights @ (z >= 0), weights @ np.fmax(z * z, 0)] for z in squares]).T


def _arrays(chunk: Chunk, categorical: Sequence[int], numeric: Sequence[int]) -> Rows:
    codes = np.array([chunk.codes(j) for j in categorical], np.int32)
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights.astype(float)
    return codes, chunk.matrix(numeric), weights


@dataclass
class _Summary:
    """All that any family's score needs: the cells of the complete rows, and the other rows."""

    cells: Cells
    gapped: list[Rows]

    @classmethod
    def of(cls, categorical: Sequence[int], numeric: Sequence[int], chunk: Chunk) -> "_Summary":
        gaps = np.logical_or.reduce([chunk.gaps(j) for j in (*categorical, *numeric)])
        cells = tabulate(chunk, Request(tuple(categorical), tuple(numeric)))
        return cls(cells, [_arrays(chunk.take(gaps), categorical, numeric)])

    def __add__(self, other: "_Summary") -> "_Summary":
        total = _Summary(self.cells + other.cells, self.gapped + other.gapped)
        held = sum(codes.size + values.size for codes, values, _ in total.gapped)
        if held + total.cells.keys.size + total.cells.scatter.size > MAX_GATHERED:
            raise LimitError(
                "The search holds the table's distinct combinations of categories and its rows "
                f"with gaps, and these pass the limit of {MAX_GATHERED:,} values. Use fewer "
                "columns, a sample of the rows, or method='pc'."
            )
        return total

    def rows(self) -> Rows:
        """Stand each cell in by weighted points with its count, mean and scatter.

        These are the mean, moved either way along each axis of the scatter that is not flat.
        """
        cells = self.cells
        sd = np.sqrt(np.einsum("kii->i", cells.scatter) / max(cells.n, 1))
        sd[sd == 0] = 1
        spread, axes = np.linalg.eigh(cells.scatter / np.outer(sd, sd))
        cell, axis = np.nonzero(spread > 1e-13 * cells.count[:, None])
        rank = np.bincount(cell, minlength=len(spread))
        reach = np.sqrt(spread[cell, axis] * rank[cell] / cells.count[cell])
        moves = axes[cell, :, axis] * reach[:, None] * sd
        still = np.flatnonzero(rank == 0)
        owner = np.concatenate([still, cell, cell])
        values = cells.mean[owner] + np.vstack([np.zeros((len(still), len(sd))), moves, -moves])
        points = cells.keys[owner].T, values, (cells.count / np.maximum(2 * rank, 1))[owner]
        codes, numbers, weights = zip(points, *self.gapped)
        return np.hstack(codes).astype(np.int32, order="C"), np.vstack(numbers), np.hstack(weights)


def relabelled(sample: Sample) -> Sample:
    """Number each node's levels by the data, so that their names cannot steer the draws."""
    shifted = sample.codes + 1
    counts = [np.bincount(codes, sample.weights) for codes in shifted]
    mark = sum(np.log(count[codes]) for count, codes in zip(counts, shifted))
    mark = mark + np.nansum(sample.values**2, axis=1)
    for codes, count in zip(shifted, counts):
        typical = np.bincount(codes, mark * sample.weights)[1:] / count[1:]
        order = np.lexsort([typical.round(8), count[1:].round()])
        codes[:] = np.append(-1, np.argsort(order))[codes]
    return replace(sample, codes=shifted)


def _order_of_rows(sample: Sample) -> np.ndarray:
    """Sort each kind of node by figures that no renaming of columns or levels changes."""
    c, weights, values = len(sample.levels), sample.counts, np.nan_to_num(sample.values)
    own, joint = np.zeros((2, len(sample)))
    own[c:] = (((values.T * sample.weights) @ values / sample.n) ** 2).sum(axis=1)
    for v, codes in enumerate(sample.codes):
        codes = codes if sample.pairs is None else codes + 1
        count = np.bincount(codes, weights)
        own[v] = ((count / sample.n) ** 2).sum()
        if values.size:
            sums = sum_by(codes, values * sample.weights[:, None], len(count))
            explained = (sums**2 / count.clip(1)[:, None]).sum(axis=0) / sample.n
            joint[v], joint[c:] = explained.sum(), joint[c:] + explained
    _, alike, ties = np.unique(own[:c].round(10), return_inverse=True, return_counts=True)
    for v in np.flatnonzero(ties[alike] > 1).tolist():
        for u in (
            np.flatnonzero(ties[alike] == 1)[:8].tolist()
            + np.flatnonzero(alike == alike[v]).tolist()
        ):
            shape = sample.levels[[v, u]] + 1
            cell, _ = group(sample.codes[[v, u]] + 1, shape.tolist(), len(sample.weights))
            joint[v] += ((np.bincount(cell, weights) / sample.n) ** 2).sum()
    return np.lexsort([joint.round(10), own.round(10), np.arange(len(sample)) >= c])
