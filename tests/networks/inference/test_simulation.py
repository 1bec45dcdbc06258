import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

from pdgm import Gaussian, Logit, Network, Table
from pdgm.networks.inference import elimination
from tests.networks.oracles import Brute, random_network, some_evidence

SPREAD = Network(
    {"A": Gaussian(50, sd=10), "B": Gaussian(0, {"A": 1}, sd=lambda p: 0.5 * abs(p["A"] - 50))}
)
CHURN = Network(
    {
        "plan": Table(["year", "month"], [0.7, 0.3]),
        "spend": Gaussian(50, sd=10),
        "churn": Logit(["no", "yes"], 4, {"spend": -0.1, "plan": {"month": 1}}),
    }
)
GRID = np.arange(-100_000, 200_000) / 1000 + 0.0005


def test_a_variance_that_depends_on_the_parent():
    answer = SPREAD.query("B", {"A": 70})
    assert (answer.method, answer.mean["B"], answer.sd["B"]) == ("Exact", 70, 10)
    answer = SPREAD.query()
    assert "Simulation" in answer.method and "se of mean" in repr(answer)
    assert abs(answer.mean["B"] - 50) < 4 * answer.se["B"] < 0.1
    assert answer.sd["B"] == approx(125**0.5, rel=0.01)
    rows = SPREAD.sample(20_000, rng=0)
    assert ((rows.B - rows.A) / (rows.A - 50)).std() == approx(0.5, rel=0.02)


@pytest.mark.parametrize("b", [60, 200])
def test_evidence_below_a_varying_sd_however_rare(b):
    weight = stats.norm.pdf(GRID, 50, 10) * stats.norm.pdf(b, GRID, 0.5 * abs(GRID - 50))
    weight /= weight.sum()
    mean, answer = weight @ GRID, SPREAD.query("A", {"B": b})
    sd = np.sqrt(weight @ (GRID - mean) ** 2)
    assert abs(answer.mean["A"] - mean) < 4 * answer.se["A"] < 0.15 * sd
    assert answer.quantile(0.9).iloc[0, 0] == approx(np.interp(0.9, weight.cumsum(), GRID), abs=0.2)
    height = np.interp(mean, GRID, weight) / (GRID[1] - GRID[0])
    assert answer.density("A", mean) == approx(height, rel=0.1)
    found = SPREAD.prob(f"A > {round(mean)}", {"B": b})
    assert abs(found.value - weight[round(mean) < GRID].sum()) < 4 * found.se < 0.05
    drawn = SPREAD.sample(2000, {"B": b}, rng=0)
    assert stats.kstest(drawn.A, lambda x: np.interp(x, GRID, weight.cumsum())).pvalue > 0.001
    assert drawn.A.nunique() > 1800


def test_a_logit_is_exact_given_its_numeric_parents():
    month, year = special.expit([2, 1])
    answer = CHURN.query("plan", {"spend": 30, "churn": "yes"})
    assert answer.method == "Exact"
    assert answer.probabilities["month"] == approx(0.3 * month / (0.3 * month + 0.7 * year))
    assert float(CHURN.prob("churn == 'yes'", "spend == 30")) == approx(0.3 * month + 0.7 * year)


def test_a_logit_over_an_unobserved_parent_reports_its_error():
    for given, kept in [("plan == 'month'", 1), ("plan == 'month' and spend > 120", GRID > 120)]:
        weight = stats.norm.pdf(GRID, 50, 10) * kept
        expected = weight @ special.expit(5 - 0.1 * GRID) / weight.sum()
        found = CHURN.prob({"churn": "yes"}, given)
        assert abs(found.value - expected) < 4 * found.se < 0.001 * expected
        assert "Simulation" in repr(found) and "'churn'" in found.method
    assert CHURN.prob({"churn": "yes"}) == CHURN.prob({"churn": "yes"})
    assert dict(CHURN.most_probable()) == {"plan": "year", "churn": "no"}


def test_past_the_memory_limit_the_answer_is_simulated(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_CELLS", 1)
    rng = np.random.default_rng(1)
    net = random_network(rng, 5, 2, zeros=True)
    given = some_evidence(net, rng)
    answer, brute = net.query(given=given), Brute(net, given)
    assert "cells" in answer.method
    assert_allclose(answer.mean, brute.mean, atol=0.02)
    for v in net.levels:
        assert abs(answer.marginal(v) - brute.probabilities(v)).max() <= 5 * answer.se[v] + 1e-12
    rows = net.sample(1, given, rng=0)[list(given)]
    assert net.logpdf(rows).item() == approx(brute.loglik, abs=0.01)
    assert net.logpdf(rows).attrs["method"] == "Simulation"


@pytest.mark.parametrize(
    "sd", [lambda p: p["a"], lambda p: p["c"], lambda a: a + 1, lambda p: 1 if p["a"] > 0 else 2]
)
def test_a_bad_sd_function_names_its_node(sd):
    net = Network({"a": Gaussian(0, sd=1), "b": Gaussian(0, {"a": 0}, sd=sd)})
    with pytest.raises(ValueError, match="sd function of 'b'"):
        net.sample(100, rng=0)
