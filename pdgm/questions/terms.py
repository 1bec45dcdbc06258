"""Rows whose gaps are filled or whose column is held at a value, and the questions' own terms."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from pdgm.sources.chunk import Chunk
from pdgm.stats.features import Combination, Features, Groups, Term
from pdgm.stats.variance import Design


@dataclass(frozen=True)
class Rows:
    """A chunk whose gaps are filled: with a number, or with a level's code.

    `held` replaces columns by one value, or by one for each row. A held NaN is a gap.
    """

    chunk: Chunk
    fills: Mapping[int, float]
    held: Mapping[int, Any]

    def __len__(self) -> int:
        return len(self.chunk)

    @property
    def design(self) -> Design:
        return self.chunk.design

    def gaps(self, j: int) -> np.ndarray:
        return np.isnan(self._values(j))

    def values(self, j: int) -> np.ndarray:
        values = self._values(j)
        return np.where(np.isnan(values), self.fills[j], values) if j in self.fills else values

    def codes(self, j: int) -> np.ndarray:
        if j in self.held:  # only labels are asked for codes, and their scores rise
            scores = np.array(self.chunk.variables[j].scores)
            codes = np.where(self.gaps(j), -1, np.abs(self.held[j] - scores).argmin())
        else:
            codes = self.chunk.codes(j).astype(np.intp)
        return np.where(codes < 0, int(self.fills.get(j, 0)), codes)

    def _values(self, j: int) -> np.ndarray:
        if j in self.held:
            return np.broadcast_to(np.asarray(self.held[j], float), len(self))
        return self.chunk.values(j)


class Held(Features):
    """Some rows' features with one column changed. Terms without it are not computed again."""

    def __init__(self, actual: Any, column: int, value: Any) -> None:
        super().__init__(replace(actual.rows, held={**actual.rows.held, column: value}))
        self.actual, self.column = actual, column

    def __missing__(self, term: Term) -> Any:
        if self.column not in columns_of(term):
            return self.actual[term]
        if not isinstance(term, Combination) or all(
            self.column in columns_of(t) for t in term.terms
        ):
            return super().__missing__(term)
        self[term] = self._moved(term)
        return self[term]

    def _moved(self, term: Combination) -> np.ndarray:
        """Update fitted values by the few terms that change."""
        sums, start = self.actual[term].copy(), 0
        for part in term.terms:
            own = slice(start, start := start + len(self.actual[part]))
            if self.column in columns_of(part):
                sums += term.weights[:, own] @ (self[part] - self.actual[part])
        if term.groups is not None:
            sums += term.offsets[:, self[term.groups.index]]
            sums -= term.offsets[:, self.actual[term.groups.index]]
        return sums


@lru_cache(4096)
def columns_of(term: Any) -> frozenset[int]:
    """Give the columns that a term is made of."""
    if hasattr(term, "column") or hasattr(term, "columns"):
        return frozenset(getattr(term, "columns", None) or [term.column])
    if type(term) is tuple:
        return frozenset().union(*map(columns_of, term))
    parts: Any = vars(term).values() if is_dataclass(term) else ()
    inner: Any = tuple(p for p in parts if is_dataclass(p) or type(p) is tuple)
    return columns_of(inner)


@dataclass(frozen=True)
class Gap:
    """Whether a column has no value."""

    column: int

    def __call__(self, features: Any) -> np.ndarray:
        return features.rows.gaps(self.column)[None].astype(float)


@dataclass(frozen=True)
class Equals:
    """For each of some values, whether a column has it."""

    column: int
    values: tuple[float, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return (features.rows.values(self.column) == np.array(self.values)[:, None]).astype(float)


@dataclass(frozen=True)
class Ones:
    """A constant."""

    def __call__(self, features: Features) -> np.ndarray:
        return np.ones((1, len(features.rows)))


@dataclass(frozen=True)
class Part:
    """Some of another term's features."""

    of: Term
    places: tuple[int, ...]

    @property
    def size(self) -> int:
        return len(self.places)

    def __call__(self, features: Features) -> np.ndarray:
        return features[self.of][list(self.places)]


@dataclass(frozen=True)
class Stacked:
    """The features of several terms."""

    terms: tuple[Term, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return features.stack(self.terms)


@dataclass(frozen=True)
class Levels:
    """An indicator for every group, the first too."""

    groups: Groups

    def __call__(self, features: Features) -> np.ndarray:
        return (features[self.groups.index] == np.arange(self.groups.size)[:, None]).astype(float)


@dataclass(frozen=True, eq=False)
class Merged(Groups):
    """One label's levels, put together: `to` gives each level's group."""

    to: tuple[int, ...]
    given: tuple[int, ...] = ()  # the levels that other columns give away

    @property
    def index(self) -> "_Group":  # type: ignore[override]
        return _Group(self.columns[0], self.to)


@dataclass(frozen=True)
class _Group:
    column: int
    to: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return np.take(self.to, features.rows.codes(self.column))
