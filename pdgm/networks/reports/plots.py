"""`Network.plot`: densities, scatter plots, coefficients and residuals, with matplotlib."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display import plots
from pdgm.display.palette import BLUE, GREY, SERIES, VERMILION
from pdgm.display.plots import literal, panels
from pdgm.display.text import format_number
from pdgm.errors import PdgmValueError, check_share, listing
from pdgm.labels import as_labels
from pdgm.networks.inference import sampling
from pdgm.networks.model import gaps_in
from pdgm.networks.parameters import parameters_of
from pdgm.networks.reports import curves
from pdgm.networks.reports.diagnostics import normal_scores, read_rows
from pdgm.networks.reports.picture import simulated, span
from pdgm.networks.reports.summary import coefficients
from pdgm.reading.columns import FEW

MAX_POINTS = 5_000  # in one scatter plot; a seeded sample stands for more rows
MAX_SMOOTHED = 20_000  # values behind one density
LETTERS = 56  # that fit side by side under a scatter plot


class Plots:
    """The plots of a network. Each takes `ax=` and returns its axes, as an array if several.

    `nodes` is one node or a list, and all nodes by default. Where `df` may be left out, rows are
    drawn from the network. Log-normal nodes get logarithmic axes.

    >>> import pdgm
    >>> net = pdgm.datasets.crop()
    >>> len(net.plot.compare(net.sample(200, rng=0)))
    6
    """

    def __init__(self, network: Any) -> None:
        self._network = network

    def __call__(self, nodes: Any = None, *, ax: Any = None) -> np.ndarray:
        """Plot each node's distribution."""
        return self.evidence(None, nodes, ax=ax)

    def compare(
        self,
        df: pd.DataFrame,
        other: pd.DataFrame | None = None,
        nodes: Any = None,
        *,
        names: Sequence[str] | None = None,
        level: float = 0.95,
        ax: Any = None,
    ) -> np.ndarray:
        """Set rows beside the model, or beside `other` rows, node by node.

        Under each density, a line spans the central interval and a dot marks the median.

        >>> import pdgm
        >>> net = pdgm.datasets.crop()
        >>> first, second = net.sample(99, rng=1), net.sample(99, rng=2)
        >>> net.plot.compare(first, second, "C", names=["2023", "2024"])[0].get_xlabel()
        'C'
        """
        nodes = self._nodes(nodes)
        names = names or (("data", "model") if other is None else ("first", "second"))
        if len(names) != 2 or isinstance(names, str):
            raise PdgmValueError(f"names= takes two names, one for each side, not {names!r}.")
        second = self._network.query(nodes) if other is None else self._rows(other, nodes)
        sides = [(names[0], SERIES[1], self._rows(df, nodes)), (names[1], BLUE, second)]
        return self._distributions(nodes, sides, level, ax)

    def evidence(
        self, given: Any, nodes: Any = None, *, level: float = 0.95, ax: Any = None
    ) -> np.ndarray:
        """Plot each node's distribution before and after evidence.

        >>> import pdgm
        >>> len(pdgm.datasets.crop().plot.evidence("V == 80", ["C", "G"]))
        2
        """
        nodes = self._nodes(nodes)
        before = self._network.query(nodes)
        if given is None:
            return self._distributions(nodes, [("model", BLUE, before)], level, ax)
        after = self._network.query(nodes, given)
        observed = "given " + ", ".join(f"{v} {text}" for v, text in after.evidence.items())
        name = (observed if len(observed) < 60 else "after") + " (simulated)" * simulated(after)
        sides = [("before", GREY, before), (name, BLUE, after)]
        return self._distributions(nodes, sides, level, ax)

    def scatter(
        self,
        x: Hashable,
        y: Hashable,
        df: pd.DataFrame | None = None,
        *,
        color: Hashable = None,
        size: Hashable = None,
        ax: Any = None,
    ) -> Any:
        """Plot y against x, with a third node as `color` or, if it is numeric, as `size`.

        >>> import pdgm
        >>> pdgm.datasets.crop().plot.scatter("V", "C", color="E").get_ylabel()
        'C'
        """
        rows = self._points(df, [x, y, *(v for v in (color, size) if v is not None)])
        if size is not None and size in self._network.levels:
            raise PdgmValueError(f"size= needs a numeric node. Pass {size!r} as color=.")
        width, height = (_height(self._network, [v], 0.17) for v in (x, y))
        (ax,) = panels(1, ax, size=(max(6.4, width), max(4.4, height)))
        area = None if size is None else plots.areas(ax, rows[size], size)
        dots = self._dots(ax, rows, x, y, color, area)
        self._colour_key(dots, color, ax)
        return ax

    def pairs(
        self,
        df: pd.DataFrame | None = None,
        nodes: Any = None,
        *,
        color: Hashable = None,
        ax: Any = None,
    ) -> np.ndarray:
        """Plot each pair of nodes in a grid, with histograms on its diagonal.

        >>> import pdgm
        >>> pdgm.datasets.crop().plot.pairs(nodes=["E", "V", "C"]).shape
        (3, 3)
        """
        some_numeric = len(self._network.levels) < len(self._network.nodes)
        p = len(nodes := self._nodes(nodes, numeric=nodes is None and some_numeric))
        rows = self._points(df, nodes + [color] * (color is not None), complete=False)
        room = _height(self._network, nodes, 0.14)
        axes = panels(p * p, ax, p, (max(1.9, 7.5 / p, room), max(1.7, 6.3 / p, room))).reshape(
            p, p
        )
        dots = None
        for (i, j), one in np.ndenumerate(axes):
            if i == j:
                plots.histogram(one, rows[nodes[i]], nodes[i] in self._network.log)
                self._axis(one, "x", nodes[j])
                one.set(yticks=[], ylabel=literal(nodes[i]))
            else:
                dots = self._dots(one, rows, nodes[j], nodes[i], color, 5)
            one.tick_params(labelsize=8, labelleft=j == 0, labelbottom=i == p - 1, which="both")
            one.tick_params(axis="x", labelrotation=90 if nodes[j] in self._network.levels else 45)
            one.xaxis.label.set_visible(i == p - 1)
            one.yaxis.label.set_visible(j == 0)
        for j in range(p if p > 1 else 0):
            axes[j, j].set_xlim(axes[j - 1, j].get_xlim())
        if dots is not None:
            self._colour_key(dots, color, axes)
        return axes

    def coefficients(
        self, nodes: Any = None, *, standardised: bool = False, level: float = 0.95, ax: Any = None
    ) -> Any:
        """Plot the coefficients of the arrows into these nodes, with their intervals.

        `standardised` measures each numeric node in its own sd, so that slopes can be compared.

        >>> import pdgm
        >>> ax = pdgm.datasets.crop().plot.coefficients("V")
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['G → V', 'E → V']
        """
        network, names, kept, units = self._network, [], [], []
        table = coefficients(network, level)
        wanted = {v for v in self._nodes(nodes) if not parameters_of(network, v)[0].is_table}
        sd = _sds(network) if standardised else {}
        for i, (node, term) in enumerate(table.index):
            case, _, last = str(term).rpartition(": ")
            if plain := term in network.locals[node].parents:
                case, last = "", str(term)
            if node in wanted and (plain or (last.strip("()") != "intercept" and case != "ln sd")):
                names.append(f"{last} → {node}" + f" ({case})" * bool(case))
                kept.append(i)
                units.append(sd.get(last, 1) / sd.get(str(node), 1))
        if not kept:
            raise PdgmValueError("None of these nodes has a slope to plot. See summary().")
        (ax,), table = plots.interval_panels(1, len(kept), ax), table.iloc[kept].mul(units, axis=0)
        what = "standardised " * standardised + "coefficient"
        what += f", with its {100 * level:g}% interval" if network.fit else ""
        plots.intervals(ax, names, table["estimate"], table["low"], table["high"], what)
        ax.locator_params(axis="x", nbins=4)  # long names leave the axis little room
        figures = ax.secondary_yaxis("right")  # slopes in small units would all look like 0
        figures.set_ticks(range(len(kept)), [format_number(b, 3) for b in table["estimate"]])
        figures.tick_params(length=0, labelsize=9)
        figures.spines["right"].set_visible(False)
        return ax

    def curves(self, nodes: Any = None, *, ax: Any = None) -> np.ndarray:
        """Plot how each parent moves each of these nodes, with the other parents as they come.

        Without `nodes`, it shows the twelve arrows that move their child the most.

        >>> import pdgm
        >>> [ax.get_xlabel() for ax in pdgm.datasets.crop().plot.curves("V")]
        ['G', 'E']
        """
        return curves.plot(self._network, None if nodes is None else self._nodes(nodes), ax)

    def residuals(self, df: pd.DataFrame, nodes: Any = None, *, ax: Any = None) -> np.ndarray:
        """Plot each numeric node's standardised residuals against its fitted median.

        Lines follow the residuals' mean and two standard deviations around it. In a good fit they
        stay flat at 0 and ±2. A node without parents gets a normal quantile plot.

        >>> import pdgm
        >>> net = pdgm.datasets.crop()
        >>> net.plot.residuals(net.sample(200, rng=0), "C")[0].get_xlabel()
        'fitted C'
        """
        from scipy.special import ndtri

        network, model = self._network, self._network._model
        nodes = [v for v in self._nodes(nodes, numeric=True) if model.index(v) not in model.fixed]
        for name, one in zip(nodes, axes := panels(len(nodes), ax)):
            rows = self._points(df, [name, *network.locals[name].parents])
            values = {model.index(v): np.log(x) if v in network.log else x for v, x in rows.items()}
            node = model.nodes[v := model.index(name)]
            z = normal_scores(node, values, values[v])
            mean = node.quantile(values, np.zeros(len(z)))
            if np.ptp(mean) == 0:
                mean, z = ndtri((np.arange(len(z)) + 0.5) / len(z)), np.sort(z)
                one.axline((0, 0), slope=1, color=VERMILION, linewidth=1.2)
                one.set_xlabel(f"normal quantiles for {literal(name)}")
            else:
                plots.trend(one, mean, z)
                one.set_xlabel(f"fitted {'ln ' * (name in network.log)}{literal(name)}")
            one.scatter(mean, z, s=8, color=BLUE, alpha=plots.opacity(len(z)), linewidths=0)
            one.set_ylabel("standardised residual")
        return axes

    def _nodes(self, nodes: Any, numeric: bool = False) -> list[Hashable]:
        network = self._network
        named = as_labels(nodes, network.locals)
        for name in named:
            network._model.index(name)
        found = [v for v in named or network.nodes if not (numeric and v in network.levels)]
        if not found or len(found) < len(named):
            others = [v for v in named or network.nodes if v not in found]
            raise PdgmValueError(f"This plot needs numeric nodes, unlike {listing(others)}.")
        return found

    def _rows(self, df: pd.DataFrame, nodes: list[Hashable]) -> dict[Hashable, np.ndarray]:
        """Read level codes, with -1 for a gap, and numbers on their original scale."""
        rows = read_rows(self._network, df, list(dict.fromkeys(nodes)))
        return {v: np.exp(x) if v in self._network.log else x for v, x in rows.items()}

    def _points(self, df: Any, nodes: list, complete: bool = True) -> dict[Hashable, np.ndarray]:
        rows = self._rows(
            self._network.sample(1_000, rng=0) if df is None else df, self._nodes(nodes)
        )
        held = ~np.array([gaps_in(x) for x in rows.values()])
        if not len(kept := np.flatnonzero(held.all(axis=0) if complete else held.any(axis=0))):
            raise PdgmValueError(f"No row has a value for {listing(rows)}.")
        kept = _thinned(kept, MAX_POINTS)
        return {v: x[kept] for v, x in rows.items()}

    def _axis(self, ax: Any, which: str, node: Hashable) -> None:
        levels = self._network.levels.get(node, ())
        plots.axis(ax, which, node, levels, node in self._network.log)
        if which == "x" and len(levels) * max(map(len, map(str, levels)), default=0) > LETTERS:
            ax.tick_params(axis="x", labelrotation=90)

    def _dots(self, ax: Any, rows: dict, x: Hashable, y: Hashable, color: Any, area: Any) -> Any:
        levels, rng = self._network.levels, np.random.default_rng(0)
        held = ~np.any([gaps_in(rows[v]) for v in [x, y] + [color] * (color is not None)], axis=0)
        at = [rows[v][held] + (v in levels) * rng.uniform(-0.25, 0.25, held.sum()) for v in (x, y)]
        style: dict[str, Any] = {"color": BLUE}
        if color is not None:
            style = plots.colouring(
                rows[color][held], levels.get(color, ()), color in self._network.log
            )
        alpha = plots.opacity(held.sum()) ** (1 if color is None else 0.3)
        dots = ax.scatter(*at, s=16 if area is None else area, alpha=alpha, linewidths=0, **style)
        self._axis(ax, "x", x)
        self._axis(ax, "y", y)
        return dots

    def _colour_key(self, dots: Any, color: Hashable, ax: Any) -> None:
        if color is not None:
            plots.colour_key(dots, color, self._network.levels.get(color, ()), ax)

    def _distributions(self, nodes: list, sides: list, level: float, ax: Any) -> np.ndarray:
        """Draw a panel for each node. A side is (name, colour, rows or a query's answer)."""
        check_share("level", level)
        width, tall = (3.2, 2.3) if len(nodes) > 1 else (5.6, 3.2)
        axes = panels(len(nodes), ax, size=(width, max(tall, _height(self._network, nodes, 0.17))))
        for node, one in zip(nodes, axes):
            levels, height = self._network.levels.get(node), 0.8 / len(sides)
            for k, (_, colour, side) in enumerate(sides):
                side = _present(node, side[node]) if isinstance(side, dict) else side
                if levels:
                    places = np.arange(len(levels)) + height * (k + 0.5) - 0.4
                    one.barh(places, _shares(node, side, levels), height, color=colour, alpha=0.8)
                else:
                    curve = _curve(node, side, node in self._network.log, level)
                    plots.density(one, *curve, colour, k)
            if levels:
                plots.axis(one, "y", "", levels)
                one.set(ylim=(len(levels) - 0.5, -0.5), xlabel=f"P({literal(node)})")
            else:
                self._axis(one, "x", node)
                plots.make_room(one, len(sides))
        entries = [(name, colour) for name, colour, _ in sides if len(sides) > 1]
        numeric = any(node not in self._network.levels for node in nodes)
        plots.legend(axes, entries, f"median, central {100 * level:g}%" * numeric, own=ax is None)
        return axes


def _height(network: Any, nodes: list, line: float) -> float:
    """Give the inches that a panel needs to list the levels of any of these nodes."""
    return min(0.8 + line * max(len(network.levels.get(node, ())) for node in nodes), 10)


def _sds(network: Any) -> dict[str, float]:
    """Estimate each numeric node's sd, on the scale of its slopes, from seeded draws."""
    model = network._model
    values = sampling.forward(model, MAX_SMOOTHED, np.random.default_rng(0))
    return {str(v): x.std() for v, x in zip(model.labels, values) if v not in network.levels}


def _present(node: Hashable, values: np.ndarray) -> np.ndarray:
    if (gaps := gaps_in(values)).all():
        raise PdgmValueError(f"Column {node!r} has no value. Leave it out of nodes=.")
    return values[~gaps]


def _shares(node: Hashable, side: Any, levels: tuple) -> Any:
    if isinstance(side, np.ndarray):
        return np.bincount(side, minlength=len(levels)) / len(side)
    return side.marginal(node)


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values if len(values) <= most else np.random.default_rng(0).choice(values, most, False)


def _curve(node: Hashable, side: Any, logged: bool, level: float) -> tuple[Any, Any, Any]:
    """Give a grid, the density on it (per unit of the logarithm, if logged) and three quantiles."""
    from scipy.stats import gaussian_kde

    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    sampled = isinstance(side, np.ndarray)
    marks = (
        np.quantile(side, shares) if sampled else side.quantile(shares).loc[[node]].iloc[0].values
    )
    if (np.ptp(side) if sampled else side.sd[node]) == 0:
        return marks[:0], marks[:0], marks
    if not sampled:
        grid = (np.geomspace if logged else np.linspace)(*span(node, side, tail=0.0005), 200)
        return grid, side.density(node, grid) * (grid if logged else 1), marks
    values = _thinned(np.log(side) if logged else side, MAX_SMOOTHED)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return marks[:0], marks[:0], marks
    if len(distinct) <= min(FEW, len(values) / 2):  # bars, each as large in area as its share
        width = 0.9 * np.diff(distinct).min()
        grid = np.add.outer(distinct, width * np.array([-0.5, -0.5, 0.5, 0.5])).ravel()
        heights = np.outer(counts / len(values) / width, [0, 1, 1, 0]).ravel()
        return np.exp(grid) if logged else grid, heights, marks
    smooth = gaussian_kde(values)
    margin = 2 * np.sqrt(smooth.covariance.item())
    low, high = np.quantile(values, [0.001, 0.999])
    grid = np.linspace(low - margin, high + margin, 200)
    return np.exp(grid) if logged else grid, smooth(grid), marks
