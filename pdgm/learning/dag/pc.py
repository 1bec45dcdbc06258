"""Stable PC: from the skeleton to the directions that its tests give."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pdgm.graphs.orientation import Arc, Pattern
from pdgm.independence.methods import DEFAULT, TABLES
from pdgm.independence.regression import is_flag
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.skeleton import Skeleton, Tester, find_skeleton
from pdgm.learning.dag.testers import choose_test
from pdgm.learning.signs import about_edges
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source

COLOMBO = (
    "Colombo, D. and Maathuis, M. H. (2014). Order-independent constraint-based causal structure "
    "learning. Journal of Machine Learning Research 15, 3921-3962."
)


def learn_by_tests(
    source: Source, selection: Selection, knowledge: Knowledge, alpha: float
) -> Found:
    judge, tester = choose_test(source, selection)
    columns = judge.columns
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
    ordered = {v for v, j in enumerate(columns) if j not in judge.nominal or is_flag(source, j)}
    # The test of two flags is one on their table, which has no sign.
    signed = [
        (a, b)
        for a, b in directed + undirected
        if {a, b} <= ordered and not judge.nominal >= {columns[a], columns[b]}
    ]
    description = f"Stable PC with {tester.name} at level {alpha:g}"
    return Found(
        columns, directed, undirected, description, {"alpha": alpha},
        {edge: float(skeleton.effect[edge]) for edge in directed + undirected},
        np.exp(skeleton.log_pvalue), conflicts, notes, signed,
        f"We ran stable PC on {len(columns):,} columns and {source.n:,.0f} rows, with "
        f"{tester.name} at level {alpha:g}." + f" {DEFAULT} {TABLES}" * (not judge.is_textbook),
        [COLOMBO], about_edges(judge, directed + undirected) if selection.numeric else {},
    )  # fmt: skip


def orient(
    skeleton: Skeleton, tester: Tester, rules: Rules, knowledge: Knowledge, columns: Sequence[int]
) -> tuple[Pattern, list[str]]:
    """Direct by knowledge, then by colliders, then by Meek's rules; and list what clashes."""

    def spell(a: int, b: int) -> str:
        low, high = sorted((columns[a], columns[b]))
        return knowledge.spell(low, high, "-")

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
        conflicts.append(f"{spell(*edge)} is left out: the knowledge would make it a cycle.")
    arrows = {
        (tail, head)
        for a, head, c in colliders
        if np.inf not in (rules.toll[head, a], rules.toll[head, c])
        for tail in (a, c)
        if tail in pattern.neighbors[head]
    }
    clashes = pattern.orient_all(arrows)
    clashes += rules.close(pattern, clashes + barred)
    conflicts += [f"The tests point both ways on {spell(*edge)}." for edge in clashes]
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
        conflicts += [f"{spell(*edge)} is left out, for max_parents." for edge in barred]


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
