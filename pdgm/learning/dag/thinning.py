"""A short stand-in for a long table of labels, on which the order search can afford its restarts.

It depends on the cells' counts alone, as the score does. So it is the same in
any order of the rows, and whether the sample holds the rows or their summary.
"""

from dataclasses import replace

import numpy as np

from pdgm.learning.dag.sample import Sample, relabelled

THINNED = 2**14  # rows


def thinned(sample: Sample) -> Sample | None:
    """Take evenly spaced observations from the cells in a scrambled order; None for few rows."""
    if len(sample.levels) < len(sample) or sample.n <= 4 * THINNED:
        return None
    rng, key = np.random.default_rng(0), np.zeros(len(sample.weights), np.int64)
    for codes, levels in zip(relabelled(sample).codes, sample.levels):
        key ^= rng.integers(2**63, size=levels).take(codes)
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    ends = np.bincount(cell, sample.weights).round().cumsum()
    taken = np.searchsorted(ends, np.arange(THINNED) * int(sample.n) // THINNED, side="right")
    codes, values = sample.codes.take(first[taken], axis=1), np.empty((THINNED, 0))
    return replace(sample, n=float(THINNED), codes=codes, values=values, weights=np.ones(THINNED))
