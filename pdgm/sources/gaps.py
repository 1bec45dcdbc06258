"""The mean and covariance of numeric columns with gaps, by EM (Dempster, Laird and Rubin 1977)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pdgm.sources.cells import Request, group
from pdgm.sources.chunk import Chunk

if TYPE_CHECKING:
    from pdgm.sources.source import Source

TOLERANCE = 1e-7  # change in a step, in units of the standard deviations
MAX_STEPS = 300


class Moments(NamedTuple):
    """Maximum-likelihood mean and covariance (divisor n), and the rows that hold each pair."""

    n: float
    mean: np.ndarray
    cov: np.ndarray
    pairs: np.ndarray


def fill(
    centred: np.ndarray, precision: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Replace each NaN in zero-mean normal rows by its expectation, in place.

    Returns the sum over the rows of the covariance that remains. With K the precision, the
    missing block m has covariance inv(K_mm) and mean -inv(K_mm) K_mo x_o.
    """
    gaps = np.isnan(centred)
    centred[gaps] = 0
    p, lacking = len(precision), gaps.sum(axis=1)
    remaining = np.zeros(p * p)
    for size in np.unique(lacking[lacking > 0]):
        alike = np.flatnonzero(lacking == size)
        for rows in np.array_split(alike, len(alike) * size * size // 2**22 + 1):
            missing = gaps[rows].nonzero()[1].reshape(len(rows), size)
            pattern, keys = group(list(missing.T), [p] * size, len(rows))
            places = keys[:, :, None] * p + keys[:, None, :]
            cov = np.linalg.inv(precision.ravel()[places])
            pull = np.take_along_axis(centred[rows] @ precision, missing, axis=1)
            centred[rows[:, None], missing] = -np.einsum("rab,rb->ra", cov[pattern], pull)
            cov *= np.bincount(pattern, None if weights is None else weights[rows])[:, None, None]
            remaining += np.bincount(places.ravel(), cov.ravel(), p * p)
    return remaining.reshape(p, p)


def normal_moments(
    source: "Source",
    columns: Sequence[int],
    project: Callable[[np.ndarray], np.ndarray] = lambda cov: cov,
) -> Moments:
    """Estimate the moments from all rows; this is unbiased where values are missing at random.

    `project` fits a model's constraints to the standardised covariance after each step.
    """
    p = len(columns)
    complete, *singles = source.cells(
        [Request((), tuple(columns)), *(Request((), (j,)) for j in columns)]
    )
    centre = np.array([cells.mean.sum() for cells in singles])
    sd = np.sqrt([cells.scatter.sum() / max(cells.n, 1) for cells in singles])
    scale = np.where(sd > 0, sd, 1)
    n, pairs = source.sum(partial(_presence, columns), columns)
    # With few complete rows the likelihood has no maximum; one row of independence gives it one.
    prior = 1e-9 if complete.n > 2 * p else 1.0
    mean, cov = np.zeros(p), np.eye(p)
    for _ in range(MAX_STEPS if n else 0):
        step = partial(_expect, columns, centre + scale * mean, scale, np.linalg.inv(cov))
        first, second = source.sum(step, columns)
        shift, before = first / n, cov
        mean = mean + shift
        cov = project((second - n * np.outer(shift, shift) + prior * np.eye(p)) / (n + prior))
        if max(np.abs(cov - before).max(), np.abs(shift).max()) < TOLERANCE:
            break
    return Moments(n, centre + sd * mean, cov * np.outer(sd, sd), pairs)


def _presence(columns: Sequence[int], chunk: Chunk) -> tuple[float, np.ndarray]:
    present = np.array([~chunk.gaps(j) for j in columns], float)
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    return float(weights @ present.any(axis=0)), (present * weights) @ present.T


def _expect(
    columns: Sequence[int], mean: np.ndarray, scale: np.ndarray, precision: np.ndarray, chunk: Chunk
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the expected standardised rows and their products, over rows that hold any value."""
    rows = (chunk.matrix(columns) - mean) / scale
    some = ~np.isnan(rows).all(axis=1)
    rows, weights = rows[some], None if chunk.weights is None else chunk.weights[some]
    remaining = fill(rows, precision, weights)
    weighted = rows if weights is None else rows * weights[:, None]
    return weighted.sum(axis=0), weighted.T @ rows + remaining
