"""How far groups differ in their partial correlations, on arrays of rows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pdgm.sources.correlations import partial_correlations, standardise

PRIOR_ROWS = 10  # of normal theory, that steady an estimate of a sampling variance


class Differences(NamedTuple):
    """The statistics of one division of the rows into groups."""

    effects: np.ndarray  # (groups, pairs of columns)
    surprise: np.ndarray  # (pairs,) -log of the large-sample p-value of equal effects


def differences(groups: Sequence[np.ndarray], starts: np.ndarray) -> Differences:
    """Compare the groups' partial correlations, each weighted by its own sampling variance.

    Studentising keeps a permutation test at its level where the groups differ in other ways, such
    as their tails (Chung and Romano 2013). The features from starts[k] on are column k's.
    """
    from scipy.special import chdtrc

    p, least = groups[0].shape[1], min(map(len, groups))
    ridge = 1e-8 if least > 2 * p else p / least
    r, variance = np.array([_partials(rows, ridge) for rows in groups]).swapaxes(0, 1)
    z = np.arctanh(r)
    common = (z / variance).sum(axis=0) / (1 / variance).sum(axis=0)
    statistic = _by_column(((z - common) ** 2 / variance).sum(0), starts)
    dof = _by_column(np.ones((p, p)), starts) * (len(groups) - 1)
    surprise = -np.log(np.maximum(chdtrc(dof, statistic), 1e-300))
    return Differences(pair_effects(r, starts), surprise)


def pair_effects(r: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Turn the partial correlations of features into an effect for each pair of columns."""
    single = _by_column(np.ones(r.shape[-2:]), starts) == 1
    combined = np.minimum(np.sqrt(_by_column(r * r, starts)), 1)
    return np.where(single, _by_column(r, starts), combined)


def _by_column(matrix: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sum the entries of the features over each pair of columns."""
    x, y = _pairs(len(starts))
    return np.add.reduceat(np.add.reduceat(matrix, starts, -1), starts, -2)[..., x, y]


@lru_cache(1)
def _pairs(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size, 1)


def _partials(rows: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the partial correlations r, and the variances of their Fisher transforms.

    With u and v the standardised residuals of two features given all others, whose correlation is
    -r, a row's influence on r is -(u v + r (u² + v²) / 2).
    """
    n, p = rows.shape
    centred = rows - rows.mean(axis=0)
    cov = centred.T @ centred / n
    precision = np.linalg.inv(standardise(cov) + ridge * np.eye(p))
    r = np.clip(partial_correlations(precision), -1 + 1e-9, 1 - 1e-9)
    sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
    u = centred @ (precision / np.outer(sd, np.sqrt(precision.diagonal())))
    squares = u * u
    even, odd = squares.T @ squares / n, (squares * u).T @ u / n
    fourth = even.diagonal()
    spread = even + r * (odd + odd.T) + r * r / 4 * (fourth[:, None] + fourth + 2 * even)
    relative = np.maximum(spread, 0) / (1 - r * r) ** 2
    return r, (n * relative + PRIOR_ROWS) / (n + PRIOR_ROWS) / max(n - p - 1, n / 2)
