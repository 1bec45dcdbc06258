import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pdgm
from pdgm.graphs import Graph

MARKS = ["mechanics", "vectors", "algebra", "analysis", "statistics"]
BUTTERFLY = "algebra - mechanics - vectors - algebra - analysis - statistics - algebra"
MATHMARK = pd.DataFrame(
    map(
        pd.Series,
        [
            [305.768025],
            [127.222571, 172.842215],
            [101.579415, 85.157262, 112.885972],
            [106.272727, 94.672936, 112.113375, 220.380355],
            [117.404911, 99.012017, 121.870559, 155.535528, 297.755355],
        ],
    ),
    MARKS,
).set_axis(MARKS, axis=1)
RING = "a - b - c - d - a"


def normal(n, columns, seed=0, factor=1):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, len(columns))) + factor * rng.normal(size=(n, 1))
    return pd.DataFrame(values, columns=list(columns))


@pytest.mark.parametrize("options", [{"correction": None}, {"method": "bic"}])
def test_mathmark_gives_the_butterfly(options):
    assert pdgm.from_covariance(MATHMARK, 88).independence_graph(**options) == Graph(BUTTERFLY)


def test_the_butterfly_has_whittakers_deviance():
    fit = pdgm.from_covariance(MATHMARK, 88).fit_ggm(BUTTERFLY)
    assert (round(fit.deviance, 3), fit.dof) == (0.896, 4)
    assert fit.pvalue == pytest.approx(stats.chi2.sf(fit.deviance, 4))
    assert "Deviance 0.8957 on 4 degrees of freedom" in repr(pickle.loads(pickle.dumps(fit)))


@pytest.mark.parametrize("factor", [1, 100])
def test_random_graphs_solve_the_likelihood_equations(factor):
    rng = np.random.default_rng(0)
    for seed in range(30):
        df = normal(40, range(rng.integers(2, 9)), seed, factor)
        df *= 10.0 ** rng.integers(-6, 6, df.shape[1])
        pairs = list(combinations(df, 2))
        graph = Graph([pair for pair in pairs if rng.random() < 0.5], nodes=df.columns)
        fit, sd = df.gm.fit_ggm(graph), df.std(ddof=0).to_numpy()
        fitted, sample = fit.fitted.to_numpy() / np.outer(sd, sd), df.corr().to_numpy()
        inverse = np.linalg.inv(fitted)
        np.testing.assert_allclose(fitted.diagonal(), 1)
        for pair in pairs:
            off = fitted[pair] - sample[pair] if pair in graph.edges else inverse[pair] / factor**2
            assert abs(off) < 1e-7
        loglik = stats.multivariate_normal(cov=fitted).logpdf((df - df.mean()) / sd).sum()
        assert fit.loglik == pytest.approx(loglik - 40 * np.log(sd).sum())
        assert fit.bic == pytest.approx(
            -2 * fit.loglik + np.log(40) * (2 * len(sd) + len(graph.edges))
        )


def test_nested_fits_differ_by_the_partial_correlation():
    df = normal(200, "abc")
    small, large = df.gm.fit_ggm("a - b - c"), df.gm.fit_ggm("c - a - b - c")
    k = np.linalg.inv(df.cov())
    test = large.compare(small)
    assert test.statistic == pytest.approx(-200 * np.log1p(-(k[0, 2] ** 2) / k[0, 0] / k[2, 2]))
    assert (test.dof, large.dof, large.pvalue) == (1, 0, 1)
    for other, message in [
        (df.gm.fit_ggm("a - c - b"), "not nested"),
        (df.gm.fit_ggm("a - b"), "same nodes"),
        (normal(200, "abc", 1).gm.fit_ggm("a - b; c"), "different data"),
    ]:
        with pytest.raises(pdgm.PdgmError, match=message):
            small.compare(other)


def test_a_sparse_graph_fits_with_more_columns_than_rows():
    df = normal(6, range(12))
    fit = df.gm.fit_ggm([(j, (j + 1) % 12) for j in range(12)])
    np.testing.assert_allclose(np.diag(fit.fitted, 1), np.diag(df.cov(ddof=0), 1), atol=1e-8)
    np.testing.assert_allclose(fit.precision @ fit.fitted, np.eye(12), atol=1e-6)
    assert np.isnan(fit.deviance)


def test_a_fit_that_does_not_exist_is_an_error():
    with pytest.raises(pdgm.PdgmError, match="no maximum-likelihood fit"):
        normal(4, "abcde").gm.fit_ggm(list(combinations("abcde", 2)))
    df = normal(50, "abc")
    with pytest.raises(pdgm.PdgmError, match="no maximum-likelihood fit"):
        df.assign(c=df.a + df.b).gm.fit_ggm("a - b - c - a")
    with pytest.raises(pdgm.PdgmError, match="no variation in 'c'"):
        df.assign(c=0.1).gm.fit_ggm("a - b - c")


def test_gaps_give_the_maximum_of_the_observed_likelihood():
    df = normal(150, "abcd")
    df = df.assign(b=df.b.mask(df.a > 0.5), d=df.d.mask(df.index % 5 == 0))
    fit = df.gm.fit_ggm(RING)
    x, y = [0, 1, 2, 3, 0, 1, 2, 3], [0, 1, 2, 3, 1, 2, 3, 0]
    parts = [rows.dropna(axis=1) for _, rows in df.groupby([df.b.isna(), df.d.isna()])]
    parts = [(df.columns.get_indexer(rows.columns), rows.to_numpy()) for rows in parts]

    def misfit(theta):
        k = np.zeros((4, 4))
        k[x, y] = k[y, x] = theta[4:]
        if np.linalg.eigvalsh(k)[0] <= 0:
            return 1e9
        cov = np.linalg.inv(k)
        density = stats.multivariate_normal.logpdf
        return -sum(density(rows, theta[o], cov[np.ix_(o, o)]).sum() for o, rows in parts)

    found = optimize.minimize(misfit, np.r_[np.zeros(4), np.ones(4), np.zeros(4)], tol=1e-3)
    assert fit.n == 150
    assert fit.loglik == pytest.approx(-found.fun, abs=1e-4)
    np.testing.assert_allclose(fit.mean, found.x[:4], atol=1e-3)
