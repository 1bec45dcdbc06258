"""A node's distribution given its parents, as the score sees it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from pdgm.learning.dag.scores import covariances
from pdgm.sources.cells import Cells
from pdgm.stats.regression import least_squares

Row = Mapping[int, np.ndarray]  # each node's codes or values, in 2-D shapes that broadcast


class Local:
    """A regression in each cell for a numeric child; a table, or a discriminant, for another.

    `cells` summarises the standardised `numeric` nodes within the `categorical` ones. The child
    comes last among those of its kind.
    """

    def __init__(
        self, cells: Cells, categorical: Sequence[int], numeric: Sequence[int], child: int
    ) -> None:
        self.child, self.members, self.shape = child, [*categorical, *numeric], cells.shape
        self.by, self.inputs = ([v for v in part if v != child] for part in (categorical, numeric))
        size, cov = math.prod(cells.shape), covariances(cells)
        seen = np.ravel_multi_index(tuple(cells.keys.T), cells.shape) if cells.shape else [0]
        mean = np.zeros((size, len(numeric)))
        mean[seen] = cells.mean
        self.variance, self.width = None, 1  # the width is the values computed for each answer
        if child in numeric:
            which = np.full(size, -1)  # a cell without rows takes the pooled covariance
            which[seen] = np.arange(len(cells.count))
            last = np.linalg.inv(cov)[which, -1]
            self.slopes, self.variance = -last[:, :-1] / last[:, -1:], 1 / last[:, -1]
            self.intercept = mean[:, -1] - (self.slopes * mean[:, :-1]).sum(axis=1)
            return
        count = cells.dense().reshape(-1, cells.shape[-1])
        count += 0.5 * (count.sum(axis=0) + 1e-9) / cells.n
        slopes = least_squares(cov[-1], mean.T).T if numeric else mean
        lift = (slopes * mean).sum(axis=1).reshape(count.shape) / 2
        self.slopes = slopes.reshape(*count.shape, len(numeric))
        self.intercept = np.log(count / count.sum(axis=1, keepdims=True)) - lift
        self.width = cells.shape[-1] if numeric else 1

    def log_density(self, row: Row) -> np.ndarray:
        cell, own = np.zeros((1, 1), np.intp), row[self.child]
        for v, levels in zip(self.by, self.shape):
            cell = cell * levels + row[v]
        if self.variance is not None:
            terms = (self.slopes[cell, k] * row[v] for k, v in enumerate(self.inputs))
            apart = own - self.intercept[cell] - sum(terms)
            return -(apart**2 / self.variance[cell] + np.log(self.variance[cell])) / 2
        if not self.inputs:
            return self.intercept[cell, own]
        terms = (self.slopes[cell, :, k] * row[v][..., None] for k, v in enumerate(self.inputs))
        odds = special.log_softmax(self.intercept[cell] + sum(terms), axis=2)
        return np.take_along_axis(odds, own[..., None], axis=2)[..., 0]
