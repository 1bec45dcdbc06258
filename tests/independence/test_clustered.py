"""Tests and shares on clusters and surveys. The surveys' figures come from R's survey."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import linalg, stats

import pdgm
import pdgm.dask


def survey():
    rng = np.random.default_rng(0)
    psu = np.repeat(np.arange(24), rng.integers(8, 30, 24))
    x, y, z = rng.normal(size=(3, 24))[:, psu] * 0.6 + rng.normal(size=(3, len(psu)))
    df = pd.DataFrame({"layer": psu // 4, "psu": psu % 4, "w": rng.lognormal(3, 0.5, len(psu))})
    df = df.assign(
        x=x, y=y + 0.2 * x + z, z=z, a=np.digitize(x, [-0.5, 0.5]), b=(y + 0.3 * x > 0) * 1
    )
    return df.assign(x=df.x.mask(rng.random(len(df)) < 0.05))


DESIGNS = {
    "nested": {"cluster": "psu", "strata": "layer", "weights": "w"},
    "strata": {"strata": "layer", "weights": "w"},
}
# svymean of b where a is 2, and its SE; svychisq's F, dof and p; svyglm's t and p for x in
# y ~ x + z; regTermTest's F and p for a in y ~ factor(a) + z.
R = {
    "nested": [
        0.586917,
        0.0566859,
        6.64768,
        1.7228,
        0.00555876,
        2.38881,
        0.0295702,
        3.03418,
        0.0782447,
    ],
    "strata": [
        0.586917,
        0.0530373,
        6.82419,
        1.99231,
        0.00116287,
        3.00187,
        0.00284262,
        5.27858,
        0.00542316,
    ],
}


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize(
    "store",
    [
        lambda df: df,
        lambda df: df.assign(w=df.w * 1e4),
        lambda df: dd.from_pandas(df, npartitions=3),
    ],
)
def test_surveys_match_r(name, store):
    gm = store(survey()).gm(**DESIGNS[name])
    share, table = gm.prob("b == 1", "a == 2"), gm.ci_test("a", "b")
    line, levels = (
        gm.ci_test("x", "y", "z", method="pearson"),
        gm.ci_test("a", "y", "z", method="f"),
    )
    found = [share.value, share.se, table.statistic, table.dof, table.pvalue]
    found += [line.statistic, line.pvalue, levels.statistic, levels.pvalue]
    assert found == approx(R[name], rel=1e-5)
    assert gm.joint("b").se.iloc[0] == approx(gm.prob("b == 1").se)


def trial(rng, count=20, effect=0.0):
    unit = np.repeat(np.arange(count), rng.integers(3, 40, count))
    x = (np.arange(count) % 3 == 0)[unit] * 1
    y = effect * x + rng.normal(size=count)[unit] + rng.normal(size=len(unit))
    return pd.DataFrame({"school": unit, "x": x, "y": y})


def test_a_trial_has_bell_and_mccaffreys_variance_and_degrees_of_freedom():
    df = trial(np.random.default_rng(0), effect=1.0)
    design = np.column_stack([np.ones(len(df)), df.x])
    solve = np.linalg.pinv(design)
    rest = np.eye(len(df)) - design @ solve
    own = [np.flatnonzero(df.school == g) for g in range(20)]
    columns = np.array(
        [rest[:, g] @ linalg.inv(linalg.sqrtm(rest[np.ix_(g, g)])) @ solve[1, g] for g in own]
    )
    t, gram = solve[1] @ df.y / linalg.norm(columns @ df.y), columns @ columns.T
    test = df.gm(cluster="school").ci_test("x", "y", method="pearson")
    assert (test.statistic, test.dof) == approx((t, gram.trace() ** 2 / (gram**2).sum()))


@pytest.mark.parametrize("labels", [False, True])
def test_trials_without_an_effect_are_seldom_rejected(labels):
    rng, found = np.random.default_rng(1), []
    for _ in range(100):
        df = trial(rng)
        df = df.assign(y=np.digitize(df.y, [-1, 1])) if labels else df
        found.append([gm.ci_test("x", "y").pvalue for gm in (df.gm, df.gm(cluster=False))])
    rejected, naive = (np.array(found) < 0.05).mean(axis=0)
    assert rejected <= 0.1 < 0.35 < naive


def test_an_effect_is_found_alike_from_either_side_in_any_order_and_on_dask():
    df = trial(np.random.default_rng(2), 40, 1.5)
    test = df.gm.ci_test("x", "y")
    assert test.pvalue < 0.001
    assert "40 clusters, by 'school'" in str(test)
    for other in (df.sample(frac=1, random_state=0), dd.from_pandas(df, npartitions=3)):
        assert other.gm.ci_test("y", "x").pvalue == approx(test.pvalue)


def test_a_given_cluster_is_a_fixed_effect():
    rng = np.random.default_rng(3)
    unit = np.repeat(np.arange(50), 6)
    x, y = rng.normal(size=50)[unit] * 2 + rng.normal(size=(2, 300))
    df = pd.DataFrame({"nr": unit * 7, "x": x, "y": y})
    within = df - df.groupby("nr").transform("mean")
    assert df.gm.ci_test("x", "y", "nr").effect == approx(stats.pearsonr(within.x, within.y)[0])
    assert df.gm.ci_test("x", "y").pvalue < 1e-4


def test_one_treated_cluster_is_too_few():
    df = trial(np.random.default_rng(4))
    with pytest.raises(pdgm.PdgmError, match="Too few clusters"):
        df.assign(x=df.school == 0).gm.ci_test("x", "y")


def test_a_named_test_follows_a_declared_design_or_refuses_it():
    df = trial(np.random.default_rng(5))
    assert "may not be independent" in str(df.gm.ci_test("x", "y", method="spearman"))
    with pytest.raises(pdgm.PdgmError, match="'spearman' cannot allow for cluster="):
        df.gm(cluster="school").ci_test("x", "y", method="spearman")
    with pytest.raises(pdgm.PdgmError, match="declared as the cluster"):
        df.gm(cluster="school").ci_test("school", "y")


def test_a_share_of_equal_clusters_has_the_error_of_their_means():
    flags = np.random.default_rng(6).random((15, 8)) < np.linspace(0, 1, 15)[:, None]
    share = pd.DataFrame({"user_id": np.arange(120) // 8, "f": flags.ravel()}).gm.prob("f")
    assert (share.se, share.dof) == approx((stats.sem(flags.mean(axis=1)), 14))
