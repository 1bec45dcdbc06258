"""The multinomial logit under a ridge penalty, by Newton's method.

Features are (k, rows), and hold their own constant. Coefficients are (levels - 1, k): the log odds
of each later level against the first.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdgm.stats.regression import least_squares

Derivatives = tuple[float, np.ndarray, np.ndarray]  # log-likelihood, gradient and information
MAX_STEPS = 100
TOLERANCE = 1e-9  # in the log-likelihood that one more step would gain


class Maximum(NamedTuple):
    """A penalised fit. The log-likelihood and the information are without the penalty."""

    coefficients: np.ndarray
    loglik: float
    information: np.ndarray
    converged: bool


def log_probabilities(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Give the logarithm of each level's probability, as (levels, rows)."""
    odds = np.zeros((len(coefficients) + 1, features.shape[1]))
    odds[1:] = coefficients @ features
    odds -= odds.max(axis=0)
    return odds - np.log(np.exp(odds).sum(axis=0))


def derivatives(
    coefficients: np.ndarray, features: np.ndarray, codes: np.ndarray, mass: np.ndarray | None
) -> Derivatives:
    """Sum over some rows; the results of two chunks add up item by item."""
    logs, weights = log_probabilities(coefficients, features), 1.0 if mass is None else mass
    loglik = float((logs[codes, np.arange(len(codes))] * weights).sum())
    chance, k = np.exp(logs[1:]), len(features)
    gradient = (((codes == np.arange(1, len(logs))[:, None]) - chance) * weights) @ features.T
    spread = (chance[:, None] * np.sqrt(weights) * features).reshape(coefficients.size, -1)
    information = -spread @ spread.T if len(chance) > 1 else np.empty((k, k))
    for level, p in enumerate(chance):
        own, rows = slice(level * k, level * k + k), features * np.sqrt(p * (1 - p) * weights)
        information[own, own] = rows @ rows.T
    return loglik, gradient.ravel(), information


def newton(
    derive: Callable[[np.ndarray], Derivatives], start: np.ndarray, ridge: np.ndarray
) -> Maximum:
    """Maximise a concave log-likelihood less Σ ridge b² / 2. A step that loses is halved."""
    ridge = np.broadcast_to(ridge, start.shape).ravel()
    best, at, step = -np.inf, start.ravel() * 1.0, np.zeros(start.size)
    for _ in range(MAX_STEPS):
        trial = at + step
        loglik, gradient, information = derive(trial.reshape(start.shape))
        if not (value := loglik - ridge @ trial**2 / 2) >= best - 1e-12 * abs(value):
            step /= 2
            continue
        best, at, gradient = value, trial, gradient - ridge * trial
        step = least_squares(information + np.diag(ridge), gradient)
        found = Maximum(at.reshape(start.shape), loglik, information, step @ gradient < TOLERANCE)
        if found.converged:
            break
    return found


def fit_logit(
    features: np.ndarray,
    codes: np.ndarray,
    levels: int,
    ridge: np.ndarray,
    mass: np.ndarray | None = None,
) -> Maximum:
    """Fit rows that are in memory. `ridge` has each feature's prior precision."""
    start = np.zeros((levels - 1, len(features)))
    return newton(lambda b: derivatives(b, features, codes, mass), start, ridge)
