"""Variances and tests from few clusters, or from totals that follow each other in time."""

from typing import NamedTuple

import numpy as np

from pdgm.stats.association import Association
from pdgm.stats.tails import chi2_logsf, f_logsf

ALONE = 1 - 1e-6  # a cluster with this leverage fixes its own fit, and shows no error


class Leverage(NamedTuple):
    """Bell and McCaffrey's (2002) correction, with one factor for each cluster.

    Let the regressors X be orthonormal, and a the tested ones among them. Under independent errors
    cluster g's score a'e has the variance |a_g|² - |X_g'a_g|², and not |a_g|². The factors restore
    that, so the sandwich is unbiased, and `dof` is Satterthwaite's for it.
    """

    factors: np.ndarray  # of each cluster's score
    dof: float
    alone: float  # the share of |a|² in clusters that can show no error

    @classmethod
    def of(cls, own: np.ndarray, shared: np.ndarray) -> "Leverage":
        """`own` holds each cluster's |a_g|², and `shared` (entries, clusters) its X_g'a_g."""
        squares = (shared * shared).sum(axis=0)
        leverage = squares / np.maximum(own, 1e-300)
        alone = leverage > ALONE
        factors = np.where(alone, 0, np.maximum(1 - leverage, 1 - ALONE) ** -0.5)
        spread = own @ own + off_diagonal(shared * factors)
        total = max(own.sum(), 1e-300)
        return cls(factors, float(total**2 / max(spread, 1e-300)), float(own[alone].sum() / total))


def off_diagonal(vectors: np.ndarray) -> float:
    """Sum the squared inner products of all pairs of different columns."""
    gram = vectors @ vectors.T if len(vectors) < vectors.shape[1] else vectors.T @ vectors
    squares = (vectors * vectors).sum(axis=0)
    return max(float(np.vdot(gram, gram) - squares @ squares), 0.0)


def f_test(f: float, dof: float, residual_dof: float) -> Association:
    return Association(f, dof, residual_dof, float(f_logsf(f, dof, residual_dof)))


def sign_flips(total: np.ndarray, scores: np.ndarray) -> Association:
    """Refer |total|² to its mean and variance when each cluster's scores flip their sign at random.

    This is Rao and Scott's (1984) second-order correction with the null's own covariance, which a
    level that lies in a single cluster cannot shrink. `scores` is (scores, clusters).
    """
    mean = max(float(np.vdot(scores, scores)), 1e-300)
    dof = min(mean**2 / max(off_diagonal(scores), 1e-300 + 1e-6 * mean**2), scores.size)
    f = float(total @ total) / mean
    return Association(f, dof, np.inf, float(chi2_logsf(f * dof, dof)))


def rao_scott(table: np.ndarray, cov: np.ndarray, dof: float) -> Association:
    """Test independence in a table of shares, whose flattened cells have this covariance.

    Pearson's X² is divided by the sum of the generalised design effects, and referred to F with
    Satterthwaite's degrees of freedom (Rao and Scott 1984).
    """
    from scipy.linalg import helmert

    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    contrasts = np.kron(*map(helmert, table.shape))
    scaled = contrasts / np.where(table > 0, table, np.inf).ravel()
    effects = np.linalg.lstsq(scaled @ contrasts.T, scaled @ cov @ scaled.T)[0]
    trace = max(float(effects.trace()), 1e-300)
    own = trace**2 / max(float(np.vdot(effects, effects.T)), 1e-300)
    return f_test(float(((table - expected) ** 2 / expected).sum() / trace), own, own * dof)


def long_run(totals: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Give the variances of the sums of (scores, steps), and their degrees of freedom.

    They are the mean squares of the slowest cosine waves (Müller 2007), of which the fewer are
    taken the longer the memory is. None: no score clearly resembles its previous step.
    """
    from scipy.fft import dct

    steps, waves = totals.shape[1], dct(totals, norm="ortho")[:, 1:] ** 2
    apart = totals - totals.mean(axis=1, keepdims=True)
    likeness = (apart[:, 1:] * apart[:, :-1]).sum(axis=1) / np.maximum(waves.sum(axis=1), 1e-300)
    if not (memory := likeness.max()) > 2 / np.sqrt(steps):
        return None
    # Memory takes about (1 + r) / (1 - r) steps to fade. A slow wave spans twenty of those.
    slow = max(int(steps * (1 - memory) / (1 + memory) / 10), 2)
    return steps * waves[:, :slow].mean(axis=1), float(slow)
