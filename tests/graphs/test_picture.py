import subprocess
import sys
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

from pdgm.display.palette import BLUE, GREY, VERMILION
from pdgm.display.picture import measure
from pdgm.errors import LimitError, PdgmError
from pdgm.graphs import DAG, PDAG, Evidence, Graph, draw_together

ODD = ["dose:mg", "<LOD>", "a&b", "back\\", 'q"x', r"\N &amp; \l", "São {a|b}", 0, ("a", 1)]


def texts(picture):
    return [t.text for t in ElementTree.fromstring(picture.svg()).iterfind(".//{*}text")]


def parsed(picture):
    return pygraphviz.AGraph(string=picture.source)


def weighted(effects, nodes=(), **more):
    return Graph(list(effects), nodes, evidence=Evidence("", "", 9, effects=effects, **more))


@pytest.mark.parametrize("kind", [Graph, DAG])
def test_names_are_drawn_as_written(kind):
    graph = kind(list(pairwise(ODD)))
    assert sorted(texts(graph.draw())) == sorted(map(str, ODD))
    assert len(parsed(graph.draw()).nodes()) == len(ODD)
    for name in ODD[:7]:
        assert name in texts(draw_together({name: kind([(1, 2)]), "b": kind([(1, 2)])}))


def test_control_characters_and_long_names_give_valid_svg():
    assert texts(Graph([("a\x00b", "x" * 50_000)]).draw()) == ["a\ufffdb", "x" * 199 + "…"]


@pytest.mark.parametrize(
    ("name", "start"),
    [("g.svg", b"<?xml"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")],
)
def test_files_need_no_graphviz_program(tmp_path, monkeypatch, capfd, name, start):
    monkeypatch.setenv("PATH", "")
    DAG("a -> b").draw(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert capfd.readouterr().err == ""


def test_width_shows_strength_colour_sign_and_dashes_instability():
    effects, stability = {(0, 1): 0.6, (1, 2): -0.2}, {(0, 1): 1, (2, 1): 0.6, (2, 3): 0.3}
    evidence = Evidence("", "", 9, effects=effects, strengths={(3, 2): 0.4}, stability=stability)
    picture = Graph(list(stability), range(4), evidence=evidence).draw()
    dot = parsed(picture)
    a, b, c = (edge.attr for edge in sorted(dot.edges()))
    assert [e["color"] for e in (a, b, c)] == [BLUE, VERMILION, GREY]
    assert float(a["penwidth"]) > float(c["penwidth"]) > float(b["penwidth"])
    assert [e["style"] for e in (a, b, c)] == ["", "dashed", "dotted"]
    assert {"0.60", "−0.20", "60%"} <= set(texts(picture))


def test_open_and_shaky_directions_look_different():
    stability, direction = {(0, 1): 1, (2, 1): 1, (0, 3): 1}, {(0, 1): 0.9, (2, 1): 0.5}
    evidence = Evidence("", "", 9, stability=stability, direction=direction)
    dot = parsed(PDAG([(0, 1), (2, 1)], [(0, 3)], range(4), evidence=evidence).draw())
    assert dot.get_edge("n0", "n3").attr["dir"] == "none"
    assert [dot.get_edge(v, "n1").attr["arrowhead"] for v in ("n0", "n2")] == ["normal", "empty"]


@pytest.mark.parametrize(
    ("size", "share", "layout"),
    [(1, 0, "auto"), (9, 0.1, "auto"), (40, 0.06, "auto"), (25, 0.6, "auto"), (12, 1, "circle")],
)
def test_nodes_never_overlap_and_the_picture_repeats(size, share, layout):
    rng, names = np.random.default_rng(size), [f"item {i**4}" for i in range(size)]
    effects = {e: rng.laplace(0, 0.1) for e in combinations(names, 2) if rng.random() < share}
    source = weighted(effects, names).draw(layout=layout).source
    places, boxes, _ = measure(source)
    apart, room = places[:, None] - places, (boxes[:, None] + boxes) / 2
    assert ((abs(apart.real) < room.real) & (abs(apart.imag) < room.imag)).sum() == len(places)
    assert size > 12 or weighted(effects, names).draw(layout=layout).source == source


def test_figures_on_crossing_edges_stay_apart():
    effects = {edge: 0.1 * k for k, edge in enumerate(combinations(range(5), 2))}
    svg = ElementTree.fromstring(weighted(effects).draw().svg())
    figures = [t for t in svg.iterfind(".//{*}text") if t.text.startswith("0.")]
    spots = [complex(float(t.get("x")), float(t.get("y"))) for t in figures]
    assert len(spots) == 10
    assert all(abs((a - b).real) > 26 or abs((a - b).imag) > 13 for a, b in combinations(spots, 2))


def test_weak_edges_can_be_left_out():
    picture = weighted({("a", "b"): -0.4, ("b", "c"): 0.02}).draw(min_effect=0.1)
    assert parsed(picture).edges() == [("n0", "n1")]
    assert "weaker than 0.1" in picture.source


def test_given_places_keep_their_shape():
    layout = {"a": (0, 0), "b": (0.1, 0), "c": (0.1, 0.2)}
    a, b, c = measure(Graph("a - b - c").draw(layout=layout).source)[0]
    assert (c - b) / (b - a) == pytest.approx(2j, abs=0.01)


def test_groups_in_either_spelling():
    graph = Graph("a - b - c")
    picture = graph.draw(groups={"ends": ["a", "c"], "middle": "b"})
    assert picture.source == graph.draw(groups={"a": "ends", "c": "ends", "b": "middle"}).source
    dot = parsed(picture)
    a, b, c = (dot.get_node(f"n{i}").attr["fillcolor"] for i in range(3))
    assert a == c != b


def test_panels_share_their_layout_and_scale():
    first, second = weighted({(0, 1): 0.8, (1, 2): 0.4}), weighted({(0, 1): 0.4, (0, 2): 0.1})
    dot = parsed(draw_together({"A": first, "B": second}))
    places = [
        [dot.get_node(f"{p}{i}").attr["pos"][:-1].split(",") for i in range(3)]
        for p in ("n", "p1n")
    ]
    assert np.ptp(np.diff(np.array(places, float), axis=0)[0], axis=0).max() < 0.2
    assert (
        dot.get_edge("n1", "n2").attr["penwidth"] == dot.get_edge("p1n0", "p1n1").attr["penwidth"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "graph.jpg"}, "End it in .svg"),
        ({"layout": "tree"}, "options are"),
        ({"layout": {"age": (0, 0)}}, "every node"),
        ({"groups": {"money": ["pai"]}}, "Did you mean 'pay'"),
        ({"groups": ["x", "y"]}, "mapping"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(PdgmError, match=message):
        Graph("age - pay").draw(**options)


def test_large_graphs_are_listed_in_a_notebook_and_huge_ones_refused():
    assert "<img" not in Graph(nodes=range(101))._repr_html_()
    with pytest.raises(LimitError, match="2,000 nodes"):
        Graph(nodes=range(2001)).draw()


def test_the_first_drawings_of_a_process_may_come_from_four_threads():
    script = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from pdgm import DAG
        def draw(k):
            return DAG(f"digraph {{ a{k} -> b -> c }}").draw().render(["svg", "png"][k % 2])
        pictures = list(ThreadPoolExecutor(4).map(draw, range(16)))
        assert pictures == list(map(draw, range(16)))
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_focus_shows_a_nodes_own_edges_with_their_figures():
    effects = {("y", k): 0.02 * (k + 1) for k in range(24)} | {(0, 1): 0.9, (1, "far"): 0.8}
    picture = weighted(effects, ["y"]).draw(focus="y", groups={"rest": ["far"]})
    shown = set(texts(picture))
    assert {"y", "23", "0.02", "0.48"} <= shown and not shown & {"far", "0.90", "0.80"}
    assert "Not drawn: 2 edges between other nodes." in shown
    dot = parsed(picture)
    assert float(dot.get_node("n0").attr["penwidth"]) > 2
    assert {"a", "b", "d", "e"} < set(texts(DAG("a -> b -> c -> d -> e").draw(focus=["a", "e"])))
    assert texts(Graph("a - b; c").draw(focus="c"))[-1] == "c"
    with pytest.raises(PdgmError, match="Did you mean 'far'"):
        weighted(effects).draw(focus="fat")


@pytest.mark.parametrize(
    "graph", [Graph("a - b - c"), DAG("a -> b -> c")], ids=["spring", "layers"]
)
def test_a_title_is_text_and_stands_above_the_nodes(graph):
    svg = ElementTree.fromstring(graph.draw(title=(title := '<b>"R&D"</b>')).svg())
    heights = {t.text: float(t.get("y")) for t in svg.iterfind(".//{*}text")}
    assert heights.pop(title) < min(heights.values()) - 20


def test_nodes_without_edges_become_one_line():
    picture = Graph("p; a - b; q").draw()
    assert sorted(texts(picture)) == ["Without edges: p, q.", "a", "b"]
    assert parsed(picture).edges() == [("n1", "n2")]


def test_a_signed_edge_between_labels_names_the_levels():
    graph = weighted({("overtime", "left"): 0.3}, highest={"overtime": "Yes", "left": True})
    assert "▲ Yes" in texts(graph.draw()) and "overtime = Yes" in repr(graph)
    assert "True" not in repr(graph) + graph.draw().source


def test_near_copies_neither_top_the_list_nor_set_the_widths():
    effects = {(k, k + 1): 0.03 * (k + 1) for k in range(12)}
    graph = weighted({**effects, ("net", "gross"): 0.99}, copies=[("gross", "net")])
    lines = repr(graph).splitlines()
    assert lines[3].startswith("11 - 12") and lines[-1] == "Near copies: net - gross"
    dots = [parsed(one.draw()) for one in (graph, weighted(effects))]
    widths = [float(dot.get_edge("n11", "n12").attr["penwidth"]) for dot in dots]
    assert widths[0] == widths[1]
