"""Maximum likelihood on rows with gaps, and standard errors that allow for them."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pdgm.networks.fitting.estimator import Estimator
from pdgm.networks.fitting.normal import Normal
from pdgm.networks.fitting.reader import Rows
from pdgm.networks.model import gaps_in
from pdgm.networks.network import Network
from pdgm.networks.record import NodeFit
from pdgm.networks.rows.expectation import expect
from pdgm.sources.chunk import add
from pdgm.threads import progress

TOLERANCE = 1e-5  # the last step, in standard errors
MAX_ROUNDS = 150  # of three passes each
FLAT = 0.02  # a range of the log-likelihood that no test could tell from 0
PATIENCE = 10  # rounds, before Newton's method helps a linear Gaussian network
STEP = 1e-3  # of a standard error, for derivatives
MAX_TIED = 3_000  # parameters that get a joint covariance in a linear Gaussian network
MAX_PROBED = 400  # the same in other networks, where each costs one E-step
MAX_WORK = 10**7  # those parameters times the rows with gaps, or the draws that complete them

Trial = tuple[Network, list[Estimator]]  # the network and the tied estimators, at one point


class EM:
    """Refits the `tied` estimators, whose families have gaps, on all rows.

    `total(function)` adds function(rows, weights) over the table. The parameters of all tied
    nodes form one vector, `point`.
    """

    def __init__(
        self, total: Callable, estimators: Sequence[Estimator], tied: Sequence[Estimator]
    ) -> None:
        self.total, self.estimators, self.tied = total, estimators, tied
        self.linear = not any(f.levels or f.forms for f in (e.family for e in estimators))
        self.ends = np.cumsum([e.values.size for e in tied])[:-1]
        self.loglik, self.drawn = np.nan, 0
        self.heights: list[float] = []  # the log-likelihood in each round

    @property
    def point(self) -> np.ndarray:
        return np.concatenate([e.values.ravel() for e in self.tied])

    @property
    def on_ridge(self) -> bool:
        """Whether the last third of the rounds all had the same likelihood."""
        return bool(np.ptp(self.heights[-MAX_ROUNDS // 3 :]) < FLAT)

    def _parts(self, point: np.ndarray) -> list[tuple[Estimator, np.ndarray]]:
        parts = np.split(point, self.ends)
        return [(e, x.reshape(*e.values.shape, *x.shape[1:])) for e, x in zip(self.tied, parts)]

    def _move(self, point: np.ndarray) -> None:
        for estimator, values in self._parts(point):
            estimator.values = values

    def _trial(self, point: np.ndarray) -> Trial:
        self._move(point)
        families = [(replace(e.family, logged=False), e.values) for e in self.estimators]
        network = Network({family.node: family.local(values) for family, values in families})
        return network, list(map(copy.copy, self.tied))

    def steps(self, points: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Take an E-step and an M-step from each point, and stay at the last one's result."""
        if self.linear:
            self._move(*points)
            expected = [self.total(Normal(self.estimators).expect)]
        else:
            trials = list(map(self._trial, points))
            self.loglik, self.drawn, expected = self.total(partial(_expect, trials))
        reached = []
        for point, sums in zip(points, expected):
            self._move(point)
            for estimator in self.tied:
                estimator.maximise(sums[estimator.family.node])
            reached.append(self.point)
        return reached

    def step(self, point: np.ndarray) -> np.ndarray:
        return self.steps([point])[0]

    def run(self) -> bool:
        """Iterate, extrapolating from each two steps (SQUAREM), and say whether it converged."""
        point, reach = self.point, 1.0
        for rounds in progress(iter(range(MAX_ROUNDS)), "Rounds of EM"):
            once = self.step(point)
            self.heights.append(self.loglik)
            se = np.concatenate([e.record.se(e.values).ravel() for e in self.tied])
            se[se == 0] = np.inf
            if np.abs((first := once - point) / se).max() < TOLERANCE:
                return True
            if rounds >= PATIENCE and self.linear and len(point) <= MAX_PROBED:
                point = self.step(self.step(self._newton(point, first)))
                continue
            twice = self.step(once)
            bend = twice - once - first
            length = np.linalg.norm(first / se)
            stride = np.clip(length / (np.linalg.norm(bend / se) + 1e-100), 1, reach)
            reach *= 4 if stride == reach else 1
            for share in (1, 0.5, 0.25, 0.1, 0):
                s = 1 + share * (stride - 1)
                leap = point + 2 * s * first + s * s * bend if share else twice
                if self._allows(leap):
                    break
            point = self.step(leap)
            if not np.linalg.norm((point - leap) / se) < 3 * length:
                point, reach = twice, max(reach / 16, 1)
        self.step(point)
        return False

    def _newton(self, point: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Stretch EM's step by (I - D)⁻¹, to one standard error at most.

        Where the gaps cost nearly all the information in some direction, EM itself only creeps.
        """
        self._move(point)
        root, kept, vectors = self._information()
        stretch = vectors / np.sqrt(np.maximum(abs(kept), 1e-8))
        move = stretch.T @ np.linalg.solve(root, step)
        leap = point + root @ stretch @ move / max(np.linalg.norm(move), 1)
        return leap if self._allows(leap) else point + step

    def _allows(self, point: np.ndarray) -> bool:
        return all(e.allows(values) for e, values in self._parts(point))

    def records(self, incomplete: float) -> dict[Hashable, NodeFit]:
        """Give the tied nodes' records with the observed information; past the limit, none."""
        records = [e.record for e in self.tied]
        limit = min(MAX_PROBED, MAX_WORK / max(incomplete, self.drawn))
        if len(self.point) > (MAX_TIED if self.linear else limit):
            if self.linear:
                self.loglik, _ = self.total(partial(Normal(self.estimators).lost, []))
            return {}
        if not any(record.se(e.values).any() for e, record in zip(self.tied, records)):
            return {}  # nothing is in doubt, as in a column of one level
        root, kept, vectors = self._information()
        root = root @ (vectors / np.sqrt(np.maximum(kept, 1e-8)))
        return {
            e.family.node: replace(record, own=None, shared=part, tied=True)
            for record, (e, part) in zip(records, self._parts(root))
        }

    def _information(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give a root R of the covariance that complete rows would have, and I - D by eigenvalues.

        D is the share of information that the gaps cost, so the true covariance is R (I - D)⁻¹ R'.
        """
        root = _block_diagonal([e.record.root(e.values) for e in self.tied])
        if self.linear:
            places = [v for v, e in enumerate(self.estimators) if e in self.tied]
            self.loglik, lost = self.total(partial(Normal(self.estimators).lost, places))
        share = root.T @ lost @ root if self.linear else self._probe(self.point, root)
        return root, *np.linalg.eigh(np.eye(len(share)) - (share + share.T) / 2)

    def _probe(self, point: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Give D as the derivative of EM's step along the columns of R (Meng and Rubin 1991)."""
        *moves, centre = self.steps([*(point + STEP * root.T), point])  # all in one pass
        se = np.linalg.norm(root, axis=1, keepdims=True)
        se[se == 0] = np.inf
        return np.linalg.lstsq(root / se, (np.array(moves) - centre).T / STEP / se, rcond=1e-9)[0]


def _expect(trials: Sequence[Trial], rows: Rows, weights: np.ndarray) -> tuple[float, int, list]:
    """Give the last trial's log-likelihood and draws, and every trial's sums.

    Complete rows are seen once.
    """
    whole = ~np.logical_or.reduce([gaps_in(column) for column in rows.values()])
    known, lacking = (
        ({node: column[chosen] for node, column in rows.items()}, weights[chosen])
        for chosen in (whole, ~whole)
    )
    (base, fixed), expected = expect(trials[-1][0], *known), []
    for network, tied in progress(trials, "Standard errors") if trials[1:] else trials:
        loglik, found = expect(network, *lacking)
        nodes = ((e.family.node, e.expected) for e in tied)
        expected.append({v: add(sums(fixed[v]), sums(found[v])) for v, sums in nodes})
    drawn = sum(len(found[v][1]) for v in found if network._model.curved[network._model.index(v)])
    return base + loglik, drawn, expected


def _block_diagonal(blocks: Sequence[np.ndarray]) -> np.ndarray:
    from scipy.linalg import block_diag

    return block_diag(*(block[:, block.any(axis=0)] for block in blocks))
