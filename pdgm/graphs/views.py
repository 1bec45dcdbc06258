"""The forms in which a graph is shown or handed on: text, tables, pictures and matrices."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from pdgm.display.diagram import is_small, to_graphviz
from pdgm.display.methods import methods_paragraph
from pdgm.display.picture import PathLike, Picture
from pdgm.display.plan import Diagram
from pdgm.display.text import Displayed, Report, counted
from pdgm.graphs.matrices import from_matrix, to_matrix
from pdgm.graphs.parts import Parts
from pdgm.graphs.picture import diagram
from pdgm.graphs.report import report
from pdgm.graphs.structure import GraphAttributeError, Structure

if TYPE_CHECKING:
    import graphviz
    import networkx


class Views(Structure, Displayed):
    """A graph that can show itself."""

    @property
    def table(self) -> pd.DataFrame:
        """The evidence of a learned graph, with a row for each pair of nodes.

        >>> import pdgm
        >>> pdgm.datasets.breast_cancer().gm.independence_graph().table.edge.tolist()
        [True, False, False]
        """
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        if (evidence := self.evidence) is None:
            raise GraphAttributeError
        return evidence.pairs(self.nodes, self.edges)

    def methods(self) -> str:
        """Say how the graph was learned, in a paragraph fit for a paper.

        Returns
        -------
        str
            The method, its settings, pdgm's version and the references.

        Examples
        --------
        >>> import pdgm
        >>> pdgm.__version__ in pdgm.datasets.breast_cancer().gm.independence_graph().methods()
        True
        """
        if (evidence := self.evidence) is None:
            return methods_paragraph(f"The {self._title()} was specified, not learned from data.")
        text = " ".join([evidence.methods or f"{evidence.summary}.", *evidence.notes])
        return methods_paragraph(text, evidence.references)

    def draw(
        self,
        path: PathLike | None = None,
        *,
        focus: Any = None,
        title: str | None = None,
        groups: Any = None,
        layout: Any = "auto",
        labels: bool | None = None,
        min_effect: float = 0,
    ) -> Picture:
        """Draw the graph.

        Parameters
        ----------
        path : str, optional
            A file to write: .svg, .png, .pdf or .dot.
        focus : label or list, optional
            Marks these nodes, and shows only their own edges, with their figures.
        title : str, optional
            A heading.
        groups : mapping, optional
            Colours the nodes, by `{group: [nodes]}` or `{node: group}`.
        layout : str or mapping
            "down" or "right" for layers, "spring", "circle", or `{node: (x, y)}`.
        labels : bool, optional
            Whether edges carry their figures. By default they do, up to 20 undirected edges or
            70 arrows.
        min_effect : float
            Leaves the weaker edges out of the picture.

        Returns
        -------
        Picture
            It shows itself in a notebook.

        Examples
        --------
        >>> from pdgm.graphs import Graph
        >>> Graph("a - b - c").draw(focus="a", title="What goes with a")
        <Picture: What goes with a>
        """
        options = {"groups": groups, "layout": layout, "labels": labels, "min_effect": min_effect}
        dot = self.to_graphviz(focus=focus, title=title, **options)
        return Picture(dot.source, str(title or self._title())).save(path)

    def to_graphviz(self, **options: Any) -> "graphviz.Graph | graphviz.Digraph":
        """Give what `draw` draws with these options, as an object of the graphviz package.

        >>> from pdgm.graphs import DAG
        >>> "n0 -> n1" in DAG("a -> b").to_graphviz().source
        True
        """
        return to_graphviz(self._diagram(), **options)

    def to_networkx(self) -> "networkx.Graph":
        """Copy the graph to networkx, with the `effect` and `stability` of learned edges.

        A DAG or PDAG becomes a DiGraph, in which an undirected edge runs both ways.

        >>> from pdgm.graphs import DAG
        >>> list(DAG("a -> b").to_networkx().edges)
        [('a', 'b')]
        """
        import networkx

        graph = networkx.DiGraph() if self._has_arrows else networkx.Graph()
        graph.add_nodes_from(self.nodes)
        mutual = self._undirected + tuple(self._written().bidirected)
        for x, y in [*self.edges, *((y, x) for x, y in mutual)]:
            known = self.evidence.of_edge(x, y).items() if self.evidence else ()
            graph.add_edge(x, y, **{name: value for name, value in known if not pd.isna(value)})
        return graph

    def adjacency(self, *, weighted: bool = False) -> pd.DataFrame:
        """Give the graph as a square table, in which an arrow leads from a row to a column.

        Parameters
        ----------
        weighted : bool
            Whether an edge is written as its effect, instead of 1.

        Returns
        -------
        DataFrame
            An undirected edge has both entries. In a PAG an entry is the mark at the column's
            end: 1 for a circle, 2 for a head and 3 for a tail.

        Examples
        --------
        >>> from pdgm.graphs import PDAG
        >>> PDAG("a - b -> c").adjacency()
           a  b  c
        a  0  1  0
        b  1  0  1
        c  0  0  0
        """
        return to_matrix(self._written(), self.evidence if weighted else None)

    @classmethod
    def from_adjacency(cls, matrix: Any) -> Self:
        """Build a graph from a square table, such as `adjacency` gives.

        Parameters
        ----------
        matrix : DataFrame or array
            Each entry other than 0 is an edge from its row to its column. Unless all are 1, they
            are kept as the edges' effects. An undirected graph ignores the diagonal.

        Returns
        -------
        graph
            Its nodes are the columns' labels.

        Examples
        --------
        >>> from pdgm.graphs import DAG
        >>> DAG.from_adjacency([[0, 1], [0, 0]]).edges
        ((0, 1),)
        """
        parts, evidence = from_matrix(matrix, cls._kind)
        return cls(parts, evidence=evidence)  # type: ignore[call-arg]

    def _shown(self) -> Parts:
        """Give the edges as text and pictures show them: only a firm arrow has a head."""
        parts, weak = self._written(), set(self._weak)
        parts.directed = [arrow for arrow in parts.directed if arrow not in weak]
        parts.undirected += self._weak
        return parts

    def _diagram(self, nodes: Sequence[Hashable] = ()) -> Diagram:
        return diagram(self._shown(), self.evidence, self._has_arrows, nodes)

    def _legend(self) -> list[str]:
        """Say what the edges claim, where that is not plain."""
        if self.evidence is None or self.evidence.firm is None or not self._shown().undirected:
            return []
        return ["The data do not settle the direction of an edge a - b; tiers= can."]

    def _repr_html_(self) -> str:
        small = is_small(len(self.nodes), len(self.edges))
        return self._report(self.draw()._repr_html_() if small else "").html()

    def _title(self) -> str:
        title = f"{type(self).__name__} of {counted(len(self.nodes), 'node')}"
        title += f" and {counted(len(self.edges), 'edge')}"
        if self._kind == "PDAG" and (lines := self._shown().undirected):
            title += f", {len(lines):,} of them undirected"
        return title

    def _report(self, picture: str = "") -> Report:
        return report(self._title(), self._shown(), self.evidence, self._legend(), picture)
