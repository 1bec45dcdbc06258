"""The default test where numbers are involved: the textbook's, checked against the residuals.

The textbook test fails in two ways. If x and y both curve in what is given, their residuals share
the curve; `curvature` finds and removes it. If their residuals are large in the same rows, by
unequal variances or heavy tails, the statistic varies more than normal theory says; it is then
scaled by the products' own variance, as in Shah and Peters' (2020) generalised covariance measure.
Where a few rows then hold all the weight, the test is repeated with every number's tails pulled in:
a rising function of one column changes no independence.
"""

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from scipy import special

from pdgm.data.source import Source
from pdgm.independence import curvature
from pdgm.independence.design import Block, Design, Pooled, make_design
from pdgm.independence.hidden import second_look
from pdgm.independence.linear import t_tests
from pdgm.independence.outcome import Hypothesis, Job, Outcome
from pdgm.independence.regression import Regression, f_test, fit, regress, textbook
from pdgm.independence.tails import f_logsf

HARMLESS = 1.05  # an inflation of the statistic's variance that barely moves the level
RIDGE = 1e-6  # on the splines, which along like directions would let rounding show in the result
SPLINES = 50  # features, about, for the size of a block
HEAVY, FEW_ROWS = 8, 10  # the kurtosis and the effective rows at which tails are pulled in
TRIMS = 2
LONG = 10_000  # rows

Products = tuple[np.ndarray, np.ndarray, np.ndarray]


def robust_job(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> Job[Outcome]:
    return _test(source, hypothesis, make_design(source, hypothesis, nominal, crossed=True))


def _test(source: Source, hypothesis: Hypothesis, design: Design) -> Job[Outcome]:
    model = linear = yield from fit(design)
    outcome = textbook(source, hypothesis, design, linear)
    if not outcome.informative or not source.has_rows:
        return outcome
    probe = curvature.probe(design, linear)
    squashed = design.bulk is not None  # which bends any line, so curves are then taken as found
    gaps = linear.n < source.n or source.counts is not None  # a row with a gap may count 0
    centred = design._replace(mean=linear.sums.mean, gaps=gaps)
    examine = partial(_examine, linear, None if squashed else probe)
    products, *probed = yield partial(centred.total, examine)
    # On a long table it is too costly to fit the curves before the tails are pulled in, too.
    wasted = not squashed and linear.n > LONG and _is_dominated(design, linear, products)
    note = "The residuals have unequal variances or heavy tails, and the test allows for that."
    if probe is not None and not wasted and (squashed or probe.finds_curve(linear, *probed)):
        model, products = yield from _follow_curves(centred, linear, probe)
        if min(model.cross.shape) == 0 or model.dof < sum(model.cross.shape):
            return outcome._replace(log_pvalue=0.0, informative=False)
        outcome = textbook(source, hypothesis, design, model)
        note = "The relation to the given columns is curved, and the test allows for that."
    if squashed:
        note = "A few rows dominate, so the test and its effect have the tails pulled in."
    elif _is_dominated(design, model, products):
        bulk = yield from _find_bulk(design, linear)
        again = yield from _test(source, hypothesis, design._replace(bulk=bulk))
        if again.informative:
            return again
    if squashed or model is not linear or is_inflated(design, linear, products):
        outcome = rescale(outcome, design, model, products)._replace(note=note)
    return (yield from second_look(centred, linear, outcome))


def _follow_curves(
    design: Design, linear: Regression, probe: curvature.Probe
) -> Job[tuple[Regression, Products]]:
    curves = yield from probe.curves(design, linear)
    total = partial(design.total, added=SPLINES)
    sums = yield partial(total, partial(_pool, curves, math.prod(design.shape)))
    splines = np.arange(len(sums.scatter) - len(design.features))
    sums.scatter[splines, splines] *= 1 + RIDGE
    curved = regress(sums, len(splines) + design.k, design.p)
    return curved, (yield partial(total, partial(_curved_products, curves, curved)))


def _is_dominated(design: Design, fit: Regression, products: Products) -> bool:
    """Whether a number's far tail leaves so few rows to count that nothing could be found."""
    fourth, over_x, _ = products
    sides = zip(fourth.tolist(), fit.cross.shape, _nominal_sides(design))
    heavy = any(fit.n * power > HEAVY * size**2 and not nominal for power, size, nominal in sides)
    return heavy and over_x.trace() ** 2 < FEW_ROWS * fourth[2]


def _find_bulk(design: Design, linear: Regression) -> Job[np.ndarray]:
    """Give each feature's mean and twice its sd, over the rows within that reach of the mean."""
    sums = linear.sums
    centre, variance = sums.count @ sums.mean / linear.n, sums.spread() / linear.n
    bulk = np.array([centre, 2 * np.sqrt(np.where(variance > 0, variance, 1))])[:, :, None]
    for _ in range(TRIMS):
        count, first, second = yield partial(design.total, partial(_trimmed_sums, bulk))
        mean = first / count
        variance = second / count - mean**2
        varies = variance > 1e-12  # else the bulk is one value, and the scale stays
        shift, shrink = np.where(varies, [mean, 2 * np.sqrt(np.abs(variance))], [[0], [1]])
        bulk = np.array([bulk[0] + shift[:, None] * bulk[1], bulk[1] * shrink[:, None]])
    return bulk


def _trimmed_sums(bulk: np.ndarray, block: Block) -> np.ndarray:
    values = (block.values - bulk[0]) / bulk[1]
    kept = (np.abs(values) < 1 + 1e-9) * (1.0 if block.weights is None else block.weights)
    return np.array([np.vecdot(kept, values**power) for power in range(3)])


def _examine(linear: Regression, probe: curvature.Probe | None, block: Block) -> tuple:
    residuals = linear.weights.dot(block.values)
    products = residual_products(residuals, len(linear.cross), block.weights)
    return (products,) if probe is None else (products, probe.sums(block, residuals))


def _pool(curves: Callable[[Block], Block], strata: int, block: Block) -> Pooled:
    return Pooled.of_small(strata, curves(block))


def _curved_products(curves: Callable[[Block], Block], fit: Regression, block: Block) -> Products:
    return residual_products(fit.residuals(curves(block)), len(fit.cross), block.weights)


def residual_products(residuals: np.ndarray, p: int, weights: np.ndarray | None) -> Products:
    """Sum |a|⁴, |b|⁴ and (|a||b|)⁴; |b|² a a'; and |a|² b b'. The first p residuals are a."""
    a, b, squares = residuals[:p], residuals[p:], np.square(residuals)
    aa, bb = squares if len(squares) == 2 else (squares[:p].sum(axis=0), squares[p:].sum(axis=0))
    waa, wbb = (aa, bb) if weights is None else (aa * weights, bb * weights)
    both = aa * bb
    mixed = both.dot(both if weights is None else both * weights)
    trace = np.array(waa.dot(bb), ndmin=2)
    return (
        np.array([waa.dot(aa), wbb.dot(bb), mixed]),
        (a * wbb) @ a.T if len(a) > 1 else trace,
        (b * waa) @ b.T if len(b) > 1 else trace,
    )


def null_shape(fit: Regression, products: Products) -> tuple[float, float]:
    """Give the statistic's inflation and its effective degrees of freedom.

    The statistic is |Σ a⊗b|². Flipping each row's sign at random gives it the mean Σ|a|²|b|² and
    the variance 2 (|V|² - Σ|a|⁴|b|⁴), for V = Σ (a⊗b)(a⊗b)'. V is taken as a Kronecker product.
    """
    fourth, over_x, over_y = products
    mean, squares = max(sum(over_x.diagonal().tolist()), 1e-300), fourth.item(2)
    variance = np.vdot(over_x, over_x) / mean * np.vdot(over_y, over_y) / mean - squares
    dof = min(fit.cross.size, mean**2 / variance) if variance > 0 else fit.cross.size
    return fit.n * mean / fit.cross.size, dof


def is_inflated(design: Design, fit: Regression, products: Products) -> bool:
    """Whether the residuals' products vary more than the textbook model lets them.

    In a small sample they must do so clearly, unless both sides also have heavy tails, which is the
    sharper sign of unequal variances. The thresholds keep the level in benchmarks/calibration.py.
    """
    nominal, n, sizes = _nominal_sides(design), fit.n, fit.cross.shape
    if all(nominal):
        return True
    inflation, dof = null_shape(fit, products)
    excesses, tails = [], []  # each side's kurtosis less 1; a number's over the normal one
    for fourth, size, is_nominal in zip(products[0].tolist(), sizes, nominal):
        observed, normal = n * fourth / size**2, 1 + 2 / size
        excesses.append((observed if is_nominal else normal) - 1)
        tails += [] if is_nominal else [observed / normal]
    slope = excesses[nominal[1]] * sizes[nominal[1]]  # dependence itself makes products larger
    share = np.vdot(fit.cross, fit.cross)
    excess = inflation / (1 + slope * share / fit.cross.size)
    noise = math.sqrt(max(math.prod(excesses), 0) / n)
    heavy = min(tails) > 0.85 and math.prod(tails) ** (1 / len(tails)) > 1 - 2 / n + 1.3 / n**0.5
    clear = excess > max(1 + (1.5 if any(nominal) else 2.5) * noise, HARMLESS)
    suspect = heavy and (inflation if any(nominal) else excess) > HARMLESS
    # A mere suspicion cannot matter where the dependence stands even with the inflation.
    suspect = suspect and special.chdtrc(fit.cross.size, n * share / inflation) > 1e-4
    return bool(clear or suspect or dof < 0.8 * fit.cross.size)


def _nominal_sides(design: Design) -> list[bool]:
    return [design.features[i][1] >= 0 for i in (design.k, -1)]


def rescale(outcome: Outcome, design: Design, fit: Regression, products: Products) -> Outcome:
    """Repeat a textbook test on the correlations divided by the root of their inflation."""
    inflation, dof = null_shape(fit, products)
    fit = fit._replace(cross=fit.cross / math.sqrt(max(inflation, 1.0)))
    if outcome.method == "pearson":
        t, _, log_pvalue, _ = t_tests(fit.cross[0, 0], outcome.dof)
        return outcome._replace(method="pearson-robust", statistic=t, log_pvalue=log_pvalue)
    f = f_test(fit).statistic
    if all(_nominal_sides(design)):  # indicators can agree in every row by chance, and F explode
        f = (fit.dof - 1) * float((fit.cross**2).mean())
    log_pvalue = f_logsf(f, dof, outcome.residual_dof)
    return outcome._replace(method="f-robust", statistic=f, dof=dof, log_pvalue=log_pvalue)
