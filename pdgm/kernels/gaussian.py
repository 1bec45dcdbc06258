"""Price the families of numeric columns from their correlations, all candidates at once."""

import math
from typing import NamedTuple

import numpy as np

from pdgm.kernels.compiling import step

FLOOR = 1e-10  # a share of variance below this is rounding
MOST_DROPS = 3  # parents that are rotated out of a factor; past them it is built afresh
SLOT_VALUES = 2**12  # in one row of all slots' factors, which should stay in the processor's cache


class Gaussian(NamedTuple):
    """Correlations, and in each child's slot the Cholesky factor L of the parents priced last."""

    corr: np.ndarray
    n: float
    price_of_term: float
    held: np.ndarray  # [slot, i]: those parents, in the factor's order, and then -1
    loading: np.ndarray  # [i, slot, node]: L⁻¹ corr[held], each node on the orthonormal parents
    inverse: np.ndarray  # [i, slot, j]: L⁻¹
    variance: np.ndarray  # [i, slot, node]: its variance given the first i parents
    residual: np.ndarray  # [node]: its covariance with the child given the parents
    wanted: np.ndarray  # [node]: scratch marks, all false between calls

    @classmethod
    def of(cls, corr: np.ndarray, n: float, price_of_term: float, most: int) -> "Gaussian":
        p, rows = len(corr), most + 1
        slots = max(min(p, SLOT_VALUES // p), 1)
        variance = np.empty((rows, slots, p))
        variance[0] = 1.0
        return cls(
            np.ascontiguousarray(corr), float(n), float(price_of_term), np.full((slots, rows), -1),
            np.empty_like(variance), np.empty((rows, slots, rows)), variance, np.empty(p),
            np.zeros(p, bool),
        )  # fmt: skip


def price(
    score: Gaussian,
    child: int,
    parents: np.ndarray,
    toll: np.ndarray,
    item: np.ndarray,
    gain: np.ndarray,
) -> tuple[float, int]:
    """The cost is n log(residual variance), and a price for each parent."""
    slot, p, k = np.uint64(child % len(score.held)), len(toll), len(parents)
    held, loading, inverse = score.held[slot], score.loading, score.inverse
    _refactor(score, slot, parents)
    residual, variance = score.residual, score.variance[k, slot]
    _project(score.corr, loading, slot, child, k, residual)
    left = max(variance[child], FLOOR)
    for j in range(np.uint64(k)):
        slope = spread = 0.0
        for i in range(j, np.uint64(k)):
            slope += inverse[i, slot, j] * loading[i, slot, np.uint64(child)]
            spread += inverse[i, slot, j] ** 2
        item[j], gain[j], lost = ~held[j], -np.inf, slope**2 / spread / left
        if score.n * lost < (score.price_of_term + toll[held[j]]) * (1 + lost):  # spares most logs
            gain[j] = score.price_of_term - score.n * math.log1p(lost)
    count, needed = k, -math.expm1(-score.price_of_term / score.n) * left
    residual[child] = 0.0
    for node in range(p):  # without a branch, which the processor would often mispredict
        item[np.uint64(count)] = node
        count += (residual[node] ** 2 > needed * variance[node]) & (variance[node] > FLOOR)
    for i in range(np.uint64(k), np.uint64(count)):
        new = np.uint32(item[i])
        gain[i] = left / max(left - residual[new] ** 2 / variance[new], FLOOR)
    for i in range(np.uint64(k), np.uint64(count)):
        gain[i] = score.n * math.log(gain[i]) - score.price_of_term
    return score.n * math.log(left) + score.price_of_term * k, count


@step(inline="always")
def _refactor(score: Gaussian, slot: int, parents: np.ndarray) -> None:
    """Make a slot's factor that of these parents, keeping as much of it as pays."""
    held, wanted = score.held[slot], score.wanted
    for parent in parents:
        wanted[parent] = True
    size = spare = 0
    while held[size] >= 0 and spare + (not wanted[held[size]]) <= MOST_DROPS:
        if score.variance[size, slot, held[size]] <= FLOOR:
            break
        spare += not wanted[held[size]]
        size += 1
    for j in range(size - 1, -1, -1):
        if wanted[held[j]]:
            wanted[held[j]] = False
        else:
            size -= 1
            _drop(score, slot, j, size)
    for parent in parents:
        if wanted[parent]:
            wanted[parent], held[size] = False, parent
            _extend(score, slot, parent, size)
            size += 1
    held[size] = -1


@step(fastmath=True)
def _project(
    corr: np.ndarray, loading: np.ndarray, slot: int, node: int, k: int, out: np.ndarray
) -> None:
    """Write every node's covariance with `node`, given the first k parents."""
    for c in range(len(out)):
        out[c] = corr[node, c]
    for i in range(0, k - 3, 4):  # four rows at a time spare three loads and stores of `out`
        a, b = loading[i, slot], loading[i + 1, slot]
        c, d = loading[i + 2, slot], loading[i + 3, slot]
        wa, wb, wc, wd = a[node], b[node], c[node], d[node]
        for j in range(len(out)):
            out[j] -= wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(k - k % 4, k):
        a = loading[i, slot]
        wa = a[node]
        for j in range(len(out)):
            out[j] -= wa * a[j]


@step(fastmath=True)
def _extend(score: Gaussian, slot: int, node: int, k: int) -> None:
    """Add row k to the factor. A parent that the others determine adds nothing."""
    loading, inverse = score.loading, score.inverse
    row, before, after = loading[k, slot], score.variance[k, slot], score.variance[k + 1, slot]
    _project(score.corr, loading, slot, node, k, row)
    scale = 1 / math.sqrt(before[node]) if before[node] > FLOOR else FLOOR
    for c in range(len(row)):
        row[c] *= scale
        after[c] = before[c] - row[c] ** 2
    for j in range(np.uint64(k)):
        total = 0.0
        for i in range(j, np.uint64(k)):
            total += loading[i, slot, np.uint64(node)] * inverse[i, slot, j]
        inverse[k, slot, j] = -scale * total
    inverse[k, slot, k] = scale


@step(fastmath=True)
def _drop(score: Gaussian, slot: int, j: int, last: int) -> None:
    """Take parent j out of the factor: Givens rotations carry it to the last row."""
    held = score.held[slot]
    for i in range(j, last):
        node = held[i] = held[i + 1]
        upper, lower = score.loading[i, slot], score.loading[i + 1, slot]
        before, after = score.variance[i, slot], score.variance[i + 1, slot]
        scale = 1 / math.sqrt(upper[node] ** 2 + lower[node] ** 2)
        cos, sin = upper[node] * scale, lower[node] * scale
        for c in range(len(upper)):
            a, b = upper[c], lower[c]
            upper[c], lower[c] = cos * a + sin * b, cos * b - sin * a
        for c in range(len(upper)):
            after[c] = before[c] - upper[c] ** 2
        upper, lower = score.inverse[i, slot], score.inverse[i + 1, slot]
        for c in range(np.uint64(i)):
            a, b = upper[c], lower[c + np.uint64(c >= j)]
            upper[c], lower[c] = cos * a + sin * b, cos * b - sin * a
        upper[i], lower[i] = sin * lower[i + 1], cos * lower[i + 1]
