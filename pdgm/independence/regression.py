"""The textbook tests by regression: partial correlation and F."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pdgm.independence.outcome import Hypothesis, Outcome, undefined
from pdgm.sources.cells import Cells, Request
from pdgm.sources.features import Job, groups_of, over_features, textbook_terms, width
from pdgm.sources.source import Source
from pdgm.stats.association import Association, classical, strength
from pdgm.stats.features import Features, Groups, Term
from pdgm.stats.moments import Moments
from pdgm.stats.regression import Regression, regress


class Comparison(NamedTuple):
    """Two runs of a regression's responses, whose residuals are compared."""

    first: np.ndarray  # (responses, p): from the residuals to uncorrelated ones
    second: np.ndarray  # (responses, q)
    cross: np.ndarray  # (p, q) their correlations
    dof: float

    @classmethod
    def of(cls, fit: Regression, first: slice, second: slice) -> "Comparison":
        sides = []
        for responses in first, second:
            own = fit.standardiser(responses)
            sides.append(np.zeros((len(fit.residual), own.shape[1])))
            sides[-1][responses] = own
        return cls(sides[0], sides[1], sides[0].T @ fit.residual @ sides[1], fit.dof)

    @classmethod
    def split(cls, fit: Regression, p: int) -> "Comparison":
        """Compare the first p responses with the others."""
        return cls.of(fit, slice(p), slice(p, None))

    @property
    def is_defined(self) -> bool:
        return self.cross.size > 0 and self.dof >= sum(self.cross.shape)


class Layout(NamedTuple):
    """A textbook test's terms. The given label with the most levels makes the groups."""

    groups: Groups | None
    given: list[Term]
    x: list[Term]
    y: list[Term]

    @classmethod
    def of(cls, source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> "Layout":
        labels = [groups_of(source, j) for j in hypothesis.given if j in nominal]
        groups = max(labels, key=lambda label: label.size, default=None)
        given = [j for j in hypothesis.given if not groups or j not in groups.columns]
        return cls(groups, *(textbook_terms(source, c, nominal) for c in (given, *hypothesis[:2])))

    def moments(self, features: Features) -> Moments:
        with np.errstate(invalid="ignore", over="ignore"):  # infinities are named afterwards
            return features.moments([*self.given, *self.x, *self.y], self.groups)

    def regress(self, moments: Moments) -> Regression:
        return regress(moments, sum(map(width, self.given)))


def moments_of(cells: Cells) -> Moments:
    return Moments(cells.n, cells.count, cells.mean, cells.scatter.sum(axis=0))


def textbook_job(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> Job[Outcome]:
    layout = Layout.of(source, hypothesis, nominal)
    fit = yield from _fit(layout, hypothesis.columns, nominal)
    return textbook(source, hypothesis, nominal, fit, layout.given)


def comparison_job(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int]
) -> Job[Comparison]:
    layout = Layout.of(source, hypothesis, nominal)
    fit = yield from _fit(layout, hypothesis.columns, nominal)
    return Comparison.split(fit, sum(map(width, layout.x)))


def _fit(layout: Layout, columns: Sequence[int], nominal: Collection[int]) -> Job[Regression]:
    """Numbers alone need only their covariance, which every source has."""
    numbers = Request((), tuple([j for j in columns if j not in nominal]))
    if len(numbers.numeric) == len(columns):
        moments = moments_of((yield numbers))
    else:
        moments = yield over_features(layout.moments, columns)
        if not np.isfinite(moments.scatter).all():
            yield numbers  # which names the infinite column
    return layout.regress(moments)


def textbook(
    source: Source,
    hypothesis: Hypothesis,
    nominal: Collection[int],
    fit: Regression,
    given: Sequence[Term],
) -> Outcome:
    """Test x and y, which are the fit's responses, or say why no test is defined."""
    p = sum(map(width, textbook_terms(source, hypothesis.x, nominal)))
    compared, n = Comparison.split(fit, p), fit.moments.n
    method = "pearson" if is_pair_of_numbers(hypothesis, nominal) else "f"
    if fit.dof < sum(max(size, 1) for size in compared.cross.shape):
        needed = max(np.count_nonzero(fit.moments.mass) + len(fit.moments.scatter), 3)
        return undefined(
            method,
            n,
            f"{n:.0f} rows are complete in {source.listing(hypothesis.columns)}, and this test "
            f"needs at least {needed:.0f}. Give fewer columns, or more rows.",
        )
    if compared.cross.size:
        test = classical(compared.cross, fit.dof)
        return outcome_of(method, test, compared, n, is_signed(source, hypothesis, nominal))
    stuck, side = (
        (hypothesis.y, slice(p, None)) if len(compared.cross) else (hypothesis.x, slice(p))
    )
    if all(j in nominal for j in stuck):
        return undefined(method, n, "")
    return undefined(method, n, _determined(source, hypothesis, fit, given, stuck, side))


def outcome_of(
    method: str, test: Association, compared: Comparison, n: float, signed: bool
) -> Outcome:
    """Report a test: as t if the method is one of correlations, and else as F."""
    r = min(max(float(compared.cross[0, 0]), -1), 1)
    effect = r if signed else strength(compared.cross, compared.dof)
    if method.startswith("pearson"):
        t = math.copysign(math.sqrt(test.f), r)
        return Outcome(method, t, test.residual_dof, test.log_pvalue, r, n, signed=True)
    return Outcome(
        method, test.f, test.dof, test.log_pvalue, effect, n, True, signed, test.residual_dof
    )


def is_pair_of_numbers(hypothesis: Hypothesis, nominal: Collection[int]) -> bool:
    tested = hypothesis.x + hypothesis.y
    return len(tested) == 2 and not any(j in nominal for j in tested)


def is_signed(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> bool:
    """Whether x and y are one feature each, of which more is more of the column."""
    tested = hypothesis.x + hypothesis.y
    return len(tested) == 2 and all(j not in nominal or is_flag(source, j) for j in tested)


def is_flag(source: Source, j: int) -> bool:
    """Whether a column has two levels of which the second is more, as in 0/1 and False/True."""
    variable = source.variable(j)
    return len(variable.levels) == 2 and (
        variable.numbers or [str(v).lower() for v in variable.levels] == ["false", "true"]
    )


def _determined(
    source: Source,
    hypothesis: Hypothesis,
    fit: Regression,
    given: Sequence[Term],
    stuck: Sequence[int],
    side: slice,
) -> str:
    """Describe a side that does not vary once the given columns are known."""
    k, squares, names = len(fit.slopes), fit.moments.squares(), source.listing(stuck)
    if not squares[k:][side].any():
        return f"{names} is constant, so no test is defined. Test another."
    owners = [j for term in given for j in term.columns * width(term)]  # type: ignore[attr-defined]
    counts = (fit.slopes[:, side] ** 2 * squares[:k, None] > 1e-9 * squares[k:][side]).any(axis=1)
    used = [j for j, count in zip(owners, counts) if count]
    causes = source.listing(dict.fromkeys(used or [j for j in hypothesis.given if j not in owners]))
    return (
        f"{names} is an exact function of {causes}, so nothing is left to test. "
        "Take that out of given."
    )
