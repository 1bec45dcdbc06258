from itertools import islice

import numpy as np
import pandas as pd
import pytest

import pdgm
from benchmarks import random_dags

every_kind = pytest.mark.parametrize("kind", ["numeric", "categorical", "mixed"])


def recode(df, kind):
    cut = {"numeric": [], "categorical": df.columns, "mixed": df.columns[::2]}[kind]
    return df.assign(
        **{v: pd.cut(df[v], [-99, -0.4, 0.4, 99], labels=[*"lmh"]).astype(object) for v in cut}
    )


def normal(n, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


@every_kind
@pytest.mark.parametrize("method", ["exact", "order"])
def test_scattered_gaps_add_no_arrows(kind, method):
    df = recode(normal(1000, "abcdefghij"), kind)
    gappy = df.mask(np.random.default_rng(1).random(df.shape) < 0.02)
    assert len(gappy.gm.learn_dag(method=method).edges) <= len(df.gm.learn_dag(method=method).edges)


@every_kind
def test_gaps_that_depend_on_other_columns_invent_nothing(kind):
    df = normal(3000, "xyz")
    df = recode(df.assign(z=df.z.mask(df.x + df.y > 0)), kind)
    assert not df.gm.learn_dag().edges


@pytest.mark.parametrize("kind", ["numeric", "mixed"])
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_mediator_with_gaps_still_separates(kind, share):
    df = normal(4000, "amc")
    middle = df.a + df.m if kind == "numeric" else np.sign(df.a + df.m)
    df = df.assign(m=middle, c=middle + df.c)
    if kind == "mixed":
        df = df.assign(a=np.where(df.a > 0, "high", "low"), m=np.where(df.m > 0, "yes", "no"))
    df["m"] = df.m.mask(np.random.default_rng(1).random(len(df)) < share)
    assert df.gm.learn_dag() == pdgm.PDAG("a - m - c")


@pytest.mark.parametrize("draw", [random_dags.gaussian, random_dags.categorical, random_dags.mixed])
def test_rows_with_gaps_are_used(draw):
    df, truth = draw(20, 2, 3000, 3)
    gappy = df.mask(np.random.default_rng(0).random(df.shape) < 0.15)
    graph = gappy.gm.learn_dag(restarts=10)
    assert graph.n == 3000
    assert graph.skeleton().compare(truth.skeleton()).shd <= 3


def test_columns_that_are_never_seen_together_get_no_edge():
    df = normal(600, "ab").eval("c = a + b")
    df = df.assign(a=df.a.where(df.index < 300), c=df.c.where(df.index >= 300))
    assert not df.gm.learn_dag().adjacent("a", "c")


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_a_question_that_one_group_skips_gives_the_group_no_edge(kind):
    df = normal(2000, "xwg").eval("w = x + w")
    df = recode(df, kind).assign(g=np.where(df.g > 0, "asked", "skipped"))
    assert df.assign(w=df.w.where(df.g == "asked")).gm.learn_dag() == pdgm.PDAG("x - w; g")


def test_mostly_empty_columns_get_no_arrows_by_chance():
    for seed in range(5):
        df = normal(300, "abcdefgh", seed)
        assert not df.mask(np.random.default_rng(seed).random(df.shape) < 0.7).gm.learn_dag().edges


@every_kind
def test_one_gap_does_not_lose_a_weak_edge(kind):
    base = normal(1000, "ab")
    tables = (recode(base.assign(b=base.b + slope * base.a), kind) for slope in np.arange(40) / 100)
    *_, df = islice((df for df in tables if df.gm.learn_dag().edges), 2)  # just past the threshold
    assert df.assign(a=df.a.mask(df.index == 0)).gm.learn_dag().edges
