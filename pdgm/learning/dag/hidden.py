"""A PAG, by a generous score search and then tests (after Ramsey, Andrews and Spirtes 2025).

A DAG that fits data with hidden causes has every edge of the PAG, and more: where x -> c <-> y,
it must join x and y as well. Such an edge lies in a triangle, and goes once a set is found that
separates its ends. The rules of FCI then mark the edges that are left.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdgm.graphs import PAG, PDAG
from pdgm.graphs.fci import HEAD, TAIL, Marks
from pdgm.graphs.orientation import Pattern
from pdgm.graphs.parts import Parts
from pdgm.learning.dag.account import account
from pdgm.learning.dag.checked import Searched, arrows_of
from pdgm.learning.dag.found import CAUSAL, Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.triples import Triples

GENEROUS = 0.75  # of the prior's price for an edge: tests can remove one, but cannot add one
LEVEL = 0.01  # the p-value under which two columns are dependent
# Some set makes any weak edge pass that level by chance. So a set must also take away nearly all
# the evidence that the DAG had for the edge, and leave at most this share of its log p-value.
LEFT = 0.1
DOUBT = "The marks rest on tests, which real tables can mislead. State what you know in tiers=."
OGARRIO = (
    "Ogarrio, J. M., Spirtes, P. and Ramsey, J. (2016). A hybrid causal search algorithm for "
    "latent variable models. Proceedings of Machine Learning Research 52, 368-379."
)
ZHANG = (
    "Zhang, J. (2008). On the completeness of orientation rules for causal discovery in the "
    "presence of latent confounders and selection bias. Artificial Intelligence 172, 1873-1896."
)


def with_hidden_causes(searched: Searched, knowledge: Knowledge, explain: bool = True) -> Found:
    """Turn a search's DAG into a PAG. `details["marks"]` holds it until `as_pag` takes it out."""
    rules = knowledge.rules(searched.score.sample.columns)
    searched = _generous(searched, rules)
    marks = _marked(searched, rules)
    parts: Any = marks.parts(range(len(marks.at)))
    found = account(searched, Knowledge(knowledge.source), explain)
    labels = [knowledge.source.labels[j] for j in found.columns]
    effects = {(a, b): size for (a, b), size in found.effects.items() if b in marks.at[a]}
    return replace(
        found,
        directed=parts.directed,
        undirected=parts.edges[len(parts.directed) :],
        description=f"{found.description}, then tests and the rules of FCI",
        details={**found.details, "marks": marks.parts(labels)},
        effects=effects,
        signed=[edge for edge in found.signed if edge in effects],
        notes=[note for note in found.notes if "reversed" not in note],
        methods=(
            f"{found.methods} To allow for hidden causes, we removed each edge of a triangle whose "
            f"ends were independent (p > {LEVEL}, or more for a weak edge) given a set near "
            "their parents, and marked the rest by the rules of FCI, "
            "from those triples in which the middle node clearly "
            "changed the dependence of the other two."
        ),
        references=[*found.references, OGARRIO, ZHANG],
    )


def as_pag(graph: PDAG) -> PAG:
    """Give a reported graph its marks."""
    assert graph.evidence is not None
    evidence, details = graph.evidence, dict(graph.evidence.details)
    parts: Any = details.pop("marks")
    place = {v: k for k, v in enumerate(graph.nodes)}
    for edges in parts.directed, parts.partial:
        edges.sort(key=lambda edge: (place[edge[0]], place[edge[1]]))
    notes = tuple(DOUBT if note == CAUSAL else note for note in evidence.notes)
    table = partial(_table, evidence.table, parts)
    evidence = replace(evidence, details=details, notes=notes, table=table)
    return PAG(replace(parts, nodes=list(graph.nodes)), evidence=evidence)


def _table(build: Any, parts: Parts) -> pd.DataFrame:
    table, turned = build(), {"->": "<-", "o->": "<-o"}
    signs = {(a, b): link for a, link, b in parts.links()}
    signs |= {(b, a): turned.get(link, link) for (a, b), link in signs.items()}
    return table.assign(arrow=[signs.get(pair, "") for pair in zip(table.x, table.y)])


def _generous(found: Searched, rules: Rules) -> Searched:
    if not found.plan.prior:  # the user has set the price
        return found
    plan = found.plan._replace(prior=GENEROUS * found.plan.prior)
    score = plan.score(found.score.sample)
    parents = plan.briefer(5).run(score, rules.tolled(found.toll), found.parents)
    if found.checked:  # and so the score may be misled by a misfit
        old = found.parents
        new = [
            (a, b, own) for a, b, own in arrows_of(parents) if a not in old[b] and b not in old[a]
        ]
        tests = found.judge.retest(new)
        weak = {claim[:2] for claim, test in zip(new, tests) if test.log_pvalue > math.log(LEVEL)}
        parents = [[a for a in own if (a, b) not in weak] for b, own in enumerate(parents)]
    return found._replace(plan=plan, score=score, parents=parents)


def _marked(found: Searched, rules: Rules) -> Marks:
    triples = Triples(found.score, found.parents)
    dag = Pattern(len(found.parents), [claim[:2] for claim in arrows_of(found.parents)])
    separators = _separators(found, triples, dag, rules)
    edges = [edge for edge in dag.directed() if frozenset(edge) not in separators]
    marks = Marks(len(found.parents), edges)
    for a, b in edges + [edge[::-1] for edge in edges]:
        if rules.directs(a, b):
            marks.at[a][b] = HEAD
        if rules.toll[b, a] == -np.inf:
            marks.at[b][a] = TAIL

    def separates(a: int, b: int, c: int) -> bool | None:
        if (given := separators.get(frozenset((a, c)))) is None:
            given, inside = triples.separator(a, c), b in triples.above[a] or b in triples.above[c]
        else:
            inside = b in given
        other = given - {b} if inside else given | {b}
        return inside if triples.tells(a, c, given, other) else None

    marks.orient(separates)
    return marks


def _separators(
    found: Searched, triples: Triples, dag: Pattern, rules: Rules
) -> dict[frozenset[int], set[int]]:
    """Try the parents of either end and of both, each with one common neighbour more or less."""
    claims = []
    for a, b in dag.directed():
        if (common := dag.adjacent[a] & dag.adjacent[b]) and rules.toll[b, a] > -np.inf:
            bases = dag.parents[b] - {a}, dag.parents[a], (dag.parents[a] | dag.parents[b]) - {a}
            sets = [
                base ^ change
                for base in bases
                for change in (set(), *({v} for v in sorted(common)))
            ]
            best = max(sets, key=partial(triples.log_pvalue, a, b))
            least = max(math.log(LEVEL), LEFT * triples.log_pvalue(a, b, bases[0]))
            if triples.log_pvalue(a, b, best) > least:
                claims.append((a, b, best))
    if found.checked:
        tests = found.judge.retest(claims)
        claims = [claim for claim, test in zip(claims, tests) if test.log_pvalue > math.log(LEVEL)]
    return {frozenset((a, b)): given for a, b, given in claims}
