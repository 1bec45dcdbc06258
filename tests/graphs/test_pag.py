import pickle
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from pdgm.errors import PdgmError
from pdgm.graphs import DAG, PAG, PDAG, as_any_graph
from tests.graphs.brute import Linear, digraph


def hidden_world(seed, sizes=(5, 9)):
    rng = np.random.default_rng(seed)
    size, hidden = int(rng.integers(*sizes)), int(rng.integers(1, 4))
    order = rng.permutation(size).tolist()
    arrows = [pair for pair in combinations(order, 2) if rng.random() < 2.2 / size]
    arrows += [(size + k, int(v)) for k in range(hidden) for v in rng.choice(size, 2, False)]
    return list(range(size)), list(range(size, size + hidden)), arrows


def marks_of_the_class(observed, graph):
    """Visit every equivalent MAG by changes of one mark (Zhang and Spirtes 2005, lemma 1)."""
    above = {v: nx.ancestors(graph, v) for v in observed}
    joined = {v: set() for v in observed}
    for a, b in combinations(observed, 2):
        if not nx.is_d_separator(graph, a, b, (above[a] | above[b]) & set(observed) - {a, b}):
            joined[a].add(b), joined[b].add(a)

    def may_lose_its_tail(arrows, a, b):
        parents = {v: {u for u in joined[v] if (u, v) in arrows} for v in observed}
        spouses = {v: {u for u in joined[v] - parents[v] if (v, u) not in arrows} for v in observed}
        rest = digraph(observed, arrows - {(a, b)})
        if (
            nx.has_path(rest, a, b)
            or parents[a] - parents[b]
            or spouses[a] - parents[b] - spouses[b]
        ):
            return False
        colliders = list(spouses[a] & parents[b])  # of a path that discriminates for a
        for v in colliders:
            if (parents[v] | spouses[v]) - joined[b] - {b}:
                return False
            colliders += spouses[v] & parents[b] - {a, *colliders}
        return nx.is_directed_acyclic_graph(digraph(observed, arrows)) and all(
            spouses[v].isdisjoint(nx.ancestors(digraph(observed, arrows), v)) for v in observed
        )

    members = [frozenset((a, b) for a in observed for b in joined[a] if a in above[b])]
    for arrows in members:
        for a, b in [(u, v) for u in observed for v in joined[u] if (v, u) not in arrows]:
            if (other := arrows ^ {(a, b)}) not in members and may_lose_its_tail(
                arrows | {(a, b)}, a, b
            ):
                members.append(other)
    tails = {(a, b): {(a, b) in m for m in members} for a in observed for b in joined[a]}
    return {
        end: "o" if len(seen) > 1 else "-" if True in seen else ">" for end, seen in tails.items()
    }


def marks(pag):
    kinds = [(pag.directed_edges, "->"), (pag.partially_directed_edges, "o>")]
    kinds += [(pag.bidirected_edges, ">>"), (pag.undirected_edges, "oo")]
    return {
        end: mark
        for edges, signs in kinds
        for a, b in edges
        for end, mark in zip([(a, b), (b, a)], signs)
    }


def test_the_marks_are_those_that_all_equivalent_graphs_share():
    checked = 0
    for seed in range(300):
        observed, latent, arrows = hidden_world(seed, (5, 8))
        pag = DAG(arrows, observed, latent=latent).pag()
        if list(marks(pag).values()).count("o") <= 7:  # the class grows fast with its circles
            assert marks(pag) == marks_of_the_class(observed, digraph(observed, arrows))
            checked += 1
    assert checked > 150


def test_separations_and_adjustment_sets_hold_in_the_dag_behind():
    answered = {"total": 0, "direct": 0}
    for seed in range(80):
        observed, latent, arrows = hidden_world(seed)
        dag, world = DAG(arrows, observed, latent=latent), Linear(observed + latent, arrows, seed)
        pag = dag.pag()
        assert pag.independencies() == dag.independencies()
        for x, y in permutations(observed, 2):
            rest = [v for v in observed if v not in (x, y)]
            for effect, truth in [("total", world.total), ("direct", world.slopes)]:
                try:
                    sets = pag.adjustment_sets(x, y, effect=effect)
                except ValueError:
                    continue
                assert all(np.isclose(world.fit(x, y, s)[0], truth[x, y]) for s in sets)
                answered[effect] += bool(sets and truth[x, y])
        blanket = set(pag.markov_blanket(x))
        assert blanket == {v for v in [y, *rest] if not dag.separated(x, v, {y, *rest} - {v})}
    assert min(answered.values()) > 15


def test_an_arrow_that_may_hide_a_common_cause_has_no_adjustment_set():
    assert PAG("a o-> x -> y").adjustment_sets("x", "y") == [()]
    with pytest.raises(ValueError, match="hidden cause of 'a' and 'x'"):
        PAG("a o-> x -> y").adjustment_sets("a", "y")
    assert PAG("a o-> x <-> y <-o b").adjustment_sets("x", "y") == []


def test_spellings_equality_and_comparison():
    pag = PAG("a o-> b <-> c <-o d; c -> e; f o-o g")
    assert pag == as_any_graph("pag { a @-> b  c <-> b  d @-> c -> e  g @-@ f }")
    assert pag == pickle.loads(pickle.dumps(pag)) == PAG(pag) and len(pag.edges) == 5
    other = pag.compare(PAG("a o-> b <-o c <-o d; c -> e; f; g"))
    assert other.misdirected == (("b", "c"),) and other.extra == (("f", "g"),)
    source = pag.draw().source
    assert source.count("odot") == 4 and "share a hidden cause" in source
    assert DAG("vitamin o-> b").nodes == ("vitamin o", "b")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DAG(PAG("a o-> b")), "hidden causes"),
        (lambda: PDAG("mag { a -> b }"), "hidden causes"),
        (lambda: PAG("a o-> b; a <-> b"), "two edges"),
        (lambda: PAG("a -- b"), "selection"),
        (lambda: PAG("a -> b -> c -> a"), "cycle"),
        (lambda: PAG(DAG("a <-> b")), r"pag\(\)"),
    ],
)
def test_what_is_no_pag_is_refused(build, message):
    with pytest.raises(PdgmError, match=message):
        build()
