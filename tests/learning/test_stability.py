import pickle

import numpy as np
import pandas as pd
import pytest

from pdgm import PdgmError


def table(rows, hub):
    """Six items of one hub, or a ring, in which all nodes are equally central."""
    precision = np.eye(7)
    for k in range(7):
        a, b = (0, k) if hub else (k, (k + 1) % 7)
        precision[[a, b], [b, a]] = -0.3 if a != b else 1
    values = np.random.default_rng(0).multivariate_normal(
        np.zeros(7), np.linalg.inv(precision), rows
    )
    return pd.DataFrame(values, columns=list("abcdefg"))


def test_a_real_order_is_stable_and_one_of_chance_is_not():
    hub, ring = (
        table(1500, h).gm.centrality_stability(samples=100, penalty=0.05) for h in (True, False)
    )
    assert hub.coefficients["strength"] == 0.75 and "stable" in repr(hub)
    assert ring.coefficients["strength"] < 0.5
    assert pickle.loads(pickle.dumps(ring)).table.equals(ring.table)


def test_the_curve_is_that_of_random_rows_and_plain_partial_correlations():
    df, rng = table(3000, False), np.random.default_rng(0)

    def strength(rows):
        precision = np.linalg.inv(np.cov(rows.T))
        partial = abs(precision) / np.sqrt(np.outer(*[precision.diagonal()] * 2))
        return partial.sum(axis=0)

    curve = df.gm.centrality_stability(samples=200, penalty=1e-6).table.query(
        "measure == 'strength'"
    )
    expected = [
        [
            np.corrcoef(strength(df.values), strength(df.values[rng.random(3000) > share]))[0, 1]
            for _ in range(40)
        ]
        for share in curve.dropped
    ]
    assert abs(curve.correlation - np.mean(expected, axis=1)).mean() < 0.08


def test_bridges_are_added_and_bad_arguments_explained():
    df, groups = table(300, True), {"one": list("abc"), "two": list("defg")}
    assert (
        len(df.gm.centrality_stability(samples=10, penalty=0.05, groups=groups).coefficients) == 8
    )
    with pytest.raises(PdgmError, match="at least 10"):
        df.gm.centrality_stability(samples=5)
    with pytest.raises(PdgmError, match="three columns"):
        df.gm.centrality_stability(["a", "b"])
