import numpy as np
from numpy.testing import assert_allclose

import pdgm
from tests.networks import curved


def test_a_gaussian_cell_scores_its_z_given_the_rest():
    crop = pdgm.datasets.crop()
    rows, joint = crop.sample(50, rng=0), crop.query()
    precision = np.linalg.inv(joint.cov)
    expected = abs((rows - joint.mean).to_numpy() @ precision) / np.sqrt(precision.diagonal())
    assert_allclose(crop.surprises(rows), expected, atol=0.08)


def test_a_typo_is_traced_to_its_own_column():
    net, rows = curved.network(), curved.table(100, seed=1)
    for node, wrong in (
        ("price", rows.price * 10),
        ("debt", -rows.debt - 5),
        ("visits", rows.visits + 30),
    ):
        assert (net.surprises(rows.assign(**{node: wrong})).idxmax(axis=1) == node).mean() > 0.9
    assert np.quantile(net.surprises(rows), 0.99) < 3.5


def test_a_gap_has_no_score_and_hides_no_typo():
    rows = curved.table(50, seed=1)
    found = curved.network().surprises(rows.assign(x=np.nan, price=rows.price * 30))
    assert found.x.isna().all() and (found.idxmax(axis=1) == "price").mean() > 0.9
