"""A least-squares regression for each combination of a numeric node's categorical parents."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pdgm.display.text import counted
from pdgm.errors import PdgmValueError, listing
from pdgm.networks.fitting.estimator import Estimator
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit
from pdgm.sources.cells import Cells

SPARE = 3  # rows beyond its coefficients that a combination needs for a regression of its own
SINGULAR = 1e-13  # a share of variance below which only rounding is left


class Moments(NamedTuple):
    """For each case: its weight, and the mean and centred scatter of (inputs..., node)."""

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of_products(cls, products: np.ndarray) -> "Moments":
        """Centre the sums of products of (1, inputs..., node)."""
        count, sums = products[:, 0, 0], products[:, 0, 1:]
        mean = sums / np.where(count > 0, count, 1)[:, None]
        return cls(count, mean, products[:, 1:, 1:] - sums[:, :, None] * mean[:, None, :])

    def with_totals(self) -> "Moments":
        """Append two cases: all rows around their own cases' means, and around the grand mean."""
        n = self.count.sum()
        mean = self.count @ self.mean / n
        within, apart = self.scatter.sum(axis=0), self.mean - mean
        total = within + (apart.T * self.count) @ apart
        extra = [n, n], [mean, mean], [within, total]
        return Moments(*map(np.concatenate, zip(self, extra)))


class Squares(NamedTuple):
    """Least-squares fits, one for each case."""

    slopes: np.ndarray  # (q, k)
    rss: np.ndarray  # (q,); 0 where the fit is exact
    root: np.ndarray  # (q, k, k); root root' is the inverse of the inputs' scatter
    rank: np.ndarray  # (q,)
    flat: np.ndarray  # (q, k + 1); the columns that hold one value
    weakest: np.ndarray  # (q, k, 1); the combination of standardised inputs that varies least


def least_squares(moments: Moments, centre: Any = 0.0) -> Squares:
    """Solve the normal equations on the correlation scale, so that units do not matter."""
    count, mean, scatter = moments
    squares = scatter.diagonal(axis1=1, axis2=2)
    flat = squares <= count[:, None] * (SINGULAR * mean**2 + (4e-16 * (mean + centre)) ** 2)
    size = np.sqrt(np.where(flat, np.inf, squares))[:, :-1]
    values, vectors = np.linalg.eigh(scatter[:, :-1, :-1] / size[:, :, None] / size[:, None, :])
    kept = values > SINGULAR
    root = vectors / size[:, :, None] / np.sqrt(np.where(kept, values, np.inf))[:, None, :]
    scores = np.vecdot(root.mT, scatter[:, None, :-1, -1])
    rss = squares[:, -1] - np.vecdot(scores, scores)
    rss[flat[:, -1] | (rss <= SINGULAR * squares[:, -1])] = 0
    slopes = np.vecdot(root, scores[:, None])
    return Squares(slopes, rss, root, kept.sum(axis=1), flat, vectors[:, :, :1])


class RegressionEstimator(Estimator):
    """Each case with enough rows has its own regression.

    A thin case keeps its mean, and takes the slopes and sd pooled within all cases. An empty one
    takes the regression that ignores the categorical parents.
    """

    def __init__(self, family: Family, cells: Cells, centre: Mapping[Hashable, float]) -> None:
        self.family, k, q = family, len(family.inputs), family.cases
        self.centre = np.array([centre[v] for v in (*family.inputs, family.node)])
        cases = np.ravel_multi_index(tuple(cells.keys.T), family.shape) if family.by else [0]
        moments = Moments(np.zeros(q), np.zeros((q, k + 1)), np.zeros((q, k + 1, k + 1)))
        for whole, part in zip(moments, (cells.count, cells.mean - self.centre, cells.scatter)):
            whole[cases] = part
        self.seen, self.first, self.frozen = moments.count, moments, np.zeros(q, bool)
        self.lender = np.zeros(1, np.intp)  # the case whose slopes and sd each case takes
        self.through, self.means, self.borrows = self.lender, np.ones(1, np.intp), False
        if q > 1:
            pooled = least_squares(moments.with_totals(), self.centre).rank[q] == k
            pooled &= cells.n - len(cases) - k >= SPARE
            self.lender = np.where(self.seen > 0, q if pooled else q + 1, q + 1)
            self.lender = np.where(self.seen > k + SPARE, np.arange(q), self.lender)
            # The case whose means each line meets, and the number of means behind each sd.
            self.through = np.where(self.lender > q, q + 1, np.arange(q))
            self.means = np.where(self.lender == q, np.count_nonzero(self.seen), 1)
            self.borrows = bool(self.lender.max() >= q)
        self.solve(moments, moments.count)
        # Iterating would shrink an exact case's sd for ever, so such a case keeps this first fit.
        self.frozen = (self.exact | self.aliased) & (self.lender < q)

    def maximise(self, sums: Any) -> None:
        moments = Moments.of_products(sums[1])
        self.solve(moments, moments.count)

    def solve(self, moments: Moments, rows: np.ndarray) -> None:
        """Fit every case. `rows` differs from the moments' counts where they are weighted."""
        q, k, lender = len(rows), len(self.family.inputs), self.lender
        if np.count_nonzero(self.frozen):
            rows = np.where(self.frozen, self.seen, rows)
            pairs = zip(self.first, moments)
            moments = Moments(*(np.where(self.frozen, a.T, b.T).T for a, b in pairs))
        full = moments.with_totals() if q > 1 else moments
        fits = least_squares(full, self.centre)
        self._check(fits)
        used = np.append(rows, [rows.sum()] * 2) if q > 1 else rows
        sd = np.sqrt(fits.rss / np.maximum(used, 1))
        self.exact = fits.rss[lender] == 0
        if np.count_nonzero(self.exact):
            sd = np.where(sd > 0, sd, sd[-1] / np.sqrt(used + 1))
        self.full, self.fits, self.overall_sd = full, fits, sd[-1]
        self.used, self.aliased = used[lender], fits.rank[lender] < k
        self.spent = fits.rank[lender] + self.means
        self.values = np.empty((q, k + 2))
        intercept, slopes = self.values[:, 0], self.values[:, 1:-1]
        slopes[:], self.values[:, -1] = fits.slopes[lender], (sd := sd[lender])
        mean = full.mean[self.through]
        intercept[:] = mean[:, k] - np.vecdot(slopes, mean[:, :k])
        self.record = NodeFit(rows, self.used - self.spent, *self._errors(mean[:, :k], sd))

        rss = fits.rss
        if q > 1:  # a case may lie off the line that it borrows
            line = np.column_stack([-slopes, np.ones(q)])
            rss = np.einsum("qa,qab,qb->q", line, moments.scatter, line).clip(0)
            rss += moments.count * (np.vecdot(line, moments.mean) - intercept) ** 2
        self.loglik = -float(rows @ np.log(2 * np.pi * sd**2) + rss @ sd**-2) / 2

    def _errors(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the independent sources of error, as each case's own and those that it shares.

        They are the mean, each direction of the slopes, and the sd.
        """
        (q, k), lender = mean.shape, self.lender
        root = np.zeros((q, k + 2, k + 2))
        root[:, 0, 0] = self.full.count[self.through] ** -0.5
        root[:, 1:-1, 1:-1] = turns = self.fits.root[lender]
        root[:, :1, 1:-1] = -mean[:, None] @ turns
        root[:, -1, -1] = (2 * self.used) ** -0.5
        root *= sd[:, None, None]
        if not self.borrows:
            return root, np.empty((q, k + 2, 0))
        pooled = (lender == q)[:, None, None] & (np.arange(k + 2) > 0)
        overall = (lender == q + 1)[:, None, None]
        return root * ~(pooled | overall), np.concatenate([root * pooled, root * overall], axis=2)

    def _guessed(self) -> np.ndarray:
        """Where a case's rows do not determine its line, allow the error of a fit to one row."""
        (q, p), k, full = self.values.shape, len(self.family.inputs), self.full
        unit = self.fits.root[-1] * np.sqrt(full.count[-1])  # one sd of the inputs over all rows
        directions = np.linalg.eigh(unit.T @ full.scatter[:q, :k, :k] @ unit)[1]  # flattest first
        overall = self.lender == q + 1
        free = np.where(overall, k, k - self.fits.rank[self.lender])
        root = np.zeros((q, p, k + 1))
        root[:, 0, 0] = overall
        root[:, 1 : k + 1, 1:] = turns = unit @ directions * (np.arange(k) < free[:, None, None])
        root[:, :1, 1:] = -full.mean[self.through, None, :k] @ turns
        return root * self.overall_sd

    def _check(self, fits: Squares) -> None:
        """Refuse a family whose regression on all rows is undefined."""
        node, inputs = self.family.node, self.family.inputs
        for name, flat in zip((*inputs, node), fits.flat[-1]):
            if flat:
                raise PdgmValueError(
                    f"Column {name!r} has one value in the rows that fit {node!r}, so its "
                    "regression is undefined. Take that column out of the DAG."
                )
        if fits.rank[-1] < len(inputs):
            tied = [v for v, weight in zip(inputs, fits.weakest[-1, :, 0]) if abs(weight) > 1e-6]
            raise PdgmValueError(
                f"Among the parents of {node!r}, {listing(tied)} determine each other exactly, "
                "so their effects cannot be told apart. Remove one of these arrows."
            )
        if fits.rss[-1] == 0:
            raise PdgmValueError(
                f"Column {node!r} is an exact linear function of {listing(inputs)}, so it has no "
                "noise to fit. Take it out of the DAG, and compute it from its parents."
            )

    def allows(self, values: np.ndarray) -> bool:
        return bool((values[:, len(self.family.inputs) + 1] > 0).all())

    def finish(self, record: NodeFit, centre: Mapping[Hashable, float]) -> tuple[Any, NodeFit]:
        """Also move from the maximum-likelihood sd to the unbiased variance, as OLS reports it."""
        k, rows = len(self.family.inputs), self.used
        if record is not self.record:  # the number of complete rows that would fix the sd as well
            ideal, true = (r.se(self.values)[:, k + 1] for r in (self.record, record))
            rows = rows * (ideal / true) ** 2
        dof = np.maximum(rows - self.spent, 1)
        inflation = np.sqrt(1 + self.spent / dof)
        uncentre = np.eye(self.values.shape[1])
        uncentre[0, 1 : k + 1] = -self.centre[:k]
        values = self.values @ uncentre.T
        values[:, 0] += self.centre[k]
        values[:, k + 1] *= inflation
        change = inflation[:, None, None] * uncentre
        own = None if record.own is None else change @ record.own
        guessed = change @ self._guessed() if self.borrows or any(self.aliased) else None
        return values, NodeFit(
            record.counts, dof, own, change @ record.shared, record.tied, guessed
        )

    def notes(self) -> list[str]:
        if not (self.borrows or any(self.exact) or any(self.aliased)):
            return []
        q, need = self.family.cases, len(self.family.inputs) + SPARE + 1
        pooled = "slopes and sd" if self.family.inputs else "sd"
        findings = [
            (self.lender == q, f"has under {need} complete rows", f"the pooled {pooled}"),
            (self.lender == q + 1, "has no or too few complete rows", "the fit to all rows"),
            (self.exact, "is fitted exactly", "its overall sd over sqrt(rows + 1)"),
            (self.aliased, "has parents that do not vary apart", "the smallest slopes that fit"),
        ]
        return [
            f"{self.family.node!r} {what} in {counted(chosen.sum(), 'combination')} "
            f"({self._cases(chosen)}). There it takes {remedy}."
            for chosen, what, remedy in findings
            if chosen.any()
        ]
