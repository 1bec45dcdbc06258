"""A regression whose log sd is linear in one feature of each numeric parent (Harvey 1976)."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.networks.fitting.reader import Rows
from pdgm.networks.fitting.regression import Moments, RegressionEstimator, least_squares
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit
from pdgm.networks.rows.expectation import products
from pdgm.networks.spread import Form
from pdgm.sources.cells import Cells, sum_by

TOLERANCE = 1e-5  # of a standard error
MARGIN = 4  # the deviance by which another form must beat the exponential, the safest if wrong
COLLAPSE = -10  # ln of the sd over the constant sd, below which the likelihood has no maximum


class VarianceEstimator(RegressionEstimator):
    """Alternates weighted least squares with Newton steps for the exponents, which all cases share.

    The first pass picks each parent's form: the one whose feature follows the logarithm of the
    squared residuals most closely.
    """

    def __init__(self, family: Family, cells: Cells, centre: Mapping[Hashable, float]) -> None:
        super().__init__(family, cells, centre)
        self.settled, self.constant, whole = False, self.values[:, -1], cells.margin()
        self.candidates = [
            [
                Form(0.0, 0.0),  # exponential
                Form(-mean, 1e-3 * sd),  # a power of the parent
                Form(0.0, 2 * sd / whole.n**0.5),  # a power of the distance from its mean
                Form(0.0, sd / 2),  # the same, with a broad floor
            ]
            for mean, sd in zip(self.centre[:-1], np.sqrt(whole.scatter[0].diagonal() / whole.n))
        ]

    def gather(self, rows: Rows, weights: np.ndarray) -> Any:
        family, k = self.family, len(self.family.inputs)
        case, inputs = family.case(rows), [rows[parent] for parent in family.inputs]
        mine = self.values.T.take(case, axis=1)
        residual = rows[family.node] - mine[0] - (mine[1 : k + 1] * inputs).sum(axis=0)
        squares = (residual / mine[k + 1]) ** 2
        if not family.forms:
            size = np.log(squares + 1e-4)
            tried = (f.feature(x) for x, forms in zip(inputs, self.candidates) for f in forms)
            return np.concatenate([products(case, 1, [h, size], weights) for h in tried])
        features = np.array([form.feature(x) for form, x in zip(family.forms, inputs)])
        power = self.values[0, k + 2 :] @ features
        if weights @ (power + np.log(mine[k + 1] / self.constant[case]) < COLLAPSE) > 0.5:
            raise PdgmValueError(
                f"With variance=, the sd of {family.node!r} shrinks to 0 on some rows, which its "
                "parents predict exactly. Leave it out of variance=, or give it fewer parents."
            )
        precision = weights * np.exp(-2 * power.clip(-100, 100))
        q, zero = family.cases, np.zeros(len(case))
        return (
            products(case, q, [*inputs, rows[family.node]], precision),
            products(case, q, [*features, zero], precision * squares),
            sum_by(case, np.vstack([weights, weights * features]).T, q),
        )

    def improve(self, sums: Any) -> None:
        if self.family.forms:
            before = self.values
            self.maximise(sums)
            moved = np.abs(self.values - before)
            self.settled = bool((moved <= TOLERANCE * self.record.se(self.values)).all())
            return
        moments = Moments.of_products(sums)
        rss = least_squares(moments).rss.reshape(len(self.candidates), -1)
        rss[:, 0] *= np.exp(-MARGIN / moments.count[0])
        best = (rss <= rss.min(axis=1, keepdims=True) * (1 + 1e-9)).argmax(axis=1)
        forms = tuple(Form(*map(float, forms[i])) for forms, i in zip(self.candidates, best))
        self.family = replace(self.family, forms=forms)
        self.values = np.hstack([self.values, np.zeros((len(self.values), len(forms)))])

    def expected(self, family: Any) -> Any:
        return self.gather(*family)

    def maximise(self, sums: Any) -> None:
        weighted, tilted, plain = sums
        k, rows = len(self.family.inputs), plain[:, 0]
        exponents = self.values[0, k + 2 :]
        self.solve(Moments.of_products(weighted), rows)
        self.loglik -= float(plain[:, 1:].sum(axis=0) @ exponents)

        # With z the standardised residual and h the features, the gradient is Σ (z² - 1) h and
        # the curvature 2 Σ z² h h'. Both are taken around each case's z²-weighted mean of h.
        tilt = Moments.of_products(tilted)
        mean = tilt.mean[:, :k]
        gradient = rows @ mean - plain[:, 1:].sum(axis=0)
        within = Moments(*(part[-2:-1] for part in tilt.with_totals()))
        root = least_squares(within).root[0] / np.sqrt(2)
        step = root @ (scores := root.T @ gradient)
        step /= max(1, np.linalg.norm(scores) * np.sqrt(2 / rows.sum()))  # ln sd moves ≤ 1/2

        self.values[:, k + 1] *= np.exp(-mean @ step)
        self.values = np.hstack([self.values, np.tile(exponents + step, (len(rows), 1))])
        assert self.record.own is not None
        own = np.pad(self.record.own, [(0, 0), (0, k), (0, k)])
        shared = np.pad(self.record.shared, [(0, 0), (0, k), (0, k)])
        shared[:, k + 2 :, -k:] = root
        shared[:, k + 1, -k:] = -self.values[:, k + 1, None] * (mean @ root)
        self.record = replace(self.record, own=own, shared=shared)

    def finish(self, record: NodeFit, centre: Mapping[Hashable, float]) -> tuple[Any, NodeFit]:
        forms = zip(self.family.forms, self.centre.tolist())
        moved = tuple(Form(form.centre + mean, form.softness) for form, mean in forms)
        self.family = replace(self.family, forms=moved)
        values, record = super().finish(record, centre)
        # Estimated weights add to the line's variance: to first order, for normal parents, so much.
        k, widen = len(moved), np.ones((values.shape[1], 1))
        widen[: k + 1] = np.sqrt(1 + 4 * (k + 2) / record.counts.sum())
        own = None if record.own is None else record.own * widen
        return values, replace(record, own=own, shared=record.shared * widen)

    @property
    def parameters(self) -> int:
        return self.values.size - (len(self.values) - 1) * len(self.family.forms)
