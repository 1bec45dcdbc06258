"""The permutation test: shuffle y within the strata of the given columns."""

import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from pdgm.errors import LimitError
from pdgm.independence.contingency import contingency_tests, tables_of
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.regression import Comparison, textbook
from pdgm.independence.tables import summarise
from pdgm.sources.cells import group
from pdgm.sources.features import textbook_terms
from pdgm.sources.source import Source
from pdgm.stats.features import Features
from pdgm.stats.moments import Moments
from pdgm.stats.regression import regress

SHUFFLES = 9999
FEWEST = 999  # shuffles, where the table is large
ENOUGH = 500  # results as extreme as the data's, after which the p-value is precise enough
WORK = 2e8  # values shuffled in all
MAX_ROWS = 1_000_000


def permutation_test(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], rng: np.random.Generator
) -> Outcome:
    """Refer G², or Pillai's trace where x or y is numeric, to its law under shuffling."""
    if all(j in nominal for j in hypothesis.columns):
        (outcome,) = contingency_tests(source, [hypothesis], "g2")
        ((counts, _),) = tables_of(source, [hypothesis])
        counts = counts[summarise(counts).dof > 0].astype(np.int64)
        return _refer(
            outcome, outcome.statistic, partial(_shuffled_g2, counts, rng), 30 * counts.size
        )
    chunk = source.rows(hypothesis.columns, "method='permutation'").complete(hypothesis.columns)
    if chunk.n > MAX_ROWS:
        raise LimitError(
            f"method='permutation' shuffles at most {MAX_ROWS:,} rows, and there are "
            f"{chunk.n:,.0f}. Use method='auto', which is accurate at this size."
        )
    if chunk.weights is not None:
        chunk = chunk.take(np.repeat(np.arange(len(chunk)), chunk.weights.astype(int))).unweighted()
    chunk.matrix([j for j in hypothesis.columns if j not in nominal])  # refuses infinities
    shape = [len(source.variable(j).levels) for j in hypothesis.given]
    stratum, keys = group([chunk.codes(j) for j in hypothesis.given], shape, len(chunk))
    order = np.argsort(stratum, kind="stable")
    table, stratum = Features(chunk.take(order)), stratum[order]
    x, y = (table.stack(textbook_terms(source, side, nominal)) for side in hypothesis[:2])
    values = np.concatenate([x, y])
    fit = regress(Moments.of(values, table.design, stratum, len(keys)), 0)  # centres the values
    first, second, cross, _ = Comparison.split(fit, len(x))
    shuffled = partial(_shuffled_trace, first.T @ values, second.T @ values, stratum, rng)
    outcome = textbook(source, hypothesis, nominal, fit, [])
    return _refer(outcome, float((cross**2).sum()), shuffled, values.size)


def _refer(
    outcome: Outcome, statistic: float, shuffled: Callable[[int], np.ndarray], work: int
) -> Outcome:
    """Count the shuffles that are as extreme as the data; the data count as one of them."""
    if not outcome.informative:
        return outcome._replace(method="permutation")
    wanted, done, extreme = min(max(int(WORK / work), FEWEST), SHUFFLES), 0, 0
    while done < wanted and extreme < ENOUGH:
        batch = min(wanted - done, max(2**21 // work, 1), 1000)
        extreme += int((shuffled(batch) >= statistic * (1 - 1e-9) - 1e-12).sum())
        done += batch
    return outcome._replace(
        method="permutation",
        statistic=statistic,
        dof=math.nan,
        residual_dof=None,
        log_pvalue=math.log((extreme + 1) / (done + 1)),
        note=f"From {done:,} shuffles within strata, so p is at least {1 / (done + 1):.2g}.",
    )


def _shuffled_g2(counts: np.ndarray, rng: np.random.Generator, batch: int) -> np.ndarray:
    """Draw tables with the same margins, cell by cell, as shuffling their rows would."""
    tables = np.empty((batch, *counts.shape), np.int64)
    unplaced = np.tile(counts.sum(axis=1), (batch, 1, 1))  # of each column's total
    for i, row_totals in enumerate(counts.sum(axis=2).T):
        wanted, later = np.tile(row_totals, (batch, 1)), unplaced.sum(axis=2)
        for j in range(counts.shape[2]):
            later -= unplaced[..., j]
            tables[..., i, j] = drawn = rng.hypergeometric(unplaced[..., j], later, wanted)
            unplaced[..., j] -= drawn
            wanted -= drawn
    g2 = summarise(tables.reshape(-1, *counts.shape[1:]).astype(float)).g2
    return g2.reshape(batch, -1).sum(axis=1)


def _shuffled_trace(
    a: np.ndarray, b: np.ndarray, stratum: np.ndarray, rng: np.random.Generator, batch: int
) -> np.ndarray:
    order = np.argsort(stratum + rng.random((batch, len(stratum))), axis=1)
    return ((b[:, order] @ a.T) ** 2).sum(axis=(0, 2))
