"""Graph types and their theory."""

from pdgm.graphs.base import Independence
from pdgm.graphs.directed import DAG, PDAG
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.pag import PAG
from pdgm.graphs.picture import draw_together
from pdgm.graphs.specs import as_any_graph, as_dag, as_directed, as_graph
from pdgm.graphs.undirected import Graph

__all__ = [
    "DAG",
    "PAG",
    "PDAG",
    "Evidence",
    "Graph",
    "Independence",
    "as_any_graph",
    "as_dag",
    "as_directed",
    "as_graph",
    "draw_together",
]
