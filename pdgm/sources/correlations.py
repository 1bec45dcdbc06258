"""Correlation matrices: Pearson's, Spearman's, and those of normal variables behind categories."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdgm.sources.cells import Cells, Request
from pdgm.sources.frame import FrameSource
from pdgm.sources.source import Source

FARTHEST = 8.0  # a threshold with no probability beyond it
STRONGEST = 0.9999
SMALLEST_EIGENVALUE = 1e-3  # of a repaired matrix


class Correlations(NamedTuple):
    """A correlation matrix, the rows behind it, and the rows that hold each column."""

    matrix: np.ndarray
    n: float
    present: np.ndarray
    notes: tuple[str, ...] = ()


def standardise(cov: np.ndarray) -> np.ndarray:
    """Turn covariances into correlations. A constant is correlated with nothing."""
    variance = cov.diagonal()
    scale = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
    corr = cov * np.outer(scale, scale)
    np.fill_diagonal(corr, 1)
    return corr


def partial_correlations(precision: np.ndarray) -> np.ndarray:
    """Give each pair's correlation given the rest, from the inverse covariance matrix."""
    partials = 0.0 - standardise(precision)
    np.fill_diagonal(partials, 1)
    return partials


def pearson(source: Source, columns: Sequence[int]) -> Correlations:
    """Estimate the correlations on all rows, by EM where there are gaps."""
    moments = source.moments(columns)
    return Correlations(standardise(moments.cov), moments.n, moments.pairs.diagonal())


def spearman(source: Source, columns: Sequence[int]) -> Correlations:
    """Estimate the correlations of the mid-ranks."""
    chunk = source.rows(columns, "correlation='spearman'")
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    ranks = chunk.matrix(columns)
    for column in ranks.T:
        held = ~np.isnan(column)
        _, tie = np.unique(column[held], return_inverse=True)
        counts = np.bincount(tie, weights[held])
        column[held] = (counts.cumsum() - counts / 2)[tie]
    frame, places = pd.DataFrame(ranks), range(len(columns))
    freq = False if chunk.weights is None else "count"
    ranked = FrameSource(frame.assign(count=weights), freq, dict.fromkeys(places, "numeric"))
    return pearson(ranked, places)


def polychoric(source: Source, columns: Sequence[int]) -> Correlations:
    """Take each column with levels for a normal variable cut at thresholds, and correlate those.

    Two such columns get the polychoric correlation, and one with a measurement the polyserial
    (Olsson 1979; Olsson, Drasgow and Dorans 1982). Each pair uses the rows that hold both.
    """
    cut = [k for k, j in enumerate(columns) if source.variable(j).levels]
    measured = [k for k in range(len(columns)) if k not in cut]
    pairs, mixed = list(combinations(cut, 2)), [(a, b) for a in cut for b in measured]
    answers = source.cells(
        [Request((columns[k],)) for k in cut]
        + [Request((columns[a], columns[b])) for a, b in pairs]
        + [Request((columns[a],), (columns[b],)) for a, b in mixed]
    )
    margins, tables = answers[: len(cut)], answers[len(cut) : len(cut) + len(pairs)]
    matrix, present = np.eye(len(columns)), np.empty(len(columns))
    present[cut] = [cells.n for cells in margins]
    if measured:
        plain = pearson(source, [columns[k] for k in measured])
        matrix[np.ix_(measured, measured)], present[measured] = plain.matrix, plain.present
    values = [*_polychoric(tables), *map(_polyserial, answers[len(cut) + len(pairs) :])]
    for (a, b), value in zip(pairs + mixed, values):
        matrix[a, b] = matrix[b, a] = value
    spectrum, vectors = np.linalg.eigh(matrix)
    if spectrum[0] > -1e-10:
        return Correlations(matrix, source.n, present)
    repaired = standardise((vectors * np.maximum(spectrum, SMALLEST_EIGENVALUE)) @ vectors.T)
    note = (
        "The pairwise correlations did not form a valid matrix, and were moved by up to "
        f"{np.abs(repaired - matrix).max():.2g} to make one."
    )
    return Correlations((repaired + repaired.T) / 2, source.n, present, (note,))


def _thresholds(counts: np.ndarray) -> np.ndarray:
    """Give the normal quantiles that bound the levels, which run along the last axis."""
    from scipy.special import ndtri

    below = np.cumsum(np.insert(counts, 0, 0, axis=-1), axis=-1)
    return np.clip(ndtri(below / below[..., -1:]), -FARTHEST, FARTHEST)


def _polyserial(cells: Cells) -> float:
    """Solve cov(x, level) = rho sd(x) × the sum of the normal density at the thresholds."""
    scatter = cells.margin().scatter.sum()
    if len(cells.count) < 2 or scatter <= 0:
        return 0.0
    shares, mean = cells.count / cells.n, cells.mean[:, 0]
    cov = (shares * np.arange(len(shares))) @ (mean - shares @ mean)
    density = np.exp(-(_thresholds(cells.count)[1:-1] ** 2) / 2).sum() / np.sqrt(2 * np.pi)
    return float(np.clip(cov / np.sqrt(scatter / cells.n) / density, -STRONGEST, STRONGEST))


def _polychoric(tables: Sequence[Cells]) -> np.ndarray:
    """Give each table's correlation, solving the tables of one shape together."""
    rho, alike = np.zeros(len(tables)), dict[tuple[int, ...], dict[int, np.ndarray]]()
    for k, cells in enumerate(tables):
        table = cells.dense()
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if table.shape == (2, 2) and not table.all():
            # One empty cell would mean a correlation of 1. Move it half a row, with fixed margins.
            sign = 1 if table.diagonal().prod() == 0 else -1
            limit = table.sum(axis=0).min() * table.sum(axis=1).min() / table.sum()
            table = table + sign * min(0.5, limit) * np.array([[1, -1], [-1, 1]])
        if min(table.shape) > 1:
            alike.setdefault(table.shape, {})[k] = table
    for same in alike.values():
        rho[list(same)] = _score(np.array(list(same.values())))
    return rho


def _score(tables: np.ndarray) -> np.ndarray:
    """Maximise each table's likelihood in rho, by Fisher scoring within a shrinking bracket."""
    h = _thresholds(tables.sum(axis=2))[:, :, None]
    k = _thresholds(tables.sum(axis=1))[:, None, :]
    shares = tables / tables.sum(axis=(1, 2), keepdims=True)
    rho, live = np.zeros(len(tables)), np.arange(len(tables))
    low, high = rho - STRONGEST, rho + STRONGEST
    for step in range(60):
        now = rho[live]
        corners = _bivariate_normal(h[live], k[live], now[:, None, None])
        chance, slope = (np.diff(np.diff(corner, axis=1), axis=2) for corner in corners)
        # Where an observed cell has lost all its probability, rho has gone too far from 0.
        lost = ((chance < 1e-13) & (shares[live] > 0)).any(axis=(1, 2))
        relative = slope / np.maximum(chance, 1e-13)
        score = np.where(lost, -now, (shares[live] * relative).sum(axis=(1, 2)))
        low[live], high[live] = np.where(score > 0, (now, high[live]), (low[live], now))
        ahead = now + score / np.maximum((slope * relative).sum(axis=(1, 2)), 1e-300)
        inside = (low[live] <= ahead) & (ahead <= high[live]) & ~lost & (step < 20)
        rho[live] = np.where(inside, ahead, (low[live] + high[live]) / 2)
        live = live[np.abs(rho[live] - now) > 1e-7]
        if not len(live):
            break
    return rho


def _bivariate_normal(
    h: np.ndarray, k: np.ndarray, rho: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give P(X < h, Y < k) by Owen's (1956) formula, and its slope in rho, which is the density."""
    from scipy.special import ndtr, owens_t

    h, k, root = np.where(h == 0, 1e-12, h), np.where(k == 0, 1e-12, k), np.sqrt(1 - rho**2)
    tails = owens_t(h, (k - rho * h) / (h * root)) + owens_t(k, (h - rho * k) / (k * root))
    density = np.exp(-(h**2 - 2 * rho * h * k + k**2) / (2 * root**2)) / (2 * np.pi * root)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - tails, density
