"""What a learned graph knows about how it was found."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.text import counted
from pdgm.errors import LimitError, PdgmValueError, check_share
from pdgm.graphs.parts import Pair

COPY = 0.95  # the correlation of near copies
MAX_COMPARED = 1_000  # edges or nodes, each two of which make a row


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
        tiers: Each node's tier, if it has one. `PDAG.to_dag` leads no path to an earlier tier.
        details: Figures of the method, such as `penalty` or `bic`. Each is also an attribute of
            the graph.
        methods: What ran, with its settings, in full sentences for a paper.
        references: The works that `methods` cites, each as a line of a bibliography.
        firm: The arrows (tail, head) that hold up, or None if that was not examined.
        highest: For each node of two or ordered labels, the level that signs take as high.
        copies: The edges whose ends are near copies of each other.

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
    tiers: Mapping[Hashable, int] = field(default_factory=dict)
    details: Mapping[str, object] = field(default_factory=dict)
    methods: str = ""
    references: Sequence[str] = ()
    firm: Sequence[Pair] | None = None
    highest: Mapping[Hashable, Hashable] = field(default_factory=dict)
    copies: Sequence[Pair] = ()

    @property
    def summary(self) -> str:
        """The method and the number of rows, in one line."""
        return f"{self.description}; {counted(self.n, 'row')}" if self.n else self.description

    def of_edge(self, x: Hashable, y: Hashable) -> dict[str, float]:
        """Give an edge's figures, with NaN for those that were not measured."""
        return {
            "effect": self.effect(x, y),
            "stability": either(self.stability, x, y),
            "direction": self.direction.get((x, y), np.nan),
        }

    def is_copy(self, x: Hashable, y: Hashable) -> bool:
        """Say whether two nodes are near copies, or a label all but gives the other away."""
        return (x, y) in self.copies or (y, x) in self.copies or either(self.strengths, x, y) > COPY

    def high_levels(self, edges: Iterable[Pair]) -> dict[Hashable, Hashable]:
        """Give the levels without which the signs of these edges cannot be read."""
        ends = (v for edge in edges if not np.isnan(either(self.effects, *edge)) for v in edge)
        found = {v: self.highest[v] for v in ends if v in self.highest}
        return {v: level for v, level in found.items() if not isinstance(level, Real | np.bool_)}

    def effect(self, x: Hashable, y: Hashable) -> float:
        """Give a pair's signed effect, or else its strength, or else NaN."""
        return either(self.effects, x, y, either(self.strengths, x, y))

    def pairs(self, nodes: Sequence[Hashable], edges: Sequence[Pair]) -> pd.DataFrame:
        """Build the table of pairs. Replicates add `stability` and the 95% `low` and `high`."""
        labels = pd.Index(nodes, dtype=object, tupleize_cols=False)
        index = {label: i for i, label in enumerate(nodes)}

        def places(xs: Iterable[Hashable], ys: Iterable[Hashable]) -> np.ndarray:
            x, y = (np.fromiter(map(index.__getitem__, ends), np.intp) for ends in (xs, ys))
            return triangle(x, y, len(nodes))

        def column(values: Mapping[Pair, Any], other: Any) -> np.ndarray:
            filled = np.full(len(nodes) * (len(nodes) - 1) // 2, other)
            filled[places((x for x, _ in values), (y for _, y in values))] = list(values.values())
            return filled

        rows: Any = slice(None)
        if self.table is None:
            x, y = (labels.to_numpy()[ends] for ends in np.triu_indices(len(nodes), 1))
            effects = {**self.strengths, **self.effects, **{e: self.effect(*e) for e in edges}}
            joined = column(dict.fromkeys(edges, True), False)
            table = pd.DataFrame({"x": x, "y": y, "edge": joined, "effect": column(effects, 0.0)})
            if self.stability:
                table["stability"] = column(self.stability, 0.0)
        else:
            table = self.table() if callable(self.table) else self.table
        if self.replicates is None:
            return table
        if self.table is not None:
            rows = places(table["x"], table["y"])
        stability = (self.replicates != 0).mean(axis=0)
        low, high = np.zeros((2, len(stability)))
        low[stability > 0], high[stability > 0] = percentiles(
            self.replicates[:, stability > 0], 0.95
        )
        return table.assign(stability=stability[rows], low=low[rows], high=high[rows])


def triangle(x: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    """Give the places of pairs of positions in the order of `np.triu_indices(size, 1)`."""
    x, y = np.minimum(x, y), np.maximum(x, y)
    return x * (2 * size - x - 3) // 2 + y - 1


def percentiles(samples: Any, level: float) -> np.ndarray:
    """Give the ends of the central interval of the samples on the first axis."""
    return np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=0)


def differences(
    names: Sequence[Hashable], values: np.ndarray, draws: np.ndarray, level: float
) -> pd.DataFrame:
    """Compare each two of some values, by the percentiles of their difference in the draws."""
    check_share("level", level)
    if not 2 <= len(names) <= MAX_COMPARED:
        kind = LimitError if len(names) > 2 else PdgmValueError
        raise kind(f"From 2 to {MAX_COMPARED:,} can be compared, not {len(names):,}. Name them.")
    a, b = np.triu_indices(len(names), 1)
    ends = [percentiles(draws[:, [k]] - draws[:, k + 1 :], level) for k in range(len(names) - 1)]
    low, high = np.hstack(ends)
    table = {"first": [names[k] for k in a.tolist()], "second": [names[k] for k in b.tolist()]}
    figures = {"difference": values[a] - values[b], "low": low, "high": high}
    return pd.DataFrame({**table, **figures, "differ": (low > 0) | (high < 0)})


def either(values: Mapping[Pair, float], x: Hashable, y: Hashable, other: float = np.nan) -> float:
    """Look a pair up in either order."""
    return values.get((x, y), values.get((y, x), other))
