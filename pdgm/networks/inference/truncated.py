"""A multivariate normal within a box: its probability, weighted points for moments, and draws.

One bounded variable has a closed form, and two have quadrature. More take quasi-Monte Carlo with
minimax tilting (Botev 2017), whose relative error stays small in the tails. All is in logarithms.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from pdgm.errors import LimitError
from pdgm.networks.inference.sampling import REPLICATES, sobol
from pdgm.networks.model import log, log_sum
from pdgm.networks.nodes.scale import LOG_ROOT_2PI, log_mass

POINTS = 512  # in each replicate of quasi-Monte Carlo
MAX_TRIALS = 10_000  # for each accepted draw

_REACH = 12.0  # standard deviations from the mode, beyond which nothing counts
_PANELS = np.linspace(0, 1, 11)
_STEP = np.array([-8.0, -4, -2, 0, 2, 4, 8])  # panels across the rise of a normal cdf


def quantile(low: Any, high: Any, share: Any) -> Any:
    """The quantile of a standard normal that is held between low and high."""
    flip = low > -high
    start = log_ndtr(np.where(flip, -high, low))
    z = ndtri_exp(np.logaddexp(start, log(np.where(flip, 1 - share, share)) + log_mass(low, high)))
    return np.clip(np.where(flip, -z, z), low, high)


def log_probability(cov: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Give ln P(low < X < high) as (cases, replicates), for centred normals X.

    `cov` is (cases, d, d) and the bounds are (cases, d). An exact answer has one replicate.
    """
    if low.shape[1] > 2:
        return np.array([Tilting(*case).log_probability() for case in zip(cov, low, high)])
    sd = np.sqrt(cov.diagonal(axis1=1, axis2=2))
    if low.shape[1] == 1:
        return log_mass(low / sd, high / sd)
    rho = cov[:, 0, 1:] / (sd[:, :1] * sd[:, 1:])
    return log_sum(_first_of_two(low / sd, high / sd, rho)[1], axis=1)[:, None]


def points(cov: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give points (n, d) and weights that stand for one centred normal held in a box."""
    sd = np.sqrt(cov.diagonal())
    a, b = low[None] / sd, high[None] / sd
    if len(sd) == 1:
        z, log_weight = _rule(a, b, np.clip(0, a, b), 1.0)
        x = z.T * sd
    elif len(sd) == 2:
        rho = np.array([[cov[0, 1] / sd.prod()]])
        first, outer = _first_of_two(a, b, rho)
        counts = outer >= outer.max() - 100
        first, outer, rest = first[counts][:, None], outer[counts][:, None], _rest(rho)
        a, b = (a[0, 1] - rho * first) / rest, (b[0, 1] - rho * first) / rest
        z, inner = _rule(a, b, np.clip(0, a, b), 1.0)
        log_weight = outer + inner - log_mass(a, b)
        x = np.stack(np.broadcast_arrays(first, rho * first + rest * z), axis=-1) * sd
    else:
        x, log_weight = Tilting(cov, low, high).propose(sobol(len(sd), POINTS))
    weight = np.exp(log_weight - log_weight.max()).ravel()
    return x.reshape(len(weight), -1), weight / weight.sum()


def draw(cov: np.ndarray, low: np.ndarray, high: np.ndarray, n: int, rng: Any) -> np.ndarray:
    """Draw n exact rows of a centred normal held in a box, by acceptance and rejection."""
    tilting = Tilting(cov, low, high)
    kept, count, trials = [], 0, 0
    while count < n:
        size = min(int((n - count) * (trials + 1) / (count + 1) * 1.1) + 16, 2**22 // len(low))
        x, log_weight = tilting.propose(rng.uniform(2**-53, 1, (len(low), size)))
        kept.append(x[rng.standard_exponential(size) >= tilting.log_bound - log_weight])
        count, trials = count + len(kept[-1]), trials + size
        if trials > MAX_TRIALS * (count + 10):
            raise LimitError(
                f"With {len(low)} bounded nodes, under 1 draw in {MAX_TRIALS:,} is accepted. "
                "Bound fewer nodes."
            )
    return np.concatenate(kept)[:n]


def _rest(rho: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum((1 - rho) * (1 + rho), 1e-16))


def _first_of_two(low: np.ndarray, high: np.ndarray, rho: np.ndarray) -> tuple[Any, Any]:
    """Nodes z and log weights for ∫ φ(z) P(the second is within bounds | the first is z) dz."""
    a, b, c, d, rest = low[:, :1], high[:, :1], low[:, 1:], high[:, 1:], _rest(rho)
    mode = np.minimum(np.maximum(rho * np.minimum(np.maximum(0, c), d), a), b)
    slope = np.where(abs(rho) > 1e-9, rho, 1e-9)
    steps = np.concatenate([c + rest * _STEP, d + rest * _STEP], axis=1) / slope
    outside = np.maximum(np.maximum(c - rho * mode, rho * mode - d), 0) / rest
    z, log_weight = _rule(a, b, mode, rest / (1 + outside), steps)
    return z, log_weight + log_mass((c - rho * z) / rest, (d - rho * z) / rest)


def _rule(low: Any, high: Any, mode: Any, width: Any, *steps: Any) -> tuple[Any, Any]:
    """Gauss-Legendre nodes and log weights for ∫ φ(z) f(z) dz over each row's low to high.

    The panels grow geometrically away from the mode, where f may change within `width`, and
    also end at `steps`.
    """
    nearest = width / (1 + abs(mode))
    reach = nearest * (_REACH / nearest) ** _PANELS
    ends = np.concatenate([mode - reach, mode, mode + reach, *steps], axis=1)
    ends = np.minimum(
        np.maximum(ends, np.maximum(low, mode - _REACH)), np.minimum(high, mode + _REACH)
    )
    ends.sort(axis=1)
    start, length = ends[:, :-1], ends[:, 1:] - ends[:, :-1]
    used = length.any(axis=0) | (not length.any())
    start, length = start[:, used, None], length[:, used, None]
    nodes, weights = _legendre()
    z = (start + length * nodes).reshape(len(ends), -1)
    return z, log(length * weights).reshape(z.shape) - z * z / 2 - LOG_ROOT_2PI


@cache
def _legendre() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(12)
    return (nodes + 1) / 2, weights / 2


class Tilting:
    """A proposal for a centred normal in a box: X = root · Z, with each Z in turn a normal of
    mean `tilt`, held in the range that keeps X in the box. No weight exceeds exp(`log_bound`).
    """

    def __init__(self, cov: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.order, self.root, start = _tightest_first(cov, low, high)
        scale = self.root.diagonal()
        self.low, self.high = low[self.order] / scale, high[self.order] / scale
        self.pull = self.root / scale[:, None] - np.eye(len(scale))
        z, self.tilt = self._saddle(start)
        shift = self.pull @ z + self.tilt
        mass = log_mass(self.low - shift, self.high - shift)
        self.log_bound = (mass + self.tilt * (self.tilt / 2 - z)).sum()

    def _saddle(self, start: np.ndarray) -> list[np.ndarray]:
        """Find the tilt that minimises the greatest log weight, and the Z that attains it."""
        from scipy.optimize import root

        def gradient(both: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            z, tilt = np.split(both, 2)
            shift, eye = self.pull @ z + tilt, np.eye(len(z))
            mean, variance = _moments(self.low - shift, self.high - shift)
            bend = (variance - 1)[:, None] * self.pull
            hessian = [[self.pull.T @ bend, bend.T - eye], [bend - eye, np.diag(variance)]]
            return np.r_[self.pull.T @ mean - tilt, tilt - z + mean], np.block(hessian)

        both = np.r_[start, np.zeros(len(start))]
        if len(start) > 1:
            found = root(gradient, both, jac=True)
            both = (found if found.success else root(gradient, both, jac=True, method="lm")).x
        return np.split(both, 2)

    def propose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn uniform numbers (d, n) into points (n, d) and their log weights."""
        z, log_weight = np.empty(uniform.shape), np.zeros(uniform.shape[1])
        for k, tilt in enumerate(self.tilt):
            shift = tilt + (self.pull[k, :k] @ z[:k] if k else 0)
            low, high = self.low[k] - shift, self.high[k] - shift
            z[k] = tilt + quantile(low, high, uniform[k])
            log_weight += log_mass(low, high) + tilt * (tilt / 2 - z[k])
        return (self.root @ z)[np.argsort(self.order)].T, log_weight

    def log_probability(self) -> np.ndarray:
        """Estimate the box's log probability once for each replicate."""
        log_weight = self.propose(sobol(len(self.tilt), POINTS))[1]
        return log_sum(log_weight.reshape(REPLICATES, POINTS), axis=1) - np.log(POINTS)


def _tightest_first(cov: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[Any, Any, Any]:
    """A Cholesky factor that takes the least likely bound next; its order; a typical Z."""
    d = len(cov)
    order, root, z = [], np.zeros((d, d)), np.zeros(d)
    left = list(range(d))
    for k in range(d):
        total = cov.diagonal()[left]
        sd = np.sqrt(np.maximum(total - (root[left] ** 2).sum(axis=1), 1e-16 * total))
        a, b = (low[left] - root[left] @ z) / sd, (high[left] - root[left] @ z) / sd
        best = int(log_mass(a, b).argmin())
        order.append(v := left.pop(best))
        root[left, k] = (cov[left, v] - root[left] @ root[v]) / sd[best]
        root[v, k], z[k] = sd[best], _moments(a[best], b[best])[0]
    return order, root[order], z


def _moments(low: Any, high: Any) -> tuple[Any, Any]:
    """The mean and variance of a standard normal that is held between low and high."""
    mass = log_mass(low, high) + LOG_ROOT_2PI
    low, high = np.maximum(low, -1e100), np.minimum(high, 1e100)
    at_low, at_high = np.exp(-(low**2) / 2 - mass), np.exp(-(high**2) / 2 - mass)
    mean = at_low - at_high
    return mean, np.clip(1 + low * at_low - high * at_high - mean**2, 1e-12, 1)
