import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import pdgm

RNG = np.random.default_rng(0)
X, E = RNG.normal(50, 10, 600), RNG.normal(size=600)


@pytest.mark.parametrize(
    ("y", "check", "remedy", "options"),
    [
        (np.exp(0.05 * X + 0.5 * E), "skew", "log=['y']", {"log": "y"}),
        (X**3 * np.exp(0.1 * E), "curvature", "log=['y', 'x']", {"log": ["x", "y"]}),
        (X + 0.2 * abs(X - 50) * E, "unequal variance", "variance=['y']", {"variance": "y"}),
        (0.02 * (X - 50) ** 2 + E, "curvature", "fits curves", None),
        (X + RNG.standard_t(3, 600), "heavy tails", "outliers", None),
        ((X - 50) ** 2 / 100 + E > 1, "curvature", "fits curves", None),
    ],
)
def test_a_fault_is_flagged_and_its_remedy_cures_it(y, check, remedy, options):
    frame = pd.DataFrame({"x": X, "y": y})
    found = frame.gm.fit_bn("x -> y", form="textbook").diagnose(frame)
    assert list(found.remedies) == ["y"]
    assert check in str(found) and remedy in str(found)
    if options:
        assert "y" not in frame.gm.fit_gbn("x -> y", **options).diagnose(frame).remedies


def test_a_true_model_is_rarely_flagged():
    crop = pdgm.datasets.crop()
    found = [crop.diagnose(crop.sample(150, rng=seed)) for seed in range(15)]
    assert sum(bool(one.remedies) for one in found) <= 3
    assert 0.02 < (pd.concat([one.table for one in found]).pvalue < 0.05).mean() < 0.09


def test_groups_with_their_own_lines_and_sds_are_not_flagged():
    g = np.where(np.arange(600) % 3, "u", "v")
    frame = pd.DataFrame({"x": X, "g": g, "y": np.where(g == "u", X + E, 5 * E - X)})
    net = frame.gm.fit_bn("x -> y; g -> y", form="textbook")
    reordered = frame.assign(g=pd.Categorical(g, ["v", "u"]), x=frame.x.mask(frame.index < 9))
    found = net.diagnose(reordered)
    assert not found.remedies
    assert set(found.table.n) == {591}


def test_the_correction_is_holms():
    crop = pdgm.datasets.crop()
    table = crop.diagnose(crop.sample(200, rng=0) ** 1.01, alpha=0.01).table
    assert np.allclose(table["adjusted"], multipletests(table["pvalue"], method="holm")[1])


def test_too_few_rows_are_not_passed_as_sound():
    crop = pdgm.datasets.crop()
    assert "no node could be checked" in str(crop.diagnose(crop.sample(10, rng=0)))
