"""The accessor's methods for tests of independence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdgm.accessor.base import Methods
from pdgm.sources.layout import EVERYTHING

if TYPE_CHECKING:
    from pdgm.accessor.base import Seed
    from pdgm.independence.check import Check
    from pdgm.independence.result import CITest


class TestMethods(Methods):
    def ci_test(
        self, x: Any, y: Any, given: Any = (), *, method: str = "auto", rng: Seed = 0
    ) -> CITest:
        """Test whether x and y are independent given other columns.

        The test uses the rows that are complete in its own columns. It follows the rows' design:
        clusters and surveys by their variance, and time by each series' past, trend and season.

        Parameters
        ----------
        x, y, given
            One column label or a list of them.
        method
            "auto" picks by the columns' kinds. It is the textbook test where that is valid, and a
            corrected one on sparse tables, unequal variances, heavy tails and curved relations.
            By name: "g2", "chi2", "cmh" and "trend" for categories; "pearson", "spearman" and
            "nonlinear" for numbers; "f" for a mixture; "permutation".
        rng
            The seed of "permutation" and "nonlinear".

        Examples
        --------
        >>> import pdgm
        >>> test = pdgm.datasets.breast_cancer().gm.ci_test("centre", "grade", given="outcome")
        >>> round(test.statistic, 2), test.dof, test.independent()
        (13.78, 2, False)
        """
        from pdgm.independence.calls import ci_test

        return ci_test(self._source(EVERYTHING), x, y, given, method=method, rng=rng)

    def ci_tests(
        self,
        hypotheses: Iterable[Sequence[Any]],
        *,
        method: str = "auto",
        correction: str | None = "fdr_bh",
        rng: Seed = 0,
    ) -> pd.DataFrame:
        """Run many tests, and correct their p-values for multiplicity.

        Parameters
        ----------
        hypotheses
            Triples (x, y, given) or pairs (x, y), such as a graph's `independencies()`.
        method, rng
            As in `ci_test`.
        correction
            A method of statsmodels' `multipletests`, such as "fdr_bh" or "holm"; or None.

        Returns
        -------
        DataFrame
            A row a test, with the members of `CITest` and the `adjusted` p-value. A test that holds
            no information has no p-values.

        Examples
        --------
        >>> import pdgm
        >>> df = pdgm.datasets.breast_cancer()
        >>> tests = df.gm.ci_tests([("centre", "grade", "outcome"), ("grade", "outcome", "centre")])
        >>> tests.adjusted.round(3).tolist()
        [0.002, 0.131]
        """
        from pdgm.independence.calls import ci_tests

        return ci_tests(
            self._source(EVERYTHING), hypotheses, method=method, correction=correction, rng=rng
        )

    def check(self, graph: Any, *, method: str = "auto") -> Check:
        """Test whether the data agree with a graph, a DAG or a network's DAG.

        The result has a `table` of implied independencies, the worst first, and one overall
        `pvalue`. `method` is as in `ci_test`.

        >>> import pdgm
        >>> df = pdgm.datasets.crop().sample(500, rng=1)
        >>> df.gm.check("[G][E][V|G:E][N|V][W|V][C|N:W]").pvalue > 0.05
        True
        >>> df.gm.check("G -> V; E -> V; V -> C; W -> C").table.loc[0, ["x", "y"]].tolist()
        ['V', 'W']
        """
        from pdgm.independence.check import check

        return check(self._source(EVERYTHING), graph, method=method)
