"""How far one graph is from another."""

from dataclasses import dataclass

from pdgm.display.text import Displayed, Report
from pdgm.errors import PdgmValueError, listing
from pdgm.graphs.orientation import Pattern, causal_order
from pdgm.graphs.parts import Pair, Parts


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """A graph measured against a reference.

    Attributes:
        shared: The number of pairs that both graphs join.
        extra: The edges that the reference lacks.
        missing: The reference's edges that the graph lacks.
        misdirected: The shared edges whose direction, or lack of one, differs.
        notes: How graphs of different types were made comparable.

    >>> from pdgm.graphs import DAG
    >>> found = DAG("a -> b -> c -> d").compare("b -> a; b -> c")
    >>> found.shd, found.extra, found.misdirected
    (2, (('c', 'd'),), (('a', 'b'),))
    """

    shared: int
    extra: tuple[Pair, ...]
    missing: tuple[Pair, ...]
    misdirected: tuple[Pair, ...]
    notes: tuple[str, ...] = ()

    @property
    def shd(self) -> int:
        """The structural Hamming distance: the number of pairs on which the two differ."""
        return len(self.extra) + len(self.missing) + len(self.misdirected)

    @property
    def precision(self) -> float:
        """The share of the graph's edges that the reference has, in any direction."""
        return self.shared / (self.shared + len(self.extra)) if self.extra else 1.0

    @property
    def recall(self) -> float:
        """The share of the reference's edges that the graph has, in any direction."""
        return self.shared / (self.shared + len(self.missing)) if self.missing else 1.0

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        wrong = len(self.extra) + len(self.missing)
        return 2 * self.shared / (2 * self.shared + wrong) if wrong else 1.0

    def _report(self) -> Report:
        kinds = {"Extra": self.extra, "Missing": self.missing, "Misdirected": self.misdirected}
        lines = [
            f"{kind} ({len(edges):,}): "
            + "; ".join([f"{x} - {y}" for x, y in edges[:12]] + ["..."] * (len(edges) > 12))
            for kind, edges in kinds.items()
            if edges
        ]
        scores = f"Precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}"
        return Report(f"Structural Hamming distance {self.shd:,}", scores, *lines, notes=self.notes)


def kind_of(parts: Parts) -> str:
    """Name the type of graph that these edges make."""
    if parts.ancestral:
        return "PAG"
    return "DAG" if not parts.undirected else "PDAG" if parts.directed else "Graph"


def compare(own: Parts, other: Parts, kinds: tuple[str, str]) -> Comparison:
    """Bring two graphs of these types to one type, and compare their edges."""
    mine, theirs = _nodes(own), _nodes(other)
    if mine and theirs and set(mine).isdisjoint(theirs):
        raise PdgmValueError(
            f"The graphs share no node: one has {listing(mine, 3)}, and the other "
            f"{listing(theirs, 3)}. Give them the same labels."
        )
    if kinds[0] == kinds[1]:
        common, notes = kinds[0], []
    elif "PAG" in kinds:
        raise PdgmValueError("A PAG is compared with a PAG. Convert a DAG with pag().")
    elif "Graph" in kinds:
        common, notes = "Graph", ["The directed graph stands for its moral graph."]
    else:
        common, notes = "PDAG", ["The DAG stands for its class, cpdag()."]
    joined, wanted = (
        {frozenset((a, b)): (a, link, b) for a, link, b in _as(parts, kind, common).links()}
        for parts, kind in zip((own, other), kinds)
    )

    def differs(pair: frozenset) -> bool:
        (a, link, _), (c, other_link, _) = joined[pair], wanted[pair]
        return link != other_link or (link in ("->", "o->") and a != c)

    shared = [pair for pair in joined if pair in wanted]
    return Comparison(
        len(shared),
        tuple((a, b) for pair, (a, _, b) in joined.items() if pair not in wanted),
        tuple((a, b) for pair, (a, _, b) in wanted.items() if pair not in joined),
        tuple((joined[pair][0], joined[pair][2]) for pair in shared if differs(pair)),
        tuple(notes),
    )


def _nodes(parts: Parts) -> list:
    return list(dict.fromkeys([*parts.nodes, *(v for edge in parts.edges for v in edge)]))


def _as(parts: Parts, kind: str, common: str) -> Parts:
    nodes = _nodes(parts)
    index = {v: i for i, v in enumerate(nodes)}
    arrows, lines = (
        [(index[a], index[b]) for a, b in edges] for edges in (parts.directed, parts.undirected)
    )
    causal_order(pattern := Pattern(len(nodes), arrows, lines), nodes)
    if kind == common:
        return parts
    if common == "Graph":
        lines = [(v, u) for v in range(len(nodes)) for u in pattern.blanket(v)]
        pattern = Pattern(len(nodes), undirected=lines)
    else:
        pattern = pattern.equivalence_class()
    directed, undirected = (
        [(nodes[a], nodes[b]) for a, b in e] for e in (pattern.directed(), pattern.undirected())
    )
    return Parts(nodes, directed, undirected)
