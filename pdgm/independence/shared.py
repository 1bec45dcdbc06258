"""The default test's second pass, made once for all tests of numbers that share their given ones.

Every power that `curvature` probes is a polynomial of degree 3 or less in the given numbers, so the
sums of their monomials serve all those tests. The decisions are those of `spread` and `curvature`.
A test that needs splines, or whose tails may need pulling in, is left to its own job.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement, permutations
from typing import NamedTuple

import numpy as np

from pdgm.independence import curvature
from pdgm.independence.design import feature_rows
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.spread import UNEQUAL, Spread, rescale_t
from pdgm.sources.cells import Cells, products
from pdgm.sources.chunk import Chunk, add
from pdgm.sources.source import Source

MAX_GIVEN = 5
MAX_TESTS = 64  # in a group, whose work grows with the square of its columns
MAX_GROUPS = 32  # that are decided at a time
WORK = 150  # products of monomials that take as long as one test's own pass
MAX_MOMENT = 1000  # of a monomial's mean square; beyond it, expanding a power loses digits
ROWS = 2**14  # at a time; with fewer, threads spend their time waiting for the interpreter


class Group(NamedTuple):
    """Tests with the same k given columns. Columns are places in one matrix, standardised."""

    tests: list[int]
    given: np.ndarray  # (k,)
    tested: np.ndarray  # (m,)
    ends: np.ndarray  # (tests, 2): x's and y's places among the tested
    white: np.ndarray  # (k, k): from the given columns to uncorrelated ones of unit variance
    slopes: np.ndarray  # (k + m, k): of the given columns and then the tested, on those


def checked_together(
    source: Source,
    columns: Sequence[int],
    cells: Cells,
    hypotheses: Mapping[int, Hypothesis],
    textbook: Mapping[int, Outcome],
) -> Iterator[tuple[int, Outcome]]:
    """Give the default tests that one pass settles. `cells` summarises columns without gaps."""
    n, scatter = cells.n, cells.scatter[0]
    scale = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), 1))
    full_rank = {i: hypotheses[i] for i, o in textbook.items() if _has_rank(hypotheses[i], o)}
    groups = list(_groups(full_rank, columns, scatter / scale / scale[:, None]))
    if not groups:
        return
    standard = cells.mean[0], scale[:, None] / math.sqrt(n)
    by_size = defaultdict(list)
    for group, sums in zip(groups, source.sum(partial(_sums, groups, columns, *standard), columns)):
        if sums[0].diagonal().max() < MAX_MOMENT * n:
            by_size[len(group.given)].append((group, sums))
    for alike in by_size.values():
        for start in range(0, len(alike), MAX_GROUPS):
            parts = [_each_test(group, *sums) for group, sums in alike[start : start + MAX_GROUPS]]
            tests, *stacks = map(np.concatenate, zip(*parts))
            yield from _decide({i: textbook[i] for i in tests.tolist()}, n, *stacks)


def _has_rank(hypothesis: Hypothesis, outcome: Outcome) -> bool:
    return outcome.dof == outcome.n - len(hypothesis.columns)


def _groups(
    hypotheses: Mapping[int, Hypothesis], columns: Sequence[int], corr: np.ndarray
) -> Iterator[Group]:
    place, sharing = {j: i for i, j in enumerate(columns)}, defaultdict(list)
    for i, hypothesis in hypotheses.items():
        sharing[tuple(sorted(hypothesis.given))].append(i)
    for key, members in sharing.items():
        if not 0 < len(key) <= MAX_GIVEN:  # with nothing given, a second look may follow
            continue
        for start in range(0, len(members), MAX_TESTS):
            tests = members[start : start + MAX_TESTS]
            if len(tests) * WORK < len(_monomials(len(key))) ** 2:
                continue
            seen: dict[int, int] = {}
            pairs = (hypotheses[i].x + hypotheses[i].y for i in tests)
            ends = np.array([[seen.setdefault(j, len(seen)) for j in pair] for pair in pairs])
            used, k = np.array([place[j] for j in (*key, *seen)]), len(key)
            cross = corr[used[:, None], used[:k]]
            white = np.linalg.inv(np.linalg.cholesky(cross[:k]))
            yield Group(tests, used[:k], used[k:], ends, white, cross.dot(white.T))


@cache
def _monomials(k: int) -> dict[tuple[int, ...], int]:
    """Number the products of up to three of k columns, the lower degrees first."""
    terms = (t for degree in range(4) for t in combinations_with_replacement(range(k), degree))
    return {term: i for i, term in enumerate(terms)}


def _sums(
    groups: list[Group], columns: Sequence[int], mean: np.ndarray, sd: np.ndarray, chunk: Chunk
) -> list[tuple[np.ndarray, ...]]:
    """Sum each group's monomials times monomials and residuals, and its squares times squares."""
    chunk = chunk if chunk.weights is None else chunk.take(chunk.weights > 0)  # 0 may hide a gap
    features = [(j, -1) for j in columns]
    totals: list[tuple[np.ndarray, ...]] = []
    for start in range(0, max(len(chunk), 1), ROWS):
        part = chunk.take(slice(start, start + ROWS))
        values = feature_rows(part, features, mean)
        values *= 1 / sd
        sums = [_group_sums(group, values, part.weights) for group in groups]
        totals = add(totals, sums) if start else sums
    return totals


def _group_sums(group: Group, values: np.ndarray, weights: np.ndarray | None) -> tuple:
    k, m, terms = len(group.given), len(group.tested), _monomials(len(group.given))
    rows = np.empty((m + len(terms), values.shape[1]))
    residuals, monomials = rows[:m], rows[m:]
    monomials[0] = 1
    white = np.matmul(group.white, values[group.given], monomials[1 : k + 1])
    for term, i in list(terms.items())[k + 1 :]:
        np.multiply(monomials[terms[term[:-1]]], white[term[-1]], monomials[i])
    np.matmul(group.slopes[k:], white, residuals)
    np.subtract(values[group.tested], residuals, residuals)
    weighted = monomials if weights is None else monomials * weights
    low = np.add.reduce(_pieces(weighted) @ _pieces(rows).mT)
    np.square(residuals, residuals)
    if weights is not None:
        residuals *= np.sqrt(weights)
    return low[:, m:], low[:, :m], products(rows[: m + 1])[:, :m]


def _pieces(rows: np.ndarray) -> np.ndarray:
    """Cut rows into a stack of short pieces, on which BLAS is quickest."""
    pieces, left = divmod(rows.shape[1], 512)
    return rows[None] if left else rows.reshape(len(rows), pieces, 512).swapaxes(0, 1)


def _each_test(
    group: Group, monomials: np.ndarray, with_residuals: np.ndarray, fourth: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Give each test its directions and its sums, for residuals with a sum of squares of 1."""
    k, ends, tests = len(group.given), group.ends, len(group.tests)
    own, fitted = group.slopes[:k], group.slopes[k:]
    second = monomials[0, 0] * (1 - np.vecdot(fitted, fitted))
    return (
        np.array(group.tests),
        np.concatenate([fitted[ends], own[None].repeat(tests, 0)], axis=1),
        monomials[None].repeat(tests, 0),
        (with_residuals / np.sqrt(second)).T[ends],
        (fourth / second / second[:, None])[ends[:, [0, 1, 0]], ends[:, [0, 1, 1]]],
    )


def _powers(directions: np.ndarray) -> np.ndarray:
    """Write the lines, squares and cubes of `Probe.sums` as combinations of monomials."""
    k = directions.shape[2]
    terms, own = _monomials(k), directions[:, 2:]
    bases = [own, *[directions if k > 1 else own] * 2]
    parts = []
    for degree, along in enumerate(bases, 1):
        part = np.zeros((*along.shape[:2], len(terms)))
        for term in combinations_with_replacement(range(k), degree):
            part[..., terms[term]] = len(set(permutations(term))) * along[..., term].prod(axis=2)
        parts.append(part)
    return np.concatenate(parts, axis=1)


def _decide(
    textbook: dict[int, Outcome],
    n: float,
    directions: np.ndarray,
    monomials: np.ndarray,
    with_residuals: np.ndarray,
    fourth: np.ndarray,
) -> Iterator[tuple[int, Outcome]]:
    tests, _, k = directions.shape
    powers = _powers(directions * curvature.unit(np.vecdot(directions, directions), 1.0))
    sums, size = powers @ monomials, powers.shape[1]
    raw, totals = np.zeros((tests, size + 2, size + 2)), np.zeros((tests, size + 2, 1))
    raw[:, :size, :size], raw[:, size:, :size] = sums @ powers.mT, with_residuals @ powers.mT
    raw[:, size:, size:] = 3 * np.eye(2)  # not read, but it must leave the matrix positive definite
    totals[:, :size] = sums[..., :1]
    curved = curvature.reset(raw, totals, np.array([n]), k, (1, 1), n - 1 - k)
    for (i, outcome), bent, (aa, bb, ab) in zip(textbook.items(), curved.tolist(), fourth.tolist()):
        spread = Spread(n, (1, 1), (False, False), (aa, bb), n * ab, 1)
        if bent or spread.has_heavy_tail():
            continue
        if spread.is_inflated(outcome.effect**2):
            outcome = rescale_t(outcome, spread)._replace(note=UNEQUAL)
        yield i, outcome
