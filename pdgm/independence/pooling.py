"""Weigh what lies between clusters against what lies within them, as random intercepts would.

Rows that are alike within a cluster tell little of its mean, so a share of that mean is taken off
every feature. This only gains power: the sandwich is right whatever share is taken.
"""

from typing import NamedTuple

import numpy as np

from pdgm.independence.regression import Comparison
from pdgm.stats.association import Association, Products, classical
from pdgm.stats.basis import Fit
from pdgm.stats.clusters import f_test
from pdgm.stats.features import Combination, Features
from pdgm.stats.moments import Moments
from pdgm.stats.regression import Regression, regress, whitener
from pdgm.stats.variance import Design

MAX_GROUPS = 50  # intercepts that count as regressors. More are small, or lie within a cluster
WHOLE = 0.99  # a side with this share of its variance between the clusters is a trait of theirs


def stacked(fit: Fit, features: Features) -> np.ndarray:
    """Give a constant, the regressors made orthonormal, and the residuals."""
    found, groups = fit.regression, fit.basis.groups
    mass, offsets = found.moments.mass, -(found.moments.mean[:, : len(found.root)] @ found.root).T
    white = Combination(fit.basis.terms, found.root.T, offsets, groups)(features)
    seen = np.flatnonzero(mass) if len(mass) <= MAX_GROUPS else np.empty(0, int)
    index = np.zeros(white.shape[1], int) if groups is None else features[groups.index]
    intercepts = (index == seen[:, None]) / np.sqrt(mass[seen])[:, None]
    residuals = fit.residuals(np.eye(len(found.residual)))(features)
    return np.concatenate([np.ones((1, len(index))), white, intercepts, residuals])


class Pooling(NamedTuple):
    """A fit's regression once more, after `taken` is taken off the features of each cluster."""

    fit: Fit
    sums: np.ndarray  # (features, clusters), scaled so that their noise is about equal
    taken: np.ndarray  # (features, clusters)
    regression: Regression
    whole: tuple[bool, ...]  # whether each side is a trait of the clusters

    @classmethod
    def of(cls, fit: Fit, compared: Comparison, totals: np.ndarray, weigh: bool) -> "Pooling":
        """`totals` are each cluster's of `stacked`. Unless `weigh`, nothing is taken off."""
        mass, size = np.maximum(totals[0], 1e-300), len(fit.regression.residual)
        sums, k = totals[1:] / np.sqrt(mass), len(totals) - 1 - size
        n, kept = fit.regression.moments.n, np.ones(len(mass))
        rows = mass * n / mass.sum()
        alike = [_alike(side.T @ sums[k:], rows) for side in compared[:2]]
        whole = tuple(share >= WHOLE for share in alike)
        if weigh:
            # Either side may be the response, so the geometric mean of their weights serves both.
            alike = [share for share in alike if share < WHOLE] or [WHOLE]
            for share in alike:
                kept *= (1 + rows * share / (1 - share)) ** (-1 / len(alike))
        gram = np.eye(len(sums))
        gram[k:, k:] = fit.regression.residual
        gram -= (sums * (1 - kept)) @ sums.T
        again = regress(Moments(n, np.ones(1), np.zeros((1, len(gram))), gram), k)
        return cls(
            fit, sums * np.sqrt(kept), sums * (1 - np.sqrt(kept)) / np.sqrt(mass), again, whole
        )

    def __call__(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Give some rows' orthonormal regressors, and their residuals."""
        values = stacked(self.fit, features)[1:] - self.taken[:, features.design.cluster]
        given, responses = np.split(values, [len(self.regression.slopes)])
        return self.regression.root.T @ given, responses - self.regression.slopes.T @ given

    def compare(self, old: Comparison) -> Comparison:
        """Compare the same two sides in the new regression."""
        left = self.regression.residual
        a, b = (side @ whitener(side.T @ left @ side) if side.size else side for side in old[:2])
        return Comparison(a, b, a.T @ left @ b, old.dof)

    def between(self, compared: Comparison) -> tuple[Comparison, Association] | None:
        """Test the clusters' means alone, on which the pooled test puts little weight."""
        k, held = len(self.regression.slopes), self.sums.any(axis=0)
        if not self.taken.any() or not compared.is_defined:
            return None
        sums, size = self.sums[:, held], len(self.sums)
        fit = regress(Moments(held.sum() + 1, np.ones(1), np.zeros((1, size)), sums @ sums.T), k)
        means = self._replace(regression=fit).compare(compared._replace(dof=fit.dof))
        if not means.is_defined or fit.dof < 0.7 * held.sum():
            return None
        a, b = (side.T @ (sums[k:] - fit.slopes.T @ sums[:k]) for side in means[:2])
        excess = max(Products.of(a, b, Design()).excess(means.cross), 1)
        test = classical(means.cross, fit.dof)
        return means, f_test(test.f / excess, test.dof, test.residual_dof)


def _alike(sums: np.ndarray, rows: np.ndarray) -> float:
    """Give the intraclass correlation of features whose squares sum to 1 each, by its ANOVA."""
    clusters, n = np.count_nonzero(rows > 1e-9), rows.sum()
    share = min(float(np.vdot(sums, sums)) / len(sums), 1.0)
    if clusters < 2 or n < clusters + 1:
        return 0.0
    within = (1 - share) / (n - clusters)
    between = max(share - (clusters - 1) * within, 0) / (n - rows @ rows / n)
    return between / (between + within)
