"""A wide table, as it is typed or saved, becomes the tidy one."""

import io

import pandas as pd
import pytest

import pdgm

NAMES = ["centre", "grade", "outcome"]
COUNTS = [35, 59, 47, 112, 42, 77, 26, 76]
TYPED = """,malignant,,benign,
,died,survived,died,survived
Boston,35,59,47,112
Glamorgan,42,77,26,76
"""


@pytest.mark.parametrize("index_col", [0, None])
@pytest.mark.parametrize("totals", ["", "Total,77,136,73,188\n"])
def test_two_header_rows_with_merged_cells(index_col, totals):
    wide = pd.read_csv(io.StringIO(TYPED + totals), header=[0, 1], index_col=index_col)
    tidy = pdgm.from_crosstab(wide, NAMES)
    assert tidy["count"].tolist() == COUNTS
    assert tidy.iloc[7, :3].tolist() == ["Glamorgan", "benign", "survived"]


def test_it_undoes_a_crosstab_with_margins():
    df = pdgm.datasets.breast_cancer()
    wide = pd.crosstab(df.centre, [df.grade, df.outcome], df["count"], aggfunc="sum", margins=True)
    tidy = pdgm.from_crosstab(wide)
    assert sorted(tidy.to_numpy().tolist()) == sorted(df.to_numpy().tolist())
    assert list(tidy) == list(df)


@pytest.mark.parametrize(
    ("rows", "names", "message"),
    [
        ({"a": [1, 2], "b": [3, -4]}, None, "negative"),
        ({"a": [1, 2], "b": [3, 0.5]}, None, "not whole"),
        ({"a": [1, 2], "b": [3, 4], "Total": [4, 7]}, None, "not the sums"),
        ({"a": [1, 2], "b": [3, 4]}, ["x"], "2 variables"),
    ],
)
def test_bad_tables_are_refused(rows, names, message):
    with pytest.raises(ValueError, match=message):
        pdgm.from_crosstab(pd.DataFrame(rows, ["u", "v"]), names)
