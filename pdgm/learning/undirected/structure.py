"""Graphs on column positions, and the default tests of their edges."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from pdgm.data.selection import Selection
from pdgm.data.source import Source
from pdgm.independence.batch import Tests, run
from pdgm.independence.outcome import Hypothesis, Outcome, run_jobs
from pdgm.independence.regression import textbook_job
from pdgm.learning.bootstrap import checkpoint

FALSE_DISCOVERIES = 0.05
GLANCE, EXCERPT = 2**12, 2**16  # rows of the first and the second test of a long table
BEYOND_DOUBT = math.log(1e-7)  # a log p-value that needs no more rows
ROWS_PER_TERM = 10
TEXTBOOK = ["pearson", "f", "g2"]  # the tests that the default picks where their model holds

Links = dict[int, set[int]]  # each column's parents, or its neighbours
Pair = tuple[int, int]
Claim = tuple[int, int, set[int]]  # that two columns are independent given others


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
    """Tests of edges. Those on numbers are dear, so a long table gets them on an excerpt."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.nominal = source, frozenset(selection.categorical)
        self.levels = {j: len(source.variable(j).levels) for j in self.nominal}
        self.excerpt = self.glance = source
        if selection.numeric and source.has_rows and source.counts is None:
            n = int(source.n)
            if n > 2 * GLANCE:
                rows = np.random.default_rng(0).choice(n, min(n, EXCERPT), replace=False)
                self.excerpt = source.take(rows)
                self.glance = self.excerpt.take(np.arange(GLANCE))

    @property
    def notes(self) -> tuple[str, ...]:
        if self.excerpt.n == self.source.n:
            return ()
        return (f"The search used all rows; its edges were checked on {EXCERPT:,} random ones.",)

    def width(self, j: int) -> int:
        return self.levels.get(j, 2) - 1

    def terms(self, given: Collection[int]) -> int:
        """Count the coefficients of a regression in each cell of the categorical columns."""
        numeric = sum(j not in self.nominal for j in given)
        return math.prod(self.levels.get(j, 1) for j in given) * (numeric + 1)

    def separator(self, graph: Links, a: int, b: int) -> set[int]:
        """Give the other neighbours of one end of an edge. Either would do: take the simpler."""
        return min(graph[a] - {b}, graph[b] - {a}, key=self.terms)

    def test(self, claims: Iterable[Claim], robust: bool = True) -> Tests:
        """Test each claim, on no more rows than it takes to refute it beyond doubt."""
        claims = list(claims)
        found = self._run(self.glance, dict(enumerate(claims)), robust)
        if self.glance is not self.excerpt:
            doubtful = {k: claims[k] for k, one in found.items() if one.log_pvalue > BEYOND_DOUBT}
            found |= self._run(self.excerpt, doubtful, robust)
        return Tests.of(list(found.values()))

    def effects(self, graph: Links, edges: Sequence[Pair]) -> Tests:
        """Measure each edge given the neighbours of both ends, as far as the rows allow."""
        rows, claims = self.excerpt.n, []
        for a, b in edges:
            both = graph[a] | graph[b]
            size = self.terms(both) if both <= self.nominal else sum(map(self.width, both))
            fits = size * ROWS_PER_TERM <= rows
            claims.append((a, b, both if fits else self.separator(graph, a, b)))
        found = self._run(self.excerpt, dict(enumerate(claims)), robust=False)
        alone = {k: (*edges[k], set[int]()) for k, one in found.items() if not one.informative}
        return Tests.of(list((found | self._run(self.excerpt, alone, robust=False)).values()))

    def confirmed(self, parents: Links) -> Links:
        """Drop the arcs that a score found only because its model is wrong, as under outliers."""
        arcs = [(a, child) for child, own in parents.items() for a in sorted(own)]
        tests = self.test((a, child, parents[child]) for a, child in arcs)
        pvalues = np.where(tests.informative, tests.pvalue, 0.0)
        if self.notes:  # where the score's model holds, its many rows outweigh the excerpt's
            pvalues[np.isin(tests.method, TEXTBOOK)] = 0
        found = discoveries(pvalues, FALSE_DISCOVERIES, math.comb(len(parents), 2))
        kept = {arc for arc, is_found in zip(arcs, found) if is_found}
        return {child: {a for a in own if (a, child) in kept} for child, own in parents.items()}

    def _run(self, source: Source, claims: dict[int, Claim], robust: bool) -> dict[int, Outcome]:
        """Run the default tests, or else the textbook's regressions, which take a single pass."""
        checkpoint()
        batch = {
            k: Hypothesis((a,), (b,), tuple(sorted(given - {a, b})))
            for k, (a, b, given) in claims.items()
        }
        plain = {k: h for k, h in batch.items() if not (robust or self.nominal >= {*h.columns})}
        others = {k: h for k, h in batch.items() if k not in plain}
        jobs = [textbook_job(source, h, self.nominal) for h in plain.values()]
        columns = sorted({j for h in plain.values() for j in h.columns})
        found = dict(zip(plain, run_jobs(source, jobs, columns)))
        found.update(zip(others, run(source, [*others.values()], "auto", nominal=self.nominal)))
        return {k: found[k] for k in claims}
