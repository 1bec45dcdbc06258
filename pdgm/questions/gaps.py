"""Which gaps may be filled, and what the rows with the other gaps still add.

A filled column is only partly adjusted for. Where that matters, the regression runs on the rows
that have it, weighted by the inverse of their chance to. The other rows then serve as control
variates, which is augmented weighting (Robins, Rotnitzky and Zhao 1994).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pdgm.questions.averages import EVERYONE, Answers
from pdgm.questions.blocks import added
from pdgm.questions.chances import Chances
from pdgm.questions.table import MAX_FEATURES, Pilot, Table
from pdgm.questions.terms import Gap, columns_of
from pdgm.stats.basis import LEVEL, Basis, Fit
from pdgm.stats.features import Features, Groups, Product, Term

HARMLESS = 0.25  # a bias of so many standard errors costs an interval under a point of coverage
LEAST_COMPLETE = 0.25  # with fewer of the rows, the interval would be over twice as wide
STRUCTURAL = 0.5  # gaps that other columns explain so well mean "does not apply"


@dataclass(frozen=True)
class _Complete:
    """Whether a row has all these columns."""

    columns: tuple[int, ...]

    def __call__(self, features: Any) -> np.ndarray:
        return 1 - features.stack([Gap(j) for j in self.columns]).max(axis=0, keepdims=True)


@dataclass(frozen=True, eq=False)
class _Weight:
    complete: Term
    chances: Chances
    less: float = 0.0

    def __call__(self, features: Features) -> np.ndarray:
        return features[self.complete] / features[self.chances][1].clip(0.02) - self.less


class Gaps(NamedTuple):
    """The columns that a row must have, its weight, and terms whose totals should be 0."""

    observed: tuple[int, ...] = ()
    filled: tuple[int, ...] = ()  # those whose filling may leave a bias
    weight: Term = EVERYONE
    controls: tuple[Term, ...] = ()
    doubtful: int = 0  # the first so many controls hold only if gaps ignore the outcome
    size: int = 0  # of all the controls
    share: float = 1.0

    def sharpened(self, answers: Answers) -> tuple[Answers, bool]:
        """Use the controls, and say whether the rows agree with the doubtful ones."""
        answers = answers.given_zero(self.size - self.doubtful)
        k = len(answers.value) - self.doubtful
        if answers[k:].log_pvalue() < math.log(LEVEL):
            return answers[:k], False
        return answers.given_zero(self.doubtful), True

    def notes(self, table: Table) -> list[str]:
        listing, notes = table.source.listing, []
        if self.share < 0.995:
            notes.append(
                f"{1 - self.share:.0%} of the rows have gaps in {listing(self.observed)}. The "
                "others are weighted to stand for them."
            )
        if self.filled:
            notes.append(
                f"A gap in {listing(self.filled)} counts as a value of its own, so what it hides "
                "is not allowed for."
            )
        return notes


def settle(
    table: Table,
    columns: Sequence[int],
    response: Term,
    cause: Term | None = None,
    causal: bool = False,
) -> Gaps:
    """Decide for each column with gaps, on the pilot.

    Filling a share g of a column leaves about g t r standard errors of bias, where t is its
    statistic for the response and r its correlation with the cause (or else 1). Unless the
    question is `causal`, gaps that predict the response are kept as the information they are.
    """
    gappy = [j for j in columns if table.sample.gaps(j).any()]
    if not gappy:
        return Gaps()
    library, extra = table.pilot(), () if cause is None else (cause,)
    basis = table.basis(library, columns)
    bent = [t for t, (j,) in basis.numbers.items() if j in gappy]
    basis = replace(basis, slopes=(*basis.slopes, *(library.leading(t, 2) for t in bent)))
    given = replace(basis, slopes=(*basis.slopes, *extra))
    harms, filled = {}, list[int]()
    for j, statistic in zip(gappy, _statistics(library, given, response, gappy)):
        share = library[Gap(j)][0] @ library.mass / library.mass.sum()
        harms[j] = share / max(1 - share, 0.01) * math.sqrt(statistic)
    if cause is not None and causal:
        for j, statistic in zip(gappy, _statistics(library, basis, cause, gappy)):
            harms[j] *= math.sqrt(statistic / (statistic + library.n))
    observed: list[int] = []
    whole = table.basis(library, [j for j in columns if j not in gappy])
    size = len(library.stack(basis.terms)) + (basis.groups.size if basis.groups else 0)
    left = sum(harms.values())
    for j in sorted(gappy, key=lambda j: (-round(harms[j], 6), repr(table.variables[j].label))):
        if left < HARMLESS:
            break
        left -= harms[j]
        n = table.sample.complete([*observed, j]).n
        enough = n >= max(LEAST_COMPLETE * library.n, 3 * size)
        if _explained(library, whole, Gap(j)) > STRUCTURAL:
            continue
        if causal or not _tells(library, given, response, j):
            (observed if enough else filled).append(j)
    if not observed:
        return Gaps(filled=tuple(filled))
    complete = _Complete(tuple(observed))
    known = table.basis(library, [j for j in columns if j not in observed])
    both = replace(known, slopes=(*known.slopes, *extra))
    chances = Chances.fit(library, both, library[complete][0].astype(int), 2)
    doubtful: list[Term] = []
    if cause is not None and causal:
        rest = _residuals(library, both, response)
        doubtful = [rest, Product(rest, _residuals(library, known, cause))]
    surplus = _Weight(complete, chances, 1.0)
    controls = [Product(surplus, term) for term in [*doubtful, EVERYONE, *extra]]
    counts = len(library.stack(doubtful)), len(library.stack(controls))
    share = float(library[complete][0] @ library.mass / library.mass.sum())
    weight = _Weight(complete, chances)
    return Gaps(tuple(observed), tuple(filled), weight, tuple(controls), *counts, share)


def _residuals(library: Pilot, basis: Basis, term: Term) -> Term:
    fit = Fit.of(library, basis, [term])
    return fit.residuals(np.eye(len(fit.regression.residual)))


def _explained(library: Pilot, basis: Basis, term: Term) -> float:
    fit = Fit.of(library, basis, [term]).regression
    return 1 - fit.residual[0, 0] / max(fit.dof, 1) / max(
        fit.moments.squares()[-1] / library.n, 1e-300
    )


def _statistics(
    library: Pilot, basis: Basis, response: Term, columns: Sequence[int]
) -> list[float]:
    """Give each column's chi-square for the response, given the others, less what chance gives."""
    terms, groups = _apart(basis, columns)
    blocks = [
        [t for t in terms if columns_of(t) == {j} and not isinstance(t, Gap)] for j in columns
    ]
    return [
        max(test.statistic - test.dof, 0)
        for test in added(library, terms, response, blocks, groups)
    ]


def _apart(basis: Basis, tested: Sequence[int]) -> tuple[list[Term], Groups | None]:
    """Give the terms and the groups. Groups that are tested must be among the terms."""
    if basis.groups and basis.groups.columns[0] in tested and basis.groups.size <= MAX_FEATURES:
        return [*basis.terms, basis.groups], None
    return list(basis.terms), basis.groups


def _tells(library: Pilot, basis: Basis, response: Term, j: int) -> bool:
    """Say whether a column's gaps predict the response, given the other columns."""
    terms, groups = _apart(basis, [j])
    terms = [term for term in terms if columns_of(term) != {j}]
    return added(library, [*terms, Gap(j)], response, [[Gap(j)]], groups)[0].clear
