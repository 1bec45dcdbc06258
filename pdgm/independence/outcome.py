"""What goes into a test and what comes out, in positions and plain numbers."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import pandas as pd

from pdgm.sources.source import Source


class Hypothesis(NamedTuple):
    x: tuple[int, ...]
    y: tuple[int, ...]
    given: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[int, ...]:
        return self.given + self.x + self.y

    def labels(self, source: Source) -> list[tuple[Hashable, ...]]:
        return [tuple([source.labels[j] for j in side]) for side in self]


class Outcome(NamedTuple):
    method: str
    statistic: float
    dof: float
    log_pvalue: float
    effect: float
    n: float
    informative: bool = True
    signed: bool = False  # whether the effect is a correlation
    residual_dof: float | None = None  # of an F test
    note: str = ""
    problem: str = ""  # why the test is undefined: an error, where it was asked for alone
    odds_ratio: tuple[float, float, float] | None = None  # with its 95% interval
    strata: Callable[[], pd.DataFrame] | None = None
    chosen: bool = False  # whether the default test chose its model on the rows
    terms: tuple[str, ...] = ()  # what the default test took beyond the textbook's model
    timed: bool = False  # whether it allowed for time
    lag: int = 0  # the steps by which x comes before y


def undefined(method: str, n: float, problem: str) -> Outcome:
    return Outcome(method, 0.0, 0, 0.0, float("nan"), n, informative=False, problem=problem)
