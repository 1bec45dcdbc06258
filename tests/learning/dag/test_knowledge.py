from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pdgm
from benchmarks import random_dags

every_method = pytest.mark.parametrize("method", ["exact", "order", "pc"])


def normal(n, columns):
    values = np.random.default_rng(0).normal(size=(n, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


@every_method
def test_a_forbidden_edge_makes_no_collider(method):
    df = normal(500, "abc").cumsum(axis=1)
    graph = df.gm.learn_dag(method=method, forbid=[("a", "c"), ("c", "a")])
    assert graph == pdgm.PDAG("a - b - c") == df.gm.learn_dag(method=method, forbid="a - c")
    assert not graph.conflicts


@every_method
def test_no_arrow_enters_the_earliest_tier_and_the_clash_is_listed(method):
    df = normal(500, "abc").eval("c = a + b + c")
    graph = df.gm.learn_dag(method=method, tiers=["c", ["a", "b"]])
    assert set(graph.directed_edges) == {("c", "a"), ("c", "b")}
    assert graph.conflicts == tuple(f"The data favour {v} -> c, against the tiers." for v in "ab")


@every_method
@pytest.mark.parametrize(
    "known", [{"require": "a -> b"}, {"forbid": ("b", "a")}, {"tiers": [*"ab"]}]
)
def test_knowledge_carries_through_to_other_edges(method, known):
    graph = normal(500, "abcd").cumsum(axis=1).gm.learn_dag(method=method, **known)
    assert graph == pdgm.PDAG("a -> b -> c -> d")


@every_method
@pytest.mark.parametrize("draw", [random_dags.gaussian, random_dags.mixed])
def test_random_knowledge_holds_in_the_class(method, draw):
    for seed in range(2 if (method, draw) == ("pc", random_dags.mixed) else 12):
        df, _ = draw(6, 3, 400, seed)
        rng = np.random.default_rng(seed)
        a, b, c, d, e, _ = rng.permutation(df.columns).tolist()
        pairs = [pair for pair in permutations(df.columns, 2) if rng.random() < 0.2]
        require = [(a, c), (c, e)]
        forbid = [pair for pair in pairs if pair not in require]
        graph = df.gm.learn_dag(
            method=method, tiers=[[a, b], [c, d]], require=require, forbid=forbid, max_parents=2
        )
        possible = {*graph.edges, *(edge[::-1] for edge in graph.undirected_edges)}
        assert set(require) <= set(graph.directed_edges)
        assert not possible & {*forbid, (c, a), (c, b), (d, a), (d, b)}
        assert all(len(graph.parents(v)) <= 2 for v in df.columns)


@every_method
def test_no_path_leads_back_through_a_column_without_a_tier(method):
    df = normal(3000, "abcd").eval("c = a + b + c").eval("d = c + d")
    graph = df.gm.learn_dag(method=method, tiers=["d", "a"])
    arrows = nx.from_edgelist(graph.directed_edges, nx.DiGraph)
    assert "a" not in arrows or "d" not in nx.descendants(arrows, "a")
    assert graph.conflicts


@every_method
def test_tiers_direct_an_edge_that_could_only_lead_back(method):
    df = normal(2000, "abc").cumsum(axis=1)
    graph = df.gm.learn_dag(method=method, tiers=["a", "c"], forbid="c -> b")
    assert graph == pdgm.PDAG("a - b -> c")
    graph = df.gm.learn_dag(method=method, tiers=["a", "c"], forbid="a -> b")
    assert graph == pdgm.PDAG("a <- b -> c")


@every_method
def test_an_ellipsis_is_the_tier_of_all_other_columns(method):
    df = normal(500, "abcd").cumsum(axis=1)
    graph = df.gm.learn_dag(method=method, tiers=[..., ["a"]])
    assert graph == pdgm.PDAG("a <- b - c - d")
    assert "In no tier" not in repr(graph)
    assert "either way: 'b' and 'c'" in repr(df.gm.learn_dag(method=method, tiers=["a", "d"]))


@every_method
def test_max_parents_keeps_the_strongest(method):
    df = normal(2000, "abcy").eval("y = 2 * a + 2 * b + 0.4 * c + y")
    graph = df.gm.learn_dag(method=method, max_parents=2, tiers=[[*"abc"], "y"])
    assert graph == pdgm.PDAG("a -> y <- b", nodes=df.columns)
    assert not df.gm.learn_dag(method=method, max_parents=0).edges


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"require": "a -> b", "forbid": "a -> b"}, "a -> b is required, against a forbidden"),
        ({"require": "b -> a", "tiers": [*"ab"]}, "b -> a is required, against the tiers"),
        ({"require": "b -> c -> a", "tiers": [*"ab"]}, "lead from b to a"),
        ({"require": "a -> b -> c -> a"}, "cycle: a -> b -> c -> a"),
        ({"require": "a -> c <- b", "max_parents": 1}, "a -> c, b -> c"),
        ({"require": "a - b"}, "Write a -> b or b -> a"),
        ({"tiers": [["a"], ["a", "b"]]}, "'a' is in two tiers"),
        ({"tiers": [..., "a", ...]}, "Write it once"),
        ({"tiers": "a"}, "lists groups"),
        ({"forbid": "a -> z"}, "no column 'z'"),
        ({"columns": [*"ab"], "tiers": ["c"]}, "'c', which the search does not use"),
        ({"max_parents": -1}, "whole number"),
    ],
)
def test_contradictions_name_the_edges(known, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        normal(50, "abc").gm.learn_dag(**known)


def test_required_parents_that_cannot_be_fitted_are_refused():
    df = pd.DataFrame(np.random.default_rng(0).choice([*"pqrst"], (60, 4)), columns=[*"abcd"])
    with pytest.raises(pdgm.PdgmError, match="required parents of 'd'"):
        df.gm.learn_dag(require="a, b, c -> d")


@every_method
@pytest.mark.parametrize("tiers", ["ad", "da"])
def test_the_member_of_a_class_leads_no_chain_back(method, tiers):
    df, (early, late) = normal(2000, "abcd").cumsum(axis=1), tiers
    graph = df.gm.learn_dag(method=method, tiers=[early, late])
    assert len(graph.undirected_edges) == 3
    for dag in graph.to_dag(), graph.to_dag([late]), df.gm.fit_gbn(graph).dag:
        assert early not in dag.descendants(late)


def test_pc_conditions_on_as_many_nodes_as_max_parents():
    graph = normal(1000, "abc").cumsum(axis=1).gm.learn_dag(method="pc", max_parents=1)
    assert graph == pdgm.PDAG("a - b - c")
    assert not graph.conflicts
