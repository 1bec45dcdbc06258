"""A column is left out only on evidence that chance could not give."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdgm
import pdgm.dask


@pytest.mark.parametrize(("groups", "columns"), [(20, 30), (5, 8), (12, 12)])
def test_a_short_rank_is_no_identity(groups, columns):
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(groups, columns)).repeat(15, axis=0)).add_prefix("x")
    df["own"] = rng.normal(size=len(df))
    assert df.gm.audit().used.all()
    assert dd.from_pandas(df, npartitions=3).gm.audit().used.all()


@pytest.mark.parametrize(
    ("origin", "span", "unit"), [(1.6e9, 9.5e7, 30), (1.6e12, 9.5e10, 50), (0, 1e4, 1e-3)]
)
def test_minutes_among_years_are_no_rounding(origin, span, unit):
    rng = np.random.default_rng(0)
    start, (load, noise) = origin + rng.uniform(0, span, 1000), rng.normal(size=(2, 1000))
    df = pd.DataFrame({"start": start, "load": load, "end": start + unit * (10 + load + noise)})
    expected = np.corrcoef(load, load + noise)[0, 1]
    assert df.gm.ci_test("end", "load", "start").effect == pytest.approx(expected, abs=0.005)
    with pytest.raises(pdgm.PdgmError, match="exact function"):
        df.assign(end=1.1 * start + 300).gm.ci_test("end", "load", "start")


def test_a_weighted_sum_on_many_different_rows_is_one():
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    assert df.assign(t=0.3 * df.a + 2 * df.b).gm.audit().used.tolist() == [True] * 3 + [False]


@pytest.mark.parametrize(("name", "level"), [("change", 0), ("weight_gain", 0), ("d", 70)])
def test_the_difference_is_left_out_in_any_order(name, level):
    pre, step = np.random.default_rng(0).normal(size=(2, 80))
    df = pd.DataFrame({"pre": pre + level, "post": pre + step + level})
    df[name] = df.post - df.pre
    for order in itertools.permutations(df):
        assert df[list(order)].gm.audit().query("not used").index.tolist() == [name]


def test_overlapping_identities_leave_independent_columns():
    a, b = np.random.default_rng(0).normal(size=(2, 80))
    df = pd.DataFrame({"total": a + b, "diff": a - b, "a": a, "b": b})
    for order in itertools.permutations(df):
        assert set(df[list(order)].gm.audit().query("used").index) == {"a", "b"}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"prefix": "colour"}, "colour"),
        ({"dtype": int}, "blue|dark_green|red"),
        ({"prefix": "eye_colour", "dtype": float, "drop_first": True}, "eye_colour"),
    ],
)
def test_dummies_are_one_variable(options, name):
    rng = np.random.default_rng(0)
    colour = pd.Series(rng.choice(["red", "dark_green", "blue"], 300))
    df = pd.get_dummies(colour, **options).assign(y=(colour == "red") + rng.normal(size=300))
    expected = df[["y"]].assign(c=colour).gm.ci_test("c", "y").pvalue
    for table in (df, dd.from_pandas(df, npartitions=3)):
        graph = table.gm.independence_graph()
        assert graph.edges == ((name, "y"),)
        assert "read as one variable" in repr(graph)
        assert table.gm.ci_test(name, "y").pvalue == pytest.approx(expected)
    gm = df.gm()
    assert len(gm.fit_bn(gm.learn_dag()).nodes) == 2
    assert gm.audit().index.tolist() == list(df)


def test_flags_that_meet_or_are_rare_stay_apart():
    flags = np.random.default_rng(1).random((200, 4)) < [0.4, 0.4, 0.02, 0.02]
    df = pd.DataFrame(flags, columns=["has_cat", "has_dog", "is_twin", "is_chief"])
    assert df.gm.independence_graph().nodes == tuple(df)
    with pytest.raises(KeyError, match="no column 'has'"):
        df.gm.ci_test("has", "is_twin")


@pytest.mark.parametrize(
    "matrix", [pd.DataFrame.corr, pd.DataFrame.cov, lambda df: df.corr().round(2).reset_index()]
)
def test_a_covariance_matrix_is_no_table_of_rows(matrix):
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 6)), columns=list("abcdef"))
    for call in (matrix(df).gm.independence_graph, lambda: matrix(df).gm.ci_test("a", "b")):
        with pytest.raises(pdgm.PdgmError, match="from_covariance"):
            call()
    assert df[:6].gm.ci_test("a", "b").n == 6
