"""The accessor's methods for fits of a given graph."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from pdgm.accessor.base import Methods
from pdgm.sources.layout import UNITS_AND_WEIGHTS

if TYPE_CHECKING:
    from pdgm.networks.network import Network
    from pdgm.undirected import GaussianFit, LoglinearFit


class FitMethods(Methods):
    def fit_gbn(self, dag: Any, *, log: Any = (), variance: Any = ()) -> Network:
        """Fit a Gaussian network: each node is a linear regression on its parents.

        With gaps, the fit is maximum likelihood on all rows.

        Parameters
        ----------
        dag
            A `DAG` or `PDAG`, `"[G][E][V|G:E]"`, "G -> V; E -> V", a dagitty export, a list of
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
        from pdgm.networks.fitting.fit import fit_gbn

        return fit_gbn(self._source(UNITS_AND_WEIGHTS), dag, log=log, variance=variance)

    def fit_bn(
        self,
        dag: Any = None,
        *,
        form: str = "auto",
        prior: float | Mapping[Hashable, float] | None = None,
        log: Any = (),
        variance: Any = (),
    ) -> Network:
        """Fit a network that is true to each column, on your DAG or on one that predicts well.

        An ordered column gets P(Y ≤ y | parents) = G((h(y) - μ) / σ), where h rises, and μ and ln σ
        are sums of curves and products. It stays whole, positive or capped as the column is. Other
        labels get a logit, or a table that leans on one where its rows are few. Where a line with
        normal noise or a plain table fits as well, the node is that, and its answers are exact.

        Parameters
        ----------
        dag
            As in `fit_gbn`. Without it, the arrows are chosen to predict every column from the
            others. They are then no causes, and the network refuses `do` and `effect`.
        form
            "textbook" gives plain tables, linear logits, and a line with normal noise for each
            combination of categorical parents.
        prior
            The count added to each cell of a plain probability table, or such counts by node; 0
            gives plain shares.
        log, variance
            As in `fit_gbn`.

        Returns
        -------
        Network

        Examples
        --------
        >>> import pdgm
        >>> network = pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade; grade -> outcome")
        >>> round(network.prob({"outcome": "died"}, {"grade": "benign"}).value, 2)
        0.28
        """
        from pdgm.learning.predictive import fit_predictive
        from pdgm.networks.fitting.fit import fit_bn

        options = {"form": form, "prior": prior, "log": log, "variance": variance}
        if dag is None:
            return fit_predictive(self._source(), **options)
        return fit_bn(self._source(UNITS_AND_WEIGHTS), dag, **options)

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
