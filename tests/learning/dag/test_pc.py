from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import random_dags
from pdgm.learning.dag import pc, shortlist, testers
from pdgm.learning.dag.knowledge import Knowledge
from pdgm.learning.dag.skeleton import Tester as Independence
from pdgm.learning.dag.skeleton import find_skeleton
from pdgm.sources.blocks import gram, straight
from pdgm.sources.frame import FrameSource
from pdgm.sources.selection import select


def compelled(arrows):
    """Walk the class by reversing covered arrows (Chickering 1995), and keep what never turns."""
    seen, stack = {frozenset(arrows)}, [frozenset(arrows)]
    while stack:
        dag = stack.pop()
        for a, b in dag:
            if {u for u, v in dag if v == b} == {a} | {u for u, v in dag if v == a}:
                turned = dag - {(a, b)} | {(b, a)}
                stack += [turned] * (turned not in seen)
                seen.add(turned)
    return frozenset.intersection(*seen)


def test_an_oracle_gives_the_true_class():
    rng = np.random.default_rng(0)
    for _ in range(300):
        p = rng.integers(3, 8)
        names = rng.permutation(p)
        arrows = {*map(tuple, names[np.argwhere(np.triu(rng.random((p, p)) < 0.4, 1))].tolist())}
        dag = nx.DiGraph(list(arrows))
        dag.add_nodes_from(range(p))

        def oracle(tests, dag=dag):
            apart = [nx.is_d_separator(dag, x, y, set(z)) for *z, x, y in tests.tolist()]
            return np.where(apart, 0.0, -100.0), np.zeros(len(tests))

        knowledge = Knowledge(FrameSource(pd.DataFrame(columns=range(p))))
        skeleton = find_skeleton(Independence(oracle), np.zeros((p, p), bool), 0.01, p)
        rules = knowledge.rules(range(p))
        pattern, conflicts = pc.orient(skeleton, Independence(oracle), rules, knowledge, range(p))
        assert set(pattern.directed()) == compelled(arrows)
        assert set(pattern.undirected()) == {(min(e), max(e)) for e in arrows - compelled(arrows)}
        assert not conflicts


def test_conflicts_stay_undirected_and_are_listed():
    a, hidden, d, *noise = np.random.default_rng(0).normal(size=(5, 2000))
    df = pd.DataFrame({"a": a, "b": a + hidden + noise[0], "c": d + hidden + noise[1], "d": d})
    graph = df.gm.learn_dag(method="pc")
    assert set(graph.directed_edges) == {("a", "b"), ("d", "c")}
    assert graph.undirected_edges == (("b", "c"),)
    assert graph.conflicts == ("The tests point both ways on b - c.",)


def test_compiled_counting_changes_no_pvalue(monkeypatch):
    df, _ = random_dags.categorical(8, 3, 700, 0)
    plain = df.gm.learn_dag(method="pc").table
    monkeypatch.setattr(testers, "FEW_COLUMNS", 0)
    monkeypatch.setattr(testers, "MAX_TABLE", 100)
    pd.testing.assert_frame_equal(df.gm.learn_dag(method="pc").table, plain)


def test_screening_changes_no_edge(monkeypatch):
    df, _ = random_dags.gaussian(15, 4, 700, 0)
    plain = df.gm.learn_dag(method="pc").table.query("edge")
    monkeypatch.setattr(testers, "FEW_COLUMNS", 0)
    screened = df.gm.learn_dag(method="pc").table.query("edge")
    assert list(screened.index) == list(plain.index)
    assert np.log(screened.pvalue).tolist() == pytest.approx(np.log(plain.pvalue).tolist())


def test_the_shortlist_changes_no_edge_of_a_mixed_table(monkeypatch):
    df, _ = random_dags.mixed(10, 4, 1500, 0, logits=True)
    short = df.gm.learn_dag(method="pc")
    monkeypatch.setattr(shortlist, "TRIES", 1000)
    assert df.gm.learn_dag(method="pc").skeleton() == short.skeleton()


def test_the_shortlist_ranks_by_wilks_lambda():
    df, _ = random_dags.mixed(9, 5, 300, 1, logits=True)
    source = FrameSource(df)
    (x, *_), (y, *_) = (selection := select(source)).categorical, selection.numeric
    sets = list(combinations(set(range(9)) - {x, y}, 2))

    def left(*columns):
        design = pd.get_dummies(df.iloc[:, list(columns)], dtype=float).assign(one=1.0)
        return np.sum((df.iloc[:, y] - design @ np.linalg.lstsq(design, df.iloc[:, y])[0]) ** 2)

    best = sorted(sets, key=lambda given: left(*given) / left(*given, x))[:2]
    tests = np.array([(*given, x, y) for given in sets])
    found = shortlist.shortlist(
        gram(source, straight(source, range(9), selection.categorical)), tests
    )
    assert found[:, :2].tolist() == [sorted(given) for given in best]


def test_many_pairs_have_the_pvalues_of_scipy():
    df, _ = random_dags.gaussian(80, 1, 300, 0)
    table = df.gm.learn_dag(method="pc", max_parents=0).table
    expected = stats.pearsonr(df[table.x].to_numpy(), df[table.y].to_numpy()).pvalue
    assert table.pvalue.to_numpy() == pytest.approx(expected, rel=1e-10, abs=0)


def test_the_table_holds_the_test_that_parted_a_pair():
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=list("abc"))
    df = df.cumsum(axis=1)
    table = df.gm.learn_dag(method="pc").table.set_index(["x", "y"])
    expected = df.gm.ci_test("a", "c", "b", method="pearson").pvalue
    assert table.pvalue["a", "c"] == pytest.approx(expected)
