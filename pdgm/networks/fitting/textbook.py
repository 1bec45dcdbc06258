"""Fit lines, bells, logits and tables by maximum likelihood, on all rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.display.text import counted
from pdgm.errors import LimitError, PdgmValueError, listing, warn
from pdgm.graphs import PDAG
from pdgm.networks.fitting.em import EM
from pdgm.networks.fitting.estimator import Estimator, TableEstimator
from pdgm.networks.fitting.forms import Fitted, Wishes
from pdgm.networks.fitting.logit import LogitEstimator
from pdgm.networks.fitting.reader import Reader, Rows, complete
from pdgm.networks.fitting.regression import RegressionEstimator
from pdgm.networks.fitting.summaries import summarise
from pdgm.networks.fitting.variance import VarianceEstimator
from pdgm.networks.model import gaps_in
from pdgm.networks.parameters import Family
from pdgm.sources.cells import Cells
from pdgm.sources.source import Source

MAX_REGRESSIONS = 2**16  # combinations of one numeric node's categorical parents
MAX_PASSES = 200  # for a logit or a variance model
RIDGE = (
    "The gaps leave some parameters all but undetermined: other values fit as well, and their "
    "standard errors are large."
)


class Estimates(NamedTuple):
    """Some nodes' fits, from n rows that hold any value, of which `whole` hold all."""

    nodes: dict[Hashable, Fitted]
    n: float
    whole: float
    loglik: float
    allowed_for: bool  # whether the standard errors allow for the gaps
    notes: list[str]


def estimate(
    source: Source,
    reader: Reader,
    families: Sequence[Family],
    wishes: Wishes,
    pdag: PDAG | None,
    alone: bool = True,
) -> Estimates:
    """Fit these families. If they are `alone` in their network, EM uses the rows with gaps too."""
    for family in families:
        _check_cases(family)
    summaries, notes = summarise(source, reader, families), list[str]()
    families = _varying(families, summaries, notes) if alone else families
    used = {v for family in families for v in family.members}
    columns = {v: j for v, j in reader.columns.items() if v in used}
    logged = [family.node for family in families if family.logged]
    reader = replace(reader, columns=columns, logged=used.intersection(reader.logged), centre={})
    for family in families:
        cells = summaries[family.node]
        _check_rows(family, cells, source.n, family.node in wishes.variance)
        means = (cells.count @ cells.mean / max(cells.n, 1)).tolist()
        numbers = dict(zip(family.members[len(family.by) :], means))
        reader.centre = (
            numbers | reader.centre | ({family.node: means[-1]} if not family.levels else {})
        )
    estimators = [_estimator(f, summaries[f.node], reader, wishes) for f in families]
    total = partial(reader.sum, source)
    for _ in range(MAX_PASSES):
        if not (moving := [e for e in estimators if not e.settled]):
            break
        for estimator, sums in zip(moving, total(partial(_gather, moving))):
            estimator.improve(sums)
    unsettled = [e.family.node for e in estimators if not e.settled]
    records, joint = {e.family.node: e.record for e in estimators}, {}
    n, whole, loglik = source.n, source.n, sum(e.loglik for e in estimators)
    logs = {v: n * reader.centre[v] for v in logged}
    if tied := [e for e in estimators if alone and summaries[e.family.node].n < source.n]:
        em = EM(total, estimators, tied)
        unsettled = [] if em.run() else [e.family.node for e in tied]
        n, whole, logs = total(partial(_census, {v: reader.centre[v] for v in logs}))
        records |= (joint := em.records(max(n - whole, 1)))
        loglik = em.loglik
        if unsettled and joint and em.on_ridge:
            unsettled = []
            notes.append(RIDGE)
    if unsettled:
        notes.append(f"The fit of {listing(unsettled)} did not converge. Try fewer parents.")
        warn(notes[-1])
    nodes = {}
    for e in estimators:
        node = e.family.node
        values, record = e.finish(records[node], reader.centre)
        if pdag and pdag.neighbors(node) and not e.family.levels:
            sd = len(e.family.inputs) + 1  # uncorrected, it suits either direction
            values[:, sd] = e.values[:, sd]
        nodes[node] = Fitted(e.family.local(values), record, e.loglik, e.parameters, e.notes())
    loglik -= sum(logs.values())  # the density of x is that of ln x, over x
    return Estimates(nodes, n, whole, float(loglik), bool(joint), notes)


def _check_cases(family: Family) -> None:
    if not family.levels and family.cases > MAX_REGRESSIONS:
        raise LimitError(
            f"Node {family.node!r} needs a regression for each of {family.cases:,} combinations of "
            f"{listing(family.by)}; the limit is {MAX_REGRESSIONS:,}. Remove parents, merge "
            "levels, or use fit_bn with form='auto'."
        )


def _gather(estimators: Sequence[Estimator], rows: Rows, weights: np.ndarray) -> list:
    return [e.gather(*complete(rows, weights, e.family.members)) for e in estimators]


def _census(logged: Mapping[Hashable, float], rows: Rows, weights: np.ndarray) -> tuple:
    """Count the rows that hold any value and those that hold all, and sum the logarithms."""
    held = ~np.array([gaps_in(column) for column in rows.values()])
    logs = {node: np.nansum(weights * (rows[node] + centre)) for node, centre in logged.items()}
    return weights @ held.any(axis=0), weights @ held.all(axis=0), logs


def _varying(families: Sequence[Family], summaries: Mapping, notes: list) -> Sequence[Family]:
    """Leave out numeric constants without edges, which is how a learned graph holds them."""
    parents = {v for family in families for v in family.members[:-1]}

    def constant(family: Family) -> bool:
        cells = summaries[family.node]
        alone = not family.levels and len(family.members) == 1 and family.node not in parents
        return alone and cells.n > 1 and cells.scatter.sum() <= 0

    if 0 < len(left := [f.node for f in families if constant(f)]) < len(families):
        notes.append(f"Left out, for having one value and no edge: {listing(left)}.")
        return [family for family in families if family.node not in left]
    return families


def _check_rows(family: Family, cells: Cells, n: float, varying: bool) -> None:
    need = int(not n or not family.by) if family.is_table else len(family.inputs) + 2
    need *= 5 if varying and family.inputs else 1
    if cells.n < need:
        held = f"{cells.n:,.0f} of {counted(n, 'row')} hold {listing(family.members)}"
        raise PdgmValueError(
            f"Fitting {family.node!r} needs at least {counted(need, 'complete row')}, and "
            f"{held if cells.n < n else f'the table has {n:,.0f}'}. Add rows, or remove parents."
        )


def _estimator(family: Family, cells: Cells, reader: Reader, wishes: Wishes) -> Estimator:
    varying = family.node in wishes.variance
    if family.is_table:
        return TableEstimator(family, cells.dense(), wishes.priors[family.node])
    if family.levels:
        return LogitEstimator(family, cells)
    if varying and len(family.members) == 1:
        raise PdgmValueError(
            f"variance= lets the sd of {family.node!r} depend on its parents, and it has none. "
            "Add an arrow into it, or leave it out of variance=."
        )
    kind = VarianceEstimator if varying and family.inputs else RegressionEstimator
    return kind(family, cells, reader.centre)
