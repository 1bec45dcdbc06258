import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from pytest import approx

from tests.networks import curved


def test_the_summary_says_each_shape_in_words():
    text = repr(curved.network().summary())
    assert "visits | x: whole numbers, 0 or more" in text
    assert "With x, it falls and then rises" in text and "P(True) falls and then rises" in text
    assert "% at 0" in text and "P(four) rises" in text


def test_coefficients_and_sds_are_in_the_columns_units():
    net, rows = curved.network(), curved.table()
    assert list(net.coefficients.loc["price"].index) == ["shop=b", "shop=c", "x"]
    means = rows.groupby("shop").price.mean()
    assert net.coefficients.estimate["price", "shop=b"] == approx(0.35 * means["a"], rel=0.1)
    assert net.sd["price"] == approx(0.2 * np.sqrt((rows.price**2).mean()), rel=0.1)
    assert net.diagnose(rows).remedies == {} and "average" in net.to_graphviz().source


def test_curves_show_how_each_parent_moves_its_child():
    net = curved.network()
    (ax,) = net.plot.curves("visits")
    x, y = ax.lines[-1].get_data()
    assert_allclose(y, np.exp(x**2 / 2), rtol=0.25)
    assert len(net.plot.curves()) == 7 and len(net.plot.residuals(curved.table(200))) == 4
    plt.close("all")
