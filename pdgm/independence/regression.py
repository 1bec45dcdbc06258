"""The textbook tests by regression: partial correlation and F."""

import math
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.independence.design import Block, Design, Pooled, make_design
from pdgm.independence.linear import rao_f, t_tests
from pdgm.independence.outcome import Hypothesis, Job, Outcome, undefined
from pdgm.sources.cells import Request
from pdgm.sources.identities import EXACT
from pdgm.sources.source import Source
from pdgm.stats.tails import f_logsf


class Regression(NamedTuple):
    """The features of x and y, regressed on the k given features within strata."""

    sums: Pooled
    n: float
    dof: float  # the rows, less the strata and the rank of the given features
    slopes: np.ndarray  # (k, features of x and y)
    weights: np.ndarray  # (p + q, features): from centred features to the residuals
    cross: np.ndarray  # (p, q) correlations between x's residuals and y's

    def residuals(self, block: Block) -> np.ndarray:
        """Give x's residuals, then y's: on each side uncorrelated, with a sum of squares of 1."""
        if block.stratum is None:
            return self.weights.dot(block.values) - self.weights.dot(self.sums.mean.T)
        first, last = block.stratum[[0, -1]] if len(block.stratum) else (0, 0)
        means = self.weights.dot(self.sums.mean[first : last + 1].T)
        return self.weights.dot(block.values) - means.take(block.stratum - first, axis=1)


def whitener(scatter: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Give W, with a column for each dimension of the scatter, such that W' scatter W = I.

    `spread` holds the sums of squares against which rounding noise is told from variation.
    """
    if len(scatter) == 1:
        left = scatter[0, 0] > EXACT * spread[0] > 0
        return scatter**-0.5 if left else np.empty((1, 0))
    scale = np.where(spread > 0, spread, np.inf) ** -0.5
    corr = scatter * scale * scale[:, None]
    with suppress(np.linalg.LinAlgError):  # Cholesky is much the quicker, but needs full rank
        inverse = np.linalg.inv(np.linalg.cholesky(corr))
        if np.vdot(inverse, inverse) < 1 / EXACT:
            return (inverse * scale).T
    values, vectors = np.linalg.eigh(corr)
    left = values > EXACT
    return vectors[:, left] * scale[:, None] / np.sqrt(values[left])


def regress(sums: Pooled, k: int, p: int, explained: np.ndarray | None = None) -> Regression:
    """Take the first k features out of the next p and of the rest, less `explained` scatter."""
    scatter, spread = sums.scatter if explained is None else sums.scatter - explained, sums.spread()
    given = whitener(scatter[:k, :k], spread[:k])
    shared = given.T.dot(scatter[:k, k:])
    residual, slopes = scatter[k:, k:] - shared.T.dot(shared), given.dot(shared)
    x = whitener(residual[:p, :p], spread[k : k + p]).T
    y = whitener(residual[p:, p:], spread[k + p :]).T
    weights = np.zeros((len(x) + len(y), len(scatter)))
    weights[: len(x), k : k + p], weights[len(x) :, k + p :] = x, y
    weights[:, :k] = -weights[:, k:].dot(slopes.T)
    n = sum(sums.count.tolist())
    dof = n - int(np.count_nonzero(sums.count)) - given.shape[1]
    return Regression(sums, n, dof, slopes, weights, x.dot(residual[:p, p:]).dot(y.T))


def fit(design: Design) -> Job[Regression]:
    """Fit a design. Numbers alone need only their covariance, which every source has."""
    numbers = all(level < 0 for _, level in design.features)
    if design.strata or not numbers or design.bulk is not None:
        sums = yield partial(design.total, partial(Pooled.of, math.prod(design.shape)))
        if not np.isfinite(sums.scatter).all():  # asking for the cells names the infinite column
            yield Request((), tuple(j for j, level in design.features if level < 0))
    else:
        sums = Pooled.from_cells((yield Request((), tuple([j for j, _ in design.features]))))
    return regress(sums, design.k, design.p)


def textbook_job(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> Job[Outcome]:
    design = make_design(source, hypothesis, nominal, crossed=False)
    return textbook(source, hypothesis, design, (yield from fit(design)))


def textbook(source: Source, hypothesis: Hypothesis, design: Design, fit: Regression) -> Outcome:
    """Test by the partial correlation where x and y are one number each, and else by F."""
    (p, q), tested = fit.cross.shape, design.features[design.k :]
    method = "pearson" if [level for _, level in tested] == [-1, -1] else "f"
    needed = fit.n - fit.dof + max(p, 1) + max(q, 1)
    if fit.dof < 2 or fit.n < needed:
        needed = max(needed, int((fit.sums.count > 0).sum()) + len(design.features), 3)
        return undefined(
            method,
            fit.n,
            f"{fit.n:.0f} rows are complete in {source.listing(hypothesis.columns)}, and this test "
            f"needs at least {needed:.0f}. Give fewer columns, or more rows.",
        )
    if not p or not q:
        return _determined(
            source, method, design, fit, slice(design.p) if not p else slice(design.p, None)
        )
    if method == "pearson":
        t, dof, log_pvalue, r = t_tests(fit.cross[0, 0], fit.dof - 1)
        return Outcome(method, t, dof, log_pvalue, r, fit.n, signed=True)
    return f_test(fit, len(tested) == 2 and all(has_direction(source, *f) for f in tested))


def f_test(fit: Regression, signed: bool = False) -> Outcome:
    """Test all correlations between x and y at once. The strength is the root of adjusted R²."""
    canonical = np.linalg.svd(fit.cross, compute_uv=False)
    p, q = fit.cross.shape
    f, residual_dof = rao_f(canonical, p, q, fit.dof)
    share = min((canonical**2).mean(), 1)
    if fit.cross.size > 1:  # many levels explain much by chance alone
        chance = max(p, q) / fit.dof
        share = max(share - chance, 0) / (1 - chance)
    effect = fit.cross[0, 0] if signed else math.sqrt(share)
    log_pvalue = f_logsf(f, fit.cross.size, residual_dof)
    return Outcome("f", f, fit.cross.size, log_pvalue, effect, fit.n, True, signed, residual_dof)


def has_direction(source: Source, j: int, level: int) -> bool:
    """Whether more of a feature is more of its column, as for numbers, 0/1 and False/True."""
    variable = source.variable(j)
    return (
        level < 0
        or variable.numbers
        or [str(v).lower() for v in variable.levels] == ["false", "true"]
    )


def _determined(
    source: Source, method: str, design: Design, fit: Regression, side: slice
) -> Outcome:
    """Describe a test of which one side does not vary once the given columns are known."""
    features, spread = design.features[design.k :][side], fit.sums.spread()
    own, names = spread[design.k :][side], source.listing(dict.fromkeys(j for j, _ in features))
    if all(level >= 0 for _, level in features):
        return undefined(method, fit.n, "")
    if not own.any():
        return undefined(
            method, fit.n, f"{names} is constant, so no test is defined. Test another."
        )
    shares = fit.slopes[:, side] ** 2 * spread[: design.k, None] > 1e-9 * own
    used = [j for (j, _), share in zip(design.features, shares.any(axis=1)) if share]
    causes = source.listing(dict.fromkeys(used or design.strata))
    return undefined(
        method,
        fit.n,
        f"{names} is an exact function of {causes}, so nothing is left to test. "
        "Take that out of given.",
    )
