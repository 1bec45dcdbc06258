"""The parts that columns play in a question: the outcome, and the groups that are compared."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdgm.display.text import format_number
from pdgm.errors import LimitError, PdgmTypeError, PdgmValueError, listing
from pdgm.events.boxes import Domain, Event, labels_in, read_event
from pdgm.questions.frequencies import domain
from pdgm.questions.table import Pilot, Table
from pdgm.questions.terms import Equals, Part
from pdgm.reading import dates
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.source import Source
from pdgm.stats.features import Features, Line, Term

MAX_LEVELS = 50  # that are compared in one table


class Outcome(NamedTuple):
    """The numbers whose mean is in question: a column, or an indicator for each of `levels`."""

    term: Term
    columns: tuple[int, ...]
    label: Hashable
    name: str  # as in "price" or "P(churn = Yes)"
    share: bool  # whether its mean is a probability
    levels: tuple[Hashable, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: Source, on: Any) -> "Outcome":
        """Read a column's label, or an event such as {"grade": "A"} or "price > 100"."""
        written = isinstance(on, str) and on.strip() not in source.labels and set(on) & set("<>=")
        if isinstance(on, Mapping) or written:
            source.describe([source.index(label) for label in labels_in(on, source.labels)])
            event = read_event(on, source.labels, partial(domain, source))
            if not event.domains:
                raise PdgmValueError("The outcome names no column. Write one such as {'y': 1}.")
            first = next(iter(event.domains.values())).label
            return cls(
                Holds(event, tuple(event.domains)),
                tuple(event.domains),
                first,
                f"P({event})",
                True,
            )
        j = source.index(on)
        v = source.variable(j)
        if len(v.levels) == 1:
            raise constant(v.label)
        if len(v.levels) == 2 and (not v.numbers or v.scores == [0, 1]):
            return cls(
                Equals(j, (v.scores[1],)), (j,), v.label, f"P({v.label} = {v.levels[1]})", True
            )
        if v.kind is Kind.CATEGORICAL and len(v.levels) > 2:
            check_levels(v, f"Name one of them, as in {{{v.label!r}: {v.levels[0]!r}}}.")
            return cls(Equals(j, tuple(v.scores)), (j,), v.label, f"P({v.label})", True, v.levels)
        steps = f"{v.label!r} counts in steps, from {v.levels[0]!r} up." if v.levels else ""
        return cls(
            Line(j),
            (j,),
            v.label,
            str(v.label),
            False,
            notes=(steps,) * bool(steps and not v.numbers),
        )

    def each_level(self) -> list["Outcome"]:
        """Give an outcome for the probability of each level."""
        return [
            self._replace(term=Part(self.term, (k,)), name=f"P({self.label} = {level})", levels=())
            for k, level in enumerate(self.levels)
        ]

    def single(self, call: str) -> "Outcome":
        """Refuse labels that have no one mean."""
        if self.levels:
            raise PdgmValueError(
                f"{self.label!r} has the levels {listing(self.levels, 4)}, and {call} follows one "
                f"number. Name a level, as in {{{self.label!r}: {self.levels[0]!r}}}."
            )
        return self

    def check(self, table: Table) -> None:
        """Refuse an outcome that is the same in every row."""
        if np.ptp(table.pilot()[self.term], axis=1).any():
            return
        moments = table.sum(partial(Features.moments, terms=[self.term]))
        if not moments.scatter.any():
            raise constant(self.name if isinstance(self.term, Holds) else self.label)


@dataclass(frozen=True, eq=False)
class Holds:
    event: Event
    columns: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        rows, domains = features.rows, self.event.domains
        columns = {j: rows.codes(j) if own.codes else rows.values(j) for j, own in domains.items()}
        return self.event.holds(columns)[None].astype(float)


@dataclass(frozen=True)
class Bands:
    """Whether a number lies in each of the bands that some rising cuts make."""

    column: int
    cuts: tuple[float, ...]

    def __call__(self, features: Features) -> np.ndarray:
        band = np.searchsorted(self.cuts, features.rows.values(self.column))
        return (band == np.arange(len(self.cuts) + 1)[:, None]).astype(float)


def segments(table: Table, library: Pilot, j: int) -> tuple[Term, list[Hashable]]:
    """Give an indicator and a name for each level of a column, or each quarter of a number."""
    v = table.variables[j]
    if len(v.levels) > 1:
        check_levels(v, "Merge the rare ones.")
        return Equals(j, tuple(v.scores)), list(v.levels)
    *quartiles, top = library.quantiles(j, [0.25, 0.5, 0.75, 1])
    values = library.rows.values(j)
    cuts = sorted({q for q in quartiles if q < top}) or np.unique(values)[-2:-1].tolist()
    if not cuts:
        raise one_group(v.label)
    words = [spell(v, cut) for cut in cuts]
    inner = [f"over {low} to {high}" for low, high in pairwise(words)]
    return Bands(j, tuple(cuts)), [f"up to {words[0]}", *inner, f"over {words[-1]}"]


def pair(source: Source, j: int, between: Any) -> tuple[float, float]:
    """Read two values of a column as its numbers or scores."""
    v = source.variable(j)
    check_pair(v, between)
    own = Domain.of(j, v)
    low, high = (v.scores[own.code(x)] if own.codes else own.number(x) for x in between)
    if low == high or not np.isfinite([low, high]).all():
        raise PdgmValueError(f"between={between!r} must name two different values of {v.label!r}.")
    return low, high


def plain(variable: Variable, value: float) -> Any:
    """Give the level, date or number that a score stands for. A gap is "missing"."""
    if np.isnan(value):
        return "missing"
    if variable.levels and value in variable.scores:
        return variable.levels[variable.scores.index(value)]
    if variable.zone is None:
        return float(value)
    date = dates.spell(value, variable.zone)
    return str(pd.Period(date, variable.period)) if variable.period else date


def spell(variable: Variable, value: float, span: float = 0) -> str:
    """Write a value as its column does, finely enough to tell it from one that is `span` away."""
    found = plain(variable, value)
    if not isinstance(found, float):
        return str(found)
    digits = 3 + int(np.clip(np.log10(abs(found) / span + 1) - 0.5, 0, 6)) if span else 3
    text = format_number(found, digits + (digits > 3))
    if 1000 <= found < 2200 and re.search("year|yr|date", str(variable.label), re.IGNORECASE):
        text = text.replace(",", "")
    return (variable.unit or "{}").replace("{}", text)


def amount(value: float, share: bool, sign: str = "+") -> str:
    """Write a change in the outcome; that in a probability counts in percentage points."""
    number = format_number(
        abs(value) * (100 if share else 1), 2 if share and abs(value) < 0.1 else 3
    )
    return ("-" if value < 0 else sign) + number


class _Bare(str):
    __slots__ = ()
    __repr__ = str.__str__


def names(labels: Any, most: int = 12) -> str:
    """List labels in a sentence, without quotes."""
    return listing(map(_Bare, labels), most)


def check_pair(variable: Variable, between: Any) -> None:
    if not (isinstance(between, tuple | list) and len(between) == 2):
        raise PdgmTypeError(f"between={between!r} must be a pair of values of {variable.label!r}.")


def check_levels(variable: Variable, way_out: str) -> None:
    if len(variable.levels) > MAX_LEVELS:
        raise LimitError(
            f"{variable.label!r} has {len(variable.levels):,} levels, and at most {MAX_LEVELS} can "
            f"be compared. {way_out}"
        )


def constant(label: Hashable) -> PdgmValueError:
    return PdgmValueError(
        f"The outcome {label!r} is the same in every row, so nothing moves it. Choose another."
    )


def one_group(label: Hashable) -> PdgmValueError:
    return PdgmValueError(
        f"{label!r} has only one value in these rows, so there is nothing to compare. Choose "
        "another column, or add rows."
    )
