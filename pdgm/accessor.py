"""The `.gm` accessor: signatures and documentation. Each method hands its work to a package."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdgm.data.covariance import CovarianceSource
from pdgm.data.frame import FrameSource

if TYPE_CHECKING:
    import numpy as np

    from pdgm.data.estimate import Estimate
    from pdgm.data.reading import Declared
    from pdgm.data.source import Source
    from pdgm.graphs import PDAG, Graph
    from pdgm.independence.check import Check
    from pdgm.independence.explain import Explanation
    from pdgm.independence.result import CITest
    from pdgm.learning.undirected import GroupComparison
    from pdgm.networks.network import Network
    from pdgm.undirected import GaussianFit, LoglinearFit

    Seed = int | np.random.Generator | None

snapshot: Any = singledispatch(FrameSource.snapshot)  # pdgm.dask adds its kind of frame


@pd.api.extensions.register_dataframe_accessor("gm")
class Accessor:
    """Tests, graphs and fitted networks for one table.

    `df.gm` reads the table afresh on every call. `df.gm(freq=..., types=...)` says how to read it.

    >>> import pdgm
    >>> pdgm.datasets.breast_cancer().gm.independence_graph().edges
    (('centre', 'grade'),)
    """

    def __init__(self, table: Any) -> None:
        self._table = table

    def _source(self) -> Source:
        table = self._table
        return FrameSource(table) if isinstance(table, pd.DataFrame) else table.fresh()

    def __call__(
        self, freq: Hashable = None, types: Mapping[Hashable, Declared] | None = None
    ) -> Accessor:
        """Take a snapshot of the table, read as you say; see `pdgm.gm`."""
        return gm(self._table, freq, types)

    def __repr__(self) -> str:
        methods = [name for name in dir(self) if not name.startswith("_")]
        return f"pdgm's methods for this table: {', '.join(methods)}"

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
        from pdgm.data.audit import audit

        return audit(self._source())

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
        from pdgm.data.frequencies import joint

        return joint(self._source(), columns)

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
        from pdgm.data.frequencies import prob

        return prob(self._source(), event, given)

    def ci_test(
        self, x: Any, y: Any, given: Any = (), *, method: str = "auto", rng: Seed = 0
    ) -> CITest:
        """Test whether x and y are independent given other columns.

        The test uses the rows that are complete in its own columns.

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

        return ci_test(self._source(), x, y, given, method=method, rng=rng)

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

        return ci_tests(self._source(), hypotheses, method=method, correction=correction, rng=rng)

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

        return check(self._source(), graph, method=method)

    def explain(self, x: Hashable, y: Hashable, columns: Any = None) -> Explanation:
        """Say why two columns are related: alone, given the others, and which make the difference.

        `columns` are the ones to consider; by default, all that are usable.

        >>> import pdgm
        >>> pdgm.datasets.crop().sample(500, rng=1).gm.explain("E", "W").columns
        ('V',)
        """
        from pdgm.independence.explain import explain

        return explain(self._source(), x, y, columns)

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
            self._source(),
            columns,
            method=method,
            alpha=alpha,
            correction=correction,
            penalty=penalty,
            correlation=correlation,
            gamma=gamma,
            bootstrap=bootstrap,
            rng=rng,
        )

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
        max_parents: int | None = None,
        penalty: float | None = None,
        restarts: int | None = None,
        alpha: float = 0.01,
        bootstrap: int = 0,
        rng: Seed = 0,
    ) -> PDAG:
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
        max_parents
            The most parents that a node may have.
        penalty
            Multiplies BIC's complexity term; 1 is plain BIC. The default is 1 for numbers, 1/2 for
            a mixed table and 1/3 for categories, plus a price on each arrow.
        restarts
            How often the order search starts again; 0 stops at the first local optimum.
        alpha
            The level of PC's tests.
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
            self._source(),
            columns,
            method=method,
            tiers=tiers,
            require=require,
            forbid=forbid,
            max_parents=max_parents,
            penalty=penalty,
            restarts=restarts,
            alpha=alpha,
            bootstrap=bootstrap,
            rng=rng,
        )

    def fit_gbn(self, dag: Any, *, log: Any = (), variance: Any = ()) -> Network:
        """Fit a Gaussian network: each node is a linear regression on its parents.

        With gaps, the fit is maximum likelihood on all rows.

        Parameters
        ----------
        dag
            A `DAG` or `PDAG`, "[G][E][V|G:E]", "G -> V; E -> V", a dagitty export, a list of
            pairs, {child: parents} or a `networkx.DiGraph`.
        log
            Nodes that are log-normal. Questions and answers stay on the original scale.
        variance
            Nodes whose variance depends on their parents.

        Examples
        --------
        >>> import pdgm
        >>> network = pdgm.datasets.crop().sample(5000, rng=1).gm.fit_gbn("G -> V; E -> V")
        >>> print(network.coefficients.loc[("V", "G"), "estimate"].round(1))
        0.5
        """
        from pdgm.networks.fitting import fit_gbn

        return fit_gbn(self._source(), dag, log=log, variance=variance)

    def fit_bn(
        self,
        dag: Any,
        *,
        prior: float | Mapping[Hashable, float] | None = None,
        log: Any = (),
        variance: Any = (),
    ) -> Network:
        """Fit a network over numeric and categorical columns.

        A categorical node gets a probability table, or a logit if it has numeric parents. A numeric
        node gets a regression for each combination of its categorical parents.

        Parameters
        ----------
        dag, log, variance
            As in `fit_gbn`.
        prior
            The count added to each cell of a probability table, or such counts by node; 0 gives
            plain shares. By default, each combination of parents gets one row, spread over the
            levels.

        Examples
        --------
        >>> import pdgm
        >>> network = pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade; grade -> outcome")
        >>> round(network.prob({"outcome": "died"}, {"grade": "benign"}).value, 2)
        0.28
        """
        from pdgm.networks.fitting import fit_bn

        return fit_bn(self._source(), dag, prior=prior, log=log, variance=variance)

    def fit_ggm(self, graph: Any) -> GaussianFit:
        """Fit a normal distribution whose independencies are those of an undirected graph.

        The result has `deviance`, `dof` and `pvalue` against the complete graph, `bic`, and the
        `fitted` covariance matrix.

        >>> import pdgm
        >>> df = pdgm.datasets.crop().sample(500, rng=1)
        >>> df.gm.fit_ggm([("E", "V"), ("V", "W")]).dof
        1
        """
        from pdgm.undirected import fit_ggm

        return fit_ggm(self._source(), graph)

    def fit_loglinear(self, graph: Any) -> LoglinearFit:
        """Fit a contingency table whose independencies are those of an undirected graph.

        The graph may be given by its cliques, as in "a*b + c".

        The result has `deviance`, `dof` and `pvalue` against the saturated model, `bic`, and the
        `fitted` counts.

        >>> import pdgm
        >>> df = pdgm.datasets.breast_cancer()
        >>> fit = df.gm.fit_loglinear([("centre", "grade"), ("grade", "outcome")])
        >>> round(fit.deviance, 3), fit.dof
        (0.6, 2)
        """
        from pdgm.undirected import fit_loglinear

        return fit_loglinear(self._source(), graph)


def gm(
    df: pd.DataFrame, freq: Hashable = None, types: Mapping[Hashable, Declared] | None = None
) -> Accessor:
    """Give the methods of `df.gm`, on a snapshot that reads each column only once.

    This is `df.gm(freq, types)` in a form that editors and type checkers can see. Later changes
    to `df` do not reach the snapshot.

    Parameters
    ----------
    freq
        The column that counts the cases in each row, or False if each row is one case. By default a
        frequency table is recognised, and an ambiguous one is an error.
    types
        For some columns, "numeric", "ordinal" or "categorical", or a list of the labels from lowest
        to highest. It overrules the reading rules.

    Examples
    --------
    >>> import pdgm
    >>> df = pdgm.datasets.breast_cancer().rename(columns={"count": "patients"})
    >>> pdgm.gm(df, freq="patients").ci_test("centre", "grade").n
    474
    """
    return Accessor(snapshot(df, freq, types))


def from_covariance(cov: pd.DataFrame, n: int, mean: Any = None) -> Accessor:
    """Give the methods of `df.gm` for a published covariance or correlation matrix.

    Methods that would check the rows use the textbook's normal theory instead, and say so.

    Parameters
    ----------
    cov
        The matrix, with divisor n - 1, labelled by variable. One triangle is enough.
    n
        The number of rows behind it.
    mean
        The means, by label or in order. They matter only for intercepts, and default to 0.

    Examples
    --------
    >>> import pandas as pd
    >>> cov = pd.DataFrame([[1, 0.3], [0.3, 1]], ["x", "y"], ["x", "y"])
    >>> round(from_covariance(cov, n=100).ci_test("x", "y").pvalue, 4)
    0.0024
    """
    return Accessor(CovarianceSource(cov, n, mean))
