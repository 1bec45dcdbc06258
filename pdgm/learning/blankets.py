"""Estimate each column's Markov blanket by stepwise regression."""

import math

import numpy as np

from pdgm.independence.gram import Gram, pillai

LEVEL = 0.01  # at which a column enters and stays, up to 20 candidates; with more, in proportion
MAX_SIZE = 30
ROWS_PER_FEATURE = 3


def blanket(gram: Gram, target: int) -> tuple[list[int], np.ndarray]:
    """Grow a blanket by the most significant column at a time, then drop those no longer needed.

    Also gives each column's relation to the target, given the blanket, as `Gram.partial` does.
    """
    sizes, n = gram.sizes, gram.n[target]
    threshold = math.log(LEVEL * min(1, 20 / len(sizes)))
    members: list[int] = []
    while len(members) < MAX_SIZE:
        used = sizes[members].sum()
        relation = _outside(gram, target, members)
        _, log_pvalue = pillai(relation, sizes[target], sizes, n - 1 - used)
        log_pvalue[(used + sizes) * ROWS_PER_FEATURE > np.maximum(n, 9)] = 0
        if log_pvalue.min() > threshold:
            break
        members.append(int(log_pvalue.argmin()))
    inside = np.empty(0)
    while members:
        inside = gram.partial([target, *members])[0, 1:]
        dof = n[members] - 1 - sizes[members].sum() + sizes[members]
        _, log_pvalue = pillai(inside, sizes[target], sizes[members], dof)
        if log_pvalue.max() <= threshold:
            break
        inside = np.delete(inside, log_pvalue.argmax())
        del members[log_pvalue.argmax()]
    relation = _outside(gram, target, members)
    relation[members] = inside
    return members, relation


def _outside(gram: Gram, target: int, members: list[int]) -> np.ndarray:
    """Relate the target to each other column, given the members, from residual covariances.

    A column's features count as uncorrelated still, which is close enough to choose by.
    """
    given, own = gram.features(members), gram.features([target])
    inner = gram.corr[np.ix_(given, given)] + 1e-10 * np.eye(len(given))
    shared = np.linalg.solve(np.linalg.cholesky(inner), gram.corr[given])
    left = 1 - (shared**2).sum(axis=0)
    scale = np.where(left > 1e-8, left, np.inf) ** -0.5
    cross = (gram.corr[own] - shared[:, own].T @ shared) * scale[own, None] * scale
    trace = np.add.reduceat((cross**2).sum(axis=0), gram.starts[:-1])
    trace[target] = 0
    return np.sqrt(trace) * np.where(cross[0, gram.starts[:-1]] < 0, -1, 1)
