"""The independence graph by tests."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pdgm
from tests.independence.tables import levels, mixed, normal


def learn(df, **options):
    return df.gm.independence_graph(method="tests", **options)


def pairs(edges):
    return set(map(frozenset, edges))


def chain(n, p, categorical=False):
    values = normal(n, range(p)).to_numpy(copy=True)
    for j in range(1, p):
        before = np.sign(values[:, j - 1]) if categorical else values[:, j - 1]
        values[:, j] = 0.7 * (values[:, j] + before)
    df = pd.DataFrame(values > 0 if categorical else values)
    return df, pairs(zip(range(p), range(1, p)))


def test_breast_cancer():
    graph = learn(pdgm.datasets.breast_cancer())
    assert graph.edges == (("centre", "grade"),)
    assert graph.table.statistic.tolist() == approx([13.781196, 0.600069, 4.072425], abs=1e-6)


def test_whittakers_butterfly():
    names = ["mechanics", "vectors", "algebra", "analysis", "statistics"]
    lower = [
        [305.768025],
        [127.222571, 172.842215],
        [101.579415, 85.157262, 112.885972],
        [106.272727, 94.672936, 112.113375, 220.380355],
        [117.404911, 99.012017, 121.870559, 155.535528, 297.755355],
    ]
    marks = pdgm.from_covariance(
        pd.DataFrame(map(pd.Series, lower), names).set_axis(names, axis=1), 88
    )
    assert pairs(marks.independence_graph(correction=None).cliques()) == pairs(
        [names[:3], names[2:]]
    )


def test_the_table_holds_each_pairs_test_given_the_rest():
    df = mixed(400).drop(columns="grade")
    table = learn(df, alpha=0.2, correction="holm").table
    tests = [(x, y, df.columns.drop([x, y])) for x, y in zip(table.x, table.y)]
    wanted = df.gm.ci_tests(tests, correction="holm")
    assert table.adjusted.tolist() == approx(wanted.adjusted.tolist())
    assert table.edge.tolist() == (wanted.adjusted <= 0.2).tolist()


@pytest.mark.parametrize(
    ("n", "p", "categorical", "gaps", "given"),
    [
        (1000, 30, False, 0, "all other columns"),
        (80, 150, False, 0, "Markov blankets"),
        (500, 40, False, 0.05, "Markov blankets"),
        (1000, 20, True, 0.05, "Markov blankets"),
        (1000, 80, True, 0, "Markov blankets"),
    ],
)
def test_a_chain_is_found_in_wide_and_gappy_tables(n, p, categorical, gaps, given):
    df, truth = chain(n, p, categorical)
    graph = learn(df.mask(np.random.default_rng(1).random(df.shape) < gaps))
    assert 2 * len(pairs(graph.edges) & truth) / (len(graph.edges) + len(truth)) > 0.9
    assert given in repr(graph)


def test_independent_columns_seldom_gain_an_edge():
    tables = [normal(20, range(60), seed) for seed in range(30)]
    tables += [levels(60, range(14), 3, seed) for seed in range(10)]
    assert sum(bool(learn(df).edges) for df in tables) <= 5


def test_gaps_invent_no_edge():
    df = normal(1000, "xyzw")
    assert not learn(df.assign(z=df.z.mask(df.x + df.y > 0))).edges
    df = normal(500, range(10))
    assert not learn(df.mask(np.random.default_rng(1).random(df.shape) < 0.02)).edges


def test_one_sparse_column_costs_the_others_no_rows():
    df, truth = chain(400, 5)
    graph = learn(df.assign(rare=normal(400, "r", seed=1).r.where(df.index < 20)))
    assert pairs(graph.edges) == truth
    assert set(graph.table.n[graph.table.edge]) == {400}
    assert "complete in its columns: 20 or more" in repr(graph)


@pytest.mark.parametrize("df", [mixed(120), chain(300, 12, True)[0]])
def test_the_order_of_columns_changes_nothing(df):
    assert pairs(learn(df).edges) == pairs(learn(df.iloc[::-1, ::-1]).edges)


def test_a_constant_is_isolated_and_a_total_left_out():
    df, truth = chain(300, 4)
    with pytest.warns(pdgm.PdgmWarning, match="'flat'") as caught:
        graph = learn(df.assign(flat=0.1, total=df[0] + df[1] + df[2]))
    assert (pairs(graph.edges), len(caught)) == (truth, 1)
    assert graph.nodes == (0, 1, 2, 3, "flat")


def test_a_pair_that_cannot_be_tested_is_said_to_be():
    df, _ = chain(200, 4)
    df.loc[:99, 0], df.loc[100:, 3] = np.nan, np.nan
    graph = learn(df)
    assert "0 - 3" in next(line for line in repr(graph).splitlines() if "No test could" in line)
    assert graph.table.set_index(["x", "y"]).pvalue.isna()[0, 3]


def test_a_pair_that_the_screen_passes_over_has_the_textbooks_figures():
    df, _ = chain(100, 17)
    table = learn(df).table.query("pvalue > 0.2").head(10)
    for row in table.itertuples():
        given = np.c_[np.ones(100), df.drop(columns=[row.x, row.y])]
        a, b = (df[c] - given @ np.linalg.lstsq(given, df[c])[0] for c in (row.x, row.y))
        r = np.corrcoef(a, b)[0, 1]
        assert (row.dof, row.statistic) == (83, approx(r * np.sqrt(83 / (1 - r * r))))
    assert len(table) == 10
