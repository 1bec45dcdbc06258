"""Tests on ranks: Spearman's partial correlation, and a test for any smooth dependence."""

import math
from collections.abc import Collection
from functools import partial

import numpy as np

from pdgm.independence.design import Block, Pooled, make_design
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.regression import f_test, regress, textbook
from pdgm.independence.spread import Products, Spread, rescale, residual_products
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

WAVES = 3  # cosines of each tested number
MAX_SMOOTH = 200  # features of the given numbers


def ranked(source: Source, hypothesis: Hypothesis, nominal: Collection[int], purpose: str) -> Chunk:
    """Give the complete rows, each number replaced by its midrank on a scale from 0 to 1."""
    chunk = source.rows(hypothesis.columns, purpose).complete(hypothesis.columns)
    variables, arrays = dict(chunk.variables), dict(chunk.arrays)
    for j in set(hypothesis.columns) - set(nominal):
        _, tie = np.unique(chunk.matrix([j])[:, 0], return_inverse=True)
        sizes = np.bincount(tie, chunk.weights)
        arrays[j] = ((sizes.cumsum() - sizes / 2) / max(chunk.n, 1))[tie]
        variables[j] = variables[j]._replace(levels=())
    return Chunk(variables, arrays, len(chunk), chunk.weights)


def spearman_test(source: Source, hypothesis: Hypothesis, nominal: Collection[int]) -> Outcome:
    """Test the partial correlation of the ranks."""
    chunk = ranked(source, hypothesis, nominal, "method='spearman'")
    design = make_design(source, hypothesis, nominal, crossed=False)
    sums = design.total(partial(Pooled.of, math.prod(design.shape)), chunk)
    outcome = textbook(source, hypothesis, design, regress(sums, design.k, design.p))
    return outcome._replace(method="spearman")


def nonlinear_test(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], rng: np.random.Generator
) -> Outcome:
    """Test whether smooth functions of x and y correlate, once smooth functions of given are out.

    This is a kernel test made linear in the rows by a finite basis, as in RCoT (Strobl, Zhang and
    Visweswaran 2019): cosines of the ranks of x and y, and of random mixtures of the given ranks.
    """
    chunk = ranked(source, hypothesis, nominal, "method='nonlinear'")
    design = make_design(source, hypothesis, nominal, crossed=True)
    strata = math.prod(design.shape)
    linear = regress(design.total(partial(Pooled.of, strata), chunk), design.k, design.p)
    if not (outcome := textbook(source, hypothesis, design, linear)).informative:
        return outcome._replace(method="nonlinear")
    numbers = [j for j in hypothesis.given if j not in nominal]
    size = int(min(MAX_SMOOTH, linear.dof / 3, 3 * math.sqrt(linear.n))) if numbers else 0
    mixed = [j for j in hypothesis.given if j in numbers or len(source.variable(j).levels) <= 10]
    frequencies, phases = _basis([j in numbers for j in mixed], size, rng)
    levels = {j: len(source.variable(j).levels) for j in nominal}
    waves = WAVES if linear.dof >= 60 else 2
    # The given columns ride along after the design's own features, to be mixed.
    extended = design._replace(features=(*design.features, *((j, -2) for j in mixed)))
    ranges = np.array([max(np.ptp(chunk.values(j)), 1) if j in levels else 1 for j in mixed])

    def cosines(values: np.ndarray, features: slice) -> list[np.ndarray]:
        return [
            row[None] if level >= 0 else np.cos(np.pi * np.arange(1, waves + 1)[:, None] * row)
            for row, (_, level) in zip(values[features], design.features[features])
        ]

    sides = slice(design.k, design.k + design.p), slice(design.k + design.p, len(design.features))

    def expand(block: Block) -> Block:
        values = block.values
        angles = frequencies @ (values[len(design.features) :] / ranges[:, None]) + phases
        smooth = np.cos(angles.astype(np.float32))  # much quicker, and a basis all the same
        parts = [smooth, values[: design.k], *cosines(values, sides[0]), *cosines(values, sides[1])]
        return block._replace(values=np.concatenate(parts))

    p = sum(1 if level >= 0 else waves for _, level in design.features[sides[0]])
    sums = extended.total(lambda block: Pooled.of(strata, expand(block)), chunk, size)
    fit = regress(sums, size + design.k, p)

    def products(block: Block) -> Products:
        return residual_products(fit.residuals(expand(block)), len(fit.cross), block.weights)

    if not fit.cross.size or fit.dof <= sum(fit.cross.shape):
        return outcome._replace(method="nonlinear", log_pvalue=0.0, informative=False)
    spread = Spread.of(design, fit, extended.total(products, chunk, size))
    outcome = rescale(f_test(fit), fit, spread)
    strongest = min(float(np.linalg.norm(fit.cross, 2)), 1)
    return outcome._replace(method="nonlinear", effect=strongest)


def _basis(is_number: list[bool], size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Give frequencies and phases: each number's own cosines, then random mixtures of all."""
    axes = np.pi * np.eye(len(is_number))[np.array(is_number, bool)]
    alone = size if len(is_number) == 1 else size // 2
    own = np.concatenate(
        [axes * wave for wave in range(1, alone // max(len(axes), 1) + 1)] or [axes[:0]]
    )
    rest = size - len(own)
    width = 1.5 * max(rest, 1) ** (1 / max(len(is_number), 2)) / math.sqrt(max(len(is_number), 1))
    frequencies = np.concatenate([own, rng.normal(0, width, (rest, len(is_number)))])
    return frequencies, np.r_[np.zeros(len(own)), rng.uniform(0, 2 * np.pi, rest)][:, None]
