"""Dates, which every method handles as days since 1970 in UTC, and the way back.

A column of dates has a zone: its name, or "" where the dates have none.
"""

import datetime
import re
import warnings
import zoneinfo
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

DATES = (datetime.date, np.datetime64, pd.Period)
DURATIONS = (datetime.timedelta, np.timedelta64)
ISO = "ISO8601"
QUARTERS = "%YQ"  # stands for a format that strptime lacks
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?|\d{4}/\d\d/\d\d( \d\d:\d\d.*)?")
FULL_DATE = re.compile(
    r"(\d{1,4}[./-]\d\d?[./-]\d{2,4}|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{2,4}"
    r"|[A-Z][a-z]{2,8} \d\d?,? \d{4})([ T]\d\d?:\d\d.*)?"
)
MONTH = re.compile(r"[A-Z][a-z]{2,8}[ -]\d{4}|\d{4}[ -][A-Z][a-z]{2,8}")
QUARTER = re.compile(r"\d{4}[ -]?Q[1-4]")
OFFSET = re.compile(r"\d[T ]\d[\d:.,]*(?: ?[AP]M)? ?(Z|UTC|[-+]\d[\d:]*)$")
UNGUESSED = ("%d-%b-%y", "%d %b %y", "%Y %b", "%Y-%b", "%Y %B", "%b %Y", "%b-%Y", "%B %Y")


def format_of(texts: list[str]) -> str | None:
    """Give the one format that reads all these dates; None if none does, or both day orders do."""
    first = texts[0]
    if QUARTER.fullmatch(first):
        formats = [QUARTERS]
    elif ISO_DATE.fullmatch(first):
        formats = [ISO]
    elif FULL_DATE.fullmatch(first) or MONTH.fullmatch(first):
        if named := [form for form in UNGUESSED if _reads(form, texts[:1]) and _reads(form, texts)]:
            return named[0]
        with warnings.catch_warnings(action="ignore"):
            guesses = {guess_datetime_format(first, dayfirst=day) for day in (False, True)}
        formats = list(filter(None, guesses))
    else:
        return None
    fits = [form for form in formats if _reads(form, texts)]
    return fits[0] if len(fits) == 1 else None


def _reads(form: str, texts: list[str]) -> bool:
    return bool(parse(texts, form).notna().all())


def parse(texts: list[str], form: str) -> pd.DatetimeIndex:
    """Read text in a format, to UTC. Without an offset the clock time stays; odd text is NaT."""
    if form == QUARTERS:
        texts = [f"{t[:4]}-{3 * int(t[-1]) - 2:02}" if QUARTER.fullmatch(t) else "" for t in texts]
        form = ISO
    texts = [text if text[:1].isdigit() or " " in text or "-" in text else "" for text in texts]
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True).tz_localize(None)


def zone_name(zone: Any) -> str:
    """Name a zone so that pandas finds it again; "" stands for none."""
    if zone is None or isinstance(zone, str):
        return zone or ""
    if is_zone(str(zone)):
        return str(zone)
    named = re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", str(zone))  # dateutil's
    if named and is_zone(named[1]):
        return named[1]
    return str(datetime.timezone(zone.utcoffset(datetime.datetime(2000, 1, 1))))


def zone_of(values: list[Any], form: str = ISO) -> str:
    """Give the zone of dates, or of their text. Offsets that vary are those of some place."""
    if not isinstance(values[0], str):
        names = set(
            map(zone_name, {id(z := getattr(v, "tzinfo", None)): z for v in values}.values())
        )
        if len(names) == 1:
            return names.pop()
        values = [pd.Timestamp(value).isoformat() for value in values]
    marked = {value: match[1] for value in values if (match := OFFSET.search(value))}
    offsets = {
        mark: pd.Timestamp(f"2000-01-01 00:00{mark}").utcoffset() for mark in marked.values()
    }
    if len(set(offsets.values())) < 2:
        return str(datetime.timezone(offsets.popitem()[1])) if offsets else ""
    utc = parse(list(marked), form)
    clock, moments = (
        utc + pd.to_timedelta([offsets[m] for m in marked.values()]),
        utc.tz_localize("UTC"),
    )
    for name in sorted(zoneinfo.available_timezones()):
        if moments[0].tz_convert(name).tz_localize(None) == clock[0] and (
            (moments.tz_convert(name).tz_localize(None) == clock).all()
        ):
            return name
    return "UTC"


def is_date(value: Any) -> bool:
    """Tell whether a value is a date, or ISO text for one."""
    return isinstance(value, DATES) or (isinstance(value, str) and bool(ISO_DATE.fullmatch(value)))


def looks_like_date(value: Any) -> bool:
    """Tell whether a value is a date, or has the shape of one in any format."""
    shapes = (ISO_DATE, FULL_DATE, MONTH, QUARTER)
    if isinstance(value, str):
        return any(shape.fullmatch(value.strip()) for shape in shapes)
    return isinstance(value, DATES)


def is_zone(name: Any) -> bool:
    """Tell whether pandas knows a zone by this name. dateutil's names would open any file."""
    try:
        return not name.startswith("dateutil/") and (not name or bool(pd.Timestamp(0, tz=name).tz))
    except (AttributeError, LookupError, OSError, TypeError, ValueError):
        return False


def days(times: Any, zone: str = "", period: str = "") -> np.ndarray:
    """Convert durations to days, and dates to days since 1970.

    Dates without a zone of their own lie in `zone`. With `period`, each is its period's start.
    """
    index = pd.Index(times)
    if index.dtype.kind != "m":
        index = pd.DatetimeIndex(index)
        if period:
            index = index.tz_localize(None).to_period(period).to_timestamp()
        if zone and index.tz is None:
            summer = np.ones(len(index), bool)  # the first of an hour that comes twice
            index = index.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
        index = (index if index.tz is None else index.tz_convert(None)) - np.datetime64(0, "s")
    return pd.TimedeltaIndex(index).to_numpy().astype("m8[us]") / np.timedelta64(1, "D")


def read(values: list[Any], form: str, zone: str, period: str = "") -> np.ndarray:
    """Give the days of distinct dates, however each is written; NaN for what is no date.

    Text is read in the column's format, or else in any that leaves no doubt.
    """
    if all(type(value) is datetime.date for value in values):
        return days(np.array(values, "M8[s]"), zone, period)
    if period and all(isinstance(value, pd.Period) for value in values):
        return days(np.array([value.start_time.asm8 for value in values]), zone, period)
    texts = [_as_text(value) for value in values]
    moments = parse(texts, form).to_numpy().astype("M8[us]")
    for attempt in range(1 + len(UNGUESSED)):  # ISO, and then the formats of what is still odd
        odd = [k for k in np.flatnonzero(np.isnat(moments)) if texts[k]]
        if not odd or not (other := format_of([texts[odd[0]]]) if attempt else ISO):
            break
        moments[odd] = parse([texts[k] for k in odd], other).to_numpy().astype("M8[us]")
    found = days(moments, zone, period)
    if zone and (marked := [k for k, text in enumerate(texts) if OFFSET.search(text)]):
        found[marked] = days(moments[marked])
    return found


def _as_text(value: Any) -> str:
    if isinstance(value, DATES):
        return (
            value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
        ).isoformat()
    if isinstance(value, Real) and 10**7 <= value < 10**8 and not value % 1:  # type: ignore[operator]
        return str(int(value))  # type: ignore[call-overload]  # 20200131, as DataFrame.query reads it
    return value if isinstance(value, str) else ""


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
