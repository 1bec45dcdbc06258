"""Find the tests whose dependence could come from leaving out incomplete rows.

Leaving rows out conditions on their being complete. That does no harm where the gaps depend on
the given columns and on only one of x and y. Where they depend on both, it creates dependence.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdgm.independence.outcome import Hypothesis, Outcome, undefined
from pdgm.independence.regression import Comparison, Layout
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import Job, over_features, width
from pdgm.sources.source import Source
from pdgm.stats.features import Combination, Features, Line, Product, Term
from pdgm.stats.moments import Moments
from pdgm.stats.regression import regress
from pdgm.stats.tails import chi2_logsf

LEVEL = 0.01  # at which the gaps must depend on each of x and y; on their product, its square
MAX_PRODUCTS = 16


def deletion_job(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], outcome: Outcome
) -> Job[Outcome]:
    """Give the outcome back, or refuse it."""
    lost = yield partial(_count_gaps, hypothesis)
    gappy = [j for j, rows in zip(hypothesis.given, lost) if rows]
    if not gappy:
        return outcome
    seen = hypothesis._replace(given=tuple(j for j in hypothesis.given if j not in gappy))
    layout = Layout.of(source, seen, nominal)
    k, p, q = (sum(map(width, terms)) for terms in layout[1:])
    terms = [*layout.given, *layout.x, *layout.y]
    if p * q <= MAX_PRODUCTS:
        centre = (yield over_features(layout.moments, seen.columns)).centre[k:, None]
        x = Combination(tuple(layout.x), np.eye(p), -centre[:p])
        terms.append(Product(x, Combination(tuple(layout.y), np.eye(q), -centre[p:])))
    sums = yield partial(_moments, [*terms, _Lost(tuple(gappy))], layout, seen.columns, gappy)
    known, of_x, of_y, products = np.split(np.arange(len(sums.scatter) - 1), [k, k + p, k + p + q])
    on_x = _dependence(sums, np.r_[known, of_y], of_x, LEVEL)
    on_y = _dependence(sums, np.r_[known, of_x], of_y, LEVEL)
    on_both = _dependence(sums, np.r_[known, of_x, of_y], products, LEVEL**2)
    # The correlation that deletion creates, and the test's own result, in standard errors.
    kept = 1 - sums.centre[-1]
    created = on_x * on_y + on_both * math.sqrt(kept * (1 - kept))
    created *= math.sqrt(outcome.n) / max(kept, 0.1)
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


@dataclass(frozen=True)
class _Lost:
    """The term that marks the rows with a gap in any of some columns."""

    columns: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return np.isnan(features.stack([*map(Line, self.columns)])).any(axis=0, keepdims=True) * 1.0


def _moments(
    terms: list[Term], layout: Layout, seen: Sequence[int], gappy: Sequence[int], chunk: Chunk
) -> Moments:
    moments = partial(Features.moments, terms=terms, groups=layout.groups)
    return over_features(moments, [*seen, *gappy], complete=False)(chunk.complete(seen))


def _dependence(sums: Moments, given: np.ndarray, tested: np.ndarray, level: float) -> float:
    """Give the partial correlation of the gaps with some features if it is significant, else 0."""
    fit = regress(sums.only(np.r_[given, tested, len(sums.scatter) - 1]), len(given))
    cross = Comparison.split(fit, len(tested)).cross
    share = float((cross**2).sum())
    clear = cross.size and chi2_logsf(fit.dof * share, cross.size) < math.log(level)
    return math.sqrt(share) if clear else 0.0
