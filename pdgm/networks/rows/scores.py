"""How well a network predicts each column of some rows from the others."""

import numpy as np
import pandas as pd

from pdgm.networks.model import Model, gaps_in, labelled
from pdgm.networks.rows.frames import NodeColumns
from pdgm.sources.frame import FrameSource

COLUMNS = ["rows", "r2", "rmse", "covered", "accuracy", "auc", "log_loss"]
LEVEL = 0.9


def score(df: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Give a row for each node that has a column."""
    source, table = FrameSource(df), NodeColumns(df, model)
    source.indices([model.labels[v] for v in table.columns])  # no node is a count
    counts = np.ones(len(df)) if source.weights is None else source.weights
    found = {}
    for v in (v for v in model.listed if v in table.columns):
        truth = table.values[v]
        held = ~gaps_in(truth) & (counts > 0)
        found[v] = {"rows": round(counts[held].sum())}
        if held.any():
            answer = table.take(held, hidden=v).summaries([v], LEVEL)[v]
            measure = _labels if model.sizes[v] else _numbers
            own = truth[held] if model.sizes[v] else model.column(v, truth[held])
            found[v] |= measure(own, answer, counts[held] / counts[held].sum())
    frame = pd.DataFrame(list(found.values()), labelled((model.labels[v] for v in found), "node"))
    return frame[[name for name in COLUMNS if name in frame]]


def _numbers(truth: np.ndarray, answer: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    mean, _, low, high = answer
    squares, total = shares @ (truth - mean) ** 2, shares @ (truth - shares @ truth) ** 2
    r2 = 1 - squares / total if np.ptp(truth) else np.nan
    return {"r2": r2, "rmse": squares**0.5, "covered": shares @ ((low <= truth) & (truth <= high))}


def _labels(truth: np.ndarray, chances: np.ndarray, shares: np.ndarray) -> dict[str, float]:
    own = np.maximum(chances[truth, np.arange(len(truth))], 1e-300)
    found = {
        "accuracy": shares @ (chances.argmax(axis=0) == truth),
        "log_loss": -shares @ np.log(own),
    }
    if len(chances) == 2 and np.ptp(truth):
        rank = np.unique(chances[1], return_inverse=True)[1]
        no, yes = (np.bincount(rank, shares * (truth == level)) for level in (0, 1))
        found["auc"] = yes @ (no.cumsum() - no / 2) / (yes.sum() * no.sum())
    return found
