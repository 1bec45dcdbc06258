"""Stable PC: the tests that it asks, and the directions that they give."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from pdgm.data.selection import Selection
from pdgm.data.source import Source
from pdgm.errors import LimitError
from pdgm.graphs.orientation import Arc, Pattern
from pdgm.independence.batch import run_tests
from pdgm.independence.gram import gram
from pdgm.independence.linear import partial_correlations
from pdgm.independence.tables import table_tests
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.sample import Sample, read_sample
from pdgm.learning.dag.shortlist import shortlist
from pdgm.learning.dag.skeleton import Answers, Skeleton, Tester, find_skeleton
from pdgm.threads import checkpoint, progress

if TYPE_CHECKING:
    from pdgm.kernels.counting import Counting

Test = Callable[[np.ndarray], Answers]

MOST_SETS_ON_ROWS = 200  # conditioning sets of one size and side, where each test reads the rows
MAX_TABLE = 2**16  # cells of a table that is counted whole, empty ones included
FEW_COLUMNS = 15  # so few tests are over before the compiled loops would have loaded


def learn_by_tests(
    source: Source, selection: Selection, knowledge: Knowledge, alpha: float
) -> Found:
    columns, tester = _choose_test(source, selection)
    rules = knowledge.rules(columns)
    required = (rules.toll == -np.inf) | (-np.inf == rules.toll.T)
    skeleton = find_skeleton(tester, required, alpha, rules.most)
    pattern, conflicts = orient(skeleton, tester, rules, knowledge, columns)
    directed, undirected = pattern.directed(), pattern.undirected()
    notes = []
    if skeleton.cut_short:
        notes.append(
            f"Some pairs had over {tester.most_sets:,} conditioning sets of one size; "
            "those of the strongest neighbours were tried."
        )
    if untested := int(np.isnan(skeleton.log_pvalue).sum()) // 2:
        notes.append(f"{untested:,} of the pairs have no edge because the rows cannot test them.")
    description = f"Stable PC with {tester.name} at level {alpha:g}"
    return Found(
        columns, directed, undirected, description, {"alpha": alpha},
        {edge: float(skeleton.effect[edge]) for edge in directed + undirected},
        np.exp(skeleton.log_pvalue), conflicts, notes,
    )  # fmt: skip


def orient(
    skeleton: Skeleton, tester: Tester, rules: Rules, knowledge: Knowledge, columns: Sequence[int]
) -> tuple[Pattern, list[str]]:
    """Direct by knowledge, then by colliders, then by Meek's rules; and list what clashes."""

    def spell(a: int, b: int, link: str) -> str:
        return knowledge.spell(*(sorted if link == "-" else tuple)((columns[a], columns[b])), link)  # type: ignore[operator]

    def weakest(arcs: Sequence[Arc]) -> Arc:
        free = [(a, b) for a, b in arcs if -np.inf not in (rules.toll[a, b], rules.toll[b, a])]
        return max(free, key=skeleton.log_pvalue.__getitem__)

    p, edges = len(columns), [(a, b) for a, b in np.argwhere(np.triu(skeleton.adjacent)).tolist()]
    colliders = _colliders(skeleton, tester)
    asked = {(tail, head) for a, head, c in colliders for tail in (a, c)}
    conflicts = knowledge.clashes(Pattern(p, asked, edges), columns) if knowledge else []
    # A forbidden edge stays until the end, because its ends are not separated.
    barred = [(a, b) for a, b in edges if rules.toll[a, b] == rules.toll[b, a] == np.inf]
    known = [arc for e in set(edges) - set(barred) for arc in (e, e[::-1]) if rules.directs(*arc)]
    while cyclic := (pattern := Pattern(p, undirected=edges)).orient_all(known):
        barred.append(edge := weakest(cyclic))
        known = [arc for arc in known if set(arc) != set(edge)]
        conflicts.append(f"{spell(*edge, '-')} is left out: the knowledge would make it a cycle.")
    arrows = {
        (tail, head)
        for a, head, c in colliders
        if np.inf not in (rules.toll[head, a], rules.toll[head, c])
        for tail in (a, c)
        if tail in pattern.neighbors[head]
    }
    clashes = pattern.orient_all(arrows)
    clashes += rules.close(pattern, clashes + barred)
    conflicts += [f"The tests point both ways on {spell(*edge, '-')}." for edge in clashes]
    for arrow in sorted(set(rules.leading_back(pattern, pattern.directed())) - set(known)):
        pattern.unorient(*arrow)
        conflicts.append(knowledge.detour(*(columns[v] for v in arrow)))

    while True:
        gone = {*barred, *(edge[::-1] for edge in barred)}
        kept = (
            [e for e in arcs if e not in gone]
            for arcs in (pattern.directed(), pattern.undirected())
        )
        pattern, crowded = Pattern(p, *kept), defaultdict(list)
        for tail, head in pattern.extension(range(p))[0] if rules.most < p - 1 else ():
            crowded[head].append((tail, head))
        barred = [weakest(arcs) for arcs in crowded.values() if len(arcs) > rules.most]
        if not barred:
            return pattern, conflicts
        conflicts += [f"{spell(*edge, '-')} is left out, for max_parents." for edge in barred]


def _colliders(skeleton: Skeleton, tester: Tester) -> list[tuple[int, int, int]]:
    """Find each a -> b <- c: b is not in the set that separates a and c, and spoils it if added."""
    by_size = defaultdict(list)
    apart = ~skeleton.adjacent & ~np.isnan(skeleton.log_pvalue)
    for b, row in enumerate(skeleton.adjacent):
        for a, c in combinations(row.nonzero()[0].tolist(), 2):
            if apart[a, c] and b not in (given := skeleton.separator.get((a, c), [])):
                by_size[len(given)].append((*given, b, a, c))
    colliders = []
    for tests in map(np.array, by_size.values()):
        no_worse = tester.run(tests)[0] >= skeleton.log_pvalue[tests[:, -2], tests[:, -1]] - 1e-9
        colliders += [(a, b, c) for b, a, c in tests[~no_worse, -3:].tolist()]
    return colliders


def _choose_test(source: Source, selection: Selection) -> tuple[Sequence[int], Tester]:
    """Give the nodes' columns, and the quickest way to their tests."""
    sample = None
    if source.in_memory or not (selection.categorical and selection.numeric):
        with suppress(LimitError):  # too many distinct rows to gather, so each batch takes a pass
            sample = read_sample(source, selection)
    columns = selection.categorical + selection.numeric if sample is None else sample.columns
    compiled = len(columns) > FEW_COLUMNS
    if sample is not None and sample.corr is not None:
        test = _in_parts(partial(_test_correlations, sample), 2**13)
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
    found = partial_correlations(sample.corr, tests[:, -2], tests[:, -1], tests[:, :-2], n)
    return found.log_pvalue, found.effect


def _test_rows(
    source: Source, columns: Sequence[int], nominal: Sequence[int], tests: np.ndarray
) -> Answers:
    hypotheses = [((x,), (y,), tuple(z)) for *z, x, y in np.take(columns, tests).tolist()]
    found = run_tests(source, hypotheses, "auto", set(nominal))
    return np.where(found.informative, found.log_pvalue, np.nan), found.effect


def _test_tables(data: "Counting", fallback: Test, tests: np.ndarray) -> Answers:
    """Count the tables with compiled loops, those of one shape together."""
    from pdgm.kernels.counting import tabulate

    answers, levels = np.empty((2, len(tests))), data.levels[tests]
    cells = levels.prod(axis=1, dtype=float)
    if (large := cells > MAX_TABLE).any():
        answers[:, large] = fallback(tests[large])
    shapes = np.where(large, 0, levels[:, -2] * MAX_TABLE + levels[:, -1])
    for shape in np.unique(shapes[~large]).tolist():
        alike, (r, c) = np.flatnonzero(shapes == shape), divmod(shape, MAX_TABLE)
        for part in np.array_split(alike, int(cells[alike].sum()) // 2**20 + 1):
            checkpoint()
            ends = np.append(0, np.cumsum(cells[part])).astype(int)
            counts = np.empty(ends[-1], np.int64)
            tabulate(data, tests[part], ends, counts)
            strata = counts.reshape(-1, r * c)
            seen = np.flatnonzero(strata.any(axis=1))
            starts = np.searchsorted(seen, ends[:-1] // (r * c))
            found = table_tests(strata[seen].reshape(-1, r, c).astype(float), starts)
            answers[:, part] = np.where(found.informative, found.log_pvalue, np.nan), found.effect
    return answers[0], answers[1]
