"""Graphs on column positions, and the default tests of their edges."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from pdgm.data.selection import Selection
from pdgm.data.source import Source
from pdgm.independence.batch import Tests, run_tests
from pdgm.learning.bootstrap import checkpoint

FALSE_DISCOVERIES = 0.05

Links = dict[int, set[int]]  # each column's parents, or its neighbours
Pair = tuple[int, int]


def moral(parents: Links) -> Links:
    graph: Links = {j: set() for j in parents}
    for child, own in parents.items():
        for j in (child, *own):
            graph[j] |= {child, *own} - {j}
    return graph


def edges_of(graph: Links) -> list[Pair]:
    return sorted((a, b) for a, near in graph.items() for b in near if a < b)


def copied(links: Mapping[int, Iterable[int]]) -> Links:
    return {j: set(own) for j, own in links.items()}


def discoveries(pvalues: np.ndarray, level: float, hypotheses: float) -> np.ndarray:
    """Apply the rule of Benjamini and Hochberg to the smallest p-values of many hypotheses."""
    bounds = level * np.arange(1, len(pvalues) + 1) / max(hypotheses, 1)
    return pvalues <= bounds[np.sort(pvalues) <= bounds].max(initial=0)


class Judge:
    """The default tests, which hold their level on skewed columns, sparse tables and gaps."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.nominal = source, frozenset(selection.categorical)
        self.levels = {j: len(source.variable(j).levels) for j in self.nominal}

    def width(self, j: int) -> int:
        return self.levels.get(j, 2) - 1

    def terms(self, given: Collection[int]) -> int:
        """Count the coefficients of a regression in each cell of the categorical columns."""
        numeric = sum(j not in self.nominal for j in given)
        return math.prod(self.levels.get(j, 1) for j in given) * (numeric + 1)

    def test(self, hypotheses: Iterable[tuple[int, int, set[int]]]) -> Tests:
        checkpoint()
        batch = [((a,), (b,), sorted(given - {a, b})) for a, b, given in hypotheses]
        return run_tests(self.source, batch, nominal=self.nominal)

    def separator(self, graph: Links, a: int, b: int) -> set[int]:
        """Give the other neighbours of one end of an edge. Either would do: take the simpler."""
        return min(graph[a] - {b}, graph[b] - {a}, key=self.terms)

    def given_neighbours(self, graph: Links, edges: Sequence[Pair]) -> Tests:
        return self.test((a, b, self.separator(graph, a, b)) for a, b in edges)

    def confirmed(self, parents: Links) -> Links:
        """Drop the arcs that a score found only because its model is wrong, as under outliers."""
        arcs = [(a, child) for child, own in parents.items() for a in sorted(own)]
        tests = self.test((a, child, parents[child]) for a, child in arcs)
        pvalues = np.where(tests.informative, tests.pvalue, 0.0)
        found = discoveries(pvalues, FALSE_DISCOVERIES, math.comb(len(parents), 2))
        kept = {arc for arc, is_found in zip(arcs, found) if is_found}
        return {child: {a for a in own if (a, child) in kept} for child, own in parents.items()}
