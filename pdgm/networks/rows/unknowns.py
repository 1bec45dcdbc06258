"""The unknown cells of each row, in a network of any nodes.

A cell whose Markov blanket is known is summed or integrated. Cells that depend on each other are
drawn from their parents and weighted by their children. Where few draws carry a row's weight,
chains of Gibbs sampling start from them.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from pdgm.networks.model import Model, gaps_in
from pdgm.networks.rows.conditional import Conditional, Values, Weighted
from pdgm.networks.rows.luck import Luck, scrambled

CELLS = 2**16  # rows times points in one array: few enough to stay in the cache
ENOUGH = 0.15  # of a row's draws that must be effective
GIBBS_POINTS = 10

Masks = dict[int, np.ndarray]


class Unknowns:
    """Some rows of `values`, which lists every parent of its nodes."""

    def __init__(self, model: Model, values: Values) -> None:
        self.model, self.n = model, len(next(iter(values.values())))
        self.nodes = [v for v in model.order if v in values]
        held = {v: np.full(self.n, model.constants[v]) for v in model.fixed if v in values}
        self.values = {**values, **held}
        self.unknown = {v: gaps_in(self.values[v]) for v in self.nodes}
        # A node tells about its parents where it, or a descendant, is observed.
        self.tells: Masks = {}
        for v in reversed(self.nodes):
            below = (self.tells[c] for c in self._children(v))
            self.tells[v] = np.logical_or.reduce([~self.unknown[v], *below])
        self.lacking = {v: sum(self.unknown[u] * 1 for u in self._family(v)) for v in self.nodes}

    def posteriors(
        self, targets: Sequence[int], points: int, draws: int, chains: int
    ) -> Iterator[tuple[int, np.ndarray, Weighted, bool]]:
        """Yield a target, some rows that lack it, its distribution there, and whether it is drawn.

        The two halves of drawn points are independent.
        """
        coupled = {}
        for v in targets:
            alone = self.alone(v)
            for rows in batches(np.flatnonzero(alone), points):
                yield v, rows, self.conditional(v, rows).solve(points), False
            coupled[v] = self.unknown[v] & ~alone
        active = self._linked(coupled)
        for rows in batches(np.flatnonzero(np.any([*coupled.values()], axis=0)), draws):
            drawn, found = self._weighted(rows, active, draws, Luck())
            poor = np.square(found.weights).sum(axis=1) > 1 / (ENOUGH * draws)
            for v in targets:
                if (kept := coupled[v][rows] & ~poor).any():
                    own = Weighted(drawn[v][kept], found.weights[kept], found.log_total[kept])
                    yield v, rows[kept], own, True
            if poor.any():
                drawn = {v: x[poor] for v, x in drawn.items()}
                found = Weighted(*(x[poor] for x in found))
                yield from self._by_chains(rows[poor], active, coupled, drawn, found, chains)

    def conditional(self, v: int, rows: np.ndarray) -> Conditional:
        """Set up a node in some rows where the rest of its Markov blanket is known."""
        return self._conditional(v, self.values, self.tells, rows)

    def loglik(self, points: int, draws: int) -> tuple[np.ndarray, float]:
        """Give the log density of each row's observed cells, and the largest error."""
        total, error = np.zeros(self.n), 0.0
        model, left = self.model, {v: self.tells[v].copy() for v in self.nodes}
        for v in self.nodes:
            whole = np.flatnonzero(self.lacking[v] == 0)
            if v not in model.fixed:
                values = {u: self.values[u][whole] for u in self._family(v)}
                total[whole] += model.nodes[v].log_density(values, values[v])
            left[v][whole] = False
            for rows in batches(np.flatnonzero(self.alone(v) & self.tells[v]), points):
                total[rows] += self.conditional(v, rows).solve(points).log_total
                for u in (v, *self._children(v)):
                    left[u][rows] = False
        for rows in batches(np.flatnonzero(np.any([*left.values()], axis=0)), draws):
            found = self._weighted(rows, left, draws, Luck())[1]
            total[rows] += found.log_total
            halves = found.weights.reshape(len(rows), 2, -1).sum(axis=2)
            error = max(error, float(abs(np.diff(halves)).max()))
        return total, error

    def completed(
        self, luck: Luck, draws: int, sweeps: int, every: bool = False
    ) -> dict[int, np.ndarray]:
        """Give the rows with one random completion: of `every` cell, or of those that tell."""
        wanted = {v: gaps & (self.tells[v] | every) for v, gaps in self.unknown.items()}
        values = {v: np.array(x) for v, x in self.values.items()}
        active = {v: (count > 0) & (self.tells[v] | every) for v, count in self.lacking.items()}
        lacking = np.flatnonzero(np.any([*wanted.values()], axis=0))
        for rows in batches(lacking, draws / 8):
            drawn, found = self._weighted(rows, active, draws, luck[rows])
            place = found.pick(luck[rows]("start"))
            for v, x in drawn.items():
                values[v][rows] = np.take_along_axis(x, place, axis=1)[:, 0]
        for sweep in range(sweeps):
            for v in self.nodes:
                for rows in batches(np.flatnonzero(wanted[v]), GIBBS_POINTS):
                    self._redraw(v, values, self.tells, rows, luck[rows], sweep)
        return values

    def _family(self, v: int) -> tuple[int, ...]:
        return (*self.model.parents[v], v)

    def _children(self, v: int) -> list[int]:
        return [c for c in self.model.children[v] if c in self.values]

    def alone(self, v: int) -> np.ndarray:
        """Mark the rows in which v is the only unknown in its Markov blanket."""
        alone = self.unknown[v] & (self.lacking[v] == 1)
        for c in self._children(v):
            alone &= (self.lacking[c] == 1) | ~self.tells[c]
        return alone

    def _linked(self, cells: Masks) -> Masks:
        """Mark, for each node, the rows in which its distribution bears on these cells."""
        reached = {v: cells.get(v, np.zeros(self.n, bool)).copy() for v in self.nodes}
        active, before = {}, -1
        while before < (before := sum(map(np.count_nonzero, reached.values()))):
            for v in reversed(self.nodes):
                above = np.any([reached[u] for u in self._family(v)], axis=0)
                active[v] = reached[v] | (above & self.tells[v])
                for u in self._family(v):
                    reached[u] |= active[v] & self.unknown[u]
        return active

    def _weighted(
        self, rows: np.ndarray, active: Masks, draws: int, luck: Luck
    ) -> tuple[dict[int, np.ndarray], Weighted]:
        """Draw the unknowns from their parents, as (rows, draws), and weigh each draw."""
        model, drawn = self.model, dict[int, np.ndarray]()
        known = {v: x[rows, None] for v, x in self.values.items()}
        unknown = {v: gaps[rows] for v, gaps in self.unknown.items()}
        logs = np.full((len(rows), draws), -np.log(draws))

        def family(v: int, some: np.ndarray) -> dict[int, np.ndarray]:
            parents = model.parents[v]
            return {p: (drawn if unknown[p][some].any() else known)[p][some] for p in parents}

        for v in self.nodes:
            node, own = model.nodes[v], active[v][rows]
            if len(some := np.flatnonzero(own & ~unknown[v])) and v not in model.fixed:
                logs[some] += node.log_density(family(v, some), known[v][some])
            if len(some := np.flatnonzero(own & unknown[v])):
                uniform, drawn[v] = (
                    luck[some](model.labels[v], draws),
                    known[v].repeat(draws, axis=1),
                )
                drawn[v][some] = quantile(model, v, family(v, some), uniform)
        return drawn, Weighted.of(np.zeros(1), logs)

    def _by_chains(
        self,
        rows: np.ndarray,
        active: Masks,
        wanted: Masks,
        drawn: Mapping[int, np.ndarray],
        found: Weighted,
        chains: int,
    ) -> Iterator[tuple[int, np.ndarray, Weighted, bool]]:
        """Sweep once, and then pool each cell's conditional distributions over two more sweeps."""
        place, copies = found.pick(Luck()("start", chains)), rows.repeat(chains)
        values = {v: x[copies] for v, x in self.values.items()}
        values |= {v: np.take_along_axis(x, place, axis=1).ravel() for v, x in drawn.items()}
        tells = {v: x[copies] for v, x in self.tells.items()}
        luck = Luck(scrambled(np.tile(np.arange(1, chains + 1, dtype=np.uint64), len(rows))))
        moving = {v: np.flatnonzero((active[v] & self.unknown[v])[copies]) for v in drawn}
        seen = {v: list[Weighted]() for v, some in moving.items() if len(some)}
        for sweep in range(3):
            for v, own in seen.items():
                own.append(self._redraw(v, values, tells, moving[v], luck[moving[v]], sweep))
        for v in wanted.keys() & seen.keys():
            some = copies[moving[v][::chains]]
            points, weights = (
                np.hstack([own[k] for own in seen[v][1:]]).reshape(len(some), -1) for k in (0, 1)
            )
            kept, total = wanted[v][some], found.log_total[rows.searchsorted(some)]
            yield (
                v,
                some[kept],
                Weighted(points[kept], weights[kept] / (2 * chains), total[kept]),
                True,
            )

    def _conditional(self, v: int, values: Values, tells: Masks, rows: np.ndarray) -> Conditional:
        children = {c: tells[c][rows] for c in self._children(v)}
        blanket = {u for c in (v, *children) for u in self._family(c)}
        return Conditional(
            self.model, v, {u: values[u][rows] for u in blanket}, children, len(rows)
        )

    def _redraw(
        self, v: int, values: dict, tells: Masks, rows: np.ndarray, luck: Luck, sweep: int
    ) -> Weighted:
        label = self.model.labels[v]
        shift = luck((label, sweep, "grid"))
        found = self._conditional(v, values, tells, rows).solve(GIBBS_POINTS, shift)
        place = found.pick(luck((label, sweep)))
        values[v][rows] = np.take_along_axis(found.points, place, axis=1)[:, 0]
        return found


def quantile(model: Model, v: int, parents: Values, uniform: np.ndarray) -> np.ndarray:
    """Give the values, or level codes, on which uniform numbers fall."""
    node = model.nodes[v]
    if not model.sizes[v]:
        return node.quantile(parents, ndtri(uniform))
    steps = np.exp(node.log_probabilities(parents)).cumsum(axis=0)[:-1]
    return (uniform >= steps.reshape(*steps.shape, *[1] * (1 + uniform.ndim - steps.ndim))).sum(
        axis=0
    )


def batches(rows: np.ndarray, width: float) -> list[np.ndarray]:
    """Cut some rows into runs whose arrays, of this width, stay in the cache."""
    step = max(int(CELLS / width), 1)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
