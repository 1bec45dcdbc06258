"""The strength of each arrow of a DAG, with a sign where its ends have a direction."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from pdgm.graphs.orientation import Arc
from pdgm.independence.regression import is_flag
from pdgm.learning.dag.sample import Parents, Sample
from pdgm.learning.dag.scores import FLOOR, Score, entropy, measure
from pdgm.sources.cells import combine
from pdgm.sources.source import Source


def flags(source: Source, categorical: Sequence[int]) -> set[int]:
    """Pick the columns of two levels of which the second is more, as in 0/1 and False/True."""
    pairs = (j for j in categorical if len(source.variable(j).levels) == 2)
    return {j for j in pairs if is_flag(source, j)}


def falling(sample: Sample, parents: Parents, flagged: Collection[int]) -> list[Arc]:
    """List the arrows between a flag and a flag or number that have a negative slope."""
    c, arrows = len(sample.levels), []
    signed = [v >= c or j in flagged for v, j in enumerate(sample.columns)]

    def features(v: int) -> np.ndarray:
        if v >= c:
            return sample.values.T[[v - c]]
        codes = sample.codes[v]
        return np.where(codes < 0, np.nan, codes == np.arange(1, sample.levels[v])[:, None])

    for child, own in enumerate(parents):
        asked = [v for v in own if signed[v] and signed[child] and min(v, child) < c]
        if asked:
            members = [*asked, *(v for v in own if v not in asked), child]
            x = np.vstack([*map(features, members)])
            x = np.insert(x, -1, 1.0, axis=0) * np.sqrt(sample.weights)
            x[:, np.isnan(x).any(axis=0)] = 0
            products = x @ x.T
            slopes = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1])[0]
            arrows += [(v, child) for v, slope in zip(asked, slopes) if slope < 0]
    return arrows


def effects_of(score: Score, parents: Parents, flagged: Collection[int]) -> dict[Arc, float]:
    """Give each arrow's partial correlation given the child's other parents.

    Where an end is categorical it is sqrt(1 - exp(-deviance / n)), which for two numeric nodes
    would be the size of the partial correlation. It counts the slopes and variances that differ
    between cells if the score does, unless the parent is a flag, whose sign is that of a shift.
    """
    sample, c = score.sample, len(score.sample.levels)
    effects: dict[Arc, float] = {}
    alike = defaultdict(list)  # numeric families of one size are inverted together
    for child, own in enumerate(parents):
        categorical, numeric = sample.split([*own, child])
        if own and not c:
            alike[len(numeric)].append((numeric, sample.corr[numeric][:, numeric]))  # type: ignore[index]
        elif own:
            deviance, scatter = _deviances(sample, categorical, numeric)
            separate = child >= c and categorical and score.separates(child, own)
            for v in own:
                of = deviance
                if separate and sample.columns[v] not in flagged:
                    of = functools.partial(deviance, separate=True)
                lost = of(v) + of(child) - of() - of(v, child)
                effects[v, child] = math.sqrt(-math.expm1(-max(lost, 0) / sample.n))
            if child >= c:
                alike[len(numeric)].append((numeric, scatter / sample.n))
    for size, families in alike.items():
        precision = np.linalg.inv([cov for _, cov in families] + FLOOR * np.eye(size))
        scale = np.sqrt(np.abs(precision.diagonal(axis1=1, axis2=2)))
        partial = -precision[:, -1] / scale / scale[:, -1:]
        for ((*own, child), _), row in zip(families, partial.clip(-1, 1).tolist()):
            effects |= {(v, child): r for v, r in zip(own, row)}
    return effects


def _deviances(sample: Sample, categorical: list[int], numeric: list[int]) -> tuple[Any, Any]:
    """Give a family's pooled scatter, after a function that measures it without some nodes."""
    if not numeric:
        shape = sample.levels[categorical].tolist()
        place = combine([sample.codes[v] for v in categorical], shape, len(sample.weights))
        table = np.bincount(place, sample.counts, math.prod(shape)).reshape(shape)

        def of_table(*without: int) -> float:
            margin = table.sum(axis=tuple(map(categorical.index, without)), keepdims=True)
            return entropy(margin[margin > 0])

        return of_table, None
    cells = sample.cells(categorical, numeric)

    def of_cells(*without: int, separate: bool = False) -> float:
        margin = cells.margin([k for k, v in enumerate(categorical) if v not in without])
        kept = [k for k, v in enumerate(numeric) if v not in without]
        found = measure(margin.only(kept))
        return float(found.counts + (found.separate if separate else found.pooled))

    return of_cells, cells.scatter.sum(axis=0)
