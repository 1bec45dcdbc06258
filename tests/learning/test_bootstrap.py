import numpy as np
import pandas as pd
import pytest

from pdgm import threads
from pdgm.learning.bootstrap import bootstrap, subsamples
from pdgm.sources.frame import FrameSource


def test_resamples_do_not_depend_on_the_number_of_cores(monkeypatch):
    source = FrameSource(pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)}))
    means = []
    for cores in (1, 4):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        means.append(bootstrap(source, lambda s: s.moments([0]).mean[0], 200, rng=3))
    assert means[0] == means[1]
    assert np.std(means[0]) == pytest.approx(1 / 20, rel=0.2)


def parts(df, function, count=200, **options):
    source = df.gm(**options)._source()
    columns = source.indices([name for name in df if name != options.get("freq")])
    return np.array(subsamples(source, columns, function, [0.6] * count, 0))


def test_parts_are_like_random_ones_in_any_order_and_units():
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["x", "y"])

    def total(part):
        return part.n, part.rows([part.index("x")]).values(part.index("x")).sum()

    n, sums = (found := parts(df, total)).T
    assert n.mean() == pytest.approx(300, abs=3)
    assert sums.var() == pytest.approx(0.6 * 0.4 * (df.x**2).sum(), rel=0.3)
    other = df.assign(y=1000 * df.y + 5).iloc[::-1, ::-1]
    np.testing.assert_allclose(parts(other, total), found)


def test_equal_rows_are_split_as_a_count_of_them_is():
    counted = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "k": [400, 30, 70, 1]})
    sizes = parts(counted, lambda part: part.n, freq="k")
    rows = counted.loc[counted.index.repeat(counted.k), ["a", "b"]]
    np.testing.assert_array_equal(parts(rows, lambda part: part.n), sizes)
    assert sizes.mean() == pytest.approx(0.6 * 501, abs=3)
    assert sizes.var() == pytest.approx(0.24 * 501, rel=0.3)


@pytest.mark.parametrize("method", ["independence_graph", "learn_dag"])
def test_the_order_of_the_rows_changes_no_stability(method):
    z, *noise = np.random.default_rng(0).normal(size=(5, 80))
    df = pd.DataFrame(np.transpose(0.7 * z + noise))
    one, other = (getattr(rows.gm, method)(bootstrap=10).table for rows in (df, df[::-1]))
    assert one.stability.tolist() == other.stability.tolist() and one.stability.nunique() > 2
