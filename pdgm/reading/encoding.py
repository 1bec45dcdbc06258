"""Read values as a variable's column was read, whether they come as rows or as evidence."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.reading import dates, storage, text, unknowns
from pdgm.reading.levels import Finder
from pdgm.reading.schema import Variable


def encode(array: Any, variable: Variable) -> np.ndarray:
    """Encode further values of a column that has been read, in any storage or as a list.

    A variable with levels gets their codes, and -1 for a gap or a label that it has not seen.
    Any other gets numbers, and NaN for a gap; a value that is no such number is an error.
    """
    array = storage.as_array(array)
    kind = "" if variable.levels else array.dtype.kind
    if kind == "M" and variable.zone is not None:
        return dates.days(array, variable.zone, variable.period)
    if kind in ("f", "i", "u", "m") and variable.zone is None:
        return unknowns.blank(storage.as_numbers(array), variable)  # type: ignore[arg-type]
    try:
        found = storage.distinct(array)
    except TypeError:
        raise PdgmValueError(
            f"Column {variable.label!r} holds lists or the like. Give each value its own row."
        ) from None
    return recode(found, variable)


def recode(found: storage.Distinct, variable: Variable) -> np.ndarray:
    """Turn positions among the distinct values into the variable's codes or numbers."""
    if variable.levels:
        if tuple(found.values) == variable.levels:
            return found.codes
        codes = [*map(Finder(variable.levels).code, found.values), -1]
        return np.array(codes, np.min_scalar_type(-len(variable.levels) - 1)).take(found.codes)
    read = numbers(found.values, variable)
    lost = (text.tidy(found.values[k]) for k in np.flatnonzero(np.isnan(read)))
    if odd := [v for v in lost if v is not None and not text.GAP.fullmatch(str(v))]:
        unit = f" such as {variable.unit.replace('{}', '12')!r}" * bool(variable.unit)
        need = f"numbers{unit}" if variable.zone is None else "dates such as '2020-01-31'"
        raise PdgmValueError(
            f"Column {variable.label!r} must hold {need}, not {listing(odd[:3])}. "
            "Convert those cells, or make them gaps."
        )
    return np.append(unknowns.blank(read, variable), np.nan)[found.codes]


def numbers(values: list[Any], variable: Variable) -> np.ndarray:
    """Read a few values of a measurement; NaN for each that is none."""
    values = list(map(text.tidy, values))
    if variable.zone is not None:
        return dates.read(values, variable.date_format, variable.zone, variable.period)
    return np.array([_number(value, variable) for value in values], float)


def _number(value: Any, variable: Variable) -> float:
    try:
        if isinstance(value, dates.DURATIONS):
            return dates.days([value])[0]
        if not isinstance(value, str):
            return np.nan if isinstance(value, (bytes, *dates.DATES)) else text.as_float(value)
        if variable.time:  # without a unit, pandas would take it for nanoseconds
            return dates.days([pd.Timedelta(value)])[0] if re.search("[a-zA-Z:]", value) else np.nan
        return text.number(value, variable.unit)
    except (TypeError, ValueError, OverflowError):
        return np.nan
