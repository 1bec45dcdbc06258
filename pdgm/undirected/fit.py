"""What Gaussian and log-linear fits share: the deviance test, BIC, and tests between fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Self

import pandas as pd

from pdgm.display.text import Displayed, Report, counted, format_number, format_p
from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.graphs import Graph, as_graph
from pdgm.sources.source import Source


def read_graph(source: Source, spec: Any) -> tuple[Graph, tuple[int, ...]]:
    """Give the graph, and the column of each of its nodes."""
    cliques = _cliques(spec, source.labels)
    graph = as_graph(spec, source.labels) if cliques is None else _joined(cliques)
    if not graph.nodes:
        raise PdgmValueError("The graph has no nodes. Name the columns: Graph([], nodes=[...]).")
    return graph, source.indices(list(graph.nodes))


def _cliques(spec: Any, labels: Sequence[Any]) -> Sequence[Sequence[Any]] | None:
    """Read "a*b*c + d", or a list of tuples that are not all pairs."""
    if isinstance(spec, str):
        terms = [[name.strip() for name in term.split("*")] for term in spec.split("+")]
        is_formula = "*" in spec or "+" in spec
        known = all(name in labels for term in terms for name in term)
        return terms if is_formula and (known or "-" not in spec) else None
    nested = isinstance(spec, list | tuple) and all(isinstance(t, list | tuple) for t in spec)
    return spec if nested and any(len(term) != 2 for term in spec) else None


def _joined(cliques: Sequence[Sequence[Any]]) -> Graph:
    edges = [pair for clique in cliques for pair in combinations(clique, 2)]
    graph = Graph(edges, [node for clique in cliques for node in clique])
    for clique in graph.cliques():
        if not any(set(clique) <= set(term) for term in cliques):
            raise PdgmValueError(
                f"This model is no graph's: {listing(clique)} are all joined, but stand in no "
                "term together. Add that term, or leave out one of the pairs."
            )
    return graph


def _upper_tail(statistic: float, dof: int) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(dof, statistic)) if dof or math.isnan(statistic) else 1.0


def _verdict(name: str, statistic: float, dof: int) -> str:
    freedom = counted(dof, "degree")
    pvalue = format_p(_upper_tail(statistic, dof))
    return f"{name} {format_number(statistic)} on {freedom} of freedom, p = {pvalue}"


@dataclass(frozen=True, repr=False)
class NestedTest(Displayed):
    """The likelihood-ratio test of a graph against one with further edges.

    A small `pvalue` says that some of those `edges` are needed.

    >>> import pdgm
    >>> gm = pdgm.datasets.breast_cancer().gm
    >>> chain = gm.fit_loglinear("centre - grade - outcome")
    >>> test = chain.compare(gm.fit_loglinear("centre - grade; outcome"))
    >>> test.edges, test.dof, round(test.pvalue, 3)
    ((('grade', 'outcome'),), 1, 0.057)
    """

    statistic: float
    dof: int
    edges: tuple[tuple[Any, Any], ...]

    @property
    def pvalue(self) -> float:
        return _upper_tail(self.statistic, self.dof)

    def _report(self) -> Report:
        edges = listing(f"{a} - {b}" for a, b in self.edges) or "none"
        verdict = _verdict("Difference in deviance", self.statistic, self.dof)
        return Report("Likelihood-ratio test of nested graphs", f"Edges tested: {edges}", verdict)


@dataclass(frozen=True, eq=False, repr=False)
class UndirectedFit(Displayed):
    """The maximum-likelihood fit of an undirected graph.

    `deviance`, `dof` and `pvalue` test the graph against the complete one, so a small p-value says
    that an edge is missing. `bic` is -2 `loglik` + `parameters` × log `n`; lower is better.

    >>> import pdgm
    >>> fit = pdgm.datasets.breast_cancer().gm.fit_loglinear("centre - grade - outcome")
    >>> round(fit.deviance, 4), fit.dof, round(fit.pvalue, 4)
    (0.6001, 2, 0.7408)
    """

    _title: ClassVar[str]
    graph: Graph
    n: float
    loglik: float
    parameters: int
    deviance: float
    dof: int
    notes: tuple[str, ...]

    @property
    def pvalue(self) -> float:
        return _upper_tail(self.deviance, self.dof)

    @property
    def bic(self) -> float:
        return -2 * self.loglik + self.parameters * math.log(self.n)

    def compare(self, other: Self) -> NestedTest:
        """Test the smaller of two nested fits against the larger, in either order.

        >>> import pdgm
        >>> gm = pdgm.datasets.breast_cancer().gm
        >>> small = gm.fit_loglinear("centre - grade; outcome")
        >>> round(small.compare(gm.fit_loglinear("centre - grade - outcome")).statistic, 2)
        3.62
        """
        if type(other) is not type(self):
            raise PdgmTypeError(f"Compare a {type(self).__name__} with another one.")
        if apart := set(self.graph.nodes) ^ set(other.graph.nodes):
            raise PdgmValueError(
                f"Only one of the fits has {listing(sorted(apart, key=str))}. Give both graphs the "
                "same nodes, as in Graph(edges, nodes=...)."
            )
        if self.n != other.n or not self._same_data(other):
            raise PdgmValueError("The two fits are to different data. Fit both to the same rows.")
        small, large = sorted((self, other), key=lambda fit: len(fit.graph.edges))
        for a, b in small.graph.edges:
            if not large.graph.adjacent(a, b):
                raise PdgmValueError(
                    f"The graphs are not nested: each has an edge that the other lacks, such as "
                    f"{a} - {b}. Compare their bic instead."
                )
        edges = tuple(edge for edge in large.graph.edges if not small.graph.adjacent(*edge))
        statistic = max(2 * (large.loglik - small.loglik), 0.0)
        return NestedTest(statistic, small._freed_by(large), edges)

    def _same_data(self, other: Self) -> bool:
        raise NotImplementedError

    def _freed_by(self, large: Self) -> int:
        """Count the parameters that a larger graph adds."""
        return large.parameters - self.parameters

    def _details(self) -> tuple[str | pd.DataFrame, ...]:
        raise NotImplementedError

    def _report(self) -> Report:
        nodes, edges = counted(len(self.graph.nodes), "node"), len(self.graph.edges)
        tested = not math.isnan(self.deviance)
        return Report(
            f"{self._title} of {nodes} and {counted(edges, 'edge')}, on {counted(self.n, 'row')}",
            _verdict("Deviance", self.deviance, self.dof) if tested else None,
            f"Log-likelihood {self.loglik:,.2f}, BIC {self.bic:,.2f} (lower is better)",
            *self._details(),
            notes=self.notes,
            rows=16,
        )


def search_note(graph: Graph) -> tuple[str, ...]:
    learned = "The graph was learned. If from these rows, the p-value does not allow for that."
    return (learned,) if graph.evidence else ()
