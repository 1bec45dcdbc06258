"""The reading rules for one column: its kind, whatever its storage, and its encoding.

A column is first reduced to its distinct values. The rules see only those, so they give one
answer for every storage and for every way of cutting a table into partitions.
"""

import datetime
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, check_option, listing
from pdgm.reading import hints, text
from pdgm.reading.schema import Kind, Variable

FEW = 10  # whole numbers with more distinct values than this are measurements
MANY = 200  # whole-table methods leave out labels with more levels than this
TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)

Declared = str | Sequence[Hashable] | None  # a kind, or the levels of an ordinal column in order


class Distinct(NamedTuple):
    """A column's distinct values, and each row's position among them (-1 for a gap)."""

    values: list[Any]
    codes: np.ndarray
    ordered: bool | None = None  # None unless stored as categories, whose order is then kept


def read(label: Hashable, array: Any, declared: Declared = None) -> tuple[Variable, np.ndarray]:
    """Decide a column's kind, and encode it: as codes if it has levels, else as numbers."""
    numbers = as_numbers(array)
    if numbers is not None and (variable := measurement(label, array, numbers, declared)):
        return mark_identifier(variable, numbers), numbers
    try:
        found = distinct(array)
    except TypeError:
        return unusable(label), np.full(len(array), -1, np.int8)
    ample = 2 * len(found.values) + 2  # no rule tells more rows than this apart
    present = int(np.count_nonzero(found.codes[: 64 * ample] >= 0))
    if present < ample:
        present = int(np.count_nonzero(found.codes >= 0))
    variable = decide(label, found.values, present, found.ordered, declared)
    encoded = recode(found, variable)
    return mark_identifier(variable, encoded), encoded


def encode(array: Any, variable: Variable) -> np.ndarray:
    """Encode further rows of a column that has been read. An unknown level becomes a gap."""
    numbers = None if variable.levels else as_numbers(array)
    return recode(distinct(array), variable) if numbers is None else numbers


def as_numbers(array: Any) -> np.ndarray | None:
    """Give a column stored as numbers or times as a NumPy array; times count in days."""
    kind = array.dtype.kind
    if kind in "fiu":
        return array if isinstance(array, np.ndarray) else array.to_numpy(float, na_value=np.nan)
    return days(array) if kind in "mM" else None


def days(times: Any, date_format: str = "ISO8601") -> np.ndarray:
    """Convert durations to days, and dates to days since 1970."""
    index = pd.Index(times)
    if date_format == text.QUARTERS:
        index = pd.PeriodIndex([t and f"{t[:4]}Q{t[-1]}" for t in times], freq="Q")
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind != "m":
        dates = pd.to_datetime(index, utc=True, format=date_format, cache=False)
        index = pd.DatetimeIndex(dates).tz_localize(None) - np.datetime64(0, "s")
    return pd.TimedeltaIndex(index).to_numpy() / np.timedelta64(1, "D")


def measurement(
    label: Hashable, array: Any, numbers: np.ndarray, declared: Declared
) -> Variable | None:
    """Read a column of numbers or times as numeric, if a few rows already prove that it is."""
    time = array.dtype.kind in "mM"
    if declared not in (None, "numeric") or not (
        time
        or len({v for v in numbers[:16].tolist() if v == v}) > FEW
        or len(pd.unique(numbers[:: len(numbers) // 512 + 1])) > FEW + 1
    ):
        return None
    reason = "set by types=" if declared else "time, in days" if time else "numbers"
    return Variable(label, Kind.NUMERIC, (), True, reason, declared=bool(declared), time=time)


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


def distinct(array: Any) -> Distinct:
    """Find the values that occur, without hashing the rows where the storage allows it."""
    if isinstance(array, pd.Categorical):
        return _used(as_list(array.dtype.categories), array.codes, bool(array.ordered))
    if isinstance(array, np.ndarray):
        if array.dtype.kind == "b":
            return _used([False, True], array.view(np.int8), None)
        if array.dtype.kind in "iu" and len(array):
            low, high = int(array.min()), int(array.max())
            if high - low < 100:
                codes = (array - low if low else array).astype(np.int8, copy=False)
                return _used(list(range(low, high + 1)), codes, None)
        codes, values = pd.factorize(array.astype(float) if array.dtype == np.float16 else array)
    elif "dictionary" in str(array.dtype):
        return distinct(pd.Categorical(array.__arrow_array__().to_pandas()))
    else:
        codes, values = array.factorize()
    return Distinct(as_list(values), codes)


def as_list(values: Any) -> list[Any]:
    """Give an index or an array as a list. pandas iterates slowly over Arrow's text."""
    array = None if isinstance(values, pd.MultiIndex) else getattr(values, "array", values)
    if isinstance(array, pd.arrays.ArrowStringArray):
        return array.__arrow_array__().to_pylist()
    return values.tolist()


def _used(values: list[Any], codes: np.ndarray, ordered: bool | None) -> Distinct:
    """Drop the values that no row has. The first rows mostly show that there are none."""
    if len(values) <= FEW and len({*codes[:64].tolist(), -1}) > len(values):
        return Distinct(values, codes, ordered)
    for rows in (codes[:: len(codes) // 4096 + 1], codes):
        used = np.bincount(rows.astype(np.intp) + 1, minlength=len(values) + 1)[1:] > 0
        if used.all():
            return Distinct(values, codes, ordered)
    positions = np.append(np.cumsum(used) - 1, -1).astype(codes.dtype)
    return Distinct([v for v, keep in zip(values, used) if keep], positions[codes], ordered)


def decide(
    label: Hashable, values: list[Any], rows: int, ordered: bool | None, declared: Declared
) -> Variable:
    """Give a column its kind, from its distinct values and the number of rows that have one."""
    levels = text.tidy_levels(values)
    if ordered is None:
        levels = in_order(levels)
    if declared is not None:
        return _as_declared(label, levels, ordered, declared)
    if not levels:
        return Variable(label, Kind.NUMERIC, (), True, "no values", skip="empty")
    types = set(map(type, levels))
    if ordered or (pd.Interval in types and len(types) == 1):
        kind = Kind.ORDINAL if len(levels) > 2 else Kind.CATEGORICAL  # any two are in order
        return Variable(label, kind, tuple(levels), False, "ordered labels")
    if str not in types and all(issubclass(t, TIMES) for t in types):
        return Variable(label, Kind.NUMERIC, (), True, "time, in days", time=True)
    many = len(levels) > FEW or rows < 2 * len(levels)
    written = text.written_as(levels, many) if str in types else None
    if written == "numbers" or _are_numbers(types):
        numbers = sorted(set(map(float, levels))) if written else levels
        if ordered is None or any(number % 1 for number in numbers):
            return _from_numbers(label, numbers, rows)
        written = "digits"  # whole numbers that are stored as categories
    if written and written[0] in "I%":
        reason = "dates as text: time, in days"
        return Variable(label, Kind.NUMERIC, (), True, reason, time=True, date_format=written)
    if written not in (None, "digits"):
        problem = f"Column {label!r} {written}, or pass types={{{label!r}: 'categorical'}}."
        return Variable(label, Kind.CATEGORICAL, tuple(levels), reason="text", problem=problem)
    skip = ""
    if len(levels) == rows > 2:
        skip = "unique text"
    elif len(levels) > min(MANY, max(FEW, rows / 2)):
        skip = f"{len(levels):,} different labels"
    note = "" if skip else text.case_note(label, levels)
    return Variable(label, Kind.CATEGORICAL, tuple(levels), bool(written), "labels", note, skip)


def _are_numbers(types: set[type]) -> bool:
    return str not in types and all(issubclass(t, Real | Decimal) and t is not bool for t in types)


def in_order(levels: list[Any]) -> list[Any]:
    """Sort levels, as text if they cannot be compared."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=str)


def _from_numbers(label: Hashable, values: list[Any], rows: int) -> Variable:
    if len(values) > FEW or any(value % 1 for value in values):
        return Variable(label, Kind.NUMERIC, (), True, "numbers")
    levels = tuple(map(int, values))
    if len(levels) > 2 and rows < 2 * len(levels):
        return Variable(label, Kind.NUMERIC, levels, True, "whole numbers that seldom repeat")
    if len(levels) <= 3:
        return Variable(label, Kind.CATEGORICAL, levels, True, "at most 3 whole numbers")
    return Variable(label, Kind.ORDINAL, levels, True, f"4 to {FEW} whole numbers")


def _as_declared(
    label: Hashable, levels: list[Any], ordered: bool | None, declared: Declared
) -> Variable:
    """Give a column the kind that `types` asks for, if it can take it."""
    numbers = _are_numbers(set(map(type, levels)))
    if numbers and not any(level % 1 for level in levels):
        levels = list(map(int, levels))
    if not isinstance(declared, str):
        order = list(declared or ())
        if others := [level for level in levels if level not in order]:
            raise PdgmValueError(f"The order in types= for {label!r} lacks {listing(others)}.")
        levels = [level for level in dict.fromkeys(order) if level in levels]
        declared, ordered, numbers = Kind.ORDINAL, True, False
    check_option(f"types[{label!r}]", declared, [kind.value for kind in Kind])
    kind = Kind(declared)
    if kind is Kind.NUMERIC and not ordered:
        try:
            _values(levels)
        except (TypeError, ValueError):
            raise PdgmValueError(
                f"Column {label!r} cannot be numeric: it holds {listing(text.oddest(levels), 3)}. "
                "Convert it with pd.to_numeric, or take it out of types=."
            ) from None
        levels, numbers = [], True
    elif kind is Kind.ORDINAL and not (numbers or ordered is not None or len(levels) <= 2):
        raise PdgmValueError(
            f"The labels of {label!r} have no order. List them from lowest to highest, "
            f"as in types={{{label!r}: {levels[:FEW]}}}."
        )
    return Variable(label, kind, tuple(levels), numbers, "set by types=", declared=True)


def _values(levels: list[Any], date_format: str = "ISO8601") -> np.ndarray:
    """Convert distinct numbers, times, or the text of either, to floats; None is a gap."""
    try:
        return np.array([np.nan if level is None else float(level) for level in levels])
    except (TypeError, ValueError):
        return days(levels, date_format)


def recode(found: Distinct, variable: Variable) -> np.ndarray:
    """Turn positions among the distinct values into the variable's codes or numbers."""
    if variable.levels and tuple(found.values) == variable.levels:
        return found.codes
    values = [text.tidy(value) for value in found.values]
    if not variable.levels:
        try:
            return np.append(_values(values, variable.date_format), np.nan)[found.codes]
        except (TypeError, ValueError):  # the rules saw only a part of very many distinct texts
            raise PdgmValueError(
                f"Column {variable.label!r} holds text among its numbers or dates. "
                "Convert it with to_numeric or to_datetime, and errors='coerce'."
            ) from None
    if variable.numbers and not isinstance(variable.levels[0], str):
        values = [float(value) if isinstance(value, str) else value for value in values]
    position = {level: i for i, level in enumerate(variable.levels)}
    narrow = np.min_scalar_type(-len(position) - 1)
    return np.array([*(position.get(value, -1) for value in values), -1], narrow).take(found.codes)
