"""The two rising maps of an ordered node: from its values to a hidden scale, and of its noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from pdgm.networks.nodes.terms import rising

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)
FAR = 1e9  # on the hidden scale it stands for infinity, and keeps differences defined
POINT = 1e-7  # half the stretch of the hidden scale that stands for an exact number
NARROW = 0.1  # of a stretch times its distance from 0: the midpoint rule is then good to 1e-7


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's `values` at rising `scores`, joined by lines.

    A value that is listed twice has a mass of its own, and the first and the last are the column's
    bounds. A `step` above 0 rounds to its multiples, so that every value has a mass.
    """

    values: np.ndarray
    scores: np.ndarray
    step: float = 0.0

    def value(self, score: Any) -> np.ndarray:
        """Give the values at these scores."""
        return self.rounded(np.interp(score, self.scores, self.values))

    def rounded(self, y: Any) -> np.ndarray:
        """Give the nearest multiples of the step, as they would be typed."""
        if not self.step:
            return y
        per_unit = round(1 / self.step)
        return np.rint(y * per_unit) / per_unit + 0.0

    def stretch(self, y: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        """Give the scores between which each value lies, and ln of the width that it stands for.

        A value past a bound counts as that bound.
        """
        values, scores = self.values, self.scores
        y = self.rounded(np.clip(y, values[0], values[-1]))
        low = -np.interp(self.step / 2 - y, *self._mirrored)
        high = np.interp(y + self.step / 2, values, scores)
        if self.step:
            low = np.where(y <= values[0], -FAR, low)
            high = np.where(y >= values[-1], FAR, np.maximum(high, low + 1e-12))
            return low, high, np.log(self.step)
        exact = high - low < 1e-13 * (1 + abs(high))
        slope = self._log_slopes.take(values.searchsorted(y) - 1, mode="clip")
        low = np.where(exact, low - POINT, np.where(y <= values[0], -FAR, low))
        high = np.where(exact, high + POINT, np.where(y >= values[-1], FAR, high))
        return low, high, np.where(exact, slope + np.log(2 * POINT), 0.0)

    def cut(self, x: float) -> float:
        """Give the score below which the values are less than x."""
        if self.step:  # the first multiple that is not less than x
            near = self.rounded(x)
            x = float(near if near >= x else self.rounded(near + self.step))
        if not self.values[0] < x <= self.values[-1]:
            return -FAR if x <= self.values[0] else FAR
        return -float(np.interp(self.step / 2 - x, *self._mirrored))

    def has_mass(self, y: float) -> bool:
        """Say whether exactly this value has a probability above 0."""
        if self.step:
            near = abs(self.rounded(y) - y) <= 1e-6 * self.step
            return bool(near and self.values[0] <= y <= self.values[-1])
        return bool(np.count_nonzero(self.values == y) > 1)

    @cached_property
    def _mirrored(self) -> tuple[np.ndarray, np.ndarray]:
        """`np.interp` takes the last of equal knots. In the mirror that is the first."""
        return -self.values[::-1], -self.scores[::-1]

    @cached_property
    def _log_slopes(self) -> np.ndarray:
        return np.log(np.maximum(np.diff(self.values) / np.diff(self.scores), 1e-300))

    def to_plain(self) -> dict[str, Any]:
        return {"values": self.values.tolist(), "scores": self.scores.tolist(), "step": self.step}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        values, scores = rising(plain["values"], strictly=False), rising(plain["scores"])
        step = float(plain["step"])
        if not (1 < len(values) == len(scores) and (step == 0 or 1e-12 <= step <= 1)):
            raise ValueError("a scale needs a score for each value, and a step from 0 to 1")
        return cls(values, scores, step)


@dataclass(frozen=True, eq=False)
class Noise:
    """The distribution of standardised residuals: its `quantiles` at the normal's `scores`."""

    quantiles: np.ndarray
    scores: np.ndarray

    def score(self, residual: Any) -> np.ndarray:
        """Give the standard normal number with as much probability below it."""
        return np.interp(residual, self.quantiles, self.scores)

    def quantile(self, score: Any) -> np.ndarray:
        """Undo `score`."""
        return np.interp(score, self.scores, self.quantiles)

    def to_plain(self) -> dict[str, Any]:
        return {"quantiles": self.quantiles.tolist(), "scores": self.scores.tolist()}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        quantiles, scores = rising(plain["quantiles"]), rising(plain["scores"])
        if not 1 < len(quantiles) == len(scores):
            raise ValueError("the noise needs a score for each quantile")
        return cls(quantiles, scores)


NORMAL = Noise(np.array([-FAR, 0, FAR]), np.array([-FAR, 0, FAR]))


def log_mass(low: Any, high: Any) -> Any:
    """ln P(low < Z < high) for a standard normal, taken from the nearer tail."""
    upper, lower = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(upper + np.log(-np.expm1(lower - upper)), -np.inf)


def quick_log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Give `log_mass` of finite arrays, by the midpoint rule where a stretch is narrow."""
    width, squares = np.maximum(high - low, 1e-100), np.square(low + high) / 4
    wide = width * width * (1 + squares) > NARROW**2
    if wide.all():
        return _wide_log_mass(low, high)
    found = np.log(width) + (width * width * (squares - 1) / 24 - squares / 2 - LOG_ROOT_2PI)
    if wide.any():
        found[wide] = _wide_log_mass(low[wide], high[wide])
    return found


def _wide_log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    mass = ndtr(np.minimum(high, -low)) - ndtr(np.minimum(low, -high))
    found = np.log(np.maximum(mass, 1e-300))
    if (far := mass < 1e-300).any():
        found[far] = log_mass(low[far], high[far])
    return found
