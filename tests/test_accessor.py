"""What holds for every method: no state, no side effects, and results that stand alone."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pdgm

CALLS = {
    "audit": lambda gm: gm.audit(),
    "joint": lambda gm: gm.joint(["wet", "field"]),
    "prob": lambda gm: gm.prob("C > 50", {"wet": True}),
    "ci_test": lambda gm: gm.ci_test("N", "W", ["V", "field"]),
    "ci_test of categories": lambda gm: gm.ci_test("wet", "field"),
    "permutation": lambda gm: gm.ci_test("wet", "field", method="permutation"),
    "ci_tests": lambda gm: gm.ci_tests([("G", "E"), ("wet", "C", "V")]),
    "check": lambda gm: gm.check("G -> V; V -> C"),
    "explain": lambda gm: gm.explain("G", "C"),
    "independence_graph": lambda gm: gm.independence_graph(),
    "glasso": lambda gm: gm.independence_graph(list("GEV"), method="glasso", bootstrap=5),
    "compare_groups": lambda gm: gm.compare_groups("field", list("GEV"), permutations=19),
    "learn_dag": lambda gm: gm.learn_dag(),
    "fit_gbn": lambda gm: gm.fit_gbn("G -> V; V -> C"),
    "fit_bn": lambda gm: gm.fit_bn("field -> V; V -> wet"),
    "fit_ggm": lambda gm: gm.fit_ggm([("G", "V"), ("V", "C")]),
    "fit_loglinear": lambda gm: gm.fit_loglinear([("wet", "field")]),
}


def table():
    df = pdgm.datasets.crop().sample(300, rng=0)
    df = df.assign(wet=df.E + df.N > 100, field=[" north", "south", "south "] * 100)
    return df.assign(C=df.C.mask(df.index % 17 == 0))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_changes_nothing_and_its_result_stands_alone(name):
    df, state = table(), np.random.get_state()[1].copy()  # noqa: NPY002
    result = CALLS[name](df.gm)
    pd.testing.assert_frame_equal(df, table())
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert repr(CALLS[name](df.gm)) == repr(pickle.loads(pickle.dumps(result))) == repr(result)
    alive = weakref.ref(df)
    del df
    gc.collect()
    assert alive() is None


def test_the_accessor_follows_changes_and_a_snapshot_does_not():
    df = table()
    live, snapshot = df.gm, df.gm()
    before = live.ci_test("G", "V").effect
    df.loc[:, "G"] = -df.G
    assert live.ci_test("G", "V").effect == pytest.approx(-before)
    assert snapshot.ci_test("G", "V").effect == before


def test_only_frames_are_read():
    with pytest.raises(TypeError, match="pandas DataFrame, not this ndarray"):
        pdgm.gm(np.eye(3))


def test_the_three_calls_wait_for_no_compiler_and_no_heavy_import():
    script = """
import sys, pdgm
df = pdgm.datasets.crop().sample(300, rng=0)
df.gm.ci_test("N", "W", "V"), df.gm.fit_gbn("G -> V")
pdgm.datasets.breast_cancer().gm.ci_test("centre", "grade")
print(*{"numba", "scipy.stats", "statsmodels", "matplotlib", "dask"} & set(sys.modules))
df.gm.independence_graph()
print(*{"numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_arrow_tables_and_streams_are_read():
    df = pdgm.datasets.breast_cancer()
    table = pa.Table.from_pandas(df)
    for given in (table, table.to_reader(), table.to_batches()[0]):
        assert pdgm.gm(given).joint().equals(df.gm.joint())
    with pytest.raises(pdgm.PdgmError, match="no table"):
        pdgm.gm(table["count"])
