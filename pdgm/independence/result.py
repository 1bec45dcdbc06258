"""The result of one test."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from pdgm.display.methods import methods_paragraph
from pdgm.display.text import Displayed, Report, counted, format_number, format_p
from pdgm.errors import PdgmValueError, check_share
from pdgm.independence.methods import described
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.sources.source import Source

# Each method's title, and the symbol of its statistic.
TITLES = {
    "g2": ("Likelihood-ratio test", "G²"),
    "chi2": ("Pearson's chi-square test", "X²"),
    "chi2-sparse": ("Chi-square test for a sparse table", "X²"),
    "cmh": ("Cochran-Mantel-Haenszel test", "M²"),
    "trend": ("Ordinal trend test", "M²"),
    "pearson": ("Partial correlation test", "t"),
    "pearson-robust": ("Robust partial correlation test", "t"),
    "spearman": ("Spearman's partial correlation test", "t"),
    "f": ("F test", "F"),
    "f-robust": ("Robust F test", "F"),
    "pearson-cluster": ("Cluster-robust partial correlation test", "t"),
    "f-cluster": ("Cluster-robust F test", "F"),
    "pearson-survey": ("Design-based partial correlation test", "t"),
    "f-survey": ("Design-based F test", "F"),
    "rao-scott": ("Rao-Scott test", "F"),
    "score": ("Score test", "F"),
    "permutation": ("Permutation test", "statistic"),
    "nonlinear": ("Test for non-linear dependence", "F"),
}
NO_INFORMATION = (
    "holds no information: too few rows share their given values while x and y vary, so it could "
    "not find any dependence. Give fewer columns, or merge levels"
)


def statement(x: Sequence[Hashable], y: Sequence[Hashable], given: Sequence[Hashable]) -> str:
    """Write a hypothesis as "x ⫫ y | given"."""
    shown = [*given[:10], f"{len(given) - 10} more"] if len(given) > 11 else given
    left, right, rest = (", ".join(map(str, side)) for side in (x, y, shown))
    return f"{left} ⫫ {right}" + (f" | {rest}" if given else "")


def plain(number: float) -> float:
    """Give a Python number: an int if it is whole."""
    return int(number) if math.isfinite(number) and number % 1 == 0 else float(number)


@dataclass(frozen=True, repr=False, eq=False)
class CITest(Displayed):
    """A test of whether x and y are independent given other columns.

    >>> import pdgm
    >>> pdgm.datasets.breast_cancer().gm.ci_test("centre", "outcome", given="grade")
    Likelihood-ratio test of centre ⫫ outcome | grade
    G² = 0.6001, dof = 2, p = 0.741, on 474 rows
    No evidence of dependence at the 5% level; strength 0.0355 on a scale from 0 to 1.
    Note: 'count' is read as the count of each row.
    """

    x: tuple[Hashable, ...]
    y: tuple[Hashable, ...]
    given: tuple[Hashable, ...]
    notes: tuple[str, ...]
    _outcome: Outcome

    @classmethod
    def of(cls, source: Source, hypothesis: Hypothesis, outcome: Outcome) -> "CITest":
        notes = source.notes(hypothesis.columns)
        if lost := source.n - outcome.n:
            why = "a gap, or no past," if outcome.timed else "a gap"
            notes += (f"{lost:,.0f} of {source.n:,.0f} rows have {why} and are left out.",)
        x, y, given = hypothesis.labels(source)
        return cls(x, y, given, notes, outcome)

    @property
    def method(self) -> str:
        """The test that was run, which for "auto" tells what it chose."""
        return self._outcome.method

    @property
    def statistic(self) -> float:
        return float(self._outcome.statistic)

    @property
    def dof(self) -> float:
        """The degrees of freedom; for F, those of the numerator."""
        return plain(self._outcome.dof)

    @property
    def residual_dof(self) -> float | None:
        """The degrees of freedom of F's denominator."""
        return self._outcome.residual_dof and plain(self._outcome.residual_dof)

    @property
    def pvalue(self) -> float:
        return math.exp(self._outcome.log_pvalue)

    @property
    def log_pvalue(self) -> float:
        """The natural logarithm of the p-value, which does not underflow."""
        return float(self._outcome.log_pvalue)

    @property
    def effect(self) -> float:
        """The partial correlation; with categories or sets, a strength from 0 to 1."""
        return float(self._outcome.effect)

    @property
    def n(self) -> int:
        """The rows that are complete in the test's columns."""
        return int(self._outcome.n)

    @property
    def informative(self) -> bool:
        """Whether the test could have found a dependence at all."""
        return bool(self._outcome.informative)

    @property
    def terms(self) -> tuple[str, ...]:
        """What the default test took beyond the textbook's lines and indicators."""
        return self._outcome.terms

    @property
    def lag(self) -> int:
        """The steps by which x comes before y, for rows in time; negative if y comes first."""
        return self._outcome.lag

    @property
    def odds_ratio(self) -> float | None:
        """The common odds ratio of method="cmh" on two binary columns."""
        return self._outcome.odds_ratio and self._outcome.odds_ratio[0]

    @property
    def odds_ratio_interval(self) -> tuple[float, float] | None:
        """Its 95% interval."""
        return self._outcome.odds_ratio and self._outcome.odds_ratio[1:]

    @property
    def strata(self) -> pd.DataFrame | None:
        """The test within each combination of the categorical given columns, if there are any."""
        return self._outcome.strata() if self._outcome.strata else None

    def independent(self, alpha: float = 0.05) -> bool:
        """Whether the data leave independence standing at this level.

        That is no proof of it. A test that holds no information raises an error.
        """
        check_share("alpha", alpha)
        if not self.informative:
            raise PdgmValueError(
                f"The test of {statement(self.x, self.y, self.given)} {NO_INFORMATION}."
            )
        return self.pvalue > alpha

    def methods(self) -> str:
        """Say what ran, with its settings, references and pdgm's version, for a paper.

        >>> import pdgm
        >>> pdgm.datasets.breast_cancer().gm.ci_test("centre", "grade").methods()
        We tested centre ⫫ grade on 474 rows by the likelihood-ratio statistic G², ...
        """
        text, references = described(self._outcome)
        tested = f"We tested {statement(self.x, self.y, self.given)} on {counted(self.n, 'row')}"
        return methods_paragraph(f"{tested} by {text}", references)

    def _report(self) -> Report:
        title, symbol = TITLES[self.method]
        title = f"{title} of {statement(self.x, self.y, self.given)}"
        terms = f"The test takes {', '.join(self.terms)}." * bool(self.terms)
        notes = filter(None, [self._outcome.note, terms, *self.notes])
        if not self.informative:
            return Report(title, f"On {counted(self.n, 'row')}, it {NO_INFORMATION}.", notes=notes)
        figures = [f"{'F' if self.residual_dof else symbol} = {format_number(self.statistic)}"]
        if dofs := [
            format_number(dof)
            for dof in (self.dof, self.residual_dof)
            if dof and math.isfinite(dof)
        ]:
            figures.append(f"dof = {' and '.join(dofs)}")
        figures += [f"p = {format_p(self.pvalue, self.log_pvalue)}", f"on {counted(self.n, 'row')}"]
        verdict = "No evidence of dependence" if self.independent() else "Dependent"
        effect = f"strength {self.effect:.3g} on a scale from 0 to 1"
        if self._outcome.signed:
            partial = self.given or (self._outcome.timed and self.terms)
            effect = f"{'partial ' * bool(partial)}correlation {self.effect:+.3g}"
        if self.lag:
            first, then = (
                ", ".join(map(str, side)) for side in (self.x, self.y)[:: 1 if self.lag > 0 else -1]
            )
            effect += f", with {first} {counted(abs(self.lag), 'step')} before {then}"
        ratio = self._outcome.odds_ratio
        odds = ratio and "Common odds ratio {:.3g}, 95% interval {:.3g} to {:.3g}.".format(*ratio)
        lines = ", ".join(figures), f"{verdict} at the 5% level; {effect}.", odds or None
        return Report(title, *lines, notes=notes)
