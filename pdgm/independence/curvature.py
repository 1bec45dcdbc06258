"""Find out whether x or y curves in the given columns, and build splines that follow it.

Curves are sought along a few directions: the fitted values of x and of y, which catch a logistic
or an exponential of any linear combination, and each given number. Slopes that differ between
strata count as a curve too.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdgm.independence.design import Block, Design
from pdgm.independence.outcome import Job
from pdgm.independence.regression import Regression
from pdgm.sources.identities import EXACT

LEVEL = 0.01  # of the test for a curve, on each side
RIDGE = 1e-11  # lets Cholesky pass over the powers that repeat others
NOISE = 1e-18  # a share of a column's variance
MAX_OWN = 8  # given numbers that get a curve of their own
MAX_FINE = 3  # of those that are clearly bent, that get as many knots as fitted values do
MAX_SLOPES = 12  # further slopes for the strata
GRID, REACH = 32, 8  # knots lie on this many steps per standard deviation, up to so many away


class Probe(NamedTuple):
    """The directions in which to look, each scaled to unit variance. Its blocks come centred."""

    weights: np.ndarray  # (directions, k), on the given features
    offsets: np.ndarray  # (directions, strata)
    fitted: int  # the first so many directions are fitted values
    sloped: list[int]  # the strata that get slopes of their own

    @property
    def lines(self) -> int:
        """The directions, from the last, that span them all."""
        own = len(self.weights) - self.fitted
        return own if own == self.weights.shape[1] else len(self.weights)

    def directions(self, block: Block, out: np.ndarray | None = None) -> np.ndarray:
        along = np.matmul(self.weights, block.values[: self.weights.shape[1]], out)
        if block.stratum is not None:
            along += self.offsets.take(block.stratum, axis=1)
        return along

    def slopes(self, along: np.ndarray, stratum: np.ndarray | None) -> list[np.ndarray]:
        return [along[self.fitted :] * (stratum == s) for s in self.sloped]

    def sums(self, block: Block, residuals: np.ndarray) -> np.ndarray:
        """Sum the products of lines, powers, slopes and residuals; then each by stratum.

        All are standardised, so plain sums keep their digits.
        """
        d, strata = self.offsets.shape
        slopes = len(self.sloped) * (d - self.fitted)
        rows = np.empty((3 * d + slopes + len(residuals) + 1, residuals.shape[1]))
        along = self.directions(block, rows[:d])
        squares = np.square(along, rows[d : 2 * d])
        np.multiply(along, squares, rows[2 * d : 3 * d])
        np.concatenate([*self.slopes(along, block.stratum), residuals], out=rows[3 * d : -1])
        rows[-1] = 1
        block = block._replace(values=rows[d - self.lines :])
        products = block.scatter()[:-1]
        if block.stratum is None:
            return products
        return np.concatenate([products[:, :-1], block.sums(strata)[1][:-1]], axis=1)

    def finds_curve(self, linear: Regression, sums: np.ndarray) -> bool:
        raw, totals = sums[:, : len(sums)], sums[:, len(sums) :]
        count, sizes = linear.sums.count, linear.cross.shape
        return bool(reset(raw, totals, count, self.lines, sizes, linear.dof))

    def curves(self, design: Design, linear: Regression) -> Job[Callable[[Block], Block]]:
        """Place the knots; the result puts the splines before a block's own features."""
        histograms, powers = yield partial(design.total, partial(self._profiles, linear))
        fine, first = min(round(linear.n ** (1 / 3)), 24), max(self.fitted, 1)
        counts = np.full(len(self.weights), fine / 3)
        bent = first + clearest(linear, powers[:, first:])
        counts[:first], counts[bent], counts[bent[:MAX_FINE]] = fine, fine / 2, fine
        counts = np.ceil(counts * min(1, linear.dof / 4 / counts.sum()) - 0.2).astype(int)
        knots = []
        for histogram, count in zip(histograms, counts):
            # The root of the density puts more knots into the tails than plain quantiles do.
            mass = np.cumsum(np.sqrt(histogram))
            places = np.searchsorted(mass, mass[-1] * np.arange(1, count + 1) / (count + 1))
            knots.append(np.unique(places) / GRID - REACH)
        return partial(self._splines, knots)

    def _profiles(self, linear: Regression, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Give each direction's histogram, and the scores of its powers."""
        along, size = self.directions(block), 2 * REACH * GRID
        # Rounding, not truncating, keeps a value at the very mean off the edge of a bin.
        places = np.rint((along + REACH) * GRID).clip(0, size - 1).astype(np.intp)
        histograms = np.array([np.bincount(row, block.weights, size) for row in places])
        return histograms, power_scores(along, linear.weights.dot(block.values), block.weights)

    def _splines(self, knots: list[np.ndarray], block: Block) -> Block:
        """Each hinge opens towards its nearer tail, which keeps it small and unlike the line."""
        along = self.directions(block)
        rest, start = [*self.slopes(along, block.stratum), block.values], 0
        values = np.empty((sum(map(len, knots + rest)), along.shape[1]))
        for row, places in zip(along, knots):
            for side, limit in (places[places < 0], np.minimum), (places[places >= 0], np.maximum):
                hinges = values[start : (start := start + len(side))]
                limit(np.subtract(row, side[:, None], hinges), 0.0, out=hinges)
        np.concatenate(rest, out=values[start:])
        return block._replace(values=values)


def reset(
    raw: np.ndarray,
    totals: np.ndarray,
    count: np.ndarray,
    lines: int,
    sizes: tuple[int, ...],
    dof: float,
) -> np.ndarray:
    """Test whether the powers explain the residuals of x or of y (Ramsey's RESET).

    `raw` has the products of lines, powers and residuals, and `totals` their sums in each stratum.
    Both may be stacks, with an entry for each test.
    """
    (p, q), scatter = sizes, raw - (totals / np.maximum(count, 1)) @ totals.mT
    floor = RIDGE * raw.diagonal(0, -2, -1) + 1e-300
    scatter.reshape(*floor.shape[:-1], -1)[..., :: floor.shape[-1] + 1] += floor
    # A row of the Cholesky factor holds what each earlier one adds to its regression.
    squares, powers = np.linalg.cholesky(scatter) ** 2, slice(lines, -p - q)
    rank = np.add.reduce((squares.diagonal(0, -2, -1) > 1000 * floor)[..., powers], -1)
    size = np.array(sizes)
    explained = np.add.reduceat(np.add.reduce(squares[..., -p - q :, powers], -1), [0, p], -1)
    statistic = (rank / 2 - dof)[..., None] * size * np.log1p(-np.minimum(explained / size, 0.999))
    pvalues = special.chdtrc(rank[..., None] * size, statistic)
    return (np.minimum.reduce(pvalues, -1) < LEVEL) & (rank > 0) & (dof > rank + 2)


def scores(terms: Block, residuals: np.ndarray, strata: int) -> np.ndarray:
    """Sum each term times the residuals, and last times itself: (strata, terms, residuals + 1)."""
    values, stratum, weights = terms
    if stratum is None:
        own = np.vecdot(values, values if weights is None else values * weights)[None]
    else:
        own = terms._replace(values=values * values).sums(strata)[1].T
    return np.concatenate([terms.cross(residuals, strata), own[..., None]], axis=2)


def power_scores(along: np.ndarray, residuals: np.ndarray, weights: Any) -> np.ndarray:
    """Give the `scores` of each direction's square and cube, which stand as two strata."""
    power = np.square(along)
    power -= 1  # Hermite's polynomials, which a normal direction leaves uncorrelated
    squares = scores(Block(power, None, weights), residuals, 1)
    power -= 2
    power *= along
    return np.concatenate([squares, scores(Block(power, None, weights), residuals, 1)])


def clearest(linear: Regression, scores: np.ndarray, fitted: int = 0) -> np.ndarray:
    """Give the terms that explain the residuals of x or of y, the clearest first.

    Each has a coefficient in each stratum, of which so many are `fitted` already.
    """
    squares = scores[..., -1:]
    varies = squares > EXACT * linear.n
    explained = (scores[..., :-1] ** 2 / np.where(varies, squares, np.inf)).sum(axis=0)
    sides = np.add.reduceat(explained, [0, len(linear.cross)], axis=1) * linear.dof
    dof = np.maximum(varies.sum(axis=0) - fitted, 1) * linear.cross.shape
    clear = (special.chdtrc(dof, sides) * len(sides) < LEVEL).any(axis=1)
    order = np.argsort(-((sides - dof) / np.sqrt(dof)).max(axis=1), kind="stable")
    return order[clear[order]]


def unit(squares: np.ndarray, whole: Any = 0.0) -> np.ndarray:
    """Give the factors that scale directions to a sum of squares of 1.

    Fitted values that hold next to none of the `whole` are rounding noise, and get 0.
    """
    return np.where(squares > NOISE * whole, squares, np.inf)[..., None] ** -0.5


def probe(design: Design, linear: Regression, bent: Sequence[int] = ()) -> Probe | None:
    """Choose the directions; None where nothing is given that a line could misfit.

    Of many given numbers, only those known to be `bent` get a direction.
    """
    k, sums = design.k, linear.sums
    if not k:
        return None
    numbers = design.numbers
    numbers = numbers if len(numbers) <= MAX_OWN else list(bent)
    apart = sums.mean - sums.count.dot(sums.mean) / linear.n
    weights, offsets = [np.eye(k).take(numbers, 0)], [apart.T.take(numbers, 0)]
    spread = sums.spread()
    whole = [0.0] * len(numbers)
    if k > 1 or design.strata:
        for side in (slice(design.p, None), slice(design.p)):
            slopes, means = linear.slopes[:, side], apart[:, k:][:, side]
            whole.insert(0, spread[k:][side].item() if slopes.shape[1] == 1 else 1.0)
            if slopes.shape[1] > 1:  # the combination of the side's features that is fitted best
                fitted = slopes.T @ sums.scatter[:k, :k] @ slopes + (means.T * sums.count) @ means
                scale = np.maximum(spread[k:][side], 1e-300) ** -0.5
                best = np.linalg.eigh(fitted * scale * scale[:, None])[1][:, -1:] * scale[:, None]
                slopes, means = slopes @ best, means @ best
            weights.insert(0, slopes.T)
            offsets.insert(0, means.T)
    along, shift = np.concatenate(weights), np.concatenate(offsets)
    if not len(along):
        return None
    variance = np.vecdot(along.dot(sums.scatter[:k, :k]), along) + (shift * shift).dot(sums.count)
    factor = unit(variance, np.array(whole)) * linear.n**0.5
    sloped = sums.count.nonzero()[0][1:].tolist()
    if len(sloped) * len(numbers) > min(MAX_SLOPES, linear.dof / 8) or not numbers or bent:
        sloped = []
    return Probe(along * factor, shift * factor, len(weights) - 1, sloped)
