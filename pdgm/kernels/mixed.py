"""Price the families of a table with both categorical and numeric columns.

The formulas are those of `pdgm.learning.dag.scores`. A set of categorical columns is first
summarised on just the numeric columns at hand. Once that has cost as much as summarising all of
them would, this is done and stored, and the set never needs the rows again. One factor for
each of its cells then prices all of a numeric child's moves among the numeric columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from pdgm.kernels.compiling import instruction, step
from pdgm.kernels.counting import CLEARLY, place_rows, tokens
from pdgm.kernels.gaussian import FLOOR

LANES = 8  # numbers that are added at once; a row of values is padded to a multiple of it
KEY, START, CELLS, RENT = range(4)
TAKEN, PICKED, WIDTH = range(3)


class Mixed(NamedTuple):
    """Rows whose categorical columns come first, and what has been worked out from them."""

    levels: np.ndarray  # [categorical column]
    codes: np.ndarray  # [categorical column, row]
    values: np.ndarray  # row after row: a 1, the numbers, and the padding
    picked: np.ndarray  # the same for some of the numbers
    position: np.ndarray  # [1 + numeric column]: its place in a row of `picked`, or 0
    weights: np.ndarray  # [row]
    tails: np.ndarray  # [column]: how many times the further terms of separate regressions count
    place: np.ndarray  # [row]: its place in a table
    number: np.ndarray  # [place]: the number of an observed cell; -1 between calls
    store: np.ndarray  # for each set of categorical columns, the moments of its cells and their sum
    token: np.ndarray  # [column]
    stored: np.ndarray  # [slot]: a set's KEY, START in `store`, CELLS and RENT; last, on `picked`
    used: np.ndarray  # how much of `store` is TAKEN, the columns PICKED, and their padded WIDTH
    keys: np.ndarray  # the sets of any columns measured lately
    measures: np.ndarray  # [slot, 3]: their `counts`, `pooled` and `separate`
    members: np.ndarray  # [3, column]: a family, and the categorical and numeric part of a set
    matrix: np.ndarray  # room for one Cholesky factor
    residual: (
        np.ndarray
    )  # [i, move]: covariances with member i, given those before; last, variances
    moved: np.ndarray  # [2, move]: a family's pooled and separate deviance after the move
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
        tails: np.ndarray,
        price_of_term: float,
        most_terms: float,
        most_cells: float,
    ) -> "Mixed":
        (rows, q), p = values.shape, len(levels) + values.shape[1]
        slots, cells = 2 ** min(21, (400 * p * p).bit_length()), int(max(most_cells, *levels))
        padded = np.zeros((rows, q // LANES * LANES + LANES))
        padded[:, 0], padded[:, 1 : q + 1] = 1, values
        room = max(2**24, 2 * (min(cells, rows) + 1) * (q + 1) * padded.shape[1])
        return cls(
            levels, codes, padded.ravel(), np.zeros(padded.size), np.zeros(q + 1, np.int64),
            weights, tails, np.empty(rows, np.int32), np.full(cells, -1, np.int32), np.empty(room),
            tokens(p), np.zeros((min(slots, 2**16) + 1, 4), np.int64), np.zeros(3, np.int64),
            np.zeros(slots, np.int64), np.zeros((slots, 3)), np.empty((3, p + 1), np.int64),
            np.empty((q, q)), np.empty((q + 1, 2 * q + 2)), np.empty((2, 2 * q + 2)),
            float(price_of_term), float(most_terms), float(most_cells),
        )  # fmt: skip


@instruction
def _add_lanes(typing: Any, sums: Any, at: Any, weight: Any, values: Any, start: Any) -> Any:
    """Do sums[at:][:LANES] += weight * values[start:][:LANES]. LLVM leaves so short a loop slow."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        arrays = (context.make_array(signature.args[k])(context, builder, given[k]) for k in (0, 3))
        target, source = (
            builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())
            for array, offset in zip(arrays, given[1::3])
        )
        factor = vector(None)
        for lane in range(LANES):
            factor = builder.insert_element(factor, given[2], ir.IntType(32)(lane))
        term = builder.fmul(factor, builder.load(source, align=8))
        builder.store(builder.fadd(builder.load(target, align=8), term), target, align=8)

    return types.void(sums, types.int64, types.float64, values, types.int64), build


@step
def _pick(data: Mixed, numeric: np.ndarray) -> None:
    """Copy some numeric columns to `picked`, unless they are there."""
    position, rows, there = data.position, len(data.place), data.used[PICKED] > 0
    for column in numeric:
        there &= position[column] > 0
    if there:
        return
    for column in range(len(position)):
        position[column] = 0
    width, stride = len(numeric) // LANES * LANES + LANES, len(data.values) // rows
    data.used[PICKED], data.used[WIDTH], data.stored[-1, KEY] = len(numeric) + 1, width, 0
    for i in range(len(numeric)):
        position[numeric[i]] = i + 1
    for row in range(rows):
        to, start = row * width, row * stride
        data.picked[np.uint64(to)] = 1.0
        for i in range(len(numeric)):
            data.picked[np.uint64(to + i + 1)] = data.values[np.uint64(start + numeric[i])]


@step
def _summarise(
    data: Mixed, columns: np.ndarray, values: np.ndarray, side: int, width: int, slot: int
) -> None:
    """Write a square of `side` padded rows for each observed cell, and one for their sum.

    Entry [0, 0] is the count, and [1:, 1:] has the scatter in its upper triangle.
    """
    index, number, store = data.place, data.number, data.store
    place_rows(data.levels, data.codes, columns, index)
    cells, area = 0, side * width
    for place in index:
        if number[np.uint32(place)] < 0:
            number[np.uint32(place)] = cells
            cells += 1
    if data.used[TAKEN] + (cells + 1) * area > len(store):
        data.used[TAKEN] = 0
        for i in range(len(data.stored)):
            data.stored[i, CELLS] = data.stored[i, RENT] = 0
    start = data.used[TAKEN]
    total = start + cells * area
    data.stored[slot, START], data.stored[slot, CELLS] = start, cells
    for i in range(np.uint64(start), np.uint64(total + area)):
        store[i] = 0.0
    for row in range(len(index)):
        square, x = start + number[np.uint32(index[row])] * area, row * width
        weight = data.weights[row]
        for b in range(0, width, LANES):
            for a in range(min(b + LANES, side)):
                scale = weight * values[np.uint64(x + a)]
                _add_lanes(store, square + a * width + b, scale, values, x + b)
    for place in index:
        number[np.uint32(place)] = -1
    for square in range(start, total, area):
        store[total] += store[square]
        for a in range(1, side):
            mean = store[square + a] / store[square]
            for b in range(a // LANES * LANES, width, LANES):
                _add_lanes(store, square + a * width + b, -mean, store, square + b)
                _add_lanes(store, total + a * width + b, 1.0, store, square + a * width + b)


@step(inline="always")
def _find(data: Mixed, key: int, categorical: np.ndarray, numeric: np.ndarray) -> Any:
    """Give the start, number, side and width of a set's squares; `numeric` becomes their rows."""
    stored, slot = data.stored, key & (len(data.stored) - 2)
    values, side, width = data.values, len(data.position), len(data.values) // len(data.place)
    if stored[slot, KEY] != key:
        stored[slot, KEY], stored[slot, CELLS], stored[slot, RENT] = key, 0, 0
    rents = not stored[slot, CELLS] and LANES * stored[slot, RENT] < side * (width - LANES)
    if rents:
        _pick(data, numeric)
        values, side, width = data.picked, data.used[PICKED], data.used[WIDTH]
        for i in range(len(numeric)):
            numeric[i] = data.position[numeric[i]]
        if stored[-1, KEY] != key:
            stored[slot, RENT] += side + 4
            stored[-1, KEY], stored[-1, CELLS] = key, 0
        slot = len(stored) - 1
    if not stored[slot, CELLS]:
        _summarise(data, categorical, values, side, width, slot)
        if not rents:
            data.used[TAKEN] += (stored[slot, CELLS] + 1) * side * width
            stored[-1, CELLS] = 0  # those squares lay in the space just taken
            for square in range(stored[slot, START], data.used[TAKEN], side * width):
                for a in range(1, side):  # whole rows, for `_price_numbers` to read in one run
                    for b in range(1, a):
                        data.store[square + a * width + b] = data.store[square + b * width + a]
    return stored[slot, START], stored[slot, CELLS], side, width


@step(fastmath={"contract", "reassoc"})
def _measure(
    data: Mixed, members: np.ndarray, skip: int, apart: bool
) -> tuple[float, float, float]:
    """Give `counts`, `pooled` and `separate` of a set of columns, without the member `skip`.

    The last takes by far the longest, and is NaN unless `apart` asks for it.
    """
    c, matrix = len(data.levels), data.matrix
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

    start, cells, side, width = _find(data, key, categorical[:d], numeric[:k])
    total = data.store[start + cells * side * width :]
    counts, pooled, separate = 0.0, 0.0, 0.0 if apart else np.nan
    for cell in range(cells + 1):
        square = data.store[start + cell * side * width :]
        n, log_det, det = square[0], 0.0, 1.0
        own, shared = 1 / (n + 1), 1 / (n + 1) / total[0]
        for i in range(k if apart or cell == cells else 0):  # L D L', with D on the diagonal
            for j in range(i + 1):
                at = min(numeric[i], numeric[j]) * width + max(numeric[i], numeric[j])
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


@step(fastmath={"contract", "reassoc"})
def _price_numbers(data: Mixed, child: int, parents: np.ndarray) -> bool:
    """Fill `moved` for a numeric child, and say whether its categorical parents' set was stored.

    Move 1 + j adds numeric column j, and move 1 + q + i drops the i-th numeric parent. The drops
    are columns of the identity beside the covariances, where elimination leaves the inverse.
    """
    c, side, numeric = len(data.levels), len(data.position), data.members[2]
    key, k = 1, 0
    for parent in parents:
        if parent < c:
            key ^= data.token[parent]
        else:
            numeric[k], k = parent - c + 1, k + 1
    numeric[k], slot = child - c + 1, key & (len(data.stored) - 2)
    cells, width = data.stored[slot, CELLS], len(data.values) // len(data.place)
    if data.stored[slot, KEY] != key or not cells:
        return False
    squares = data.store[data.stored[slot, START] :]
    total, variance = squares[cells * side * width :], data.residual[-1, : side + k]
    for move in range(side + k):
        data.moved[0, move] = data.moved[1, move] = 0.0
    apart = key != 1 and cells * (k + 1) <= data.most_terms
    for cell in range(0 if apart else cells, cells + 1):
        square = squares[cell * side * width :]
        n, deviance = square[0], data.moved[int(cell < cells)]
        own, shared = 1 / (n + 1), 1 / (n + 1) / total[0]
        for j in range(side + k):
            at = j * (width + 1)
            variance[j] = square[at] * own + total[at] * shared + FLOOR if j < side else 0.0
        for i in range(k + 1):
            row, v = data.residual[i, : side + k], numeric[i]
            ours, theirs = square[v * width :], total[v * width :]
            for j in range(side):
                row[j] = ours[j] * own + theirs[j] * shared
            for j in range(k):
                row[side + j] = i == j
            for m in range(i):
                above = data.residual[m]
                slope = above[v] / data.matrix[m, m]
                for j in range(len(row)):
                    row[j] -= slope * above[j]
            left = data.matrix[i, i] = max(variance[v], FLOOR)
            for j in range(len(row) if i < k else 0):
                variance[j] -= row[j] ** 2 / left
        row, left = data.residual[k], data.matrix[k, k]
        for j in range(1, side + k):
            spread = max(variance[j], FLOOR) if j < side else variance[j]
            deviance[j] += n * math.log(max(left - row[j] ** 2 / spread, FLOOR))
    return True


@step(inline="always")
def _cost(data: Mixed, members: np.ndarray, skip: int, limit: float, move: int) -> float:
    """Give the cost of a family whose child is its first member, without the parent `skip`.

    It is inf for a family that is too large, or whose parameters alone cost `limit`. Its
    deviances are taken from `moved` unless `move` is 0.
    """
    child, c, cells, k, parents = members[0], len(data.levels), 1.0, 0, members[1:]
    for parent in parents:
        if parent != skip:
            cells, k = (cells * data.levels[parent], k) if parent < c else (cells, k + 1)
    own = data.levels[child] if child < c else 1
    terms = (own - 1) * cells * (k + 1) if child < c else cells + k + 1
    if cells + k > 1 and (terms > data.most_terms or cells * own > data.most_cells):
        return np.inf
    if child < c and data.price_of_term * terms >= limit:
        return np.inf
    apart = child >= c and cells > 1 and cells * (k + 2) <= data.most_terms
    if move:
        deviance, separately = data.moved[0, move], data.moved[1, move]
    else:
        counts, pooled, separate = _measure(data, members, skip, apart)
        counts_, pooled_, separate_ = _measure(data, parents, skip, apart)
        deviance, separately = counts - counts_ + pooled - pooled_, separate - separate_
    cost = (max(deviance, 0.0) if child < c else deviance) + data.price_of_term * terms
    if apart:
        more = (cells - 1) * (k + 1) * data.tails[child]
        cost = min(cost, separately + data.price_of_term * (terms + more))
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
    c, dropped = len(score.levels), len(score.position)
    at_once = child >= c and _price_numbers(score, child, parents)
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
        limit = cost - toll[node] if adds else np.inf
        move = 0
        if at_once and node >= c:
            move, dropped = (node - c + 1, dropped) if adds else (dropped, dropped + 1)
        other = _cost(score, members[: k + 1 + adds], -1 if adds else node, limit, move)
        if node < 0:
            cost = other
        elif other < cost or not adds:
            item[count], gain[count] = node if adds else ~node, cost - other
            shrinks |= not adds and gain[count] + toll[node] > CLEARLY
            count += 1
    return cost, count
