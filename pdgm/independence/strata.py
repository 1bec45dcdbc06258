"""Where a dependence between numbers lives: the textbook test within each stratum."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdgm.independence.contingency import strata_index
from pdgm.independence.outcome import Hypothesis
from pdgm.independence.regression import Comparison, outcome_of
from pdgm.reading.schema import Variable
from pdgm.sources.cells import Cells, Request
from pdgm.sources.features import textbook_terms, width
from pdgm.sources.source import Source
from pdgm.stats.association import classical
from pdgm.stats.moments import Moments
from pdgm.stats.regression import regress

Feature = tuple[int, int]  # a column, and the level that it indicates, or -1 for its numbers
MAX_WORK = 2_000_000  # entries of the cells' scatter matrices


def by_stratum(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int]
) -> Callable[[], pd.DataFrame] | None:
    """Gather what the table of strata needs, if anything categorical is given, within a limit."""
    given = [j for j in hypothesis.given if j in nominal]
    if not given:
        return None
    parts = [[j for j in hypothesis.given if j not in nominal], hypothesis.x, hypothesis.y]
    others, x, y = (_features(source, part, nominal) for part in parts)
    features = others + x + y
    categorical = tuple(j for j in hypothesis.columns if j in nominal)
    cells = min(math.prod(len(source.variable(j).levels) for j in categorical), source.n)
    if cells * len(features) ** 2 > MAX_WORK:
        return None
    request = Request(categorical, tuple(j for j, level in features if level < 0))
    (summary,) = source.cells([request])
    return partial(_table, summary, request, features, len(others), len(x), source.describe(given))


def _features(source: Source, columns: Sequence[int], nominal: Collection[int]) -> list[Feature]:
    sizes = map(width, textbook_terms(source, columns, nominal))
    return [
        (j, k + 1 if j in nominal else -1) for j, size in zip(columns, sizes) for k in range(size)
    ]


def _table(
    cells: Cells,
    request: Request,
    features: list[Feature],
    k: int,
    p: int,
    given: Sequence[Variable],
) -> pd.DataFrame:
    numbers = np.array([level < 0 for _, level in features])
    mean = np.zeros((len(cells.count), len(features)))
    scatter = np.zeros((*mean.shape, len(features)))
    mean[:, numbers], scatter[:, np.outer(numbers, numbers)] = (
        cells.mean,
        cells.scatter.reshape(len(mean), -1),
    )
    for i, (j, level) in enumerate(features):
        if level >= 0:
            mean[:, i] = cells.keys[:, request.categorical.index(j)] == level
    strata = Cells(cells.shape, cells.keys, cells.count, mean, scatter).margin(range(len(given)))
    rows = []
    for count, centre, spread in zip(strata.count, strata.mean, strata.scatter):
        fit = Comparison.split(regress(Moments(count, count[None], centre[None], spread), k), p)
        row: dict[str, float] = {"n": int(count)}
        if fit.is_defined:
            signed = bool(numbers[k:].all()) and len(features) == k + 2
            test = outcome_of("f", classical(fit.cross, fit.dof), fit, count, signed)
            row |= {"statistic": test.statistic, "dof": test.dof}
            row |= {"pvalue": np.exp(test.log_pvalue), "effect": test.effect}
        rows.append(row)
    columns = ["n", "statistic", "dof", "pvalue", "effect"]
    return pd.DataFrame(rows, strata_index(strata.keys, given), columns)
