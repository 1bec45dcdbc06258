"""Count many tables of categorical columns, and price multinomial families from them.

Each level has a bit set of its rows, so a small table is a few ANDs and population counts. Large
tables, and rows with weights, take a histogram.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pdgm.kernels.compiling import instruction, kernel, step

MAX_BIT_SETS = 256  # beyond this many ANDs of bit sets, a histogram is quicker
MAX_BIT_LEVELS = 32
CLEARLY = 1.0  # a gain that is more than any rounding
_X_LOG_X = np.arange(4096) * np.log(np.arange(4096).clip(1))


def tokens(count: int) -> np.ndarray:
    """Draw fixed random numbers whose XOR serves as the key of a set."""
    return np.random.default_rng(0).integers(1, 2**63, count)


class Counting(NamedTuple):
    """Categorical columns, with room to split their rows into the cells of a table."""

    levels: np.ndarray  # [column]; a last column of one level stands for none
    codes: np.ndarray  # [column, row]
    weights: np.ndarray  # [row]
    first: np.ndarray  # [column]: where its levels start in `bits`, or -1
    bits: np.ndarray  # [level, word]; the first is every row
    cells: np.ndarray  # [cell, word]: the rows of each cell
    about: np.ndarray  # [2, cell]: its place in the table, and its count
    place: np.ndarray  # [row]: its place in the table; -1 in front until it is worked out
    table: np.ndarray  # [2, place]: a family's counts, and those of a neighbouring family
    members: np.ndarray  # the family's parents, and then its child
    token: np.ndarray  # [column]
    keys: np.ndarray  # the sets of columns counted lately, by the low bits of their keys
    sums: np.ndarray  # the sum of n log n over each one's table
    x_log_x: np.ndarray
    price_of_term: float
    most_terms: float

    @classmethod
    def of(
        cls,
        levels: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        price_of_term: float = 0.0,
        most_terms: float = 0.0,
    ) -> "Counting":
        (p, rows), plain = codes.shape, bool((weights == 1).all())
        packed = np.append(levels <= MAX_BIT_LEVELS, False) & plain
        levels = np.append(levels, 1)
        first = np.where(packed, np.cumsum(levels * packed) - levels + 1, -1)
        first[p] = 0 if plain else -1
        bits = np.zeros((1 + levels @ packed, -(-rows // 512) * 64), np.uint8)
        bits[0, : -(-rows // 8)] = np.packbits(np.ones(rows, bool))
        for j in np.flatnonzero(packed):
            marks = codes[j].astype(np.int8) == np.arange(levels[j], dtype=np.int8)[:, None]
            bits[first[j] : first[j] + levels[j], : -(-rows // 8)] = np.packbits(marks, axis=1)
        slots = 2 ** min(21, (30 * p * p).bit_length())
        return cls(
            levels, codes, weights.astype(np.int64), first, bits.view(np.int64),
            np.empty((MAX_BIT_SETS * plain, bits.shape[1] // 8), np.int64),
            np.empty((2, MAX_BIT_SETS), np.int64), np.empty(rows, np.int32),
            np.empty((2, int(max(2 * most_terms, levels.max()))), np.int64), np.empty(p, np.int64),
            tokens(p), np.zeros(slots, np.int64), np.zeros(slots), _X_LOG_X,
            float(price_of_term), float(most_terms),
        )  # fmt: skip


@instruction
def _popcount(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


@step
def _split(data: Counting, members: np.ndarray) -> int:
    """Split the rows by some columns into bit sets, and count the sets; 0 if too many."""
    cells, about, bits = data.cells, data.about, data.bits
    data.place[0] = -1
    if not len(cells):
        return 0
    for w in range(bits.shape[1]):
        cells[0, w] = bits[0, w]
    count, about[0, 0], about[1, 0] = 1, 0, len(data.place)
    for column in members:
        levels, first = data.levels[column], data.first[column]
        for cell in range(count):
            if first < 0 or count + levels > len(cells):
                return 0
            place, left, rows = about[0, cell] * levels, about[1, cell], cells[cell]
            for level in range(levels):
                part, marks, size = cells[count], bits[first + level], 0
                for w in range(len(rows)):
                    part[w] = rows[w] & marks[w]
                    size += _popcount(part[w])
                left -= size
                if not left:  # the last part takes the place of the whole
                    for w in range(len(rows)):
                        rows[w] = part[w]
                    about[0, cell], about[1, cell] = place + level, size
                    break
                about[0, count], about[1, count] = place + level, size
                count += size > 0
    return count


@step
def _count(data: Counting, members: np.ndarray, sets: int, column: int, table: np.ndarray) -> None:
    """Fill the table of the columns that were split by last, and one more, which runs fastest."""
    levels, first, index = data.levels[column], data.first[column], data.place
    for place in range(len(table)):
        table[place] = 0
    if sets and first >= 0 and sets * (levels - 1) <= MAX_BIT_SETS:
        for cell in range(sets):
            place, left, rows = data.about[0, cell] * levels, data.about[1, cell], data.cells[cell]
            for level in range(levels - 1):
                marks, size = data.bits[first + level], 0
                for w in range(len(rows)):
                    size += _popcount(rows[w] & marks[w])
                table[place + level] = size
                left -= size
                if not left:
                    break
            table[place + levels - 1] = left
        return
    if index[0] < 0:
        place_rows(data.levels, data.codes, members, index)
    codes, weights = data.codes[min(column, len(data.codes) - 1)], data.weights
    for row in range(len(index)):
        table[np.uint32(index[row] * levels + codes[row] * (levels > 1))] += weights[row]


@step(inline="always")
def place_rows(
    levels: np.ndarray, codes: np.ndarray, members: np.ndarray, index: np.ndarray
) -> None:
    """Write each row's place in the flattened table of some columns."""
    for row in range(len(index)):
        index[row] = 0
    for column in members:
        size, level = levels[column], codes[column]
        for row in range(len(index)):
            index[row] = index[row] * size + level[row]


@step(fastmath=True)
def _sums(x_log_x: np.ndarray, table: np.ndarray, length: int, stride: int) -> tuple[float, float]:
    """Sum n log n over a table, and over its margin without the axis of that length and stride."""
    whole = margin = 0.0
    levels, apart, known = np.uint64(length), np.uint64(stride), len(x_log_x)
    for start in range(np.uint64(0), np.uint64(len(table)), levels * apart):
        for place in range(start, start + apart):
            total = 0
            for level in range(levels):
                n = table[place + level * apart]
                total += n
                whole += x_log_x[np.uint64(n)] if n < known else n * math.log(n)
            margin += x_log_x[np.uint64(total)] if total < known else total * math.log(total)
    return whole, margin


def price(
    score: Counting,
    child: int,
    parents: np.ndarray,
    toll: np.ndarray,
    item: np.ndarray,
    gain: np.ndarray,
) -> tuple[float, int]:
    """With S the sum of n log n over a table, the deviance is 2 S(parents) - 2 S(family)."""
    levels, keys, sums, logs = score.levels, score.keys, score.sums, score.x_log_x
    k, own, p = len(parents), levels[child], len(toll)
    members, size, key = score.members[: k + 1], own, 0
    for i in range(k):
        members[i] = parents[i]
        size *= levels[parents[i]]
        key ^= score.token[parents[i]]
    members[k] = child
    terms = size // own * (own - 1)
    table, other = score.table[0, :size], score.table[1]
    sets = _split(score, members)
    _count(score, members, sets, p, table)
    of_family, of_parents = _sums(logs, table, own, levels[p])
    deviance = 2 * (of_parents - of_family)

    for cell in range(size // own):
        other[cell] = 0
        for level in range(own):
            other[cell] += table[cell * own + level]
    stride, shrinks = size, False
    for i in range(k):
        length = levels[parents[i]]
        stride //= length
        of_family = _sums(logs, table, length, stride)[1]
        of_parents = _sums(logs, other[: size // own], length, stride // own)[1]
        saved = score.price_of_term * (terms - terms // length)
        item[i], gain[i] = ~parents[i], deviance - 2 * (of_parents - of_family) + saved
        shrinks |= gain[i] + toll[parents[i]] > CLEARLY

    count = k
    for node in range(0 if shrinks else p):  # a parent that can go, goes before another comes
        extra = score.price_of_term * terms * (levels[node] - 1)
        out = abs(toll[node]) + extra >= deviance or terms * levels[node] > score.most_terms
        for i in range(k + 1):
            out |= members[i] == node
        if out:
            continue
        given = key ^ score.token[node]
        whole = given ^ score.token[child]
        a, b = given & (len(keys) - 1), whole & (len(keys) - 1)
        of_parents, of_family = sums[a], sums[b]
        if keys[a] != given or keys[b] != whole:
            wider = other[: size * levels[node]]
            _count(score, members, sets, node, wider)
            of_family, of_parents = _sums(logs, wider, own, levels[node])
            keys[a], sums[a], keys[b], sums[b] = given, of_parents, whole, of_family
        item[count], gain[count] = node, deviance - 2 * (of_parents - of_family) - extra
        count += gain[count] > 0
    return deviance + score.price_of_term * terms, count


@kernel(_nrt=False)
def tabulate(data: Counting, columns: np.ndarray, ends: np.ndarray, counts: np.ndarray) -> None:
    """Count the table of each row of `columns` into `counts`, between two of the `ends`."""
    for t in range(len(columns)):
        members, table = columns[t, :-1], counts[ends[t] : ends[t + 1]]
        _count(data, members, _split(data, members), columns[t, -1], table)
