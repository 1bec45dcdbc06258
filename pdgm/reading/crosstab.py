"""Turn a wide table of counts into a tidy frequency table."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError
from pdgm.labels import as_labels
from pdgm.reading import counts, hints, text


def from_crosstab(wide: pd.DataFrame, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Turn a wide table of counts into one row per cell, with a "count" column.

    Parameters
    ----------
    wide
        Counts, with a variable on each level of the index and of the columns. Leading columns of
        text count as levels of the index. Rows and columns of totals are dropped.
    names
        The variables' names: the index's levels first. By default, those that the levels have.

    Examples
    --------
    >>> import pandas as pd
    >>> wide = pd.DataFrame({"died": [82, 68], "survived": [171, 153]}, ["Boston", "Glamorgan"])
    >>> from_crosstab(wide, names=["centre", "outcome"])
          centre   outcome  count
    0     Boston      died     82
    1     Boston  survived    171
    2  Glamorgan      died     68
    3  Glamorgan  survived    153
    """
    if not isinstance(wide, pd.DataFrame):
        raise PdgmTypeError(f"from_crosstab takes a DataFrame, not a {type(wide).__name__}.")
    wide = wide.dropna(how="all").dropna(how="all", axis=1)
    stubs = 0
    while (
        stubs < wide.shape[1] and pd.to_numeric(wide.iloc[:, stubs], errors="coerce").isna().all()
    ):
        stubs += 1
    rows, columns = _levels(wide.index), _levels(wide.columns[stubs:])
    if stubs:
        keys = wide.iloc[:, :stubs].reset_index(drop=True)
        keys.columns = [_stub_name(label) for label in keys.columns]
        numbered = wide.index.dtype.kind == "i" and wide.index.name is None
        rows = _spread(keys) if numbered else pd.concat([rows, _spread(keys)], axis=1)
    cells = pd.DataFrame({"count": wide.iloc[:, stubs:].to_numpy().ravel(), "cell": 0})
    table = counts.read(cells, 0).reshape(len(rows), len(columns))
    keep_rows, keep_columns = ~_totals(rows, table), ~_totals(columns, table.T)
    row, column = np.nonzero(np.outer(keep_rows, keep_columns))
    parts = [rows.iloc[row].reset_index(drop=True), columns.iloc[column].reset_index(drop=True)]
    tidy = pd.concat(parts, axis=1)
    if names is not None:
        names = as_labels(names)
    else:
        names = [f"X{k}" if pd.isna(name) else name for k, name in enumerate(tidy.columns, 1)]
    if len(set(names) - {"count"}) != tidy.shape[1] or len(names) != tidy.shape[1]:
        raise PdgmValueError(
            f"The table has {tidy.shape[1]} variables, so names= needs as many different names, "
            f"the rows' first and none of them 'count'; it has {names}."
        )
    tidy = tidy.set_axis(names, axis=1).assign(count=table[row, column].astype(np.int64))
    return tidy.groupby(names, sort=False, observed=True, dropna=False).sum().reset_index()


def _levels(index: pd.Index) -> pd.DataFrame:
    return _spread(
        pd.DataFrame({k: index.get_level_values(k) for k in range(index.nlevels)}).set_axis(
            index.names, axis=1
        )
    )


def _stub_name(label: Hashable) -> Hashable:
    parts = label if isinstance(label, tuple) else (label,)
    return next((part for part in parts if not _is_blank(part)), None)


def _is_blank(label: object) -> bool:
    return text.tidy(label) is None or str(label).startswith("Unnamed: ")


def _spread(keys: pd.DataFrame) -> pd.DataFrame:
    """Repeat each outer heading over the blanks that a merged cell leaves after it."""
    keys = keys.copy()
    for k in range(keys.shape[1] - 1):
        outer = keys.iloc[:, k]
        keys.isetitem(k, outer.mask(outer.astype(object).map(_is_blank)).ffill())
    return keys


def _totals(keys: pd.DataFrame, table: np.ndarray) -> np.ndarray:
    """Find the rows that are headed like a total and do sum the rows under their other headings."""
    words = keys.astype(object).map(lambda key: str(key).strip(" :").casefold())
    headed = words.isin([*hints.TOTALS, "all"]).to_numpy()
    plain, totals = ~headed.any(axis=1), np.zeros(len(keys), bool)
    for row in np.flatnonzero(~plain):
        outer = slice(int(headed[row].argmax()))
        under = plain & (words.iloc[:, outer] == words.iloc[row, outer]).all(axis=1).to_numpy()
        totals[row] = np.array_equal(table[under].sum(axis=0), table[row])
        if not totals[row] and "all" not in words.iloc[row].tolist():
            raise PdgmValueError(
                f"The counts under {keys.iloc[row].tolist()} are not the sums of the others. "
                "Look for a typing error, or drop the totals."
            )
    return totals
