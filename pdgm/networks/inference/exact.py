"""The exact posterior of a categorical, Gaussian or conditional-Gaussian network.

The numeric nodes fall into blocks, each of which leaves a factor on its categorical parents. What
remains is a categorical problem. Arrays end in an axis of replicates, which has length 1 unless
three or more bounded nodes called for quasi-Monte Carlo.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pdgm.networks.inference.elimination import (
    MAX_CELLS,
    Elimination,
    Factor,
    Intractable,
    Scope,
)
from pdgm.networks.inference.evidence import Facts
from pdgm.networks.inference.normal import Block, every_case
from pdgm.networks.inference.schedule import Schedule
from pdgm.networks.model import Lookup, Model, Shaped, Softmax

_ALL = slice(None)
_SCHEDULES: WeakKeyDictionary[Model, Schedule] = WeakKeyDictionary()


class Exact:
    """The posterior under one case of the evidence, for the `targets`.

    `log_probability` is that of the evidence, a density where it holds exact numbers.
    """

    def __init__(self, model: Model, facts: Facts, targets: Sequence[int]) -> None:
        self.model, self.facts = model, facts
        self.nodes, self.method = model.ancestors([*targets, *facts.nodes]), "Exact"
        self.log_tables: list[Factor] = []
        self.blocks: list[Block] = []
        self._joints: dict[Scope, np.ndarray] = {}
        if model.tabular and len(targets) < 2 and self._by_schedule(*targets):
            return
        numeric = []
        for v in self.nodes:
            if model.curved[v] and not facts.known.keys() >= set(model.nodes[v].inputs):
                raise Intractable(f"{model.labels[v]!r} has no closed form over unobserved parents")
            if v in model.scales and v not in facts.known:
                raise Intractable(f"{model.labels[v]!r} is not normal")
            if isinstance(model.nodes[v], Softmax | Shaped):
                self.log_tables.append(self._over_parents(v))
            elif not (model.sizes[v] or v in model.fixed):
                numeric.append(v)
        self.blocks = self._split(numeric)
        self.log_tables += [(b.scope, b.log_weight.reshape(*b.shape, -1)) for b in self.blocks]
        if any(model.sizes[v] for v in self.nodes):
            self.log_probability = self._tree.log_total
        else:
            self.log_probability = sum((table for _, table in self.log_tables), np.zeros(1))
        if len(self.log_probability) > 1:
            self.method = "Quasi-Monte Carlo, because three or more nodes are bounded"

    def _by_schedule(self, target: int | None = None) -> bool:
        """Answer a question about one node at most in the quick way, if that applies."""
        if self.facts.allowed or target in self.facts.known:
            return False
        if (schedule := _SCHEDULES.get(self.model)) is None:
            schedule = _SCHEDULES[self.model] = Schedule(self.model)
        if found := schedule.usable and schedule.marginal(self.nodes, self.facts.known, target):
            self.log_probability = np.array([math.log(found[1])])
            if target is not None:
                self._joints[target,] = found[0][:, None]
        return bool(found)

    @cached_property
    def tables(self) -> list[Factor]:
        """The probability tables at the known levels, and an indicator for each set of levels."""
        tables, known = [], self.facts.known
        for v in self.nodes:
            if isinstance(node := self.model.nodes[v], Lookup):
                cells = [known.get(u, _ALL) for u in (*node.by, v)]
                tables.append((self._free((*node.by, v)), node.table[*cells, None]))
        for v, codes in self.facts.allowed.items():
            tables.append(
                ((v,), np.bincount(list(codes), None, self.model.sizes[v])[:, None] * 1.0)
            )
        return tables

    def _free(self, nodes: Iterable[int]) -> Scope:
        return tuple([v for v in nodes if v not in self.facts.known])

    def _over_parents(self, v: int) -> Factor:
        """Tabulate a node whose numeric parents are observed, and that is so too or has levels."""
        model, known, scope = self.model, self.facts.known, self._free(self.model.nodes[v].by)
        shape = [model.sizes[u] for u in scope]
        if math.prod(shape) * max(model.sizes[v], 1) > MAX_CELLS:
            raise Intractable(f"{model.labels[v]!r} has too many unobserved parents")
        node, values, q = model.nodes[v], every_case(model, scope, known, [v]), math.prod(shape)
        if not model.sizes[v]:
            table = node.log_density(values, np.full(q, known[v]))
            return scope, table.reshape(*shape, 1)
        table = np.broadcast_to(node.log_probabilities(values), (model.sizes[v], q))
        table = table.reshape(-1, *shape, 1)
        return (scope, table[known[v]]) if v in known else ((v, *scope), table)

    def _split(self, numeric: list[int]) -> list[Block]:
        """Join each node to its unobserved parents. Unbounded groups with one scope are pooled."""
        group = {v: [v] for v in numeric}
        for v in numeric:
            for parent in self._free(self.model.nodes[v].inputs):
                if group[v] is not group[parent]:
                    small, large = sorted([group[v], group[parent]], key=len)
                    large += small
                    group.update(dict.fromkeys(small, large))
        pooled: dict[tuple, list[int]] = {}
        for members in (group[v] for v in numeric if group[v][0] == v):
            scope = self._free(sorted({p for v in members for p in self.model.nodes[v].by}))
            alone = not self.facts.bounds.keys().isdisjoint(members)
            pooled.setdefault((scope, members[0] if alone else None), []).extend(members)
        return [Block(self.model, self.facts, sorted(m), key[0]) for key, m in pooled.items()]

    def _eliminate(self, keep: Scope = (), most: bool = False) -> Elimination:
        return Elimination(self.tables, self.log_tables, self.model.sizes, keep, most)

    @cached_property
    def _tree(self) -> Elimination:
        return self._eliminate()

    @cached_property
    def _home(self) -> dict[int, Block]:
        return {v: block for block in self.blocks for v in block.nodes}

    def joint(self, nodes: Scope) -> np.ndarray:
        """Give the probabilities of categorical nodes, with an axis for each."""
        if not nodes:
            return np.ones(1)
        if nodes not in self._joints:
            free, known = self._free(nodes), self.facts.known
            table = np.zeros([*(self.model.sizes[v] for v in nodes), len(self.log_probability)])
            cells = tuple(known.get(v, _ALL) for v in nodes)
            if not free:
                table[cells] = 1
            else:
                tree = self._tree if self._tree.covers(free) else self._eliminate(free)
                table[cells] = tree.marginal(free)
            self._joints[nodes] = table
        return self._joints[nodes]

    def _weights(self, block: Block) -> np.ndarray:
        """The posterior of a block's cases: (cases, replicates)."""
        return self.joint(block.scope).reshape(len(block.mean), -1)

    def moments(self, nodes: Sequence[int], cross: bool) -> tuple[np.ndarray, np.ndarray]:
        """Give the means and covariance of numeric nodes; between blocks only with `cross`."""
        means = np.empty((len(nodes), len(self.log_probability)))
        cov, mixed = np.zeros((len(nodes), len(nodes))), []
        numbers = self.facts.known | self.facts.points | self.model.fixed
        means[:] = [[numbers.get(v, 0.0)] for v in nodes]
        for block in self.blocks:
            if at := [i for i, v in enumerate(nodes) if v in block.place]:
                centres, covs = block.moments([nodes[i] for i in at])
                weights = self._weights(block)
                means[at] = (centres * weights[:, None]).sum(axis=0)
                weight, apart = weights.mean(axis=1), centres.mean(axis=2) - means[at].mean(axis=1)
                cov[np.ix_(at, at)] = np.tensordot(weight, covs, 1) + (apart.T * weight) @ apart
                mixed += [(at, block.scope, apart.reshape(*block.shape, -1))] * bool(block.scope)
        for (i, a, first), (j, b, second) in combinations(mixed if cross else (), 2):
            both = tuple(dict.fromkeys(a + b))
            axes, p = [[both.index(v) for v in scope] for scope in (both, a, b)], len(both)
            weight = self.joint(both).mean(axis=-1)
            part = np.einsum(weight, axes[0], first, [*axes[1], p], second, [*axes[2], p + 1])
            cov[np.ix_(i, j)], cov[np.ix_(j, i)] = part, part.T
        return means, cov

    def normal(self, v: int) -> tuple[float, float] | None:
        """Give a node's mean and sd on the linear scale, if it is simply normal."""
        block = self._home.get(v)
        if block is None or block.scope or block.bounded:
            return None
        return block.mean[0, block.place[v]], math.hypot(*block.root[0, block.place[v]])

    def cdf(self, v: int, x: float) -> float:
        """Give P(v < x), on the linear scale."""
        if v in self.facts.known:
            return float(self.facts.known[v] <= x)
        return self._weights(self._home[v]).mean(axis=1) @ self._home[v].cdf(v, x)

    def density(self, v: int, x: np.ndarray) -> np.ndarray:
        """Give a node's density on the linear scale. An observed node has none."""
        if v in self.facts.known:
            return np.zeros(len(x))
        weight = self._weights(self._home[v]).mean(axis=1)
        return np.array([weight @ self._home[v].density(v, point) for point in x])

    def likeliest(self) -> dict[int, int]:
        """Give the most probable levels of the unobserved categorical nodes, taken together."""
        return {v: int(code[0]) for v, code in self._eliminate(most=True).draw(1, None).items()}

    def draw(self, n: int, rng: np.random.Generator) -> dict[int, Any]:
        """Draw the values of the nodes that bear on the evidence."""
        values = {v: np.full(n, x) for v, x in self.facts.known.items()} | self._tree.draw(n, rng)
        for block in self.blocks:
            codes = [values[v] for v in block.scope]
            cases = np.ravel_multi_index(codes, block.shape) if codes else np.zeros(n, int)
            values |= block.draw(cases, rng)
        return values
