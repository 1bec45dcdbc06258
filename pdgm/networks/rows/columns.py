"""A node's values as the user stores them: read from a column, and written into its gaps."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.networks.model import Model, labelled
from pdgm.reading import columns as reading
from pdgm.reading import dates, storage, text
from pdgm.reading.schema import Kind, Variable


def variable(model: Model, v: int, array: Any) -> Variable:
    """Give the way in which a node's column is read: as it was in the fit, if there was one."""
    zone = model.zones.get(v)
    if (fitted := model.variables.get(v)) is None:
        zone = "" if zone is None and _holds_dates(array) else zone
        return Variable(model.labels[v], Kind.NUMERIC, model.levels[v], zone=zone)
    return fitted._replace(levels=model.levels[v])


def _holds_dates(array: Any) -> bool:
    if array.dtype.kind in "fiumbM":
        return array.dtype.kind == "M"
    first = next(iter(array[pd.notna(array)]), None)
    return dates.is_date(first) or bool(_date_format(array))


def unseen(array: Any, codes: np.ndarray) -> np.ndarray:
    """Mark the cells that hold a label, and yet were read as gaps."""
    if len(rows := np.flatnonzero(marks := codes < 0)):
        found = storage.distinct(array[rows])
        marks[rows] = np.array([*(text.tidy(x) is not None for x in found.values), False])[
            found.codes
        ]
    return marks


def read(model: Model, v: int, array: Any) -> np.ndarray:
    """Give a column as level codes, or as numbers on the linear scale."""
    label, values = model.labels[v], reading.encode(array, variable(model, v, array))
    if model.sizes[v]:
        return values
    values = np.asarray(values, float)
    logged = model.logged[v]
    if np.count_nonzero(wrong := np.isinf(values) | (values <= 0) if logged else np.isinf(values)):
        need = "a log-normal node is positive and finite" if logged else "numbers must be finite"
        raise PdgmValueError(
            f"Column {label!r} holds {values[wrong][0]:g}, and {need}. "
            "Correct those cells, or make them gaps."
        )
    return np.log(values) if logged else values


def _date_format(array: Any) -> str | None:
    """Give the format of a column of dates that are written as text."""
    if array.dtype.kind in "fiumM":
        return None
    words = text.tidy_levels(storage.distinct(array).values)
    return dates.format_of(list(map(str, words))) if words and isinstance(words[0], str) else None


def filled(
    column: pd.Series,
    model: Model,
    v: int,
    gaps: np.ndarray,
    filling: np.ndarray,
    whole: bool = False,
) -> Any:
    """Put codes or numbers, perhaps `whole`, into some cells, in the column's type if they fit."""
    dtype, index = column.dtype, column.index
    if isinstance(dtype, np.dtype) and dtype.kind in "iub" and not gaps.any():
        return column
    if isinstance(dtype, pd.SparseDtype):
        return filled(column.sparse.to_dense(), model, v, gaps, filling).astype(dtype)
    if whole and dtype.kind in "iu":
        dtype = "int64" if isinstance(dtype, np.dtype) else "Int64"
        column, filling = column.astype(dtype), filling.astype(np.int64)
    elif not model.sizes[v]:
        column, filling = _in_kind(column, variable(model, v, column.array), filling)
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


def _in_kind(column: pd.Series, read: Variable, numbers: np.ndarray) -> tuple[pd.Series, Any]:
    """Give a numeric node's column in a type that takes new values, and `numbers` in that type."""
    dtype = column.dtype
    if dtype.kind == "f":
        return column, numbers
    first = next(iter(column.dropna()), None)
    if read.zone is None and not (dtype.kind == "m" or isinstance(first, dates.DURATIONS)):
        return pd.Series(np.asarray(reading.encode(column.array, read), float)), numbers
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if read.zone is None:
        return column, pd.TimedeltaIndex(dates.to_durations(numbers)).round("s")
    moments = dates.to_dates(numbers, "").round("s")
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", getattr(first, "tzinfo", None))
    if zone is not None:
        return column, moments.tz_localize("UTC").tz_convert(zone)
    if read.zone:
        moments = moments.tz_localize("UTC").tz_convert(read.zone)
    if isinstance(first, str):
        return column, _as_text(moments, first, _date_format(column.array) or read.date_format)
    moments = moments.tz_localize(None)
    if isinstance(first, pd.Period):
        return column, moments.to_period(first.freq)
    if type(first) is datetime.date or str(dtype).startswith(("date32", "date64")):
        return column, moments.round("D").date
    return column, moments


def _as_text(moments: pd.DatetimeIndex, example: str, form: str) -> Any:
    """Write dates as the column does, with the time of day if it has one."""
    if form == dates.QUARTERS:
        return [f"{moment.year}{example[4:-1]}{moment.quarter}" for moment in moments]
    if form != dates.ISO:
        return moments.strftime(form)
    if len(example) <= len("2020-01-31"):
        return moments.strftime("%Y-%m-%d"[: len(example) - 2])
    offset = "%z" * bool(dates.OFFSET.search(example))
    return moments.strftime(f"%Y-%m-%d{example[10]}%H:%M:%S{offset}")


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
