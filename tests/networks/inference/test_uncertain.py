import pytest
from pytest import approx

import pdgm
from pdgm import Gaussian, Network, Table

NET = Network(
    {
        "ill": Table(["no", "yes"], [0.9, 0.1]),
        "test": Table(["neg", "pos"], {"no": [0.95, 0.05], "yes": [0.2, 0.8]}, "ill"),
        "age": Gaussian(40, sd=10),
    }
)
GIVEN = {"test": {"pos": 0.8, "neg": 0.2}}


def test_likelihoods_weigh_the_levels_by_bayes_rule():
    ill, well = 0.1 * (0.8 * 0.8 + 0.2 * 0.2), 0.9 * (0.05 * 0.8 + 0.95 * 0.2)
    expected = ill / (ill + well)
    assert NET.prob({"ill": "yes"}, GIVEN).value == approx(expected)
    found = NET.query(given={"test": {"pos": 4, "neg": 1}, "age": 50})
    assert found.marginal("ill")["yes"] == approx(expected) and found.nodes == NET.nodes
    drawn = NET.sample(20_000, GIVEN, rng=0)
    assert (drawn.ill == "yes").mean() == approx(expected, abs=0.01) and len(drawn.columns) == 3
    assert dict(NET.most_probable(given={"test": {"pos": 1}})) == {"ill": "yes", "test": "pos"}


@pytest.mark.parametrize(
    "given", [{"test": {"pos": -1}}, {"test": {}}, {"test": {"maybe": 1}}, {"age": {40: 1}}]
)
def test_bad_likelihoods_are_refused(given):
    with pytest.raises(pdgm.PdgmError):
        NET.query("ill", given)


def test_barren_nodes_sum_out_of_an_explanation():
    step = [[0.6 if j == (i + 1) % 5 else 0.1 for j in range(5)] for i in range(5)]
    chain = {k: Table(range(5), step, [k - 1]) for k in range(1, 13)}
    best = Network({0: Table(range(5), step[4]), **chain}).most_probable(list(range(10)))
    assert list(best.values()) == [0, 1, 2, 3, 4] * 2 and best.probability.value == approx(0.6**10)
