"""Tell what text stands for: labels, or numbers and dates that were left as text."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pdgm.errors import listing

# What read_csv takes for a gap, and would have taken here but for the space around it.
PADDED_GAPS = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>"])
GAP = re.compile(r"(?i)n\.?/?[ad]\.?|nan|null|missing|[-–—?.*]+|#[a-z/0]+[!?]?")
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
DIGIT = re.compile(r"\d")
PLAIN = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
DRESSED = re.compile(
    r"[<>≤≥~'(=\"]*\s*[-+−–]?(?:[$€£¥₹]|[A-Z]{3}\s)?\s*[-+−–]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?"
    r"(?P<unit>[^\d\s)\"]{0,8})[)\"]?"
)
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?|\d{4}/\d\d/\d\d( \d\d:\d\d.*)?")
OTHER_DATE = re.compile(
    r"(\d{1,4}[./-]\d\d?[./-]\d{2,4}|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{2,4}"
    r"|[A-Z][a-z]{2,8} \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
)
QUARTER = re.compile(r"\d{4}[ -]?Q[1-4]")
QUARTERS = "%YQ"  # stands for a format that strptime lacks
NAMED_MONTH = re.compile(r"(\d\d?[ -])?[A-Z][a-z]{2,8}[ -]\d{2,4}|\d{4}[ -][A-Z][a-z]{2,8}")
MONTH_FORMATS = ("%d-%b-%y", "%d %b %y", "%Y %b", "%Y-%b", "%Y %B", "%b %Y", "%b-%Y", "%B %Y")


def tidy(value: Any) -> Any:
    """Reduce text to what a reader sees: one space between words, and accents in one form.

    Blank text becomes None.
    """
    if not isinstance(value, str):
        return value
    seen = value if value.isascii() else unicodedata.normalize("NFC", value).translate(INVISIBLE)
    bare = " ".join(seen.split())
    return None if not bare or (bare != value and bare in PADDED_GAPS) else bare


def tidy_levels(values: list[Any]) -> list[Any]:
    """Tidy distinct values, and merge those that become the same."""
    levels = dict.fromkeys(map(tidy, values))
    levels.pop(None, None)
    return list(levels)


def oddest(levels: list[Any]) -> list[Any]:
    """Give the values that are no plain numbers."""
    return [level for level in levels if not PLAIN.fullmatch(str(level))]


def written_as(levels: list[Any], many: bool) -> str | None:
    """Tell what distinct texts spell: "numbers", "digits" (a few codes), a date format or None.

    An answer that starts with "holds" says what is wrong, and the remedy. `many` tells that there
    are too many distinct values to be a few repeated labels.
    """
    sample = list(map(str, levels[:: len(levels) // 200 + 1]))
    if not DIGIT.search("".join(sample)):
        return None
    if all(map(PLAIN.fullmatch, sample)) and not oddest(levels):
        return "numbers" if many or any("." in level for level in sample) else "digits"
    values = [level for level in sample if not GAP.fullmatch(level)]
    if _mostly(ISO_DATE, values) and re.fullmatch(r".{5}(0\d|1[0-2]).*", max(values)):
        dates = pd.to_datetime(levels, format="ISO8601", utc=True, errors="coerce")
        odd = [level for level, gap in zip(levels, dates.isna()) if gap]
        if not odd:
            return "ISO8601"
        if len(values[0]) > len("1990-91"):
            return _remedy("dates", odd, "pd.to_datetime(errors='coerce')")
    if all(map(QUARTER.fullmatch, sample)) and all(map(QUARTER.fullmatch, map(str, levels))):
        return QUARTERS
    if _mostly(NAMED_MONTH, values) and (fits := _fitting(MONTH_FORMATS, levels)):
        return fits[0]
    if _mostly(OTHER_DATE, values):
        return date_format(levels) or _remedy("dates", values, "pd.to_datetime(format=...)")
    dressed = [match for match in map(DRESSED.fullmatch, values) if match]
    if len(dressed) < max(2, (0.7 if many else 1) * len(values)):
        return None
    odd = oddest(levels)
    if all(str(level).isdecimal() for level in odd):
        return None  # leading zeros make them codes
    if any(re.search(r"\d,\d", value) for value in values):
        return _remedy("numbers", odd, "read_csv(decimal=',') or read_csv(thousands=',')")
    if all(GAP.fullmatch(str(level)) for level in odd):
        return _remedy("numbers", odd, f"read_csv(na_values={odd[:3]})")
    unit, count = Counter(match["unit"] for match in dressed).most_common(1)[0]
    if (many and (count > len(dressed) / 2 or len(levels) > 50)) or (not unit and "−" in odd[0]):
        return _remedy("numbers", odd, "pd.to_numeric, once only the numbers are left")
    return None


def date_format(levels: list[Any]) -> str | None:
    """Give the one format that reads all these dates; None if none does, or both day orders do."""
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(str(levels[0]), dayfirst=first) for first in (False, True)}
    fits = _fitting(filter(None, guesses), levels)
    return fits[0] if len(fits) == 1 else None


def _fitting(formats: Iterable[str], levels: list[Any]) -> list[str]:
    return [
        form
        for form in formats
        if pd.to_datetime(levels, format=form, errors="coerce", utc=True).notna().all()
    ]


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return sum(map(bool, map(pattern.fullmatch, values))) > 0.7 * len(values)


def _remedy(what: str, examples: list[Any], how: str) -> str:
    return f"holds {what} as text, such as {listing(examples[:3])}. Convert it with {how}"


def case_note(label: Hashable, levels: list[Any]) -> str:
    """Name the labels that differ only in case, in the width of letters or by a full stop."""
    folded = [
        unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        if isinstance(level, str)
        else level
        for level in levels
    ]
    if len(set(folded)) == len(levels):
        return ""
    alike = [level for level, fold in zip(levels, folded) if folded.count(fold) > 1]
    return (
        f"In {label!r}, {listing(alike)} differ only in case or the like, and are kept apart; "
        "if they mean the same, merge them with .replace() or .str.lower()."
    )
