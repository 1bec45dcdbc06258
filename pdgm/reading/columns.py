"""The reading rules for one column: its kind, whatever its storage, and its encoding.

A column is first reduced to its distinct values. The rules see only those, so they give one
answer for every storage and for every way of cutting a table into partitions.
"""

from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, check_option, listing
from pdgm.reading import dates, hints, text, unknowns
from pdgm.reading.encoding import encode, recode
from pdgm.reading.levels import Finder, ends, in_order, merge
from pdgm.reading.schema import Kind, Variable
from pdgm.reading.storage import as_numbers, distinct

__all__ = ["FEW", "Declared", "decide", "encode", "read"]

FEW = 10  # whole numbers with more distinct values than this are measurements
PROOF = FEW + 2  # more than this are measurements even if two are codes for "unknown"
MANY = 200  # whole-table methods leave out labels with more levels than this
TIMES = (*dates.DATES, *dates.DURATIONS)

Declared = str | Sequence[Hashable] | None  # a kind, or the levels of an ordinal column in order


def read(label: Hashable, array: Any, declared: Declared = None) -> tuple[Variable, np.ndarray]:
    """Decide a column's kind, and encode it: as codes if it has levels, else as numbers."""
    encoded = as_numbers(array)
    if encoded is None or not (variable := measurement(label, array, encoded, declared)):
        try:
            found = distinct(array)
        except TypeError:
            return unusable(label), np.full(len(array), -1, np.int8)
        ample = 2 * len(found.values) + 2  # no rule tells more rows than this apart
        present = int(np.count_nonzero(found.codes[: 64 * ample] >= 0))
        if present < ample:
            present = int(np.count_nonzero(found.codes >= 0))
        variable = decide(label, found.values, present, found.ordered, declared, found.listed)
        encoded = recode(found, variable)
    if unknowns.may_have(variable):
        variable = unknowns.mark(variable, unknowns.Extremes.if_coded(encoded).values)
        encoded = unknowns.blank(encoded, variable)
    return mark_identifier(variable, encoded), encoded


def measurement(
    label: Hashable, array: Any, numbers: np.ndarray, declared: Declared
) -> Variable | None:
    """Read a column of numbers or times as numeric, if a few rows already prove that it is."""
    time = array.dtype.kind in "mM"
    if declared not in (None, "numeric") or not (
        time
        or len({v for v in numbers[:20].tolist() if v == v}) > PROOF
        or len(pd.unique(numbers[:: len(numbers) // 512 + 1])) > PROOF + 1
    ):
        return None
    reason = "set by types=" if declared else "time, in days" if time else "numbers"
    variable = Variable(label, Kind.NUMERIC, (), True, reason, declared=bool(declared), time=time)
    if array.dtype.kind != "M":
        return variable
    zone = getattr(getattr(array.dtype, "pyarrow_dtype", array.dtype), "tz", None)
    return variable._replace(zone=dates.zone_name(zone))


def mark_identifier(variable: Variable, encoded: np.ndarray) -> Variable:
    """Have whole-table methods leave out many labels or whole numbers named like an identifier."""
    if variable.declared or not hints.names_identifier(variable.label):
        return variable
    first, saved_index = encoded[:1000], hints.names_index(variable.label)
    if saved_index and len(np.unique(first)) < len(first) / 2:
        return variable
    if (0 < len(variable.levels) <= FEW and not saved_index) or np.any(first % 1 > 0):
        return variable
    return variable._replace(skip="row names" if saved_index else "identifier")


def unusable(label: Hashable) -> Variable:
    problem = f"Column {label!r} holds lists or the like. Give each value its own row or column."
    return Variable(label, Kind.CATEGORICAL, skip="holds lists", problem=problem)


def decide(
    label: Hashable,
    values: list[Any],
    rows: int,
    ordered: bool | None,
    declared: Declared,
    listed: Sequence[Any] = (),
) -> Variable:
    """Give a column its kind, from its distinct values and the number of rows that have one.

    `listed` holds all its categories, if it is stored as such and some have no row.
    """
    levels = text.tidy_levels(values)
    if ordered is None:
        levels = in_order(levels)
    if declared is None:
        variable = _by_rules(label, levels, rows, ordered)
    else:
        variable = _as_declared(label, levels, ordered, declared)
    if variable.levels and not variable.listed and 0 < len(listed) <= MANY:
        finder, every = Finder(variable.levels), text.tidy_levels(list(listed))
        codes = map(finder.code, every)
        every = [*dict.fromkeys(variable.levels[k] if k >= 0 else v for v, k in zip(every, codes))]
        if not (variable.unit or variable.unknown) and set(every) > set(variable.levels):
            numbers = variable.numbers and not text.oddest(every)
            return variable._replace(listed=tuple(every), numbers=numbers)
    return variable


def _by_rules(label: Hashable, levels: list[Any], rows: int, ordered: bool | None) -> Variable:
    if not levels:
        return Variable(label, Kind.NUMERIC, (), True, "no values", skip="empty")
    types = set(map(type, levels))
    if not ordered and all(map(ends, levels)):
        levels, ordered = sorted(levels, key=ends), True  # type: ignore[arg-type]
    if ordered or types == {pd.Interval}:
        kind = Kind.ORDINAL if len(levels) > 2 else Kind.CATEGORICAL  # any two are in order
        return Variable(label, kind, tuple(levels), False, "ordered labels", ordered=True)
    if str not in types and all(issubclass(t, TIMES) for t in types):
        return _from_times(label, levels)
    many = len(levels) > FEW or rows < 2 * len(levels)
    what, how = text.written_as(levels, many) if str in types else text.Written()
    if what == "numbers" or _are_numbers(types):
        numbers = sorted({text.number(str(v), how) for v in levels}) if str in types else levels
        if ordered is None or how or any(number % 1 for number in numbers):
            return _from_numbers(label, numbers, rows, how)
        what = "digits"  # whole numbers that are stored as categories
    if what == "dates":
        return _from_dates_as_text(label, levels, how)
    if what == "problem":
        problem = f"Column {label!r} {how}, or pass types={{{label!r}: 'categorical'}}."
        return Variable(label, Kind.CATEGORICAL, tuple(levels), reason="text", problem=problem)
    words = len(levels) <= 10 * MANY and not hints.names_identifier(label)  # case tells ids apart
    levels, note = merge(label, levels) if words else (levels, "")
    skip = ""
    if len(levels) == rows > 2:
        skip = "unique text"
    elif len(levels) > min(MANY, max(FEW, rows / 2)):
        skip = f"{len(levels):,} different labels"
    return Variable(label, Kind.CATEGORICAL, tuple(levels), what == "digits", "labels", note, skip)


def _from_times(label: Hashable, values: list[Any]) -> Variable:
    variable = Variable(label, Kind.NUMERIC, (), True, "time, in days", time=True)
    if isinstance(values[0], dates.DURATIONS):
        return variable
    if isinstance(values[0], pd.Period):
        return variable._replace(zone="", period=values[0].freqstr)
    return variable._replace(zone=dates.zone_of(values))


def _from_dates_as_text(label: Hashable, values: list[Any], form: str) -> Variable:
    zone, reason = dates.zone_of(list(map(str, values)), form), "dates as text: time, in days"
    return Variable(label, Kind.NUMERIC, (), True, reason, time=True, date_format=form, zone=zone)


def _are_numbers(types: set[type]) -> bool:
    return str not in types and all(issubclass(t, Real | Decimal) and t is not bool for t in types)


def _from_numbers(label: Hashable, values: list[Any], rows: int, unit: str) -> Variable:
    if unit:  # amounts are measurements, however few
        return Variable(label, Kind.NUMERIC, (), True, "numbers as written", unit=unit)
    variable = Variable(label, Kind.NUMERIC, (), True, "numbers")
    if len(values) > PROOF or any(value % 1 != 0 for value in values):
        return variable
    variable = unknowns.mark(variable, np.array(list(map(text.as_float, values))))
    levels = tuple(int(value) for value in values if value not in variable.unknown)
    if len(levels) > FEW:
        return variable
    if len(levels) > 2 and rows < 2 * len(levels):
        return variable._replace(levels=levels, reason="whole numbers that seldom repeat")
    if len(levels) <= 3:
        kind, reason = Kind.CATEGORICAL, "at most 3 whole numbers"
    else:
        kind, reason = Kind.ORDINAL, f"4 to {FEW} whole numbers"
    return variable._replace(kind=kind, levels=levels, reason=reason)


def _as_declared(
    label: Hashable, levels: list[Any], ordered: bool | None, declared: Declared
) -> Variable:
    """Give a column the kind that `types` asks for, if it can take it."""
    numbers = _are_numbers(set(map(type, levels)))
    if numbers and not any(level % 1 for level in levels):
        levels = list(map(int, levels))
    listed: tuple[Any, ...] = ()
    if not isinstance(declared, str):
        order = list(dict.fromkeys(declared or ()))
        codes = list(map(Finder(order).code, levels))
        if others := [level for level, code in zip(levels, codes) if code < 0]:
            raise PdgmValueError(f"The order in types= for {label!r} lacks {listing(others)}.")
        levels = [order[code] for code in sorted(set(codes))]
        listed = tuple(order) if len(levels) < len(order) else ()
        declared, ordered, numbers = Kind.ORDINAL, True, False
    check_option(f"types[{label!r}]", declared, [kind.value for kind in Kind])
    kind = Kind(declared)
    variable = Variable(label, kind, tuple(levels), numbers, ordered=bool(ordered), listed=listed)
    if kind is Kind.NUMERIC and not ordered:
        variable = _as_numeric(label, levels)
    elif kind is Kind.ORDINAL and levels and not ordered and all(map(ends, levels)):
        variable = variable._replace(levels=tuple(sorted(levels, key=ends)))  # type: ignore[arg-type]
    elif kind is Kind.ORDINAL and not (numbers or ordered is not None or len(levels) <= 2):
        raise PdgmValueError(
            f"The labels of {label!r} have no order. List them from lowest to highest, "
            f"as in types={{{label!r}: {levels[:FEW]}}}."
        )
    return variable._replace(reason="set by types=", declared=True)


def _as_numeric(label: Hashable, levels: list[Any]) -> Variable:
    if levels and all(isinstance(level, TIMES) for level in levels):
        return _from_times(label, levels)
    texts = [level for level in levels if isinstance(level, str)]
    what, how = text.written_as(texts, True) if texts else text.Written()
    if what == "dates":
        return _from_dates_as_text(label, texts, how)
    variable = Variable(label, Kind.NUMERIC, (), True, unit=how if what == "numbers" else "")
    try:
        encode(levels, variable)
    except PdgmValueError:
        raise PdgmValueError(
            f"Column {label!r} cannot be numeric: it holds {listing(text.oddest(levels), 3)}. "
            "Convert it with pd.to_numeric, or take it out of types=."
        ) from None
    return variable
