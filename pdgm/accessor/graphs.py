"""The accessor's methods for learned graphs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from pdgm.accessor.base import Methods
from pdgm.sources.layout import EVERYTHING

if TYPE_CHECKING:
    from pdgm.accessor.base import Seed
    from pdgm.graphs import PAG, PDAG, Graph
    from pdgm.learning.stability import CentralityStability
    from pdgm.learning.undirected import GroupComparison


class GraphMethods(Methods):
    def independence_graph(
        self,
        columns: Any = None,
        *,
        method: str = "auto",
        alpha: float | None = None,
        correction: str | None = "fdr_bh",
        penalty: float | None = None,
        correlation: str = "pearson",
        gamma: float = 0.5,
        level: str | None = None,
        bootstrap: int = 0,
        rng: Seed = 0,
    ) -> Graph:
        """Join each pair of columns that stays dependent given all the others.

        Parameters
        ----------
        columns
            By default, all but row counters, identifiers, free text and exact identities.
        method
            "tests" tests each pair, "bic" searches by penalised likelihood, "blankets" runs a
            stepwise regression for each column of a wide table, and "glasso" is the graphical
            lasso. "auto" picks by the table's size and kinds; the result names its pick.
        alpha, correction
            The level of the tests (0.05 by default; passing it asks for tests), and their
            correction for multiplicity, as in `ci_tests`.
        penalty, gamma
            The graphical lasso's penalty, by default chosen by EBIC with this gamma.
        correlation
            What the graphical lasso works on: "pearson", "spearman" or "polychoric".
        level
            For rows in clusters: "within" for the graph of each value less its cluster's mean, or
            "between" for that of the means.
        bootstrap, rng
            The number of resamples that give each edge its stability, and their seed.

        Examples
        --------
        >>> import pdgm
        >>> graph = pdgm.datasets.breast_cancer().gm.independence_graph()
        >>> graph.table[["x", "y", "edge"]]
                x        y   edge
        0  centre    grade   True
        1  centre  outcome  False
        2   grade  outcome  False
        """
        from pdgm.learning.undirected import independence_graph

        return independence_graph(
            self._source(EVERYTHING),
            columns,
            level=level,
            method=method,
            alpha=alpha,
            correction=correction,
            penalty=penalty,
            correlation=correlation,
            gamma=gamma,
            bootstrap=bootstrap,
            rng=rng,
        )

    def centrality_stability(
        self,
        columns: Any = None,
        *,
        samples: int = 1000,
        groups: Any = None,
        rng: Seed = 0,
        **options: Any,
    ) -> CentralityStability:
        """Say how many cases could be dropped before the centralities change their order.

        The graph is learned again without 5% to 75% of the cases. A measure's coefficient is the
        largest of these shares at which, in 95% of the samples, it still correlates at least 0.7
        with that of all cases. Under 0.25 its order should not be read; over 0.5 it is stable.

        Parameters
        ----------
        columns, **options
            As in `independence_graph`.
        samples, rng
            The number of samples, over all ten shares, and their seed.
        groups
            Adds the bridge measures, as in `Graph.centrality`.

        Returns
        -------
        CentralityStability
            With `coefficients`, `table` and `plot()`.

        References
        ----------
        Epskamp, Borsboom and Fried (2018), Behavior Research Methods 50, 195-212.

        Examples
        --------
        >>> import pdgm
        >>> df = pdgm.datasets.crop().sample(2000, rng=1)
        >>> stability = df.gm.centrality_stability(method="glasso", samples=50)
        >>> float(stability.coefficients["strength"])
        0.75
        """
        from pdgm.learning.stability import centrality_stability

        return centrality_stability(self._source(), columns, samples, groups, rng, **options)

    def compare_groups(
        self,
        by: Hashable,
        columns: Any = None,
        *,
        permutations: int = 999,
        rng: Seed = 0,
        **options: Any,
    ) -> GroupComparison:
        """Test by permutation whether the graph differs between groups, overall and edge by edge.

        Parameters
        ----------
        by
            The column whose levels are the groups.
        columns, **options
            As in `independence_graph`, for the graph of each group.
        permutations, rng
            The number of times that the groups are shuffled, and the seed.

        Examples
        --------
        >>> import pdgm
        >>> df = pdgm.datasets.crop().sample(400, rng=1).assign(field=["north", "south"] * 200)
        >>> df.gm.compare_groups("field", permutations=199).pvalue > 0.05
        True
        """
        from pdgm.learning.undirected import compare_groups

        return compare_groups(
            self._source(), by, columns, permutations=permutations, rng=rng, **options
        )

    def learn_dag(
        self,
        columns: Any = None,
        *,
        method: str = "auto",
        tiers: Any = None,
        require: Any = (),
        forbid: Any = (),
        hidden: bool = False,
        max_parents: int | None = None,
        penalty: float | None = None,
        restarts: int | None = None,
        alpha: float = 0.01,
        lags: int = 0,
        bootstrap: int = 0,
        rng: Seed = 0,
    ) -> PDAG | PAG:
        """Learn a DAG, with arrows only where the data or your knowledge settle the direction.

        Parameters
        ----------
        columns
            As in `independence_graph`.
        method
            "exact" proves the best score, "order" searches over orders of the nodes, and "pc" uses
            tests. "auto" is exact where that is quick, and searches orders elsewhere.
        tiers
            Lists of columns, the earliest first. No path of arrows leads to an earlier tier.
            `...` stands for a tier of all other columns.
        require, forbid
            Arrows that must, or must not, be present, as pairs or as "a -> b; c -> d".
        hidden
            Whether columns may share causes that are not in the table. The result is then a `PAG`.
        max_parents
            The most parents that a node may have.
        penalty
            Multiplies BIC's complexity term; 1 is plain BIC. The default is 1 for numbers, 1/2 for
            a mixed table and 1/3 for categories, plus a price on each arrow. With a
            penalty of your own, arrows are not examined for `firm_edges`.
        restarts
            How often the order search starts again; 0 stops at the first local optimum.
        alpha
            The level of PC's tests.
        lags
            For rows in time: the number of earlier steps that may be parents, as `pdgm.Lag` nodes.
        bootstrap, rng
            The number of resamples that give each edge its stability, and the seed.

        Examples
        --------
        >>> import pdgm
        >>> df = pdgm.datasets.crop().sample(1000, rng=1)
        >>> df.gm.learn_dag(["G", "E", "V"]).directed_edges
        (('G', 'V'), ('E', 'V'))
        """
        from pdgm.learning.dag import learn_dag

        return learn_dag(
            self._source(EVERYTHING),
            columns,
            lags=lags,
            method=method,
            tiers=tiers,
            require=require,
            forbid=forbid,
            hidden=hidden,
            max_parents=max_parents,
            penalty=penalty,
            restarts=restarts,
            alpha=alpha,
            bootstrap=bootstrap,
            rng=rng,
        )
