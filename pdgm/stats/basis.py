"""The blocks of tests and questions, by forward selection by score tests.

A regression starts from a line in each number and an intercept for each group. In each round it
takes in the blocks that clearly explain its residuals: curves in a number or in the fitted values,
products, slopes by group, and whole numbers as groups.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pdgm.stats import features as blocks
from pdgm.stats.features import Combination, Features, Function, Groups, Product, Term
from pdgm.stats.moments import group_sums
from pdgm.stats.regression import EXACT, Regression, regress, whitener
from pdgm.stats.tails import chi2_logsf

LEVEL = 0.01  # the chance that one kind of block enters where none is needed
ROUNDS = 4
ROWS_PER_TERM = 3  # the least that a regression keeps, counting its groups' intercepts as terms
MAX_GROUPS = 2000  # combinations of labels that get an intercept each
MAX_ADDED = 100  # features, all told, which bounds the time


class Library(Features):
    """The features of a pilot's complete rows, with each column's terms, which tests share."""

    def fork(self, numbers: Sequence[int]) -> "Library":
        """Give one test a library of its own, with the terms of its numbers made once for all."""
        for j in numbers:
            self.curves(self.line(j)), self.codes(j)
        other = Library(self.rows)
        other.update(self)
        return other

    def line(self, column: int) -> Term:
        if (key := ("line", column)) not in self:
            self[key] = blocks.line(self, column)
        return self[key]

    def scores(self, term: Term) -> Term:
        if (key := ("scores", term)) not in self:
            self[key] = blocks.scores(self, term)
        return self[key]

    def scaled(self, term: Term) -> Term:
        """A standardised term as it stands, or as normal scores if it is misshapen."""
        return self.scores(term) if blocks.is_misshapen(self[term][0], self.design) else term

    def curves(self, term: Term) -> Combination:
        """A finer spline needs more rows: 3 terms up to 63 rows, 7 up to 511, and then 15."""
        if (key := ("curves", term)) not in self:
            depth = min(max(int(math.log(max(self.n, 1), 8) + 1e-9) + 1, 2), 4)
            self[key] = blocks.curves(self, term, self.scaled(term), depth)
        return self[key]

    def leading(self, term: Term, size: int) -> Term:
        """The first so many of a term's curves."""
        if (key := ("leading", term, size)) not in self:
            self[key] = Function(_First(size), self.curves(term))
        return self[key]

    def codes(self, column: int) -> Groups | None:
        """A column as groups, if it holds whole numbers that repeat."""
        if (key := ("codes", column)) not in self:
            values, self[key] = self.rows.values(column), None
            if not (values[:8] % 1).any() and not (values % 1).any():
                distinct = np.unique(values)
                if 2 < len(distinct) <= self.n / ROWS_PER_TERM:
                    self[key] = Groups.of_codes(column, distinct)
        return self[key]

    def standardised(self, term: Term) -> Term | None:
        """A term of one feature with mean 0 and variance 1; None if it is constant."""
        moments = self.moments([term])
        if not moments.scatter[0, 0] > EXACT * moments.mass[0]:
            return None
        weights = (moments.scatter / moments.mass) ** -0.5
        return Combination((term,), weights, -weights * moments.mean)

    @cached_property
    def n(self) -> float:
        counts = self.design.counts
        return float(len(self.rows) if counts is None else counts.sum())


@dataclass(frozen=True)
class _First:
    size: int

    def __call__(self, block: np.ndarray) -> np.ndarray:
        return block[: self.size]


class Name(NamedTuple):
    """What a block stands for: a "curve", a "product", "slopes", "codes" or the "fitted" values."""

    kind: str
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Basis:
    """The regressors. `numbers` maps each standardised term to the columns that it is made of."""

    numbers: dict[Term, tuple[int, ...]]
    labels: tuple[Groups, ...]  # in an order that the table's own plays no part in
    crossed: int = 0  # the most combinations of labels that get an intercept each
    curved: dict[Term, tuple[Term, int]] = field(default_factory=dict)  # each with its size
    slopes: tuple[Term, ...] = ()
    names: tuple[Name, ...] = ()

    @classmethod
    def of(
        cls, library: Library, numbers: Sequence[int], labels: Sequence[Groups], cross: bool = True
    ) -> "Basis":
        """Start from lines. `cross` lets the labels interact, as far as the rows allow."""
        crossed = min(library.n / (ROWS_PER_TERM + 1), MAX_GROUPS) if cross else 0
        return cls({library.line(j): (j,) for j in numbers}, tuple(labels), int(crossed))

    @cached_property
    def _split(self) -> tuple[Groups | None, list[Groups]]:
        labels = sorted(self.labels, key=lambda label: label.size)
        groups, others = labels.pop() if labels else None, []
        for label in labels:
            if groups and groups.size * label.size <= self.crossed:
                groups *= label
            else:
                others.append(label)
        return groups, others

    @property
    def groups(self) -> Groups | None:
        """The combinations of labels that have an intercept each. Other labels are terms."""
        return self._split[0]

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        curves = (term for term, _ in self.curved.values())
        return (*self.numbers, *self._split[1], *curves, *self.slopes)


class Fit(NamedTuple):
    """Some responses regressed on a basis. It holds no rows."""

    basis: Basis
    responses: tuple[Term, ...]
    weight: Term | None
    regression: Regression

    @classmethod
    def of(
        cls, table: Features, basis: Basis, responses: Sequence[Term], weight: Term | None = None
    ) -> "Fit":
        moments = table.moments([*basis.terms, *responses], basis.groups, weight)
        k = len(moments.scatter) - sum(len(table[term]) for term in responses)
        return cls(basis, tuple(responses), weight, regress(moments, k))

    def residuals(self, weights: np.ndarray) -> Combination:
        """Give the term for sums of the residuals, with `weights` as (responses, sums)."""
        fit = self.regression
        both = np.concatenate([-fit.slopes @ weights, weights]).T
        terms = (*self.basis.terms, *self.responses)
        return Combination(terms, both, -(fit.intercepts @ weights).T, self.basis.groups)

    def leverage(self, table: Features) -> np.ndarray:
        """Give each row's weight in its own fitted value."""
        fit, groups = self.regression, self.basis.groups
        offsets = -(fit.moments.mean[:, : len(fit.root)] @ fit.root).T
        white = Combination(self.basis.terms, fit.root.T, offsets, groups)(table)
        mass = fit.moments.mass if groups is None else fit.moments.mass.take(table[groups.index])
        leverage, weights = (
            (white * white).sum(axis=0) + 1 / mass,
            table.weighted(self.weight).weights,
        )
        return leverage if weights is None else leverage * weights

    def fitted(self, weights: np.ndarray) -> Combination:
        """Give the term for sums of the fitted values, with `weights` as (responses, sums)."""
        fit, basis = self.regression, self.basis
        slopes, offsets = (fit.slopes @ weights).T, (fit.intercepts @ weights).T
        return Combination(basis.terms, slopes, offsets, basis.groups)


def extend(library: Library, fit: Fit, rounds: int = ROUNDS) -> Fit:
    """Add the blocks that a fit's responses need.

    A round takes the clearest block, and those with at least half its evidence. A curve enters one
    step finer than the test asks for, because what two responses miss alike passes for dependence.
    """
    for _ in range(rounds if fit.basis.numbers else 0):
        found = sorted(_Round(library, fit).candidates(), key=lambda one: round(one.log_pvalue, 6))
        if not found or (basis := _grown(library, fit, found)) is fit.basis:
            break
        fit = Fit.of(library, basis, fit.responses, fit.weight)
    return fit


def select(
    library: Library, basis: Basis, responses: Sequence[Term], weight: Term | None = None
) -> Fit:
    """Fit a basis with the blocks that the responses need."""
    return extend(library, Fit.of(library, basis, responses, weight))


def _indices(library: Library, fit: Fit) -> Iterator[Term]:
    """Give each response's fitted values; of a block, the sum that is fitted best."""
    if len(fit.basis.numbers) + len(fit.basis.labels) < 2:
        return
    start = 0
    for response in fit.responses:
        own = slice(start, start := start + len(library[response]))
        total = library.moments([response])
        white = whitener(total.scatter / total.mass[0])
        weights = np.zeros((len(fit.regression.residual), white.shape[1]))
        weights[own] = white
        if not white.size:
            continue
        if weights.shape[1] > 1:
            scatter = library.moments([fit.fitted(weights)]).scatter
            weights = weights @ np.linalg.eigh(scatter)[1][:, -1:]
        if index := library.standardised(fit.fitted(weights)):
            yield index


class _Candidate(NamedTuple):
    log_pvalue: float
    name: Name
    term: Any
    size: int  # of a curve, all told


def _grown(library: Library, fit: Fit, found: list[_Candidate]) -> Basis:
    basis, best = fit.basis, found[0]
    room = _room(fit)
    for log_pvalue, name, term, size in found:
        # A curve in the fitted values, or codes, can explain whatever else shows beside them.
        alone = {name.kind, best.name.kind} & {"fitted", "codes"}
        if log_pvalue > best.log_pvalue / 2 or (alone and name.kind != best.name.kind):
            continue
        needed = size - basis.curved.get(term, (None, 0))[1]
        if needed > room and name.kind != "codes":
            continue
        room -= needed
        if name.kind == "codes":
            numbers = {t: own for t, own in basis.numbers.items() if own != name.columns}
            curved = {t: own for t, own in basis.curved.items() if t in numbers}
            names = tuple(n for n in basis.names if n.columns not in (name.columns, ()))
            labels = (*basis.labels, term)
            basis = replace(basis, numbers=numbers, labels=labels, curved=curved, names=names)
        elif name.kind == "product":
            if product := library.standardised(term):
                basis = replace(basis, numbers=basis.numbers | {product: name.columns})
        elif name.kind == "slopes":
            basis = replace(basis, slopes=(*basis.slopes, term))
        else:
            basis = replace(
                basis, curved=basis.curved | {term: (library.leading(term, size), size)}
            )
        basis = replace(basis, names=tuple(dict.fromkeys([*basis.names, name])))
    return basis


def _room(fit: Fit) -> float:
    """Count the features that may still enter."""
    basis, found = fit.basis, fit.regression
    added = sum(size for _, size in basis.curved.values())
    added += sum(getattr(t.first, "size", 1) for t in basis.slopes if isinstance(t, Product))
    return min(found.dof - found.moments.n / ROWS_PER_TERM, MAX_ADDED - added)


@lru_cache
def _steps(size: int, first: int, scored: bool) -> np.ndarray:
    """Give the sizes of ever finer splines that are larger than `first`."""
    sizes = np.minimum([1, 3 + scored, 7 + scored, 15 + scored], size)
    return np.unique(sizes[sizes > first])


class _Round:
    """The score tests of all blocks against one fit's residuals.

    A block's `share` is Pillai's trace: the sum of its squared correlations with the residuals.
    """

    def __init__(self, library: Library, fit: Fit) -> None:
        self.library, self.fit, self.basis = library, fit, fit.basis
        design = library.weighted(fit.weight)
        self.mass = np.ones(len(library.rows)) if design.mass is None else design.mass
        self.weighted = fit.residuals(fit.regression.standardiser())(library) * self.mass
        self.dof, self.room = fit.regression.dof, _room(fit)

    def candidates(self) -> Iterator[_Candidate]:
        if len(self.weighted) and self.room >= 1 and self.basis.numbers:
            yield from self._curves(self.basis.numbers, "curve")
            yield from self._curves(dict.fromkeys(_indices(self.library, self.fit), ()), "fitted")
            yield from self._products()
            yield from self._slopes()
            yield from self._codes()

    def _test(self, share: Any, size: Any, count: int) -> np.ndarray:
        """Give log p, by Bartlett's chi-square, times the `count` of such blocks; 0 if unclear."""
        smaller = np.minimum(size, len(self.weighted))
        rows = np.maximum(self.dof - (size + len(self.weighted) + 1) / 2, 0)
        statistic = -rows * smaller * np.log1p(-np.minimum(share / smaller, 1 - 1e-12))
        log_pvalue = chi2_logsf(statistic, size * len(self.weighted)) + math.log(count)
        return np.where(log_pvalue < math.log(LEVEL), log_pvalue, 0)

    def _curves(self, numbers: dict[Term, Any], kind: str) -> Iterator[_Candidate]:
        tests, shares, sizes = [], [], []
        for term in numbers:
            curves = self.library.curves(term)
            block, has = self.library[curves], self.basis.curved.get(term, (None, 0))[1]
            steps = _steps(len(block), has, len(curves.terms) > 2)
            steps = steps[steps - has <= self.room]
            squares = self.mass.sum() if self.fit.weight is None else block**2 @ self.mass
            each = ((block @ self.weighted.T) ** 2).sum(axis=1) / squares
            tests += [(term, steps[min(k + 1, len(steps) - 1)]) for k in range(len(steps))]
            shares.append(each.cumsum()[steps - 1])
            sizes.append(steps - has)
        if not tests:
            return
        found, seen = self._test(np.concatenate(shares), np.concatenate(sizes), len(tests)), set()
        for k in found.argsort(kind="stable")[: np.count_nonzero(found)].tolist():
            term, size = tests[k]
            if term not in seen:
                seen.add(term)
                yield _Candidate(found[k], Name(kind, numbers[term]), term, int(size))

    def _products(self) -> Iterator[_Candidate]:
        """Test each number, or its first curve, times another."""
        numbers = self.basis.numbers
        if len(numbers) < 2:
            return
        owners = [*numbers, *(t for t in numbers if len(self.library[self.library.curves(t)]))]
        terms = [*numbers, *(self.library.leading(t, 1) for t in owners[len(numbers) :])]
        values = self.library.stack(terms)
        squares, weighted = values * values, values * self.mass
        spread = (squares * self.mass) @ squares.T - (weighted @ values.T) ** 2 / self.mass.sum()
        shares = sum(((values * row) @ values.T) ** 2 for row in self.weighted)
        shares = np.triu(shares / np.where(spread > EXACT * self.mass.sum(), spread, np.inf), 1)
        second = np.arange(len(numbers), len(terms))
        shares[[owners.index(owners[k]) for k in second], second] = 0  # that is a curve
        places = np.argsort(-shares, axis=None, kind="stable")[: len(numbers)]
        found = self._test(shares.flat[places], 1, math.comb(len(terms), 2))
        for k in found.nonzero()[0].tolist():
            a, b = divmod(int(places[k]), len(terms))
            columns = tuple(sorted({*numbers[owners[a]], *numbers[owners[b]]}))
            yield _Candidate(found[k], Name("product", columns), Product(terms[a], terms[b]), 1)

    def _slopes(self) -> Iterator[_Candidate]:
        labels = dict.fromkeys(filter(None, [self.basis.groups, *self.basis.labels]))
        numbers = [*self.basis.numbers]
        values = self.library.stack(numbers)
        for label in labels:
            if label.size > self.room + 2:
                continue
            rows = [self.mass[None], values * self.mass, values * values * self.mass]
            rows += [values * row for row in self.weighted]
            sums = group_sums(np.concatenate(rows), self.library[label.index], label.size)
            mass, (first, second, *cross) = sums[0], sums[1:].reshape(-1, len(values), label.size)
            spread = second - first**2 / np.maximum(mass, 1e-300)
            varies = spread > 1e3 * EXACT * second
            shares = (np.square(cross) / np.where(varies, spread, np.inf)).sum(axis=(0, 2))
            sizes = varies.sum(axis=1) - 1
            found = self._test(shares, sizes.clip(1), len(values) * len(labels))
            for k in np.flatnonzero(found * (sizes > 0) * (sizes <= self.room)).tolist():
                name = Name("slopes", (*self.basis.numbers[numbers[k]], *label.columns))
                yield _Candidate(found[k], name, Product(label, numbers[k]), int(sizes[k]))

    def _codes(self) -> Iterator[_Candidate]:
        own = [columns for columns in self.basis.numbers.values() if len(columns) == 1]
        coded = [groups for (j,) in own if (groups := self.library.codes(j))]
        for groups in coded:
            rows = np.concatenate([self.mass[None], self.weighted])
            sums = group_sums(rows, self.library[groups.index], groups.size)[:, :-1]
            found = self._test((sums[1:] ** 2 / sums[0]).sum(), groups.size - 3, len(coded))
            if found and groups.size - 3 <= self.dof - self.library.n / ROWS_PER_TERM:
                yield _Candidate(
                    float(found), Name("codes", groups.columns), groups, groups.size - 3
                )
