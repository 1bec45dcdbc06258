"""Separation in undirected graphs, given as each node's set of neighbours.

d-separation reduces to it: Z d-separates X and Y exactly when it separates them in the moral
graph of the ancestors of X, Y and Z (Lauritzen et al. 1990).
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

Adjacency = Mapping[int, Collection[int]] | Sequence[Collection[int]]


def reach(step: Adjacency, start: Iterable[int], blocked: Collection[int] = ()) -> set[int]:
    """Find `start` and the nodes that it reaches without entering `blocked`."""
    seen = set(start)
    stack = list(seen)
    while stack:
        for v in step[stack.pop()]:
            if v not in seen and v not in blocked:
                seen.add(v)
                stack.append(v)
    return seen


def moral(parents: Adjacency, nodes: Iterable[int]) -> dict[int, set[int]]:
    """Join each family among `nodes`, which must hold all their own ancestors."""
    adjacent: dict[int, set[int]] = {v: set() for v in nodes}
    for child in adjacent:
        family = {child, *parents[child]}
        for v in family:
            adjacent[v] |= family
    for v, others in adjacent.items():
        others.discard(v)
    return adjacent


def without(adjacent: dict[int, set[int]], nodes: Collection[int]) -> dict[int, set[int]]:
    """Remove nodes that are conditioned on, and so block the paths through them."""
    if not nodes:
        return adjacent
    return {v: around.difference(nodes) for v, around in adjacent.items() if v not in nodes}


def eliminate(adjacent: dict[int, set[int]], nodes: Iterable[int]) -> dict[int, set[int]]:
    """Remove nodes that may not be conditioned on, in place, and keep the paths through them."""
    for gone in nodes:
        around = adjacent.pop(gone, set())
        for v in around:
            adjacent[v] |= around
            adjacent[v] -= {v, gone}
    return adjacent


def minimal_separators(adjacent: Adjacency, x: int, y: int) -> Iterator[frozenset[int]]:
    """Yield every minimal set that separates x from y, with polynomial work for each.

    The first lies next to x. Each further one comes from pushing one member of an earlier one
    towards y (Kloks and Kratsch 1998).
    """

    def facing_y(wall: frozenset[int]) -> frozenset[int]:
        side = reach(adjacent, [y], wall)
        return frozenset(v for v in wall if not side.isdisjoint(adjacent[v]))

    if y in adjacent[x]:
        return
    queue = deque([facing_y(frozenset(adjacent[x]))])
    seen = set(queue)
    while queue:
        separator = queue.popleft()
        yield separator
        for v in sorted(separator):
            if y not in adjacent[v]:
                pushed = facing_y(separator.union(adjacent[v]))
                if pushed not in seen:
                    seen.add(pushed)
                    queue.append(pushed)
