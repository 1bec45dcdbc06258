"""What is known of a column once it is read."""

from collections.abc import Hashable
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    NUMERIC = "numeric"
    ORDINAL = "ordinal"
    CATEGORICAL = "categorical"


class Variable(NamedTuple):
    """A column's kind and levels, with the reason for them."""

    label: Hashable
    kind: Kind
    levels: tuple[Hashable, ...] = ()  # empty for measurements
    numbers: bool = False  # its values are numbers, whatever its kind
    reason: str = ""  # why it has this kind
    note: str = ""  # what a result that uses it must say
    skip: str = ""  # why whole-table methods leave it out
    problem: str = ""  # why no method can use it as it is
    declared: bool = False  # the user chose its kind
    time: bool = False  # it holds dates or durations, which count in days
    date_format: str = "ISO8601"  # of dates stored as text

    @property
    def scores(self) -> list[float]:
        """The number that stands for each level: its value, or else its position."""
        if self.numbers:
            return [float(level) for level in self.levels]  # type: ignore[arg-type]
        return [float(position) for position in range(len(self.levels))]
