"""Take a graph in any spelling, wherever one is asked for."""

from collections.abc import Hashable, Iterable
from typing import Any

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs.directed import DAG, PDAG
from pdgm.graphs.parsing import Parts
from pdgm.graphs.reading import read
from pdgm.graphs.undirected import Graph


def as_dag(spec: Any, labels: Iterable[Hashable] = ()) -> DAG:
    """Read a DAG; of a PDAG, take one member. Names in text are matched to `labels`.

    >>> as_dag("0 -> 1", labels=[0, 1]).edges
    ((0, 1),)
    """
    return spec if isinstance(spec, DAG) else DAG(as_directed(spec, labels))


def as_directed(spec: Any, labels: Iterable[Hashable] = ()) -> DAG | PDAG:
    """Read a DAG, but keep a PDAG, or text with undirected edges, as a PDAG.

    >>> type(as_directed("a -> b; c - a")).__name__
    'PDAG'
    """
    if isinstance(spec, DAG | PDAG):
        return spec
    parts = _read(spec, labels, directed=True)
    return PDAG(parts) if parts.undirected and isinstance(spec, str) else DAG(parts)


def as_graph(spec: Any, labels: Iterable[Hashable] = ()) -> Graph:
    """Read an undirected graph. Arrows are an error that points to `moralize()`.

    >>> as_graph([("a", "b")]).edges
    (('a', 'b'),)
    """
    return spec if isinstance(spec, Graph) else Graph(_read(spec, labels, directed=False))


def as_any_graph(spec: Any, labels: Iterable[Hashable] = ()) -> Graph | DAG | PDAG:
    """Read a graph of whichever type it is written as. Plain pairs are arrows.

    >>> [type(as_any_graph(spec)).__name__ for spec in ("a - b", "a -> b", [("a", "b")])]
    ['Graph', 'DAG', 'DAG']
    """
    if isinstance(spec, Graph | DAG | PDAG):
        return spec
    parts = _read(spec, labels, directed=True)
    return DAG(parts) if not parts.undirected else PDAG(parts) if parts.directed else Graph(parts)


def comparable(graph: Any, other: Any) -> tuple[Any, Any, tuple[str, ...]]:
    """Bring two graphs to one type, and say how."""
    parts = _read(other, graph.nodes, directed=not isinstance(graph, Graph))
    other = as_any_graph(other if isinstance(other, Graph | DAG | PDAG) else parts)
    if graph.nodes and other.nodes and not any(v in graph for v in other.nodes):
        raise PdgmValueError(
            f"The graphs share no node: one has {listing(graph.nodes, 3)}, and the other "
            f"{listing(other.nodes, 3)}. Give them the same labels."
        )
    if type(graph) is type(other):
        return graph, other, ()
    if isinstance(graph, Graph) or isinstance(other, Graph):
        graph, other = (g if isinstance(g, Graph) else g.moralize() for g in (graph, other))
        return graph, other, ("The directed graph stands for its moral graph.",)
    graph, other = (g.cpdag() if isinstance(g, DAG) else g for g in (graph, other))
    return graph, other, ("The DAG stands for its class, cpdag().",)


def _read(spec: Any, labels: Iterable[Hashable], directed: bool) -> Parts:
    parts = read(spec, directed)
    if not isinstance(spec, str):
        return parts
    spelled: dict[Hashable, Hashable] = {}
    for label in labels:
        if isinstance(label, str) or str(label) not in spelled:
            spelled[str(label)] = label
    nodes, latent = ([spelled.get(v, v) for v in names] for names in (parts.nodes, parts.latent))
    arrows, lines = (
        [(spelled.get(a, a), spelled.get(b, b)) for a, b in edges]
        for edges in (parts.directed, parts.undirected)
    )
    return Parts(nodes, arrows, lines, latent)
