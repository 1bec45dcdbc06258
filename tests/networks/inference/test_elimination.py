import itertools

import numpy as np
from numpy.testing import assert_allclose
from pytest import approx

from pdgm import Network, Table
from pdgm.networks.inference.elimination import Elimination, plan


def test_sums_over_rows_equal_einsum_at_any_scale():
    rng = np.random.default_rng(0)
    for shift in [0, -2000] * 15:
        sizes = rng.integers(1, 4, 6).tolist()
        scopes = [tuple(rng.permutation(6)[: rng.integers(1, 4)].tolist()) for _ in range(6)]
        tables = [(s, rng.random([*(sizes[v] for v in s), rng.choice([1, 3])])) for s in scopes]
        operands = [x for scope, table in tables for x in (table, [*scope, ...])]
        joint, total = np.einsum(*operands, [*scopes[0], ...]), np.einsum(*operands, [...])
        # Two factors that cancel, each of which favours one level beyond the range of floats.
        v = scopes[0][0]
        first = shift * (np.arange(sizes[v]) == 0)[:, None]
        found = Elimination(tables, [((v,), first), ((v,), shift - first)], sizes)
        assert_allclose(found.log_total, np.log(total) + shift)
        assert_allclose(*np.broadcast_arrays(found.marginal(scopes[0]), joint / total))


def test_a_tree_is_planned_without_fill():
    edges = [(v, (v - 1) // 3) for v in range(1, 200)]
    assert max(map(len, plan(edges, [2] * 200).cliques.values())) == 2


def test_a_lattice_past_the_limit_is_simulated():
    rule = [[[0.9, 0.1], [0.5, 0.5]], [[0.5, 0.5], [0.1, 0.9]]]  # the same under a swap of levels
    locals = {
        (i, j): Table([0, 1], rule, [(i - 1, j), (i, j - 1)])
        if i * j
        else Table([0, 1], [0.5, 0.5])
        for i, j in itertools.product(range(20), repeat=2)
    }
    answer = Network(locals).query((19, 19))
    assert "33,554,432 cells" in answer.method
    assert answer.probabilities[1] == approx(0.5, abs=4 * answer.se.item())
