"""A Dask frame gives what the same rows give in pandas, however they are cut."""

import itertools
import threading
import uuid
from collections import Counter

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pdgm
import pdgm.dask
from pdgm.reading import tally

CLOSE = {"rtol": 1e-9, "atol": 1e-9}


def table(rng, n=600, gaps=0.0):
    group = rng.choice(["north", "south", "west"], n)
    x = rng.normal(size=n) + (group == "west")
    y = 1e6 + x + rng.normal(size=n)
    z = rng.normal(size=n) * np.exp(x / 2) + y - 1e6
    df = pd.DataFrame({"group": group, "x": x, "y": y, "z": z})
    df["flag"] = x + rng.logistic(size=n) > 0
    df["kind"] = np.where(rng.random(n) < 0.5, group, rng.choice(["north", "east"], n))
    df["grade"] = np.digitize(y - 1e6 + rng.normal(size=n), [-1.5, -0.5, 0.5, 1.5])
    for name in ["x", "z", "kind"] if gaps else []:
        df[name] = df[name].mask(rng.random(n) < gaps)
    return df


def from_parts(parts, meta=None):
    meta = parts[0].iloc[:0] if meta is None else meta
    return dd.from_map(lambda k: parts[k], range(len(parts)), meta=meta, enforce_metadata=False)


def cut(df, rng):
    """Sort by a column, then cut at random, with empty partitions and categories of their own."""
    df = df.sort_values(rng.choice(df.columns), ignore_index=True)
    ends = [0, 0, 1, *np.sort(rng.integers(1, len(df), rng.integers(1, 11))), len(df), len(df)]
    own = {name: "category" for name in df if name == "group"}
    parts = [df.iloc[a:b].astype(own) for a, b in itertools.pairwise(ends)]
    return df.astype(own), from_parts(parts, dd.utils.clear_known_categories(parts[0]))


def network_table(network):
    return network.coefficients.assign(loglik=network.loglik)


def edges(graph):
    return graph.table.assign(said=repr(graph).splitlines()[0])


def fit_table(fit):
    return pd.DataFrame(fit.fitted).assign(deviance=fit.deviance, dof=fit.dof)


HYPOTHESES = [
    ("x", "z", "y"),
    ("group", "kind", "flag"),
    ("flag", "y", ["x", "group"]),
    ("grade", "x", "y"),
]
CALLS = {
    "audit": lambda gm: gm.audit(),
    "joint": lambda gm: gm.joint(["group", "kind"]),
    "prob": lambda gm: pd.DataFrame([gm.prob("x > 0", {"group": "west"}).interval()]),
    "ci_tests": lambda gm: gm.ci_tests(HYPOTHESES),
    "check": lambda gm: gm.check("group -> x; x -> y; y -> z; x -> flag").table,
    "explain": lambda gm: pd.DataFrame([repr(gm.explain("group", "y"))]),
    "graph": lambda gm: edges(gm.independence_graph()),
    "bic graph": lambda gm: edges(gm.independence_graph(method="bic")),
    "glasso": lambda gm: edges(gm.independence_graph(["x", "y", "z"], method="glasso")),
    "learn_dag": lambda gm: edges(gm.learn_dag()),
    "pc": lambda gm: edges(gm.learn_dag(["group", "kind", "flag"], method="pc")),
    "fit_gbn": lambda gm: network_table(gm.fit_gbn("x -> y; y -> z")),
    "fit_bn": lambda gm: network_table(gm.fit_bn("group -> x; group -> kind; x -> flag")),
    "fit_ggm": lambda gm: fit_table(gm.fit_ggm([("x", "y"), ("y", "z")])),
    "fit_loglinear": lambda gm: fit_table(gm.fit_loglinear([("group", "kind"), ("group", "flag")])),
}


@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize("name", CALLS)
def test_any_partitioning_gives_the_result_of_pandas(name, gaps):
    rng = np.random.default_rng([list(CALLS).index(name), int(100 * gaps)])
    df, ddf = cut(table(rng, gaps=gaps), rng)
    with dask.config.set(scheduler="sync"):
        assert_frame_equal(CALLS[name](ddf.gm), CALLS[name](df.gm), **CLOSE)


COLUMNS = {
    "codes that grow": [1] * 30 + [2] * 30 + list(range(3, 8)) * 4,
    "a late fraction": [0.0, 1.0] * 39 + [0.5, 1.0],
    "late numbers": [0] * 60 + list(range(20)),
    "a late gap": [1, 2] * 39 + [1, None],
    "late text": [None] * 60 + [" a", "b ", "a", ""] * 5,
    "numbers as text": [str(k / 4) for k in range(79)] + ["n/a"],
    "dates as text": [str(day.date()) for day in pd.date_range("2020-01-01", periods=80)],
    "a late code": [20.0 + k for k in range(79)] + [-999.0],
    "unique text": [f"case {k}" for k in range(80)],
    "a counter": list(range(80)),
    "ordered": pd.Categorical(["low"] * 40 + ["mid", "high"] * 20, ["low", "mid", "high"], True),
}


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_see_every_partition(seed):
    df = pd.DataFrame(COLUMNS)
    ends = [0, *np.sort(np.random.default_rng(seed).integers(80, size=5)), 80]
    ddf = from_parts([df.iloc[a:b] for a, b in itertools.pairwise(ends)])
    assert_frame_equal(ddf.gm.audit(), df.gm.audit())


@pytest.mark.parametrize("partitions", [1, 2, 8, 9, 65])
def test_every_partition_is_added_once(partitions):
    df = pd.DataFrame({"k": ["a", "b"] * 65})
    assert dd.from_pandas(df, npartitions=partitions).gm.joint("k")["count"].tolist() == [65, 65]


def test_a_frequency_table_is_recognised_or_named():
    df = pdgm.datasets.breast_cancer()
    test = dd.from_pandas(df, npartitions=5).gm.ci_test("centre", "grade", "outcome")
    assert (test.n, test.statistic) == (474, pytest.approx(13.781196))
    renamed = dd.from_pandas(df.rename(columns={"count": "patients"}), npartitions=5)
    with pytest.raises(ValueError, match="freq='patients'"):
        renamed.gm.ci_test("centre", "grade")
    assert renamed.gm(freq="patients").ci_test("centre", "grade").n == 474
    assert pdgm.gm(renamed, freq=False).ci_test("centre", "grade").n == 8


def test_a_row_of_totals_is_refused():
    df = pd.DataFrame({"shop": ["a", "b", "a", "Total"], "sales": [1.5, 2.5, 3.5, 7.5]})
    with pytest.raises(ValueError, match="last row"):
        from_parts([df[:2], df[2:], df[:0]]).gm.ci_test("shop", "sales")


def test_ordered_categories_that_disagree_ask_for_the_order():
    parts = [
        pd.DataFrame({"size": pd.Categorical(order * 5, order, True), "y": np.arange(10) / 3})
        for order in (["small", "medium"], ["medium", "large"])
    ]
    ddf = from_parts(parts, dd.utils.clear_known_categories(parts[0]))
    with pytest.raises(ValueError, match="Give the order"):
        ddf.gm.ci_test("size", "y")
    assert ddf.gm(types={"size": ["small", "medium", "large"]}).ci_test("size", "y").n == 20


def test_text_past_the_limit_is_left_out_or_refused(monkeypatch):
    monkeypatch.setattr(tally, "MAX_LEVELS", 20)
    df = pd.DataFrame({"label": [f"k{k % 40}" for k in range(200)], "x": np.arange(200) / 7})
    ddf = dd.from_pandas(df.assign(text=[*df.x.astype(str)[:-1], "lost"]), npartitions=4)
    assert "over 20 different labels" in ddf[["label", "x"]].gm.audit().note["label"]
    with pytest.raises(ValueError, match="'text' must hold numbers, not 'lost'"):
        ddf.gm.ci_test("text", "x")


def watched(df, partitions, reads):
    """A Dask frame that counts how often each column of each partition is read."""

    def read(k, token, columns=None):
        reads.update((k, name) for name in columns or df.columns)
        return df.iloc[k::partitions][columns or df.columns]

    return dd.from_map(read, range(partitions), meta=df.iloc[:0], args=[uuid.uuid4().hex])


@pytest.mark.parametrize(
    "call",
    [
        lambda gm: gm.learn_dag(list("GEVNW"), penalty=1),
        lambda gm: gm.learn_dag(list("GEVNW"), method="order", restarts=50, penalty=1),
        lambda gm: gm.fit_gbn("G -> V; E -> V; V -> N; V -> W"),
        lambda gm: gm.ci_tests([("G", "E"), ("N", "W", "V")], method="pearson"),
    ],
)
def test_numbers_without_gaps_take_one_pass_over_the_columns_named(call):
    reads = Counter()
    call(watched(pdgm.datasets.crop().sample(5000, rng=0), 4, reads).gm)
    assert {name: reads[3, name] for name in "GEVNWC"} == dict.fromkeys("GEVNW", 1) | {"C": 0}


def test_a_categorical_search_takes_few_passes():
    reads, rng = Counter(), np.random.default_rng(0)
    df = pd.DataFrame((rng.random((4000, 12)) < 0.3).cumsum(axis=1) % 2).astype(str)
    assert len(watched(df.add_prefix("c"), 2, reads).gm.learn_dag().edges) == 11
    assert reads[1, "c5"] <= 5


@pytest.mark.parametrize(
    "call",
    [
        lambda gm: gm.ci_test("G", "V", method="spearman"),
        lambda gm: gm.ci_test("G", "V", method="permutation"),
        lambda gm: gm.learn_dag(bootstrap=10),
        lambda gm: gm.independence_graph(bootstrap=10),
    ],
)
def test_a_method_that_needs_the_rows_names_the_way_out(call):
    ddf = dd.from_pandas(pdgm.datasets.crop().sample(200, rng=0), npartitions=2)
    with pytest.raises(pdgm.PdgmError, match=r"never collects.*compute\(\)"):
        call(ddf.gm)


def test_a_long_pass_shows_progress(monkeypatch, capsys):
    monkeypatch.setitem(pdgm.sources.partitions.PROGRESS, "delay", 0)
    dd.from_pandas(pdgm.datasets.crop().sample(200, rng=0), npartitions=2).gm.fit_gbn("G -> V")
    assert "Reading the table" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_cluster_that_loses_a_worker_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    df, dag = pdgm.datasets.crop().sample(24_000, rng=0), "[G][E][V|G:E][N|V][W|V][C|N:W]"

    def read(k):
        if k == 5:  # in mid-pass, wait until a worker is gone
            distributed.Event("reached").set()
            distributed.Event("lost").wait(60)
        return df.iloc[2000 * k : 2000 * k + 2000]

    def lose_a_worker():
        distributed.Event("reached").wait(60)
        busy = max(client.processing().items(), key=lambda item: len(item[1]))[0]
        nanny = next(w for w in cluster.workers.values() if w.worker_address == busy)
        client.sync(nanny.close, timeout=1)
        distributed.Event("lost").set()

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        accident = threading.Thread(target=lose_a_worker)
        accident.start()
        network = dd.from_map(read, range(12), meta=df.iloc[:0]).gm.fit_gbn(dag)
        accident.join()
        assert len(client.nthreads()) == 1
    assert_frame_equal(network.coefficients, df.gm.fit_gbn(dag).coefficients, **CLOSE)


def test_a_snapshot_keeps_the_frame_that_it_was_given():
    ddf = dd.from_pandas(pd.DataFrame({"s": ["a", "b"] * 10}), npartitions=2)
    gm = ddf.gm()
    before = gm.joint("s")
    ddf["s"] = ddf["s"] + "!"
    assert_frame_equal(gm.joint("s"), before)


def test_a_code_for_unknown_in_one_partition_is_a_gap_everywhere():
    df = table(np.random.default_rng(0))
    df.loc[599, "x"] = -999
    test = dd.from_pandas(df, npartitions=4).gm.ci_test("x", "z")
    assert (test.n, test.pvalue) == (599, pytest.approx(df.gm.ci_test("x", "z").pvalue))
