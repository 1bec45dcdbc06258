"""The default test where numbers are involved: the textbook's, checked against the residuals.

The textbook test fails in two ways. If x and y both curve in what is given, their residuals share
the curve; `curvature` and `survey` remove it. If their residuals are large in the same rows, by
unequal variances or heavy tails, the statistic varies more than normal theory says; `spread` then
scales it by the products' variance, as in Shah and Peters' (2020) generalised covariance measure.
Where a few rows then hold all the weight, the test is repeated with every number's tails pulled in:
a rising function of one column changes no independence.
"""

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from pdgm.independence import curvature
from pdgm.independence.design import Block, Design, Pooled, make_design
from pdgm.independence.hidden import second_look
from pdgm.independence.outcome import Hypothesis, Job, Outcome
from pdgm.independence.regression import Regression, fit, regress, textbook
from pdgm.independence.spread import UNEQUAL, Products, Spread, rescale, residual_products
from pdgm.independence.survey import Slopes, Survey, survey
from pdgm.sources.source import Source

RIDGE = 1e-6  # on the splines, which along like directions would let rounding show in the result
SPLINES = 50  # features, about, for the size of a block
FEW_ROWS = 10  # in effect, below which heavy tails are pulled in
TRIMS = 2
LONG = 10_000  # rows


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
    wider = probe and survey(design, linear, probe)
    examine = partial(_examine, linear, None if squashed else probe, wider)
    products, probed, surveyed = yield partial(centred.total, examine)
    bent, tilted = wider.finds(linear, surveyed) if wider else ([], [])
    probe = curvature.probe(design, linear, bent) if bent else probe
    spread, note = Spread.of(design, linear, products), UNEQUAL
    # On a long table it is too costly to fit the curves before the tails are pulled in, too.
    wasted = not squashed and linear.n > LONG and _is_dominated(spread, products)
    if probe and not wasted and (squashed or bent or tilted or probe.finds_curve(linear, probed)):
        model, products = yield from _follow_curves(centred, linear, probe, tilted)
        if min(model.cross.shape) == 0 or model.dof < sum(model.cross.shape):
            return outcome._replace(log_pvalue=0.0, informative=False)
        outcome = textbook(source, hypothesis, design, model)
        spread = Spread.of(design, model, products)
        note = "The relation to the given columns is curved, and the test allows for that."
    if squashed:
        note = "A few rows dominate, so the test and its effect have the tails pulled in."
    elif _is_dominated(spread, products):
        bulk = yield from _find_bulk(design, linear)
        again = yield from _test(source, hypothesis, design._replace(bulk=bulk))
        if again.informative:
            return again
    if squashed or model is not linear or spread.is_inflated(np.vdot(model.cross, model.cross)):
        outcome = rescale(outcome, model, spread)._replace(note=note)
    return (yield from second_look(centred, linear, outcome))


def _follow_curves(
    design: Design, linear: Regression, probe: curvature.Probe, tilted: list[int]
) -> Job[tuple[Regression, Products]]:
    """Fit again with splines, and with each stratum's own slopes on the `tilted` numbers."""
    curves = yield from probe.curves(design, linear)
    total = partial(design.total, added=SPLINES)
    tilted = [i - len(design.features) for i in tilted]  # from the end, as the splines come first
    sums, cross = yield partial(total, partial(_pool, curves, math.prod(design.shape), tilted))
    splines = np.arange(len(sums.scatter) - len(design.features))
    sums.scatter[splines, splines] *= 1 + RIDGE
    slopes = Slopes.of(tilted, cross, sums) if tilted else None
    curved = regress(sums, len(splines) + design.k, design.p, slopes.explained if slopes else None)
    if slopes:
        curved, slopes = curved._replace(dof=curved.dof - slopes.rank), slopes.of_residuals(curved)
    return curved, (yield partial(total, partial(_curved_products, curves, curved, slopes)))


def _is_dominated(spread: Spread, products: Products) -> bool:
    """Whether a number's far tail leaves so few rows to count that nothing could be found."""
    fourth, over_x, _ = products
    return spread.has_heavy_tail() and over_x.trace() ** 2 < FEW_ROWS * fourth[2]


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


def _examine(
    linear: Regression, probe: curvature.Probe | None, wider: Survey | None, block: Block
) -> tuple:
    residuals = linear.weights.dot(block.values)
    return (
        residual_products(residuals, len(linear.cross), block.weights),
        probe.sums(block, residuals) if probe else (),
        wider.sums(block, residuals) if wider else (),
    )


def _pool(curves: Callable[[Block], Block], strata: int, tilted: list[int], block: Block) -> tuple:
    block = curves(block)
    lines = block._replace(values=block.values[tilted])
    return Pooled.of_small(strata, block), lines.cross(block.values, strata) if tilted else ()


def _curved_products(
    curves: Callable[[Block], Block], fit: Regression, slopes: Slopes | None, block: Block
) -> Products:
    block = curves(block)
    residuals = fit.residuals(block)
    if slopes:
        residuals -= slopes.fitted(block)
    return residual_products(residuals, len(fit.cross), block.weights)
