"""What the user knows: tiers, required and forbidden arrows, and a limit on parents."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from pdgm.errors import PdgmTypeError, PdgmValueError
from pdgm.graphs import DAG
from pdgm.graphs.base import read
from pdgm.graphs.orientation import Arc, Pattern
from pdgm.learning.bootstrap import check_count
from pdgm.sources.source import Source


class Rules(NamedTuple):
    """Knowledge as a search needs it, on the nodes of a sample."""

    toll: np.ndarray  # [child, parent]: an arrow's own cost; inf forbids it and -inf requires it
    most: int  # parents that a node may have
    tier: np.ndarray | None = None  # [node], NaN for none; no path may lead to an earlier one

    def directs(self, tail: int, head: int) -> bool:
        """Say whether an edge between the two could only be tail -> head."""
        return bool(self.toll[head, tail] == -np.inf or self.toll[tail, head] == np.inf)

    def tolled(self, toll: Any) -> "Rules":
        """Add to the cost of each arrow that is not required."""
        return self._replace(toll=self.toll + np.where(self.toll < 0, 0, toll))

    def among(self, allowed: np.ndarray) -> "Rules":
        """Forbid all other arrows."""
        return self._replace(toll=np.where(allowed, self.toll, np.inf))

    def leading_back(self, pattern: Pattern, arcs: Sequence[Arc]) -> list[Arc]:
        """Pick the arcs that, with the pattern's arrows, lead from a tier to an earlier one."""
        if self.tier is None or not np.isnan(self.tier).any():
            return []  # the tolls see to it
        latest, earliest = self.tier.copy(), self.tier.copy()  # above each node, and below it
        order = list(TopologicalSorter(dict(enumerate(pattern.parents))).static_order())
        for v, w in zip(order, reversed(order)):
            latest[v] = np.fmax.reduce(latest[[v, *pattern.parents[v]]])
            earliest[w] = np.fmin.reduce(earliest[[w, *pattern.children[w]]])
        return [(tail, head) for tail, head in arcs if latest[tail] > earliest[head]]

    def close(self, pattern: Pattern, frozen: Sequence[Arc] = ()) -> list[Arc]:
        """Apply Meek's rules, and turn each edge that could only lead back; give the clashes."""
        clashes: list[Arc] = []
        while True:
            clashes += pattern.close([*frozen, *clashes])
            edges = sorted(set(pattern.undirected()) - {*frozen, *clashes})
            wrong = self.leading_back(pattern, edges + [edge[::-1] for edge in edges])
            if not wrong:
                return clashes
            clashes += pattern.orient_all([arc[::-1] for arc in wrong])


class Knowledge:
    """The user's statements about the selected columns, checked against each other."""

    def __init__(
        self,
        source: Source,
        columns: Sequence[int] = (),
        tiers: Any = None,
        require: Any = (),
        forbid: Any = (),
        max_parents: int | None = None,
    ) -> None:
        self.source, self.columns, self.most = source, set(columns), max_parents
        if max_parents is not None:
            check_count("max_parents", max_parents)
        self.tier = self._read_tiers(tiers)
        self.required = self._read_arrows(require, "require")
        self.forbidden = self._read_arrows(forbid, "forbid")
        self._check()

    def __bool__(self) -> bool:
        return bool(self.tier or self.required or self.forbidden)

    @property
    def is_stated(self) -> bool:
        """Whether the user said anything that the data could contradict."""
        return bool(self)

    def check_reach(self, constant: Sequence[int]) -> None:
        """Refuse a required arrow at a column with one value."""
        for arrow in sorted(self.required):
            if stuck := [j for j in arrow if j in constant]:
                raise PdgmValueError(
                    f"{self.spell(*arrow)} is required, but {self.source.listing(stuck[:1])} has "
                    "only one value. Drop the arrow."
                )

    def notes(self) -> list[str]:
        if not self.tier or not (free := sorted(self.columns - self.tier.keys())):
            return []
        return [
            f"In no tier, and so free to point either way: {self.source.listing(free)}. "
            "Write ... among the tiers to place them."
        ]

    def rules(self, columns: Sequence[int]) -> Rules:
        node, p = {j: v for v, j in enumerate(columns)}, len(columns)
        toll, tier = np.zeros((p, p)), None
        if self.tier:
            tier = np.array([self.tier.get(j, np.nan) for j in columns])
            toll[tier[:, None] < tier] = np.inf
        for tail, head in self.forbidden:
            if tail in node and head in node:
                toll[node[head], node[tail]] = np.inf
        for tail, head in self.required:
            if tail in node and head in node:
                toll[node[head], node[tail]], toll[node[tail], node[head]] = -np.inf, np.inf
        return Rules(toll, max(p - 1, 0) if self.most is None else int(self.most), tier)

    def against(self, tail: int, head: int) -> str:
        """Name what rules an arrow between two columns out, if anything does."""
        if self.tier.get(tail, -np.inf) > self.tier.get(head, np.inf):
            return "the tiers"
        if (tail, head) in self.forbidden:
            return "a forbidden arrow"
        return "a required arrow" if (head, tail) in self.required else ""

    def clashes(self, pattern: Pattern, columns: Sequence[int]) -> list[str]:
        """Say which edges of a graph that the data favour are ruled out."""
        clashes = []
        for arcs, link in (pattern.directed(), "->"), (pattern.undirected(), "-"):
            for tail, head in ((columns[a], columns[b]) for a, b in arcs):
                reason = self.against(tail, head)
                if reason and (link == "->" or self.against(head, tail)):
                    edge = self.spell(tail, head, link)
                    clashes.append(f"The data favour {edge}, against {reason}.")
        return clashes

    def detour(self, tail: int, head: int) -> str:
        return f"The data favour {self.spell(tail, head)}, on a path against the tiers."

    def spell(self, tail: int, head: int, link: str = "->") -> str:
        return f"{self.source.labels[tail]} {link} {self.source.labels[head]}"

    def _find(self, labels: Any, option: str) -> tuple[int, ...]:
        columns = self.source.indices(labels)
        if outside := [j for j in columns if j not in self.columns]:
            raise PdgmValueError(
                f"{option}= names {self.source.listing(outside)}, which the search does not use. "
                "List it in columns=, or take it out."
            )
        return columns

    def _read_tiers(self, tiers: Any) -> dict[int, int]:
        if tiers is None:
            return {}
        if isinstance(tiers, str | set | frozenset | Mapping) or not isinstance(tiers, Iterable):
            raise PdgmTypeError(
                "tiers= lists groups of columns, the earliest first: [['a', 'b'], ['c']]."
            )
        tier: dict[int, int] = {}
        tiers = list(tiers)
        rest = [rank for rank, labels in enumerate(tiers) if labels is ...]
        if len(rest) > 1:
            raise PdgmValueError("In tiers=, ... stands for all other columns. Write it once.")
        for rank, labels in enumerate(tiers):
            for j in () if labels is ... else self._find(labels, "tiers"):
                if tier.setdefault(j, rank) != rank:
                    raise PdgmValueError(
                        f"Column {self.source.labels[j]!r} is in two tiers. Keep it in one."
                    )
        return dict.fromkeys(self.columns, rest[0]) | tier if rest else tier

    def _read_arrows(self, spec: Any, option: str) -> set[Arc]:
        """Read arrows in any spelling of a DAG. A line, a - b, stands for both directions."""
        if spec is None or (isinstance(spec, tuple | list) and not spec):
            return set()
        if (
            isinstance(spec, tuple)
            and len(spec) == 2
            and all(v in self.source.labels for v in spec)
        ):
            spec = [spec]
        parts = read(spec, directed=True)
        spelled: dict[Any, Any] = (
            {str(label): label for label in self.source.labels} if isinstance(spec, str) else {}
        )
        if option == "require" and parts.undirected:
            a, b = parts.undirected[0]
            raise PdgmValueError(f"require= takes arrows. Write {a} -> {b} or {b} -> {a}.")
        pairs = [*parts.directed, *parts.undirected, *(pair[::-1] for pair in parts.undirected)]
        found = {v: self._find([spelled.get(v, v)], option)[0] for pair in pairs for v in pair}
        return {(found[a], found[b]) for a, b in pairs}

    def _check(self) -> None:
        if not self.required:
            return
        labels = self.source.labels
        try:
            dag = DAG([(labels[a], labels[b]) for a, b in sorted(self.required)])
        except PdgmValueError as error:
            raise PdgmValueError(f"The required arrows contradict each other. {error}") from None
        for tail, head in sorted(self.required):
            if reason := self.against(tail, head):
                raise PdgmValueError(
                    f"{self.spell(tail, head)} is required, against {reason}. Drop one of the two."
                )
            for below in self.source.indices(list(dag.descendants(labels[tail]))):
                if self.against(tail, below) == "the tiers":
                    raise PdgmValueError(
                        f"Required arrows lead from {self.spell(tail, below, 'to')}, against the "
                        "tiers. Drop one of the two."
                    )
            if self.most is not None and len(parents := dag.parents(labels[head])) > self.most:
                arrows = ", ".join(f"{parent} -> {labels[head]}" for parent in parents)
                raise PdgmValueError(
                    f"{arrows}: these required arrows pass max_parents={self.most}. Raise it."
                )
