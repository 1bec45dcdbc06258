"""Tests on rows that come in clusters, or from a survey.

The model is the default test's. The variance is a sandwich over the clusters.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from pdgm.independence import model as models
from pdgm.independence.default import (
    SHOWN,
    WIDER,
    Pilots,
    Wider,
    compare,
    moments_of,
    wider_tests,
    with_wider,
)
from pdgm.independence.outcome import Hypothesis, Outcome, undefined
from pdgm.independence.pooling import Pooling, stacked
from pdgm.independence.regression import (
    Comparison,
    is_pair_of_numbers,
    is_signed,
    outcome_of,
    textbook,
)
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import Job, over_features, textbook_terms, width
from pdgm.sources.shares import cell_of, check_totals, shares
from pdgm.sources.source import Source
from pdgm.stats.association import Association
from pdgm.stats.basis import Fit, Library, extend
from pdgm.stats.clusters import Leverage, f_test, rao_scott, sign_flips
from pdgm.stats.features import Features, outer
from pdgm.stats.moments import group_sums
from pdgm.stats.regression import whitener
from pdgm.stats.variance import Sandwich

MAX_SHARED = 200  # regressors by tested features, whose leverage counts
BETWEEN = math.log(10)  # the test of the clusters' means gets a tenth of the level
LEAST_DOF = 1.5  # under it, a single pair of clusters is all that shows the error
TOO_FEW = (
    "Too few clusters differ in {} to judge chance by. Add clusters, or merge levels; to describe "
    "these very clusters, use df.gm(cluster=False)."
)


def clustered_job(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], pilots: Pilots, choose: bool
) -> Job[Outcome]:
    """Test with the design's variance; on the textbook's lines and indicators, unless `choose`."""
    library, tested = pilots.library(hypothesis.columns, nominal), hypothesis.x + hypothesis.y
    survey = source.layout.is_survey
    if library.n < 3:
        return undefined("f", library.n, "Too few rows are complete. Leave out a column with gaps.")
    p, q = (sum(map(width, textbook_terms(source, side, nominal))) for side in hypothesis[:2])
    check_totals(p * q, source.layout)
    fit = models.lines(source, library, hypothesis, nominal, cross=choose and not survey)
    if not Comparison.split(fit.regression, p).is_defined:
        return textbook(source, hypothesis, nominal, fit.regression, fit.basis.terms)
    terms, wider = tuple[str, ...](), list[Wider]()
    if choose:
        thinned = _thinned(library, fit)
        start = Fit.of(thinned, fit.basis, fit.responses)
        if start.regression.dof > p + q + 1:
            model = (
                models.Model(extend(thinned, start), ())
                if survey
                else models.choose(thinned, start, tested)
            )
            terms, chosen = model.terms(source), model.fit
            fit = Fit.of(library, chosen.basis, chosen.responses, chosen.weight)
        wider = wider_tests(source, hypothesis, library, fit, p)
    moments = yield over_features(partial(moments_of, fit, wider), hypothesis.columns)
    fit, compared = compare(fit, p, wider, moments)
    n = fit.regression.moments.n
    if not compared[0].is_defined:
        return undefined("f", n, "")
    pooled = compared[0]
    if survey:
        work = partial(_survey_sums, fit, compared)
        main, *sums = yield over_features(work, hypothesis.columns, complete=False)
        test = _survey_test(compared[0], main, round(n - fit.regression.dof), n)
        clear = test and test.log_pvalue < SHOWN  # then the figures stay those of the regression
        others = [
            None if clear or not one.is_defined else _flips(one, its)
            for one, its in zip(compared[1:], sums)
        ]
    else:
        sums = yield over_features(partial(_cluster_sums, fit), hypothesis.columns)
        pooling = Pooling.of(fit, compared[0], sums.totals, choose)
        compared = [pooling.compare(one) for one in compared]
        main, *sums = yield over_features(partial(_scores, pooling, compared), hypothesis.columns)
        # A trait of the clusters is the regressor, unless the other side may be a rare label.
        sides = [k for k in (0, 1) if pooling.whole[k] and hypothesis[1 - k][0] not in nominal]
        test = _cluster_test(compared[0], main, sides or [0, 1]) if compared[0].is_defined else None
        others = [
            _flips(one, *its) if one.is_defined else None for one, its in zip(compared[1:], sums)
        ]
        if between := pooling.between(compared[0]):
            wider.append(Wider("the clusters' means", 0, fit.responses[0]))
            compared.append(between[0])
            others.append(between[1]._replace(log_pvalue=between[1].log_pvalue + BETWEEN - WIDER))
    if test is None:
        return undefined("f", n, TOO_FEW.format(source.listing(tested)))
    family = "pearson" if is_pair_of_numbers(hypothesis, nominal) else "f"
    method = f"{family}-{'survey' if survey else 'cluster'}"
    if pooled.cross.size > 1 or pooled.cross.item() * compared[0].cross.item() > 0:
        compared[0] = pooled  # the strength is that of all rows, unless its sign would mislead
    outcome = outcome_of(method, test, compared[0], n, is_signed(source, hypothesis, nominal))
    return with_wider(outcome._replace(terms=terms), wider, others, compared)._replace(
        chosen=choose
    )


def _thinned(library: Library, fit: Fit) -> Library:
    """Give the rows on which blocks are chosen: unweighted, and counted for what they tell.

    Where a given number and the residuals are both alike within clusters, chance alone bends the
    one by the other. Kish's design effect says how many rows then count as one.
    """
    rows: Chunk = library.rows  # type: ignore[assignment]
    cluster, counts = rows.design.cluster, rows.weights
    if cluster is not None and fit.basis.numbers:
        cluster = np.unique(cluster, return_inverse=True)[1]
        residuals = library[fit.residuals(fit.regression.standardiser())]
        alike = [
            _alike(values, cluster) for values in (residuals, library.stack([*fit.basis.numbers]))
        ]
        effect = 1 + (np.bincount(cluster)[cluster].mean() - 1) * alike[0] * alike[1]
        if effect > 1.2:  # less changes no choice
            counts = (np.ones(len(rows)) if counts is None else counts) / effect
    thinned = Library(Chunk(rows.variables, rows.arrays, len(rows), counts))
    thinned.update(
        {key: term for key, term in library.items() if type(key) is tuple and key[0] == "line"}
    )
    return thinned


def _alike(values: np.ndarray, cluster: np.ndarray) -> float:
    """Give the largest correlation of two rows of one cluster, among centred features."""
    sizes, squares = np.bincount(cluster), (values * values).sum(axis=1)
    pairs = (group_sums(values, cluster, len(sizes)) ** 2).sum(axis=1) - squares
    scale = np.maximum(squares * (sizes @ (sizes - 1)) / len(cluster), 1e-300)
    return float(np.clip(pairs / scale, 0, 1).max())


def _cluster_sums(fit: Fit, features: Features) -> Sandwich:
    return Sandwich.of(stacked(fit, features), features.weighted(fit.weight))


def _scores(pooling: Pooling, compared: Sequence[Comparison], features: Features) -> list:
    """Sum each comparison's scores by cluster, and for each side what its leverage needs."""
    design, (given, residuals), found = features.weighted(pooling.fit.weight), pooling(features), []
    for one in compared:
        a, b = one.first.T @ residuals, one.second.T @ residuals
        own = given if len(given) * (len(a) + len(b)) <= MAX_SHARED else given[:0]
        sides = [np.concatenate([(s * s).sum(axis=0)[None], outer(own, s)]) for s in (a, b)]
        found.append([Sandwich.of(scores, design) for scores in (outer(a, b), *sides)])
    return found


def _cluster_test(
    compared: Comparison, sums: list[Sandwich], regressors: list[int]
) -> Association | None:
    """Give the t test of a pair, from the side that makes it the less clear; else flip signs."""
    scores, *sides = sums
    if compared.cross.size > 1:
        return _flips(compared, scores, *sides)
    r, tests = compared.cross.item(), []
    for side in map(sides.__getitem__, regressors):
        own = side.totals[0]
        leverage = Leverage.of(own, side.totals)
        if leverage.alone > 0.5 or leverage.dof < LEAST_DOF:
            return None
        errors = (scores.totals[0] - r * own) * leverage.factors
        tests.append(f_test(r * r / max(errors @ errors, 1e-32), 1, leverage.dof))
    return max(tests, key=lambda test: test.log_pvalue)


def _flips(compared: Comparison, scores: Sandwich, *sides: Sandwich) -> Association | None:
    totals = scores.totals if scores.strata is not None else None
    if totals is None:  # a survey without clusters
        cov = scores.cov
        trace = max(float(cov.trace()), 1e-300)
        dof = trace**2 / max(float(np.vdot(cov, cov)), 1e-300)
        return f_test(float(np.vdot(compared.cross, compared.cross)) / trace, dof, dof * scores.dof)
    if sides:
        factors = [Leverage.of(side.totals[0], side.totals[1:]).factors for side in sides]
        totals = totals * np.maximum(*factors)
    return (
        sign_flips(compared.cross.ravel(), totals)
        if np.count_nonzero(totals.any(axis=0)) > 3
        else None
    )


def _survey_sums(fit: Fit, compared: Sequence[Comparison], features: Features) -> list[Sandwich]:
    """Rows with a gap stay in the design, with scores of 0."""
    rows: Chunk = features.rows  # type: ignore[assignment]
    held = ~np.any([rows.gaps(j) for j in rows.arrays], axis=0)
    residuals = np.zeros((len(fit.regression.residual), len(rows)))
    residuals[:, held] = fit.residuals(np.eye(len(residuals)))(Features(rows.take(held)))
    found = []
    for one in compared:
        a, b = one.first.T @ residuals, one.second.T @ residuals
        if one is compared[0] and len(b) == 1:
            b = b - one.cross.T @ a
        elif one is compared[0] and len(a) == 1:
            a = a - one.cross @ b
        found.append(Sandwich.of(outer(a, b), features.design))
    return found


def _survey_test(compared: Comparison, scores: Sandwich, rank: int, n: float) -> Association | None:
    """Give Wald's test in the regression of y, or else of x, where that is one feature."""
    size = compared.cross.size
    if min(compared.cross.shape) > 1:
        return _flips(compared, scores)
    root, dof = whitener(scores.cov), scores.dof + 1 - rank - size
    if scores.strata is None:  # rows with a gap are no degrees of freedom
        dof -= scores.cases.sum() - n
    if dof < 1 or root.shape[1] < size:
        return None
    return f_test(float(((compared.cross.ravel() @ root) ** 2).sum()) / size, size, dof)


def survey_table_test(source: Source, hypothesis: Hypothesis) -> Outcome:
    """Test two labels of a survey by Rao and Scott's F."""
    columns = hypothesis.x + hypothesis.y
    (cells,) = source.cells([Request(columns)])
    kind = partial(cell_of, columns, cells.keys, cells.shape)
    found = shares(source, kind, len(cells.count), columns) if cells.n else None
    if found is None or found.cov is None:
        return undefined("rao-scott", cells.n, "")
    held = found.shares > 0
    codes = [np.unique(own, return_inverse=True)[1] for own in cells.keys[held].T]
    shape = tuple(own.max() + 1 for own in codes)
    if min(shape) < 2:
        return undefined("rao-scott", cells.n, "")
    check_totals(math.prod(shape), source.layout)
    places = np.eye(math.prod(shape))[:, np.ravel_multi_index(codes, shape)]
    table = (places @ found.shares[held]).reshape(shape)
    test = rao_scott(table, places @ found.cov[np.ix_(held, held)] @ places.T, found.dof)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    strength = math.sqrt(((table - expected) ** 2 / expected).sum() / (min(shape) - 1))
    return Outcome(
        "rao-scott",
        test.f,
        test.dof,
        test.log_pvalue,
        strength,
        cells.n,
        residual_dof=test.residual_dof,
    )
