"""Cochran-Mantel-Haenszel and trend tests against statsmodels and scipy."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

import pdgm
from tests.independence.tables import levels


def as_frame(counts):
    z, x, y = np.indices(counts.shape).reshape(3, -1)
    return pd.DataFrame({"x": x, "y": y, "z": z, "k": counts.ravel()}).gm(freq="k")


def test_two_by_two_tables_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    for _ in range(100):
        counts = rng.integers(1, 30, (rng.integers(2, 4), 2, 2))
        oracle = StratifiedTable(list(counts))
        test, null = as_frame(counts).ci_test("x", "y", "z", method="cmh"), oracle.test_null_odds()
        assert (test.statistic, test.pvalue) == approx((null.statistic, null.pvalue), abs=1e-9)
        assert test.odds_ratio == approx(oracle.oddsratio_pooled)
        assert test.odds_ratio_interval == approx(oracle.oddsratio_pooled_confint())
        trend = as_frame(counts).ci_test("x", "y", "z", method="trend")
        assert trend.statistic == approx(null.statistic, abs=1e-9)


def test_one_larger_table_gives_pearsons_statistic_on_n_less_one():
    counts = np.random.default_rng(1).integers(1, 30, (1, 3, 4))
    test, n = as_frame(counts).ci_test("x", "y", method="cmh"), counts.sum()
    assert test.statistic == approx(stats.chi2_contingency(counts[0]).statistic * (n - 1) / n)
    assert (test.dof, test.odds_ratio) == (6, None)


def test_the_trend_is_the_correlation_of_the_scores():
    df = levels(200, "xy", 5).astype(int) ** 2
    test, r = df.gm.ci_test("x", "y", method="trend"), stats.pearsonr(df.x, df.y).statistic
    assert (test.effect, test.statistic, test.dof) == approx((r, 199 * r * r, 1))


def test_a_zero_cell_gives_an_open_interval():
    test = as_frame(np.array([[[9, 0], [3, 8]]])).ci_test("x", "y", method="cmh")
    assert test.odds_ratio == np.inf
    assert "nan" not in repr(test)


def test_labels_without_an_order_have_no_trend():
    df = levels(90, "xy", 3).replace({"0": "low", "1": "mid", "2": "high"})
    with pytest.raises(pdgm.PdgmError, match="needs an order, and 'x'"):
        df.gm.ci_test("x", "y", method="trend")
