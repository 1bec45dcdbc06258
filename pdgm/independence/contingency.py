"""Tests of categorical columns: from a source's cells to stratified tables and their outcomes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.tables import table_tests
from pdgm.reading.schema import Variable
from pdgm.sources.cells import Cells, Request, check_size, group
from pdgm.sources.source import Source

BATCH = 2**18  # cells that go through the formulas together
SPARSE = "Some cells are thin, so p is from the law of X² under shuffling, not the chi-square's."


def stratify(cells: Cells, hypothesis: Hypothesis) -> tuple[np.ndarray, np.ndarray]:
    """Lay out cells as (strata, r, c), with the observed strata only; give their keys too."""
    k, split = len(hypothesis.given), len(hypothesis.given) + len(hypothesis.x)
    keys, shape = cells.keys, cells.shape
    if len(cells.count) == math.prod(shape) > 0:
        counts = cells.count.reshape(-1, math.prod(shape[k:split]), math.prod(shape[split:]))
        return counts, keys[:: counts[0].size, :k]
    new = np.ones(len(keys), bool)  # the keys are in order, so each stratum is one run
    new[1:] = (keys[1:, :k] != keys[:-1, :k]).any(axis=1)
    stratum = new.cumsum() - 1
    (x, r), (y, c) = _side(cells, slice(k, split)), _side(cells, slice(split, None))
    strata = max(int(new.sum()), 1)
    check_size(strata * r * c)
    counts = np.zeros((strata, r, c))
    counts[stratum, x, y] = cells.count
    return counts, keys[new, :k]


def _side(cells: Cells, axes: slice) -> tuple[np.ndarray, int]:
    """Give each cell's level of x or y, and the number of levels. A set has its combinations."""
    keys, shape = cells.keys[:, axes], cells.shape[axes]
    if len(shape) == 1:
        return keys[:, 0], max(shape[0], 1)
    level, combinations = group(list(keys.T), shape, len(keys))
    return level, max(len(combinations), 1)


def tables_of(source: Source, hypotheses: Sequence[Hypothesis]) -> list[tuple[np.ndarray, ...]]:
    cells = source.cells([Request(hypothesis.columns) for hypothesis in hypotheses])
    return list(map(stratify, cells, hypotheses))


def contingency_tests(
    source: Source, hypotheses: Sequence[Hypothesis], method: str
) -> list[Outcome]:
    """Run "g2", "chi2" or "auto" on each hypothesis; tables of one shape share a batch."""
    tables = tables_of(source, hypotheses)
    batches, cells = defaultdict(list), 0
    for i, (counts, _) in enumerate(tables):
        cells += counts.size
        batches[counts.shape[1:], cells // BATCH].append(i)
    outcomes: dict[int, Outcome] = {}
    for members in batches.values():
        stack = [tables[i][0] for i in members]
        starts = np.array([0, *map(len, stack[:-1])]).cumsum()
        tests = table_tests(np.concatenate(stack), starts, method)
        for i, *figures, sparse in zip(members, *(column.tolist() for column in tests)):
            name = "chi2-sparse" if sparse else "g2" if method == "auto" else method
            given = source.describe(hypotheses[i].given)
            strata = partial(strata_table, tables[i][0], tables[i][1], given, method)
            outcomes[i] = Outcome(name, *figures, note=SPARSE * sparse, strata=strata)  # type: ignore[misc]
    return [outcomes[i] for i in range(len(tables))]


def strata_index(keys: np.ndarray, given: Sequence[Variable]) -> pd.Index:
    """Label strata by the levels of the given columns."""
    if not given:
        return pd.RangeIndex(len(keys))
    levels = [
        pd.Index(v.levels, name=v.label, tupleize_cols=False)[k] for v, k in zip(given, keys.T)
    ]
    return pd.MultiIndex.from_arrays(levels) if len(given) > 1 else levels[0]


def strata_table(
    counts: np.ndarray, keys: np.ndarray, given: Sequence[Variable], method: str
) -> pd.DataFrame:
    """Test each stratum on its own."""
    tests = table_tests(counts, np.arange(len(counts)), method)
    pvalue = np.where(tests.informative, np.exp(tests.log_pvalue), np.nan)
    table = {"n": tests.n.astype(int), "statistic": tests.statistic, "dof": tests.dof}
    table |= {"pvalue": pvalue, "effect": tests.effect}
    if counts.shape[1:] == (2, 2):
        with np.errstate(divide="ignore", invalid="ignore"):
            table["odds_ratio"] = (
                counts[:, 0, 0] * counts[:, 1, 1] / counts[:, 0, 1] / counts[:, 1, 0]
            )
    return pd.DataFrame({k: v[: len(keys)] for k, v in table.items()}, strata_index(keys, given))
