"""Tests on stratified contingency tables, for a batch of tests at once.

`counts` is (strata, r, c): the observed strata of every test in the batch, one test after another.
`starts` holds the index of each test's first stratum.
"""

from typing import NamedTuple

import numpy as np

from pdgm.independence.tails import chi2_logsf

MIN_EXPECTED = 5  # in every cell, for G² to follow its chi-square law
MAX_EXCESS = 0.07  # of G² over that law's mean, in standard deviations


class TableTests(NamedTuple):
    """One entry for each test."""

    statistic: np.ndarray
    dof: np.ndarray
    log_pvalue: np.ndarray
    effect: np.ndarray  # Cramér's V, pooled over the strata
    n: np.ndarray
    informative: np.ndarray
    sparse: np.ndarray  # whether "auto" had to leave G²


def table_tests(counts: np.ndarray, starts: np.ndarray, method: str = "auto") -> TableTests:
    """Test independence within strata by "g2", "chi2" or "auto".

    Empty rows and columns of a stratum add no degrees of freedom. "auto" is G² on a well-filled
    table. On a sparse one it is Pearson's X², referred to the scaled chi-square that has its exact
    mean and variance under permutation.
    """
    sums = np.add.reduceat(stratum_terms(counts), starts, axis=1)
    g2, x2, dof, most, n, thin, excess = sums
    statistic, scaled, top = (x2, x2, most) if method == "chi2" else (g2, g2, most)
    effect = np.sqrt(x2 / np.maximum(most, 1))
    sparse = (thin > 0) | (excess * excess > 2 * MAX_EXCESS**2 * dof)
    sparse &= method == "auto"
    if sparse.any():
        exact = np.add.reduceat(permutation_terms(counts), starts, axis=1)
        x2, mean, variance, most = exact
        scale = 2 * mean / np.where(variance > 0, variance, 1)
        beyond_chance = np.sqrt(np.maximum(x2 - mean, 0) / np.maximum(most - mean, 1e-9))
        statistic, scaled, dof, top, effect = np.where(
            sparse,
            [x2 * scale, x2 * scale, mean * scale, most * scale, beyond_chance],
            [statistic, scaled, dof, top, effect],
        )
    # A test holds information if the most extreme table possible would be significant.
    log_pvalue, at_best = chi2_logsf(
        np.array([scaled, np.minimum(top, 20 * dof + 20)]), dof + (dof == 0)
    )
    informative = at_best < np.log(0.05)
    return TableTests(statistic, dof, log_pvalue, effect, n, informative, sparse)


def stratum_terms(counts: np.ndarray) -> np.ndarray:
    """Give, for each stratum, what adds up over strata.

    The rows are G² = 2 Σ n ln(n / e), X² = Σ (n - e)² / e, their degrees of freedom, the largest
    X² possible, the count, the number of thin cells, and Williams' (1976) excess of G²'s mean.
    """
    rows, columns = counts.sum(axis=2), counts.sum(axis=1)
    n = rows.sum(axis=1)
    some = np.maximum(n, 1)
    expected = rows[:, :, None] * (columns / some[:, None])[:, None, :]
    possible = expected > 0
    ratio = counts / (expected + ~possible)
    g2 = 2 * (counts * np.log(ratio + (counts == 0))).sum(axis=(1, 2))
    x2 = (counts * ratio).sum(axis=(1, 2)) - n
    (r, over_rows), (c, over_columns) = _margin(rows), _margin(columns)
    dof = np.maximum(r - 1, 0) * (c - 1)
    tested = dof > 0
    thin = (possible & (expected < MIN_EXPECTED)).sum(axis=(1, 2))
    excess = (n * over_rows - 1) * (n * over_columns - 1) / (6 * some)
    terms = np.array([g2, x2, dof, n * (np.minimum(r, c) - 1), n, thin, excess]) * tested
    terms[4] = n
    return np.maximum(terms, 0)


def _margin(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the totals that are not zero, and sum their reciprocals."""
    filled = totals > 0
    return filled.sum(axis=1), (filled / np.maximum(totals, 1)).sum(axis=1)


def permutation_terms(counts: np.ndarray) -> np.ndarray:
    """Give each stratum's X², its exact mean and variance given the margins, and its maximum.

    A stratum in which no permutation can change X² counts for nothing.
    """
    _, x2, dof, most, n, _, _ = stratum_terms(counts)
    (r, over_rows), (c, over_columns) = _margin(counts.sum(axis=2)), _margin(counts.sum(axis=1))
    n1, n2, n3 = np.maximum([n - 1, n - 2, n - 3], 1)
    nu, mu = (r - 1) * (n - r) / n1, (c - 1) * (n - c) / n1
    s, t = (n * over_rows - r * r) / n2, (n * over_columns - c * c) / n2
    variance = (n > 3) * 2 * n / n3 * (nu - s) * (mu - t) + n * n / n1 * s * t
    return np.array([x2, dof * n / n1, variance, most]) * ((n > 2) & (dof > 0) & (variance > 1e-9))
