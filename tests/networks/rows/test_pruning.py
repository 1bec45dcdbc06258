"""A row's answer must not depend on the other rows, or on how Dask partitions them."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pdgm import ConditionalGaussian, Gaussian, Logit, LogNormal, Network, Table
from tests.networks.oracles import with_gaps

CASES = {"a": Gaussian(0, sd=1), "b": Gaussian(1, sd=2), "c": Gaussian(3, sd=1)}
NET = Network(
    {
        "plan": Table(list(CASES), [0.5, 0.3, 0.2]),
        "x": ConditionalGaussian("plan", CASES),
        "y": LogNormal(0, {"x": 0.3}, sd=0.5),
        "churn": Logit([False, True], 0, {"x": 1, "plan": {"b": 1}}),
        "k": Table([1, 2], {False: [0.4, 0.6], True: [0, 1]}, "churn"),
        "u": Gaussian(0, {"y": 1}, sd=1),
        "w": Gaussian(0, {"u": 1}, sd=lambda parents: 1 + 0.2 * abs(parents["u"])),
        "f": Logit(["n", "y"], 0, {"w": 1}),
    }
)
ROWS = with_gaps(NET.sample(30, rng=0), np.random.default_rng(0), 0.2).set_axis(range(30))
CALLS = {
    "mean": lambda df: NET.predict(df, "x").to_frame(),
    "level": lambda df: NET.predict(df, "churn").to_frame(),
    "probabilities": lambda df: NET.predict(df, "plan", probabilities=True),
    "interval": lambda df: NET.predict(df, "u", interval=0.9),
    "logpdf": lambda df: NET.logpdf(df).to_frame(),
    "impute": NET.impute,
}


def partitioned(frame, read):
    """Cut rows unevenly, with empty partitions, so that each has its own categories."""

    def part(ends):
        read.append(ends)
        rows = frame.iloc[slice(*ends)]
        own = rows.select_dtypes("category")
        return rows.assign(**{v: own[v].cat.remove_unused_categories() for v in own})

    meta = dd.utils.clear_known_categories(frame.iloc[:0])
    cuts = list(pairwise([0, 0, 1, 3, 3, 8, 30]))
    return dd.from_map(part, cuts, meta=meta, enforce_metadata=False)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("types", [{}, {"plan": "string", "k": "Int64", "churn": "boolean"}])
def test_dask_is_lazy_and_equals_pandas(call, types):
    frame, read = ROWS.astype(types), []
    lazy = call(partitioned(frame, read))
    assert not read
    with dask.config.set(scheduler="sync"):
        found = lazy.compute()
    assert_frame_equal(found, call(frame), False, check_categorical=False, rtol=1e-9, atol=1e-12)
    assert [dtype.kind for dtype in lazy.dtypes] == [dtype.kind for dtype in found.dtypes]


def test_a_partition_without_gaps_takes_the_type_of_the_others():
    frame = pd.DataFrame({"u": pd.array([1, 2, 3, None], "Int64"), "y": 1.0})
    lazy = NET.impute(dd.from_pandas(frame, npartitions=2))
    assert lazy.dtypes["u"] == lazy.partitions[0].compute()["u"].dtype == float


def test_a_gap_that_cannot_matter_leaves_the_answer_exact():
    found = NET.predict(ROWS.assign(x=1.0, u=2.0, w=np.nan), "y")
    assert found.attrs["method"] == "Exact"
    variance = 1 / (1 / 0.5**2 + 1)  # ln y given x and u, by adding precisions
    assert np.allclose(found, np.exp(variance * (0.3 / 0.5**2 + 2) + variance / 2))
