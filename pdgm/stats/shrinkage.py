"""Many small effects: choosing blocks of features in turn, and shrinking those that are chosen."""

from typing import Any

import numpy as np
from scipy import special

from pdgm.stats.regression import whitener

FAITH = 0.1  # coefficients' worth of belief in a group's first precision, which keeps it finite
SHORTFALL = 0.8  # of its bar, which a block's rough gain must reach to be worked out exactly


class Forward:
    """Forward selection on a `scatter` of features, and their `cross` products with responses.

    The first `held` features are in from the start. A block's gain is the sum of squares that it
    explains: a χ², if the responses have variance 1. Given the `cases`, the responses' `squares`
    supply that variance.
    """

    def __init__(
        self, scatter: np.ndarray, cross: np.ndarray, held: int, squares: Any = None, cases: Any = 0
    ) -> None:
        self.scatter, self.cross, self.left = scatter, cross.copy(), scatter.diagonal().copy()
        self.squares, self.cases = squares, cases
        self.taken = np.empty((0, len(scatter)))  # the whitened features' products with all
        if held:
            self._take(slice(0, held), self._root(slice(0, held)))

    def choose(self, sizes: np.ndarray, alpha: Any, allows: Any = None) -> list[int]:
        """Pick among the blocks that end the features, each while it is significant at its alpha.

        `allows(chosen)` may turn down a list of blocks.
        """
        if not len(sizes):
            return []
        starts = len(self.scatter) - np.cumsum(sizes[::-1])[::-1]
        alpha, responses = np.broadcast_to(alpha, len(sizes)), self.cross.shape[1]
        bars, chosen = special.chdtri(np.multiply(sizes, responses), alpha), list[int]()
        floor, waiting = 1e-8 * self.scatter.diagonal() + 1e-300, np.ones(len(sizes), bool)
        while True:
            each = np.square(self.cross).sum(axis=1) / np.maximum(self.left, floor)
            rough = np.add.reduceat(each, starts) / self._variance
            if not (hopeful := waiting & (rough > SHORTFALL * bars)).any():
                return chosen
            best = int(np.where(hopeful, np.round(rough - bars, 6), -np.inf).argmax())
            waiting[best], block = False, slice(starts[best], starts[best] + sizes[best])
            if allows is None or allows([*chosen, best]):
                root = self._root(block)
                gain = np.square(root.T @ self.cross[block]).sum() / self._variance
                if gain > special.chdtri(root.shape[1] * responses, alpha[best]):
                    self._take(block, root)
                    chosen.append(best)

    @property
    def _variance(self) -> float:
        if self.squares is None:
            return 1.0
        dof = self.cases - len(self.taken)
        return max(self.squares, 1e-9) / (dof * self.cross.shape[1]) if dof > 1 else np.inf

    def _root(self, block: slice) -> np.ndarray:
        own, shared = self.scatter[block, block], self.taken[:, block]
        return whitener(own - shared.T @ shared, 100 * own.diagonal())

    def _take(self, block: slice, root: np.ndarray) -> None:
        new = root.T @ (self.scatter[block] - self.taken[:, block].T @ self.taken)
        explained = root.T @ self.cross[block]
        self.cross -= new.T @ explained
        self.left -= np.square(new).sum(axis=0)
        self.taken = np.concatenate([self.taken, new])
        if self.squares is not None:
            self.squares -= np.square(explained).sum()


class Ridge:
    """Normal priors on groups of coefficients, whose precisions the data may set (MacKay 1992).

    Feature j is in `group[j]`, which starts at a `precision` and may be `learned`. `shape` is the
    penalty at a precision of 1, if not the identity.
    Coefficients are (responses, features); several responses are log
    odds against a first level, and are penalised as if no level came first.
    """

    def __init__(
        self, group: np.ndarray, precision: np.ndarray, learned: np.ndarray, shape: Any = None
    ) -> None:
        self.group, self.first, self.learned, self.shape = group, precision, learned, shape
        self.precision = precision.copy()

    def times(self, b: np.ndarray, responses: int) -> np.ndarray:
        """Multiply (flattened coefficients, columns) by the prior's precision matrix."""
        b = b.reshape(responses, len(self.group), -1)
        b = (b if self.shape is None else self.shape @ b) * self.precision[self.group][:, None]
        if responses > 1:
            b = 2 * (b - b.sum(axis=0) / (responses + 1))
        return b.reshape(responses * len(self.group), -1)

    def step(
        self, at: np.ndarray, gradient: np.ndarray, information: np.ndarray, updates: int = 0
    ) -> np.ndarray:
        """Give Newton's next point, after some `updates` of the precisions on that quadratic.

        It leaves `root`, of the posterior covariance, and the effective number of coefficients.
        """
        responses, updates = len(at), updates if self.learned.any() else 0
        group, sizes = np.tile(self.group, responses), np.bincount(self.group) * responses
        start, identity = at.reshape(-1, 1), np.eye(at.size)
        for left in range(updates, -1, -1):
            self.root = whitener(information + self.times(identity, responses))
            pull = gradient[:, None] - self.times(start, responses)
            found = start + self.root @ (self.root.T @ pull)
            spent = np.bincount(group, np.vecdot(self.times(self.root, responses), self.root))
            self.dof = float(self.root.shape[1] - spent.sum())
            if left:
                squares = np.bincount(group, (found * self.times(found, responses))[:, 0])
                squares = squares / self.precision[: len(sizes)] + FAITH / self.first[: len(sizes)]
                wanted = ((sizes - spent).clip(0) + FAITH) / squares
                np.copyto(self.precision[: len(sizes)], wanted, where=self.learned[: len(sizes)])
        return found.reshape(at.shape)
