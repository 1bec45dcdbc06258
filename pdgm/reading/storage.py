"""The many ways to store a column, reduced to two: an array of numbers, or distinct values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.errors import PdgmImportError, PdgmTypeError
from pdgm.reading import dates


class Distinct(NamedTuple):
    """A column's distinct values, and each row's position among them (-1 for a gap)."""

    values: list[Any]
    codes: np.ndarray
    ordered: bool | None = None  # None unless stored as categories, whose order is then kept
    listed: tuple[Any, ...] = ()  # all the categories, where some have no row


def column(frame: pd.DataFrame, j: int) -> Any:
    """Give a column's own array. pandas' public ways build a Series, which doubles a quick call."""
    return as_array(frame._get_column_array(j))


def from_arrow(table: Any) -> pd.DataFrame:
    """Convert a table of Polars, DuckDB or any other library that hands over an Arrow stream."""
    try:
        import pyarrow as pa
    except ImportError as error:
        raise PdgmImportError(
            f"Reading a {type(table).__name__} needs PyArrow. Install it with: pip install pyarrow"
        ) from error
    try:
        return pa.table(table).to_pandas(date_as_object=False)
    except pa.ArrowException as error:
        raise PdgmTypeError(
            f"This {type(table).__name__} is no table for pandas: {error}"
        ) from None


def as_array(values: Any) -> Any:
    """Give a Series, an Index, a list or an array as a NumPy array or one of pandas' own."""
    if isinstance(values, pd.Series | pd.Index):
        plain = isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM"
        values = values.values if plain else values.array
    elif not isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        values = np.fromiter(values, object)
    elif isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype.kind != "O":
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
    return np.asarray(values) if isinstance(values, pd.arrays.SparseArray) else values


def as_numbers(array: Any) -> np.ndarray | None:
    """Give a column stored as numbers or times as a NumPy array; times count in days."""
    kind = array.dtype.kind
    if kind in "fiu":
        return array if isinstance(array, np.ndarray) else array.to_numpy(float, na_value=np.nan)
    return dates.days(array) if kind in "mM" else None


def distinct(array: Any) -> Distinct:
    """Find the values that occur, without hashing the rows where the storage allows it.

    Raises TypeError where they cannot be told apart, as with lists.
    """
    if isinstance(array, pd.Categorical):
        every = as_list(array.dtype.categories)
        values, codes = _used(every, array.codes)
        listed = tuple(every) if len(values) < len(every) else ()
        return Distinct(values, codes, bool(array.ordered), listed)
    if isinstance(array, np.ndarray):
        if array.dtype.kind == "b":
            return Distinct(*_used([False, True], array.view(np.int8)))
        if array.dtype.kind in "iu" and len(array):
            low, high = int(array.min()), int(array.max())
            if high - low < 100:
                codes = (array - low if low else array).astype(np.int8, copy=False)
                return Distinct(*_used(list(range(low, high + 1)), codes))
        if array.dtype.kind in "mM":
            return distinct(pd.array(array))
        codes, values = pd.factorize(array.astype(float) if array.dtype == np.float16 else array)
    elif str(array.dtype).startswith("dictionary"):
        return distinct(pd.Categorical(array.__arrow_array__().to_pandas()))
    else:
        try:
            codes, values = array.factorize()
        except NotImplementedError as error:  # Arrow's lists and structs
            raise TypeError(error) from None
    return Distinct(as_list(values), codes)


def as_list(values: Any) -> list[Any]:
    """Give an index or an array as a list. pandas iterates slowly over Arrow's text."""
    array = None if isinstance(values, pd.MultiIndex) else getattr(values, "array", values)
    if isinstance(array, pd.arrays.ArrowStringArray):
        return array.__arrow_array__().to_pylist()
    return values.tolist()


def _used(values: list[Any], codes: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Drop the values that no row has. The first rows mostly show that there are none."""
    if len(values) <= 16 and len({*codes[:64].tolist(), -1}) > len(values):
        return values, codes
    for rows in (codes[:: len(codes) // 4096 + 1], codes):
        used = np.bincount(rows.astype(np.intp) + 1, minlength=len(values) + 1)[1:] > 0
        if used.all():
            return values, codes
    positions = np.append(np.cumsum(used) - 1, -1).astype(codes.dtype)
    return [value for value, keep in zip(values, used) if keep], positions[codes]
