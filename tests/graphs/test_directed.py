import pickle
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from pdgm.errors import LimitError, PdgmError, PdgmWarning
from pdgm.graphs import DAG, PDAG, Evidence
from pdgm.graphs.orientation import Pattern
from tests.graphs.brute import Linear, digraph, equivalent, minimal, random_arrows, subsets

CROP = DAG("[G][E][V|G:E][N|V][W|V][C|N:W]")


def test_crop_network():
    assert not CROP.separated("C", "G") and not CROP.separated("G", "C")
    assert CROP.separated("N", "W", "V") and not CROP.separated("N", "W", ["V", "C"])
    assert CROP.separated(["G", "E"], ["N", "W", "C"], "V")
    assert CROP.factorization() == "f(G) f(E) f(V|G,E) f(N|V) f(W|V) f(C|N,W)"
    assert CROP.model_string() == "[G][E][V|G:E][N|V][W|V][C|N:W]"
    assert set(CROP.moralize().edges) - set(CROP.edges) == {("G", "E"), ("N", "W")}


def test_d_separation_and_minimal_independencies_equal_brute_force():
    for seed in range(200):
        nodes, arrows = random_arrows(seed)
        latent = nodes[-1:] if seed % 3 == 0 else []
        dag, oracle = DAG(arrows, nodes, latent=latent), digraph(nodes, arrows)
        observed, expected = [v for v in nodes if v not in latent], set()
        for x, y in combinations(observed, 2):
            sets = subsets([v for v in observed if v not in (x, y)])
            holding = [s for s in sets if nx.is_d_separator(oracle, x, y, s)]
            assert [s for s in sets if dag.separated(x, y, s)] == holding
            expected |= {(x, y, tuple(sorted(s))) for s in minimal(holding)}
        assert dag.independencies() == sorted(expected)
        assert nx.utils.graphs_equal(dag.moralize().to_networkx(), nx.moral_graph(oracle))
        assert all(dag.order.index(a) < dag.order.index(b) for a, b in arrows)


def test_adjustment_sets_are_the_minimal_sets_whose_regression_gives_the_total_effect():
    for seed in range(150):
        nodes, arrows = random_arrows(seed)
        world = Linear(nodes, arrows, seed)
        latent = nodes[-1:] if seed % 2 else []
        dag, observed = DAG(arrows, nodes, latent=latent), nodes[: len(nodes) - len(latent)]
        for x, y in permutations(observed, 2):
            sets = subsets([v for v in observed if v not in (x, y)])
            valid = [s for s in sets if abs(world.fit(x, y, s)[0] - world.total[x, y]) < 1e-9]
            found = dag.adjustment_sets(x, y)
            assert set(map(frozenset, found)) == minimal(valid)
            assert list(map(len, found)) == sorted(map(len, minimal(valid)))


def test_classes_with_and_without_knowledge_equal_enumeration():
    for seed in range(300):
        nodes, arrows = random_arrows(seed, (4, 7))
        if len(arrows) > 9:
            continue
        dag, rng = DAG(arrows, nodes), np.random.default_rng(seed)
        known = [arrow for arrow in arrows if seed % 3 and rng.random() < 0.3]
        members = [member for member in equivalent(arrows) if member >= set(known)]
        pdag = dag.cpdag(keep=known)
        assert set(pdag.directed_edges) == frozenset.intersection(*members)
        assert pdag.skeleton() == dag.skeleton() and pdag.moralize() == dag.moralize()
        assert pdag == dag.cpdag().orient(known)
        assert frozenset(pdag.to_dag(rng.permutation(nodes)).edges) in members
        assert sorted(sorted(d.edges) for d in pdag.dags()) == sorted(map(sorted, members))
        assert pdag.independencies() == dag.independencies()
        for v in nodes:
            expected = {tuple(sorted(a for a, b in member if b == v)) for member in members}
            assert sorted(pdag.parent_sets(v)) == sorted(expected)


def test_a_class_has_adjustment_sets_where_its_members_agree_on_the_first_steps():
    for seed in range(80):
        nodes, arrows = random_arrows(seed, (4, 7))
        pdag = DAG(arrows, nodes).cpdag(keep=arrows[: seed % 3])
        members = (
            [DAG(m, nodes) for m in equivalent(arrows) if m >= set(arrows[: seed % 3])]
            if len(arrows) < 9
            else []
        )
        for x, y in permutations(nodes if members else [], 2):
            starts = {u for m in members for u in m.children(x) if y in (u, *m.descendants(u))}
            if starts.isdisjoint(pdag.neighbors(x)):
                assert all(m.adjustment_sets(x, y) == pdag.adjustment_sets(x, y) for m in members)
            else:
                with pytest.raises(ValueError, match=f"direction of {x} - "):
                    pdag.adjustment_sets(x, y)


def test_meeks_fourth_rule():
    pdag = PDAG("a - b; a - c; a - d; d - c - b").orient([("d", "c")])
    assert set(pdag.directed_edges) == {("d", "c"), ("c", "b"), ("a", "b")}


def test_clashing_orientations_never_make_a_cycle_or_depend_on_the_numbering():
    clashed = 0
    for seed in range(300):
        nodes, edges = random_arrows(seed, (4, 9))
        rng = np.random.default_rng(seed)
        asked = [e for edge in edges for e in (edge, edge[::-1]) if rng.random() < 0.3]
        results = []
        for name in (nodes, rng.permutation(nodes).tolist()):
            pattern = Pattern(len(nodes), undirected=[(name[a], name[b]) for a, b in edges])
            clashes = pattern.orient_all([(name[a], name[b]) for a, b in asked])
            clashes += pattern.close(frozen=clashes)
            assert set(clashes) <= set(pattern.undirected())
            results.append({(name.index(a), name.index(b)) for a, b in pattern.directed()})
        clashed += bool(clashes)
        assert results[0] == results[1]
        assert nx.is_directed_acyclic_graph(digraph(nodes, list(results[0])))
    assert clashed > 50


def test_a_class_without_a_member_still_gives_a_dag_and_warns():
    square = PDAG("a - b - c - d - a; d -> e")
    with pytest.warns(PdgmWarning, match="colliders"):
        dag = square.to_dag()
    assert dag.skeleton() == square.skeleton() and ("d", "e") in dag.edges


def test_knowledge_that_no_member_has_is_refused():
    chain = PDAG("a - b - c")
    with pytest.raises(ValueError, match="imply b -> c"):
        chain.orient("a -> b; c -> b")
    with pytest.raises(ValueError, match="no edge between 'a' and 'c'"):
        chain.orient("a -> c")
    with pytest.raises(ValueError, match="goes against"):
        CROP.cpdag().orient("V -> G")


def test_a_cycle_is_printed():
    with pytest.raises(ValueError, match=r"cycle: b -> c -> d -> b\."):
        DAG("a -> b -> c -> d -> b; d -> e")
    with pytest.raises(PdgmError, match="cycle: a -> a"):
        DAG([("a", "a")])


def test_two_thousand_nodes_need_no_recursion():
    chain = DAG([(i, i + 1) for i in range(1999)])
    assert len(chain.cpdag().undirected_edges) == 1999
    assert chain.cpdag(keep=[(0, 1)]).to_dag() == chain
    assert chain.separated(0, 1999, 1000) and chain.adjustment_sets(5, 1999) == [()]
    assert pickle.loads(pickle.dumps(chain)) == chain


def test_exponential_lists_stop_at_their_limit():
    ladder = DAG([e for k in range(30) for e in [(("a", k), "x"), (("a", k), k), (k, "y")]])
    with pytest.raises(LimitError, match="more than 50 adjustment sets"):
        ladder.adjustment_sets("x", "y", limit=50)
    with pytest.raises(LimitError, match="orient"):
        PDAG(undirected=list(combinations(range(30), 2))).parent_sets(0)


def test_a_model_string_refuses_names_that_it_would_misread():
    with pytest.raises(ValueError, match="'dose:mg'"):
        DAG([("dose:mg", "y")]).model_string()


def test_a_member_leads_no_path_to_an_earlier_tier():
    evidence = Evidence("order", "Search", n=10, tiers={"early": 0, "late": 1})
    chain = PDAG("late - x - y - early", evidence=evidence)
    assert "early" not in chain.to_dag(order=["late"]).descendants("late")
    assert chain.to_dag(order=["x"]).parents("x") == ()
