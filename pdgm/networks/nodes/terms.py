"""Sums of terms in a node's parents, as tables that hold no row.

A parent is its place among the node's parents. Its values are numbers or level codes, in arrays
that broadcast against each other, so a parent that does not vary is looked up only once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from pdgm.stats.features import outer


@dataclass(frozen=True, eq=False)
class Curves:
    """Features of a number: `basis` (features, knots), joined by lines and flat past the ends."""

    parent: int
    knots: np.ndarray
    basis: np.ndarray

    def __len__(self) -> int:
        return len(self.basis)

    def features(self, x: np.ndarray) -> np.ndarray:
        return _between(self.knots, self.basis, x)

    def weighted(self, weights: np.ndarray) -> Callable:
        """Give the function `weights` @ features."""
        return partial(_between, self.knots, weights @ self.basis)

    def to_plain(self) -> dict[str, Any]:
        return {"parent": self.parent, "knots": self.knots.tolist(), "basis": self.basis.tolist()}


@dataclass(frozen=True, eq=False)
class Indicators:
    """A feature for each of the sorted `values`: level codes, or numbers that act as labels."""

    parent: int
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def index(self, x: np.ndarray) -> np.ndarray:
        """Give each value's feature, or one past the last."""
        place = self.values.searchsorted(x).clip(max=len(self) - 1)
        return np.where(self.values[place] == x, place, len(self))

    def features(self, x: np.ndarray) -> np.ndarray:
        return np.equal.outer(self.values, x).astype(float)

    def weighted(self, weights: np.ndarray) -> Callable:
        """Give the function `weights` @ features."""
        return partial(self._look_up, np.pad(weights, [(0, 0), (0, 1)]))

    def _look_up(self, table: np.ndarray, x: np.ndarray) -> np.ndarray:
        return table.take(self.index(x), axis=1)

    def to_plain(self) -> dict[str, Any]:
        return {"parent": self.parent, "values": self.values.tolist()}


Factor = Curves | Indicators


@dataclass(frozen=True, eq=False)
class Term:
    """The features of one parent, or their products with another's.

    In a product the second factor is one curve, or both are indicators.
    """

    factors: tuple[Factor, ...]

    def __len__(self) -> int:
        return int(np.prod([len(factor) for factor in self.factors]))

    @property
    def parents(self) -> tuple[int, ...]:
        return tuple(factor.parent for factor in self.factors)

    def features(self, parents: Any) -> np.ndarray:
        """Give (features, rows)."""
        blocks = (factor.features(parents[factor.parent]) for factor in self.factors)
        return reduce(outer, blocks)

    def weighted(self, weights: np.ndarray) -> Callable:
        """Give the function `weights` @ features, of one array for each factor."""
        if len(self.factors) == 1:
            return self.factors[0].weighted(weights)
        first, second = self.factors
        if isinstance(second, Curves):
            return partial(_times, first.weighted(weights), second.features)
        table = weights.reshape(-1, len(first), len(second))
        return partial(_crossed, np.pad(table, [(0, 0), (0, 1), (0, 1)]), first, second)

    def renumbered(self, places: Mapping[int, int]) -> "Term":
        """Give the same term, with its parents in other places."""
        return Term(tuple(replace(f, parent=places[f.parent]) for f in self.factors))


@dataclass(frozen=True, eq=False)
class Sum:
    """`coefficients` (sums, 1 + features) times a constant and the features of the terms."""

    terms: tuple[Term, ...]
    coefficients: np.ndarray

    def __post_init__(self) -> None:
        fitting = self.coefficients.shape[1:] == (1 + sum(map(len, self.terms)),)
        if not (fitting and np.isfinite(self.coefficients).all()):
            raise ValueError("a sum needs one finite coefficient for each feature")

    def __getstate__(self) -> dict:
        return {"terms": self.terms, "coefficients": self.coefficients}

    def __call__(self, parents: Sequence[np.ndarray], ndim: int = 1) -> np.ndarray:
        """Give (sums, ...). The smallest arrays are added first."""
        parts = [function(*(parents[k] for k in places)) for places, function in self._functions]
        total = self.coefficients[:, 0].reshape(-1, *[1] * (parents[0].ndim if parents else ndim))
        for part in sorted(parts, key=np.size):
            fits = part.shape == np.broadcast_shapes(part.shape, total.shape)
            total = np.add(part, total, out=part if fits else None)
        return total

    @property
    def parts(self) -> list[tuple[Term, np.ndarray]]:
        """Each term with its coefficients."""
        ends = np.cumsum([1, *map(len, self.terms)])
        return list(zip(self.terms, np.split(self.coefficients, ends, axis=1)[1:]))

    @cached_property
    def _functions(self) -> list[tuple[tuple[int, ...], Callable]]:
        """One function for all the curves of a parent, and one for each other term."""
        found, curves = [], dict[int, list]()
        for term, weights in self.parts:
            if len(term.factors) == 1 and isinstance(factor := term.factors[0], Curves):
                curves.setdefault(factor.parent, []).append((factor, weights))
            else:
                found.append((term.parents, term.weighted(weights)))
        for parent, own in curves.items():
            knots = np.unique(np.concatenate([factor.knots for factor, _ in own]))
            table = np.sum([weights @ factor.features(knots) for factor, weights in own], axis=0)
            found.append(((parent,), partial(_between, knots, table)))
        return found

    def to_plain(self) -> dict[str, Any]:
        terms = [[factor.to_plain() for factor in term.factors] for term in self.terms]
        return {"terms": terms, "coefficients": self.coefficients.tolist()}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        terms = tuple(map(_term, plain["terms"]))
        return cls(terms, np.array(plain["coefficients"], float))


def design(terms: Sequence[Term], parents: Any, rows: int) -> np.ndarray:
    """Give a constant and the features of the terms, as (1 + features, rows)."""
    return np.concatenate([np.ones((1, rows)), *(term.features(parents) for term in terms)])


def rising(plain: Any, strictly: bool = True) -> np.ndarray:
    """Read finite numbers that rise."""
    x = np.array(plain, float)
    steps = np.diff(x) if x.ndim == 1 and len(x) else np.array([-1])
    if not (np.isfinite(x).all() and (steps > 0 if strictly else steps >= 0).all()):
        raise ValueError("knots must be finite numbers that rise")
    return x


def _term(plain: Sequence[Mapping[str, Any]]) -> Term:
    factors = tuple(map(_factor, plain))
    last = factors[-1]
    paired = len(last) == 1 if isinstance(last, Curves) else isinstance(factors[0], Indicators)
    if len(factors) > 1 + paired:
        raise ValueError("a product takes one curve, or two sets of indicators")
    return Term(factors)


def _factor(plain: Mapping[str, Any]) -> Factor:
    if "values" in plain:
        return Indicators(int(plain["parent"]), rising(plain["values"]))
    knots, basis = rising(plain["knots"]), np.array(plain["basis"], float)
    if basis.shape[1:] != knots.shape or len(knots) < 2 or not np.isfinite(basis).all():
        raise ValueError("a curve needs a finite value at each of two or more knots")
    return Curves(int(plain["parent"]), knots, basis)


def _between(knots: np.ndarray, table: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Interpolate each row of a table."""
    if len(table) == 1:
        return np.interp(x, knots, table[0])[None]
    place = np.interp(x, knots, np.arange(len(knots), dtype=float))
    below = np.minimum(place.astype(np.intp), len(knots) - 2)
    found = np.diff(table).take(below, axis=1)
    found *= place - below
    found += table.take(below, axis=1)
    return found


def _times(first: Callable, second: Callable, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return first(a) * second(b)


def _crossed(table: np.ndarray, first: Any, second: Any, a: np.ndarray, b: np.ndarray) -> Any:
    return table[:, first.index(a), second.index(b)]
