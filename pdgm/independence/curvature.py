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

from pdgm.independence.design import Block, Design, Pooled
from pdgm.independence.outcome import Job
from pdgm.independence.regression import Regression, regress
from pdgm.independence.tails import chi2_logsf

LEVEL = 0.01  # of the test for a curve, on each side
MAX_OWN = 8  # given numbers that get a curve of their own
MAX_SLOPES = 12  # further slopes for the strata
GRID, REACH = 32, 8  # knots lie on this many steps per standard deviation, up to so many away


class Probe(NamedTuple):
    """The directions in which to look, each scaled to unit variance."""

    weights: np.ndarray  # (directions, k), on the centred given features
    offsets: np.ndarray  # (directions, strata)
    fitted: int  # the first so many directions are fitted values
    sloped: np.ndarray  # the strata that get slopes of their own

    def directions(self, centred: np.ndarray, stratum: np.ndarray | None) -> np.ndarray:
        along = self.weights @ centred[: self.weights.shape[1]]
        return along if stratum is None else along + self.offsets.take(stratum, axis=1)

    def slopes(self, along: np.ndarray, stratum: np.ndarray | None) -> list[np.ndarray]:
        return [along[self.fitted :] * (stratum == s) for s in self.sloped]

    def sums(self, block: Block, a: np.ndarray, b: np.ndarray) -> Pooled:
        """Pool the directions, their powers and the residuals, from a centred block."""
        along = self.directions(block.values, block.stratum)
        cubed = self.fitted or 1
        squares = along * along
        slopes = (row for rows in self.slopes(along, block.stratum) for row in rows)
        values = [
            *along[-self.lines :],
            *squares,
            *(squares[:cubed] * along[:cubed]),
            *slopes,
            *a,
            *b,
        ]
        return Pooled.of(self.offsets.shape[1], block._replace(values=values))  # type: ignore[arg-type]

    @property
    def lines(self) -> int:
        """The directions, from the last, that span them all."""
        own = len(self.weights) - self.fitted
        return own if own == self.weights.shape[1] else len(self.weights)

    def finds_curve(self, linear: Regression, sums: Pooled) -> bool:
        """Test whether the powers explain the residuals of x or of y (Ramsey's RESET)."""
        p, q = linear.cross.shape
        powers = len(sums.scatter) - self.lines - p - q
        fit = regress(sums, self.lines, powers)
        explained = (fit.x.T @ sums.scatter[:, -p - q :]) ** 2
        shares, rank = np.array([explained[:, :p].sum(), explained[:, p:].sum()]), len(explained)
        if not rank or linear.dof <= rank + 2:
            return False
        sizes = np.array([p, q])
        statistic = -(linear.dof - rank / 2) * sizes * np.log1p(-np.minimum(shares / sizes, 0.999))
        return bool(chi2_logsf(statistic, rank * sizes).min() < math.log(LEVEL))

    def curves(self, design: Design, linear: Regression) -> Job[Callable[[Block], Block]]:
        """Place the knots; the result puts the splines before a block's own features."""
        histograms = yield partial(design.total, partial(self._histograms, linear.sums))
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
            knots.append((np.unique(places) + 0.5) / GRID - REACH)
        return partial(self._splines, linear.sums, knots)

    def _histograms(self, sums: Pooled, block: Block) -> np.ndarray:
        along = self.directions(sums.centre(block), block.stratum)
        size = 2 * REACH * GRID
        places = ((along + REACH) * GRID).clip(0, size - 1).astype(np.intp)
        return np.array([np.bincount(row, block.weights, size) for row in places])

    def _splines(self, sums: Pooled, knots: list[np.ndarray], block: Block) -> Block:
        centred = sums.centre(block)
        along = self.directions(centred, block.stratum)
        hinges = [np.maximum(row - places[:, None], 0) for row, places in zip(along, knots)]
        values = np.concatenate([*hinges, *self.slopes(along, block.stratum), centred])
        return Block(values, block.stratum, block.weights)


def probe(design: Design, linear: Regression) -> Probe | None:
    """Choose the directions; None where nothing is given that a line could misfit."""
    k, sums = design.k, linear.sums
    if not k:
        return None
    apart = sums.mean - sums.count @ sums.mean / linear.n
    numbers = [i for i, (_, level) in enumerate(design.features[:k]) if level < 0]
    weights = np.eye(k)[numbers if len(numbers) <= MAX_OWN else []]
    offsets, own = weights @ apart[:, :k].T, len(weights)
    if k > 1 or design.strata:
        for side in (slice(design.p, None), slice(design.p)):
            slopes, means = linear.slopes[:, side], apart[:, k:][:, side]
            if slopes.shape[1] > 1:  # the combination of the side's features that is fitted best
                fitted = slopes.T @ sums.scatter[:k, :k] @ slopes + (means.T * sums.count) @ means
                scale = np.maximum(sums.spread()[k:][side], 1e-300) ** -0.5
                best = np.linalg.eigh(fitted * scale * scale[:, None])[1][:, -1:] * scale[:, None]
                slopes, means = slopes @ best, means @ best
            weights, offsets = (
                np.concatenate([slopes.T, weights]),
                np.concatenate([means.T, offsets]),
            )
    if not len(weights):
        return None
    variance = ((weights @ sums.scatter[:k, :k]) * weights).sum(axis=1) + offsets**2 @ sums.count
    scale = np.sqrt(linear.n / np.where(variance > 0, variance, np.inf))[:, None]
    sloped = np.flatnonzero(sums.count)[1:]
    if len(sloped) * own > min(MAX_SLOPES, linear.dof / 8) or not own:
        sloped = sloped[:0]
    return Probe(weights * scale, offsets * scale, len(weights) - own, sloped)
