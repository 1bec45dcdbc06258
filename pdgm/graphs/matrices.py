"""Graphs as labelled adjacency matrices: the row is an edge's tail, and the column its head."""

from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.parts import Parts

# The entries (a, b) and (b, a) of an edge. A PAG's are pcalg's: 1 a circle, 2 a head, 3 a tail.
_ENTRIES = {"->": (1, 0), "-": (1, 1)}
_MARKS = {"->": (2, 3), "o->": (2, 1), "<->": (2, 2), "o-o": (1, 1)}


def to_matrix(parts: Parts, weights: Evidence | None) -> pd.DataFrame:
    """Write the edges as whole numbers, or as the effects that `weights` holds."""
    index = {v: i for i, v in enumerate(parts.nodes)}
    matrix = np.zeros((len(index), len(index)), float if weights else int)
    for x, link, y in parts.links():
        entries: Any = (_MARKS if parts.ancestral else _ENTRIES)[link]
        if weights:
            entries = weights.effect(x, y), 0 if link in ("->", "o->") else weights.effect(x, y)
        matrix[index[x], index[y]], matrix[index[y], index[x]] = entries
    labels = pd.Index(parts.nodes, tupleize_cols=False)
    return pd.DataFrame(matrix, labels, labels)


def square(matrix: Any) -> tuple[list, np.ndarray]:
    """Give the labels and the numbers of a matrix, with its rows in the order of its columns."""
    try:
        frame = pd.DataFrame(matrix)
        values = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise PdgmValueError(
            "An adjacency matrix is a square table of numbers. If one column holds the labels, "
            "make it the index."
        ) from None
    if len(values) != len(values.T) or not frame.columns.is_unique:
        raise PdgmValueError(
            f"An adjacency matrix has one row and one column for each node, and this has "
            f"{len(values):,} rows and {frame.columns.nunique():,} different columns."
        )
    if not np.isfinite(values).all():
        gaps = listing(frame.columns[~np.isfinite(values).all(axis=0)])
        raise PdgmValueError(f"The matrix has gaps under {gaps}. Write 0 where there is no edge.")
    labels, rows = frame.columns.tolist(), {v: i for i, v in enumerate(frame.index)}
    if odd := [v for v in labels if v not in rows]:
        if not isinstance(frame.index, pd.RangeIndex):
            raise PdgmValueError(f"The matrix has a column, but no row, for {listing(odd)}.")
        return labels, values
    return labels, values[[rows[v] for v in labels]]


def from_matrix(matrix: Any, kind: str) -> tuple[Parts, Evidence | None]:
    """Read the edges of a type of graph, and their weights unless all are 1."""
    labels, values = square(matrix)
    parts, effects = Parts(list(labels), ancestral=kind == "PAG"), {}
    links = {entries: link for link, entries in (_MARKS if parts.ancestral else _ENTRIES).items()}
    for i, j in zip(*np.nonzero(values)):
        x, y, there, back = labels[i], labels[j], values[i, j], values[j, i]
        if i == j and kind == "Graph":
            continue  # the diagonal of a matrix of correlations
        entries: Any = (there, back) if parts.ancestral else (1, int(back != 0))
        if parts.ancestral and entries not in links and entries[::-1] not in links:
            raise PdgmValueError(
                f"The entries of {x!r} and {y!r} are no edge of a PAG. Each is 1 for a circle, 2 "
                "for a head or 3 for a tail, and a tail stands opposite a head."
            )
        mutual = kind == "Graph" or (kind == "PDAG" and back)
        if mutual and not np.isclose(there, back, atol=0):
            raise PdgmValueError(
                f"An undirected edge has two equal entries, but those of {x!r} and {y!r} are "
                f"{there:g} and {back:g}. For arrows, use DAG.from_adjacency."
            )
        if entries in links:
            parts.link(x, "->" if kind == "DAG" else links[entries], y)
        effects[x, y] = float(there)
    if parts.ancestral or set(effects.values()) <= {1}:
        return parts, None
    return parts, Evidence("matrix", "Weights from a matrix", 0, effects=effects)
