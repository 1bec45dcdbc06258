"""Exact identities between columns: totals, copies and changes of units."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pdgm.reading import dummies, hints
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.cells import Cells, Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.stats.regression import EXACT, least_squares, whitener

NEAR = 0.05  # with less of its variance left, a column may be a score computed from the others
SLIGHT = 1e-5  # a standardised weight under this share of the largest is rounding
APART = 10  # rows that would hold two flags by chance; if none does, they exclude each other


class Identity(NamedTuple):
    """Columns whose weighted sum is constant."""

    columns: list[int]
    weights: np.ndarray  # of the columns as they stand
    means: np.ndarray
    sd: np.ndarray

    @property
    def plain(self) -> bool:
        """Whether the columns are only added and subtracted."""
        return bool(np.allclose(np.abs(self.weights), abs(self.weights[0]), 1e-4, 0))

    def without(self, j: int, other: "Identity") -> "Identity":
        """Put in the place of column j what another identity says that it is."""
        if j not in self.columns:
            return self
        factor = self.weights[self.columns.index(j)] / other.weights[other.columns.index(j)]
        terms = {k: np.array(rest) for k, *rest in zip(*self)}
        for k, weight, mean, sd in zip(*other):
            terms.setdefault(k, np.array([0, mean, sd]))[0] -= factor * weight
        least = SLIGHT * np.abs(self.weights * self.sd).max()
        terms = {k: term for k, term in terms.items() if abs(term[0] * term[2]) > least}
        return Identity(list(terms), *np.array(list(terms.values())).T)


def find_identities(
    source: Source, columns: Sequence[int], present: Mapping[int, float], named: Collection[int]
) -> dict[int, str]:
    """Choose a column to leave out for each identity, if possible no named one; say what it is."""
    columns = sorted(columns, key=lambda j: j not in named)
    variables = dict(zip(columns, source.describe(columns)))
    found = relabelled(source, [j for j, v in variables.items() if v.kind is not Kind.NUMERIC])
    numbers = [j for j, v in variables.items() if _summable(v) and j not in found]
    if len(numbers) < 2:
        return found
    for block, cells in _blocks(source, numbers, present):
        places = [k for k, j in enumerate(block) if j not in found]
        identities = linear_identities([block[k] for k in places], cells.only(places))
        identities = _beyond_chance(source, identities)
        while identities:
            identity = identities.pop(0)
            total = _derived(source, identity, named)
            identities = [other.without(total, identity) for other in identities]
            parts = [j for j in identity.columns if j != total]
            what = "a copy, up to units, of" if len(parts) == 1 else "an exact sum or difference of"
            found[total] = f"{what} {source.listing(sorted(parts))}"
    return found


def _summable(variable: Variable) -> bool:
    return variable.numbers or variable.levels == (False, True)


def _beyond_chance(source: Source, identities: list[Identity]) -> list[Identity]:
    """Any k columns with only k different rows lie in a plane: a short rank is no identity."""
    sets = [tuple(i.columns) for i in identities if len(i.columns) > 2 and not i.plain]
    columns = sorted({j for some in sets for j in some})
    seen = source.sum(partial(_some_rows, sets), columns) if sets else {}
    return [
        i
        for i in identities
        if len(seen.get(tuple(i.columns), ())) not in range(1, len(i.columns) + 1)
    ]


def _some_rows(sets: list[tuple[int, ...]], chunk: Chunk) -> dict[tuple, dict[bytes, int]]:
    """Give different rows of each set of columns, up to one more than it has columns."""
    found = {}
    for columns in sets:
        rows = np.unique(chunk.complete(columns).matrix(columns), axis=0)[: len(columns) + 1]
        found[columns] = {row.tobytes(): 1 for row in rows}
    return found


def _derived(source: Source, identity: Identity, named: Collection[int]) -> int:
    """Choose the column that was most likely computed from the others."""
    columns, weights, means, sd = identity
    signs, positive = np.sign(weights), means > 2 * sd

    def likelihood(k: int) -> tuple:
        if len(columns) == 2:
            return columns[k] not in named, k
        return (
            columns[k] not in named,
            hints.names_derived(source.labels[columns[k]]),
            len(columns) == 3 and positive.sum() == 2 and means[k] < sd[k],  # a difference
            (signs == signs[k]).sum() == 1,  # a total stands against all its parts
            round(abs(weights[k]) * sd[k] / (np.abs(weights) @ sd), 9),  # the widest share
            str(source.labels[columns[k]]),
        )

    return columns[max(range(len(columns)), key=likelihood)]


def find_dummies(source: Source, columns: Sequence[int]) -> dict[str, list[int]]:
    """Find the flags that are one variable: they add up to 1, or share a prefix and never meet."""
    flags = [j for j, v in zip(columns, source.describe(columns)) if v.levels == (0, 1)]
    if len(flags) < 2:
        return {}
    (cells,) = source.cells([Request((), tuple(flags))])
    if not cells.n:
        return {}
    ones = cells.n * cells.mean[0]
    chance = np.outer(ones, ones) / cells.n
    apart = cells.scatter[0] + chance < 0.5
    live = np.flatnonzero(apart.any(axis=1) & (ones > 0)).tolist()
    groups = [
        identity.columns
        for identity in linear_identities([flags[k] for k in live], cells.only(live))
        if len(identity.columns) > 2
    ]
    names = [str(source.labels[flags[k]]) for k in live]
    prefixes = {name[:end] for name in names for end, mark in enumerate(name) if mark == "_"}
    groups += [list(dummies.members(prefix, source.labels)) for prefix in sorted(prefixes)]
    found: dict[str, list[int]] = {}
    free = {j: k for k, j in enumerate(flags)}
    for group in groups:
        if not group or not free.keys() >= set(group):
            continue
        places = [free[j] for j in group]
        pairs = np.triu_indices(len(group), 1)
        among = np.ix_(places, places)
        whole = ones[places].sum() > cells.n - 0.5
        clear = len(group) > 2 if whole else chance[among][pairs].sum() > APART
        if clear and apart[among][pairs].all() and (name := dummies.name_of(group, source.labels)):
            found[name] = sorted(group)
            free = {j: k for j, k in free.items() if j not in group}
    return found


def _blocks(
    source: Source, numbers: list[int], present: Mapping[int, float]
) -> list[tuple[list[int], Cells]]:
    """Give sets of columns, with their sums, that have enough complete rows to show an identity.

    Where gaps leave too few, the sparsest columns are set aside. Those of them that have equally
    many values probably share their gaps, and are then looked at together.
    """
    (cells,) = source.remember([Request((), tuple(numbers))])
    full, kept = max(present[j] for j in numbers), numbers
    while cells.n < min(len(kept) + 10, full):
        sparse = sorted((j for j in kept if present[j] < full), key=lambda j: present[j])
        if not sparse:
            break
        kept = [j for j in kept if j not in sparse[: len(sparse) // 4 + 1]]
        (cells,) = source.cells([Request((), tuple(kept))])
    sizes = Counter(present[j] for j in numbers if j not in kept).most_common(10)
    groups = [[j for j in numbers if present[j] == n] for n, columns in sizes if columns > 2]
    sums = [cells, *source.cells([Request((), tuple(group)) for group in groups])]
    return [(block, cells) for block, cells in zip([kept, *groups], sums) if cells.n >= 5]


def near_sums(source: Source, columns: Sequence[int]) -> dict[int, str]:
    """Point out columns that several others all but determine, as items do their scale's score."""
    numbers = [j for j, v in zip(columns, source.describe(columns)) if v.numbers]
    cells = source.recall(numbers) if 3 < len(numbers) <= 200 else None
    if cells is None or cells.n < 10 * len(numbers) or not cells.scatter[0].diagonal().all():
        return {}
    sd = np.sqrt(cells.scatter[0].diagonal())
    corr = cells.scatter[0] / np.outer(sd, sd)
    root, notes = whitener(corr), {}
    precision = root @ root.T
    while precision.diagonal().max() > 1 / NEAR:
        k = int(precision.diagonal().argmax())
        shares = -precision[k] / precision[k, k] * corr[k]  # of the variance explained
        parts = np.flatnonzero(shares > 0.1)
        among = precision[np.ix_(parts, parts)]
        linked = np.triu(among**2 / np.outer(among.diagonal(), among.diagonal()), 1)
        if shares.max() < 0.7 and linked.max(initial=0) > 0.25:  # squared partial correlations
            notes[numbers[k]] = (
                f"{source.labels[numbers[k]]!r} is nearly determined by "
                f"{source.listing(numbers[i] for i in parts)}. If it is a score computed from "
                "them, leave it out: it distorts the edges among them."
            )
        precision -= np.outer(precision[k], precision[k] / precision[k, k])  # without column k
    return notes


def linear_identities(columns: list[int], cells: Cells) -> list[Identity]:
    """Find identities, such that the columns are independent without the last of each."""
    if not cells.n:
        return []
    scatter, n = cells.scatter[0], cells.n
    alive = np.flatnonzero(scatter.diagonal() > 0)
    sd = np.sqrt(scatter.diagonal()[alive] / n)
    corr = scatter[np.ix_(alive, alive)] / np.outer(sd, sd) / n

    def identity(places: list[int], weights: np.ndarray) -> Identity:
        own = alive[places]
        return Identity(
            [columns[k] for k in own], weights / sd[places], cells.mean[0, own], sd[places]
        )

    copies = dict(np.argwhere(np.triu(np.abs(corr) > 1 - EXACT / 2, 1))[::-1, ::-1].tolist())
    found = [identity([a, b], np.array([corr[a, b], -1])) for b, a in copies.items()]
    kept = [k for k in range(len(alive)) if k not in copies]
    # With too few rows every column is a sum of others; then look only among neighbours.
    width = len(kept) if n > len(kept) + 2 else min(int(n) - 3, 12)
    start = 0
    while width > 2 and start < len(kept):
        window = kept[start : start + width]
        weights = _null_vector(corr[np.ix_(window, window)])
        if weights is None:
            start += width if start + width >= len(kept) else width // 3
            continue
        members = np.flatnonzero(np.abs(weights) > SLIGHT * np.abs(weights).max())
        found.append(identity([window[k] for k in members], weights[members]))
        kept.remove(window[members[-1]])
    return found


def _null_vector(corr: np.ndarray) -> np.ndarray | None:
    """Find the weights that cancel the shortest leading run of columns, if any do."""

    def independent(size: int) -> bool:
        return whitener(corr[:size, :size]).shape[1] == size

    low, high = 1, len(corr)
    if independent(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if independent(middle) else (low, middle)
    return np.append(least_squares(corr[:low, :low], corr[:low, low]), -1)


def relabelled(source: Source, columns: Sequence[int]) -> dict[int, str]:
    """Find the columns that split the rows as an earlier one does, or are another's dummies."""
    margins = dict(zip(columns, source.cells([Request((j,)) for j in columns])))
    alike, levels_of_size = defaultdict(list), defaultdict(list)
    for j, cells in margins.items():
        alike[np.sort(cells.count).tobytes()].append(j)
        for size in set(cells.count.tolist()) if len(cells.count) > 2 else ():
            levels_of_size[size].append(j)
    copies = [pair for same in alike.values() for pair in combinations(same[:50], 2)]
    flags = [j for j in columns if source.variable(j).levels == (0, 1)]
    marks = [(a, b) for b in flags for a in levels_of_size[margins[b].count[-1]][:50]]
    pairs = copies + marks
    fixed = {
        (a, b)
        for (a, b), table in zip(pairs, source.cells([Request(pair) for pair in pairs]))
        if len(table.count) == len(margins[a].count) and table.n == margins[a].n
    }
    coded = Counter(a for a, _ in fixed.intersection(marks))
    found = {
        b: f"a dummy of {source.labels[a]!r}" for a, b in marks if (a, b) in fixed and coded[a] > 1
    }
    return found | {
        b: f"a relabelled copy of {source.labels[a]!r}"
        for a, b in reversed(copies)
        if (a, b) in fixed
    }
