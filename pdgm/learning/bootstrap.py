"""Run a learner again on resamples of the rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.sources.source import Source
from pdgm.threads import in_parallel

Result = TypeVar("Result")


def bootstrap(
    source: Source, function: Callable[[Source], Result], count: int, rng: Any
) -> list[Result]:
    """Apply a function to `count` resamples of the rows.

    Each resample has a random stream of its own, so the number of cores changes nothing.
    """
    check_count("bootstrap", count)
    streams = np.random.default_rng(rng).spawn(count)
    return in_parallel(lambda stream: function(source.resample(stream)), streams, "Bootstrap")


def check_count(name: str, value: object) -> None:
    """Refuse an argument that is not a whole number from 0 up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise PdgmValueError(f"{name}={value!r} must be a whole number, 0 or more.")
