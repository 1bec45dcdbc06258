"""Dummy columns that together are one variable, as `pd.get_dummies` leaves them.

The variable's name tells its columns, so any table that has them also has the variable: "size"
stands for all of size_small, size_large and so on, "occ" for occ1 and occ2,
and "a|b|c" for a, b and c.
"""

from collections.abc import Hashable, Sequence
from string import digits

import numpy as np
import pandas as pd

from pdgm.reading import storage

BASE = "none of these"  # the level of the rows in which no dummy is set


def members(name: Hashable, labels: Sequence[Hashable]) -> dict[int, str]:
    """Find the columns that a name stands for, and the level that each indicates."""
    if not isinstance(name, str) or name in labels:
        return {}
    parts, prefix = name.split("|"), f"{name}_"
    if len(parts) > 1:
        found = {j: str(label) for j, label in enumerate(labels) if str(label) in parts}
        return found if len(found) == len(parts) else {}
    found = {
        j: label.removeprefix(prefix)
        for j, label in enumerate(labels)
        if isinstance(label, str) and label.startswith(prefix)
    }
    found = found or {
        j: label.removeprefix(name)
        for j, label in enumerate(labels)
        if isinstance(label, str)
        and label.startswith(name)
        and label.removeprefix(name).isdecimal()
    }
    return found if len(found) > 1 else {}


def name_of(columns: Sequence[int], labels: Sequence[Hashable]) -> str | None:
    """Give the name that stands for exactly these columns, if there is one."""
    texts = sorted(str(labels[j]) for j in columns)
    words = texts[0].split("_")
    names = [
        *("_".join(words[:k]) for k in range(len(words) - 1, 0, -1)),
        texts[0].rstrip(digits),
        "|".join(texts),
    ]
    return next((name for name in names if members(name, labels).keys() == set(columns)), None)


def combine(frame: pd.DataFrame, levels: dict[int, str]) -> pd.Categorical | None:
    """Give each row's level, or None unless the columns are flags of which at most one is set."""
    order = sorted(levels, key=levels.__getitem__)
    flags = np.empty((len(order), len(frame)))
    for row, j in zip(flags, order):
        try:
            row[:] = pd.Series(storage.column(frame, j)).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError):
            return None
    ones, gaps = flags == 1, np.isnan(flags)
    if not (ones | gaps | (flags == 0)).all() or (ones.sum(axis=0) > 1).any():
        return None
    unset = np.where(gaps.any(axis=0), -1, len(order))
    codes = np.where(ones.any(axis=0), ones.argmax(axis=0), unset)
    names = pd.Index([*map(levels.get, order), BASE])
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()
