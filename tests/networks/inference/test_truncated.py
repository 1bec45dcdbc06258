import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, special, stats

from pdgm import Gaussian, Network
from pdgm.networks.inference import truncated


def by_integration(rho, low, high):
    """P(box) by adaptive quadrature over the second variable, where pdgm takes the first."""
    rest = np.sqrt(1 - rho**2)

    def slice_at(z):
        a, b = (low[0] - rho * z) / rest, (high[0] - rho * z) / rest
        mass = special.ndtr(-a) - special.ndtr(-b) if a > 0 else special.ndtr(b) - special.ndtr(a)
        return np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * mass

    a, b = max(low[1], -12), min(high[1], 12)
    edges = [x / rho + k * rest for x in (low[0], high[0]) for k in (-6, 0, 6)]
    marks = [z for z in [*edges, *range(-9, 10, 3)] if a < z < b]
    return integrate.quad(slice_at, a, b, points=marks, epsabs=1e-24, epsrel=1e-10, limit=200)[0]


def test_two_bounded_variables_agree_with_integration_down_to_1e_12():
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        rho = rng.choice([-1, 1]) * (1 - 10 ** rng.uniform(rng.choice([-6, -1]), 0))
        low = rng.uniform(-7, 7) * np.array([1, rho]) + rng.normal(size=2)
        high = low + 10 ** rng.uniform(-3, 1, 2)
        low[rng.random(2) < 0.3], high[rng.random(2) < 0.3] = -np.inf, np.inf
        if (expected := by_integration(rho, low, high)) > 1e-14:
            cov = np.array([[[1, rho], [rho, 1]]])
            ours = np.exp(truncated.log_probability(cov, low[None], high[None])).item()
            assert ours == approx(expected, rel=1e-8, abs=0)
            found.append(expected)
    assert len(found) > 300 and sum(p < 1e-10 for p in found) > 20


@pytest.mark.parametrize("d, cut", [(3, 0), (3, 6), (10, 4), (30, 3)])
def test_many_bounded_nodes_are_accurate_in_the_tails_and_know_their_error(d, cut):
    signs = {i: Gaussian(0, {"z": 1}, sd=1) for i in range(d)}
    net = Network({"z": Gaussian(0, sd=1), **signs})
    given = " and ".join(f"`{i}` > {cut}" for i in signs)
    z = np.linspace(-10, 15, 2001)
    density = stats.norm.pdf(z) * stats.norm.sf(cut - z) ** d
    total, found = integrate.trapezoid(density, z), net.prob(given)
    assert abs(found.value - total) < 4 * found.se < 0.02 * total
    assert "Monte Carlo" in found.method
    mean, answer = integrate.trapezoid(density * z, z) / total, net.query("z", given)
    assert abs(answer.mean["z"] - mean) < 4 * answer.se["z"] < 0.02
    cdf = integrate.cumulative_trapezoid(density, z, initial=0) / total
    drawn = net.sample(2000, given, rng=0)
    assert stats.kstest(drawn["z"], lambda x: np.interp(x, z, cdf)).pvalue > 0.001
    assert (drawn[list(signs)] > cut).all(axis=None)


def test_quantiles_far_out_and_on_both_sides():
    low, high = np.array([[-np.inf, 30, -31, -1], [-40, np.inf, -30, 2]])
    assert_allclose(truncated.quantile(low, high, 0.3), stats.truncnorm.ppf(0.3, low, high))
    assert truncated.log_mass(-np.inf, np.inf) == 0 and truncated.log_mass(1.0, 1.0) == -np.inf
