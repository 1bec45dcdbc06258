"""Fit a categorical node in memory: a shrunk logit, with the curves and products that pay."""

from collections.abc import Sequence

import numpy as np

from pdgm.errors import LimitError
from pdgm.networks.fitting import shapes
from pdgm.networks.fitting.columns import Block, Column
from pdgm.networks.fitting.logit import LOOSE, MAX_COEFFICIENTS, PRIOR_SD
from pdgm.networks.fitting.shapes import Linear, Values, Working
from pdgm.networks.nodes.additive import AdditiveLogit
from pdgm.stats import logit
from pdgm.stats.regression import inverse_factor

QUICK = 240  # coefficients past which a logit takes no further term: its cost is their square
CLOSE = 0.05  # in log-likelihood: a step that gains less ends a fit
STEPS = 30


class NominalFit:
    """The logit of `column` on its `parents`."""

    def __init__(self, column: Column, parents: Sequence[Column], shrunk: bool) -> None:
        self.column, self.parents, self.shrunk = column, parents, shrunk
        self.odds = Linear(len(column.levels) - 1, LOOSE**-2, PRIOR_SD**-2, 4.0, shrunk)
        counts = column.counts + 0.5
        self.odds.coefficients[:, 0] = np.log(counts[1:] / counts[0])
        self.odds.add([block for parent in parents for block in parent.main(shrunk, shrunk)])
        if (size := self.odds.coefficients.size) > MAX_COEFFICIENTS:
            raise LimitError(
                f"The logit of {column.label!r} needs {size:,} coefficients; the limit is "
                f"{MAX_COEFFICIENTS:,}. Give it fewer parents, or merge levels."
            )

    def look_at(self, values: Values, mass: np.ndarray) -> None:
        """Take other rows, which have no gaps."""
        self.values, self.mass, self.y = values, mass, values[self.column.number]
        self.x = self.odds.design(values, len(mass))
        self._extend([])

    def forget(self) -> None:
        """Let go of the rows."""
        for name in ("values", "mass", "y", "x"):
            vars(self).pop(name, None)

    def choose(self, alpha: float) -> None:
        """Choose the terms and fit them."""
        self.refit()
        responses, k = self.odds.coefficients.shape
        counts = self.column.counts
        room = min(QUICK, (counts.sum() - counts.max()) / 4) / responses - k
        if room < 1:
            return
        curves = shapes.bends(self.parents, self.odds.blocks)
        pairs = shapes.products(shapes.strongest(self.parents, self.odds, self.x))
        alphas = [alpha] * len(curves) + [alpha / max(len(pairs), 1)] * len(pairs)
        if chosen := self._working().choose(curves + pairs, alphas, room):
            self._extend(chosen)
            self.refit()
        codes = self._working().codes(self.parents)
        if codes and sum(len(block.term) for block in codes) * responses <= 2 * QUICK:
            self._extend(codes)
            self.refit()

    def refit(self, rounds: int = STEPS) -> None:
        """Climb by Newton's method, and halve a step that loses."""
        odds, last, height = self.odds, self.odds.coefficients, -np.inf
        for _ in range(STEPS):
            at = odds.coefficients
            sums = logit.derivatives(at, self.x, self.y, self.mass)
            if self._height(sums[0], at) < height - CLOSE:
                odds.coefficients = (at + last) / 2
                continue
            self.improve(sums, updates=1)
            moved = (odds.coefficients - at).ravel()
            last, height = at, self._height(sums[0], at)
            if moved @ sums[2] @ moved < 2 * CLOSE * max(1, at.size / 10):
                return

    def gather(self, values: Values, mass: np.ndarray) -> tuple:
        """Sum over any rows what `improve` needs."""
        x = self.odds.design(values, len(mass))
        return logit.derivatives(self.odds.coefficients, x, values[self.column.number], mass)

    def improve(self, sums: tuple, updates: int = 0) -> None:
        self.loglik, gradient, information = sums
        odds = self.odds
        step = (
            odds.ridge.step(odds.coefficients, gradient, information, updates) - odds.coefficients
        )
        odds.coefficients = odds.coefficients + step / max(1, abs(step).max() / LOOSE * 2)

    def local(self) -> AdditiveLogit:
        places = {parent.number: k for k, parent in enumerate(self.parents)}
        family = {parent.label: parent.levels for parent in self.parents}
        return AdditiveLogit(family, self.column.levels, self.odds.sum(places), self.column.ordered)

    @property
    def parts(self) -> tuple[Linear, ...]:
        return (self.odds,)

    def _height(self, loglik: float, at: np.ndarray) -> float:
        return loglik - (at.ravel() @ self.odds.ridge.times(at, len(at))).item() / 2

    def _extend(self, blocks: Sequence[Block]) -> None:
        self.odds.add(blocks)
        self.x = np.concatenate([self.x, *(block.term.features(self.values) for block in blocks)])
        if not self.shrunk:
            self.odds.unpool_means(self.values, self.x, self.mass)

    def _working(self) -> Working:
        """With more than two levels, all share the rows' weights: the test is then a rough one."""
        chance = np.exp(logit.log_probabilities(self.odds.coefficients, self.x))
        residuals = (self.y == np.arange(len(chance))[:, None]) - chance
        weight = self.mass * (1 - np.square(chance).sum(axis=0)) + 1e-12
        scatter = np.diag(chance @ self.mass) - (chance * self.mass) @ chance.T
        root = inverse_factor((scatter[1:, 1:] + np.eye(len(chance) - 1)) / weight.sum())
        return Working(self.values, self.x, root @ (residuals[1:] * self.mass), weight)
