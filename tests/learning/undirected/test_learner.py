import pickle

import numpy as np
import pandas as pd
import pytest

import pdgm


def chain(n, p, seed=0):
    x = np.random.default_rng(seed).normal(size=(n, p))
    for j in range(1, p):
        x[:, j] += 0.6 * x[:, j - 1]
    return pd.DataFrame(x)


@pytest.mark.parametrize(
    ("n", "p", "options", "method"),
    [
        (300, 3, {}, "bic"),
        (14, 10, {}, "bic"),
        (30_000, 6, {}, "bic"),
        (30, 301, {}, "blankets"),
        (300, 13, {"alpha": 0.05}, "tests"),
        (300, 13, {"correction": None}, "tests"),
        (300, 4, {"penalty": 0.1}, "glasso"),
        (300, 4, {"correlation": "spearman"}, "glasso"),
        (300, 4, {"method": "bic", "penalty": 2}, "bic"),
    ],
)
def test_the_table_and_the_options_choose_the_method(n, p, options, method):
    assert chain(n, p).gm.independence_graph(**options).method == method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "glasso", "alpha": 0.01}, "alpha= is an option of method='tests'"),
        ({"alpha": 0.01, "penalty": 0.1}, "penalty= is an option"),
        ({"method": "lasso"}, "glasso"),
        ({"penalty": 0}, "above 0"),
        ({"gamma": -1}, "0 or more"),
        ({"correlation": "kendall"}, "spearman"),
        ({"bootstrap": 2.5}, "whole number"),
        ({"bootstrap": 10**9}, "fewer samples"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        chain(50, 3).gm.independence_graph(**options)


@pytest.mark.parametrize("method", ["tests", "bic", "blankets", "glasso"])
def test_every_method_gives_the_same_kind_of_result(method):
    df = chain(400, 4).set_axis(["a", ("b", 1), 0, "d e"], axis=1)
    with pytest.warns(pdgm.PdgmWarning, match="'flat'"):
        graph = df.assign(flat=1.0).gm.independence_graph(method=method, bootstrap=10)
    graph = pickle.loads(pickle.dumps(graph))
    assert graph.adjacent("a", ("b", 1))
    assert graph.neighbors("flat") == ()
    assert {"x", "y", "edge", "effect", "stability", "low", "high"} <= set(graph.table)
    assert graph.table.edge.sum() == len(graph.edges)
    assert "10 bootstrap samples; 400 rows" in repr(graph)


def test_bootstrap_intervals_are_those_of_normal_theory():
    df = chain(1000, 3)
    graph = df.gm.independence_graph(method="glasso", penalty=1e-4, bootstrap=300)
    precision = np.linalg.inv(df.cov())
    r = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    expected = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(1000 - 4))
    np.testing.assert_allclose(graph.table.loc[0, ["low", "high"]].tolist(), expected, atol=0.012)


def test_stability_tells_real_edges_from_absent_ones_and_repeats():
    first, second = (
        chain(500, 3).gm.independence_graph(method="bic", bootstrap=20).table for _ in range(2)
    )
    pd.testing.assert_frame_equal(first, second)
    assert first.stability.round().tolist() == [1, 0, 1]


@pytest.mark.parametrize("method", ["tests", "bic", "blankets", "glasso"])
def test_a_rare_flag_survives_the_bootstrap(method):
    df = chain(100, 3).assign(flag=np.arange(100) == 7)
    assert df.gm.independence_graph(method=method, bootstrap=15).table.stability.max() == 1


def test_explained_variance_is_the_adjusted_r_squared_on_the_neighbours():
    import statsmodels.formula.api as smf

    df = chain(600, 3).set_axis(list("abc"), axis=1)
    df["g"] = pd.cut(df.c + np.random.default_rng(1).normal(size=600), [-9, -1, 1, 9]).cat.codes
    graph = df.gm.independence_graph()
    assert graph.neighbors("c") == ("b", "g")
    expected = smf.ols("c ~ b + C(g)", df).fit().rsquared_adj
    assert graph.centrality().explained["c"] == pytest.approx(expected, abs=0.005)
