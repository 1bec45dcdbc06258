"""Signs that a table is not what it seems: misread files, identifiers, rows of totals."""

import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing

INDEX = re.compile(r"(?i)row[ _.]?names?|index|unnamed: 0")
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-]|u|p|hh|case|child|customer|person|school|student|subj(ect)?|user)?id|id[ _.-].*"
    r"|(case|doc|record|row|serial)[ _.]?(no|nr|num|number)|subj(ect)?|patient|participant"
    rf"|respondent|{INDEX.pattern[4:]})|.*[a-z]I[Dd]"
)
CLOCK = re.compile(r"(?i)(.*[ _.])?(t|time|day|week|month|quarter|year|period|trend|age|step)s?")
DERIVED = re.compile(
    r"(?i)(.*[ _.])?(change|diff(erence)?|delta|gain|growth|loss|net|profit|total|sum)([ _.].*)?"
)
TOTALS = frozenset(["total", "totals", "grand total", "sum"])


def bare_label(label: Any) -> Any:
    """Strip the space around a label. A missing one, which equals nothing, becomes text."""
    if type(label) is str:
        return label.strip()
    if type(label) is tuple:
        return tuple(part if type(part) is str else bare_label(part) for part in label)
    missing = label is pd.NA or label is pd.NaT or (isinstance(label, float) and label != label)
    return str(label) if missing else label


def bare_labels(labels: list[Hashable]) -> list[Hashable]:
    """Give bare labels. Space stays where it is all that tells two of them apart."""
    bare = list(map(bare_label, labels))
    if len(set(bare)) == len(set(labels)):
        return bare
    return [old if type(old) is str else new for old, new in zip(labels, bare)]


def names_identifier(label: Hashable) -> bool:
    return isinstance(label, str) and bool(IDENTIFIER.fullmatch(label.strip()))


def names_index(label: Hashable) -> bool:
    return isinstance(label, str) and bool(INDEX.fullmatch(label))


def names_time(label: Hashable) -> bool:
    return isinstance(label, str) and bool(CLOCK.fullmatch(label))


def names_derived(label: Hashable) -> bool:
    return isinstance(label, str) and bool(DERIVED.fullmatch(label))


def counts_rows(numbers: np.ndarray) -> bool:
    """Whether numbers run 0, 1, 2 ... or 1, 2, 3 ..."""
    return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def is_text(dtype: Any) -> bool:
    return dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype)


def check_last_row(label: Hashable, last: Any, occurrences: Callable[[], int]) -> None:
    """Refuse a table whose first column ends in a word for totals that it has nowhere else."""
    if isinstance(last, str) and last.strip(" :").casefold() in TOTALS and occurrences() == 1:
        raise PdgmValueError(
            f"The last row has {last!r} in {label!r}, so it seems to sum up the others. "
            "Drop that row, or rename it if it is a case."
        )


def check_square(frame: pd.DataFrame) -> None:
    """Refuse a covariance or correlation matrix that is handed over as if it held rows."""
    headed = frame.shape[1] == len(frame) + 1  # read from a file, with the names as a column
    names = frame.iloc[:, 0] if headed else frame.index
    square = frame.iloc[:, int(headed) :]
    if list(map(str, names)) != list(map(str, square.columns)):
        return
    if any(dtype.kind != "f" for dtype in square.dtypes):
        return
    matrix = square.to_numpy(float, na_value=np.nan)
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    bound = np.outer(matrix.diagonal(), matrix.diagonal()) * (1 + 1e-6)
    if np.allclose(matrix, matrix.T) and (matrix**2 <= bound).all():
        raise PdgmValueError(
            "This table is a covariance or correlation matrix, and holds no rows of data. "
            "Use pdgm.from_covariance(matrix, n), with the number of rows behind it."
        )


def check_layout(frame: pd.DataFrame) -> None:
    """Name the likely cause where the labels show that a file was misread."""
    labels = [label for label in frame.columns if isinstance(label, str)]
    unnamed = [label for label in labels if label.startswith("Unnamed: ")]
    header = "".join(labels)
    cause = ""
    if header.startswith("sep="):
        mark = labels[0][4:] or ","
        cause = f"The file starts with a sep= line. Read it with sep={mark!r}, skiprows=1"
    elif marks := [m for m in ";\t|," if header.count(m) >= len(labels) == frame.shape[1] == 1]:
        cause = f"The only column is {header!r}. Read the file with sep={marks[0]!r}"
    elif frame.shape[1] == 1 and labels and frame.index.dtype.kind == "O":
        cause = f"The only column is {header!r}, which seems a title. Read the file with skiprows="
    elif len(unnamed) >= max(len(labels) / 2, 1) and _holds_header(frame[unnamed]):
        cause = (
            f"The columns are {listing(labels, 3)}, so a title or another heading seems to stand "
            "above the header. Read the file with skiprows="
        )
    elif sum(bool(re.fullmatch(r"-?\d+\.\d\d+", label)) for label in labels) > len(labels) / 2:
        first = pd.to_numeric(pd.Series(labels), errors="coerce").dropna()
        if not first.is_monotonic_increasing and not first.is_monotonic_decreasing:
            cause = (
                f"The columns are {listing(labels, 3)}, so the file seems to have no header. "
                "Read it with header=None"
            )
    if cause:
        raise PdgmValueError(f"{cause}.")


def _holds_header(unnamed: pd.DataFrame) -> bool:
    """Whether columns without a label are more than a saved index, and start with text."""
    cells = unnamed.drop(columns="Unnamed: 0", errors="ignore").head(20).to_numpy().ravel()
    return any(isinstance(cell, str) for cell in cells)
