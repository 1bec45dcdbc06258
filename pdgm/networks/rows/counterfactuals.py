"""Each row as it would have been: it keeps its noise, and only descendants move (Pearl 2009)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.networks.inference import evidence, truncated
from pdgm.networks.model import Model, gaps_in
from pdgm.networks.nodes.additive import Additive
from pdgm.networks.rows import columns
from pdgm.networks.rows.frames import DRAWING, NodeColumns
from pdgm.networks.rows.luck import Luck, row_keys
from pdgm.networks.rows.unknowns import Unknowns


def what_if(
    df: pd.DataFrame, model: Model, changes: Mapping, partition: bool = False
) -> pd.DataFrame:
    """Set some nodes, and pass the change down each row."""
    table, frame = NodeColumns(df, model), df.copy()
    causes = {model.index(label): change for label, change in changes.items()}
    values = table.with_absent(list(causes))
    luck = Luck(row_keys([values[v] for v in model.order if v in values]))
    before = Unknowns(model, values).completed(luck, *DRAWING, every=True)
    after = dict(before)
    for v in (v for v in model.order if v in values):
        shown, rows = ~gaps_in(values[v]), np.zeros(len(df), bool)
        if v in causes:
            after[v] = _set(table, v, causes[v], before[v])
            rows = shown | (not callable(causes[v]))
        elif any(after[p] is not before[p] for p in model.parents[v]):
            moved = np.any([after[p] != before[p] for p in model.parents[v]], axis=0)
            after[v] = np.where(moved, _follow(model, v, before, after, luck), before[v])
            rows = shown & moved
        if after[v] is not before[v] and v in table.stored:
            own = after[v][rows] if model.sizes[v] else model.column(v, after[v][rows])
            column = df.iloc[:, table.columns[v]]
            whole = v in model.scales and model.scales[v].step == 1 and v not in causes
            frame.isetitem(table.columns[v], columns.filled(column, model, v, rows, own, whole))
    return frame


def _set(table: NodeColumns, v: int, change: Any, drawn: np.ndarray) -> np.ndarray:
    """Give a node's new values. A function sees the column with draws in its gaps."""
    model, label = table.model, table.model.labels[v]
    if not callable(change):
        domain = evidence.domain(model, label)
        if model.sizes[v]:
            return np.full(table.n, domain.code(change))
        number = domain.number(change)
        if model.logged[v] and number <= 0:
            raise PdgmValueError(f"{label!r} is log-normal, so it cannot be {number:g}.")
        return np.full(table.n, np.log(number) if model.logged[v] else float(number))
    if v not in table.stored:
        raise PdgmValueError(
            f"The table has no column {label!r} to change. Give it a value instead."
        )
    gaps = gaps_in(table.values[v])
    own = drawn[gaps] if model.sizes[v] else model.column(v, drawn[gaps])
    column = columns.filled(table.df.iloc[:, table.columns[v]], model, v, gaps, own)
    changed = change(column.set_axis(table.df.index).rename(label))
    if np.ndim(changed) and len(changed) != table.n:
        raise PdgmValueError(f"The change to {label!r} must give one value for each row.")
    found = columns.read(model, v, pd.Series(changed, table.df.index).array)
    if gaps_in(found).any():
        raise PdgmValueError(
            f"The change to {label!r} gave gaps, or labels that are not its levels."
        )
    return found


def _follow(model: Model, v: int, before: dict, after: dict, luck: Luck) -> np.ndarray:
    """Recover a node's noise, and apply it to its new parents."""
    node, label, own = model.nodes[v], model.labels[v], before[v]
    if not model.sizes[v] or isinstance(getattr(node, "local", None), Additive):
        # A value that many rows share leaves a stretch of noise open, so one point of it is drawn.
        low, high = node.noise(before, own)
        z, wide = (low + high) / 2, high - low > 1e-4
        z[wide] = truncated.quantile(low[wide], high[wide], luck((label, "noise"))[wide, 0])
        return node.quantile(after, z).astype(own.dtype)
    # Each level waits an exponential time at the rate of its probability, and the first one wins
    # (Oberst and Sontag 2019).
    waits = np.array([-np.log(luck((label, str(level)))[:, 0]) for level in model.levels[v]])
    rows, chances = np.arange(len(own)), np.exp(node.log_probabilities(before))
    first = waits[own, rows].copy()
    waits[own, rows] = 0
    clocks = np.log(waits + first * chances + 1e-300)
    return (clocks - node.log_probabilities(after)).argmin(axis=0).astype(own.dtype)
