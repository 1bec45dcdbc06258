"""The graphical lasso by block coordinate descent (Friedman, Hastie and Tibshirani 2008).

`s` is the sample covariance and `w` its fitted counterpart, both (p, p). Row j of `beta` holds the
lasso regression of variable j on the others, with `w` as their covariance. Each lasso is solved
among its active variables, those with a coefficient, and then any that breaks the optimality
conditions joins them.
"""

import numpy as np

from pdgm.kernels.compiling import kernel, step

MAX_PASSES = 2000  # over the active variables of one lasso, in one sweep
SPARSE = 4  # with fewer than 1 in this many variables active, copying their block out pays
FAST = {"reassoc", "contract", "nsz"}


@step(fastmath=FAST)
def _combine(
    w: np.ndarray, active: np.ndarray, b: np.ndarray, size: int, fitted: np.ndarray
) -> None:
    """Set `fitted` to the sum of the active rows of w, weighted by b."""
    p, whole = len(fitted), size - size % 4
    for i in range(p):
        fitted[i] = 0.0
    for a in range(0, whole, 4):
        k0, k1, k2, k3 = active[a], active[a + 1], active[a + 2], active[a + 3]
        b0, b1, b2, b3 = b[a], b[a + 1], b[a + 2], b[a + 3]
        for i in range(p):
            fitted[i] += b0 * w[k0, i] + b1 * w[k1, i] + b2 * w[k2, i] + b3 * w[k3, i]
    for a in range(whole, size):
        k0, b0 = active[a], b[a]
        for i in range(p):
            fitted[i] += b0 * w[k0, i]


@step(fastmath=FAST)
def _descend(
    gram: np.ndarray,
    slope: np.ndarray,
    places: np.ndarray,
    b: np.ndarray,
    penalty: float,
    tolerance: float,
) -> None:
    """Solve a lasso from b by coordinate descent, keeping slope = target - gram @ b up to date.

    Coefficient a belongs to row places[a] of `gram`.
    """
    for _ in range(MAX_PASSES):
        largest = 0.0
        for a in range(len(places)):
            k = places[a]
            free = slope[k] + gram[k, k] * b[a]
            change = (free - min(max(free, -penalty), penalty)) * (1 / gram[k, k]) - b[a]
            if change != 0.0:
                b[a] += change
                largest = max(largest, abs(change))
                for c in range(len(slope)):
                    slope[c] -= change * gram[k, c]
        if largest < tolerance:
            break


@step(fastmath=FAST)
def _gather(
    w: np.ndarray,
    target: np.ndarray,
    active: np.ndarray,
    b: np.ndarray,
    gram: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Copy the active block of w into `gram`, and set slope = target - gram @ b."""
    for a in range(len(active)):
        k, total = active[a], 0.0
        for c in range(len(active)):
            gram[a, c] = w[k, active[c]]
            total += gram[a, c] * b[c]
        slope[a] = target[k] - total


@kernel(fastmath=FAST)
def sweep(
    s: np.ndarray, w: np.ndarray, beta: np.ndarray, penalty: float, tolerance: float
) -> float:
    """Update each row of `beta` and `w` in place, and give the largest change in `w`."""
    p, moved = len(s), 0.0
    active, first, member = np.empty(p, np.uint32), np.empty(p, np.uint32), np.empty(p, np.bool_)
    b, slope, fitted = np.empty(p), np.empty(p), np.empty(p)  # b[a] belongs to active[a]
    gram = np.empty((p // SPARSE, p // SPARSE))
    for k in range(p):
        first[k] = k
    for j in range(p):
        size, solved = 0, -1
        for k in range(p):
            member[k] = beta[j, k] != 0.0
            active[size] = k
            size += member[k]
        for a in range(size):
            b[a] = beta[j, active[a]]
        member[j] = True
        while solved < size:
            if size <= len(gram):
                _gather(w, s[j], active[:size], b, gram, slope)
                _descend(gram, slope[:size], first[:size], b, penalty, tolerance)
                _combine(w, active, b, size, fitted)
            else:
                _combine(w, active, b, size, fitted)
                for k in range(p):
                    slope[k] = s[j, k] - fitted[k]
                _descend(w, slope, active[:size], b, penalty, tolerance)
                for k in range(p):
                    fitted[k] = s[j, k] - slope[k]
            solved = size
            for k in range(p):
                if abs(s[j, k] - fitted[k]) > penalty + tolerance and not member[k]:
                    active[size], b[size], member[k] = k, 0.0, True
                    size += 1
        for a in range(size):
            beta[j, active[a]] = b[a]
        fitted[j] = s[j, j]
        for k in range(p):
            change = abs(fitted[k] - w[j, k])
            moved = change if change > moved else moved
        for k in range(p):
            w[j, k] = w[k, j] = fitted[k]
    return moved
