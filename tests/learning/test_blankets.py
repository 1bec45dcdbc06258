"""Markov blankets by stepwise regression, and their refinement by tests."""

import numpy as np
import pandas as pd
from pytest import approx

import pdgm
from pdgm.independence.gram import gram
from pdgm.learning import blankets
from pdgm.sources.frame import FrameSource


def test_the_crop_networks_blankets_and_partial_correlations():
    crop = pdgm.datasets.crop()
    df = crop.sample(20_000, rng=0)
    summary = gram(FrameSource(df), range(6), ())
    for target, node in enumerate(df):
        members, relation = blankets.blanket(summary, target)
        assert set(df.columns[members]) == set(crop.dag.markov_blanket(node))
        for other in set(range(6)) - {target}:
            precision = np.linalg.inv(df.iloc[:, [target, other, *set(members) - {other}]].cov())
            wanted = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
            assert relation[other] == approx(wanted, abs=1e-6)


def test_refinement_drops_a_stranger_and_gains_a_parent_that_no_line_shows():
    a, b, stranger, flip = np.random.default_rng(0).random((4, 1000)) < [[0.5], [0.2], [0.5], [0.1]]
    source = FrameSource(pd.DataFrame({"child": a ^ b ^ flip, "a": a, "b": b, "c": stranger}))
    tester = blankets.Tester(source, range(4), range(4))
    start = [frozenset({1, 3}), frozenset(), frozenset(), frozenset()]
    assert blankets.refined(tester, start, grow=True)[0] == {1, 2}
    assert blankets.refined(tester, start, grow=False)[0] == {1}
