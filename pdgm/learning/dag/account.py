"""The account of a search: its class, the strength of its arrows, and what knowledge cost."""

from itertools import compress
from typing import Any

import numpy as np

from pdgm.graphs.orientation import Arc, Pattern
from pdgm.graphs.separation import reach
from pdgm.learning.dag.checked import Searched, described
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.sample import Parents
from pdgm.learning.dag.scores import Score
from pdgm.learning.signs import about_edges
from pdgm.sources.source import Source

CLEAR = 6.0  # a difference in BIC that counts as strong evidence (Kass and Raftery 1995)


def account(searched: Searched, knowledge: Knowledge, explain: bool = True) -> Found:
    """Give the best DAG's class. `explain` adds the evidence, which a resample does without."""
    plan, score, toll, parents, judge, _ = searched
    sample = score.sample
    rules = knowledge.rules(sample.columns)
    pattern = class_of(parents, rules if knowledge else None)
    details: dict[str, Any] = {"penalty": plan.penalty}
    description = "Exact search"
    if plan.method == "order":
        details["restarts"] = plan.restarts
        description = f"Order search with {plan.restarts:,} restarts"
        if plan.restarts and score.short:
            description += f" on a stand-in of {score.short.sample.n:,.0f} rows, finished on all"
    description += f", BIC with penalty {plan.penalty:.2g}"
    description += " and a prior for few edges" * (plan.prior > 0)
    description += ", and each arrow retested" * searched.checked
    found = Found(sample.columns, pattern.directed(), pattern.undirected(), description, details)
    if explain:
        notes = _too_large(score, knowledge.source)
        found.methods, found.references = described(searched)
        found.effects, found.signed = _effects(searched)
        found.about = about_edges(judge, found.effects)
        if knowledge.is_stated:
            bound = rules.tolled(toll)
            free = Rules(np.zeros(rules.toll.shape) + toll, rules.most)
            unbound = plan.briefer(5).run(score, free, parents)
            found.conflicts = _clashes(
                score, knowledge, plan.briefer(20).run(score, bound, parents), unbound
            )
        if sample.pairs is not None:
            share = 1 - sample.pairs.trace() / (sample.n * len(sample))
            notes.append(f"Gaps ({share:.1%} of the values) are taken to be missing at random.")
        if plan.method == "exact" and (close := _near_ties(score, rules, parents, found.directed)):
            arrows = ", ".join(sorted(knowledge.spell(*arrow) for arrow in close))
            notes.append(f"Nearly as good reversed: {arrows}. bootstrap= rates each direction.")
        found.notes = notes
    return found


def _effects(searched: Searched) -> tuple[dict[Arc, float], set[Arc]]:
    """Measure each arrow given the child's other parents, and list those that have a sign."""
    tails, heads, found = searched.judge.gram.arrows(searched.parents)
    effects, signed = searched.judge.effects(found, heads, tails)
    arrows = list(zip(tails.tolist(), heads.tolist()))
    return dict(zip(arrows, effects.tolist())), set(compress(arrows, signed))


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
