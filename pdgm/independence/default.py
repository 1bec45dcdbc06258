"""The default test where numbers are involved: scale, basis and variance.

x and y are regressed on the given columns (`model`), and their residuals are tested for a
correlation. The variance is the textbook's, unless the residuals are large in the same rows. The
p-value is the lesser of that test's and 60 times that of any wider test: for a curve in x, for a
curve in y, and for an effect that changes with the given columns.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.independence import model as models
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.regression import (
    Comparison,
    is_pair_of_numbers,
    is_signed,
    outcome_of,
    textbook,
    textbook_job,
)
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import Job, over_features, textbook_terms, width
from pdgm.sources.pilot import is_sample, pilot
from pdgm.sources.source import Source
from pdgm.stats.association import Association, Products, classical, sandwich, share_test
from pdgm.stats.basis import Fit, Library
from pdgm.stats.features import Features, Function, Groups, Product, Stack, Term, bounded, powers
from pdgm.stats.moments import Moments
from pdgm.stats.regression import regress
from pdgm.threads import checkpoint

WIDER = math.log(60)  # three such tests add at most a twentieth to the level
SHOWN = math.log(0.05)  # a wider test that is not significant leaves the textbook's figures alone
SETTLED = -100  # a log p-value by normal theory, past which no wider test could change a decision
INFLATED = 3  # over the root of the rows: one and a half standard errors of the inflation
MAX_WIDER = 60  # features on one side of a wider test
ROWS_PER_WIDER = 8  # for each of them
UNEQUAL = "The residuals have unequal variances or heavy tails, and the test allows for that."


class Wider(NamedTuple):
    """A wider test puts more features on one side, which is 0 for x and 1 for y."""

    name: str
    side: int
    term: Term


class Pilots:
    """The pilot of a batch of tests. Those that lose no row to a gap share their features."""

    def __init__(
        self,
        source: Source,
        columns: Sequence[int],
        single: bool = False,
        rows: Chunk | None = None,
        decisive: float = -math.inf,
    ) -> None:
        """A test whose log p-value on a sample is below `decisive` reads no further rows."""
        self.source, self.decisive = source, decisive
        self.rows = pilot(source, columns, complete=single) if rows is None else rows
        self.rows.matrix([j for j in columns if not source.variable(j).levels])  # no infinities
        self.shared, self.is_sample = Library(self.rows), is_sample(source)
        self.gappy = {j for j in columns if self.rows.gaps(j).any()}

    def library(self, columns: Sequence[int], nominal: Collection[int]) -> Library:
        if self.gappy.isdisjoint(columns):
            return self.shared.fork([j for j in columns if j not in nominal and len(self.rows)])
        rows: Chunk = self.rows.only(columns).complete(columns)
        if self.is_sample and len(rows) < len(self.rows) / 2:
            rows = pilot(self.source, columns, complete=True)
        return Library(rows)


def default_job(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], pilots: Pilots
) -> Job[Outcome]:
    checkpoint()
    library, tested = pilots.library(hypothesis.columns, nominal), hypothesis.x + hypothesis.y
    if library.n < 3:
        return (yield from textbook_job(source, hypothesis, nominal))
    p = sum(map(width, textbook_terms(source, hypothesis.x, nominal)))
    start = models.lines(source, library, hypothesis, nominal)
    if not Comparison.split(start.regression, p).is_defined:
        if pilots.is_sample:
            return (yield from textbook_job(source, hypothesis, nominal))
        return textbook(source, hypothesis, nominal, start.regression, start.basis.terms)
    model = models.choose(library, start, tested)
    terms, fit = model.terms(source), model.fit
    wider = wider_tests(source, hypothesis, library, fit, p)
    found, compared = compare(fit, p, wider, moments_of(fit, wider, library))
    if not compared[0].is_defined:
        return Outcome("f", 0.0, 0, 0.0, math.nan, library.n, informative=False)
    products = _products(found, compared, library)
    labels = all(j in nominal for j in tested)
    robust = labels or source.uneven or bool(_is_inflated(compared[0], products[0]))
    tests = _tests(compared, products, robust, labels)
    library.clear()  # the jobs of a batch wait for their passes together
    if pilots.is_sample and min(test.log_pvalue for test in tests if test) > pilots.decisive:
        wider = [one for one, test in zip(wider, tests[1:]) if test and test.log_pvalue < SHOWN]
        if not (terms or wider or robust or fit.basis.labels):
            return (yield from textbook_job(source, hypothesis, nominal))._replace(chosen=True)
        moments = yield over_features(partial(moments_of, fit, wider), hypothesis.columns)
        found, compared = compare(fit, p, wider, moments)
        products = yield over_features(partial(_products, found, compared), hypothesis.columns)
        tests = _tests(compared, products, robust, labels)
    test, *others = tests
    assert test is not None
    method = ("pearson" if is_pair_of_numbers(hypothesis, nominal) else "f") + "-robust" * robust
    n, signed = found.regression.moments.n, is_signed(source, hypothesis, nominal)
    outcome = outcome_of(method, test, compared[0], n, signed)._replace(terms=terms)
    return with_wider(outcome, wider, others, compared)._replace(chosen=True, note=UNEQUAL * robust)


def with_wider(
    outcome: Outcome,
    wider: Sequence[Wider],
    tests: Sequence[Association | None],
    compared: Sequence[Comparison],
) -> Outcome:
    """Give the main test's outcome, or that of a wider test which is clearer after its price."""
    best = outcome
    for one, test, its in zip(wider, tests, compared[1:]):
        if test and test.log_pvalue + WIDER < min(best.log_pvalue, SHOWN):
            priced = test._replace(log_pvalue=test.log_pvalue + WIDER)
            best = outcome_of("score", priced, its, outcome.n, False)
            if outcome.signed and outcome.log_pvalue < SHOWN:
                best = best._replace(effect=compared[0].cross.item(), signed=True)
            best = best._replace(terms=(*outcome.terms, one.name))
    return best


def wider_tests(
    source: Source, hypothesis: Hypothesis, library: Library, fit: Fit, p: int
) -> list[Wider]:
    """List the wider tests that the rows allow. Each is built on a side's residuals."""
    compared, wider = Comparison.split(fit.regression, p), []
    if not compared.is_defined or classical(compared.cross, compared.dof).log_pvalue < SETTLED:
        return []
    unit = math.sqrt(fit.regression.moments.mass.sum())
    sides = [fit.residuals(weights * unit) for weights in compared[:2]]
    names = [", ".join(str(source.labels[j]) for j in side) for side in hypothesis[:2]]
    first = {0: fit.responses[0], 1: fit.responses[-1]}
    room = min(MAX_WIDER, compared.dof / ROWS_PER_WIDER)
    for side, residual in enumerate(sides):
        if len(hypothesis[side]) > 1 or isinstance(first[side], Groups) or room < 3:
            continue
        codes = library.codes(hypothesis[side][0])
        if codes and _acts_as_groups(library, fit, codes, sides[1 - side], residual):
            wider.append(Wider(f"{names[side]} as groups", side, codes))
        else:
            wider.append(Wider(f"a curve in {names[side]}", side, Function(powers, residual)))
    side = min(
        (0, 1),
        key=lambda side: (compared.cross.shape[side], models.fourth_power(library, sides[side])),
    )
    modifiers = _modifiers(library, fit, room / compared.cross.shape[side] - 1)
    if modifiers:
        changing = Product(sides[side], Function(bounded, Stack(modifiers)))
        wider.append(Wider("an effect that changes with the given columns", side, changing))
    return wider


def _acts_as_groups(library: Library, fit: Fit, codes: Groups, other: Term, own: Term) -> bool:
    """Whether the other side's means by code differ by more than a curve and chance explain."""
    if not 4 < codes.size <= 10 * MAX_WIDER:
        return False
    terms: list[Term] = [Function(powers, own), other]
    pooled, within = (regress(library.moments(terms, groups), 3) for groups in (None, codes))
    gained, left = pooled.dof - within.dof, within.residual.trace()
    share = 1 - left / pooled.residual.trace()
    if gained < 1 or within.dof < 1 or not share > 0:
        return False
    test = share_test(share, round(gained), pooled.dof)
    return test.log_pvalue < SHOWN - WIDER


def _modifiers(library: Library, fit: Fit, room: float) -> tuple[Term, ...]:
    """Give the given columns' lines and indicators; if those are too many, the narrowest."""
    terms: list[Term] = [*fit.basis.numbers, *fit.basis.labels]
    terms.sort(key=width)
    return tuple(terms[: np.count_nonzero(np.cumsum([*map(width, terms)]) <= room)])


def moments_of(fit: Fit, wider: Sequence[Wider], features: Features) -> tuple[Moments, dict]:
    terms = [*fit.basis.terms, *fit.responses, *(one.term for one in wider)]
    sizes = {k: _Same(len(features[one.term])) for k, one in enumerate(wider)}
    return features.moments(terms, fit.basis.groups, fit.weight), sizes


class _Same(int):
    """A number that every chunk has alike, and that adding leaves as it is."""

    def __add__(self, other: int) -> "_Same":
        return self


def compare(
    fit: Fit, p: int, wider: Sequence[Wider], sums: tuple[Moments, dict]
) -> tuple[Fit, list[Comparison]]:
    """Regress x, y and the wider terms on the basis, and set each against the other side."""
    moments, sizes = sums
    regression, end = regress(moments, len(fit.regression.slopes)), len(fit.regression.residual)
    sides = slice(p), slice(p, end)
    compared = [Comparison.of(regression, *sides)]
    for k, one in enumerate(wider):
        own = slice(end, end := end + int(sizes[k]))
        compared.append(Comparison.of(regression, own, sides[1 - one.side]))
    responses = (*fit.responses, *(one.term for one in wider))
    return Fit(fit.basis, responses, fit.weight, regression), compared


def _products(fit: Fit, compared: Sequence[Comparison], features: Features) -> list[Products]:
    design = features.weighted(fit.weight)
    residuals = fit.residuals(np.eye(len(fit.regression.residual)))(features)
    # A row that pulls the fit to itself hides its variance. The degrees of freedom allow for the
    # mean leverage, and this for the rest, as MacKinnon and White's HC2 does.
    spare = fit.regression.dof / fit.regression.moments.n
    residuals *= (spare / np.maximum(1 - fit.leverage(features), 1e-3)) ** 0.25
    return [
        Products.of(one.first.T @ residuals, one.second.T @ residuals, design) for one in compared
    ]


def _is_inflated(compared: Comparison, products: Products) -> bool:
    return products.excess(compared.cross) > 1 + INFLATED / math.sqrt(products.n) or (
        products.dof < 0.8 * compared.cross.size
    )


def _tests(
    compared: Sequence[Comparison], products: Sequence[Products], robust: bool, labels: bool
) -> list[Association | None]:
    """Give the main test and the wider ones, which always have the sandwich."""
    tests = [
        sandwich(one.cross, one.dof, its, labels) if one.is_defined else None
        for one, its in zip(compared, products)
    ]
    return tests if robust else [classical(compared[0].cross, compared[0].dof), *tests[1:]]
