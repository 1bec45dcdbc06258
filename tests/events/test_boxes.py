import numpy as np
import pandas as pd
import pytest

import pdgm
from pdgm.events.boxes import Domain, read_event

DOMAINS = {
    "x": Domain(0, "x", {}),
    "net pay": Domain(1, "net pay", {}),
    "c": Domain(2, "c", {"a": 0, "b&`": 1, "z": 2}),
    "k": Domain(3, "k", {1: 0, 2: 1, 5: 2}),
    "flag": Domain(4, "flag", {False: 0, True: 1}),
    "µg": Domain(5, "µg", {}),
    7: Domain(6, 7, {"low": 0, "mid": 1, "high": 2}, ordered=True),
}
CODES = np.random.default_rng(0).integers([5, 5, 3, 3, 2, 5, 3], size=(400, 7)).T
ROWS = pd.DataFrame(
    {
        v: np.array(list(d.codes))[CODES[d.key]] if d.codes else CODES[d.key]
        for v, d in DOMAINS.items()
    }
)


def read(event):
    return read_event(event, DOMAINS, DOMAINS.__getitem__)


def holds(event):
    return read(event).holds(dict(enumerate(CODES)))


def random_expression(rng, depth):
    if depth:
        a, b = (random_expression(rng, rng.integers(depth)) for _ in range(2))
        return rng.choice(
            [f"({a}) and ({b})", f"({a}) or ({b})", f"not ({a})", f"~({a}) | {b} & {a}"]
        )
    sign, n = rng.choice(["<", "<=", ">", ">=", "==", "!="]), rng.integers(-1, 5)
    fixed = ["c == 'a'", "c not in ['a', 'z']", "x in [1, 3]", "k.isin([1, 5])", "x.between(1, 2)"]
    varied = [f"x {sign} {n}", f"{n} {sign} `net pay`", f"1 < x <= {n}", f"k {sign} 2", "flag"]
    return rng.choice(fixed + varied)


def test_strings_mean_what_they_mean_to_pandas_and_boxes_do_not_overlap():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = str(random_expression(rng, 3))
        event, expected = read(text), ROWS.eval(text, engine="python").to_numpy()
        each = [event._replace(boxes=[box]).holds(dict(enumerate(CODES))) for box in event.boxes]
        assert (np.sum(each, axis=0) == expected).all(), text


@pytest.mark.parametrize(
    "event, expected",
    [
        ({"x": pd.Interval(1, 3)}, (ROWS.x > 1) & (ROWS.x <= 3)),
        ({"x": pd.Interval(1, np.inf, "left"), "k": [1, 5]}, (ROWS.x >= 1) & (ROWS.k != 2)),
        ({"x": [0, pd.Interval(2, 3)], "c": " a "}, ROWS.x.isin([0, 3]) & (ROWS.c == "a")),
        (pd.Series({"k": 2.0, "flag": 1}), (ROWS.k == 2) & ROWS.flag),
        ({"c": "\u00a0a\u200b"}, ROWS.c == "a"),
        ("c == 'b&`'", ROWS.c == "b&`"),
        ("µg < inf and\n -inf < x < +2", ROWS.x < 2),
        ("`7` >= 'mid'", ROWS[7] != "low"),
    ],
)
def test_other_spellings(event, expected):
    assert (holds(event) == expected).all()


@pytest.mark.parametrize(
    "event, message",
    [
        ("x = 1", "Write =="),
        ("Solar.R > 1", "backticks"),
        ("c == a", "put text in quotes"),
        ("x + 1 > 2", "one column with one value"),
        ("x > @limit", "f-string"),
        ("x > print(1)", "plain number"),
        ("print(1)", "Compare columns"),
        ("x > 'a'", "'x' is numeric"),
        ("c > 'a'", "have no order"),
        ({"k": 0}, "no level 0. Its levels are 1, 2 and 5"),
        ({"x": (1, 2)}, "pd.Interval"),
        ({"x": np.nan}, "missing"),
        (["x"], "dictionary"),
        ("not " * 60 + "flag", "nested"),
        ("-" * 50_000 + "1 < x", "nested"),
        ("x > 1 " * 20_000, "characters"),
        (" or ".join(f"(x == {i} and µg == {i})" for i in range(300)), "separate cases"),
    ],
    ids=range(17),
)
def test_what_cannot_be_read_is_explained(event, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        read(event)
