"""The DAG of the best score, under the user's knowledge and with gaps."""

import math
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.learning.dag import exact
from pdgm.learning.dag.gaps import Filler, gap_toll
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.order import search_orders
from pdgm.learning.dag.sample import Parents, Sample
from pdgm.learning.dag.scores import MAX_MOMENTS, Score

FILLING_ROUNDS = 4


class Plan(NamedTuple):
    """The settings of a search, with every default filled in."""

    method: str
    penalty: float
    prior: float  # what an arrow costs besides its parameters
    restarts: int
    seed: int

    @classmethod
    def of(
        cls, sample: Sample, method: str, penalty: float | None, restarts: int | None, rng: Any
    ) -> "Plan":
        """The default score made the fewest errors on the reference networks.

        Plain BIC is too lax on an arrow of one parameter among many candidates, and too strict on
        one that brings a large table. So each arrow pays for the number of candidates, as in the
        extended BIC of Chen and Chen (2008), and tables pay less, though never less than in AIC.
        """
        p, c, prior = max(len(sample), 1), len(sample.levels), 0.0
        if c and sample.levels.max() * (p - c + 1) ** 2 > MAX_MOMENTS:
            raise LimitError(
                f"A search cannot hold the covariances of {p - c:,} numeric columns within each of "
                f"{sample.levels.max():,} levels. Choose fewer columns, or only the numeric ones."
            )
        if method == "auto":
            method = "exact" if restarts is None and exact.is_quick(sample) else "order"
        log_n, blocks = math.log(max(sample.n, 8)), not c and sample.terms.sum() > p
        if penalty is None and c:
            penalty, prior = max(1 / 3 if c == p else 1 / 2, 2 / log_n), 3 * math.log(p)
        elif penalty is None:  # between two lines, an arrow costs the same among blocks
            penalty = max(1 / 2, 2 / log_n) if blocks else 1
            prior = 2 * math.log(p) + (1 - penalty) * log_n
        if restarts is None:
            restarts = min(50, (400 if 0 < c < p else 10_000) // p)
            restarts = min(restarts, int(2e8 // sample.terms.sum() ** 3)) if blocks else restarts
        seed = int(np.random.default_rng(rng).integers(2**62))
        return cls(method, float(penalty), prior, int(restarts), seed)

    def score(self, sample: Sample) -> Score:
        return Score(sample, self.penalty, self.prior)

    def briefer(self, times: int) -> "Plan":
        return self._replace(restarts=self.restarts // times)

    def run(self, score: Score, rules: Rules, start: Parents) -> Parents:
        if len(score.sample) < 2:
            return start
        rules = rules._replace(toll=rules.toll + score.prior)
        if self.method == "exact":
            return exact.search_exactly(score, rules)
        rng, short = np.random.default_rng(self.seed), score.short if self.restarts else None
        parents = search_orders(short or score, rules, self.restarts, rng, start)
        return search_orders(score, rules, 0, rng, parents) if short else parents


def best_dag(sample: Sample, knowledge: Knowledge, plan: Plan) -> tuple[Score, Any, Parents]:
    """Give the best DAG found, after its score and the toll that gaps put on each arrow."""
    rules, score = knowledge.rules(sample.columns), plan.score(sample)
    parents: Parents = [[] for _ in sample.columns]
    if sample.pairs is None:
        _check_required(score, rules, knowledge)
        return score, 0.0, plan.run(score, rules, parents)
    filler = Filler(sample, np.random.default_rng(plan.seed)) if len(sample.levels) else None
    rounds = FILLING_ROUNDS if filler else 1
    for done in range(rounds + 1):
        score = plan.score(filler.fill(parents)) if filler else score
        _check_required(score, rules, knowledge)
        toll = gap_toll(score, parents)
        if filler and done < rounds // 2:
            toll[filler.gates] = toll[:, filler.gates] = np.inf
        tolled = rules.tolled(toll)
        if done == rounds:
            parents = plan.run(score, tolled, parents)
        else:
            parents = plan.briefer(20).run(score, tolled, parents)
    return score, toll, parents


def _check_required(score: Score, rules: Rules, knowledge: Knowledge) -> None:
    for child, row in enumerate(rules.toll if knowledge.required else ()):
        needed = np.flatnonzero(row == -np.inf).tolist()
        if needed and score.family(child, needed) == np.inf:
            name, columns = knowledge.source.listing, score.sample.columns
            raise PdgmValueError(
                f"The required parents of {name([columns[child]])}, "
                f"{name(columns[v] for v in needed)}, need more parameters than "
                f"{score.sample.n:,.0f} rows can fit. Require fewer, or merge rare levels."
            )
