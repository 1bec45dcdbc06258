"""What a learned graph knows about how it was found."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

Pair = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """The record that a learner hands to a graph as `evidence=`.

    Mappings are keyed by pairs of labels, in either order unless stated, and need only hold the
    graph's edges.

    Attributes:
        method: The method's short name, as the user would pass it.
        description: The method and its settings, as one printed line.
        n: The rows used.
        notes: Sentences printed under the graph, such as the columns left out.
        table: The table of pairs, or a picklable function that builds it from arrays (a
            `functools.partial`; never one that holds the rows). By default it is built from the
            mappings below.
        effects: Signed effects, such as partial correlations.
        strengths: Effects from 0 to 1 that have no sign, for pairs not in `effects`.
        stability: The share of bootstrap samples in which the two are adjacent.
        direction: The share of bootstrap samples with the arrow (tail, head).
        replicates: Each pair's effect in each bootstrap sample, 0 without an edge; one row a
            sample, and columns in the order of `np.triu_indices(len(nodes), 1)`.
        explained: Each node's share of variance explained by its neighbours.
        conflicts: Sentences on orientations that clash with each other or with knowledge.
        order: An order of the nodes that `PDAG.to_dag` follows where it has the choice.
        details: Figures of the method, such as `penalty` or `bic`. Each is also an attribute of
            the graph.

    >>> from pdgm.graphs import Graph
    >>> found = Evidence("tests", "Pairwise tests", n=88, effects={("a", "b"): 0.33})
    >>> Graph([("a", "b")], evidence=found).table
       x  y  edge  effect
    0  a  b  True    0.33
    """

    method: str
    description: str
    n: float
    notes: Sequence[str] = ()
    table: pd.DataFrame | Callable[[], pd.DataFrame] | None = None
    effects: Mapping[Pair, float] = field(default_factory=dict)
    strengths: Mapping[Pair, float] = field(default_factory=dict)
    stability: Mapping[Pair, float] = field(default_factory=dict)
    direction: Mapping[Pair, float] = field(default_factory=dict)
    replicates: np.ndarray | None = None
    explained: Mapping[Hashable, float] = field(default_factory=dict)
    conflicts: Sequence[str] = ()
    order: Sequence[Hashable] = ()
    details: Mapping[str, object] = field(default_factory=dict)

    def effect(self, x: Hashable, y: Hashable) -> float:
        """Give a pair's signed effect, or else its strength, or else NaN."""
        return either(self.effects, x, y, either(self.strengths, x, y))


def either(values: Mapping[Pair, float], x: Hashable, y: Hashable, other: float = np.nan) -> float:
    """Look a pair up in either order."""
    return values.get((x, y), values.get((y, x), other))
