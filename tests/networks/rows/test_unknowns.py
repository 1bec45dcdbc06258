import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pdgm
import pdgm.dask
from pdgm.networks.rows import frames
from tests.networks import curved

CROP = pdgm.datasets.crop()


def holed(rows, share=0.15):
    return rows.mask(np.random.default_rng(99).random(rows.shape) < share)


def test_a_gaussian_network_gets_its_exact_answers(monkeypatch):
    rows = holed(CROP.sample(200, rng=0), 0.25)
    calls = lambda: (CROP.predict(rows, "V", interval=0.9), CROP.logpdf(rows), CROP.impute(rows))  # noqa: E731
    exact = calls()
    monkeypatch.setattr(frames, "has_closed_form", lambda *_: False)
    found = calls()
    assert found[0].attrs["method"] == "Simulation" and found[0].attrs["se"] > 0
    for ours, theirs, error in zip(found, exact, (0.25, 0.02, 0.25)):
        assert np.nanmean(abs(ours - theirs).to_numpy()) < error


@pytest.mark.parametrize(
    "node, grid", [("price", np.linspace(0.01, 30, 6000)), ("x", np.linspace(-4, 4, 4000))]
)
def test_one_unknown_is_integrated(node, grid):
    net, rows = curved.network(), curved.table(3, seed=1)
    found = net.predict(rows, node, interval=0.9)
    for k in range(3):
        weights = np.exp(net.logpdf(rows.iloc[[k] * len(grid)].assign(**{node: grid})).to_numpy())
        ends = np.interp([0.05, 0.95], weights.cumsum() / weights.sum(), grid)
        expected = [np.average(grid, weights=weights), *ends]
        assert_allclose(found.loc[k, ["mean", "low", "high"]], expected, atol=found.sd[k] / 20)
        total = np.log(weights.sum() * (grid[1] - grid[0]))
        assert net.logpdf(rows.drop(columns=node))[k] == approx(total, abs=0.03)


def test_several_unknowns_agree_with_a_query():
    net, given = curved.network(), {"sold": True, "debt": 0.0, "visits": 4}
    found, asked = net.predict(pd.DataFrame([given]), "x"), net.query("x", given)
    assert found[0] == approx(asked.mean["x"], abs=0.1 * asked.sd["x"])


def test_a_row_is_answered_alone():
    net, rows = curved.network(), holed(curved.table(120, seed=2))
    whole = net.impute(rows)
    pd.testing.assert_frame_equal(net.impute(rows[::-1][:40]), whole[::-1][:40])
    assert_allclose(net.impute(dd.from_pandas(rows, 3)).compute().price, whole.price)


def test_held_out_intervals_cover_and_scores_are_the_usual_ones():
    from scipy.stats import mannwhitneyu

    net, rows = curved.network(), curved.table(600, seed=3)
    found, guess = net.score(rows), net.predict(rows, "price")
    assert found.covered[["x", "price"]].tolist() == approx([0.9, 0.9], abs=0.04)
    assert found.r2["price"] == approx(
        1 - ((rows.price - guess) ** 2).mean() / rows.price.var(ddof=0), abs=1e-3
    )
    chances = net.predict(rows, "sold", probabilities=True)[True]
    u = mannwhitneyu(chances[rows.sold], chances[~rows.sold]).statistic
    assert found.auc["sold"] == approx(u / rows.sold.sum() / (~rows.sold).sum())


def test_draws_for_multiple_imputation_keep_the_spread():
    net, truth = curved.network(), curved.table(1500, seed=4)
    first, second = net.impute(rows := holed(truth, 0.3).drop_duplicates(), draws=2, rng=0)
    assert first.notna().all(axis=None) and (first.visits % 1 == 0).all() and first.debt.min() == 0
    assert ((first.price == second.price) == rows.price.notna()).all()
    numbers = ["x", "price", "debt", "visits"]
    assert_allclose(first[numbers].cov(), truth[numbers].cov(), rtol=0.15, atol=0.3)
    pd.testing.assert_frame_equal(net.impute(rows[::-1], draws=1, rng=0)[0], first[::-1])


def test_an_unseen_label_is_a_gap_in_a_row_and_an_error_in_evidence():
    net, rows = curved.network(), curved.table(4).assign(shop=["a", "new", None, "new"])
    found = net.predict(rows, "price")
    assert found.attrs["unseen"] == {"shop": 2}
    assert_allclose(found, net.predict(rows.replace("new", None), "price"))
    assert net.impute(rows).shop[[1, 3]].tolist() == ["new", "new"]
    with pytest.raises(KeyError, match="no level 'new'"):
        net.query("price", {"shop": "new"})


def test_declared_levels_are_kept_without_rows():
    rows = curved.table(200).astype({"shop": pd.CategoricalDtype(list("abcd"))})
    net = rows.gm.fit_bn("shop -> price")
    assert rows.price.min() < net.query("price", {"shop": "d"}).mean["price"] < rows.price.max()


@pytest.mark.parametrize("written", [False, True])
def test_rows_and_evidence_read_a_time_in_one_way(written, tmp_path):
    when = pd.Series(pd.date_range("2020-01-01", periods=60, freq="h", tz="Asia/Tokyo"))
    y = np.arange(60) - 30 + 0.01 * np.random.default_rng(0).normal(size=60)
    rows = pd.DataFrame({"when": when.astype(str) if written else when, "y": y})
    rows.gm.fit_bn("when -> y").save(tmp_path / "net.json")
    net = pdgm.load(tmp_path / "net.json")
    assert net.query("y", {"when": "2020-01-01 10:00"}).mean["y"] == approx(-20, abs=0.1)
    for value, y in (("2020-01-01 10:00", -20), (20200101, -30)):
        assert net.predict(pd.DataFrame({"when": [value]}), "y")[0] == approx(y, abs=0.1)
    filled = net.impute(rows.assign(when=rows.when.mask(rows.index == 10))).when[10]
    assert abs(pd.Timestamp(filled) - when[10]) < pd.Timedelta(minutes=5)
