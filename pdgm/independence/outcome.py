"""What goes into a test and what comes out, in positions and plain numbers."""

from collections.abc import Callable, Generator, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

T = TypeVar("T")

# A job yields a request for cells, or a function to sum over the chunks, and is sent the answer.
Job = Generator[Request | Callable[[Chunk], Any], Any, T]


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


def undefined(method: str, n: float, problem: str) -> Outcome:
    return Outcome(method, 0.0, 0, 0.0, float("nan"), n, informative=False, problem=problem)


def run_jobs(source: Source, jobs: Sequence[Job[T]], columns: Sequence[int]) -> list[T]:
    """Advance all jobs in step, so that a batch takes no more passes than its longest job."""
    results: list[Any] = [None] * len(jobs)
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while answers:
        requests, functions = {}, {}
        for k, answer in answers.items():
            try:
                asked = jobs[k].send(answer)
            except StopIteration as done:
                results[k] = done.value
                continue
            if isinstance(asked, Request):
                requests[k] = asked
            else:
                functions[k] = asked
        answers = dict(zip(requests, source.cells(list(requests.values())))) if requests else {}
        if functions:
            answers |= source.sum(partial(_apply, functions), columns)
    return results


def _apply(functions: dict[int, Callable[[Chunk], Any]], chunk: Chunk) -> dict[int, Any]:
    return {k: function(chunk) for k, function in functions.items()}
