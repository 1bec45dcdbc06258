"""Columns as blocks of features.

A *term* is a recipe for one block. It holds no rows, so the term that was chosen on a sample can
be evaluated on any chunk of any table. A block is an array of (features, rows), in which a gap
is NaN.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special

from pdgm.stats.moments import Moments
from pdgm.stats.regression import EXACT, inverse_factor
from pdgm.stats.variance import Design

# Normal scores are exact at the values nearest these quantiles, and linear between them.
QUANTILES = special.ndtr(np.linspace(-4, 4, 41))
# Skewness² / 6 + excess kurtosis² / 24, from which a column is not taken as it stands: a skewness
# of 0.77, or an excess kurtosis of 1.5. Below it, normal scores gain next to no power.
MISSHAPEN = 0.1
JARQUE_BERA = 9.2  # the 1% point of that figure times the rows, in a normal sample


class Rows(Protocol):
    """Some rows of a table, in which a column is its position."""

    def __len__(self) -> int: ...
    def values(self, j: int) -> np.ndarray: ...
    def codes(self, j: int) -> np.ndarray: ...
    @property
    def design(self) -> Design: ...


Term = Callable[["Features"], Any]


class Features(dict[Any, Any]):
    """`features[term]` is the term's block on some rows. Each is computed once: never write."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.design = rows, rows.design

    def __missing__(self, term: Term) -> Any:
        self[term] = block = term(self)
        return block

    def stack(self, terms: Sequence[Term]) -> np.ndarray:
        """Give a new array with the blocks of several terms."""
        return np.concatenate([self[term] for term in terms] or [np.empty((0, len(self.rows)))])

    def weighted(self, weight: Term | None) -> Design:
        """Give the rows' design, with each weight multiplied by a term's value."""
        return self.design if weight is None else self.design.times(self[weight][0])

    def moments(
        self, terms: Sequence[Term], groups: "Groups | None" = None, weight: Term | None = None
    ) -> Moments:
        """Summarise terms within groups. `weight` multiplies each row's own."""
        design = self.weighted(weight)
        if groups is None:
            return Moments.of(self.stack(terms), design)
        return Moments.of(self.stack(terms), design, self[groups.index], groups.size)


@dataclass(frozen=True)
class Line:
    """A column's numbers, less `centre`, in multiples of `unit`."""

    column: int
    centre: float = 0.0
    unit: float = 1.0

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def __call__(self, features: Features) -> np.ndarray:
        values = features.rows.values(self.column) - self.centre
        return np.multiply(values, 1 / self.unit, out=values)[None]


@dataclass(frozen=True, eq=False)
class Scores:
    """The normal scores of another term: a rising function, flat beyond its knots."""

    of: Term
    knots: np.ndarray
    scores: np.ndarray

    def __call__(self, features: Features) -> np.ndarray:
        return np.interp(features[self.of], self.knots, self.scores)


@dataclass(frozen=True, eq=False)
class Spline:
    """The terms that a natural cubic spline adds to the line in another term."""

    of: Term
    knots: np.ndarray

    def __call__(self, features: Features) -> np.ndarray:
        return natural_spline(features[self.of][0], self.knots)


@dataclass(frozen=True)
class Groups:
    """The combinations of some columns' levels. Its block indicates each but the first.

    `codes` holds, for a column of whole numbers that act as labels, those numbers in order. Its
    last level is then any other number.
    """

    columns: tuple[int, ...]
    shape: tuple[int, ...]
    codes: tuple[tuple[float, ...] | None, ...]

    @classmethod
    def of(cls, column: int, levels: int) -> "Groups":
        return cls((column,), (max(levels, 1),), (None,))

    @classmethod
    def of_codes(cls, column: int, codes: np.ndarray) -> "Groups":
        return cls((column,), (len(codes) + 1,), (tuple(codes.tolist()),))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def index(self) -> "_Index":
        """The term that gives each row's group, in one dimension. It takes no gaps."""
        return _Index(self)

    def __mul__(self, other: "Groups") -> "Groups":
        return Groups(
            self.columns + other.columns, self.shape + other.shape, self.codes + other.codes
        )

    def __hash__(self) -> int:
        return hash((self.columns, self.shape))

    def __call__(self, features: Features) -> np.ndarray:
        return (features[self.index] == np.arange(1, max(self.size, 2))[:, None]).astype(float)


@dataclass(frozen=True)
class _Index:
    groups: Groups

    def __call__(self, features: Features) -> np.ndarray:
        index, groups = np.zeros(len(features.rows), np.intp), self.groups
        for j, size, codes in zip(groups.columns, groups.shape, groups.codes):
            index *= size
            if codes is None:
                index += features.rows.codes(j)
                continue
            known, values = np.array([*codes, np.inf]), features.rows.values(j)
            place = known.searchsorted(values).clip(max=size - 1)
            index += np.where(known[place] == values, place, size - 1)
        return index


@dataclass(frozen=True)
class Product:
    """Each feature of one term times each feature of another."""

    first: Term
    second: Term

    def __call__(self, features: Features) -> np.ndarray:
        return outer(features[self.first], features[self.second])


@dataclass(frozen=True)
class Stack:
    """A constant, and the features of some terms."""

    terms: tuple[Term, ...]

    def __call__(self, features: Features) -> np.ndarray:
        return np.concatenate([np.ones((1, len(features.rows))), features.stack(self.terms)])


@dataclass(frozen=True, eq=False)
class Combination:
    """Weighted sums of some terms' features, such as fitted values or residuals."""

    terms: tuple[Term, ...]
    weights: np.ndarray  # (sums, features)
    offsets: np.ndarray  # (sums, groups), added
    groups: Groups | None = None

    def __call__(self, features: Features) -> np.ndarray:
        sums = self.weights @ features.stack(self.terms)
        if self.groups is None:
            return np.add(sums, self.offsets, out=sums)
        return np.add(sums, self.offsets.take(features[self.groups.index], axis=1), out=sums)


@dataclass(frozen=True, eq=False)
class Function:
    """A function of another term's block."""

    function: Callable[[np.ndarray], np.ndarray]
    of: Term

    def __call__(self, features: Features) -> np.ndarray:
        return self.function(features[self.of])


def outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply each feature of one block by each of another, row by row."""
    return (a[:, None] * b).reshape(len(a) * len(b), a.shape[1])


def natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Give a feature for each inner knot: cubic between the knots, and linear beyond them.

    `knots` holds the lowest, the highest, and then the inner ones in any order. With t = (x - low)
    / (high - low) and each inner knot k on that scale, the feature is
    (t - k)₊³ - (1 - k) t₊³ - k (t - 1)₊³.
    """
    low, high = knots[:2]
    t, k = (x - low) / (high - low), ((knots[2:] - low) / (high - low))[:, None]
    inside = t.clip(0, 1)
    features = np.maximum(inside - k, 0)
    features *= features * features
    # Past the highest knot the feature goes on with its slope there, 3 k (k - 1).
    factors = np.concatenate([k - 1, 3 * k * (k - 1)], axis=1)
    features += factors @ np.array([inside * inside * inside, np.maximum(t - 1, 0)])
    return features


def normal_scores(
    values: np.ndarray, mass: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Give up to 82 of the values as knots, and the normal quantile of each one's mid-rank."""
    if mass is None:
        ordered, below = np.sort(values), np.arange(len(values) + 1.0)
    else:
        order = values.argsort()
        ordered, below = values[order], np.append(0, mass[order].cumsum())
    wanted, margin = QUANTILES * below[-1], 1e-9 * below[-1]  # either side of a step, for symmetry
    places = below[1:].searchsorted(np.concatenate([wanted - margin, wanted + margin]))
    knots = np.unique(ordered[places])
    ranks = below[ordered.searchsorted(knots)] + below[ordered.searchsorted(knots, "right")]
    return knots, special.ndtri(ranks / (2 * below[-1]))


def misshape(values: np.ndarray, mass: np.ndarray | None = None) -> Any:
    """Measure skew and heavy tails, as Jarque and Bera do, along the last axis of centred values.

    Light tails count for nothing, since they do no harm.
    """
    squares = values * values
    weighted = squares if mass is None else squares * mass
    n = values.shape[-1] if mass is None else mass.sum()
    variance = weighted.sum(axis=-1) / n + 1e-100
    skewness = np.vecdot(weighted, values) / n / variance**1.5
    kurtosis = np.vecdot(weighted, squares) / n / variance**2
    return skewness**2 / 6 + np.maximum(kurtosis - 3, 0) ** 2 / 24


def is_misshapen(values: np.ndarray, design: Design) -> Any:
    """Say whether centred values are clearly, and more than a little, skewed or heavy-tailed."""
    return misshape(values, design.counts) > max(MISSHAPEN, JARQUE_BERA / design.n(values))


def line(features: Features, column: int) -> Line:
    """Give the term for a column without gaps, standardised on these rows."""
    values, counts = features.rows.values(column), features.design.counts
    apart = values - values[0]  # so that a constant is exactly 0
    shift = apart.sum() / len(apart) if counts is None else counts @ apart / counts.sum()
    apart -= shift
    variance = apart @ (apart if counts is None else apart * counts) / features.design.n(apart)
    return Line(column, float(values[0] + shift), math.sqrt(variance) or 1.0)


def scores(features: Features, term: Term) -> Scores:
    """Give the normal scores of a standardised term on these rows."""
    values = features[term][0].round(9)  # what differs by rounding alone is a tie
    return Scores(term, *normal_scores(values, features.design.counts))


def curves(features: Features, term: Term, scale: Term, depth: int) -> Combination:
    """Give the features of a standardised term beyond its line.

    They are 2^depth - 1 of a natural spline on the term's `scale`, after that scale's values
    if they are normal scores. The knots halve the range again and again, so the first few features
    make the coarsest spline. All are uncorrelated with each other and with the line, and have
    variance 1.
    """
    values = features[scale][0]
    low, high = max(values.min(), -3.0), min(values.max(), 3.0)  # few rows lie farther out
    shares = [0, 1, *(k / 2**d for d in range(1, depth + 1) for k in range(1, 2**d, 2))]
    spline = Spline(scale, low + max(high - low, 1e-6) * np.array(shares))
    terms = (term, spline) if scale is term else (term, scale, spline)
    moments = features.moments(terms)
    weights = orthonormal(moments.scatter / moments.mass[0])[1:]
    found = Combination(terms, weights, -weights @ moments.mean.T)
    features[found]
    del features[spline]
    return found


def orthonormal(cov: np.ndarray) -> np.ndarray:
    """Give weights that make features uncorrelated in turn, without those that add nothing."""
    ridge = 100 * EXACT * cov.diagonal() + 1e-300
    weights = inverse_factor(cov + np.diag(ridge))
    return weights[100 * ridge * weights.diagonal() ** 2 < 1]


def bounded(values: np.ndarray) -> np.ndarray:
    """Draw in the tails of standardised values, so that none is beyond 2."""
    return values / np.sqrt(1 + values * values / 4)


def powers(values: np.ndarray) -> np.ndarray:
    """Give standardised features, and then the squares and the cubes of their `bounded` values."""
    drawn_in = bounded(values)
    square = drawn_in * drawn_in
    return np.concatenate([values, square, square * drawn_in])
