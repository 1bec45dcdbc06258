"""The posterior by simulation, where no exact method reaches.

Each node is a function of its parents and of one standard normal noise, and evidence gives each
row a weight (likelihood weighting). Where few rows carry the weight, as under rare evidence, the
weight is phased in by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from pdgm.events.boxes import Event
from pdgm.networks.inference import truncated
from pdgm.networks.inference.elimination import Scope
from pdgm.networks.inference.evidence import Facts
from pdgm.networks.inference.sampling import REPLICATES, choose, sobol, thresholds
from pdgm.networks.model import Model, log_sum

ROWS = 2**11  # in each replicate
MOVES = 8  # of Metropolis, after each resampling
MAX_STAGES = 200


class Simulated:
    """Weighted rows that stand for the posterior under one case of the evidence.

    It answers as `Exact` does. `values` and `weights` are (replicates, rows).
    """

    def __init__(self, model: Model, facts: Facts, targets: Sequence[int], reason: str) -> None:
        self.model, self.facts = model, facts
        self.method = f"Simulation of {REPLICATES * ROWS:,} rows, because {reason}"
        self.nodes = model.ancestors([*targets, *facts.nodes])
        # A node keeps its noise from one question to the next, so errors cancel in ratios.
        self.free = [v for v in self.nodes if v not in facts.known]
        noise = ndtri(sobol(len(model.nodes), ROWS)[self.free]).reshape(-1, REPLICATES, ROWS)
        rng = np.random.default_rng(0)
        runs = [self._anneal(noise[:, r], rng, enough=0.1) for r in range(REPLICATES)]
        self.values = {v: np.array([values[v] for values, _, _ in runs]) for v in targets}
        self.weights = np.array([weights for _, weights, _ in runs])
        self.log_probability = np.array([log_total for _, _, log_total in runs])

    def _run(self, noise: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """Turn noises (free nodes, rows) into values that meet the evidence, and log weights."""
        known, allowed, bounds, _ = self.facts
        own, values, log_weight = dict(zip(self.free, noise)), {}, np.zeros(noise.shape[1])
        for v in self.nodes:
            node = self.model.nodes[v]
            if v in known:
                values[v] = np.full(len(log_weight), known[v])
                if v not in self.model.constants:
                    log_weight += node.log_density(values, values[v])
            elif not self.model.sizes[v]:
                z = own[v]
                if v in bounds:
                    low, high = (node.noise_below(values, end) for end in bounds[v])
                    log_weight += self._log_mass(v, low, high)
                    z = truncated.quantile(low, high, ndtr(z.clip(-8, 8)))
                values[v] = node.quantile(values, z)
            else:
                logs = node.log_probabilities(values)
                if v in allowed:
                    logs = logs + [[0 if k in allowed[v] else -np.inf] for k in range(len(logs))]
                    log_weight += (log_mass := log_sum(logs))
                    logs -= np.maximum(log_mass, -1e300)
                values[v] = choose(thresholds(np.exp(logs)), ndtr(own[v].clip(-8, 8)))
                np.minimum(values[v], len(logs) - 1, out=values[v])
        return values, log_weight

    def _log_mass(self, v: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        if (scale := self.model.scales.get(v)) and len({*map(scale.cut, self.facts.bounds[v])}) < 2:
            return np.array(-np.inf)  # the bounds hold no value that the node can take
        return truncated.log_mass(low, high)

    def _anneal(self, noise: np.ndarray, rng: Any, enough: float) -> tuple[dict, np.ndarray, float]:
        """Give values, weights whose effective share is `enough`, and ln P(evidence).

        Each stage applies as much of the remaining weight as keeps half of the rows effective.
        """
        values, log_weight = self._run(noise)
        n, power, log_total, step = len(log_weight), 0.0, 0.0, 0.7
        if log_weight.max() == -np.inf:
            return values, np.full(n, 1 / n), -np.inf
        for _ in range(MAX_STAGES):
            if power == 1 or _effective((1 - power) * log_weight) >= enough:
                break
            more, least = 1 - power, (log_weight > -np.inf).mean() / 2
            while _effective(more * log_weight) < least:
                more *= 0.7
            log_total += (total := log_sum(more * log_weight)) - np.log(n)
            power = 1.0 if more == 1 - power else power + more
            chosen = _resample(np.exp(more * log_weight - total), rng)
            noise, log_weight = noise[:, chosen], log_weight[chosen]
            for _ in range(MOVES):  # Crank-Nicolson proposals leave the normal prior as it is
                size = np.minimum(step * np.exp(rng.standard_normal(n)), 1)
                moved = np.sqrt(1 - size**2) * noise + size * rng.standard_normal(noise.shape)
                proposed = self._run(moved)[1]
                taken = rng.standard_exponential(n) > power * (log_weight - proposed)
                noise = np.where(taken, moved, noise)
                log_weight = np.where(taken, proposed, log_weight)
                step = min(step * np.exp(taken.mean() - 0.35), 1)
        values = self._run(noise)[0] if power else values
        total = log_sum(log_weight := (1 - power) * log_weight)
        return values, np.exp(log_weight - total), log_total + total - np.log(n)

    def pooled_weights(self) -> np.ndarray:
        """The weight of each row among the rows of all replicates."""
        shares = np.exp(self.log_probability - log_sum(self.log_probability))
        return (self.weights * shares[:, None]).ravel()

    def share(self, event: Event) -> np.ndarray:
        """Give the weight of the rows in an event about the targets, for each replicate."""
        columns = {v: self.values[v].ravel() for v in event.domains}
        columns |= {v: np.exp(x) for v, x in columns.items() if self.model.logged[v]}
        columns |= {v: np.full(self.weights.size, x) for v, x in self.facts.points.items()}
        return (self.weights * event.holds(columns).reshape(self.weights.shape)).sum(axis=1)

    def joint(self, nodes: Scope) -> np.ndarray:
        shape = [self.model.sizes[v] for v in nodes]
        cells = np.ravel_multi_index([self.values[v] for v in nodes], shape)
        tables = [np.bincount(*run, np.prod(shape)) for run in zip(cells, self.weights)]
        return np.transpose(tables).reshape(*shape, -1)

    def moments(self, nodes: Sequence[int], cross: bool) -> tuple[np.ndarray, np.ndarray]:
        x = np.array(
            [np.exp(self.values[v]) if self.model.logged[v] else self.values[v] for v in nodes]
        )
        origin, weight = x[:, :1, :1].copy(), self.pooled_weights()
        x -= origin  # so that an observed node has no variance at all
        means = origin[:, 0] + (x * self.weights).sum(axis=2)
        x = x.reshape(len(nodes), -1)
        x -= (x @ weight)[:, None]
        return means, (x * weight) @ x.T

    def normal(self, v: int) -> None:
        return None

    def cdf(self, v: int, x: float) -> float:
        return self.pooled_weights() @ (self.values[v].ravel() <= x)

    def density(self, v: int, x: np.ndarray) -> np.ndarray:
        """A normal kernel estimate, reflected at the node's bounds."""
        if v in self.facts.known:
            return np.zeros(len(x))
        weight, shares = self.pooled_weights(), (np.arange(2000) + 0.5) / 2000
        points = np.quantile(self.values[v].ravel(), shares, weights=weight, method="inverted_cdf")
        spread = min(points.std(), (points[1500] - points[500]) / 1.34 or np.inf)
        width = 0.9 * spread * (weight @ weight) ** 0.2 or 1.0
        low, high = self.facts.bounds.get(v, (-np.inf, np.inf))
        z = (x[:, None] - np.r_[points, 2 * low - points, 2 * high - points]) / width
        kernels = np.exp(-(z**2) / 2).sum(axis=1) / (len(points) * width * np.sqrt(2 * np.pi))
        return kernels * ((low <= x) & (x <= high))

    def likeliest(self) -> dict[int, int]:
        """Give the combination of levels that carries the most weight."""
        nodes = [v for v in self.values if self.model.sizes[v]]
        rows = np.array([self.values[v].ravel() for v in nodes]).T
        combinations, which = np.unique(rows, axis=0, return_inverse=True)
        best = np.bincount(which.ravel(), self.pooled_weights()).argmax()
        return dict(zip(nodes, combinations[best].tolist()))

    def draw(self, n: int, rng: np.random.Generator) -> dict[int, np.ndarray]:
        """Draw fresh rows, resampled and moved until they weigh the same."""
        size = REPLICATES * ROWS // 2
        found: list[dict] = []
        while len(found) * size < n:
            noise = rng.standard_normal((len(self.free), size))
            values, _, log_total = self._anneal(noise, rng, enough=1 - 1e-9)
            if log_total > -np.inf:
                found.append(values)
        kept = rng.permutation(len(found) * size)[:n]
        return {v: np.concatenate([values[v] for values in found])[kept] for v in self.nodes}


def _effective(log_weight: np.ndarray) -> float:
    """The effective share of the rows, (Σ w)² / (n Σ w²)."""
    weight = np.exp(log_weight - log_weight.max())
    return weight.sum() ** 2 / (weight @ weight) / len(weight)


def _resample(weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pick as many rows as there are, systematically, in proportion to their weights."""
    marks = (rng.random() + np.arange(len(weight))) / len(weight)
    return np.searchsorted(thresholds(weight), marks, side="right")
