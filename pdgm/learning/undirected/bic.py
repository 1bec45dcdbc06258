"""The independence graph by BIC: the better of a directed and an undirected model.

The moral graph of the best DAG finds the pairs that only share a child, which tests given the rest
miss. But a DAG can follow a chordless cycle only by adding chords. So the moral graph is also
thinned to the edges that are needed given the rest, and BIC decides between the two models.
"""

import math

import numpy as np

from pdgm.data.selection import Selection
from pdgm.data.source import Source
from pdgm.graphs import Evidence, Graph
from pdgm.learning.dag import best_parents
from pdgm.learning.undirected.numeric import Regressions
from pdgm.learning.undirected.structure import Judge, Links, Pair, copied, edges_of, moral

Effects = dict[Pair, float]


def bic_graph(source: Source, selection: Selection, *, penalty: float | None) -> Graph:
    """Search with `penalty` log n as the price of a parameter; by default, as `learn_dag` does."""
    judge = Judge(source, selection)
    parents = judge.confirmed(copied(best_parents(source, selection, penalty)))
    undirected, effects, strengths = False, Effects(), Effects()
    if selection.categorical:
        undirected, effects, strengths = _any_kinds(judge, parents, penalty)
    elif any(parents.values()):
        undirected, effects = _gaussian(judge, selection.numeric, parents, penalty)
    labelled = [
        {(source.labels[a], source.labels[b]): float(value) for (a, b), value in part.items()}
        for part in (effects, strengths)
    ]
    model = "an undirected model" if undirected else "the moral graph of a DAG"
    evidence = Evidence(
        "bic",
        f"Search by BIC{f' with penalty {penalty:g}' if penalty else ''}, which chose {model}",
        source.n,
        (*selection.notes, *judge.notes),
        effects=labelled[0],
        strengths=labelled[1],
        details={"model": "undirected" if undirected else "directed"},
    )
    nodes = [source.labels[j] for j in selection.columns]
    return Graph([*labelled[0], *labelled[1]], nodes, evidence=evidence)


def _gaussian(
    judge: Judge, columns: tuple[int, ...], parents: Links, penalty: float | None
) -> tuple[bool, Effects]:
    """Fit both models. Say if the undirected one wins, and give the winner's partial correlations."""
    place, fits = {j: k for k, j in enumerate(columns)}, Regressions(judge, columns)
    parents = {place[j]: {place[a] for a in parents[j]} for j in columns}
    price = (penalty or 1) * math.log(fits.n)
    best = dag = fits.directed(parents)
    field = fits.undirected(moral(parents), price + (0 if penalty else 2 * math.log(len(columns))))
    # The DAG also pays one bit for each arc's direction, which it was free to choose.
    cost = dag.deviance + (price + 2 * math.log(2)) * dag.parameters
    if field and field.deviance + price * field.parameters < cost:
        best = field
    effects = {(columns[a], columns[b]): best.partials[a, b] for a, b in edges_of(best.graph)}
    return best is field, effects


def _any_kinds(
    judge: Judge, parents: Links, penalty: float | None
) -> tuple[bool, Effects, Effects]:
    """Compare the models by the tests of the edges that differ, as no likelihood is at hand."""
    price, graph = (penalty or 1) * math.log(judge.excerpt.n), moral(parents)
    thinned, lost = _thinned(judge, graph, price)
    spared = _dag_terms(judge, parents) - _graph_terms(judge, thinned)
    # Each parameter that is spared was also fitting one unit of deviance by chance.
    undirected = lost + spared < price * spared
    graph = thinned if undirected else graph
    edges = edges_of(graph)
    tests = judge.effects(graph, edges)
    effects, strengths = (
        {
            edge: effect
            for edge, effect, signed in zip(edges, tests.effect, tests.signed)
            if signed == kind
        }
        for kind in (True, False)
    )
    return undirected, effects, strengths


def _thinned(judge: Judge, graph: Links, price: float) -> tuple[Links, float]:
    """Drop edges that are not worth the price of a parameter, weakest first.

    Also estimates the deviance that this loses, beyond what chance would.
    """
    from scipy.special import chdtrc, chdtri

    graph, lost = copied(graph), 0.0
    threshold, doubtful = chdtrc(1, price), edges_of(graph)
    while doubtful:
        tests = judge.test(((a, b, judge.separator(graph, a, b)) for a, b in doubtful), False)
        weak = np.flatnonzero(tests.informative & (tests.pvalue > threshold))
        touched: set[int] = set()  # an edge whose ends lose a neighbour is tested anew
        for k in weak[np.argsort(-tests.pvalue[weak], kind="stable")]:
            a, b = doubtful[k]
            if touched.isdisjoint((a, b)):
                graph[a].remove(b)
                graph[b].remove(a)
                touched |= {a, b}
                dof = judge.width(a) * judge.width(b) * judge.terms(judge.separator(graph, a, b))
                dof = min(dof, tests.dof[k])
                lost += chdtri(dof, tests.pvalue[k]) - dof
        doubtful = [doubtful[k] for k in weak if doubtful[k][1] in graph[doubtful[k][0]]]
    return graph, lost


def _dag_terms(judge: Judge, parents: Links) -> int:
    return sum(judge.width(child) * (judge.terms(own) - 1) for child, own in parents.items())


def _graph_terms(judge: Judge, graph: Links) -> int:
    """Count the interactions: one for each complete set with at most two numeric nodes."""

    def extensions(candidates: set[int], numeric: int) -> int:
        later = ((j, {k for k in candidates & graph[j] if k > j}) for j in candidates)
        return sum(
            judge.width(j) * (1 + extensions(rest, count))
            for j, rest in later
            if (count := numeric + (j not in judge.nominal)) <= 2
        )

    return extensions(set(graph), 0) - sum(map(judge.width, graph))
