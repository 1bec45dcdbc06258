"""Tell what text stands for: labels, or numbers and dates that were left as text."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any, NamedTuple

from pdgm.errors import listing
from pdgm.reading import dates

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
AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−–]?)(?P<before>[$€£¥₹] ?|[A-Z]{3} )?(?P<inner>[-−–]?)"
    r"(?P<digits>([1-9][0-9]{0,2}(,[0-9]{3})+|0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)"
    r"(?P<after> ?([^\W\d]|[%‰°$€£¥₹])[^\d\s()]{0,7})?(?(open)\))"
)


class Written(NamedTuple):
    """What a column's text spells."""

    what: str = "labels"  # or "numbers", "digits" (a few codes), "dates" or "problem"
    how: str = ""  # the unit, the format, or what is wrong and the remedy


def tidy(value: Any) -> Any:
    """Reduce text to what a reader sees: one space between words, and accents in one form.

    Blank text becomes None.
    """
    if not isinstance(value, str):
        return value
    seen = value if value.isascii() else unicodedata.normalize("NFC", value).translate(INVISIBLE)
    bare = " ".join(seen.rstrip("\0").split())  # fixed-width exports pad with NUL
    return None if not bare or (bare != value and bare in PADDED_GAPS) else bare


def tidy_levels(values: list[Any]) -> list[Any]:
    """Tidy distinct values, and merge those that become the same."""
    levels = dict.fromkeys(map(tidy, values))
    levels.pop(None, None)
    return list(levels)


def oddest(levels: list[Any]) -> list[Any]:
    """Give the values that are no plain numbers."""
    return [level for level in levels if not PLAIN.fullmatch(str(level))]


def as_float(value: Any) -> float:
    """Convert a number. A whole one that no float can hold is infinite."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def amount(written: str) -> tuple[float, str] | None:
    """Split text such as "$1,200.50" or "32.1 mm" into its number and its unit."""
    if not (match := AMOUNT.fullmatch(written)):
        return None
    size = float(match["digits"].replace(",", ""))
    negative = match["open"] or match["inner"] or match["sign"].strip("+")  # ($5) is a debit
    return -size if negative else size, f"{match['before'] or ''}{{}}{match['after'] or ''}"


def number(written: str, unit: str) -> float:
    """Read a number that is plain, or in this unit. Raises ValueError otherwise."""
    found = amount(written) if unit else None
    if found and found[1].replace(" ", "") in ("{}", unit.replace(" ", "")):
        return found[0]
    return float(written)


def _unit(texts: list[str]) -> str:
    """Give the one unit in which all these are numbers beyond doubt, or ""."""
    amounts = list(map(amount, texts))
    units = {found[1] for found in amounts if found and found != (0, "{}")}
    if None in amounts or len({unit.replace(" ", "") for unit in units}) != 1:
        return ""
    unit = min(units)
    # 1,200 may be 1.2, unless a decimal point, a second comma or the currency rules that out.
    grouped = unit[0] in "$£¥₹" or any(re.search(r"\.\d|,.*,", text) for text in texts)
    return unit if grouped or not any("," in text for text in texts) else ""


def written_as(levels: list[Any], many: bool) -> Written:
    """Tell what distinct texts spell. `many`: they are too many to be a few repeated labels."""
    sample = list(map(str, levels[:: len(levels) // 200 + 1]))
    if not DIGIT.search("".join(sample)):
        return Written()
    if all(map(PLAIN.fullmatch, sample)) and not oddest(levels):
        return Written("numbers" if many or any("." in level for level in sample) else "digits")
    texts, values = list(map(str, levels)), [v for v in sample if not GAP.fullmatch(v)]
    if form := dates.format_of(texts):
        return Written("dates", form)
    if _mostly(dates.ISO_DATE, values) and len(values[0]) > len("1990-91"):
        odd = [text for text, gap in zip(texts, dates.parse(texts, dates.ISO).isna()) if gap]
        return _remedy("dates", odd, "pd.to_datetime(errors='coerce')")
    if _mostly(dates.FULL_DATE, values):
        odd = [text for text in texts if not dates.FULL_DATE.fullmatch(text)]
        return _remedy("dates", odd + values, "pd.to_datetime(format=..., errors='coerce')")
    dressed = [match for match in map(DRESSED.fullmatch, values) if match]
    if len(dressed) < max(2, (0.7 if many else 1) * len(values)):
        return Written()
    odd = oddest(levels)
    if all(str(level).isdecimal() for level in odd):
        return Written()  # leading zeros make them codes
    commas = any(re.search(r"\d,\d", value) for value in values)
    if (many or commas or "−" in odd[0]) and (unit := _unit(texts)):
        return Written("numbers", unit)
    if all(GAP.fullmatch(str(level)) for level in odd):
        return _remedy("numbers", odd, f"read_csv(na_values={odd[:3]})")
    if commas:
        return _remedy("numbers", odd, "read_csv(decimal=',') or read_csv(thousands=',')")
    units = Counter(match["unit"] for match in dressed)
    if many and (max(units.values()) > len(dressed) / 2 or len(levels) > 50):
        examples = list({match["unit"]: match[0] for match in dressed}.values())
        gaps = [level for level in odd if GAP.fullmatch(str(level))]
        how = "pd.to_numeric, once only numbers in one unit are left"
        return _remedy("numbers", [*gaps, *(examples if len(units) > 1 else odd)], how)
    return Written()


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return sum(map(bool, map(pattern.fullmatch, values))) > 0.7 * len(values)


def _remedy(what: str, examples: list[Any], how: str) -> Written:
    shown = listing(examples[:3])
    return Written("problem", f"holds {what} as text, such as {shown}. Convert it with {how}")
