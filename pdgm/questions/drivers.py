"""`df.gm.drivers`: the columns that matter for an outcome, given the rest."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.questions import gaps, timing
from pdgm.questions.averages import Answers, Plan, Shift, estimate, terms_of
from pdgm.questions.candidates import Candidates, usable
from pdgm.questions.drivers_result import Drivers
from pdgm.questions.roles import Outcome, plain, spell
from pdgm.questions.table import MAX_FEATURES, Pilot, Table
from pdgm.questions.terms import Gap, Merged, columns_of
from pdgm.sources.source import Source
from pdgm.stats.basis import LEVEL, Basis
from pdgm.stats.features import Product, Term
from pdgm.stats.multiplicity import adjust

FDR = 0.05
GRID = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles at which a curve is compared
LEAST = 5  # rows in the pilot, for a level to be compared
COMMON = 0.02  # the share of rows from which a level is preferred, to tell a driver's size
MAX_LEVELS = 30  # the commonest, which are compared
TURN = 0.2  # the share of its range by which a curve must come back, to be a U or a peak
BEND = 0.75  # the share of its change in one half, from which a curve levels off or steepens


class _Column(NamedTuple):
    """A column's values that are compared, each with the first. NaN stands for a gap."""

    values: np.ndarray
    ordered: int  # how many of them lie in order
    terms: list[Term]  # the curves and products that were chosen for it


def drivers(source: Source, on: Any, labels: Any) -> Drivers:
    outcome = Outcome.of(source, on)
    columns, spare, notes = usable(source, labels, outcome.columns)
    table = Table(
        timing.adjusted(source, outcome.columns, columns), outcome.columns, [*columns, *spare]
    )
    outcome.check(table)
    if not outcome.levels:
        return _drivers(table, outcome, columns, spare, notes, FDR)
    each = [
        _drivers(table, one, columns, spare, notes, FDR / len(outcome.levels))
        for one in outcome.each_level()
    ]
    return Drivers.of_levels(dict(zip(outcome.levels, each)), outcome.name)


def _drivers(
    table: Table,
    outcome: Outcome,
    columns: list[int],
    spare: list[int],
    notes: list[str],
    fdr: float,
) -> Drivers:
    source = table.source
    found = Candidates(table, outcome, columns, spare)
    missing = gaps.settle(table, [*found.columns, *table.controls], outcome.term)
    library = table.pilot(missing.observed, measured=table.columns)
    basis = found.chosen(library)
    compared = {j: _compared(table, library, basis, j) for j in found.columns}
    chosen = list(dict.fromkeys(term for own in compared.values() for term in own.terms))
    shifts = [
        Shift(j, own.values[0], value, missing.weight)
        for j, own in compared.items()
        for value in own.values[1:]
    ]
    plans = [Plan(basis, outcome.term, shifts, missing.weight, chosen)]
    judged = [j for j in found.copies if len(table.variables[j].levels) <= MAX_FEATURES]
    for j in judged:
        terms = tuple(terms_of(found.alone[j]))
        plans.append(Plan(Basis({}, (), slopes=terms), outcome.term, (), coefficients=terms))
    long = table.sample.n < table.n - 0.5
    answers = estimate(table.sum, plans, pilot=library if long else None)
    sizes = [len(own.values) - 1 for own in compared.values()]
    sizes += [len(library[term]) for term in chosen]
    sizes += [len(found.library.stack(plan.coefficients)) for plan in plans[1:]]
    parts = iter(answers.split(sizes))
    contrasts = {j: next(parts) for j in compared}
    extras = {term: next(parts).guarded().log_pvalue(separate=False) for term in chosen}
    alone = _adjusted({j: next(parts).guarded().log_pvalue(table.is_label(j)) for j in judged})
    # A curve or a product was chosen among many, so its own test must clear a stricter level.
    stricter = math.log(FDR / LEVEL * len(compared))
    logs = {
        j: min(
            [
                contrasts[j].guarded().log_pvalue(table.is_label(j)),
                *(extras[t] + stricter for t in own.terms),
            ]
        )
        for j, own in compared.items()
    }
    given = _adjusted(logs)
    rows = {}
    for j in (j for j in compared if given[j] <= fdr):
        clear = [t for t in compared[j].terms if extras[t] + stricter < math.log(fdr)]
        bent = [term for term in compared[j].terms if extras[term] < math.log(LEVEL)]
        partners = sorted({k for term in clear for k in columns_of(term)} - {j})
        rows[source.labels[j]] = _row(
            table, library, j, compared[j]._replace(terms=bent), contrasts[j]
        ) | {
            "pvalue": math.exp(logs[j]),
            "adjusted": given[j] * FDR / fdr,
            "depends_on": tuple(sorted((source.labels[k] for k in partners), key=repr)),
            "copies": tuple(source.labels[k] for k in found.copies[j]),
        }
    index = pd.Index(list(rows), object, name="column", tupleize_cols=False)
    ranked = pd.DataFrame(list(rows.values()), index, Drivers.COLUMNS)
    others = [j for j in judged if source.labels[j] not in rows]

    def named(columns: Sequence[int]) -> tuple:
        return tuple(source.labels[k] for j in columns for k in (j, *found.copies[j]))

    return Drivers(
        outcome.label,
        round(table.n),
        named([j for j in others if alone[j] <= fdr]),
        named([j for j in others if alone[j] > fdr]),
        named(found.giveaways),
        (*found.notes, *missing.notes(table), *outcome.notes, *notes, *table.notes()),
        ranked.sort_values("strength", ascending=False, kind="stable"),
        outcome.name,
        outcome.share,
    )


def _adjusted(log_pvalues: dict[int, float]) -> dict[int, float]:
    pvalues = np.exp(list(log_pvalues.values()))
    return dict(zip(log_pvalues, adjust(pvalues, np.ones(len(pvalues), bool), "fdr_bh").tolist()))


def _compared(table: Table, library: Pilot, basis: Basis, j: int) -> _Column:
    """Choose a label's common levels, or a number's 5% and 95% points and those between."""
    curve = [term for line, (term, _) in basis.curved.items() if line in basis.numbers]
    products = [term for term, own in basis.numbers.items() if len(own) > 1]
    chosen: list[Term] = [*curve, *products, *(t for t in basis.slopes if isinstance(t, Product))]
    terms, v = [term for term in chosen if j in columns_of(term)], table.variables[j]
    if table.is_label(j):
        counts = np.bincount(library.rows.codes(j), library.design.counts, len(v.levels) + 1)
        terms_of_j = (t for t in (*basis.labels, *basis.slopes) if columns_of(t) == {j})
        counts[list(next(t for t in terms_of_j if isinstance(t, Merged)).given)] = 0
        common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
        common = common[: max(np.count_nonzero(counts >= LEAST), 1)]
        return _Column(np.array([*v.scores, np.nan])[common], 0, terms)
    values = np.unique(library.quantiles(j, GRID))
    if len(values) == 1:  # most rows share one value: compare it with the others' middle one
        rest = library.rows.values(j)[~library.rows.gaps(j)]
        rest = np.sort(rest[rest != values[0]])
        values = np.unique([*values, *rest[len(rest) // 2 :][:1]])
    if not set(curve + products) & set(terms) and len(values) > 2:
        values = values[[0, -1]]
    gap = Gap(j) in basis.slopes and library[Gap(j)].sum() >= LEAST
    return _Column(np.append(values, [np.nan] * int(gap)), len(values), terms)


def _row(
    table: Table, library: Pilot, j: int, column: _Column, contrasts: Answers
) -> dict[str, Any]:
    """Choose the two values that tell a driver's story, and name its shape."""
    v, k = table.variables[j], column.ordered
    span = np.ptp(column.values[:k]) if k else 0
    rows = np.eye(len(column.values))[:, 1:]
    heights, (first, second) = rows @ contrasts.value, np.triu_indices(len(rows), 1)
    if not len(first):
        first = second = np.zeros(1, int)
    pairs = contrasts.combined(rows[second] - rows[first])
    strength, shares = _strength(library, j, column, heights, rows @ contrasts.cov @ rows.T)
    sure = np.abs(pairs.value) - 2 * pairs.guarded().se
    common = (np.minimum(shares[first], shares[second]) >= COMMON) & (sure > 0)
    best = int((np.where(common, sure - 2 * pairs.se, -np.inf) if common.any() else sure).argmax())
    shape = direction = ""
    if k > 1:
        place = {pair: at for at, pair in enumerate(zip(first.tolist(), second.tolist()))}
        clear = np.abs(pairs.value) > 2 * pairs.se
        if second[best] < k or clear[first < k][second[first < k] < k].any():  # not only the gaps
            best, shape = (
                place[0, k - 1],
                _bend(column.values[:k], heights[:k]) * bool(column.terms),
            )
            direction = ("up" if pairs.value[best] > 0 else "down") * bool(clear[best])
            for name, turn in (("U", heights[:k].argmin()), ("peak", heights[:k].argmax())):
                arms = [place.get((0, turn), -1), place.get((turn, k - 1), -1)]
                if -1 in arms or not clear[arms].all():
                    continue
                if np.abs(pairs.value[arms]).min() > TURN * np.ptp(heights[:k]):
                    fall, rise = np.abs(pairs.value[arms])
                    best = arms[int(fall < 2 * rise)]  # to pick the larger would overstate it
                    shape, direction = f"{name} at {spell(v, column.values[turn], span)}", "both"
            shape *= bool(direction)
    ends = column.values[[first[best], second[best]]]
    found = {name: own[0] for name, own in pairs[best].columns("difference").items()}
    words = {
        "change": " → ".join(spell(v, x, span) for x in ends),
        "direction": direction,
        "shape": shape,
    }
    return (
        found | words | {"from": plain(v, ends[0]), "to": plain(v, ends[1]), "strength": strength}
    )


def _strength(
    library: Pilot, j: int, column: _Column, heights: np.ndarray, cov: np.ndarray
) -> tuple[float, Any]:
    """Give the sd of a column's part of the prediction, and the share of rows at each value."""
    values, k, gap = library.rows.values(j), column.ordered, library.rows.gaps(j)
    at = np.where(np.isnan(column.values)[:, None], gap, (values == column.values[:, None]) & ~gap)
    shares = at @ library.mass / library.mass.sum()
    parts = np.where(at.any(axis=0), heights @ at, heights @ shares / max(shares.sum(), 1e-300))
    noise = 0.0 if k else shares @ cov.diagonal() - shares @ cov @ shares  # many levels add up
    if k > 1:
        line = np.interp(values, column.values[:k], heights[:k])
        parts, shares[:k] = np.where(gap & (len(heights) > k), heights[-1], line), 1
    return math.sqrt(max(np.cov(parts, aweights=library.mass, ddof=0) - noise, 0)), shares


def _bend(values: np.ndarray, heights: np.ndarray) -> str:
    """Say whether most of a curve's change lies in one half of the range."""
    if len(values) < 3 or heights[-1] == 0:
        return ""
    early = np.interp((values[0] + values[-1]) / 2, values, heights) / heights[-1]
    return "levels off" if early > BEND else "steepens" if early < 1 - BEND else ""
