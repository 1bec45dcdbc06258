"""Fit an ordered node on rows in memory: choose its scale, its terms and its noise.

Each round takes a Newton step for the location and one for the spread, reads the noise off the
residuals, and moves the scale until the node's margin is the column's (Chen, Jin and Ying 2002).
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdgm.networks.fitting import shapes
from pdgm.networks.fitting.columns import POOLED, Block, Column, flattened
from pdgm.networks.fitting.means import Means
from pdgm.networks.fitting.shapes import VAGUE, Linear, Values, Working
from pdgm.networks.inference import truncated
from pdgm.networks.nodes.additive import WIDEST, Additive
from pdgm.networks.nodes.scale import FAR, LOG_ROOT_2PI, NORMAL, Noise, Scale, quick_log_mass
from pdgm.sources.cells import combine
from pdgm.stats.regression import least_squares

OUTLIER = 3.5  # standard deviations, past which a residual pulls no harder
CLEAR = 1e-4  # the p-value at which a line and a bell are given up: wide networks test often
NARROWEST = -8.0  # ln sd, in standard deviations of the column
MAX_CASES = 256  # combinations for which a straight node is written as their regressions
CUT = 0.5  # what each cut of a free scale adds to the log-likelihood by chance
LOSS = 0.02  # of log-likelihood in each row, that matching the means may cost
STEADY = 2.0  # normal scores of a parent, past which the spread stays as it is
DRAWN = 8_000  # values that stand for the hidden scale's distribution
KINKS = np.array([-3, -2.2, -1.5, -0.75, 0, 0.75, 1.5, 2.2, 3])  # normal scores, for the noise
# Past the rows the noise has heavy tails, so that one wild cell cannot rule a prediction.
TAIL_SCORES, TAIL_STRETCH = np.array([4, 5, 6.5, 9, 40]), np.array([1, 1.5, 6, 100, 1e7])


class Scores(NamedTuple):
    """Each row's first and minus its second derivative, for the location and for ln sd."""

    location: np.ndarray
    location_information: np.ndarray
    spread: np.ndarray
    spread_information: np.ndarray
    low: np.ndarray  # the row's stretch, in normal scores
    high: np.ndarray
    loglik: float


class OrderedFit:
    """The fit of `column` on its `parents`. A `rigid` one keeps the column's scale and a bell."""

    def __init__(
        self, column: Column, parents: Sequence[Column], shrunk: bool, rigid: bool = False
    ) -> None:
        self.column, self.parents, self.shrunk, self.rigid = column, parents, shrunk, rigid
        self.location = Linear(1, VAGUE, 10.0 if shrunk else VAGUE, 100.0, shrunk)
        self.spread = Linear(1, VAGUE, 1.0, 30.0, False)
        self.fixed = rigid  # the scale is a line or a logarithm, and stays so
        self.noise, (mean, sd) = NORMAL, column.moments
        self.scale = Scale(mean + sd * np.array([-1e4, 0, 1e4]), np.array([-1e4, 0, 1e4]))

    def look_at(self, values: Values, mass: np.ndarray) -> None:
        """Take other rows, which have no gaps."""
        self.values, self.mass, self.n = values, mass, float(mass.sum())
        self.y = values[self.column.number]
        self.at: Any = None
        self.means: Means | None = None
        if self.rigid:  # the rows in each combination, in case it is written as their regressions
            by = [parent for parent in self.parents if parent.levels]
            shape = [len(parent.levels) for parent in by]
            if math.prod(shape) <= MAX_CASES:
                case = combine([values[parent.number] for parent in by], shape, len(mass))
                self.cases = np.bincount(case, mass, math.prod(shape))
        self.x, self.z = (part.design(values, len(mass)) for part in self.parts)

    def forget(self) -> None:
        """Let go of the rows."""
        for name in ("values", "mass", "y", "x", "z", "at"):
            vars(self).pop(name, None)

    def choose(self, alpha: float, varying: bool = False) -> bool:
        """Choose the shape and fit it. A rigid fit says whether it describes the rows."""
        calm = self._start()
        self._extend([b for parent in self.parents for b in parent.main(self.shrunk, calm)])
        forced = [p.line for p in self.parents if varying and not p.levels]
        self._extend(spread=forced)
        self.refit(2)
        if self.rigid:
            return self._stays_straight(alpha)
        if self.parents:
            self._widen(self._spreads(self.parents), alpha)
            self._bend(alpha)
            self.refit(1)
            self._extend(self._working().codes(self.parents))
            self.refit(2)
        return True

    def match_means(self) -> None:
        """End on the means, where the node has parents that are given, and is no line already."""
        if self.rigid or self.shrunk or self.column.levels or not self.parents:
            return
        self.means = Means(self.scale, self.noise, *self._moments(self.x, self.z))
        self.fitted, self.information = (
            self.location.coefficients,
            self._sums(self.x, self.z, self.at)[3] / self.n,
        )
        for _ in range(2):
            self.improve(self._mean_sums(self.x, self.z, self.y, self.mass))

    def refit(self, rounds: int) -> None:
        for _ in range(rounds):
            if self.at is None:
                self.at = self.scores(self.x, self.z, self.y, self.mass)
            self.improve(self._sums(self.x, self.z, self.at), updates=1)
            if not self.rigid and self.parents:
                self._settle()
            self.at = self.scores(self.x, self.z, self.y, self.mass)

    def gather(self, values: Values, mass: np.ndarray) -> tuple:
        """Sum over any rows what `improve` needs."""
        x, z = (part.design(values, len(mass)) for part in (self.location, self.spread))
        if self.means:
            return self._mean_sums(x, z, values[self.column.number], mass)
        return self._sums(x, z, self.scores(x, z, values[self.column.number], mass))

    def improve(self, sums: tuple, updates: int = 0) -> None:
        """Take a Newton step for the location, and then one for the spread."""
        if self.means:
            self._improve_means(*sums)
            return
        self.loglik, squares, gradient, information, tilt, tilt_information = sums
        location, spread = self.location, self.spread
        if not (self.rigid or self.parents):  # the scale alone is the column's margin
            for part, own in ((location, information), (spread, tilt_information)):
                part.ridge.step(part.coefficients, np.zeros(1), own)
            return
        before = location.coefficients
        location.coefficients = location.ridge.step(before, gradient, information, updates)
        # What that step explains is no longer in the residuals.
        moved, cases = (location.coefficients - before)[0], tilt_information[0, 0] / 2
        explained = 2 * moved @ gradient - moved @ information @ moved
        left = max(cases + tilt[0], cases / 100) * max(1 - explained / (squares + 1e-300), 1e-6)
        ratio = left / max(cases - location.ridge.dof, min(cases / 2, 1))
        level = tilt_information[0] * tilt[0] / (2 * cases)
        tilt = (tilt - level) / max(1 + tilt[0] / cases, 1e-3)
        step = spread.ridge.step(spread.coefficients, tilt, tilt_information, updates)
        step = step - spread.coefficients
        size = math.sqrt(max((step @ tilt_information @ step.T).item(), 0) / cases)
        spread.coefficients = spread.coefficients + step / max(1, size)
        spread.coefficients[0, 0] = max(spread.coefficients[0, 0] + math.log(ratio) / 2, NARROWEST)
        location.ridge.root = location.ridge.root * math.sqrt(ratio)

    def scores(self, x: np.ndarray, z: np.ndarray, y: np.ndarray, mass: np.ndarray) -> Scores:
        mean, sd = self._moments(x, z)
        if self.rigid:
            r = (np.interp(y, self.scale.values, self.scale.scores) - mean) / sd
            loglik = -mass @ (r * r / 2 + np.log(sd * self.column.moments[1]) + LOG_ROOT_2PI)
            return Scores(mass * r / sd, mass / sd**2, mass * (r * r - 1), 2 * mass, r, r, loglik)
        *ends, log_width = self.scale.stretch(y)
        low, high = (self.noise.score((end - mean) / sd) for end in ends)
        log_mass = quick_log_mass(low, high)
        centre, variance = _truncated_moments(low, high, log_mass)
        r = self.noise.quantile(centre)
        pull = r.clip(-OUTLIER, OUTLIER)
        weight = mass * OUTLIER / np.maximum(abs(r), OUTLIER) * (1 - variance).clip(0.01)
        bend = 2 * (centre**2 + variance) - variance * (4 * centre**2 + 2 * variance)
        bend = max(2 - mass @ (2 * centre**2 - bend.clip(0)) / max(mass.sum(), 1e-9), 0.3)
        tilt = mass * (pull**2 + variance - 1)
        loglik = float(mass @ (log_mass - log_width))
        return Scores(
            mass * pull / sd, weight / sd**2, tilt, min(bend, 2) * mass, low, high, loglik
        )

    def local(self, logged: bool = False) -> Additive:
        places = {parent.number: k for k, parent in enumerate(self.parents)}
        family = {parent.label: parent.levels for parent in self.parents}
        sums = self.location.sum(places), self.spread.sum(places)
        return Additive(family, self.column.levels, *sums, self.scale, self.noise, logged)

    @property
    def parts(self) -> tuple[Linear, ...]:
        return self.location, self.spread

    def _sums(self, x: np.ndarray, z: np.ndarray, at: Scores) -> tuple:
        a, b = x * np.sqrt(at.location_information), z * np.sqrt(at.spread_information)
        squares = np.sum(at.location**2 / at.location_information)
        return at.loglik, squares, x @ at.location, a @ a.T, z @ at.spread, b @ b.T

    def _mean_sums(self, x: np.ndarray, z: np.ndarray, y: np.ndarray, mass: np.ndarray) -> tuple:
        assert self.means is not None
        expected, slope = self.means(*self._moments(x, z))
        residual, unit = y - expected, self.column.moments[1]
        a, b = x * np.sqrt(mass * slope.clip(0) / unit), x * (np.sqrt(mass) * residual / unit)
        loglik = self.scores(x, z, y, mass).loglik
        return loglik, mass.sum(), x @ (mass * residual / unit), a @ a.T, b @ b.T

    def _improve_means(
        self, loglik: float, n: float, gradient: np.ndarray, slopes: np.ndarray, squares: np.ndarray
    ) -> None:
        """Take a Newton step that stays near the likelihood's fit, and keep the sandwich's root."""
        location, dispersion = self.location, max(squares[0, 0] / slopes[0, 0], 1e-12)
        found = location.ridge.step(
            location.coefficients, gradient / dispersion, slopes / dispersion
        )
        moved, k = found - self.fitted, len(gradient)
        loss = (moved @ self.information @ moved.T).item() / 2
        location.coefficients = self.fitted + moved / max(math.sqrt(loss / (LOSS + 2 * k / n)), 1)
        root, dof = location.ridge.root, location.ridge.dof
        meat = squares / dispersion**2 * n / max(n - dof, 1) + location.ridge.times(np.eye(k), 1)
        values, vectors = np.linalg.eigh(root.T @ meat @ root)
        location.ridge.root = root @ (vectors * np.sqrt(values.clip(0)))
        self.spread.ridge.root = self.spread.ridge.root[:, :0]  # the means no longer rest on it
        self.loglik = loglik

    def _moments(self, x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_sd = self.spread.coefficients[0] @ z
        return self.location.coefficients[0] @ x, np.exp(log_sd.clip(-WIDEST, WIDEST))

    def _extend(self, location: Sequence[Block] = (), spread: Sequence[Block] = ()) -> None:
        self.location.add(location)
        self.spread.add(spread)
        self.x = np.concatenate([self.x, *(block.term.features(self.values) for block in location)])
        self.z = np.concatenate([self.z, *(block.term.features(self.values) for block in spread)])
        if not self.shrunk:
            self.location.unpool_means(self.values, self.x, self.mass)

    def _start(self) -> bool:
        """Take the best of the column's own scale, its logarithm and its normal scores.

        Says whether the parents had better start as normal scores too.
        """
        if self.rigid:
            return False
        column, margin = self.column, self.column.margin
        self.scale = margin.scale(special.ndtri(margin.shares))
        if column.levels or not self.parents or margin.largest > 0.9:
            return True
        blocks = [b for p in self.parents if len(p.levels) <= POOLED for b in p.main(False, True)]
        blocks += [p.line for p in self.parents if not p.levels and p.misshapen]
        x = shapes.design([block.term for block in blocks], self.values, len(self.y))
        low, high, _ = self.scale.stretch(self.y)
        starts = [_truncated_moments(low, high, quick_log_mass(low, high))[0], self.y]
        starts += [np.log(self.y)] if column.misshapen and self.y.min() > 0 else []
        weighted, best = x * self.mass, -np.inf
        means = least_squares(weighted @ x.T, weighted @ np.transpose(starts)).T @ x
        for k, (own, mean) in enumerate(zip(starts, means)):
            centre, unit = own.mean(), own.std() or 1
            own, mean = (own - centre) / unit, (mean - centre) / unit
            sd = math.sqrt(self.mass @ (own - mean) ** 2 / self.n) + math.exp(NARROWEST)
            noise = _noise((own - mean) / sd, self.mass) if margin.largest < 0.1 else NORMAL
            price = len(noise.scores) - 2 * len(TAIL_SCORES) if noise is not NORMAL else 0
            scales = [(self._calibrated(mean, sd, noise), False)]
            if k and (kept := margin.kept(partial(_standard, k == 2, centre, unit), k == 2)):
                scales.append((kept, True))
            for scale, fixed in scales:
                low, high, log_width = scale.stretch(self.y)
                ends = (noise.score((end - mean) / sd) for end in (low, high))
                fit = self.mass @ (quick_log_mass(*ends) - log_width) - price
                if (fit := fit + fixed * CUT * len(margin.cuts)) > best + 1:
                    best, chosen, self.scale, self.noise, self.fixed = fit, k, scale, noise, fixed
        return self.shrunk or chosen != 1

    def _settle(self) -> None:
        """Fit the noise to the residuals, and the scale to the column's margin."""
        mean, sd = self._moments(self.x, self.z)
        low, high = (self.noise.score((end - mean) / sd) for end in self.scale.stretch(self.y)[:2])
        inside, wide = (low + high) / 2, high - low > 0.05
        inside[wide] = truncated.quantile(low[wide], high[wide], _spaced(len(low), 1)[0, wide])
        self.noise = _noise(self.noise.quantile(inside), self.mass)
        if not self.fixed:
            self.scale = self._calibrated(mean, sd, self.noise)

    def _calibrated(self, mean: np.ndarray, sd: Any, noise: Noise) -> Scale:
        """Cut the hidden scale so that each stretch gets the share of rows that its values have."""
        z = _normal(len(mean), max(DRAWN // 2 // len(mean), 1))
        hidden = (mean + sd * noise.quantile(z)).ravel()
        if self.mass.min() == self.mass.max():
            hidden, below = np.sort(hidden), (np.arange(z.size) + 0.5) / z.size
        else:
            order = hidden.argsort()
            hidden, mass = hidden[order], self.mass[order % len(mean)]
            below = (mass.cumsum() - mass / 2) / mass.sum()
        margin = self.column.margin
        return margin.scale(np.interp(margin.shares, below, hidden))

    def _working(self) -> Working:
        at = self.at
        dispersion = max(
            float(np.sum(at.location**2 / self.mass) / at.location_information.sum()), 1
        )
        return Working(self.values, self.x, at.location[None], at.location_information * dispersion)

    def _spreads(self, parents: Sequence[Column]) -> list[Block]:
        offered = []
        for parent in parents:
            if parent.levels:
                offered += parent.main(True, True)[-1:] * (len(parent.levels) <= 3 * POOLED)
            else:
                # The few rows at either end cannot tell how widely they spread.
                knots = parent.margin.knots[abs(parent.margin.scores) <= STEADY]
                own = [parent.calm, *([parent.curve] if parent.curve and self.n >= 200 else [])]
                offered += [
                    flattened(b, knots if knots[1:].size else parent.margin.knots) for b in own
                ]
                offered += parent.heaps
        return offered

    def _widening(self, offered: Sequence[Block], alpha: float) -> list[Block]:
        """Pick terms for the spread by Koenker's test, which does not assume a bell."""
        tilt = self.at.spread - self.mass * self.at.spread.sum() / self.n
        information = self.mass * max(np.sum(tilt**2 / self.mass) / self.n, 1e-9)
        working = Working(self.values, self.z, tilt[None], information)
        return working.choose(offered, alpha / max(len(offered), 1), self.n / 40)

    def _widen(self, offered: Sequence[Block], alpha: float) -> None:
        if chosen := self._widening(offered, alpha):
            self._extend(spread=chosen)
            self.refit(1 + 2 * self.rigid)

    def _bend(self, alpha: float) -> None:
        curves = shapes.bends(self.parents, self.location.blocks)
        pairs = shapes.products(shapes.strongest(self.parents, self.location, self.x))
        alphas = [alpha] * len(curves) + [alpha / max(len(pairs), 1) ** 0.5] * len(pairs)
        self._extend(self._working().choose(curves + pairs, alphas, self.n / 4 - len(self.x)))

    def _stays_straight(self, alpha: float) -> bool:
        """Add what a line for each combination can express, and test for anything beyond it."""
        labels = [parent for parent in self.parents if parent.levels]
        numbers = [parent for parent in self.parents if not parent.levels]
        ranked = shapes.strongest(self.parents, self.location, self.x)
        if labels:
            self._widen(self._spreads(labels), alpha)
            pairs = shapes.products(ranked, straight=True)
            self._extend(self._working().choose(pairs, alpha / max(len(pairs), 1), self.n / 4))
            self.refit(2)
        if not _is_normal(self.at.low, self.mass):
            return False
        offered = shapes.bends(numbers, self.location.blocks)
        offered += shapes.products([parent for parent in ranked if not parent.levels])
        if self._working().choose(offered, CLEAR / max(len(offered), 1), np.inf):
            return False
        return not self._widening(self._spreads(numbers), CLEAR)


def _standard(logarithmic: bool, centre: float, unit: float, y: np.ndarray) -> np.ndarray:
    return ((np.log(y) if logarithmic else y) - centre) / unit


def _truncated_moments(low: np.ndarray, high: np.ndarray, log_mass: np.ndarray) -> tuple:
    """Give the mean and the variance of a standard normal between low and high."""
    mean, variance = (low + high) / 2, np.square(high - low) / 12
    if (wide := high - low > 0.02).any():
        a, b, log_total = low[wide], high[wide], log_mass[wide] + LOG_ROOT_2PI
        at_a, at_b = (np.exp(np.minimum(-end * end / 2 - log_total, 20)) for end in (a, b))
        mean[wide] = centre = (at_a - at_b).clip(a, b)
        variance[wide] = (1 + a * at_a - b * at_b - centre**2).clip(0, 1)
    return mean, variance


def _noise(residuals: np.ndarray, mass: np.ndarray) -> Noise:
    """Follow the residuals' quantiles, as far as they differ from a bell's by more than chance."""
    n, order = mass.sum(), residuals.argsort()
    below = (mass[order].cumsum() - mass[order] / 2) / n
    scores = KINKS[special.ndtr(-abs(KINKS)) * n >= 4]
    quantiles = scores.copy()
    if len(scores) >= 5:
        found = np.interp(special.ndtr(scores), below, residuals[order])
        found = found + 1e-3 * (scores - found)  # so that they rise
        expected = np.diff(special.ndtr(np.r_[-np.inf, scores, np.inf]))
        mean, sd = np.average(residuals, weights=mass), max(residuals.std(), 1e-9)
        bell = np.diff(special.ndtr(np.r_[-np.inf, (found - mean) / sd, np.inf]))
        statistic = 2 * n * expected @ np.log(expected / np.maximum(bell, 1e-12))
        if statistic > special.chdtri(len(scores) - 2, 0.01):
            quantiles += (1 - (len(scores) - 2) / statistic) * (found - scores)
    if len(scores) < 2:
        scores = quantiles = KINKS
    slopes, past = quantiles / np.where(scores, scores, 1), TAIL_SCORES * TAIL_STRETCH - scores[-1]
    slopes = slopes.clip(0.1)
    low, high = quantiles[0] - slopes[0] * past[::-1], quantiles[-1] + slopes[-1] * past
    low[0], high[-1] = -FAR, FAR
    return Noise(np.r_[low, quantiles, high], np.r_[-TAIL_SCORES[::-1], scores, TAIL_SCORES])


def _is_normal(residuals: np.ndarray, mass: np.ndarray) -> bool:
    """Neyman's smooth test of order 6, and a look at the largest residual."""
    n = mass.sum()
    z = (residuals - mass @ residuals / n) / max(math.sqrt(mass @ residuals**2 / n), 1e-9)
    terms = np.polynomial.legendre.legvander(2 * special.ndtr(z) - 1, 6).T[1:]
    # Estimating the mean and the sd takes up two of the six directions.
    scores = (terms @ mass) * np.sqrt((2 * np.arange(1, 7) + 1) / n)
    largest = 2 * n * special.ndtr(-abs(z).max())
    return bool(min(special.chdtrc(5, scores @ scores), largest) > CLEAR)


@lru_cache(maxsize=8)
def _spaced(rows: int, runs: int) -> np.ndarray:
    """Give evenly spaced shares in a fixed random order, as (runs, rows)."""
    order = np.random.default_rng(0).permutation(rows * runs)
    return ((order + 0.5) / len(order)).reshape(runs, rows)


@lru_cache(maxsize=8)
def _normal(rows: int, runs: int) -> np.ndarray:
    z = special.ndtri(_spaced(rows, runs))
    return np.concatenate([z, -z])
