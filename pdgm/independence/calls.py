"""`ci_test` and `ci_tests`: from labels to hypotheses, and from outcomes to results."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError, warn
from pdgm.independence.batch import Tests, for_method, nominal_columns, run
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.result import CITest
from pdgm.independence.strata import by_stratum
from pdgm.labels import Lag
from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.layout import UNITS_AND_WEIGHTS
from pdgm.sources.source import Source
from pdgm.sources.views import sharpened
from pdgm.stats.multiplicity import adjust


def hypothesis_of(source: Source, x: Any, y: Any, given: Any = ()) -> Hypothesis:
    """Find the columns of a hypothesis, and check that each has one part in it."""
    return _checked(source, Hypothesis(*map(source.indices, (x, y, given))))


def _checked(source: Source, hypothesis: Hypothesis) -> Hypothesis:
    columns = hypothesis.columns
    if not hypothesis.x or not hypothesis.y:
        raise PdgmValueError("x and y each need at least one column.")
    if len(set(columns)) < len(columns):
        twice = next(j for j in columns if columns.count(j) > 1)
        if twice in hypothesis.given:
            raise PdgmValueError(
                f"Column {source.labels[twice]!r} is both tested and given. Take it out of given."
            )
        raise PdgmValueError(
            f"Column {source.labels[twice]!r} is in both x and y. Test two others."
        )
    if source.counts in columns:
        raise PdgmValueError(
            f"Column {source.listing([source.counts])} holds the counts, so it is no variable. "
            "To test it, pass freq=False."
        )
    return hypothesis


def ci_test(source: Source, x: Any, y: Any, given: Any, *, method: str, rng: Any) -> CITest:
    hypothesis = hypothesis_of(source, x, y, given)
    return result_of(designed(source, [hypothesis], method), hypothesis, method, rng)


def designed(source: Source, hypotheses: Sequence[Hypothesis], method: str) -> Source:
    """Settle the design. A column that is only given may still be the cluster or the time."""
    tested = {j for hypothesis in hypotheses for j in hypothesis.x + hypothesis.y}
    source.given = source.named - tested
    labels = {source.labels[j] for hypothesis in hypotheses for j in hypothesis.columns}
    if len({x.column if isinstance(x, Lag) else x for x in labels}) < len(labels):
        source = source.following(UNITS_AND_WEIGHTS)  # the call has its own model of the past
    source = for_method(source, method)
    for j, role in source.layout.roles.items():
        if j in tested and role in ("cluster", "time"):
            raise PdgmValueError(
                f"Column {source.labels[j]!r} is declared as the {role}, so it is no variable. "
                f"To test it, leave out {role}=."
            )
    codes = [
        j
        for j in source.given
        if source.layout.roles.get(j) == "cluster"
        and source.variable(j).kind is not Kind.CATEGORICAL
    ]
    return source.with_labels(codes) if codes else source


def result_of(source: Source, hypothesis: Hypothesis, method: str, rng: Any) -> CITest:
    """Run one test, and raise the error of an undefined one."""
    source.describe(hypothesis.columns)
    (nominal,) = nominal_columns(source, [hypothesis], method)
    (outcome,) = run(source, [hypothesis], method, rng, nominal)
    if (
        outcome.problem
        and not source.layout.clock
        and (finer := sharpened(source, hypothesis.x + hypothesis.y, hypothesis.given))
    ):
        (outcome,) = run(finer, [hypothesis], method, rng, nominal)
    problem = outcome.problem
    if outcome.n < 2:
        problem = (
            f"{outcome.n:.0f} of the {source.n:,.0f} rows are complete in "
            f"{source.listing(hypothesis.columns)}, which is too few. Add rows, or leave out a "
            "column with gaps."
        )
    if problem:
        if outcome.n < source.n / 2:
            gaps = source.sum(partial(_gaps, hypothesis.columns), hypothesis.columns)
            worst = source.listing([hypothesis.columns[gaps.argmax()]])
            problem += f" {worst} has the most gaps."
        raise PdgmValueError(problem)
    if (
        outcome.strata is None
        and nominal
        and source.layout.is_plain
        and method not in ("spearman", "nonlinear")
    ):
        outcome = outcome._replace(strata=by_stratum(source, hypothesis, nominal))
    return CITest.of(source, hypothesis, outcome)


def _gaps(columns: Sequence[int], chunk: Chunk) -> np.ndarray:
    return np.array([chunk.take(chunk.gaps(j)).n for j in columns])


def ci_tests(
    source: Source,
    hypotheses: Iterable[Sequence[Any]],
    *,
    method: str,
    correction: str | None,
    rng: Any,
) -> pd.DataFrame:
    triples = list(hypotheses)
    for triple in triples:
        if not isinstance(triple, tuple | list) or len(triple) not in (2, 3):
            raise PdgmTypeError(
                f"Each hypothesis is (x, y, given) or (x, y), and one is {triple!r}."
            )
    # All are found before any is checked: a column that any test names is not taken for counts.
    found = [Hypothesis(*map(source.indices, triple)) for triple in triples]
    batch = [_checked(source, hypothesis) for hypothesis in found]
    source = designed(source, batch, method)
    outcomes = run(source, batch, method, rng)
    if problems := [outcome.problem for outcome in outcomes if outcome.problem]:
        warn(f"{len(problems)} of the tests are undefined and have no p-value. {problems[0]}")
    table = tests_table(source, batch, outcomes, correction)
    table.attrs["notes"] = source.notes(sorted({j for h in batch for j in h.columns}))
    return table


def tests_table(
    source: Source,
    hypotheses: Sequence[Hypothesis],
    outcomes: Sequence[Outcome],
    correction: str | None,
) -> pd.DataFrame:
    """Give a row a test."""
    labels, tests = [hypothesis.labels(source) for hypothesis in hypotheses], Tests.of(outcomes)
    statements = {
        "x": [x if len(x) > 1 else x[0] for x, _, _ in labels],
        "y": [y if len(y) > 1 else y[0] for _, y, _ in labels],
        "given": [given for _, _, given in labels],
    }
    adjusted = adjust(tests.pvalue, tests.informative, correction)
    lags = {"lag": [outcome.lag for outcome in outcomes]} if source.layout.clock else {}
    return pd.DataFrame(statements | tests.columns(adjusted) | lags, copy=False)
