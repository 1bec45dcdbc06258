"""The independence graph by tests: each pair given the rest, or given its Markov blankets."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdgm.data.selection import Selection
from pdgm.data.source import Source
from pdgm.errors import PdgmValueError, check_share, listing
from pdgm.graphs import Evidence, Graph
from pdgm.independence.batch import Tests, adjust, run_tests
from pdgm.independence.gram import Gram, gram, pillai
from pdgm.learning.blankets import blanket

MAX_GIVEN = 100  # features in a test given the rest
ROWS_PER_CELL = 5  # of the categorical columns' table, for a test given the rest
FEW_PAIRS = 120  # up to so many are all tested in full; more are screened first
CORRECTIONS = {None: "uncorrected", "fdr_bh": "false discovery rate controlled"}

Given = Callable[[int, int], Sequence[int]]


def pairwise_graph(
    source: Source, selection: Selection, *, alpha: float, correction: str | None
) -> Graph:
    """Join the pairs whose test is significant after the correction."""
    check_share("alpha", alpha)
    columns = [j for j in selection.columns if j not in selection.constant]
    nominal = frozenset(selection.categorical)
    first, second = np.triu_indices(len(columns), 1)
    on_rest = len(columns) < 3 or _rest_is_in_reach(source, columns, nominal)
    tests = Tests.of([])
    if len(first):
        tests = _test_pairs(source, columns, nominal, on_rest, partial(_edges, alpha, correction))
    adjusted = adjust(tests.pvalue, tests.informative, correction)
    edge = adjusted <= alpha
    labels = [source.labels[j] for j in columns]
    pairs = {
        i: (labels[first[i]], labels[second[i]]) for i in np.flatnonzero(edge | ~tests.informative)
    }
    untested = [f"{x} - {y}" for i, (x, y) in pairs.items() if not edge[i]]
    if untested and len(untested) == len(first):
        raise PdgmValueError(
            f"No pair of {listing(labels)} can be tested on these {source.n:,.0f} rows: too few rows "
            "share their other values, or the columns determine each other. Pass fewer columns."
        )
    notes = list(selection.notes)
    if untested:
        notes.append(
            f"No test could judge {listing(untested, 5)}, so a missing edge there is no evidence of "
            "independence. Rows are too few, or other columns determine them, or gaps depend on both."
        )
    given = "all other columns" if on_rest else "their estimated Markov blankets"
    corrected = CORRECTIONS.get(correction, f"corrected by {correction}")
    effects = [
        {pairs[i]: float(tests.effect[i]) for i in np.flatnonzero(edge & (tests.signed == signed))}
        for signed in (True, False)
    ]
    evidence = Evidence(
        "tests",
        f"Tests of each pair given {given}, at alpha = {alpha:g}, {corrected}",
        n=tests.n.max(initial=0) if on_rest and len(first) else source.n,
        notes=notes,
        table=partial(_table, labels, edge, adjusted, tests),
        effects=effects[0],
        strengths=effects[1],
        details={"alpha": alpha, "given": "rest" if on_rest else "blankets"},
    )
    nodes = [source.labels[j] for j in selection.columns]
    return Graph([pair for i, pair in pairs.items() if edge[i]], nodes, evidence=evidence)


def _edges(alpha: float, correction: str | None, tests: Tests) -> np.ndarray:
    return adjust(tests.pvalue, tests.informative, correction) <= alpha


def _rest_is_in_reach(source: Source, columns: list[int], nominal: frozenset[int]) -> bool:
    """Whether tests given all other columns have the rows that they need."""
    levels = [len(source.variable(j).levels) for j in columns if j in nominal]
    features = len(columns) + sum(levels) - 2 * len(levels)
    complete = (
        source.sum(lambda chunk: chunk.complete(columns).n, columns)
        if source.has_rows
        else source.n
    )
    return (
        complete >= 0.9 * source.n
        and features <= min(complete / 2, MAX_GIVEN)
        and math.prod(levels) <= max(complete / ROWS_PER_CELL, max(levels, default=1))
    )


def _test_pairs(
    source: Source,
    columns: list[int],
    nominal: frozenset[int],
    on_rest: bool,
    edges: Callable[[Tests], np.ndarray],
) -> Tests:
    """Test every pair. Of many, only those that a linear screen finds get the default test."""
    places = range(len(columns))
    first, second = np.triu_indices(len(columns), 1)
    on_tables = nominal.issuperset(columns)
    few = len(first) <= (20 * FEW_PAIRS if on_tables else FEW_PAIRS)
    if not (on_rest and few):
        summary = gram(source, columns, nominal)
    if on_rest:
        blankets = [set(places)] * len(columns)
    else:
        found = [blanket(summary, target) for target in places]
        blankets = [set(members) for members, _ in found]

    def given(a: int, b: int) -> set[int]:
        union = (blankets[a] | blankets[b]) - {a, b}
        if not on_tables or on_rest or cells(union | {a, b}) * ROWS_PER_CELL <= source.n:
            return union
        return min(blankets[a] - {b}, blankets[b] - {a}, key=cells)  # either separates the two

    def cells(members: set[int]) -> int:
        return math.prod(len(source.variable(columns[c]).levels) for c in members)

    def test(pairs: np.ndarray) -> Tests:
        hypotheses = [
            ((columns[a],), (columns[b],), [columns[c] for c in sorted(given(a, b))])
            for a, b in zip(first[pairs], second[pairs])
        ]
        return run_tests(source, hypotheses, nominal=nominal)

    if few:
        return test(np.arange(len(first)))
    relation = summary.partial(places) if on_rest else np.array([row for _, row in found])
    used = np.array([summary.sizes[list(members)].sum() for members in blankets])
    tests = _screen(summary, relation, used, np.array([j not in nominal for j in columns]), on_rest)
    done = np.zeros(len(first), bool)
    while (pairs := np.flatnonzero(edges(tests) & ~done)).size:
        for screened, full in zip(tests, test(pairs)):
            screened[pairs] = full
        done[pairs] = True
    return tests


def _screen(
    summary: Gram, relation: np.ndarray, used: np.ndarray, numeric: np.ndarray, on_rest: bool
) -> Tests:
    """Turn each pair's weaker relation, of the two that its ends see, into a textbook test."""
    a, b = np.triu_indices(len(relation), 1)
    weaker = np.abs(relation[a, b]) <= np.abs(relation[b, a])
    root = np.where(weaker, relation[a, b], relation[b, a])
    p, q, n = summary.sizes[a], summary.sizes[b], summary.n[a, b].astype(float)
    dof = n - 1 - used[np.where(weaker, a, b)] + (p + q) * on_rest
    f, log_pvalue = pillai(root, p, q, dof)
    signed = numeric[a] & numeric[b]
    return Tests(
        statistic=np.where(signed, np.sign(root) * np.sqrt(f), f),
        dof=np.where(signed, dof - 1, p * q),
        pvalue=np.exp(log_pvalue),
        log_pvalue=log_pvalue,
        effect=np.where(signed, root, np.abs(root) / np.sqrt(np.minimum(p, q))),
        n=n,
        informative=dof > np.maximum(p, q),
        signed=signed,
        method=np.where(signed, "pearson", "f").astype(object),
    )


def _table(
    labels: list[Hashable], edge: np.ndarray, adjusted: np.ndarray, tests: Tests
) -> pd.DataFrame:
    x, y = (pd.Index(labels, tupleize_cols=False)[side] for side in np.triu_indices(len(labels), 1))
    return pd.DataFrame({"x": x, "y": y, "edge": edge} | tests.columns(adjusted))
