"""The independence graph by tests: each pair given the rest, or given its Markov blankets."""

import math
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, check_share, listing
from pdgm.graphs import Evidence, Graph
from pdgm.independence.batch import Tests
from pdgm.independence.gram import Gram, gram, pillai
from pdgm.learning.blankets import Tester, blanket, refined
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.multiplicity import adjust

MAX_GIVEN = 100  # features in a test given the rest
ROWS_PER_CELL = 5  # of the categorical columns' table, for a test given the rest
ROWS_PER_TERM = 50  # of a regression, for one test given both blankets
FEW_PAIRS = 120  # up to so many are all tested in full; more are screened first
CORRECTIONS = {None: "uncorrected", "fdr_bh": "false discovery rate controlled"}


def pairwise_graph(
    source: Source, selection: Selection, *, alpha: float, correction: str | None
) -> Graph:
    """Join the pairs whose test is significant after the correction."""
    check_share("alpha", alpha)
    columns = [j for j in selection.columns if j not in selection.constant]
    nominal = frozenset(selection.categorical)
    first, second = np.triu_indices(len(columns), 1)
    on_rest = len(columns) < 3 or rest_is_in_reach(source, columns, nominal)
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
            f"No pair of {listing(labels)} can be tested on these {source.n:,.0f} rows: too few "
            "share their other values, or the columns determine each other. Pass fewer columns."
        )
    notes = list(selection.notes)
    if (rows := tests.n[tests.informative]).min(initial=source.n) < source.n:
        notes.append(f"Each test uses the rows complete in its columns: {rows.min():,.0f} or more.")
    if untested:
        notes.append(
            f"No test could judge {listing(untested, 5)}, so a missing edge there is no evidence "
            "of independence. Rows are too few, or other columns determine them, or gaps depend "
            "on both."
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


def rest_is_in_reach(source: Source, columns: list[int], nominal: frozenset[int]) -> bool:
    """Whether tests given all other columns have the rows that they need."""
    levels = [len(source.variable(j).levels) for j in columns if j in nominal]
    features = len(columns) + sum(levels) - 2 * len(levels)
    if levels:
        complete = source.sum(partial(_complete_rows, columns), columns)
    else:
        complete = source.cells([Request((), tuple(columns))])[0].n
    return (
        complete >= 0.9 * source.n
        and features <= min(complete / 2, MAX_GIVEN)
        and math.prod(levels) <= max(complete / ROWS_PER_CELL, max(levels, default=1))
    )


def _complete_rows(columns: list[int], chunk: Chunk) -> float:
    return chunk.complete(columns).n


def _test_pairs(
    source: Source,
    columns: list[int],
    nominal: frozenset[int],
    on_rest: bool,
    edges: Callable[[Tests], np.ndarray],
) -> Tests:
    """Test every pair. Of many, only those that a linear screen finds get the default test."""
    tester, places = Tester(source, columns, nominal), range(len(columns))
    pairs = np.transpose(np.triu_indices(len(columns), 1))
    on_tables = nominal.issuperset(columns)
    few = len(pairs) <= (20 * FEW_PAIRS if on_tables else FEW_PAIRS)
    if not (on_rest and few):
        summary = gram(source, columns, nominal)
    if on_rest:
        blankets = [frozenset(places)] * len(columns)
    else:
        found = [blanket(summary, target) for target in places]
        blankets = [frozenset(members) for members, _ in found]
    used = [] if few else [summary.sizes[list(members)].sum() for members in blankets]
    if on_tables and not on_rest:
        blankets = refined(tester, blankets, grow=few)

    def test(chosen: np.ndarray) -> Tests:
        hypotheses = []
        for a, b in chosen.tolist():
            union = blankets[a] | blankets[b]
            once = on_rest or (not on_tables and tester.terms(union) * ROWS_PER_TERM <= source.n)
            hypotheses += [(a, b, union if once else blankets[end]) for end in (a, b)]
        outcomes = tester.test(hypotheses)
        return _combined(Tests.of(outcomes[::2]), Tests.of(outcomes[1::2]))

    if few:
        return test(pairs)
    relation = summary.partial(places) if on_rest else np.array([row for _, row in found])
    numeric = np.array([j not in nominal for j in columns])
    screen = partial(_screen, summary, relation, np.array(used), numeric, on_rest)
    tests = screen(*pairs.T) if on_rest else _combined(screen(*pairs.T), screen(*pairs.T[::-1]))
    done = np.zeros(len(pairs), bool)
    while (chosen := np.flatnonzero(edges(tests) & ~done)).size:
        for screened, full in zip(tests, test(pairs[chosen])):
            screened[chosen] = full
        done[chosen] = True
    return tests


def _combined(first: Tests, second: Tests) -> Tests:
    """Average two tests' log p-values and effects, and keep the weaker one's other figures.

    Either end's blanket separates a pair without an edge, and their union would thin the rows.
    """
    both = first.informative & second.informative
    weaker = np.where(both, first.log_pvalue >= second.log_pvalue, first.informative)
    tests = Tests(*(np.where(weaker, *figures) for figures in zip(first, second)))
    log_pvalue = np.where(both, (first.log_pvalue + second.log_pvalue) / 2, tests.log_pvalue)
    alike = both & (first.signed == second.signed)
    effect = np.where(alike, (first.effect + second.effect) / 2, tests.effect)
    return tests._replace(pvalue=np.exp(log_pvalue), log_pvalue=log_pvalue, effect=effect)


def _screen(
    summary: Gram,
    relation: np.ndarray,
    used: np.ndarray,
    numeric: np.ndarray,
    on_rest: bool,
    a: np.ndarray,
    b: np.ndarray,
) -> Tests:
    """Turn the relation of each a to b, given the `used` features of a's blanket, into a test."""
    root, p, q, n = relation[a, b], summary.sizes[a], summary.sizes[b], summary.n[a, b] * 1.0
    dof = n - 1 - used[a] + (p + q) * on_rest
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
        method=np.array(["f", "pearson"], object)[signed.astype(int)],
    )


def _table(
    labels: list[Hashable], edge: np.ndarray, adjusted: np.ndarray, tests: Tests
) -> pd.DataFrame:
    x, y = (pd.Index(labels, tupleize_cols=False)[side] for side in np.triu_indices(len(labels), 1))
    return pd.DataFrame({"x": x, "y": y, "edge": edge} | tests.columns(adjusted))
