"""A network's parameters as tables, with their uncertainty, and the summary that prints them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pdgm.display.estimate import wilson
from pdgm.display.text import Displayed, Report, counted, format_number
from pdgm.errors import PdgmValueError, check_share, listing, unknown
from pdgm.networks.local import Fixed, constant_sd
from pdgm.networks.model import labelled
from pdgm.networks.nodes.additive import General
from pdgm.networks.parameters import Family, parameters_of
from pdgm.networks.reports.shapes import Shapes

COLUMNS = ["estimate", "se", "pvalue", "low", "high"]
NODES_SHOWN = 40
AVERAGES = (
    "Where a node is described in words, its estimates are averages over the rows: the slope of a "
    "number, and a level's difference from the first. plot.curves() draws them."
)


def coefficients(network: Any, level: float = 0.95) -> pd.DataFrame:
    """List every coefficient and table probability, by node and term."""
    check_share("level", level)
    keys, blocks = [], []
    shapes = Shapes(network) if network._model.shaped else None
    for node in network.nodes:
        if shapes and isinstance(network.locals[node], General):
            found = _averages(shapes, node, level)
            keys += [(node, term) for term in found.index]
            blocks.append(found.to_numpy())
            continue
        family, values = parameters_of(network, node)
        terms = family.terms()
        shown = [term is not None for term in terms]
        keys += [(node, term) for term in terms if term is not None]
        blocks.append(_inference(network, family, values, level)[shown])
    parts = [_objects(key[k] for key in keys) for k in (0, 1)]
    index = pd.MultiIndex.from_arrays(parts, names=["node", "term"])
    return pd.DataFrame(np.vstack(blocks), index, COLUMNS)


def sds(network: Any) -> pd.Series:
    """Give each numeric node's residual sd; of a general one, the root of its mean variance."""
    model, numeric = network._model, [v for v in network.nodes if v not in network.levels]
    shapes = Shapes(network) if model.scales else None
    found = [
        shapes.sd(v) if shapes and v in model.scales else constant_sd(network.locals[node])
        for node, v in zip(numeric, map(model.index, numeric))
    ]
    return pd.Series(found, labelled(numeric), float, "sd")


def _averages(shapes: Shapes, node: Hashable, level: float) -> pd.DataFrame:
    """Give COLUMNS for a general node's average slopes. Without parents, it has its mean."""
    network, v = shapes.network, shapes.model.index(node)
    fit = network.fit and network.fit.nodes[node]
    rows = [
        (row.term, row.estimate, row.se) for row in shapes.rows(v, bool(fit and fit.shared.size))
    ]
    if not shapes.model.parents[v]:
        se = shapes.sd(v) / np.sqrt(fit.size[0]) if fit else np.nan
        rows = [("intercept", shapes.expected(v).mean(), se)]
    estimate, se = np.array([row[1:] for row in rows]).reshape(-1, 2).T
    found = _tested(estimate, se, fit.size[0] if fit else np.inf, (1 + level) / 2)
    return pd.DataFrame(
        np.column_stack([estimate, se, *found]), _objects(r[0] for r in rows), COLUMNS
    )


def _tested(values: np.ndarray, se: np.ndarray, dof: Any, tail: float) -> tuple:
    half = se * special.stdtrit(dof, tail)
    return 2 * special.stdtr(dof, -abs(values / se)), values - half, values + half


def table(network: Any, node: Hashable, level: float = 0.95) -> pd.DataFrame:
    """Give a categorical node's count, probability, standard error and interval in each cell."""
    check_share("level", level)
    if node not in network.nodes:
        raise unknown("node", node, network.nodes)
    family, values = parameters_of(network, node)
    if not family.is_table:
        raise PdgmValueError(
            f"Node {node!r} has no probability table, because it or a parent is numeric. "
            "Its parameters are in coefficients."
        )
    axes = [_objects(levels) for levels in (*family.by_levels, family.levels)]
    index = pd.MultiIndex.from_product(axes, names=family.members) if family.by else axes[0]
    found = pd.DataFrame(_inference(network, family, values, level), index, COLUMNS)
    found.insert(0, "count", network.fit.nodes[node].counts.ravel() if network.fit else np.nan)
    found.index.names = family.members
    return found.drop(columns="pvalue").rename(columns={"estimate": "probability"})


def _objects(labels: Any) -> pd.Index:
    return labelled(labels, dtype=object)


def _inference(network: Any, family: Family, values: np.ndarray, level: float) -> np.ndarray:
    """Give COLUMNS for each parameter: t for regressions, Wald for logits, Wilson for tables."""
    if network.fit is None:
        return np.column_stack([values.ravel(), np.full((values.size, 4), np.nan)])
    fit, tail = network.fit.nodes[family.node], (1 + level) / 2
    se = fit.se(values)
    if family.is_table:
        # Wilson's interval, for the number of rows that would give this standard error.
        rows = np.tile(fit.size[:, None], values.shape[1])
        np.divide(values * (1 - values), se**2, out=rows, where=fit.tied & (se > 1e-12))
        middle, half = wilson(values, rows, special.ndtri(tail))
        pvalue = np.full(values.shape, np.nan)
        low = np.where(fit.counts > 0.5, (middle - half).clip(0, values), 0)
        every = fit.counts.sum(axis=1, keepdims=True) - fit.counts < 0.5
        high = np.where(every, 1, (middle + half).clip(values, 1))
    else:
        se[se == 0] = np.nan  # a slope that its combination's rows leave undefined
        pvalue, low, high = _tested(
            values, se, np.inf if family.levels else fit.size[:, None], tail
        )
    return np.column_stack([part.ravel() for part in (values, se, pvalue, low, high)])


@dataclass(frozen=True, repr=False)
class Summary(Displayed):
    """A network node by node: its kind of distribution, its parameters and their uncertainty."""

    network: Any

    def _report(self) -> Report:
        network, blocks = self.network, []
        shapes = Shapes(network) if network._model.shaped else None
        for node in network.nodes[:NODES_SHOWN]:
            blocks += _node_blocks(network, node, shapes)
        if (more := len(network.nodes) - NODES_SHOWN) > 0:
            blocks.append(f"\n... and {counted(more, 'more node')}; see coefficients.")
        remarks = notes(network) + [AVERAGES] * bool(shapes)
        return Report(title(network), *fit_lines(network), *blocks, notes=remarks, rows=24)


def title(network: Any) -> str:
    """Name the kind and size of a network."""
    share = len(network.levels) / len(network.nodes)
    numbers = "Numeric" if network._model.shaped else "Gaussian"
    kind = numbers if share == 0 else "Categorical" if share == 1 else "Mixed"
    arrows = sum(len(local.parents) for local in network.locals.values())
    return f"{kind} network: {counted(len(network.nodes), 'node')}, {counted(arrows, 'arrow')}"


def fit_lines(network: Any) -> list[str]:
    """Say how a network was fitted, and how well."""
    if (fit := network.fit) is None:
        return []
    return [
        f"Fitted to {counted(fit.n, 'row')} by {fit.method}",
        f"Log-likelihood {fit.loglik:,.1f}, {counted(fit.parameters, 'parameter')}, "
        f"BIC {fit.bic:,.1f} (lower is better)",
    ]


def notes(network: Any) -> list[str]:
    """List what a reader of a fitted network must know."""
    if (fit := network.fit) is None:
        return []
    if fit.pdag is None or not fit.pdag.undirected_edges:
        return list(fit.notes)
    arrows = [
        f"{a} -> {b}" if a in network.locals[b].parents else f"{b} -> {a}"
        for a, b in fit.pdag.undirected_edges
    ]
    return [f"The graph leaves directions open; the fit takes {listing(arrows, 6)}.", *fit.notes]


def _node_blocks(network: Any, node: Hashable, shapes: Shapes | None) -> list:
    family, values = parameters_of(network, node)
    parents = ", ".join(str(parent) for parent in (*family.by, *family.inputs))
    head = f"\n{node}{' | ' if parents else ''}{parents}: "
    if isinstance(local := network.locals[node], Fixed):
        return [f"{head}held at {format_number(local.value)}"]
    if shapes and isinstance(local, General):
        nature, *lines = shapes.words(shapes.model.index(node))
        return [head + nature, *lines, _filled(_averages(shapes, node, 0.95)) if parents else None]
    if family.is_table:
        return [head + "probability table", _filled(table(network, node).drop(columns="se"))]
    terms = family.terms()
    found = pd.DataFrame(_inference(network, family, values, 0.95), _objects(terms), COLUMNS)
    logged = [parent for parent in family.inputs if parent in network.log]
    scale = f"; slopes are per unit of the logarithm of {listing(logged)}" if logged else ""
    if family.levels:
        which = repr(family.levels[1]) if len(family.levels) == 2 else "each level"
        kind = f"log odds of {which} against {family.levels[0]!r}"
        return [head + kind + scale, _filled(found)]
    kind, k = "log-normal" if family.logged else "normal", len(family.inputs)
    rows = network.fit.nodes[node].counts if network.fit else np.nan
    if not family.by:
        sd = values[0, k + 1]
        varying = family.forms or np.isnan(sd)
        spread = "sd varies with the parents" if varying else f"sd {format_number(sd)}"
        return [f"{head}{kind}, {spread}{scale}", _filled(found[[t is not None for t in terms]])]
    # The first line of each case gives its sd and rows. The notes list the cases without rows.
    width = values.shape[1]
    names = _objects(replace(family, by=(), by_levels=()).terms())
    cases = [family.case_name(case) for case in range(len(values))]
    found.index = pd.MultiIndex.from_product([cases, names])
    found["sd"] = found["rows"] = np.nan
    found.iloc[::width, -2] = np.nan if family.forms else values[:, k + 1]
    found.iloc[::width, -1] = rows
    shown = np.array([term is not None for term in terms]).reshape(values.shape)
    shown[:, : k + 2] &= np.reshape(rows != 0, (-1, 1))
    shown[:, k + 2 :] = False
    exponents = found.iloc[len(found) - len(family.forms) :].droplevel(0)
    head += f"{kind}, {'a regression' if k else 'a mean'} for each combination{scale}"
    return [head, _filled(found[shown.ravel()]), _filled(exponents) if family.forms else None]


def _filled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.dropna(axis=1, how="all")
