"""The independence graph by search: the better of a directed and an undirected model.

The moral graph of the best DAG finds the pairs that only share a child, which tests given the rest
miss. But a DAG can follow a chordless cycle only by adding chords. So the moral graph is also
thinned to the edges that are needed given the rest, and BIC decides between the two models.
"""

import math
from collections.abc import Set
from itertools import combinations
from typing import Any

import numpy as np

from pdgm.graphs import Graph
from pdgm.graphs.separation import moral, reach
from pdgm.independence.outcome import Outcome
from pdgm.learning.dag import checked
from pdgm.learning.dag.knowledge import Knowledge
from pdgm.learning.dag.sample import Parents
from pdgm.learning.retest import FALSE_DISCOVERIES, Judge, discoveries
from pdgm.learning.undirected.pairs import Blankets, Pair, Pairs, Screen, report
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.stats.gram import Gram
from pdgm.stats.tails import chi2_logsf
from pdgm.undirected.completion import NoFit, complete

WEAK = 0.15  # the share of chance arrows among the weak ones that join the search's
WEAK_ROUNDS = 6  # weak arrows that one node may gain
TINY = 5  # columns, whose few pairs can afford the plain rule of Benjamini and Hochberg
FAINT = 50  # a deviance, below which an arrow might as well have been missed
HUB = 3  # parents, from which a node is thought likely to have more
SHARED = "shared child"
DIRECTION = 2 * math.log(2)  # a DAG pays a bit for each arrow's direction, as it was free to pick
RIDGE = 1e-4  # lets a fit converge on fewer rows than columns


def searched_blankets(source: Source, selection: Selection) -> tuple[Judge, Blankets]:
    found = checked.search(source, selection, Knowledge(source))
    return found.judge, _moral(_confirmed(found.judge, found.parents))


def searched_graph(source: Source, selection: Selection, *, penalty: float | None) -> Graph:
    """Search with `penalty` log n as the price of a parameter; by default, as `learn_dag` does."""
    found = checked.search(source, selection, Knowledge(source), penalty=penalty)
    judge, parents = found.judge, found.parents
    parents = _confirmed(judge, parents) if judge.is_textbook and penalty is None else parents
    on_tables = found.score.sample.gram is None
    if penalty is None and not on_tables:
        parents = _turned(judge.gram, parents)
        rounds = WEAK_ROUNDS if judge.is_textbook else 1  # a misfit makes weak arrows without end
        parents = checked.extended(judge, parents, None, _weak_levels(judge, parents), rounds)
        parents = _turned(judge.gram, parents)
    married = _moral(parents)
    thinned = _thinned(found, married)
    undirected = (
        thinned != married
        and _is_better(found, thinned, parents)
        and not _tables_object(judge, thinned, married)
    )
    pairs = Pairs(judge, thinned if undirected else married)
    screen = pairs.screen()
    edges = _discovered(pairs, screen) if undirected else _implied(pairs, parents)
    effects = {}
    for a, b in edges:
        both = pairs.blankets[a] | pairs.blankets[b]
        fits = 10 * judge.gram.sizes[[*both]].sum() <= source.n
        test = judge.linear(a, b, both if fits else pairs.given(a, b))
        own = pairs.retested[pairs.place(a, b)]
        if own.method != SHARED and not test.log_pvalue < math.log(FALSE_DISCOVERIES):
            test = own  # so many columns can drown an edge
        effects[a, b] = test.effect, test.signed
    model = "an undirected model" if undirected else "the moral graph of a DAG"
    priced = f" with penalty {penalty:g}" if penalty else ""
    text, references = checked.described(found)
    return report(
        selection, pairs, screen, effects,
        method="bic",
        description=f"Search for Markov blankets by BIC{priced}, which chose {model}",
        details={"model": "undirected" if undirected else "directed"},
        methods=f"{text} BIC then chose {model}, between the DAG's moral graph and that graph "
        "without the edges that were not needed given their neighbours.",
        references=references,
    )  # fmt: skip


def _confirmed(judge: Judge, parents: Parents) -> Parents:
    """Keep the arrows that stand out among all pairs: on few rows the score's may not."""
    claims = checked.arrows_of(parents)
    kept = {
        claim[:2] for claim, ok in zip(claims, judge.confirmed(claims, FALSE_DISCOVERIES)) if ok
    }
    return [[a for a in own if (a, child) in kept] for child, own in enumerate(parents)]


def _weak_levels(judge: Judge, parents: Parents) -> np.ndarray:
    """Give each node the p-value under which further parents far outnumber what chance gives.

    A node that has many faint parents is the likelier to have one more, so it has more weight.
    """
    if len(parents) <= TINY:
        return np.full(len(parents), FALSE_DISCOVERIES * (sum(map(len, parents)) + 1) / judge.pairs)
    found = [judge.gram.relations(child, own) for child, own in enumerate(parents)]
    weights = np.array(
        [(f.deviance[[*own]] < FAINT).sum() + 1 / 3 for f, own in zip(found, parents)]
    )
    weights, firm = weights / weights.mean(), sum(map(len, parents))
    lax, weak = min(2 * WEAK * (firm + 1) / judge.pairs, FALSE_DISCOVERIES), dict[Pair, float]()
    children = checked.children_of(parents)
    for child, (own, weight) in enumerate(zip(parents, weights)):
        clear = found[child].clearer_than(math.log(lax * weight))
        below = reach(children, [child]) if clear else ()
        for a in clear.keys() - {*own, *below}:
            pair = min(a, child), max(a, child)
            weak[pair] = min(weak.get(pair, 1), math.exp(clear[a]) / weight)
    pvalues = np.array([*weak.values()])
    level = pvalues[discoveries(pvalues, WEAK, judge.pairs, firm)].max(initial=1e-300)
    return 1.001 * level * weights


def _turned(gram: Gram, parents: Parents) -> Parents:
    """Turn arrows into a node that has many parents, where the data hardly object.

    A weak arrow says little about its direction, which decides whether it joins other parents.
    """
    turned = [set(own) for own in parents]
    for child, own in enumerate(turned):
        for hub in [v for v in sorted(own) if len(turned[v]) >= max(len(own), HUB)]:
            now, then = (gram.relation(hub, child, sorted(z)).deviance for z in (own, turned[hub]))
            odds = ((len(turned[hub]) + 1) / len(own)) ** 2
            if (
                now < FAINT
                and now - then < 2 * math.log(odds)
                and hub not in reach(turned, own - {hub})
            ):
                own.remove(hub)
                turned[hub].add(child)
    return [sorted(own) for own in turned]


def _moral(parents: Parents) -> Blankets:
    return list(moral(parents, range(len(parents))).values())


def _edges(graph: Blankets) -> list[Pair]:
    return [(a, b) for a, near in enumerate(graph) for b in sorted(near) if a < b]


def _implied(pairs: Pairs, parents: Parents) -> list[Pair]:
    """Give the moral graph's edges, and record their tests.

    An arrow has its own, given the child's other parents. Two parents are joined if both their
    arrows hold, so they have the weaker arrow's.
    """
    arrows = checked.arrows_of(parents)
    tests = {claim[:2]: test for claim, test in zip(arrows, pairs.judge.retest(arrows))}
    found: dict[Pair, Outcome] = {}
    for child, own in enumerate(parents):
        for a, b in combinations(sorted(own), 2):
            weaker = max(tests[a, child], tests[b, child], key=lambda test: test.log_pvalue)
            if (a, b) not in found or weaker.log_pvalue < found[a, b].log_pvalue:
                found[a, b] = weaker._replace(method=SHARED)
    found |= {(min(arrow), max(arrow)): test for arrow, test in tests.items()}
    pairs.retested.update((pairs.place(*edge), test) for edge, test in found.items())
    return sorted(found)


def _discovered(pairs: Pairs, screen: Screen) -> list[Pair]:
    """Give the thinned graph's edges and the weak ones beside them, as far as retests agree.

    Each node may gain its clearest other pair, where such pairs far outnumber what chance gives.
    """
    judge, screened = pairs.judge, screen.tests()
    chosen, served = [pairs.place(*edge) for edge in _edges(pairs.blankets)], set[int]()
    pvalues = np.nan_to_num(screened.pvalue, nan=1)
    pvalues[chosen] = 1
    weak = np.flatnonzero(discoveries(pvalues, WEAK, judge.pairs, len(chosen)))
    for place in weak[np.argsort(screened.log_pvalue[weak].round(6), kind="stable")].tolist():
        if served.isdisjoint(ends := pairs.claim(place)[:2]):
            chosen.append(place)
            served.update(ends)
    claims = [pairs.claim(place) for place in chosen]
    pairs.retested.update(zip(chosen, judge.retest(claims)))
    return sorted(claim[:2] for claim, ok in zip(claims, judge.confirmed(claims, WEAK)) if ok)


def _price(found: checked.Searched, terms: Any) -> Any:
    """Give the score's price for an edge of so many terms, and BIC's for one term at least."""
    return np.maximum(found.score.price_of_term * terms, math.log(found.score.sample.n))


def _thinned(found: checked.Searched, graph: Blankets) -> Blankets:
    """Drop the edges that are not worth their price given the neighbours, the weakest first."""
    gram, graph = found.judge.gram, [set(near) for near in graph]
    worth: dict[Pair, float] = {}

    def weigh(v: int, near: Set[int]) -> None:
        if near:
            own = gram.only([v, *near]).relations(0, range(1, len(near) + 1))
            gain = own.deviance - _price(found, own.p * own.q)
            worth.update(((v, u), round(net, 6)) for u, net in zip(near, gain[1:].tolist()))

    for v, near in enumerate(graph):
        weigh(v, near)
    while weak := sorted(
        (net, a, b) for a, b in _edges(graph) if (net := worth[a, b] + worth[b, a]) < 0
    ):
        touched: set[int] = set()  # an edge whose ends lose a neighbour is weighed anew
        for _, a, b in weak:
            if touched.isdisjoint((a, b)):
                graph[a].remove(b)
                graph[b].remove(a)
                touched |= {a, b}
        for v in touched:
            weigh(v, graph[v])
    return graph


def _tables_object(judge: Judge, thinned: Blankets, married: Blankets) -> bool:
    """Say whether the dropped edges' tests are significant together, by Fisher's method.

    Labels may act on each other only in combination, which their indicators do not show.
    """
    pairs = Pairs(judge, married)
    labels = {v for v, j in enumerate(judge.columns) if j in judge.nominal}
    dropped = [
        (a, b) for a, b in _edges(pairs.blankets) if b not in thinned[a] and {a, b} <= labels
    ]
    tests = judge.retest([(a, b, pairs.given(a, b)) for a, b in dropped])
    logs = [test.log_pvalue for test in tests if test.informative]
    return bool(logs) and chi2_logsf(-2 * sum(logs), 2 * len(logs)) < math.log(checked.CLEAR)


def _is_better(found: checked.Searched, graph: Blankets, parents: Parents) -> bool:
    """Say whether an undirected graph has a lower BIC than a DAG, with the features as normal."""
    gram, n = found.judge.gram, found.score.sample.n
    arrows, edges = [claim[:2] for claim in checked.arrows_of(parents)], _edges(graph)
    spared = sum(_price(found, gram.sizes[a] * gram.sizes[b]) for a, b in arrows)
    spared -= sum(_price(found, gram.sizes[a] * gram.sizes[b]) for a, b in edges)
    ceiling = sum(
        gram.log_det([*own, v]) - gram.log_det(own) for v, own in enumerate(parents) if own
    )
    ceiling += (spared + DIRECTION * len(arrows)) / n
    around = [
        [f for f in gram.features([v, *near]).tolist() if f != own]
        for v, near in enumerate(graph)
        for own in gram.features([v]).tolist()
    ]
    corr = (1 - RIDGE) * gram.corr + RIDGE * np.eye(len(around)) if n <= len(around) else gram.corr
    try:
        return bool(np.linalg.slogdet(complete(corr, around, 1e-3, ceiling))[1] < ceiling)
    except NoFit:
        return False
