"""Levels: which spellings are one label, and which level a value names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

import pandas as pd

from pdgm.errors import listing
from pdgm.reading import text

SHORT_WORDS = frozenset(["no", "ok", "ja", "si", "sí"])  # any other two letters may be a code
_END = r"\s*([-+]?(?i:inf)|[-+]?\d*\.?\d+(?:e[-+]?\d+)?)\s*"
BIN = re.compile(rf"([\[(]){_END},{_END}([\])])")  # as R's cut and pandas' write them


def in_order(levels: list[Any]) -> list[Any]:
    """Sort levels, as text if they cannot be compared."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=str)


def ends(level: Any) -> tuple[float, float] | None:
    """Give the ends of a bin that is written as text, such as "(0,19]"."""
    match = BIN.fullmatch(level) if isinstance(level, str) else None
    return (float(match[2]), float(match[3])) if match else None


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _is_word(label: str) -> bool:
    """Whether case is only style here. In codes such as Aa and AaBb it carries meaning."""
    words = re.findall(r"[^\W\d_]+", label)
    if not all(word.isupper() or word[1:] == word[1:].lower() for word in words):
        return False
    return max(map(len, words), default=0) > 2 or _folded(label) in SHORT_WORDS


def _alike(levels: Iterable[Any]) -> list[list[str]]:
    groups = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            groups[_folded(level)].append(level)
    return [group for group in groups.values() if len(group) > 1]


def merge(label: Hashable, levels: list[Any]) -> tuple[list[Any], str]:
    """Keep one spelling of words that differ only in case or by a full stop, and say so."""
    dropped, notes = set(), []
    for group in _alike(levels):
        if all(map(_is_word, group)):
            kept = min(group, key=lambda s: (s.endswith("."), s.isupper(), s.islower(), s))
            others = sorted(set(group) - {kept})
            dropped.update(others)
            notes.append(f"{kept!r} stands for {listing(others)} too")
        else:
            notes.append(f"{listing(group)} differ only in case, and are kept apart as codes")
    note = f"In {label!r}, {'; '.join(notes[:3])}{' and so on' * (len(notes) > 3)}."
    return [level for level in levels if level not in dropped], note if notes else ""


def spelling(value: Any) -> Hashable:
    """Reduce a label to what any plain way to write it shares: 6, 6.0 and "6"; True and "true"."""
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        value = value.date()
    word = str(text.tidy(value))
    if word.isdecimal() or text.PLAIN.fullmatch(word):
        return Decimal(word) if len(word) < 20 or word.isdecimal() else float(word)
    return ends(word) or (_folded(word) if _is_word(word) else word)


class Finder:
    """Finds the level that a value names: itself, or else the only one that is spelled alike."""

    def __init__(self, levels: Iterable[Hashable]) -> None:
        self.exact = {level: code for code, level in enumerate(levels)}

    @cached_property
    def _spelled(self) -> dict[Hashable, int]:
        codes: dict[Hashable, int] = {}
        for level, code in self.exact.items():
            key = spelling(level)
            codes[key] = -1 if key in codes else code
        return codes

    def code(self, value: Any) -> int:
        """Give the level's position, or -1."""
        try:
            for spelled in (value, tidy := text.tidy(value)):
                if spelled in self.exact:
                    return self.exact[spelled]
            return -1 if tidy is None else self._spelled.get(spelling(value), -1)
        except (TypeError, ValueError, ArithmeticError):  # a list, pd.NA, or a vast number
            return -1
