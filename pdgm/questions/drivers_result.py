"""The result of `df.gm.drivers`: its sentence, its table and its picture."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from pdgm.display.methods import methods_paragraph
from pdgm.display.text import Displayed, Report, counted
from pdgm.questions import plots
from pdgm.questions.roles import amount, names
from pdgm.stats.multiplicity import BENJAMINI


@dataclass(frozen=True, repr=False, eq=False)
class Drivers(Displayed):
    """The columns that matter for an outcome given the rest, the strongest first.

    Attributes
    ----------
    indirect
        The columns that go with the outcome alone, but not clearly once the others are known.
    unrelated
        The columns that show no relation either way.
    giveaways
        The columns that alone explain over 90% of the outcome.

    Examples
    --------
    >>> import pdgm
    >>> found = pdgm.datasets.crop().sample(2000, rng=2).gm.drivers("C")
    >>> sorted(found.columns), "V" in found.indirect
    (['N', 'W'], True)
    """

    COLUMNS: ClassVar = [
        *("from", "to", "difference", "se", "low", "high", "direction", "shape"),
        *("strength", "pvalue", "adjusted", "depends_on", "copies", "change"),
    ]

    outcome: Hashable
    n: int
    indirect: tuple[Hashable, ...]
    unrelated: tuple[Hashable, ...]
    giveaways: tuple[Hashable, ...]
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _name: str
    _share: bool

    @classmethod
    def of_levels(cls, each: Mapping[Hashable, "Drivers"], name: str) -> "Drivers":
        """Join the answers for an outcome's levels. A driver shows the level that it moves most."""
        first, results = next(iter(each.values())), each.values()
        tables = [
            one._table.assign(level=[level] * len(one.columns)) for level, one in each.items()
        ]
        table = pd.concat([own for own in tables if len(own)] or tables[:1])
        table = table.sort_values("strength", ascending=False, kind="stable")
        table = table[~table.index.duplicated()]

        def joined(field: str, without: Collection[Hashable] = ()) -> tuple:
            items = dict.fromkeys(item for one in results for item in getattr(one, field))
            return tuple(item for item in items if item not in without)

        shown = {*table.index, *(copy for own in table.copies for copy in own)}
        indirect = joined("indirect", shown)
        lists = indirect, joined("unrelated", {*shown, *indirect}), joined("giveaways")
        return cls(first.outcome, first.n, *lists, joined("notes"), table, name, True)

    @property
    def table(self) -> pd.DataFrame:
        """For each driver, the outcome's `difference` as it goes `from` one value `to` another.

        `low` and `high` bound the 95% interval. The rows are ranked by `strength`, the standard
        deviation of the column's part of the prediction, so a rare level counts for less.
        `adjusted` is the `pvalue` after the correction for false discoveries. `depends_on` names
        the columns with which the difference varies, and `copies` those that share the row.
        Of an outcome with many labels, `level` is the one whose probability moves most.
        """
        return self._table.drop(columns="change")

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The drivers' labels, the strongest first."""
        return tuple(self._table.index)

    def plot(self, top: int = 12, ax: Any = None) -> Any:
        """Draw the `top` drivers' differences with their intervals. Returns the matplotlib axes."""

        table = self._table.iloc[:top].rename(columns={"difference": "effect"})
        shapes = [f" ({shape})" * bool(shape) for shape in table["shape"]]
        table.index = [f"{a}: {b}{c}" for a, b, c in zip(table.index, self._changes(), shapes)]
        some = f": the {top} strongest of {len(self._table)}" * (len(self._table) > top)
        title = f"What goes with {self.outcome}, other things equal{some}"
        title = title if self.columns else self._sentence()
        return plots.effects(table, self._name, self._share, title, ax)

    def methods(self) -> str:
        """Say what ran, in a paragraph for a paper, with its reference."""
        text = (
            f"We regressed {self._name} on the other columns in {counted(self.n, 'row')}, with "
            "splines and products chosen by forward selection. Of columns that correlate above "
            "0.95, the strongest was kept. A column's size is the mean change in the predictions "
            "between two of its values. Each was tested by Wald's test with a sandwich variance, "
            "at a false discovery rate of 5% (Benjamini and Hochberg 1995)."
        )
        return methods_paragraph(" ".join([text, *self.notes]), [BENJAMINI])

    def _changes(self) -> list[str]:
        table = self._table
        if "level" not in table:
            return list(table.change)
        return [f"{change}, for {level}" for change, level in zip(table.change, table.level)]

    def _sentence(self) -> str:
        if self._table.empty:
            return f"No column clearly matters for {self.outcome}, given the rest."
        top = self._table.iloc[0]
        name = f"P({self.outcome} = {top.level})" if "level" in top else self._name
        size = amount(top.difference, self._share, "").lstrip("-") + " points" * self._share
        return (
            f"{top.name} matters most: from {top.change.replace(' → ', ' to ')}, {name} is "
            f"{size} {'lower' if top.difference < 0 else 'higher'}, other things equal."
        )

    def _report(self) -> Report:
        table, share = self._table, self._share
        remarks = [
            [
                shape,
                f"depends on {names(others, 2)}" * bool(others),
                f"same as {names(copies, 3)}" * bool(copies),
            ]
            for shape, others, copies in zip(table["shape"], table.depends_on, table.copies)
        ]
        shown = {
            "change": self._changes(),
            "points" if share else "difference": [amount(x, share) for x in table.difference],
            "95% interval": [
                f"{amount(a, share)} to {amount(b, share)}" for a, b in zip(table.low, table.high)
            ],
            "": ["; ".join(filter(None, own)) for own in remarks],
        }
        first = repr(self.columns[0]) if self.columns else "cause"
        return Report(
            f"What drives {self._name}, in {counted(self.n, 'row')}",
            self._sentence(),
            None if table.empty else pd.DataFrame(shown, table.index),
            f"Related only through others: {names(self.indirect)}." * bool(self.indirect),
            f"No clear relation: {names(self.unrelated)}." * bool(self.unrelated),
            "These are associations. For what a change would do, ask "
            f"df.gm.effect({first}, {self.outcome!r}, adjust=[...]).",
            notes=self.notes,
        )
