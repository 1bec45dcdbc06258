"""Logarithms of upper-tail probabilities, accurate where the probabilities underflow."""

from typing import Any

import numpy as np
from scipy import special

TINY = 1e-290
TERMS = 8  # of the continued fractions, which converge quickly so far out


def chi2_logsf(statistic: Any, dof: Any) -> Any:
    """Give log P(chi-square > statistic)."""
    tail = special.chdtrc(dof, statistic)
    if not np.count_nonzero(tail < TINY):
        return np.log(tail)
    a, x = np.divide(dof, 2), np.divide(statistic, 2)
    with np.errstate(all="ignore"):
        rest = 0.0  # Legendre's continued fraction for the incomplete gamma function
        for k in range(TERMS, 0, -1):
            rest = k * (k - a) / (x + 2 * k + 1 - a - rest)
        far = a * np.log(x) - x - special.gammaln(a) - np.log(x + 1 - a - rest)
        return np.where(tail < TINY, far, np.log(tail))[()]


def f_logsf(statistic: Any, dof: Any, residual_dof: Any) -> Any:
    """Give log P(F > statistic). A two-sided t test is F = t² on one degree of freedom."""
    tail = special.fdtrc(dof, residual_dof, statistic)
    if not np.count_nonzero(tail < TINY):
        return np.log(tail)
    a, b = np.divide(residual_dof, 2), np.divide(dof, 2)
    with np.errstate(all="ignore"):
        x = a / (a + b * statistic)
        rest = 0.0  # the continued fraction for the incomplete beta function I_x(a, b)
        for k in range(TERMS, -1, -1):
            rest = (k + 1) * (b - k - 1) * x / ((a + 2 * k + 1) * (a + 2 * k + 2)) / (1 + rest)
            rest = -(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1)) / (1 + rest)
        far = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b) - np.log1p(rest)
        return np.where(tail < TINY, far, np.log(tail))[()]
