"""Decide whether a whole-table method may put an ordinal column on a line."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

LOST = 0.35  # the share of its association with the other columns that a score may lose


def settle_ordinal(source: Source, columns: Sequence[int]) -> list[int]:
    """Give the ordinal columns to use as scores; the others are used as categories.

    In a table of mostly categories and no measurements, none is a score. Elsewhere a column is
    one, unless its levels clearly explain more of the other columns than a line does.
    """
    return settle_ordinals(source, [columns])[0]


def settle_ordinals(source: Source, sets: Sequence[Sequence[int]]) -> list[list[int]]:
    """Settle each set of columns by itself, in the passes that one takes."""
    settled, undecided = [], {}
    for i, columns in enumerate(sets):
        kinds = [variable.kind for variable in source.describe(columns)]
        ordinal = [j for j, kind in zip(columns, kinds) if kind is Kind.ORDINAL]
        settled.append([j for j in ordinal if source.variable(j).declared])
        if ordinal and (Kind.NUMERIC in kinds or 2 * len(ordinal) >= len(columns)):
            undecided[i] = ordinal
    if undecided:
        ordinal = sorted({j for some in undecided.values() for j in some})
        owners, sums = indicator_sums(
            source, ordinal, sorted({j for i in undecided for j in sets[i]})
        )
    for i, ordinal in undecided.items():
        own = np.isin(owners, sets[i])
        settled[i] = [
            j
            for j in ordinal
            if j in settled[i] or _follows_line(source, j, owners[own], sums[j][:, own])
        ]
    return settled


def indicator_sums(
    source: Source, ordinal: Sequence[int], columns: Sequence[int]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Sum 1, u and u² within each level of the ordinal columns, for each feature u.

    The features are the other columns' numbers, and indicators of their first levels.
    """
    features = []
    for j, variable in zip(columns, source.describe(columns)):
        nominal = variable.kind is Kind.CATEGORICAL
        features += (
            [(j, k) for k in range(1, min(len(variable.levels), 6))] if nominal else [(j, -1)]
        )
    numbers = [j for j, level in features if level < 0]
    singles = source.cells([((), (j,)) for j in numbers])  # type: ignore[misc]
    centre = {j: cells.mean.sum() for j, cells in zip(numbers, singles)}
    sums = source.sum(partial(_level_sums, ordinal, features, centre), columns)
    return np.array([j for j, _ in features]), sums


def _level_sums(
    ordinal: Sequence[int], features: list[tuple[int, int]], centre: dict[int, float], chunk: Chunk
) -> dict[int, np.ndarray]:
    powers = np.empty((3, len(features), len(chunk)))
    for k, (j, level) in enumerate(features):
        powers[0, k] = present = ~chunk.gaps(j)
        values = chunk.values(j) - centre[j] if level < 0 else chunk.codes(j) == level
        powers[1, k] = np.where(present, values, 0)
    np.square(powers[1], out=powers[2])
    weights = 1.0 if chunk.weights is None else chunk.weights[:, None]
    return {
        j: powers
        @ ((chunk.codes(j)[:, None] == np.arange(len(chunk.variables[j].levels))) * weights)
        for j in ordinal
    }


def _follows_line(source: Source, j: int, owners: np.ndarray, sums: np.ndarray) -> bool:
    """Compare eta², the variance that the levels explain, with r², which a line explains."""
    from scipy.special import chdtrc

    count, first, second = sums[:, owners != j]  # each (features, levels)
    n = np.maximum(count.sum(axis=1, keepdims=True), 1)
    mean = first.sum(axis=1, keepdims=True) / n
    total = second.sum(axis=1) - (n * mean**2)[:, 0]
    scores = np.array(source.variable(j).scores)
    scores = scores - (count @ scores)[:, None] / n
    apart = first - count * mean
    between = (apart**2 / np.maximum(count, 1)).sum(axis=1)
    line = (apart * scores).sum(axis=1) ** 2 / np.maximum((count * scores**2).sum(axis=1), 1e-300)
    scale = n[:, 0] / np.where(total > 1e-12 * second.sum(axis=1), total, np.inf)
    bend, dof = scale * (between - line), np.maximum((count > 0).sum(axis=1) - 2, 1)
    clear = chdtrc(dof, np.maximum(bend, 0)) < 0.001 / max(len(bend), 1)
    return bool((bend - dof)[clear].sum() <= LOST * (scale * between).sum())
