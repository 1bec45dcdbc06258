"""Events and evidence, from a mapping or a query string, as unions of disjoint boxes.

A box maps each variable that it restricts to a set: a frozenset of level codes, or `Ranges`.
"""

import math
import operator
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.errors import LimitError, PdgmKeyError, PdgmTypeError, PdgmValueError, listing
from pdgm.events.expressions import Comparison, Logic, parse
from pdgm.reading import dates
from pdgm.reading.encoding import numbers
from pdgm.reading.levels import Finder
from pdgm.reading.schema import Kind, Variable

MAX_BOXES = 256

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MANY = (list, tuple, set, frozenset, range, np.ndarray, pd.Series, pd.Index)

Box = dict[int, Any]


class Ranges(tuple):
    """Numbers, as sorted disjoint spans (low, high) that hold low and not high.

    A closed upper end is the next float up, so a single number is a span as well.
    """

    @classmethod
    def of(cls, spans: Iterable[tuple[float, float]]) -> "Ranges":
        """Sort spans, and join those that touch."""
        joined: list[tuple[float, float]] = []
        for low, high in sorted(span for span in spans if span[0] < span[1]):
            if joined and low <= joined[-1][1]:
                low, last = joined.pop()
                high = max(high, last)
            joined.append((low, high))
        return cls(joined)

    def __and__(self, other: "Ranges") -> "Ranges":
        return ~Ranges.of([*~self, *~other])

    def __or__(self, other: "Ranges") -> "Ranges":
        return Ranges.of([*self, *other])

    def __invert__(self) -> "Ranges":
        ends = [-math.inf, *(end for span in self for end in span), math.inf]
        return Ranges(span for span in zip(ends[::2], ends[1::2]) if span[0] < span[1])

    @property
    def is_point(self) -> bool:
        return len(self) == 1 and self[0][1] == above(self[0][0])

    def nearest(self, scores: Sequence[float]) -> "Ranges":
        """Give the numbers for which the nearest of the sorted `scores` lies in the set."""
        cuts = [-math.inf, *((a + b) / 2 for a, b in pairwise(scores)), math.inf]
        return Ranges.of(
            (cuts[bisect_left(scores, low)], cuts[bisect_left(scores, high)]) for low, high in self
        )

    def holds(self, x: Any) -> Any:
        """Tell which of the numbers x lie in the set."""
        if len(self) == 1:
            return (self[0][0] <= x) & (x < self[0][1])
        return np.searchsorted(np.ravel(self), x, side="right") % 2 == 1


def above(x: float) -> float:
    """The next float up."""
    return math.nextafter(x, math.inf)


class Domain(NamedTuple):
    """The values of one variable. `codes` numbers its levels, and is empty for a measurement."""

    key: int
    label: Hashable
    codes: Mapping[Any, int]
    ordered: bool = False
    zone: str | None = None  # None unless it holds dates
    variable: Variable | None = None  # how its column was read, if it had one

    @classmethod
    def of(cls, key: int, variable: Variable) -> "Domain":
        """The values of a column, which are then read as its cells were."""
        levels = () if variable.kind is Kind.NUMERIC else variable.levels
        codes = {level: code for code, level in enumerate(levels)}
        ordered = variable.ordered or variable.kind is Kind.ORDINAL
        return cls(key, variable.label, codes, ordered, variable.zone, variable)

    def equal(self, value: Any) -> Any:
        """The set that a level, a number, an Interval, or a list of those describes."""
        if (code := self.find(value)) >= 0:
            return frozenset((code,))
        if isinstance(value, pd.Interval):
            low = self.compare(">=" if value.closed_left else ">", value.left)
            return low & self.compare("<=" if value.closed_right else "<", value.right)
        if isinstance(value, tuple) and not self.codes:
            raise PdgmTypeError(
                f"{value!r} is ambiguous for {self.label!r}. Write pd.Interval(low, high) for a "
                "range, or a list for single values."
            )
        if isinstance(value, _MANY):
            parts = [member for item in value for member in self.equal(item)]
            return frozenset(parts) if self.codes else Ranges.of(parts)
        if self.codes:
            return frozenset((self.code(value),))
        return Ranges.of([(x := self.number(value), above(x))])

    def compare(self, sign: str, value: Any) -> Any:
        """The set of the values that stand in the relation `sign` to `value`."""
        counted = all(isinstance(level, Real) for level in self.codes)
        if sign in ("==", "!="):
            if self.codes and counted:  # a number that no row has is no slip of the pen
                items = value if isinstance(value, list) else [value]
                value = [v for v in items if not isinstance(v, Real) or self.find(v) >= 0]
            return self.equal(value) if sign == "==" else self.complement(self.equal(value))
        if not self.codes:
            x = self.number(value)
            cut = x if sign in ("<", ">=") else above(x)
            return Ranges.of([(-math.inf, cut) if "<" in sign else (cut, math.inf)])
        if counted and not (self.ordered and self.find(value) >= 0):
            x = self.number(value)
            return frozenset(k for level, k in self.codes.items() if _ORDER[sign](level, x))
        if self.ordered:
            return frozenset(k for k in self.codes.values() if _ORDER[sign](k, self.code(value)))
        raise PdgmTypeError(
            f"The levels of {self.label!r} have no order, so {sign} does not apply. "
            f"List the ones you mean, out of {listing(self.codes)}."
        )

    def complement(self, values: Any) -> Any:
        return frozenset(self.codes.values()) - values if self.codes else ~values

    def find(self, level: Any) -> int:
        """Give the code of the level that a value names, or -1."""
        if type(level) in (str, int) and level in self.codes:
            return self.codes[level]
        return Finder(self.codes).code(level) if self.codes else -1

    def code(self, level: Any) -> int:
        """Give a level's code. Any plain way to name the level finds it."""
        if (code := self.find(level)) < 0:
            raise PdgmKeyError(
                f"{self.label!r} has no level {level!r}. Its levels are {listing(self.codes, 20)}."
            )
        return code

    def number(self, value: Any) -> float:
        """Give a value as a number, as it would be read in a row. Times count in days."""
        if type(value) is float and self.zone is None and value == value:
            return value
        if pd.isna(value) is True:
            raise PdgmValueError(f"The value of {self.label!r} is missing. Leave it out.")
        variable = self.variable or Variable(self.label, Kind.NUMERIC, zone=self.zone)
        (x,) = numbers([value], variable).tolist()
        if x == x:
            return x
        if self.zone is None:
            raise PdgmTypeError(f"{self.label!r} is numeric, so it cannot be {value!r}.")
        raise PdgmTypeError(
            f"{self.label!r} holds dates, so it cannot be {value!r}. Write one as '2020-01-31'."
        )


class Event(NamedTuple):
    """Disjoint `boxes`, the `domains` of all the variables named, and what the user wrote."""

    boxes: list[Box]
    domains: dict[int, Domain]
    written: Any
    notes: tuple[str, ...] = ()  # what an answer must say about the way it was read

    def holds(self, columns: Mapping[int, np.ndarray]) -> np.ndarray:
        """Tell which rows lie in the event, from their level codes and numbers."""
        found = np.zeros(len(next(iter(columns.values()))), bool)
        for box in self.boxes:
            inside = np.ones(len(found), bool)
            for key, values in box.items():
                if codes := self.domains[key].codes:
                    inside &= np.array([k in values for k in codes.values()]).take(columns[key])
                else:
                    inside &= values.holds(columns[key])
            found |= inside
        return found

    def __str__(self) -> str:
        if isinstance(self.written, str):
            return " ".join(self.written.split())
        return ", ".join(f"{label} {_spell(value)}" for label, value in self.written.items())


def _spell(value: Any) -> str:
    if isinstance(value, _MANY):
        return f"in [{', '.join(map(str, value))}]"
    return f"in {value}" if isinstance(value, pd.Interval) else f"= {value}"


def describe(event: Event, domain: Domain) -> str:
    """Say which values an event leaves to one variable, as in "= 80" or "60 to 70"."""
    if any(domain.key not in box for box in event.boxes):
        return "partly observed"
    values = reduce(operator.or_, (box[domain.key] for box in event.boxes))
    if domain.codes:
        return "= " + " or ".join(str(level) for level, k in domain.codes.items() if k in values)
    words = []
    for low, high in values:
        a, b = (
            f"{round(end, 300):.6g}"
            if domain.zone is None or math.isinf(end)
            else dates.spell(end, domain.zone)
            for end in (low, high)
        )
        unbounded = f"< {b}" if low == -math.inf else f"> {a}" if high == math.inf else ""
        words.append(f"= {a}" if high == above(low) else unbounded or f"{a} to {b}")
    return " or ".join(words)


def probability_of(event: Event, given: Event) -> str:
    """Write P(event | given)."""
    return f"P({event} | {given})" if given.domains else f"P({event})"


def labels_in(event: Any, labels: Collection) -> list[Hashable]:
    """List the variables that an event names, without looking at their values."""
    if not isinstance(event, str):
        return list(event.keys()) if isinstance(event, Mapping | pd.Series) else []
    trees = [parse(event, labels)]
    for tree in trees:
        trees += tree.parts if isinstance(tree, Logic) else ()
    return [tree.label for tree in trees if isinstance(tree, Comparison)]


def read_event(event: Any, labels: Collection, domain: Callable[[Hashable], Domain]) -> Event:
    """Read a mapping or a string about `labels`, whose values `domain` gives. None is certain."""
    domains: dict[int, Domain] = {}

    def boxes(tree: Comparison | Logic) -> list[Box]:
        if isinstance(tree, Comparison):
            own = domain(tree.label)
            domains[own.key] = own
            return [{own.key: values}] if (values := own.compare(tree.sign, tree.value)) else []
        parts = [boxes(part) for part in tree.parts]
        if tree.word == "not":
            return _without([{}], parts[0], domains)
        if tree.word == "and":
            return reduce(intersection, parts)
        return reduce(lambda a, b: _union(a, b, domains), parts)

    if isinstance(event, str):
        return Event(boxes(parse(event, labels)), domains, event)
    if not (event is None or isinstance(event, dict | Mapping | pd.Series)):
        raise PdgmTypeError(
            f"An event is a dictionary such as {{'x': 1}} or a string such as 'x > 1', "
            f"not a {type(event).__name__}."
        )
    box, written = {}, {} if event is None else dict(event.items())
    for label, value in written.items():
        own = domain(label)
        if own.variable and isinstance(value, Real) and value in own.variable.unknown:
            raise PdgmValueError(f"{value:g} is the code for 'unknown' in {label!r}. Leave it out.")
        domains[own.key], box[own.key] = own, own.equal(value)
    return Event([box] if all(box.values()) else [], domains, written)


def intersection(first: list[Box], second: list[Box]) -> list[Box]:
    """The boxes of the event that both hold."""
    found = []
    for a in first:
        for b in second:
            if all((common := {key: a[key] & b[key] for key in a.keys() & b.keys()}).values()):
                found.append(a | b | common)
        check_boxes(len(found))
    return found


def check_boxes(count: int) -> None:
    """Refuse an event that falls into too many separate cases."""
    if count > MAX_BOXES:
        raise LimitError(
            f"The event falls into more than {MAX_BOXES:,} separate cases. Use fewer alternatives."
        )


def _union(first: list[Box], second: list[Box], domains: dict[int, Domain]) -> list[Box]:
    if len(first) == len(second) == 1 == len(first[0]) and first[0].keys() == second[0].keys():
        return [{key: values | second[0][key] for key, values in first[0].items()}]
    boxes = first + _without(second, first, domains)
    check_boxes(len(boxes))
    return boxes


def _without(boxes: list[Box], removed: list[Box], domains: dict[int, Domain]) -> list[Box]:
    """A point lies outside a box by the first of its variables that is out of range."""
    for box in removed:
        if intersection(boxes, [box]):
            outside: list[Box] = []
            inside: Box = {}
            for key, values in box.items():
                if others := domains[key].complement(values):
                    outside.append(inside | {key: others})
                inside[key] = values
            boxes = intersection(boxes, outside)
    return boxes
