import inspect

import numpy as np
import pandas as pd
import pytest

from benchmarks import random_dags
from pdgm.errors import LimitError
from pdgm.learning.dag import best_parents, learn_dag, sample, thinning
from pdgm.sources.chunk import add
from pdgm.sources.frame import FrameSource, sum_chunks
from pdgm.sources.selection import select


class Streamed(FrameSource):
    """A table that is only ever seen in three parts, and counts its passes."""

    in_memory, passes = False, 0

    def sum(self, function, columns):
        self.passes += 1
        rows = FrameSource.rows(self, columns)
        a, b, c = (sum_chunks(function, rows.take(slice(k, None, 3))) for k in range(3))
        return add(add(a, b), c)

    def rows(self, columns, purpose=""):
        raise AssertionError("The rows were asked for.")


@pytest.mark.parametrize(
    ("draw", "gaps", "passes"),
    [
        (random_dags.gaussian, 0, 1),
        (random_dags.categorical, 0, 1),
        (random_dags.categorical, 0.05, 1),
        (random_dags.mixed, 0, 10),
        (random_dags.mixed, 0.05, 10),
    ],
)
def test_a_streamed_table_gives_the_same_dag_in_few_passes(draw, gaps, passes):
    df, _ = draw(12, 3, 1500, 0)
    df = df.mask(np.random.default_rng(0).random(df.shape) < gaps)
    whole, streamed = FrameSource(df), Streamed(df)
    selection, before = select(streamed), streamed.passes
    found = best_parents(streamed, selection, restarts=5)
    assert found == best_parents(whole, select(whole), restarts=5)
    assert streamed.passes - before <= passes


def test_a_summary_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sample, "MAX_GATHERED", 100)
    streamed = Streamed(random_dags.categorical(8, 2, 500, 0)[0])
    with pytest.raises(LimitError, match="method='pc'"):
        best_parents(streamed, select(streamed))


@pytest.mark.parametrize(
    ("draw", "limit", "passes"),
    [
        (random_dags.categorical, 2**27, 1),
        (random_dags.categorical, 9, 15),
        (random_dags.mixed, 9, 40),
    ],
)
def test_pc_on_a_streamed_table_takes_a_few_passes_for_each_size(monkeypatch, draw, limit, passes):
    df, _ = draw(12, 3, 1500, 0)
    expected, streamed = df.gm.learn_dag(method="pc"), Streamed(df)
    select(streamed)
    reading = streamed.passes
    monkeypatch.setattr(sample, "MAX_GATHERED", limit)
    found = learn_dag(
        streamed, None, **inspect.unwrap(type(df.gm).learn_dag).__kwdefaults__ | {"method": "pc"}
    )
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert streamed.passes - 2 * reading <= passes


def test_a_long_table_restarts_on_a_stand_in_that_no_layout_changes(monkeypatch):
    monkeypatch.setattr(thinning, "THINNED", 1400)
    df, _ = random_dags.categorical(12, 3, 6000, 0)
    other = df.iloc[::-1, ::-1].apply(
        lambda v: -3 * v if v.dtype == float else v.cat.reorder_categories(v.cat.categories[::-1])
    )
    first, second = (
        thinning.thinned(sample.read_sample(source, select(source)))
        for source in (FrameSource(df), Streamed(other))
    )
    for ours, theirs in zip(first.codes, second.codes, strict=True):
        assert np.array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0])
    graph = df.gm.learn_dag(method="order")
    assert "stand-in of 1,400 rows, finished on all" in repr(graph)
    assert graph.skeleton().compare(df.gm.learn_dag(method="exact").skeleton()).shd <= 1


def test_cells_stand_in_for_their_rows():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"g": ["rare", *rng.choice([*"ab"], 199)], "x": rng.normal(1e6, 1, 200)})
    df["y"] = (df.g == "a") * rng.normal(0, 1e-6, 200)
    source = FrameSource(df)
    read = sample.read_sample(source, select(source))
    assert len(read.weights) < 10
    numbers = df.iloc[:, list(read.columns[1:])]
    groups = ((numbers - numbers.mean()) / numbers.std(ddof=0)).groupby(df.g)
    cells = read.cells([0], [1, 2])
    assert cells.mean == pytest.approx(groups.mean().to_numpy(), abs=1e-8)
    expected = [len(part) * np.cov(part.T, ddof=0) for _, part in groups]
    assert cells.scatter == pytest.approx(np.array(expected), abs=1e-6)
