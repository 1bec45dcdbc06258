"""Test whether two blocks of residuals are correlated, by normal theory or by a sandwich."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pdgm.stats.regression import eliminate
from pdgm.stats.tails import f_logsf
from pdgm.stats.variance import Design


class Association(NamedTuple):
    """F on `dof` and `residual_dof` degrees of freedom, which for one pair of features is t²."""

    f: Any
    dof: Any
    residual_dof: Any
    log_pvalue: Any


class Correlations(NamedTuple):
    """One entry for each test. A column that the given ones determine makes the effect NaN."""

    statistic: Any
    dof: Any
    log_pvalue: Any
    effect: Any


def t_tests(r: Any, dof: Any) -> Correlations:
    """Test correlations exactly: t = r sqrt(dof / (1 - r²)), two-sided."""
    r, dof = np.minimum(np.maximum(r, -1), 1), np.where(dof > 0, dof, np.nan)[()]
    t = r * np.sqrt(dof / np.maximum(1 - r * r, 1e-16))
    return Correlations(t, dof, f_logsf(t * t, 1, dof), r)


def partial_correlations(
    cov: np.ndarray, x: np.ndarray, y: np.ndarray, given: np.ndarray, n: Any
) -> Correlations:
    """Test x[i] and y[i] given the columns given[i, :] of one covariance matrix of n rows."""
    columns = np.column_stack([given, x, y])
    left, rank = eliminate(cov[columns[:, :, None], columns[:, None, :]], given.shape[1])
    spread = np.sqrt(left[:, 0, 0]) * np.sqrt(left[:, 1, 1])
    return t_tests(left[:, 0, 1] / np.where(spread > 0, spread, np.nan), n - 2 - rank)


def wilks_tests(log_wilks: Any, p: Any, q: Any, dof: Any) -> Association:
    """Test blocks of p and q features, which have `dof` between them, by Wilks' lambda.

    This is Rao's (1951) F. It is exact if p or q is at most 2, and the F of a regression if either
    is 1. With too few degrees of freedom it is NaN.
    """
    size = p * q
    power = np.where(size > 2, (size * size - 4) / np.maximum(p * p + q * q - 5, 1), 1) ** 0.5
    residual_dof = np.where(dof >= p + q, (dof - (p + q + 1) / 2) * power - size / 2 + 1, np.nan)[
        ()
    ]
    f = np.expm1(-log_wilks / power) * residual_dof / size
    return Association(f, size, residual_dof, f_logsf(f, size, residual_dof))


def classical(cross: np.ndarray, dof: float) -> Association:
    """Test the correlations between two blocks of uncorrelated residuals, by normal theory."""
    one = min(cross.shape) == 1
    squares = np.vdot(cross, cross) if one else np.linalg.svd(cross, compute_uv=False) ** 2
    log_wilks = np.log1p(-np.minimum(squares, 1 - 1e-16)).sum()
    return Association(*map(float, wilks_tests(log_wilks, cross.shape[0], cross.shape[1], dof)))


def share_test(share: float, terms: int, dof: float) -> Association:
    """Test the share of one response's residual variance that so many further terms explain."""
    return wilks_tests(math.log1p(-min(max(share, 0), 1 - 1e-16)), 1, terms, dof)


def strength(cross: np.ndarray, dof: float) -> float:
    """Give the root of the mean squared canonical correlation, less what chance gives a block."""
    share = min(np.vdot(cross, cross) / min(cross.shape), 1)
    chance = max(cross.shape) / dof if cross.size > 1 else 0
    return math.sqrt(max(share - chance, 0) / (1 - chance))


@dataclass(slots=True)
class Products:
    """How widely the products of residuals a and b vary. Those of two chunks add up.

    Flipping each row's sign at random gives the statistic |Σ a⊗b|² the mean Σ|a|²|b|² and the
    variance 2 (|V|² - Σ|a|⁴|b|⁴), for V = Σ (a⊗b)(a⊗b)'. V is taken as a Kronecker product.
    """

    n: float
    over_a: np.ndarray  # Σ |b|² a a'
    over_b: np.ndarray  # Σ |a|² b b'
    fourths: np.ndarray  # Σ|a|⁴, Σ|b|⁴ and Σ|a|⁴|b|⁴

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, design: Design) -> "Products":
        """Each side's features are uncorrelated, and their weighted squares sum to 1."""
        if design.weights is not None:
            a, b = a * np.sqrt(design.weights), b * np.sqrt(design.weights)
        aa, bb = (a * a).sum(axis=0), (b * b).sum(axis=0)
        caa, cbb = (aa, bb) if design.counts is None else (aa * design.counts, bb * design.counts)
        fourths = np.array([caa @ aa, cbb @ bb, (caa * bb) @ (aa * bb)])
        return cls(design.n(a), (a * cbb) @ a.T, (b * caa) @ b.T, fourths)

    def __add__(self, other: "Products") -> "Products":
        return Products(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    @property
    def inflation(self) -> float:
        """The statistic's mean, over what normal theory says."""
        return float(self.n * self.over_a.trace() / (len(self.over_a) * len(self.over_b)))

    @property
    def dof(self) -> float:
        """Satterthwaite's degrees of freedom."""
        size, mean = len(self.over_a) * len(self.over_b), max(self.over_a.trace(), 1e-300)
        squares = (
            np.vdot(self.over_a, self.over_a) / mean * np.vdot(self.over_b, self.over_b) / mean
        )
        variance = squares - self.fourths[2]
        return float(min(size, mean**2 / variance)) if variance > 0 else size

    def excess(self, cross: np.ndarray) -> float:
        """Give the inflation, less that which the correlations themselves bring."""
        sizes = np.array(cross.shape)
        slope = ((self.n * self.fourths[:2] / sizes**2 - 1) * sizes).min()
        return self.inflation / (1 + slope * np.vdot(cross, cross) / cross.size)


def sandwich(
    cross: np.ndarray, dof: float, products: Products, labels: bool = False
) -> Association:
    """Test as `classical` does, once the correlations are divided by the root of their inflation.

    For one pair this is the generalised covariance measure of Shah and Peters (2020).
    """
    f, _, residual_dof, _ = classical(cross / math.sqrt(max(products.inflation, 1)), dof)
    if labels:  # indicators can agree in every row by chance, where F would explode
        f = (dof - 1) * float((cross**2).mean()) / max(products.inflation, 1)
    return Association(f, products.dof, residual_dof, float(f_logsf(f, products.dof, residual_dof)))
