import pickle
from functools import partial

import pandas as pd
import pytest

from pdgm.errors import PdgmError
from pdgm.graphs import DAG, PDAG, Evidence, Graph


def learned(**more):
    effects = {("a", "<b>"): 0.2, ("c", "<b>"): -0.6}
    evidence = Evidence(
        "tests", "Pairwise tests", 1200, ["Left out: 'id'."], effects=effects, **more
    )
    return Graph(list(effects), ["d"], evidence=evidence)


def test_a_learned_graph_prints_its_method_rows_edges_and_notes():
    assert repr(learned(conflicts=["a and c clash."])).splitlines() == [
        "Graph of 4 nodes and 2 edges",
        "Pairwise tests; 1,200 rows",
        "edge     effect",
        "<b> - c    -0.6",
        "a - <b>     0.2",
        "Without edges: 'd'",
        "Conflict: a and c clash.",
        "Note: Left out: 'id'.",
    ]
    html = learned()._repr_html_()
    assert "<img" in html and "&lt;b&gt; - c" in html and "<b>" not in html


def test_the_table_is_built_on_request_and_cannot_be_changed():
    graph = learned(table=partial(pd.DataFrame, {"x": ["a"]}), details={"penalty": 0.1})
    copy = pickle.loads(pickle.dumps(graph))
    assert "_table" not in vars(copy) and copy.penalty == 0.1 and copy.method == "tests"
    table = copy.table
    table.loc[0, "x"] = "changed"
    assert copy.table.x.tolist() == ["a"]
    assert learned().table.query("edge").effect.tolist() == [0.2, -0.6]
    assert learned().to_networkx().edges["c", "<b>"] == {"effect": -0.6}


def test_graphs_are_immutable_values():
    graph = Graph("a - b")
    with pytest.raises(AttributeError, match="cannot be changed"):
        graph.evidence = None
    with pytest.raises(AttributeError, match="learned from data"):
        _ = graph.table
    assert len({graph, Graph("b - a"), PDAG("a - b"), DAG("a -> b"), DAG("b -> a")}) == 4


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (("age", "pai"), "Did you mean 'pay'"),
        (("age", "pay", "age"), "only one of"),
        (([], "pay"), "at least"),
    ],
)
def test_bad_statements(statement, message):
    with pytest.raises(PdgmError, match=message):
        Graph("age - pay").separated(*statement)


def test_compare():
    truth = DAG("a -> c <- b; c -> d; e")
    found = DAG("a -> c -> b; d -> e").compare(truth)
    assert (found.shd, found.precision, found.recall, found.f1) == (3, 2 / 3, 2 / 3, 2 / 3)
    assert PDAG("a - c - b; c -> d").compare(truth).shd == 2
    assert DAG("a -> b").compare(PDAG("a - b")).shd == 0
    moral = truth.skeleton().compare(truth)
    assert (moral.missing, moral.precision, moral.recall) == ((("a", "b"),), 1, 0.75)
    assert Graph("a - b").compare([("b", "a")]).shd == 0
    with pytest.raises(ValueError, match="share no node"):
        truth.compare([(0, 1)])
