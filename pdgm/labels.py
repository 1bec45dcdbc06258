"""The one rule that tells a single label from a list of labels."""

from collections.abc import Container, Hashable, Iterable
from typing import Any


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
