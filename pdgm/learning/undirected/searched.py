"""The independence graph by search: the better of a directed and an undirected model.

The moral graph of the best DAG finds the pairs that only share a child, which tests given the rest
miss. But a DAG can follow a chordless cycle only by adding chords. So the moral graph is also
thinned to the edges that are needed given the rest, and BIC decides between the two models.
"""

import math
import os
from collections.abc import Set
from itertools import combinations

import numpy as np

from pdgm.graphs import Graph
from pdgm.graphs.separation import moral
from pdgm.independence.outcome import Outcome
from pdgm.learning.dag import checked
from pdgm.learning.dag.knowledge import Knowledge
from pdgm.learning.dag.sample import Parents
from pdgm.learning.retest import FALSE_DISCOVERIES, Judge, discoveries
from pdgm.learning.undirected.pairs import Blankets, Pair, Pairs, Screen, report
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source
from pdgm.undirected.completion import NoFit, complete

WEAK = float(
    os.environ.get("WEAK", 0.15)
)  # the share of chance arrows allowed among the weak ones that join the search's
DIRECTION = 2 * math.log(2)  # a DAG pays a bit for each arrow's direction, as it was free to pick
RIDGE = 1e-4  # lets a fit converge on fewer rows than columns


def searched_blankets(source: Source, selection: Selection) -> tuple[Judge, Blankets]:
    found = checked.search(source, selection, Knowledge(source))
    return found.judge, _moral(found.parents)


def searched_graph(source: Source, selection: Selection, *, penalty: float | None) -> Graph:
    """Search with `penalty` log n as the price of a parameter; by default, as `learn_dag` does."""
    found = checked.search(source, selection, Knowledge(source), penalty=penalty)
    judge, parents = found.judge, found.parents
    if penalty is None:
        parents = checked.extended(judge, parents, None, _weak_level(judge, parents))
    thinned = _thinned(found, _moral(parents))
    undirected = _is_better(found, thinned, parents)
    pairs = Pairs(judge, thinned if undirected else _moral(parents))
    screen = pairs.screen()
    edges = _discovered(pairs, screen) if undirected else _implied(pairs, parents)
    effects = {}
    for a, b in edges:
        both = pairs.blankets[a] | pairs.blankets[b]
        fits = 10 * judge.gram.sizes[[*both]].sum() <= source.n
        test = judge.linear(a, b, both if fits else pairs.given(a, b))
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


def _weak_level(judge: Judge, parents: Parents) -> float:
    """Give the p-value under which the pairs without an arrow far outnumber what chance gives."""
    firm, pvalues = sum(map(len, parents)), []
    lax = math.log(min(WEAK * (firm + 1) / judge.pairs, FALSE_DISCOVERIES))
    order = checked.order_of(parents)
    place = np.argsort(order)
    for child, own in enumerate(parents):
        found = judge.gram.relations(child, own).clearer_than(lax)
        pvalues += [math.exp(found[a]) for a in found if a not in own and place[a] < place[child]]
    weak = np.array(pvalues)
    return 1.001 * weak[discoveries(weak, WEAK, judge.pairs, firm)].max(initial=1e-300)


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
                found[a, b] = weaker._replace(method="shared child")
    found |= {(min(arrow), max(arrow)): test for arrow, test in tests.items()}
    pairs.retested.update((pairs.place(*edge), test) for edge, test in found.items())
    return sorted(found)


def _discovered(pairs: Pairs, screen: Screen) -> list[Pair]:
    """Give the pairs that stand out given the thinned graph's blankets, once they are retested.

    The candidates are the graph's edges, and each node's clearest other pair.
    """
    level, count, screened = float(os.environ.get("WEAK2", 0.05)), pairs.judge.pairs, screen.tests()
    clear = np.flatnonzero(discoveries(np.nan_to_num(screened.pvalue, nan=1), level, count))
    chosen, served = [], set()
    for place in clear[np.argsort(screened.log_pvalue[clear].round(6), kind="stable")].tolist():
        a, b, _ = pairs.claim(place)
        if b in pairs.blankets[a] or served.isdisjoint((a, b)):
            chosen.append(place)
            served |= {a, b} if b not in pairs.blankets[a] else set()
    places = np.sort(np.array(chosen, int))
    tests = pairs.judge.retest([pairs.claim(place) for place in places])
    pairs.retested.update(zip(places.tolist(), tests))
    found = discoveries(np.exp([t.log_pvalue if t.informative else 0 for t in tests]), level, count)
    return [pairs.claim(place)[:2] for place in places[found]]


def _thinned(found: checked.Searched, graph: Blankets) -> Blankets:
    """Drop the edges that are not worth their price given the neighbours, the weakest first."""
    gram, score, graph = found.judge.gram, found.score, [set(near) for near in graph]
    worth: dict[Pair, float] = {}

    def weigh(v: int, near: Set[int]) -> None:
        if near:
            own = gram.only([v, *near]).relations(0, range(1, len(near) + 1))
            gain = -own.n * own.log_wilks - score.price_of_term * own.p * own.q - score.prior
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


def _is_better(found: checked.Searched, graph: Blankets, parents: Parents) -> bool:
    """Say whether an undirected graph has a lower BIC than a DAG, with the features as normal."""
    gram, n = found.judge.gram, found.score.sample.n
    arrows, edges = [claim[:2] for claim in checked.arrows_of(parents)], _edges(graph)
    if not arrows or graph == _moral(parents):
        return False
    spared = sum(gram.sizes[a] * gram.sizes[b] for a, b in arrows)
    spared -= sum(gram.sizes[a] * gram.sizes[b] for a, b in edges)
    ceiling = sum(
        gram.log_det([*own, v]) - gram.log_det(own) for v, own in enumerate(parents) if own
    )
    ceiling += (math.log(n) * spared + DIRECTION * len(arrows)) / n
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
