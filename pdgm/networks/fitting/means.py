"""Make an ordered node's means agree with its rows, so that effects on the mean hold.

The likelihood fits the whole distribution, and where the shape is a little wrong the means pay for
it. So the location ends by solving Σ x (y - mean) = 0, as least squares and a canonical link do.
"""

import numpy as np

from pdgm.networks.nodes.scale import Noise, Scale

SCORES = np.linspace(-4.5, 4.5, 61)
WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
LOCATIONS, SPREADS = 160, 5  # of the table from which each row's mean is read


class Means:
    """A node's mean and its slope in μ, tabulated over the range of some rows' μ and σ."""

    def __init__(self, scale: Scale, noise: Noise, mean: np.ndarray, sd: np.ndarray) -> None:
        reach = np.ptp(mean) / 4 + sd.min()
        self.locations = np.linspace(mean.min() - reach, mean.max() + reach, LOCATIONS)
        self.log_sds = np.linspace(
            np.log(sd.min()), np.log(sd.max()) + 1e-9, SPREADS if np.ptp(sd) else 2
        )
        hidden = self.locations[:, None] + np.exp(self.log_sds)[:, None, None] * noise.quantile(
            SCORES
        )
        table = _unrounded(scale, hidden) @ WEIGHTS
        self.tables = np.array([table, np.gradient(table, self.locations, axis=1)])

    def __call__(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Give each row's mean and slope."""
        (i, a), (j, b) = _place(self.log_sds, np.log(sd)), _place(self.locations, mean)
        low, high = (
            (1 - b) * self.tables[:, k, j] + b * self.tables[:, k, j + 1] for k in (i, i + 1)
        )
        return low + a.clip(0, 1) * (high - low)


def _place(grid: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = (x - grid[0]) / (grid[1] - grid[0])
    below = place.clip(0, len(grid) - 2).astype(np.intp)
    return below, place - below


def _unrounded(scale: Scale, hidden: np.ndarray) -> np.ndarray:
    """Give the values, with each of the rounding's steps spread over the quadrature's spacing."""
    spacing = np.gradient(hidden, axis=-1)
    return np.mean([scale.value(hidden + part * spacing) for part in (-1 / 3, 0, 1 / 3)], axis=0)
