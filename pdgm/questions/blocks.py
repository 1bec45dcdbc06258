"""What each block of a regression adds to the others, and which labels act together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pdgm.questions.table import Pilot
from pdgm.stats.basis import LEVEL, Basis, Fit
from pdgm.stats.features import Features, Groups, Product, Term
from pdgm.stats.moments import group_sums
from pdgm.stats.regression import regress, whitener
from pdgm.stats.tails import chi2_logsf

RIDGE = 1e-8  # of each feature's squares, so that blocks which repeat each other can be inverted
ROWS_PER_CELL = 10  # of two labels, for their product to be tried
MAX_CELLS, MAX_CROSSED = 100, 6  # which bound the time


class Added(NamedTuple):
    """A block's classical chi-square given the other blocks."""

    statistic: float
    dof: int
    free: np.ndarray  # for each of its dimensions, the share of its variance that the others leave

    @property
    def clear(self) -> bool:
        return bool(self.dof and chi2_logsf(self.statistic, self.dof) < math.log(LEVEL))


def added(
    features: Features,
    terms: Sequence[Term],
    response: Term,
    blocks: Sequence[Sequence[Term]],
    groups: Groups | None = None,
) -> list[Added]:
    """Test each block of the terms, on rows that are in memory."""
    moments = features.moments([*terms, response], groups)
    owner = np.repeat(np.arange(len(terms)), [len(features[term]) for term in terms])
    squares = moments.squares()[: len(owner)]
    fit = regress(moments, len(owner), RIDGE * squares)
    noise = fit.residual + RIDGE * np.diag(moments.squares()[len(owner) :])
    slopes, found = fit.slopes @ whitener(noise), []
    for block in blocks:
        own = np.flatnonzero(np.isin(owner, [terms.index(t) for t in block]) & (squares > 0))
        if not len(own):
            found.append(Added(0.0, 0, np.zeros(1)))
            continue
        left = np.linalg.inv(fit.root[own] @ fit.root[own].T)  # its scatter given the others
        root = whitener(moments.scatter[np.ix_(own, own)])
        free = np.linalg.eigvalsh(root.T @ left @ root)
        statistic = np.trace(slopes[own].T @ left @ slopes[own]) * max(fit.dof, 1)
        dof = np.count_nonzero(free > 1e3 * RIDGE) * slopes.shape[1]
        found.append(Added(float(statistic), int(dof), free))
    return found


def crossed(library: Pilot, basis: Basis, response: Term, least: int = 0) -> Basis:
    """Add the products of two labels whose combinations clearly explain the residuals.

    Each combination must have the `least` rows.
    """
    most = min(library.n / ROWS_PER_CELL, MAX_CELLS)
    pairs = [(a, b) for a, b in combinations(basis.labels, 2) if a.size * b.size <= most]
    if not (pairs := [pair for pair in pairs if Product(*pair) not in basis.slopes]):
        return basis
    fit, found = Fit.of(library, basis, [response]), {}
    residuals = fit.residuals(fit.regression.standardiser())(library) * library.mass
    for a, b in pairs:
        cell = library[a.index] * b.size + library[b.index]
        mass = np.bincount(cell, library.mass, a.size * b.size)
        grid = mass.reshape(a.size, -1)
        grid = grid[grid.any(axis=1)][:, grid.any(axis=0)]
        if grid.min() < least:
            continue
        dof = max((int(np.count_nonzero(mass)) + 1 - sum(grid.shape)) * len(residuals), 1)
        share = (group_sums(residuals, cell, len(mass)) ** 2 / mass.clip(1e-300)).sum()
        found[Product(a, b)] = round(float(chi2_logsf(share * max(fit.regression.dof, 0), dof)), 6)
    clear = [term for term in found if found[term] < math.log(LEVEL / len(pairs))]
    return replace(
        basis, slopes=(*basis.slopes, *sorted(clear, key=found.__getitem__)[:MAX_CROSSED])
    )
