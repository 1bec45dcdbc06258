"""Graphs of rows in clusters, in time or from a survey.

A learner that takes the rows as independent finds too many edges. So it only proposes them, and
each must then pass the default test, which follows the design.
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, check_option, listing
from pdgm.graphs import Graph
from pdgm.independence.batch import Tests, run
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.timed import MAX_DELAY, delayed_pairs
from pdgm.reading.schema import Kind
from pdgm.sources import views
from pdgm.sources.memory import DEPTH, Memories
from pdgm.sources.selection import Selection, select
from pdgm.sources.series import Series
from pdgm.sources.source import Source
from pdgm.sources.views import Lens, View
from pdgm.stats.multiplicity import adjust

LEVELS = (None, "within", "between")
FEW_PAIRS = 120  # up to so many are all tested in a survey, whose weights no proposal has seen
MAX_DELAYED = 60  # series, up to which every pair is screened for a delay
RETESTED = "Each edge was then tested again by the default test, which follows the rows' design"

Pair = tuple[int, int]


def at_level(source: Source, selection: Selection, level: str | None) -> tuple[Source, Selection]:
    """Give the table of what varies within the clusters, or of their means."""
    check_option("level", level, LEVELS)
    if level is None:
        return source, selection
    if not source.layout.cluster:
        raise PdgmValueError(
            f"level={level!r} needs clusters, and no column names them. Name one, as in "
            "df.gm(cluster='person')."
        )
    if level == "between" and source.layout.is_survey:
        raise PdgmValueError("level='between' does not go with weights= or strata=. Leave one out.")
    varying = selection.categorical + selection.numeric
    means, traits = views.cluster_means(source, varying)
    labels = {j for j in selection.categorical if len(source.variable(j).levels) > 2} - traits
    lost = labels | traits if level == "within" else labels
    why = "that vary within the clusters are labels of over two levels"
    notes = [f"Left out, as they have no mean: {source.listing(sorted(labels))}."] * bool(labels)
    if level == "within" and traits:
        notes.append(
            f"Left out, as they do not vary within a cluster: {source.listing(sorted(traits))}."
        )
    if not (kept := tuple(j for j in selection.columns if j in varying and j not in lost)):
        raise PdgmValueError(f"No column has a graph at level={level!r}: any {why}.")
    if level == "between":
        table = views.between(source, {j: means[j] for j in kept}, traits)
        own = select(table)
        said = f"Each of the {table.n:,.0f} rows is a cluster, with its means."
        return table, own._replace(notes=(*selection.notes, said, *notes, *own.notes))
    said = "Each value is taken less its cluster's mean."
    within = Selection(kept, (), kept, (), (*selection.notes, said, *notes))
    return View(source, Lens(True, centres={j: means[j] for j in kept})), within


def innovations(source: Source, selection: Selection) -> tuple[Source, list[Pair]]:
    """Give what is new in each number at each step, and the pairs that may have a delay.

    A table that is not in time stays as it is.
    """
    if not source.layout.clock:
        return source, []
    columns = selection.categorical + selection.numeric
    memories = Memories(Series(source, columns, DEPTH + MAX_DELAY))
    new = {}
    for j in columns:
        parts = memories.parts(j, selection.categorical)
        if not memories.is_fixed(parts, "unit"):
            shocks = not memories.is_fixed(parts, "step")
            new[j] = [memories.of(k, parts, (), shocks).new for k in parts]
    delayed = delayed_pairs(memories, new) if len(new) <= MAX_DELAYED else []
    stand_ins = {j: new[j][0] for j in selection.numeric if j in new}
    return View(memories.series, Lens(True, stand_ins)), delayed


def retest(
    source: Source,
    selection: Selection,
    claims: Mapping[Pair, Collection[int]],
    alpha: float,
    correction: str | None,
) -> tuple[dict[Pair, Outcome], dict[Pair, float]]:
    """Test pairs given other columns. Give the outcomes, and p-values adjusted among all pairs."""
    batch = [Hypothesis((a,), (b,), tuple(sorted({*z} - {a, b}))) for (a, b), z in claims.items()]
    outcomes = run(source, batch, "auto", nominal=set(selection.categorical)) if batch else []
    pvalues = np.ones(max(math.comb(len(selection.categorical + selection.numeric), 2), len(batch)))
    pvalues[: len(batch)] = [math.exp(o.log_pvalue) if o.informative else 1 for o in outcomes]
    adjusted = adjust(pvalues, np.ones(len(pvalues), bool), correction)
    return dict(zip(claims, outcomes)), dict(zip(claims, adjusted.tolist()))


def designed_graph(
    learn: Callable[[Source, Selection], Graph],
    alpha: float,
    correction: str | None,
    source: Source,
    selection: Selection,
) -> Graph:
    """Keep those of a learner's edges that hold up under the design."""
    if source.layout.is_plain:
        return learn(source, selection)
    new, delayed = innovations(source, selection)
    graph = learn(views.plain(new), selection)
    column = {source.labels[j]: j for j in selection.columns}
    pairs = {_pair(column[a], column[b]) for a, b in graph.edges} | {
        _pair(*pair) for pair in delayed
    }
    near = _neighbours(selection, pairs)
    every = list(combinations(sorted(selection.categorical + selection.numeric), 2))
    pairs = set(every) if source.layout.is_survey and len(every) <= FEW_PAIRS else pairs
    claims = {pair: _separator(source, near, pair) for pair in sorted(pairs)}
    outcomes, adjusted = retest(source, selection, claims, alpha, correction)
    if blind := [pair for pair, outcome in outcomes.items() if not outcome.informative]:
        # False neighbours may have used up the clusters, so those that failed are set aside.
        near = _neighbours(selection, [pair for pair in pairs if adjusted[pair] <= alpha])
        claims |= {pair: _separator(source, near, pair) for pair in blind}
        outcomes, adjusted = retest(source, selection, claims, alpha, correction)
    return _reported(source, selection, graph, outcomes, adjusted, alpha)


def _pair(a: int, b: int) -> Pair:
    return min(a, b), max(a, b)


def _neighbours(selection: Selection, pairs: Collection[Pair]) -> dict[int, set[int]]:
    near: dict[int, set[int]] = {j: set() for j in selection.columns}
    for a, b in pairs:
        near[a].add(b)
        near[b].add(a)
    return near


def _separator(source: Source, near: Mapping[int, set[int]], pair: Pair) -> set[int]:
    """Give the other neighbours of one end. Either would do, so take those with fewer terms."""

    def terms(end: int) -> tuple[int, str]:
        variables = source.describe(sorted(near[end] - set(pair)))
        sizes = (len(v.levels) - 1 if v.kind is Kind.CATEGORICAL else 1 for v in variables)
        return sum(sizes), str(source.labels[end])

    return near[min(pair, key=terms)] - set(pair)


def _reported(
    source: Source,
    selection: Selection,
    proposed: Graph,
    outcomes: Mapping[Pair, Outcome],
    adjusted: Mapping[Pair, float],
    alpha: float,
) -> Graph:
    named = {pair: (source.labels[pair[0]], source.labels[pair[1]]) for pair in outcomes}
    edges = {named[pair]: outcomes[pair] for pair in outcomes if adjusted[pair] <= alpha}
    old = proposed.evidence
    assert old is not None
    notes = list(old.notes)
    if blind := [
        " - ".join(map(str, named[pair])) for pair, o in outcomes.items() if not o.informative
    ]:
        notes.append(f"The clusters or steps are too few to judge {listing(blind, 5)}.")
    if delays := [
        "{} before {} by {}".format(*edge[:: 1 if o.lag > 0 else -1], abs(o.lag))
        for edge, o in edges.items()
        if o.lag
    ]:
        notes.append(f"Delays, in steps: {'; '.join(delays)}.")
    tests = Tests.of(list(outcomes.values())).columns(np.array(list(adjusted.values())))
    if source.layout.clock:
        tests["lag"] = np.array([outcome.lag for outcome in outcomes.values()], int)
    evidence = replace(
        old,
        description=f"{old.description}; edges retested by the design",
        n=source.n,
        notes=tuple(notes),
        table=partial(_table, proposed.nodes, list(named.values()), tests, alpha),
        effects={edge: o.effect for edge, o in edges.items() if o.signed},
        strengths={edge: o.effect for edge, o in edges.items() if not o.signed},
        explained={},
        copies=[edge for edge in old.copies if edge in edges or edge[::-1] in edges],
        methods=f"{old.methods} {RETESTED}, at alpha = {alpha:g} among all pairs.",
    )
    return Graph(list(edges), proposed.nodes, evidence=evidence)


def _table(
    nodes: Sequence[Hashable],
    tested: Sequence[tuple],
    tests: Mapping[str, np.ndarray],
    alpha: float,
) -> pd.DataFrame:
    """Give every pair a row. One that was never proposed has no test."""
    position = {label: k for k, label in enumerate(nodes)}
    ends = np.array([[position[a], position[b]] for a, b in tested], int).reshape(-1, 2)
    found = pd.DataFrame(tests, ends.min(axis=1) * len(nodes) + ends.max(axis=1))
    if "lag" in found:
        found["lag"] *= np.where(ends[:, 0] < ends[:, 1], 1, -1)
    (x, y), labels = np.triu_indices(len(nodes), 1), pd.Index(nodes, tupleize_cols=False)
    found = found.reindex(x * len(nodes) + y).reset_index(drop=True)
    found["informative"] = found.informative.eq(True)
    return pd.DataFrame({"x": labels[x], "y": labels[y], "edge": found.adjusted <= alpha}).join(
        found
    )
