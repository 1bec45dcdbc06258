"""Fits that follow clusters and weights, and forecasts from lags."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import signal

import pdgm
import pdgm.dask
from pdgm import Lag


def schools(seed, count=40):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(count), rng.integers(5, 30, count))
    x, y = rng.normal(size=(2, count))[:, unit] + rng.normal(size=(2, len(unit))) * [[0.3], [1]]
    return pd.DataFrame({"school": unit, "x": x, "y": y + x, "w": rng.lognormal(size=len(unit))})


def slope(net):
    return net.effect("x", "y")


def test_a_survey_has_weighted_least_squares_and_its_sandwich():
    df = schools(0)
    groups = {"groups": df.school, "use_correction": False}
    fit = smf.wls("y ~ x", df, weights=df.w).fit(cov_type="cluster", cov_kwds=groups)
    for table in (df, df.assign(w=df.w * 1e5), dd.from_pandas(df, npartitions=3)):
        found = slope(table.gm(cluster="school", weights="w").fit_gbn("x -> y"))
        assert (found.value, found.se) == approx((fit.params.x, fit.bse.x * (40 / 39) ** 0.5), 1e-4)


def test_intervals_cover_under_clusters():
    tables = [schools(seed, 20) for seed in range(60)]
    ends = np.array(
        [
            [slope(gm.fit_gbn("x -> y")).interval() for gm in (df.gm, df.gm(cluster=False))]
            for df in tables
        ]
    )
    covered, naive = ((ends[..., 0] < 1) & (ends[..., 1] > 1)).mean(axis=0)
    assert covered >= 0.9 > 0.7 > naive


def test_every_kind_of_node_follows_the_design(tmp_path):
    df = schools(1).assign(f=lambda df: df.y > 0, g=lambda df: df.x > 0, y=lambda df: np.exp(df.y))
    df.loc[::17, "x"] = np.nan
    dag = "g -> x; x -> y; x -> f"
    net = df.gm(weights="w").fit_bn(dag)
    assert net.prob("g").value == approx(np.average(df.g, weights=df.w), abs=0.005)
    df.gm.fit_bn(dag).save(tmp_path / "net.json")
    clustered, naive = pdgm.load(tmp_path / "net.json"), df.gm(cluster=False).fit_bn(dag)
    for on in ("y", "f == True"):
        assert clustered.effect("g", on).se > 1.3 * naive.effect("g", on).se


def series(seed=0, step="D", steps=400):
    noise = np.random.default_rng(seed).normal(size=(2, steps))
    x = signal.lfilter([1], [1, -0.7], noise[0])
    days = pd.date_range("2001-01-01", periods=steps, freq=step)
    return pd.DataFrame({"day": days, "x": x, "y": 2 * np.append([0, 0], x[:-2]) + noise[1]})


def test_a_lagged_network_has_the_regressions_effects_and_forecasts(tmp_path):
    df = series()
    df.gm.fit_bn(df.gm.learn_dag(lags=2)).save(tmp_path / "net.json")
    net = pdgm.load(tmp_path / "net.json")
    rows = df.assign(a=df.x.shift(1), b=df.x.shift(2)).dropna()
    own, other = smf.ols("x ~ a", rows).fit(), smf.ols("y ~ b", rows).fit()
    assert net.effect(Lag("x", 2), "y").value == approx(other.params.b)
    assert net.predict(df.drop(columns="y"), "y")[2:].to_numpy() == approx(
        other.fittedvalues.to_numpy()
    )
    ahead, means = net.forecast(df.sample(frac=1, random_state=0), 3), [*df.x[-2:]]
    for _ in range(3):
        means.append(own.params @ [1, means[-1]])
    assert ahead["x", "mean"].to_numpy() == approx(means[2:], abs=0.05)
    assert ahead["y", "mean"].to_numpy() == approx(
        [other.params @ [1, m] for m in means[:3]], abs=0.08
    )
    assert ahead["y", "sd"].iloc[2] == approx(
        (other.scale + own.scale * other.params.b**2) ** 0.5, 0.03
    )


@pytest.mark.parametrize("step", ["D", "B", "h", "W", "MS", "ME", "QS", "YE"])
def test_a_forecast_goes_on_in_the_tables_own_steps(step):
    whole = series(step=step, steps=66)
    net = whole[:60].gm.fit_gbn([(Lag("x"), "x")])
    assert net.forecast(whole[:60], 6).index.tolist() == whole.day[60:].tolist()


def test_each_unit_of_a_panel_goes_on_from_its_own_last_row():
    df = pd.concat({"a": series(0), "b": series(1)[:-5]}, names=["shop", None]).reset_index(0)
    df["up"] = df.x > 0
    net = df.gm.fit_bn([(Lag("x"), "x"), ("x", "up"), (Lag("up"), "y")], form="textbook", prior=1)
    ahead = net.forecast(df, 2)
    for shop, own in df.groupby("shop"):
        assert ahead.loc[shop].index[0] == own.day.iloc[-1] + pd.Timedelta(days=1)
        assert ahead.loc[shop]["x", "mean"].iloc[0] == approx(0.7 * own.x.iloc[-1], abs=0.2)
    assert ahead["up", "probability"].between(0.5, 1).all()
    with pytest.raises(pdgm.PdgmError, match="value there is missing"):
        net.forecast(df.assign(x=df.x.mask(df.day == df.day.max())), 1)
    with pytest.raises(pdgm.PdgmError, match="needs a network with lags"):
        df.gm.fit_gbn("x -> y").forecast(df, 1)


def test_row_methods_and_checks_find_each_rows_past():
    df = series()
    net = df.gm.fit_bn([(Lag("x"), "x"), (Lag("x", 2), "y"), (Lag("x", 2), Lag("x"))])
    filled = net.impute(df.assign(y=df.y.mask(df.index == 9)))
    assert list(filled) == list(df)
    assert filled.y[9] == approx(2 * df.x[7], abs=0.2)
    assert len(net.diagnose(df).table)
    assert df.gm.check(net).pvalue > 0.01
    assert df.gm.ci_test(Lag("x", 2), "y").lag == 0
    with pytest.raises(pdgm.PdgmError, match="lacks the past"):
        net.predict(dd.from_pandas(df, npartitions=2), "y")
