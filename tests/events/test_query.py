"""Events mean what they mean to `DataFrame.query`, on every dtype."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pdgm

RNG = np.random.default_rng(0)
HOURS = pd.Series(pd.date_range("2020-01-01", periods=120, freq="h"))
SPRING = pd.Series(pd.date_range("2020-03-06", periods=120, freq="h", tz="America/New_York"))
WHOLE = RNG.integers(-20, 20, 120)
DAYS = ["'2020-01-02'", "'2020-01-03 10:00'", "'Jan 4, 2020'", "20200103"]
ZONED = [*DAYS, "'2020-01-02 05:00+09:00'"]
COLUMNS = {  # each with values to compare it with
    "real": (WHOLE / 4, ["0", "1.25", "-2", "1e3"]),
    "single": ((WHOLE / 10).astype("float32"), ["0.5", "0.1", "-1.2"]),
    "whole": (pd.array(WHOLE, "Int64"), ["3", "-7", "2.5"]),
    "arrow": (pd.array(WHOLE, "int16[pyarrow]"), ["3", "-7"]),
    "few": (WHOLE % 3, ["0", "2", "7", "1.5"]),
    "flag": (WHOLE > 0, ["True", "False", "1"]),
    "word": (RNG.choice(["a", "b", "c d"], 120), ["'a'", "'c d'"]),
    "two": (pd.Categorical(RNG.choice(["lo", "hi"], 120), ["lo", "hi"], True), ["'lo'", "'hi'"]),
    "unused": (pd.Categorical(WHOLE % 2 * 2 + 1, [3, 2, 1], True), ["1", "2", "3"]),
    "naive": (HOURS, DAYS),
    "tokyo": (HOURS.dt.tz_localize("Asia/Tokyo"), ZONED),
    "dateutil": (HOURS.dt.tz_localize("dateutil/America/New_York"), ZONED),
    "offset": (HOURS.dt.tz_localize("-03:30"), ZONED),
    "spring": (SPRING, ["'2020-03-07'", "'2020-03-09 12:00'"]),
    "month": (pd.period_range("2015-01", periods=120, freq="M"), ["'2020-01-15'", "'2018-03'"]),
    "td": (pd.to_timedelta(WHOLE * 12, "h"), ["'5 days'", "'36h'", "'-1 days'"]),
}
TABLE = pd.DataFrame({name: values for name, (values, _) in COLUMNS.items()})
GM = TABLE.gm(freq=False)
SIGNS = ["<", "<=", ">", ">=", "==", "!="]


def share(text):
    return TABLE.eval(text, engine="python").mean()


def share_of(name, sign, value):
    """Times are compared as a Series, because query's == finds none, and it refuses some zones."""
    if TABLE[name].dtype.kind not in "mM" and name != "month":
        return share(f"{name} {sign} {value}")
    method = dict(zip(SIGNS, ["lt", "le", "gt", "ge", "eq", "ne"]))[sign]
    return getattr(TABLE[name], method)(value.strip("'")).mean()


@pytest.mark.parametrize("name", COLUMNS)
def test_every_dtype_agrees(name):
    for value in COLUMNS[name][1]:
        for sign in SIGNS[4:] if name == "word" else SIGNS:
            text = f"{name} {sign} {value}"
            expected = share_of(name, sign, value)
            assert GM.prob(text).value == pytest.approx(expected), text


@pytest.mark.parametrize("name", ["tokyo", "offset", "spring"])
@pytest.mark.parametrize("store", [lambda t: t.isoformat(), str, lambda t: t.to_pydatetime()])
def test_offsets_in_text_and_objects_are_the_zone(name, store):
    df = pd.DataFrame({name: pd.Series(list(map(store, TABLE[name])), dtype=object)})
    for value in COLUMNS[name][1]:
        assert df.gm.prob(f"{name} >= {value}").value == share_of(name, ">=", value)


@pytest.mark.parametrize("digits", [30, 400, 5000])
def test_vast_numbers(digits):
    for name in ("real", "few", "naive"):
        try:
            assert GM.prob(f"{name} > {'9' * digits}").value == 0
        except pdgm.PdgmError:
            assert digits == 5000 or name == "naive"


def valid(rng):
    name = rng.choice(list(COLUMNS))
    timed = TABLE[name].dtype.kind in "mM" or name == "month"
    sign = rng.choice(SIGNS[:4] if timed else SIGNS[4:] if name == "word" else SIGNS)
    return f"{name} {sign} {rng.choice(COLUMNS[name][1])}"


def test_mutated_events_are_answered_as_pandas_does_or_refused():
    rng, pieces, compared = np.random.default_rng(0), [*"()[]'`<>~-.,:09e \\\0é", "not ", " in "], 0
    for _ in range(1500):
        text = f"({valid(rng)}) {rng.choice(['and', 'or', '&', '|'])} {valid(rng)}"
        for _ in range(rng.integers(1, 3)):
            at, piece = rng.integers(len(text)), pieces[rng.integers(len(pieces))]
            text = text[:at] + piece * (rng.random() < 0.7) + text[at + rng.integers(2) :]
        try:
            found = GM.prob(text).value
        except pdgm.PdgmError:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = share(text)
        except Exception:  # pandas refuses some events that have one plain meaning
            continue
        compared += 1
        assert found == pytest.approx(expected), text
    assert compared > 100
