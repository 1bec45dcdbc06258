"""The one second look that every learner takes: the default test, and one rule for discoveries."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pdgm.independence.batch import run
from pdgm.independence.default import Pilots
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.sources.blocks import Blocks, gram
from pdgm.sources.pilot import ROWS
from pdgm.sources.source import Source
from pdgm.stats.gram import Gram, Relations
from pdgm.stats.tails import f_logsf

FALSE_DISCOVERIES = 0.05
DECISIVE = -25  # a log p-value on a long table's pilot that passes any correction

BUDGET = 2e7  # of `_work` in a search's default tests: about a second's worth
SHORT = 4000  # rows. Past them a misfit buys ever more arrows, so the budget grows in step
TERMS = 4  # that `_work` allows for
FIRST_BATCH = 3  # default tests; each later batch is twice as large
HOLDS = math.log(0.001)  # a p-value that passes most corrections
OVERHEAD = 15_000  # of one test, in those units

Claim = tuple[int, int, Collection[int]]  # that two nodes are independent given others
Key = tuple[int, int, frozenset[int]]  # the same, the lower node first


class Judge:
    """Tests among the nodes 0, 1, ..., which stand for the blocks' columns. None is run twice."""

    def __init__(self, source: Source, blocks: Blocks) -> None:
        self.source, self.blocks, self.columns = source, blocks, blocks.columns
        self.nominal = frozenset(j for j in blocks.nominal if source.variable(j).levels)
        self.known: dict[Hypothesis, Outcome] = {}
        self.retested: dict[Key, Outcome] = {}
        self.budget = BUDGET * max(min(source.n, ROWS) / SHORT, 1)
        self.pairs = max(math.comb(len(self.columns), 2), 1)

    @cached_property
    def gram(self) -> Gram:
        return gram(self.source, self.blocks)

    @cached_property
    def pilots(self) -> Pilots:
        return Pilots(self.source, self.columns, rows=self.blocks.rows, decisive=DECISIVE)

    def in_order(self) -> "Judge":
        """Sort the nodes by figures that no order, name or unit changes, since ties go by node."""
        gram, own = self.gram, self.blocks
        if not self.columns:
            return self
        related = np.add.reduceat(np.einsum("ij,ij->i", gram.corr, gram.corr), gram.starts[:-1])
        order = np.lexsort([-related.round(8), ~np.isin(self.columns, [*own.nominal])]).tolist()
        columns, terms = (
            tuple(own.columns[k] for k in order),
            own.terms and [own.terms[k] for k in order],
        )
        judge = Judge(self.source, own._replace(columns=columns, terms=terms))
        judge.gram = gram.only(order, rows=True)
        return judge

    @property
    def is_textbook(self) -> bool:
        """Whether all columns are bells with straight relations, so that the Gram's tests hold."""
        return self.blocks.plain and self.blocks.nominal.isdisjoint(self.columns)

    @cached_property
    def signed(self) -> np.ndarray:
        """Whether each node has a direction, as numbers and pairs of labels do."""
        nominal = self.blocks.nominal
        return np.array(
            [j not in nominal or len(self.source.variable(j).levels) == 2 for j in self.columns]
        )

    def test(self, claims: Iterable[Claim], exactly: bool = False) -> list[Outcome]:
        """Run the default tests in one batch; for a textbook table the Gram's, unless `exactly`."""
        claims, at = list(claims), self.columns
        if self.is_textbook and not exactly:
            return [self.linear(*claim) for claim in claims]
        batch = [
            Hypothesis(
                (at[min(a, b)],), (at[max(a, b)],), tuple(at[c] for c in sorted({*z} - {a, b}))
            )
            for a, b, z in claims
        ]
        if new := [
            hypothesis for hypothesis in dict.fromkeys(batch) if hypothesis not in self.known
        ]:
            on_tables = self.nominal.issuperset(at) or not self.source.has_rows
            pilots = None if on_tables else self.pilots
            outcomes = run(self.source, new, "auto", nominal=self.nominal, pilots=pilots)
            self.known.update((h, found._replace(strata=None)) for h, found in zip(new, outcomes))
        return [self.known[hypothesis] for hypothesis in batch]

    def linear(self, a: int, b: int, given: Collection[int]) -> Outcome:
        """Test a claim on the Gram alone."""
        found = self.gram.relation(a, b, sorted(given))
        f, dof, residual_dof, log_pvalue = map(float, found.tests())
        effect, signed = map(np.ndarray.item, self.effects(found, a, b))
        if math.isnan(log_pvalue):
            return Outcome("f", 0.0, 0, 0.0, math.nan, float(found.n), informative=False)
        if not self.is_textbook:
            return Outcome(
                "f", f, dof, log_pvalue, effect, float(found.n), True, signed, residual_dof
            )
        t = math.copysign(math.sqrt(f), effect)
        return Outcome("pearson", t, residual_dof, log_pvalue, effect, float(found.n), signed=True)

    def screen(self, a: int, b: int, given: Collection[int]) -> Outcome:
        """Test a claim on the Gram's own regression, with the sandwich for its variance."""
        found, rows = self.linear(a, b, given), self.blocks.rows
        if not found.informative or rows is None or self.gram.values is None:
            return found
        products = self.gram.products(a, b, sorted(given), rows.design, lines=found.dof == 1)
        if not products.over_a.size * products.over_b.size:
            return found._replace(informative=False)
        f = found.statistic / max(products.inflation, 1)
        log_pvalue = float(f_logsf(f, products.dof, found.residual_dof))
        return found._replace(method="screen", statistic=f, dof=products.dof, log_pvalue=log_pvalue)

    def retest(self, claims: Sequence[Claim]) -> list[Outcome]:
        """Screen the claims, and give the weakest the default test, until a whole batch holds.

        Tests on tables are quick, so all run. The others keep to the budget.
        """
        on_tables = self.nominal.issuperset(self.columns)
        if self.is_textbook or on_tables:
            return self.test(claims)
        keys = [(min(a, b), max(a, b), frozenset(given) - {a, b}) for a, b, given in claims]
        new = {key: self.screen(*key) for key in dict.fromkeys(keys) if key not in self.retested}
        weakest = sorted(new, key=lambda key: -round(new[key].log_pvalue, 6))
        quick = [key for key in weakest if self._is_table([*key[:2], *key[2]])]
        waiting, size = [key for key in weakest if key not in quick], FIRST_BATCH
        self.retested |= new
        self._overrule(quick)
        while batch := waiting[: self.affordable(waiting[:size], share=1 / 2)]:
            if all(found.log_pvalue < HOLDS for found in self._overrule(batch)):
                break
            waiting, size = waiting[len(batch) :], 2 * size
        return [self.retested[key] for key in keys]

    def _overrule(self, keys: list[Key]) -> list[Outcome]:
        outcomes = self.test(keys)
        for (a, b, given), found in zip(keys, outcomes):  # a test that took many terms cost more
            self.budget -= self._work([a, b, *given]) * max(len(found.terms) - TERMS, 0)
        self.retested.update((key, o) for key, o in zip(keys, outcomes) if o.informative)
        return outcomes

    def _is_table(self, nodes: list[int]) -> bool:
        return self.nominal.issuperset(self.columns[v] for v in nodes)

    def affordable(self, claims: Sequence[Claim], share: float) -> int:
        """Count the first claims whose default tests fit a share of the budget, and charge it."""
        work = np.cumsum([0, *(self._work([a, b, *given]) for a, b, given in claims)])
        count = int(np.count_nonzero(work[1:] <= share * self.budget))
        self.budget -= work[count]
        return count

    def _work(self, nodes: list[int]) -> float:
        """A table takes one count of the rows. A regression takes longer with each feature."""
        rows, features = min(self.source.n, ROWS), self.gram.sizes[nodes].sum()
        if self._is_table(nodes):
            return rows
        return OVERHEAD + rows * features * (1 + features / 20)

    def effects(
        self, found: Relations, a: Any, b: Any, edge: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's effect, and whether it has a sign.

        It is the partial correlation if both ends have a direction and, for an `edge`, a line has a
        third of its strength. Otherwise it is that strength: the root of an adjusted partial R².
        """
        ends = [np.where(self.signed[v], 1, size) for v, size in ((a, found.p), (b, found.q))]
        beyond = found.log_wilks + (found.p * found.q > 1) * found.p * found.q / np.maximum(
            found.dof, 1
        )
        strength = np.sqrt(-np.expm1(np.minimum(beyond, 0) / np.minimum(*ends)))
        signed = (
            self.signed[a]
            & self.signed[b]
            & ((3 * np.abs(found.correlation) >= strength) | (not edge))
        )
        return np.where(signed, found.correlation, strength), np.asarray(signed)

    def confirmed(self, claims: Sequence[Claim], level: float) -> np.ndarray:
        """Say which dependencies stand out among all pairs. One that no test can judge stands."""
        log_pvalues = np.array(
            [o.log_pvalue if o.informative else -np.inf for o in self.retest(claims)]
        )
        return discoveries(np.exp(log_pvalues), level, self.pairs)


def discoveries(
    pvalues: np.ndarray, level: float, hypotheses: float, firm: float = math.inf
) -> np.ndarray:
    """Apply the rule of Benjamini and Hochberg to the smallest p-values of many hypotheses.

    A lax level holds only as far as the usual one does, once the `firm` findings count too.
    """
    rank = np.arange(1, len(pvalues) + 1)
    bounds = np.minimum(level * rank, FALSE_DISCOVERIES * (rank + firm)) / hypotheses
    return pvalues <= bounds[np.sort(pvalues) <= bounds].max(initial=0)
