"""The independence graph by tests alone: given all other columns, or given Markov blankets."""

import math
from functools import partial

import numpy as np

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs import Graph
from pdgm.independence.methods import DEFAULT, SHAH, TABLES
from pdgm.learning.retest import Judge
from pdgm.learning.undirected.pairs import Blankets, Pairs, combined, report
from pdgm.learning.undirected.searched import searched_blankets
from pdgm.sources import blocks
from pdgm.sources.chunk import Chunk
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.gram import Gram
from pdgm.stats.multiplicity import BENJAMINI, adjust
from pdgm.threads import progress

MAX_GIVEN = 100  # features in a test given the rest
ROWS_PER_CELL = 5  # of the categorical columns' table, for a test given the rest
FEW_PAIRS = 120  # up to so many all get the default test; more are screened first
STEPWISE = 0.04  # the chance that a needless column enters one blanket
MAX_BLANKET = 30
CORRECTIONS = {None: "uncorrected", "fdr_bh": "false discovery rate controlled"}


def tested_graph(
    source: Source,
    selection: Selection,
    *,
    alpha: float,
    correction: str | None,
    stepwise: bool = False,
) -> Graph:
    """Join the pairs whose default test is significant after the correction."""
    columns = selection.categorical + selection.numeric
    blankets: Blankets
    if not stepwise and len(columns) > 2 and not _rest_is_in_reach(source, selection):
        given, (judge, blankets) = "blankets", searched_blankets(source, selection)
    else:
        judge = Judge(source, blocks.curved(source, columns, selection.categorical)).in_order()
        given, blankets = "rest", [set(range(len(columns)))] * len(columns)
        if stepwise:
            given = "blankets"
            blankets = [_stepwise(judge.gram, v) for v in progress(range(len(columns)), "Blankets")]
    pairs = Pairs(judge, blankets)
    screen = pairs.screen()
    pairs.retest(range(len(pairs.x)) if len(pairs.x) <= FEW_PAIRS else [], exactly=True)
    while True:
        tests = combined(screen, pairs.retested)
        edge = adjust(tests.pvalue, tests.informative, correction) <= alpha
        if not (new := [k for k in np.flatnonzero(edge).tolist() if k not in pairs.retested]):
            break
        pairs.retest(new)
    edges = {
        pairs.claim(k)[:2]: (float(tests.effect[k]), bool(tests.signed[k]))
        for k in np.flatnonzero(edge).tolist()
    }
    notes = _notes(pairs, tests.informative, tests.n)
    if source.n < len(columns):
        notes.append(
            "With fewer rows than columns only strong links show, and a column may stand in for "
            "one like it. bootstrap= shows which edges are stable."
        )
    what = "all other columns" if given == "rest" else "their estimated Markov blankets"
    corrected = CORRECTIONS.get(correction, f"corrected by {correction}")
    found_by = "stepwise regression" if stepwise else "a search over DAGs"
    return report(
        selection, pairs, screen, edges, correction, notes,
        method="blankets" if stepwise else "tests",
        description=f"Tests of each pair given {what}, at alpha = {alpha:g}, {corrected}",
        n=tests.n.max() if given == "rest" and len(pairs.x) else source.n,
        details={"alpha": alpha, "given": given},
        methods=f"We joined the pairs of columns that were dependent given {what}"
        + f" (from {found_by})" * (given != "rest")
        + f", at alpha = {alpha:g}, {corrected}. {DEFAULT} {TABLES}",
        references=[SHAH, *[BENJAMINI] * (correction == "fdr_bh")],
    )  # fmt: skip


def _notes(pairs: Pairs, informative: np.ndarray, rows: np.ndarray) -> list[str]:
    source, notes = pairs.judge.source, []
    at = np.array(pairs.judge.columns, int)
    blind = sorted(map(sorted, zip(at[pairs.x[~informative]], at[pairs.y[~informative]])))
    if blind and not informative.any():
        raise PdgmValueError(
            f"No pair of {source.listing(sorted(at))} can be tested on these {source.n:,.0f} rows: "
            "too few share their other values, or the columns determine each other. Pass fewer "
            "columns."
        )
    if pairs.judge.gram.n.min(initial=source.n) < source.n and informative.any():
        fewest = rows[informative].min()
        notes.append(f"Each test uses the rows complete in its columns: {fewest:,.0f} or more.")
    if blind:
        names = [f"{source.labels[a]} - {source.labels[b]}" for a, b in blind]
        notes.append(
            f"No test could judge {listing(names, 5)}, so a missing edge there is no evidence "
            "of independence. Rows are too few, or other columns determine them, or gaps depend "
            "on both."
        )
    return notes


def _rest_is_in_reach(source: Source, selection: Selection) -> bool:
    """Whether tests given all other columns have the rows that they need."""
    columns = selection.categorical + selection.numeric
    levels = [len(source.variable(j).levels) for j in selection.categorical]
    features = len(columns) + sum(levels) - 2 * len(levels)
    complete = (
        source.sum(partial(_complete_rows, columns), columns) if source.has_rows else source.n
    )
    return (
        complete >= 0.9 * source.n
        and features <= min(complete / 2, MAX_GIVEN)
        and math.prod(levels) <= max(complete / ROWS_PER_CELL, max(levels, default=1))
    )


def _complete_rows(columns: tuple[int, ...], chunk: Chunk) -> float:
    return chunk.complete(columns).n


def _stepwise(gram: Gram, target: int) -> set[int]:
    """Grow a blanket by the most significant column at a time, and drop those no longer needed."""
    members: list[int] = []
    level = math.log(STEPWISE / max(len(gram.sizes), 20))
    for _ in range(2 * MAX_BLANKET):
        found = gram.relations(target, members)
        log_pvalues = found.clearer_than(level)
        if weak := [v for v in members if v not in log_pvalues]:
            members.remove(max(weak, key=lambda v: found.log_wilks[v] / found.q[v]))
            continue
        room = found.dof - found.q >= found.n * 2 / 3
        best = next((v for v in log_pvalues if v not in members and room[v]), None)
        if best is None or len(members) == MAX_BLANKET:
            break
        members.append(best)
    return set(members)
