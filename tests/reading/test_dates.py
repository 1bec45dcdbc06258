import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal
from pytest import approx

import pdgm
import pdgm.dask

DAYS = pd.Series(pd.date_range("2020-01-01", periods=40))
TABLE = pd.DataFrame({"day": DAYS, "y": np.arange(40) + 0.01 * (-1) ** np.arange(40)})
STORED = {
    "naive": DAYS,
    "seconds": DAYS.astype("datetime64[s]"),
    "zoned": DAYS.dt.tz_localize("Australia/Sydney"),
    "objects": DAYS.dt.date,
    "periods": DAYS.dt.to_period("D"),
    "text": DAYS.dt.strftime("%Y-%m-%d"),
    "arrow": DAYS.dt.date.astype("date32[pyarrow]"),
}
DURATIONS = {"durations": DAYS - DAYS[0], "duration objects": (DAYS - DAYS[0]).astype(object)}


@pytest.mark.parametrize("name", STORED)
def test_dates_come_back_as_dates(name, tmp_path):
    df = TABLE.assign(day=STORED[name])
    assert df.gm.prob("day <= '2020-01-10'").value == 0.25
    assert df.gm(types={"day": "numeric"}).prob("day == '2020-01-10'").value == 1 / 40
    df.gm.fit_bn("day -> y", form="textbook").save(tmp_path / "net.json")
    net = pickle.loads(pickle.dumps(pdgm.load(tmp_path / "net.json")))
    expected = STORED["zoned" if name == "zoned" else "naive"]
    found = net.predict(df[["y"]], "day", interval=0.999)
    assert_series_equal(net.predict(df, "day"), found["mean"], check_names=False)
    assert (abs(found["mean"] - expected) < pd.Timedelta(minutes=20)).all()
    assert ((found.low < expected) & (expected < found.high)).all()
    assert found.sd[0] / pd.Timedelta(days=1) == approx(0.01, rel=0.1)
    assert (net.do({"day": "2020-01-05"}).sample(2, rng=0).day == expected[4]).all()
    assert "mean 2020-01-05 12:" in repr(net.query("day", {"y": 4.52}))
    assert net.query("y", "day > '2020-01-05'").evidence == {"day": "> 2020-01-05"}
    assert "per day" in repr(net.effect("day", "y"))
    assert net.effect("day", "y > 5", ("2020-01-02", "2020-02-02")).value == approx(1)


@pytest.mark.parametrize("name", STORED | DURATIONS)
def test_imputing_keeps_the_way_that_times_are_stored(name):
    column = (STORED | DURATIONS)[name]
    df = TABLE.assign(day=column.where(TABLE.index != 20))
    filled = df.gm.fit_bn("day -> y", form="textbook").impute(df).day
    assert_series_equal(filled.drop(20), df.day.drop(20))
    assert filled[19] < filled[20] < filled[21]


@pytest.mark.parametrize("name", DURATIONS)
def test_durations_stay_days(name):
    net = TABLE.assign(day=DURATIONS[name]).gm.fit_bn("day -> y")
    assert net.predict(TABLE[["y"]], "day")[7] == approx(7, abs=0.02)
    assert net.query("y", {"day": pd.Timedelta(hours=36)}).mean["y"] == approx(1.5, abs=0.02)


@pytest.mark.parametrize("asked", [TABLE.gm, TABLE.gm.fit_bn("day -> y")])
def test_dates_and_numbers_are_not_compared(asked):
    for event in ("day > 2021", "day > '2020-13-01'"):
        with pytest.raises(TypeError, match="'day' holds dates"):
            asked.prob(event)
    with pytest.raises(TypeError, match="'y' is numeric"):
        asked.prob("y > '2020-01-01'")


def test_dask_knows_its_dates():
    df = TABLE.assign(day=STORED["zoned"])
    net = (parts := dd.from_pandas(df, npartitions=3)).gm.fit_bn("day -> y")
    assert net.dates == {"day": "Australia/Sydney"}
    assert_series_equal(net.predict(parts, "day").compute(), net.predict(df, "day"))


def test_dates_by_hand():
    nodes = {"day": pdgm.Gaussian(10, sd=1), "coin": pdgm.Table([0, 1], [0.5, 0.5])}
    assert pdgm.Network(nodes, dates="day").prob("day < '1970-01-11'").value == approx(0.5)
    with pytest.raises(pdgm.errors.PdgmError, match="numeric node, for dates="):
        pdgm.Network(nodes, dates="coin")
    with pytest.raises(ValueError, match="needs a zone"):
        pdgm.Network(nodes, dates={"day": "Atlantis"})
