"""The posterior of every row of a table, each under its own gaps.

A row is split into weighted copies until the rest has a closed form: one copy for each level of a
missing categorical parent of a regression or a logit, and one for each of some fixed draws of a
missing numeric parent of a logit or a varying sd. Numeric and categorical gaps are then
independent, and each kind is solved for all copies at once.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pdgm.networks.inference.elimination import Elimination, Factor, Intractable, plan
from pdgm.networks.inference.evidence import Facts
from pdgm.networks.inference.sampling import REPLICATES, sobol
from pdgm.networks.inference.simulation import Simulated
from pdgm.networks.model import Lookup, Model, Softmax, gaps_in, log, triangle
from pdgm.networks.rows.filling import Filling, Regressions
from pdgm.sources.cells import combine

BUDGET = 2**21  # numbers in the arrays of one batch of rows
BLOCK = 2**15  # rows in one batch, at most: few enough to stay in the cache
MAX_COPIES = 2**16  # of one row; past this it is simulated
DRAWS = (1, 48, 512)  # for a row that lacks 0, 1, and more parents of a logit or a varying sd
DEGREES = 5  # of the t distribution that proposes those draws

Values = dict[int, np.ndarray]


class Completion:
    """Weighted copies of some rows.

    `origin` gives each copy's row, and `weight` its share of that row. `side` is ±1 for the two
    halves of a row's draws, and 0 where there are none. `loglik` has an entry for each row.
    """

    def __init__(
        self, model: Model, values: Values, origin: Any, log_weight: Any, side: Any
    ) -> None:
        self.model, self.values, self.origin, self.side = model, values, origin, side
        self.filling: Any = None
        self.tree: Any = None
        self.split = origin[-1] + 1 < len(origin)
        self.starts = np.flatnonzero(np.diff(origin, prepend=-1)) if self.split else origin
        self.loglik, self.weight = log_weight, (log_weight > -np.inf) * 1.0
        if self.split:
            top = np.maximum(np.maximum.reduceat(log_weight, self.starts), -1e300)
            self.loglik = top + log(self.total(np.exp(log_weight - top[origin])))
            self.weight = np.exp(log_weight - np.maximum(self.loglik, -1e300)[origin])

    def total(self, x: np.ndarray) -> np.ndarray:
        """Add up the copies of each row."""
        return np.add.reduceat(x, self.starts, axis=-1) if self.split else x

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Average over the copies of each row."""
        return self.total(x * self.weight)

    def error(self, x: np.ndarray) -> float:
        """The largest error of `mean(x)`, from the difference between the halves of the draws."""
        if not np.any(self.side):
            return 0.0
        return float(abs(self.mean(self.side * (x - self.mean(x)[..., self.origin]))).max())

    def variance(self, v: int) -> np.ndarray:
        """Give a numeric node's variance in each copy; its mean is in `values`."""
        if self.filling is None or v not in self.filling.system.place:
            return np.zeros(len(self.origin))
        return self.filling.variance[self.filling.system.place[v]]

    def is_free(self, v: int) -> bool:
        """Tell whether a categorical node is missing from any copy."""
        return self.tree is not None and v in self.tree.plan.rank

    def probabilities(self, v: int) -> np.ndarray:
        """Give a categorical node's probabilities in each copy, as (levels, copies)."""
        if self.is_free(v):
            return self.tree.marginal((v,))
        return self.values[v] == np.arange(self.model.sizes[v])[:, None]


class Completer:
    """Completes rows under the local distributions of `families`, a list with parents first.

    A node that is not listed must be observed throughout. `fine` multiplies the draws.
    """

    def __init__(
        self, model: Model, families: Sequence[int], values: Values, fine: int = 1
    ) -> None:
        self.model, self.families, self.draws = model, families, np.array([1, fine, fine]) * DRAWS
        self.values = values
        self.gaps = {v: lacking for v in families if (lacking := gaps_in(values[v])).any()}
        nodes = {v: model.nodes[v] for v in families if v not in model.fixed}
        numeric = {v: (*node.inputs, v) for v, node in nodes.items() if not model.sizes[v]}
        self.whole = [v for v, members in numeric.items() if self.gaps.keys().isdisjoint(members)]
        self.system = Regressions(model, sorted(numeric.keys() - self.whole))
        self.categorical = [v for v in nodes if model.sizes[v]]
        self.splitting = sorted({p for x in nodes.values() if type(x) is not Lookup for p in x.by})
        self.hard = sorted({p for v, x in nodes.items() if model.curved[v] for p in x.inputs})
        self.hard = [v for v in self.hard if v in self.system.place]

    def batches(self) -> Iterator[tuple[Any, Completion]]:
        """Complete the rows, and yield the positions of some with their completion.

        One categorical gap makes its whole batch dearer, so a few rows with gaps go apart.
        """
        values, n = self.values, len(next(iter(self.values.values())))
        gaps = [gap for v, gap in self.gaps.items() if self.model.sizes[v] and not gap.all()]
        if not 0 < np.sum(lacking := np.any(gaps, axis=0)) < n / 2 - 500:
            yield from self._in_turn(values, n)
            return
        for group in (np.flatnonzero(~lacking), np.flatnonzero(lacking)):
            part = {v: column[group] for v, column in values.items()}
            yield from ((group[rows], done) for rows, done in self._in_turn(part, len(group)))

    def _in_turn(self, values: Values, n: int) -> Iterator[tuple[slice, Completion]]:
        """Complete the rows in order, as many at a time as the memory allows."""
        sizes = self.model.sizes
        gaps = {v: lacking for v in self.gaps if (lacking := gaps_in(values[v])).any()}
        copies: Any = 1.0  # an array only where rows differ
        for v in gaps.keys() & self.splitting:
            copies = np.minimum(copies * np.where(gaps[v], sizes[v], 1), 2 * MAX_COPIES)
        hard = sum(gaps.get(v, 0) for v in self.hard)
        copies = copies * self.draws[np.minimum(hard, 2)]
        free = {v for v in gaps if sizes[v]}.difference(self.splitting)
        scopes = [
            tuple(u for u in (*self.model.parents[v], v) if u in free) for v in self.categorical
        ]
        cells = min(plan(scopes, sizes).cells, 4 * BUDGET)
        numeric = len(self.system.nodes) * (1 + sum(gaps.get(v, 0) for v in self.system.nodes))
        # Wide networks spend their time in calls unless a batch has many rows.
        cost = copies * ((cells + numeric + len(values)) / (4 if cells > BUDGET / 256 else 1))
        for rows in _slices(np.where(copies > MAX_COPIES, BUDGET + 1, cost), n):
            part = {v: column[rows] for v, column in values.items()}
            try:
                if np.broadcast_to(copies, n)[rows.start] > MAX_COPIES:
                    raise Intractable("a row has too many gaps")
                yield rows, self._complete(part, rows.stop - rows.start)
            except Intractable as reason:
                for i in range(rows.start, rows.stop):
                    row = {v: column[i] for v, column in values.items()}
                    yield slice(i, i + 1), self._simulate(row, str(reason))

    def _complete(self, values: Values, n: int) -> Completion:
        model, log_weight, side = self.model, np.zeros(n), np.zeros(1)
        for v in model.fixed.keys() & values.keys():
            held = model.constants[v]
            log_weight[abs(values[v] - held) > 1e-12 * abs(held)] = -np.inf
            values[v] = np.full(n, held)
        values, origin = self._split(values, n)
        log_weight = log_weight[origin]
        if any(np.isnan(values[v]).any() for v in self.hard):
            values, source, log_share, side = self._draw(values, len(origin))
            origin, log_weight = origin[source], log_weight[source] + log_share
        filling = tree = None
        if self.system.nodes:
            filling = Filling(self.system, values, len(origin))
            values, log_weight = filling.values, log_weight + filling.log_density
        tables, log_tables, log_known = self._factors(values)
        log_known += sum(model.nodes[v].log_density(values, values[v]) for v in self.whole)
        if tables or log_tables:
            tree = Elimination(tables, log_tables, model.sizes)
            log_weight = log_weight + tree.log_total
        found = Completion(model, values, origin, log_weight + log_known, side)
        found.filling, found.tree = filling, tree
        return found

    def _split(self, values: Values, n: int) -> tuple[Values, np.ndarray]:
        """Copy each row once for every combination of its missing `splitting` nodes."""
        sizes = self.model.sizes
        ways = {
            v: np.where(values[v] < 0, sizes[v], 1) for v in self.splitting if values[v].min() < 0
        }
        if not ways:
            return values, np.arange(n)
        values, origin, number = _repeat(values, math.prod(ways.values()))
        for v, count in ways.items():
            number, code = np.divmod(number, count[origin])
            values[v] = np.where(values[v] < 0, code, values[v])
        return values, origin

    def _draw(self, values: Values, n: int) -> tuple[Values, np.ndarray, np.ndarray, np.ndarray]:
        """Copy each row for fixed draws of its missing `hard` nodes, round a rough filling.

        Gives the copies, their rows, -ln(draws · the proposal's density), and their sides.
        """
        rough = Filling(self.system, values, n, rough=True)
        places = np.array([self.system.place[v] for v in self.hard])
        count = rough.gaps[places].sum(axis=0)
        repeats = self.draws[np.minimum(count, 2)]
        values, origin, _ = _repeat(values, repeats)
        starts, x = np.cumsum(repeats) - repeats, np.array([values[v] for v in self.hard])
        log_share, side = np.zeros((2, len(origin)))
        for batch in rough.batches:
            roots = rough.root(batch, self.hard)
            for h in set(count[batch.rows].tolist()) - {0}:
                rows = batch.rows[alike := count[batch.rows] == h]
                missing = rough.gaps[places][:, rows].T.nonzero()[1].reshape(-1, h)
                root = triangle(roots[batch.kind[alike][:, None], missing].mT).mT
                root *= np.sign(root.diagonal(axis1=1, axis2=2))[:, None]  # one root in any batch
                t, log_t, sides = _design(h, int(repeats[rows[0]]))
                at = starts[rows, None] + np.arange(len(sides))
                centre = rough.x[places[missing], rows[:, None]]
                x[missing[:, :, None], at[:, None]] = centre[:, :, None] + root @ t
                log_share[at] = np.linalg.slogdet(root)[1][:, None] - log_t - np.log(len(sides))
                side[at] = sides
        return values | dict(zip(self.hard, x)), origin, log_share, side

    def _factors(self, values: Values) -> tuple[list[Factor], list[Factor], Any]:
        """Give the factors on the categorical gaps, and the log density of the full families."""
        model, log_known = self.model, 0.0
        tables: list[Factor] = []
        log_tables: list[Factor] = []
        free = {v for v in self.categorical if values[v].min() < 0}
        for v in self.categorical:
            node = model.nodes[v]
            if v in free and values[v].max() >= 0:
                matches = values[v] == np.arange(model.sizes[v])[:, None]
                tables.append(((v,), (matches | (values[v] < 0)) * 1.0))
            if v not in free and free.isdisjoint(node.by):
                log_known = log_known + node.log_density(values, values[v])
            elif isinstance(node, Softmax):
                log_tables.append(((v,), node.log_probabilities(values)))
            else:
                scope, axes, case = arrange(model, v, free, values)
                table = node.table.transpose(axes).reshape(*(model.sizes[u] for u in scope), -1)
                tables.append((scope, table.take(case, axis=-1)))
        return tables, log_tables, log_known

    def _simulate(self, row: dict, reason: str) -> Completion:
        known = self.model.constants | {v: x for v, x in row.items() if not gaps_in(x)}
        run = Simulated(self.model, Facts(known, {}, {}, {}), list(row), reason)
        log_weight = log(run.weights) + run.log_probability[:, None] - np.log(REPLICATES)
        side = np.repeat([-1, 1], log_weight.size // 2)
        values = {v: drawn.ravel() for v, drawn in run.values.items()}
        return Completion(self.model, values, np.zeros(len(side), int), log_weight.ravel(), side)


def _slices(cost: np.ndarray, n: int) -> Iterator[slice]:
    """Cut n rows into runs that cost no more than the budget, unless a single row does."""
    start, ends = 0, np.cumsum(cost) if cost.ndim else None
    while start < n:
        if ends is None:
            rows = BUDGET // cost
        else:
            rows = ends.searchsorted(BUDGET + ends[start] - cost[start], side="right") - start
        yield slice(start, start := min(start + max(int(rows), 1), start + BLOCK, n))


def _repeat(values: Values, times: Any) -> tuple[Values, np.ndarray, np.ndarray]:
    """Repeat rows. Gives the copies, the row of each, and its number among that row's copies."""
    origin = np.repeat(np.arange(len(times)), times)
    number = np.arange(len(origin)) - (np.cumsum(times) - times)[origin]
    return {v: column[origin] for v, column in values.items()}, origin, number


@cache
def _design(h: int, draws: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spread points (h, draws) round 0, the log of their density, and their sides.

    In one dimension they are a trapezoid rule that widens outwards; in more, t variables.
    """
    if h == 1:
        u, step = np.linspace(-2.8, 2.8, draws, retstep=True)
        log_density = -np.log(1.5 * np.cosh(u) * step * draws)
        return 1.5 * np.sinh(u)[None], log_density, np.tile([-1, 1], draws // 2)
    uniform, side = sobol(h, draws)[:, :draws], np.repeat([-1, 1], draws // 2)
    t, power = stdtrit(DEGREES, uniform), (DEGREES + 1) / 2
    constant = math.lgamma(power) - math.lgamma(DEGREES / 2) - math.log(DEGREES * math.pi) / 2
    return t, (constant - power * np.log1p(t * t / DEGREES)).sum(axis=0), side


def arrange(model: Model, v: int, free: Any, values: Values) -> tuple[tuple, list[int], Any]:
    """Give a table's free variables, the axes that put them first, and each row's other case."""
    family = (*model.nodes[v].by, v)
    scope, seen = tuple(u for u in family if u in free), [u for u in family if u not in free]
    case = combine([values[u] for u in seen], [model.sizes[u] for u in seen], 1)
    return scope, [family.index(u) for u in (*scope, *seen)], case.astype(np.intp)
