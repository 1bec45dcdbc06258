"""Numeric nodes that are jointly normal in each case of their categorical parents."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pdgm.networks.inference import truncated
from pdgm.networks.inference.elimination import MAX_CELLS, Intractable, Scope
from pdgm.networks.inference.evidence import Facts
from pdgm.networks.model import LOG_ROOT_2PI, Model, log_sum, triangle

MAX_BOUNDED_CASES = (math.inf, 2**14, 2**12, 2**7)  # with 0, 1, 2 and more bounded nodes


def every_case(model: Model, scope: Scope, known: dict, nodes: Sequence[int]) -> dict[int, Any]:
    """Give the values of the parents of `nodes` with one row for each combination of `scope`."""
    shape = [model.sizes[v] for v in scope]
    rows = np.arange(math.prod(shape))
    values = known | dict(zip(scope, np.unravel_index(rows, shape) if scope else ()))
    for parent in {p for v in nodes for p in model.nodes[v].by if p in known}:
        values[parent] = np.full(len(rows), known[parent])
    return values


class Block:
    """Unobserved numeric `nodes`, given their observed children and any bounds.

    In each case of `scope`, before the bounds, they are mean + root · Z for standard normal Z:
    `mean` is (cases, nodes). `log_weight` (cases, replicates) is the likelihood of the evidence.
    """

    def __init__(self, model: Model, facts: Facts, members: list[int], scope: Scope) -> None:
        self.nodes = [v for v in members if v not in facts.known]
        self.place = {v: i for i, v in enumerate(self.nodes)}
        self.scope, self.shape = scope, [model.sizes[v] for v in scope]
        self.logged = np.array([model.logged[v] for v in self.nodes], bool)
        self.bounded = [i for i, v in enumerate(self.nodes) if v in facts.bounds]
        cases = math.prod(self.shape)
        too_many = cases > MAX_BOUNDED_CASES[min(len(self.bounded), 3)]
        if cases > 1 and (too_many or cases * len(members) * (len(self.nodes) + 1) > MAX_CELLS):
            raise Intractable(f"the exact answer is a mixture of {cases:,} normals")
        self.mean, self.root, log_density = self._condition(model, facts.known, members, cases)
        self.log_weight = log_density[:, None]
        if self.bounded:
            low, high = np.array([facts.bounds[self.nodes[i]] for i in self.bounded]).T
            centre, rows = self.mean[:, self.bounded], self.root[:, self.bounded]
            self.box = rows @ rows.mT, low - centre, high - centre
            self.log_inside = truncated.log_probability(*self.box)
            self.log_weight = self.log_weight + self.log_inside

    def _condition(self, model: Model, known: dict, members: list[int], cases: int) -> tuple:
        """Write each member as a sum of the noises, parents first; then fix the observed ones."""
        m = len(self.nodes)
        row = self.place | {v: m + i for i, v in enumerate(v for v in members if v in known)}
        values = every_case(model, self.scope, known, members)
        mean, sd = np.empty((2, len(members), cases))
        loading = np.zeros((len(members), m, cases))
        for v in members:
            node, i = model.nodes[v], row[v]
            case, own = node.case(values), loading[i]
            mean[i], sd[i] = node.mean(values, case), node.scale(values, case)
            for parent, slope in zip(node.inputs, node.slopes):
                if parent in self.place:
                    own += slope[case] * loading[row[parent]]
            if i < m:
                values[v], own[i] = mean[i], sd[i]
        root = np.ascontiguousarray(loading[:m].transpose(2, 0, 1))
        if m == len(members):
            return mean.T, root, np.zeros(cases)
        surprise = (np.array([[known[v]] for v in members if v in known]) - mean[m:]) / sd[m:]
        shift, root, log_density = _observe(root, (loading[m:] / sd[m:, None]).T.mT, surprise.T)
        constant = np.log(sd[m:]).sum(axis=0) + len(surprise) * LOG_ROOT_2PI
        return mean[:m].T + shift, root, log_density - constant

    def moments(self, nodes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Give means (cases, nodes, replicates) and covariances on the original scale."""
        at = [self.place[v] for v in nodes]
        mean, root, logged = self.mean[:, at], self.root[:, at], self.logged[at]
        if not self.bounded:
            mean, cov = _unlogged(mean[:, None], np.ones(1), root @ root.mT, logged)
            return mean.mT, cov
        gain = self._gain[:, at]
        rest = root - gain @ self.root[:, self.bounded]
        runs = self.log_inside.shape[1]
        means, covs = np.zeros((*mean.shape, runs)), rest @ rest.mT
        for case in np.flatnonzero(self.log_inside[:, 0] > -np.inf):
            x, weight = truncated.points(*(part[case] for part in self.box))
            if runs == 1 and not logged.any():
                x, weight = _few_points(x, weight)
            centres, covs[case] = _unlogged(
                mean[case] + x @ gain[case].T, weight, covs[case], logged
            )
            weight = weight.reshape(runs, -1, 1)
            means[case] = ((centres.reshape(runs, -1, len(at)) * weight).sum(1) / weight.sum(1)).T
        return means, covs

    @cached_property
    def _gain(self) -> np.ndarray:
        """The regression of every node on the bounded ones: (cases, nodes, bounded)."""
        q, r = np.linalg.qr(self.root[:, self.bounded].mT)
        return np.linalg.solve(r, (self.root @ q).mT).mT

    def cdf(self, v: int, x: float) -> np.ndarray:
        """Give P(v < x) in each case."""
        i = self.place[v]
        at = sorted({*self.bounded, i})
        rows, (low, high) = self.root[:, at], np.empty((2, len(self.mean), len(at)))
        low[:], high[:] = -np.inf, np.inf
        if self.bounded:
            held = [at.index(b) for b in self.bounded]
            low[:, held], high[:, held] = self.box[1:]
        k = at.index(i)
        if (x - self.mean[:, i] <= low[:, k]).any():
            return np.zeros(len(self.mean))
        high[:, k] = np.minimum(high[:, k], x - self.mean[:, i])
        return self._share(truncated.log_probability(rows @ rows.mT, low, high))

    def density(self, v: int, x: float) -> np.ndarray:
        """Give the density of v at x in each case: the normal's, times P(in the bounds | x)."""
        i = self.place[v]
        own, apart = self.root[:, i], x - self.mean[:, i]
        variance = (own**2).sum(axis=1)
        log_density = (-(apart**2) / variance / 2 - np.log(variance) / 2 - LOG_ROOT_2PI)[:, None]
        if i in self.bounded:
            low, high = (ends[0, self.bounded.index(i)] for ends in self.box[1:])
            log_density += 0 if low <= apart[0] <= high else -np.inf
        if others := [k for k, b in enumerate(self.bounded) if b != i]:
            rows = self.root[:, self.bounded][:, others]
            slope = rows @ own[..., None] / variance[:, None, None]
            rows = rows - slope * own[:, None]
            low, high = (ends[:, others] - slope[..., 0] * apart[:, None] for ends in self.box[1:])
            log_density = log_density + truncated.log_probability(rows @ rows.mT, low, high)
        return self._share(log_density)

    def _share(self, log_part: np.ndarray) -> np.ndarray:
        """Divide by the probability of the bounds."""
        part, whole = (
            log_sum(runs, axis=1) - np.log(runs.shape[1])
            for runs in (log_part, self.log_inside if self.bounded else np.zeros((1, 1)))
        )
        return np.exp(part - np.maximum(whole, -1e300))

    def draw(self, cases: np.ndarray, rng: np.random.Generator) -> dict[int, np.ndarray]:
        """Draw one row in each of these cases."""
        drawn = np.empty((len(self.nodes), len(cases)))
        order = cases.argsort(kind="stable")
        present, starts = np.unique(cases[order], return_index=True)
        for case, rows in zip(present, np.split(order, starts[1:])):
            y = self.root[case] @ rng.standard_normal((self.root.shape[2], len(rows)))
            if self.bounded:
                cov, low, high = (part[case] for part in self.box)
                x = truncated.draw(cov, low, high, len(rows), rng).T
                y += self._gain[case] @ (x - y[self.bounded])
                y[self.bounded] = x
            drawn[:, rows if len(present) > 1 else slice(None)] = y + self.mean[case, :, None]
        return dict(zip(self.nodes, drawn))


def _observe(root: np.ndarray, loading: np.ndarray, seen: np.ndarray) -> tuple:
    """Condition root · Z on seen = loading · Z + E, for standard normal Z and E.

    Gives the shift of the mean, the new root, and ln of the density of `seen` but for its powers
    of 2π. Orthogonal factors are used throughout, so no variance is found by a subtraction.
    """
    cases, k, m = loading.shape
    seen = seen[..., None]
    if k > m + 1:  # m + 1 rows hold all that k observations say
        both = triangle(np.concatenate([loading, seen], axis=2))
        loading, seen, k = both[..., :m], both[..., m:], m + 1
    noise = np.broadcast_to(np.eye(k), (cases, k, k))
    q, r = np.linalg.qr(np.concatenate([loading.mT, noise], axis=1))
    white = q[:, m:].mT @ seen  # the lower block of q is the inverse of r
    along = root @ q[:, :m]
    rest = -along @ q.mT
    rest[..., :m] += root
    log_scale = np.log(abs(r.diagonal(axis1=1, axis2=2))).sum(axis=1)
    return (along @ white)[..., 0], rest, -(white**2).sum(axis=(1, 2)) / 2 - log_scale


def _few_points(x: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace weighted points (n, d) by 2d points with the same mean and covariance."""
    centre, d = weight @ x, x.shape[1]
    arms = triangle((x - centre) * np.sqrt(weight * d)[:, None])
    return centre + np.vstack([arms, -arms]), np.full(2 * d, 0.5 / d)


def _unlogged(centres: np.ndarray, weight: np.ndarray, cov: np.ndarray, logged: Any) -> tuple:
    """Exponentiate the `logged` nodes of a mixture of normals that share a covariance.

    Gives each component's mean (..., components, nodes), and the covariance of the mixture. For
    normal U and V: E e^U = exp(μ + σ²/2), Cov(e^U, V) = E e^U · σ_UV, and
    Cov(e^U, e^V) = E e^U · E e^V · (exp(σ_UV) - 1).
    """
    if logged.any():
        half = cov.diagonal(axis1=-2, axis2=-1)[..., None, :] / 2
        scale = np.exp(np.where(logged, centres + half, 0))
        both = logged[:, None] & logged
        centres = np.where(logged, scale, centres)
        cov = (scale.mT * weight) @ scale * np.where(both, np.expm1(cov * both), cov)
    if len(weight) > 1:
        apart = centres - weight @ centres
        cov = cov + (apart.T * weight) @ apart
    return centres, cov
