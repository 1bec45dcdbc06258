"""Where the given numbers or strata are too many to probe together, look at each number alone.

A number whose square or cube explains the residuals gets its own splines. One whose slope differs
between the strata is taken out within each stratum, as the means are, so it adds no features.
"""

from typing import NamedTuple

import numpy as np

from pdgm.independence.curvature import MAX_OWN, Probe, clearest, power_scores, scores, unit
from pdgm.independence.design import Block, Design, Pooled
from pdgm.independence.regression import Regression
from pdgm.sources.identities import EXACT

ROWS_PER_SLOPE = 2  # residual degrees of freedom


class Survey(NamedTuple):
    """The given numbers, and what to seek in them. Its blocks come centred within strata."""

    numbers: np.ndarray  # their places among the features
    scale: np.ndarray  # (numbers, 1), to unit variance
    offsets: np.ndarray  # (numbers, strata): each stratum's mean less the grand one
    curves: int  # the most numbers that may get splines
    slopes: int  # and slopes by stratum

    def sums(self, block: Block, residuals: np.ndarray) -> dict[str, np.ndarray]:
        """Sum a term for each number times the residuals, and last times itself."""
        lines, strata, sums = block.values[self.numbers], self.offsets.shape[1], {}
        lines *= self.scale
        if self.slopes:
            sums["slopes"] = scores(block._replace(values=lines), residuals, strata)
        if self.curves:
            if block.stratum is not None:
                lines += self.offsets.take(block.stratum, axis=1) * self.scale
            sums["curves"] = power_scores(lines, residuals, block.weights)
        return sums

    def finds(self, linear: Regression, sums: dict[str, np.ndarray]) -> list[list[int]]:
        """Give the numbers that need splines, and those that need slopes by stratum."""
        none = self.numbers[:0]
        bent = clearest(linear, sums["curves"])[: self.curves] if self.curves else none
        tilted = clearest(linear, sums["slopes"], fitted=1)[: self.slopes] if self.slopes else none
        return [sorted(self.numbers[found].tolist()) for found in (bent, tilted)]


def survey(design: Design, linear: Regression, probe: Probe) -> Survey | None:
    """Lay out the search for what the probe leaves out, if it leaves out anything."""
    numbers, sums = design.numbers, linear.sums
    strata = np.count_nonzero(sums.count > 1)
    curves = MAX_OWN * (len(numbers) > MAX_OWN)
    slopes = 0
    if numbers and strata > 1 and not probe.sloped:
        slopes = min(int(linear.dof / ROWS_PER_SLOPE / strata), MAX_OWN)
    if not curves and not slopes:
        return None
    offsets = (sums.mean - sums.count.dot(sums.mean) / linear.n).T[numbers]
    return Survey(
        np.array(numbers), unit(sums.spread()[numbers] / linear.n), offsets, curves, slopes
    )


class Slopes(NamedTuple):
    """The regression of every feature on a few numbers, within each stratum."""

    numbers: list[int]  # their places among the features
    slopes: np.ndarray  # (strata, numbers, features)
    explained: np.ndarray  # (features, features): the scatter that they account for
    rank: int

    @classmethod
    def of(cls, numbers: list[int], cross: np.ndarray, sums: Pooled) -> "Slopes":
        """`cross` has each stratum's products of those numbers with the features."""
        scale = unit(sums.spread()[numbers])
        values, vectors = np.linalg.eigh(cross[..., numbers] * scale * scale.T)
        kept = values > EXACT / len(values)
        white = vectors * scale / np.sqrt(np.where(kept, values, np.inf))[:, None]
        shared = white.mT @ cross
        flat = shared.reshape(-1, cross.shape[2])
        return cls(numbers, white @ shared, flat.T @ flat, int(kept.sum()))

    def of_residuals(self, fit: Regression) -> "Slopes":
        return self._replace(slopes=self.slopes @ fit.weights.T)

    def fitted(self, block: Block) -> np.ndarray:
        lines = zip(self.slopes.transpose(1, 2, 0), block.values[self.numbers])
        return np.add.reduce([slope.take(block.stratum, axis=1) * line for slope, line in lines])
