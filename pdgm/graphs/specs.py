"""Take a graph in any spelling, wherever one is asked for."""

from collections.abc import Hashable, Iterable
from typing import Any

from pdgm.graphs.directed import DAG, PDAG
from pdgm.graphs.pag import PAG
from pdgm.graphs.reading import read_among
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
    parts = read_among(spec, labels, directed=True)
    return PDAG(parts) if parts.undirected and isinstance(spec, str) else DAG(parts)


def as_graph(spec: Any, labels: Iterable[Hashable] = ()) -> Graph:
    """Read an undirected graph. Arrows are an error that points to `moralize()`.

    >>> as_graph([("a", "b")]).edges
    (('a', 'b'),)
    """
    return spec if isinstance(spec, Graph) else Graph(read_among(spec, labels, directed=False))


def as_any_graph(spec: Any, labels: Iterable[Hashable] = ()) -> Graph | DAG | PDAG | PAG:
    """Read a graph of whichever type it is written as. Plain pairs are arrows.

    >>> [type(as_any_graph(spec)).__name__ for spec in ("a - b", "a -> b", [("a", "b")])]
    ['Graph', 'DAG', 'DAG']
    """
    if isinstance(spec, Graph | DAG | PDAG | PAG):
        return spec
    parts = read_among(spec, labels, directed=True)
    if parts.ancestral:
        return PAG(parts)
    return DAG(parts) if not parts.undirected else PDAG(parts) if parts.directed else Graph(parts)
