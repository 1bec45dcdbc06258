"""Exact identities between columns: totals, copies and changes of units."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from pdgm.reading.schema import Kind
from pdgm.sources.cells import Cells, Request
from pdgm.sources.source import Source

EXACT = 1e-11  # a column with less of its variance left than this is determined by the others
NEAR = 0.05  # with less left than this, it may be a score that was computed from them


def find_identities(
    source: Source, columns: Sequence[int], present: Mapping[int, float], named: Collection[int]
) -> dict[int, str]:
    """Choose a column to leave out for each identity, if possible no named one; say what it is."""
    columns = sorted(columns, key=lambda j: j not in named)
    variables = dict(zip(columns, source.describe(columns)))
    found = _relabelled(source, [j for j, v in variables.items() if v.kind is not Kind.NUMERIC])
    numbers = [j for j, v in variables.items() if v.numbers and j not in found]
    if len(numbers) < 2:
        return found
    for block, cells in _blocks(source, numbers, present):
        places = [k for k, j in enumerate(block) if j not in found]
        block, scatter = [block[k] for k in places], cells.only(places).scatter[0]
        for total, parts in linear_identities(scatter, cells.n).items():
            if block[total] in named and block[parts[-1]] not in named:
                total, parts = parts[-1], [total, *parts[:-1]]
            what = "a copy, up to units, of" if len(parts) == 1 else "an exact sum or difference of"
            found[block[total]] = f"{what} {source.listing(block[k] for k in parts)}"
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
    precision, notes = np.linalg.inv(corr + EXACT * np.eye(len(corr))), {}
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


def linear_identities(scatter: np.ndarray, n: float) -> dict[int, list[int]]:
    """Map each column that others determine to those others, so that the rest are independent."""
    alive = np.flatnonzero(scatter.diagonal() > 0)
    sd = np.sqrt(scatter.diagonal()[alive])
    corr = scatter[np.ix_(alive, alive)] / np.outer(sd, sd)
    found: dict[int, list[int]] = {}
    copies = np.argwhere(np.triu(np.abs(corr) > 1 - EXACT / 2, 1))
    for first, later in copies[::-1].tolist():
        found[later] = [first]
    kept = [k for k in range(len(alive)) if k not in found]
    # With too few rows every column is a sum of others; then look only among neighbours.
    width = len(kept) if n > len(kept) + 2 else min(int(n) - 3, 12)
    start = 0
    while width > 2 and start < len(kept):
        window = kept[start : start + width]
        weights = _null_vector(corr[np.ix_(window, window)])
        if weights is None:
            start += width if start + width >= len(kept) else width // 3
            continue
        members = np.flatnonzero(np.abs(weights) > 1e-5 * np.abs(weights).max())
        signs = np.sign(weights[members])
        alone = [k for k, sign in zip(members, signs) if (signs == sign).sum() == 1]
        # A total stands against all its parts. Shares of a whole do not: there the widest goes.
        total = window[alone[-1] if alone else int(np.abs(weights).argmax())]
        found[total] = [window[k] for k in members if window[k] != total]
        kept.remove(total)
    return {int(alive[k]): alive[parts].tolist() for k, parts in found.items()}


def _null_vector(corr: np.ndarray) -> np.ndarray | None:
    """Find the weights that cancel the shortest leading run of columns, if any do."""

    def independent(size: int) -> bool:
        try:
            return bool((np.linalg.cholesky(corr[:size, :size]).diagonal() ** 2 > EXACT).all())
        except np.linalg.LinAlgError:
            return False

    low, high = 1, len(corr)
    if independent(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if independent(middle) else (low, middle)
    return np.append(np.linalg.solve(corr[:low, :low], corr[:low, low]), -1)


def _relabelled(source: Source, columns: Sequence[int]) -> dict[int, str]:
    """Find the columns that split the rows as an earlier one does, or are another's dummies."""
    margins = dict(zip(columns, source.cells([Request((j,)) for j in columns])))
    alike, levels_of_size = defaultdict(list), defaultdict(list)
    for j, cells in margins.items():
        alike[np.sort(cells.count).tobytes()].append(j)
        for size in set(cells.count.tolist()) if len(cells.count) > 2 else ():
            levels_of_size[size].append(j)
    copies = [pair for same in alike.values() for pair in combinations(same[:50], 2)]
    flags = [j for j in columns if source.variable(j).levels == (0, 1)]
    dummies = [(a, b) for b in flags for a in levels_of_size[margins[b].count[-1]][:50]]
    pairs = copies + dummies
    fixed = {
        (a, b)
        for (a, b), table in zip(pairs, source.cells([Request(pair) for pair in pairs]))
        if len(table.count) == len(margins[a].count) and table.n == margins[a].n
    }
    coded = Counter(a for a, _ in fixed.intersection(dummies))
    found = {
        b: f"a dummy of {source.labels[a]!r}"
        for a, b in dummies
        if (a, b) in fixed and coded[a] > 1
    }
    return found | {
        b: f"a relabelled copy of {source.labels[a]!r}"
        for a, b in reversed(copies)
        if (a, b) in fixed
    }
