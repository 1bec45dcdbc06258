"""The best DAG of all, by dynamic programming over sets (Silander and Myllymäki 2006).

A set of nodes is a number with a bit for each, and an array over sets has one entry for each.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pdgm.errors import LimitError
from pdgm.learning.dag.knowledge import Rules
from pdgm.learning.dag.sample import Sample
from pdgm.learning.dag.scores import FLOOR, Measure, Score, covariances, entropy
from pdgm.sources.cells import Cells, group, within
from pdgm.threads import checkpoint, progress

MAX_NODES = 22
QUICK = 15  # nodes, at most
MAX_ENTRIES = 2**28


def is_quick(sample: Sample) -> bool:
    """Say whether the search takes about as long as loading the compiled one would, or less."""
    p, c = len(sample), len(sample.levels)
    if p > QUICK:
        return False
    if sample.gram is not None:
        left = sample.terms[::-1].cumsum()[::-1]
        return bool(2.0 ** np.arange(p) @ (sample.terms * left**2.0) < 4e7)
    q, cells = p - c, math.prod(sample.levels.tolist())
    rows = min(sample.n, cells * (2 * q + 1))
    reading = 2**c * (2000 + rows + (q > 0) * (q + 2) ** 2 * (500 + rows))
    solving = min(math.prod((sample.levels + 1).tolist()), 2**c * rows) * 2**q * 10 * (q > 0)
    return (c <= 4 or reading < 4e7) and solving < 4e7


def search_exactly(score: Score, rules: Rules) -> list[list[int]]:
    """Give each node's parents in a DAG of the least cost."""
    p = len(score.sample)
    if p > MAX_NODES:
        raise LimitError(
            f"Exact search takes at most {MAX_NODES} columns, not {p}. Use method='order'."
        )
    measures, nodes = _measure_all(score), range(p)
    best = [_best_within(_costs(score, rules, measures, v)) for v in progress(nodes, "Parents")]

    # least[S] is the cost of the best DAG on S: some node comes last, with parents among the rest.
    size = np.bitwise_count(np.arange(2**p))
    least, last = np.full(2**p, np.inf), np.zeros(2**p, int)
    least[0] = 0
    for sets in (np.flatnonzero(size == k) for k in nodes):
        for v in nodes:
            checkpoint()
            later: Any = [] if rules.tier is None else np.flatnonzero(rules.tier > rules.tier[v])
            rest = sets[sets & sum(1 << int(u) for u in (v, *later)) == 0]
            cost = least[rest] + best[v][_squeeze(rest, v)]
            better = cost < least[rest | 1 << v] - score.tie
            grown = rest[better] | 1 << v
            least[grown], last[grown] = cost[better], v

    parents: list[list[int]] = [[] for _ in nodes]
    left = 2**p - 1
    while left:
        v = int(last[left])
        among = left = left ^ 1 << v
        limit = best[v][_squeeze(left, v)] + score.tie
        for u in nodes:  # whoever can be spared is no parent
            if best[v][_squeeze(among & ~(1 << u), v)] <= limit:
                among &= ~(1 << u)
            else:
                parents[v].append(u)
    return parents


def _squeeze(sets: np.ndarray | int, v: int) -> np.ndarray | int:
    """Number the sets without v among themselves."""
    return sets >> (v + 1) << v | sets & (2**v - 1)


def _over_sets(values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """Give the sum, or the product, of the members' values for every set."""
    totals = np.full(1, combine.identity, float)
    for value in values:
        totals = np.concatenate([totals, combine(totals, value)])
    return totals


def _costs(score: Score, rules: Rules, measures: Measure, child: int) -> np.ndarray:
    """Give the child's cost under every set of parents, and inf where the rules are broken."""
    parents, family = (
        Measure(*(m.reshape(-1, 2, 2**child)[:, has] for m in measures)) for has in (0, 1)
    )
    costs, toll = score.cost(child, family, parents).ravel(), np.delete(rules.toll[child], child)
    if toll.any() or rules.most < len(toll):
        required = toll == -np.inf
        costs += _over_sets(toll.clip(0))
        costs[_over_sets(required) < required.sum()] = np.inf
        costs[np.bitwise_count(np.arange(len(costs))) > rules.most] = np.inf
    return costs


def _best_within(costs: np.ndarray) -> np.ndarray:
    """Replace each set's cost by the least among its subsets."""
    for bit in range(len(costs).bit_length() - 1):
        halves = costs.reshape(-1, 2, 2**bit)
        np.minimum(halves[:, 1], halves[:, 0], out=halves[:, 1])
    return costs


def _measure_all(score: Score) -> Measure:
    sample = score.sample
    if sample.gram is not None:
        pooled = sample.n * _log_dets(sample.gram.corr[None], sample.terms.tolist())[0]
        return Measure(0 * pooled, pooled, 0 * pooled, 0 * pooled + 1, _over_sets(sample.terms))
    c, q = len(sample.levels), sample.values.shape[1]
    counts, pooled, separate = np.zeros((3, 2**q, 2**c))
    for categorical, cells in progress(_all_cells(score), "Tables", 2**c):
        counts[:, categorical] = entropy(cells.count)
        if q:
            matrices = covariances(cells)
            pooled[:, categorical] = sample.n * _log_dets(matrices[-1:], [1] * q)[0]
            for start in range(0, len(cells.count) * (c > 0), step := 2**22 // 2**q):
                log_dets = _log_dets(matrices[:-1][start : start + step], [1] * q)
                separate[:, categorical] += cells.count[start : start + step] @ log_dets
    levels = _over_sets(np.append(sample.levels, np.ones(q)), np.multiply)
    numeric = _over_sets(np.arange(c + q) >= c)
    return Measure(counts.ravel(), pooled.ravel(), separate.ravel(), levels, numeric)


def _all_cells(score: Score) -> Iterator[tuple[int, Cells]]:
    """Summarise the numeric nodes within each set of categorical ones that a family may hold."""
    sample = score.sample
    levels, codes, weights = sample.levels.tolist(), sample.codes, sample.weights
    if len(levels) == len(sample):
        cell, keys = group(list(codes), levels, len(weights))
        codes, weights = np.ascontiguousarray(keys.T), np.bincount(cell, weights)
    stack = [(0, 1, np.zeros(len(weights), np.intp))]
    while stack:
        members, size, place = stack.pop()
        if members:
            v = members.bit_length() - 1
            place = place * levels[v] + codes[v]
        count = np.bincount(place, weights)
        if len(levels) == len(sample):
            summary = count[count > 0], np.empty((0, 0)), np.empty((0, 0, 0))
        else:
            cell = np.cumsum(count > 0)[place] - 1
            summary = within(
                cell, int(np.count_nonzero(count)), sample.values.T.copy(), sample.counts
            )
        yield members, Cells((), np.empty((0, 0)), *summary)
        for v in range(members.bit_length(), len(levels)):
            if size * levels[v] <= score.most_cells or not members:
                stack.append((members | 1 << v, size * levels[v], place))


def _log_dets(matrices: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Give the log determinant of every set of blocks, for each of a stack of matrices.

    Each step takes the first block out, once by dropping it and once by conditioning on it.
    """
    rest = matrices.transpose(1, 2, 0)[:, :, None]  # [row, column, set, matrix]
    log_dets = np.zeros((1, len(matrices)))
    for size in sizes:
        if 2 * rest.size > MAX_ENTRIES:
            raise LimitError(
                "The columns have too many features for exact search. Use method='order'."
            )
        given, added = rest, log_dets
        for _ in range(size):
            pivot, column = np.maximum(given[0, 0], FLOOR), given[1:, 0]
            given, added = given[1:, 1:] - column[:, None] * (column / pivot), added + np.log(pivot)
        log_dets = np.concatenate([log_dets, added])
        rest = np.concatenate([rest[size:, size:], given], axis=2)
    return log_dets.T
