"""The marks at the ends of a PAG's edges, and the rules of FCI that settle them.

The rules are those of Zhang (2008), without R5 to R7, which only selection calls for.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations, permutations

from pdgm.graphs.orientation import Arc, Pattern
from pdgm.graphs.parts import Parts
from pdgm.graphs.separation import Adjacency, moral, reach

CIRCLE, HEAD, TAIL = "o", ">", "-"

Separates = Callable[[int, int, int], bool | None]
"""Says of (a, b, c), with a and c apart, whether b is in the set that separates them, or None."""


class Marks:
    """A graph on the nodes 0 to size - 1, in which `at[a][b]` is the mark at b of the edge to a."""

    def __init__(self, size: int, edges: Iterable[Arc] = ()) -> None:
        self.at: list[dict[int, str]] = [{} for _ in range(size)]
        for a, b in sorted(edges):
            self.at[a][b] = self.at[b][a] = CIRCLE

    def is_arrow(self, a: int, b: int) -> bool:
        """Say whether a -> b."""
        return self.at[a].get(b) == HEAD and self.at[b][a] == TAIL

    def onward(self, a: int) -> list[int]:
        """List the neighbours that a may cause."""
        return [b for b, mark in self.at[a].items() if mark != TAIL and self.at[b][a] != HEAD]

    def into(self, b: int) -> list[int]:
        """List the neighbours whose edge has a head at b."""
        return [a for a in self.at[b] if self.at[a][b] == HEAD]

    def parts(self, names: Sequence[Hashable]) -> Parts:
        """Write the graph with labels."""
        signs = {(TAIL, HEAD): "->", (CIRCLE, HEAD): "o->", (HEAD, HEAD): "<->"}
        signs[CIRCLE, CIRCLE] = "o-o"
        parts = Parts(list(names), ancestral=True)
        for a, marks in enumerate(self.at):
            for b in sorted(marks):
                ends = self.at[b][a], marks[b]
                if ends in signs and (a < b or ends[0] != ends[1]):
                    parts.link(names[a], signs[ends], names[b])
        return parts

    def orient(self, separates: Separates) -> None:
        """Mark the colliders, and then all that follows.

        Only circles change. A tail that would close a cycle, as mistaken tests can ask for, is
        not set.
        """
        for b, around in enumerate(self.at):
            for a, c in combinations(around, 2):
                if c not in self.at[a] and separates(a, b, c) is False:
                    self._head(a, b)
                    self._head(c, b)
        # The rules for tails rely on all the heads being there.
        while self._apply(self._heads, separates) or self._apply(self._tails, separates):
            pass

    def _apply(self, rules: Callable[[int, int, Separates], None], separates: Separates) -> bool:
        circles = [(a, b) for a, at in enumerate(self.at) for b in at if at[b] == CIRCLE]
        for a, b in circles:
            if self.at[a][b] == CIRCLE:
                rules(b, a, separates)
        return any(self.at[a][b] != CIRCLE for a, b in circles)

    def _head(self, a: int, b: int) -> None:
        if self.at[a][b] == CIRCLE:
            self.at[a][b] = HEAD

    def _arrow(self, a: int, b: int) -> None:
        children = [[v for v in at if self.is_arrow(u, v)] for u, at in enumerate(self.at)]
        if a not in reach(children, [b]):
            self.at[a][b], self.at[b][a] = HEAD, TAIL

    def _heads(self, b: int, c: int, separates: Separates) -> None:
        """Settle the circle at b in b o-* c, if one of R1 to R4 does."""
        at, into = self.at, self.into(b)
        if any(  # R2: c -> a *-> b, or c *-> a -> b
            at[c].get(a) == HEAD and (self.is_arrow(c, a) or self.is_arrow(a, b)) for a in into
        ):
            self._head(c, b)
        elif any(a != c and c not in at[a] and separates(a, b, c) for a in into):
            self._arrow(b, c)  # R1: a *-> b o-* c is no collider
        elif any(  # R3: a *-> b <-* d and a *-o c o-* d, with a and d apart
            d not in at[a] and at[a].get(c) == at[d].get(c) == CIRCLE and separates(a, c, d)
            for a, d in combinations(into, 2)
        ):
            self._head(c, b)
        else:
            for start, a in self._discriminating(b, c):  # R4
                if (between := separates(start, b, c)) is None:
                    continue
                if between:
                    self._arrow(b, c)
                else:
                    for u, v in permutations((a, b)):
                        self._head(u, v)
                    for u, v in permutations((b, c)):
                        self._head(u, v)
                return

    def _discriminating(self, b: int, c: int) -> Iterator[Arc]:
        """Yield (start, a) for paths start *-> ... <-> a <-* b whose colliders all point at c."""
        for a in self.at[b]:
            if self.at[b][a] == HEAD and self.is_arrow(a, c):
                colliders = [a]
                for v in colliders:
                    for u in self.into(v):
                        if u in (b, c) or u in colliders:
                            continue
                        if c not in self.at[u]:
                            yield u, a
                        elif self.is_arrow(u, c) and self.at[v][u] == HEAD:
                            colliders.append(u)

    def _tails(self, a: int, c: int, separates: Separates) -> None:
        """Turn a o-> c into a -> c, if one of R8 to R10 does."""
        if self.at[a][c] != HEAD:
            return
        at, parents = self.at, {b for b in self.at[c] if self.is_arrow(b, c)}
        ends = {b: self._uncovered(a, b, separates) for b in self.onward(a) if b != c}
        if (
            any(self.is_arrow(a, b) for b in parents)  # R8: a -> b -> c
            # R9: an uncovered path that may be causal leads to c, by a node apart from c
            or any(c in ends[b] and c not in at[b] and separates(b, a, c) for b in ends)
            or any(  # R10: two such paths, which start apart, lead to two parents of c
                d not in at[b]
                and any(u != v for u in ends[b] & parents for v in ends[d] & parents)
                and separates(b, a, d)
                for b, d in combinations(ends, 2)
            )
        ):
            self._arrow(a, c)

    def _uncovered(self, a: int, b: int, separates: Separates) -> set[int]:
        """Find the ends of the paths a, b, ... that may be causal, and have no shortcut of two."""
        seen = set(steps := [(a, b)])
        for u, v in steps:
            for w in self.onward(v):
                fresh = w not in (a, u) and w not in self.at[u] and (v, w) not in seen
                if fresh and separates(u, v, w):
                    seen.add((v, w))
                    steps.append((v, w))
        return {v for _, v in steps}

    def member(self) -> Pattern:
        """Give a DAG of the class, in which each a <-> b has a further node as its cause.

        Each a o-> b becomes a -> b, and the rest are directed without a collider (Zhang 2008).
        """
        size = len(self.at)
        parts = self.parts(range(size))
        arrows = Pattern(size, undirected=parts.undirected).extension(range(size))[0]  # type: ignore[arg-type]
        hidden = [(size + k, v) for k, pair in enumerate(parts.bidirected) for v in pair]
        arcs = [*arrows, *parts.directed, *parts.partial, *hidden]
        return Pattern(size + len(parts.bidirected), arcs)  # type: ignore[arg-type]

    def is_visible(self, a: int, b: int) -> bool:
        """Say whether a -> b, and the graph rules out a hidden cause of both (Zhang 2008)."""
        colliders = [a] if self.is_arrow(a, b) else []
        for v in colliders:
            for u in self.into(v):
                if b not in self.at[u]:
                    return True
                if self.at[v][u] == HEAD and self.is_arrow(u, b) and u not in colliders:
                    colliders.append(u)
        return False


def marks_of(parents: Adjacency, observed: Sequence[int]) -> Marks:
    """Give the PAG of a DAG's observed nodes.

    Two nodes can be separated exactly if their observed ancestors separate them (Richardson and
    Spirtes 2002).
    """
    above = [reach(parents, [v]) for v in observed]
    edges = []
    for (a, x), (c, y) in combinations(enumerate(observed), 2):
        among = above[a] | above[c]
        if y in reach(moral(parents, among), [x], among.intersection(observed) - {y}):
            edges.append((a, c))
    marks = Marks(len(observed), edges)
    marks.orient(lambda a, b, c: observed[b] in above[a] or observed[b] in above[c])
    return marks
