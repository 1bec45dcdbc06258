"""The accessor's methods for how the table is read, and shares of its rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from pdgm.accessor.base import Methods
from pdgm.sources.layout import EVERYTHING

if TYPE_CHECKING:
    from pdgm.display.estimate import Estimate


class TableMethods(Methods):
    def audit(self) -> pd.DataFrame:
        """Show how each column is read, and why.

        Returns
        -------
        DataFrame
            By column: `kind`, the number of `levels`, the number `missing`, whether whole-table
            methods have it `used`, and a `note` with the reason and anything suspicious.

        Examples
        --------
        >>> import pdgm
        >>> pdgm.datasets.breast_cancer().gm.audit()[["kind", "used"]]
                        kind   used
        column
        centre   categorical   True
        grade    categorical   True
        outcome  categorical   True
        count         counts  False
        """
        from pdgm.sources.audit import audit

        return audit(self._source(EVERYTHING))

    def joint(self, columns: Any = None) -> pd.DataFrame:
        """Estimate the joint distribution of categorical columns.

        Returns
        -------
        DataFrame
            By cell: `count`, `probability` (count / n) and its standard error `se`.

        Examples
        --------
        >>> import pdgm
        >>> joint = pdgm.datasets.breast_cancer().gm.joint()
        >>> print(joint.loc[("Boston", "malignant", "died"), "probability"].round(4))
        0.0738
        """
        from pdgm.questions.frequencies import joint

        return joint(self._source(EVERYTHING), columns)

    def prob(self, event: Any, given: Any = None) -> Estimate:
        """Estimate a probability as a share of the rows, with its standard error and interval.

        Parameters
        ----------
        event, given
            A mapping from columns to a value, a list of values or a `pd.Interval`; or a string as
            `DataFrame.query` spells it, which is parsed and never evaluated.

        Examples
        --------
        >>> import pdgm
        >>> df = pdgm.datasets.breast_cancer()
        >>> died = df.gm.prob({"outcome": "died"}, "centre == 'Glamorgan' and grade == 'benign'")
        >>> round(died.value, 4), round(died.se, 4)
        (0.2549, 0.0432)
        """
        from pdgm.questions.frequencies import prob

        return prob(self._source(EVERYTHING), event, given)
