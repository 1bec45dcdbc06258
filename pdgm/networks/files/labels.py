"""Labels as JSON values that keep their types."""

import datetime
import decimal
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import LimitError, PdgmValueError
from pdgm.labels import Lag

MAX_DEPTH = 16  # of tuples within a label


def _zone(moment: datetime.datetime) -> str | None:
    """Name a time's zone. A fixed offset needs no name, as the ISO text holds it."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _timestamp(text: str, zone: str | None, unit: str) -> pd.Timestamp:
    import zoneinfo

    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zoneinfo.ZoneInfo(zone)) if zone else moment


# For each type: its tag, its parts, and how to put them together again.
_TYPES: dict[type, tuple[str, Callable[[Any], Any], Callable[..., Hashable]]] = {
    tuple: ("tuple", lambda v: v, lambda *parts: parts),
    float: ("float", lambda v: [repr(v)], float),
    bytes: ("bytes", lambda v: [v.hex()], bytes.fromhex),
    decimal.Decimal: ("decimal", lambda v: [str(v)], decimal.Decimal),
    datetime.date: ("date", lambda v: [v.isoformat()], datetime.date.fromisoformat),
    datetime.time: ("time", lambda v: [v.isoformat()], datetime.time.fromisoformat),
    datetime.datetime: (
        "datetime",
        lambda v: [v.isoformat(), _zone(v)],
        lambda text, zone: _timestamp(text, zone, "us").to_pydatetime(),
    ),
    datetime.timedelta: (
        "duration",
        lambda v: [v.days, v.seconds, v.microseconds],
        datetime.timedelta,
    ),
    pd.Timestamp: ("timestamp", lambda v: [v.isoformat(), _zone(v), v.unit], _timestamp),
    pd.Timedelta: (
        "timedelta",
        lambda v: [int(v.asm8.view("i8")), v.unit],
        lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    ),
    pd.Period: (
        "period",
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    Lag: ("lag", lambda v: [v.column, v.steps], Lag),
    pd.Interval: ("interval", lambda v: [v.left, v.right, v.closed], pd.Interval),
}
_BUILDERS = {tag: build for tag, _, build in _TYPES.values()}


def encode(label: Any, depth: int = 0) -> Any:
    """Write a label as JSON does, or else as {tag: [parts]}.

    >>> encode("a"), encode(("a", 1)), encode(pd.Interval(0, 1))
    ('a', {'tuple': ['a', 1]}, {'interval': [0, 1, 'right']})
    """
    _check_depth(depth)
    if isinstance(label, np.generic) and label.dtype.kind in "biufUS":
        label = label.item()
    kind = type(label)
    if label is None or kind in (str, int, bool) or (kind is float and math.isfinite(label)):
        return label
    if kind not in _TYPES:
        raise PdgmValueError(
            f"The label {label!r} is a {kind.__name__}, which a file cannot hold. "
            "Use text, numbers, dates, intervals or tuples of them."
        )
    tag, parts, _ = _TYPES[kind]
    return {tag: [encode(part, depth + 1) for part in parts(label)]}


def decode(plain: Any, depth: int = 0) -> Any:
    """Undo `encode`."""
    _check_depth(depth)
    if not isinstance(plain, dict | list):
        return plain
    ((tag, parts),) = dict(plain).items()
    if tag not in _BUILDERS or not isinstance(parts, list):
        raise ValueError(f"{tag!r} is no kind of label")
    return _BUILDERS[tag](*(decode(part, depth + 1) for part in parts))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LimitError(f"A label may nest tuples at most {MAX_DEPTH} deep.")
