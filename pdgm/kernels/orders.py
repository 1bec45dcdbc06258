"""Search over the orders of a DAG's nodes, for any decomposable score.

A *family* is a node with a set of parents. Each family that the search meets is priced once: the
score gives its cost, and every *move* (one parent more or less) that lowers it. After that, the
best parents in an order are found by following stored moves, and whether two neighbours in the
order can change places without effect is the test of one bit.

A score is a named tuple of arrays with a function `price`, which does what `_price` describes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from pdgm.kernels import blocks, counting, gaussian, mixed
from pdgm.kernels.compiling import STEP_OPTIONS, kernel, step
from pdgm.kernels.counting import tokens

PAUSED = -1
FAMILIES, ITEMS, ALLOWANCE = range(3)
_PRICES = {
    blocks.Blocks: blocks.price,
    gaussian.Gaussian: gaussian.price,
    counting.Counting: counting.price,
    mixed.Mixed: mixed.price,
}


class Memo(NamedTuple):
    """The families priced so far, by number, and the rules that they were priced under."""

    toll: np.ndarray  # [child, parent]: an arrow's own cost; inf forbids it and -inf requires it
    needs: np.ndarray  # [child, i]: its required parents, and then -1
    tier: np.ndarray  # [node]: the order never goes back to an earlier one; NaN is in none
    most: int  # parents that a node may have
    tie: float  # costs that differ by less are equal
    token: np.ndarray  # [2, node]: a family's key is the XOR of its child's and parents' tokens
    slots: np.ndarray  # the hash table from keys to families; 0 is free
    key: np.ndarray
    cost: np.ndarray
    span: np.ndarray  # [family, 3]: where in `item` its parents start, its moves start, and end
    minds: np.ndarray  # [family, byte]: a bit for each node that is a parent or a move
    item: np.ndarray  # a parent or a move: the node to add, or ~node to drop
    gain: np.ndarray  # what the move saves
    used: np.ndarray  # FAMILIES and ITEMS in use, and the families to price before a pause

    @classmethod
    def empty(cls, toll: np.ndarray, tier: np.ndarray, most: int, tie: float, size: int) -> "Memo":
        """Make room for `size` families, a power of two. Memory is claimed only as it fills."""
        p, items = len(toll), 48 * size
        required = toll == -np.inf
        counts = required.sum(axis=1)
        needs = np.full((p, counts.max() + 1), -1)
        needs[np.arange(needs.shape[1]) < counts[:, None]] = required.nonzero()[1]
        return cls(
            toll, needs, tier, most, tie, tokens(2 * p).reshape(2, p), np.zeros(2 * size, np.int32),
            np.zeros(size, np.int64), np.zeros(size), np.zeros((size, 3), np.int32),
            np.zeros((size, p // 8 + 1), np.uint8), np.empty(items, np.int32), np.empty(items),
            np.array([1, 0, 0]),
        )  # fmt: skip

    def parents(self, family: int) -> list[int]:
        return self.item[self.span[family, 0] : self.span[family, 1]].tolist()

    def clear(self, keep: np.ndarray) -> np.ndarray:
        """Forget all but some families, and give their new numbers."""
        old, new = np.unique(np.append(keep, 0), return_inverse=True)
        spans, count = self.span[old], len(old)
        items = np.concatenate([np.arange(start, end) for start, _, end in spans])
        starts = np.cumsum(spans[:, 2] - spans[:, 0]) - spans[:, 2]
        self.span[:count] = spans + starts[:, None]
        self.item[: len(items)], self.gain[: len(items)] = self.item[items], self.gain[items]
        for array in (self.key, self.cost, self.minds):
            array[:count] = array[old]
        self.minds[count:] = self.slots[:] = 0
        self.used[FAMILIES], self.used[ITEMS] = count, len(items)
        return new[:-1]


def _price(
    score: Any,
    child: int,
    parents: np.ndarray,
    toll: np.ndarray,
    item: np.ndarray,
    gain: np.ndarray,
) -> tuple[float, int]:
    """Give a family's cost and its number of moves, which go to `item` and `gain`.

    The moves are every drop, and every addition with a gain; where a drop helps, additions may
    be left out, as may any whose toll is infinite. The caller applies the tolls.
    """
    raise NotImplementedError


@overload(_price, strict=False, jit_options=STEP_OPTIONS)
def _price_of_kind(score: Any, child: Any, parents: Any, toll: Any, item: Any, gain: Any) -> Any:
    return _PRICES[score.instance_class]


@step(inline="always")
def _family(memo: Memo, score: Any, child: int, old: int, change: int) -> int:
    """Find or price the family that is one move from `old`. Family 0 has nobody in it."""
    node = change if change >= 0 else ~change
    key = memo.key[old] ^ memo.token[int(node == child), node]
    slot = key & (len(memo.slots) - 1)
    while memo.slots[slot] and memo.key[memo.slots[slot]] != key:
        slot = (slot + 1) & (len(memo.slots) - 1)
    if memo.slots[slot]:
        return memo.slots[slot]
    new, start = memo.used[FAMILIES], memo.used[ITEMS]
    if (
        memo.used[ALLOWANCE] <= 0
        or new == len(memo.key)
        or start + 2 * len(memo.toll) > len(memo.item)
    ):
        return PAUSED

    item, gain, toll = memo.item, memo.gain, memo.toll[child]
    middle = start
    for i in range(memo.span[old, 0], memo.span[old, 1]):
        if item[i] != node:
            item[middle] = item[i]
            middle += 1
    if change >= 0 and node != child:
        item[middle] = node
        middle += 1
    cost, count = _price(score, child, item[start:middle], toll, item[middle:], gain[middle:])

    end = middle
    for i in range(np.uint64(middle), np.uint64(middle + count)):
        move = item[i]
        if move < 0:
            net = gain[i] + toll[~move]
            cost += max(toll[~move], 0.0)
        else:
            net = gain[i] - toll[np.uint32(move)] if middle - start < memo.most else 0.0
        if memo.tie < net < np.inf:
            item[np.uint64(end)], gain[np.uint64(end)] = move, net
            end += 1
    minds = memo.minds[new]
    for i in range(np.uint64(start), np.uint64(end)):
        if item[i] >= 0:
            minds[np.uint32(item[i] >> 3)] |= 1 << (item[i] & 7)
    memo.slots[slot], memo.key[new], memo.cost[new] = new, key, cost
    memo.span[new, 0], memo.span[new, 1], memo.span[new, 2] = start, middle, end
    memo.used[FAMILIES], memo.used[ITEMS] = new + 1, end
    memo.used[ALLOWANCE] -= 1
    return new


@step
def _settle(memo: Memo, score: Any, child: int, family: int, place: np.ndarray, limit: int) -> int:
    """Grow and shrink a family until no move helps, with parents placed before `limit` only.

    From family 0 it first takes in the child, and then the parents that are required.
    """
    while family != PAUSED:
        start, middle, end = memo.span[family, 0], memo.span[family, 1], memo.span[family, 2]
        chosen, best = child, 0.0 if family else np.inf
        for i in range(np.uint32(start), np.uint32(middle)):  # unsigned indices need no wrapping
            if place[np.uint32(memo.item[i])] >= limit:
                chosen, best = ~memo.item[i], np.inf
        for i in range(np.uint32(middle), np.uint32(end if best < np.inf else middle)):
            move = memo.item[i]
            allowed = (move < 0) | (place[np.uint32(max(move, 0))] < limit)
            if allowed * memo.gain[i] > best + memo.tie:
                chosen, best = move, memo.gain[i]
        if family and memo.needs[child, min(middle - start, memo.needs.shape[1] - 1)] >= 0:
            chosen, best = memo.needs[child, middle - start], np.inf
        if best == 0.0:
            break
        moved = _family(memo, score, child, family, chosen)
        if best < np.inf and moved != PAUSED and memo.cost[moved] >= memo.cost[family]:
            break  # the gain was rounding, which could lead round in a circle for ever
        family = moved
    return family


@kernel(_nrt=False, calls=(blocks, counting, gaussian, mixed))
def sweep(
    memo: Memo,
    score: Any,
    order: np.ndarray,
    place: np.ndarray,
    family: np.ndarray,
    nodes: np.ndarray,
    barrier: float,
    trial: np.ndarray,
    start: int,
) -> int:
    """Settle each node's family; then slide each of `nodes` to its best place in the order.

    A slide gives up where it has climbed `barrier` above the best place so far. Of places that
    tie it takes the farthest, which carries the search across equivalent DAGs.

    Returns the turn at which the memo paused it, to be passed as `start`, or -1 at the end.
    """
    p = len(order)
    for turn in range(start, p + len(nodes)):
        if turn < p:
            settled = _settle(memo, score, turn, family[turn], place, place[turn])
            if settled == PAUSED:
                return turn
            family[turn] = settled
            continue
        node = nodes[turn - p]
        home = place[node]
        best, best_own, least = home, family[node], 0.0
        for direction in range(-1, 2, 2):
            own, change = family[node], 0.0
            place[node] = -1 if direction < 0 else p  # as those that it has passed see it
            for at in range(home + direction, place[node], direction):
                other = order[at]
                if (memo.tier[other] - memo.tier[node]) * direction > 0:
                    break
                theirs = family[other]
                if memo.minds[own, other >> 3] >> (other & 7) & 1:
                    if memo.toll[node, other] == -np.inf:
                        break
                    change -= memo.cost[own]
                    own = _settle(memo, score, node, own, place, at + (direction > 0))
                    change += memo.cost[own]
                if memo.minds[theirs, node >> 3] >> (node & 7) & 1:
                    if memo.toll[other, node] == -np.inf:
                        break
                    change -= memo.cost[theirs]
                    theirs = _settle(memo, score, other, theirs, place, at)
                    change += memo.cost[theirs]
                if own == PAUSED or theirs == PAUSED:
                    place[node] = home
                    return turn
                trial[at] = theirs
                if change > least + barrier:
                    break
                farther = abs(at - home) > abs(best - home)
                if change < least + (memo.tie if farther else -memo.tie):
                    best, best_own, least = at, own, min(least, change)
        direction = 1 if best > home else -1
        for at in range(home, best, direction):
            other = order[at + direction]
            order[at], place[other], family[other] = other, at, trial[at + direction]
        order[best], place[node], family[node] = node, best, best_own
    return -1
