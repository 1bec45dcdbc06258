"""Gaussian graphical models: a missing edge is a zero in the inverse of the covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs import Evidence, Graph
from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.correlations import partial_correlations, standardise
from pdgm.sources.gaps import Moments, fill, normal_moments
from pdgm.sources.source import Source
from pdgm.undirected.completion import NoFit, complete, is_definite
from pdgm.undirected.fit import UndirectedFit, read_graph, search_note


@dataclass(frozen=True, eq=False, repr=False)
class GaussianFit(UndirectedFit):
    """A Gaussian graphical model. Its `graph` is drawn with the fitted partial correlations.

    >>> import pdgm
    >>> rows = pdgm.datasets.crop().sample(500, rng=0)
    >>> fit = rows.gm.fit_ggm("N - V - W")
    >>> fit.dof, float(fit.partial_correlations.loc["N", "W"])
    (1, 0.0)
    """

    _title = "Gaussian graphical model"
    _mean: np.ndarray
    _cov: np.ndarray
    _precision: np.ndarray
    _spread: pd.Series  # each column's own variance, by which two fits know the same data

    def _labelled(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._spread.index, self._spread.index, copy=True)

    @property
    def mean(self) -> pd.Series:
        """The fitted means."""
        return pd.Series(self._mean, self._spread.index, name="mean", copy=True)

    @property
    def fitted(self) -> pd.DataFrame:
        """The fitted covariance matrix, with divisor n."""
        return self._labelled(self._cov)

    @property
    def precision(self) -> pd.DataFrame:
        """The inverse of `fitted`, which is zero wherever there is no edge."""
        return self._labelled(self._precision)

    @property
    def partial_correlations(self) -> pd.DataFrame:
        """Each pair's fitted correlation given all other nodes."""
        return self._labelled(partial_correlations(self._precision))

    def _same_data(self, other: Self) -> bool:
        return np.allclose(self._spread, other._spread.reindex(self._spread.index), 1e-4, 0)

    def _details(self) -> tuple[str | pd.DataFrame, ...]:
        if not self.graph.edges:
            return ()
        table = self.graph.table.query("edge").sort_values("effect", key=abs, ascending=False)
        shown = table[["x", "y", "effect"]].rename(columns={"effect": "partial correlation"})
        return (shown.reset_index(drop=True),)


def fit_ggm(source: Source, graph: Any) -> GaussianFit:
    """Fit any graph on numeric columns by maximum likelihood; with gaps, by EM on all rows."""
    graph, columns = read_graph(source, graph)
    source.require(columns, Kind.NUMERIC, "fit_ggm")
    free = source.moments(columns)
    n, p = free.n, len(columns)
    varies = free.cov.diagonal() > (1e-15 * free.mean) ** 2
    if not varies.all():
        names = source.listing(j for j, ok in zip(columns, varies) if not ok)
        raise PdgmValueError(f"There is no variation in {names}. Take it out of the graph.")
    place = {node: k for k, node in enumerate(graph.nodes)}
    neighbours = [[place[v] for v in graph.neighbors(node)] for node in graph.nodes]
    for a, b in graph.edges:
        if not free.pairs[place[a], place[b]]:
            raise PdgmValueError(f"No row holds both {a!r} and {b!r}. Remove their edge.")
    notes = [*source.notes(columns), *search_note(graph)]
    gaps = bool((free.pairs < n).any())
    try:
        if gaps:
            fit = normal_moments(source, columns, partial(_constrain, neighbours))
            notes.append("Rows with gaps are used, on the assumption that gaps fall at random.")
        else:
            fit = free._replace(cov=_constrain(neighbours, free.cov))
    except NoFit as error:
        node = graph.nodes[error.args[0]]
        raise PdgmValueError(
            f"This graph has no maximum-likelihood fit: on these {n:,.0f} rows, {node!r} is "
            f"all but determined by its neighbours {listing(graph.neighbors(node))}. "
            "Remove some of its edges or add rows, or use independence_graph(method='glasso')."
        ) from None
    loglik = _loglik(source, columns, fit, gaps)
    if n > p and is_definite(standardise(free.cov)):
        deviance = max(2 * (_loglik(source, columns, free, gaps) - loglik), 0.0)
    else:
        deviance = math.nan
        notes.append("There is no deviance: the complete graph has no fit on these rows.")
    scale = np.sqrt(fit.cov.diagonal())
    inverse = np.linalg.inv(standardise(fit.cov))
    allowed = np.eye(p, dtype=bool)
    for k, near in enumerate(neighbours):
        allowed[k, near] = True
    precision = np.where(allowed, inverse + inverse.T, 0) / np.outer(scale, 2 * scale)
    partials = partial_correlations(precision)
    evidence = Evidence(
        "fit_ggm",
        "Partial correlations of the maximum-likelihood fit",
        n,
        effects={(a, b): float(partials[place[a], place[b]]) for a, b in graph.edges},
        explained=dict(zip(graph.nodes, (1 - 1 / inverse.diagonal()).tolist())),
    )
    return GaussianFit(
        Graph(graph.edges, graph.nodes, evidence=evidence),
        n,
        loglik,
        2 * p + len(graph.edges),
        deviance,
        int(np.count_nonzero(np.triu(free.pairs, 1))) - len(graph.edges),
        tuple(notes),
        fit.mean,
        fit.cov,
        precision,
        pd.Series(free.cov.diagonal(), pd.Index(graph.nodes, tupleize_cols=False)),
    )


def _constrain(neighbours: Sequence[Sequence[int]], cov: np.ndarray) -> np.ndarray:
    sd = np.sqrt(cov.diagonal())
    return complete(standardise(cov), neighbours) * np.outer(sd, sd)


def _loglik(source: Source, columns: Sequence[int], fit: Moments, gaps: bool) -> float:
    """Give the log-likelihood of a maximum-likelihood fit."""
    sd, corr = np.sqrt(fit.cov.diagonal()), standardise(fit.cov)
    units = fit.pairs.diagonal() @ np.log(2 * np.pi * sd**2)
    if gaps:
        distance = source.sum(
            partial(_distance, columns, fit.mean, sd, np.linalg.inv(corr)), columns
        )
    else:
        distance = fit.n * len(columns)  # the trace of the fit's inverse times the sample's
    return float(-(units + fit.n * np.linalg.slogdet(corr)[1] + distance) / 2)


def _distance(
    columns: Sequence[int], mean: np.ndarray, sd: np.ndarray, precision: np.ndarray, chunk: Chunk
) -> float:
    """Sum x'Kx + log det K_mm over the rows, with each one's gaps m at their expectation."""
    rows = (chunk.matrix(columns) - mean) / sd
    gaps = np.isnan(rows)
    weights = ~gaps.all(axis=1) * (1.0 if chunk.weights is None else chunk.weights)
    patterns, pattern = np.unique(gaps, axis=0, return_inverse=True)
    logdets = np.array([np.linalg.slogdet(precision[np.ix_(m, m)])[1] for m in patterns])
    fill(rows, precision)
    return float(weights @ (((rows @ precision) * rows).sum(axis=1) + logdets[pattern.ravel()]))
