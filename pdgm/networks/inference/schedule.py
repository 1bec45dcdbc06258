"""One marginal of a network of small tables, with the least work for each call.

On small tables the time goes into planning and calls, not arithmetic. So the order of elimination
is chosen once for the network, and each step of a query is one einsum.
"""

import math
import string
from typing import Any

import numpy as np

from pdgm.networks.inference.elimination import TINY, plan
from pdgm.networks.model import Model

MAX_STEP = 2**17  # cells; a larger step is worth a plan of its own
MAX_OPERANDS = 30

_LETTERS, _TARGET = string.ascii_letters[:-1], string.ascii_letters[-1]
_ALL = slice(None)


class Schedule:
    """An order of elimination, and einsum letters that differ among the members of each clique.

    A set of nodes is an integer with one `bit` for each, the lowest for the first to be summed out.
    """

    def __init__(self, model: Model) -> None:
        self.tables, self.sizes = [node.table for node in model.nodes], model.sizes
        self.families = [(*parents, v) for v, parents in enumerate(model.parents)]
        cliques = plan(self.families, model.sizes).cliques
        self.usable = max(map(len, cliques.values())) <= len(_LETTERS)
        self.bit = {v: 1 << k for k, v in enumerate(cliques)}
        self.node = {bit: v for v, bit in self.bit.items()}
        self.cells = {v: math.prod(model.sizes[u] for u in c) for v, c in cliques.items()}
        self.letter: dict[int, str] = {}
        for v, (_, *later) in reversed(cliques.items()):
            self.letter[v] = min(set(_LETTERS) - {self.letter[u] for u in later}, default="")
        self.masks = [sum(self.bit[v] for v in family) for family in self.families]
        self.axes = ["".join(self.letter[v] for v in family) for family in self.families]

    def marginal(self, nodes: list[int], known: dict[int, int], target: int | None) -> Any:
        """Give P(target | known) and P(known) from the tables of `nodes`, or None if not small."""
        bit, letter = self.bit, self.letter
        seen = sum([bit[v] for v in known])
        own, size = (0, 1) if target is None else (bit[target], self.sizes[target])
        free = ~(seen | own)
        buckets: dict[int, Any] = {0: [0, [], []]}  # by lowest bit: mask, axes, tables
        for v in nodes:
            mask, axes, table = self.masks[v], self.axes[v], self.tables[v]
            if mask & own:
                axes = axes.replace(letter[target], _TARGET)  # type: ignore[index]
            if mask & seen:
                table = table[tuple([known.get(u, _ALL) for u in self.families[v]])]
                axes = "".join([a for a, u in zip(axes, self.families[v]) if u not in known])
            _file(buckets, mask & free, axes, table)
        for v in sorted([v for v in nodes if bit[v] & free], key=bit.__getitem__):
            mask, names, tables = buckets.pop(bit[v])
            spelled = ",".join(names)
            axes = "".join(set(spelled) - {",", letter[v]})
            if len(tables) > MAX_OPERANDS or (
                self.cells[v] * size > MAX_STEP and self._count(mask) * size > MAX_STEP
            ):
                return None
            _file(buckets, mask ^ bit[v], axes, np.einsum(f"{spelled}->{axes}", *tables))
        joint: Any = math.prod(buckets[0][2])
        total = joint if target is None else sum(joint.tolist())
        return (joint / total, total) if total > TINY else None

    def _count(self, mask: int) -> int:
        cells = 1
        while mask:
            cells, mask = cells * self.sizes[self.node[mask & -mask]], mask & mask - 1
        return cells


def _file(buckets: dict[int, Any], mask: int, axes: str, table: np.ndarray) -> None:
    """Put a table into the bucket of the first of its nodes to be summed out."""
    if (bucket := buckets.get(mask & -mask)) is None:
        buckets[mask & -mask] = [mask, [axes], [table]]
    else:
        bucket[0] |= mask
        bucket[1].append(axes)
        bucket[2].append(table)
