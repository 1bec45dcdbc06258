"""A permutation test of whether the graph differs between groups (van Borkulo et al. 2023)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.picture import Picture
from pdgm.display.text import Displayed, Report, counted, format_p
from pdgm.errors import LimitError, PdgmValueError, listing, unknown
from pdgm.graphs import Graph, draw_together
from pdgm.learning.bootstrap import check_count
from pdgm.learning.parts import narrowed
from pdgm.learning.signs import sign_notes
from pdgm.learning.undirected.differences import differences, pair_effects
from pdgm.learning.undirected.learner import choose
from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.correlations import partial_correlations, pearson
from pdgm.sources.frame import FrameSource
from pdgm.sources.gaps import fill
from pdgm.sources.selection import Selection, select
from pdgm.sources.source import Source
from pdgm.threads import in_parallel

OPTIONS = ("method", "alpha", "correction", "penalty", "correlation", "gamma")
MAX_GROUPS = 20
MAX_FEATURES = 500  # numeric columns, and levels of categorical ones
MAX_VALUES = 200_000_000  # rows times features
FEWEST = 5  # rows of a group, and rows with a level in each group


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison(Displayed):
    """Whether groups differ in their partial correlations, overall and pair by pair.

    `pvalue` is the overall test. `graphs` holds each group's own graph and `n` its rows.

    >>> import pdgm
    >>> result = pdgm.datasets.breast_cancer().gm.compare_groups("centre", permutations=99)
    >>> result.pvalue > 0.05, result.n
    (True, {'Boston': 253, 'Glamorgan': 221})
    """

    by: Hashable
    pvalue: float
    permutations: int
    notes: tuple[str, ...]
    _graphs: dict[Hashable, Graph]
    _n: dict[Hashable, int]
    _tests: dict[str, float]
    _table: pd.DataFrame

    @property
    def graphs(self) -> dict[Hashable, Graph]:
        return dict(self._graphs)

    @property
    def n(self) -> dict[Hashable, int]:
        return dict(self._n)

    @property
    def tests(self) -> pd.Series:
        """The p-values of the largest difference, of all differences, and of the total strength.

        The overall `pvalue` is that of the smaller of the first two, allowing for the choice.
        """
        return pd.Series(self._tests, name="pvalue")

    @property
    def table(self) -> pd.DataFrame:
        """Each pair's partial correlation in each group, its `pvalue`, and the `adjusted` one.

        The adjustment controls the chance of any false difference (Westfall and Young 1993).
        """
        return self._table.copy()

    def draw(self, path: Any = None, **options: Any) -> Picture:
        """Draw the groups' graphs on one layout. The options are those of `Graph.draw`."""
        titled = {f"{self.by} = {level}": graph for level, graph in self._graphs.items()}
        differ = self._table.query("adjusted <= 0.05").sort_values("adjusted", kind="stable")
        names = listing(f"{x} - {y}" for x, y in zip(differ["x"], differ["y"])) or "none"
        caption = f"Pairs that differ at the 5% level, after adjustment: {names}."
        return draw_together(titled, path, **{"caption": caption, **options})

    def _report(self) -> Report:
        sizes = ", ".join(f"{level} ({counted(n, 'row')})" for level, n in self._n.items())
        parts = "; ".join(f"{name}: p = {format_p(p)}" for name, p in self._tests.items())
        table = self._table.sort_values(["adjusted", "pvalue"], kind="stable")
        differ = int((table["adjusted"] <= 0.05).sum())
        return Report(
            f"Does the graph differ by {self.by}? p = {format_p(self.pvalue)}",
            f"Partial correlations in {sizes}; {counted(self.permutations, 'permutation')}",
            parts.capitalize(),
            f"Pairs that differ at the 5% level, after adjustment: {differ:,} of {len(table):,}",
            table.head(max(differ, 5)).reset_index(drop=True),
            notes=self.notes,
        )


def compare_groups(
    source: Source,
    by: Hashable,
    columns: Any = None,
    *,
    permutations: int = 999,
    rng: Any = 0,
    **options: Any,
) -> GroupComparison:
    """Compare the groups of column `by`. `options` say how each group's own graph is learned."""
    check_count("permutations", permutations)
    if permutations < 19:
        raise PdgmValueError(f"permutations={permutations} can never reach 5%. Use 19 or more.")
    for name in options.keys() - OPTIONS:
        raise unknown("option", name, OPTIONS)
    split = source.index(by)
    members = _members(source, split)
    selection = _without(select(source, columns), split)
    learn, graphs = choose(source, selection, **options), {}
    seen, sizes, owners = _features(source, selection, list(members.values()))
    compared, starts = np.unique(owners, return_index=True)
    compared, starts = compared[np.argsort(starts)].tolist(), np.sort(starts)
    for level, picked in members.items():
        part = source.take(picked)
        own = narrowed(part, selection)
        graphs[level] = learn(part, own)

    cuts, generator = np.cumsum(sizes)[:-1], np.random.default_rng(rng)
    rows = _imputed(seen, generator)
    effects, surprise = differences(np.split(rows, cuts), starts)
    if np.isnan(seen).any():  # the drawn values pull each group's effects towards the others'
        precisions = (np.linalg.inv(_correlations(part)) for part in np.split(seen, cuts))
        effects = pair_effects(np.array([*map(partial_correlations, precisions)]), starts)

    def statistics(shuffled: np.ndarray) -> tuple[np.ndarray, ...]:
        found, scores = differences(np.split(shuffled, cuts), starts)
        overall = np.array([scores.max(), scores.sum()])
        return scores >= surprise - 1e-9, overall, np.abs(found).sum(axis=1)

    draws = in_parallel(
        lambda stream: statistics(rows.take(stream.permutation(len(rows)), axis=0)),
        generator.spawn(permutations),
        "Permutations",
    )
    exceeds, overall, strength = map(np.array, zip(statistics(rows), *draws))
    # A small group's strength is the larger by chance, so each is centred on its own permutations.
    spread = np.ptp(strength - strength.mean(axis=0), axis=1)
    largest, total, strong = (_tail(values, values) for values in (*overall.T, spread))
    smaller = np.minimum(largest, total)

    labels = pd.Index([source.labels[j] for j in compared], tupleize_cols=False)
    x, y = np.triu_indices(len(labels), 1)
    table = pd.DataFrame({"x": labels[x], "y": labels[y]})
    for level, values in zip(members, effects):
        table[f"{by} = {level}"] = values
    table["pvalue"], table["adjusted"] = exceeds.mean(axis=0), _tail(overall[:, 0], surprise)
    tests = {"largest difference": largest, "all differences": total, "total strength": strong}
    return GroupComparison(
        by,
        float((smaller <= smaller[0]).mean()),
        permutations,
        _notes(source, selection, compared, by, sum(sizes)),
        graphs,
        dict(zip(members, sizes)),
        {name: float(pvalues[0]) for name, pvalues in tests.items()},
        table,
    )


def _tail(reference: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give the share of the reference that is at least as large as each value."""
    return (len(reference) - np.searchsorted(np.sort(reference), values - 1e-9)) / len(reference)


def _members(source: Source, split: int) -> Mapping[Hashable, np.ndarray]:
    """Give each group's rows."""
    chunk, variable = source.rows([split], "compare_groups"), source.variable(split)
    source.require([split], Kind.CATEGORICAL, "compare_groups")
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
    members = {
        level: picked
        for k, level in enumerate(variable.levels)
        if len(picked := np.flatnonzero((chunk.codes(split) == k) & (weights > 0)))
    }
    if not 2 <= len(members) <= MAX_GROUPS:
        raise (LimitError if len(members) > 1 else PdgmValueError)(
            f"Column {variable.label!r} makes {counted(len(members), 'group')}, and compare_groups "
            f"takes 2 to {MAX_GROUPS}. Use another column, or merge its levels."
        )
    if small := [level for level, picked in members.items() if weights[picked].sum() < FEWEST]:
        raise PdgmValueError(
            f"In {variable.label!r}, fewer than {FEWEST} rows have {listing(small)}. "
            "Drop those rows, or merge the levels."
        )
    return members


def _without(selection: Selection, split: int) -> Selection:
    kept = (tuple(j for j in part if j != split) for part in selection[:4])
    return selection._replace(**dict(zip(selection._fields, kept)))  # type: ignore[arg-type]


def _features(
    source: Source, selection: Selection, members: Sequence[np.ndarray]
) -> tuple[np.ndarray, list[int], list[int]]:
    """Give the rows to permute, group after group; the groups' sizes; and each feature's column.

    Features are standardised within groups, so that other means and scales are no difference.
    """
    columns = [j for j in selection.columns if j not in selection.constant]
    chunk = source.rows(columns)
    width = sum(len(source.variable(j).levels) - 2 for j in selection.categorical) + len(columns)
    if width > MAX_FEATURES or width * source.n > MAX_VALUES:
        raise LimitError(
            f"compare_groups takes {MAX_FEATURES} numeric columns and levels, and {MAX_VALUES:,} "
            f"values in all; this has {width:,} on {source.n:,.0f} rows. Use fewer columns or rows."
        )
    if chunk.weights is not None:
        members = [np.repeat(picked, chunk.weights[picked].astype(int)) for picked in members]
    chunk, sizes = chunk.take(np.concatenate(members)), [len(picked) for picked in members]
    cuts, features, owners = np.cumsum(sizes)[:-1], [], []
    for j in columns:
        nominal = j in selection.categorical
        for feature in _indicators(chunk, j) if nominal else [chunk.values(j)]:
            parts = np.split(feature, cuts)
            if not source.variable(j).levels:
                parts = list(map(_normal_scores, parts))
            held = [part[~np.isnan(part)] for part in parts]
            if all(_varies(values, nominal) for values in held):
                features.append(np.hstack([(p - h.mean()) / h.std() for p, h in zip(parts, held)]))
                owners.append(j)
    if len(set(owners)) < 2:
        raise PdgmValueError(
            "Fewer than two columns vary within every group, so there is nothing to compare. "
            "Add columns, or use larger groups."
        )
    return np.column_stack(features), sizes, owners


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace measurements by the normal quantiles of their ranks: tails make no difference."""
    from scipy.special import ndtri

    ranks = pd.Series(values).rank()
    return ndtri(ranks.to_numpy() / (ranks.count() + 1))


def _indicators(chunk: Chunk, j: int) -> list[np.ndarray]:
    """Give an indicator for the second of two levels, or for each but the commonest of more."""
    codes, levels = chunk.codes(j), len(chunk.variables[j].levels)
    base = np.bincount(codes[codes >= 0], minlength=1).argmax() if levels > 2 else 0
    return [np.where(codes < 0, np.nan, codes == k) for k in range(levels) if k != base]


def _varies(values: np.ndarray, indicator: bool) -> bool:
    if indicator:
        return bool(FEWEST <= values.sum() <= len(values) - FEWEST)
    return len(values) >= FEWEST and bool(np.ptp(values) > 0)


def _correlations(rows: np.ndarray) -> np.ndarray:
    """Estimate them by EM, as a matrix that can be inverted."""
    places = range(rows.shape[1])
    source = FrameSource(pd.DataFrame(rows), False, dict.fromkeys(places, "numeric"))
    return pearson(source, places).matrix + 1e-8 * np.eye(len(places))


def _imputed(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the gaps from one normal model of all groups, which cannot add a difference."""
    gaps = np.isnan(rows)
    if not gaps.any():
        return rows
    corr = _correlations(rows)
    draw = rng.standard_normal(rows.shape) @ np.linalg.cholesky(corr).T
    apart = rows - draw
    fill(apart, np.linalg.inv(corr))
    return np.where(gaps, draw + apart, rows)


def _notes(
    source: Source, selection: Selection, compared: Sequence[int], by: Hashable, n: int
) -> tuple[str, ...]:
    notes = [*selection.notes, *sign_notes(source, compared)]
    if not all(source.variable(j).levels for j in compared):
        notes.append("Measurements are compared as normal scores of their ranks in each group.")
    if lost := [j for j in selection.columns if j not in (*compared, *selection.constant)]:
        notes.append(f"Not compared, as they hardly vary in some group: {source.listing(lost)}.")
    if n < source.n:
        notes.append(f"Left out: {counted(source.n - n, 'row')} without a value of {by!r}.")
    nominal = [j for j in compared if j in selection.categorical]
    if wide := [j for j in nominal if len(source.variable(j).levels) > 2]:
        notes.append(f"Effects of {source.listing(wide)} combine their levels, and have no sign.")
    return tuple(notes)
