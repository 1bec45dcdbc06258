"""Time: the columns that tell it, and the steps in which it passes."""

import calendar
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pdgm.reading.schema import Variable

STEPS = 12  # fewer are a handful of years or waves, which stay a variable
SLACK = 0.15  # of a step: months and leap years differ by less
COUNTER = re.compile(r"(?i)t|time|timestamp|date|period|step|wave|(.+[ _.])(date|period|step)")
PART = re.compile(
    r"(?i)(?:(?:fiscal|calendar|cal)[ _.]?)?(year|yr|quarter|qtr|month|week|day|hour)s?"
)
PARTS = (  # the ways to write a time in several columns
    ("year", "quarter"),
    ("year", "month"),
    ("year", "week"),
    ("year", "month", "day"),
    ("year", "month", "day", "hour"),
    ("month", "day"),
    ("day", "hour"),
    ("date", "hour"),
)
MONTHS = {name.lower(): k for k, name in enumerate(calendar.month_abbr) if name}
DAYS = {"date": 1.0, "week": 7.0, "day": 1.0, "hour": 1 / 24}


@lru_cache(4096)
def name_says(label: Hashable) -> str:
    """Give "year", "month" or the like, "counter" for a name such as time or wave, or ""."""
    if not isinstance(label, str):
        return ""
    if match := PART.fullmatch(label):
        return {"yr": "year", "qtr": "quarter"}.get(match[1].lower(), match[1].lower())
    return "counter" if COUNTER.fullmatch(label) else ""


def part_of(variable: Variable) -> str:
    """Say which part of a time a column holds."""
    return "date" if variable.zone is not None else name_says(variable.label)


def numbers_of(variable: Variable) -> np.ndarray | None:
    """Give the number for each level of a column of time, then NaN; None if they are no times."""
    if variable.numbers:
        return np.array([*variable.scores, np.nan])
    words = [str(level).lower() for level in variable.levels]
    numbers = [MONTHS.get(w[:3]) or (re.fullmatch("q[1-4]", w) and int(w[1])) for w in words]
    if all(numbers):
        return np.array([*numbers, np.nan], float)
    return np.array([*variable.scores, np.nan]) if variable.ordered else None


def combine(parts: Mapping[str, np.ndarray]) -> np.ndarray:
    """Make days since 1970 of a year, a month and so on. Without a year, take a leap year."""
    times = sum(values * DAYS[name] for name, values in parts.items() if name in DAYS)
    if parts.keys() <= DAYS.keys():
        return np.asarray(times)
    months = 12 * (parts.get("year", 1972.0) - 1970) + parts.get("month", 1.0) - 1
    months = np.asarray(months + 3 * (parts.get("quarter", 1.0) - 1))
    start = np.where(np.abs(months) < 1e9, months, np.nan).astype("M8[M]").astype("M8[D]")
    days = (start - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return days + times - ("day" in parts)


class Clock(NamedTuple):
    """The times that occur, in order, and the step of each.

    On a regular grid a step that no row has is counted too, so that no lag jumps over it. Off any
    grid, the steps just number the times.
    """

    times: np.ndarray
    steps: np.ndarray
    spacing: float  # from one step to the next; 0 off any grid
    dated: bool  # whether the times are days since 1970

    @classmethod
    def of(cls, times: np.ndarray, dated: bool) -> "Clock":
        """Find the grid of distinct, sorted times. Weekdays that never occur are no steps."""
        apart, ranks = np.diff(times), np.arange(len(times))
        if not len(apart):
            return cls(times, ranks, 0.0, dated)
        short = np.quantile(apart, 0.25, method="lower")
        spacing = float(apart[np.abs(apart / short - 1) < SLACK].mean())
        jumps = np.maximum(np.rint(apart / spacing), 1)
        if np.mean(np.abs(apart / spacing - jumps) < SLACK) < 0.9 or jumps.sum() > 1e12:
            return cls(times, ranks, 0.0, dated)
        steps = np.append(0, jumps.cumsum()).astype(np.int64)
        if dated and abs(spacing - 1) < SLACK and len(times) >= 3 * 7:
            open_days = np.bincount(steps % 7, minlength=7) > 0
            steps = steps // 7 * open_days.sum() + open_days.cumsum()[steps % 7] - 1
        # A few long breaks leave a grid as it is. Times that seldom have a neighbour form none.
        if np.mean(np.diff(steps) == 1) < 0.5:
            return cls(times, ranks, 0.0, dated)
        return cls(times, steps, spacing, dated)

    def places(self, times: np.ndarray) -> np.ndarray:
        """Give each time's position among those that occur, or -1 for a gap."""
        return np.where(np.isnan(times), -1, self.times.searchsorted(times))


def candidates(parts: Mapping[int, str]) -> list[Sequence[int]]:
    """List the columns, alone and together, that may tell the time."""
    first = {name: j for j, name in [*parts.items()][::-1]}
    together = [tuple(map(first.get, names)) for names in PARTS if first.keys() >= set(names)]
    return [*((j,) for j in parts), *together]  # type: ignore[list-item]
