"""The shares of some kinds of rows, with errors that follow the table's design."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pdgm.errors import LimitError
from pdgm.sources.cells import group
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.layout import Layout, times_of
from pdgm.sources.source import Source
from pdgm.stats.clusters import Leverage, long_run
from pdgm.stats.variance import Sandwich

MAX_KINDS = 1000
MAX_TOTALS = 50_000_000  # kinds by clusters
ENTRIES = 2**22  # kinds by rows that are held at a time


class Shares(NamedTuple):
    """Each kind's weighted share, by linearisation. `cov` is None where the binomial one holds."""

    shares: np.ndarray
    cov: np.ndarray | None
    dof: float


def check_totals(scores: int, layout: Layout) -> None:
    """Refuse more scores than can be kept for every cluster."""
    units = len(layout.cluster or layout.strata or ()) or len(
        layout.clock.times if layout.clock else ()
    )
    if scores > MAX_KINDS or scores * units > MAX_TOTALS:
        raise LimitError(
            f"The design takes {scores:,} totals for each of {max(units, 1):,} clusters "
            f"or steps, and the limits are {MAX_KINDS:,} and {MAX_TOTALS:,} in all. Merge rare "
            "levels, or take the rows as independent with df.gm(cluster=False, time=False)."
        )


def shares(
    source: Source, kind: Callable[[Chunk], np.ndarray], kinds: int, columns: Sequence[int]
) -> Shares:
    """Estimate the shares among the rows whose `kind` is not -1.

    The other rows stay in the design, as they must for the variance within a part of a survey.
    """
    layout = source.layout
    check_totals(kinds, layout)
    in_time = layout.clock is not None and not layout.cluster
    columns = list(dict.fromkeys([*columns, *layout.time * in_time]))
    sums = source.sum(partial(_totals, kind, kinds, layout if in_time else None), columns)
    if not (mass := sums.total.sum()):
        return Shares(np.full(kinds, np.nan), None, 0.0)
    found = sums.total / mass
    linear = (np.eye(kinds) - found[:, None]) / mass
    if layout.is_survey:
        return Shares(found, linear @ sums.cov @ linear.T, sums.dof)
    scores = linear @ sums.totals
    if in_time:
        slow = long_run(scores)
        return Shares(found, np.diag(slow[0]), slow[1]) if slow else Shares(found, None, np.inf)
    own = sums.totals.sum(axis=0) / mass
    leverage = Leverage.of(own, own[None])
    scores *= leverage.factors
    return Shares(found, scores @ scores.T, 0.0 if leverage.alone else leverage.dof)


def _totals(kind: Callable, kinds: int, timed: Layout | None, chunk: Chunk) -> Sandwich:
    own, design = kind(chunk), chunk.design
    if timed and timed.clock:
        design = design._replace(cluster=timed.clock.places(times_of(chunk, timed.time)).clip(0))
    step = ENTRIES // kinds
    parts = (slice(start, start + step) for start in range(0, max(len(chunk), 1), step))
    levels = np.arange(kinds)[:, None]
    return reduce(add, (Sandwich.of((own[at] == levels) * 1.0, design.take(at)) for at in parts))


def cell_of(
    columns: tuple[int, ...], keys: np.ndarray, shape: tuple[int, ...], chunk: Chunk
) -> np.ndarray:
    """Give each row's place among the observed cells, or -1."""
    codes = np.array([chunk.codes(j) for j in columns], np.intp)
    whole, cell = (codes >= 0).all(axis=0), np.full(len(chunk), -1)
    both = np.concatenate([keys.T, codes[:, whole]], axis=1)
    cell[whole] = group(list(both), shape, both.shape[1])[0][len(keys) :]
    return cell
