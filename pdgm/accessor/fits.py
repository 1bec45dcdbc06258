"""The accessor's methods for fits of a given graph."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from pdgm.accessor.base import Methods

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
