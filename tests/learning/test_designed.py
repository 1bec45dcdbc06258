"""Graphs of rows in clusters and in time."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdgm
import pdgm.dask
from pdgm import Lag


def pairs(graph):
    return {"".join(sorted(map(str, edge))) for edge in graph.edges}


def people(rng, count=30):
    """a and b are related within a person, c and d between people, and e and f not at all."""
    unit = np.repeat(np.arange(count), 20)
    between, within = rng.normal(size=(count, 6)), rng.normal(size=(len(unit), 6))
    within[:, 1] += within[:, 0]
    between[:, 3] += 2 * between[:, 2]
    return pd.DataFrame(between[unit] + within, columns=list("abcdef")).assign(person=unit)


def test_clusters_give_no_false_edges():
    df = people(np.random.default_rng(0))
    for table in (df, dd.from_pandas(df, npartitions=2)):
        assert pairs(table.gm.independence_graph()) == pairs(table.gm.learn_dag()) == {"ab", "cd"}
    assert len(df.gm(cluster=False).independence_graph(list("abcdef")).edges) > 2
    graph = pickle.loads(pickle.dumps(df.gm.independence_graph(bootstrap=3)))
    assert graph.table.edge.sum() == 2
    assert graph.table.set_index(["x", "y"]).stability["a", "b"] == 1


def test_the_two_networks_of_repeated_measures():
    df = people(np.random.default_rng(1), 60).assign(tall=lambda df: df.person % 2 == 0)
    within, between = (df.gm.independence_graph(level=level) for level in ("within", "between"))
    assert (pairs(within), pairs(between)) == ({"ab"}, {"cd"})
    assert ("tall" in within.nodes, "tall" in between.nodes) == (False, True)
    apart = df[["a", "b"]] - df.groupby("person")[["a", "b"]].transform("mean")
    assert within.table.effect[0] == pytest.approx(apart.a.corr(apart.b), abs=0.01)
    assert "ab" in pairs(df.gm.independence_graph(level="within", method="glasso"))
    with pytest.raises(pdgm.PdgmError, match="needs clusters"):
        df.gm(cluster=False).independence_graph(level="within")


def test_weights_undo_a_sample_that_joins_two_columns():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc"))
    chance = np.where(df.a * df.b > 0, 0.5, 0.1)
    df = df.assign(c=df.c + df.b, w=1 / chance)[rng.random(6000) < chance]
    assert pairs(df.gm(weights="w").independence_graph()) == {"bc"}
    assert pairs(df.gm.independence_graph(list("abc"))) == {"ab", "bc"}


def dated(values, names):
    days = pd.date_range("2020-01-01", periods=len(values), name="day")
    return pd.DataFrame(values, days, list(names))


def test_unrelated_walks_get_no_edge_and_a_delay_gets_one():
    noise = np.random.default_rng(0).normal(size=(304, 6))
    df = dated(noise[4:].cumsum(axis=0), "abcdef")
    assert df.gm.independence_graph().edges == df.gm.learn_dag().edges == ()
    graph = df.assign(e=noise[4:, 4], f=noise[4:, 5] + noise[:-4, 4]).gm.independence_graph()
    assert graph.table.query("edge")[["x", "y", "lag"]].to_numpy().tolist() == [["e", "f", 4]]


def system(rng, steps=500):
    values = rng.normal(size=(steps, 3))
    for t in range(2, steps):
        values[t, 0] += 0.7 * values[t - 1, 0]
        values[t, 1] += 0.5 * values[t - 1, 1] + 0.6 * values[t - 2, 0]
        values[t, 2] += 0.4 * values[t - 1, 2] + 0.8 * values[t, 1]
    return dated(values, "xyz")


ARROWS = {(Lag("x"), "x"), (Lag("y"), "y"), (Lag("z"), "z"), (Lag("x", 2), "y"), ("y", "z")}


@pytest.mark.parametrize("kind", ["plain", "seasonal", "panel", "dask"])
def test_lagged_arrows(kind):
    rng = np.random.default_rng(0)
    df = system(rng)
    if kind == "seasonal":
        df = df.add(4.0 * (df.index.day_of_week > 4) + np.arange(500) / 50, axis=0)
    if kind == "panel":
        df = pd.concat({k: system(rng, 150) + 5 * k for k in range(3)}, names=["store"])
    dag = (dd.from_pandas(df, npartitions=3) if kind == "dask" else df).gm.learn_dag(lags=3)
    assert set(dag.directed_edges) == set(dag.edges) == ARROWS


def test_a_series_is_drawn_once_with_the_lags_on_its_arrows():
    source = system(np.random.default_rng(0)).gm.learn_dag(lags=2).to_graphviz().source
    assert "t−2" in source
    assert "[t-" not in source


@pytest.mark.parametrize(
    ("lags", "message"), [(1.5, "whole number"), (200, "too few"), (999, "limit")]
)
def test_lags_that_cannot_be(lags, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        system(np.random.default_rng(0)).gm.learn_dag(lags=lags)
