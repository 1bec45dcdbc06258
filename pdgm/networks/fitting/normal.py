"""EM's expectations in closed form, for networks whose nodes are all linear and Gaussian."""

from collections.abc import Iterator, Sequence

import numpy as np

from pdgm.networks.fitting.estimator import Estimator
from pdgm.networks.fitting.reader import Rows
from pdgm.sources.gaps import fill
from pdgm.stats.regression import inverse_factor

BATCH = 2**21  # numbers in the largest temporary array


class Normal:
    """The joint normal of the current parameters: residuals = `line` @ (1, x), with `sd`."""

    def __init__(self, estimators: Sequence[Estimator]) -> None:
        self.nodes = [e.family.node for e in estimators]
        position = {node: 1 + v for v, node in enumerate(self.nodes)}
        self.members = [[0, *(position[v] for v in e.family.members)] for e in estimators]
        self.sd = np.array([e.values[0, -1] for e in estimators])
        self.line = np.zeros((len(self.nodes), 1 + len(self.nodes)))
        for line, members, estimator in zip(self.line, self.members, estimators):
            line[members] = [*-estimator.values[0, :-1], 1]
        # Solving in units of each node's sd keeps the columns' own units out of the pivoting.
        white = self.line[:, 1:] * self.sd / self.sd[:, None]
        self.mean = self.sd * np.linalg.solve(white, -self.line[:, 0] / self.sd)
        self.precision = white.T @ white

    def expect(self, rows: Rows, weights: np.ndarray) -> dict:
        """Give each family's expected count and products of (1, parents..., node)."""
        filled, _, remaining = self._filled(rows, weights)
        sums = (filled.T * weights) @ filled
        sums[1:, 1:] += remaining * np.outer(self.sd, self.sd)
        return {
            node: (sums[0, :1], sums[np.ix_(members, members)][None])
            for node, members in zip(self.nodes, self.members)
        }

    def lost(self, tied: Sequence[int], rows: Rows, weights: np.ndarray) -> tuple:
        """Give the log-likelihood, and the information that the gaps cost the nodes `tied`.

        That is the covariance of the complete rows' score, given what was observed (Louis 1982).
        Each score is a product of two entries of z = (1, x, residuals), and z is its mean plus
        `loading` times standard normals, so the covariance has a linear and a quadratic part.
        """
        p = len(self.nodes)
        left = np.array([a for v in tied for a in (*self.members[v][:-1], 1 + p + v)], np.intp)
        owner = np.array([v for v in tied for _ in self.members[v]], np.intp)
        right = 1 + p + owner
        extend = np.vstack([np.eye(1 + p), self.line]).T
        filled, gaps, _ = self._filled(rows, weights)
        z = filled @ extend
        loglik = -weights @ np.square(z[:, 1 + p :] / self.sd).sum(axis=1) / 2
        loglik -= (weights @ ~gaps) @ np.log(np.sqrt(2 * np.pi) * self.sd)
        lost = np.zeros((len(left), len(left)))
        for chosen, missing in _batches(gaps, len(left) + p):
            block = self.precision[missing[:, :, None], missing[:, None, :]]
            root = inverse_factor(block)  # root' root is the covariance
            loglik += weights[chosen] @ np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
            loading = (root * self.sd[missing][:, None, :]) @ extend[1 + missing]
            a, b, mean = loading[..., left], loading[..., right], z[chosen, None, :]
            i, j = np.triu_indices(missing.shape[1])
            quadratic = (a[:, i] * b[:, j] + a[:, j] * b[:, i]) / np.sqrt(1 + (i == j))[:, None]
            for part in (a * mean[..., right] + mean[..., left] * b, quadratic):
                flat = np.concatenate(part * np.sqrt(weights[chosen])[:, None, None])
                lost += flat.T @ flat
        factor = self.sd[owner] ** np.where(left == right, -3.0, -2.0)
        return float(loglik), lost * np.outer(factor, factor)

    def _filled(self, rows: Rows, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give (1, x) with expectations in the gaps, the gaps, and their covariance in sds."""
        x = (np.column_stack([rows[node] for node in self.nodes]) - self.mean) / self.sd
        gaps = np.isnan(x)
        remaining = fill(x, self.precision, weights)
        return np.column_stack([np.ones(len(x)), x * self.sd + self.mean]), gaps, remaining


def _batches(gaps: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows that have equally many gaps, with the columns that each of them lacks."""
    lacking = gaps.sum(axis=1)
    for size in np.unique(lacking[lacking > 0]):
        alike = np.flatnonzero(lacking == size)
        step = max(BATCH // (size * size * width), 1)
        for rows in np.split(alike, range(step, len(alike), step)):
            yield rows, gaps[rows].nonzero()[1].reshape(len(rows), size)
