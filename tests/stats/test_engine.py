"""The engine against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.interpolate import CubicSpline

from pdgm.sources.frame import FrameSource
from pdgm.stats import features
from pdgm.stats.basis import Library
from pdgm.stats.logit import fit_logit
from pdgm.stats.moments import Moments
from pdgm.stats.regression import regress
from pdgm.stats.variance import Design, Sandwich


def test_weighted_regression_within_groups_adds_over_chunks():
    rng = np.random.default_rng(0)
    values, group, w = rng.normal(size=(4, 90)) + 1e3, np.arange(90) // 23, rng.random(90)
    parts = [
        Moments.of(values[:, part].copy(), Design(weights=w[part]), group[part], 5)
        for part in (slice(0, 30), slice(30, 30), slice(30, 90))
    ]
    fit = regress(parts[0] + parts[1] + parts[2], 3)
    expected = sm.WLS(values[3], np.c_[values[:3].T, np.eye(4)[group]], w).fit()
    assert np.r_[fit.slopes[:, 0], fit.intercepts[:4, 0]] == pytest.approx(expected.params)
    assert (fit.residual.item(), fit.dof) == pytest.approx((expected.ssr, expected.df_resid))


def test_a_repeated_feature_costs_no_degree_of_freedom():
    x, y = np.random.default_rng(1).normal(size=(2, 20))
    assert regress(Moments.of(np.array([x, 2 * x + 1, y]), Design()), 2).dof == 18


@pytest.mark.parametrize("clustered", [False, True])
def test_sandwich_of_a_mean(clustered):
    y, cluster = np.random.default_rng(2).normal(size=60), np.arange(60) // 7
    design, scores = Design(cluster=cluster if clustered else None), (y - y.mean())[None] / 60
    halves = [
        Sandwich.of(scores[:, part], design.take(part)) for part in (slice(25), slice(25, 60))
    ]
    options = {"cov_type": "cluster", "cov_kwds": {"groups": cluster}} if clustered else {}
    expected = sm.OLS(y, np.ones(60)).fit(**options).cov_params()
    assert (halves[0] + halves[1]).cov == pytest.approx(expected)


def test_logit():
    rng = np.random.default_rng(3)
    x = np.r_[np.ones((1, 300)), rng.normal(size=(2, 300))]
    codes = (rng.normal(size=(3, 3)) @ x + rng.gumbel(size=(3, 300))).argmax(axis=0)
    found, expected = fit_logit(x, codes, 3, np.zeros(3)), sm.MNLogit(codes, x.T).fit(disp=0)
    assert found.coefficients == pytest.approx(expected.params.T, abs=1e-4)
    assert np.linalg.inv(found.information) == pytest.approx(expected.cov_params(), abs=1e-4)


def test_spline_spans_the_natural_splines_and_is_linear_beyond():
    knots, x = np.array([-2, 3, 0.5, -1, 2]), np.linspace(-4, 5, 200)
    spline, inside = CubicSpline(np.sort(knots), [1, -2, 0, 4, 3], bc_type="natural"), x.clip(-2, 3)
    y = spline(inside) + spline(inside, 1) * (x - inside)
    basis = np.c_[np.ones(200), x, features.natural_spline(x, knots).T]
    assert sm.OLS(y, basis).fit().ssr < 1e-16


def test_normal_scores_are_those_of_the_mid_ranks_with_or_without_counts():
    values = np.random.default_rng(4).poisson(3, 500) * 1.0
    knots, scores = features.normal_scores(values)
    expected = dict(zip(values, stats.norm.ppf((stats.rankdata(values) - 0.5) / 500)))
    assert scores == pytest.approx([expected[knot] for knot in knots])
    assert features.normal_scores(*np.unique(values, return_counts=True))[1] == pytest.approx(
        scores
    )


@pytest.mark.parametrize("draw", ["normal", "lognormal", "poisson"])
def test_curves_are_orthonormal_beside_the_line(draw):
    values = getattr(np.random.default_rng(5), draw)(size=400) * 1.0
    table = Library(FrameSource(pd.DataFrame({"x": values})).rows([0]))
    line = features.line(table, 0)
    block = table.stack([line, features.curves(table, line, table.scaled(line), 3)])
    assert len(block) > 3
    assert block @ block.T / 400 == pytest.approx(np.eye(len(block)), abs=0.02)
