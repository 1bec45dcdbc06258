"""The quickest way to the tests of PC, for each kind of table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pdgm.errors import LimitError
from pdgm.independence.batch import Tests
from pdgm.independence.tables import table_tests
from pdgm.learning.dag.sample import read_sample
from pdgm.learning.dag.shortlist import shortlist
from pdgm.learning.dag.skeleton import Answers, Tester
from pdgm.learning.retest import Judge
from pdgm.sources import blocks
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.association import partial_correlations
from pdgm.stats.gram import Gram
from pdgm.threads import checkpoint, progress

if TYPE_CHECKING:
    from pdgm.kernels.counting import Counting

Test = Callable[[np.ndarray], Answers]
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]  # tests, observed strata, and how many each has

MOST_SETS_ON_ROWS = 200  # conditioning sets of one size and side, where each test reads the rows
MAX_TABLE = 2**16  # cells of a table that is counted whole, empty ones included
PADDING = 2**14  # empty cells that take as long to test as a call does
FEW_COLUMNS = 15  # so few tests are over before the compiled loops would have loaded


def choose_test(source: Source, selection: Selection) -> tuple[Judge, Tester]:
    """Give the nodes, and the quickest way to their default tests."""
    columns, sample = selection.categorical + selection.numeric, None
    if not selection.numeric:
        with suppress(LimitError):  # too many distinct rows to gather, so each batch takes a pass
            sample = read_sample(source, selection)
            columns = sample.columns
    judge = Judge(source, blocks.curved(source, columns, selection.categorical))
    judge, compiled = judge.in_order() if selection.numeric else judge, len(columns) > FEW_COLUMNS
    if judge.is_textbook:
        test = _in_parts(partial(_test_correlations, judge.gram), 2**15)
        return judge, Tester(
            test, "partial correlations", corr=judge.gram.corr if compiled else None
        )
    test = partial(_test_rows, judge)
    if source.in_memory:
        test = _in_parts(test, min(2**21 // int(source.n), 256))
    if selection.numeric:
        chooser = partial(shortlist, judge.gram)
        return judge, Tester(test, "the default test", MOST_SETS_ON_ROWS, shortlist=chooser)
    if sample is not None and sample.pairs is None and (compiled or not source.in_memory):
        from pdgm.kernels.counting import Counting

        data = Counting.of(sample.levels, sample.codes, sample.weights)
        test = _in_parts(partial(_test_tables, data, test), 2**28 // len(sample.weights))
    return judge, Tester(test, "tests on contingency tables", MOST_SETS_ON_ROWS)


def _in_parts(test: Test, size: int) -> Test:
    def run(tests: np.ndarray) -> Answers:
        log_pvalue, effect = np.empty((2, len(tests)))
        for start in progress(range(0, len(tests), max(size, 1)), "Batches of tests"):
            part = slice(start, start + max(size, 1))
            log_pvalue[part], effect[part] = test(tests[part])
        return log_pvalue, effect

    return run


def _test_correlations(gram: Gram, tests: np.ndarray) -> Answers:
    """With gaps, a test counts only as many rows as its worst covered pair has."""
    n = gram.n[tests[:, :, None], tests[:, None, :]].min(axis=(1, 2))
    found = partial_correlations(gram.corr, tests[:, -2], tests[:, -1], tests[:, :-2], n)
    return found.log_pvalue, found.effect


def _test_rows(judge: Judge, tests: np.ndarray) -> Answers:
    return _answers(Tests.of(judge.test((x, y, z) for *z, x, y in tests.tolist())))


def _test_tables(data: "Counting", fallback: Test, tests: np.ndarray) -> Answers:
    """Count the tables with compiled loops, and test those of like shapes together."""
    answers, levels = np.empty((2, len(tests))), data.levels[tests]
    if (large := levels.prod(axis=1, dtype=float) > MAX_TABLE).any():
        answers[:, large] = fallback(tests[large])
    tests, turned = tests.copy(), levels[:, -2] < levels[:, -1]
    tests[turned, -2:] = tests[turned, :-3:-1]
    for batch in _batches(_count_tables(data, tests, np.flatnonzero(~large))):
        parts, tables, sizes = zip(*batch)
        ends = np.cumsum([len(table) for table in tables])
        padded = np.zeros((ends[-1], *np.max([table.shape[1:] for table in tables], axis=0)))
        for end, table in zip(ends, tables):
            padded[end - len(table) : end, : table.shape[1], : table.shape[2]] = table
        strata = np.concatenate(sizes)
        found = table_tests(padded, strata.cumsum() - strata)
        answers[:, np.concatenate(parts)] = _answers(found)
    return answers[0], answers[1]


def _count_tables(data: "Counting", tests: np.ndarray, rows: np.ndarray) -> Iterator[Tables]:
    from pdgm.kernels.counting import tabulate

    levels = data.levels[tests[rows]]
    shapes = levels[:, -2] * MAX_TABLE + levels[:, -1]
    for shape in np.unique(shapes).tolist():
        alike, (r, c) = np.flatnonzero(shapes == shape), divmod(shape, MAX_TABLE)
        cells = levels[alike].prod(axis=1)
        for part in np.array_split(np.arange(len(alike)), cells.sum() // 2**20 + 1):
            checkpoint()
            ends = np.append(0, cells[part].cumsum())
            counts = np.empty(ends[-1], np.int64)
            tabulate(data, tests[rows[alike[part]]], ends, counts)
            strata = counts.reshape(-1, r * c)
            seen = np.flatnonzero(strata.any(axis=1))
            sizes = np.diff(np.searchsorted(seen, ends // (r * c)))
            yield rows[alike[part]], strata[seen].reshape(-1, r, c), sizes


def _batches(groups: Iterable[Tables]) -> Iterator[list[Tables]]:
    """Join groups for as long as padding them with empty levels costs less than another call."""
    batch: list[Tables] = []
    for group in groups:
        shapes = np.array([tables.shape for _, tables, _ in [*batch, group]])
        if shapes[:, 0].sum() * shapes[:, 1:].max(axis=0).prod() - shapes.prod(1).sum() > PADDING:
            yield batch
            batch = []
        batch.append(group)
    if batch:
        yield batch


def _answers(found: Any) -> Answers:
    return np.where(found.informative, found.log_pvalue, np.nan), found.effect
