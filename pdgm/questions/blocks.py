"""What each block of a regression adds to the others, all from one inverse."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pdgm.stats.basis import LEVEL
from pdgm.stats.features import Features, Groups, Term
from pdgm.stats.regression import regress, whitener
from pdgm.stats.tails import chi2_logsf

RIDGE = 1e-8  # of each feature's squares, so that blocks which repeat each other can be inverted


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
