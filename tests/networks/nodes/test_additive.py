import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pdgm
from pdgm.networks.nodes.scale import log_mass, quick_log_mass
from tests.networks import curved


@pytest.fixture
def net():
    return curved.network()


def test_the_quick_normal_mass_is_the_careful_one():
    low = np.repeat([-45, -5, -0.01, 0.5, 8], 4)
    high = low + np.tile([1e-4, 0.03, 0.5, 1e9], 5)
    assert_allclose(quick_log_mass(low, high), log_mass(low, high), atol=1e-6)


def test_densities_and_masses_add_up_to_one(net):
    def given(parents, node, values):
        rows = pd.DataFrame(parents | {node: values})
        return np.exp(net.logpdf(rows) - net.logpdf(rows[:1].drop(columns=node)).iloc[0])

    assert given({"x": 1.5}, "visits", np.arange(200)).sum() == approx(1, abs=1e-4)
    grid = np.linspace(1e-6, 40, 8001)
    assert np.trapezoid(given({"x": 0.5, "shop": "b"}, "price", grid), grid) == approx(1, abs=0.002)
    debts = given({"x": 0.0, "shop": "a", "price": 3.0}, "debt", grid := np.linspace(0, 600, 6001))
    assert debts[0] + np.trapezoid(debts[1:], grid[1:]) == approx(1, abs=0.002)


def test_samples_keep_to_the_columns_and_go_past_the_rows(net):
    rows, drawn = curved.table(), net.sample(50_000, rng=0)
    assert drawn.visits.dtype == int and drawn.visits.min() == drawn.debt.min() == 0
    assert 0 < drawn.price.min() < rows.price.min() and drawn.price.max() > rows.price.max()
    assert (drawn.debt == 0).mean() == approx((rows.debt == 0).mean(), abs=0.02)
    assert list(drawn.stars.cat.categories) == ["one", "two", "three", "four"]


@pytest.mark.parametrize("event", ["debt > 0", "debt == 0", "visits == 2", "visits >= 3 and sold"])
def test_probabilities_are_those_of_the_samples(net, event):
    event, drawn = event.replace("sold", "sold == True"), net.sample(100_000, rng=1)
    assert net.prob(event).value == approx(drawn.eval(event).mean(), abs=0.006)
    assert net.prob("visits == 2.5").value == net.prob("debt < 0").value == 0
    among = drawn.query("visits == 0")
    assert net.prob(event, "visits == 0").value == approx(among.eval(event).mean(), abs=0.012)


def test_an_observed_general_node_leaves_the_answer_exact():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"age": rng.integers(20, 70, 500)}).assign(
        y=lambda d: d.age / 10 - 4 + rng.normal(size=500)
    )
    found = df.gm.fit_bn("age -> y").query("y", {"age": 30})
    assert found.method == "Exact"
    assert found.mean["y"] == approx(np.polyval(np.polyfit(df.age, df.y, 1), 30))


def test_curves_extend_calmly(net):
    far = net.predict(pd.DataFrame({"x": [2, 4, 1e6], "shop": "a"}), "price")
    assert far.is_monotonic_increasing and far.iloc[-1] < 1e3 * far.iloc[0]


def test_a_file_gives_the_same_network_and_no_rows_number(net, tmp_path):
    net.save(path := tmp_path / "net.json")
    for other in (pdgm.load(path), pickle.loads(pickle.dumps(net))):
        assert other == net and other.variables["sold"].levels == (False, True)
        pd.testing.assert_frame_equal(other.sample(50, rng=0), net.sample(50, rng=0))
    pd.testing.assert_frame_equal(pdgm.load(path).coefficients, net.coefficients)
    numbers, rows = [], curved.table()
    json.loads(path.read_text(), parse_float=lambda text: numbers.append(float(text)))
    assert not np.isin(np.r_[rows.x, rows.price, rows.debt[rows.debt > 0]], numbers).any()


@pytest.mark.parametrize(
    "old, new",
    [
        ('"parent": 0', '"parent": 7'),
        ('"step": 1.0', '"step": -1'),
        ('"knots": [', '"knots": [9e9, '),
    ],
)
def test_a_damaged_node_is_refused(net, tmp_path, old, new):
    net.save(path := tmp_path / "net.json")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(pdgm.PdgmError, match="is damaged"):
        pdgm.load(path)
