import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import pdgm


def normal(n, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def ols(frame, node, parents):
    return sm.OLS(frame[node], sm.add_constant(frame[list(parents)], has_constant="add")).fit()


def ols_table(fit):
    return np.column_stack([fit.params, fit.bse, fit.pvalues, fit.conf_int()])


def test_random_networks_agree_with_statsmodels():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        p, n = rng.integers(1, 5), rng.integers(14, 80)
        values = rng.normal(size=(n, p)) @ (np.eye(p) + np.triu(rng.normal(size=(p, p)), 1))
        frame = pd.DataFrame((values + rng.normal(size=p) * 5) * 10 ** rng.uniform(-2, 2, p))
        dag = {v: [u for u in rng.permutation(v).tolist() if rng.random() < 0.7] for v in range(p)}
        net = frame.gm.fit_gbn(dag)
        fits = [ols(frame, v, dag[v]) for v in net.nodes]
        assert_allclose(net.coefficients, np.vstack([ols_table(f) for f in fits]), 1e-6, 1e-200)
        assert_allclose(net.sd, [f.scale**0.5 for f in fits], 1e-9)
        assert net.loglik == pytest.approx(sum(f.llf for f in fits), 1e-9)
        assert net.bic == pytest.approx(sum(f.bic + math.log(n) for f in fits), 1e-9)


def test_mathmark_from_its_covariances():
    names = ["algebra", "analysis", "statistics"]
    lower = [
        [112.885972, None, None],
        [112.113375, 220.380355, None],
        [121.870559, 155.535528, 297.755355],
    ]
    marks = pdgm.from_covariance(
        pd.DataFrame(lower, names, names), n=88, mean=[50.602273, 46.681818, 42.306818]
    )
    net = marks.fit_gbn({"statistics": ["algebra", "analysis"]})
    found = net.coefficients.loc["statistics"].loc[["algebra", "analysis"], ["estimate", "se"]]
    assert_allclose(found, [[0.765350, 0.180850], [0.316406, 0.129435]], atol=1e-6)
    assert net.sd["statistics"] == pytest.approx(12.606460, abs=1e-6)
    with pytest.raises(pdgm.PdgmError, match="log= needs the rows"):
        marks.fit_gbn("algebra -> analysis", log="algebra")


def test_the_crop_network_is_recovered_from_its_rows():
    crop = pdgm.datasets.crop()
    found = crop.sample(5000, rng=0).gm.fit_gbn("[G][E][V|G:E][N|V][W|V][C|N:W]").coefficients
    true = {("V", "G"): 0.5, ("V", "E"): 0.70711, ("N", "V"): 0.1, ("C", "W"): 0.7}
    assert all(abs(found.estimate[key] - b) < 3 * found.se[key] for key, b in true.items())


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1e-5, 0), (1e9, 0), (1e-40, 0), (1, 1.7e9)])
def test_units_change_no_slope(scale, shift, gaps):
    frame = normal(60, "xzy").cumsum(axis=1)
    frame = frame.mask(normal(60, "xzy", 1) > 1) if gaps else frame
    plain, moved = (
        f.gm.fit_gbn("x -> z -> y; x -> y").coefficients.drop("intercept", level="term")
        for f in (frame, frame * scale + shift)
    )
    assert_allclose(moved[["estimate", "se"]], plain[["estimate", "se"]], 1e-5)


def test_counts_weigh_like_repeated_rows():
    frame = np.exp(normal(40, "xy").cumsum(axis=1)).mask(normal(40, "xy", 1) > 1)
    counts = np.random.default_rng(0).integers(0, 4, 40)
    options = {"dag": "x -> y", "log": ["x", "y"]}
    table = frame.assign(k=counts).gm(freq="k").fit_gbn(**options)
    rows = frame.loc[frame.index.repeat(counts)].gm.fit_gbn(**options)
    assert_allclose(table.coefficients, rows.coefficients, 1e-8)
    assert (table.loglik, table.bic) == pytest.approx((rows.loglik, rows.bic))


def test_log_nodes_have_their_likelihood_on_the_original_scale():
    logs = normal(80, "xy").cumsum(axis=1)
    frame = np.exp(logs)
    net, fit = frame.gm.fit_gbn("x -> y", log=["x", "y"]), ols(logs, "y", "x")
    assert_allclose(net.coefficients.loc["y"], ols_table(fit), 1e-8)
    x = stats.lognorm.logpdf(frame.x, logs.x.std(ddof=0), scale=np.exp(logs.x.mean()))
    y = stats.lognorm.logpdf(frame.y, fit.resid.std(ddof=0), scale=np.exp(fit.fittedvalues))
    assert net.loglik == pytest.approx(x.sum() + y.sum())


def grouped(sizes):
    frame = normal(sum(sizes), "xy").assign(g=np.repeat(list("abcdefgh")[: len(sizes)], sizes))
    return frame.assign(y=frame.y + frame.x * (frame.g == "a") + 5 * (frame.g == "c"))


def test_each_combination_has_its_own_regression():
    frame = grouped([30, 20, 9])
    net = frame.gm.fit_bn("g -> y; x -> y", prior=0, form="textbook")
    fits = [ols(rows, "y", "x") for _, rows in frame.groupby("g")]
    assert_allclose(net.coefficients.loc["y"], np.vstack([ols_table(f) for f in fits]), 1e-8)
    assert list(net.coefficients.loc["y"].index[:2]) == ["g=a: intercept", "g=a: x"]
    rest = ols(frame, "x", []).llf + np.log(frame.g.map(frame.g.value_counts(True))).sum()
    assert net.loglik == pytest.approx(rest + sum(f.llf for f in fits))


def test_a_thin_combination_takes_the_pooled_slope_and_says_so():
    frame = grouped([30, 20, 2])
    net = frame.gm.fit_bn("g -> y; x -> y", form="textbook")
    pooled = sm.OLS(frame.y, pd.get_dummies(frame[["g", "x"]], dtype=float)).fit()
    found = net.coefficients.loc["y"].loc[["g=c: x", "g=c: intercept"]]
    assert_allclose(found, ols_table(pooled)[[0, 3]], 1e-8)
    assert net.locals["y"].cases["c",].sd == pytest.approx(pooled.scale**0.5)
    assert "(g=c). There it takes the pooled slopes and sd" in str(net.summary())


def test_an_empty_combination_takes_the_fit_to_all_rows():
    frame = grouped([30, 20]).assign(h=lambda f: np.where(f.index < 15, "u", "v"))
    net = frame.gm.fit_bn("g -> y; h -> y; x -> y", form="textbook")
    found = net.coefficients.loc["y"].loc[["g=b, h=u: intercept", "g=b, h=u: x"]]
    assert_allclose(found, ols_table(ols(frame, "y", "x")), 1e-8)
    assert "(g=b, h=u). There it takes the fit to all rows" in str(net.summary())


def test_a_combination_with_one_value_keeps_it():
    frame = grouped([30, 20])
    frame.loc[frame.g == "b", ["x", "y"]] = 0.1, 7.3
    net = frame.gm.fit_bn("g -> y; x -> y", form="textbook")
    case = net.locals["y"].cases["b",]
    assert (case.intercept, case.coefficients["x"]) == pytest.approx((7.3, 0))
    assert case.sd == pytest.approx(ols(frame, "y", "x").resid.std() / 21**0.5, 0.03)
    assert "is fitted exactly" in str(net.summary())
    gappy = frame.assign(y=frame.y.mask(frame.index % 7 == 0)).gm.fit_bn(
        "g -> y; x -> y", form="textbook"
    )
    assert gappy.locals["y"].cases["b",].intercept == pytest.approx(7.3)
