"""One node given the rest of each row: a sum over its levels, or an integral over its noise."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pdgm.networks.model import Model, log
from pdgm.networks.nodes.scale import Scale

REACH = 8.0  # of the first grid, in standard deviations of the node's noise
NEGLIGIBLE = 10.0  # in ln of the density, below its peak
ZOOMS = 4

Values = Mapping[int, np.ndarray]


class Weighted(NamedTuple):
    """`points` and `weights` as (rows, points). Each row's weights add up to 1, or to 0 if it is
    impossible. `log_total` is the log density of the node's children.
    """

    points: np.ndarray
    weights: np.ndarray
    log_total: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, logs: np.ndarray) -> "Weighted":
        top = np.maximum(logs.max(axis=1, keepdims=True), -1e300)
        weights = np.exp(logs - top)
        total = weights.sum(axis=1, keepdims=True)
        weights /= np.maximum(total, 1e-300)
        return cls(np.broadcast_to(points, logs.shape), weights, (log(total) + top)[:, 0])

    def quantiles(self, shares: Sequence[float], scale: Scale | None) -> np.ndarray:
        """Give (shares, rows). Each point stands for the numbers around it."""
        order, rows = self.points.argsort(axis=1), np.arange(len(self.points))
        weights = np.take_along_axis(self.weights, order, axis=1)
        points = np.take_along_axis(self.points, order, axis=1)
        below, found = weights.cumsum(axis=1) - weights / 2, []
        for share in shares:
            k = (below < share).sum(axis=1).clip(1, points.shape[1] - 1)
            a, b = below[rows, k - 1], below[rows, k]
            part = ((share - a) / np.maximum(b - a, 1e-300)).clip(0, 1)
            x = points[rows, k - 1] + part * (points[rows, k] - points[rows, k - 1])
            if scale:  # a value with a mass of its own stands for itself
                own = points[rows, (weights.cumsum(axis=1)[:, :-1] < share).sum(axis=1)]
                low, high, _ = scale.stretch(own)
                x = np.where(high - low > 0.05, own, scale.rounded(x))
            found.append(x)
        return np.array(found)

    def pick(self, uniform: np.ndarray) -> np.ndarray:
        """Give the places that uniform numbers (rows, draws) fall on."""
        steps = self.weights[:, None, :-1].cumsum(axis=2)
        return (uniform[:, :, None] >= steps).sum(axis=2)


class Conditional:
    """Node v in n rows, given its parents and, in the rows that `children` marks, each child."""

    def __init__(
        self, model: Model, v: int, values: Values, children: Mapping[int, np.ndarray], n: int
    ) -> None:
        self.model, self.v, self.node, self.n = model, v, model.nodes[v], n
        self.parents = {p: values[p][:, None] for p in model.parents[v]}
        self.families = []
        for child, counts in children.items():
            if counts.any():
                rows = slice(None) if counts.all() else np.flatnonzero(counts)
                members = (u for u in (*model.parents[child], child) if u != v)
                self.families.append((child, rows, {u: values[u][rows, None] for u in members}))

    def solve(self, size: int, shift: Any = None) -> Weighted:
        """Integrate on `size` points. A random `shift`, 0 to 1, makes them fit to draw from."""
        model, v = self.model, self.v
        if model.sizes[v]:
            points = np.arange(model.sizes[v])[None]
            return self._weigh(points, self.node.log_density(self.parents, points))
        scale = model.scales.get(v)
        if scale and scale.step and np.ptp(scale.values) < 2 * size * scale.step:
            points = scale.rounded(
                np.arange(scale.values[0], scale.values[-1] + scale.step / 2, scale.step)
            )[None]
            return self._weigh(
                points, self.node.log_density(self.parents, points) + np.log(scale.step)
            )
        low, high = self._bracket(min(size, 24))
        if scale and shift is None:
            return self._by_cells(low + (high - low) * np.linspace(0, 1, size + 1))
        z = low + (high - low) * (np.arange(size) + (0.5 if shift is None else shift)) / size
        log_share = np.log((high - low) / size / np.sqrt(2 * np.pi)) - z * z / 2
        return self._weigh(self.node.quantile(self.parents, z), log_share)

    def gain(self, own: np.ndarray, size: int) -> np.ndarray:
        """Give the log density that each row would gain at the node's best value.

        A number's own density is that of its noise, which has no units.
        """
        rows, own = np.arange(self.n), own[:, None]
        if self.model.sizes[self.v]:
            found = self.solve(size).weights
            return log(found.max(axis=1)) - log(found[rows, own[:, 0]] + 1e-300)
        low, high = self._bracket(size)
        z = low + (high - low) * np.linspace(0, 1, 2 * size)
        best = (self._children(self.node.quantile(self.parents, z), rows) - z * z / 2).max(axis=1)
        nearest = np.clip(0, *self.node.noise(self.parents, own))
        return best - (self._children(own, rows) - nearest**2 / 2)[:, 0]

    def _bracket(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the stretch of the noise that holds each row's weight, on ever finer grids."""
        if not self.families:
            return np.full((self.n, 1), -4.5), np.full((self.n, 1), 4.5)
        grid = 1.5 * np.sinh(np.linspace(-1, 1, size) * np.arcsinh(REACH / 1.5))
        z, rows = np.tile(grid, (self.n, 1)), np.arange(self.n)
        low, high = np.empty((2, self.n, 1))
        for _ in range(ZOOMS):
            parents = {p: x[rows] for p, x in self.parents.items()}
            logs = self._children(self.node.quantile(parents, z), rows) - z * z / 2
            counts = logs >= logs.max(axis=1, keepdims=True) - NEGLIGIBLE
            first, last = counts.argmax(axis=1), size - 1 - counts[:, ::-1].argmax(axis=1)
            each = np.arange(len(rows))
            low[rows, 0] = z[each, np.maximum(first - 1, 0)]
            high[rows, 0] = z[each, np.minimum(last + 1, size - 1)]
            if not len(rows := rows[first == last]):
                break
            z = low[rows] + (high - low)[rows] * np.linspace(0, 1, size)
        return low, high

    def _by_cells(self, edges: np.ndarray) -> Weighted:
        """Move each edge to the nearer end of its value's stretch, so that masses stay whole."""
        low, high = self.node.noise(self.parents, self.node.quantile(self.parents, edges))
        moved = np.where(edges - low < high - edges, low, high).clip(-REACH, REACH)
        moved[:, 0], moved[:, -1] = low[:, 0].clip(-REACH), high[:, -1].clip(max=REACH)
        a, b = moved[:, :-1], moved[:, 1:]
        side = np.where(a + b > 0, -1, 1)  # work in the nearer tail
        at_a, at_b = ndtr(side * a), ndtr(side * b)
        middle = np.where(b - a < 1, (a + b) / 2, side * ndtri((at_a + at_b) / 2))
        width = (b - a).clip(0)
        mass = np.where(
            b - a < 1, width * np.exp(-(middle**2) / 2) / np.sqrt(2 * np.pi), abs(at_b - at_a)
        )
        exact = width > 1.5 * (
            edges[:, 1:2] - edges[:, :1]
        )  # a value's own mass, not a grid's cell
        mass = np.where(exact, abs(at_b - at_a), mass)
        return self._weigh(self.node.quantile(self.parents, middle), log(mass))

    def _weigh(self, points: np.ndarray, log_prior: np.ndarray) -> Weighted:
        points = np.broadcast_to(points, (self.n, points.shape[1]))
        return Weighted.of(points, self._children(points, np.arange(self.n)) + log_prior)

    def _children(self, points: np.ndarray, some: np.ndarray) -> np.ndarray:
        """Give the children's log density at points of the node, in `some` rows."""
        logs = np.zeros(points.shape)
        for child, rows, values in self.families:
            if len(some) < self.n:
                _, rows, kept = np.intersect1d(some, np.arange(self.n)[rows], True, True)
                values = {u: x[kept] for u, x in values.items()}
            values = values | {self.v: points[rows]}
            logs[rows] += self.model.nodes[child].log_density(values, values[child])
        return logs
