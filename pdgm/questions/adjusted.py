"""The doubly robust estimate of an effect, for one set of covariates.

For a cause with levels, the outcome's regression is weighted by the inverse propensity score, and
its predictions are averaged (Robins et al. 2007). For a numeric cause, the regression takes the
terms that either the cause or the outcome needs (Belloni, Chernozhukov and Hansen 2014).
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.questions import gaps, overlap
from pdgm.questions.averages import EVERYONE, Answers, Plan, Shift, estimate
from pdgm.questions.blocks import crossed
from pdgm.questions.chances import Chances, Overlap, Weights
from pdgm.questions.roles import Outcome, one_group, segments, spell
from pdgm.questions.table import Pilot, Table
from pdgm.questions.terms import Equals, Merged, Part, Stacked
from pdgm.stats.basis import Basis, Fit, select
from pdgm.stats.features import Features, Groups, Line, Product, Term

DETERMINED = 1e-6  # the share of a cause's variance that the covariates must leave
FREE = 0.1  # and that whole numbers must leave, to be taken as groups
GRID = np.linspace(0.05, 0.95, 13)  # the quantiles at which the dose-response curve is drawn
SCARCE = 500  # rows of a level in a long table's pilot, with which its propensity is rough
LEAST = 3  # rows at each level that give a segment an effect of its own


class Question(NamedTuple):
    """`arms` holds the scores of the levels that are compared, each with the first."""

    cause: int
    outcome: Outcome
    arms: tuple[float, ...]
    between: tuple[float, float] | None
    by: int | None
    through: tuple[int, ...]


class Adjusted:
    """`places[part, contrast, segment, response]` finds each of the `answers`.

    The parts are the total effect and then the direct and the mediated one. Segment 0 is all rows.
    """

    def __init__(self, table: Table, question: Question, covariates: Sequence[int]) -> None:
        self.table, self.question, self.notes = table, question, list[str]()
        self.covariates = [*covariates, *table.controls]
        cause, response, arms = question.cause, question.outcome.term, question.arms
        self.variable, whole = table.variables[cause], table.pilot()
        self.cause = Equals(cause, arms[1:]) if arms else whole.line(cause)
        self.segments, self.names = EVERYONE, list[Hashable]()
        if question.by is not None:
            self.segments, self.names = segments(table, whole, question.by)
        self._count()
        self.gaps = gaps.settle(table, self.covariates, response, self.cause, causal=True)
        self.library = self._library()
        self.inside: Term = EVERYONE
        self.weights: Weights | None = None
        self.share = 1.0
        plans = [self._total(), *([self._direct()] if question.through else [])]
        bare = self._with_cause(Basis({}, ()), whole)
        raw = [Plan(replace(bare, slopes=()), response, self._shifts(EVERYONE))]
        raw += [Plan(bare, response, self._shifts(self.segments))] * bool(self.names)
        curve = [] if arms else self._curve(plans[0])
        found = estimate(table.sum, [*raw, *plans, *curve], self.gaps.controls)
        found, agree = self.gaps.sharpened(found)
        self.notes += self.gaps.notes(table)
        if not agree:
            self.notes.append(
                "Those gaps go with the outcome. The answer holds unless the outcome causes them."
            )
        self._arrange(found, len(plans))

    def _count(self) -> None:
        """Find the segments in which the cause varies, on all rows."""
        arms, label = self.question.arms, self.variable.label
        cause = Equals(self.question.cause, arms) if arms else self.cause
        sums = self.table.sum(partial(_tally, self.segments, cause))
        self.rows, first, second = sums[:, 0], sums[:, 1 : 1 + max(len(arms), 1)], sums[:, -1]
        self.n = self.rows.sum()
        if arms:
            for score, count in zip(arms, first.sum(axis=0)):
                if count < 2:
                    raise PdgmValueError(
                        f"{label!r} is {spell(self.variable, score)!r} in {count:.0f} of the "
                        "usable rows, too few to compare. Name two other levels with between=."
                    )
            self.cases, self.varies = first.sum(axis=0), first.min(axis=1) >= LEAST
        else:
            if second.sum() - first.sum() ** 2 / self.n <= DETERMINED:
                raise one_group(label)
            spread = second - first[:, 0] ** 2 / self.rows.clip(1)
            self.varies = (self.rows >= 2 * LEAST) & (spread > DETERMINED)
        if self.question.by is not None and np.count_nonzero(self.rows) < 2:
            raise one_group(self.table.variables[self.question.by].label)
        self.other = bool(arms) and first.sum() < self.n - 0.5

    def _library(self) -> Pilot:
        """Give the pilot. Whole numbers never become groups that would fix the cause."""
        table, measured = self.table, [self.question.cause]
        library = table.pilot(self.gaps.observed)
        for j in self.covariates:
            if codes := library.codes(j):
                moments = library.moments([self.cause], codes)
                measured += [j] * bool(moments.scatter.trace() < FREE * moments.squares().sum())
        library = table.pilot(self.gaps.observed, measured)
        values = library[self.cause]
        return table.discounted(
            library, values - (values @ library.mass / library.mass.sum())[:, None]
        )

    @cached_property
    def everyone(self) -> Term:
        return Stacked((EVERYONE, self.segments)) if self.names else EVERYONE

    @cached_property
    def groups(self) -> Groups:
        """The arms, in their order, and then any other level."""
        arms = self.question.arms
        to = tuple(arms.index(x) if x in arms else len(arms) for x in self.variable.scores)
        return Merged((self.question.cause,), (len(arms) + 1,), (None,), to)

    def _with_cause(self, basis: Basis, library: Pilot) -> Basis:
        """Add the cause, and let its effect differ between the segments."""
        cause, arms = self.question.cause, self.question.arms
        terms: list[Term] = [self.cause]
        if arms:
            places = range(len(arms) - 1 + self.other)
            terms = [Part(self.groups, (k,)) for k in places]
            terms = [library.standardised(term) or term for term in terms]
        slopes = list(basis.slopes)
        if self.names:
            own = sorted(np.flatnonzero(self.varies).tolist(), key=lambda k: -self.rows[k])[1:]
            slopes += [self.segments]
            slopes += [Product(Part(self.segments, tuple(own)), term) for term in terms if own]
        numbers = dict.fromkeys(terms, (cause,)) | basis.numbers
        return replace(basis, numbers=numbers, slopes=tuple(slopes))

    def _shifts(self, among: Term) -> list[Shift]:
        cause, _, arms, between, *_ = self.question
        if arms:
            return [Shift(cause, arms[0], score, among) for score in arms[1:]]
        if between:
            return [Shift(cause, *between, among)]
        assert isinstance(self.cause, Line)
        return [Shift(cause, 0, self.cause.unit, among, slope=True)]

    def _curve(self, total: Plan) -> list[Plan]:
        cause = self.question.cause
        ends = self.library.quantiles(cause, [0, 1])
        self.grid = np.unique(self.library.quantiles(cause, GRID))
        if len(self.grid) < 3:
            self.grid = np.linspace(ends[0], ends[1], 5)
        if self.question.between and not all(
            ends[0] <= x <= ends[1] for x in self.question.between
        ):
            low, high = (spell(self.variable, end) for end in ends)
            self.notes.append(
                f"The rows have {self.variable.label!r} from {low} to {high}. Beyond that, the "
                "curve goes on as a line, which no row can check."
            )
        self.origin = float(self.library.quantiles(cause, 0.5))
        if self.question.outcome.levels:
            return []
        shifts = [Shift(cause, self.origin, x, self.gaps.weight) for x in self.grid]
        if not self.question.between:  # that regression was kept straight in the cause
            total = total._replace(basis=select(self.library, total.basis, [total.response]).basis)
        return [total._replace(averages=shifts)]

    def _for_cause(self, columns: Sequence[int]) -> tuple[Basis, Chances | None]:
        """Choose the terms that the cause needs, and fit its propensity score."""
        library, arms = self.library, self.question.arms
        levels = len(arms) + self.other
        response = Part(self.groups, tuple(range(levels - 1))) if arms else self.cause
        start = self.table.basis(library, columns)
        if self.names:
            start = replace(start, slopes=(*start.slopes, self.segments))
        fit = Fit.of(library, start, [response])
        if fit.regression.dof + len(library.rows) - min(library.n, len(library.rows)) >= 1:
            self._check_free(fit, columns)
        basis = select(library, crossed(library, start, response), [response]).basis
        if not arms:
            return basis, None
        curved = {term: own for term, own in basis.curved.items() if term in basis.numbers}
        chances = Chances.fit(library, basis, library[self.groups.index], levels)
        seen = np.bincount(library[self.groups.index], minlength=levels)[: len(arms)]
        if columns and self.table.sample.n < self.n - 0.5 and seen.min() < SCARCE:
            chances = chances.on_all_rows(self.table, self.groups, self.gaps.observed)
        return replace(basis, curved=curved), chances

    def _check_free(self, fit: Fit, columns: Sequence[int]) -> None:
        k = len(fit.regression.slopes)
        before = fit.regression.moments.squares()[k:]
        if (fit.regression.residual.diagonal() < DETERMINED * before)[
            : len(self.question.arms) - 1 or None
        ].any():
            raise PdgmValueError(
                f"{self.variable.label!r} is fixed by {self.table.source.listing(columns)}: no "
                "rows that are alike in these differ in it, so its effect cannot be told from "
                "theirs. Leave out the column that gives it away."
            )

    def _plan(self, basis: Basis, weight: Term, among: Term) -> Plan:
        """A slope is that of a line in the cause: a curve's own is unknown where values are few."""
        response, library = self.question.outcome.term, self.library
        if not (self.question.arms or self.question.between):
            library = Pilot(library.rows, library.measured)
            library.straight = self.question.cause
        basis = crossed(library, self._with_cause(basis, library), response)
        basis = select(library, basis, [response]).basis
        kept = Product(self.gaps.weight, self.inside)
        among = Product(Product(kept, among), self.everyone)
        return Plan(basis, response, self._shifts(among), Product(kept, weight))

    def _total(self) -> Plan:
        basis, chances = self._for_cause(self.covariates)
        if chances is None:
            return self._plan(basis, EVERYONE, EVERYONE)
        library, compared = self.library, len(self.question.arms)
        shares = np.append(self.cases, max(self.n - self.cases.sum(), 1)) / self.n
        self.weights = Weights(self.groups, shares, chances)
        inside = Overlap(chances, shares[:compared])
        self.share, notes = overlap.judge(
            self.table, library, inside, self.covariates, self.variable.label
        )
        self.inside = inside if self.share < 1 else EVERYONE
        self.notes += notes
        return self._plan(basis, self.weights, EVERYONE)

    def _direct(self) -> Plan:
        """The effect with the mediators left as they are at the cause's first level."""
        basis, chances = self._for_cause([*self.covariates, *self.question.through])
        if self.weights is None:
            return self._plan(basis, EVERYONE, EVERYONE)
        first = Product(Equals(self.question.cause, self.question.arms[:1]), self.weights)
        return self._plan(basis, replace(self.weights, mediated=chances), first)

    def _arrange(self, found: Answers, parts: int) -> None:
        shape = (
            max(len(self.question.arms) - 1, 1),
            1 + len(self.names),
            len(self.question.outcome.levels) or 1,
        )
        size = int(np.prod(shape))
        overall, apart = np.split(np.arange(size), [size // shape[1]])
        order = [own.reshape(shape[0], -1, shape[2]) for own in (overall, apart) if len(own)]
        self.raw, self.curve = found[np.concatenate(order, axis=1)], found[(1 + parts) * size :]
        rows = np.eye(len(found.value))
        weights = [rows[size : 2 * size]]
        if parts > 1:
            direct = rows[2 * size : 3 * size]
            weights += [direct, weights[0] - direct]
        self.answers = found.combined(np.concatenate(weights))
        self.places = np.arange(len(self.answers.value)).reshape(-1, *shape)

    def balance(self) -> pd.DataFrame | None:
        """Give each covariate's standardised difference, before and after weighting."""
        if self.weights is None or not self.covariates:
            return None
        weight = Product(Product(self.gaps.weight, self.inside), self.weights)
        arm = self.library[self.groups.index]
        return overlap.balance(
            self.table, self.library, self.covariates, arm, len(self.question.arms), weight
        )


def _tally(segments: Term, cause: Term, features: Features) -> np.ndarray:
    """Sum 1, the cause's features and the square of the first within each segment."""
    values, counts = features[cause], features.design.counts
    sums = np.concatenate([features[EVERYONE], values, values[:1] ** 2])
    return (features[segments] if counts is None else features[segments] * counts) @ sums.T
