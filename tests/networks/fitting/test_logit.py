import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from pdgm.errors import LimitError


def churn(seed, levels=2, n=300):
    rng = np.random.default_rng(seed)
    x, plan = rng.normal(size=n), rng.choice(list("abc"), n)
    utility = np.outer(x + (plan == "b"), rng.normal(size=levels)) + rng.gumbel(size=(n, levels))
    y = np.array(list("pqrs"))[utility.argmax(axis=1)]
    return pd.DataFrame({"spend": 500 + 40 * x, "plan": plan, "y": y})


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_random_logits_agree_with_statsmodels(levels):
    for seed in range(8):
        frame = churn(seed, levels)
        net = frame.gm.fit_bn("plan -> y; spend -> y")
        design = pd.get_dummies(frame[["spend", "plan"]], drop_first=True, dtype=float)
        fit = sm.MNLogit(frame.y, sm.add_constant(design)).fit(disp=0)
        expected = [np.ravel(part, "F") for part in (fit.params, fit.bse, fit.pvalues)]
        assert_allclose(net.coefficients.loc["y"].iloc[:, :3].T, expected, 1e-3, 1e-9)
        assert_allclose(net.coefficients.loc["y", "estimate"], expected[0], 1e-7, 1e-9)
        assert net.loglik - frame.gm.fit_bn("[plan][spend]").loglik == pytest.approx(fit.llf)


@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (1e9, 0), (1, 1.7e9)])
def test_units_change_no_test(scale, shift):
    frame = churn(0)
    plain, moved = (
        f.gm.fit_bn("spend -> y").coefficients.loc["y", "spend"]
        for f in (frame, frame.assign(spend=frame.spend * scale + shift))
    )
    assert_allclose(moved[["estimate", "se"]] * scale, plain[["estimate", "se"]], 1e-6)


@pytest.mark.parametrize("n", [12, 300, 20_000])
def test_perfect_separation_stays_finite(n):
    frame = churn(0, n=n).assign(y=lambda f: f.spend > 500)
    net = frame.gm.fit_bn("spend -> y")
    assert np.isfinite(net.coefficients).all(axis=None)
    assert net.prob({"y": True}, {"spend": 580}).value > 0.95
    assert "weak prior" in str(net.summary())


def test_one_level_that_decides_leaves_the_slope_alone():
    frame = churn(1, n=2000)
    frame.loc[frame.plan == "c", "y"] = "p"
    whole, rest = (
        f.gm.fit_bn("plan -> y; spend -> y").coefficients.loc["y"]
        for f in (frame, frame[frame.plan != "c"])
    )
    assert -12 < whole.estimate["plan=c"] < -4
    assert whole.estimate["spend"] == pytest.approx(rest.estimate["spend"], rel=0.02)


def test_counts_weigh_like_repeated_rows():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=80), rng.integers(1, 4, 80)
    frame = pd.DataFrame({"x": x, "y": x + rng.logistic(size=80) > 0, "times": counts})
    fit = sm.Logit(frame["y"].to_numpy().repeat(counts), sm.add_constant(x.repeat(counts)))
    found = frame.gm(freq="times").fit_bn("x -> y").coefficients.loc["y"]
    assert_allclose(found[["estimate", "se"]].T, [(fit := fit.fit(disp=0)).params, fit.bse], 1e-5)


def test_a_huge_logit_is_refused():
    frame = churn(0, n=3000).assign(y=np.arange(3000) % 60, plan=np.arange(3000) % 47)
    with pytest.raises(LimitError, match="logit of 'y' needs 2,832 coefficients"):
        frame.gm(types={"y": "categorical", "plan": "categorical"}).fit_bn(
            "plan -> y; spend -> y", form="textbook"
        )
