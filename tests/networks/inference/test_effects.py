import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import pdgm
from pdgm import PDAG, ConditionalGaussian, Gaussian, Logit, LogNormal, Network, Table
from tests.networks.oracles import Brute, random_network

CROP = pdgm.datasets.crop()
DRUG = Network(
    {
        "age": Table(["young", "old"], [0.6, 0.4]),
        "drug": Table(["yes", "no"], [[0.2, 0.8], [0.7, 0.3]], "age"),
        "well": Table(
            [0, 1], [[[0.1, 0.9], [0.2, 0.8]], [[0.4, 0.6], [0.7, 0.3]]], ["age", "drug"]
        ),
    }
)
CHURN = Network(
    {
        "plan": Table(["month", "year"], [0.3, 0.7]),
        "age": Gaussian(0, sd=1),
        "spend": Gaussian(0, {"age": 0.5}, sd=1),
        "churn": Logit([0, 1], 0, {"spend": -1, "age": 0.5, "plan": {"year": -1}}),
    }
)


def test_seeing_is_not_doing():
    held = CROP.do({"V": 80})
    assert (held.query().mean["G"], held.query().mean["C"]) == approx((50, 65.6))
    assert held.dag.parents("V") == () and (held.sample(3)["V"] == 80).all()
    assert float(held.prob("V == 80")) == 1 and float(held.prob("V < 80")) == 0
    assert held.do("V == 20").query("C").mean["C"] == approx(34.4)
    assert CROP.query("V").sd["V"] > 10
    with pytest.raises(ValueError, match="impossible"):
        held.query(given={"V": 3})
    for settings in ("V > 3", {"V": [1, 2]}, "V == 1 or G == 1"):
        with pytest.raises(ValueError, match="to one value"):
            CROP.do(settings)


def test_linear_effects_equal_the_inverse_of_the_structure():
    rng = np.random.default_rng(0)
    for _ in range(10):
        net = random_network(rng, numeric=6)
        slopes = [[x.coefficients.get(p, 0) for p in net.nodes] for x in net.locals.values()]
        total = np.linalg.inv(np.eye(6) - slopes)
        for i, j in itertools.permutations(range(6), 2):
            found = net.effect(f"x{i}", f"x{j}")
            assert found.value == approx(total[j, i], abs=1e-12) and found.se == 0
            assert sum(share for _, share in found.paths) == approx(found.value) or found.notes
    assert CROP.effect("V", "C", between=(50, 80)).value == approx(15.6)
    assert "G -> V -> W -> C" in repr(CROP.effect("G", "C"))


def test_categorical_effects_adjust_for_confounders():
    found = DRUG.effect("drug", "well")
    assert found.value == approx(0.6 * 0.1 + 0.4 * 0.3)
    assert "P(well = 1), from no to yes" in repr(found)
    assert DRUG.effect("drug", "well == 0", ("yes", "no")).value == approx(found.value)
    assert DRUG.do({"drug": "yes"}).query("age").probabilities["old"] == approx(0.4)


def test_mixed_effects_equal_brute_force():
    rng = np.random.default_rng(1)
    for _ in range(5):
        net = random_network(rng, 2, 3, density=0.8)
        one_hot = np.eye(len(levels := net.levels["c1"]))
        arms = [{"c1": Table(levels, row)} for row in one_hot[:2]]
        a, b = (Brute(Network({**net.locals, **arm})).mean[2] for arm in arms)
        assert net.effect("c1", "x2", ("a", "b")).value == approx(b - a)
        a, b = (Brute(Network({**net.locals, "x0": Gaussian(x, sd=1)})).mean[2] for x in (0, 1))
        assert net.effect("x0", "x2").value == approx(b - a)


def test_a_curved_effect_is_between_two_values_or_the_average_slope():
    net = Network({"a": LogNormal(0, sd=1), "b": LogNormal(0, {"a": 2}, sd=0.5)})
    assert net.effect("a", "b", (1, 3)).value == approx(8 * math.exp(0.125))
    slope = net.effect("a", "b")  # E 2 a exp(0.125)
    assert slope.value == approx(2 * math.exp(0.625), rel=0.02) and "Average slope" in str(slope)

    def rise(age):
        odds = np.array([[-1, 0], [-2, -1]]) + 0.5 * age
        return [0.3, 0.7] @ special.expit(odds) @ [1, -1]

    found = CHURN.effect("spend", "churn", (0, 1))
    assert abs(found.value - stats.norm.expect(rise)) < 4 * found.se < 0.001


def test_the_standard_error_of_an_indirect_effect_is_sobels():
    net = CROP.sample(100, rng=0).gm.fit_gbn(CROP.dag)
    (a, se_a), (b, se_b) = net.coefficients.loc[[("V", "G"), ("W", "V")], ["estimate", "se"]].values
    assert net.effect("G", "W").se == approx(math.hypot(a * se_b, b * se_a))
    direct = net.coefficients.loc[("W", "V")]
    assert net.effect("V", "W").interval() == approx((direct.low, direct.high))


def test_the_standard_error_of_a_difference_of_shares():
    df = pdgm.datasets.breast_cancer()
    net = df.gm.fit_bn("centre -> outcome", prior=0)
    died = {"outcome": "died"}
    a, b = (df.gm.prob(died, {"centre": centre}) for centre in ("Boston", "Glamorgan"))
    found = net.effect("centre", died)
    assert (found.value, found.se) == approx((b.value - a.value, math.hypot(a.se, b.se)), rel=1e-3)


def test_the_standard_error_of_a_simulated_effect_is_the_delta_methods():
    import statsmodels.formula.api as smf

    df = CHURN.sample(1500, rng=0)
    found = df.gm.fit_bn("age -> spend; age, spend, plan -> churn").effect("spend", "churn", (0, 1))
    fit = smf.logit("churn ~ spend + age + plan", df.astype({"churn": int})).fit(disp=0)
    arms = [np.column_stack([np.ones(1500), df.plan == "year", [x] * 1500, df.age]) for x in (0, 1)]
    low, high = (stats.logistic.pdf(x @ fit.params) @ x / 1500 for x in arms)
    assert found.se == approx(np.sqrt((high - low) @ fit.cov_params() @ (high - low)), rel=0.06)


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_an_open_direction_gives_a_range_or_names_the_edge(order):
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    df = df.cumsum(axis=1)[list(order)]
    net = df.gm.fit_gbn(PDAG("a - b - c", nodes=list(order)))
    found = pickle.loads(pickle.dumps(net)).effect("b", "c")
    assert_allclose(found.bounds, (0, np.polyfit(df.b, df.c, 1)[0]))
    assert math.isnan(found.value) and "lies between 0 and" in repr(found)
    with pytest.raises(ValueError, match=r"direction of [abc] - [abc]"):
        float(found)
    with pytest.raises(ValueError, match="orient"):
        net.do({"b": 1})
    assert net.do(dict.fromkeys("abc", 1)).do({"b": 2}).query().mean["b"] == 2
    settled = df.gm.fit_gbn(PDAG("a - b - c").orient("a -> b")).effect("b", "c")
    assert settled.bounds == approx((found.bounds[1],) * 2)


def test_bounds_equal_those_over_every_dag_of_the_class():
    pdag = PDAG("age - drug - well - age")
    df = DRUG.sample(500, rng=0)
    each = [df.gm.fit_bn(dag, prior=0).effect("drug", "well").value for dag in pdag.dags()]
    assert df.gm.fit_bn(pdag, prior=0).effect("drug", "well").bounds == approx(
        (min(each), max(each))
    )


def test_an_open_edge_that_does_not_matter_leaves_one_value():
    df = CROP.sample(100, rng=0)
    pdag = PDAG("G - V; V -> C <- N")
    assert df.gm.fit_gbn(pdag).effect("V", "C").value == approx(
        df.gm.fit_gbn("V, N -> C").effect("V", "C").value
    )
    cases = {level: Gaussian(k, sd=1) for k, level in enumerate(["young", "old"])}
    mixed = Network({"age": DRUG.locals["age"], "x": ConditionalGaussian("age", cases)})
    found = (
        mixed.sample(2000, rng=0).gm.fit_bn(PDAG("age - x")).effect("age", "x", ("young", "old"))
    )
    assert found.bounds == approx((0, 1), abs=0.1)


@pytest.mark.parametrize("gaps", [0, 20])
@pytest.mark.parametrize("dose", [False, True])
def test_an_effect_that_the_rows_cannot_show_is_not_given_as_precise(dose, gaps, tmp_path):
    rng = np.random.default_rng(0)
    treated = rng.normal(size=400) if dose else rng.integers(2, size=400)
    df = pd.DataFrame({"ill": rng.random(400) < 0.5}).assign(x=lambda d: treated * ~d.ill)
    df["y"] = (10 * df.ill + 2 * df.x + rng.normal(size=400)).mask(df.index < gaps)
    df.gm.fit_bn("ill -> x; ill -> y; x -> y", form="textbook").save(tmp_path / "net.json")
    found = pdgm.load(tmp_path / "net.json").effect("x", "y")
    low, high = found.interval()
    assert low < 2 < high and "do not cover" in repr(found)
    df["x"], df["y"] = treated, df.y + 2 * treated * df.ill
    found = df.gm.fit_bn("ill -> x; ill -> y; x -> y", form="textbook").effect("x", "y")
    assert abs(found.value - 2) < 3 * found.se < 0.5 and not found.notes


@pytest.mark.parametrize("gaps", [0, 20])
def test_an_effect_through_a_tables_empty_combination_says_so(gaps):
    draws = np.random.default_rng(0).random((3, 400)) < 0.5
    df = pd.DataFrame(draws.T, columns=["ill", "x", "y"])
    df["y"] = df.y.astype(float).mask(df.index < gaps)
    dag = "ill -> x; ill -> y; x -> y"
    assert not df.gm.fit_bn(dag).effect("x", "y").notes
    assert "cannot settle" in repr(df.assign(x=df.x & ~df.ill).gm.fit_bn(dag).effect("x", "y"))


def test_the_doubt_about_many_empty_combinations_adds_up():
    ward = np.arange(480) % 120
    df = pd.DataFrame({"ward": pd.Categorical(ward), "x": ward % 2 == 0})
    df["y"] = np.random.default_rng(0).normal(size=480)
    found = df.gm.fit_bn("ward -> y; x -> y", form="textbook").effect("x", "y")
    # Each ward lacks one arm, which is worth one row, and has four rows of the other.
    assert found.se == approx(df.y.std() * math.sqrt((1 + 1 / 4) / 120), rel=0.2)


@pytest.mark.parametrize("dag", ["g -> y; x -> y", "z -> g; g -> y; x -> y"])
def test_an_effect_per_unit_is_the_same_in_any_units_of_the_cause(dag):
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("xyz"))
    df = df.assign(g=rng.random(300) < 0.5, y=lambda d: d.y + d.x * (1 + d.g))
    plain = df.gm.fit_bn(dag).effect("x", "y")
    moved = df.assign(x=1e12 * (df.x + 2000)).gm.fit_bn(dag).effect("x", "y")
    assert (1e12 * moved.value, 1e12 * moved.se) == approx((plain.value, plain.se), rel=1e-3)


def test_the_interval_of_a_change_in_probability_ends_at_one():
    df = pd.DataFrame({"a": ["u", "v"] * 20, "b": ["no", "yes"] * 20})
    found = df.gm.fit_bn("a -> b").effect("a", "b")
    assert found.interval()[1] == 1 and "Exact" not in repr(found)
