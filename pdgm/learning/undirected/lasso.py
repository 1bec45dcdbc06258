"""The graphical lasso: at one penalty, along a path, and chosen by the extended BIC.

It minimises tr(SK) - log det K + penalty × the sum of |K| off the diagonal, over precisions K.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.threads import checkpoint, progress
from pdgm.undirected.completion import is_definite

PENALTIES = 100
SMALLEST = 0.01  # the last penalty of the path, as a share of the first
TOLERANCE = 1e-5  # change of the fitted matrix in a sweep, as a share of the penalty
ROUGH = 5e-5  # the same along a path, on the scale of correlations
MAX_SWEEPS = 10_000


class Lasso:
    """A solver that starts each penalty from its solution for the one before, which is larger."""

    def __init__(self, s: np.ndarray) -> None:
        self.s = np.ascontiguousarray(s)
        self.w, self.beta = np.diag(s.diagonal()), np.zeros(s.shape)
        self.penalty = float(np.abs(s - self.w).max())  # the least that leaves no edge
        self.before: tuple[float, np.ndarray, np.ndarray] | None = None

    def solve(self, penalty: float, rough: bool = False) -> np.ndarray:
        """Give the precision matrix."""
        from pdgm.kernels.glasso import sweep

        if penalty >= self.penalty and not self.beta.any():
            return np.diag(1 / self.s.diagonal())
        tolerance = min(ROUGH, penalty / 100) if rough else TOLERANCE * penalty
        moved = penalty if self.before is None else 0.0
        self._start(penalty)
        self.penalty = penalty
        for _ in range(MAX_SWEEPS):
            checkpoint()
            inner = max(min(moved, penalty) / 100, tolerance / 10)
            moved = sweep(self.s, self.w, self.beta, penalty, inner)
            if not moved > tolerance:
                break
        left = self.s.diagonal() - np.einsum("jk,jk->j", self.w, self.beta)
        if not (moved <= tolerance and left.min() > 0):
            raise PdgmValueError(
                f"The graphical lasso cannot be solved at penalty {penalty:.3g}, because some "
                "columns almost determine others. Raise the penalty."
            )
        half = self.beta / (-2 * left[:, None])
        precision = half + half.T
        np.fill_diagonal(precision, 1 / left)
        return precision

    def _start(self, penalty: float) -> None:
        """Move to a w that is positive definite and within the penalty of s.

        Each sweep keeps it so, which is why a singular s does no harm. A point between s and the
        last solution always serves; one on the line through the last two is nearer, if it does.
        """
        before, last = self.before, (self.penalty, self.w, self.beta)
        self.before = last if self.beta.any() else None
        if before is not None:
            ahead = (penalty - self.penalty) / (self.penalty - before[0])
            w = self.w + ahead * (self.w - before[1])
            w = np.clip(w - self.s, -penalty, penalty) + self.s
            if is_definite(w):
                beta = self.beta + ahead * (self.beta - before[2])
                self.w, self.beta = w, beta * (beta * self.beta > 0)
                return
        self.w = self.w - self.s
        self.w *= penalty / self.penalty
        self.w += self.s
        self.beta = self.beta.copy()


def penalties(s: np.ndarray) -> np.ndarray:
    """Give the penalties of the path, evenly spaced on the log scale from the empty graph down."""
    return np.abs(s - np.diag(s.diagonal())).max() * np.geomspace(1, SMALLEST, PENALTIES)


def path(s: np.ndarray, steps: Sequence[float]) -> Iterator[np.ndarray]:
    """Yield the precision matrix at each of some falling penalties."""
    lasso = Lasso(s)
    return (lasso.solve(penalty, rough=True) for penalty in progress(steps, "Glasso path"))


def choose(s: np.ndarray, n: float, gamma: float, cost: np.ndarray) -> tuple[float, float]:
    """Give the penalty of least EBIC (Foygel and Drton 2010), and that EBIC.

    EBIC = -2 log-likelihood + edges × (log n + 4 gamma log p), and an edge between j and k counts
    as cost[j] × cost[k] edges.
    """
    p, steps = len(s), penalties(s).tolist()
    price = math.log(n) + 4 * gamma * math.log(p)
    # No fit on the path beats the complete graph's, nor the bound that the lasso's dual gives.
    spectrum = np.maximum(np.linalg.eigvalsh(s), 1e-300)
    dual = np.log((1 - SMALLEST) * spectrum + SMALLEST * s.diagonal().min()).sum()
    floor = n * max(p + np.log(spectrum).sum(), dual)
    best = (math.inf, 0.0)
    for penalty, precision in zip(steps, path(s, steps)):
        edges = (cost @ (precision != 0) @ cost - cost @ cost) / 2
        misfit = n * (np.vdot(s, precision) - np.linalg.slogdet(precision)[1])
        best = min(best, (misfit + price * edges, -penalty))
        if (
            floor + 0.8 * price * edges > best[0]
        ):  # later graphs lose, even with a fifth fewer edges
            break
    return -best[1], float(best[0])
