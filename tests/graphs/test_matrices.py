import networkx as nx
import numpy as np
import pandas as pd
import pytest

from pdgm import DAG, PAG, PDAG, Graph, PdgmError
from tests.graphs.brute import digraph, random_arrows


def test_every_type_comes_back_from_its_matrix_whatever_the_order_of_the_rows():
    for seed in range(40):
        nodes, arrows = random_arrows(seed)
        dag = DAG(arrows, nodes)
        assert (dag.adjacency() == nx.to_numpy_array(digraph(nodes, arrows), nodes)).all(axis=None)
        for graph in dag, dag.cpdag(), dag.moralize(), DAG(dag, latent=nodes[0]).pag():
            assert type(graph).from_adjacency(graph.adjacency().iloc[::-1]) == graph


def test_a_pag_is_written_with_the_mark_at_the_columns_end():
    matrix = PAG("a o-> b -> c").adjacency()
    assert matrix.to_numpy().tolist() == [[0, 2, 0], [1, 0, 2], [0, 3, 0]]


def test_weights_are_kept_and_labels_may_be_tuples():
    labels = pd.Index([("a", 1), "b", "c"], tupleize_cols=False)
    weights = pd.DataFrame([[1, 0.4, 0], [0.4, 1, -0.2], [0, -0.2, 1]], labels, labels)
    graph = Graph.from_adjacency(weights)
    pd.testing.assert_frame_equal(graph.adjacency(weighted=True), weights - np.eye(3))
    assert graph.centrality().strength.tolist() == pytest.approx([0.4, 0.6, 0.2])


@pytest.mark.parametrize(
    ("kind", "matrix", "message"),
    [
        (Graph, [[0, 1], [0, 0]], "two equal entries"),
        (PDAG, [[0, 1], [2, 0]], "two equal entries"),
        (DAG, [[0, 1], [1, 0]], "cycle"),
        (DAG, [[0, 1, 0], [0, 0, 1]], "one row and one column"),
        (DAG, [[0, np.nan], [0, 0]], "gaps"),
        (DAG, [["a", 1], ["b", 0]], "make it the index"),
        (DAG, pd.DataFrame(0, ["a", "b"], ["a", "c"]), "no row, for 'c'"),
        (PAG, [[0, 3], [3, 0]], "no edge of a PAG"),
    ],
)
def test_bad_matrices_are_explained(kind, matrix, message):
    with pytest.raises(PdgmError, match=message):
        kind.from_adjacency(matrix)
