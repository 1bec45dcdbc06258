"""What a third node does to the dependence of two others, which is all that directs an edge."""

from collections.abc import Collection
from functools import cache, cached_property

from pdgm.graphs.separation import reach
from pdgm.learning.dag.sample import Parents
from pdgm.learning.dag.scores import Measure, Score
from pdgm.stats.tails import chi2_logsf

TELLING = 3.0  # the fall in a log p-value, twentyfold, that shows that a third node matters


class Triples:
    """Likelihood-ratio tests among the nodes of a DAG, in the model of the score that found it."""

    def __init__(self, score: Score, parents: Parents) -> None:
        self.score, self.parents = score, parents
        self.measure = cache(self._measure)

    def _measure(self, nodes: frozenset[int]) -> Measure:
        return self.score.measure(sorted(nodes)) if nodes else Measure(0, 0, 0, 1, 0)

    @cached_property
    def above(self) -> list[set[int]]:
        """Each node with its ancestors."""
        return [reach(self.parents, [v]) for v in range(len(self.parents))]

    def log_pvalue(self, a: int, c: int, given: Collection[int]) -> float:
        """Test that two nodes are independent given others."""
        given, terms = frozenset(given), self.score.sample.terms
        neither, one, other, both = (self.measure(given | {*v}) for v in ([], [a], [c], [a, c]))
        fits = [m.counts + m.pooled for m in (one, other, both, neither)]
        deviance = max(fits[0] + fits[1] - fits[2] - fits[3], 0)
        return round(float(chi2_logsf(deviance, float(terms[a] * terms[c] * neither.cells))), 6)

    def separator(self, a: int, c: int) -> set[int]:
        """Give a set that separates two nodes which the DAG does not join."""
        later = [v for v, other in ((a, c), (c, a)) if v not in self.above[other]]
        return {parent for v in later for parent in self.parents[v]}

    def tells(self, a: int, c: int, separator: Collection[int], other: Collection[int]) -> bool:
        """Say whether two nodes depend clearly more on each other given `other`.

        If they do not, the data cannot tell a collider between them from a chain.
        """
        return self.log_pvalue(a, c, separator) - self.log_pvalue(a, c, other) > TELLING
