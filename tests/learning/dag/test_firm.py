import numpy as np
import pandas as pd
import pytest

import pdgm

COLLIDER = {("a", "c"), ("b", "c"), ("c", "d")}


def collider(kind, rows=2000, seed=0, slope=1.0):
    a, b, e, f = np.random.default_rng(seed).normal(size=(4, rows))
    c = slope * (a + b) + e
    df = pd.DataFrame({"a": a, "b": b, "c": c, "d": c + f})
    if kind == "labels":
        df["d"] = np.sign(c) + f
        return (df > 0).map({True: "high", False: "low"}.get)
    return (
        df.assign(a=np.exp(a), b=b > 0, c=a + 2 * (b > 0) + e, d=a + 2 * (b > 0) + e + f)
        if kind == "mixed"
        else df
    )


@pytest.mark.parametrize("kind", ["normal", "mixed", "labels"])
def test_a_clear_collider_and_what_follows_are_firm(kind):
    graph = collider(kind).gm.learn_dag()
    assert set(graph.firm_edges) == COLLIDER and "firm" in graph.methods()


def test_a_covariance_matrix_gives_what_its_rows_do():
    for seed in range(5):
        df = collider("normal", 150, seed, slope=0.4)
        assert (
            pdgm.from_covariance(df.cov(), 150).learn_dag().firm_edges
            == df.gm.learn_dag().firm_edges
        )


def test_the_colliders_that_chance_makes_of_a_weak_triangle_are_rarely_firm():
    arrows = firm = 0
    for seed in range(60):
        z, *noise = np.random.default_rng(seed).normal(size=(5, 200))
        graph = pd.DataFrame(np.transpose(0.7 * z + noise)).gm.learn_dag()  # no collider is true
        arrows, firm = arrows + len(graph.directed_edges), firm + len(graph.firm_edges)
    assert arrows > 10 and firm <= arrows / 4


@pytest.mark.parametrize("kind", ["normal", "mixed", "labels"])
def test_no_order_name_or_unit_changes_the_firm_arrows(kind):
    for seed in range(3):
        df = collider(kind, 200, seed, slope=0.5)
        other = df.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.upper)
        other["D"] = other.D if kind == "labels" else 1000 * other.D + 7
        expected = {(x.upper(), y.upper()) for x, y in df.gm.learn_dag().firm_edges}
        assert set(other.gm.learn_dag().firm_edges) == expected


def test_the_users_arrows_are_firm_and_a_penalty_skips_the_step():
    df = collider("normal", 60)
    assert ("d", "a") in df.gm.learn_dag(require="d -> a").firm_edges
    tiered = df.gm.learn_dag(tiers=["d", "c", "b", "a"])
    assert tiered.firm_edges == tiered.edges
    assert df.gm.learn_dag(penalty=1).evidence.firm is None
