import numpy as np
import pytest

from pdgm.learning.undirected import lasso


def violation(s, precision, penalty):
    """How far a solution is from the optimality conditions of the graphical lasso."""
    slope = np.linalg.inv(precision) - s
    off = np.where(precision != 0, abs(slope - penalty * np.sign(precision)), abs(slope) - penalty)
    np.fill_diagonal(off, abs(slope.diagonal()))
    return off.max()


def correlations(rng, n, p, factor):
    mixing = np.eye(p) + rng.normal(size=(p, p)) * (rng.random((p, p)) < 2 / p)
    rows = rng.normal(size=(n, p)) @ mixing + factor * rng.normal(size=(n, 1))
    return np.corrcoef(rows.T)


@pytest.mark.parametrize("factor", [0, 3, 30])
def test_solutions_meet_the_optimality_conditions(factor):
    rng = np.random.default_rng(factor)
    for _ in range(40):
        s = correlations(rng, rng.choice([5, 20, 200]), rng.integers(2, 30), factor)
        penalty = 10 ** rng.uniform(-2.3, 0)
        precision = lasso.Lasso(s).solve(penalty)
        assert np.array_equal(precision, precision.T)
        assert np.linalg.eigvalsh(precision)[0] > 0
        assert violation(s, precision, penalty) < 1e-4


def test_two_variables_have_a_soft_threshold():
    precision = lasso.Lasso(np.array([[1, -0.6], [-0.6, 1]])).solve(0.25)
    np.testing.assert_allclose(np.linalg.inv(precision), [[1, -0.35], [-0.35, 1]], atol=1e-9)


def test_warm_starts_reach_every_solution_of_the_path():
    s = correlations(np.random.default_rng(1), 15, 25, 1)
    steps = lasso.penalties(s)
    assert len(steps) == 100
    assert max(violation(s, k, step) for step, k in zip(steps, lasso.path(s, steps))) < 1e-3


@pytest.mark.parametrize("n", [10, 60, 2000])
def test_the_choice_is_the_least_ebic_of_the_whole_path(n):
    s = correlations(np.random.default_rng(n), n, 15, 0.5)
    ebic = {}
    for step in lasso.penalties(s):
        k = lasso.Lasso(s).solve(step)
        edges = np.count_nonzero(np.triu(k, 1))
        misfit = n * (np.trace(s @ k) - np.log(np.linalg.det(k)))
        ebic[step] = misfit + edges * (np.log(n) + 2 * np.log(15))
    penalty, least = lasso.choose(s, n, 0.5, np.ones(15))
    assert penalty == min(ebic, key=ebic.get)
    assert least == pytest.approx(ebic[penalty], rel=1e-5)
