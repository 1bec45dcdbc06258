"""`df.gm.explain_change`: a difference in means, split by what each column's shift contributes.

This is the decomposition of Oaxaca and Blinder with pooled coefficients and an indicator for the
group (Fortin 2008), on curves and products.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.events.boxes import describe, read_event
from pdgm.questions import gaps, timing
from pdgm.questions.averages import Piece, Plan, Shift, estimate
from pdgm.questions.candidates import Candidates, usable
from pdgm.questions.change_result import Change
from pdgm.questions.frequencies import domain
from pdgm.questions.roles import Holds, Outcome, check_pair, one_group, plain, spell
from pdgm.questions.table import WIDER, Pilot, Table, mass_of
from pdgm.questions.terms import Held, Part, Stacked, columns_of
from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.stats.basis import Basis
from pdgm.stats.features import Features, Product, Term
from pdgm.stats.moments import group_sums

APART = 0.9  # with this share of rows beyond the other group's values, a column names the group


@dataclass(frozen=True)
class _Share:
    """A column's part of the prediction. Columns share a product equally.

    A slope that differs between the groups counts with the mean of the two: `values` has one of
    `by` for each.
    """

    column: int
    by: int
    values: tuple[float, ...]
    among: Term

    def pieces(self, features: Features, terms: Sequence[Term]) -> Iterator[Piece]:
        own = [term for term in terms if self.column in columns_of(term)]
        shares = {term: 1 / len(columns_of(term) - {self.by}) for term in own}
        for value in self.values:
            yield Piece(0.5, Held(features, self.by, value), shares)


def explain_change(source: Source, on: Any, by: Hashable, between: Any, labels: Any) -> Change:
    outcome, j = Outcome.of(source, on).single("explain_change"), source.index(by)
    if j in outcome.columns:
        raise PdgmValueError(f"{by!r} is both the outcome and by=. Name it once.")
    groups, titles, notes = _groups(source, j, between)
    columns, spare, left_out = usable(source, labels, (*outcome.columns, j))
    table = Table(timing.unadjusted(source), [*outcome.columns, j], [*columns, *spare], groups)
    later, whole = Part(groups, (1,)), table.pilot()
    cases, masses, sums = table.sum(partial(_tally, groups, outcome.term))
    if (whole[groups].sum(axis=0) > 1).any():
        raise PdgmValueError(f"The groups {listing(titles)} share rows. Name two that do not.")
    for title, count, seen in zip(titles, cases, whole[groups].any(axis=1)):
        if count < 2 or not seen:
            raise PdgmValueError(f"Too few rows ({count:,.0f}) have {by!r} = {title}.{WIDER}")
    outcome.check(table)
    if apart := [k for k in columns if _apart(table, whole, groups, k) > APART]:
        notes.append(f"Left out, since they all but name the group: {source.listing(apart)}.")
    found = Candidates(table, outcome, [k for k in columns if k not in apart], spare)
    missing = gaps.settle(table, found.columns, outcome.term, later)
    library = table.pilot(missing.observed, measured=[j, *columns], additive=True)
    values = tuple(float(whole.rows.values(j)[row > 0].min()) for row in whole[groups])
    group: dict[Term, tuple[int, ...]] = {whole.standardised(later) or later: (j,)}
    basis = found.chosen(library, group)
    shares = [_Share(k, j, values, Product(missing.weight, groups)) for k in found.columns]
    plans = [Plan(Basis(group, ()), outcome.term, [Shift(j, values[0], values[1])])]
    plans += [Plan(basis, outcome.term, shares, missing.weight)] * bool(shares)
    answers, _ = missing.sharpened(estimate(table.sum, plans, missing.controls))
    means, rows = sums / masses, np.eye(len(answers.value))
    answers = replace(answers, value=np.append(means[1] - means[0], answers.value[1:]))
    steps = rows[2::2] - rows[1::2]
    parts = answers.combined(np.array([*steps, rows[0] - steps.sum(axis=0), rows[0]]))
    labelled = {k: _by_level(table, k) for k in found.columns}
    moved = table.sum(partial(_moved, groups, labelled))
    index = [*(source.labels[k] for k in found.columns), outcome.label]
    parts_table = pd.DataFrame(
        parts[:-1].columns("contribution"),
        pd.Index(index, object, name="column", tupleize_cols=False),
    )
    parts_table["share"] = parts_table.contribution / (answers.value[0] or np.nan)
    parts_table["shift"] = [
        *(_shift(table, whole, k, own) for k, own in zip(found.columns, moved)),
        "",
    ]
    parts_table["copies"] = [
        *(tuple(source.labels[c] for c in found.copies[k]) for k in found.columns),
        (),
    ]
    order = np.argsort(-np.abs(parts.value[:-1]), kind="stable")
    if found.aside:
        notes.append(f"The other columns already say what these do: {source.listing(found.aside)}.")
    total = parts[-1].columns("total")
    return Change(
        outcome.label,
        source.labels[j],
        tuple(titles),
        (float(means[0]), float(means[1])),
        float(answers.value[0]),
        round(table.n),
        (*found.notes, *notes, *missing.notes(table), *outcome.notes, *left_out, *table.notes()),
        parts_table.iloc[order],
        (float(total["low"][0]), float(total["high"][0])),
        outcome.name,
        outcome.share,
    )


def _groups(source: Source, j: int, between: Any) -> tuple[Term, list[str], list[str]]:
    """Give the two groups' indicators and names. By default they are the first and the last."""
    v, notes = source.variable(j), []
    if between is None:
        if v.kind is Kind.CATEGORICAL and len(v.levels) > 2 and not v.numbers:
            raise PdgmValueError(
                f"{v.label!r} has the levels {listing(v.levels, 4)}. Name two of them, as in "
                f"between={v.levels[:2]!r}."
            )
        ends = source.sum(partial(_Ends.of, j), [j])
        if not ends.low < ends.high:
            raise one_group(v.label)
        between = [plain(v, x) for x in (ends.low, ends.high)]
        if len(v.levels) != 2:
            notes.append(
                f"This compares the first and the last {v.label!r}; between= names others."
            )
    check_pair(v, between)
    events = [read_event({v.label: x}, source.labels, partial(domain, source)) for x in between]
    titles = [
        describe(event, event.domains[j]).removeprefix("= ") if event.boxes else str(x)
        for x, event in zip(between, events)
    ]
    if not v.levels and not any(isinstance(x, list | set | pd.Interval) for x in between):
        titles = [spell(v, domain(source, v.label).number(x)) for x in between]
    return Stacked(tuple(Holds(event, (j,)) for event in events)), titles, notes


@dataclass(frozen=True)
class _Ends:
    low: float
    high: float

    @classmethod
    def of(cls, j: int, chunk: Chunk) -> "_Ends":
        values, mass = chunk.values(j), chunk.design.mass
        known = values[~np.isnan(values) & (True if mass is None else mass > 0)]
        return cls(known.min(initial=np.inf), known.max(initial=-np.inf))

    def __add__(self, other: "_Ends") -> "_Ends":
        return _Ends(min(self.low, other.low), max(self.high, other.high))


def _tally(groups: Term, response: Term, features: Features) -> np.ndarray:
    """Sum the cases, their mass and the outcome in each group."""
    mass, counts = mass_of(features), features.design.counts
    sums = np.array(
        [np.ones(len(mass)) if counts is None else counts, mass, mass * features[response][0]]
    )
    return sums @ features[groups].T


def _apart(table: Table, library: Pilot, groups: Term, j: int) -> float:
    """Give the share of rows whose value the other group lacks, or does not reach."""
    values, gap = library.rows.values(j), library.rows.gaps(j)
    first, second = library[groups] > 0
    outside = np.zeros(len(values), bool)
    for own, other in ((first, second), (second, first)):
        seen = values[other & ~gap]
        if table.is_label(j):
            beyond = ~np.isin(values, seen)
        else:
            beyond = (values < seen.min(initial=np.inf)) | (values > seen.max(initial=-np.inf))
        outside |= own & np.where(gap, not gap[other].any(), beyond)
    return float(outside @ library.mass / library.mass.sum())


def _by_level(table: Table, j: int) -> bool:
    v = table.variables[j]
    return bool(v.levels) and (not v.numbers or len(v.levels) == 2 or table.is_label(j))


def _moved(groups: Term, labelled: dict[int, bool], features: Any) -> list[np.ndarray]:
    """Sum each column's mass in each group: at each level, or in all and times its value."""
    rows, sums, masses = features.rows, [], features[groups] * mass_of(features)
    for j, levels in labelled.items():
        mass = masses * ~rows.gaps(j)
        if levels:
            codes, size = rows.chunk.codes(j).clip(0), len(rows.chunk.variables[j].levels)
            sums.append(group_sums(mass, codes, size))
        else:
            sums.append(np.array([mass.sum(axis=1), mass @ rows.values(j)]).T)
    return sums


def _shift(table: Table, library: Pilot, j: int, sums: np.ndarray) -> str:
    """Say how a column moved: its mean, or the share of the level that moved most."""
    v = table.variables[j]
    if not sums.any(axis=1).all():
        return "missing in one group"
    if not _by_level(table, j):
        span = np.ptp(library.rows.values(j)) / 10
        return " → ".join(spell(v, mean, span) for mean in sums[:, 1] / sums[:, 0])
    shares = sums / sums.sum(axis=1, keepdims=True)
    k = 1 if len(v.levels) == 2 else np.abs(shares[1] - shares[0]).round(9).argmax()
    name = "" if v.levels == (0, 1) else f"{v.levels[k]} "
    return f"{name}{shares[0, k]:.0%} → {shares[1, k]:.0%}"
