"""What to control for: sets that block every path from x to y but those whose effect is wanted.

A set is valid for the total effect if it holds nothing on or below a causal path, and d-separates
x from y once the first arrow of each such path is cut (van der Zander, Liśkiewicz and Textor
2014). For the direct effect only the arrow x -> y is cut (Pearl 2009, theorem 5.3.1).
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pdgm.errors import listing
from pdgm.graphs.orientation import Pattern
from pdgm.graphs.parts import Pair
from pdgm.graphs.separation import eliminate, minimal_separators, moral, reach, without


class Adjustment(NamedTuple):
    """What to control for, if the graph's open edges point as `arrows` say.

    With `reverse` the outcome is then a cause of the cause, so the effect is 0.
    """

    columns: tuple[Hashable, ...]
    reverse: bool = False
    arrows: tuple[Pair, ...] = ()


def possible_adjustments(graph: Any, cause: Hashable, on: Hashable) -> list[Adjustment]:
    """Give the most efficient valid set for each way in which the open edges can matter.

    There is one where the graph settles the matter. An arrow that is not firm counts as open,
    and a graph learned with tiers adds every node of the tiers before the cause's. Where no set
    will do, the error says why.

    >>> from pdgm.graphs import PDAG
    >>> [case.columns for case in possible_adjustments(PDAG("x - z - y - x").orient(
    ...     "x -> y; z -> y"), "x", "y")]
    [(), ('z',)]
    """
    return graph._adjustments(cause, on)


@dataclass
class BackDoor:
    """The paths of a DAG that bias an effect of x on y, and the sets that block them.

    `held` nodes are set together with x, `barred` ones may not be controlled for, and the rows
    are already conditioned on the `adjusted` and the `selected` ones.
    """

    dag: Pattern
    x: int
    y: int
    direct: bool = False
    latent: Collection[int] = ()
    adjusted: frozenset[int] = frozenset()
    selected: frozenset[int] = frozenset()
    held: frozenset[int] = frozenset()
    barred: set[int] = field(default_factory=set)

    @cached_property
    def causal(self) -> set[int]:
        """The nodes after x on the paths whose effect is wanted."""
        below = reach(self.dag.children, [self.x]) - {self.x}
        return below & ({self.y} if self.direct else reach(self.dag.parents, [self.y]))

    @cached_property
    def forbidden(self) -> set[int]:
        return (reach(self.dag.children, self.causal) | self.barred) - {self.x, self.y}

    @cached_property
    def _parents(self) -> list[set[int]]:
        causes = {self.x, *self.held}
        return [p - causes if v in self.causal else p for v, p in enumerate(self.dag.parents)]

    @cached_property
    def _given(self) -> frozenset[int]:
        return (self.adjusted | self.selected) - {self.x, self.y}

    def _moral(self, ends: Collection[int], given: Collection[int]) -> dict[int, set[int]]:
        return without(moral(self._parents, reach(self._parents, [*ends, *given])), given)

    @cached_property
    def _paths(self) -> dict[int, set[int]]:
        """The undirected graph in which the valid sets are the separators of x and y."""
        joined = self._moral([self.x, self.y, *self.held], self._given)
        for v in self.held:
            joined[self.x].add(v)
            joined[v].add(self.x)
        return eliminate(joined, {*self.forbidden, *self.latent, *self.held} - {self.x, self.y})

    @cached_property
    def _selection(self) -> set[int]:
        """The selected nodes that y depends on, so that the rows' effect is not everyone's."""
        return {
            s
            for s in self.selected - {self.x}
            for given in (frozenset(), self._given - self.selected)
            if s in reach(self._moral([s, self.y], given), [self.y])
        }

    @property
    def possible(self) -> bool:
        spoilt = self._given & self.forbidden or self._selection
        return not spoilt and self.y not in self._paths[self.x]

    def minimal(self) -> Iterator[frozenset[int]]:
        """Yield the valid sets from which no node can go."""
        if self.possible:
            kept = self.held | (self._given - self.selected)
            yield from (kept | s for s in minimal_separators(self._paths, self.x, self.y))

    def optimal(self) -> frozenset[int]:
        """Give the valid set that lies next to y.

        Without latent nodes it holds the parents of the causal nodes that are not forbidden, and
        gives the least variance (Henckel, Perković and Maathuis 2022). With them it is the set of
        Smucler, Sapienza and Rotnitzky (2022).
        """
        return (self._given - self.selected) | self._paths[self.y]

    def obstacle(self, names: Sequence[Hashable]) -> str:
        """Say why no set is valid."""

        def named(nodes: Collection[int]) -> str:
            return listing(names[v] for v in sorted(nodes))

        x, y = repr(names[self.x]), repr(names[self.y])
        if self._selection:
            return f"the rows are selected on {named(self._selection)}, which is related to {y}"
        if spoilt := self._given & self.forbidden:
            return f"the rows are conditioned on {named(spoilt)}, on or below a path to {y}"
        if self.y in self.dag.parents[self.x]:
            return f"{y} is a cause of {x}"
        import networkx

        joined = networkx.Graph(self._moral([self.x, self.y], self._given))
        beyond_control = joined.subgraph({self.x, self.y, *self.forbidden, *self.latent})
        path = networkx.shortest_path(beyond_control, self.x, self.y)
        if hidden := set(path[1:-1]).intersection(self.latent):
            known = {v for v in hidden if v < len(names)}
            through = f"{named(known)}, not observed" if known else "a hidden cause"
            return f"a path that is not causal joins {x} and {y} through {through}"
        return f"conditioning on {named(self._given)} opens a path between {x} and {y}"
