"""Lags stay within their unit, and never jump over a missing step."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pdgm
from pdgm import Lag


def lagged(gm, label):
    source = gm._source()
    j = source.index(label)
    return source.rows([j]).values(j)


@pytest.mark.parametrize("step", ["D", "B", "MS", "QE", "YS", "h"])
def test_lags_of_a_shuffled_panel_with_holes(step):
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [["a", "b", "c"], pd.date_range("2001-01-01", periods=40, freq=step)],
        names=["shop", "when"],
    )
    df = pd.DataFrame({"x": rng.normal(size=120)}, index).reset_index()
    held = (rng.random(120) < 0.9) & (df.index % 40 != 17)
    df["expected"] = df.x.where(held).groupby(df.shop).shift(2)
    df = df[held].sample(frac=1, random_state=0)
    assert lagged(df.gm, Lag("x", 2)) == approx(df.expected.to_numpy(), nan_ok=True)


def test_off_any_grid_a_lag_is_the_row_before():
    df = pd.DataFrame(np.random.default_rng(0).exponential(size=(30, 2)), columns=["at", "x"])
    expected = df.sort_values("at").x.shift().sort_index()
    assert lagged(df.gm(time="at"), Lag("x")) == approx(expected.to_numpy(), nan_ok=True)
    with pytest.raises(pdgm.PdgmError, match="Lags need the time"):
        lagged(df.gm, Lag("x"))


def test_a_lag_is_a_column_like_any_other():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(
        {"day": np.arange(80), "x": rng.normal(size=80), "k": rng.choice(["u", "v"], 80)}
    )
    by_hand = df.assign(a=df.x.shift(), b=df.k.shift()).gm(time=False)
    gm = df.gm(time="day")
    assert gm.prob({"k": "u"}, {Lag("k"): "u"}).value == by_hand.prob("k == 'u'", "b == 'u'").value
    test = gm.ci_test(Lag("x"), "x", Lag("k"), method="pearson")
    assert test.pvalue == approx(by_hand.ci_test("a", "x", "b", method="pearson").pvalue)
    with pytest.raises(pdgm.PdgmError, match="cannot allow for time="):
        gm.ci_test("k", "x", method="f")
    with pytest.raises(pdgm.PdgmError, match="whole number of steps"):
        Lag("x", 0)
