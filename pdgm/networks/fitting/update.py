"""Learn from more rows, in a network of tables and lines, from what its fit has kept."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.text import counted
from pdgm.errors import PdgmValueError, listing
from pdgm.networks.fitting import tables
from pdgm.networks.fitting.reader import complete
from pdgm.networks.inference import sampling
from pdgm.networks.local import Fixed
from pdgm.networks.model import Lookup, Regression, gaps_in
from pdgm.networks.parameters import Family, parameters_of
from pdgm.networks.record import Fit, NodeFit
from pdgm.networks.rows.expectation import products
from pdgm.networks.rows.frames import NodeColumns
from pdgm.sources.frame import FrameSource
from pdgm.stats.regression import whitener

DRAWN = 2**16  # rows that show where a network built by hand expects its numeric parents


def update(network: Any, df: Any, rows: float | None) -> Any:
    """Give the network after more rows. One that was built by hand counts as `rows` of them."""
    _check(network, rows)
    found = {v: parameters_of(network, v) for v in network.nodes}
    old = network.fit.nodes if network.fit else _imagined(network, found, float(rows or 0))
    parts = [df] if isinstance(df, pd.DataFrame) else (part.compute() for part in df.partitions)
    n, lacking, logs, sums = 0.0, 0.0, 0.0, dict[Hashable, Any].fromkeys(found, 0.0)
    for part in parts:
        values, counts = _read(network, part)
        gaps = np.array([gaps_in(x) for x in values.values()])
        n, lacking = n + counts @ ~gaps.all(axis=0), lacking + counts @ gaps.any(axis=0)
        logs += sum(np.nansum(counts * values[v]) for v in network.log)
        for node, (family, at) in found.items():
            sums[node] = sums[node] + _sums(family, at, *complete(values, counts, family.members))
    fit = network.fit or Fit("", 0, 0.0, 0, {})
    locals_, records, loglik = {}, {}, fit.loglik - logs
    for node, (family, at) in found.items():
        uncorrected = bool(fit.pdag and fit.pdag.neighbors(node))
        plain = not network.fit or node not in fit.shrinkable
        learn = (
            partial(_table, plain=plain)
            if family.is_table
            else partial(_lines, uncorrected=uncorrected)
        )
        at, records[node], gained = learn(family, at, old[node], sums[node])
        locals_[node], loglik = family.local(at), loglik + gained
    notes = [note for note in fit.notes if not note.startswith("Updated")]
    notes.append(
        f"Updated with {counted(n, 'row')}."
        if network.fit
        else f"Built by hand, and counted as {rows:g} rows."
    )
    notes += [
        f"Updated from the rows that hold each node's family: {lacking:,.0f} have gaps."
    ] * bool(lacking)
    size = fit.parameters or sum(at.size - len(at) * f.is_table for f, at in found.values())
    method, total = fit.method or "updating a network built by hand", max(round(fit.n + n), 1)
    fit = replace(
        fit,
        method=method,
        n=total,
        loglik=float(loglik),
        parameters=size,
        nodes=records,
        notes=tuple(notes),
    )
    kept = {"dates": network.dates, "scores": network.scores, "variables": network.variables}
    return type(network)(locals_, fit=fit, **kept)


def _check(network: Any, rows: Any) -> None:
    model, fit = network._model, network.fit
    if fit and rows is not None:
        raise PdgmValueError(
            f"rows= is for a network built by hand. This one has {fit.n:,} real rows."
        )
    if not fit and not (isinstance(rows, Real) and 0 < float(rows) < math.inf):
        raise PdgmValueError("Say how many rows this network is worth, as in update(df, rows=100).")

    def learns(label: Hashable) -> bool:
        node, record = model.nodes[model.index(label)], fit and fit.nodes[label]
        if isinstance(node, Lookup):
            return not model.predictive
        if (
            not isinstance(node, Regression)
            or node.spreads
            or isinstance(network.locals[label], Fixed)
        ):
            return False
        if not record:
            return True
        common = record.own is not None and not record.own.size and not np.ptp(node.sd)
        return (
            not model.predictive
            and not record.tied
            and record.guessed is None
            and (common or not record.shared.size)
        )

    if others := [label for label in network.nodes if not learns(label)]:
        raise PdgmValueError(
            f"update() serves tables and lines, and what {listing(others)} learned cannot be added "
            "to. Fit again, on all the rows: pd.concat([old, new]).gm.fit_bn(...)."
        )


def _read(network: Any, df: pd.DataFrame) -> tuple[dict, np.ndarray]:
    source, model = FrameSource(df), network._model
    source.indices(list(network.nodes))  # each has a column, and none is a count
    if (table := NodeColumns(df, model)).unseen:
        raise PdgmValueError(
            f"The rows hold new levels of {listing(model.labels[v] for v in table.unseen)}. "
            "Fit again on all the rows, or make those cells gaps."
        )
    values = {model.labels[v]: x for v, x in table.values.items()}
    return values, np.ones(len(df)) if source.weights is None else source.weights


def _sums(family: Family, at: np.ndarray, rows: dict, counts: np.ndarray) -> np.ndarray:
    """Give a table's counts, or each case's products of (1, inputs..., residual)."""
    case = family.case(rows)
    if family.is_table:
        return np.bincount(case * at.shape[1] + rows[family.node], counts, at.size).reshape(
            at.shape
        )
    inputs = [rows[parent] for parent in family.inputs]
    residual = (
        rows[family.node] - at[case, 0] - sum(at[case, k] * x for k, x in enumerate(inputs, 1))
    )
    return products(case, len(at), [*inputs, residual], counts)


def _imagined(network: Any, found: dict, rows: float) -> dict[Hashable, NodeFit]:
    """Give the record that so many of the network's own rows would leave, on average."""
    model, records = network._model, {}
    drawn = dict(zip(model.labels, sampling.forward(model, DRAWN, np.random.default_rng(0))))
    for node, (family, at) in found.items():
        q, p = at.shape
        shares = (
            network.query(list(family.by)).probabilities.to_numpy() if family.by else np.ones(1)
        )
        size = rows * np.maximum(shares, 1e-9)
        if family.is_table:
            records[node] = NodeFit(np.zeros((q, p)), size, None, np.empty((q, p, 0)))
            continue
        inputs = [drawn[parent] for parent in family.inputs]
        each = products(family.case(drawn), q, inputs, np.ones(DRAWN))
        each = each + each.sum(axis=0) / DRAWN  # so that a case without draws has some
        own = np.zeros((q, p, p))
        for case, moments in enumerate(each):
            root = at[case, -1] * whitener(moments * size[case] / moments[0, 0])
            own[case, :-1, : root.shape[1]] = root
        records[node] = NodeFit(np.zeros(q), size, own, np.empty((q, p, 0)))
    return records


def _table(family: Family, at: np.ndarray, old: NodeFit, new: np.ndarray, plain: bool) -> tuple:
    counts, levels = old.counts + new, at.shape[1]
    size = old.size + new.sum(axis=1)
    values = np.divide(
        at * old.size[:, None] + new, size[:, None], at.copy(), where=size[:, None] > 0
    )
    record = NodeFit(counts, size, None, np.empty((*at.shape, 0)))
    if not plain and (shrunk := tables.shrink(family, counts, False)):
        values, record = shrunk.values, shrunk.record
    elif not plain and old.shared.size:
        size = counts.sum(axis=1) + 1  # it was shrunk, and needs that no longer
        values, record = (counts + 1 / levels) / size[:, None], replace(record, size=size)
    gained = sum(
        sign * (c[c > 0] @ np.log(x[c > 0]))
        for sign, c, x in ((1, counts, values), (-1, old.counts, at))
    )
    return values, record, gained


def _lines(
    family: Family, at: np.ndarray, old: NodeFit, new: np.ndarray, uncorrected: bool
) -> tuple:
    """Update each case's own regression, or the one that all cases share."""
    assert old.own is not None
    shared, values = bool(old.shared.size), at.copy()
    roots, size, gained = np.array(old.shared if shared else old.own), old.size.copy(), 0.0
    for cases in [slice(None)] if shared else [slice(c, c + 1) for c in range(len(at))]:
        (dof, *_), rows, added = size[cases], old.counts[cases].sum(), new[cases, 0, 0].sum()
        squares = at[cases, -1][0] ** 2 * (rows if uncorrected and not shared else dof)
        # The lines are at + root @ u, and in units of the sd the old rows say that u is N(0, I).
        root = roots[cases, :-1] / math.sqrt(squares / dof)
        information = np.einsum("qas,qab,qbt->st", root, new[cases, :-1, :-1], root)
        turn = whitener(np.eye(len(information)) + information)
        pull = turn.T @ np.einsum("qas,qa->s", root, new[cases, :-1, -1])
        values[cases, :-1] += root @ turn @ pull
        total = squares + new[cases, -1, -1].sum() - pull @ pull
        size[cases] += added
        sd = math.sqrt(total / (dof + added))
        values[cases, -1] = math.sqrt(total / (rows + added)) if uncorrected and not shared else sd
        last = np.abs(root).sum(axis=(0, 1)).argmin()  # the column that no line uses is the sd's
        roots[cases] = 0
        roots[cases, :-1] = sd * root @ turn
        roots[cases, -1, last] = sd / math.sqrt(2 * max(rows + added, dof + added))
        before = rows * (math.log(2 * math.pi * squares / rows) + 1) if rows else 0
        mean_square = total / (rows + added if rows else dof + added)
        gained += (before - (rows + added) * (math.log(2 * math.pi * mean_square) + 1)) / 2
    own, common = (old.own, roots) if shared else (roots, old.shared)
    return values, NodeFit(old.counts + new[:, 0, 0], size, own, common), gained
