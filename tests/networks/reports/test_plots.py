import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pdgm
from pdgm import ConditionalGaussian, Gaussian, LogNormal, Network, Table
from pdgm.errors import PdgmError

CROP = pdgm.datasets.crop()
ROWS = CROP.sample(300, rng=0)
MIXED = Network(
    {
        "$g_$": Table(["$a^$", "b"], [0.25, 0.75]),
        "pay": ConditionalGaussian("$g_$", {"b": LogNormal(2, sd=0.5)}, LogNormal(1, sd=0.5)),
        ("x", 1): Gaussian(0, {"pay": 1}, sd=1),
    }
)


def axes(*shape):
    return Figure().subplots(*shape)


def test_data_and_model_side_by_side():
    given = axes()
    (ax,) = CROP.plot.compare(ROWS.assign(C=ROWS.C.mask(ROWS.index < 9)), nodes="C", ax=given)
    smooth, observed, exact, modelled = (line.get_data() for line in ax.lines)
    normal = stats.norm(50, 100.002619**0.5)
    assert ax is given and np.trapezoid(*smooth[::-1]) == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(observed[0], ROWS.C[9:].quantile([0.025, 0.5, 0.975]))
    np.testing.assert_allclose(exact[1], normal.pdf(exact[0]), rtol=1e-3)
    np.testing.assert_allclose(modelled[0], normal.ppf([0.025, 0.5, 0.975]), rtol=1e-4)


def test_a_frequency_table_counts_its_rows():
    table = pd.DataFrame({"$g_$": ["b", "$a^$"], "count": [9, 1]})
    (ax,) = MIXED.plot.compare(table, nodes="$g_$", ax=axes())
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.1, 0.9, 0.25, 0.75])


def test_before_and_after_evidence():
    crop, observed = CROP.plot.evidence({"V": 80}, ["C", "V"], level=0.9, ax=axes(2))
    expected = stats.norm(65.6, 8.541809).ppf([0.05, 0.5, 0.95])
    np.testing.assert_allclose(crop.lines[-1].get_xdata(), expected, rtol=1e-6)
    assert list(observed.lines[-1].get_xdata()) == [80, 80, 80]


def test_a_third_node_as_colour_or_size():
    dots = CROP.plot.scatter("V", "C", ROWS, color="E", size="G", ax=axes()).collections[0]
    np.testing.assert_allclose(dots.get_offsets(), ROWS[["V", "C"]])
    np.testing.assert_allclose(dots.get_array(), ROWS.E)
    assert stats.spearmanr(dots.get_sizes(), ROWS.G).statistic == pytest.approx(1)
    grid = CROP.plot.pairs(ROWS, ["V", "C"], ax=axes(2, 2))
    np.testing.assert_allclose(grid[1, 0].collections[0].get_offsets(), ROWS[["V", "C"]])


def test_coefficients_with_their_intervals():
    import statsmodels.formula.api as smf

    ax = ROWS.gm.fit_gbn(CROP.dag).plot.coefficients("C", ax=axes())
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["N → C", "W → C"]
    np.testing.assert_allclose(ends, smf.ols("C ~ N + W", ROWS).fit().conf_int()[1:])


def test_standardised_slopes_do_not_depend_on_units():
    net = pdgm.Network({"x": pdgm.Gaussian(0, sd=300), "y": pdgm.Gaussian(0, {"x": 0.01}, sd=4)})
    ax = net.plot.coefficients(standardised=True)
    assert float(ax.child_axes[0].get_yticklabels()[0].get_text()) == pytest.approx(0.6, abs=0.01)


def test_few_valued_rows_are_bars_with_the_area_of_their_shares():
    net = pdgm.Network({"stage": pdgm.Gaussian(2, sd=1)})
    (ax,) = net.plot.compare(pd.DataFrame({"stage": [1] * 10 + [2] * 30}))
    x, y = ax.lines[0].get_data()
    assert [np.trapezoid(y[k : k + 4], x[k : k + 4]) for k in (0, 4)] == pytest.approx([0.25, 0.75])


def test_residuals_are_standardised():
    (ax,) = CROP.plot.residuals(ROWS, "C", ax=axes())
    fitted = 0.3 * ROWS.N + 0.7 * ROWS.W
    np.testing.assert_allclose(
        ax.collections[0].get_offsets().T, [fitted, (ROWS.C - fitted) / 6.25]
    )


def test_every_plot_renders_a_mixed_network_with_odd_names():
    from matplotlib import pyplot

    pyplot.close("all")
    pyplot.switch_backend("agg")
    rows = MIXED.sample(80, rng=0)
    rows.iloc[:5, 1] = np.nan
    compared, before = MIXED.plot.compare(rows[:40], rows[40:]), rows.copy()
    drawn = [MIXED.plot(), MIXED.plot.pairs(rows, color="$g_$"), MIXED.plot.residuals(rows)]
    for found in [compared, *drawn, MIXED.plot.scatter("$g_$", "pay"), MIXED.plot.coefficients()]:
        np.ravel(found)[0].figure.draw_without_rendering()
    pyplot.close("all")
    assert [ax.get_xscale() for ax in compared] == ["linear", "log", "linear"]
    pd.testing.assert_frame_equal(rows, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MIXED.plot.scatter("pai", "pay"), "Did you mean 'pay'"),
        (lambda: MIXED.plot.scatter("pay", ("x", 1), size="$g_$"), "as color="),
        (lambda: MIXED.plot.residuals(ROWS, "$g_$"), "needs numeric nodes"),
        (lambda: CROP.plot.compare(ROWS, ax=axes(2)), "needs 6 axes"),
        (lambda: CROP.plot.compare(ROWS.drop(columns="W")), "no column 'W'"),
        (lambda: CROP.plot.coefficients("G"), "slope"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(PdgmError, match=message):
        call()


def test_without_matplotlib_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        CROP.plot()


def test_the_labels_of_many_levels_do_not_overlap():
    from matplotlib import pyplot

    many = Table([f"School year {k}" for k in range(16)], np.full(16, 1 / 16))
    plot = Network({"x": Gaussian(0, sd=1), "school": many}).plot
    scatter, corner = plot.scatter("school", "x"), plot.pairs(nodes=["x", "school"])[1]
    for axis in (scatter.xaxis, corner[0].yaxis, corner[1].xaxis):
        axis.figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert len(boxes) == 16 and not any(a.overlaps(b) for a, b in pairwise(boxes))
    pyplot.close("all")
