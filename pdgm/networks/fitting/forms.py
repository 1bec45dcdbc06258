"""Choose each node's form on rows in memory, and give it as a local distribution."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from pdgm.networks.fitting import tables
from pdgm.networks.fitting.columns import Column
from pdgm.networks.fitting.estimator import TableEstimator
from pdgm.networks.fitting.nominal import NominalFit
from pdgm.networks.fitting.ordered import MAX_CASES, OrderedFit
from pdgm.networks.fitting.shapes import Values
from pdgm.networks.local import Local
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit

# The p-values at which a curve is taken: under given arrows, and where only prediction counts.
ALPHA = {False: 0.005, True: 0.05}
FEWEST = 10  # values of a number, below which no shape can be told from a bell
HEAPED = 0.01  # of the rows on one value, past which a bell is plainly not the column's shape
# Standard deviations that a bell keeps from a bound. Unrounded numbers that come closer without
# crossing it may do so by chance; recorded ones are amounts.
CLEARANCE = {True: 5.0, False: 3.0}


@dataclass(frozen=True)
class Wishes:
    """What the caller asked of the nodes."""

    priors: Mapping[Hashable, float]  # each table's count for a cell, unless it is shrunk
    plain: Collection[Hashable]  # tables whose prior the caller set
    log: Collection[Hashable]
    variance: Collection[Hashable]
    predictive: bool
    weighted: bool = False  # what the rows count for is their weight, and no number of cases


class Fitted(NamedTuple):
    local: Local
    record: NodeFit
    loglik: float
    parameters: float
    notes: Sequence[str] = ()


class TableFit:
    """A table's counts, behind the same calls as the other fits."""

    def __init__(self, family: Family, numbers: Sequence[int]) -> None:
        self.family, self.numbers = family, numbers

    def look_at(self, values: Values, mass: np.ndarray) -> None:
        self.improve(self.gather(values, mass))

    def gather(self, values: Values, mass: np.ndarray) -> np.ndarray:
        shape = (*self.family.shape, len(self.family.levels))
        cells = np.ravel_multi_index([values[j] for j in self.numbers], shape)
        return np.bincount(cells, mass, np.prod(shape)).reshape(-1, shape[-1])

    def improve(self, sums: np.ndarray) -> None:
        self.counts = sums

    def refit(self, rounds: int) -> None:
        """The counts are all there is."""

    def forget(self) -> None:
        """It holds no rows."""


NodeFitter = TableFit | NominalFit | OrderedFit


def choose(
    family: Family, columns: Sequence[Column], values: Values, bell: bool, wishes: Wishes
) -> NodeFitter:
    """Fit a node, the last of the `columns`. It may be a `bell`, as far as its margin shows."""
    *parents, column = columns
    fit: Any
    if family.is_table:
        fit = TableFit(family, [column.number for column in columns])
        fit.look_at(values, column.mass)
        return fit
    alpha, features = ALPHA[wishes.predictive], sum(min(len(p.levels), 12) or 1 for p in parents)
    shrunk = wishes.predictive or column.mass.sum() < features + 2
    if column.levels and not (column.ordered and len(column.levels) > 2):
        fit = NominalFit(column, parents, shrunk)
        fit.look_at(values, column.mass)
        fit.choose(alpha)
        return fit
    varying = family.node in wishes.variance
    if (
        asked := varying
        or family.node in wishes.log
        or (len(column.seen) < FEWEST and not column.levels)
    ) or bell:
        fit = OrderedFit(column, parents, shrunk, rigid=True)
        fit.look_at(values, column.mass)
        if fit.choose(alpha, varying) or asked:
            return fit
    fit = OrderedFit(column, parents, shrunk)
    fit.look_at(values, column.mass)
    fit.choose(alpha)
    return fit


def may_be_bell(column: Column) -> bool:
    """Say whether a normal distribution would give only values that this column could hold."""
    if column.levels:
        return False
    margin, (mean, sd) = column.margin, column.moments
    clearance = min(abs(mean - bound / margin.per_unit) for bound in margin.bounds) / sd
    return margin.step < 1 and margin.largest <= HEAPED and clearance >= CLEARANCE[margin.step > 0]


def is_textbook(fit: NodeFitter, family: Family, wishes: Wishes) -> bool:
    """Say whether `form="textbook"` would give the node the same form."""
    if isinstance(fit, TableFit) or family.node in wishes.variance:
        return True
    if isinstance(fit, OrderedFit):
        return fit.rigid and not family.by and not (fit.shrunk and family.inputs)
    return not fit.shrunk and all(b.role == "line" and b.straight for b in fit.odds.blocks)


def table(family: Family, counts: np.ndarray, wishes: Wishes, share: float = 1.0) -> Fitted | None:
    """Give a shrunk table, if that is called for. `share` of its rows hold its whole family."""
    if family.node in wishes.plain or not (
        found := tables.shrink(family, counts, wishes.predictive)
    ):
        return None
    loglik = float(counts[counts > 0] @ np.log(found.values[counts > 0]))
    return Fitted(
        family.local(found.values), _widened(found.record, share), loglik, found.parameters
    )


def draft(fit: NodeFitter, family: Family) -> Local:
    """Give a node quickly, to fill gaps with. A table leans on its margin."""
    if not isinstance(fit, TableFit):
        return fit.local()
    margin = fit.counts.sum(axis=0) + 0.5
    counts = fit.counts + len(margin) * margin / margin.sum()
    return family.local(counts / counts.sum(axis=1, keepdims=True))


def finish(fit: NodeFitter, family: Family, wishes: Wishes, n: float, share: float) -> Fitted:
    """Give a node's distribution and its record, from n rows of which `share` hold its family."""
    if isinstance(fit, TableFit):
        plain = TableEstimator(family, fit.counts, wishes.priors[family.node])
        record = _widened(plain.record, share)
        return Fitted(
            family.local(plain.values), record, plain.loglik, plain.parameters, plain.notes()
        )
    root = block_diag(*(part.ridge.root for part in fit.parts)) / np.sqrt(share)
    parameters = sum(part.ridge.dof for part in fit.parts)
    dof = np.array([max(n * share - fit.parts[0].ridge.dof, 1)])
    if isinstance(fit, NominalFit):
        local: Local = fit.local()
    elif (
        fit.rigid
        and family.cases <= MAX_CASES
        and not (family.inputs and family.node in wishes.variance)
    ):
        return _as_regressions(fit, family, root, dof, n)._replace(parameters=parameters)
    else:
        local = fit.local(family.logged)
        parameters += 0 if fit.fixed else len(fit.column.margin.cuts) - 2
    root = root[None, :, : 0 if wishes.predictive else None]  # after such a search it says little
    record = NodeFit(np.array([n]), dof, np.empty((*root.shape[:2], 0)), root)
    return Fitted(local, record, fit.loglik, parameters)


def _widened(record: NodeFit, share: float) -> NodeFit:
    return NodeFit(record.counts, record.size * share, None, record.shared / np.sqrt(share))


def _as_regressions(
    fit: OrderedFit, family: Family, root: np.ndarray, dof: np.ndarray, n: float
) -> Fitted:
    """Write a straight node as a line for each combination, so that its answers are exact."""
    q, (mean, sd), inputs = family.cases, fit.column.moments, fit.parents[len(family.by) :]
    codes = np.unravel_index(np.arange(q), family.shape) if family.by else ()
    at: dict[int, Any] = {parent.number: own for parent, own in zip(fit.parents, codes)}
    at |= {parent.number: np.full(q, parent.moments[0]) for parent in inputs}
    x, z = (part.design(at, q) for part in fit.parts)
    slopes = [
        (fit.location.design(at | {p.number: at[p.number] + p.moments[1] / 2}, q) - x)
        * 2
        / p.moments[1]
        for p in inputs
    ]
    intercept = x - sum(slope * p.moments[0] for slope, p in zip(slopes, inputs))
    lines = sd * np.array([intercept, *slopes]).transpose(2, 0, 1)  # (q, 1 + inputs, features)
    sds = sd * np.exp(fit.spread.coefficients[0] @ z)
    values = np.column_stack([lines @ fit.location.coefficients[0], sds])
    values[:, 0] += mean
    shared = np.concatenate(
        [lines @ root[: len(x)], ((z * sds).T @ root[len(x) :])[:, None]], axis=1
    )
    rows = fit.cases * n / fit.cases.sum()
    record = NodeFit(rows, dof.repeat(q), np.empty((*values.shape, 0)), shared)
    return Fitted(family.local(values), record, fit.loglik, 0)
