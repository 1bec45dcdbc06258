import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pdgm
from tests.networks import curved


def test_rows_are_the_simulators_own():
    rows, truth = curved.table(500, seed=1), curved.table(500, seed=1, x=lambda x: x / 2)
    found = curved.network().what_if(rows, {"x": lambda x: x / 2})
    assert found.shop.equals(rows.shop) and found.dtypes.equals(rows.dtypes)
    assert_allclose(found.x, truth.x)
    assert abs(found.price / truth.price - 1).mean() < 0.04
    assert abs(found.debt - truth.debt)[rows.debt > 0].mean() < 5
    assert (found.sold == truth.sold).mean() > 0.65 and found.sold.mean() == approx(
        truth.sold.mean(), abs=0.06
    )
    assert (found.stars.cat.codes >= rows.stars.cat.codes)[rows.x < 0].all()


def test_no_change_moves_nothing_and_gaps_stay():
    rows = curved.table(60).mask(np.random.default_rng(99).random((60, 7)) < 0.2)
    pd.testing.assert_frame_equal(curved.network().what_if(rows, {"x": lambda x: x}), rows)
    found = curved.network().what_if(rows, {"shop": "b"})
    assert (found.shop == "b").all() and found.price.isna().equals(rows.price.isna())
    assert found.price[rows.shop == "b"].equals(rows.price[rows.shop == "b"])


def test_labels_take_the_shares_of_an_intervention():
    rows = {"no": [0.6, 0.3, 0.1], "yes": [0.2, 0.3, 0.5]}
    net = pdgm.Network(
        {"ad": pdgm.Table(["no", "yes"], [1, 0]), "y": pdgm.Table(list("abc"), rows, "ad")}
    )
    found = net.what_if(before := net.sample(4000, rng=0), {"ad": "yes"})
    assert_allclose(found.y.value_counts(normalize=True, sort=False), rows["yes"], atol=0.025)
    assert (found.y[before.y == "c"] == "c").all()


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"shop": "z"}, "no level"),
        ({"z": 1}, "'z'"),
        ({"x": lambda x: x[:2]}, "each row"),
        ([], "maps"),
    ],
)
def test_bad_changes_are_named(changes, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        curved.network().what_if(curved.table(5), changes)
