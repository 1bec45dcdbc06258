"""The independence graph of a wide table, from one stepwise regression for each column.

A search over whole graphs has no bound on its steps. This takes a bounded number for each column.
"""

import math
from itertools import compress

import numpy as np

from pdgm.errors import LimitError
from pdgm.graphs import Evidence, Graph
from pdgm.independence.gram import gram
from pdgm.independence.outcome import Outcome
from pdgm.learning.blankets import blanket
from pdgm.learning.undirected.structure import (
    FALSE_DISCOVERIES,
    Claim,
    Judge,
    Pair,
    by_sign,
    discoveries,
    labelled,
)
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.threads import progress

MAX_FEATURES = 10_000  # numbers, and indicators of levels
# The columns that "auto" still searches: with at least as many rows, and with fewer.
SEARCHED, SEARCHED_MIXED = (1000, 300), (75, 50)


def is_wide(source: Source, selection: Selection) -> bool:
    """Say whether the search over whole graphs might take minutes."""
    size = len(selection.categorical) + len(selection.numeric)
    long, short = SEARCHED_MIXED if selection.categorical and selection.numeric else SEARCHED
    return size > (long if source.n >= size else short)


def blanket_graph(source: Source, selection: Selection) -> Graph:
    """Join each column to the members of its Markov blanket that a test confirms."""
    judge = Judge(source, selection)
    columns = list(judge.place)
    if (size := sum(map(judge.width, columns))) > MAX_FEATURES:
        raise LimitError(
            f"A graph takes {MAX_FEATURES:,} numbers and levels, and these columns have {size:,}. "
            "Pick fewer with columns=, or merge rare levels."
        )
    tests = _confirmed(judge) if len(columns) > 1 else {}
    effects, strengths = (labelled(source, part) for part in by_sign(tests))
    notes = [*selection.notes, *judge.notes]
    if source.n < len(columns):
        notes.append(
            "With fewer rows than columns only strong links show, and a column may stand in for "
            "one like it. bootstrap= shows which edges are stable."
        )
    evidence = Evidence(
        "blankets",
        "Markov blankets by stepwise regression, confirmed by tests at a false discovery rate "
        f"of {FALSE_DISCOVERIES:g}",
        source.n,
        notes,
        effects=effects,
        strengths=strengths,
    )
    nodes = [source.labels[j] for j in selection.columns]
    return Graph([*effects, *strengths], nodes, evidence=evidence)


def _confirmed(judge: Judge) -> dict[Pair, Outcome]:
    """Give the tests of the blankets' links that stand out among all pairs."""
    judge.gram = gram(judge.source, list(judge.place), judge.nominal, wide=True)
    claims = _claims(judge)
    picked = judge.affordable(claims)
    judge.note_untested(len(picked), len(claims))
    done = {claim[:2]: test for claim, test in zip(picked, judge.outcomes(picked))}
    tests = {claim[:2]: done.get(claim[:2]) or judge.linear(claim) for claim in claims}
    # A regression takes rare flags that meet by chance for a link, so it cannot have the last word.
    unsure = [edge for edge, test in tests.items() if not (edge in done and test.informative)]
    for edge, alone in zip(unsure, judge.outcomes((a, b, set()) for a, b in unsure)):
        weaker = max(tests[edge].log_pvalue, alone.log_pvalue * alone.informative)
        tests[edge] = alone if edge in done else tests[edge]._replace(log_pvalue=weaker)
    pvalues = np.exp([test.log_pvalue if test.informative else 0 for test in tests.values()])
    found = discoveries(pvalues, FALSE_DISCOVERIES, math.comb(len(judge.place), 2))
    return dict(compress(tests.items(), found))


def _claims(judge: Judge) -> list[Claim]:
    """Pair each column with its blanket's members. If both chose, the simpler blanket is given."""
    columns, found = list(judge.place), dict[Pair, list[set[int]]]()
    for j in progress(columns, "Blankets"):
        members = {columns[k] for k in blanket(judge.gram, judge.place[j])[0]}
        for a in members:
            found.setdefault((min(a, j), max(a, j)), []).append(members - {a})
    return [(a, b, min(found[a, b], key=judge.terms)) for a, b in sorted(found)]
