"""The one rule that tells a single label from a list of labels, and the label of a lag."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pdgm.errors import PdgmValueError


def as_labels(given: Any, known: Container[Hashable] = ()) -> list[Hashable]:
    """Read one label or many. A string, or a tuple that is a known label, is one label.

    >>> as_labels("Dept"), as_labels(("a", 1), known=[("a", 1)]), as_labels(("a", "b"))
    (['Dept'], [('a', 1)], ['a', 'b'])
    """
    if given is None:
        return []
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    if isinstance(given, tuple) and all(isinstance(g, Hashable) for g in given) and given in known:
        return [given]
    return sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)


@dataclass(frozen=True, repr=False)
class Lag:
    """A column some steps earlier, within its own unit of a panel. It is a label like any other.

    >>> Lag("sales", 1)
    sales[t-1]
    """

    column: Hashable
    steps: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.steps, Integral) or self.steps < 1:
            raise PdgmValueError(f"A lag is a whole number of steps from 1, not {self.steps!r}.")
        object.__setattr__(self, "steps", int(self.steps))

    def __repr__(self) -> str:
        return f"{self.column}[t-{self.steps}]"
