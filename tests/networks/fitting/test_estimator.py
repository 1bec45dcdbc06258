import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.proportion import proportion_confint

import pdgm

CANCER = "centre -> outcome; grade -> outcome"
UNSEEN = pd.DataFrame({"a": list("xxxyy"), "b": list("uuvuu"), "c": list("pqppp")})


def test_plain_shares_match_the_textbook():
    table = pdgm.datasets.breast_cancer().gm.fit_bn(CANCER, prior=0).table("outcome")
    cell = table.loc["Glamorgan", "benign", "died"]
    assert_allclose(cell[["count", "probability", "se"]], [26, 0.254902, 0.043151], atol=1e-6)
    assert_allclose(cell[["low", "high"]], proportion_confint(26, 102, method="wilson"))


@pytest.mark.parametrize(("prior", "a"), [(None, 0.5), (3, 3), ({"outcome": 10}, 10)])
def test_the_prior_adds_to_each_cell(prior, a):
    table = pdgm.datasets.breast_cancer().gm.fit_bn(CANCER, prior=prior).table("outcome")
    assert table.probability["Glamorgan", "benign", "died"] == pytest.approx(
        (26 + a) / (102 + 2 * a)
    )


def test_random_tables_agree_with_pandas():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        codes = rng.integers(rng.integers(2, 4, 3), size=(200, 3))
        frame = pd.DataFrame(codes, columns=list("abc")).map("pqr".__getitem__)
        net = frame.gm.fit_bn("b -> c; a -> c", prior=0)
        shares = frame.groupby(["b", "a"]).c.value_counts(normalize=True)
        assert_allclose(net.table("c").probability[shares.index], shares)
        rows = [frame.groupby(list(by)).a.transform("size") for by in ("a", "b", "abc", "ab")]
        loglik = np.log(rows[0] / 200 * rows[1] / 200 * rows[2] / rows[3]).sum()
        a, b, c = frame.nunique()
        assert net.bic == pytest.approx(-2 * loglik + (a + b - 2 + a * b * (c - 1)) * np.log(200))


def test_by_default_nothing_is_impossible():
    assert (UNSEEN.gm.fit_bn("a -> c; b -> c").table("c").probability > 0).all()


@pytest.mark.parametrize("prior", [None, 0])
def test_a_combination_without_rows_is_listed(prior):
    net = UNSEEN.gm.fit_bn("a -> c; b -> c", prior=prior)
    assert "(a=y, b=v). There its levels are taken as equally likely" in str(net.summary())
    assert_allclose(net.table("c").loc["y", "v", "p"].drop("se"), [0, 0.5, 0, 1])
