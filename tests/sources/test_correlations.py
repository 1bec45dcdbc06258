import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

from pdgm.sources.correlations import polychoric, spearman
from pdgm.sources.frame import FrameSource


def latent(n, rho, seed=0):
    return np.random.default_rng(seed).multivariate_normal([0, 0], [[1, rho], [rho, 1]], n).T


def two_step(table):
    """Maximise the table's likelihood, with each rectangle's chance by quadrature."""
    h, k = (
        stats.norm.ppf(np.r_[0, table.sum(axis).cumsum()] / table.sum()).clip(-8, 8)
        for axis in (1, 0)
    )
    low, width = h[:-1, None], np.diff(h)[:, None]

    def misfit(rho):
        def strip(t):
            x = low + t[:, None, None] * width
            below = stats.norm.cdf((k - rho * x) / np.sqrt(1 - rho**2))
            return np.moveaxis(width * stats.norm.pdf(x) * np.diff(below), 0, -1)

        return -(table * np.log(integrate.fixed_quad(strip, 0, 1, n=80)[0] + 1e-300)).sum()

    return optimize.minimize_scalar(misfit, bounds=(-0.99, 0.99), options={"xatol": 1e-8}).x


@pytest.mark.parametrize("rho", [-0.95, -0.4, 0, 0.7, 0.9])
def test_polychoric_maximises_the_likelihood(rho):
    x, y = latent(400, rho)
    df = pd.DataFrame({"x": np.digitize(x, [-1, 0, 0.3, 1.5]), "y": np.digitize(y, [0.2, 1])})
    df.loc[:20, "x"] = np.nan
    found = polychoric(FrameSource(df), [0, 1]).matrix[0, 1]
    assert found == pytest.approx(two_step(pd.crosstab(df.x, df.y).to_numpy()), abs=1e-5)


def test_tetrachoric_at_the_medians_is_a_cosine():
    df = pd.DataFrame({"x": list("aabb"), "y": list("abab"), "count": [40, 10, 10, 40]})
    assert polychoric(FrameSource(df), [0, 1]).matrix[0, 1] == pytest.approx(np.cos(np.pi / 5))


def test_one_empty_cell_is_not_a_perfect_correlation():
    df = pd.DataFrame({"x": list("aabb"), "y": list("abab"), "count": [900, 50, 3, 0]})
    assert abs(polychoric(FrameSource(df), [0, 1]).matrix[0, 1]) < 0.1


def test_polyserial_recovers_the_latent_correlation():
    x, y = latent(40_000, -0.6)
    df = pd.DataFrame({"x": 5 * x + 3, "y": np.digitize(y, [0.5, 1, 2]) ** 2})
    assert polychoric(FrameSource(df), [0, 1]).matrix[0, 1] == pytest.approx(-0.6, abs=0.015)


def test_an_invalid_matrix_is_repaired_and_says_so():
    df = pd.DataFrame(np.random.default_rng(0).integers(3, size=(12, 15)))
    found = polychoric(FrameSource(df, types=dict.fromkeys(df, "ordinal")), range(15))
    assert np.linalg.eigvalsh(found.matrix)[0] > 0
    assert "moved by up to" in found.notes[0]


def test_spearman_equals_scipy_on_rows_and_on_counts():
    rows = pd.DataFrame(np.random.default_rng(0).poisson(2, (300, 3)).cumsum(axis=1) ** 2 / 2)
    counts = rows.value_counts().reset_index()
    for source in FrameSource(rows), FrameSource(counts, "count"):
        np.testing.assert_allclose(spearman(source, [0, 1, 2]).matrix, stats.spearmanr(rows)[0])
