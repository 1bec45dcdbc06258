"""Graphs on column positions, and the default tests of their edges."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from itertools import compress

import numpy as np

from pdgm.errors import listing
from pdgm.graphs import separation
from pdgm.independence.batch import Tests, run
from pdgm.independence.contingency import contingency_tests
from pdgm.independence.gram import Gram, gram, pillai
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.regression import is_flag, textbook_job
from pdgm.learning.dag.effects import flags
from pdgm.sources.features import run_jobs
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.threads import checkpoint

FALSE_DISCOVERIES = 0.05
DIRECTION = 2 * math.log(2)  # a DAG pays a bit for each arc's direction, as it was free to pick
LONG = 20_000  # rows
RETESTED = 10  # arcs of a long table, before any of the others
BUDGET = 3e8  # of the default tests' rows times their squared columns; a few seconds' worth
ROWS_PER_TERM = 10
ALMOST_ALL = 0.95  # of a long table's rows hold each pair, and one matrix gives all the effects

Links = dict[int, set[int]]  # each column's parents, or its neighbours
Pair = tuple[int, int]
Effects = dict[Pair, float]
Claim = tuple[int, int, Set[int]]  # that two columns are independent given others


def moral(parents: Links) -> Links:
    return separation.moral(parents, parents)


def edges_of(graph: Links) -> list[Pair]:
    return sorted((a, b) for a, near in graph.items() for b in near if a < b)


def copied(links: Mapping[int, Iterable[int]]) -> Links:
    return {j: set(own) for j, own in links.items()}


def by_sign(tests: Mapping[Pair, Outcome]) -> tuple[Effects, Effects]:
    """Give the effects that have a sign, and those that have none."""
    signed = {edge: test.effect for edge, test in tests.items() if test.signed}
    return signed, {edge: test.effect for edge, test in tests.items() if not test.signed}


def labelled(source: Source, effects: Effects) -> dict[tuple[Hashable, Hashable], float]:
    return {(source.labels[a], source.labels[b]): float(r) for (a, b), r in effects.items()}


def discoveries(pvalues: np.ndarray, level: float, hypotheses: float, firm: int = 0) -> np.ndarray:
    """Apply the rule of Benjamini and Hochberg to the smallest p-values of many hypotheses.

    A lax `level` applies in full only beside enough `firm` findings. Without them the first two do
    not count, or chance would often add an edge to an empty graph.
    """
    rank = np.arange(1, len(pvalues) + 1)
    false = np.clip(FALSE_DISCOVERIES * (rank + firm), level * (rank - 2), level * rank)
    bounds = false / max(hypotheses, 1)
    return pvalues <= bounds[np.sort(pvalues) <= bounds].max(initial=0)


def sign_notes(source: Source, columns: Iterable[int]) -> list[str]:
    """Say which of two labels counts as the higher, where a method gives their effects a sign."""
    variables = [source.variable(j) for j in columns if not is_flag(source, j)]
    higher = [f"{v.label} = {v.levels[1]}" for v in variables if len(v.levels) == 2]
    return [f"Signs take these as the higher of two levels: {listing(higher)}."] * bool(higher)


def is_long(source: Source, selection: Selection) -> bool:
    """Say whether the default tests are dear: on numbers, each reads every row several times."""
    rows = source.has_rows and source.counts is None
    return bool(selection.numeric) and rows and source.n > LONG


class Judge:
    """Tests of edges: the default ones, and quick ones from the columns' covariances."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.nominal = source, frozenset(selection.categorical)
        self.levels = {j: len(source.variable(j).levels) for j in self.nominal}
        self.place = {j: k for k, j in enumerate(selection.categorical + selection.numeric)}
        self.long, self.notes = is_long(source, selection), list[str]()

    @cached_property
    def gram(self) -> Gram:
        return gram(self.source, list(self.place), self.nominal)

    @cached_property
    def unsigned(self) -> set[int]:
        """The categorical columns that are no flags, so that their effects have no sign."""
        return self.levels.keys() - flags(self.source, list(self.levels))

    def width(self, j: int) -> int:
        return self.levels.get(j, 2) - 1

    def terms(self, given: Collection[int]) -> int:
        """Count the coefficients of a regression in each cell of the categorical columns."""
        numeric = sum(j not in self.nominal for j in given)
        return math.prod(self.levels.get(j, 1) for j in given) * (numeric + 1)

    def separator(self, graph: Links, a: int, b: int) -> set[int]:
        """Give the other neighbours of one end of an edge. Either would do: take the simpler."""
        return min(graph[a] - {b}, graph[b] - {a}, key=self.terms)

    def test(self, claims: Iterable[Claim]) -> Tests:
        """Run the default tests, which hold their level on skew, sparse tables and gaps."""
        return Tests.of(self.outcomes(claims))

    def outcomes(self, claims: Iterable[Claim]) -> list[Outcome]:
        checkpoint()
        return run(self.source, _hypotheses(claims), "auto", nominal=self.nominal)

    def screen(self, a: int, b: int, given: Set[int]) -> float:
        """Give the log p-value of a linear test, which reads no rows."""
        return _linear_test(self.gram, self.place, (a, b, given))[1]

    def affordable(self, claims: Sequence[Claim]) -> list[Claim]:
        """Give the claims that there is time to test: of a large table, weakest first."""
        costs = {claim[:2]: self.source.n * len({*claim[:2], *claim[2]}) ** 2 for claim in claims}
        if not self.long and sum(costs.values()) <= BUDGET:
            return list(claims)
        claims = sorted(claims, key=lambda claim: -round(self.screen(*claim), 6))
        spent = np.cumsum([costs[claim[:2]] for claim in claims])
        return claims[: max(int((spent <= BUDGET).sum()), 1)]

    def note_untested(self, tested: int, links: int) -> None:
        if tested < links:
            self.notes.append(
                f"The table is large, so only the weakest {tested:,} of {links:,} links had a "
                "second test, for curves and unequal variances. method='tests' gives all one."
            )

    def confirmed(self, parents: Links) -> Links:
        """Drop the arcs that a score found only because its model is wrong, as under outliers.

        A long table's arcs go in growing batches, weakest first, until a whole batch holds.
        """
        claims: list[Claim] = [(a, j, own) for j, own in parents.items() for a in sorted(own)]
        pairs, pvalues = math.comb(len(parents), 2), dict.fromkeys((c[:2] for c in claims), 0.0)
        chosen, tested = self.affordable(claims) if self.long else claims, 0
        found = np.ones(len(claims), bool)
        while batch := chosen[tested : max(2 * tested, RETESTED) if self.long else None]:
            pvalues |= self._retested(batch)
            tested += len(batch)
            found = discoveries(np.array([*pvalues.values()]), FALSE_DISCOVERIES, pairs)
            if {claim[:2] for claim in batch} <= set(compress(pvalues, found)):
                break
        self.note_untested(tested, len(claims))
        kept = copied(parents)
        for a, child in compress(pvalues, ~found):
            kept[child].remove(a)
        return kept

    def _retested(self, claims: Sequence[Claim]) -> dict[Pair, float]:
        """Give each claim's p-value, or 0 where no test can overrule the search."""
        tests = self.test(claims)
        pvalues = dict(zip((c[:2] for c in claims), np.where(tests.informative, tests.pvalue, 0.0)))
        if self.nominal:  # the search drew the gaps, which is less exact than EM
            refused = compress(claims, ~tests.informative & (tests.n < self.source.n))
            pvalues |= self._despite_gaps({claim[:2]: claim for claim in refused})
        return pvalues

    def _despite_gaps(self, claims: Mapping[Pair, Claim]) -> dict[Pair, float]:
        """Test claims on numbers by EM, where leaving out the rows with gaps would mislead."""
        claims = {k: c for k, c in claims.items() if self.nominal.isdisjoint({*c[:2], *c[2]})}
        columns = sorted({j for a, b, given in claims.values() for j in (a, b, *given)})
        if not columns:
            return {}
        summary, place = gram(self.source, columns, ()), {j: k for k, j in enumerate(columns)}
        return {k: math.exp(_linear_test(summary, place, claim)[1]) for k, claim in claims.items()}

    def effects(self, graph: Links) -> dict[Pair, Outcome]:
        """Measure each edge given the neighbours of both ends, as far as the rows allow."""
        claims = {}
        for a, b in edges_of(graph):
            both = graph[a] | graph[b]
            size = self.terms(both) if self.in_table(both) else sum(map(self.width, both))
            fits = size * ROWS_PER_TERM <= self.source.n
            claims[a, b] = a, b, both if fits else self.separator(graph, a, b)
        found = self._measure(claims)
        # So many columns can drown an edge, or cost it its rows. One end's neighbours also serve.
        faint = [e for e, test in found.items() if test.log_pvalue > math.log(FALSE_DISCOVERIES)]
        found |= self._measure({e: (*e, self.separator(graph, *e)) for e in faint})
        # Where the neighbours determine an end, or leave no complete rows, the pair stands alone.
        return found | self._measure({e: (*e, set()) for e in found if not found[e].informative})

    def in_table(self, columns: Iterable[int]) -> bool:
        return self.nominal.issuperset(columns)

    def _measure(self, claims: Mapping[Pair, Claim]) -> dict[Pair, Outcome]:
        """Use tables for categories, but a regression for two columns that have a sign."""
        source, batch = self.source, dict(zip(claims, _hypotheses(claims.values())))
        tables = {
            e: h for e, h in batch.items() if self.in_table(h.columns) and {*e} & self.unsigned
        }
        others = {e: h for e, h in batch.items() if e not in tables}
        if self.long and self.gram.n.min() >= ALMOST_ALL * source.n:
            found = {e: self.linear(claims[e]) for e in others}
        else:
            jobs = [textbook_job(source, h, self.nominal) for h in others.values()]
            found = dict(zip(others, run_jobs(source, jobs, list(self.place))))
        counted = contingency_tests(source, [*tables.values()], "auto")
        return found | dict(zip(tables, map(_beyond_chance, counted)))

    def linear(self, claim: Claim) -> Outcome:
        """Run the test of `screen`, and give its effect too."""
        signed = self.unsigned.isdisjoint(claim[:2])
        root, log_pvalue = _linear_test(self.gram, self.place, claim)
        effect = root if signed else abs(root) / math.sqrt(min(map(self.width, claim[:2])))
        return Outcome("f", math.nan, math.nan, log_pvalue, effect, self.source.n, signed=signed)


def _beyond_chance(test: Outcome) -> Outcome:
    """Take from Cramér's V what chance adds in each stratum, as the sparse test does itself."""
    if test.method != "g2":
        return test
    share = 1 - test.dof / test.statistic if test.statistic > test.dof else 0
    return test._replace(effect=test.effect * math.sqrt(share))


def _hypotheses(claims: Iterable[Claim]) -> list[Hypothesis]:
    return [Hypothesis((a,), (b,), tuple(sorted(given - {a, b}))) for a, b, given in claims]


def _linear_test(summary: Gram, place: Mapping[int, int], claim: Claim) -> tuple[float, float]:
    """Give the partial correlation, or the root of Pillai's trace, and its log p-value."""
    a, b, given = claim
    members = [place[j] for j in (a, b, *sorted(given - {a, b}))]
    sizes, n = summary.sizes[members], summary.n[members[0], members].min()
    root = summary.partial(members)[0, 1:2]
    _, log_pvalue = pillai(root, sizes[:1], sizes[1:2], n - 1 - sizes[2:].sum())
    return float(root[0]), float(log_pvalue[0])
