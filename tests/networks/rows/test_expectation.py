import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

from pdgm import Gaussian, Logit, Network
from pdgm.networks.rows.expectation import expect
from tests.networks.oracles import Brute, random_network, with_gaps


def encoded(df):
    return {v: c.array.codes if c.dtype == "category" else c.to_numpy() for v, c in df.items()}


def test_expected_families_equal_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(10):
        net = random_network(rng, 3, 3)
        df, weights = with_gaps(net.sample(6, rng=rng), rng), rng.integers(1, 4, 6) * 1.0
        loglik, families = expect(net, encoded(df), weights)
        rows = [Brute(net, row.dropna().to_dict()) for _, row in df.iterrows()]
        assert loglik == approx(weights @ [row.loglik for row in rows])
        for v, local in net.locals.items():
            if v in net.levels:
                counts = weights @ [row.probabilities(*local.parents, v) for row in rows]
                assert_allclose(families[v].ravel(), counts, atol=1e-10)
                continue
            by, keys = getattr(local, "by", ()), list(getattr(local, "cases", [()]))
            at = [rows[0].numeric.index(u) for u in (*local.parents[len(by) :], v)]
            sums = np.zeros(families[v][1].shape)
            for row, weight in zip(rows, weights):
                for state, share, mean, cov in zip(row.states, row.weights, row.means, row.covs):
                    x, rest = np.r_[1, mean[at]], np.pad(cov[np.ix_(at, at)], (1, 0))
                    case = keys.index(tuple(state[p] for p in by))
                    sums[case] += weight * share * (np.outer(x, x) + rest)
            assert_allclose(families[v][1], sums, atol=1e-8)


def test_a_logit_gets_completed_rows():
    net = Network({"x": Gaussian(0, sd=1), "y": Logit([0, 1], 0, {"x": 2})})
    _, families = expect(net, {"x": np.array([np.nan, 1.0]), "y": np.array([1, -1])})
    rows, weights = families["y"]
    totals = (pd.Series(weights * rows["x"]).groupby(rows["y"]).sum()).tolist()
    tilted = stats.norm.expect(lambda x: 2 * x * special.expit(2 * x))
    assert totals == approx([tilted], abs=1e-4)  # the row without y tells nothing about it
    assert weights.sum() == approx(1)


def test_no_rows_give_zeros():
    net = random_network(np.random.default_rng(0), 1, 1)
    loglik, families = expect(net, encoded(net.sample(0)))
    assert loglik == 0 and not families["c0"].any() and not families["x0"][1].any()
