"""A node's values as the user stores them: read from a column, and written into its gaps."""

import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.networks.inference import evidence
from pdgm.networks.model import Model, labelled
from pdgm.reading import columns as reading
from pdgm.reading import dates, storage, text
from pdgm.reading.schema import Kind, Variable


def read(model: Model, v: int, array: Any) -> np.ndarray:
    """Give a column as level codes, or as numbers on the linear scale."""
    label, levels = model.labels[v], model.levels[v]
    try:
        if levels:
            return _codes(model, v, storage.distinct(array))
        values = _numbers(array, model.zones.get(v))
    except (TypeError, ValueError):
        kind = f"the levels {listing(levels)}" if levels else "numbers"
        odd = text.oddest(array[pd.notna(array)].tolist())
        raise PdgmValueError(
            f"Column {label!r} must hold {kind}, not {listing(odd[:3])}. "
            "Convert those cells, dates with pd.to_datetime, or make them gaps."
        ) from None
    logged = model.logged[v]
    if np.count_nonzero(wrong := np.isinf(values) | (values <= 0) if logged else np.isinf(values)):
        need = "a log-normal node is positive and finite" if logged else "numbers must be finite"
        raise PdgmValueError(
            f"Column {label!r} holds {values[wrong][0]:g}, and {need}. "
            "Correct those cells, or make them gaps."
        )
    return np.log(values) if logged else values


def _codes(model: Model, v: int, found: storage.Distinct) -> np.ndarray:
    levels = model.levels[v]
    if tuple(found.values) == levels:
        return found.codes
    domain = evidence.domain(model, model.labels[v])
    spelled = {_spelling(level): code for level, code in domain.codes.items()}
    codes = []
    for value in found.values:
        if value not in domain.codes and len(spelled) == len(levels):
            value = levels[k] if (k := spelled.get(_spelling(value))) is not None else value
        codes.append(
            domain.code(value) if value in domain.codes or text.tidy(value) is not None else -1
        )
    return np.array([*codes, -1], np.min_scalar_type(-len(levels) - 1)).take(found.codes)


def _numbers(array: Any, zone: str | None = None) -> np.ndarray:
    """Read numbers or times, however they are stored."""
    form = _date_format(array) or "ISO8601"
    zone = (zone or "") if array.dtype.kind == "M" else zone
    variable = Variable(None, Kind.NUMERIC, date_format=form, zone=zone)
    return np.asarray(reading.encode(array, variable), float)


def _date_format(array: Any) -> str | None:
    """Give the format of a column of dates that are written as text."""
    if array.dtype.kind in "fiumM":
        return None
    words = text.tidy_levels(storage.distinct(array).values)
    return dates.format_of(list(map(str, words))) if words and isinstance(words[0], str) else None


def _spelling(value: Any) -> Any:
    """Reduce a label to what a text file keeps: readers turn "6" into 6.0, and True into "True"."""
    word = str(text.tidy(value))
    if word.lower() in ("true", "false"):
        return word.lower()
    return Decimal(word) if text.PLAIN.fullmatch(word) else word


def filled(column: pd.Series, model: Model, v: int, gaps: np.ndarray, filling: np.ndarray) -> Any:
    """Put codes or numbers into a column's gaps, and keep its type where that can hold them."""
    dtype, index = column.dtype, column.index
    if isinstance(dtype, np.dtype) and dtype.kind in "iub":
        return column  # it cannot have gaps
    if not model.sizes[v]:
        column, filling = _in_kind(column, filling)
    else:
        levels = np.fromiter(model.levels[v], object)
        if isinstance(dtype, pd.CategoricalDtype):
            if new := [x for x in levels if x not in dtype.categories]:
                column = column.cat.set_categories(_extended(dtype.categories, new))
        elif not _holds(dtype, levels):
            column = column.astype(object)
        filling = levels[filling]
    array = column.array.copy()
    array[gaps] = pd.array(filling, dtype=column.dtype)
    return pd.Series(array, index, column.dtype)


def _in_kind(column: pd.Series, numbers: np.ndarray) -> tuple[pd.Series, Any]:
    """Give a numeric node's column in a type that takes new values, and `numbers` in that type."""
    dtype = column.dtype
    if dtype.kind == "f":
        return column, numbers
    first = next(iter(column.dropna()), None)
    written = _date_format(column.array)
    if not (written or dtype.kind in "mM" or isinstance(first, reading.TIMES)):
        return pd.Series(_numbers(column.array)), numbers
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if dtype.kind == "m" or isinstance(first, dates.DURATIONS):
        return column, pd.TimedeltaIndex(dates.to_durations(numbers)).round("s")
    moments = dates.to_dates(numbers, "").round("s")
    if written:
        return column, moments.strftime(written.replace("ISO8601", "%Y-%m-%d"))
    if isinstance(first, pd.Period):
        return column, moments.to_period(first.freq)
    if type(first) is datetime.date or str(dtype).startswith(("date32", "date64")):
        return column, moments.round("D").date
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", getattr(first, "tzinfo", None))
    return column, moments.tz_localize("UTC").tz_convert(zone)


def _extended(categories: pd.Index, new: list) -> pd.Index:
    """Add categories in the same type if it holds them, so that partitions still join."""
    levels = np.fromiter([*categories, *new], object)
    return labelled(levels, dtype=categories.dtype if _holds(categories.dtype, levels) else None)


def _holds(dtype: Any, levels: np.ndarray) -> bool:
    try:
        return all(
            kept in (level, str(level)) for kept, level in zip(pd.array(levels, dtype), levels)
        )
    except (TypeError, ValueError):
        return False
