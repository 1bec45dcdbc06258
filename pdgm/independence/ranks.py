"""Tests on ranks: Spearman's partial correlation, and a test for any smooth dependence."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from pdgm.independence.model import lines
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.independence.regression import Comparison, Layout, outcome_of, textbook
from pdgm.sources.chunk import Chunk
from pdgm.sources.features import over_features, textbook_terms, width
from pdgm.sources.source import Source
from pdgm.stats.association import Products, sandwich
from pdgm.stats.basis import Fit, Library
from pdgm.stats.features import Combination, Features, Function, Groups, Line, Term
from pdgm.stats.regression import regress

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
    layout = Layout.of(source, hypothesis, nominal)
    fit = layout.regress(over_features(layout.moments, hypothesis.columns)(chunk))
    outcome = textbook(source, hypothesis, nominal, fit, layout.given)
    return outcome._replace(method="spearman")


def nonlinear_test(
    source: Source, hypothesis: Hypothesis, nominal: Collection[int], rng: np.random.Generator
) -> Outcome:
    """Test whether smooth functions of x and y correlate, once smooth functions of given are out.

    This is a kernel test made linear in the rows by a finite basis, as in RCoT (Strobl, Zhang and
    Visweswaran 2019): cosines of the ranks of x and y, and of random mixtures of the given ranks.
    """
    chunk = ranked(source, hypothesis, nominal, "method='nonlinear'")
    if chunk.n < 3:
        return spearman_test(source, hypothesis, nominal)._replace(method="nonlinear")
    linear = lines(source, Library(chunk), hypothesis, nominal)
    outcome = textbook(source, hypothesis, nominal, linear.regression, linear.basis.terms)
    if not outcome.informative:
        return outcome._replace(method="nonlinear")
    dof, numbers = linear.regression.dof, [j for j in hypothesis.given if j not in nominal]
    size = int(min(MAX_SMOOTH, dof / 3, 3 * math.sqrt(chunk.n))) if numbers else 0
    mixed = [j for j in hypothesis.given if j in numbers or len(source.variable(j).levels) <= 10]
    frequencies, phases = _basis([j in numbers for j in mixed], size, rng)
    units = [1 if j in numbers else max(np.ptp(chunk.values(j)), 1) for j in mixed]
    angles = Combination(tuple(Line(j, 0, u) for j, u in zip(mixed, units)), frequencies, phases)
    basis = replace(linear.basis, slopes=(Function(_cosines, angles),))
    waves = np.pi * np.arange(1, (WAVES if dof >= 60 else 2) + 1)[:, None]

    def smooth(term: Term) -> Term:
        if isinstance(term, Groups):
            return term
        return Function(np.cos, Combination((term,), waves, 0 * waves))

    x, y = (textbook_terms(source, side, nominal) for side in hypothesis[:2])
    p = sum(width(term) if isinstance(term, Groups) else len(waves) for term in x)
    responses = tuple(map(smooth, x + y))
    moments = partial(Features.moments, terms=[*basis.terms, *responses], groups=basis.groups)
    sums = over_features(moments, hypothesis.columns)(chunk)
    fit = Fit(basis, responses, None, regress(sums, len(linear.regression.slopes) + size))
    compared = Comparison.split(fit.regression, p)
    if not compared.cross.size or compared.dof <= sum(compared.cross.shape):
        return outcome._replace(method="nonlinear", log_pvalue=0.0, informative=False)

    def products(table: Features) -> Products:
        residuals = fit.residuals(np.eye(len(compared.first)))(table)
        return Products.of(
            compared.first.T @ residuals, compared.second.T @ residuals, table.design
        )

    spread = over_features(products, hypothesis.columns)(chunk)
    test = sandwich(compared.cross, compared.dof, spread)
    strongest = min(float(np.linalg.norm(compared.cross, 2)), 1)
    return outcome_of("nonlinear", test, compared, chunk.n, False)._replace(effect=strongest)


def _cosines(angles: np.ndarray) -> np.ndarray:
    return np.cos(angles.astype(np.float32))  # much quicker, and a basis all the same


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
