"""The sufficient statistics equal pandas' own, however the rows are cut."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from pdgm import LimitError
from pdgm.sources import frame
from pdgm.sources.frame import FrameSource


def random_table(rng, n, c, p, gaps):
    codes = {f"c{k}": rng.integers(rng.integers(2, 7), size=n) for k in range(c)}
    df = pd.DataFrame(codes | {f"x{k}": rng.normal(1e8 * (k == 0), size=n) for k in range(p)})
    return df.mask(rng.random(df.shape) < gaps), list(codes), list(df)[c:]


@pytest.mark.parametrize("seed", range(60))
def test_cells_equal_a_groupby(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(frame, "CHUNK", rng.choice([512, 2**17]))
    c, p = [(1, 0), (5, 0), (0, 1), (0, 20), (2, 2), (1, 5)][seed % 6]
    df, keys, numbers = random_table(rng, rng.choice([40, 1024, 9001]), c, p, rng.choice([0, 0.02]))
    source = FrameSource(df, False, dict.fromkeys(keys, "categorical"))
    (cells,) = source.cells([(range(c), range(c, c + p))])
    complete = df.dropna()
    groups = complete.groupby(keys or np.zeros(len(complete)))
    assert cells.count.tolist() == groups.size().tolist()
    if p:
        assert cells.mean == pytest.approx(groups[numbers].mean().to_numpy(), rel=1e-14, abs=1e-12)
        centred = [(g[numbers] - g[numbers].mean()).to_numpy() for _, g in groups]
        assert np.allclose(cells.scatter, [x.T @ x for x in centred], rtol=1e-7, atol=1e-5)
    if c:
        levels = [np.take(source.variable(k).levels, cells.keys[:, k]) for k in range(c)]
        assert np.array_equal(np.transpose(levels), groups.size().index.to_frame())


def test_a_long_table_of_odd_length_is_counted_in_full():
    df, keys, _ = random_table(np.random.default_rng(0), 2**18 + 1, 2, 0, 0)
    (cells,) = FrameSource(df, False).cells([((0, 1), ())])
    assert cells.count.tolist() == df.groupby(keys).size().tolist()


def test_a_margin_pools_the_cells():
    df, _, numbers = random_table(np.random.default_rng(0), 500, 2, 2, 0)
    (cells,) = FrameSource(df).cells([((0, 1), (2, 3))])
    pooled, groups = cells.margin([1]), df.assign(x0=df.x0 - 1e8).groupby("c1")[numbers]
    covariances = pooled.scatter / (pooled.count - 1)[:, None, None]
    assert covariances.reshape(-1, 2) == pytest.approx(groups.cov().to_numpy(), abs=1e-7)


def test_a_dense_table_past_the_limit_is_refused():
    df = pd.DataFrame(np.random.default_rng(0).integers(3, size=(50, 30))).astype(str)
    with pytest.raises(LimitError):
        FrameSource(df).cells([(range(30), ())])[0].dense()


def test_moments_with_gaps_maximise_the_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3)).cumsum(axis=1)
    x[x[:, 0] > 0.5, 1] = x[::4, 2] = np.nan
    lower, seen = np.tril_indices(3), ~np.isnan(x)

    def unpack(point):
        root = np.zeros((3, 3))
        root[lower] = point[3:]
        return point[:3], root @ root.T

    def loss(point):
        mean, cov = unpack(point)
        return -sum(
            stats.multivariate_normal(mean[m], cov[m][:, m])
            .logpdf(x[(seen == m).all(1)][:, m])
            .sum()
            for m in np.unique(seen, axis=0)
        )

    mean, cov = unpack(optimize.minimize(loss, [0, 0, 0, 1, 1, 1, 1, 1, 1]).x)
    found = FrameSource(pd.DataFrame(x)).moments([0, 1, 2])
    assert found.mean == pytest.approx(mean, abs=1e-4)
    assert found.cov == pytest.approx(cov, abs=1e-4)
    assert np.array_equal(found.pairs, seen.T.astype(int) @ seen)
