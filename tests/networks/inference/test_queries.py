import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats

import pdgm
from pdgm import ConditionalGaussian, Gaussian, LogNormal, Network, Table
from tests.networks.oracles import Brute, random_network, some_evidence

CROP = pdgm.datasets.crop()


def test_the_joint_of_the_crop_network():
    joint = CROP.query()
    assert_allclose(joint.mean, 50, atol=1e-3)
    assert joint.cov.loc["V", "V"] == approx(100.000455, abs=1e-6)
    assert joint.cov.loc["N", "W"] == approx(7.000032, abs=1e-6)
    assert joint.cov.loc["C", "C"] == approx(100.002619, abs=1e-6)
    corr = joint.corr.round(4)
    assert (corr.loc["G", "E"], corr.loc["G", "V"], corr.loc["E", "V"]) == (0, 0.5, 0.7071)


def test_conditioning_the_crop_network():
    answer = CROP.query(given={"V": 80})
    assert (answer.mean["C"], answer.sd["C"]) == approx((65.6, 8.541809), abs=1e-6)
    assert answer.mean["G"] == approx(64.99985, abs=1e-5)
    assert (answer.mean["V"], answer.sd["V"]) == (80, 0)
    assert answer.cov.loc["N", "W"] == approx(0, abs=1e-12)
    assert CROP.query(given="V == 80 and C == 60").corr.loc["N", "W"] < -0.2
    assert CROP.query("G", {"C": 70}).mean["G"] > 50 < CROP.query("C", {"G": 70}).mean["C"]
    assert float(CROP.prob("C > 60", "60 < V < 70")) == approx(0.372730, abs=1e-6)
    assert float(CROP.prob("C > 80", "V > 110")) == approx(0.593163, abs=1e-6)
    assert float(CROP.prob("V > 110")) == approx(1e-9, rel=0.02)


def test_the_crop_network_agrees_with_simulation_by_hand():
    normal, n = np.random.default_rng(0).normal, 20_000
    g, e = normal(50, 10, (2, n))
    v = normal(-10.35534 + 0.5 * g + 0.70711 * e, 5)
    seeds, w = normal(45 + 0.1 * v, 9.949874), normal(15 + 0.7 * v, 7.141428)
    by_hand = [g, e, v, seeds, w, normal(0.3 * seeds + 0.7 * w, 6.25)]
    drawn = CROP.sample(n, rng=1)
    assert min(stats.ks_2samp(a, drawn[b]).pvalue for a, b in zip(by_hand, "GEVNWC")) > 0.001
    assert_allclose(drawn.corr(), np.corrcoef(by_hand), atol=0.03)


@pytest.mark.parametrize("categorical, numeric", [(0, 8), (6, 0), (3, 4)])
def test_random_networks_equal_brute_force(categorical, numeric):
    rng = np.random.default_rng(categorical)
    for trial in range(40):
        density = rng.uniform(0.1, 0.7)
        net = random_network(rng, categorical, numeric, density, zeros=trial % 2)
        given = some_evidence(net, rng)
        answer, brute = net.query(given=given), Brute(net, given)
        if numeric:
            assert_allclose(answer.mean, brute.mean, rtol=1e-9, atol=1e-9)
            assert_allclose(answer.cov, brute.cov, rtol=1e-9, atol=1e-9)
            for v in [v for v in answer.numeric if v not in given][:1]:
                assert brute.cdf(v, net.query(v, given).interval(0.9).high[v]) == approx(0.95)
                assert float(net.prob(f"{v} < 1", given)) == approx(brute.cdf(v, 1), rel=1e-9)
        for v in net.levels:
            assert_allclose(answer.marginal(v), brute.probabilities(v), atol=1e-12)
            assert_allclose(net.query(v, given).probabilities, brute.probabilities(v), atol=1e-12)
        if categorical:
            pair = rng.permutation(list(net.levels))[:2].tolist()
            expected = brute.probabilities(*pair)
            assert_allclose(net.query(pair, given).probabilities, expected, atol=1e-12)
            assert float(net.most_probable(pair, given).probability) == approx(expected.max())
            assert dict(net.most_probable(given=given)) == brute.states[brute.weights.argmax()]


def test_samples_follow_the_posterior():
    rng = np.random.default_rng(3)
    for _ in range(5):
        net = random_network(rng, 3, 3)
        given = some_evidence(net, rng)
        drawn, brute = net.sample(20_000, given, rng=rng), Brute(net, given)
        assert all((drawn[v] == value).all() for v, value in given.items())
        shares = drawn.groupby(list(net.levels), observed=False).size() / len(drawn)
        assert_allclose(shares, brute.probabilities(*net.levels), atol=0.015)
        for v in set(brute.numeric) - set(given):
            cdf = np.vectorize(lambda x, v=v, brute=brute: brute.cdf(v, x))
            assert_allclose(cdf(drawn[v].quantile([0.1, 0.5, 0.9])), [0.1, 0.5, 0.9], atol=0.015)


def test_mixed_intervals_and_alternatives_agree_with_rejection():
    net = random_network(np.random.default_rng(5), 2, 4, density=0.7)
    rows = net.sample(200_000, rng=0)
    for given in (
        "x1 > 0 and c0 != 'a'",
        "x3 < 1 and -1 < x0 < 2",
        "x0 > 1 or (x1 < -1 and c1 == 'b')",
        "x0 < 2 and x1 > -2 and x3 > -1",
    ):
        kept, answer = rows.query(given), net.query(given=given)
        numbers, error = kept[list(answer.numeric)], 5 / np.sqrt(len(kept))
        assert (abs(answer.mean - numbers.mean()) < error * answer.sd).all()
        assert_allclose(answer.sd, numbers.std(), rtol=2 * error)
        assert_allclose(answer.corr, numbers.corr(), atol=2 * error)
        assert answer.marginal("c1")["a"] == approx((kept.c1 == "a").mean(), abs=error)
        assert float(net.prob("x2 > 0", given)) == approx((kept.x2 > 0).mean(), abs=error)
        drawn = net.sample(4000, given, rng=0)
        assert len(drawn.query(given)) == 4000
        assert stats.ks_2samp(drawn.x2, kept.x2).pvalue > 0.001


def test_a_truncated_node_has_the_textbook_distribution():
    law = stats.truncnorm(6, np.inf, 50, 10)
    answer = CROP.query("G", "G > 110")
    assert (answer.mean["G"], answer.sd["G"]) == approx((law.mean(), law.std()), rel=1e-9)
    assert_allclose(answer.interval().loc["G"], law.interval(0.95), rtol=1e-9)
    assert_allclose(answer.density("G", [100, 111, 115]), law.pdf([100, 111, 115]), rtol=1e-9)
    assert stats.kstest(CROP.sample(3000, "G > 110", rng=0)["G"], law.cdf).pvalue > 0.001


@pytest.mark.parametrize("given", ["V > 110", "V > 90 and 20 < C < 30", "V == 80 and C > 99"])
def test_the_density_under_bounds_has_the_moments_and_quantiles(given):
    answer = CROP.query("W", given)
    mean, sd, median = answer.mean["W"], answer.sd["W"], answer.quantile(0.5).iloc[0, 0]
    x = np.linspace(median - 8 * sd, median + 8 * sd, 81)
    density = answer.density("W", x)
    assert integrate.trapezoid(density, x) == approx(1)
    assert integrate.trapezoid(density * x, x) == approx(mean)
    assert integrate.trapezoid(density * (x - mean) ** 2, x) == approx(sd**2)
    assert integrate.simpson(density[:41], x=x[:41]) == approx(0.5, abs=1e-5)


def test_a_two_node_network_far_in_the_tail():
    net = Network({"X": Gaussian(10, sd=10), "Y": Gaussian(-5, {"X": 0.1}, sd=1)})
    assert float(net.prob("Y > 1", "X == 60")) == approx(0.5)
    joint = integrate.quad(lambda z: stats.norm.pdf(z) * stats.norm.sf(5 - z), 5, 15, epsabs=0)[0]
    assert float(net.prob("Y > 1", "X > 60")) == approx(joint / stats.norm.sf(5), rel=1e-8)
    assert 0.99 < float(net.prob("Y > 40", "X > 500")) <= 1  # evidence of probability 1e-523


def test_log_normal_nodes_answer_on_the_original_scale():
    net = Network({"a": LogNormal(1, sd=0.5), "b": LogNormal(0, {"a": 2}, sd=0.3)})
    net = Network({**net.locals, "c": Gaussian(0, {"a": 1}, sd=1)})
    law, answer = stats.lognorm(0.3, scale=9), net.query("b", {"a": 3})
    assert (answer.mean["b"], answer.sd["b"]) == approx((law.mean(), law.std()))
    assert_allclose(answer.interval().loc["b"], law.interval(0.95))
    assert_allclose(answer.density("b", [-1, 5, 9]), law.pdf([-1, 5, 9]))
    assert float(net.prob("b > 10", {"a": 3})) == approx(law.sf(10))
    assert float(net.prob("b > -1")) == 1 and float(net.prob("b <= 0")) == 0
    assert (net.sample(5, {"a": 3}).a == 3).all()
    prior = stats.lognorm(0.5, scale=np.e)
    either = prior.pdf(2) / (prior.pdf(2) + prior.pdf(5))
    assert float(net.prob("a < 3", {"a": [2, 5]})) == approx(either)
    rows = net.sample(300_000, rng=0)
    for given in ("b > 0", "b < 12", "b < 12 and c > 0"):
        kept, answer = rows.query(given), net.query(given=given)
        assert_allclose(answer.mean, kept.mean(), rtol=0.01)
        assert_allclose(answer.cov, kept.cov(), rtol=0.04, atol=0.01)
        assert_allclose(answer.interval(0.8).loc["a"], kept.a.quantile([0.1, 0.9]), rtol=0.01)
    with pytest.raises(ValueError, match="'a' is log-normal"):
        net.query(given={"a": 0})


def test_units_and_offsets_change_nothing():
    for scale, offset in [(1e-9, 0), (1e9, 0), (1, 1.7e9)]:
        x = Gaussian(offset, sd=scale)
        net = Network({"x": x, "y": Gaussian(-offset / scale, {"x": 1 / scale}, sd=1)})
        answer = net.query("x", {"y": 2})
        assert (answer.mean["x"] - offset) / scale == approx(1, rel=1e-6)
        assert answer.sd["x"] / scale == approx(0.5**0.5)
    sharp = Network({"x": Gaussian(0, sd=1), "y": Gaussian(0, {"x": 1}, sd=1e-9)})
    assert sharp.query("x", {"y": 1}).sd["x"] == approx(1e-9, rel=1e-5)


def test_the_explanation_is_not_each_variables_own_mode():
    x = Table([0, 1], [0.4, 0.6])
    best = Network({"x": x, "y": Table([0, 1], [[1, 0], [0.5, 0.5]], "x")}).most_probable()
    assert best == {"x": 0, "y": 0} and float(best.probability) == approx(0.4)
    assert "0.4" in repr(best)


def test_evidence_is_by_label():
    net = Network({"x": Table([1, 2], [0.5, 0.5]), "y": Table(["n", "y"], [[1, 0], [0, 1]], "x")})
    assert net.query("y", {"x": 1}).probabilities.to_dict() == {"n": 1, "y": 0}
    with pytest.raises(KeyError, match=r"no level 0\. Its levels are 1 and 2"):
        net.query("y", {"x": 0})
    for ask in (net.query, net.most_probable, lambda given: net.sample(1, given)):
        with pytest.raises(ValueError, match="impossible"):
            ask(given={"x": 1, "y": "y"})
    with pytest.raises(ValueError, match="impossible"):
        CROP.prob("C > 1", "V > 2 and V < 1")
    with pytest.raises(pdgm.LimitError, match="Check its units"):
        CROP.prob("C > 1", "V > 1e8")


def test_tiny_probabilities_do_not_underflow():
    signs = {i: Table([0, 1], [[0.999, 0.001], [0.99899, 0.00101]], "x") for i in range(120)}
    net = Network({"x": Table(["a", "b"], [0.5, 0.5]), **signs})
    answer = net.query("x", dict.fromkeys(signs, 1))
    assert answer.probabilities["a"] == approx(1 / (1 + 1.01**120), rel=1e-10)
    cases = {"a": Gaussian(0, sd=1), "b": Gaussian(0.001, sd=1)}
    net = Network({"x": net.locals["x"], "y": ConditionalGaussian("x", cases)})
    assert net.query("x", {"y": 1000}).probabilities["a"] == approx(1 / (1 + np.e), rel=1e-5)


def test_many_categorical_parents_stay_exact_in_separate_blocks():
    locals = {}
    for i in range(40):
        table = ([[0.9, 0.1], [0.1, 0.9]], f"c{i - 1}") if i else ([0.5, 0.5],)
        locals[f"c{i}"] = Table([0, 1], *table)
        locals[f"x{i}"] = ConditionalGaussian(f"c{i}", {k: Gaussian(2 * k, sd=1) for k in (0, 1)})
    answer = Network(locals).query(["x0", "x3", "x39"])
    assert answer.method == "Exact"
    assert_allclose(answer.cov.loc["x0"], [2, 0.8**3, 0.8**39], atol=1e-12)


def test_points_as_events_and_as_alternatives():
    assert float(CROP.prob({"V": 80})) == 0 and "any one value" in repr(CROP.prob({"V": 80}))
    assert (
        float(CROP.prob("V >= 80", {"V": 80})) == 1 and float(CROP.prob("V > 80", "V == 80")) == 0
    )
    assert float(CROP.prob("V != 80")) == approx(1)
    assert CROP.query("G", "G == 1 or G > 50").mean["G"] == approx(50 + 20 * stats.norm.pdf(0))
    with pytest.raises(ValueError, match="cannot be alternatives"):
        CROP.query(given="G == 1 or E == 1")


def test_answers_pickle_print_and_cannot_be_changed():
    answer = pickle.loads(pickle.dumps(CROP.query(given={"V": pd.Interval(60, 70), "G": 5})))
    assert answer.evidence == {"V": "60 to 70", "G": "= 5"}
    assert "V in (60, 70]" in repr(answer) and "<table" in answer._repr_html_()
    mean = answer.mean
    mean[:] = 0
    assert answer.mean["G"] == 5
    with pytest.raises(TypeError, match="No node here is categorical"):
        _ = answer.probabilities
    with pytest.raises(KeyError, match="no node 'Z'"):
        CROP.query("Z")


def test_sampling_is_seeded_and_typed():
    net = random_network(np.random.default_rng(0), 2, 2)
    pd.testing.assert_frame_equal(net.sample(70_000, rng=1), net.sample(70_000, rng=1))
    assert not net.sample(3).equals(net.sample(3))
    assert list(net.sample(0, {"c0": "a"}).dtypes.astype(str)) == ["category"] * 2 + ["float64"] * 2
    with pytest.raises(ValueError, match="whole number"):
        net.sample(-1)
