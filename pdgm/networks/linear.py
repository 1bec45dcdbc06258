"""All of a network's nodes as lines and indicators: a check on its arrows that assumes none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pdgm.networks.model import gaps_in
from pdgm.stats.regression import whitener

MAX_FEATURES = 400
FEWEST = 5  # rows of a level, below which its covariances would give away their numbers


class Covariance(NamedTuple):
    """The covariance of the nodes' features, and the rows behind each node's."""

    matrix: np.ndarray
    rows: np.ndarray

    def slope(self, cause: np.ndarray, outcome: np.ndarray, held: np.ndarray, n: float) -> tuple:
        """Give a regression's contrast and its standard error.

        `cause` and `outcome` weigh the features; `held` marks the regressors, with the cause's.
        """
        root = whitener(self.matrix[np.ix_(held, held)])
        along, explained = root.T @ cause[held], root.T @ self.matrix[held] @ outcome
        left = max(outcome @ self.matrix @ outcome - explained @ explained, 0)
        error = np.sqrt(left * (along @ along) / max(n - 1 - len(along), 1))
        return float(along @ explained), float(error)


def owners(sizes: Sequence[int]) -> np.ndarray:
    """Give each feature's node. A number has one, and labels have one for each level."""
    return np.arange(len(sizes)).repeat([size or 1 for size in sizes])


def sums(columns: Sequence[np.ndarray], sizes: Sequence[int], mass: np.ndarray) -> np.ndarray:
    """Sum, over the rows that hold each pair of features: 1, the first, and their product."""
    x = np.vstack([c == np.arange(size)[:, None] if size else c for c, size in zip(columns, sizes)])
    x, gaps = x.astype(float), np.array([gaps_in(column) for column in columns])
    if not gaps.any():
        ones = np.ones((len(x), len(x)))
        return np.array([mass.sum() * ones, (x @ mass)[:, None] * ones, (x * mass) @ x.T])
    held = 1.0 - gaps[owners(sizes)]
    x = np.nan_to_num(x)
    return np.array([(held * mass) @ held.T, (x * mass) @ held.T, (x * mass) @ x.T])


def covariance(found: np.ndarray, sizes: Sequence[int]) -> Covariance:
    """Turn `sums` into covariances."""
    n, owner = np.maximum(found[0], 1), owners(sizes)
    matrix = found[2] / n - found[1] * found[1].T / n**2
    kept = (np.take(sizes, owner) == 0) | (found[1].diagonal() >= FEWEST)
    return Covariance(
        matrix * np.outer(kept, kept), n.diagonal()[owner.searchsorted(range(len(sizes)))]
    )
