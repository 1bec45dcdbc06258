"""What is known of a column once it is read."""

from collections.abc import Hashable
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    NUMERIC = "numeric"
    ORDINAL = "ordinal"
    CATEGORICAL = "categorical"


class Variable(NamedTuple):
    """A column's kind and levels, with the reason for them.

    It holds all that `columns.encode` needs to read further values as the column was read. Apart
    from the label and the levels, each field is plain JSON.
    """

    label: Hashable
    kind: Kind
    levels: tuple[Hashable, ...] = ()  # those that occur; empty for measurements
    numbers: bool = False  # its values are numbers, whatever its kind
    reason: str = ""  # why it has this kind
    note: str = ""  # what a result that uses it must say
    skip: str = ""  # why whole-table methods leave it out
    problem: str = ""  # why no method can use it as it is
    declared: bool = False  # the user chose its kind
    time: bool = False  # it holds dates or durations, which count in days
    date_format: str = "ISO8601"  # of dates stored as text
    zone: str | None = None  # None unless it holds dates; "" for dates without a zone
    period: str = ""  # pandas' frequency, where each date stands for a month or the like
    unit: str = ""  # the text around numbers, as in "${}" or "{} mm"
    unknown: tuple[float, ...] = ()  # codes such as -999, which are read as gaps
    ordered: bool = False  # its labels have an order, even if they are only two
    listed: tuple[Hashable, ...] = ()  # the declared levels, where some have no row

    @property
    def scores(self) -> list[float]:
        """The number that stands for each level: its value, or else its position."""
        if self.numbers:
            return [float(level) for level in self.levels]  # type: ignore[arg-type]
        return [float(position) for position in range(len(self.levels))]

    def with_listed_levels(self) -> "Variable":
        """The same variable with every declared level, rows or not."""
        return self._replace(levels=self.listed, listed=()) if self.listed else self
