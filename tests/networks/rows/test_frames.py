import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from pytest import approx
from scipy import special, stats

import pdgm
from pdgm import Gaussian, Logit, LogNormal, Network, Table
from pdgm.networks.rows import completion
from tests.networks.oracles import Brute, random_network, with_gaps

CROP = pdgm.datasets.crop()
SHOP = Network(
    {
        "plan": Table(["year", "month"], [0.7, 0.3]),
        "kids": Table([0, 1, 2], [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]], "plan"),
        "spend": Gaussian(50, sd=10),
        "churn": Logit([False, True], 4, {"spend": -0.1, "plan": {"month": 1}}),
    }
)


@pytest.mark.parametrize("categorical, numeric", [(0, 6), (5, 0), (3, 3)])
def test_rows_equal_brute_force(categorical, numeric, monkeypatch):
    rng = np.random.default_rng(numeric)
    for trial in range(8):
        monkeypatch.setattr(completion, "BUDGET", 200 if trial % 3 else 2**21)
        net = random_network(rng, categorical, numeric, zeros=trial % 2)
        df = with_gaps(net.sample(8, rng=rng), rng, 0.35).drop(columns=[*net.nodes[1 : trial % 3]])
        target = net.nodes[rng.integers(len(net.nodes))]
        options = {"probabilities": True} if target in net.levels else {"interval": 0.9}
        predicted, logpdf = net.predict(df, target, **options), net.logpdf(df)
        filled = net.impute(df)
        for i, row in df.iterrows():
            given = row.dropna().to_dict()
            brute = Brute(net, given)
            assert logpdf[i] == approx(brute.loglik, abs=1e-9)
            for v in df.columns.intersection(brute.numeric):
                assert filled.loc[i, v] == approx(brute.mean[brute.numeric.index(v)], abs=1e-9)
            for v in df.columns.intersection(net.levels) if trial % 2 == 0 else ():
                assert filled.loc[i, v] == net.levels[v][brute.probabilities(v).argmax()]
            given.pop(target, None)
            brute, found = Brute(net, given), predicted.loc[i]
            if target in net.levels:
                assert_allclose(found, brute.probabilities(target), atol=1e-9)
            else:
                k = brute.numeric.index(target)
                assert (found["mean"], found["sd"]) == approx(
                    (brute.mean[k], brute.cov[k, k] ** 0.5)
                )
                assert [brute.cdf(target, found[end]) for end in ("low", "high")] == approx(
                    [0.05, 0.95]
                )


def test_order_index_and_observed_cells_are_kept():
    df = pd.DataFrame({"id": list("abcd"), "V": [80, None, 20, None], "C": 1.0}, [9, 3, 5, 3])
    before = df.copy()
    predicted = CROP.predict(df, "C")
    assert predicted.index.tolist() == [9, 3, 5, 3] and predicted.name == "C"
    assert_allclose(predicted, [65.6, 50, 34.4, 50], atol=1e-3)
    filled = CROP.impute(df, interval=0.95)
    assert_frame_equal(filled["estimate"].mask(df.isna()), df)
    assert_allclose(filled["high"]["V"].iloc[1], CROP.query("V", {"C": 1}).interval().high)
    assert filled["low"]["V"].iloc[0] == 80
    assert_frame_equal(df, before)
    assert (
        CROP.predict(df[:0], "C").empty and CROP.impute(df[:0]).empty and CROP.logpdf(df[:0]).empty
    )


@pytest.mark.parametrize("text", [object, "string", "string[pyarrow]", "category"])
@pytest.mark.parametrize("whole", [float, "Int64", object, "category", "int64[pyarrow]"])
def test_every_storage_gives_one_answer(text, whole):
    plain = pd.DataFrame(
        {"plan": ["year", None, None, "month"], "kids": [1, 2, 0, None], "spend": [40, 50, None, 9]}
    )
    df = plain.assign(plan=[" year ", "", None, "month"])
    df = df.astype({"plan": text, "kids": whole, "spend": whole})
    assert_series_equal(SHOP.logpdf(df), SHOP.logpdf(plain))
    filled = SHOP.impute(df)
    assert filled["plan"].tolist() == [" year ", "year", "month", "month"]
    assert filled["kids"].tolist() == [1, 2, 0, 0] and filled["spend"].tolist() == [40, 50, 50, 9]
    assert (filled.dtypes.astype(str) == df.dtypes.astype(str))[["plan", "kids"]].all()


def test_empty_columns_and_dates_are_filled_in_kind():
    assert SHOP.impute(pd.DataFrame({"plan": [np.nan], "kids": [2]})).plan.tolist() == ["year"]
    net = Network({"day": Gaussian(10.5, sd=1)})
    for zone in (None, "UTC"):
        df = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", None]).tz_localize(zone)})
        assert net.impute(df).day[1] == pd.Timestamp("1970-01-11 12:00", tz=zone)


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%m/%d/%Y"])
def test_dates_as_text_are_read_as_the_fit_read_them(written):
    days = pd.Series(pd.date_range("2020-01-01", periods=40))
    df = pd.DataFrame({"day": days, "y": np.arange(40) + 0.5 + 0.01 * (-1) ** np.arange(40)})
    texts = df.assign(day=days.dt.strftime(written))
    net = texts.gm.fit_gbn("day -> y")
    assert_series_equal(net.predict(texts, "y"), net.predict(df, "y"))
    gappy = texts.assign(day=texts["day"].mask(df.index == 20), y=df["y"] + 0.2)
    assert_series_equal(net.impute(gappy)["day"], texts["day"])


def test_imputed_rows_are_possible():
    pair = {"x": Table([0, 1], [0.4, 0.6]), "y": Table([0, 1], [[1, 0], [0.5, 0.5]], "x")}
    table = [[0, 0, 1], [0, 1, 0], [0, 1, 0]]
    net = Network({"u": Table(list("abc"), [0.4, 0.3, 0.3]), "v": Table(list("abc"), table, "u")})
    net = Network({**net.locals, **pair})
    filled = net.impute(pd.DataFrame({v: [None] for v in net.nodes}))
    assert np.isfinite(net.logpdf(filled)).all()


def test_log_normal_rows():
    net = Network({"a": LogNormal(1, sd=0.5), "b": LogNormal(0, {"a": 2}, sd=0.3)})
    df, law = pd.DataFrame({"a": [3.0], "b": [8.0]}), stats.lognorm(0.3, scale=9)
    assert net.logpdf(df).item() == approx(law.logpdf(8) + stats.lognorm(0.5, scale=np.e).logpdf(3))
    expected = [law.mean(), law.std(), *law.interval(0.95)]
    assert_allclose(net.predict(df, "b", interval=0.95).iloc[0], expected)
    with pytest.raises(ValueError, match="Column 'a' holds -3"):
        net.logpdf(-df)


def test_gaps_above_a_logit_are_integrated_out():
    x = np.linspace(-20, 120, 4001)
    prior = stats.norm.pdf(x, 50, 10) * (x[1] - x[0])
    leave = 0.3 * special.expit(5 - 0.1 * x) + 0.7 * special.expit(4 - 0.1 * x)
    df = pd.DataFrame({"spend": [np.nan, 30], "churn": [True, True]})
    found = SHOP.predict(df, "churn", probabilities=True)
    assert_allclose(found[True], [prior @ leave, np.interp(30, x, leave)], atol=1e-5)
    assert found.attrs["method"] == "Simulation" and found.attrs["se"] < 0.01
    assert SHOP.logpdf(df)[0] == approx(np.log(prior @ leave), abs=1e-5)
    weight = prior * leave / (prior @ leave)
    assert SHOP.impute(df).spend[0] == approx(weight @ x, abs=1e-3)
    low = SHOP.predict(df, "spend", interval=0.95).low[0]
    assert low == approx(np.interp(0.025, weight.cumsum(), x), abs=0.15)
    assert SHOP.predict(df[1:], "churn").attrs == {"method": "Exact", "se": 0}


def test_two_gaps_above_a_varying_sd():
    c = Gaussian(0, {"a": 1, "b": 1}, sd=lambda p: np.exp(0.3 * p["a"] - 0.2 * p["b"]))
    net = Network({"a": Gaussian(0, sd=1), "b": Gaussian(0, {"a": 0.5}, sd=1), "c": c})
    a, b = np.meshgrid(*[np.linspace(-7, 7, 281)] * 2)
    joint = (
        stats.norm.pdf(a)
        * stats.norm.pdf(b - a / 2)
        * stats.norm.pdf(3, a + b, c.sd({"a": a, "b": b}))
    )
    df = pd.DataFrame({"a": [np.nan, 1, 1], "b": [np.nan, 2, 2], "c": [3, 3, np.nan]})
    filled, logpdf = net.impute(df), net.logpdf(df)
    assert filled.a[0] == approx((joint * a).sum() / joint.sum(), abs=0.02) and filled.c[2] == 3
    assert logpdf[0] == approx(np.log(joint.sum() * 0.05**2), abs=0.02)
    assert logpdf[1] - logpdf[2] == approx(stats.norm.logpdf(0, 0, np.exp(-0.1)))


def test_rows_after_an_intervention():
    held = CROP.do({"V": 80})
    df = pd.DataFrame({"V": [80, np.nan], "G": [10, 90]})
    assert_allclose(held.predict(df, "C"), 65.6)
    assert held.impute(df).V.tolist() == [80, 80]
    assert held.logpdf(df.assign(V=1)).tolist() == [-np.inf] * 2


def test_many_rare_observations_in_a_row_do_not_underflow():
    signs = {i: Table([0, 1], [[0.999, 0.001], [0.99899, 0.00101]], "x") for i in range(120)}
    net = Network({"x": Table(["a", "b"], [0.5, 0.5]), **signs})
    found = net.predict(pd.DataFrame(np.ones((2, 120), int)), "x", probabilities=True)
    assert_allclose(found["a"], 1 / (1 + 1.01**120), rtol=1e-10)


@pytest.mark.parametrize(
    "df, message",
    [
        ({"spend": ["12 kg"]}, "Column 'spend' must hold numbers, not '12 kg'"),
        ({"spend": [np.inf]}, "Column 'spend' holds inf"),
        ({"other": [1]}, "No column is a node"),
    ],
)
def test_bad_cells_are_named(df, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        SHOP.predict(pd.DataFrame(df), "churn")


def test_an_impossible_row_is_named():
    net = Network({**SHOP.locals, "kids": Table([0, 1], [[1, 0], [0.5, 0.5]], "plan")})
    df = pd.DataFrame({"plan": "year", "kids": [0, 1], "spend": 1.0}, ["ok", "odd"])
    assert net.logpdf(df)["odd"] == -np.inf
    with pytest.raises(ValueError, match="index 'odd' is impossible"):
        net.predict(df, "churn")


def test_levels_are_found_as_a_csv_reader_spells_them():
    net = Network(
        {
            "alarm": Table(["TRUE", "FALSE"], [0.1, 0.9]),
            "cyl": Table(["4", "6"], [0.3, 0.7]),
            "flag": Table([False, True], [0.2, 0.8]),
        }
    )
    df = pd.DataFrame({"alarm": [True, False], "cyl": [6.0, np.nan], "flag": ["False", "true"]})
    assert_allclose(np.exp(net.logpdf(df)), [0.1 * 0.7 * 0.2, 0.9 * 0.8])
    unseen = net.logpdf(df.assign(cyl=1))
    assert unseen.attrs["unseen"] == {"cyl": 2}
    assert_allclose(np.exp(unseen), [0.1 * 0.2, 0.9 * 0.8])


def test_a_few_rows_with_gaps_among_many_keep_their_places():
    rng = np.random.default_rng(0)
    net = random_network(rng, 4, 1)
    df = with_gaps(net.sample(2000, rng=rng), rng, 0.02)
    apart = pd.concat([net.logpdf(df[start : start + 500]) for start in range(0, 2000, 500)])
    assert_series_equal(net.logpdf(df), apart)
