"""What the fits of all general nodes share: their terms, their priors, and the terms on offer."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from pdgm.networks.fitting.columns import POOLED, Block, Column, flattened, product
from pdgm.networks.nodes.terms import Indicators, Sum, design
from pdgm.stats.moments import group_sums
from pdgm.stats.shrinkage import Forward, Ridge

Values = Mapping[int, np.ndarray]  # by the columns' numbers

PAIRED = 6  # the strongest parents, whose products are tried
CODES = 1e-4  # the p-value at which whole numbers get an effect for each value
VAGUE = 1e-8  # a prior precision that only keeps a matrix regular


class Linear:
    """Some blocks with their coefficients, as (responses, 1 + features).

    Lines share one prior, whose precision starts at `lines`, and is learned if they are `shrunk`.
    Every other block learns its own, from `others`.
    """

    def __init__(
        self, responses: int, constant: float, lines: float, others: float, shrunk: bool
    ) -> None:
        self.blocks: list[Block] = []
        self.coefficients = np.zeros((responses, 1))
        self.others = others
        first = np.array([constant, lines])
        self.ridge = Ridge(np.zeros(1, int), first, np.array([False, shrunk]))

    def add(self, blocks: Sequence[Block]) -> None:
        """Add blocks, with coefficients of 0."""
        old = self.ridge
        group, first = [old.group], list(old.first)
        for block in blocks:
            group.append(np.full(len(block.term), 1 if block.role == "line" else len(first)))
            first += [self.others] * (block.role != "line")
        k, learned = sum(map(len, group)), np.arange(len(first)) > 1
        learned[1] = old.learned[1]
        self.ridge = Ridge(np.concatenate(group), np.array(first), learned)
        self.ridge.precision[: len(old.first)] = old.precision
        self.coefficients = np.pad(self.coefficients, [(0, 0), (0, k - len(old.group))])
        self.blocks += blocks

    def design(self, values: Values, rows: int) -> np.ndarray:
        return design([block.term for block in self.blocks], values, rows)

    def sum(self, places: Mapping[int, int]) -> Sum:
        """Give the fitted sum, with the parents in these places."""
        terms = tuple(block.term.renumbered(places) for block in self.blocks)
        return Sum(terms, self.coefficients.copy())

    def unpool_means(self, values: Values, x: np.ndarray, mass: np.ndarray) -> None:
        """Let pooled levels follow their own means of the lines freely (Mundlak 1978).

        The lines are then estimated within the levels, as with fixed effects.
        """
        start = 1
        for block in self.blocks:
            own, factor = slice(start, start := start + len(block.term)), block.term.factors[0]
            lines = x[self.ridge.group == 1]
            if block.role == "levels" and len(factor) > max(POOLED, 3 * len(lines)) and len(lines):
                assert isinstance(factor, Indicators)
                index = factor.index(values[factor.parent])
                sums = group_sums(np.vstack([mass, lines * mass]), index, len(factor) + 1)[:, :-1]
                free = np.linalg.qr((sums[1:] / np.maximum(sums[0], 1e-9)).T)[0]
                if self.ridge.shape is None:
                    self.ridge.shape = np.eye(len(x))
                self.ridge.shape[own, own] = np.eye(len(free)) - (1 - 1e-3) * free @ free.T


class Working:
    """A score test's view of a fit: its design `x`, the rows' `scores` and their information."""

    def __init__(
        self, values: Values, x: np.ndarray, scores: np.ndarray, information: np.ndarray
    ) -> None:
        self.values, self.x, self.scores, self.information = values, x, scores, information

    def choose(self, offered: Sequence[Block], alphas: Any, room: float) -> list[Block]:
        """Pick the blocks that are significant in turn, with at most `room` features in all."""
        if not offered:
            return []
        sizes = np.array([len(block.term) for block in offered])
        x = np.concatenate([self.x, *(block.term.features(self.values) for block in offered)])
        cross = x @ self.scores.T
        x *= np.sqrt(self.information)
        search = Forward(x @ x.T, cross, len(self.x))
        chosen = search.choose(sizes, alphas, lambda some: sizes[some].sum() <= room)
        return [offered[k] for k in sorted(chosen)]

    def codes(self, parents: Sequence[Column]) -> list[Block]:
        """Give an effect for each value to the whole number that differs most past a curve."""
        found, best = [], 0.0
        for parent in parents:
            if parent.levels or not parent.may_be_codes:
                continue
            (factor,) = parent.pooled.term.factors
            assert isinstance(factor, Indicators)
            both = np.vstack([self.information, self.scores])
            sums = group_sums(both, factor.index(self.values[parent.number]), len(factor) + 1)
            statistic = (np.square(sums[1:]) / np.maximum(sums[0], 1)).sum()
            dof = len(factor) * len(self.scores)
            margin = statistic - max(2 * dof, special.chdtri(dof, CODES))  # it lowers AIC too
            if margin > best:
                found, best = [parent.pooled], margin
        return found


def bends(parents: Sequence[Column], held: Sequence[Block]) -> list[Block]:
    """Offer each numeric parent's curve, and whichever of its line and its ranks is not held."""
    offered = []
    for parent in parents:
        if not parent.levels:
            offered += [parent.line, parent.rank] * parent.misshapen
            offered += parent.heaps + ([parent.curve] if parent.curve else [])
    return [block for block in offered if not any(block is other for other in held)]


def products(parents: Sequence[Column], straight: bool = False) -> list[Block]:
    """Offer the products of two parents; if `straight`, of a category with a line or a category."""

    def factor(parent: Column) -> Block:
        if parent.levels:
            return parent.line if len(parent.levels) == 2 else parent.pooled
        return parent.line if straight else flattened(parent.calm, parent.margin.knots)

    usable = [parent for parent in parents if len(parent.levels) <= 2 * POOLED]
    factors = {parent: factor(parent) for parent in usable[:PAIRED]}
    pairs = [(a, b) for a, b in combinations(factors, 2) if not straight or a.levels or b.levels]
    offered = [product(factors[a], factors[b]) for a, b in pairs]
    return [block for block in offered if 0 < len(block.term) <= 4 * POOLED]


def strongest(parents: Sequence[Column], linear: Linear, x: np.ndarray) -> list[Column]:
    """Sort parents by the variance of their terms."""
    owner = np.array([-1, *(b.term.parents[0] for b in linear.blocks for _ in range(len(b.term)))])

    def strength(parent: Column) -> float:
        own = owner == parent.number
        return -round(float((linear.coefficients[:, own] @ x[own]).var(axis=1).sum()), 9)

    return sorted(parents, key=strength)
