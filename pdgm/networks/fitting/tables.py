"""Shrink a thin probability table towards the logit in which its parents add up."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from pdgm.networks.fitting.columns import Column
from pdgm.networks.fitting.nominal import QUICK, NominalFit
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit
from pdgm.stats.logit import log_probabilities

THICK = 25  # rows for each level, in every combination, with which a table needs no help
STRENGTHS = np.geomspace(0.1, 1e5, 25)  # imagined rows in each combination
PRICE = 2.0  # of each of the logit's coefficients, in log evidence
MAX_ROOT = 2**20  # numbers that keep the logit's share of the standard errors


class Shrunk(NamedTuple):
    values: np.ndarray
    record: NodeFit
    parameters: float


def shrink(family: Family, counts: np.ndarray, predictive: bool) -> Shrunk | None:
    """Give (counts + κ · logit) / (rows + κ), with the κ of the greatest evidence.

    Gives nothing where the plain table has more evidence, or enough rows everywhere.
    """
    rows, (q, levels) = counts.sum(axis=1), counts.shape
    if not family.by or levels < 2 or rows.min() >= THICK * levels or not rows.any():
        return None
    fit = _additive(family, counts, predictive)
    codes = np.unravel_index(np.arange(q), family.shape)
    odds = fit.odds.sum({k: k for k in range(len(codes))})(codes)
    base = np.exp(log_probabilities(np.eye(levels - 1), np.broadcast_to(odds, (levels - 1, q)))).T
    seen = counts[rows > 0], base[rows > 0]
    evidence = np.array([_evidence(seen[0], strength * seen[1]) for strength in STRENGTHS])
    plain = _evidence(seen[0], np.full(seen[0].shape, 1 / levels))
    if plain > evidence.max() - PRICE * fit.odds.ridge.dof and not predictive:
        return None
    # The mean over the strengths is steadier than the best of them.
    weights = np.exp(evidence - evidence.max())
    strength = float(np.exp(weights @ np.log(STRENGTHS) / weights.sum()))
    size, root = rows + strength, fit.odds.ridge.root
    values, shared = (counts + strength * base) / size[:, None], np.empty((q, levels, 0))
    if not predictive and counts.size * len(root) <= MAX_ROOT:
        x = fit.odds.design(dict(enumerate(codes)), q)
        moves = np.zeros((q, levels, root.shape[1]))
        moves[:, 1:] = np.einsum("kq,lks->qls", x, root.reshape(levels - 1, len(x), -1))
        moves -= np.einsum("ql,qls->qs", base, moves)[:, None]
        shared = moves * (base * np.sqrt(strength / size)[:, None])[:, :, None]
    parameters = fit.odds.ridge.dof + (levels - 1) * (rows / size).sum()
    size = size if shared.size else rows + min(strength, rows.sum() * levels / len(root))
    return Shrunk(values, NodeFit(counts, size, None, shared), min(parameters, q * (levels - 1)))


def _additive(family: Family, counts: np.ndarray, predictive: bool) -> NominalFit:
    """Fit the logit to the cells that have rows. One parent alone leaves just the node's margin."""
    *codes, own = np.nonzero(table := counts.reshape(*family.shape, -1))
    mass, k = table[table != 0], len(codes)
    columns = [
        Column(j, label, values, mass, mass, levels)
        for j, (label, values, levels) in enumerate(
            zip(family.members, [*codes, own], [*family.by_levels, family.levels])
        )
    ]
    useful = k > 1 and sum(family.shape) * (len(family.levels) - 1) <= 2 * QUICK
    fit = NominalFit(columns[k], columns[:k] if useful else [], predictive)
    fit.look_at({column.number: column.values for column in columns}, mass)
    fit.refit()
    return fit


def _evidence(counts: np.ndarray, prior: np.ndarray) -> float:
    """The log probability of the rows, under a Dirichlet prior for each combination."""
    total, held = prior.sum(axis=1), counts > 0
    cells = gammaln(counts[held] + prior[held]) - gammaln(prior[held])
    return float(cells.sum() + (gammaln(total) - gammaln(total + counts.sum(axis=1))).sum())
