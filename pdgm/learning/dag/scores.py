"""BIC for the family of a numeric or a categorical node, from measures of sets of columns.

Let a set's categorical columns split the rows into cells g, each with n_g rows and the scatter
S_g of the set's numeric columns, and let W = Σ S_g / n. Up to constants, -2 log-likelihood is

    counts   = -2 Σ n_g log(n_g / n)                  for the categorical columns,
    pooled   = n log det W                            for the numeric ones, with one covariance,
    separate = Σ n_g log det (S_g + W) / (n_g + 1)    or with one for each cell.

The one row's worth of W keeps a small cell from fitting perfectly. A family's deviance is its
measure less that of its parents. For a categorical child with numeric parents that is Wilks'
statistic of discriminant analysis, which stands in for the logit's and needs no iteration.

A sample that holds a Gram has no cells: its columns are blocks, and only `pooled` counts.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pdgm.learning.dag.sample import Parents, Sample
from pdgm.learning.dag.thinning import thinned
from pdgm.sources.cells import Cells

FLOOR = 1e-10  # a share of variance below this is rounding
MAX_TERMS = 2**20  # parameters of one family
MAX_MOMENTS = 2**24  # entries in the scatter matrices of one family's cells


class Measure(NamedTuple):
    """A set of columns, or arrays of many: the three measures, and how large the set is."""

    counts: Any
    pooled: Any
    separate: Any
    cells: Any  # combinations of levels, observed or not
    numeric: Any  # numeric columns


def covariances(cells: Cells) -> np.ndarray:
    """Stack the covariance of each cell, and last the pooled one."""
    pooled = cells.scatter.sum(axis=0) / cells.n
    separate = (cells.scatter + pooled) / (cells.count[:, None, None] + 1)
    return np.concatenate([separate, pooled[None]]) + FLOOR * np.eye(len(pooled))


def entropy(count: np.ndarray) -> float:
    """Give -2 Σ n log(n / total) over positive counts."""
    return -2 * float(count @ np.log(count / count.sum()))


def measure(cells: Cells) -> Measure:
    log_det = np.linalg.slogdet(covariances(cells))[1]
    sizes = math.prod(cells.shape), cells.mean.shape[1]
    return Measure(entropy(cells.count), cells.n * log_det[-1], cells.count @ log_det[:-1], *sizes)


class Score:
    """The cost of a family: its deviance, and `penalty` log n for each parameter.

    A DAG costs the sum of its families, and `prior` for each arrow.
    """

    def __init__(self, sample: Sample, penalty: float, prior: float = 0.0) -> None:
        self.sample, self.penalty, self.prior = sample, penalty, prior
        self.price_of_term = penalty * math.log(max(sample.n, 2))
        # A family has two rows or more for each parameter, and tables that fit in memory.
        self.most_terms = min(sample.n / 2, MAX_TERMS)
        self.most_cells = min(2 * self.most_terms, MAX_MOMENTS / (sample.values.shape[1] + 1) ** 2)
        self.tie = 1e-6 + 1e-11 * sample.n  # costs that differ by less are equal

    @cached_property
    def short(self) -> "Score | None":
        """The score of a long table's short stand-in, which admits the same families."""
        if (sample := thinned(self.sample)) is None:
            return None
        score = Score(sample, self.penalty, self.prior)
        score.most_terms, score.most_cells = self.most_terms, self.most_cells
        return score

    @cached_property
    def compiled(self) -> Any:
        """The rows as the kernels take them. What one search measures there serves the next."""
        from pdgm.kernels.counting import Counting
        from pdgm.kernels.mixed import Mixed

        sample, prices = self.sample, (self.price_of_term, self.most_terms)
        if len(sample.levels) == len(sample):
            return Counting.of(sample.levels, sample.codes, sample.weights, *prices)
        rows = sample.levels, sample.codes, sample.values, sample.weights, sample.tails
        return Mixed.of(*rows, *prices, self.most_cells)

    def cost(self, child: int, family: Measure, parents: Measure) -> Any:
        """Give the cost from the measures, or inf for a family that is too large.

        A numeric child takes the cheaper of two models: one regression with an intercept for each
        cell of its categorical parents, or a regression of its own in each. Heavy tails make
        variances differ by chance, so the second model's further terms count `tails` times.
        """
        cells, k, levels = parents.cells, parents.numeric, self.sample.levels
        if self.sample.gram is not None:
            cost = (
                family.pooled - parents.pooled + self.price_of_term * self.sample.terms[child] * k
            )
            return np.where((k + 2 <= self.most_terms) | (k == 0), cost, np.inf)
        deviance = family.counts - parents.counts + family.pooled - parents.pooled
        terms = (levels[child] - 1) * cells * (k + 1) if child < len(levels) else cells + k + 1
        if child < len(levels):
            deviance = np.maximum(deviance, 0)  # as a logit's is, however far apart the classes lie
        cost = deviance + self.price_of_term * terms
        if child >= len(levels) > 0:
            more = (cells - 1) * (k + 1) * self.sample.tails[child]
            separate = family.separate - parents.separate + self.price_of_term * (terms + more)
            cost = np.where(cells * (k + 2) <= self.most_terms, np.minimum(cost, separate), cost)
        fits = (terms <= self.most_terms) & (family.cells <= self.most_cells)
        return np.where(fits | (cells + k == 1), cost, np.inf)

    def family(self, child: int, parents: Sequence[int]) -> float:
        """Give one family's cost."""
        return float(self.cost(child, self.measure([*parents, child]), self.measure(parents)))

    def separates(self, child: int, parents: Sequence[int]) -> bool:
        """Say whether a numeric child takes a regression of its own in each cell."""
        family, given = self.measure([*parents, child]), self.measure(parents)
        pooled = self.cost(child, family._replace(separate=np.inf), given)
        return bool(self.cost(child, family, given) < pooled)

    def difference(self, one: Parents, other: Parents) -> float:
        """Give how much more one DAG costs than another; each is its nodes' parents."""
        changed = [(v, a, b) for v, (a, b) in enumerate(zip(one, other)) if a != b]
        arrows = sum(len(a) - len(b) for _, a, b in changed)
        return arrows * self.prior + sum(
            self.family(v, a) - self.family(v, b) for v, a, b in changed
        )

    def measure(self, nodes: Sequence[int]) -> Measure:
        if (gram := self.sample.gram) is not None:
            return Measure(0, self.sample.n * gram.log_det(nodes), 0, 1, gram.sizes[[*nodes]].sum())
        return measure(self.sample.cells(*self.sample.split(nodes)))
