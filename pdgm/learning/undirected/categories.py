"""The two models of a BIC search where some or all columns are categorical."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from pdgm.learning.undirected.structure import (
    DIRECTION,
    Judge,
    Links,
    Pair,
    copied,
    edges_of,
    moral,
)

MAX_SWEEPS = 30
RIDGE = 1e-6  # where one column's levels nest in another's, their indicators are singular


def better_graph(judge: Judge, parents: Links, price: float) -> tuple[bool, Links]:
    """Say whether the thinned graph beats the DAG, and give it or else the moral graph."""
    compare = _on_tables if judge.in_table(judge.place) else _on_indicators
    thinned, wins = compare(judge, parents, price)
    return bool(wins), thinned if wins else moral(parents)


def _on_indicators(judge: Judge, parents: Links, price: float) -> tuple[Links, bool]:
    """Give the thinned graph and whether it wins, with each category's indicators as normal."""
    screen = cache(judge.screen)
    tables = moral({j: own if judge.in_table({j, *own}) else set() for j, own in parents.items()})

    def pvalues(graph: Links, edges: Sequence[Pair]) -> np.ndarray:
        claims = [(a, b, frozenset(judge.separator(graph, a, b))) for a, b in edges]
        found = np.exp([screen(*claim) for claim in claims])
        # Categories may act on each other only in combination, which no indicator shows.
        if again := [k for k, (a, b) in enumerate(edges) if b in tables[a]]:
            tests = judge.test((*edges[k], judge.nominal & claims[k][2]) for k in again)
            found[again] = np.minimum(found[again], np.where(tests.informative, tests.pvalue, 1))
        return found

    thinned, _ = _thinned(moral(parents), pvalues, price)
    corr = (1 - RIDGE) * judge.gram.corr + RIDGE * np.eye(len(judge.gram.corr))

    def features(columns: set[int]) -> list[int]:
        return judge.gram.features(sorted(judge.place[j] for j in columns)).tolist()

    def log_det(columns: set[int]) -> float:
        return np.linalg.slogdet(corr[np.ix_(*[features(columns)] * 2)])[1]

    def terms(pairs: Sequence[Pair]) -> int:
        return sum(judge.width(a) * judge.width(b) for a, b in pairs)

    directed = sum(log_det(own | {j}) - log_det(own) for j, own in parents.items() if own)
    arcs = [(a, child) for child, own in parents.items() for a in own]
    saved = price * (terms(arcs) - terms(edges_of(thinned))) + DIRECTION * len(arcs)
    ceiling = directed + saved / judge.source.n
    blocks = [(features({j}), features(thinned[j])) for j in judge.place]
    return thinned, _stays_under(corr, blocks, ceiling)


def _stays_under(
    corr: np.ndarray, blocks: Sequence[tuple[list[int], list[int]]], ceiling: float
) -> bool:
    """Say whether the log determinant of a graph's fit is under the ceiling.

    `blocks` holds each column's features and its neighbours'. A sweep regresses each column on
    its neighbours, which raises the determinant towards the fit's by ever smaller steps.
    """
    fitted, before = corr.copy(), -np.inf
    for _ in range(MAX_SWEEPS):
        for own, near in blocks:
            slopes = np.linalg.solve(fitted[np.ix_(near, near)], corr[np.ix_(near, own)])
            rows = slopes.T @ fitted[near]
            rows[:, own] = corr[np.ix_(own, own)]
            fitted[own], fitted[:, own] = rows, rows.T
        now = np.linalg.slogdet(fitted)[1]
        if now >= ceiling or now + MAX_SWEEPS * (now - before) < ceiling:
            break
        before = now
    return bool(now < ceiling)


def _on_tables(judge: Judge, parents: Links, price: float) -> tuple[Links, bool]:
    """The same from the tests of the edges that differ, as the whole table is too large to fit."""
    from scipy.special import chdtri

    excess: dict[Pair, float] = {}  # of each edge's deviance over what chance would give

    def pvalues(graph: Links, edges: Sequence[Pair]) -> np.ndarray:
        claims = [(a, b, judge.separator(graph, a, b)) for a, b in edges]
        tests = judge.test(claims)
        terms = [judge.width(a) * judge.width(b) * judge.terms(given) for a, b, given in claims]
        dof = np.minimum(np.array(terms, float), tests.dof)
        excess.update(zip(edges, chdtri(dof, tests.pvalue) - dof))
        return np.where(tests.informative, tests.pvalue, 0)

    thinned, dropped = _thinned(moral(parents), pvalues, price)
    spared = sum(judge.width(child) * judge.terms(own) for child, own in parents.items())
    spared -= _interactions(judge, thinned, set(thinned))
    # Each parameter that is spared was also fitting one unit of deviance by chance.
    return thinned, (price - 1) * spared > sum(excess[edge] for edge in dropped)


def _thinned(
    graph: Links, pvalues: Callable[[Links, Sequence[Pair]], np.ndarray], price: float
) -> tuple[Links, list[Pair]]:
    """Drop the edges that are not worth the price of a parameter, weakest first, and list them."""
    from scipy.special import chdtrc

    graph, dropped = copied(graph), []
    threshold, doubtful = chdtrc(1, price), edges_of(graph)
    while doubtful:
        found = pvalues(graph, doubtful)
        weak = [
            doubtful[k] for k in np.argsort(-found.round(10), kind="stable") if found[k] > threshold
        ]
        touched: set[int] = set()  # an edge whose ends lose a neighbour is tested anew
        for a, b in weak:
            if touched.isdisjoint((a, b)):
                graph[a].remove(b)
                graph[b].remove(a)
                touched |= {a, b}
                dropped.append((a, b))
        doubtful = [(a, b) for a, b in weak if b in graph[a]]
    return graph, dropped


def _interactions(judge: Judge, graph: Links, among: set[int]) -> int:
    """Count a log-linear model's parameters, which belong to the complete sets of nodes."""
    return sum(
        judge.width(j) * (1 + _interactions(judge, graph, {k for k in among & graph[j] if k > j}))
        for j in among
    )
