"""Price the families of columns that are blocks of features, from the features' correlations.

A family's deviance is n log det of the child's block given its parents' blocks. Each block's own
correlations are the identity.
"""

import math
from typing import NamedTuple

import numpy as np

from pdgm.kernels.compiling import step
from pdgm.kernels.gaussian import FLOOR


class Blocks(NamedTuple):
    """Correlations, and room for the Cholesky factor L of one family: parents, then the child."""

    corr: np.ndarray  # [feature, feature]
    starts: np.ndarray  # [node]: where its features begin
    n: float
    price_of_term: float
    most: int  # features that a child's parents may have
    members: np.ndarray  # [i]: the family's features, in the factor's order, and then -1
    loading: np.ndarray  # [i, feature]: L⁻¹ corr[members], each feature on the orthonormal members
    inverse: np.ndarray  # [j, i]: the transpose of L⁻¹
    sums: np.ndarray  # [2, feature]: its squared loadings on the parents, and on the child
    work: np.ndarray  # room for a small matrix

    @classmethod
    def of(
        cls, corr: np.ndarray, starts: np.ndarray, n: float, price: float, most: int
    ) -> "Blocks":
        widest = int(np.diff(starts).max())
        rows = min(most + 2 * widest, len(corr)) + 1
        return cls(
            np.ascontiguousarray(corr), starts.astype(np.int64), float(n), float(price), most,
            np.full(rows, -1), np.empty((rows, len(corr))), np.empty((rows, rows)),
            np.empty((2, len(corr))), np.empty((2 * widest, 2 * widest)),
        )  # fmt: skip


def price(
    score: Blocks,
    child: int,
    parents: np.ndarray,
    toll: np.ndarray,
    item: np.ndarray,
    gain: np.ndarray,
) -> tuple[float, int]:
    """The cost is the deviance, and a price for each pair of a parent's feature and the child's."""
    starts, n = score.starts, score.n
    own = starts[child + 1] - starts[child]
    k, log_det = _factor(score, parents, child)
    unit, shrinks, count, place = score.price_of_term * own, False, 0, 0
    whole = _precision_log_det(score, 0, 0, k, own, 0)
    for parent in parents:
        size = starts[parent + 1] - starts[parent]
        lost = whole + _precision_log_det(score, place, size, k, 0, own)
        lost -= _precision_log_det(score, place, size, k, own, 0)
        item[count], gain[count] = ~parent, unit * size - n * lost
        shrinks |= gain[count] + toll[parent] > 1
        count, place = count + 1, place + size
    if not shrinks:  # a parent that can go, goes before another comes
        _sum_squares(score, k, own)
    for node in range(0 if shrinks else len(toll)):
        size, before, shared = starts[node + 1] - starts[node], 0.0, 0.0
        for f in range(starts[node], starts[node + 1]):
            before, shared = before + score.sums[0, f], shared + score.sums[1, f]
        # -log of Wilks' lambda is at most shared / (1 - before - shared).
        hopeless = n * shared < (unit * size + toll[node]) * (1 - before - shared)
        if hopeless or node == child or k + size > score.most or abs(toll[node]) == np.inf:
            continue
        for parent in parents:
            hopeless |= parent == node
        if not hopeless:
            explained = _log_det_given(score, node, k) - _log_det_given(score, node, k + own)
            item[count], gain[count] = node, n * explained - unit * size
            count += gain[count] > 0
    return n * log_det + unit * k, count


@step(fastmath=True)
def _factor(score: Blocks, parents: np.ndarray, child: int) -> tuple[int, float]:
    """Give the parents' features and the child's log det. Rows that the last family shares stay."""
    members, loading, inverse = score.members, score.loading, score.inverse
    i, k, log_det, kept = 0, 0, 0.0, True
    for turn in range(len(parents) + 1):
        node = parents[turn] if turn < len(parents) else child
        k, log_det = i, 0.0
        for f in range(score.starts[node], score.starts[node + 1]):
            kept &= members[i] == f
            if not kept:
                row, members[i] = loading[i], f
                for c in range(len(row)):
                    row[c] = score.corr[f, c]
                for m in range(i):
                    above, slope = loading[m], loading[m, f]
                    for c in range(len(row)):
                        row[c] -= slope * above[c]
                scale = 1 / math.sqrt(max(row[f], FLOOR))
                for c in range(len(row)):
                    row[c] *= scale
                for j in range(i):
                    total = 0.0
                    for m in range(j, i):
                        total += loading[m, f] * inverse[j, m]
                    inverse[j, i], inverse[i, j] = -scale * total, 0.0
                inverse[i, i] = scale
            log_det -= 2 * math.log(inverse[i, i])
            i += 1
    if not kept:
        members[i] = -1
    return k, log_det


@step(fastmath=True)
def _sum_squares(score: Blocks, k: int, own: int) -> None:
    for side in range(2):
        total = score.sums[side]
        for c in range(len(total)):
            total[c] = 0.0
        for i in range(k * side, k + own * side):
            row = score.loading[i]
            for c in range(len(total)):
                total[c] += row[c] * row[c]


@step(fastmath=True)
def _precision_log_det(score: Blocks, place: int, size: int, k: int, own: int, more: int) -> float:
    """Give log det of the family's precision on `size` features from `place`, and `own` from k.

    The family has k + own + more features.
    """
    for a in range(size + own):
        first = place + a if a < size else k + a - size
        for b in range(a + 1):
            second, total = place + b if b < size else k + b - size, 0.0
            for m in range(first, k + own + more):
                total += score.inverse[first, m] * score.inverse[second, m]
            score.work[a, b] = total
    return _log_det(score.work, size + own)


@step(fastmath=True)
def _log_det_given(score: Blocks, node: int, rows: int) -> float:
    """Give log det of a node's block given the first so many members."""
    start, work = score.starts[node], score.work
    size = score.starts[node + 1] - start
    for a in range(size):
        for b in range(a + 1):
            work[a, b] = a == b
    for m in range(rows):
        row = score.loading[m, start:]
        for a in range(size):
            for b in range(a + 1):
                work[a, b] -= row[a] * row[b]
    return _log_det(work, size)


@step(fastmath=True)
def _log_det(matrix: np.ndarray, size: int) -> float:
    """Factor the lower triangle in place."""
    log_det = 0.0
    for a in range(size):
        for b in range(a + 1):
            entry = matrix[a, b]
            for m in range(b):
                entry -= matrix[a, m] * matrix[b, m]
            matrix[a, b] = entry / matrix[b, b] if b < a else math.sqrt(max(entry, FLOOR))
        log_det += 2 * math.log(matrix[a, a])
    return log_det
