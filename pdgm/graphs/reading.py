"""Graphs given as objects: pairs, mappings, frames, and other graphs."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError
from pdgm.graphs.parsing import parse
from pdgm.graphs.parts import Pair, Parts
from pdgm.labels import as_labels


def read(spec: Any, directed: bool) -> Parts:
    """Take any spelling of a graph apart. Plain pairs are arrows if `directed`."""
    if isinstance(spec, Parts):
        return spec
    if isinstance(spec, str):
        return parse(spec)
    if hasattr(spec, "_pattern"):  # one of pdgm's graphs
        return spec._written()
    if isinstance(spec, pd.DataFrame):
        if spec.shape[1] != 2 or set(spec.index) == set(spec.columns):
            raise PdgmValueError(
                "A DataFrame of edges has two columns, from and to, and a row for each edge. "
                "For an adjacency matrix, use from_adjacency()."
            )
        spec = list(spec.itertuples(index=False))
    nodes = []
    if hasattr(spec, "is_directed"):  # networkx, which need not be imported to tell
        nodes, directed, spec = list(spec.nodes), spec.is_directed(), list(spec.edges())
    elif isinstance(spec, Mapping):
        tuples = {v for vs in spec.values() if isinstance(vs, list) for v in vs}.union(spec)
        nodes, spec = list(spec), [(v, key) for key in spec for v in as_labels(spec[key], tuples)]
    elif hasattr(getattr(spec, "dag", None), "_pattern"):  # a network
        return read(spec.dag, directed)
    elif not isinstance(spec, Iterable):
        raise PdgmTypeError(
            f"A graph cannot be made from a {type(spec).__name__}. Pass text such as 'a -> b', "
            "a list of pairs, a mapping of each child to its parents, or a networkx graph."
        )
    pairs = [_pair(edge) for edge in as_labels(spec)]
    return Parts(nodes, directed=pairs) if directed else Parts(nodes, undirected=pairs)


def read_among(spec: Any, labels: Iterable[Hashable], directed: bool) -> Parts:
    """Take a graph apart, and match the names in its text to these labels."""
    parts = read(spec, directed)
    if not isinstance(spec, str):
        return parts
    spelled: dict[Hashable, Hashable] = {}
    for label in labels:
        if isinstance(label, str) or str(label) not in spelled:
            spelled[str(label)] = label
    return parts.renamed(lambda v: spelled.get(v, v))


def _pair(edge: Any) -> Pair:
    if len(ends := as_labels(edge)) != 2:
        raise PdgmValueError(f"An edge is a pair of nodes, such as ('a', 'b'), not {edge!r}.")
    return ends[0], ends[1]
