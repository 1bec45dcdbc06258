"""Find a table's layout: as the user declared it, and otherwise by the reading rules."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pdgm.errors import LimitError, PdgmValueError
from pdgm.reading import clock, units
from pdgm.reading.clock import Clock
from pdgm.reading.schema import Variable
from pdgm.sources.chunk import Chunk
from pdgm.sources.layout import Declared, Layout, Units, check_weights, times_of

FULL = 0.7  # of the grid of units by times, from which an unnamed column is the units of a panel
MAX_KEYS = 30  # columns that are tried as the units of a panel


class Table(Protocol):
    """What the rules ask of a source, which takes its rows as independent meanwhile."""

    labels: tuple

    def indices(self, labels: Any) -> tuple[int, ...]: ...
    def listing(self, columns: Sequence[int]) -> str: ...
    def describe(self, columns: Sequence[int]) -> list[Variable]: ...
    def variable(self, j: int) -> Variable: ...
    def sum(self, function: Any, columns: Sequence[int]) -> Any: ...
    def keys(self, columns: Sequence[int]) -> Chunk: ...
    def dated(self) -> list[int]: ...
    def discrete(self) -> list[int]: ...
    def units(self, columns: Sequence[int]) -> Units: ...


class Timed(NamedTuple):
    """Columns that name each row: the time, and in a panel the units."""

    time: tuple[int, ...]
    clock: Clock
    series: Units | None
    copies: tuple[int, ...] = ()


def find(
    table: Table, declared: Declared, free: Collection[int], follows: Collection[str], lagged: bool
) -> Layout:
    """Give the layout. The rules look only at `free` columns, and keep what the method `follows`.

    If the call is `lagged`, even a handful of steps are time.
    """
    said = {part: table.indices(getattr(declared, part)) for part in declared.parts}
    free = [j for j in free if not any(j in columns for columns in said.values())]
    layout, notes = _survey(table, said), []
    guess = declared.cluster is None and not layout.is_survey
    named = [] if not guess else _named_units(table, free)
    timed = None
    if "time" in said:
        timed = _declared_time(table, said, named, free if guess else [])
    elif declared.time is None and not layout.is_survey:
        given = [table.units(said["cluster"])] if "cluster" in said else named
        timed = _found_time(table, free, given, free if guess else [])
    if timed and (series := timed.series) and guess and len(series.columns) == 1:
        named = [it for it in named if it.columns != series.columns]
        if "time" not in said and units.is_serial(series.sizes):
            timed = None
        elif len(series) >= units.UNITS:
            named.append(series)
    if named:
        named.sort(key=lambda it: (len(it), table.listing(it.columns)))
        others = [j for it in named[1:] for j in it.columns if j not in named[0].columns]
        notes += [
            f"{table.listing(others)} could be too, but fewer clusters are the safer choice."
        ] * bool(others)
        layout = replace(layout, cluster=named[0])
    if timed and ("time" in said or lagged or len(timed.clock.times) >= clock.STEPS):
        layout = replace(
            layout, time=timed.time, copies=timed.copies, clock=timed.clock, series=timed.series
        )
    return _followed(table, layout, said, follows, notes)


def _followed(
    table: Table, layout: Layout, said: Collection[str], follows: Collection[str], more: list[str]
) -> Layout:
    """Keep what the method follows, and say what was taken and what was not."""
    notes = []
    if cluster := layout.cluster:
        names = table.listing([j for j, role in layout.roles.items() if role == "cluster"])
        if "cluster" not in follows:
            layout = replace(layout, cluster=None)
            notes.append(f"{names} repeats, so rows may not be independent. This takes them to be.")
        else:
            off = "" if "cluster" in said else "; df.gm(cluster=False) turns that off"
            notes += [" ".join([f"Rows are in {len(cluster):,} clusters, by {names}{off}.", *more])]
    if its := layout.clock:
        names, each = table.listing(layout.time), layout.series
        if "time" not in follows:
            notes += [f"Rows follow each other in {names}, and this takes them as independent."] * (
                not layout.cluster
            )
            layout = replace(layout, time=(), copies=(), clock=None, series=None)
        else:
            steps = f"{len(its.times):,} {'steps' if its.spacing else 'uneven steps'}"
            within = f", within each of {table.listing(each.columns)}" if each else ""
            off = "" if "time" in said else "; df.gm(time=False) turns that off"
            also = f" The same time is in {table.listing(layout.copies)}." * bool(layout.copies)
            notes.append(f"Rows are in time: {steps} of {names}{within}{off}.{also}")
    if layout.weights is not None:
        notes.append(f"Rows are weighted by {table.listing([layout.weights])}.")
    if layout.strata:
        notes.append(
            f"Rows are in {len(layout.strata):,} strata, by {table.listing(layout.strata.columns)}."
        )
    return replace(layout, notes=tuple(notes))


def _survey(table: Table, said: dict[str, tuple[int, ...]]) -> Layout:
    """Give the declared clusters, strata and weights."""
    layout, strata = Layout(), said.get("strata", ())
    if strata:
        layout = replace(layout, strata=table.units(strata))
    if "cluster" in said:
        cluster = table.units(list(dict.fromkeys([*strata, *said["cluster"]])))
        if len(cluster) <= (len(layout.strata) if layout.strata else 1):
            raise PdgmValueError(
                f"There are too few clusters in {table.listing(said['cluster'])} to judge chance "
                f"by: it takes at least two{' in a stratum' * bool(strata)}."
            )
        layout = replace(layout, cluster=cluster)
    if "weights" in said:
        if len(said["weights"]) != 1:
            raise PdgmValueError("weights= names one column. Multiply several into one.")
        (j,) = said["weights"]
        if not table.variable(j).numbers:
            raise PdgmValueError(f"The weights in {table.listing([j])} must be numbers.")
        total, n = table.sum(partial(check_weights, {j: table.variable(j)}, j), [j])
        if not total:
            raise PdgmValueError(f"The weights in {table.listing([j])} are all 0.")
        layout = replace(layout, weights=j, mean_weight=total / n)
    return layout


def _named_units(table: Table, free: Sequence[int]) -> list[Units]:
    """Find the columns that are named like a unit, repeat, and hold no measurements."""
    columns = [j for j in free if units.name_says(table.labels[j])]
    found = []
    for j, variable in zip(columns, table.describe(columns)):
        if variable.problem or variable.time or 0 < len(variable.levels) < units.UNITS:
            continue
        try:
            its = table.units([j])
        except LimitError:
            continue
        coded = units.name_says(variable.label) == "code"
        values = its.values[0].to_numpy()
        held = values >= 0 if variable.levels else ~np.isnan(values)
        values, sizes = values[held], its.sizes[held]
        if not (units.are_clusters(sizes, coded) and units.are_clusters(its.sizes, coded)):
            continue
        if variable.levels or not (
            (values % 1).any() if coded else units.is_measured(values, sizes)
        ):
            found.append(its)
    return found


def _clock(rows: Chunk, time: Sequence[int]) -> tuple[Clock, np.ndarray]:
    """Give the clock, and each row's place on it."""
    places, times = pd.factorize(times_of(rows, time), sort=True)
    return Clock.of(times, len(time) > 1 or rows.variables[time[0]].zone is not None), places


def _tells_time(variable: Variable) -> bool:
    return not variable.problem and (not variable.levels or clock.numbers_of(variable) is not None)


def _names_rows(table: Table, time: Sequence[int], series: Units | None) -> bool:
    """Whether no two rows share their time and unit."""
    rows = table.keys(list(dict.fromkeys([*time, *(series.columns if series else ())])))
    places, times = pd.factorize(times_of(rows, time))
    held = places >= 0
    keys = places[held] + (series(rows)[held] * len(times) if series else 0)
    once = rows.weights is None or rows.weights[held].max(initial=0) <= 1
    return bool(once) and len(pd.unique(keys)) == len(keys)


def _panels(
    table: Table, time: Sequence[int], each: np.ndarray, free: Sequence[int]
) -> Iterator[Units]:
    """Give the columns, alone or in pairs, whose values could fill a grid with the times.

    `each` counts the rows at each time.
    """
    least, most = each.max(), each.mean() / FULL
    if least > most:
        return
    columns = [j for j in table.discrete() if j in free and j not in time][:MAX_KEYS]
    columns = [
        j
        for j, v in zip(columns, table.describe(columns))
        if not (v.problem or v.time or clock.part_of(v)) and len(v.levels) <= most
    ]
    singles = sorted((table.units([j]) for j in columns), key=partial(_preference, table))
    singles = [it for it in singles if 1 < len(it) <= most]
    yield from (it for it in singles if len(it) >= least)
    for a, b in combinations(singles, 2):
        if least <= len(a) * len(b) <= 2 * most and max(len(a), len(b)) < least:
            yield table.units([*a.columns, *b.columns])


def _preference(table: Table, its: Units) -> tuple:
    label = table.labels[its.columns[0]]
    return not units.name_says(label), not table.variable(its.columns[0]).levels, str(label)


def _timed(
    table: Table, time: Sequence[int], given: Sequence[Units], free: Sequence[int]
) -> Timed | None:
    """Tell whether a time names each row: alone, with given units, or on a nearly full grid."""
    rows = table.keys(time)
    found, places = _clock(rows, time)
    held = places >= 0
    each = np.bincount(places[held], None if rows.weights is None else rows.weights[held])
    if len(each) < 2 or each.sum() < 0.9 * rows.n:
        return None
    if each.max() == 1:
        return Timed(tuple(time), found, None)
    for series in sorted(given, key=len):
        if len(series) >= each.max() and _names_rows(table, time, series):
            return Timed(tuple(time), found, series)
    for series in _panels(table, time, each, free) if len(each) > 2 else ():
        if _names_rows(table, time, series):
            return Timed(tuple(time), found, series)
    return None


def _found_time(
    table: Table, free: Sequence[int], given: Sequence[Units], keys: Sequence[int]
) -> Timed | None:
    columns = [j for j in free if clock.name_says(table.labels[j])]
    columns = sorted({*columns, *(j for j in table.dated() if j in free)})
    variables = [(j, v) for j, v in zip(columns, table.describe(columns)) if _tells_time(v)]
    variables.sort(key=lambda pair: str(pair[1].label))
    parts = {j: part for j, v in variables if (part := clock.part_of(v))}
    found = []
    failed: list[set[int]] = []
    for time in sorted(clock.candidates(parts), key=len, reverse=True):
        if any(finer > set(time) for finer in failed):
            continue
        try:
            timed = _timed(table, time, given, keys)
        except LimitError:
            continue
        if not timed:
            failed.append(set(time))
        elif _is_credible(timed):
            found.append(timed)
    if not found:
        return None
    best = min(found, key=_doubt)
    alike = [  # other dates may tell something else, such as a birth, unless they keep step
        it
        for it in found
        if it.clock.spacing
        and len(it.clock.steps) == len(best.clock.steps)
        and (not it.clock.dated or np.array_equal(it.clock.steps, best.clock.steps))
    ]
    return best._replace(copies=tuple({j for it in alike for j in it.time} - set(best.time)))


def _is_credible(timed: Timed) -> bool:
    """A number that is named like a time may be how long something took, unless it keeps steps."""
    steps, series = len(timed.clock.times), timed.series
    if not (timed.clock.dated or timed.clock.spacing):
        return False
    # A customer's three orders are clustered rows, but no series.
    return not series or series.sizes.mean() >= min(clock.STEPS, FULL * steps)


def _doubt(timed: Timed) -> tuple:
    """Prefer a grid, one series to a panel, more steps, a calendar, and fewer columns."""
    its = timed.clock
    return not its.spacing, len(timed.series or ()), -len(its.times), not its.dated, len(timed.time)


def _declared_time(
    table: Table, said: dict[str, tuple[int, ...]], named: Sequence[Units], keys: Sequence[int]
) -> Timed:
    time, names = said["time"], table.listing(said["time"])
    if "weights" in said or "strata" in said:
        raise PdgmValueError("time= does not go with weights= or strata=. Leave one of them out.")
    variables = list(map(table.variable, time))
    if not all(map(_tells_time, variables)):
        raise PdgmValueError(
            f"time= needs dates, numbers or ordered labels, and {names} holds others. "
            "Convert it with pd.to_datetime."
        )
    if len(time) > 1 and set(map(clock.part_of, variables)) not in map(set, clock.PARTS):
        raise PdgmValueError(
            f"It is not plain how {names} make a time. Name them year, month, day and hour, or "
            "combine them with pd.to_datetime."
        )
    given = [table.units(said["cluster"])] if "cluster" in said else named
    if timed := _timed(table, time, given, keys):
        return timed
    raise PdgmValueError(
        f"time= must name each row, alone or with cluster=, but {names} repeats or has many gaps. "
        "Name the units of a panel in cluster=, or sum the rows of each step. If rows only share "
        "their day's luck, pass the time as cluster= instead."
    )
