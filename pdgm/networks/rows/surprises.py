"""How odd each cell is, given the rest of its row, in standard deviations.

It is √(2 g), where g is the log density that the row would gain if the cell alone were put right.
That is |z| in a Gaussian network, and is largest for the cell whose error explains the others.
"""

import numpy as np
import pandas as pd

from pdgm.networks.model import Model, gaps_in, labelled, log
from pdgm.networks.nodes.additive import STRAY
from pdgm.networks.rows.conditional import Weighted
from pdgm.networks.rows.frames import EFFORT, POINTS, NodeColumns
from pdgm.networks.rows.unknowns import Unknowns, batches


def surprises(df: pd.DataFrame, model: Model, partition: bool = False) -> pd.DataFrame:
    """Score every cell of the nodes' columns. A gap has no score."""
    table = NodeColumns(df, model)
    values, nodes = table.with_absent(None), [v for v in model.listed if v in table.columns]
    found = np.full((len(nodes), len(df)), np.nan)
    for gains, v in zip(found, nodes):
        own, held = values[v], ~gaps_in(values[v])
        if v in model.fixed:
            gains[held] = np.where(np.isclose(own[held], model.constants[v]), 0, np.inf)
            continue
        hidden = np.full_like(own, -1 if model.sizes[v] else np.nan)
        unknowns = Unknowns(model, values | {v: hidden})
        alone = unknowns.alone(v)
        for rows in batches(np.flatnonzero(alone & held), POINTS):
            gains[rows] = unknowns.conditional(v, rows).gain(own[rows], POINTS)
        if len(rest := np.flatnonzero(~alone & held)):
            unknowns = Unknowns(model, {u: x[rest] for u, x in unknowns.values.items()})
            for _, rows, drawn, _ in unknowns.posteriors([v], POINTS, *EFFORT[False]):
                gains[rest[rows]] = _rough_gain(model, v, own[rest[rows]], drawn)
        if scale := model.scales.get(v):
            gains -= STRAY * ((own < scale.values[0]) | (own > scale.values[-1]))
        if v in table.unseen:
            gains[table.unseen[v]] = -STRAY
    scores = np.sqrt(2 * found.clip(0)).T
    return pd.DataFrame(scores, df.index, labelled(model.labels[v] for v in nodes))


def _rough_gain(model: Model, v: int, own: np.ndarray, drawn: Weighted) -> np.ndarray:
    """Beside other gaps, compare a cell with its draws: as a bell, if it is a number."""
    if model.sizes[v]:
        shares = ((drawn.points == np.arange(model.sizes[v])[:, None, None]) * drawn.weights).sum(2)
        shares += 0.1 / drawn.points.shape[1]
        return log(shares.max(axis=0)) - log(shares[own, np.arange(len(own))])
    points, low, high = drawn.points, own, own
    if scale := model.scales.get(v):
        inner = scale.scores[[min(1, len(scale.scores) - 2), -2 if len(scale.scores) > 2 else -1]]
        points = np.clip(scale.stretch(points)[:2], *inner).mean(axis=0)
        low, high, _ = scale.stretch(own)
    mean = np.vecdot(points, drawn.weights)
    variance = np.vecdot((points - mean[:, None]) ** 2, drawn.weights)
    return (mean.clip(low, high) - mean) ** 2 / (2 * np.maximum(variance, 1e-12 * (1 + mean**2)))
