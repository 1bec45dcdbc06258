import re
from xml.etree import ElementTree

import pygraphviz
import pytest

import pdgm
from pdgm import ConditionalGaussian, Gaussian, Logit, LogNormal, Network, Table
from pdgm.display.palette import BLUE, GREY, VERMILION
from pdgm.networks.reports import picture


def texts(drawn):
    return [t.text for t in ElementTree.fromstring(drawn.svg()).iterfind(".//{*}text")]


def arrows(network):
    dot = pygraphviz.AGraph(string=network.to_graphviz().source)
    return {tuple(network.nodes[int(v[1:])] for v in e): dict(e.attr) for e in dot.edges()}


def test_arrows_carry_coefficients_and_are_as_wide_as_the_standardised_ones():
    crop = pdgm.datasets.crop()
    assert {"0.5", "0.707", "0.1", "0.7", "0.3"} <= set(texts(crop.draw()))
    # Every node's sd is 10, so the coefficients are standardised already.
    sizes = [edge.size for edge in picture.arrows(crop)]
    assert sorted(sizes) == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.7, 0.707], abs=0.03)
    assert "<img" in crop._repr_html_()


def test_widths_do_not_depend_on_units():
    def width(unit):
        nodes = {"x": Gaussian(0, sd=unit), "y": Gaussian(0, {"x": 0.2 / unit}, sd=1)}
        return arrows(Network(nodes))["x", "y"]["penwidth"]

    assert width(1e-6) == width(1) == width(1e6)


def test_mixed_arrows_show_a_sign_only_where_there_is_one():
    cases = {"a": Gaussian(0, {"x": -1}, sd=1), "b": Gaussian(3, {"x": 2}, sd=1)}
    found = arrows(
        Network(
            {
                "g": Table(["a", "b"], [0.5, 0.5]),
                "x": LogNormal(0, sd=1),
                "y": ConditionalGaussian("g", cases),
                "z": Logit(["no", "yes"], 0, {"x": -0.5, "y": 0.25}),
            }
        )
    )
    edges = [("g", "y"), ("x", "y"), ("x", "z"), ("y", "z")]
    assert [found[edge]["color"] for edge in edges] == [GREY, GREY, VERMILION, BLUE]
    assert re.findall(r">([^<]+)</font", found["x", "y"]["label"]) == ["−1", "to 2"]


def test_a_direction_that_the_fit_picked_is_hollow():
    network = pdgm.datasets.crop().sample(50, rng=0).gm.fit_gbn("G - V")
    assert [arrow["arrowhead"] for arrow in arrows(network).values()] == ["empty"]


def test_nodes_show_their_distributions_before_and_after_evidence():
    drawn = pdgm.datasets.crop().draw(given={"V": 80})
    assert {"mean 65.6, sd 8.54", "= 80"} <= set(texts(drawn))
    assert drawn.source.count(f'fillcolor="{picture.OBSERVED}"') == 1


def test_levels_are_drawn_as_written_with_their_probabilities():
    levels = ["<LOD>", "a&b", "back\\", "dose:mg"]
    nodes = {"<b>": Table(levels, [0.5, 0.3, 0.199, 0.001]), "many": Table(range(20), [0.05] * 20)}
    shown = set(texts(Network(nodes).draw(distributions=True)))
    assert {"<b>", *levels, "50%", "30%", "20%", "<1%", "and 10 rarer levels"} <= shown


def test_a_fixed_node_shows_its_value():
    changed = pdgm.datasets.crop().do({"V": 80})
    assert "V = 80" in texts(changed.draw()) and "V = 80" in texts(changed.draw(distributions=True))
