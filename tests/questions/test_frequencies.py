import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pdgm
from pdgm.sources.frame import FrameSource

TABLE = pdgm.datasets.breast_cancer()
ROWS = TABLE.loc[TABLE.index.repeat(TABLE["count"])].drop(columns="count")


@pytest.mark.parametrize("df", [TABLE, ROWS])
def test_wassermans_estimates(df):
    cell = df.gm.joint().loc["Boston", "malignant", "died"]
    assert (cell["count"], cell["probability"]) == approx((35, 0.073840), abs=1e-6)
    assert cell["se"] == approx(np.sqrt(35 * 439 / 474**3))
    died = df.gm.prob({"outcome": "died"}, given="centre == 'Glamorgan' and grade == 'benign'")
    assert (float(died), died.se, died.n) == approx((0.254902, 0.043151, 102), abs=1e-6)
    assert died.interval(0.9) == approx(stats.binomtest(26, 102).proportion_ci(0.9, "wilson"))
    assert pickle.loads(pickle.dumps(died)) == died
    assert f"{died:.1%}" == "25.5%" and "102 rows" in repr(died)
    assert ("'count'" in repr(died)) == (df is TABLE)


def test_empty_cells_are_listed_and_gaps_are_left_out():
    df = pd.DataFrame({"a": ["x", "x", "y", None], "b": [True, False, True, True]})
    assert df.gm.joint(["a", "b"])["count"].tolist() == [1, 1, 0, 1]
    assert df.gm.joint("a")["probability"].to_dict() == approx({"x": 2 / 3, "y": 1 / 3})
    found = df.gm.prob("a != 'x'", "b")
    assert (found.value, found.n) == (0.5, 2) and "whole table: 1" in repr(found)
    low, high = df.gm.prob("b", {"a": "y"}).interval()
    assert (low, high) == approx(stats.binomtest(1, 1).proportion_ci(0.95, "wilson"))
    with pytest.raises(ValueError, match="undefined"):
        df.gm.prob("b", "a == 'y' and not b")


def test_measurements_and_dates():
    df = pd.DataFrame({"x": np.arange(100) / 10, "day": pd.date_range("2020-01-01", periods=100)})
    assert df.gm.prob("x >= 2", "day < '2020-02-10'").value == 0.5
    assert df.gm.prob({"day": pd.Timestamp("2020-01-05")}).value == 0.01
    narrow = df.astype({"x": "float32"})
    assert [narrow.gm.prob(f"x {sign} 0.1").value for sign in ("<", "==", "<=")] == [
        0.01,
        0.01,
        0.02,
    ]
    with pytest.raises(ValueError, match="'x' holds measurements"):
        df.gm.joint("x")


def test_prob_reads_all_its_columns_together(monkeypatch):
    batches, read = [], FrameSource._read
    monkeypatch.setattr(FrameSource, "_read", lambda s, js: batches.append(js) or read(s, js))
    df = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "c": list("pppq")})
    assert df.gm.prob("a == 'x' and not b == 'v'", {"c": "p"}).value == pytest.approx(1 / 3)
    assert batches == [[0, 1, 2]]


def test_a_covariance_matrix_names_the_way_out():
    source = pdgm.from_covariance(pd.DataFrame(np.eye(2), list("ab"), list("ab")), 10)
    for ask in (source.joint, lambda: source.prob("a > 0")):
        with pytest.raises(ValueError, match="fit_gbn"):
            ask()


def test_ordered_numbers_compare_in_their_own_order():
    df = pd.DataFrame({"rank": pd.Categorical([1, 2, 2, 3, 3, 3, 3], [3, 2, 1], ordered=True)})
    assert df.gm.prob("rank > 2").value == approx((df["rank"] > 2).mean())
    assert df.gm.fit_bn("[rank]", prior=0).prob("rank > 2").value == approx(1 / 7)
