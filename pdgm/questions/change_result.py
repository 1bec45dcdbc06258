"""The result of `df.gm.explain_change`: its sentence, its table and its waterfall."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.methods import methods_paragraph
from pdgm.display.text import Displayed, Report, counted, format_number
from pdgm.questions import plots
from pdgm.questions.roles import amount
from pdgm.stats.multiplicity import adjust

FORTIN = (
    "Fortin, N. M. (2008). The gender wage gap among young adults in the United States. Journal of "
    "Human Resources 43, 884-918."
)


@dataclass(frozen=True, repr=False, eq=False)
class Change(Displayed):
    """The difference in an outcome's mean between two groups, and the parts that add up to it.

    Attributes
    ----------
    between, means
        The two groups' names, and the outcome's mean in each.
    total
        The second mean less the first.

    Examples
    --------
    >>> import pdgm
    >>> change = pdgm.datasets.breast_cancer().gm.explain_change("outcome", by="grade")
    >>> round(float(change.table.contribution.sum()) - change.total, 12) == 0
    True
    """

    outcome: Hashable
    by: Hashable
    between: tuple[str, ...]
    means: tuple[float, float]
    total: float
    n: int
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _interval: tuple[float, float]
    _name: str
    _share: bool

    @property
    def table(self) -> pd.DataFrame:
        """Each column's `contribution`, the largest first. The outcome's own row has what is left.

        `low` and `high` bound the 95% interval, `share` is the part of the total, `shift` says how
        the column moved, and `copies` names the columns that share the row.
        """
        return self._table.copy()

    def interval(self) -> tuple[float, float]:
        """Give the total's 95% interval."""
        return self._interval

    def plot(self, top: int = 8, ax: Any = None) -> Any:
        """Draw the waterfall from one mean to the other. Returns the matplotlib axes.

        The `top` columns have a step each, and the others share one.
        """
        steps = self._steps(top)
        shifts = [f" ({shift})" * bool(shift) for shift in steps["shift"]]
        steps.index = [f"{name}{shift}" for name, shift in zip(steps.index, shifts)]
        ends = pd.Series(self.means, [f"{self.by} {name}" for name in self.between])
        return plots.waterfall(steps, ends, self._name, self._share, self._sentence(), ax)

    def methods(self) -> str:
        """Say what ran, in a paragraph for a paper, with its reference."""
        text = (
            f"We decomposed the difference in {self._name} between {self.by} "
            f"{' and '.join(self.between)}, in {counted(self.n, 'row')}, by the method of "
            "Oaxaca and Blinder, with a pooled regression that has an indicator for the group "
            "(Fortin 2008). Splines and products were chosen by forward selection, and a product "
            "was shared equally among its columns. The sandwich variance allows for the error of "
            "both the coefficients and the shifts."
        )
        return methods_paragraph(" ".join([text, *self.notes]), [FORTIN])

    def _split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        own = [label == self.outcome for label in self._table.index]
        return self._table[[not one for one in own]], self._table[own]

    def _steps(self, top: int) -> pd.DataFrame:
        """Give the columns that stand out, the others together, and then what is left."""
        columns, left = self._split()
        shown = (columns.pvalue <= 0.05) | (
            columns.contribution.abs() > columns.contribution.abs().max() / 4
        )
        shown &= shown.cumsum() <= top
        shown |= bool(len(columns) <= top and (~shown).sum() == 1)
        parts = [columns[shown].assign(rest=False)]
        if len(others := columns[~shown]):
            row = {"contribution": others.contribution.sum(), "share": others.share.sum()}
            name = counted(len(others), "other column")
            parts.append(pd.DataFrame(row | {"shift": "", "rest": True}, [name]))
        return pd.concat([*parts, left.assign(rest=True).set_axis(["not explained"])])

    def _size(self, value: float, sign: str = "+") -> str:
        return amount(value, self._share, sign) + " points" * self._share

    def _sentence(self) -> str:
        (first, second), (columns, left) = self.between, self._split()
        text = (
            f"{self._name} is {self._size(abs(self.total), '')} "
            f"{'lower' if self.total < 0 else 'higher'} for {self.by} {second} than for {first}"
        )
        text += ", which may be chance." if self._interval[0] < 0 < self._interval[1] else "."
        clear = columns[
            adjust(columns.pvalue.to_numpy(), np.ones(len(columns), bool), "fdr_bh") <= 0.05
        ]
        if clear.empty:
            return f"{text} No column's shift clearly contributes."
        most, rest = (self._size(part.contribution.iloc[0]) for part in (clear, left))
        return f"{text} The shift in {clear.index[0]} contributes {most}; {rest} is not explained."

    def _report(self) -> Report:
        steps, share = self._steps(12), self._share
        shown = {
            "shift": steps["shift"],
            "points" if share else "contribution": [amount(x, share) for x in steps.contribution],
            "95% interval": [
                "" if pd.isna(low) else f"{amount(low, share)} to {amount(high, share)}"
                for low, high in zip(steps.low, steps.high)
            ],
        }
        means = [f"{mean:.1%}" if share else format_number(mean) for mean in self.means]
        table = pd.DataFrame(shown).rename_axis("column")
        total = [
            " → ".join(means),
            amount(self.total, share),
            " to ".join(amount(x, share) for x in self._interval),
        ]
        return Report(
            f"Why {self._name} differs by {self.by}, in {counted(self.n, 'row')}",
            self._sentence(),
            pd.concat([table, pd.DataFrame([total], ["total"], table.columns)]).rename_axis(
                "column"
            ),
            "The parts are associations, given the other columns.",
            notes=self.notes,
        )
