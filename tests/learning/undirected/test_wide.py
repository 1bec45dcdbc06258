import numpy as np
import pandas as pd
import pytest

import pdgm
from pdgm.sources import blocks


def chains(n, p):
    """Chains of five numbers, of which the first ten start from a label; and the true graph."""
    rng = np.random.default_rng(0)
    x, label, edges = rng.normal(size=(n, p)), rng.integers(3, size=n), []
    for j in range(p):
        if j % 5:
            x[:, j] += 0.8 * x[:, j - 1]
            edges.append((j - 1, j))
        elif j < 50:
            x[:, j] += 3 * (label == j % 3)
            edges.append((j, "label"))
    return pd.DataFrame(x).assign(label=np.array(list("abc"))[label]), pdgm.Graph(edges)


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_mixed_table_with_more_columns_than_rows(gaps):
    df, true = chains(100, 150)
    graph = df.mask(np.random.default_rng(1).random(df.shape) < gaps).gm.independence_graph(
        method="blankets"
    )
    assert graph.method == "blankets" and "fewer rows than columns" in repr(graph)
    found = graph.compare(true)
    assert found.precision > 0.9 and found.recall > 0.9
    assert len(graph.neighbors("label")) >= 7
    assert graph.evidence.effects[0, 1] > 0 and (0, "label") in graph.evidence.strengths


@pytest.mark.parametrize("law", ["rare flags", "log-normal", "labels"])
def test_unrelated_columns_stay_apart(law):
    rng, shape = np.random.default_rng(0), (80, 150)
    draws = {
        "rare flags": rng.binomial(1, 0.08, shape),
        "log-normal": rng.lognormal(size=shape),
        "labels": rng.choice(list("abcd"), shape),
    }
    assert not pd.DataFrame(draws[law]).gm.independence_graph(method="blankets").edges


def test_an_effect_is_the_partial_correlation_given_the_simpler_blanket():
    df = chains(2000, 3)[0][[0, 1, 2]]
    effects = df.gm.independence_graph(method="blankets").evidence.effects
    assert list(effects) == [(0, 1), (1, 2)]
    assert effects[0, 1] == pytest.approx(df[0].corr(df[1]), abs=0.01)


def test_the_limit_counts_numbers_and_levels(monkeypatch):
    monkeypatch.setattr(blocks, "MAX_FEATURES", 11)
    df = chains(50, 10)[0]
    with pytest.raises(pdgm.LimitError, match="these columns have 12"):
        df.gm.independence_graph(method="blankets")
    assert not df[[0]].gm.independence_graph(method="blankets").edges
