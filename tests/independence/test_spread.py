"""The robust statistic's law, against every way of flipping the rows' signs."""

from itertools import product

import numpy as np
from pytest import approx

from pdgm.independence.design import Block, Design, Pooled
from pdgm.independence.regression import regress
from pdgm.independence.spread import Spread, residual_products


def test_the_inflation_and_dof_match_the_mean_and_variance_under_flips():
    rng, n = np.random.default_rng(0), 14
    values = rng.normal(size=(3, n)) / 50
    values[:2, :8] += rng.permuted(
        [[1, -1] * 4] * 2, axis=1
    )  # x is large in the rows where y's first column is
    values[2, 8:] += [1, -1] * 3
    block = Block(values, None, None)
    fit = regress(Pooled.of(1, block), 0, 1)
    residuals = fit.residuals(block)
    design = Design((), (), tuple((j, -1) for j in range(3)), 0, 1, (0, 1, 2))
    spread = Spread.of(design, fit, residual_products(residuals, 1, None))

    signs = np.array(list(product([-1, 1], repeat=n)))
    statistics = ((signs @ (residuals[0] * residuals[1:]).T) ** 2).sum(axis=1)
    assert spread.inflation == approx(n * statistics.mean() / 2)
    assert 2 > spread.dof == approx(2 * statistics.mean() ** 2 / statistics.var())
