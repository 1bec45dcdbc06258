"""How far one graph is from another."""

from dataclasses import dataclass

from pdgm.display.text import Displayed, Report
from pdgm.graphs.evidence import Pair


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
