"""Sums over the features of a source's rows, and many such sums in the same passes."""

from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

from pdgm.errors import LimitError
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.source import Source
from pdgm.stats.features import Features, Groups, Line, Term

T = TypeVar("T")

# A job yields a request for cells, or a function to sum over the chunks, and is sent the answer.
Job = Generator[Request | Callable[[Chunk], Any], Any, T]

MAX_FEATURES = 5000
ROWS = 2**13  # whose features are held at a time, to stay in the processor's cache


def over_features(
    function: Callable[[Features], T], columns: Sequence[int], complete: bool = True
) -> Callable[[Chunk], T]:
    """Turn a function of the features of complete rows into one to sum over chunks."""
    return partial(_sum_features, function, columns, complete)


def _sum_features(
    function: Callable[[Features], T], columns: Sequence[int], complete: bool, chunk: Chunk
) -> T:
    chunk = chunk.only(columns).complete(columns if complete else ())
    if len(chunk) <= ROWS:
        return function(Features(chunk))
    parts = (chunk.take(slice(start, start + ROWS)) for start in range(0, len(chunk), ROWS))
    return reduce(add, (function(Features(part)) for part in parts))


def groups_of(source: Source, j: int) -> Groups:
    return Groups.of(j, len(source.variable(j).levels))


def textbook_terms(source: Source, columns: Sequence[int], nominal: Collection[int]) -> list[Term]:
    """Give a line for each numeric column, and indicators of a nominal one's later levels."""
    terms: list[Term] = [groups_of(source, j) if j in nominal else Line(j) for j in columns]
    if (size := sum(map(width, terms))) > MAX_FEATURES:
        raise LimitError(
            f"{source.listing(columns)} make {size:,} regressors, and the limit is "
            f"{MAX_FEATURES:,}. Merge rare levels, or use fewer columns."
        )
    return terms


def width(term: Term) -> int:
    """Count the features of a column's line, scores or indicators."""
    return max(term.size - 1, 1) if isinstance(term, Groups) else 1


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
