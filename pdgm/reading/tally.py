"""A column's distinct values, gathered over partitions, for the reading rules to decide on."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pdgm.reading import columns as reading
from pdgm.reading.levels import in_order
from pdgm.reading.schema import Variable
from pdgm.reading.storage import distinct

MAX_LEVELS = 100_000  # distinct values that are kept


@dataclass
class Tally:
    """The values that occur, as far as the rules need them, and the rows that have one."""

    values: list[Any] | None  # None where they cannot be told apart, as with lists
    rows: int
    most: int  # more values than this would tell nothing new
    orders: frozenset[tuple[Any, ...]] = frozenset()  # the lists of categories that occur
    ordered: bool | None = None

    @classmethod
    def of(cls, array: Any, declared: reading.Declared) -> Self:
        numbers = array.dtype.kind in "fiu" and declared in (None, "numeric")
        most = reading.PROOF if numbers else MAX_LEVELS
        try:
            values, codes, ordered, _ = distinct(array)
        except TypeError:
            return cls(None, 0, most)
        orders = [] if ordered is None else [tuple(getattr(array, "categories", values))]
        rows = np.count_nonzero(codes >= 0)
        return cls(values[: most + 1], int(rows), most, frozenset(orders), ordered)

    def __add__(self, other: "Tally") -> "Tally":
        if self.values is None or other.values is None:
            return Tally(None, 0, self.most)
        most = max(self.most, other.most)
        values = list(dict.fromkeys(self.values + other.values))[: most + 1]
        ordered = other.ordered if self.ordered is None else self.ordered
        return Tally(values, self.rows + other.rows, most, self.orders | other.orders, ordered)

    def decide(self, label: Hashable, declared: reading.Declared) -> Variable:
        """Read the column as `reading.read` would read it whole."""
        if self.values is None:
            return reading.unusable(label)
        values, listed = self._in_order(), (self._order() or ()) if self.orders else ()
        variable = reading.decide(label, values, self.rows, self.ordered, declared, listed)
        if variable.levels and len(self.values) > MAX_LEVELS and not variable.problem:
            skip = f"over {MAX_LEVELS:,} different labels"
            problem = f"Column {label!r} has {skip}. Merge them, or leave it out."
            return variable._replace(skip=skip, problem=problem)
        if self.ordered and self._order() is None and not variable.declared:
            problem = (
                f"The partitions list the ordered categories of {label!r} differently. "
                f"Give the order: types={{{label!r}: [...]}}."
            )
            return variable._replace(problem=problem)
        return variable

    def _order(self) -> list[Any] | None:
        """The one order of categories that agrees with every partition, if it is plain to see."""
        every = list({value for order in self.orders for value in order})
        longest = max(self.orders, key=len)
        for order in [list(longest), in_order(every)]:
            place = {value: k for k, value in enumerate(order)}
            if len(place) == len(every) and all(
                list(own) == sorted(own, key=place.__getitem__) for own in self.orders
            ):
                return order
        return None

    def _in_order(self) -> list[Any]:
        values = self.values or []
        if not self.orders:
            return values
        used = set(values)
        return [value for value in self._order() or in_order(values) if value in used]
