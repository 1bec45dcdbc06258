"""Sum a product of tables over categorical variables, one variable at a time.

A factor is a pair: its variables, and an array with an axis for each of them and a last axis for
rows, which may have length 1. The rows are separate problems that share one plan.
"""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import LimitError
from pdgm.networks.inference.sampling import choose, thresholds
from pdgm.networks.model import log, log_sum

MAX_CELLS = 2**25  # in all the tables of one exact answer: 256 MiB
TINY = 1e-200  # a smaller total may have lost terms to underflow, and is redone in logarithms

Scope = tuple[int, ...]
Factor = tuple[Scope, np.ndarray]


class Intractable(LimitError):
    """A question has no closed form, or its exact answer is too large. The text says which."""


class Plan(NamedTuple):
    """`cliques[v]` lists v and the variables beside it when it is summed out, in that order."""

    cliques: dict[int, Scope]
    rank: dict[int, int]
    cells: int


def plan(scopes: Collection[Scope], sizes: Sequence[int], keep: Scope = ()) -> Plan:
    """Choose an order of elimination that ends with `keep`."""
    scopes = frozenset([*scopes, keep])
    return _plan(scopes, frozenset((v, sizes[v]) for scope in scopes for v in scope), keep)


@lru_cache(maxsize=128)
def _plan(scopes: frozenset[Scope], sized: frozenset[tuple[int, int]], keep: Scope) -> Plan:
    sizes = dict(sorted(sized))

    def cells(v: int, beside: dict[int, set]) -> float:
        return sizes[v] * math.prod([sizes[u] for u in beside[v]])

    def fill(v: int, beside: dict[int, set]) -> float:
        if len(beside[v]) > 32:
            return math.inf
        pairs = combinations(beside[v], 2)
        return sum([sizes[a] * sizes[b] for a, b in pairs if b not in beside[a]])

    quick = _greedy(scopes, sizes, keep, cells)
    if not 2**14 < quick.cells < 2**60:
        return quick
    return min(quick, _greedy(scopes, sizes, keep, fill), key=lambda found: found.cells)


def _greedy(scopes: Collection[Scope], sizes: dict[int, int], keep: Scope, cost: Any) -> Plan:
    """Sum out the cheapest variable each time, and join its neighbours."""
    beside: dict[int, set] = {v: set() for v in sizes}
    for scope in scopes:
        for v in scope:
            beside[v].update(scope)
            beside[v].remove(v)
    costs, cliques = {v: cost(v, beside) for v in sizes if v not in keep}, {}
    while costs:
        del costs[v := min(costs, key=costs.__getitem__)]
        cliques[v] = others = beside.pop(v)
        for u in others:
            beside[u] |= others
            beside[u] -= {u, v}
        for u in others.difference(keep):
            costs[u] = cost(u, beside)
    cliques |= {v: set(keep[k + 1 :]) for k, v in enumerate(keep)}
    rank = {v: k for k, v in enumerate(cliques)}
    ordered = {v: (v, *sorted(others, key=rank.__getitem__)) for v, others in cliques.items()}
    return Plan(ordered, rank, sum(math.prod([sizes[u] for u in c]) for c in ordered.values()))


class Elimination:
    """The product of `tables` and of exp(`log_tables`), summed over all its variables.

    `log_total` has an entry for each row. `given[v]` is the distribution of v given the rest of
    its clique, so the posterior is their product; with `most`, sums are maxima instead.
    """

    def __init__(
        self,
        tables: list[Factor],
        log_tables: list[Factor],
        sizes: Sequence[int],
        keep: Scope = (),
        most: bool = False,
    ) -> None:
        self.sizes = sizes
        self._beliefs: dict[int, np.ndarray] = {}
        self.plan = plan([scope for scope, _ in tables + log_tables], sizes, keep)
        if self.plan.cells > MAX_CELLS:
            raise Intractable(f"the exact answer needs more than {MAX_CELLS:,} cells")
        constant = sum(log(table) for scope, table in tables if not scope)
        tables = [factor for factor in tables if factor[0]]
        tops = [table.reshape(-1, table.shape[-1]).max(axis=0) for _, table in log_tables]
        scaled = [(s, t - np.maximum(top, -1e300)) for (s, t), top in zip(log_tables, tops) if s]
        with np.errstate(invalid="ignore", under="ignore"):
            totals = [] if most else self._sweep(tables + [(s, np.exp(t)) for s, t in scaled])
            if most or any(total.min() < TINY for total in totals):
                logs = [(scope, log(table)) for scope, table in tables] + scaled
                totals = self._sweep(logs, np.max if most else log_sum)
            else:
                totals = [np.log(total) for total in totals]
        self.log_total = np.atleast_1d(constant + sum(tops) + sum(totals))

    def _sweep(self, factors: list[Factor], log_reduce: Any = None) -> list[np.ndarray]:
        """Eliminate in turn, and give the total of each unconnected part."""
        rank, totals = self.plan.rank, []
        buckets: dict[int, list[Factor]] = {v: [] for v in rank}
        for scope, table in factors:
            axes = sorted(range(len(scope)), key=lambda axis: rank[scope[axis]])
            buckets[scope[axes[0]]].append((scope, table.transpose(*axes, -1)))
        self.given = {}
        for v, clique in self.plan.cliques.items():
            parts = [
                table.reshape([self.sizes[u] if u in scope else 1 for u in clique] + [-1])
                for scope, table in sorted(buckets.pop(v), key=lambda factor: factor[1].size)
            ]
            product = reduce(np.add if log_reduce else np.multiply, parts)
            if product.shape[:-1] != (shape := tuple(self.sizes[u] for u in clique)):
                product = np.broadcast_to(product, (*shape, product.shape[-1]))
            if log_reduce:
                message = log_reduce(product, axis=0)
                self.given[v] = np.exp(product - np.maximum(message, -1e300))
            else:
                message = product.sum(axis=0)
                self.given[v] = product / np.maximum(message, 5e-324)
            if clique[1:]:
                buckets[clique[1]].append((clique[1:], message))
            else:
                totals.append(message)
        return totals

    def covers(self, scope: Scope) -> bool:
        """Tell whether some variables lie in one clique, so that `marginal` can give them."""
        return set(scope) <= set(self.plan.cliques[min(scope, key=self.plan.rank.__getitem__)])

    def marginal(self, scope: Scope) -> np.ndarray:
        """Give the posterior of variables that share a factor, or were kept, for each row."""
        if not scope:
            return np.ones(1)
        cliques, beliefs = self.plan.cliques, self._beliefs
        path = [first := min(scope, key=self.plan.rank.__getitem__)]
        while path[-1] not in beliefs and (rest := cliques[path[-1]][1:]):
            path.append(rest[0])
        for v in reversed(path):  # from the last clique known, back to the one that is wanted
            if v not in beliefs:
                rest = cliques[v][1:]
                above = _project(beliefs[rest[0]], cliques[rest[0]], rest) if rest else 1
                beliefs[v] = self.given[v] * above
        return _project(beliefs[first], cliques[first], scope)

    def draw(self, n: int, rng: np.random.Generator | None) -> dict[int, np.ndarray]:
        """Draw n posterior rows of a one-row problem; without `rng`, take the likeliest levels."""
        codes: dict[int, np.ndarray] = {}
        for v, (_, *rest) in reversed(self.plan.cliques.items()):
            table = self.given[v].mean(axis=-1)
            case = np.ravel_multi_index([codes[u] for u in rest], table.shape[1:]) if rest else 0
            table = table.reshape(len(table), -1)
            if rng is None:
                codes[v] = np.atleast_1d(table[:, case].argmax(axis=0))
            else:
                codes[v] = choose(thresholds(table), rng.random(n), case)
        return codes


def _project(table: np.ndarray, scope: Scope, onto: Scope) -> np.ndarray:
    """Sum a factor over its other variables, and order its axes as `onto`."""
    kept = [scope.index(v) for v in onto]
    return np.einsum(table, list(range(table.ndim)), [*kept, len(scope)])
