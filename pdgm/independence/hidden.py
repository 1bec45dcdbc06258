"""A second look for dependence that the first test cannot show.

That is a U, signs that differ by stratum, or a small cluster that is far out in both x and y. The
look is taken only where nothing but strata is given, since the residuals then rest on no model. It
counts only at a level so strict that the first test's own level barely moves.
"""

import math
from functools import partial

import numpy as np

from pdgm.independence.design import Block, Design
from pdgm.independence.outcome import Job, Outcome
from pdgm.independence.regression import Regression
from pdgm.independence.tables import table_tests
from pdgm.stats.tails import chi2_logsf

SETTLED = 1e-3  # a first p-value that needs no second look
CAPPED = 1e-8  # a robust p-value above this may only show how few rows carry it
LEVEL = 1e-4
MAX_PRODUCTS = 6  # of x's features with y's
FEWEST = 20  # rows; fewer could not reach that level


def second_look(design: Design, fit: Regression, outcome: Outcome) -> Job[Outcome]:
    """Give the outcome back, or a test that clearly finds what it missed."""
    if design.k or fit.cross.size > MAX_PRODUCTS or fit.dof < FEWEST:
        return outcome
    robust = outcome.method.endswith("robust") and fit.cross.size == 1
    if robust and math.log(CAPPED) < outcome.log_pvalue < math.log(0.2):
        outcome = _by_signs(outcome, (yield partial(design.total, partial(_count_signs, fit))))
    if outcome.log_pvalue < math.log(SETTLED):
        return outcome
    ends = design.features[0], design.features[-1]
    bent = [size == 1 and level < 0 for size, (_, level) in zip(fit.cross.shape, ends)]
    looks = yield partial(design.total, partial(_sums, fit, bent))
    tests = [(*_score_test(sums), note) for note, sums in looks.items()]
    log_pvalue, statistic, dof, note = min(tests, default=(0.0, 0.0, 0, ""))
    if log_pvalue > math.log(LEVEL):
        return outcome
    strength = math.sqrt(max(statistic - dof, 0) / fit.n)
    return Outcome("score", statistic, dof, log_pvalue, strength, fit.n, note=note)


def _count_signs(fit: Regression, block: Block) -> np.ndarray:
    """Count the rows of each stratum by whether x and y lie above its means."""
    above = fit.weights.dot(block.values) * math.sqrt(fit.n) > 1e-6  # clear of rounding
    cell = 2 * above[0] + above[1] + (0 if block.stratum is None else 4 * block.stratum)
    return np.bincount(cell, block.weights, 4 * len(fit.sums.count)).reshape(-1, 2, 2) * 1.0


def _by_signs(outcome: Outcome, counts: np.ndarray) -> Outcome:
    statistic, dof, log_pvalue, *_ = (v.item() for v in table_tests(counts, np.zeros(1, int)))
    if log_pvalue > min(math.log(LEVEL), outcome.log_pvalue):
        return outcome
    note = f"{outcome.note} The p-value is from the table of which rows lie above the means."
    figures = {"statistic": statistic, "dof": dof, "log_pvalue": log_pvalue, "residual_dof": None}
    return outcome._replace(method="signs", note=note, **figures)


def _sums(fit: Regression, bent: list[bool], block: Block) -> dict[str, np.ndarray]:
    """Sum products that have mean 0 under independence, and then their own products."""
    residuals = fit.weights.dot(block.values) * math.sqrt(fit.n)
    a, b = residuals[: len(fit.cross)], residuals[len(fit.cross) :]

    def sums(u: np.ndarray, w: np.ndarray, stratum: np.ndarray | None) -> np.ndarray:
        v = np.concatenate([row * w for row in u])
        rows = np.concatenate([v, *(row * v for row in v)])
        strata = 1 if stratum is None else len(fit.sums.count)
        return Block(rows, stratum, block.weights).sums(strata)[1].T

    looks = {}
    if block.stratum is not None:
        note = "The association differs between the strata, and cancels out over them."
        looks[note] = sums(a, b, block.stratum)
    for is_bent, own, other, name in zip(bent, (a, b), (b, a), ("first", "second")):
        if is_bent:
            note = f"The relation follows the square of the {name} column, as a U does."
            looks[note] = sums(own * own - 1, other, None)
    return looks


def _score_test(sums: np.ndarray) -> tuple[float, float, int]:
    """Add S' V⁻ S over the strata, for sums S with the empirical covariance V."""
    size = math.isqrt(sums.shape[1])  # of S, which V's size² entries follow
    values, vectors = np.linalg.eigh(sums[:, size:].reshape(-1, size, size))
    used = values > 1e-6
    statistic = float(((sums[:, None, :size] @ vectors)[:, 0][used] ** 2 / values[used]).sum())
    dof = int(used.sum())
    return chi2_logsf(statistic, max(dof, 1)), statistic, dof
