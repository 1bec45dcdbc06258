from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest

from pdgm.errors import LimitError
from pdgm.graphs import DAG, PDAG, Evidence
from pdgm.graphs.adjustment import Adjustment, possible_adjustments
from tests.graphs.brute import Linear, digraph, equivalent, minimal, random_arrows, subsets


def learned(text, **fields):
    return PDAG(text, evidence=Evidence("order", "Search", 100, **fields))


def test_direct_sets_are_the_minimal_sets_whose_regression_gives_the_arrows_slope():
    for seed in range(100):
        nodes, arrows = random_arrows(seed)
        world, latent = Linear(nodes, arrows, seed), nodes[-1:] if seed % 2 else []
        dag, observed = DAG(arrows, nodes, latent=latent), nodes[: len(nodes) - len(latent)]
        for x, y in permutations(observed, 2):
            sets = subsets([v for v in observed if v not in (x, y)])
            valid = [s for s in sets if np.isclose(world.fit(x, y, s)[0], world.slopes[x, y])]
            found = dag.adjustment_sets(x, y, effect="direct")
            assert set(map(frozenset, found)) == minimal(valid)


def test_no_valid_set_has_less_variance_than_the_optimal_one():
    for seed in range(100):
        nodes, arrows = random_arrows(seed)
        world, dag = Linear(nodes, arrows, seed), DAG(arrows, nodes)
        for x, y in zip(*np.nonzero(world.total - np.eye(len(nodes)) > 1e-9)):
            fits = [world.fit(x, y, s) for s in subsets([v for v in nodes if v not in (x, y)])]
            least = min(spread for slope, spread in fits if abs(slope - world.total[x, y]) < 1e-9)
            best = world.fit(x, y, dag.optimal_adjustment_set(x, y))
            assert best == pytest.approx((world.total[x, y], least))


def test_the_cases_of_a_class_give_the_effects_of_its_members():
    for seed in range(60):
        nodes, arrows = random_arrows(seed, (4, 6))
        world, pdag = Linear(nodes, arrows, seed), DAG(arrows, nodes).cpdag()
        members = [DAG(m, nodes) for m in equivalent(arrows)]
        for x, y in permutations(nodes, 2):
            effects = {
                0 if y in m.parents(x) else round(world.fit(x, y, m.parents(x))[0], 8)
                for m in members
            }
            assert effects == {
                0 if case.reverse else round(world.fit(x, y, case.columns)[0], 8)
                for case in possible_adjustments(pdag, x, y)
            }
            direct = [m.adjustment_sets(x, y, effect="direct") for m in members]
            try:
                assert direct == [pdag.adjustment_sets(x, y, effect="direct")] * len(members)
            except ValueError:
                assert not set.intersection(*map(set, direct))


def test_the_cases_hold_the_truth_however_the_arrows_that_are_not_firm_point():
    for seed in range(40):
        nodes, arrows = random_arrows(seed, (4, 6))
        firm, weak = arrows[3:], arrows[:3]
        graph = PDAG(arrows, nodes=nodes, evidence=Evidence("order", "Search", 100, firm=firm))
        cases = {pair: possible_adjustments(graph, *pair) for pair in permutations(nodes, 2)}
        for turned in product(*([arrow, arrow[::-1]] for arrow in weak)):
            if nx.is_directed_acyclic_graph(digraph(nodes, truth := [*firm, *turned])):
                world = Linear(nodes, truth, seed)
                for (x, y), found in cases.items():
                    effects = [0 if c.reverse else world.fit(x, y, c.columns)[0] for c in found]
                    assert np.isclose(effects, world.total[x, y]).any()


def test_tiers_add_every_earlier_node_even_without_an_arrow():
    tiers = {"age": 0, "sex": 0, "treat": 1, "pay": 2}
    for firm in (None, []):
        trial = learned("sex; age -> pay; treat", tiers=tiers, firm=firm)
        assert possible_adjustments(trial, "treat", "pay") == [Adjustment(("sex", "age"))]
        assert possible_adjustments(trial, "pay", "treat") == [Adjustment((), reverse=True)]


def test_a_case_names_the_directions_that_it_assumes():
    assert possible_adjustments(learned("x - z -> y; x -> y"), "x", "y") == [
        Adjustment((), False, (("x", "z"),)),
        Adjustment(("z",), False, (("z", "x"),)),
    ]
    star = learned("a, b, c, d, e, f, g, h, i -> x -> y", firm=[])
    with pytest.raises(LimitError, match="a tier of its own"):
        possible_adjustments(star, "x", "y")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("x <- u -> y; x -> y; w -> y; u, w [latent]", "through 'u', not observed"),
        ("y -> x", "'y' is a cause of 'x'"),
        ("x -> y -> s; s [selected]", "selected on 's'"),
        ("x -> m -> y; m [adjusted]", "conditioned on 'm'"),
    ],
)
def test_the_error_says_why_no_set_will_do(text, why):
    assert DAG(text).adjustment_sets("x", "y") == []
    with pytest.raises(ValueError, match=why):
        DAG(text).optimal_adjustment_set("x", "y")


@pytest.mark.parametrize(
    ("text", "sets"),  # as dagitty gives them
    [
        ("x -> y  x -> s <- y  s [selected]", []),
        ("x -> y  x -> s <- y  s [adjusted]", []),
        ("x -> y  x <- a -> y  a [l]", []),
        ("x -> y  x <- a -> y  b -> x  b [a]", [("a", "b")]),
        ("x -> y  x -> s  s [s]", [()]),
        ("x -> y  a -> y  a -> s  s [selected]", []),
        ("x -> y  x <- a -> s <- b -> y  s [adjusted]", [("a", "s"), ("s", "b")]),
    ],
)
def test_dagittys_marks_count(text, sets):
    assert DAG(f"dag {{ {text} }}").adjustment_sets("x", "y") == sets


def test_only_firm_arrows_are_shown_as_arrows():
    graph = learned("a -> c <- b; c -> d", firm=[("a", "c"), ("b", "c")])
    assert graph.firm_edges == (("a", "c"), ("b", "c")) and graph.open_edges == (("c", "d"),)
    assert len(graph.directed_edges) == 3 and graph.to_dag() == DAG("a -> c <- b; c -> d")
    assert "c - d" in repr(graph) and "a -> c" in repr(graph) and "tiers=" in repr(graph)
    assert graph.draw().source.count("dir=none") == 1
    assert graph.orient("c -> d").open_edges == ()
