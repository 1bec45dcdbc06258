"""Search over node orders, with restarts (after Andrews et al. 2023 and Wienöbst et al. 2025)."""

import math
import time
from graphlib import TopologicalSorter
from itertools import count
from typing import Any

import numpy as np

from pdgm.learning.dag.knowledge import Rules
from pdgm.learning.dag.sample import Parents
from pdgm.learning.dag.scores import FLOOR, Score
from pdgm.threads import checkpoint, progress

BARRIER = 20  # arrows' worth of cost that a slide may climb
TABLE_BARRIER = 5  # the same with categorical nodes, where each step of a slide reads the rows
TABLE_TERMS = 8  # parameters that an arrow into a table brings, even among binary nodes
MEMO_BYTES = 2**28
MAX_PARENTS = 200
MAX_FEATURES = 500  # of one node's parents
PAUSE_SECONDS = 0.05  # the kernel returns this often, so that Ctrl-C is heard


def search_orders(
    score: Score,
    rules: Rules,
    restarts: int,
    rng: np.random.Generator,
    start: Parents = (),
) -> list[list[int]]:
    """Climb to a local optimum; then again from the best order so far, after ln p random swaps.

    `start` may hold each node's parents in a DAG to begin from.
    """
    search, p = _Search(score, rules, restarts), len(score.sample)
    least = search.climb(_order_of(start) if any(start) else _first_order(score))
    search.keep()
    for _ in progress(range(restarts), "Restarts"):
        order = search.restore()
        for i, j in rng.integers(p, size=(max(round(math.log(p)), 1), 2)).tolist():
            order[i], order[j] = order[j], order[i]
        if (cost := search.climb(order)) < least + score.tie:
            least = min(least, cost)
            search.keep()
    search.restore()
    return search.parents()


class _Search:
    """The compiled search with its state: row 0 is the order at hand, and row 1 the best so far."""

    def __init__(self, score: Score, rules: Rules, restarts: int) -> None:
        from pdgm.kernels import blocks, gaussian, orders

        sample, p = score.sample, len(score.sample)
        most = int(
            max(
                min(rules.most, MAX_PARENTS, score.most_terms - 2),
                (rules.toll == -np.inf).sum(1).max(),
            )
        )
        gram, prices = sample.gram, (sample.n, score.price_of_term)
        if gram is None:
            self.kernel = score.compiled
        elif len(gram.corr) == p:
            self.kernel = gaussian.Gaussian.of(gram.corr, *prices, most)
        else:
            required = ((rules.toll == -np.inf) @ gram.sizes).max()
            features = int(max(min(score.most_terms - 2, MAX_FEATURES), required))
            self.kernel = blocks.Blocks.of(gram.corr, gram.starts, *prices, features)
        size = max(min(100 * p * (6 + min(restarts, 20)), MEMO_BYTES // (p // 8 + 600)), 64 * p)
        tier = np.full(p, np.nan) if rules.tier is None else rules.tier
        self.memo = orders.Memo.empty(rules.toll, tier, most, score.tie, 2 ** size.bit_length())
        self.orders, self.families = np.zeros((2, 2, p), np.int64)
        arrows, width = BARRIER, 1.0
        if gram is None or len(gram.corr) > p:
            arrows, width = TABLE_BARRIER, max(float(np.median(sample.terms)) ** 2, TABLE_TERMS)
        self.barrier = arrows * (score.price_of_term * width + score.prior)
        self.allowance = 4

    def parents(self) -> list[list[int]]:
        return [sorted(self.memo.parents(family)) for family in self.families[0].tolist()]

    def keep(self) -> None:
        self.orders[1], self.families[1] = self.orders[0], self.families[0]

    def restore(self) -> np.ndarray:
        self.families[0] = self.families[1]
        return self.orders[1].copy()

    def climb(self, order: np.ndarray) -> float:
        """Slide every node until that gains nothing; and give the cost."""
        self.orders[0] = _lawful(order, self.memo)
        before, cost = np.inf, self._sweep(order[:0])
        while cost < before - self.memo.tie:
            before, cost = cost, self._sweep(self.orders[0].copy())
        return cost

    def _sweep(self, nodes: np.ndarray) -> float:
        from pdgm.kernels.orders import ALLOWANCE, sweep

        memo, order, family = self.memo, self.orders[0], self.families[0]
        place, trial, turn = np.argsort(order), np.empty_like(order), 0
        for _ in progress(count(), "Steps of the search"):
            memo.used[ALLOWANCE], started = self.allowance, time.perf_counter()
            turn = sweep(memo, self.kernel, order, place, family, nodes, self.barrier, trial, turn)
            if turn < 0:
                break
            if not memo.used[ALLOWANCE]:
                wanted = self.allowance * PAUSE_SECONDS / (time.perf_counter() - started + 1e-9)
                self.allowance = int(max(min(wanted, 8 * self.allowance), 1))
            else:
                self.families[:] = memo.clear(self.families.ravel()).reshape(2, -1)
        return float(memo.cost[family].sum())


def _order_of(parents: Parents) -> np.ndarray:
    return np.array([*TopologicalSorter(dict(enumerate(parents))).static_order()])


def _first_order(score: Score) -> np.ndarray:
    """Put next the numeric node that those before it explain best; categorical nodes go first."""
    sample, c = score.sample, len(score.sample.levels)
    nodes = np.arange(len(sample))
    if sample.gram is None:
        corr = (sample.values.T * sample.weights) @ sample.values / sample.n
    else:
        nodes = np.argsort(sample.gram.lines, kind="stable")
        c = int(np.count_nonzero(~sample.gram.lines))
        corr = sample.gram.corr[np.ix_(*[sample.gram.starts[nodes[c:]]] * 2)]
    q, order = len(corr), list(range(c))
    left, factor = np.ones(q), np.zeros((q, q))
    v = int(np.abs(corr - np.eye(q)).max(axis=1).round(9).argmax()) if q else 0
    for i in range(q):
        checkpoint()
        order.append(c + v)
        if left[v] > FLOOR:
            factor[i] = (corr[v] - factor[:i, v] @ factor[:i]) / math.sqrt(left[v])
            left -= factor[i] ** 2
        left[v] = np.inf
        v = int((left < left.min() + 1e-9).argmax())
    return nodes[order]


def _lawful(order: np.ndarray, memo: Any) -> Any:
    """Sort the nodes that have tiers, and hold each back until its required parents have come."""
    order, tiered = order.copy(), ~np.isnan(memo.tier[order])
    order[tiered] = order[tiered][np.argsort(memo.tier[order[tiered]], kind="stable")]
    if memo.needs.shape[1] == 1:
        return order
    follows = (memo.toll[order] == -np.inf) | (memo.tier[order, None] > memo.tier)
    waiting, done = follows.sum(axis=1), []
    for _ in order:
        place = int(np.argmax(waiting == 0))
        done.append(order[place])
        waiting -= follows[:, order[place]]
        waiting[place] = -1
    return done
