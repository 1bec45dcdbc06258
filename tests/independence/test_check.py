"""`check`: which independencies it tests, and its overall p-value."""

import numpy as np
import pytest
from pytest import approx

import pdgm
from tests.independence.tables import levels, normal

crop = pdgm.datasets.crop()
rows = crop.sample(500, rng=0)


@pytest.mark.parametrize("graph", [crop, crop.dag, crop.dag.cpdag(), crop.dag.moralize()])
def test_each_pair_without_an_edge_is_tested_given_a_separator(graph):
    check, truth = rows.gm.check(graph), getattr(graph, "dag", graph)
    table = check.table
    assert len(table) == 15 - len(truth.edges)
    assert all(crop.dag.separated(*row) for row in zip(table.x, table.y, table.given))
    assert table.pvalue.is_monotonic_increasing
    assert check.pvalue == approx(min(table.pvalue[0] * len(table), 1))
    assert "contradict none" in repr(check)


def test_a_missing_arrow_comes_first():
    check = rows.gm.check("[G][E][V|G][N|V][W|V][C|N:W]")
    assert set(check.table.loc[0, ["x", "y"]]) == {"E", "V"}
    assert check.pvalue < 1e-20


def test_the_overall_p_value_holds_its_level():
    pvalues = [crop.sample(100, rng=seed).gm.check(crop).pvalue for seed in range(100)]
    assert np.mean(np.array(pvalues) < 0.05) <= 0.09


def test_latent_nodes_need_no_column():
    graph = "dag { V [latent] G -> V; E -> V; V -> N; V -> W; N -> C; W -> C }"
    table = rows.drop(columns="V").gm.check(graph).table
    assert set(map(frozenset, zip(table.x, table.y))) == set(map(frozenset, ["GE", "GC", "EC"]))


def test_a_complete_graph_implies_nothing():
    assert rows.gm.check("G -> V").pvalue == 1


def test_tests_without_information_are_no_agreement():
    df = levels(100, "xy", 3)
    with pytest.raises(pdgm.PdgmError, match="None of the graph's independencies can be tested"):
        df.assign(z=df.x).gm.check("x -> z; z -> y")


def test_a_node_without_a_column_and_a_huge_graph_are_refused():
    with pytest.raises(KeyError, match="no column 'Q'"):
        rows.gm.check("G -> Q")
    with pytest.raises(pdgm.PdgmError, match="at most 500 nodes"):
        normal(5, range(501)).gm.check(pdgm.Graph([], range(501)))
