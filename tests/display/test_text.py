import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pdgm.display.text import Report, format_number, format_p


@pytest.mark.parametrize(
    ("pvalue", "log", "text"),
    [
        (1.0, 0.0, "1"),
        (0.017852, None, "0.0179"),
        (0.0, math.log(2.5) - 400 * math.log(10), "2.5e-400"),
        (0.0, math.log(9.99) - 400 * math.log(10), "1.0e-399"),
        (0.0, -math.inf, "<1e-300"),
        (math.nan, None, "nan"),
    ],
)
def test_p_values(pvalue, log, text):
    assert format_p(pvalue, log) == text


def test_numbers_keep_their_whole_part_and_lose_a_negative_zero():
    numbers = [-0.0, 999.96, 1_700_000_123.4, math.inf]
    assert list(map(format_number, numbers)) == ["0", "1000", "1,700,000,123", "inf"]


def test_tables_show_their_index_gaps_and_far_tails():
    index = pd.MultiIndex.from_product([["V"], ["G", "E", "F"]], names=["node", "term"])
    columns = {"se": [0.5, np.nan, 1], "pvalue": [0.0, 0.5, 1], "log_pvalue": [-1205.982, -0.7, 0]}
    assert Report("Title", pd.DataFrame(columns, index), None, rows=2).text().splitlines() == [
        "Title",
        "node  term   se    pvalue",
        "V     G     0.5  1.8e-524",
        "      E               0.5",
        "... and 1 more row",
    ]


@pytest.mark.parametrize("name", ["dose:mg", "<LOD>", "a&b", "back\\", "<script>x</script>"])
def test_text_stays_text_in_html(name):
    table = pd.DataFrame({name: [name]}, index=[name])
    page = ElementTree.fromstring(Report(name, name, table, notes=[name]).html())
    assert list(page.itertext()) == [name] * 5 + [f"Note: {name}"]
