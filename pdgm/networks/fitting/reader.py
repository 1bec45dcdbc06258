"""The columns of a fit, on the scale of the model: codes, numbers, or logarithms."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.networks.model import gaps_in
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

Rows = dict[Hashable, np.ndarray]  # by node: level codes (-1 for a gap) or numbers (NaN)


@dataclass
class Reader:
    """Hands functions the rows by node, less `centre`. It holds no data, so it travels cheaply."""

    columns: Mapping[Hashable, int]
    numeric: Collection[Hashable]
    logged: Collection[Hashable]
    centre: dict[Hashable, float] = field(default_factory=dict)

    def sum(self, source: Source, function: Callable[[Rows, np.ndarray], Any]) -> Any:
        """Add up function(rows, weights) over the table, in one pass."""
        return source.sum(partial(self._apply, function), list(self.columns.values()))

    def _apply(self, function: Callable, chunk: Chunk) -> Any:
        return function(*self.rows(chunk))

    def rows(self, chunk: Chunk) -> tuple[Rows, np.ndarray]:
        """Give a chunk's rows by node, and how many cases each stands for."""
        chunk = self.logarithms(chunk if chunk.weights is None else chunk.take(chunk.weights > 0))
        rows = {
            v: chunk.matrix([j])[:, 0] - self.centre.get(v, 0)
            if v in self.numeric
            else chunk.codes(j)
            for v, j in self.columns.items()
        }
        return rows, np.ones(len(chunk)) if chunk.weights is None else chunk.weights

    def logarithms(self, chunk: Chunk) -> Chunk:
        """Replace the columns of log-normal nodes by their logarithms."""
        variables, arrays = dict(chunk.variables), dict(chunk.arrays)
        for node in self.logged:
            j = self.columns[node]
            values = chunk.values(j)
            if (values <= 0).any():
                raise PdgmValueError(
                    f"Column {node!r} holds {values[values <= 0][0]:g}, and log= needs positive "
                    "values. Leave it out of log=, add a constant, or make such values gaps."
                )
            variables[j], arrays[j] = variables[j]._replace(levels=()), np.log(values)
        return Chunk(variables, arrays, len(chunk), chunk.weights)


def complete(rows: Rows, weights: np.ndarray, nodes: Sequence[Hashable]) -> tuple[Rows, np.ndarray]:
    """Keep these nodes, and the rows that hold all of them."""
    held = ~np.logical_or.reduce([gaps_in(rows[node]) for node in nodes])
    keep = slice(None) if held.all() else held
    return {node: rows[node][keep] for node in nodes}, weights[keep]
