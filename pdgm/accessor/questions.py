"""The accessor's methods for questions about associations and effects."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from pdgm.accessor.base import Methods
from pdgm.sources.layout import EVERYTHING

if TYPE_CHECKING:
    from pdgm.questions.change_result import Change
    from pdgm.questions.drivers_result import Drivers
    from pdgm.questions.effect_result import Effect
    from pdgm.questions.explain import Explanation


class QuestionMethods(Methods):
    def explain(self, x: Hashable, y: Hashable, columns: Any = None) -> Explanation:
        """Say why two columns are related: alone, given the others, and which make the difference.

        `columns` are the ones to consider; by default, all that are usable.

        >>> import pdgm
        >>> pdgm.datasets.crop().sample(500, rng=1).gm.explain("E", "W").columns
        ('V',)
        """
        from pdgm.questions.explain import explain

        return explain(self._source(), x, y, columns)

    def effect(
        self,
        cause: Hashable,
        on: Any,
        *,
        adjust: Any,
        between: Any = None,
        by: Hashable = None,
        through: Any = None,
    ) -> Effect:
        """Estimate how much the outcome would change, on average, if the cause were changed.

        Parameters
        ----------
        cause
            A column. Its levels are each compared with the first, and a number's effect is its
            slope.
        on
            The outcome: a column, or an event such as `{"grade": "A"}` or `"price > 100"`. For
            labels the effect is on their probability, and with two, on that of the second.
        adjust
            The columns that may cause both, or `[]` for a randomised trial. From a graph, the most
            efficient valid set is taken, or the range over the sets that its open edges allow.
        between
            Two values of the cause: the effect is that of going from the first to the second.
        by
            A column that the cause does not affect. The table then has the effect at each of its
            levels, or in each quarter of a number.
        through
            One or more mediators. The effect is split into a natural direct and a mediated part.

        Returns
        -------
        Effect
            An `Estimate` with the raw difference, a robustness value, `table`, `plot()` and
            `methods()`.

        Notes
        -----
        The estimate is the mean of μ(b, x) - μ(a, x) over the rows, where μ is a regression with
        the splines and products that the rows call for. For a cause with levels it is weighted by
        1 / P(level | x), so that it is right if either model is (Robins et al. 2007). For a number
        it holds the terms that the cause needs as well (Belloni et al. 2014).

        Examples
        --------
        >>> import pdgm
        >>> crop = pdgm.datasets.crop()
        >>> found = crop.sample(5000, rng=1).gm.effect("V", "C", adjust=crop.dag)
        >>> round(found.value, 1), round(crop.effect("V", "C").value, 1)
        (0.5, 0.5)
        """
        from pdgm.questions.effect import effect

        return effect(self._source(EVERYTHING), cause, on, adjust, between, by, through)

    def drivers(self, outcome: Any, columns: Any = None) -> Drivers:
        """Rank the columns that matter for an outcome, given the rest.

        Parameters
        ----------
        outcome
            A column, or an event such as `{"grade": "A"}` or `"price > 100"`.
        columns
            The columns to consider; by default, all that are usable.

        Returns
        -------
        Drivers
            A sentence, a `table` with the strongest first, and `plot()`. These are associations:
            `effect` says what a change would do.

        Notes
        -----
        The outcome is regressed on all the columns, with the splines and products that the rows
        call for. A column's size is the mean of μ(b, x) - μ(a, x) over the rows: for a number,
        between its 5% and 95% points. Drivers are chosen by Wald tests, at a false discovery rate
        of 5% (Benjamini and Hochberg 1995).

        Examples
        --------
        >>> import pdgm
        >>> pdgm.datasets.crop().sample(2000, rng=2).gm.drivers("C").table.direction.tolist()
        ['up', 'up']
        """
        from pdgm.questions.drivers import drivers

        return drivers(self._source(EVERYTHING), outcome, columns)

    def explain_change(
        self, outcome: Any, by: Hashable, between: Any = None, columns: Any = None
    ) -> Change:
        """Split the difference between two periods or groups by what each column contributes.

        Parameters
        ----------
        outcome
            A number, two labels, or an event such as `{"grade": "A"}` or `"price > 100"`.
        by
            The column that says to which period or group a row belongs.
        between
            The two groups: each a value of `by`, a list of values or a `pd.Interval`. By default
            they are its first and its last value.
        columns
            The columns to consider; by default, all that are usable.

        Returns
        -------
        Change
            The `total`, a `table` whose `contribution` adds up to it, and `plot()`. What no column
            explains is in the outcome's own row.

        Notes
        -----
        One regression is fitted to both groups, with an indicator for the group (Fortin 2008). If
        f is a column's part of it, the column contributes mean f(x) in the second group, less
        mean f(x) in the first.

        Examples
        --------
        >>> import pdgm
        >>> rows = pdgm.datasets.crop().sample(4000, rng=1)
        >>> change = rows.assign(rich=rows.pop("V") > 50).gm.explain_change("C", by="rich")
        >>> change.table.index[0]
        'W'
        """
        from pdgm.questions.change import explain_change

        return explain_change(self._source(EVERYTHING), outcome, by, between, columns)
