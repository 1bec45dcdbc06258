import gzip
import re

import numpy as np
import pytest

from pdgm import load
from pdgm.errors import LimitError, PdgmError, PdgmWarning
from pdgm.networks import files
from pdgm.networks.files import bif, save, xmlbif
from pdgm.networks.local import Gaussian, Table
from pdgm.networks.network import Network
from tests.networks.files.examples import contents, mutations, random_tables

BIF = """network unknown {
}
variable a {
  type discrete [ 3 ] { 6, False, NA };
}
variable b {
  type discrete [ 2 ] { yes, no };
}
variable c {
  type discrete [ 2 ] { low, high };
}
probability ( a ) {
  table 0.2, 0.3, 0.5;
}
probability ( b ) {
  table 0.25, 0.75;
}
probability ( c | a, b ) {
  (6, yes) 0.1, 0.9;
  (False, yes) 0.3, 0.7;
  (NA, yes) 0.5, 0.5;
  (6, no) 0.2, 0.8;
  (False, no) 0.4, 0.6;
  (NA, no) 0.5, 0.5;
}
"""
JAVABAYES = """\ufeff// A comment; with { marks
network "Dog Problem" { property "credal-set } // ;" ; }
probability ( "c" "a" "b" ) { /* two
lines */ table .1 .2 .3 .4 .5 .5 .9 .8 .7 .6 .5 .5 ; }
variable "a" { type discrete[3] { "6" "False" "NA" }; property position = (218, 195) ; }
variable b{type discrete[2]{yes no};}\r
variable c { type discrete[2] {low,high}; }
probability (a) { default 2e-1 0.3 0.5; }
probability (b) { table 0.25, 0.75; }
"""
XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>Zoë</NAME>
<VARIABLE TYPE="nature"><NAME>a</NAME>
 <OUTCOME>6</OUTCOME><OUTCOME>False</OUTCOME><OUTCOME>NA</OUTCOME><P>x = 1</P></VARIABLE>
<VARIABLE><NAME> b </NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>c</NAME><OUTCOME>low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<DEFINITION><FOR>a</FOR><TABLE>.2 .3 .5</TABLE></DEFINITION>
<DEFINITION><FOR>b</FOR><TABLE>.25 .75</TABLE></DEFINITION>
<DEFINITION><FOR>c</FOR><!-- a | b --><GIVEN>a</GIVEN><GIVEN>b</GIVEN>
 <TABLE>.1 .9 .2 .8 .3 .7 .4 .6 .5 .5 .5 .5</TABLE></DEFINITION>
</NETWORK></BIF>
"""
LOW = np.array([[0.1, 0.2], [0.3, 0.4], [0.5, 0.5]])
HIGH = np.array([[0.9, 0.8], [0.7, 0.6], [0.5, 0.5]])
EXPECTED = [
    ("a", Table(["6", "False", "NA"], [0.2, 0.3, 0.5])),
    ("b", Table(["yes", "no"], [0.25, 0.75])),
    ("c", Table(["low", "high"], np.stack([LOW, HIGH], axis=-1), ["a", "b"])),
]


def one_node(levels, name="city"):
    return Network({name: Table(levels, np.full(len(levels), 1 / len(levels)))})


def test_every_dialect_gives_the_same_tables_with_text_levels_in_order():
    with_default = re.sub(r"\(NA, no\).*", "", BIF.replace("(NA, yes)", "default"))
    for text in (BIF, JAVABAYES, with_default):
        assert list(bif.read(text.encode()).items()) == EXPECTED
    assert list(xmlbif.read(XML.encode("latin-1")).items()) == EXPECTED
    assert bif.write(Network(dict(EXPECTED)), False) == BIF


def test_levels_with_spaces_and_brackets_are_read():
    text = """variable x 1 { type discrete [ 2 ] { (0_1], New York }; }
    variable y { type discrete [ 1 ] { one level }; }
    probability ( x 1 ) { table 0.5, 0.5; } probability ( y | x 1 ) { ((0_1]) 1; (New York) 1; }"""
    assert dict(Network(bif.read(text.encode())).levels) == {
        "x 1": ("(0_1]", "New York"),
        "y": ("one level",),
    }


@pytest.mark.filterwarnings("ignore:bnlearn and pyAgrum cannot read a node")
@pytest.mark.parametrize("name", ["n.bif", "n.BIF.gz", "n.xmlbif", "n.xml.gz", "n.json"])
def test_random_networks_come_back_to_the_last_bit(tmp_path, name):
    for seed in range(25):
        save(network := random_tables(seed), tmp_path / name)
        assert contents(load(tmp_path / name)) == contents(network)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ 3 ]", "[ 999999999999 ]", "line 4: 'a' declares 999,999,999,999 levels but lists 3"),
        ("yes, no", "yes, yes", "line 6: 'b' needs distinct levels"),
        ("variable c", "variable b", "line 9: the variable 'b' needs a name of its own"),
        ("0.3, 0.5;", "0.3, 0.5", "line 13: expected '}' or a statement"),
        ("0.25, 0.75", "0.25, 0.5", r"line 15: The probabilities \[0.25, 0.5\]"),
        ("0.25, 0.75", "nan, 1", "line 15: The probabilities"),
        ("0.3, 0.7", "0.3, O.7", "line 20: 'O.7' stands where a probability should"),
        ("0.3, 0.7", "0.3, 0.6, 0.1", "line 20: 2 probabilities are needed, not 3"),
        ("(6, no)", "(7, no)", r"line 22: \(7, no\) does not give one level"),
        ("(6, no)", "(6, yes)", "line 22: a row of 'c' is given twice"),
        ("(6, no) 0.2, 0.8;", "", r"line 18: 'c' lacks the probabilities for \(6, no\)"),
        ("c | a, b", "c | a, B", "line 18: There is no variable 'B'. Did you mean 'b'"),
        ("( b ) {\n  table", "( b | c ) {\n  default", "line 18: The graph has a cycle"),
        ("probability ( b )", "network b", "line 6: 'b' has no table"),
        ("low, high", "l\udcf6w, high", "line 10: the text is not UTF-8"),
        (BIF, "", "line 1: the file declares no variable"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_a_malformed_bif_gives_its_line(tmp_path, old, new, message):
    (path := tmp_path / "bad.bif").write_bytes(
        BIF.replace(old, new).encode(errors="surrogateescape")
    )
    with pytest.raises(ValueError, match=f"bad.bif cannot be loaded: {message}"):
        load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<FOR>b</FOR>", "<FOR>b</FR>", "line 9: broken XML"),
        ("<FOR>b</FOR>", "", "line 9: one <FOR> is needed"),
        (".9 .2", ".9", "line 11: 12 probabilities are needed, not 11"),
        ("nature", "decision", "line 4: this is an influence diagram"),
        ("<!ELEMENT BIF ( NETWORK )*>", '<!ENTITY e "text">', "line 2: entities may not"),
        ("</BIF>", "<NETWORK><NAME>b</NAME></NETWORK></BIF>", "line 12: this is a second"),
        ("<OUTCOME>low", "<OUTCOME><b>very</b>low", "line 7: <OUTCOME> may hold only text"),
        ("x = 1", "<p>" * 99, "line 5: elements are nested more than 32 deep"),
    ],
    ids=lambda text: text[:12],
)
def test_a_malformed_xmlbif_gives_its_line(old, new, message):
    with pytest.raises(ValueError, match=message):
        xmlbif.read(XML.replace(old, new).encode("latin-1"))


@pytest.mark.parametrize(("form", "text"), [(bif, BIF), (bif, JAVABAYES), (xmlbif, XML)], ids="123")
def test_fuzzed_files_load_or_give_a_line(form, text):
    pieces, refused = [*(c.encode() for c in '{}()[];,|"<>/&-\n'), b"/*", b"1e999", b"table"], 0
    for content in mutations(text.encode(), 1500, pieces):
        try:
            form.read(content)
        except UnicodeDecodeError:
            assert form is bif
        except PdgmError as error:
            assert re.match(r"line [1-9]\d*: ", str(error))
            refused += 1
    assert refused > 500


def test_sizes_past_the_limits_are_refused_before_allocation(tmp_path, monkeypatch):
    names = [f"p{i}" for i in range(24)]
    text = "".join(f"variable {v} {{ type discrete [4] {{a,b,c,d}}; }}\n" for v in [*names, "y"])
    text += f"probability ( y | {', '.join(names)} ) {{ default 1, 0, 0, 0; }}"
    with pytest.raises(LimitError, match="line 26: Node 'y' needs a table of"):
        bif.read(text.encode())
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    (tmp_path / "wide.bif.gz").write_bytes(gzip.compress(b" " * 2**22))
    with pytest.raises(LimitError, match="at most 1 MiB"):
        load(tmp_path / "wide.bif.gz")


def test_a_cut_gzip_file_is_a_clear_error(tmp_path):
    (tmp_path / "cut.bif.gz").write_bytes(gzip.compress(BIF.encode())[:-20])
    with pytest.raises(PdgmError, match="not a whole gzip file"):
        load(tmp_path / "cut.bif.gz")


@pytest.mark.parametrize(
    ("network", "name", "message"),
    [
        (one_node([1, 2]), "n.bif", "cannot hold 1 and 2 among the levels of 'city'"),
        (one_node([1, 2]), "n.xmlbif", "cannot hold 1 and 2"),
        (one_node(["São Paulo", "New York, NY"]), "n.bif", "cannot hold 'São Paulo' and 'New"),
        (one_node(["a//b"]), "n.bif", "cannot hold"),
        (one_node([" a", "b\n", "c\x00"]), "n.xmlbif", r"' a', 'b\\n' and 'c\\x00'"),
        (one_node(["a"], "net pay"), "n.bif", "among the nodes"),
        (Network({"x": Gaussian(0, sd=1)}), "n.bif", "only tables"),
        (one_node(["a"]), "n.net", "does not tell the format"),
    ],
)
def test_an_export_refuses_what_its_format_cannot_hold(tmp_path, network, name, message):
    with pytest.raises(ValueError, match=message):
        save(network, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_xmlbif_holds_any_plain_text(tmp_path):
    network = one_node(["São Paulo", "New York, NY", "<a&b>", 'q"x'], "net pay")
    save(network, tmp_path / "n.xmlbif")
    assert contents(load(tmp_path / "n.xmlbif")) == contents(network)


def test_renaming_is_on_request_and_never_merges(tmp_path):
    save(one_node([1, "São Paulo", "<5", "table", 2.5], 7), path := tmp_path / "n.bif", rename=True)
    assert dict(load(path).levels) == {"x7": ("1", "Sao_Paulo", "lt_5", "xtable", "x2.5")}
    with pytest.raises(ValueError, match="would get one name"):
        save(one_node([1, "1"]), path, rename=True)
    with pytest.warns(PdgmWarning, match="cannot read '<5'"):
        save(one_node(["<5", "more"]), path)
    assert load(path).levels["city"] == ("<5", "more")


PROPERTIES = [
    "property url = http://x.org/a ;",
    "property glob = data/*.csv ;",
    'property "a; } // b" ;',
    'property size = 5" { ;\n',
    "/* c; */ property note = a */ b ;",
]
REMARKS = [
    "Written by J. Doe; see the notes.\n",
    "This network has a variable or two, each with a probability (or more).\n",
    "variable names are short\n",
    '#### 5" disks ####\n',
]
COMMENTS = ["// variable x { ;\n", '/* } "\n property */', "\r\n\t "]


def test_properties_comments_and_text_between_blocks_change_nothing():
    rng = np.random.default_rng(0)
    with_default = re.sub(r"\(NA, no\).*", "", BIF.replace("(NA, yes)", "default"))
    for _ in range(300):
        lines = []
        for line in with_default.splitlines():
            extras = COMMENTS + (PROPERTIES if line[:1] in " }" else REMARKS)
            lines += [*rng.choice(extras, rng.integers(3)), line]
        text = "\n".join([*lines, rng.choice(REMARKS)])
        assert list(bif.read(text.encode()).items()) == EXPECTED


def test_keywords_may_be_names_and_a_misspelt_block_is_no_remark():
    text = """see: variable network { type discrete [2] { property tax, variable }; }
    probability ( network ) { table 0.5, 0.5; }"""
    assert bif.read(text.encode())["network"].levels == ("property tax", "variable")
    with pytest.raises(ValueError, match="line 6: expected a network, variable or probability"):
        bif.read(BIF.replace("variable b", "varaible b").encode())


@pytest.mark.parametrize(("form", "text"), [(bif, BIF), (bif, JAVABAYES), (xmlbif, XML)], ids="123")
def test_a_damaged_file_that_loads_has_lost_no_node_and_no_number(form, text):
    loaded = 0
    for content in mutations(text.encode(), 1500, [b"//", b"property ", b";", b"}", b"<!--", b" "]):
        try:
            tables = form.read(content)
        except (PdgmError, UnicodeDecodeError):
            continue
        loaded += 1
        for table, (_, expected) in zip(tables.values(), EXPECTED, strict=True):
            assert table.probabilities == pytest.approx(expected.probabilities, abs=1e-3)
    assert loaded > 100


@pytest.mark.parametrize("row", ["0.333, 0.333, 0.333", "0.2, 0.3, 0.499", "0.334, 0.334, 0.333"])
def test_a_row_rounded_to_three_digits_is_rescaled(row):
    shares = bif.read(BIF.replace("0.2, 0.3, 0.5", row).encode())["a"].probabilities
    written = np.array(row.split(","), float)
    assert shares == pytest.approx(written / written.sum(), abs=1e-15)


@pytest.mark.parametrize(
    ("name", "plain"), [("a.b", "a_b"), ("smoker?", "smoker"), ("x-ray", "x_ray"), ("fat%", "fat")]
)
def test_names_that_bnlearn_would_cut_are_respelled(tmp_path, name, plain):
    with pytest.warns(PdgmWarning, match="bnlearn"):
        save(one_node(["a.b", "c"], name), path := tmp_path / "n.bif")
    save(one_node(["a.b", "c"], name), path, rename=True)
    assert dict(load(path).levels) == {plain: ("a.b", "c")}


def test_a_node_of_one_level_gets_a_second_on_request(tmp_path):
    child = Table(["no", "yes"], [[[0.1, 0.9]], [[0.4, 0.6]]], ["b", "k"])
    network = Network({"k": Table(["only"], [1]), "b": dict(EXPECTED)["b"], "c": child})
    with pytest.warns(PdgmWarning, match="a node of one level, such as 'k'"):
        save(network, path := tmp_path / "n.bif")
    save(network, path, rename=True)
    assert load(path).locals["k"] == Table(["only", "not_only"], [1, 0])
    assert float(load(path).prob({"c": "yes"})) == pytest.approx(0.25 * 0.9 + 0.75 * 0.6)
