"""A batch that shares its second pass gives the answers of single calls."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pdgm.dask  # noqa: F401
from pdgm.independence import batch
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
    df = table("unequal", 17_000)
    parts = dd.from_pandas(df, npartitions=3)
    parts = dd.concat([parts.partitions[0].query("a > 99"), parts])  # an empty one first
    pd.testing.assert_frame_equal(df.gm.ci_tests(BATCH), parts.gm.ci_tests(BATCH), rtol=1e-9)


def test_few_tests_of_plain_data_need_a_pass_of_their_own(monkeypatch):
    own, job = [], batch.robust_job
    monkeypatch.setattr(batch, "robust_job", lambda *test: own.append(test) or job(*test))
    table("normal", 1000).gm.ci_tests(BATCH)
    assert len(own) < len(BATCH) / 4


def test_given_columns_that_repeat_or_determine_others():
    df = table("normal", 200)
    df = df.assign(c=df.a - 2 * df.b, w=df.a + df.b)
    with pytest.warns(UserWarning, match="exact function"):
        together = df.gm.ci_tests(BATCH).dropna()
    alone = [df.gm.ci_test(*BATCH[i]).pvalue for i in together.index]
    assert together.pvalue.tolist() == approx(alone)


def test_fitted_values_that_are_rounding_noise_give_no_direction():
    """In a balanced design they are exactly flat, and their noise depends on the order of rows."""
    df = normal(400, "abxy")
    given = np.c_[np.ones(400), df.a, df.b]
    df = df.assign(x=df.x + df.a**2, y=df.y + df.a**2)
    df[["x", "y"]] -= given @ np.linalg.lstsq(given, df[["x", "y"]])[0]
    first, second = (rows.gm.ci_tests([("x", "y", ["a", "b"])]) for rows in (df, df[::-1]))
    pd.testing.assert_frame_equal(first, second, rtol=1e-9)
