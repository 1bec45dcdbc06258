"""Choose each hypothesis's test from its columns' kinds, and run a batch of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import PdgmValueError, check_option
from pdgm.independence.clustered import clustered_job, survey_table_test
from pdgm.independence.contingency import contingency_tests
from pdgm.independence.default import Pilots, default_job
from pdgm.independence.deletion import deletion_job
from pdgm.independence.mantel import mantel_tests
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.permutation import permutation_test
from pdgm.independence.ranks import nonlinear_test, spearman_test
from pdgm.independence.regression import textbook_job
from pdgm.independence.timed import timed_tests
from pdgm.reading.schema import Kind
from pdgm.sources.cells import Cells, Request
from pdgm.sources.features import run_jobs
from pdgm.sources.scales import settle_ordinals
from pdgm.sources.source import Source
from pdgm.stats.association import partial_correlations

ON_TABLES = ("g2", "chi2", "cmh", "trend")
METHODS = ("auto", *ON_TABLES, "pearson", "spearman", "f", "permutation", "nonlinear")
DESIGNED = ("g2", "chi2", "pearson", "f")  # the named tests that follow clusters and surveys
MAX_STACKED = 30  # given columns, up to which many partial correlations go through together
ROWS_PER_CELL = 20  # with fewer, "auto" may use ordinal columns as scores


class Tests(NamedTuple):
    """One entry for each hypothesis."""

    statistic: np.ndarray
    dof: np.ndarray
    pvalue: np.ndarray
    log_pvalue: np.ndarray
    effect: np.ndarray
    n: np.ndarray
    informative: np.ndarray
    signed: np.ndarray
    method: np.ndarray

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Tests":
        fields = dict(zip(Outcome._fields, zip(*outcomes)))
        types = {"informative": bool, "signed": bool, "method": object}
        arrays = {
            name: np.array(fields.get(name, ()), types.get(name, float))
            for name in cls._fields
            if name != "pvalue"
        }
        return cls(pvalue=np.exp(arrays["log_pvalue"]), **arrays)

    def columns(self, adjusted: np.ndarray) -> dict[str, np.ndarray]:
        """Give a table's columns. A test without information has no p-value, to mislead no one."""
        return {
            "effect": np.where(self.informative, self.effect, np.nan),
            "statistic": self.statistic,
            "dof": self.dof,
            "pvalue": np.where(self.informative, self.pvalue, np.nan),
            "adjusted": adjusted,
            "log_pvalue": np.where(self.informative, self.log_pvalue, np.nan),
            "n": self.n.astype(int),
            "method": self.method,
            "informative": self.informative,
        }


def run(
    source: Source,
    hypotheses: Sequence[Hypothesis],
    method: str,
    rng: Any = 0,
    nominal: Collection[int] | None = None,
    pilots: Pilots | None = None,
) -> list[Outcome]:
    """Run a batch of tests, in a few passes over the source whatever their number."""
    if method in ("fisher", "exact"):
        raise PdgmValueError(f"method={method!r} is unknown. For an exact test, use 'permutation'.")
    check_option("method", method, METHODS)
    columns = sorted({j for hypothesis in hypotheses for j in hypothesis.columns})
    source.describe(columns)
    kinds = (
        nominal_columns(source, hypotheses, method)
        if nominal is None
        else [nominal] * len(hypotheses)
    )
    pairs = list(zip(hypotheses, kinds))
    if source.layout.clock:
        return timed_tests(source, pairs, _given_time)
    if not source.layout.is_plain:
        outcomes = _clustered(source, pairs, method)
    elif method in ("cmh", "trend"):
        outcomes = mantel_tests(source, hypotheses, method)
    elif method == "spearman":
        outcomes = [spearman_test(source, *pair) for pair in pairs]
    elif method in ("permutation", "nonlinear"):
        test = permutation_test if method == "permutation" else nonlinear_test
        outcomes = [test(source, *pair, np.random.default_rng(rng)) for pair in pairs]
    else:
        outcomes = _tables_and_regressions(source, pairs, method, columns, pilots)
    n = source.n
    gappy = [i for i, o in enumerate(outcomes) if o.n < n and o.informative and hypotheses[i].given]
    if gappy:
        jobs = [deletion_job(source, *pairs[i], outcomes[i]) for i in gappy]
        for i, outcome in zip(gappy, run_jobs(source, jobs, columns)):
            outcomes[i] = outcome
    return outcomes


def for_method(source: Source, method: str) -> Source:
    """Keep of the design what a test follows. One that is named follows only what is declared."""
    if method == "auto":
        return source
    parts = set(source.declared.parts) - {"time"} if method in DESIGNED else ()
    return source.following(parts, f"method={method!r}")


def _given_time(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], clustered: bool
) -> Outcome:
    pairs = [(hypothesis, nominal)]
    if clustered:
        return _clustered(source, pairs, "auto")[0]
    return _tables_and_regressions(source, pairs, "auto", hypothesis.columns, None)[0]


def _clustered(
    source: Source, pairs: Sequence[tuple[Hypothesis, Collection[int]]], method: str
) -> list[Outcome]:
    done = {
        i: survey_table_test(source, h)
        for i, (h, nominal) in enumerate(pairs)
        if source.layout.is_survey
        and method != "f"
        and len(h.columns) == 2
        and set(h.columns) <= set(nominal)
    }
    if rest := [i for i in range(len(pairs)) if i not in done]:
        columns = sorted({j for i in rest for j in pairs[i][0].columns})
        pilots = Pilots(source, columns, single=len(rest) == 1)
        jobs = [clustered_job(source, *pairs[i], pilots, method == "auto") for i in rest]
        done.update(zip(rest, run_jobs(source, jobs, columns)))
    return [done[i] for i in range(len(pairs))]


def _tables_and_regressions(
    source: Source,
    pairs: Sequence[tuple[Hypothesis, Collection[int]]],
    method: str,
    columns: Sequence[int],
    pilots: Pilots | None,
) -> list[Outcome]:
    tables, numeric = {}, {}
    for i, (hypothesis, nominal) in enumerate(pairs):
        categorical = {j in nominal for j in hypothesis.columns}
        if True not in categorical:
            numeric[i] = hypothesis
        elif False not in categorical and method != "f":
            tables[i] = hypothesis
    done: dict[int, Outcome] = {}
    if tables:
        done.update(zip(tables, contingency_tests(source, list(tables.values()), method)))
    job: Any = textbook_job
    if method == "auto" and source.has_rows and len(tables) < len(pairs):
        used = sorted({j for i, (h, _) in enumerate(pairs) if i not in tables for j in h.columns})
        job = partial(default_job, pilots=pilots or Pilots(source, used, single=len(pairs) == 1))
    elif len(numeric) > 2:
        done.update(_from_one_covariance(source, numeric))
    if rest := [i for i in range(len(pairs)) if i not in done]:
        done.update(zip(rest, run_jobs(source, [job(source, *pairs[i]) for i in rest], columns)))
    return [done[i] for i in range(len(pairs))]


def _from_one_covariance(source: Source, numeric: dict[int, Hypothesis]) -> dict[int, Outcome]:
    """Have one matrix serve many tests of numbers, and give the tests that need no job."""
    columns = sorted({j for hypothesis in numeric.values() for j in hypothesis.columns})
    if len(columns) ** 2 > 20 * sum(len(h.columns) ** 2 for h in numeric.values()):
        return {}
    (cells,) = source.remember([Request((), tuple(columns))])
    if not 0 < cells.n == source.n:
        return {}
    return dict(_correlations(columns, cells, numeric))


def _correlations(
    columns: list[int], cells: Cells, numeric: dict[int, Hypothesis]
) -> Iterator[tuple[int, Outcome]]:
    batches = defaultdict(list)
    for i, (x, y, given) in numeric.items():
        if len(x) == len(y) == 1 and len(given) <= MAX_STACKED:
            batches[len(given), i // 4096].append(i)
    for members in batches.values():
        at, n = np.searchsorted(columns, [numeric[i].columns for i in members]), cells.n
        tests = partial_correlations(cells.scatter[0], at[:, -2], at[:, -1], at[:, :-2], n)
        for i, (t, dof, log_pvalue, r) in zip(members, np.transpose(tests).tolist()):
            if not math.isnan(t):  # an undefined test is left to its job, which says why
                yield i, Outcome("pearson", t, dof, log_pvalue, r, n, signed=True)


def nominal_columns(
    source: Source, hypotheses: Sequence[Hypothesis], method: str
) -> list[Collection[int]]:
    """Give the columns that each test uses as categories, and refuse those that it cannot use."""
    kinds: list[Collection[int]] = []
    unsettled = {}
    columns = {j for hypothesis in hypotheses for j in hypothesis.columns}
    if method in ON_TABLES:
        source.require(sorted(columns), Kind.CATEGORICAL, f"method={method!r}")
        return [columns] * len(hypotheses)
    measured = all(source.variable(j).kind is Kind.NUMERIC for j in columns)
    if measured and method != "permutation":
        return [()] * len(hypotheses)
    for i, hypothesis in enumerate(hypotheses):
        nominal, ordinal = _by_kind(source, hypothesis, method)
        kinds.append(nominal | ordinal)
        if ordinal and not _is_well_filled(source, kinds[i]):
            unsettled[i] = ordinal
    sets = [hypotheses[i].columns for i in unsettled]
    for (i, ordinal), lines in zip(
        unsettled.items(), settle_ordinals(source, sets) if sets else ()
    ):
        scores, given = ordinal.intersection(lines), set(hypotheses[i].given)
        if _is_well_filled(source, given.intersection(kinds[i])):
            scores -= given
        kinds[i] = set(kinds[i]) - scores
    return kinds


def _by_kind(source: Source, hypothesis: Hypothesis, method: str) -> tuple[set[int], set[int]]:
    """Give the columns that must be categories, and the ordinal ones that may be."""
    columns, purpose = hypothesis.columns, f"method={method!r}"
    variables = {j: source.variable(j) for j in columns}
    nominal = {j for j, v in variables.items() if v.kind is Kind.CATEGORICAL}
    if method in ("pearson", "spearman"):
        tested = hypothesis.x + hypothesis.y
        source.require(tested, Kind.NUMERIC if method == "pearson" else Kind.ORDINAL, purpose)
        return nominal.difference(tested), set()
    if method == "permutation":
        source.require(hypothesis.given, Kind.CATEGORICAL, f"given= of {purpose}")
        nominal.update(hypothesis.given)
    ordinal = {j for j, v in variables.items() if v.kind is Kind.ORDINAL and not v.declared}
    return nominal, ordinal - nominal


def _is_well_filled(source: Source, columns: Iterable[int]) -> bool:
    return math.prod(len(source.variable(j).levels) for j in columns) * ROWS_PER_CELL <= source.n
