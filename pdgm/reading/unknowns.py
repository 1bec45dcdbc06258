"""Codes for "unknown" among numbers, such as an age of -999."""

import numpy as np

from pdgm.reading.schema import Variable

CODES = frozenset(sign * (10**digits - 1) for digits in range(1, 9) for sign in (1, -1))
KEPT = 4  # distinct values at each end: room for three codes and a real value
FAR = 3  # ranges of the other values. A long tail seldom leaps further, let alone onto all nines


class Extremes:
    """The least and greatest distinct numbers, which are all that the rules here look at."""

    def __init__(self, values: np.ndarray) -> None:
        rest = values[np.isfinite(values)]
        ends: list[float] = []
        while len(rest) and len(ends) < 2 * KEPT:
            ends += [low := rest.min(), high := rest.max()]
            coded = low in CODES or high in CODES
            rest = rest[(low < rest) & (rest < high)] if coded else rest[:0]
        self.values = np.unique(np.array(ends, float))

    @classmethod
    def if_coded(cls, values: np.ndarray) -> "Extremes":
        """The extremes if one of them is all nines; otherwise none, which is quicker."""
        ends = (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else ()
        return cls(values if CODES.intersection(ends) else values[:0])

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(np.append(self.values, other.values))


def may_have(variable: Variable) -> bool:
    """Whether this is a measurement whose numbers the rules may still find codes among."""
    return not (variable.levels or variable.declared or variable.time or variable.problem)


def _suspects(values: np.ndarray) -> dict[float, bool]:
    """Find the values of all nines that stand apart, and tell whether each cannot be real."""
    real = [value for value in values.tolist() if value not in CODES]
    if not real:
        return {}
    low, high = min(real), max(real)
    found = {}
    for code in sorted(set(values.tolist()) & CODES, key=abs):
        away, span = max(low - code, code - high), high - low
        signed = code < 0 <= low  # the only negative value
        if away > 0 and span and (signed or away >= span):
            found[code] = code != 9 and (
                away >= FAR * span or (signed and (code < -9 or away >= span / 2))
            )
        if not found.get(code):
            low, high = min(low, code), max(high, code)
    return found


def mark(variable: Variable, extremes: np.ndarray) -> Variable:
    """Have the codes that cannot be real read as gaps."""
    codes = sorted(code for code, sure in _suspects(extremes).items() if sure)
    if not codes or variable.unknown:
        return variable
    note = (
        f"{' and '.join(f'{code:.0f}' for code in codes)} in {variable.label!r} is read as a gap: "
        f"it looks like a code for 'unknown'. If it is real, pass types={{{variable.label!r}: "
        "'numeric'}."
    )
    return variable._replace(unknown=tuple(codes), note=note)


def blank(numbers: np.ndarray, variable: Variable) -> np.ndarray:
    """Turn a variable's codes into gaps."""
    if not variable.unknown:
        return numbers
    return np.where(np.isin(numbers, variable.unknown), np.nan, numbers)


def doubts(variable: Variable, extremes: np.ndarray) -> list[str]:
    """Point out the values that may be codes, but could be real."""
    return [
        f"{code:.0f} in {variable.label!r} looks like a code for 'unknown' but is used as it "
        f"stands; if it is one, use .replace({code:.0f}, np.nan)."
        for code, sure in _suspects(extremes).items()
        if not sure
    ]
