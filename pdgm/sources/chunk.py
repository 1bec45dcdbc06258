"""Some rows of some encoded columns: what a function summed over a source receives."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.reading.schema import Variable
from pdgm.stats.variance import Design

LARGEST = 1e140


class Chunk:
    """Encoded columns by position. `weights` are whole counts, or None where each row is one."""

    __slots__ = ("arrays", "origin", "size", "variables", "weights")

    def __init__(
        self,
        variables: Mapping[int, Variable],
        arrays: Mapping[int, np.ndarray],
        size: int,
        weights: np.ndarray | None = None,
        origin: Design | None = None,
    ) -> None:
        self.origin = origin  # each row's survey weight, cluster and stratum
        self.variables, self.arrays, self.size, self.weights = variables, arrays, size, weights

    def __len__(self) -> int:
        return self.size

    @property
    def n(self) -> float:
        """The number of observations."""
        return self.size if self.weights is None else float(self.weights.sum())

    @property
    def design(self) -> Design:
        """How these rows came about."""
        return (
            Design(self.weights) if self.origin is None else Design(self.weights, *self.origin[1:])
        )

    def codes(self, j: int) -> np.ndarray:
        """Each row's level, or -1. The type may be as narrow as int8."""
        if not self.variables[j].levels:
            return np.full(self.size, -1, np.int8)
        return self.arrays[j]

    def values(self, j: int) -> np.ndarray:
        """Each row's number or score, or NaN. It may be the user's own memory: never write."""
        if self.variables[j].levels:
            return np.array([*self.variables[j].scores, np.nan]).take(self.arrays[j])
        return self.arrays[j].astype(float, copy=False)

    def matrix(self, columns: Sequence[int]) -> np.ndarray:
        """A new array of rows by columns, with NaN for gaps."""
        matrix = np.empty((len(columns), self.size))
        for row, j in zip(matrix, columns):
            row[:] = self.values(j)
        if (vast := np.abs(matrix) > LARGEST).any():
            k = int(vast.any(axis=1).argmax())
            fault = (
                "infinite values. Correct them, or make them gaps with "
                "df.replace([np.inf, -np.inf], np.nan)"
                if np.isinf(matrix[k]).any()
                else f"values beyond {LARGEST:g}, whose squares overflow. Rescale it"
            )
            raise PdgmValueError(f"Column {self.variables[columns[k]].label!r} holds {fault}.")
        return matrix.T

    def gaps(self, j: int) -> np.ndarray:
        """Whether each row lacks its value."""
        return self.arrays[j] < 0 if self.variables[j].levels else np.isnan(self.arrays[j])

    def complete(self, columns: Iterable[int]) -> "Chunk":
        """The rows that have a value in each of these columns."""
        gaps = None
        for j in columns if self.size else ():
            array = self.arrays[j]
            if not array[array.argmin()] >= (0 if self.variables[j].levels else -np.inf):  # or NaN
                gaps = self.gaps(j) if gaps is None else gaps | self.gaps(j)
        return self if gaps is None else self.take(np.flatnonzero(~gaps))

    def only(self, columns: Iterable[int]) -> "Chunk":
        """The same rows, without the other columns."""
        arrays = {j: self.arrays[j] for j in columns}
        return Chunk(self.variables, arrays, self.size, self.weights, self.origin)

    def take(self, rows: Any) -> "Chunk":
        """The rows that a slice, a mask or positions pick."""
        arrays = {j: array[rows] for j, array in self.arrays.items()}
        weights = None if self.weights is None else self.weights[rows]
        picked = next(iter(arrays.values())) if arrays else np.empty(self.size, bool)[rows]
        return Chunk(
            self.variables, arrays, len(picked), weights, self.origin and self.origin.take(rows)
        )

    def unweighted(self) -> "Chunk":
        """The same rows, each counted once."""
        return self.recounted(None)

    def recounted(self, counts: np.ndarray | None) -> "Chunk":
        """The same rows, with other counts."""
        return Chunk(self.variables, self.arrays, self.size, counts, self.origin)

    def distinct(self) -> "Chunk":
        """Each different row once, with its count."""
        arrays = [*self.arrays.values(), *(a for a in self.design[1:] if a is not None)]
        alike = np.zeros(self.size, np.int64)
        for array in arrays:
            codes, values = pd.factorize(array, use_na_sentinel=False)
            alike = pd.factorize(alike * len(values) + codes)[0]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(alike), prepend=-1))
        return self.take(first).recounted(np.bincount(alike, self.weights).astype(float))

    @staticmethod
    def join(chunks: Sequence["Chunk"]) -> "Chunk":
        """The rows of several chunks of one table."""
        first = chunks[0]
        arrays = {j: np.concatenate([c.arrays[j] for c in chunks]) for j in first.arrays}
        parts = zip(*(chunk.design for chunk in chunks))
        design = Design(*(None if part[0] is None else np.concatenate(part) for part in parts))
        origin = first.origin and design
        return Chunk(first.variables, arrays, sum(map(len, chunks)), design.counts, origin)


def add(a: Any, b: Any) -> Any:
    """Add two chunks' results; lists, plain tuples and dicts add item by item."""
    if type(a) in (list, tuple):
        return type(a)(map(add, a, b))
    if type(a) is dict:
        return a | b | {key: add(a[key], b[key]) for key in a if key in b}
    return a + b
