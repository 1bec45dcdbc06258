"""A short stand-in for a long table, on which the order search can afford its restarts.

It depends on the cells' counts, means and scatter alone, as the score does. So it is the same in
any order of the rows, and whether the sample holds the rows or their summary.
"""

from dataclasses import replace

import numpy as np

from pdgm.learning.dag.sample import Sample, relabelled
from pdgm.sources.cells import within

THINNED = 2**14  # rows
RIDGE = 1e-8  # lets a cell of few rows have a Cholesky factor


def thinned(sample: Sample) -> Sample | None:
    """Take evenly spaced observations from the cells in a scrambled order; None for few rows."""
    if not len(sample.levels) or sample.n <= 4 * THINNED:
        return None
    rng, key = np.random.default_rng(0), np.zeros(len(sample.weights), np.int64)
    for codes, levels in zip(relabelled(sample).codes, sample.levels):
        key ^= rng.integers(2**63, size=levels).take(codes)
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    ends = np.bincount(cell, sample.weights).round().cumsum()
    taken = np.searchsorted(ends, np.arange(THINNED) * int(sample.n) // THINNED, side="right")
    codes, values = sample.codes.take(first[taken], axis=1), _draw(sample, cell, taken, rng)
    return replace(sample, n=float(THINNED), codes=codes, values=values, weights=np.ones(THINNED))


def _draw(
    sample: Sample, cell: np.ndarray, taken: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw numbers for each cell taken, from the normal with that cell's mean and covariance."""
    q = sample.values.shape[1]
    means, noise = np.empty((len(taken), q)), rng.normal(size=(len(taken), q))
    if not q:
        return means
    # Turning a column over has to turn its noise over too.
    sums = np.array([np.bincount(cell, column * sample.weights) for column in sample.values.T])
    noise *= np.where((sums**3).sum(axis=1) < 0, -1, 1)
    for part in np.array_split(np.arange(len(taken)), len(taken) * q * q // 2**23 + 1):
        cells, own = np.unique(taken[part], return_inverse=True)
        rows = np.flatnonzero(np.isin(cell, cells))
        numbers, columns = np.searchsorted(cells, cell[rows]), sample.values[rows].T.copy()
        count, mean, scatter = within(numbers, len(cells), columns, sample.weights[rows])
        root = np.linalg.cholesky(scatter / count[:, None, None] + RIDGE * np.eye(q))
        means[part], noise[part] = mean[own], (root[own] @ noise[part, :, None])[..., 0]
    return means + noise
