"""Leaving out incomplete rows must not invent a dependence."""

import numpy as np
import pytest

import pdgm
from tests.independence.tables import levels, normal

df = normal(1000, "xyz")


@pytest.mark.parametrize("method", ["auto", "pearson", "spearman", "f", "nonlinear"])
@pytest.mark.parametrize("lost", ["x + y > 0", "x - y > 1", "x * y > 0"])
def test_gaps_that_depend_on_both_are_refused(lost, method):
    with pytest.raises(pdgm.PdgmError, match="Whether 'z' is missing depends on both 'x' and 'y'"):
        df.assign(z=df.z.mask(df.eval(lost))).gm.ci_test("x", "y", "z", method=method)


@pytest.mark.parametrize("method", ["auto", "g2", "cmh", "permutation"])
@pytest.mark.parametrize("lost", ["x == '1' and y == '1'", "x == y"])
def test_the_same_among_categories(lost, method):
    table = levels(1000, "xyz", 2)
    table["z"] = table.z.mask(table.eval(lost, engine="python") & (table.index % 3 > 0))
    with pytest.raises(pdgm.PdgmError, match="Whether 'z' is missing"):
        table.gm.ci_test("x", "y", "z", method=method)


@pytest.mark.parametrize("lost", ["x > 0", "y < -1", "z > 1", "index % 3 == 0"])
def test_harmless_gaps_only_cost_their_rows(lost):
    table = df.assign(x=df.x + df.z, y=df.y + df.z) if "index" in lost else df
    gappy = table.assign(z=table.z.mask(table.eval(lost)))
    test = gappy.gm.ci_test("x", "y", "z")
    assert test.pvalue == pytest.approx(gappy.dropna().gm.ci_test("x", "y", "z").pvalue)
    assert test.n == gappy.z.count()


def test_a_dependence_far_beyond_what_gaps_could_create_stands():
    table = df.assign(y=df.y + 3 * df.x)
    lost = table.x + df.y + 4 * np.random.default_rng(1).normal(size=1000) > 3
    assert table.assign(z=df.z.mask(lost)).gm.ci_test("x", "y", "z").effect > 0.9
