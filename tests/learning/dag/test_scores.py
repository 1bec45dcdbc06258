import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from pdgm.learning.dag.sample import read_sample
from pdgm.learning.dag.scores import Score
from pdgm.sources.frame import FrameSource
from pdgm.sources.selection import select


def gain(df, child, parents):
    """Give how much the parents lower the child's BIC."""
    source = FrameSource(df)
    sample = read_sample(source, select(source))
    node = {source.labels[j]: v for v, j in enumerate(sample.columns)}
    score = Score(sample, 1)
    return score.family(node[child], []) - score.family(node[child], [node[v] for v in parents])


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    g, x, noise = rng.integers(3, size=4000), rng.normal(size=4000), rng.normal(size=4000)
    flag = rng.logistic(size=4000) < 0.5 * x
    columns = {"parallel": g + x + noise, "apart": g * x + noise * (1 + g), "flag": flag}
    return pd.DataFrame({"g": np.array(list("abc"))[g], "x": x} | columns)


def test_parallel_lines_are_an_analysis_of_covariance(df):
    null, full = (smf.ols(f"parallel ~ {terms}", df).fit().bic for terms in ("1", "g + x"))
    assert gain(df[["g", "x", "parallel"]], "parallel", "gx") == pytest.approx(null - full)


def test_other_lines_are_a_regression_in_each_cell(df):
    full = sum(-2 * smf.ols("apart ~ x", part).fit().llf for _, part in df.groupby("g"))
    null = -2 * smf.ols("apart ~ 1", df).fit().llf
    tails = stats.kurtosis(df.apart, fisher=False) - 2
    expected = null - full - (3 + 4 * tails) * np.log(len(df))
    assert gain(df[["g", "x", "apart"]], "apart", "gx") == pytest.approx(expected, rel=0.005)


def test_a_numeric_parent_of_a_category_gains_what_the_logit_does(df):
    counted = df.astype({"flag": int})
    null, full = (smf.logit(f"flag ~ {terms}", counted).fit(disp=0).bic for terms in "1x")
    assert gain(df[["x", "flag"]], "flag", "x") == pytest.approx(null - full, rel=0.01)
