"""`ci_test` and `ci_tests`: bad input, results, corrections and passes."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsmodels.stats.multitest import multipletests

import pdgm
from pdgm.sources.frame import FrameSource
from tests.independence.tables import figures, mixed

df = mixed(80)
ALL = [(x, y, [z]) for x, y, z in itertools.permutations(df, 3) if x < y][::2]


@pytest.mark.parametrize(
    ("arguments", "method", "message"),
    [
        (("u", "v", "u"), "auto", "'u' is both tested and given"),
        ((["u", "v"], "v"), "auto", "'v' is in both x and y"),
        (([], "v"), "auto", "at least one column"),
        (("u", "v", "grop"), "auto", "Did you mean 'group'"),
        (("u", "v"), "fisher", "For an exact test, use 'permutation'"),
        (("u", "v"), "best", "method='best' is unknown"),
        (("u", "flag"), "g2", "'u' holds measurements"),
        (("u", "group"), "pearson", "needs numbers, and 'group'"),
        ((["grade", "flag"], "group"), "trend", "one x and one y"),
    ],
)
def test_bad_arguments(arguments, method, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        df.gm.ci_test(*arguments, method=method)


@pytest.mark.parametrize("method", ["auto", "pearson", "f", "spearman", "nonlinear", "permutation"])
@pytest.mark.parametrize("given", [(), "group"])
def test_infinities_and_empty_columns_are_named(given, method):
    with pytest.raises(pdgm.PdgmError, match="'v' holds infinite values"):
        df.assign(v=df.v.mask(df.index == 7, np.inf)).gm.ci_test("u", "v", given, method=method)
    with pytest.raises(
        pdgm.PdgmError, match=r"0 of the 80 rows are complete .* 'v' has the most gaps"
    ):
        df.assign(v=np.nan).gm.ci_test("u", "v", given, method=method)


@pytest.mark.parametrize("hypothesis", [("u", "v", "group"), ("flag", "group", "grade")])
def test_a_result_pickles_without_the_rows(hypothesis):
    table = mixed(20_000)
    before, test = table.copy(), table.gm.ci_test(*hypothesis)
    stored = pickle.dumps(test)
    assert len(stored) < 5000
    assert repr(pickle.loads(stored)) == repr(test)
    assert pickle.loads(stored).strata.equals(test.strata)
    assert table.equals(before)


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_batch_gives_what_single_tests_give(gaps):
    table = df.mask(np.random.default_rng(0).random(df.shape) < gaps)
    batch = table.gm.ci_tests(ALL)[["statistic", "dof", "log_pvalue", "effect", "n"]]
    assert batch.to_numpy() == approx(np.array([figures(table.gm.ci_test(*h)) for h in ALL]))


def test_stacked_partial_correlations_are_the_single_ones():
    table = df.assign(t=df.z + df.w)
    tests = [("u", "v", given) for given in ([], ["z"], ["grade", "w"], ["z", "w", "t"])]
    tests += [(["u", "w"], "v", []), ("u", "v", ["group"])]
    with pytest.warns(pdgm.PdgmWarning, match="'t' is an exact function of 'z' and 'w'"):
        batch = table.gm.ci_tests([*tests, ("t", "u", ["z", "w"])], method="pearson")[:-1]
    single = np.array([figures(table.gm.ci_test(*h, method="pearson")) for h in tests])
    assert batch[["statistic", "dof", "log_pvalue", "effect", "n"]].to_numpy() == approx(single)


@pytest.mark.parametrize("correction", ["fdr_bh", "holm", "fdr_by"])
def test_corrections_agree_with_statsmodels(correction):
    table = df.gm.ci_tests(ALL[:40], correction=correction)
    assert table.adjusted.tolist() == approx(multipletests(table.pvalue, method=correction)[1])


def test_an_undefined_test_has_no_p_value_and_does_not_count():
    with pytest.warns(pdgm.PdgmWarning, match="1 of the tests are undefined"):
        table = df.assign(t=2 * df.u).gm.ci_tests([("u", "v", "t"), ("u", "w")])
    assert table.informative.tolist() == [False, True]
    assert table.loc[0, ["pvalue", "adjusted", "effect"]].isna().all()
    assert table.adjusted[1] == table.pvalue[1]


def test_bad_batches():
    assert df.gm.ci_tests([]).empty
    with pytest.raises(TypeError, match="Each hypothesis is"):
        df.gm.ci_tests(["u", "v"])
    with pytest.raises(ValueError, match="correction='best' is unknown"):
        df.gm.ci_tests(ALL[:2], correction="best")


@pytest.mark.parametrize(
    ("call", "most"),
    [
        (lambda gm: gm.ci_tests(ALL), 20),
        (lambda gm: gm.check(pdgm.DAG([("z", "u"), ("grade", "v")], nodes=df.columns)), 20),
        (lambda gm: gm.explain("u", "grade"), 40),
        (lambda gm: gm.independence_graph(method="tests"), 30),
    ],
)
def test_passes_do_not_grow_with_the_tests(call, most, monkeypatch):
    passes, add_up = [], FrameSource.sum

    def counted(source, function, columns):
        passes.append(pickle.dumps(function))
        return add_up(source, function, columns)

    monkeypatch.setattr(FrameSource, "sum", counted)
    call(pd.concat([df, mixed(10, seed=1).assign(w=np.nan)], ignore_index=True).gm)
    assert len(passes) <= most
