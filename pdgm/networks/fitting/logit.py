"""The multinomial logit by Newton's method, with a weak prior only where the data need one."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.networks.fitting.estimator import Estimator
from pdgm.networks.fitting.reader import Rows
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit
from pdgm.sources.cells import Cells
from pdgm.sources.chunk import add
from pdgm.stats.logit import Derivatives, derivatives

MAX_COEFFICIENTS = 2_000
PRIOR_SD = 2.5  # of the log odds, per sd of a numeric parent or per level of a categorical one
LOOSE = 10.0  # the intercept's prior sd; a coefficient whose se passes it, and itself, is adrift
BLOCK = 2**16  # values of the design that are handled at a time


class Newton:
    """Maximises a logit's likelihood on standardised terms, the first of which is the intercept.

    Where the levels are separated or terms repeat each other there is no maximum. The search then
    starts again under independent normal priors, and `held` is set.
    """

    def __init__(self, counts: np.ndarray, terms: int) -> None:
        self.start = np.zeros((len(counts) - 1, terms))
        self.start[:, 0] = np.log((counts[1:] + 0.5) / (counts[0] + 0.5))
        self.point = self.best = self.start
        self.height: Any = -np.inf
        self.precision = np.zeros(self.start.size)
        self.held = self.settled = False
        self.loglik = -np.inf

    def solve(self, at: Derivatives) -> np.ndarray:
        """Give the full Newton step from `point`, and keep a root of the covariance."""
        _, gradient, information = at
        values, vectors = np.linalg.eigh(information + np.diag(self.precision))
        self.root = vectors / np.sqrt(np.maximum(values, 1e-8))
        gradient = gradient - self.precision * self.point.ravel()
        self.distance = float(np.linalg.norm(scores := self.root.T @ gradient))  # in se
        return (self.root @ scores).reshape(self.point.shape)

    def step(self, at: Derivatives) -> None:
        """Move on from the derivatives at `point`; after a step that went too far, halve it."""
        height = at[0] - self.precision @ self.point.ravel() ** 2 / 2
        if height < self.height - 1e-10 * abs(self.height):
            self.point = (self.point + self.best) / 2
            return
        self.best, self.height, self.loglik = self.point, height, at[0]
        self.point = self.point + self.solve(at)
        self.settled = bool(self.distance < 1e-5)
        se = np.linalg.norm(self.root, axis=1)
        if not self.held and (se > np.abs(self.best.ravel()).clip(LOOSE, LOOSE**3)).any():
            sd = np.where(np.arange(self.start.shape[1]) == 0, LOOSE, PRIOR_SD)
            self.precision = np.tile(sd**-2, len(self.start))
            self.point, self.height, self.held, self.settled = self.start, -np.inf, True, False


class LogitEstimator(Estimator):
    """Log odds that add up over the numeric and the categorical parents."""

    def __init__(self, family: Family, cells: Cells) -> None:
        self.family, self.settled, whole = family, False, cells.margin()
        sd = np.sqrt(whole.scatter[0].diagonal() / whole.n)
        flat = [v for v, s, m in zip(family.inputs, sd, whole.mean[0]) if s <= 4e-16 * abs(m)]
        if flat or len(family.levels) < 2:
            raise PdgmValueError(
                f"Column {[*flat, family.node][0]!r} has one value in the rows that fit "
                f"{family.node!r}, so its logit is undefined. Take that column out of the DAG."
            )
        self.scale = np.concatenate([[1], sd, np.ones(sum(family.shape) - len(family.by))])
        if (size := len(self.scale) * (len(family.levels) - 1)) > MAX_COEFFICIENTS:
            raise LimitError(
                f"The logit of {family.node!r} needs {size:,} coefficients; the limit is "
                f"{MAX_COEFFICIENTS:,}. Give it fewer parents, or merge levels."
            )
        self.newton = Newton(cells.margin([len(family.by)]).dense(), len(self.scale))
        self.values = (self.newton.point / self.scale).reshape(1, -1)

    def gather(self, rows: Rows, weights: np.ndarray) -> Any:
        family = self.family
        design = [np.ones(len(weights)), *(rows[parent] for parent in family.inputs)]
        for parent, size in zip(family.by, family.shape):
            design += [rows[parent] == level for level in range(1, size)]
        scaled = np.array(design) / self.scale[:, None]
        point, codes, step = self._point(), rows[family.node], max(BLOCK // self.values.size, 512)
        parts = (slice(start, start + step) for start in range(0, len(codes) + 1, step))
        each = (derivatives(point, scaled[:, part], codes[part], weights[part]) for part in parts)
        return weights.sum(), *reduce(add, each)

    def improve(self, sums: Any) -> None:
        self.newton.step(sums[1:])
        self.settled, self.loglik = self.newton.settled, self.newton.loglik
        self._take(self.newton.point, sums[0])

    def expected(self, family: Any) -> Any:
        return self.gather(*family)

    def maximise(self, sums: Any) -> None:
        self.newton.point = self._point()
        step = self.newton.solve(sums[1:])
        reach = 1 + np.abs(self.newton.point).max() / 2  # no line search can halve it here
        self._take(self.newton.point + step / max(1, np.abs(step).max() / reach), sums[0])

    def _point(self) -> np.ndarray:
        return self.values.reshape(-1, len(self.scale)) * self.scale

    def _take(self, point: np.ndarray, rows: float) -> None:
        self.values = (point / self.scale).reshape(1, -1)
        root = self.newton.root / np.tile(self.scale, len(point))[:, None]
        count = np.array([rows])
        self.record = NodeFit(count, count, root[None], np.empty((*self.values.shape, 0)))

    def finish(self, record: NodeFit, centre: Mapping[Hashable, float]) -> tuple[Any, NodeFit]:
        block = np.eye(len(self.scale))
        block[0, 1 : len(self.family.inputs) + 1] = [-centre[v] for v in self.family.inputs]
        change = np.kron(np.eye(len(self.family.levels) - 1), block)
        own = None if record.own is None else change @ record.own
        return self.values @ change.T, replace(record, own=own, shared=change @ record.shared)

    def notes(self) -> list[str]:
        note = (
            f"The parents of {self.family.node!r} separate its levels or repeat each other, so a "
            "weak prior keeps its logit finite. Its p-values and intervals are only a rough guide."
        )
        return [note] if self.newton.held else []
