"""Cochran-Mantel-Haenszel tests: association that points the same way in every stratum."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.independence.contingency import strata_table, tables_of
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.reading.schema import Kind
from pdgm.sources.source import Source
from pdgm.stats.regression import whitener
from pdgm.stats.tails import chi2_logsf

MAX_CELLS = 2500  # of one stratum's table
Z_95 = 1.959963984540054


def mantel_tests(source: Source, hypotheses: Sequence[Hypothesis], method: str) -> list[Outcome]:
    """Run "cmh", for general association, or "trend", for a linear one between scores."""
    outcomes = []
    for hypothesis, (counts, keys) in zip(hypotheses, tables_of(source, hypotheses)):
        tested = hypothesis.x + hypothesis.y
        if method == "trend":
            if len(tested) > 2:
                raise PdgmValueError("method='trend' takes one x and one y. Test them one by one.")
            source.require(tested, Kind.ORDINAL, "method='trend'")
            outcome = _trend(counts, *(np.array(source.variable(j).scores or [0]) for j in tested))
        elif counts[0].size > MAX_CELLS:
            raise LimitError(
                f"{source.listing(tested)} make a table of {counts[0].size:,} cells, and the limit "
                f"of method='cmh' is {MAX_CELLS:,}. Merge rare levels."
            )
        else:
            outcome = _general(counts)
        strata = partial(strata_table, counts, keys, source.describe(hypothesis.given), "auto")
        outcomes.append(outcome._replace(strata=strata))
    return outcomes


def _moments(counts: np.ndarray, u: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give Σ u'(observed - expected)w, its covariance given the margins, and scores' scatters."""
    counts = counts[counts.sum(axis=(1, 2)) > 1]
    rows, columns = counts.sum(axis=2), counts.sum(axis=1)
    n = rows.sum(axis=1)
    apart = u.T @ (counts.sum(axis=0) - (rows.T / n) @ columns) @ w

    def scatter(margins: np.ndarray, scores: np.ndarray) -> np.ndarray:
        centred = scores - (margins @ scores / n[:, None])[:, None]
        return centred.transpose(0, 2, 1) @ (centred * margins[:, :, None])

    of_x, of_y = scatter(rows, u), scatter(columns, w)
    cov = np.tensordot(of_x / (n - 1)[:, None, None], of_y, (0, 0)).transpose(0, 2, 1, 3)
    return apart.ravel(), cov.reshape(apart.size, apart.size), of_x.sum(axis=0), of_y.sum(axis=0)


def _general(counts: np.ndarray) -> Outcome:
    n, (_, r, c) = counts.sum(), counts.shape
    apart, cov, _, _ = _moments(counts, np.eye(r)[:, 1:], np.eye(c)[:, 1:])
    scores = apart @ whitener(cov, np.maximum(cov.diagonal(), 1e-3))
    statistic, dof = float(scores @ scores), len(scores)
    effect = math.sqrt(statistic / max(n * (min(r, c) - 1), 1))
    ratio = _common_odds_ratio(counts) if r == c == 2 and dof else None
    log_pvalue = chi2_logsf(statistic, max(dof, 1))
    return Outcome("cmh", statistic, dof, log_pvalue, effect, n, dof > 0, odds_ratio=ratio)


def _trend(counts: np.ndarray, u: np.ndarray, w: np.ndarray) -> Outcome:
    """Mantel's (1963) test. The effect is the correlation of the scores within strata."""
    apart, cov, of_x, of_y = (part.item() for part in _moments(counts, u[:, None], w[:, None]))
    if cov < 1e-12:
        return Outcome("trend", 0.0, 0, 0.0, math.nan, counts.sum(), informative=False)
    statistic, r = apart**2 / cov, apart / math.sqrt(of_x * of_y)
    return Outcome("trend", statistic, 1, chi2_logsf(statistic, 1), r, counts.sum(), signed=True)


def _common_odds_ratio(counts: np.ndarray) -> tuple[float, float, float]:
    """Give Mantel and Haenszel's estimate, with Robins, Breslow and Greenland's 95% interval."""
    (a, b), (c, d) = counts.transpose(1, 2, 0)
    n = a + b + c + d
    r, s, p, q = a * d / n, b * c / n, (a + d) / n, (b + c) / n
    with np.errstate(divide="ignore", invalid="ignore"):
        rs, ss = r.sum(), s.sum()
        variance = (p @ r / rs**2 + (p @ s + q @ r) / (rs * ss) + q @ s / ss**2) / 2
        ratio, factor = rs / ss, np.exp(Z_95 * np.sqrt(variance))
    if not rs or not ss:  # the variance of an infinite logarithm sets no bound
        return float(ratio), 0.0, math.inf
    return float(ratio), float(ratio / factor), float(ratio * factor)
