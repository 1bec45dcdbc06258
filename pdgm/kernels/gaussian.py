"""Price the families of numeric columns from their correlations, all candidates at once."""

import math
from typing import NamedTuple

import numpy as np

from pdgm.kernels.compiling import step

FLOOR = 1e-10  # a share of variance below this is rounding


class Gaussian(NamedTuple):
    """Correlations, and the Cholesky factor L of the parents that were priced last."""

    corr: np.ndarray
    n: float
    price_of_term: float
    held: np.ndarray  # those parents, in the factor's order, and then -1
    loading: np.ndarray  # [i, node]: L⁻¹ corr[held], each node on the orthonormal parents
    inverse: np.ndarray  # L⁻¹
    variance: np.ndarray  # [i, node]: its variance given the first i parents
    residual: np.ndarray  # [node]: its covariance with the child given the parents
    wanted: np.ndarray  # [node]: scratch marks, all false between calls

    @classmethod
    def of(cls, corr: np.ndarray, n: float, price_of_term: float, most: int) -> "Gaussian":
        p, rows = len(corr), most + 1
        variance = np.empty((rows, p))
        variance[0] = 1.0
        return cls(
            np.ascontiguousarray(corr), float(n), float(price_of_term), np.full(rows, -1),
            np.empty((rows, p)), np.zeros((rows, rows)), variance, np.empty(p), np.zeros(p, bool),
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
    held, loading, inverse, wanted = score.held, score.loading, score.inverse, score.wanted
    p, k = len(wanted), len(parents)
    for parent in parents:
        wanted[parent] = True
    kept = 0
    while held[kept] >= 0 and wanted[held[kept]]:
        wanted[held[kept]] = False
        kept += 1
    for parent in parents:
        if wanted[parent]:
            wanted[parent], held[kept] = False, parent
            _extend(score.corr, loading, inverse, score.variance, parent, kept)
            kept += 1
    held[k] = -1

    residual, variance = score.residual, score.variance[k]
    _project(score.corr, loading, child, k, residual)
    left = max(variance[child], FLOOR)
    for j in range(k):
        slope = spread = 0.0
        for i in range(j, k):
            slope += inverse[i, j] * loading[i, child]
            spread += inverse[i, j] ** 2
        item[j] = ~held[j]
        gain[j] = score.price_of_term - score.n * math.log1p(slope**2 / spread / left)
    count, needed = k, -math.expm1(-score.price_of_term / score.n) * left
    for node in range(p):
        if residual[node] ** 2 <= needed * variance[node]:
            continue
        if variance[node] > FLOOR and node != child and abs(toll[node]) < np.inf:
            after = max(left - residual[node] ** 2 / variance[node], FLOOR)
            item[count] = node
            gain[count] = score.n * math.log(left / after) - score.price_of_term
            count += 1
    return score.n * math.log(left) + score.price_of_term * k, count


@step(fastmath=True)
def _project(corr: np.ndarray, loading: np.ndarray, node: int, k: int, out: np.ndarray) -> None:
    """Write every node's covariance with `node`, given the first k parents."""
    for c in range(len(out)):
        out[c] = corr[node, c]
    for i in range(0, k - 3, 4):  # four rows at a time spare three loads and stores of `out`
        a, b, c, d = loading[i], loading[i + 1], loading[i + 2], loading[i + 3]
        wa, wb, wc, wd = a[node], b[node], c[node], d[node]
        for j in range(len(out)):
            out[j] -= wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(k - k % 4, k):
        a = loading[i]
        wa = a[node]
        for j in range(len(out)):
            out[j] -= wa * a[j]


@step(fastmath=True, inline="always")
def _extend(
    corr: np.ndarray,
    loading: np.ndarray,
    inverse: np.ndarray,
    variance: np.ndarray,
    node: int,
    k: int,
) -> None:
    """Add row k to the factor. A parent that the others determine adds nothing."""
    row, before, after = loading[k], variance[k], variance[k + 1]
    _project(corr, loading, node, k, row)
    scale = 1 / math.sqrt(before[node]) if before[node] > FLOOR else FLOOR
    for c in range(len(row)):
        row[c] *= scale
        after[c] = before[c] - row[c] ** 2
    for j in range(k):
        total = 0.0
        for i in range(j, k):
            total += loading[i, node] * inverse[i, j]
        inverse[k, j] = -scale * total
    inverse[k, k] = scale
