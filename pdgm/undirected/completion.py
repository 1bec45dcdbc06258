"""The Gaussian fit of a graph, as the completion of a matrix that is known only on the edges."""

from collections.abc import Sequence

import numpy as np

TOLERANCE = 1e-10  # change in a sweep, as a share of the least residual variance
MAX_SWEEPS = 5000
PATIENCE = 60  # sweeps, before Newton's method takes over
MAX_NEWTON = 3000  # nodes and edges
SINGULAR = 1e-11  # a node with less of its variance left than this is determined by the others


class NoFit(ArithmeticError):
    """The likelihood has no maximum. The argument is the node that the others best determine."""


def is_definite(corr: np.ndarray) -> bool:
    return _log_det(corr) > -np.inf


def complete(
    corr: np.ndarray,
    neighbours: Sequence[Sequence[int]],
    tolerance: float = TOLERANCE,
    ceiling: float = np.inf,
) -> np.ndarray:
    """Give the matrix that equals `corr` on the edges and whose inverse is zero elsewhere.

    Of all matrices that equal `corr` there, it has the largest determinant (Dempster 1972). Each
    sweep raises the determinant, so a fit whose log determinant passes `ceiling` is given up early.
    """
    around = [np.array(sorted(near), np.intp) for near in neighbours]
    fitted, small = _start(corr, around), len(corr) + sum(map(len, around)) / 2 <= MAX_NEWTON
    for sweep in range(MAX_SWEEPS):
        before = fitted.copy()
        left = _sweep(fitted, corr, around)
        if left.min() < SINGULAR or (sweep.bit_count() == 1 and _log_det(fitted) > ceiling):
            break
        if np.abs(fitted - before).max() < max(tolerance * left.min(), 1e-14):
            return fitted
        if sweep == PATIENCE and small:
            return _newton(corr, around)
    raise NoFit(int(left.argmin()))


def _sweep(fitted: np.ndarray, corr: np.ndarray, around: Sequence[np.ndarray]) -> np.ndarray:
    """Regress each node on its neighbours, and set its other correlations to what that implies.

    This is algorithm 17.1 of Hastie, Tibshirani and Friedman (2009). Returns residual variances.
    """
    left = np.empty(len(corr))
    for j, near in enumerate(around):
        rows = fitted[near]
        row = np.linalg.solve(rows[:, near], corr[j, near]) @ rows
        left[j], row[j] = fitted[j, j] - row[j], fitted[j, j]
        fitted[j] = fitted[:, j] = row
    return left


def _start(corr: np.ndarray, around: Sequence[np.ndarray]) -> np.ndarray:
    """Find a positive definite completion. Where `corr` is singular, a ridge dies away."""
    ridge = 0.0 if is_definite(corr) else 0.1
    fitted = corr + ridge * np.eye(len(corr))
    while ridge:
        left = _sweep(fitted, corr, around)
        room = np.linalg.eigvalsh(fitted)[0]
        if room < max(SINGULAR, ridge / 1000):
            raise NoFit(int(left.argmin()))
        ridge = max(ridge - room / 2, 0.0)
        np.fill_diagonal(fitted, 1 + ridge)
    return fitted


def _newton(corr: np.ndarray, around: Sequence[np.ndarray]) -> np.ndarray:
    """Maximise log det K - tr(corr K) over the free entries of the precision K.

    A step costs far more than a sweep, but sweeps crawl where nodes are almost copies.
    """
    x, y = np.array([(j, k) for j, near in enumerate(around) for k in (j, *near[near > j])]).T
    precision, before = np.eye(len(corr)), np.inf
    for _ in range(500):
        w = np.linalg.inv(precision)
        w = (w + w.T) / 2
        slope = (w - corr)[x, y]
        steps = np.linalg.solve(w[x][:, x] * w[y][:, y] + w[x][:, y] * w[y][:, x], slope)
        decrement, change = np.sqrt(2 * abs(slope @ steps)), np.zeros(corr.shape)
        if before <= decrement < 1e-3 or decrement < TOLERANCE:  # only rounding is left
            return w
        change[x, y], before = steps, decrement
        change += change.T
        # The damped step is always safe (Nesterov and Nemirovskii 1994); a longer may be better.
        lengths = [1 / (1 + decrement)] + [1, 1 / 2, 1 / 4] * int(decrement > 0.1)
        ahead = [precision + length * change for length in lengths]
        precision = max(ahead, key=lambda k: _log_det(k) - np.vdot(corr, k))
    raise NoFit(int(precision.diagonal().argmax()))


def _log_det(corr: np.ndarray) -> float:
    try:
        left = np.linalg.cholesky(corr).diagonal() ** 2
    except np.linalg.LinAlgError:
        return -np.inf
    return float(np.log(left).sum()) if left.min() > SINGULAR else -np.inf
