import pickle

import numpy as np
import pandas as pd
import pytest

import pdgm
from pdgm import DAG, PAG
from tests.graphs.brute import Linear
from tests.graphs.test_pag import hidden_world

TRUTH = DAG("a -> b <-> c <- d; c -> e")


def table(rows=4000):
    a, d, u, *noise = np.random.default_rng(0).normal(size=(6, rows))
    c = d + u + noise[0]
    return pd.DataFrame({"a": a, "b": a + u + noise[1], "c": c, "d": d, "e": c + noise[2]})


@pytest.mark.parametrize("change", [{}, {"a": lambda t: np.exp(t.a), "e": lambda t: t.e > 0}])
def test_a_hidden_cause_is_found(change):
    pag = table().assign(**change).gm.learn_dag(hidden=True)
    assert pag == TRUTH.pag() == PAG("a o-> b <-> c <-o d; c -> e")
    assert "share a hidden cause" in repr(pag) and "Zhang" in pag.methods()
    assert pickle.loads(pickle.dumps(pag)).table.query("edge").arrow.tolist() == [
        "o->",
        "<->",
        "<-o",
        "->",
    ]


def test_exact_covariances_give_the_true_graph_of_nearly_every_world():
    right = 0
    for seed in range(40):
        observed, latent, arrows = hidden_world(seed, (5, 8))
        cov = pd.DataFrame(Linear(observed + latent, arrows, seed).cov).loc[observed, observed]
        found = pdgm.from_covariance(cov, 10**7).learn_dag(hidden=True)
        right += found == DAG(arrows, observed, latent=latent).pag()
    assert right >= 36


def test_knowledge_sets_marks():
    df = table()[["c", "e"]]
    assert df.gm.learn_dag(hidden=True) == PAG("c o-o e")
    assert df.gm.learn_dag(hidden=True, tiers=["c", "e"]) == PAG("c o-> e")
    assert df.gm.learn_dag(hidden=True, forbid="c -> e") == PAG("e o-> c")
    assert df.gm.learn_dag(hidden=True, require="c -> e") == PAG("c -> e")


def test_resamples_and_refusals():
    df = table(500)
    pag = df.gm.learn_dag(hidden=True, bootstrap=5)
    assert pag.table.query("edge").stability.min() > 0.5
    with pytest.raises(pdgm.PdgmError, match="method='pc'"):
        df.gm.learn_dag(hidden=True, method="pc")
    with pytest.raises(pdgm.PdgmError, match="hidden causes"):
        df.gm.fit_bn(pag)


def test_check_tests_what_a_pag_or_a_selection_implies():
    df = table()
    assert df.gm.check(TRUTH.pag()).pvalue > 0.05 > df.gm.check("pag { a @-> b -> c }").pvalue
    chosen = df[df.a + df.d > 0]
    assert chosen.gm.check("dag { a -> s <- d -> c  s [selected] }").table.given.tolist() == [
        ("d",)
    ]
