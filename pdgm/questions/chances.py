"""Propensity scores: each row's chance of each level, the weights they give, and the overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pdgm.errors import LimitError
from pdgm.questions.table import MAX_FEATURES, Pilot, Table, mass_of
from pdgm.questions.terms import Gap, Levels, Ones
from pdgm.stats.basis import Basis
from pdgm.stats.features import Features, Groups, Term
from pdgm.stats.logit import derivatives, fit_logit, log_probabilities, newton

RIDGE = 2.5**-2  # a prior sd of 2.5 on the log odds, which only matters where levels separate
ROWS_PER_LEVEL = 10  # with fewer, a level's propensity is mostly its own rows' luck
RAREST = 0.02  # a row whose chance of a level is under this share of the usual has no peers there


@dataclass(frozen=True, eq=False)
class Chances:
    """A multinomial logit. Its block holds each level's probability."""

    terms: tuple[Term, ...]
    coefficients: np.ndarray

    @classmethod
    def fit(cls, library: Pilot, basis: Basis, codes: np.ndarray, levels: int) -> "Chances":
        """Fit on a basis, without curves in fitted values: the link bends already.

        A label with few rows a level is left to the outcome's regression, as fixed effects are.
        """
        curves = [curve for term, (curve, _) in basis.curved.items() if term in basis.numbers]
        most = min(max(len(library.rows), library.n) / ROWS_PER_LEVEL, MAX_FEATURES / (levels - 1))
        labels = [Levels(label) for label in basis.labels if label.size <= max(most, 5)]
        terms: tuple[Term, ...] = (Ones(), *basis.numbers, *labels, *curves, *basis.slopes)
        features = library.stack(terms)
        if (size := len(features) * (levels - 1)) > 2 * MAX_FEATURES:
            raise LimitError(
                f"The propensity score would have {size:,} terms, and the limit is "
                f"{2 * MAX_FEATURES:,}. Name two levels with between=, or adjust for fewer columns."
            )
        ridge = _ridge(len(features))
        mass = library.mass * library.n / library.mass.sum()
        return cls(terms, fit_logit(features, codes, levels, ridge, mass).coefficients)

    def on_all_rows(self, table: Table, arms: Groups, observed: Sequence[int]) -> "Chances":
        """Fit again on the whole table, for a level of which the pilot has too few rows."""

        def derive(coefficients: np.ndarray) -> Any:
            return table.sum(partial(_derivatives, self.terms, arms, observed, coefficients))

        ridge = _ridge(self.coefficients.shape[1])
        return Chances(self.terms, newton(derive, self.coefficients, ridge).coefficients)

    def __call__(self, features: Features) -> np.ndarray:
        return np.exp(log_probabilities(self.coefficients, features.stack(self.terms)))


def _ridge(size: int) -> np.ndarray:
    return np.append(1e-6, np.full(size - 1, RIDGE))  # the intercept is all but free


def _derivatives(
    terms: Sequence[Term], arms: Groups, observed: Sequence[int], at: np.ndarray, features: Features
) -> Any:
    mass = mass_of(features) * ~features.stack([Gap(j) for j in observed]).any(axis=0)
    if not len(mass):
        return 0.0, np.zeros(at.size), np.zeros((at.size, at.size))
    return derivatives(at, features.stack(terms), features[arms.index], mass)


@dataclass(frozen=True, eq=False)
class Overlap:
    """Whether a row has a fair chance of each of the levels compared, whose `shares` are given."""

    chances: Chances
    shares: np.ndarray

    def __call__(self, features: Features) -> np.ndarray:
        chances = features[self.chances][: len(self.shares)]
        return (chances >= RAREST * self.shares[:, None]).all(axis=0, keepdims=True).astype(float)


@dataclass(frozen=True, eq=False)
class Weights:
    """Each row's stabilised weight: its level's share over its chance of that level.

    With the chances given the mediators as well, every level is weighted to have the mediators
    of the first.
    """

    arms: Groups
    shares: np.ndarray
    chances: Chances
    mediated: Chances | None = None

    def __call__(self, features: Features) -> np.ndarray:
        chances = features[self.chances]
        if self.mediated is not None:
            later = features[self.mediated]
            chances = chances[0] * later / later[0].clip(1e-300)
        arm = features[self.arms.index]
        share, own = self.shares[arm], chances[arm, np.arange(len(arm))]
        return (share / np.maximum(own, RAREST * share))[None]
