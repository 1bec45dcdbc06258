"""Dates, which every method handles as days since 1970 in UTC, and the way back.

A column of dates has a zone: its name, or "" where the dates have none.
"""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from pdgm.reading.text import ISO_DATE

DATES = (datetime.date, np.datetime64, pd.Period)
DURATIONS = (datetime.timedelta, np.timedelta64)


def is_date(value: Any) -> bool:
    """Tell whether a value is a date, or ISO text for one."""
    return isinstance(value, DATES) or (isinstance(value, str) and bool(ISO_DATE.fullmatch(value)))


def is_zone(name: Any) -> bool:
    """Tell whether pandas knows a zone by this name. dateutil's names would open any file."""
    try:
        return not name.startswith("dateutil/") and (not name or bool(pd.Timestamp(0, tz=name).tz))
    except (AttributeError, LookupError, OSError, TypeError, ValueError):
        return False


def to_day(date: Any, zone: str) -> float:
    """Count the days to a date. One without a zone of its own is taken to lie in `zone`."""
    moment = date.to_timestamp() if isinstance(date, pd.Period) else pd.Timestamp(date)
    if moment is pd.NaT:
        return np.nan
    if zone and moment.tz is None:
        moment = moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return float((moment.asm8 - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def to_durations(days: np.ndarray) -> np.ndarray:
    """Turn days into durations. A float holds today's date to about a microsecond."""
    return np.rint(days * 86_400e6).astype("timedelta64[us]")


def to_dates(days: np.ndarray, zone: str) -> pd.DatetimeIndex:
    """Turn days since 1970 into dates."""
    dates = pd.DatetimeIndex(np.datetime64(0, "us") + to_durations(days))
    return dates.tz_localize("UTC").tz_convert(zone) if zone else dates


def spell(day: float, zone: str) -> str:
    """Write a day as a date, with the time to the minute unless that is midnight."""
    return str(to_dates(np.array([day]), zone)[0].strftime("%Y-%m-%d %H:%M")).removesuffix(" 00:00")
