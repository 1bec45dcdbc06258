"""A source of some rows of another: a group, or a bootstrap sample."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

T = TypeVar("T")


class Subset(Source):
    """Picked rows with their own weights. Kinds and levels stay those of the whole table."""

    def __init__(self, whole: Source, picked: np.ndarray, weights: np.ndarray | None) -> None:
        super().__init__(whole.labels)
        self.whole, self.weights, self.counts = whole, weights, whole.counts
        self.picked = np.flatnonzero(picked) if picked.dtype == bool else picked
        self.arrays: dict[int, np.ndarray] = {}

    @property
    def n(self) -> float:
        return self.rows(()).n

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        return self.whole.describe(columns)

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        return self.whole.notes(columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> Chunk:
        whole = self.whole.rows(columns, purpose)
        for j in set(columns) - self.arrays.keys():
            self.arrays[j] = whole.arrays[j].take(self.picked)
        arrays = {j: self.arrays[j] for j in columns}
        return Chunk(whole.variables, arrays, len(self.picked), self.weights)

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        return function(self.rows(columns))
