"""A batch gives the answers of single calls."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pdgm.dask  # noqa: F401
from tests.independence.tables import normal

TESTED = "uvwxy"
BATCH = [(x, y, list("abcd"[:k])) for k in range(1, 5) for x, y in combinations(TESTED, 2)]


def table(kind, n):
    """Give columns that lean on a and b, near the thresholds of the default test."""
    df, step = normal(n, "abcd" + TESTED, seed=n), 2 / n**0.5
    df["b"] = df.b + df.a if kind != "flag" else (df.b > 0) * 1.0
    for size, name in enumerate(TESTED):
        noise = {
            "unequal": df[name] * np.exp(step * size * df.a / 2),
            "curved": df[name] + step * (df.a**2 if size % 2 else (df.a - df.b / 2) ** 3) / 2,
            "heavy": df[name] * np.abs(df[name]) ** (size / 3),
        }.get(kind, df[name])
        df[name] = 1000 + 10.0**size * (noise + df.a - df.b / 2)
    return df.assign(k=np.arange(n) % 3) if kind == "counts" else df


@pytest.mark.parametrize("n", [12, 150, 2500])
@pytest.mark.parametrize("kind", ["normal", "unequal", "curved", "heavy", "flag", "counts"])
def test_a_batch_equals_single_calls(kind, n):
    df = table(kind, n)
    gm = df.gm(freq="k" if kind == "counts" else False, types={"b": "numeric"})
    for row, hypothesis in zip(gm.ci_tests(BATCH).itertuples(), BATCH):
        alone = gm.ci_test(*hypothesis)
        assert (row.method, row.dof) == (alone.method, alone.dof)
        assert (row.statistic, row.effect) == approx((alone.statistic, alone.effect), rel=1e-8)


def test_long_tables_and_partitions_change_nothing():
    df = table("unequal", 27_000)
    parts = dd.from_pandas(df, npartitions=3)
    parts = dd.concat([parts.partitions[0].query("a > 99"), parts])  # an empty one first
    pd.testing.assert_frame_equal(df.gm.ci_tests(BATCH), parts.gm.ci_tests(BATCH), rtol=1e-9)
