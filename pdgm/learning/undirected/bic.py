"""The independence graph by BIC: the better of a directed and an undirected model.

The moral graph of the best DAG finds the pairs that only share a child, which tests given the rest
miss. But a DAG can follow a chordless cycle only by adding chords. So the moral graph is also
thinned to the edges that are needed given the rest, and BIC decides between the two models.
"""

import math

from pdgm.errors import LimitError, listing
from pdgm.graphs import Evidence, Graph
from pdgm.learning.dag import best_parents
from pdgm.learning.undirected.categories import better_graph
from pdgm.learning.undirected.numeric import Regressions
from pdgm.learning.undirected.structure import (
    Effects,
    Judge,
    Links,
    by_sign,
    copied,
    edges_of,
    labelled,
    moral,
)
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source

MAX_COLUMNS, MAX_MIXED = 10_000, 2_000  # numeric columns: alone, and beside categorical ones


def bic_graph(source: Source, selection: Selection, *, penalty: float | None) -> Graph:
    """Search with `penalty` log n as the price of a parameter; by default, as `learn_dag` does."""
    _check_size(selection)
    judge = Judge(source, selection)
    searched = copied(best_parents(source, selection, penalty))
    parents = judge.confirmed(searched)
    undirected, effects, strengths = False, Effects(), Effects()
    if selection.categorical and any(parents.values()):
        undirected, graph = better_graph(judge, parents, (penalty or 1) * math.log(source.n))
        effects, strengths = by_sign(judge.effects(graph))
    elif any(parents.values()):
        undirected, effects = _gaussian(judge, selection.numeric, parents, penalty)
    model = "an undirected model" if undirected else "the moral graph of a DAG"
    priced = f" with penalty {penalty:g}" if penalty else ""
    evidence = Evidence(
        "bic",
        f"Search for Markov blankets by BIC{priced}, which chose {model}",
        source.n,
        (*selection.notes, *judge.notes, *_dropped(source, searched, parents, effects | strengths)),
        effects=labelled(source, effects),
        strengths=labelled(source, strengths),
        details={"model": "undirected" if undirected else "directed"},
    )
    nodes = [source.labels[j] for j in selection.columns]
    return Graph([*evidence.effects, *evidence.strengths], nodes, evidence=evidence)


def _check_size(selection: Selection) -> None:
    if len(selection.numeric) > (MAX_MIXED if selection.categorical else MAX_COLUMNS):
        raise LimitError(
            f"The search takes {MAX_COLUMNS:,} numeric columns, or {MAX_MIXED:,} beside "
            f"categorical ones, and this has {len(selection.numeric):,}. Pick fewer with columns=, "
            "or use method='blankets'."
        )


def _dropped(source: Source, searched: Links, kept: Links, edges: Effects) -> list[str]:
    """Name the links that the retest removed: their correlation may be plain to see."""
    lost = {(min(a, b), max(a, b)) for b, own in searched.items() for a in own - kept[b]}
    names = [f"{source.labels[a]} - {source.labels[b]}" for a, b in sorted(lost - edges.keys())]
    why = "a few extreme rows, a curve or chance may explain them"
    return [f"Found by the search but not by a robust test: {listing(names)}; {why}."] * bool(names)


def _gaussian(
    judge: Judge, columns: tuple[int, ...], parents: Links, penalty: float | None
) -> tuple[bool, Effects]:
    """Say whether the undirected model wins, and give the winner's partial correlations."""
    price = (penalty or 1) * math.log(judge.source.n)
    place, fits = {j: k for k, j in enumerate(columns)}, Regressions(judge, columns, price)
    parents = {place[j]: {place[a] for a in parents[j]} for j in columns}
    dag = fits.directed(parents)
    prior = 0 if penalty else 2 * math.log(len(columns))  # as in the search
    best = fits.undirected(moral(parents), price + prior, dag)
    effects = {(columns[a], columns[b]): best.partials[a, b] for a, b in edges_of(best.graph)}
    return best is not dag, effects
