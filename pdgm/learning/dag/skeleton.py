"""The skeleton of stable PC (Colombo and Maathuis 2014), with its tests sent in batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
from scipy import special

from pdgm.threads import checkpoint, progress

Answers = tuple[np.ndarray, np.ndarray]  # log p-values, NaN without information; and effects

MAX_BATCH = 2**20
MAX_SCREENED = 2**22  # sets in one call of the compiled screen, which Ctrl-C has to wait for


class Tester(NamedTuple):
    """A test of independence, and what the search can afford with it."""

    run: Callable[[np.ndarray], Answers]  # each row of the argument is (*given, x, y)
    name: str = ""
    most_sets: int = 5000  # conditioning sets of one size from one end of a pair
    corr: np.ndarray | None = None  # if given, only each pair's most promising set is tested
    shortlist: Callable[[np.ndarray], np.ndarray] | None = None  # picks the tests worth running


@dataclass
class Skeleton:
    """The pairs that no test separated. Each pair keeps its test with the largest p-value."""

    adjacent: np.ndarray
    log_pvalue: np.ndarray
    effect: np.ndarray
    separator: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # empty if not there
    cut_short: bool = False  # some pair had more sets to try than the limit


def find_skeleton(tester: Tester, required: np.ndarray, alpha: float, depth: int) -> Skeleton:
    """Remove each pair that is independent given 0, 1, ... `depth` neighbours of one of its ends.

    The neighbours are fixed while the size of the sets is, and the strongest are tried first, so
    the numbering of the nodes does not matter.
    """
    p = len(required)
    x, y = np.triu_indices(p, 1)
    log_pvalue, effect = np.zeros((2, p, p))
    log_pvalue[x, y], effect[x, y] = tester.run(np.column_stack([x, y]))
    log_pvalue[y, x], effect[y, x] = log_pvalue[x, y], effect[x, y]
    skeleton = Skeleton((log_pvalue <= np.log(alpha)) | required, log_pvalue, effect)
    for size in progress(range(1, depth + 1), "Sizes of the conditioning sets"):
        if skeleton.adjacent.sum(axis=1).max(initial=0) <= size:
            break
        _thin(skeleton, tester, required, np.log(alpha), size)
    return skeleton


def _thin(
    skeleton: Skeleton, tester: Tester, required: np.ndarray, level: float, size: int
) -> None:
    """Try the sets of one size, in ever larger rounds: most pairs fall to one of the first.

    A *side* is an edge seen from its end x, whose other neighbours make the sets.
    """
    adjacent, log_pvalue, most = skeleton.adjacent, skeleton.log_pvalue, tester.most_sets
    x, y = adjacent.nonzero()
    y = y[np.lexsort([log_pvalue[x, y].round(7), x])]  # each x's neighbours, the strongest first
    first, degree = np.searchsorted(x, x), adjacent.sum(axis=1)[x]
    sets = special.binom(degree - 1, size).round() * ~required[x, y]
    subsets = _first_subsets(size, min(most, 2 ** int(min(sets.max(), most)).bit_length()))
    done = 0
    while len(sides := np.flatnonzero((sets > done) & adjacent[x, y])):
        checkpoint()
        if done == most:
            skeleton.cut_short = True
            return
        step, room = (
            (3 * done + 1, MAX_BATCH) if tester.corr is None else (15 * done + 32, MAX_SCREENED)
        )
        step = most if tester.shortlist else step
        until = min(done + min(step, max(room // len(sides), 1)), most)
        counts = np.minimum(sets[sides], until).astype(int) - done
        if tester.corr is None:
            sides = sides.repeat(counts)
            chosen = np.arange(len(sides)) - (np.cumsum(counts) - counts).repeat(counts)
        else:
            from pdgm.kernels.screening import weakest

            chosen, work = np.empty_like(sides), np.empty((size + 3, size + 2))
            weakest(tester.corr, x.copy(), y, first, sides, counts, subsets[done:], work, chosen)
        picks = subsets[done + chosen] + first[sides, None]
        given = y[picks + (picks >= sides[:, None])]  # the pair's other end is passed over
        low, high = np.minimum(x[sides], y[sides]), np.maximum(x[sides], y[sides])
        tests = np.column_stack([given, low, high])
        tests = tester.shortlist(tests) if tester.shortlist else tests
        _record(skeleton, tests, tester.run(tests), level)
        done = until


def _record(skeleton: Skeleton, tests: np.ndarray, answers: Answers, level: float) -> None:
    """Keep each pair's largest p-value so far, and part the pairs for which it passes the level."""
    (found, effects), given, x, y = answers, tests[:, :-2], tests[:, -2], tests[:, -1]
    weaker = np.flatnonzero(found > skeleton.log_pvalue[x, y])
    weaker = weaker[np.argsort(-found[weaker], kind="stable")]
    best = weaker[np.unique(x[weaker] * len(skeleton.adjacent) + y[weaker], return_index=True)[1]]
    for pairs in (x[best], y[best]), (y[best], x[best]):
        skeleton.log_pvalue[pairs], skeleton.effect[pairs] = found[best], effects[best]
        skeleton.adjacent[pairs] = found[best] <= level
    apart = best[found[best] > level]
    skeleton.separator.update(zip(zip(x[apart].tolist(), y[apart].tolist()), given[apart].tolist()))


@cache
def _first_subsets(size: int, wanted: int) -> np.ndarray:
    """List sets of whole numbers, so that all those within 0 ... m come before any other."""
    subsets: list[tuple[int, ...]] = []
    for largest in count(size - 1):
        subsets += [(*rest, largest) for rest in combinations(range(largest), size - 1)]
        if len(subsets) >= wanted:
            break
    return np.array(subsets[:wanted])
