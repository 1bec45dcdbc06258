import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import pdgm
from pdgm.networks.inference import uncertainty
from pdgm.networks.record import Fit

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=list("xyz"))
ROWS = ROWS.cumsum(axis=1).assign(g=list("aab") * 30, h=list("uv") * 45, k=ROWS.z > -ROWS.x)
MIXED = "x -> y; g -> y; g -> h; x -> k; h -> k; y -> z"


def test_the_summary_states_the_method_the_rows_and_each_node():
    frame = ROWS.rename(columns={"x": "<x>"})
    summary = frame.gm.fit_gbn([("<x>", "y")]).summary()
    fit = smf.ols("y ~ x", ROWS).fit()
    for part in (
        "90 rows",
        "maximum likelihood",
        "BIC",
        f"y | <x>: normal, sd {fit.scale**0.5:.4g}",
    ):
        assert part in str(summary)
    assert f"{fit.bse['x']:.4g}" in str(summary)
    assert "&lt;x&gt;" in summary._repr_html_() and "<x>" not in summary._repr_html_()


def test_a_network_built_by_hand_lists_its_parameters():
    net = pdgm.Network(
        {
            "x": pdgm.Gaussian(1, sd=2),
            "g": pdgm.Table(["a", "b"], [0.2, 0.8]),
            "k": pdgm.Logit(["no", "yes"], 1, {"x": 2, "g": {"a": 3}}),
            "m": pdgm.Logit(["no", "yes"], 0, {"g": {"b": np.log(3)}}),
            "y": pdgm.Gaussian(0, {"x": 7}, sd=lambda parents: abs(parents["x"])),
        }
    )
    expected = [1, 0.2, 0.8, 4, 2, -3, 0.5, 0.5, 0.25, 0.75, 0, 7]
    assert_allclose(net.coefficients.estimate, expected)
    assert net.coefficients.se.isna().all()
    assert "sd varies with the parents" in str(net.summary())
    with pytest.raises(pdgm.PdgmError, match="'x' has no probability table"):
        net.table("x")


@pytest.mark.parametrize("gaps", [False, True])
def test_the_record_survives_json(gaps):
    frame = ROWS.assign(z=ROWS.z.mask(ROWS.index < 9 * gaps))
    net = frame.gm.fit_bn(MIXED, variance="y", form="textbook")
    fit = Fit.from_plain(json.loads(json.dumps(net.fit.to_plain())), net.nodes)
    assert str(pdgm.Network(net.locals, fit=fit).summary()) == str(net.summary())


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("directions", "tolerance"), [(400, 1e-3), (15, 0.5)])
def test_the_delta_method_gives_each_parameter_its_own_error(
    gaps, directions, tolerance, monkeypatch
):
    monkeypatch.setattr(uncertainty, "DIRECTIONS", directions)
    net = ROWS.assign(x=ROWS.x.mask(ROWS.index < 9 * gaps)).gm.fit_bn(MIXED, form="textbook")
    found = uncertainty.standard_errors(net, lambda x: x.coefficients.estimate.values, net.nodes)[0]
    assert_allclose(found, net.coefficients.se, tolerance)


def test_the_variance_of_a_sum_of_slopes_allows_for_their_covariance():
    net = ROWS.gm.fit_gbn("x -> z; y -> z")
    expected = smf.ols("z ~ x + y", ROWS).fit().t_test("x + 2 * y = 0").sd.item()
    found = uncertainty.variance(net, {("z", "x"): 1, ("z", "y"): 2})
    assert found == pytest.approx(expected**2)
