"""Spare PC most of its tests where each of them would read the rows."""

import numpy as np

from pdgm.stats.gram import Gram
from pdgm.stats.regression import EXACT
from pdgm.threads import checkpoint

TRIES = 2  # sets of one size that are tested for a pair


def shortlist(gram: Gram, tests: np.ndarray) -> np.ndarray:
    """Keep, of each pair's rows (*given, x, y), those that leave the least linear dependence."""
    tests = np.unique(np.column_stack([np.sort(tests[:, :-2]), tests[:, -2:]]), axis=0)
    pair = tests[:, -2] * len(gram.sizes) + tests[:, -1]
    left = _log_det(gram, tests[:, :-1]) + _log_det(gram, np.delete(tests, -2, axis=1))
    left -= _log_det(gram, tests) + _log_det(gram, tests[:, :-2])  # -log of Wilks' lambda
    order = np.lexsort([left.round(7), pair])
    rank = np.arange(len(order)) - np.searchsorted(pair[order], pair[order])
    return tests[order[rank < TRIES]]


def _log_det(gram: Gram, sets: np.ndarray) -> np.ndarray:
    """Give the log determinant of the features of each set of nodes."""
    sets = np.sort(sets)
    keys = sets.view(f"V{sets.itemsize * sets.shape[1]}")[:, 0]
    _, first, back = np.unique(keys, return_index=True, return_inverse=True)
    starts, sizes = gram.starts[sets[first]], gram.sizes[sets[first]]
    totals, found = sizes.sum(axis=1), np.empty(len(first))
    for total in np.unique(totals).tolist():
        alike = np.flatnonzero(totals == total)
        for part in np.array_split(alike, len(alike) * total**2 // 2**20 + 1):
            checkpoint()
            size = sizes[part].ravel()
            places = (starts[part].ravel() - size.cumsum() + size).repeat(size)
            places = (places + np.arange(len(places))).reshape(len(part), total)
            blocks = gram.corr[places[:, :, None], places[:, None, :]]
            found[part] = np.linalg.slogdet(blocks + 10 * EXACT * np.eye(total))[1]
    return found[back]
