"""Find the tests whose dependence could come from leaving out incomplete rows.

Leaving rows out conditions on their being complete. That does no harm where the gaps depend on
the given columns and on only one of x and y. Where they depend on both, it creates dependence.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from pdgm.independence.design import Block, Design, Pooled, make_design
from pdgm.independence.outcome import Hypothesis, Job, Outcome, undefined
from pdgm.independence.regression import regress
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.stats.tails import chi2_logsf

LEVEL = 0.01  # at which the gaps must depend on each of x and y; on their product, its square
MAX_PRODUCTS = 16
MAX_GIVEN = 200  # features


def deletion_job(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], outcome: Outcome
) -> Job[Outcome]:
    """Give the outcome back, or refuse it."""
    lost = yield partial(_count_gaps, hypothesis)
    gappy = [j for j, rows in zip(hypothesis.given, lost) if rows]
    if not gappy:
        return outcome
    seen = hypothesis._replace(given=tuple(j for j in hypothesis.given if j not in gappy))
    design = make_design(source, seen, nominal, crossed=False)
    given, tested = design.features[: min(design.k, MAX_GIVEN)], design.features[design.k :]
    p, mean = design.p, None
    if p * (len(tested) - p) <= MAX_PRODUCTS:
        alone = Design((), (), tested, 0, p, hypothesis.x + hypothesis.y)
        mean = (yield partial(alone.total, partial(Pooled.of, 1))).mean[0]
    design = design._replace(features=(*given, *tested), k=len(given))
    sums = yield partial(_pool, design, gappy, mean)
    places = np.arange(len(sums.scatter) - 1)
    known, of_x, of_y, products = np.split(places, len(given) + np.array([0, p, len(tested)]))
    on_x = _dependence(sums, np.r_[known, of_y], of_x, LEVEL)
    on_y = _dependence(sums, np.r_[known, of_x], of_y, LEVEL)
    on_both = _dependence(sums, np.r_[known, of_x, of_y], products, LEVEL**2)
    # The correlation that deletion creates, and the test's own result, in standard errors.
    kept = 1 - sums.count.dot(sums.mean[:, -1]) / sums.count.sum()
    created = (on_x * on_y + on_both) * math.sqrt(outcome.n) / max(kept, 0.1)
    found = math.sqrt(-2 * outcome.log_pvalue)
    if created < 0.5 or found > 3 * created + 4:
        return outcome
    names = source.listing(gappy)
    return undefined(
        outcome.method,
        outcome.n,
        f"Whether {names} is missing depends on both {source.listing(hypothesis.x)} and "
        f"{source.listing(hypothesis.y)}, so leaving those rows out can create or hide a "
        f"dependence. Take {names} out of given, or fill the gaps, or call dropna() first if "
        "you mean to test the complete rows only.",
    )


def _count_gaps(hypothesis: Hypothesis, chunk: Chunk) -> np.ndarray:
    chunk = chunk.only(hypothesis.columns).complete(hypothesis.x + hypothesis.y)
    return np.array([np.count_nonzero(chunk.gaps(j)) for j in hypothesis.given])


def _pool(design: Design, gappy: Sequence[int], mean: np.ndarray | None, chunk: Chunk) -> Pooled:
    """Pool the features, the products of x's and y's if their means are known, and the gaps."""
    flag = gappy[0]  # its place holds the gaps, so that they follow their rows into the strata
    lost = np.any([chunk.gaps(j) for j in gappy], axis=0)
    variables = {**chunk.variables, flag: chunk.variables[flag]._replace(levels=())}
    chunk = Chunk(variables, {**chunk.arrays, flag: lost * 1.0}, len(chunk), chunk.weights)
    design = design._replace(
        features=(*design.features, (flag, -1)), columns=(*design.columns, flag)
    )

    def pool(block: Block) -> Pooled:
        if mean is not None:
            own, gaps = block.values[:-1], block.values[-1:]
            x, y = np.split(own[design.k :] - mean[:, None], [design.p])
            block = block._replace(values=np.concatenate([own, *(row * y for row in x), gaps]))
        return Pooled.of(math.prod(design.shape), block)

    return design.total(pool, chunk)


def _dependence(sums: Pooled, given: np.ndarray, tested: np.ndarray, level: float) -> float:
    """Give the partial correlation of the gaps with some features if it is significant, else 0."""
    order = np.r_[given, tested, len(sums.scatter) - 1]
    part = Pooled(sums.count, sums.mean[:, order], sums.scatter[np.ix_(order, order)])
    fit = regress(part, len(given), len(tested))
    share = float((fit.cross**2).sum())
    clear = fit.cross.size and chi2_logsf(fit.dof * share, fit.cross.size) < math.log(level)
    return math.sqrt(share) if clear else 0.0
