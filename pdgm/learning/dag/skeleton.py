"""The skeleton of stable PC (Colombo and Maathuis 2014), with its tests sent in batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, count

import numpy as np
from scipy import special

from pdgm.learning.bootstrap import progress

# Each row of the argument is (*given, x, y). The answers are the log p-values, NaN for a test that
# holds no information, and the effects.
Test = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

MAX_BATCH = 2**20


@dataclass
class Skeleton:
    """The pairs that no test separated. Each pair keeps its test with the largest p-value."""

    adjacent: np.ndarray
    log_pvalue: np.ndarray
    effect: np.ndarray
    separator: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # empty if not there
    cut_short: bool = False  # some pair had more sets to try than the limit


def find_skeleton(
    test: Test, required: np.ndarray, alpha: float, depth: int, most_sets: int
) -> Skeleton:
    """Remove each pair that is independent given 0, 1, ... `depth` neighbours of one of its ends.

    The neighbours are fixed while the size of the sets is, and the strongest are tried first, so
    the numbering of the nodes does not matter.
    """
    p = len(required)
    x, y = np.triu_indices(p, 1)
    log_pvalue, effect = np.zeros((2, p, p))
    log_pvalue[x, y], effect[x, y] = test(np.column_stack([x, y]))
    log_pvalue[y, x], effect[y, x] = log_pvalue[x, y], effect[x, y]
    skeleton = Skeleton((log_pvalue <= np.log(alpha)) | required, log_pvalue, effect)
    for size in progress(range(1, depth + 1), "Sizes of the conditioning sets"):
        if skeleton.adjacent.sum(axis=1).max(initial=0) <= size:
            break
        _thin(skeleton, test, required, np.log(alpha), size, most_sets)
    return skeleton


def _thin(
    skeleton: Skeleton, test: Test, required: np.ndarray, level: float, size: int, most_sets: int
) -> None:
    """Try the sets of one size, in ever larger rounds: most pairs fall to one of the first."""
    adjacent, log_pvalue = skeleton.adjacent, skeleton.log_pvalue
    x, y = adjacent.nonzero()
    y = y[np.lexsort([log_pvalue[x, y].round(7), x])]  # each x's neighbours, the strongest first
    first, degree = np.searchsorted(x, x), adjacent.sum(axis=1)[x]
    sets = special.binom(degree - 1, size).round() * ~required[x, y]
    subsets = _first_subsets(
        size, min(most_sets, 2 ** int(min(sets.max(), most_sets)).bit_length())
    )
    done = 0
    while len(live := np.flatnonzero((sets > done) & adjacent[x, y])):
        if done == most_sets:
            skeleton.cut_short = True
            return
        until = min(done + min(3 * done + 1, max(MAX_BATCH // len(live), 1)), most_sets)
        counts = np.minimum(sets[live], until).astype(int) - done
        side = live.repeat(counts)
        picks = subsets[done + np.arange(len(side)) - (np.cumsum(counts) - counts).repeat(counts)]
        picks = picks + first[side, None]
        given = y[picks + (picks >= side[:, None])]  # the pair's other end is passed over
        low, high = np.minimum(x[side], y[side]), np.maximum(x[side], y[side])
        found, effects = test(np.column_stack([given, low, high]))

        weaker = np.flatnonzero(found > log_pvalue[low, high])
        weaker = weaker[np.argsort(-found[weaker], kind="stable")]
        best = weaker[np.unique(low[weaker] * len(adjacent) + high[weaker], return_index=True)[1]]
        for a, b in (low[best], high[best]), (high[best], low[best]):
            log_pvalue[a, b], skeleton.effect[a, b] = found[best], effects[best]
            adjacent[a, b] = found[best] <= level
        apart = best[found[best] > level]
        pairs = zip(low[apart].tolist(), high[apart].tolist())
        skeleton.separator.update(zip(pairs, given[apart].tolist()))
        done = until


@cache
def _first_subsets(size: int, wanted: int) -> np.ndarray:
    """List sets of whole numbers, so that all those within 0 ... m come before any other."""
    subsets: list[tuple[int, ...]] = []
    for largest in count(size - 1):
        subsets += [(*rest, largest) for rest in combinations(range(largest), size - 1)]
        if len(subsets) >= wanted:
            break
    return np.array(subsets[:wanted])
