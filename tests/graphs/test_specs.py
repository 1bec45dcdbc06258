import networkx as nx
import numpy as np
import pandas as pd
import pytest

from pdgm.errors import PdgmError
from pdgm.graphs import DAG, PDAG, Graph, as_any_graph, as_dag, as_directed, as_graph
from tests.graphs.brute import random_arrows

PAIRS = [("G", "V"), ("E", "V"), ("V", "net pay")]
EXPORT = """dag {
bb="-3,-0.5,2,1.2"
"net pay" [outcome,pos="1.400,1.621"]
E [pos="-0.3,-0.082"]
G [exposure,pos="-2.200,1.597"]
V [adjusted,pos="-0.3,-0.082"]
E -> V [pos="-0.791,-1.045"]
G -> V
V -> "net pay"
}
"""


@pytest.mark.parametrize(
    "spec",
    [
        "[G][E][V|G:E][net pay|V]",
        " [net pay|V]\n[V| E : G ]",
        "G -> V; E -> V; V -> net pay",
        "G->V<-E\nV->`net pay`;",
        "G -> V, E -> V, V -> net pay",
        "{G E} -> V -> net pay",
        "G, E -> V -> net pay",
        'dag{ {G E}->V V->"net pay" }',
        'digraph crop { G -> V [color=red]; E -> V; V -> "net pay" }',
        EXPORT,
        f"library(dagitty)\ng <- dagitty('{EXPORT}')\nplot(g)",
        PAIRS,
        set(PAIRS),
        np.array(PAIRS, dtype=object),
        pd.DataFrame(PAIRS, columns=["from", "to"]),
        {"V": ["G", "E"], "net pay": "V", "G": None},
        nx.DiGraph(PAIRS),
        DAG(PAIRS).cpdag(),
    ],
    ids=lambda spec: type(spec).__name__,
)
def test_every_spelling_gives_the_same_dag(spec):
    dag = as_dag(spec)
    assert set(dag.edges) == set(PAIRS) and len(dag.nodes) == 4


def test_latent_nodes_of_an_export_are_never_conditioned_on():
    dag = DAG('dag { U [latent,pos="0,0"] X <- U -> Y  X -> M -> Y  Z -> X }')
    assert dag.latent == ("U",) and dag.adjustment_sets("X", "Y") == []
    assert [str(s) for s in dag.independencies()] == ["M ⫫ Z | X"]
    assert DAG("dag { X -> Y X <-> Y }").adjustment_sets("X", "Y") == []


def test_labels_of_any_type():
    dag = DAG({("a", 1): [0], "y": ("a", 1), "z": ("y", 0)})
    assert dag.parents("y") == (("a", 1),) and dag.parents("z") == ("y", 0)
    assert dag.separated(0, "y", ("a", 1))
    assert DAG(r'"q\"x" -> "a -> b" -> follow-up').nodes == ('q"x', "a -> b", "follow-up")
    assert as_dag("0 -> 1", labels=[0, "1", 1]).edges == ((0, "1"),)


def test_the_type_follows_the_spelling():
    assert as_directed("pdag { a -> c b -> c a -- d }") == PDAG(
        [("a", "c"), ("b", "c")], [("d", "a")]
    )
    assert as_any_graph(nx.path_graph(3)) == as_graph({1: [0, 2]}) == Graph([(0, 1), (2, 1)])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("a ->", "nothing follows 'a' ->"),
        ("-> a", "needs a node"),
        ("a-b; b-c", "makes no edge"),
        ("y ~ a + b", "makes no edge"),
        ("a => b", "out of place"),
        ("[a][b|a", r"'\[b\|a' is not of the form"),
        ("[a][b|a:]", "a name is missing"),
        ("[a][b|a][b]", "two brackets"),
        ("dag { a -> b", "not closed"),
        ("{" * 100_000, "nested 50 deep"),
        ("a - b", "no direction"),
        (Graph("a - b"), "no direction"),
        (["ab"], "pair of nodes"),
        ([(["a"], "b")], "hashable"),
        (7, "int"),
        (pd.DataFrame(np.eye(2)), "adjacency"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_spellings_are_explained(spec, message):
    with pytest.raises(PdgmError, match=message):
        DAG(spec)


def test_an_undirected_graph_refuses_arrows():
    with pytest.raises(ValueError, match="moralize"):
        as_graph(DAG(PAIRS))


def test_random_text_gives_a_graph_or_a_clear_error():
    pieces = ["a", "b", "c", " ", "->", "<-", "--", "<->", ";", ",", "\n", *'{}[]|:="\\', "dag{"]
    rng, read = np.random.default_rng(0), 0
    for _ in range(4000):
        try:
            read += bool(as_any_graph("".join(rng.choice(pieces, rng.integers(1, 9)))).edges)
        except PdgmError:
            continue
    assert read > 10


@pytest.mark.parametrize(
    ("text", "arrows"),  # as dagitty reads them
    [
        ("dag { a -> {b -> c} }", "ab ac bc"),
        ("dag G { a -> b }", "ab"),
        ('dag "my model" { a\n->\nb [beta=1] c <- a }', "ab ac"),
        ("dag { a -> {b -> {c d}} -> e }", "ab ac ad bc bd be ce de"),
        ('dag { graph [bb="0,0,1,1"] a [pos="1,2" exposure] ; a->b;;b->c }', "ab bc"),
        ('g <- dagitty("dag { \\"a\\" -> b }")', "ab"),
    ],
)
def test_dagittys_grammar(text, arrows):
    assert DAG(text) == DAG(list(map(tuple, arrows.split())))


@pytest.mark.parametrize(
    ("text", "graph"),
    [
        ("digraph { node [shape=box]; a -> b // c -> d\n}", DAG("a -> b")),
        ("/* x */ strict digraph { a:n -> b:s /* -> c */ edge [color=red] }", DAG("a -> b")),
        ('digraph { subgraph cluster_0 { label="}"; a b } {a b} -> "c" + "d" }', DAG("a, b -> cd")),
        ("digraph { a -> b [dir=back]; edge [dir=none] b -> c }", PDAG("a <- b - c")),
        ("graph G { rankdir=LR\n a -- b -- c\n# d -- e\n}", Graph("a - b - c")),
    ],
)
def test_dot_is_read_by_graphviz(text, graph):
    assert as_any_graph(text) == graph


@pytest.mark.parametrize(
    "text",
    [
        "digraph { a -> }",
        "digraph { a -> b } digraph { c -> d }",
        'digraph { a -> "b }',
        "dag { a -> b } c -> d",
        "dag { a -> b // c -> d\n}",
        "dag { a @-> b }",
        "a -> b [latent]",
    ],
)
def test_nothing_is_half_read(text, capfd):
    with pytest.raises(PdgmError, match="cannot be read"):
        as_any_graph(text)
    assert DAG("digraph { x -> y }").edges == (("x", "y"),) and not capfd.readouterr().err


def test_dagitty_text_means_the_same_however_it_is_laid_out():
    for seed in range(200):
        rng, (nodes, arrows) = np.random.default_rng(seed), random_arrows(seed)
        statements = [[f"v{v}", "[", "pos", "=", '"1,-2"', "]"] for v in nodes[1:]]
        statements.append(["v0", "[", rng.choice(["latent", "l", "u", "unobserved"]), "]"])
        for v in nodes:
            group = ["{", *(f'"v{b}"' for a, b in arrows if a == v), "}"]
            statements.append([f"v{v}", "->", *group] if seed % 2 else [*group, "<-", f"v{v}"])
        words = [w for k in rng.permutation(len(statements)) for w in statements[k]]
        text = "".join(w + rng.choice([" ", "\n", "\t\r\n"]) for w in ["dag", "{", *words, "}"])
        names = [f"v{v}" for v in nodes]
        assert DAG(text) == DAG([(names[a], names[b]) for a, b in arrows], names, latent="v0")


@pytest.mark.parametrize("header", ["dag", "digraph"])
def test_damaged_text_gives_an_error_or_loses_only_what_the_damage_touched(header):
    statements = ["a -> b", 'c [pos="1,2"]', "b -> {c d}", "d -> e [beta=1]"]
    pieces, read = [*'{}[]=,;"@\\>-\n', "->", "<-", "", "//", "/*"], 0
    if header == "digraph":
        pieces.remove("<-")  # in DOT, < opens a name that may run over many statements
    rng = np.random.default_rng(0)
    for _ in range(1000):
        k = rng.integers(len(statements))
        at = rng.integers(len(statements[k]))
        damaged = statements[k][:at] + rng.choice(pieces) + statements[k][at + rng.integers(2) :]
        text = ";\n".join([*statements[:k], damaged, *statements[k + 1 :], "y -> z"])
        try:
            graph = as_any_graph(f"{header} {{ {text} }}")
        except PdgmError:
            continue
        read += 1
        rest = DAG(f"dag {{ {' '.join(statements[:k] + statements[k + 1 :])} y -> z }}")
        assert set(rest.edges) <= set(graph.edges), text
    assert read > 100
