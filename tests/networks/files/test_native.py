import datetime
import decimal
import json
import os
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import pdgm
from pdgm import load
from pdgm.errors import LimitError, PdgmError
from pdgm.networks.files import native, save
from pdgm.networks.local import ConditionalGaussian, Fixed, Gaussian, Logit, LogNormal, Table
from pdgm.networks.network import Network
from pdgm.networks.spread import Form, Spread
from tests.networks.files.examples import contents, mutations

HERE = Path(__file__).parent
EVERY_KIND = Network(
    {
        "city": Table([1, "São Paulo", "New York, NY"], [0.1, 0.2, 0.7]),
        ("a", 1): LogNormal(0.1 + 0.2, sd=1 / 3),
        0: Gaussian(-5e-324, {("a", 1): 2}, sd=Spread(2.0, (("a", 1),), (0.5,), (Form(1.0, 0.5),))),
        "pay": ConditionalGaussian("city", {1: Gaussian(1, {0: 3}, sd=2)}, Gaussian(0, sd=1e-300)),
        "churn": Logit([False, True], -1, {"pay": 0.25, "city": {"São Paulo": 0.5}}),
        "dose": Fixed(2.5, log=True),
        "call": Table(["no", "yes"], [[0.9, 0.1], [0.4, 0.6]], "churn"),
    }
)
LABELS = [
    *['q"x\n', "\ud800", "1", 2**70, True, None, 2.0, float("inf"), b"\xff", ("a", (1, 2.5))],
    decimal.Decimal("1.10"),
    datetime.date(2024, 2, 29),
    datetime.time(9, 30),
    datetime.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    datetime.timedelta(-1, 5, 7),
    pd.Timestamp("2024-01-01 00:00:00.000000001"),
    pd.Timestamp("2024-01-01", tz="Asia/Tokyo"),
    pd.Timedelta("90min"),
    pd.Period("2024Q1"),
    pd.Interval(0, 1.5, "left"),
    pd.Interval(-np.inf, 0.0),
]


def again(network):
    return native.read(native.write(network, False).encode(), pdgm.Network)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=300), rng.choice(["a", "b"], 300)
    y = np.exp(x + (group == "a") + np.exp(0.3 * x) * rng.normal(size=300))
    return pd.DataFrame({"g": group, "x": x, "y": y, "z": x + rng.normal(size=300) > 0})


def test_every_kind_of_node_comes_back_to_the_last_bit():
    assert contents(again(EVERY_KIND)) == contents(EVERY_KIND)


def test_files_of_version_1_still_open():
    assert contents(load(HERE / "every_kind_v1.json")) == contents(EVERY_KIND)
    fitted = load(HERE / "fitted_v1.json")  # y on x for the points (0, 1), (1, 3), (2, 2), (3, 6)
    slope = fitted.coefficients.loc[("y", "x"), ["estimate", "se"]]
    assert slope.tolist() == pytest.approx([1.4, (4.2 / 2 / 5) ** 0.5])


@pytest.mark.parametrize("label", LABELS, ids=ascii)
def test_labels_keep_their_types(label):
    back = again(Network({label: Table([label, "other"], [0.5, 0.5])}))
    assert repr(back.nodes[0]) == repr(back.locals[back.nodes[0]].levels[0]) == repr(label)


@pytest.mark.parametrize(
    ("dag", "options", "gaps"),
    [
        ("g, x -> y; x, g -> z", {"log": "y", "variance": "y"}, False),
        ("g, x -> y; g -> z", {"log": "y"}, True),
        ("x - y", {}, False),
    ],
)
def test_a_fit_comes_back_with_its_errors_and_open_directions(rows, dag, options, gaps):
    network = (rows.assign(x=rows.x.mask(rows.index < 30)) if gaps else rows).gm.fit_bn(
        dag, **options
    )
    back = again(network)
    pd.testing.assert_frame_equal(back.coefficients, network.coefficients, check_exact=True)
    assert contents(back) == contents(network) and repr(back.summary()) == repr(network.summary())
    assert (back.loglik, back.bic, back.fit.pdag) == (network.loglik, network.bic, network.fit.pdag)
    json.loads(native.write(network, False), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (
            Network({"a": Gaussian(0, sd=1), "b": Gaussian(0, {"a": 1}, sd=lambda p: 1)}),
            "'b'.*function",
        ),
        (Network({frozenset("a"): Gaussian(0, sd=1)}), "frozenset"),
    ],
)
def test_what_cannot_be_stored_touches_no_file(tmp_path, network, message):
    (path := tmp_path / "net.json").write_text("old")
    with pytest.raises(ValueError, match=message):
        network.save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_open_directions_survive_an_intervention_and_a_file(rows):
    changed = rows.gm.fit_bn("x - y; g").do({"g": "a"})
    with pytest.raises(PdgmError, match=r"x.*y"):
        again(changed).do({"x": 0})


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "net.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*net\.json"):
        save(EVERY_KIND, path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_keeps_a_files_mode_and_links(tmp_path):
    (path := tmp_path / "net.json").touch(0o600)
    (link := tmp_path / "latest.json").symlink_to(path)
    save(EVERY_KIND, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert pdgm.load(str(path)).nodes == EVERY_KIND.nodes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "version is 3.*Upgrade"),
        ('"format"', '"other"', "pdgm did not write it"),
        ('"lognormal",', '"lognormal"', "line 3: broken JSON"),
        ('"lognormal"', '"eval"', "node 2 is damaged: 'eval' is no kind of node"),
        ('"probabilities"', '"p"', "node 1 is damaged: 'probabilities' is missing"),
        ("0.7]", "NaN]", "node 1 is damaged"),
        ('"name": "call"', '"name": "pay"', "'pay' is listed twice"),
        ('"parents": ["churn"]', '"parents": ["call"]', "cycle"),
        ('"name": 0', '"name": {"pickle": []}', "'pickle' is no kind of label"),
    ],
)
def test_a_damaged_or_newer_file_is_explained(old, new, message):
    with pytest.raises(PdgmError, match=message):
        native.read(native.write(EVERY_KIND, False).replace(old, new).encode(), pdgm.Network)


def test_nesting_is_limited():
    deep = '"name": ' + '{"tuple": [' * 50 + "]}" * 50
    for text in ("[" * 10**6, native.write(EVERY_KIND, False).replace('"name": 0', deep)):
        with pytest.raises(LimitError, match="nest"):
            native.read(text.encode(), pdgm.Network)


def test_fuzzed_files_load_or_give_a_clear_error():
    pieces, refused = [b"null", b"[]", b"{}", b'"x"', b"-", b"1e999", b"0", b"true"], 0
    for name in ("every_kind_v1.json", "fitted_v1.json"):
        for content in mutations((HERE / name).read_bytes(), 1500, pieces):
            try:
                native.read(content, pdgm.Network)
            except (PdgmError, UnicodeDecodeError):
                refused += 1
    assert 1000 < refused < 3000
