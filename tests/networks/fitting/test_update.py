import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pdgm
from tests.networks import curved

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({v: RNG.choice(list("pqr"), 600) for v in "abc"})
ROWS["x"] = RNG.normal(size=600)
ROWS["y"] = ROWS.x + (ROWS.a == "p") + RNG.normal(size=600)
ROWS["z"] = np.exp(ROWS.y / 2 + RNG.normal(size=600))


@pytest.mark.parametrize("options", [{"form": "textbook"}, {"prior": 2}, {}])
def test_an_update_equals_a_fit_to_all_rows(options):
    dag, options = "a, b -> c; a, x -> y -> z", options | {"log": "z"}
    found = ROWS[:250].gm.fit_bn(dag, **options).update(ROWS[250:400]).update(ROWS[400:])
    whole = ROWS.gm.fit_bn(dag, **options)
    pd.testing.assert_frame_equal(found.coefficients, whole.coefficients, rtol=1e-4, atol=1e-6)
    assert found.fit.n == 600 and found.loglik == approx(whole.loglik, abs=0.1)


def test_an_experts_line_counts_as_so_many_rows():
    belief = pdgm.Network({"x": pdgm.Gaussian(0, sd=1), "y": pdgm.Gaussian(0, {"x": 3}, sd=1)})
    slope = np.polyfit(ROWS.x, ROWS.y, 1)[0]
    for rows, expected in ((1e-3, slope), (600, (3 + slope) / 2), (1e7, 3)):
        assert belief.update(ROWS, rows).locals["y"].coefficients["x"] == approx(expected, abs=0.05)
    with pytest.raises(pdgm.PdgmError, match="rows=100"):
        belief.update(ROWS)


def test_other_networks_and_new_levels_are_told_to_fit_again():
    with pytest.raises(pdgm.PdgmError, match="Fit again"):
        curved.network().update(curved.table(10))
    with pytest.raises(pdgm.PdgmError, match="new levels of 'a'"):
        ROWS.gm.fit_bn("a -> b").update(ROWS.assign(a="s"))
