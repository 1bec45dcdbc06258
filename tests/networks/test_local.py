import pickle

import numpy as np
import pytest

import pdgm
from pdgm import ConditionalGaussian, Gaussian, Logit, LogNormal, Network, Table

COIN, NOISE = Table(["h", "t"], [0.5, 0.5]), Gaussian(0, sd=1)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: Gaussian(0, sd=0), "must be positive"),
        (lambda: Gaussian("1", sd=1), "intercept must be a number"),
        (lambda: Gaussian(0, {"x": np.nan}, sd=1), "coefficient of 'x' must be finite"),
        (lambda: Gaussian(0, [1], sd=1), "must be a dictionary"),
        (lambda: Table(["a", "a"], [0.5, 0.5]), "repeat"),
        (lambda: Table("ab", [0.5, 0.5]), "must be a list"),
        (lambda: Table(["a", "b"], [0.5, 0.6]), "add up to 1"),
        (lambda: Table(["a", "b"], [1.5, -0.5]), "not be negative"),
        (lambda: Table(["a", "b"], [0.5, 0.5], "x"), "1 axes for parents"),
        (lambda: Logit(["a", "b", "c"], 1), "one number for each of 'b' and 'c'"),
        (lambda: ConditionalGaussian("c", {1: NOISE, 2: LogNormal(0, sd=1)}), "all Gaussian"),
        (lambda: Network({}), "needs a dictionary"),
        (lambda: Network({"x": 1}), "Node 'x' needs"),
        (lambda: Network({"ab": NOISE, "y": Gaussian(0, {"abc": 1}, sd=1)}), "Did you mean 'ab'"),
        (lambda: Network({v: Gaussian(0, {1 - v: 1}, sd=1) for v in (0, 1)}), r"[01] -> [01] ->"),
        (lambda: Network({"c": COIN, "y": Gaussian(0, {"c": 1}, sd=1)}), "'c' is categorical"),
        (lambda: Network({"x": NOISE, "y": Table([1], [[1]], "x")}), "'x' is numeric"),
        (lambda: Network({"c": COIN, "y": Table([1], [[1]], "c")}), r"call for \(2, 1\)"),
        (lambda: Network({"c": COIN, "y": Table([1], {"h": [1]}, "c")}), "Nothing is given for"),
        (lambda: Network({"c": COIN, "y": Logit([0, 1], 0, {"c": {"x": 1}})}), "called 'x'"),
    ],
)
def test_mistakes_by_hand_are_explained(build, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        build()


def test_too_many_combinations_are_refused_by_name():
    parents = {i: Table(range(4), [0.25] * 4) for i in range(24)}
    with pytest.raises(pdgm.LimitError, match="Node 'y'"):
        Network({**parents, "y": ConditionalGaussian(range(24), {}, default=NOISE)})


def test_rows_by_label_follow_the_parents_order():
    keyed = Table([0, 1], {"t": [0.1, 0.9], "h": [0.7, 0.3]}, "c")
    array = Table([0, 1], [[0.7, 0.3], [0.1, 0.9]], "c")
    assert Network({"y": keyed, "c": COIN}) == Network({"c": COIN, "y": array})


def test_a_network_is_immutable_and_pickles():
    rows = np.array([0.5, 0.5])
    cases = ConditionalGaussian([("a", 1)], {"h": NOISE}, default=Gaussian(9, sd=2))
    net = Network({("a", 1): Table(["h", "t"], rows), 0: cases})
    rows[:] = 0
    copy = pickle.loads(pickle.dumps(net))
    assert copy == net and copy.query(0, {("a", 1): "t"}).mean[0] == 9
    assert copy.query(("a", 1)).probabilities.tolist() == [0.5, 0.5]
    assert list(net.sample(1)) == [("a", 1), 0] and np.isnan(net.sd[0])
    with pytest.raises(AttributeError):
        net.nodes = ()
    with pytest.raises(ValueError, match="read-only"):
        net.locals["a", 1].probabilities[0] = 1
    with pytest.raises(pdgm.PdgmError, match="not fitted"):
        _ = net.bic
