"""The quickest way to the tests of PC, for each kind of table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial import Chebyshev

from pdgm.errors import LimitError
from pdgm.independence.batch import run_tests
from pdgm.independence.gram import gram
from pdgm.independence.tables import table_tests
from pdgm.learning.dag.sample import Sample, read_sample
from pdgm.learning.dag.shortlist import shortlist
from pdgm.learning.dag.skeleton import Answers, Tester
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.association import partial_correlations, t_tests
from pdgm.threads import checkpoint, progress

if TYPE_CHECKING:
    from pdgm.kernels.counting import Counting

Test = Callable[[np.ndarray], Answers]
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]  # tests, observed strata, and how many each has

MOST_SETS_ON_ROWS = 200  # conditioning sets of one size and side, where each test reads the rows
MAX_TABLE = 2**16  # cells of a table that is counted whole, empty ones included
PADDING = 2**14  # empty cells that take as long to test as a call does
FEW_COLUMNS = 15  # so few tests are over before the compiled loops would have loaded


def choose_test(source: Source, selection: Selection) -> tuple[Sequence[int], Tester]:
    """Give the nodes' columns, and the quickest way to their tests."""
    sample = None
    if source.in_memory or not (selection.categorical and selection.numeric):
        with suppress(LimitError):  # too many distinct rows to gather, so each batch takes a pass
            sample = read_sample(source, selection)
    columns = selection.categorical + selection.numeric if sample is None else sample.columns
    compiled = len(columns) > FEW_COLUMNS
    if sample is not None and sample.corr is not None:
        test = _in_parts(partial(_test_correlations, sample), 2**15)
        return columns, Tester(test, "partial correlations", corr=sample.corr if compiled else None)

    test = partial(_test_rows, source, columns, selection.categorical)
    if source.in_memory:
        test = _in_parts(test, min(2**21 // int(source.n), 256))
    if selection.numeric:
        chooser = partial(shortlist, gram(source, columns, selection.categorical))
        return columns, Tester(test, "robust regressions", MOST_SETS_ON_ROWS, shortlist=chooser)
    if sample is not None and sample.pairs is None and (compiled or not source.in_memory):
        from pdgm.kernels.counting import Counting

        data = Counting.of(sample.levels, sample.codes, sample.weights)
        test = _in_parts(partial(_test_tables, data, test), 2**28 // len(sample.weights))
    return columns, Tester(test, "tests on contingency tables", MOST_SETS_ON_ROWS)


def _in_parts(test: Test, size: int) -> Test:
    def run(tests: np.ndarray) -> Answers:
        log_pvalue, effect = np.empty((2, len(tests)))
        for start in progress(range(0, len(tests), max(size, 1)), "Batches of tests"):
            part = slice(start, start + max(size, 1))
            log_pvalue[part], effect[part] = test(tests[part])
        return log_pvalue, effect

    return run


def _test_correlations(sample: Sample, tests: np.ndarray) -> Answers:
    """With gaps, a test counts only as many rows as its worst covered pair has."""
    assert sample.corr is not None
    n = sample.n
    if sample.pairs is not None:
        n = sample.pairs[tests[:, :, None], tests[:, None, :]].min(axis=(1, 2))
    elif tests.shape[1] == 2 and len(tests) > 3000 and n > 100:
        return _test_pairs(sample.corr[tests[:, 0], tests[:, 1]], n)
    found = partial_correlations(sample.corr, tests[:, -2], tests[:, -1], tests[:, :-2], n)
    return found.log_pvalue, found.effect


def _test_pairs(r: np.ndarray, n: float) -> Answers:
    """Most of many pairs are weak, and a polynomial gives their p-values to 1e-12 much sooner."""
    weak = 4 / n**0.5
    curve = Chebyshev.interpolate(lambda r: t_tests(r, n - 2).log_pvalue, 20, [0, weak])
    log_pvalue, strong = np.minimum(curve(np.abs(r)), 0), np.abs(r) > weak
    log_pvalue[strong] = t_tests(r[strong], n - 2).log_pvalue
    return log_pvalue, r


def _test_rows(
    source: Source, columns: Sequence[int], nominal: Sequence[int], tests: np.ndarray
) -> Answers:
    hypotheses = [((x,), (y,), tuple(z)) for *z, x, y in np.take(columns, tests).tolist()]
    return _answers(run_tests(source, hypotheses, "auto", set(nominal)))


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
