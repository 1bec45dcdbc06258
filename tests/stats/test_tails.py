"""Log tail probabilities beyond the smallest float, against closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import special

from pdgm.stats.tails import chi2_logsf, f_logsf

X = np.array([0.5, 30, 1300, 1400, 1e4, 1e8])


def test_chi_square():
    assert chi2_logsf(X, 1) == approx(np.log(2) + special.log_ndtr(-np.sqrt(X)))
    assert chi2_logsf(X, 4) == approx(np.log1p(X / 2) - X / 2)


@pytest.mark.parametrize("dof", [10, 500, 1e6])
def test_f(dof):
    assert f_logsf(X, 2, dof) == approx(-dof / 2 * np.log1p(2 * X / dof))
