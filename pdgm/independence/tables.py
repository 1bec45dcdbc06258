"""Tests on stratified contingency tables, for a batch of tests at once.

`counts` is (strata, r, c): the observed strata of every test in the batch, one test after another.
`starts` holds the index of each test's first stratum.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pdgm.stats.tails import chi2_logsf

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


class Strata(NamedTuple):
    """One entry for each stratum; in the last three, one for its rows and one for its columns."""

    n: np.ndarray
    g2: np.ndarray  # 2 Σ n ln(n / e)
    x2: np.ndarray  # Σ (n - e)² / e
    dof: np.ndarray
    most: np.ndarray  # the largest X² possible
    size: np.ndarray  # the margins that are not empty
    inverse: np.ndarray  # n Σ 1 / margin, over those
    rarest: np.ndarray  # n / the least of them


def summarise(counts: np.ndarray) -> Strata:
    """Compare each stratum with its expected counts. Empty rows and columns count for nothing."""
    r = counts.shape[1]
    counts = counts.transpose(1, 2, 0).copy()  # NumPy is quick along a long last axis
    margins = np.concatenate([np.add.reduce(counts, 1), np.add.reduce(counts)])
    n, filled, sides = np.add.reduce(margins[:r]), np.sign(margins), np.array([0, r])
    inverse = filled / np.maximum(margins, 1.0)
    scaled = inverse * n
    ratio = counts * inverse[:r, None] * scaled[r:]
    g2 = np.add.reduce(counts * np.log(np.maximum(ratio, 1e-300)), (0, 1))
    x2 = np.add.reduce(counts * ratio, (0, 1)) - n
    size = np.add.reduceat(filled, sides)
    free = np.maximum(size - 1.0, 0.0)
    dof, most = free[0] * free[1], n * np.minimum(free[0], free[1])
    extremes = np.add.reduceat(scaled, sides), np.maximum.reduceat(scaled, sides)
    return Strata(n, g2 + g2, x2, dof, most, size, *extremes)


def table_tests(counts: np.ndarray, starts: np.ndarray, method: str = "auto") -> TableTests:
    """Test independence within strata by "g2", "chi2" or "auto".

    "auto" is G² on a well-filled table. On a sparse one it is Pearson's X², referred to its law
    under permutation within strata.
    """
    strata = summarise(counts)
    sums = np.add.reduceat(strata[:5], starts, axis=1)
    n, g2, x2, dof, most = sums * (sums > 1e-15 * sums[0] + 1e-14)  # rounding noise is no evidence
    statistic, effect = x2 if method == "chi2" else g2, np.sqrt(x2 / np.maximum(most, 1.0))
    sparse = _is_sparse(strata, starts, dof) if method == "auto" else np.zeros(len(n), bool)
    referred, law, lumpy = statistic, dof, sparse
    if count := np.count_nonzero(sparse):
        moments = permutation_moments(strata)
        moving, mean, variance, top = np.add.reduceat(moments, starts, axis=1)
        scale = 2.0 * mean / np.maximum(variance, 1e-9)
        beyond_chance = np.sqrt(np.maximum(moving - mean, 0.0) / np.maximum(top - mean, 1e-9))
        exact = x2, np.maximum(moving, 0.0) * scale, mean * scale, top * scale, beyond_chance
        textbook = statistic, statistic, dof, most, effect
        statistic, referred, law, most, effect = (
            exact if count == len(n) else np.where(sparse, exact, textbook)
        )
        lumpy = sparse & (variance > 2.0 * mean)
    some = law + (law == 0)
    log_pvalue = chi2_logsf(referred, some)
    if np.count_nonzero(lumpy):
        own = lumpy.repeat(np.diff(starts, append=len(counts))) & (moments[2] > 0)
        firsts = (own.cumsum() - own)[starts[lumpy]]
        floor = _rare_levels_floor(counts[own], firsts, moments[:3, own])
        log_pvalue[lumpy] = np.maximum(log_pvalue[lumpy], floor)
    # A test holds information if the most extreme table possible would be significant.
    informative = special.chdtrc(some, most) < 0.05
    return TableTests(statistic, dof, log_pvalue, effect, n, informative, sparse)


def _is_sparse(strata: Strata, starts: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Whether a cell is thin, or G² is too large on average by Williams' (1976) correction."""
    n, inverse, rarest = np.maximum(strata.n, 1.0), strata.inverse - 1.0, strata.rarest
    thin = MIN_EXPECTED * (1 - 1e-9) * rarest[0] * rarest[1] > n
    excess = np.where(thin, math.inf, inverse[0] * inverse[1] / n)
    excess = np.add.reduceat(np.where(strata.dof, excess, 0.0), starts)
    return excess > 6 * MAX_EXCESS * math.sqrt(2) * np.sqrt(dof)


def permutation_moments(strata: Strata) -> np.ndarray:
    """Give each stratum's X², its exact mean and variance given the margins, and its maximum.

    A stratum in which no permutation can change X² counts for nothing.
    """
    n, size = strata.n, strata.size
    n1, n2, n3 = np.maximum(n - np.array([[1.0], [2.0], [3.0]]), 1.0)
    uneven = (strata.inverse - size * size) / n2
    even = (size - 1.0) * (n - size) / n1 - uneven
    variance = n * ((n > 3) * 2.0 / n3 * even[0] * even[1] + n / n1 * uneven[0] * uneven[1])
    moments = np.array([strata.x2, strata.dof * n / n1, variance, strata.most])
    return moments * (variance * strata.dof > 1e-9)


def _rare_levels_floor(counts: np.ndarray, starts: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Give the least log p-value to allow where rare levels make the law of X² skewed and lumpy.

    Two moments then overstate the evidence in three ways, and each has its bound. Far out: the
    shifted chi-square that also matches the third cumulant, taken to its leading orders. Near the
    mean: the plain chi-square. On a lump: the probability of the observed table itself.
    """
    n, chance = counts.sum(axis=(1, 2)), -special.gammaln(counts + 1).sum(axis=(1, 2))
    terms = np.ones((3, len(n)))
    for margins in counts.sum(axis=2), counts.sum(axis=1):
        size = np.count_nonzero(margins, axis=1)
        apart = n[:, None] / np.maximum(margins, 1) - size[:, None]  # 1 / share, less its mean
        squares = margins * apart * apart
        second, third = squares.sum(axis=1) / n, np.vecdot(squares, apart) / n
        terms *= second, second + (size - 1) * (size - 2), third
        chance += special.gammaln(margins + 1).sum(axis=1)
    skew = 4 * moments[2] + (14 * terms[0] + 4 * terms[1]) / n + terms[2] / n**2
    sums = np.add.reduceat([*moments, skew, chance - special.gammaln(n + 1)], starts, axis=1)
    x2, mean, variance, skew, chance = sums
    scale = 4 * variance / np.maximum(skew, 4 * variance)
    dof = variance * scale**2 / 2
    skewed = np.where(x2 > mean, chi2_logsf(np.abs(x2 - mean) * scale + dof, dof), -np.inf)
    return np.max([skewed, chi2_logsf(np.maximum(x2, 0), mean), np.minimum(chance, 0)], axis=0)
