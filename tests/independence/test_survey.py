"""Slopes that are taken out within strata equal a regression on their interactions."""

import numpy as np
from pytest import approx

from pdgm.independence.design import Block, Pooled
from pdgm.independence.regression import regress
from pdgm.independence.survey import Slopes


def test_slopes_by_stratum_equal_least_squares():
    rng = np.random.default_rng(0)
    stratum, values = np.sort(rng.integers(6, size=90)), rng.normal(size=(5, 90))
    values[1, stratum == 2] = 7  # no slope can be fitted there
    indicators = np.eye(6)[stratum].T
    terms = np.concatenate([indicators, indicators * values[0], indicators * values[1], values[:3]])
    coefficients, _, rank, _ = np.linalg.lstsq(terms.T, values[3:].T)
    wanted = values[3:] - coefficients.T @ terms

    block = Block(values, stratum, None)
    sums = Pooled.of(6, block)  # centres the block
    sums.mean[:] = 0
    slopes = Slopes.of([0, 1], block._replace(values=values[:2]).cross(values, 6), sums)
    fit = regress(sums, 3, 1, slopes.explained)
    residuals = fit.residuals(block) - slopes.of_residuals(fit).fitted(block)
    assert fit.dof - slopes.rank == 90 - rank
    assert residuals == approx(wanted / np.linalg.norm(wanted, axis=1, keepdims=True))
