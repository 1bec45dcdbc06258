"""Find out whether x or y curves in the given columns, and build splines that follow it.

Curves are sought along a few directions: the fitted values of x and of y, which catch a logistic
or an exponential of any linear combination, and each given number. Slopes that differ between
strata count as a curve too.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from pdgm.independence.design import Block, Design
from pdgm.independence.outcome import Job
from pdgm.independence.regression import Regression

LEVEL = 0.01  # of the test for a curve, on each side
RIDGE = 1e-11  # lets Cholesky pass over the powers that repeat others
MAX_OWN = 8  # given numbers that get a curve of their own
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
        (d, strata), cubed = self.offsets.shape, self.fitted or 1
        slopes = len(self.sloped) * (d - self.fitted)
        rows = np.empty((2 * d + cubed + slopes + len(residuals) + 1, residuals.shape[1]))
        along = self.directions(block, rows[:d])
        squares = np.square(along, rows[d : 2 * d])
        np.multiply(along[:cubed], squares[:cubed], rows[2 * d : 2 * d + cubed])
        np.concatenate(
            [*self.slopes(along, block.stratum), residuals], out=rows[2 * d + cubed : -1]
        )
        rows[-1] = 1
        block = block._replace(values=rows[d - self.lines :])
        products = block.scatter()[:-1]
        if block.stratum is None:
            return products
        return np.concatenate([products[:, :-1], block.sums(strata)[1][:-1]], axis=1)

    def finds_curve(self, linear: Regression, sums: np.ndarray) -> bool:
        """Test whether the powers explain the residuals of x or of y (Ramsey's RESET)."""
        size, (p, q) = len(sums), linear.cross.shape
        raw, totals = sums[:, :size], sums[:, size:]
        scatter = raw - (totals / np.maximum(linear.sums.count, 1)).dot(totals.T)
        floor = RIDGE * raw.diagonal() + 1e-300
        scatter.flat[:: size + 1] += floor
        # A row of the Cholesky factor holds what each earlier one adds to its regression.
        squares, powers = np.linalg.cholesky(scatter) ** 2, slice(self.lines, -p - q)
        rank = np.count_nonzero((squares.diagonal() > 1000 * floor)[powers])
        if not rank or linear.dof <= rank + 2:
            return False
        explained = np.add.reduce(squares[-p - q :, powers], 1).tolist()
        for side in explained[:p], explained[p:]:
            share = min(sum(side) / len(side), 0.999)
            statistic = -(linear.dof - rank / 2) * len(side) * math.log1p(-share)
            if special.chdtrc(rank * len(side), statistic) < LEVEL:
                return True
        return False

    def curves(self, design: Design, linear: Regression) -> Job[Callable[[Block], Block]]:
        """Place the knots; the result puts the splines before a block's own features."""
        histograms = yield partial(design.total, self._histograms)
        fine = min(round(linear.n ** (1 / 3)), 24)
        counts = np.array(
            [fine if d < max(self.fitted, 1) else fine / 3 for d in range(len(self.weights))]
        )
        counts = np.ceil(counts * min(1, linear.dof / 4 / counts.sum()) - 0.2).astype(int)
        knots = []
        for histogram, count in zip(histograms, counts):
            # The root of the density puts more knots into the tails than plain quantiles do.
            mass = np.cumsum(np.sqrt(histogram))
            places = np.searchsorted(mass, mass[-1] * np.arange(1, count + 1) / (count + 1))
            knots.append(np.unique(places) / GRID - REACH)
        return partial(self._splines, knots)

    def _histograms(self, block: Block) -> np.ndarray:
        size = 2 * REACH * GRID
        # Rounding, not truncating, keeps a value at the very mean off the edge of a bin.
        places = np.rint((self.directions(block) + REACH) * GRID).clip(0, size - 1).astype(np.intp)
        return np.array([np.bincount(row, block.weights, size) for row in places])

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


def probe(design: Design, linear: Regression) -> Probe | None:
    """Choose the directions; None where nothing is given that a line could misfit."""
    k, sums = design.k, linear.sums
    if not k:
        return None
    numbers = [i for i, (_, level) in enumerate(design.features[:k]) if level < 0]
    numbers = numbers if len(numbers) <= MAX_OWN else []
    apart = sums.mean - sums.count.dot(sums.mean) / linear.n
    weights, offsets = [np.eye(k).take(numbers, 0)], [apart.T.take(numbers, 0)]
    if k > 1 or design.strata:
        for side in (slice(design.p, None), slice(design.p)):
            slopes, means = linear.slopes[:, side], apart[:, k:][:, side]
            if slopes.shape[1] > 1:  # the combination of the side's features that is fitted best
                fitted = slopes.T @ sums.scatter[:k, :k] @ slopes + (means.T * sums.count) @ means
                scale = np.maximum(sums.spread()[k:][side], 1e-300) ** -0.5
                best = np.linalg.eigh(fitted * scale * scale[:, None])[1][:, -1:] * scale[:, None]
                slopes, means = slopes @ best, means @ best
            weights.insert(0, slopes.T)
            offsets.insert(0, means.T)
    along, shift = np.concatenate(weights), np.concatenate(offsets)
    if not len(along):
        return None
    variance = np.vecdot(along.dot(sums.scatter[:k, :k]), along) + (shift * shift).dot(sums.count)
    unit = np.sqrt(linear.n / np.where(variance > 0, variance, np.inf))[:, None]
    sloped = sums.count.nonzero()[0][1:].tolist()
    if len(sloped) * len(numbers) > min(MAX_SLOPES, linear.dof / 8) or not numbers:
        sloped = []
    return Probe(along * unit, shift * unit, len(weights) - 1, sloped)
