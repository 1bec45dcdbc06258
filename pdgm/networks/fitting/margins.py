"""What a numeric column is like by itself: its step, its bounds and the values that rows share."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from pdgm.networks.nodes.scale import Scale

SHARED = 5  # rows that must share a value before it is kept; a knot is the mean of as many
MOST_SHARED = 600  # values with a mass of their own
KNOTS = 25
ROWS_PER_KNOT = 12
DECIMALS = 4  # a column with more counts as not rounded
UNSEEN = 0.1  # rows imagined in an empty stretch, if the column has rare values at all
DECAY = np.array([0.25, 0.5, 1, 2, 4, 8, 16, 28])  # of a tail's distance from its bound, in ln
REACH = 1e3  # of a tail without a bound, on the hidden scale


class Margin:
    """`cuts` of a column, with the `shares` of the rows below them. `closed` takes no other values.

    Where the column has a step, the work is done in steps.
    """

    def __init__(self, y: np.ndarray, mass: np.ndarray, cases: np.ndarray, closed: bool) -> None:
        self.step = step_of(y)
        self.per_unit = round(1 / self.step) if self.step else 1
        x, half = (np.rint(y * self.per_unit), 0.5) if self.step else (y, 0.0)
        values, index = np.unique(x, return_inverse=True)
        counts = np.bincount(index, cases).round(6)
        below = np.append(0, np.bincount(index, mass).cumsum())
        least = np.sort(counts)[-MOST_SHARED] + 1 if len(counts) > MOST_SHARED else 0
        shared = closed | (counts >= max(SHARED, least))
        self.shared, self.rare = (
            values[shared] / self.per_unit,
            float(counts[~shared].sum() / counts.sum()),
        )
        self.heights = counts[shared] / counts.sum()
        self.largest = float(self.heights.max(initial=0))

        windows = _windows(values.repeat(np.diff(np.rint(counts.cumsum()), prepend=0).astype(int)))
        means = np.where(windows[:, 0] == windows[:, -1], windows[:, 0], windows.mean(axis=1))
        self.knots = np.unique(values if shared.all() and len(values) <= KNOTS else means)
        ranks = (
            below[values.searchsorted(self.knots)] + below[values.searchsorted(self.knots, "right")]
        )
        self.scores = ndtri(ranks / (2 * below[-1]))
        self.knots = self.knots / self.per_unit

        smooth = np.floor(means) + 0.5 if self.step else np.setdiff1d(means, values[shared])
        at = np.flatnonzero(shared)
        cuts = np.concatenate([smooth, values[at] - half, values[at] + half])
        rows = np.concatenate([values.searchsorted(smooth), at, at + 1])
        pairs = np.unique(np.column_stack([cuts, rows])[(rows > 0) & (rows < len(values))], axis=0)
        self.cuts, held = pairs[:, 0], below[pairs[:, 1].astype(int)]
        empty = np.cumsum(np.diff(held, prepend=0) == 0) * (UNSEEN if self.rare else 1e-5)
        self.shares = (held + empty) / (below[-1] + empty[-1])
        self.ends = [(values[k], shared[k]) for k in (0, -1)]
        self.spread = float(np.sqrt(np.cov(x, aweights=mass, ddof=0)))
        self.bounds = self._bounds(values[0], values[-1])

    def _bounds(self, low: float, high: float) -> tuple[float, float]:
        """Take a column to keep its sign, and shares and percentages to keep their ceiling."""
        least = float(self.step > 0)
        floor = -np.inf if low < 0 else least if low > 0 else 0
        ceiling = np.inf if high > 0 else -least if high < 0 else 0
        if low >= 0 and (high <= self.per_unit or high == 100 * self.per_unit):
            ceiling = max(self.per_unit, high)
        return floor, ceiling

    def scale(self, scores: np.ndarray) -> Scale:
        """Give the scale that has these `scores` at the cuts, with its tails."""
        scores = np.maximum.accumulate(scores) + 1e-11 * np.arange(len(scores))
        (low, low_held), (high, high_held) = self.ends
        down = self._tail(-self.cuts[::-1], -scores[::-1], -self.bounds[0], -low, low_held)
        up = self._tail(self.cuts, scores, self.bounds[1], high, high_held)
        values = np.concatenate([-down[0][::-1], self.cuts, up[0]]) / self.per_unit + 0.0
        return Scale(values, np.concatenate([-down[1][::-1], scores, up[1]]), self.step)

    def kept(self, function: Callable, logarithmic: bool) -> Scale | None:
        """Give the scale that is a line or a logarithm, if that can hold the shared values."""
        (low, low_held), (high, high_held) = self.ends
        if not self.step and len(self.shared) > low_held + high_held:
            return None
        bottom, top = self.knots[[0, -1]] * self.per_unit  # no single row's
        reach = REACH * max(top - bottom, self.spread)
        first = low if low_held else max(self.bounds[0], np.floor(bottom - reach))
        last = high if high_held else min(self.bounds[1], np.ceil(top + reach))
        values = inner = np.array([first, last]) / self.per_unit
        if logarithmic:  # past the rows it goes on as a line, or its means would know no bounds
            ends = max(first, bottom / 50), min(last, 1.5 * top)
            inner = np.geomspace(*ends, 4 * KNOTS) / self.per_unit
            values = np.unique(np.r_[values, inner].clip(*values))
        scores = function(inner)
        slopes = np.diff(scores)[[0, -1]] / np.diff(inner)[[0, -1]]
        past = np.minimum(values - inner[0], 0), np.maximum(values - inner[-1], 0)
        scores = np.interp(values, inner, scores) + slopes @ past
        rises = np.diff(scores, append=np.inf) > 1e-9
        values, scores = values[rises], scores[rises]
        if not self.step:  # the rows past a bound pile up on it
            values, scores = (
                np.r_[values[0], values, values[-1]],
                np.r_[scores[0] - 1, scores, scores[-1] + 1],
            )
        return Scale(values, scores, self.step)

    def _tail(
        self, cuts: np.ndarray, scores: np.ndarray, bound: float, last: float, held: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Go on past the last cut at the slope of the last unit of scores, and bend to a bound."""
        if held:  # rows pile up at the last value, so it is a cap
            return np.array([last]), scores[-1:] + 1
        back = max(scores.searchsorted(scores[-1] - 1) - 1, 0)
        slope = (cuts[-1] - cuts[back]) / max(scores[-1] - scores[back], 1e-3) or self.spread
        if bound == np.inf:
            far = cuts[-1:] + slope * REACH
            return np.ceil(far) if self.step else far, scores[-1:] + REACH
        room = bound - cuts[-1]
        values = bound - room * np.exp(-DECAY)
        values[-1] = bound if self.step or last == bound else values[-1]
        return values, scores[-1] + DECAY * max(room / slope, 1e-6)


def step_of(y: np.ndarray) -> float:
    """Give the power of ten to which numbers were rounded, from 1 down, or else 0."""
    if (y == np.rint(y)).all():
        return 1.0 if abs(y).max() < 1e15 else 0.0
    for decimals in range(1, DECIMALS + 1):
        steps = y * 10**decimals  # single precision is good to about 1e-7
        if (abs(steps - np.rint(steps)) <= np.minimum(1e-7 * abs(steps), 1e-3)).all():
            return 1 / 10**decimals
    return 0.0


def _windows(ordered: np.ndarray) -> np.ndarray:
    """Give runs of SHARED sorted values that do not overlap, evenly spaced in normal scores."""
    n, size = len(ordered), min(SHARED, len(ordered))
    end = ndtri(size / 2 / n)
    count = int(np.clip(n / ROWS_PER_KNOT, 3, KNOTS))
    places = ndtr(np.linspace(end, -end, count)) * n - size / 2
    runs = np.unique(np.rint(places / max(n - size, 1) * (n // size - 1)))
    starts = np.rint(runs * (n - size) / max(n // size - 1, 1)).astype(int)
    return ordered[starts[:, None] + np.arange(size)]
