"""The permutation test against exact enumeration."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pdgm
from tests.independence.tables import mixed, normal, square


def test_a_table_gets_its_hypergeometric_p_value():
    def g2(k):
        return stats.chi2_contingency([[k, 11 - k], [9 - k, 5 + k]], False, 0).statistic

    exact = sum(stats.hypergeom.pmf(k, 25, 11, 9) for k in range(10) if g2(k) >= g2(7) - 1e-9)
    test = square(7, 4, 2, 12).gm.ci_test("x", "y", method="permutation")
    assert test.statistic == approx(g2(7))
    assert test.pvalue == approx(exact, rel=0.25)


def test_numbers_are_shuffled_within_their_strata():
    df = normal(8, "xy", seed=3).assign(z=list("aaaabbbb"))
    x, y = (df[c].to_numpy().reshape(2, 4) for c in "xy")
    orders = list(itertools.permutations(range(4)))
    first, second = (y[s][np.array(orders)] @ (x[s] - x[s].mean()) for s in range(2))
    sums = np.abs(first[:, None] + second)
    df[["x", "y"]] += 50 * (df[["z"]] == "a").to_numpy()
    test = df.gm.ci_test("x", "y", "z", method="permutation")
    assert test.pvalue == approx(np.mean(sums >= sums[0, 0] - 1e-12), rel=0.12)


def test_the_seed_fixes_the_answer_and_p_is_never_0():
    gm = mixed(60).gm
    p = [gm.ci_test("flag", "w", "group", method="permutation", rng=r).pvalue for r in (0, 0, 1)]
    assert p[0] == p[1] != p[2]
    assert square(40, 1, 1, 40).gm.ci_test("x", "y", method="permutation").pvalue == approx(1e-4)


def test_measurements_make_no_strata():
    with pytest.raises(pdgm.PdgmError, match="'z' holds measurements"):
        mixed(60).gm.ci_test("u", "v", "z", method="permutation")
