"""A published covariance matrix stands in for its rows."""

import numpy as np
import pandas as pd
import pytest

import pdgm

ROWS = pdgm.datasets.crop().sample(200, rng=0)
COV = ROWS.cov()


@pytest.mark.parametrize(
    "typed",
    [COV, COV.where(np.tri(6) > 0), COV.where(np.tri(6).T > 0), COV[::-1], COV.astype(str)],
    ids=["whole", "lower", "upper", "reordered", "text"],
)
def test_it_gives_the_textbook_results_of_the_rows(typed):
    gm = pdgm.from_covariance(typed, 200, ROWS.mean())
    test = gm.ci_test("N", "W", ["V", "C"])
    assert test.pvalue == pytest.approx(
        ROWS.gm.ci_test("N", "W", ["V", "C"], method="pearson").pvalue
    )
    assert "normal theory is assumed" in repr(test)
    fits = [source.fit_gbn("G -> V; E -> V").coefficients for source in (gm, ROWS.gm)]
    pd.testing.assert_frame_equal(*fits)
    assert gm.learn_dag() == ROWS.gm.learn_dag()


def square(rows):
    return pd.DataFrame(rows, list("abc")[: len(rows)], list("abc")[: len(rows)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((COV.to_numpy(), 9), "must be a DataFrame"),
        ((COV, 2.5), "whole number"),
        ((COV.iloc[:, :5], 9), "same labels"),
        ((COV, 9, [1, 2]), "mean="),
        ((square([[1, 0.5], [0.2, 1]]), 9), "'a' and 'b'"),
        ((square([[1, 0], [0, -1]]), 9), "'b'"),
        ((square([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]), 9), "no covariance matrix"),
    ],
)
def test_what_is_no_covariance_is_refused(arguments, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        pdgm.from_covariance(*arguments)


def test_a_method_that_needs_rows_says_so():
    with pytest.raises(ValueError, match="needs the rows"):
        pdgm.from_covariance(COV, 200).ci_test("G", "V", method="spearman")
