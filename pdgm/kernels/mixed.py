"""Price the families of a table with both categorical and numeric columns.

The formulas are those of `pdgm.learning.dag.scores`. The rows are read once for each set of
categorical columns: its cells' scatter matrices then serve every set of numeric ones.
"""

import math
from typing import NamedTuple

import numpy as np

from pdgm.kernels.compiling import step
from pdgm.kernels.counting import CLEARLY, place_rows, tokens
from pdgm.kernels.gaussian import FLOOR


class Mixed(NamedTuple):
    """Rows whose categorical columns come first, and what has been worked out from them."""

    levels: np.ndarray  # [categorical column]
    codes: np.ndarray  # [categorical column, row]
    values: np.ndarray  # [row, 1 + numeric column]: a 1 and then the numbers
    weights: np.ndarray  # [row]
    index: np.ndarray  # [row]: its place in a table
    number: np.ndarray  # [place]: the number of an observed cell; -1 between calls
    store: np.ndarray  # for each set of categorical columns, the moments of its cells and their sum
    token: np.ndarray  # [column]
    stored: np.ndarray  # [slot, 3]: a set's key, its start in `store`, and its cells
    used: np.ndarray  # [1]: how much of `store` is taken
    keys: np.ndarray  # the sets of any columns measured lately
    measures: np.ndarray  # [slot, 3]: their `counts`, `pooled` and `separate`
    members: np.ndarray  # [3, column]: a family, and the categorical and numeric part of a set
    matrix: np.ndarray  # room for one Cholesky factor
    price_of_term: float
    most_terms: float
    most_cells: float

    @classmethod
    def of(
        cls,
        levels: np.ndarray,
        codes: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        price_of_term: float,
        most_terms: float,
        most_cells: float,
    ) -> "Mixed":
        (rows, q), p = values.shape, len(levels) + values.shape[1]
        slots, cells = 2 ** min(21, (400 * p * p).bit_length()), int(max(most_cells, *levels))
        return cls(
            levels, codes, np.ascontiguousarray(np.column_stack([np.ones(rows), values])), weights,
            np.empty(rows, np.int32), np.full(cells, -1, np.int32),
            np.empty(max(2**24, 2 * (min(cells, rows) + 1) * (q + 1) ** 2)), tokens(p),
            np.zeros((min(slots, 2**16), 3), np.int64), np.zeros(1, np.int64),
            np.zeros(slots, np.int64), np.zeros((slots, 3)), np.empty((3, p + 1), np.int64),
            np.empty((q, q)), float(price_of_term), float(most_terms), float(most_cells),
        )  # fmt: skip


@step(fastmath=True)
def _summarise(data: Mixed, columns: np.ndarray, slot: int) -> None:
    """Store a square for each observed cell, and one for their sum.

    Entry [0, 0] is the count, and [1:, 1:] has the scatter in its upper triangle.
    """
    index, number, store, side = data.index, data.number, data.store, data.values.shape[1]
    place_rows(data.levels, data.codes, columns, index)
    cells, area = 0, side * side
    for place in index:
        if number[place] < 0:
            number[place] = cells
            cells += 1
    if data.used[0] + (cells + 1) * area > len(store):
        data.used[0] = 0
        for i in range(len(data.stored)):
            data.stored[i, 0] = 0
    start = data.used[0]
    data.used[0] += (cells + 1) * area
    data.stored[slot, 1], data.stored[slot, 2] = start, cells
    for i in range(start, data.used[0]):
        store[i] = 0.0
    for row in range(len(index)):
        x, square = data.values[row], store[start + number[index[row]] * area :]
        for a in range(side):
            weighted, corner = data.weights[row] * x[a], np.uint64(a * side)
            for b in range(np.uint64(a), np.uint64(side)):
                square[corner + b] += weighted * x[b]
    for place in index:
        number[place] = -1
    total = store[start + cells * area :]
    for cell in range(cells):
        square = store[start + cell * area :]
        total[0] += square[0]
        for a in range(1, side):
            for b in range(a, side):
                square[a * side + b] -= square[a] * square[b] / square[0]
                total[a * side + b] += square[a * side + b]


@step(fastmath={"contract", "reassoc"})
def _measure(
    data: Mixed, members: np.ndarray, skip: int, apart: bool
) -> tuple[float, float, float]:
    """Give `counts`, `pooled` and `separate` of a set of columns, without the member `skip`.

    The last takes by far the longest, and is NaN unless `apart` asks for it.
    """
    c, side, matrix = len(data.levels), data.values.shape[1], data.matrix
    categorical, numeric = data.members[1], data.members[2]
    d = k = 0
    key = whole = 1
    for column in members:
        if column == skip:
            continue
        whole ^= data.token[column]
        if column < c:
            categorical[d], key, d = column, key ^ data.token[column], d + 1
        else:
            numeric[k], k = column - c + 1, k + 1
    known = data.measures[whole & (len(data.keys) - 1)]
    if data.keys[whole & (len(data.keys) - 1)] == whole and not (apart and math.isnan(known[2])):
        return known[0], known[1], known[2]
    slot = key & (len(data.stored) - 1)
    if data.stored[slot, 0] != key:
        _summarise(data, categorical[:d], slot)
        data.stored[slot, 0] = key

    start, cells = data.stored[slot, 1], data.stored[slot, 2]
    total = data.store[start + cells * side * side :]
    counts, pooled, separate = 0.0, 0.0, 0.0 if apart else np.nan
    for cell in range(cells + 1):
        square = data.store[start + cell * side * side :]
        n, log_det, det = square[0], 0.0, 1.0
        own, shared = 1 / (n + 1), 1 / (n + 1) / total[0]
        for i in range(k if apart or cell == cells else 0):  # L D L', with D on the diagonal
            for j in range(i + 1):
                at = min(numeric[i], numeric[j]) * side + max(numeric[i], numeric[j])
                entry = square[at] * own + total[at] * shared
                for m in range(j):
                    entry -= matrix[i, m] * matrix[m, j]
                matrix[j, i] = entry if j < i else entry + FLOOR
                if j < i:
                    matrix[i, j] = entry / matrix[j, j]
            det *= max(matrix[i, i], FLOOR)
            if det < 1e-200:
                log_det, det = log_det + math.log(det), 1.0
        log_det += math.log(det)
        if cell < cells:
            counts -= 2 * n * math.log(n / total[0])
            separate += n * log_det
        else:
            pooled = n * log_det
    data.keys[whole & (len(data.keys) - 1)] = whole
    known[0], known[1], known[2] = counts, pooled, separate
    return counts, pooled, separate


@step(inline="always")
def _cost(data: Mixed, members: np.ndarray, skip: int) -> float:
    """Give the cost of a family whose child is its first member, without the parent `skip`."""
    child, c, cells, k, parents = members[0], len(data.levels), 1.0, 0, members[1:]
    for parent in parents:
        if parent != skip:
            cells, k = (cells * data.levels[parent], k) if parent < c else (cells, k + 1)
    own = data.levels[child] if child < c else 1
    terms = (own - 1) * cells * (k + 1) if child < c else cells + k + 1
    if cells + k > 1 and (terms > data.most_terms or cells * own > data.most_cells):
        return np.inf
    apart = child >= c and cells > 1 and cells * (k + 2) <= data.most_terms
    counts, pooled, separate = _measure(data, members, skip, apart)
    counts_, pooled_, separate_ = _measure(data, parents, skip, apart)
    deviance = counts - counts_ + pooled - pooled_
    cost = (max(deviance, 0.0) if child < c else deviance) + data.price_of_term * terms
    if apart:
        cost = min(cost, separate - separate_ + data.price_of_term * cells * (k + 2))
    return cost


def price(
    score: Mixed,
    child: int,
    parents: np.ndarray,
    toll: np.ndarray,
    item: np.ndarray,
    gain: np.ndarray,
) -> tuple[float, int]:
    """Price the family itself, then without each parent, and then with each other node."""
    members, k, cost, count = score.members[0], len(parents), 0.0, 0
    members[0], shrinks = child, False
    for i in range(k):
        members[i + 1] = parents[i]
    for turn in range(-k - 1, len(toll)):
        adds = turn >= 0
        node = turn if adds else parents[turn + k] if turn >= -k else -1
        if adds:
            out = shrinks or node == child or abs(toll[node]) == np.inf
            for parent in parents:
                out |= parent == node
            if out:
                continue
        members[k + 1] = node
        other = _cost(score, members[: k + 1 + adds], -1 if adds else node)
        if node < 0:
            cost = other
        elif other < cost or not adds:
            item[count], gain[count] = node if adds else ~node, cost - other
            shrinks |= not adds and gain[count] + toll[node] > CLEARLY
            count += 1
    return cost, count
