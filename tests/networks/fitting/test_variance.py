import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

SHAPES = {
    "exponential": lambda a: np.exp(0.05 * (a - 50)),
    "distance from the mean": lambda a: 0.3 * abs(a - 50),
    "proportional": lambda a: 0.1 * a,
    "bowl": lambda a: np.hypot(1, 0.2 * (a - 50)),
}


def rows(sd, n, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(50, 10, n)
    return pd.DataFrame({"A": a, "B": 3 + 0.5 * a + sd(a) * rng.normal(size=n)})


@pytest.mark.parametrize("shape", SHAPES)
def test_the_shape_of_the_sd_is_recovered(shape):
    net = rows(SHAPES[shape], 20_000).gm.fit_gbn("A -> B", variance="B")
    at = np.array([35.0, 44, 55, 65])
    assert_allclose(net.locals["B"].sd({"A": at}), SHAPES[shape](at), 0.08)
    slope = net.coefficients.loc["B", "A"]
    assert abs(slope.estimate - 0.5) < 3 * slope.se


def test_the_fit_is_the_maximum_of_the_likelihood():
    frame = rows(SHAPES["exponential"], 2000)
    net, x = frame.gm.fit_gbn("A -> B", variance="B"), frame.A.to_numpy() / 10 - 5
    best = optimize.minimize(
        lambda t: -stats.norm.logpdf(frame.B, t[0] + t[1] * x, np.exp(t[2] + t[3] * x)).sum(),
        [28, 5, 0, 0],
    )
    found = net.coefficients.loc["B"].loc[["A", "ln sd: A"]]
    assert_allclose(found.estimate * 10, best.x[[1, 3]], 1e-5)
    assert_allclose(found.se * 10, np.sqrt(best.hess_inv.diagonal())[[1, 3]], 0.1)
    assert net.loglik - frame.gm.fit_gbn("[A]").loglik == pytest.approx(-best.fun)


def test_combinations_share_the_exponent_but_not_the_scale():
    parts = [rows(lambda a, s=s: s * np.exp(0.05 * (a - 50)), 4000, s) for s in (1, 3)]
    frame = pd.concat([part.assign(g=g) for part, g in zip(parts, "uv")])
    cases = frame.gm.fit_bn("A -> B; g -> B", variance="B").locals["B"].cases
    found = [cases[g,].sd({"A": np.array([50.0, 70.0])}) for g in "uv"]
    assert_allclose(found, np.outer([1, 3], [1, np.e]), 0.05)


def test_units_change_no_slope():
    frame = rows(SHAPES["distance from the mean"], 500)
    plain, small = (f.gm.fit_gbn("A -> B", variance="B") for f in (frame, frame * 1e-5))
    assert_allclose(
        small.coefficients.loc["B"].iloc[1:], plain.coefficients.loc["B"].iloc[1:], 1e-4
    )
