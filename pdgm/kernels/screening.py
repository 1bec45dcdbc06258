"""Find, among many conditioning sets, the one that brings a partial correlation closest to 0."""

import numpy as np

from pdgm.kernels.compiling import kernel
from pdgm.kernels.gaussian import FLOOR


@kernel(_nrt=False)
def weakest(
    corr: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    first: np.ndarray,
    sides: np.ndarray,
    counts: np.ndarray,
    subsets: np.ndarray,
    work: np.ndarray,
    best: np.ndarray,
) -> None:
    """For each of the `sides`, try the first `counts` of `subsets`, and write which is best.

    Side s is the pair x[s], y[s]. Its subsets pick from the other neighbours of x[s], which stand
    in `y` from first[s] on. `work` has room for the correlations of one test, and a row for its
    columns.
    """
    k = subsets.shape[1]
    for turn in range(len(sides)):
        side, least = sides[turn], np.inf
        best[turn] = 0
        work[k + 2, k], work[k + 2, k + 1] = x[side], y[side]
        for subset in range(counts[turn]):
            for i in range(k):
                pick = first[side] + subsets[subset, i]
                work[k + 2, i] = y[np.uint64(pick + (pick >= side))]
            for i in range(k + 2):
                row = corr[np.uint64(work[k + 2, i])]
                for j in range(i + 1):
                    work[i, j] = row[np.uint64(work[k + 2, j])]
            for m in range(k):
                inverse = 1 / work[m, m] if work[m, m] > FLOOR else 0.0
                for i in range(m + 1, k + 2):
                    slope = work[i, m] * inverse
                    for j in range(m + 1, i + 1):
                        work[i, j] -= slope * work[j, m]
            if min(work[k, k], work[k + 1, k + 1]) > FLOOR:
                squared = work[k + 1, k] ** 2 / (work[k, k] * work[k + 1, k + 1])
                if squared < least:
                    least, best[turn] = squared, subset
