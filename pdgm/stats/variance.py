"""How the rows came about, and the variance of a sum over them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Design(NamedTuple):
    """An entry for each row; None where rows are single, equal, independent or unstratified.

    A count says how many cases a row stands for, and adds to the sample size. A weight says how
    much each of them matters, and does not.
    """

    counts: np.ndarray | None = None
    weights: np.ndarray | None = None
    cluster: np.ndarray | None = None  # numbered from 0 over the whole table, across strata
    stratum: np.ndarray | None = None  # numbered from 0 over the whole table

    @property
    def mass(self) -> np.ndarray | None:
        """What each row counts for in a mean: its count times its weight."""
        if self.counts is None or self.weights is None:
            return self.counts if self.weights is None else self.weights
        return self.counts * self.weights

    def n(self, values: np.ndarray) -> float:
        """Count the cases behind some values, whose last axis has the rows."""
        return float(values.shape[-1] if self.counts is None else self.counts.sum())

    def times(self, weights: np.ndarray) -> "Design":
        """Multiply the weights."""
        return self._replace(weights=weights if self.weights is None else weights * self.weights)

    def take(self, rows: Any) -> "Design":
        return Design(*(None if array is None else array[rows] for array in self))


@dataclass(slots=True)
class Sandwich:
    """The weighted total of some scores, with its variance. Those of two chunks add up.

    The units are the clusters, or else the cases. With m units in a stratum, whose totals t have
    the mean t̄, the variance is the sum over the strata of m / (m - 1) Σ (t - t̄)(t - t̄)'. For an
    estimate, the scores are the rows' influence on it.
    """

    totals: np.ndarray  # (scores, clusters), or (scores, strata) without clusters
    cases: np.ndarray  # the same last axis
    strata: np.ndarray | None  # each cluster's
    products: np.ndarray | None  # (scores, scores, strata), summed over cases, without clusters

    @classmethod
    def of(cls, scores: np.ndarray, design: Design) -> "Sandwich":
        """Sum (scores, rows), which are not yet weighted."""
        scores = scores if design.weights is None else scores * design.weights
        counted = scores if design.counts is None else scores * design.counts
        stratum = np.zeros(scores.shape[1], np.intp) if design.stratum is None else design.stratum
        unit = stratum if design.cluster is None else design.cluster
        cases = np.bincount(unit, design.counts).astype(float)
        totals = np.array([np.bincount(unit, row) for row in counted], float)
        if design.cluster is None:
            own = (
                [slice(None)] if design.stratum is None else [unit == h for h in range(len(cases))]
            )
            products = np.zeros((len(scores), len(scores), len(cases)))
            for h, rows in zip(range(len(cases)), own):
                products[..., h] = counted[:, rows] @ scores[:, rows].T
            return cls(totals, cases, None, products)
        strata = np.zeros(len(cases), np.intp)
        strata[unit] = stratum
        return cls(totals, cases, strata, None)

    def __add__(self, other: "Sandwich") -> "Sandwich":
        size = max(len(self.cases), len(other.cases))

        def both(name: str) -> list[np.ndarray]:
            arrays = getattr(self, name), getattr(other, name)
            return [np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, size - a.shape[-1])]) for a in arrays]

        totals, cases = np.add(*both("totals")), np.add(*both("cases"))
        if self.products is None or other.products is None:
            return Sandwich(totals, cases, np.maximum(*both("strata")), None)
        return Sandwich(totals, cases, None, np.add(*both("products")))

    @property
    def total(self) -> np.ndarray:
        return self.totals.sum(axis=1)

    @property
    def dof(self) -> float:
        """The units, less the strata."""
        seen = self.cases > 0
        if self.strata is None:
            return float(self.cases.sum() - seen.sum())
        return float(seen.sum() - len(np.unique(self.strata[seen])))

    @property
    def cov(self) -> np.ndarray:
        """The variance of `total`. A stratum's only unit is compared with 0."""
        seen = self.cases > 0
        totals, cases = self.totals[:, seen], self.cases[seen]
        if self.strata is None:
            factors = np.where(cases > 1, cases / np.maximum(cases - 1, 1e-300), 1)
            between = (totals * (cases > 1) * factors / cases) @ totals.T
            return self.products[..., seen] @ factors - between  # type: ignore[index]
        stratum = self.strata[seen]
        units = np.bincount(stratum)[stratum]
        means = np.array([np.bincount(stratum, row)[stratum] for row in totals]) / units
        apart = totals - means * (units > 1)
        return (apart * units / np.maximum(units - 1, 1)) @ apart.T
