"""The joint normal of each row's numeric gaps, given the rest of the row.

A row's standardised residuals are linear in its gaps, so filling them is least squares. Rows with
as many gaps are solved as one batch, and rows with the same problem share its factorisation.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pdgm.networks.model import LOG_ROOT_2PI, Model
from pdgm.sources.cells import group


class Batch(NamedTuple):
    """`rows` with m gaps each. Row i has problem `kind[i]`, whose first row is in `example`, whose
    gaps are at `missing` (problems, m), and whose covariance has the `root` (problems, m, m).
    """

    rows: np.ndarray
    kind: np.ndarray
    example: np.ndarray
    missing: np.ndarray
    root: np.ndarray


class Regressions:
    """The numeric `nodes` of a question. Any other numeric parent must be observed throughout."""

    def __init__(self, model: Model, nodes: Sequence[int]) -> None:
        self.model, self.nodes = model, nodes
        self.place = {v: i for i, v in enumerate(nodes)}
        self.by = sorted({parent for v in nodes for parent in model.nodes[v].by})
        self.starts = np.cumsum([0, *(len(model.nodes[v].sd) for v in nodes)])

    @cached_property
    def contrasts(self) -> np.ndarray:
        """The derivative of a node's residual, in each of its cases, with respect to each node."""
        contrasts = np.zeros((self.starts[-1], len(self.nodes)))
        for i, v in enumerate(self.nodes):
            node, own = self.model.nodes[v], contrasts[self.starts[i] : self.starts[i + 1]]
            own[:, i] = 1
            for parent, slope in zip(node.inputs, node.slopes):
                if parent in self.place:
                    own[:, self.place[parent]] = -slope
        return contrasts


class Filling:
    """Rows whose categorical parents are all known, with each numeric gap at its expectation.

    `log_density` is that of each row's observed numbers. An sd that depends on a gap has no closed
    form: `rough` then takes a typical one, which is good enough for a proposal.
    """

    def __init__(self, system: Regressions, values: dict, n: int, rough: bool = False) -> None:
        self.system, self.values = system, dict(values)
        self.batches: list[Batch] = []
        self.x, residual = np.empty((2, len(system.nodes), n))
        self.gaps = np.empty(self.x.shape, bool)
        self.cases: list[Any] = []
        self.sd: list[Any] = []  # for each node, one number or one for each row
        doubt: dict[int, np.ndarray] = {}
        for i, v in enumerate(system.nodes):
            node = system.model.nodes[v]
            self.cases.append(case := node.case(values))
            self.sd.append(node.scale(self.values, case))
            mean, self.x[i] = node.mean(self.values, case), values[v]
            np.copyto(self.x[i], mean, where=np.isnan(values[v], out=self.gaps[i]))
            self.values[v] = self.x[i]
            if rough:
                doubt[v] = self._roughen(i, node, doubt)
            np.divide(self.x[i] - mean, self.sd[i], out=residual[i])
        count = self.gaps.sum(axis=0, dtype=np.int32)
        self.log_density = (count - len(self.x)) * LOG_ROOT_2PI - sum(map(np.log, self.sd))
        if len(lacking := np.flatnonzero(self.gaps.any(axis=1))) == 1 and count.all():
            self._solve_column(int(lacking[0]), residual)
        else:
            for m in np.flatnonzero(np.bincount(count)[1:]) + 1:
                self._solve(np.flatnonzero(count == m), residual)
        self.log_density -= np.einsum("ir,ir->r", residual, residual) / 2

    def _roughen(self, i: int, node: Any, doubt: dict) -> np.ndarray:
        """Average the variance over the parents' `doubt`, and give this node's own."""
        case, unsure = self.cases[i], [p for p in node.inputs if p in doubt]
        if node.spreads:
            ends = ({p: self.values[p] + sign * doubt[p] for p in unsure} for sign in (-1, 1))
            low, high = (node.scale(self.values | end, case) for end in ends)
            self.sd[i] = np.sqrt((low**2 + high**2) / 2)
        passed = sum((b[case] * doubt.get(p, 0)) ** 2 for p, b in zip(node.inputs, node.slopes))
        return self.gaps[i] * np.sqrt(self.sd[i] ** 2 + passed)

    def _solve_column(self, i: int, residual: np.ndarray) -> None:
        """Solve rows that all lack just node i, as in most predictions: no matrix is needed."""
        contrasts, n = self.system.contrasts[:, i], residual.shape[1]
        nodes = zip(self.system.starts, self.cases, self.sd)
        design = [contrasts[start + case] / sd for start, case, sd in nodes]
        variance = 1 / sum(slope**2 for slope in design)
        shift = variance * sum(slope * own for slope, own in zip(design, residual))
        self.x[i] -= shift
        for slope, own in zip(design, residual):
            own -= slope * shift
        self.log_density += np.log(variance) / 2
        rows, root = np.arange(n), np.broadcast_to(np.sqrt(variance), n)[:, None, None]
        self.batches.append(Batch(rows, rows, rows, np.broadcast_to(i, (n, 1)), root))

    def _solve(self, rows: np.ndarray, residual: np.ndarray) -> None:
        """Move the gaps of these rows to where the residuals are least."""
        system, model = self.system, self.system.model
        missing = self.gaps[:, rows].T.nonzero()[1].reshape(len(rows), -1)
        kind = np.arange(len(rows))
        if not any(model.nodes[v].spreads for v in system.nodes):
            codes = [*missing.T, *(self.values[v][rows] for v in system.by)]
            shape = [len(self.x)] * missing.shape[1] + [model.sizes[v] for v in system.by]
            kind = group(codes, shape, len(rows))[0]
        example = np.empty(kind.max() + 1, np.intp)
        example[kind] = np.arange(len(rows))
        own, example = missing[example], rows[example]
        lines = np.repeat(system.starts[None, :-1], len(example), axis=0)
        sds = np.empty(lines.shape)
        for i, (case, sd) in enumerate(zip(self.cases, self.sd)):
            if np.ndim(case):
                lines[:, i] += case[example]
            sds[:, i] = sd[example] if np.ndim(sd) else sd
        design = system.contrasts[lines[:, :, None], own[:, None]] / sds[:, :, None]
        q, r = np.linalg.qr(design)
        root = np.linalg.inv(r)
        each, before = kind if len(example) > 1 else 0, residual.T[rows]
        along = _times(q.mT[each], before)
        residual.T[rows] = before - _times(q[each], along)
        self.x[missing, rows[:, None]] -= _times(root[each], along)
        self.log_density[rows] -= np.log(abs(r.diagonal(axis1=1, axis2=2))).sum(axis=1)[kind]
        self.batches.append(Batch(rows, kind, example, own, root))

    @cached_property
    def variance(self) -> np.ndarray:
        """The variance that remains, as (nodes, rows)."""
        variance = np.zeros(self.x.shape)
        for rows, kind, _, missing, root in self.batches:
            variance[missing[kind], rows[:, None]] = (root**2).sum(axis=2)[kind]
        return variance

    def covariances(self, weight: np.ndarray) -> list[np.ndarray] | None:
        """List the covariances of gaps, summed with weights over the rows that share a problem.

        For each entry the four arrays give one of those rows, the two nodes, and the sum.
        """
        found = []
        for rows, kind, example, missing, root in self.batches:
            nodes = np.take(self.system.nodes, missing)
            cov = root @ root.mT * np.bincount(kind, weight[rows])[:, None, None]
            entries = example[:, None, None], nodes[:, :, None], nodes[:, None, :], cov
            found.append([part.ravel() for part in np.broadcast_arrays(*entries)])
        return [np.concatenate(parts) for parts in zip(*found)] or None

    def root(self, batch: Batch, nodes: Sequence[int]) -> np.ndarray:
        """Give a root of the covariance of some nodes, for each problem of a batch."""
        places = np.array([self.system.place.get(v, -1) for v in nodes])
        return (batch.missing[:, None] == places[:, None]) @ batch.root


def _times(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Multiply each row by its own matrix, or all by one."""
    return rows @ matrix.T if matrix.ndim == 2 else np.einsum("rab,rb->ra", matrix, rows)
