"""The default test where numbers are involved: the textbook's, checked against the residuals.

The textbook test fails in two ways. If x and y both curve in what is given, their residuals share
the curve; `curvature` finds and removes it. If their residuals are large in the same rows, by
unequal variances or heavy tails, the statistic varies more than normal theory says; it is then
scaled by the products' own variance, as in the generalised covariance measure (Shah and Peters 2020).
"""

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from pdgm.data.source import Source
from pdgm.independence import curvature
from pdgm.independence.design import Block, Design, Pooled, make_design
from pdgm.independence.outcome import Hypothesis, Job, Outcome
from pdgm.independence.regression import Regression, fit, regress, textbook
from pdgm.independence.tails import f_logsf

HARMLESS = 1.05  # an inflation of the statistic's variance that barely moves the level

Products = tuple[np.ndarray, np.ndarray, np.ndarray]


def robust_job(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> Job[Outcome]:
    design = make_design(source, hypothesis, nominal, crossed=True)
    linear = yield from fit(design)
    outcome = textbook(source, hypothesis, design, linear)
    if not outcome.informative or not source.has_rows:
        return outcome
    probe = curvature.probe(design, linear)
    products, *probed = yield partial(design.total, partial(_examine, linear, probe))
    if probe is None or not probe.finds_curve(linear, *probed):
        if not is_inflated(design, linear, products):
            return outcome
        note = "The residuals have unequal variances or heavy tails, and the test allows for that."
        return rescale(outcome, design, linear, products)._replace(note=note)
    curves = yield from probe.curves(design, linear)
    sums = yield partial(design.total, partial(_pool, curves, math.prod(design.shape)))
    curved = regress(sums, len(sums.scatter) - len(design.features) + design.k, design.p)
    if min(curved.cross.shape) == 0 or curved.dof < sum(curved.cross.shape):
        return outcome._replace(log_pvalue=0.0, informative=False)
    products = yield partial(design.total, partial(_curved_products, curves, curved))
    note = "The relation to the given columns is curved, and the test allows for that."
    outcome = textbook(source, hypothesis, design, curved)
    return rescale(outcome, design, curved, products)._replace(note=note)


def _examine(linear: Regression, probe: "curvature.Probe | None", block: Block) -> tuple:
    centred = linear.sums.centre(block)
    a, b = linear.x.T @ centred, linear.y.T @ centred
    products = residual_products(a, b, block.weights)
    return (products,) if probe is None else (products, probe.sums(block, a, b))


def _pool(curves: Callable[[Block], Block], strata: int, block: Block) -> Pooled:
    return Pooled.of(strata, curves(block))


def _curved_products(curves: Callable[[Block], Block], fit: Regression, block: Block) -> Products:
    centred = fit.sums.centre(curves(block))
    return residual_products(fit.x.T @ centred, fit.y.T @ centred, block.weights)


def residual_products(a: np.ndarray, b: np.ndarray, weights: np.ndarray | None) -> Products:
    """Sum |a|⁴, |b|⁴ and (|a||b|)⁴; |b|² a a'; and |a|² b b', over rows of residuals a and b."""
    aa, bb = (v[0] * v[0] if len(v) == 1 else np.einsum("ij,ij->j", v, v) for v in (a, b))
    waa, wbb = (aa, bb) if weights is None else (aa * weights, bb * weights)
    both = aa * bb
    fourth = np.array([waa @ aa, wbb @ bb, both @ (both if weights is None else both * weights)])
    trace = np.array([[waa @ bb]])
    return (
        fourth,
        (a * wbb) @ a.T if len(a) > 1 else trace,
        (b * waa) @ b.T if len(b) > 1 else trace,
    )


def null_shape(fit: Regression, products: Products) -> tuple[float, float, float]:
    """Give the statistic's inflation, its effective dof, and the effective number of rows.

    The statistic is |Σ a⊗b|². Flipping each row's sign at random gives it the mean Σ|a|²|b|² and
    the variance 2 (|V|² - Σ|a|⁴|b|⁴), for V = Σ (a⊗b)(a⊗b)'. V is taken as a Kronecker product.
    """
    (_, _, squares), over_x, over_y = products
    mean = max(float(over_x.trace()), 1e-300)
    variance = (over_x**2).sum() / mean * (over_y**2).sum() / mean - squares
    dof = min(fit.cross.size, mean**2 / variance) if variance > 0 else fit.cross.size
    return fit.n * mean / fit.cross.size, dof, mean**2 / squares if squares else fit.n


def is_inflated(design: Design, fit: Regression, products: Products) -> bool:
    """Whether the residuals' products vary more than the textbook model lets them.

    In a small sample they must do so clearly, unless both sides also have heavy tails, which is the
    sharper sign of unequal variances. The thresholds keep the level in benchmarks/calibration.py.
    """
    n, sizes = fit.n, np.array(fit.cross.shape)
    inflation, dof, _ = null_shape(fit, products)
    nominal = _nominal_sides(design)
    if nominal.all():
        return True
    observed, normal = n * products[0][:2] / sizes**2, 1 + 2 / sizes  # kurtoses
    model = np.where(nominal, observed, normal)
    slope = ((model - 1) * sizes)[int(nominal[1])]  # dependence itself makes products larger
    excess = inflation / (1 + slope * (fit.cross**2).sum() / fit.cross.size)
    noise = math.sqrt(max((model - 1).prod(), 0) / n)
    tails = (observed / normal)[~nominal]
    heavy = tails.min() > 0.85 and tails.prod() ** (1 / len(tails)) > 1 - 2 / n + 1.3 / math.sqrt(n)
    clear = excess > max(1 + (1.5 if nominal.any() else 2.5) * noise, HARMLESS)
    suspect = heavy and (inflation if nominal.any() else excess) > HARMLESS
    return bool(clear or suspect or dof < 0.8 * fit.cross.size)


def _nominal_sides(design: Design) -> np.ndarray:
    return np.array([design.features[i][1] >= 0 for i in (design.k, -1)])


def rescale(outcome: Outcome, design: Design, fit: Regression, products: Products) -> Outcome:
    """Divide a textbook statistic by its inflation, and lower its degrees of freedom to match."""
    inflation, dof, rows = null_shape(fit, products)
    # The statistic is the odds of the share explained, so it is the odds by chance that it must beat.
    chance = max(fit.cross.shape) / fit.dof
    inflation = max(inflation, 1.0)
    odds = (
        inflation * (1 - chance) / max(1 - inflation * chance, 0.02)
        if fit.cross.size > 1
        else inflation
    )
    residual_dof = min(outcome.residual_dof or outcome.dof, 4 * rows * math.sqrt(dof))
    if outcome.method == "pearson":
        t = outcome.statistic / math.sqrt(inflation)
        log_pvalue = f_logsf(t * t, 1, residual_dof)
        return outcome._replace(
            method="pearson-robust", statistic=t, dof=residual_dof, log_pvalue=log_pvalue
        )
    f = outcome.statistic / max(odds, inflation)
    if _nominal_sides(design).all():  # indicators can agree in every row by chance, and F explode
        f, residual_dof = fit.dof * float((fit.cross**2).mean()) / inflation, outcome.residual_dof
    log_pvalue = f_logsf(f, dof, residual_dof)
    return outcome._replace(
        method="f-robust", statistic=f, dof=dof, log_pvalue=log_pvalue, residual_dof=residual_dof
    )
