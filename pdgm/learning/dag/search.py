"""Learn by score: the best DAG, its class, the strength of its edges, and what knowledge costs."""

import math
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.graphs.orientation import Arc, Pattern
from pdgm.graphs.separation import reach
from pdgm.learning.dag import exact
from pdgm.learning.dag.effects import effects_of, falling, flags
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.gaps import Filler, gap_toll
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.logits import overstated
from pdgm.learning.dag.order import revise, search_orders
from pdgm.learning.dag.sample import Parents, Sample
from pdgm.learning.dag.scores import MAX_MOMENTS, Score
from pdgm.sources.source import Source

CLEAR = 6.0  # a difference in BIC that counts as strong evidence (Kass and Raftery 1995)
FILLING_ROUNDS = 4
BUDGET = 1e9  # values that the default restarts may read on a mixed table: several seconds' worth


class Plan(NamedTuple):
    """The settings of a search, with every default filled in."""

    method: str
    penalty: float
    prior: float  # what an arrow costs besides its parameters
    restarts: int
    seed: int
    budget: float = math.inf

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
        if penalty is None:
            penalty = max(1 / 3 if c == p else 1 / 2, 2 / math.log(max(sample.n, 8))) if c else 1
            prior = (3 if c else 2) * math.log(p)
        budget = BUDGET if restarts is None and 0 < c < p else math.inf
        if restarts is None:
            restarts = min(50, (2000 if 0 < c < p else 10_000) // p)
        seed = int(np.random.default_rng(rng).integers(2**62))
        return cls(method, float(penalty), prior, int(restarts), seed, budget)

    def score(self, sample: Sample) -> Score:
        return Score(sample, self.penalty, self.prior)

    def briefer(self, times: int) -> "Plan":
        return self._replace(restarts=self.restarts // times, budget=self.budget / times)

    def run(self, score: Score, rules: Rules, start: Parents) -> Parents:
        if len(score.sample) < 2:
            return start
        rules = rules._replace(toll=rules.toll + score.prior)
        if self.method == "exact":
            return exact.search_exactly(score, rules)
        rng, short = np.random.default_rng(self.seed), score.short if self.restarts else None
        parents = search_orders(short or score, rules, self.restarts, rng, start, self.budget)
        if not short:
            return parents
        if score.sample.values.size:  # sums of numbers take far longer than counts do
            return revise(score, rules, parents)
        return search_orders(score, rules, 0, rng, parents)


def best_dag(sample: Sample, knowledge: Knowledge, plan: Plan) -> tuple[Score, Any, Parents]:
    """Give the best DAG found, after its score and the toll that gaps put on each arrow."""
    rules, score = knowledge.rules(sample.columns), plan.score(sample)
    parents: Parents = [[] for _ in sample.columns]
    if sample.pairs is None:
        _check_required(score, rules, knowledge)
        return score, 0.0, _search(knowledge.source, plan, score, rules, parents)
    filler = Filler(sample, np.random.default_rng(plan.seed)) if len(sample.levels) else None
    rounds = FILLING_ROUNDS if filler else 1
    for done in range(rounds + 1):
        score = plan.score(filler.fill(parents)) if filler else score
        _check_required(score, rules, knowledge)
        toll = gap_toll(score, parents)
        if filler and done < rounds // 2:
            toll[filler.gates] = toll[:, filler.gates] = np.inf
        tolled = rules._replace(toll=rules.toll + np.where(rules.toll < 0, 0, toll))
        if done == rounds:
            parents = _search(knowledge.source, plan, score, tolled, parents)
        else:
            parents = plan.briefer(20).run(score, tolled, parents)
    return score, toll, parents


def _search(source: Source, plan: Plan, score: Score, rules: Rules, start: Parents) -> Parents:
    """Search; then bar numeric parents from each node whose logit the rows do not bear out.

    Of the graphs met on the way, the best by the logits' deviance on the rows is returned.
    """
    sample, c, met = score.sample, len(score.sample.levels), []
    parents = plan.run(score, rules, start)
    while 0 < c < len(sample):
        excess, toll = overstated(source, sample, parents), rules.toll.copy()
        met.append((parents, excess.sum()))
        barred = [v for v in np.flatnonzero(excess > CLEAR) if np.isfinite(toll[v, c:]).any()]
        if not barred:
            return min(met, key=lambda one: round(score.difference(one[0], parents) + one[1], 3))[0]
        toll[barred, c:] = np.where(toll[barred, c:] < 0, -np.inf, np.inf)
        rules = rules._replace(toll=toll)
        parents = plan.briefer(5).run(score, rules, parents)
    return parents


def learn_by_score(sample: Sample, knowledge: Knowledge, plan: Plan, explain: bool = True) -> Found:
    """Find the best DAG's class. `explain` adds the evidence, which a resample does without."""
    score, toll, parents = best_dag(sample, knowledge, plan)
    rules = knowledge.rules(sample.columns)
    pattern = class_of(parents, rules if knowledge else None)
    details: dict[str, Any] = {"penalty": plan.penalty}
    description = "Exact search"
    if plan.method == "order":
        details["restarts"] = plan.restarts
        limit = "up to " * (plan.budget < math.inf)
        description = f"Order search with {limit}{plan.restarts:,} restarts"
        if plan.restarts and score.short:
            description += f" on a stand-in of {score.short.sample.n:,.0f} rows, finished on all"
    description += f", BIC with penalty {plan.penalty:.2g}"
    description += " and a prior for few edges" * (plan.prior > 0)
    found = Found(sample.columns, pattern.directed(), pattern.undirected(), description, details)
    if explain:
        flagged = flags(knowledge.source, sample.columns[: len(sample.levels)])
        effects, notes = effects_of(score, parents, flagged), _too_large(score, knowledge.source)
        negative = falling(sample, parents, flagged) if flagged else []
        found.effects = effects | {arrow: -effects[arrow] for arrow in negative}
        if knowledge:
            free = Rules(np.zeros(rules.toll.shape) + toll, rules.most)
            unbound = _search(knowledge.source, plan.briefer(5), score, free, parents)
            found.conflicts = _clashes(score, knowledge, parents, unbound)
        if sample.pairs is not None:
            share = 1 - sample.pairs.trace() / (sample.n * len(sample))
            notes.append(f"Gaps ({share:.1%} of the values) are taken to be missing at random.")
        if plan.method == "exact" and (close := _near_ties(score, rules, parents, found.directed)):
            arrows = ", ".join(sorted(knowledge.spell(*arrow) for arrow in close))
            notes.append(f"Nearly as good reversed: {arrows}. bootstrap= rates each direction.")
        found.notes = notes
    return found


def class_of(parents: Parents, rules: Rules | None = None) -> Pattern:
    """Keep the arrows of colliders, those that the rules direct, and those that follow."""
    arrows = [(parent, child) for child, own in enumerate(parents) for parent in own]
    pattern = Pattern(len(parents), undirected=arrows)
    for tail, head in arrows:
        collides = len(set(parents[head]) - pattern.adjacent[tail]) > 1
        if collides or (rules and rules.directs(tail, head)):
            pattern.orient(tail, head)
    if rules:
        rules.close(pattern)
    else:
        pattern.close()
    return pattern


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


def _too_large(score: Score, source: Source) -> list[str]:
    """Name the categorical pairs that no graph can join, lest they be read as independent."""
    free, columns = score.sample.levels - 1, score.sample.columns
    pairs = np.argwhere(
        np.triu(np.outer(free, free) + np.minimum.outer(free, free) > score.most_terms, 1)
    )
    if not len(pairs):
        return []
    named = sorted(sorted((columns[a], columns[b])) for a, b in pairs.tolist())
    shown = "; ".join(map(source.listing, named[:3]))
    more = f"; and {len(named) - 3:,} more pairs" * (len(named) > 3)
    return [
        f"Too many levels for the rows to weigh an edge between {shown}{more}. "
        "Merge rare levels, or use ci_test."
    ]


def _clashes(score: Score, knowledge: Knowledge, bound: Parents, unbound: Parents) -> list[str]:
    """List where the best graph without the knowledge, if clearly better, goes against it."""
    if score.difference(bound, unbound) < CLEAR:
        return []
    pattern, columns = class_of(unbound), score.sample.columns
    clashes = knowledge.clashes(pattern, columns)
    back = knowledge.rules(columns).leading_back(pattern, pattern.directed())
    clashes = clashes or [knowledge.detour(columns[a], columns[b]) for a, b in back]
    node = {j: v for v, j in enumerate(columns)}
    for tail, head in knowledge.required:
        if tail in node and head in node and node[head] not in pattern.adjacent[node[tail]]:
            clashes.append(f"{knowledge.spell(tail, head)} is required; the data do not need it.")
    return clashes


def _near_ties(score: Score, rules: Rules, parents: Parents, arrows: list[Arc]) -> list[Arc]:
    """Give, by column, the arrows that the score only just prefers to their reverse."""
    close, columns = [], score.sample.columns
    for tail, head in arrows:
        other = [list(own) for own in parents]
        other[head].remove(tail)
        if rules.directs(tail, head) or tail in reach(other, [head]):
            continue
        other[tail].append(head)
        if len(other[tail]) <= rules.most and score.difference(other, parents) < CLEAR:
            close.append((columns[tail], columns[head]))
    return close
