"""Errors and warnings. Each message names the column, the cause and the way out."""

import difflib
import sys
import warnings
from collections.abc import Hashable, Iterable
from pathlib import Path


class PdgmError(Exception):
    """The base of every error that pdgm raises on purpose.

    >>> import pdgm
    >>> try:
    ...     pdgm.datasets.breast_cancer().gm.ci_test("centre", "grad")
    ... except pdgm.PdgmError as error:
    ...     print(error)
    There is no column 'grad'. Did you mean 'grade'?
    """


class PdgmValueError(PdgmError, ValueError):
    """The data or an argument does not allow what was asked."""


class PdgmTypeError(PdgmError, TypeError):
    """An argument is of the wrong type."""


class PdgmKeyError(PdgmError, KeyError):
    """A column, node or level does not exist."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the sentence in quotes


class PdgmImportError(PdgmError, ImportError):
    """An optional dependency is not installed."""


class LimitError(PdgmValueError):
    """The job is larger than a stated limit.

    >>> import pdgm
    >>> try:
    ...     pdgm.datasets.crop().prob("V > 1 and " * 20_000 + "C > 1")
    ... except pdgm.LimitError as error:
    ...     print(error)
    An event may have 100,000 characters. Pass a dictionary instead.
    """


class PdgmWarning(UserWarning):
    """The base of every warning that pdgm gives.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", PdgmWarning)
    """


def warn(message: str) -> None:
    """Give a PdgmWarning that points at the user's line."""
    package, frame, level = str(Path(__file__).parent), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PdgmWarning, stacklevel=level)


def listing(labels: Iterable[object], most: int = 8) -> str:
    """Quote labels for a message, as in "'a', 'b' and 'c'", cut short after `most`."""
    names = [repr(label) for label in labels]
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def unknown(what: str, label: object, known: Iterable[Hashable]) -> PdgmKeyError:
    """Build the error for a label that is not among the known ones; it suggests the nearest."""
    known = list(known)
    spelled = {str(name).casefold(): name for name in known}
    near = difflib.get_close_matches(str(label).casefold(), spelled, n=1)
    hint = (
        f"Did you mean {spelled[near[0]]!r}?" if near else f"There are {listing(known) or 'none'}."
    )
    return PdgmKeyError(f"There is no {what} {label!r}. {hint}")


def check_option(name: str, value: object, options: Iterable[object]) -> None:
    """Refuse an argument that is not one of its options."""
    if value not in (options := list(options)):
        raise PdgmValueError(
            f"{name}={value!r} is unknown. The options are {listing(options, 20)}."
        )


def check_share(name: str, value: float) -> None:
    """Refuse a significance or confidence level that is not strictly between 0 and 1."""
    if not (isinstance(value, float) and 0 < value < 1):
        raise PdgmValueError(f"{name}={value!r} must be a number between 0 and 1.")
