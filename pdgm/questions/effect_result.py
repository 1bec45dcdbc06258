"""The result of `df.gm.effect`: its words, its table and its picture."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from pdgm.display.estimate import Estimate
from pdgm.display.methods import methods_paragraph
from pdgm.display.text import Report, counted, format_number, format_p
from pdgm.errors import check_option
from pdgm.questions import plots
from pdgm.questions.roles import names

ROBINS = (
    "Robins, J., Sued, M., Lei-Gomez, Q. and Rotnitzky, A. (2007). Comment: performance of "
    "double-robust estimators when inverse probability weights are highly variable. Statistical "
    "Science 22, 544-559."
)
BELLONI = (
    "Belloni, A., Chernozhukov, V. and Hansen, C. (2014). Inference on treatment effects after "
    "selection among high-dimensional controls. Review of Economic Studies 81, 608-650."
)
CINELLI = (
    "Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted variable "
    "bias. Journal of the Royal Statistical Society B 82, 39-67."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Effect(Estimate):
    """An effect that was estimated from rows: an `Estimate`, with what is needed to judge it.

    Attributes
    ----------
    value, se, pvalue
        The average effect in the outcome's units. Where there are several, `value` is NaN, `table`
        has them, and `pvalue` tests that all are 0.
    raw
        The same comparison without adjustment.
    adjusted
        The columns that were adjusted for.
    robustness
        The share of the variance left in both cause and outcome that a hidden confounder would
        have to explain, to bring the effect to 0.
    overlap
        The share of the rows for which the answer holds.
    heterogeneity
        With `by=`, the p-value for the same effect in every segment.
    direct, mediated
        With `through=`, the two parts that add up to `value`.
    bounds, cases
        Where a graph leaves the set open, the least and the greatest effect, and the `Effect` for
        each set. `interval()` then spans all their intervals.

    Examples
    --------
    >>> import pdgm
    >>> rows = pdgm.datasets.crop().sample(2000, rng=1)
    >>> found = rows.gm.effect("V", "C", adjust=["E", "G"])
    >>> found.adjusted, found.interval()[0] > 0
    (('E', 'G'), True)
    """

    class Words(NamedTuple):
        cause: Hashable
        outcome: str
        share: bool  # whether the outcome is a probability
        levels: bool  # whether the cause's levels were compared
        by: Hashable
        through: tuple[Hashable, ...]
        modelled: bool  # whether anything was adjusted for, if only time
        origin: str  # of the dose-response curve

    raw: Estimate
    _table: pd.DataFrame
    _words: Words
    pvalue: float = math.nan
    adjusted: tuple[Hashable, ...] = ()
    robustness: float = math.nan
    overlap: float = 1.0
    heterogeneity: float = math.nan
    direct: Estimate | None = None
    mediated: Estimate | None = None
    cases: tuple["Effect", ...] = ()
    _balance: pd.DataFrame | None = field(default=None)
    _curve: pd.DataFrame | None = field(default=None)

    @property
    def table(self) -> pd.DataFrame:
        """Each effect with its 95% interval: by level, by segment, by part or by set."""
        return self._table.copy()

    @property
    def balance(self) -> pd.DataFrame | None:
        """For a cause with levels, each covariate's standardised difference, raw and adjusted."""
        return None if self._balance is None else self._balance.copy()

    @property
    def curve(self) -> pd.DataFrame | None:
        """For a numeric cause, the effect of each of some values against its median."""
        return None if self._curve is None else self._curve.copy()

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give a confidence interval, value ± t · se; for a range, one that spans every case's."""
        if not self.cases or not self.bounds:
            return super().interval(level)
        ends = [*self.bounds, *(end for case in self.cases for end in case.interval(level))]
        return min(ends), max(ends)

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw the "effects" in `table`, the covariates' "balance" or the dose-response "curve".

        By default it is the effects if there are several, and else whichever of the others fits
        the cause. Returns the matplotlib axes.
        """
        kinds = {"balance": self._balance, "curve": self._curve}
        options = [name for name, table in kinds.items() if table is not None]
        options.insert(0 if len(self._table) > 1 else len(options), "effects")
        check_option("kind", kind := kind or options[0], options)
        words, title = self._words, self._title()
        if kind == "balance":
            return plots.balance(self._balance, title, ax)
        if kind == "curve":
            return plots.curve(self._curve, words.outcome, words.share, words.origin, title, ax)
        table = self._table
        if len(table) == 1 and self.adjusted:
            low, high = self.raw.interval()
            raw = pd.DataFrame({"effect": self.raw.value, "low": low, "high": high}, ["raw"])
            table = pd.concat([raw, table.set_axis(["adjusted"])])
        return plots.effects(table, words.outcome, words.share, title, ax)

    def methods(self) -> str:
        """Say what ran, in a paragraph for a paper, with its references."""
        words, references = self._words, []
        text = f"We estimated the average e{self.what[1:]}, from {counted(self.n or 0, 'row')}."
        if self.cases:
            sets = "; ".join(names(case.adjusted, 99) or "none" for case in self.cases)
            text += f" The graph allowed these adjustment sets, and we report the range: {sets}."
        elif self.adjusted:
            text += f" We adjusted for {names(self.adjusted, 999)}."
        if not (words.modelled or self.cases):
            text += " We made no adjustment, as is valid where the cause was assigned at random."
        elif words.levels:
            references.append(ROBINS)
            text += (
                " A regression of the outcome was weighted by the inverse of a logistic propensity "
                "score, and its predictions were averaged, which is doubly robust (Robins et al. "
                "2007). Both models had every covariate, with splines and products chosen by "
                "forward selection."
            )
        else:
            references.append(BELLONI)
            text += (
                " The outcome was regressed on the cause, every covariate, and the splines and "
                "products that forward selection chose for either the cause or the outcome "
                "(Belloni et al. 2014), and the change in its predictions was averaged."
            )
        text += (
            " Standard errors are from a sandwich estimator with a correction for leverage, and "
            "intervals use Satterthwaite's degrees of freedom."
        )
        if words.by is not None:
            text += f" A Wald test compared the effects in the segments of {words.by}."
        if words.through:
            text += (
                f" The natural direct effect also adjusts for {names(words.through, 999)}, and "
                "the mediated effect is the rest. This assumes that nothing else causes both these "
                "and the outcome."
            )
        if self.adjusted and not math.isnan(self.robustness):
            references.append(CINELLI)
            text += f" The robustness value (Cinelli and Hazlett 2020) was {self.robustness:.1%}."
        return methods_paragraph(" ".join([text, *self.notes]), references)

    def _title(self) -> str:
        if self.cases and self.bounds:
            return "{} lies between {} and {}".format(self.what, *map(format_number, self.bounds))
        return self.what + ("" if math.isnan(self.value) else f" = {format_number(self.value)}")

    def _report(self) -> Report:
        lines, single = [], not math.isnan(self.value)
        if single:
            se, p = format_number(self.se, 3), format_p(self.pvalue)
            lines.append(f"95% interval {_span(self)}, standard error {se}, p = {p}")
        elif self.cases:
            lines.append(f"95% interval {_span(self)}")
        else:
            lines.append(f"Test of no effect at all: p = {format_p(self.pvalue)}")
        if (self._words.modelled or self.cases) and not math.isnan(self.raw.value):
            lines.append(f"Without adjustment: {format_number(self.raw.value)} ({_span(self.raw)})")
        adjusted = f", adjusted for {names(self.adjusted)}" * bool(self.adjusted)
        lines.append(f"{self.method}{adjusted}, on {counted(self.n or 0, 'row')}")
        if single and self.pvalue <= 0.05:
            lines.append(
                f"To explain it away, a hidden confounder would have to account for "
                f"{format_number(100 * self.robustness, 2)}% of the variance that is left in both."
            )
        elif single:
            lines.append("The rows are consistent with no effect.")
        if not math.isnan(self.heterogeneity):
            verdict = "differs" if self.heterogeneity <= 0.05 else "does not clearly differ"
            lines.append(
                f"The effect {verdict} by {self._words.by} (p = {format_p(self.heterogeneity)})."
            )
        if self.mediated and single:
            part = f"{format_number(self.mediated.value)} ({_span(self.mediated)})"
            lines.append(f"Of the effect, {part} runs through {names(self._words.through)}.")
        table = self._table.drop(columns="se") if len(self._table) > 1 else None
        return Report(self._title(), *lines, table, notes=self.notes)


def _span(estimate: Estimate) -> str:
    return "{} to {}".format(*map(format_number, estimate.interval()))
