"""The two Gaussian models of a BIC search, each with the weak edges that its data support.

The search's price keeps out chance edges among all pairs, and with them real but weak ones. Where
the pairs just below that price far outnumber what chance would give, they are added.
"""

import heapq
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pdgm.graphs.separation import reach
from pdgm.learning.undirected.structure import (
    DIRECTION,
    Claim,
    Judge,
    Links,
    copied,
    discoveries,
    edges_of,
    moral,
)
from pdgm.sources.correlations import partial_correlations, standardise
from pdgm.threads import checkpoint
from pdgm.undirected.completion import NoFit, complete

# The share of the added weak links that may be false. A false arc also joins its child's parents.
CHANCE_ARCS, CHANCE_EDGES = 0.15, 0.3
FAINT = 50  # a deviance, below which a link might as well have been missed
HUB = 3  # parents, from which a column is thought likely to have more
FLOOR = 1e-10  # a share of variance below this is rounding
RIDGE = 1e-4
ROWS_PER_NEIGHBOUR = 4


class Model(NamedTuple):
    """A fitted model's graph, its partial correlations by place, and its BIC."""

    graph: Links
    partials: np.ndarray
    bic: float  # n log det of the fitted correlations, and the price of the parameters


class Regressions:
    """Regressions of numeric columns on each other. `links` and arrays go by place in `columns`."""

    def __init__(self, judge: Judge, columns: Sequence[int], price: float) -> None:
        self.price = price  # of a parameter
        self.judge, self.columns, self.p = judge, list(columns), len(columns)
        self.n, _, cov, self.pairs = judge.source.moments(columns)
        self.corr = standardise(cov) + FLOOR * np.eye(self.p)

    def gains(self, j: int, own: set[int]) -> np.ndarray:
        """Give the deviance that each column explains in j, beside the others of `own`."""
        checkpoint()
        given = sorted(own)
        inverse = np.linalg.inv(self.corr[np.ix_(given, given)])
        slopes = inverse @ self.corr[given]
        left = np.maximum(1 - np.einsum("ak,ak->k", slopes, self.corr[given]), FLOOR)
        shares = (self.corr[j] - slopes[:, j] @ self.corr[given]) ** 2 / (left * left[j])
        shares[(left < 100 * FLOOR) | (ROWS_PER_NEIGHBOUR * len(own) > self.pairs[j])] = 0
        explained = slopes[:, j] ** 2 / inverse.diagonal()
        shares[given], shares[j] = explained / (explained + left[j]), 0
        return -self.pairs[j] * np.log1p(-np.minimum(shares, 1 - FLOOR))

    def directed(self, parents: Links) -> Model:
        """Add weak arcs to a DAG, and fit it."""
        parents = self._turned(self._with_weak(self._turned(parents), directed=True))
        residuals = np.eye(self.p)
        for j, own in parents.items():
            given = sorted(own)
            inner = self.corr[np.ix_(given, given)]
            residuals[j, given] = -np.linalg.solve(inner, self.corr[given, j])
        left = np.maximum(np.einsum("jk,jk->j", residuals, self.corr), FLOOR)
        partials = partial_correlations(residuals.T @ (residuals / left[:, None]))
        cost = (self.price + DIRECTION) * sum(map(len, parents.values()))
        return Model(moral(parents), partials, self.n * np.log(left).sum() + cost)

    def undirected(self, start: Links, price: float, rival: Model) -> Model:
        """Drop edges not worth `price`, weakest first, and add weak ones. Give the better model."""
        graph = copied(start)
        gains = np.array([self.gains(j, graph[j]) for j in range(self.p)])
        x, y = np.array(edges_of(graph)).T
        while len(x) and (worth := gains[x, y] + gains[y, x]).min() < 2 * price:
            k = worth.argmin()
            for j, other in (x[k], y[k]), (y[k], x[k]):
                graph[j].remove(other)
                gains[j] = self.gains(j, graph[j])
            x, y = np.delete(x, k), np.delete(y, k)
        graph = self._with_weak(graph, directed=False)
        cost, corr = self.price * len(edges_of(graph)), self.corr
        if self.n <= self.p:  # the fit converges far sooner from a start that is not singular
            corr = (1 - RIDGE) * corr + RIDGE * np.eye(self.p)
        around = [sorted(graph[j]) for j in range(self.p)]
        try:
            fitted = complete(corr, around, 1e-5, (rival.bic - cost) / self.n)
        except NoFit:
            return rival
        bic = self.n * np.linalg.slogdet(fitted)[1] + cost
        partials = partial_correlations(np.linalg.inv(fitted))
        return Model(graph, partials, bic) if bic < rival.bic else rival

    def _turned(self, parents: Links) -> Links:
        """Turn arcs into a column that has many parents, where the data hardly object.

        A weak arc says little about its direction, which decides whether it joins other parents.
        """
        parents = copied(parents)
        for child, own in parents.items():
            for hub in sorted(own):
                if len(parents[hub]) < max(len(own), HUB):
                    continue
                loss = self.gains(child, own)[hub] - self.gains(hub, parents[hub])[child]
                odds = ((len(parents[hub]) + 1) / len(own)) ** 2
                if loss < 2 * math.log(odds) and hub not in reach(parents, own - {hub}):
                    own.remove(hub)
                    parents[hub].add(child)
        return parents

    def _with_weak(self, firm: Links, directed: bool) -> Links:
        """Add the links that lower plain BIC, and keep those that stand out among all pairs."""
        weights, level = np.ones(self.p), CHANCE_ARCS if directed else CHANCE_EDGES
        if directed:  # a column that has many faint parents is the likelier to have one more
            faint = [self.gains(j, firm[j])[[*firm[j]]] < FAINT for j in range(self.p)]
            weights = np.array([own.sum() + 1 / 3 for own in faint])
            weights /= weights.mean()
        trial = self._candidates(firm, level * weights, directed)
        at = self.columns
        tests = self.judge.test((at[a], at[j], {at[k] for k in own}) for a, j, own in trial)
        pvalues = np.where(tests.informative, tests.pvalue, 1) / weights[[j for _, j, _ in trial]]
        links, count = copied(firm), sum(map(len, firm.values())) // (1 if directed else 2)
        kept = discoveries(pvalues, level, math.comb(self.p, 2), count)
        for (a, j, _), found in zip(trial, kept):
            if found:
                links[j].add(a)
                if not directed:
                    links[a].add(j)
        return links

    def _candidates(self, firm: Links, levels: np.ndarray, directed: bool) -> list[Claim]:
        """List links a -> j with j's links before them, best first. `levels` holds each j's."""
        from scipy.special import chdtri

        links, trial = copied(firm), list[Claim]()
        most = sum(map(len, firm.values())) * (2 if directed else 1)  # twice the firm ones
        lax = chdtri(1, np.minimum(levels * most / math.comb(self.p, 2), 1))
        gains = np.array([self.gains(j, links[j]) for j in range(self.p)])
        least = np.maximum(lax, self.price)

        def loss(j: Any, a: Any) -> Any:
            gain = gains[j, a] if directed else (gains[j, a] + gains[a, j]) / 2
            return np.where(gain > least[j], -gain - 2 * np.log(levels[j]), np.inf)

        j, a = np.nonzero((gains > least[:, None]) | (gains > least[:, None]).T)
        waiting = sorted(zip(loss(j, a).tolist(), j.tolist(), a.tolist()))
        while waiting and len(trial) < most:
            before, head, tail = heapq.heappop(waiting)
            if tail in links[head] or (now := float(loss(head, tail))) == np.inf:
                continue
            if now > before + 1e-9:  # links that were added since have made it worth less
                heapq.heappush(waiting, (now, head, tail))
                continue
            if directed and head in reach(links, [tail]):
                continue
            trial.append((tail, head, set(links[head])))
            for end, other in [(head, tail)] + [(tail, head)] * (not directed):
                links[end].add(other)
                gains[end] = self.gains(end, links[end])
        return trial
