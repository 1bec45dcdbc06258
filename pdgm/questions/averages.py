"""Averages of a regression's predictions, with their joint variance.

Each answer here is θ = c'β: the coefficients β of a weighted regression, times a mean c over the
rows, such as that of the regressors with the cause set high, less with it set low. A row's
influence on θ is its share of that mean, plus a w e / √(1 - h), where a = c'(X'WX)⁻¹x, w is its
weight, e its residual and h its leverage. The variance is the sandwich of the influences.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from pdgm.errors import PdgmValueError
from pdgm.questions.table import mass_of
from pdgm.questions.terms import Held, Ones, columns_of
from pdgm.stats.basis import Basis
from pdgm.stats.clusters import Leverage
from pdgm.stats.features import Features, Term
from pdgm.stats.moments import group_sums
from pdgm.stats.regression import Regression, regress, whitener
from pdgm.stats.tails import f_logsf
from pdgm.stats.variance import Sandwich

EVERYONE: Term = Ones()
FEW = 100  # clusters, up to which each is corrected for its own leverage


class Piece(NamedTuple):
    """A multiple of the predictions from some features; `shares` picks among the terms."""

    factor: float
    features: Features
    shares: Mapping[Term, float]


class Average(Protocol):
    """A sum of pieces, averaged over each of the groups of rows that `among` weights."""

    @property
    def among(self) -> Term: ...
    def pieces(self, features: Features, terms: Sequence[Term]) -> Iterator[Piece]: ...


@dataclass(frozen=True)
class Shift:
    """The change in the prediction as a column goes from `low` to `high`.

    For a `slope` the two are added to each row's own value, and the change is per unit.
    """

    column: int
    low: float
    high: float
    among: Term = EVERYONE
    slope: bool = False

    def pieces(self, features: Features, terms: Sequence[Term]) -> Iterator[Piece]:
        shares = {term: 1.0 for term in terms if self.column in columns_of(term)}
        own = features.rows.values(self.column) if self.slope else 0
        step = self.high - self.low if self.slope else 1
        for sign, value in ((-1, self.low), (1, self.high)):
            yield Piece(sign / step, Held(features, self.column, own + value), shares)


class Plan(NamedTuple):
    """A regression, and what to take from it: averages, and then some terms' coefficients."""

    basis: Basis
    response: Term
    averages: Sequence[Average]
    weight: Term = EVERYONE
    coefficients: Sequence[Term] = ()


@dataclass(frozen=True)
class Answers:
    """Estimates with their covariance, in the order of plan, average, group and response."""

    value: np.ndarray
    cov: np.ndarray
    dof: np.ndarray
    reach: np.ndarray  # the bias from a confounder with Cohen's f of 1 on both sides
    classical: np.ndarray  # the standard error if all rows' noise were alike
    units: float  # the degrees of freedom of the whole design

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.cov.diagonal().clip(0))

    def __getitem__(self, places: Any) -> "Answers":
        k = np.arange(len(self.value))[places].ravel()
        own = self.dof[k], self.reach[k], self.classical[k], self.units
        return Answers(self.value[k], self.cov[np.ix_(k, k)], *own)

    def split(self, sizes: Sequence[int]) -> list["Answers"]:
        return [self[end - size : end] for size, end in zip(sizes, np.cumsum(sizes))]

    def combined(self, weights: np.ndarray) -> "Answers":
        """Give weighted sums, a row of `weights` for each."""
        dof = np.where(weights != 0, self.dof, self.units).min(axis=1, initial=self.units)
        cov = weights @ self.cov @ weights.T
        reach, classical = (
            np.abs(weights * own).max(axis=1, initial=0) for own in (self.reach, self.classical)
        )
        return Answers(weights @ self.value, cov, dof, reach, classical, self.units)

    def guarded(self) -> "Answers":
        """Raise each standard error to the classical one. A few rows can agree by luck."""
        short = (self.classical**2 - self.cov.diagonal()).clip(0)
        return replace(self, cov=self.cov + np.diag(short))

    def given_zero(self, count: int) -> "Answers":
        """Use the last few as control variates: their expectation is 0."""
        k = len(self.value) - count
        root = whitener(self.cov[k:, k:]) if count else np.empty((0, 0))
        shared, kept = self.cov[:k, k:] @ root, self[:k]
        value = kept.value - shared @ (root.T @ self.value[k:])
        return replace(kept, value=value, cov=kept.cov - shared @ shared.T)

    def log_pvalue(self, separate: bool = True) -> float:
        """Test that all are 0, by Hotelling's form of Wald's test.

        Estimates from `separate` rows, as those of levels are, pool their degrees of freedom.
        """
        exact = self.se <= 1e-12 * np.abs(self.value)
        if (exact & (self.value != 0)).any():
            return -np.inf
        root = whitener(self.cov) if len(self.value) else np.empty((0, 0))
        if not (q := root.shape[1]):
            return 0.0
        dof = max(min((1 + (q - 1) / 2 * separate) / float(np.mean(1 / self.dof)), self.units), q)
        statistic = np.sum((root.T @ self.value) ** 2) * (dof - q + 1) / (dof * q)
        return float(f_logsf(statistic, q, dof - q + 1))

    def columns(self, name: str) -> dict[str, np.ndarray]:
        """Give a table's columns, with the ends of 95% intervals."""
        half = special.stdtrit(self.dof, 0.975) * self.se
        t = np.abs(self.value) / np.maximum(self.se, 1e-150)
        ends = {"low": self.value - half, "high": self.value + half}
        return {name: self.value, "se": self.se, **ends, "pvalue": 2 * special.stdtr(self.dof, -t)}


def estimate(
    total: Callable[[Callable[[Features], Any]], Any],
    plans: Sequence[Plan],
    controls: Sequence[Term] = (),
    pilot: Features | None = None,
) -> Answers:
    """Fit the plans in two calls of `total`, which sums over the rows. The `controls` come last.

    Given the `pilot` of a long table, the averages run over its rows alone, and their variance
    allows for that.
    """
    rough = pilot is not None
    sums, clusters = total(partial(_sums, plans, not rough))
    few = not rough and 0 < len(clusters) <= FEW
    if pilot is not None:
        sums = [(own[0], _gradients(plan, pilot), *own[2:]) for plan, own in zip(plans, sums)]
    fits = [_solve(plan, *own) for plan, own in zip(plans, sums)]
    sandwich, spread, noise, squares, within = total(
        partial(_influences, fits, controls, rough, few)
    )
    small = _correct(sandwich, noise, fits, within) if few else None
    value, cov = np.concatenate([fit.value.ravel() for fit in fits]), sandwich.cov
    if sandwich.dof < 1:
        raise PdgmValueError("All these rows are one cluster. Pass cluster=False, or add rows.")
    dof = np.full(len(cov), sandwich.dof)
    if pilot is not None:
        shares = np.concatenate([_shares(fit, pilot) for fit in fits])
        cov[: len(value), : len(value)] += Sandwich.of(shares, pilot.design).cov
    elif small is not None:
        dof[: len(value)] = small.clip(1, max(sandwich.dof, 1))
    else:  # Satterthwaite's: few rows, or few clusters, may carry most of an estimate
        even = spread.total**2 / (sandwich.dof + 1) + 1e-300
        dof[: len(value)] = ((sandwich.dof + 1) / (1 + spread.cov.diagonal() / even) - 1).clip(1)
    if not rough:  # those figures are the residuals'; the part from the mean c has all the units
        share = (noise.cov.diagonal() / cov.diagonal()[: len(value)].clip(1e-300)).clip(1e-6, 1)
        pooled = 1 / (share**2 / dof[: len(value)] + (1 - share) ** 2 / sandwich.dof)
        dof[: len(value)] = pooled.clip(max=sandwich.dof)
    reach = np.concatenate([np.sqrt(np.outer(*pair)).ravel() for pair in squares])
    residual = [fit.regression.dof for fit in fits]
    classical = reach / np.repeat(np.sqrt(residual), [fit.value.size for fit in fits])
    reach, classical = (np.pad(own, (0, len(cov) - len(value))) for own in (reach, classical))
    value = np.append(value, sandwich.total[len(value) :])
    return Answers(value, cov, dof, reach, classical, sandwich.dof)


class _Solved(NamedTuple):
    plan: Plan
    regression: Regression
    slopes: dict[Term, np.ndarray]  # (features, responses); for the groups, their intercepts
    masses: list[np.ndarray]  # of each average's groups of rows
    value: np.ndarray  # (estimates, responses)
    inner: np.ndarray  # (estimates, regressors): a, less its part by group
    by_group: np.ndarray  # (estimates, groups)


def terms_of(basis: Basis) -> list[Term]:
    """Give a basis' terms, and last its groups as one."""
    return [*basis.terms, basis.groups] if basis.groups else list(basis.terms)


def _sums(plans: Sequence[Plan], averaged: bool, features: Features) -> tuple[list[tuple], dict]:
    cluster = features.design.cluster
    seen = dict.fromkeys([] if cluster is None else np.unique(cluster)[: FEW + 1].tolist(), 0)
    sums = [
        (
            features.moments([*plan.basis.terms, plan.response], plan.basis.groups, plan.weight),
            _gradients(plan, features) if averaged else [],
            _Sizes(len(features[term]) for term in plan.basis.terms),
        )
        for plan in plans
    ]
    return sums, seen


class _Sizes(tuple):
    """Each term's number of features, which is the same in every chunk."""

    __slots__ = ()

    def __add__(self, other: Any) -> "_Sizes":
        return self


def _gradients(plan: Plan, features: Features) -> list[tuple[np.ndarray, np.ndarray]]:
    """Give each average's mass, and its sums of the regressors and then of the groups."""
    basis, found = plan.basis, []
    sizes = [len(features[term]) for term in basis.terms] + [
        basis.groups.size if basis.groups else 1
    ]
    starts = dict(zip(terms_of(basis), np.cumsum([0, *sizes]).tolist()))
    for average in plan.averages:
        mass = features[average.among] * mass_of(features)
        sums = np.zeros((len(mass), sum(sizes)))
        for factor, held, shares in average.pieces(features, terms_of(basis)):
            for term, share in shares.items():
                if basis.groups and term is basis.groups:
                    own = np.array(
                        [np.bincount(held[basis.groups.index], m, sizes[-1]) for m in mass]
                    )
                else:
                    own = mass @ held[term].T
                sums[:, starts[term] : starts[term] + own.shape[1]] += factor * share * own
        found.append((mass.sum(axis=1), sums))
    return found


def _solve(plan: Plan, moments: Any, gradients: list[Any], sizes: Sequence[int]) -> _Solved:
    k, ends = sum(sizes), np.cumsum(sizes, dtype=int)
    fit = regress(moments, k)
    if fit.dof < 1:
        raise PdgmValueError(
            f"{moments.n:,.0f} rows are too few for {moments.n - fit.dof:,.0f} terms. Name fewer "
            "columns, or merge rare levels."
        )
    masses = [np.maximum(mass, 1e-300) for mass, _ in gradients]
    places = dict(zip(plan.basis.terms, np.split(np.arange(k), ends[:-1])))
    rows = [sums / mass[:, None] for mass, (_, sums) in zip(masses, gradients)]
    rows += [
        places[term][:, None] == np.arange(k + len(moments.mass)) for term in plan.coefficients
    ]
    rows.append(np.empty((0, k + len(moments.mass))))
    c, by_group = np.split(np.concatenate(rows).astype(float), [k], axis=1)
    # A group without rows in the regression has the mean intercept.
    empty = moments.mass <= 0
    by_group += by_group[:, empty].sum(axis=1, keepdims=True) * moments.mass / moments.mass.sum()
    by_group[:, empty] = 0
    intercepts = fit.intercepts - moments.mass @ fit.intercepts / moments.mass.sum()
    intercepts[empty] = 0
    slopes = {term: fit.slopes[own] for term, own in places.items()}
    slopes |= {plan.basis.groups: intercepts} if plan.basis.groups else {}
    by_group -= by_group.sum(axis=1, keepdims=True) * moments.mass / moments.mass.sum()
    inner = (c - by_group @ moments.mean[:, :k]) @ fit.root @ fit.root.T
    value = c @ fit.slopes + by_group @ intercepts
    return _Solved(
        plan, fit, slopes, masses, value, inner, by_group / np.maximum(moments.mass, 1e-300)
    )


def _shares(fit: _Solved, features: Features) -> np.ndarray:
    """Give each row's influence through the mean c, as (estimates times responses, rows)."""
    plan, groups, start = fit.plan, fit.plan.basis.groups, 0
    found = np.zeros((*fit.value.shape, len(features.rows)))
    for average, mass in zip(plan.averages, fit.masses):
        predicted = np.zeros(found.shape[1:])
        for factor, held, shares in average.pieces(features, terms_of(plan.basis)):
            for term, share in shares.items():
                slopes = (factor * share * fit.slopes[term]).T
                if groups and term is groups:
                    predicted += slopes[:, held[groups.index]]
                else:
                    predicted += slopes @ held[term]
        own = slice(start, start := start + len(mass))
        weights = features[average.among] / mass[:, None]
        found[own] = (predicted - fit.value[own, :, None]) * weights[:, None]
    return found.reshape(fit.value.size, len(features.rows))


def _influences(
    fits: Sequence[_Solved], controls: Sequence[Term], rough: bool, few: bool, features: Features
) -> tuple[Sandwich, Sandwich, Sandwich, list[tuple[np.ndarray, np.ndarray]], list[dict]]:
    design, mass = features.design, mass_of(features)
    weights = 1.0 if design.weights is None else design.weights
    scores, spreads, noises, squares, within = [], [], [], [], []
    for fit in fits:
        plan, regression = fit.plan, fit.regression
        moments, k, groups = regression.moments, len(regression.slopes), plan.basis.groups
        group = features[groups.index] if groups else np.zeros(1, np.intp)
        centred = features.stack([*plan.basis.terms, plan.response])
        centred -= moments.mean.T.take(group, axis=1)
        w, x = features[plan.weight][0], centred[:k]
        residuals = (centred[k:] - regression.slopes.T @ x) * (w > 0)
        a = (fit.inner @ x + fit.by_group.take(group, axis=1)) * w
        squares.append((a * a @ mass, residuals * residuals @ mass))
        if few:
            within.append(_within(regression, x, group, a, w, features))
        elif not rough:
            inverse = ((regression.root.T @ x) ** 2).sum(axis=0)
            inverse += 1 / moments.mass[group].clip(1e-300)
            residuals /= np.sqrt(np.maximum(1 - inverse * w * weights, 1e-6))
            spreads.append(np.repeat(a * a * weights, len(residuals), axis=0))
        own = (a[:, None] * residuals).reshape(fit.value.size, len(mass))
        noises += [own] * (not rough)
        scores.append(own if rough else own + _shares(fit, features))
    sandwich = Sandwich.of(np.concatenate([*scores, features.stack(controls)]), design)
    spread, noise = (
        Sandwich.of(np.concatenate(s or [mass[None]]), design) for s in (spreads, noises)
    )
    return sandwich, spread, noise, squares, within


def _within(
    fit: Regression,
    x: np.ndarray,
    group: np.ndarray,
    a: np.ndarray,
    w: np.ndarray,
    features: Features,
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Give each cluster's |a|² and X'a, for orthonormal regressors X."""
    cluster, mass, masses = features.design.cluster, mass_of(features), fit.moments.mass
    orthonormal, group, found = fit.root.T @ x, np.broadcast_to(group, len(mass)), {}
    for g in np.unique(cluster).tolist():  # type: ignore[arg-type]
        rows = np.flatnonzero(cluster == g)
        own = a[:, rows] * mass[rows]
        levels = group_sums(own, group[rows], len(masses)) / np.sqrt(masses.clip(1e-300))
        shared = np.concatenate([own @ orthonormal[:, rows].T, levels], axis=1)
        found[g] = (own * a[:, rows]) @ (1 / w[rows].clip(1e-150)), shared
    return found


def _correct(
    sandwich: Sandwich, noise: Sandwich, fits: Sequence[_Solved], within: Sequence[dict]
) -> np.ndarray:
    """Scale the residuals' part of each cluster's total as Bell and McCaffrey do; give the dof."""
    dof: list[float] = []
    for fit, sums in zip(fits, within):
        own, shared = (np.stack(part, axis=-1) for part in zip(*sums.values()))
        for k in np.repeat(np.arange(len(own)), fit.value.shape[1]):
            found = Leverage.of(own[k], shared[k])
            # A cluster that fixes its own fit shows no error, so the others' must stand for it.
            scale = (1 - 1 / len(sums)) / max(1 - found.alone, 0.01)
            place = len(dof), list(sums)
            more = noise.totals[place] * (found.factors * np.sqrt(scale) - 1)
            noise.totals[place] += more
            sandwich.totals[place] += more
            dof.append(found.dof)
    return np.array(dof)
