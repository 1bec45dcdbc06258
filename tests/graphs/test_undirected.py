from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from pdgm.errors import LimitError
from pdgm.graphs import Evidence, Graph
from tests.graphs.brute import digraph, minimal, random_arrows, subsets


def statements(text):
    """Read "13|24 14|23" as X1 ⫫ X3 | X2, X4 and X1 ⫫ X4 | X2, X3."""
    return [(f"X{s[0]}", f"X{s[1]}", tuple(f"X{v}" for v in s[3:])) for s in text.split()]


def graph(text, size=0):
    return Graph([(f"X{a}", f"X{b}") for a, b in text.split()], [f"X{i + 1}" for i in range(size)])


# The exercises of Wasserman, All of Statistics, chapter 18.
@pytest.mark.parametrize(
    ("given", "edges", "size"),
    [
        ("13|2", "12 23", 3),
        ("12|3 13|2", "23", 3),
        ("12|3 13|2 23|1", "", 3),
        ("13|24 14|23 24|13", "12 23 34", 4),
        ("12|34 13|24 23|14", "14 24 34", 4),
        ("13|24 24|13", "12 23 34 14", 4),
    ],
)
def test_textbook_graphs_from_statements(given, edges, size):
    assert Graph.from_independencies(statements(given)) == graph(edges, size)


@pytest.mark.parametrize(
    ("edges", "size", "expected"),
    [
        ("12 23 24", 4, "13|2 14|2 34|2"),
        ("12 23 34", 4, "13|2 14|2 14|3 24|3"),
        ("12 23 34 14", 4, "13|24 24|13"),
        ("12 13 23 24 25 35 36 45 56", 6, "14|23 14|25 15|23 16|23 16|35 26|35 34|25 46|25 46|35"),
    ],
)
def test_textbook_independencies(edges, size, expected):
    assert graph(edges, size).independencies() == statements(expected)


def test_theory_equals_brute_force():
    for seed in range(200):
        nodes, edges = random_arrows(seed)
        found, oracle = Graph(edges, nodes), digraph(nodes, edges).to_undirected()
        expected = set()
        for x, y in combinations(nodes, 2):
            sets = subsets([v for v in nodes if v not in (x, y)])
            holding = [s for s in sets if not nx.has_path(nx.restricted_view(oracle, s, []), x, y)]
            assert [s for s in sets if found.separated(x, y, s)] == holding
            expected |= {(x, y, tuple(sorted(s))) for s in minimal(holding)}
        assert found.independencies() == sorted(expected)
        assert Graph.from_independencies(expected, nodes) == found
        full = [s for s in subsets(nodes) if all(e in oracle.edges for e in combinations(s, 2))]
        assert set(map(frozenset, found.cliques())) == {
            s for s in full if not any(s < t for t in full)
        }
        assert found.is_decomposable() == nx.is_chordal(oracle)


def test_a_statement_is_refused_exactly_where_no_graph_is_largest():
    nodes, refused = range(4), 0
    graphs = [Graph(edges, nodes) for edges in subsets(list(combinations(nodes, 2)))]
    for seed in range(100):
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(4).tolist() for _ in range(rng.integers(1, 4))]
        given = [(o[0], o[1], o[2 : rng.integers(2, 5)]) for o in orders]
        holding = [set(g.edges) for g in graphs if all(g.separated(*s) for s in given)]
        if (union := set().union(*holding)) in holding:
            assert set(Graph.from_independencies(given, nodes).edges) == union
        else:
            refused += 1
            with pytest.raises(ValueError, match=r"No single graph is largest\. For \d ⫫ \d"):
                Graph.from_independencies(given, nodes)
    assert 10 < refused < 90


def test_independencies_are_lazy_and_limited():
    ladder = Graph([e for k in range(40) for e in [("x", k), (k, -k - 1), (-k - 1, "y")]], "x")
    assert len(next(ladder.separators("x", "y"))) == 40
    with pytest.raises(LimitError, match="iter_independencies"):
        ladder.independencies(limit=100)


def test_centrality_equals_networkx():
    for seed in range(60):
        nodes, edges = random_arrows(seed, (2, 12))
        rng = np.random.default_rng(seed)
        edges = [edge for edge in edges if rng.random() < 0.7]
        weights = rng.choice([-0.5, 0.25, 0.5], len(edges)) if seed % 2 else rng.normal(size=99)
        found = Graph(edges, nodes, evidence=Evidence("", "", 9, effects=dict(zip(edges, weights))))
        oracle = nx.empty_graph(nodes)
        for edge, w in zip(edges, weights):
            oracle.add_edge(*edge, signed=w, size=abs(w), length=1 / abs(w))
        expected = {
            "strength": dict(oracle.degree(weight="size")),
            "expected_influence": dict(oracle.degree(weight="signed")),
            "betweenness": nx.betweenness_centrality(oracle, weight="length", normalized=False),
            "closeness": nx.closeness_centrality(oracle, distance="length"),
        }
        for name, values in found.centrality().items():
            assert values.to_dict() == pytest.approx(expected[name], abs=1e-9)


@pytest.fixture
def resampled():
    ramp = np.linspace(0, 1, 21)
    replicates = np.column_stack([0.2 + 0.2 * ramp, 0 * ramp, -0.6 + 0.2 * ramp])
    effects = {("b", "a"): 0.3, ("b", "c"): -0.5}
    evidence = Evidence("", "", 9, effects=effects, replicates=replicates, explained={"b": 0.4})
    return Graph("a - b - c", evidence=evidence)


def test_centrality_has_intervals_and_explained_variance(resampled):
    row = resampled.centrality(level=0.9).loc["b"]
    assert row[["explained", "strength_low", "strength_high"]].tolist() == pytest.approx(
        [0.4, 0.8, 0.8]
    )
    assert row["expected_influence_low"] == pytest.approx(-0.38)
    assert row["expected_influence_high"] == pytest.approx(-0.02)


def test_replicates_add_intervals_to_any_table(resampled):
    own = pd.DataFrame({"x": ["c", "a"], "y": ["b", "c"]})
    supplied = Graph(resampled, evidence=replace(resampled.evidence, table=own))
    expected = np.array([[1, 0.205, 0.395], [0, 0, 0], [1, -0.595, -0.405]])
    np.testing.assert_allclose(resampled.table[["stability", "low", "high"]], expected)
    np.testing.assert_allclose(supplied.table[["stability", "low", "high"]], expected[[2, 1]])
    assert resampled.table.effect.tolist() == [0.3, 0, -0.5]


def test_interval_plots_show_the_percentiles(resampled):
    from matplotlib.figure import Figure

    ax = resampled.plot_intervals(0.9, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a – b", "b – c"]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, [[0.21, 0.39], [-0.59, -0.41]])
    axes = resampled.plot_centrality(ax=Figure().subplots(1, 4))
    np.testing.assert_allclose(axes[0].collections[1].get_offsets()[:, 0], [0.8, 0.5, 0.3])
    with pytest.raises(ValueError, match="bootstrap="):
        Graph("a - b").plot_intervals()


def test_bridge_centrality_counts_only_what_joins_groups():
    for seed in range(30):
        (nodes, edges), rng = random_arrows(seed, (4, 9)), np.random.default_rng(seed)
        weights, group = (
            dict(zip(edges, rng.choice([-0.5, 0.25], 99))),
            {v: f"g{v % 3}" for v in nodes},
        )
        found = Graph(edges, nodes, evidence=Evidence("", "", 9, effects=weights))
        table, oracle = found.centrality(groups=group), nx.empty_graph(nodes)
        oracle.add_weighted_edges_from((*edge, 1 / abs(w)) for edge, w in weights.items())
        routes = [
            list(nx.all_shortest_paths(oracle, a, b, "weight"))
            for a, b in combinations(nodes, 2)
            if group[a] != group[b] and nx.has_path(oracle, a, b)
        ]
        for v in nodes:
            across = [w for (a, b), w in weights.items() if v in (a, b) and group[a] != group[b]]
            lengths = nx.shortest_path_length(oracle, v, weight="weight")
            far = [d for u, d in lengths.items() if group[u] != group[v]]
            others = sum(g != group[v] for g in group.values())
            assert table.filter(like="bridge_").loc[v].tolist() == pytest.approx(
                [
                    sum(map(abs, across)),
                    sum(across),
                    sum(np.mean([v in path[1:-1] for path in paths]) for paths in routes),
                    len(far) / others / np.mean(far) if far else 0,
                ]
            )
    with pytest.raises(ValueError, match="needs a group for 'c'"):
        Graph("a - b - c").centrality(groups={"a": "x", "b": "y"})


def test_differences_take_percentiles_of_the_paired_resamples(resampled):
    edges = resampled.edge_differences("a - b; b - c; a - c", level=0.9)
    expected = [[0.8, 0.8, 0.8], [0.3, 0.21, 0.39], [-0.5, -0.59, -0.41]]
    np.testing.assert_allclose(edges[["difference", "low", "high"]], expected)
    nodes = resampled.centrality_differences(["c", "a"], level=0.9).iloc[0]
    assert nodes.tolist() == ["c", "a", *map(pytest.approx, [0.2, 0.02, 0.38]), True]
    with pytest.raises(ValueError, match="bootstrap="):
        Graph("a - b - c").edge_differences()
    with pytest.raises(ValueError, match="From 2"):
        resampled.centrality_differences("a")
