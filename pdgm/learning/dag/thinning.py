"""A short stand-in for a long categorical table, on which a search can afford its restarts."""

from dataclasses import replace

import numpy as np

from pdgm.learning.dag.sample import Sample, relabelled

THINNED = 2**15  # rows


def thinned(sample: Sample) -> Sample | None:
    """Take evenly spaced rows from a scrambled order that their values fix, or None if few."""
    if len(sample.levels) < len(sample) or sample.n <= 3 * THINNED:
        return None
    rng, key = np.random.default_rng(0), np.zeros(len(sample.weights), np.int64)
    for codes, levels in zip(relabelled(sample).codes, sample.levels):
        key ^= rng.integers(2**63, size=levels).take(codes)
    order = np.argsort(key)
    marks = np.arange(THINNED) * int(sample.n) // THINNED
    rows = order[np.searchsorted(sample.weights[order].cumsum(), marks, side="right")]
    codes, values = sample.codes.take(rows, axis=1), sample.values[rows]
    return replace(sample, n=float(THINNED), codes=codes, values=values, weights=np.ones(THINNED))
