"""Probabilities straight from the counts of a table."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.estimate import Estimate
from pdgm.errors import PdgmValueError
from pdgm.events.boxes import Box, Domain, Event, labels_in, probability_of, read_event
from pdgm.reading.schema import Kind
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.selection import select
from pdgm.sources.shares import cell_of, shares
from pdgm.sources.source import Source

MAX_LISTED = 1_000_000  # a larger table lists only the cells that occur


def joint(source: Source, columns: Any = None) -> pd.DataFrame:
    """Estimate the multinomial: p = count / n in each cell, with se √(p(1 - p) / n).

    Under a design, the shares are weighted and their errors are linearised.
    """
    _need_rows(source, "joint")
    notes: tuple[str, ...] = ()
    if columns is None:
        selection = select(source)
        chosen, notes = tuple(selection.columns), tuple(selection.notes)
    else:
        chosen = source.indices(columns)
    if not chosen:
        raise PdgmValueError("joint needs at least one column.")
    source.require(chosen, Kind.CATEGORICAL, "joint")
    (cells,) = source.cells([Request(chosen)])
    if not cells.n:
        raise PdgmValueError(f"No row has a value in each of {source.listing(chosen)}.")
    count, codes = cells.count, cells.keys.T
    share, se = count / cells.n, _se(count / cells.n, cells.n)
    if not source.layout.is_plain:
        share, cov, _ = shares(
            source, partial(cell_of, chosen, cells.keys, cells.shape), len(count), chosen
        )
        se = se if cov is None else np.sqrt(cov.diagonal().clip(0))
    if math.prod(cells.shape) <= MAX_LISTED:
        count, share, se = (replace(cells, count=x).dense().ravel() for x in (count, share, se))
        codes = np.array(np.unravel_index(np.arange(len(count)), cells.shape))
    levels = [pd.Index(source.variable(j).levels, tupleize_cols=False) for j in chosen]
    index = pd.MultiIndex(levels, codes, names=[source.labels[j] for j in chosen])
    table = pd.DataFrame(
        {"count": count.astype(int), "probability": share, "se": se},
        index if len(chosen) > 1 else index.get_level_values(0),
    )
    table.attrs["notes"] = tuple(dict.fromkeys([*notes, *_notes(source, chosen, cells.n)]))
    return table


def prob(source: Source, event: Any, given: Any = None) -> Estimate:
    """Estimate P(event | given) as a share of the rows that are complete in the columns named."""
    _need_rows(source, "prob")
    source = source.with_listed_levels()
    named = labels_in(event, source.labels) + labels_in(given, source.labels)
    source.describe(sorted(set(map(source.index, named))))  # together, they take one pass at most
    event, given = (read_event(e, source.labels, partial(domain, source)) for e in (event, given))
    if not event.domains:
        raise PdgmValueError("The event names no column. Write one such as 'x > 1' or {'x': 1}.")
    columns = sorted(event.domains | given.domains)
    hits, n, complete = source.sum(partial(_count, event, given), columns)
    what = probability_of(event, given)
    if not n:
        raise PdgmValueError(
            f"{what} is undefined: no row with values in {source.listing(columns)} meets the "
            "condition. Widen it, or ask a fitted network."
        )
    share, se, dof = hits / n, float(_se(hits / n, n)), math.inf
    if not source.layout.is_plain:
        found = shares(source, partial(_outcomes, event, given), 2, columns)
        if not found.dof > 0 or math.isnan(found.shares[1]):
            raise PdgmValueError(
                f"{what} cannot be judged: the rows that meet the condition lie in one cluster, or "
                "have no weight. Widen it, or describe that cluster by df.gm(cluster=False)."
            )
        share, dof = float(found.shares[1]), found.dof
        se = se if found.cov is None else math.sqrt(max(found.cov[1, 1], 0))
    name = "Share" if source.layout.weights is None else "Weighted share"
    return Estimate(
        share,
        se,
        dof=dof,
        what=what,
        method=f"{name} of the rows, with Wilson's interval",
        n=int(n),
        limits=(0, 1),
        notes=_notes(source, columns, complete, ", in the whole table" * bool(given.domains)),
    )


def _se(share: Any, n: float) -> Any:
    return np.sqrt(share * (1 - share) / n)


def _need_rows(source: Source, name: str) -> None:
    if not source.has_rows:
        raise PdgmValueError(
            f"{name} counts rows, and a covariance matrix has none. "
            "For probabilities under a normal model, ask fit_gbn(dag).prob(...)."
        )


def _notes(source: Source, columns: Any, complete: float, where: str = "") -> tuple[str, ...]:
    gaps = source.n - complete
    return (*source.notes(columns), *[f"Rows left out for gaps{where}: {gaps:,.0f}."] * (gaps > 0))


def domain(source: Source, label: Hashable) -> Domain:
    """Give the values that an event may name in a column."""
    j = source.index(label)
    return Domain.of(j, source.variable(j))


def _count(event: Event, given: Event, chunk: Chunk) -> tuple[float, float, float]:
    """Count the rows in the event and the condition, in the condition, and without gaps."""
    outcomes = _outcomes(event, given, chunk)
    hits, n = (
        float(np.count_nonzero(rows) if chunk.weights is None else chunk.weights @ rows)
        for rows in (outcomes == 1, outcomes >= 0)
    )
    return hits, n, chunk.complete(event.domains | given.domains).n


def _outcomes(event: Event, given: Event, chunk: Chunk) -> np.ndarray:
    """Give each row 1 in the event and 0 outside it; -1 with a gap, or outside the condition."""
    domains = event.domains | given.domains
    columns = {
        j: chunk.codes(j) if own.codes else _numbers(chunk, j, event.boxes + given.boxes)
        for j, own in domains.items()
    }
    meets = given.holds(columns)
    for j in domains:
        meets &= ~chunk.gaps(j)
    return (meets & event.holds(columns)).view(np.int8) - (~meets).view(np.int8)


def _numbers(chunk: Chunk, j: int, boxes: list[Box]) -> np.ndarray:
    """Give a column's numbers. A float32 that was written as 0.1 must still equal 0.1."""
    numbers, stored = chunk.values(j), chunk.arrays[j]
    if np.isinf(numbers).any():
        chunk.matrix([j])  # raises the error that names the column
    if stored.dtype == np.float32:
        for end in {end for box in boxes for span in box.get(j, ()) for end in span}:
            if abs(end) < 1e38:
                numbers[stored == np.float32(end)] = float(str(np.float32(end)))
    return numbers
