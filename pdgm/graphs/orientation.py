"""Directing edges: Meek's rules, and the DAGs that a partly directed graph stands for."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations

from pdgm.errors import PdgmValueError
from pdgm.graphs.separation import reach

Arc = tuple[int, int]


class Pattern:
    """A partly directed graph on the nodes 0 to size - 1, which can be changed.

    >>> pattern = Pattern(3, directed=[(0, 1)], undirected=[(1, 2)])
    >>> pattern.close(), pattern.directed()
    ([], [(0, 1), (1, 2)])
    """

    def __init__(self, size: int, directed: Iterable[Arc] = (), undirected: Iterable[Arc] = ()):
        self.parents: list[set[int]] = [set() for _ in range(size)]
        self.children: list[set[int]] = [set() for _ in range(size)]
        self.neighbors: list[set[int]] = [set() for _ in range(size)]
        for a, b in undirected:
            self.neighbors[a].add(b)
            self.neighbors[b].add(a)
        for a, b in directed:
            self.orient(a, b)
        self.adjacent = [p | c | n for p, c, n in zip(self.parents, self.children, self.neighbors)]

    def directed(self) -> list[Arc]:
        """List the arrows as (tail, head)."""
        return [(a, b) for a, heads in enumerate(self.children) for b in sorted(heads)]

    def undirected(self) -> list[Arc]:
        """List the undirected edges, with the lower node first."""
        return [(a, b) for a, others in enumerate(self.neighbors) for b in sorted(others) if a < b]

    def orient(self, a: int, b: int) -> None:
        """Turn a - b into a -> b."""
        self.neighbors[a].discard(b)
        self.neighbors[b].discard(a)
        self.children[a].add(b)
        self.parents[b].add(a)

    def unorient(self, a: int, b: int) -> None:
        """Turn a -> b into a - b."""
        self.children[a].discard(b)
        self.parents[b].discard(a)
        self.neighbors[a].add(b)
        self.neighbors[b].add(a)

    def orient_all(self, arrows: Collection[Arc]) -> list[Arc]:
        """Direct undirected edges all at once, so that their order cannot matter.

        Those asked for in both directions, or that would lie on a cycle, stay undirected. They
        are returned, with the lower node first.
        """
        asked = set(arrows)
        clashes = {(a, b) for a, b in asked if (b, a) in asked}
        for a, b in asked - clashes:
            self.orient(a, b)
        core = self._cyclic_core({b for _, b in asked - clashes})
        below = {b: reach(self.children, [b]) for _, b in asked - clashes if b in core}
        for a, b in asked - clashes:
            if a in below.get(b, ()):
                self.unorient(a, b)
                clashes.add((a, b))
        return sorted({(min(edge), max(edge)) for edge in clashes})

    def _cyclic_core(self, start: set[int]) -> set[int]:
        """Find the nodes that lie on or below a cycle which `start` reaches."""
        left = reach(self.children, start)
        waiting = {v: len(self.parents[v] & left) for v in left}
        free = [v for v in left if not waiting[v]]
        while free:
            left.remove(v := free.pop())
            for child in self.children[v]:
                waiting[child] -= 1
                if not waiting[child]:
                    free.append(child)
        return left

    def implied(self, a: int, b: int) -> bool:
        """Say whether one of the four rules of Meek (1995) turns a - b into a -> b."""
        if not self.parents[a] <= self.adjacent[b]:  # c -> a - b would become a collider
            return True
        if not self.children[a].isdisjoint(self.parents[b]):  # a -> c -> b would become a cycle
            return True
        between = self.neighbors[a] & self.parents[b]
        if any(d not in self.adjacent[c] for c, d in combinations(between, 2)):
            return True  # a - c -> b and a - d -> b, with c and d apart
        # a - d -> c -> b, with d and b apart
        return any((self.parents[c] & self.neighbors[a]) - self.adjacent[b] for c in between)

    def close(self, frozen: Iterable[Arc] = ()) -> list[Arc]:
        """Apply Meek's rules until none applies, leaving the `frozen` edges undirected.

        The rules run in rounds, so the numbering of the nodes cannot matter. In a graph that no
        DAG agrees with they may clash: such edges stay undirected, and are returned.
        """
        skip = {(min(edge), max(edge)) for edge in frozen}
        clashes: list[Arc] = []
        active: Iterable[int] = range(len(self.parents))
        while active:
            edges = {(min(a, b), max(a, b)) for a in active for b in self.neighbors[a]} - skip
            arrows = [(a, b) for e in edges for a, b in (e, e[::-1]) if self.implied(a, b)]
            clashes += self.orient_all(arrows)
            skip.update(clashes)
            active = {v for a, b in arrows for v in (a, b, *self.children[b])}
        return sorted(clashes)

    def equivalence_class(self, keep: Iterable[Arc] = ()) -> "Pattern":
        """Of a DAG, keep the colliders' arrows, those in `keep`, and all that they imply."""
        arrows = self.directed()
        colliding = [(a, b) for a, b in arrows if len(self.parents[b] - self.adjacent[a]) > 1]
        pattern = Pattern(len(self.parents), [*colliding, *keep], arrows)
        pattern.close()
        return pattern

    def blanket(self, v: int) -> set[int]:
        """Find the nodes that share an edge or a child with v."""
        return self.adjacent[v].union(*(self.parents[child] for child in self.children[v])) - {v}

    def extension(self, rank: Sequence[int]) -> tuple[list[Arc], bool]:
        """Direct every edge without a cycle, and say whether that added no collider.

        Dor and Tarsi (1992): remove, again and again, a node without children whose undirected
        neighbours are adjacent to all that it is adjacent to. Of these, the highest `rank` goes
        first. Where there is none, any node without children has to do.
        """
        left = set(range(len(rank)))

        def entry(v: int) -> tuple[bool, int, int]:
            around = self.adjacent[v] & left
            collides = any(len(around - self.adjacent[u]) > 1 for u in self.neighbors[v] & left)
            return collides, -rank[v], v

        heap = sorted(entry(v) for v in left if not self.children[v])
        arrows, faithful = self.directed(), True
        while heap:
            collides, _, v = heapq.heappop(heap)
            if v in left:
                left.remove(v)
                faithful &= not collides
                arrows += [(u, v) for u in sorted(self.neighbors[v] & left)]
                for u in self.adjacent[v] & left:
                    if left.isdisjoint(self.children[u]):
                        heapq.heappush(heap, entry(u))
        return arrows, faithful

    def possibly_below(self, v: int, avoiding: Collection[int]) -> set[int]:
        """Find v and the ends of the unshielded paths from it that go against no arrow."""
        seen = set(steps := [(v, v)])
        for a, b in steps:
            for c in self.children[b] | self.neighbors[b]:
                shielded = a != b and (c == a or c in self.adjacent[a])
                if not (shielded or c in avoiding or (b, c) in seen):
                    seen.add((b, c))
                    steps.append((b, c))
        return {b for _, b in seen}

    def possible_parents(self, v: int) -> Iterator[tuple[int, ...]]:
        """Yield each set of v's undirected neighbours that point at v in some DAG of the class."""
        able = sorted(u for u in self.neighbors[v] if self.parents[v] <= self.adjacent[u])
        stack: list[tuple[tuple[int, ...], list[int]]] = [((), able)]
        while stack:
            chosen, rest = stack.pop()
            children = self.neighbors[v].difference(chosen)
            if all(self.parents[u].isdisjoint(children) for u in chosen):
                yield chosen
            for i, u in reversed(list(enumerate(rest))):
                stack.append(((*chosen, u), [w for w in rest[i + 1 :] if w in self.adjacent[u]]))


def causal_order(pattern: Pattern, names: Sequence[object]) -> list[int]:
    """Put parents before children, and otherwise the lower node first. A cycle is an error."""
    waiting = [len(tails) for tails in pattern.parents]
    free, order = [v for v, count in enumerate(waiting) if not count], []
    while free:
        order.append(v := heapq.heappop(free))
        for child in pattern.children[v]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(free, child)
    if len(order) < len(waiting):
        import networkx

        arrows = networkx.find_cycle(networkx.DiGraph(pattern.directed()))
        cycle = " -> ".join(str(names[v]) for v, _ in [*arrows, arrows[0]])
        raise PdgmValueError(f"The graph has a cycle: {cycle}. Remove or reverse one arrow.")
    return order
