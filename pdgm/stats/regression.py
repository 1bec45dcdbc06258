"""Least squares on moments. `EXACT` decides the rank, in `whitener` and in `eliminate`."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pdgm.stats.moments import Moments

EXACT = 1e-11  # a feature with less of its variance left than this is determined by the others


def inverse_factor(scatter: np.ndarray) -> np.ndarray:
    """Give the lower triangular weights that make features of full rank orthonormal in turn."""
    return np.linalg.inv(np.linalg.cholesky(scatter))


def whitener(scatter: np.ndarray, squares: np.ndarray | None = None) -> np.ndarray:
    """Give W, with a column for each dimension of the scatter, such that W' scatter W = I.

    `squares` holds the sums of squares against which rounding noise is told from variation. By
    default they are the scatter's own.
    """
    squares = scatter.diagonal() if squares is None else squares
    if len(scatter) == 1:
        left = scatter[0, 0] > EXACT * squares[0] > 0
        return scatter**-0.5 if left else np.empty((1, 0))
    scale = np.where(squares > 0, squares, np.inf) ** -0.5
    corr = scatter * scale * scale[:, None]
    with suppress(np.linalg.LinAlgError):  # Cholesky is much the quicker, but needs full rank
        inverse = inverse_factor(corr)
        if np.vdot(inverse, inverse) < 1 / EXACT:
            return (inverse * scale).T
    values, vectors = np.linalg.eigh(corr)
    left = values > EXACT
    return vectors[:, left] * scale[:, None] / np.sqrt(values[left])


def least_squares(scatter: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Solve scatter @ slopes = cross. Where that is ambiguous, take the least standardised ones."""
    root = whitener(scatter)
    return root @ (root.T @ cross)


class Regression(NamedTuple):
    """The later features of some moments, regressed on the first k and an intercept a group."""

    moments: Moments
    slopes: np.ndarray  # (k, responses)
    residual: np.ndarray  # (responses, responses) the scatter that is left
    root: np.ndarray  # (k, rank): root @ root.T inverts the regressors' scatter
    dof: float  # the cases, less the groups and the rank

    @property
    def intercepts(self) -> np.ndarray:
        """(groups, responses)"""
        k, mean = len(self.slopes), self.moments.mean
        return mean[:, k:] - mean[:, :k] @ self.slopes

    def standardiser(self, responses: Any = slice(None)) -> np.ndarray:
        """Give the weights that make some responses' residuals uncorrelated, with squares of 1."""
        squares = self.moments.squares()[len(self.slopes) :]
        return whitener(self.residual[responses, responses], squares[responses])


def regress(moments: Moments, k: int, ridge: np.ndarray | None = None) -> Regression:
    """Fit by least squares. `ridge` is added to the diagonal of the regressors' scatter."""
    scatter = moments.scatter
    inner = scatter[:k, :k] if ridge is None else scatter[:k, :k] + np.diag(ridge)
    root = whitener(inner, moments.squares()[:k]) if k else np.empty((0, 0))
    shared = root.T @ scatter[:k, k:]
    slopes, residual = root @ shared, scatter[k:, k:] - shared.T @ shared
    dof = moments.n - int(np.count_nonzero(moments.mass)) - root.shape[1]
    if ridge is not None:
        residual -= slopes.T @ (ridge[:, None] * slopes)
        dof += float(ridge @ (root * root).sum(axis=1))
    return Regression(moments, slopes, residual, root, dof)


def eliminate(scatter: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the first k features out of the rest, in a stack of many small scatter matrices.

    Returns the residual scatter and the rank of those k features. A feature of which nothing is
    left has a residual variance of exactly 0.
    """
    floor = EXACT * scatter.diagonal(axis1=1, axis2=2)
    rank = np.zeros(len(scatter), int)
    for step in range(k):
        pivot, row = scatter[:, 0, 0], scatter[:, 0, 1:]
        new = pivot > floor[:, step]
        slopes = row / np.where(new, pivot, np.inf)[:, None]
        scatter = scatter[:, 1:, 1:] - row[:, :, None] * slopes[:, None, :]
        rank += new
    left = scatter.diagonal(axis1=1, axis2=2) > floor[:, k:]
    return scatter * (left[:, :, None] & left[:, None, :]), rank
