import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import pdgm.dask  # noqa: F401
from pdgm import PdgmError


def years(seed=0, n=3000):
    """From one year to the next, size rises by 0.5 and y by a further 0.3."""
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({"year": rng.choice([2023, 2024], n), "kind": rng.choice([*"abc"], n)})
    df = df.assign(area=rng.normal(size=n) + 0.5 * (df.year - 2023), age=rng.normal(size=n))
    mean = 2 * df.area + df.age + (df.kind == "a") + 0.3 * (df.year - 2023)
    return df.assign(y=mean + rng.normal(size=n)), rng


def test_the_parts_add_up_and_the_shifted_column_leads():
    df, _ = years()
    found = df.gm.explain_change("y", by="year")
    table = found.table
    assert found.total == pytest.approx(df.groupby("year").y.mean().diff().iloc[1], abs=1e-12)
    assert table.contribution.sum() == pytest.approx(found.total, abs=1e-12)
    assert table.index[:2].tolist() == ["area", "y"]
    assert table.low.area < 1 < table.high.area
    assert table.low.y < 0.3 < table.high.y


def test_labels_alone_give_the_pooled_oaxaca_decomposition():
    df, rng = years(1)
    df["flag"] = (rng.random(len(df)) < 0.3 + 0.2 * (df.year - 2023)).astype(int)
    df["y"] += df.flag
    table = df.gm.explain_change("y", "year", columns=["flag", "kind"]).table
    slopes = smf.ols("y ~ flag + kind + C(year)", df).fit().params
    moved = df.groupby("year").flag.mean().diff().iloc[1]
    assert table.contribution.flag == pytest.approx(slopes["flag"] * moved)
    assert table.contribution.y == pytest.approx(slopes["C(year)[T.2024]"])


def test_a_wider_spread_counts_through_a_curve():
    df, rng = years(2)
    df["age"] *= np.where(df.year == 2024, 1.5, 1)
    df["y"] = df.age**2 + rng.normal(size=len(df))
    row = df.gm.explain_change("y", by="year").table.iloc[0]
    assert (row.name, row.contribution) == ("age", pytest.approx(1.25, abs=3 * row.se))


def test_gaps_do_not_move_a_contribution_to_what_is_left():
    df, rng = years(3, 12_000)
    df["area"] = df.area.mask(rng.random(len(df)) < 0.3)
    found = df.gm.explain_change("y", by="year")
    assert found.table.contribution[["area", "y"]].tolist() == pytest.approx([1, 0.3], abs=0.1)
    assert found.total == pytest.approx(df.groupby("year").y.mean().diff().iloc[1])


def test_a_column_that_names_the_period_is_left_out():
    df, rng = years(4)
    found = df.assign(stamp=df.year + rng.random(len(df))).gm.explain_change("y", by="year")
    assert "stamp" not in found.table.index
    assert "all but name the group: 'stamp'" in repr(found)


def test_groups_may_be_reversed_lists_or_ranges():
    df, _ = years(5)
    forth, back = (df.gm.explain_change("y", "year", b) for b in (None, (2024, 2023)))
    assert back.table.contribution.to_dict() == pytest.approx((-forth.table.contribution).to_dict())
    found = df.gm.explain_change("y", "kind", (["b", "c"], "a"))
    assert found.total == pytest.approx(df.groupby(df.kind == "a").y.mean().diff().iloc[1])
    found = df.gm.explain_change("y", "age", (pd.Interval(-9, 0), pd.Interval(1, 9)))
    assert found.total == pytest.approx(df.y[df.age > 1].mean() - df.y[df.age <= 0].mean())


def test_order_and_partitions_play_no_part():
    df, _ = years(6, 800)
    df["y"] += df.area * df.age
    first = df.gm.explain_change("y", by="year").table
    for other in (df.iloc[::-1, ::-1], dd.from_pandas(df, npartitions=3)):
        assert_frame_equal(other.gm.explain_change("y", by="year").table, first, rtol=1e-6)


def test_the_waterfall_leads_from_one_mean_to_the_other():
    found = years(7, 600)[0].gm.explain_change("y", by="year")
    bars = found.plot().patches
    assert (bars[0].get_x(), bars[-1].get_x() + bars[-1].get_width()) == pytest.approx(found.means)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert "Oaxaca" in found.methods()


@pytest.mark.parametrize(
    ("outcome", "by", "message"),
    [
        ("one", "year", "same in every row"),
        ("y", "one", "'one' has only one value"),
        ("y", "yaer", "Did you mean 'year'"),
        ("y", "kind", "between="),
        ("y", "age", "pd.Interval"),
        ("y", "y", "both the outcome and by="),
    ],
)
def test_errors_name_the_column(outcome, by, message):
    with pytest.raises(PdgmError, match=message):
        years(8, 100)[0].assign(one=1).gm.explain_change(outcome, by)


def test_a_series_memory_widens_the_interval():
    noise = np.random.default_rng(9).normal(size=(2, 630))
    x, y = (np.convolve(row, np.ones(31), "valid") for row in noise)
    df = pd.DataFrame({"date": pd.date_range("2020", periods=600), "x": x, "y": y})
    df["late"] = df.index >= 300
    timed, plain = (df.gm(time=t).explain_change("y", "late", columns="x") for t in (None, False))
    assert np.ptp(timed.interval()) > 3 * np.ptp(plain.interval())


def test_a_label_with_slopes_of_its_own_takes_no_part_of_a_numbers_shift():
    df, _ = years(10, 8000)
    df["y"] += 3 * df.area * (df.kind == "c")
    parts = df.gm.explain_change("y", by="year").table.contribution
    assert parts[["area", "kind"]].tolist() == pytest.approx([1.5, 0], abs=0.12)
