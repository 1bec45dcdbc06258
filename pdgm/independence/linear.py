"""Textbook tests on scatter matrices, for a batch of tests at once."""

from typing import Any, NamedTuple

import numpy as np

from pdgm.sources.identities import EXACT
from pdgm.stats.tails import f_logsf


class Correlations(NamedTuple):
    """One entry for each test. A column that the given ones determine makes the effect NaN."""

    statistic: Any
    dof: Any
    log_pvalue: Any
    effect: Any


def partial_correlations(
    cov: np.ndarray, x: np.ndarray, y: np.ndarray, given: np.ndarray, n: Any
) -> Correlations:
    """Test x[i] and y[i] given the columns given[i, :] of one covariance matrix of n rows."""
    columns = np.column_stack([given, x, y])
    residual, rank = eliminate(cov[columns[:, :, None], columns[:, None, :]], given.shape[1])
    return t_tests(correlation(residual), n - 2 - rank)


def eliminate(scatter: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the first k columns out of the rest, in a (tests, m, m) stack of scatter matrices.

    Returns the residual scatter and the rank of those k columns. A column of which nothing is left
    has a residual variance of exactly 0.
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


def correlation(scatter: np.ndarray) -> np.ndarray:
    """Give the correlation in each of a stack of 2 by 2 scatter matrices."""
    spread = np.sqrt(scatter[:, 0, 0]) * np.sqrt(scatter[:, 1, 1])
    return scatter[:, 0, 1] / np.where(spread > 0, spread, np.nan)


def t_tests(r: Any, dof: Any) -> Correlations:
    """Test correlations exactly: t = r sqrt(dof / (1 - r²)), two-sided."""
    r, dof = np.minimum(np.maximum(r, -1), 1), np.where(dof > 0, dof, np.nan)[()]
    t = r * np.sqrt(dof / np.maximum(1 - r * r, 1e-16))
    return Correlations(t, dof, f_logsf(t * t, 1, dof), r)


def rao_f(canonical: np.ndarray, p: int, q: int, dof: float) -> tuple[float, float]:
    """Turn the canonical correlations of p and q columns into F, on p q and the returned dof.

    This is Rao's (1951) transformation of Wilks' lambda; `dof` is the rows less the rank of what is
    given. It is exact if p or q is at most 2, and the F of a regression if either is 1.
    """
    power = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * q > 2 else 1.0
    residual_dof = (dof - (p + q + 1) / 2) * power - p * q / 2 + 1
    log_wilks = np.log1p(-np.minimum(canonical**2, 1 - 1e-16)).sum()
    return float(np.expm1(-log_wilks / power) * residual_dof / (p * q)), float(residual_dof)
