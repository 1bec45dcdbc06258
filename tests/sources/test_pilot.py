import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pdgm.sources.frame import FrameSource
from pdgm.sources.partitions import PartitionSource
from pdgm.sources.pilot import pilot


def table(zeros):
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=(2, 100_000)) * (rng.random(100_000) >= zeros)
    return pd.DataFrame({"x": x, "y": y, "g": pd.Categorical(rng.choice([*"abc"], 100_000))})


def totals(chunk, j, unit=1):
    counts = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    return chunk.n, counts @ chunk.values(j) / unit, counts @ (chunk.values(j) == 0)


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_the_sample_is_fair_and_ignores_order_units_and_partitions(zeros):
    df = table(zeros)
    n, total, none = found = totals(pilot(FrameSource(df), range(3)), 0)
    assert (n, total / n, none / n) == pytest.approx((20_000, df.x.mean(), zeros), rel=0.05)
    other = df.sample(frac=1, random_state=1).assign(x=df.x * 7).iloc[:, ::-1]
    assert totals(pilot(FrameSource(other), range(3)), 2, 7) == pytest.approx(found)
    parts = PartitionSource(dd.from_pandas(df, npartitions=3))
    assert totals(pilot(parts, range(3)), 0) == pytest.approx(found)


def test_few_complete_rows_are_all_taken():
    df = table(0).assign(y=lambda df: df.y.where(df.index < 900))
    assert pilot(FrameSource(df), range(3), complete=True).n == 900
