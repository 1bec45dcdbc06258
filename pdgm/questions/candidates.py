"""The columns that can stand side by side in one regression of an outcome.

Near copies would cancel each other out, and so would a column that the others all but determine.
These are set aside on the pilot, before anything is estimated.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.questions.averages import Plan, estimate, terms_of
from pdgm.questions.blocks import ROWS_PER_CELL, Added, added, crossed
from pdgm.questions.roles import Outcome
from pdgm.questions.table import MAX_FEATURES, Pilot, Table
from pdgm.questions.terms import Gap, Levels, Merged, columns_of
from pdgm.sources.selection import merge_dummies, survey
from pdgm.sources.source import Source
from pdgm.stats.basis import LEVEL, Basis, Fit, select
from pdgm.stats.features import Combination, Product, Term
from pdgm.stats.regression import whitener

COPY = 0.95  # the correlation from which two columns say the same
GIVEAWAY = 0.9  # the share of the outcome's variance that a column explains alone
SUSPECT = 0.25  # a line in the factors of a product usually leaves less of it than this
ROWS_PER_TERM = 4
ROWS_PER_SLOPE = 50  # at each level of a label that may have slopes of its own


def usable(
    source: Source, labels: Any, taken: Sequence[int]
) -> tuple[list[int], list[int], list[str]]:
    """Give the columns to consider, those that only repeat them, and the notes on the rest."""
    named = [j for j in source.indices(labels) if j not in taken]
    columns = named
    if labels is None:
        source.check_layout()
        taken = [*taken, *source.layout.roles]
        columns = [j for j in range(source.width) if j != source.counts and j not in taken]
        whole = {j: new for new, group in merge_dummies(source, columns).items() for j in group}
        columns = list(dict.fromkeys(whole.get(j, j) for j in columns))
    columns.sort(key=lambda j: repr(source.labels[j]))  # the table's order plays no part
    found = survey(source, columns)
    out = {j: why for j, why in found.left_out.items() if j not in named}
    out |= dict.fromkeys(found.constant, "constant")
    spare = [j for j in out if j not in found.constant and not source.describe([j])[0].skip]
    reasons = ", ".join(f"{source.labels[j]!r} ({why})" for j, why in out.items())
    if not (columns := [j for j in columns if j not in out]):
        why = f" Left out: {reasons}." * bool(out)
        raise PdgmValueError(f"There is no column to explain the outcome by.{why} Add or name one.")
    return columns, spare, [f"Left out: {reasons}."] * bool(out)


def _added(
    library: Pilot, basis: Basis, more: Sequence[Term], response: Term, columns: Sequence[int]
) -> dict[int, Added]:
    terms = [*terms_of(basis), *more]
    blocks = [[term for term in terms if columns_of(term) == {j}] for j in columns]
    return dict(zip(columns, added(library, terms, response, blocks)))


def _bic(fit: Fit) -> float:
    n, found = fit.regression.moments.n, fit.regression
    return n * math.log(max(found.residual[0, 0], 1e-300)) - found.dof * math.log(n)


def _centred(library: Pilot, term: Term) -> Term:
    """Centre a product's factors, so that it holds nothing that belongs to one of them alone."""
    if not isinstance(term, Product):
        return term
    means = {factor: library.moments([factor]).mean.T for factor in (term.first, term.second)}
    return Product(*(Combination((t,), np.eye(len(mean)), -mean) for t, mean in means.items()))


class Candidates:
    """`columns` are kept, the strongest first. `copies` lists what each stands for."""

    def __init__(
        self, table: Table, outcome: Outcome, columns: Sequence[int], spare: Sequence[int] = ()
    ) -> None:
        self.table, self.outcome, self.library = table, outcome, table.pilot()
        self.notes: list[str] = []
        self.alone = {j: self._alone(j) for j in [*columns, *spare]}
        self.strength = {j: self._explained(basis) for j, basis in self.alone.items()}
        order = sorted(self.alone, key=lambda j: (j in spare, -round(self.strength[j], 9)))
        self.copies = {j: own for j, own in self._copies(order).items() if j not in spare}
        self.clear = set(columns)
        self.formulas: dict[tuple[int, ...], float] = {}
        fitting = self._fitting(list(self.copies))
        self.columns = self._independent(list(fitting))
        self.aside = [j for j in fitting if j not in self.columns]
        self.giveaways = [j for j in self.copies if self.strength[j] > GIVEAWAY]
        self.notes += [
            f"{table.variables[j].label!r} all but gives {outcome.label!r} away: alone it explains "
            f"{self.strength[j]:.0%} of it. If it is only known afterwards, drop it."
            for j in self.giveaways
        ]

    def _alone(self, j: int) -> Basis:
        """Give a column's own regressors, with a coarse curve if that clearly helps."""
        library = self.library
        basis = self.table.basis(library, [j])
        if not basis.numbers or len(self.table.variables[j].levels) == 2:
            return basis
        curve = library.leading(library.line(j), 3)
        (test,) = added(library, [*basis.terms, curve], self.outcome.term, [[curve]])
        return replace(basis, slopes=(*basis.slopes, curve)) if test.clear else basis

    def _explained(self, basis: Basis) -> float:
        """Give the adjusted R²."""
        fit = Fit.of(self.library, basis, [self.outcome.term]).regression
        left = fit.residual[0, 0] / max(fit.moments.squares()[-1], 1e-300)
        return 1 - left * (self.library.n - 1) / fit.dof if fit.dof >= 1 else 0.0

    def _copies(self, order: Sequence[int]) -> dict[int, list[int]]:
        """Put each column under the first that it all but repeats."""
        library, alike = self.library, set()
        numbers = [j for j in order if not self.table.is_label(j)]
        known = 1 - library.stack([Gap(j) for j in numbers])
        pairs = (known * library.mass) @ known.T + 1e-300
        shared = pairs > np.maximum.outer(pairs.diagonal(), pairs.diagonal()) / 2
        lines = [library.line(j) for j in numbers]
        for terms in (lines, [library.scaled(term) for term in lines]):  # x and log x are copies
            values = library.stack(terms) * known
            weighted = values * library.mass
            sums = weighted @ known.T
            squares = ((weighted * values) @ known.T - sums**2 / pairs).clip(1e-150)
            cross = weighted @ values.T - sums * sums.T / pairs
            close = (
                shared & (cross**2 > COPY**2 * squares * squares.T) & (squares * squares.T > 1e-12)
            )
            alike |= {(numbers[a], numbers[b]) for a, b in np.argwhere(close)}
        copies: dict[int, list[int]] = {}
        for j in order:
            first = next((k for k in copies if (j, k) in alike or self._same_labels(j, k)), None)
            if first is None:
                copies[j] = []
            else:
                copies[first].append(j)
        return copies

    def _same_labels(self, j: int, k: int) -> bool:
        """Say whether two labels' mean squared canonical correlation is that of copies."""
        a, b = self.alone[j].groups, self.alone[k].groups
        if not (a and b) or min(a.size, b.size) < 0.8 * max(a.size, b.size):
            return False
        cells = self.library[a.index] * b.size + self.library[b.index]
        table = np.bincount(cells, self.library.mass, a.size * b.size).reshape(a.size, b.size)
        rows, columns = table.sum(axis=1), table.sum(axis=0)
        shared = (table**2 / np.outer(rows, columns).clip(1e-300)).sum() - 1
        return shared > COPY**2 * np.max(
            [np.count_nonzero(rows) - 1, np.count_nonzero(columns) - 1, 1]
        )

    def _fitting(self, order: Sequence[int]) -> list[int]:
        """Keep as many of the strongest as the rows allow."""
        room, kept = min(max(self.library.n / ROWS_PER_TERM, 1), MAX_FEATURES), []
        for j in order:
            basis = self.alone[j]
            size = basis.groups.size - 2 if basis.groups else 1 + (Gap(j) in basis.slopes)
            if size <= room:
                room -= size
                kept.append(j)
        if order and not kept:
            raise PdgmValueError("The rows are too few for these columns' levels. Merge some.")
        if dropped := [j for j in order if j not in kept]:
            self.notes.append(
                f"The rows allow for {len(kept)} columns at once, so these weaker ones were not "
                f"held equal: {self.table.source.listing(dropped)}."
            )
        return kept

    def _independent(self, columns: list[int]) -> list[int]:
        """Set aside, one by one, an idle column that the others all but determine.

        The rest come in the order of what they add to each other.
        """
        library, response = self.library, self.outcome.term
        while len(columns) > 1:
            curves = [t for j in columns for t in self.alone[j].slopes if not isinstance(t, Gap)]
            gains = _added(library, self.table.basis(library, columns), curves, response, columns)
            self.clear = {j for j in columns if gains[j].clear}
            columns.sort(key=lambda j: round(gains[j].dof - gains[j].statistic, 3))
            basis = self.basis(library, columns)
            tests = _added(library, replace(basis, slopes=()), [], response, columns)
            left = {j: self._left(j, float(tests[j].free.mean()), columns) for j in columns}
            order = sorted(columns, key=lambda j: (round(left[j], 4), -columns.index(j)))
            untold = [j for j in order if not tests[j].dof]  # as regions are, beside their towns
            idle = [j for j in order if j not in self.clear and j not in untold]
            going = [j for j in order if left[j] < 0] + [j for j in idle if left[j] <= 1 - COPY**2]
            if untold:  # towns that add nothing go before their regions
                going += [j for j in idle if tests[j].dof < len(tests[j].free)] + untold
            if not going:
                break
            columns.remove(going[0])
        return columns

    def _left(self, j: int, linear: float, columns: Sequence[int]) -> float:
        """Give the share of a column that the others leave.

        It is negative for a formula such as price times quantity, which goes before its factors.
        """
        if linear > SUSPECT or self.table.variables[j].levels:
            return linear
        library = self.library
        own = library[library.line(j)][0] * library.mass
        numbers = [k for k in columns if k != j and not self.table.variables[k].levels]
        numbers.sort(key=lambda k: -round(abs(library[library.line(k)][0] @ own), 3))
        if (key := (j, *sorted(numbers[:3]))) not in self.formulas:
            fit = select(library, self.table.basis(library, key[1:]), [library.line(j)])
            product = any(name.kind == "product" for name in fit.basis.names)
            left = fit.regression.residual[0, 0] / library.mass.sum()
            self.formulas[key] = left if product else 1
        left = self.formulas[key]
        return left - 1 if left < min(linear, 1 - COPY**2) / 2 else linear

    def chosen(self, library: Pilot, more: dict[Term, tuple[int, ...]] | None = None) -> Basis:
        """Choose the curves and products for the outcome, and keep those that a sandwich confirms.

        Sizes are read off this regression, so a term that a few odd rows bought would distort them.
        """
        response = self.outcome.term
        start = self.basis(library, [*self.columns, *self.table.controls])
        start = replace(start, numbers=(more or {}) | start.numbers)
        rows = {
            label: np.bincount(library[label.index], library.design.counts)
            for label in start.labels
        }
        thin = [label for label in start.labels if rows[label].min() < ROWS_PER_SLOPE]
        wide = tuple(label for label in start.labels if label not in thin)
        start = replace(start, labels=wide, slopes=(*start.slopes, *thin))
        # A curve in the fitted values and a product of labels can pass for each other: try both.
        starts = [start, crossed(library, start, response, ROWS_PER_CELL)]
        starts = starts[: 1 + (starts[1].slopes != start.slopes)]
        basis = min((select(library, one, [response]) for one in starts), key=_bic).basis
        basis = crossed(library, basis, response, ROWS_PER_CELL)
        basis = replace(basis, slopes=tuple(_centred(library, term) for term in basis.slopes))
        if not (new := [term for term in basis.terms if term not in start.terms]):
            return self._bent(library, basis)
        found = estimate(lambda f: f(library), [Plan(basis, response, (), coefficients=new)])
        parts = found.split([len(library[term]) for term in new])
        level = math.log(LEVEL / max(len(start.numbers) + len(wide), 1))
        weak = [term for term, part in zip(new, parts) if part.log_pvalue(separate=False) > level]
        lone = [t for t, own in basis.curved.items() if own[0] in weak and t in basis.numbers]
        basis = replace(
            basis,
            numbers={t: own for t, own in basis.numbers.items() if t not in weak},
            curved={t: own for t, own in basis.curved.items() if t not in lone},
            slopes=tuple(t for t in basis.slopes if t not in weak),
        )
        return self._bent(library, basis)

    def _bent(self, library: Pilot, basis: Basis) -> Basis:
        """Give each clear column a finer curve than it asked for, where the rows allow.

        A bend that is too slight for a test to find still biases a size.
        """
        curved = dict(basis.curved)
        lines = [t for t, own in basis.numbers.items() if len(own) == 1 and own[0] in self.clear]
        for line in lines if library.n >= ROWS_PER_SLOPE * len(lines) else ():
            size = (7 if line in curved else 2) + (library.scaled(line) is not line)
            size = min(size, len(library[library.curves(line)]))
            if size > curved.get(line, (None, 0))[1]:
                curved[line] = library.leading(line, size), size
        return replace(basis, curved=curved)

    def basis(self, library: Any, columns: Iterable[int]) -> Basis:
        """Start the regression. A level or a gap that stronger columns give away gets no term.

        "No internet", in each of six services, so belongs to the column that says which internet.
        """
        columns = list(columns)
        basis = self.table.basis(library, columns)
        own = [*basis.labels, *basis.numbers, *basis.slopes]
        terms = sorted(own, key=lambda term: columns.index(*columns_of(term)))
        levels = {label: Levels(label) for label in basis.labels}
        blocks: list[Term] = [levels.get(term, term) for term in terms]  # type: ignore[call-overload]
        scatter = library.moments(blocks).scatter
        squares, labels, gaps = scatter.diagonal().copy(), [], []
        for term, block in zip(terms, blocks):
            k = len(library[block])
            new = scatter.diagonal()[:k] > 1e-8 * squares[:k]
            if term in basis.slopes and new[0]:
                gaps.append(term)
            elif term in levels:
                rows = library[block] @ library.mass
                new |= squares[:k] <= 0  # a level that the pilot lacks may be in other rows
                place = (new.cumsum() - 1).clip(0)
                to = np.where(new, place, place[(rows * new).argmax()])  # the commonest takes them
                given = tuple(np.flatnonzero(~new).tolist())
                labels.append(
                    Merged(term.columns, (max(new.sum(), 1),), (None,), tuple(to.tolist()), given)
                )
            shared = whitener(scatter[:k, :k], squares[:k]).T @ scatter[:k, k:]
            scatter, squares = scatter[k:, k:] - shared.T @ shared, squares[k:]
        return replace(basis, labels=tuple(labels), slopes=tuple(gaps))
