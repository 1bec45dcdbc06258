"""All columns in one covariance matrix, to screen thousands of pairs by linear algebra alone."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.stats.regression import whitener
from pdgm.stats.tails import f_logsf

Feature = tuple[int, int]


def features_of(source: Source, columns: Sequence[int], nominal: Collection[int]) -> list[Feature]:
    sizes = {j: max(len(source.variable(j).levels), 2) for j in columns if j in nominal}
    return [(j, k) for j in columns for k in (range(1, sizes[j]) if j in sizes else [-1])]


def feature_rows(chunk: Chunk, features: Sequence[Feature]) -> np.ndarray:
    return np.array([chunk.values(j) if k < 0 else chunk.codes(j) == k for j, k in features], float)


RIDGE = 1e-10  # keeps the matrix invertible where one column's levels nest in another's


class Gram(NamedTuple):
    """The correlations of features. Those of one column are uncorrelated, and stand together."""

    corr: np.ndarray  # (features, features)
    starts: np.ndarray  # (columns + 1,) where each column's features begin
    n: np.ndarray  # (columns, columns) rows that hold both

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def features(self, columns: Sequence[int]) -> np.ndarray:
        return np.array([f for c in columns for f in range(*self.starts[c : c + 2])], np.intp)

    def partial(self, columns: Sequence[int]) -> np.ndarray:
        """Relate each pair of these columns given the others among them.

        An entry is the partial correlation, or with several features the root of Pillai's trace.
        """
        places, sizes = self.features(columns), self.sizes[list(columns)]
        precision = np.linalg.inv(self.corr[np.ix_(places, places)] + RIDGE * np.eye(len(places)))
        white, starts = whiten_blocks(precision, np.r_[0, sizes.cumsum()])
        trace = np.add.reduceat(np.add.reduceat(white**2, starts[:-1]), starts[:-1], axis=1)
        return -np.sqrt(trace) * np.sign(white[np.ix_(starts[:-1], starts[:-1])])


def pillai(
    root: np.ndarray, p: np.ndarray, q: np.ndarray, dof: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Give F and its log p-value from the root of Pillai's trace; exact if p or q is 1."""
    smaller = np.minimum(p, q)
    residual_dof = np.maximum(smaller * (dof - np.maximum(p, q)), 1e-9)
    share = np.minimum(root**2 / smaller, 1 - 1e-15)
    f = share / (1 - share) * residual_dof / (p * q)
    return f, f_logsf(f, p * q, residual_dof)


def gram(
    source: Source, columns: Sequence[int], nominal: Collection[int], wide: bool = False
) -> Gram:
    """Summarise columns that vary. Gaps are filled by EM among numbers, and else by the mean.

    A `wide` summary is never inverted whole, so it has no EM, and the caller limits its size.
    """
    own = [features_of(source, [j], nominal) for j in columns]
    features = [*chain(*own)] if wide else features_of(source, columns, nominal)
    starts = np.r_[0, np.cumsum([*map(len, own)])]
    if not wide and not any(j in nominal for j in columns):
        _, _, cov, pairs = source.moments(columns)
    else:
        margins = source.cells(
            [Request((j,)) if j in nominal else Request((), (j,)) for j in columns]
        )
        means = [
            cells.dense()[1:] / cells.n if j in nominal else cells.mean[0]
            for j, cells in zip(columns, margins)
        ]
        cov, pairs = source.sum(partial(_sums, columns, features, np.concatenate(means)), columns)
    return Gram(*whiten_blocks(cov, starts), pairs)


def _sums(
    columns: Sequence[int], features: list[Feature], mean: np.ndarray, chunk: Chunk
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the features' products, with gaps at the mean, and count each pair's rows."""
    cov, pairs = np.zeros((len(features), len(features))), np.zeros((len(columns), len(columns)))
    owner = [columns.index(j) for j, _ in features]
    for start in range(0, len(chunk), 4096):
        part = chunk.take(slice(start, start + 4096))
        root = 1.0 if part.weights is None else np.sqrt(part.weights)
        present = np.array([~part.gaps(j) for j in columns])
        values = np.where(present[owner], feature_rows(part, features) - mean[:, None], 0) * root
        present = present * root
        cov += values @ values.T
        pairs += present @ present.T
    return cov, pairs


def whiten_blocks(matrix: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn each diagonal block into an identity of its rank; give the matrix and the new starts."""
    scale = np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf) ** -0.5
    matrix = matrix * scale * scale[:, None]
    keep = np.ones(len(matrix), bool)
    for start, end in pairwise(starts):
        if end - start > 1:
            weights = whitener(matrix[start:end, start:end], np.ones(end - start))
            used = slice(start, start + weights.shape[1])
            matrix[used] = weights.T @ matrix[start:end]
            matrix[:, used] = matrix[:, start:end] @ weights
            keep[max(used.stop, start + 1) : end] = False
    return matrix[np.ix_(keep, keep)], np.r_[0, keep.cumsum()][starts]
