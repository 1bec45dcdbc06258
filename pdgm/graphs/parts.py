"""A graph as it was written, before any check."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

Pair = tuple[Hashable, Hashable]
ROLES = ("latent", "selected", "adjusted")


@dataclass
class Parts:
    """Nodes, edges, and the nodes that have one of the `ROLES`.

    Only an `ancestral` graph, a PAG, has `bidirected` edges and `partial` ones, a o-> b. Its
    `undirected` edges have a circle at each end.
    """

    nodes: list[Hashable] = field(default_factory=list)
    directed: list[Pair] = field(default_factory=list)
    undirected: list[Pair] = field(default_factory=list)
    latent: list[Hashable] = field(default_factory=list)
    selected: list[Hashable] = field(default_factory=list)
    adjusted: list[Hashable] = field(default_factory=list)
    bidirected: list[Pair] = field(default_factory=list)
    partial: list[Pair] = field(default_factory=list)
    ancestral: bool = False

    def link(self, a: Hashable, link: str, b: Hashable) -> None:
        """Add one edge. Outside a PAG, `a <-> b` stands for a latent cause of both."""
        if link == "<->" and self.ancestral:
            self.bidirected.append((a, b))
        elif link == "<->":
            cause = "U({}, {})".format(*sorted([str(a), str(b)]))
            self.latent.append(cause)
            self.directed += [(cause, a), (cause, b)]
        elif link in ("->", "<-"):
            self.directed.append((a, b) if link == "->" else (b, a))
        elif link in ("o->", "<-o"):
            self.partial.append((a, b) if link == "o->" else (b, a))
        else:
            self.undirected.append((a, b))

    @property
    def edges(self) -> list[Pair]:
        """All edges, of whichever kind."""
        return self.directed + self.partial + self.bidirected + self.undirected

    def links(self) -> list[tuple[Hashable, str, Hashable]]:
        """Give each of the `edges` with its sign between its ends."""
        kinds = [("->", self.directed), ("o->", self.partial), ("<->", self.bidirected)]
        kinds.append(("o-o" if self.ancestral else "-", self.undirected))
        return [(a, link, b) for link, edges in kinds for a, b in edges]

    def renamed(self, name: Callable[[Hashable], Hashable]) -> "Parts":
        """Give every node another label."""
        parts = Parts(ancestral=self.ancestral)
        for role in ("nodes", *ROLES):
            setattr(parts, role, list(map(name, getattr(self, role))))
        for a, link, b in self.links():
            parts.link(name(a), link, name(b))
        return parts
