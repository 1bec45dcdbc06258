"""A column of the pilot, and the terms through which it may move another."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdgm.networks.fitting.margins import MOST_SHARED, Margin
from pdgm.networks.model import gaps_in
from pdgm.networks.nodes.terms import Curves, Indicators, Term
from pdgm.stats.features import is_misshapen, natural_spline, orthonormal
from pdgm.stats.variance import Design

POOLED = 12  # levels past which a parent's effects are always shrunk towards each other
BENDS = np.array([0, 1, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 7 / 8, 3 / 8, 5 / 8])  # coarsest first
ROWS_PER_BEND = 150  # past the first three
HEAP = 0.05  # of the rows, on one value that may then have an effect of its own
SMOOTH = 0.75  # each finer feature of a curve is expected to matter this much less


class Block(NamedTuple):
    """A term, whose parents are the columns' numbers, with its `role` in a fit."""

    role: str  # "line", "levels", "curve" or "product"
    term: Term
    straight: bool = True  # a line for each combination of levels can express it


@dataclass(eq=False)
class Column:
    """`values` holds codes or numbers, with gaps. `closed` numbers take only the values seen."""

    number: int
    label: Hashable
    values: np.ndarray
    mass: np.ndarray  # of each row, in all as much as the cases
    cases: np.ndarray
    levels: tuple = ()
    ordered: bool = False
    closed: bool = False
    most: int = MOST_SHARED  # levels that get an effect of their own

    def __post_init__(self) -> None:
        held = ~gaps_in(self.values)
        self.seen, self.weights, self.held = self.values[held], self.mass[held], held

    @cached_property
    def margin(self) -> Margin:
        """Of ordered labels, that of their codes. A level without rows is all but impossible."""
        if not self.levels:
            return Margin(self.seen, self.weights, self.cases[self.held], self.closed)
        codes = np.append(self.seen, np.arange(len(self.levels))).astype(float)
        mass = np.append(self.weights, np.full(len(self.levels), 1 / len(self.levels)))
        return Margin(codes, mass, mass, closed=True)

    @property
    def varies(self) -> bool:
        return len(self.seen) > 0 and bool(np.ptp(self.seen))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.seen, self.weights, len(self.levels))

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        mean = np.average(self.seen, weights=self.weights)
        return mean, np.sqrt(np.average((self.seen - mean) ** 2, weights=self.weights)) or 1.0

    @cached_property
    def misshapen(self) -> bool:
        centred = self.seen - self.moments[0]
        return len(self.margin.knots) > 2 and bool(is_misshapen(centred, Design(self.weights)))

    @cached_property
    def line(self) -> Block:
        """The standardised column. It goes on for at least its own range past either end."""
        low, high = (0, 1) if len(self.levels) == 2 else self.margin.knots[[0, -1]]
        mean, sd = self.moments
        reach = max(high - low, sd)
        while self.seen.min() < low - reach or self.seen.max() > high + reach:
            reach *= 2
        knots = np.array([low - reach, high + reach], float)
        return self._curves("line", knots, (knots[None] - mean) / sd)

    @cached_property
    def rank(self) -> Block:
        """Its normal scores, which stop soon after the rows do."""
        knots, scores = self.margin.knots, self.margin.scores
        ends = 2 * knots[[0, -1]] - knots[[-1, 0]]
        knots, scores = np.r_[ends[0], knots, ends[1]], np.r_[scores[0] - 1, scores, scores[-1] + 1]
        own = np.interp(self.seen, knots, scores)
        standard = (scores - np.average(own, weights=self.weights)) / own.std()
        return self._curves("line", knots, standard[None])._replace(straight=False)

    @property
    def calm(self) -> Block:
        """The line, or normal scores where a few rows would rule a line."""
        return self.rank if self.misshapen else self.line

    @cached_property
    def curve(self) -> Block | None:
        """A natural spline's features beyond `calm`, uncorrelated. They are flat past the rows."""
        knots = self.margin.knots
        if len(knots) < 3:
            return None
        x = self.calm.term.features({self.number: knots})[0]
        bends = BENDS[: 5 + len(self.seen) // ROWS_PER_BEND // 2 * 2]
        low, high = max(x[0], -3), min(x[-1], 3)
        basis = np.vstack([x, natural_spline(x, low + (high - low) * bends)])
        rows = Curves(0, knots, basis).features(self.seen)
        weights = orthonormal(np.cov(rows, aweights=self.weights, ddof=0))[1 : len(knots) - 1]
        weights *= SMOOTH ** np.arange(len(weights))[:, None]
        basis = weights @ (basis - np.average(rows, axis=1, weights=self.weights)[:, None])
        return self._curves("curve", knots, basis)._replace(straight=False) if len(basis) else None

    @cached_property
    def heaps(self) -> list[Block]:
        """An indicator for each value, such as 0, that far more rows share than its neighbours."""
        margin = self.margin
        shares = np.r_[0, margin.heights, 0]
        tall = (margin.heights > HEAP) & (margin.heights > 3 * np.maximum(shares[:-2], shares[2:]))
        values = margin.shared[tall] if len(margin.knots) > 3 else []
        return [self._indicators("line", x[None])._replace(straight=False) for x in values]

    @cached_property
    def contrasts(self) -> Block:
        """An indicator for each level but the commonest."""
        return self._indicators(
            "line", np.delete(np.arange(len(self.levels)), self.counts.argmax())
        )

    @cached_property
    def pooled(self) -> Block:
        """An indicator for each level that has rows, or of numbers, for each shared value."""
        if not self.levels:
            return self._indicators("levels", self.margin.shared)._replace(straight=False)
        least = np.sort(self.counts)[-self.most - 1] if len(self.levels) > self.most else 0
        return self._indicators("levels", np.flatnonzero(self.counts > least))

    @property
    def may_be_codes(self) -> bool:
        """Whether these are whole numbers that repeat, and so may stand for labels."""
        margin = self.margin
        return margin.step == 1 and margin.rare < 0.5 and 4 < len(margin.shared) <= 6 * self.most

    def main(self, shrunk: bool, calm: bool) -> list[Block]:
        """Give the terms with which this column starts as a parent."""
        if not self.levels:
            return [self.calm if calm else self.line]
        if np.count_nonzero(self.counts) < 2:
            return []
        if len(self.levels) == 2:
            return [self.line]
        if not shrunk and len(self.levels) <= POOLED:
            return [self.contrasts]
        return [self.line] * self.ordered + [self.pooled] * bool(len(self.pooled.term))

    def _curves(self, role: str, knots: np.ndarray, basis: np.ndarray) -> Block:
        return Block(role, Term((Curves(self.number, knots, basis),)))

    def _indicators(self, role: str, values: np.ndarray) -> Block:
        return Block(role, Term((Indicators(self.number, values.astype(float)),)))


def product(a: Block, b: Block) -> Block:
    """Multiply two terms of one parent each."""
    factors = sorted(a.term.factors + b.term.factors, key=lambda f: isinstance(f, Curves))
    return Block("product", Term(tuple(factors)), a.straight and b.straight)


def flattened(block: Block, knots: np.ndarray) -> Block:
    """Let a line or a curve stay level past these knots."""
    (factor,) = block.term.factors
    assert isinstance(factor, Curves)
    inner = np.unique(factor.knots.clip(knots[0], knots[-1]))
    if len(inner) < 2:
        return block
    return Block(
        block.role, Term((replace(factor, knots=inner, basis=factor.features(inner)),)), False
    )
