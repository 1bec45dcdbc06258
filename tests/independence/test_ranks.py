"""Spearman's test, and the test for non-linear dependence."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pdgm  # noqa: F401
from tests.independence.tables import figures, mixed, normal


def test_spearman_agrees_with_scipy_under_ties_and_gaps():
    for seed in range(50):
        df = normal(40, "xy", seed).cumsum(axis=1).round(1)
        df.loc[: seed % 5, "x"] = np.nan
        test = df.gm.ci_test("x", "y", method="spearman")
        assert (test.effect, test.pvalue) == approx(tuple(stats.spearmanr(df.dropna())))


def test_partial_spearman_is_pearson_on_ranks():
    df = mixed(100)
    ranks = df.assign(**df[["u", "grade", "z"]].rank())
    test = df.gm.ci_test("u", "grade", ["z", "group"], method="spearman")
    assert figures(test) == approx(
        figures(ranks.gm.ci_test("u", "grade", ["z", "group"], method="f"))
    )


@pytest.mark.parametrize("y", ["x ** 2 + y", "x * y", "cos(2 * x) + y / 2"])
def test_a_dependence_without_correlation_is_found(y):
    df = normal(1000, "xyz")
    df = df.assign(y=df.eval(y) + df.z)
    assert df.gm.ci_test("x", "y", "z", method="nonlinear").pvalue < 1e-6


@pytest.mark.parametrize("cause", ["sin(2 * z)", "z * w"])
def test_a_curved_common_cause_is_no_dependence(cause):
    rejected = 0
    for seed in range(60):
        df = normal(600, "xyzw", seed)
        df[["x", "y"]] = df[["x", "y"]].add(df.eval(cause), axis=0)
        rejected += not df.gm.ci_test("x", "y", ["z", "w"], method="nonlinear").independent()
    assert rejected <= 7
