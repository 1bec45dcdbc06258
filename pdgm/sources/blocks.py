"""A whole table as blocks of features: which each column needs, and their correlations."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.errors import LimitError
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import groups_of, over_features, width
from pdgm.sources.gaps import fill
from pdgm.sources.pilot import is_sample, pilot
from pdgm.sources.source import Source
from pdgm.stats.basis import LEVEL, Library
from pdgm.stats.features import Features, Groups, Line, Term, is_misshapen, powers
from pdgm.stats.gram import Gram
from pdgm.stats.moments import Moments, group_sums
from pdgm.stats.regression import whitener
from pdgm.stats.tails import chi2_logsf

MAX_FEATURES = 10_000
CURVES = 3  # spline terms of a column that shows a curve
MAX_CODES = 200  # as for labels
EM_STEPS = 15  # the features of gaps are only a screen's, so they need not converge
EM_WORK = 1e9  # rows times squared features in all steps, of which one is always taken


class Blocks(NamedTuple):
    """Each column's terms. They are `plain` where all numbers are bells that show no curve."""

    columns: tuple[int, ...]
    terms: list[list[Term]]  # empty for lines and indicators alone
    plain: bool
    nominal: frozenset[int]  # the labels, and the codes that act as labels
    rows: Chunk | None  # the pilot, if it has been drawn


def check_size(source: Source, columns: Sequence[int], nominal: Collection[int]) -> None:
    size = sum(width(groups_of(source, j)) if j in nominal else 1 for j in columns)
    if size > MAX_FEATURES:
        raise LimitError(
            f"A graph takes {MAX_FEATURES:,} numbers and levels, and these columns have {size:,}. "
            "Pick fewer with columns=, or merge rare levels."
        )


def straight(
    source: Source, columns: Sequence[int], nominal: Collection[int], rows: Chunk | None = None
) -> Blocks:
    """Give the textbook's blocks: a line for each number, and indicators for each label."""
    check_size(source, columns, nominal)
    return Blocks(tuple(columns), [], True, frozenset(nominal), rows)


def curved(source: Source, columns: Sequence[int], nominal: Collection[int]) -> Blocks:
    """Take misshapen numbers as normal scores, and add a spline to those that show a curve.

    A number shows one if its square or cube is correlated with any column's line or indicator.
    Whole numbers become labels where their groups explain more, beyond the curve, than it does.
    """
    check_size(source, columns, nominal)
    numbers = [j for j in columns if j not in nominal]
    if not numbers or not source.has_rows:
        return straight(source, columns, nominal)
    rows = pilot(source, columns)
    values, design = rows.matrix(numbers).T, rows.design
    present = ~np.isnan(values)
    mass = present * (1.0 if design.counts is None else design.counts)
    values, own = _standardised(values, mass), {}
    for k in np.flatnonzero(~present.all(axis=1) | is_misshapen(values, design)).tolist():
        library = own[k] = _own(rows, numbers[k])
        if present[k].any() and is_misshapen(values[k, present[k]], library.design):
            values[k, present[k]] = library[library.scores(library.line(numbers[k]))][0]
        else:
            del own[k]
    values = _standardised(values, mass) if own else values
    labelled, table = [j for j in columns if j in nominal], Features(rows)
    labels = _features(
        labelled, [[_every(_lumped(table, groups_of(source, j)))] for j in labelled], table
    )
    lines = np.concatenate([values, _standardised(labels, ~np.isnan(labels) * mass.max(axis=0))])
    bent = _shows_curve(values, lines, mass)
    if not own and not bent.any():
        return straight(source, columns, nominal, rows)
    terms: dict[int, list[Term]] = {j: [groups_of(source, j)] for j in columns if j in nominal}
    coded: set[int] = set()
    for k, j in enumerate(numbers):
        library = own.get(k) or _own(rows, j)
        if not len(library.rows):
            terms[j] = [Line(j)]
            continue
        term = library.line(j)
        if k in own:
            term = library.standardised(library.scores(term)) or term
        terms[j] = [term, library.leading(term, CURVES)] if bent[k] else [term]
        if (codes := library.codes(j)) and _acts_as_labels(
            library, codes, term, lines[:, present[k]]
        ):
            terms[j], coded = [codes], coded | {j}
    return Blocks(
        tuple(columns), [terms[j] for j in columns], False, frozenset({*nominal, *coded}), rows
    )


def _line(rows: Chunk, j: int) -> Term:
    library = _own(rows, j)
    return library.line(j) if len(library.rows) else Line(j)


def _own(rows: Chunk, j: int) -> Library:
    return Library(rows.only([j]).complete([j]))


def _standardised(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Give each row of values mean 0 and variance 1, and put its gaps at 0."""
    n = np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
    values = np.where(mass > 0, values, 0)
    values = (values - np.vecdot(values, mass)[:, None] / n) * (mass > 0)
    variance = np.vecdot(values * values, mass)[:, None] / n
    return values / np.sqrt(np.where(variance > 0, variance, np.inf))


def _shows_curve(values: np.ndarray, lines: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Test each number's square and cube, given its line, against all other lines."""
    n = np.maximum(mass.sum(axis=1, keepdims=True), 1)
    earlier, shares = [values], np.zeros((len(values), len(lines)))
    for power in powers(values).reshape(3, *values.shape)[1:]:
        for before in earlier:
            power = power - before * (np.vecdot(power * mass, before)[:, None] / n)
        varies = np.vecdot((power - power[:, :1]) ** 2, mass)[:, None] > 1e-9 * n
        earlier.append(_standardised(power, mass) * varies)
        shares += ((earlier[-1] * mass) @ lines.T / n) ** 2
    left = 1 - ((values * mass) @ lines.T / n) ** 2
    statistic = (n * shares / np.where(left > 1e-6, left, np.inf)).max(axis=1)
    return statistic > -2 * math.log(LEVEL / shares.size)  # the chi-square on 2 degrees of freedom


def _acts_as_labels(library: Library, codes: Groups, term: Term, lines: np.ndarray) -> bool:
    if not 2 * CURVES + 4 < codes.size <= MAX_CODES:
        return False
    counts, index = library.design.counts, library[codes.index]
    weighted = lines if counts is None else lines * counts
    sums = group_sums(weighted, index, codes.size)[:, :-1]
    between = (sums**2 / np.bincount(index, counts)).sum(axis=1)
    smooth = library.stack([term, library.leading(term, 2 * CURVES + 1)])
    curve = ((weighted @ smooth.T) ** 2).sum(axis=1) / library.n
    own = curve > 0.99 * library.n
    beyond, dof = (between - curve)[~own], codes.size - len(smooth) - 2
    clear = chi2_logsf(beyond.clip(0), dof) < math.log(LEVEL / max(len(lines), 1) ** 2)
    return bool((beyond - dof)[clear].sum() > max(curve[~own].sum(), dof))


def gram(source: Source, blocks: Blocks) -> Gram:
    """Correlate the blocks. Gaps are filled in by EM, as if the features were normal."""
    columns, terms, _, nominal, rows = blocks
    if not terms and nominal.isdisjoint(columns):
        _, _, cov, pairs = source.moments(columns)
        return Gram.of(cov, np.arange(len(columns) + 1), pairs)
    if rows is None and nominal.issuperset(columns) and (found := _of_labels(source, columns)):
        return found
    rows = pilot(source, columns) if rows is None else rows
    terms = terms or [[groups_of(source, j) if j in nominal else _line(rows, j)] for j in columns]
    table = Features(rows)
    terms = [
        [_lumped(table, term) if isinstance(term, Groups) else term for term in own]
        for own in terms
    ]
    values = _features(columns, terms, table)
    starts = np.cumsum([0, *(sum(len(table[term]) for term in own) for own in terms)])
    centre, precision = _normal_model(values, rows)
    filled, moments = _expected(values, rows, centre, precision)
    if is_sample(source):
        sums = partial(_sums, columns, terms, centre, precision)
        moments, pairs = source.sum(over_features(sums, columns, complete=False), columns)
    else:
        pairs = _pairs(columns, rows)
    cov = moments.scatter / moments.mass[0]
    for (first, *_), start, end in zip(terms, starts, starts[1:]):
        if isinstance(first, _Indicators):
            cov[start:end, start:end] += _noise(moments.mean[0, start:end], moments.n)
    return Gram.of(cov, starts, pairs, np.array([j not in nominal for j in columns]), filled)


def _of_labels(source: Source, columns: Sequence[int]) -> Gram | None:
    """Count how often the levels of complete labels meet, which needs no pilot."""
    margins = source.cells([Request((j,)) for j in columns])
    if not source.layout.is_plain or any(cells.n < source.n for cells in margins):
        return None
    shares, n = [cells.dense()[1:] / cells.n for cells in margins], source.n
    if not all(map(len, shares)):
        return None
    mean, starts = np.concatenate(shares), np.cumsum([0, *map(len, shares)])
    both = source.sum(over_features(partial(_meetings, columns), columns, complete=False), columns)
    cov = both / n - np.outer(mean, mean)
    for own, start, end in zip(shares, starts, starts[1:]):
        cov[start:end, start:end] += _noise(own, n)
    return Gram.of(cov, starts, np.full((len(columns),) * 2, float(n)), False)


def _meetings(columns: Sequence[int], table: Features) -> np.ndarray:
    rows: Chunk = table.rows  # type: ignore[assignment]
    later = (
        np.arange(1, len(rows.variables[j].levels), dtype=rows.codes(j).dtype) for j in columns
    )
    marks = np.concatenate(
        [rows.codes(j) == own[:, None] for j, own in zip(columns, later)], dtype=np.float32
    )
    counts = rows.design.counts  # single precision is exact for the rows of one piece
    return (marks @ marks.T if counts is None else (marks * counts) @ marks.T).astype(float)


@dataclass(frozen=True)
class _Indicators:
    """Indicators of a label's levels, each of which `merged` maps to its feature, or to 0."""

    label: Groups
    merged: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        level = np.take(self.merged, features[self.label.index])
        return (level == np.arange(1, max(*self.merged, 1) + 1)[:, None]).astype(float)


def _every(indicators: _Indicators) -> _Indicators:
    """Indicate the first level too."""
    return replace(indicators, merged=tuple(level + 1 for level in indicators.merged))


def _lumped(table: Features, label: Groups) -> _Indicators:
    """Merge the levels with under √n / 2 rows and a quarter of the mean: each would cost a term."""
    held, counts = ~table.rows.gaps(label.columns[0]), table.design.counts  # type: ignore[attr-defined]
    rows = np.bincount(
        table[label.index][held], None if counts is None else counts[held], label.size
    )
    rare = rows < min(math.sqrt(rows.sum()) / 2, rows.sum() / max(np.count_nonzero(rows), 1) / 4)
    rare &= rows > 0
    kept = np.where(rare, rare.argmax(), np.where(rows > 0, np.arange(label.size), rows.argmax()))
    return _Indicators(label, tuple(np.unique(kept, return_inverse=True)[1].tolist()))


def _features(
    columns: Sequence[int], terms: Sequence[Sequence[Term]], table: Features
) -> np.ndarray:
    """Give the features of columns' terms, with NaN at the gaps."""
    blocks = [np.empty((0, len(table.rows)))]
    for j, own in zip(columns, terms):
        blocks.append(table.stack(own))
        blocks[-1][:, table.rows.gaps(j)] = np.nan  # type: ignore[attr-defined]
    return np.concatenate(blocks)


def _normal_model(values: np.ndarray, rows: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the features' means and precision, from which their gaps are filled."""
    gaps, design = np.isnan(values), rows.design
    mass = ~gaps * (1.0 if design.mass is None else design.mass)
    centre = np.vecdot(np.where(gaps, 0, values), mass) / np.maximum(mass.sum(axis=1), 1e-300)
    precision = None
    for _ in range(min(EM_STEPS, math.ceil(EM_WORK / values.size / len(values))) * gaps.any()):
        _, moments = _expected(values, rows, centre, precision)
        # As many rows of independence as there are features keep the estimate proper.
        prior = len(values) * (moments.scatter.diagonal() / moments.n + 1e-9)
        root = whitener((moments.scatter + np.diag(prior / 10)) / moments.mass[0])
        centre, precision = moments.mean[0], root @ root.T
    return centre, precision


def _expected(
    values: np.ndarray, rows: Chunk, centre: np.ndarray, precision: np.ndarray | None
) -> tuple[np.ndarray, Moments]:
    """Give the centred features with their gaps filled in, and their expected moments."""
    centred, remaining = values - centre[:, None], 0.0
    if precision is None:
        centred[np.isnan(centred)] = 0
    else:
        remaining = fill(centred.T, precision, rows.design.mass)  # type: ignore[assignment]
    found = Moments.of(centred.copy(), rows.design)
    moments = Moments(found.n, found.mass, found.mean + centre, found.scatter + remaining)
    return centred - found.mean.T, moments


def _sums(
    columns: Sequence[int],
    terms: list[list[Term]],
    centre: np.ndarray,
    precision: np.ndarray | None,
    table: Features,
) -> tuple[Moments, np.ndarray]:
    rows: Chunk = table.rows  # type: ignore[assignment]
    values = _features(columns, terms, table)
    return _expected(values, rows, centre, precision)[1], _pairs(columns, rows)


def _pairs(columns: Sequence[int], rows: Chunk) -> np.ndarray:
    """Count the rows that hold each two columns."""
    present, counts = np.array([~rows.gaps(j) for j in columns], float), rows.design.counts
    if present.all():
        return np.full((len(present),) * 2, float(rows.n))
    return (present if counts is None else present * counts) @ present.T


def _noise(later: np.ndarray, n: float) -> np.ndarray:
    """Give the noise that raises each level's variance to 1 / (2 √n) at least.

    Two rare levels that meet in one row would otherwise be perfectly correlated. With it, such a
    row adds about 4 to the deviance.
    """
    shares = np.append(1 - later.sum(), later)
    centred = np.eye(len(shares))[:, 1:] - later
    noise = np.maximum(0.5 / math.sqrt(n) - shares, 1e-4 * shares) * (shares > 1e-9)
    return centred.T @ (noise[:, None] * centred)
