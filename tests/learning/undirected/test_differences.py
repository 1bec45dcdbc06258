import numpy as np
import pytest
from scipy import stats

from pdgm.learning.undirected.differences import differences


@pytest.mark.parametrize("slopes", [(0.3, 0.36), (0.3, 0.36, 0.4)])
def test_on_normal_rows_the_surprise_is_that_of_the_homogeneity_of_fishers_z(slopes):
    rng, n = np.random.default_rng(0), 20_000
    groups = [rng.normal(size=(n, 2)) @ np.array([[1, slope], [0, 1]]) for slope in slopes]
    z = np.arctanh([stats.pearsonr(*rows.T).statistic for rows in groups])
    found = differences(groups, np.arange(2))
    statistic = stats.chi2.isf(np.exp(-found.surprise[0]), len(slopes) - 1)
    assert statistic == pytest.approx((n - 3) * ((z - z.mean()) ** 2).sum(), rel=0.05)
    assert found.effects[:, 0] == pytest.approx(np.tanh(z), abs=1e-6)
