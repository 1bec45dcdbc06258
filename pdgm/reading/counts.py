"""Frequency tables: recognise the column of counts, and read it."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.reading import hints, text
from pdgm.reading.columns import FEW
from pdgm.reading.storage import as_numbers, column, distinct

NAMES = frozenset(["freq", "frequency", "count", "counts", "n", "size"])
KEYS = 100  # a column of numbers with more distinct values is a measurement, not a key
HEAD = 1000  # rows that mostly suffice to rule a frequency table out
LONG = 200_000  # a longer table is a frequency table only if the user says so
WIDTH = 30  # in a wider table, only its name makes a column suspect


def named_like_count(label: Hashable) -> bool:
    return isinstance(label, str) and label.strip().casefold() in NAMES


def may_count(label: Hashable, array: Any) -> bool:
    """Whether a column's name, or else its type and first rows, could be those of counts."""
    if named_like_count(label):
        return array.dtype.kind in "fiu" or str(array[:1].tolist()).strip("['] ").isdecimal()
    if array.dtype.kind not in "fiu" or hints.names_identifier(label):
        return False
    return not any(v < 0 or v % 1 > 0 for v in as_numbers(array[:4]).tolist())  # type: ignore[union-attr]


def find(head: Callable[[int], pd.DataFrame], candidates: Sequence[int]) -> int | None:
    """Find the column of counts among the candidates; raise where the table is ambiguous.

    `head` gives the table's first rows.
    """
    first = head(HEAD)
    named = [j for j in candidates if named_like_count(first.columns[j])]
    if not named and not _could_be_cells(first, candidates):
        return None
    if named and any(j not in named for j in _measurements(first)):
        return None
    frame = head(LONG + 1)
    short = len(frame) <= LONG
    if not (short or named):
        return None
    frame = frame.dropna(how="all")
    sizes = _key_sizes(frame)
    if not named:
        many = [j for j, size in sizes.items() if size is None]
        suspects = many or [j for j in sizes if frame.dtypes.iloc[j].kind in "fiu"]
        if len(suspects) != 1 or suspects[0] not in candidates:
            return None
    j = (named or suspects)[0]
    keys = {k: size for k, size in sizes.items() if k != j and k not in named}
    if not keys or None in keys.values():
        return None
    values = pd.to_numeric(frame.iloc[:, j], errors="coerce").to_numpy(float, na_value=np.nan)
    whole = bool(np.all(values >= 0) and np.all(values == np.floor(values)))
    unique = short and not frame.iloc[:, list(keys)].duplicated().any()
    if len(named) == 1 and unique:
        return j
    cells = math.prod(size or 1 for size in keys.values())
    by_design = len(frame) ** 2 > 6 * cells or len(frame) >= 0.75 * cells
    most = [FEW if dtype.kind in "fiu" else 60 for dtype in frame.dtypes]
    few = all((size or 0) <= most[k] for k, size in keys.items())
    if named or (whole and unique and by_design and few and len(keys) > 1):
        label = frame.columns[j]
        raise PdgmValueError(
            f"Column {label!r} may hold the number of cases in each row. If it does, use "
            f"df.gm(freq={label!r}); if each row is one case, df.gm(freq=False)."
        )
    return None


def _could_be_cells(head: pd.DataFrame, candidates: Sequence[int]) -> bool:
    """Rule out, from the first rows, that all columns but one key distinct cells."""
    arrays = [column(head, j) for j in range(head.shape[1])]
    if len(_measurements(head)) > 1:
        return False
    others = [a[:HEAD] for j, a in enumerate(arrays) if j not in candidates]
    if len(candidates) > 1 or not others:
        return True
    rows = list(zip(*(pd.factorize(a)[0].tolist() for a in others if not _opaque(a))))
    rows = [row for row in rows if max(row) >= 0]
    return len(set(rows)) == len(rows) or any(map(_opaque, others))


def _opaque(array: Any) -> bool:
    """Whether an array may hold lists, which cannot be hashed."""
    return array.dtype == object or "<" in str(array.dtype)


def _measurements(head: pd.DataFrame) -> list[int]:
    labels = enumerate(head.columns)
    return [j for j, label in labels if is_measurement(label, column(head, j))]


def is_measurement(label: Hashable, first_rows: Any) -> bool:
    """Whether the first rows show more numbers than a key has, and no row counter."""
    numbers = as_numbers(first_rows)
    if numbers is None or hints.names_identifier(label):
        return False
    return len(pd.unique(numbers)) > KEYS and not hints.counts_rows(numbers)


def _key_sizes(frame: pd.DataFrame) -> dict[int, int | None]:
    """Count each column's values, or give None where they are too many for a key.

    Row counters, identifiers and empty columns say nothing of the layout, and are passed over.
    """
    sizes: dict[int, int | None] = {}
    for j, label in enumerate(frame.columns):
        array = column(frame, j)
        try:
            size = len(distinct(array).values)
        except TypeError:
            continue
        numbers = as_numbers(array)
        counter = numbers is not None and hints.counts_rows(numbers)
        if not size or (size == len(frame) and (counter or hints.names_identifier(label))):
            continue
        most = len(frame) / 2 if numbers is None else min(KEYS, len(frame) / 2)
        sizes[j] = size if size <= most or (size <= FEW and numbers is None) else None
    return sizes


def read(frame: pd.DataFrame, j: int) -> np.ndarray:
    """Read a column of counts. A row that is blank throughout counts for nothing."""
    cells = frame.iloc[:, j]
    numbers = cells if cells.dtype.kind in "fiu" else cells.astype(object).map(text.tidy)
    values = pd.to_numeric(numbers, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    if np.isnan(values).any():
        values[frame.isna().all(axis=1).to_numpy()] = 0
    for wrong, why in [
        (~np.isfinite(values), "are missing or no numbers. Fill them in, or drop those rows"),
        (values < 0, "are negative. Correct them"),
        (
            values != np.floor(values),
            "are not whole. Survey weights are no counts: pass them as df.gm(weights=...)",
        ),
    ]:
        if wrong.any():
            raise PdgmValueError(
                f"Some counts in {cells.name!r} ({listing(cells[wrong].unique().tolist(), 3)}) "
                f"{why}. If each row is one case, use df.gm(freq=False)."
            )
    return values
