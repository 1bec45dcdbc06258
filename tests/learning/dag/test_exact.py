"""Exact search against enumeration, with the textbook's BIC written out afresh."""

from functools import cache
from itertools import combinations, permutations

import numpy as np
import pytest

from benchmarks import random_dags
from pdgm.errors import LimitError
from pdgm.graphs import DAG
from pdgm.learning.dag.exact import search_exactly
from pdgm.learning.dag.knowledge import Rules
from pdgm.learning.dag.sample import read_sample
from pdgm.learning.dag.scores import Score
from pdgm.sources.frame import FrameSource
from pdgm.sources.selection import select


def textbook(df, child, parents):
    n, parents = len(df), list(parents)
    if df[child].dtype == float:
        x = np.column_stack([np.ones(n), df[parents]])
        return n * np.log(np.linalg.lstsq(x, df[child])[1][0]) + np.log(n) * len(parents)
    cell = df.groupby([*parents, child], observed=True)[child].transform("size")
    given = df.groupby(parents, observed=True)[child].transform("size") if parents else n
    terms = (df[child].nunique() - 1) * df[parents].nunique().prod()
    return -2 * np.log(cell / given).sum() + np.log(n) * terms


def enumerate_best(nodes, cost):
    """Every DAG is an order, with a choice of parents among each node's predecessors."""
    cost = cache(cost)

    def choose(child, before):
        sets = (s for k in range(len(before) + 1) for s in combinations(sorted(before), k))
        return min(sets, key=lambda parents: cost(child, parents))

    dags = ({v: choose(v, order[:k]) for k, v in enumerate(order)} for order in permutations(nodes))
    best = min(dags, key=lambda dag: sum(map(cost, dag, dag.values())))
    return best, sum(map(cost, best, best.values()))


@pytest.mark.parametrize("draw", [random_dags.gaussian, random_dags.categorical])
@pytest.mark.parametrize("seed", range(8))
def test_finds_the_class_with_the_best_bic(draw, seed):
    df, _ = draw(4 + (draw is random_dags.gaussian), 2, 600, seed)
    best, _ = enumerate_best(df.columns, lambda child, parents: textbook(df, child, parents))
    assert df.gm.learn_dag(method="exact", penalty=1) == DAG(best, df.columns).cpdag()


@pytest.mark.parametrize("seed", range(8))
def test_mixed_tables_with_rules_equal_enumeration(seed):
    source = FrameSource(random_dags.mixed(5, 3, 300, seed, logits=True)[0])
    score = Score(read_sample(source, select(source)), 0.5)
    toll = np.random.default_rng(seed).choice([0, 0, 4, np.inf], (5, 5))
    toll[4, 0] = -np.inf

    def cost(child, parents):
        if len(parents) > 2 or (child == 4 and 0 not in parents):
            return np.inf
        return score.family(child, parents) + toll[child, list(parents)].clip(0).sum()

    found = search_exactly(score, Rules(toll, 2))
    assert sum(map(cost, range(5), found)) == pytest.approx(enumerate_best(range(5), cost)[1])


def test_refuses_too_many_columns():
    with pytest.raises(LimitError, match="method='order'"):
        random_dags.gaussian(23, 2, 100, 0)[0].gm.learn_dag(method="exact")
