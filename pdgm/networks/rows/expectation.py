"""The E-step of EM: what each family is expected to hold, given the observed cells."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np

from pdgm.networks.model import Lookup, Model, Regression, gaps_in
from pdgm.networks.rows.completion import Completer, Completion, Values, arrange
from pdgm.sources.cells import group, sum_by
from pdgm.sources.chunk import add


def expect(network: Any, columns: Mapping[Hashable, np.ndarray], weights: Any = None) -> tuple:
    """Give the log-likelihood of the observed cells, and each node's expected family.

    `columns` holds codes (-1 for a gap) and numbers on the linear scale (NaN). A table's family is
    an array of counts. A regression's is, for each case, the count and the cross products of
    [1, numeric parents, node]. With a logit or a varying sd it is completed rows and their weights.
    """
    model = network._model
    values = {v: columns[label] for v, label in enumerate(model.labels)}
    weights = np.ones(len(values[0])) if weights is None else weights
    loglik, parts = 0.0, dict[int, list]({v: [] for v in values})
    for families, own, done in _completions(model, values, weights):
        loglik += own @ np.where(own > 0, done.loglik, 0)
        weight = done.weight * own[done.origin]
        doubt = done.filling.covariances(weight) if done.filling else None
        for v in families:
            if isinstance(node := model.nodes[v], Lookup):
                parts[v] = [reduce(add, parts[v], _counts(done, v, weight))]
            elif isinstance(node, Regression) and not node.spreads:
                parts[v] = [reduce(add, parts[v], _products(done, v, weight, doubt))]
            else:
                parts[v].append(_completed(done, v, weight))
    return loglik, {model.labels[v]: _joined(found) for v, found in parts.items()}


def _completions(model: Model, values: Values, weights: np.ndarray) -> Iterator[tuple]:
    """Yield the families that some rows tell about, the rows' weights, and their completion.

    A missing childless node tells nothing. Leaving it out spares the draws that its parents need.
    """
    parents = {parent for own in model.parents for parent in own}
    leaves = [v for v in values if model.curved[v] and v not in parents]
    kind, absent = group([gaps_in(values[v]) for v in leaves], [2] * len(leaves), len(weights))
    groups = [(slice(None) if len(absent) == 1 else kind == k, x) for k, x in enumerate(absent)]
    if not len(absent) or absent.all(axis=0).any():  # a row of no weight gives each array its shape
        blank = {v: np.zeros(1, int if model.sizes[v] else float) for v in values}
        yield list(values), np.zeros(1), next(Completer(model, list(values), blank).batches())[1]
    for rows, lacking in groups:
        families = sorted(values.keys() - compress(leaves, lacking))
        own, part = weights[rows], {v: values[v][rows] for v in families}
        for at, done in Completer(model, families, part).batches():
            yield families, own[at], done


def products(case: np.ndarray, cases: int, columns: Sequence, weights: np.ndarray) -> np.ndarray:
    """Sum the weighted products of (1, columns...) within each case; one case takes all rows."""
    x = np.array([np.ones(len(weights)), *columns])
    if cases == 1:
        return ((x * weights) @ x.T)[None]
    sums = np.empty((cases, len(x), len(x)))
    for a, row in enumerate(x * weights):
        for b in range(a + 1):
            sums[:, a, b] = sums[:, b, a] = np.bincount(case, row * x[b], cases)
    return sums


def _counts(done: Completion, v: int, weight: np.ndarray) -> np.ndarray:
    table = done.model.nodes[v].table
    free = () if done.tree is None else done.tree.plan.rank
    scope, axes, case = arrange(done.model, v, free, done.values)
    shares = done.tree.marginal(scope) if scope else np.ones(1)
    shares = shares.reshape(-1, shares.shape[-1]) * weight
    if len(scope) == table.ndim:
        counts = shares.sum(axis=1)
    else:
        counts = sum_by(case, shares.T, table.size // len(shares)).T
    return counts.reshape(table.transpose(axes).shape).transpose(np.argsort(axes))


def _products(done: Completion, v: int, weight: np.ndarray, doubt: Any) -> tuple:
    """The products of the filled values, plus the covariance that remains among the gaps."""
    node = done.model.nodes[v]
    members, cases = [*node.inputs, v], len(node.sd)
    case = np.broadcast_to(node.case(done.values), len(weight))
    sums = products(case, cases, [done.values[u] for u in members], weight)
    if doubt is not None:
        place = np.zeros(len(done.model.nodes), np.intp)  # 0, outside the family, is left unused
        place[members] = range(1, len(members) + 1)
        rows, a, b, cov = doubt
        cells = (case[rows] * len(sums[0]) + place[a]) * len(sums[0]) + place[b]
        sums[:, 1:, 1:] += np.bincount(cells, cov, sums.size).reshape(sums.shape)[:, 1:, 1:]
    return sums[:, 0, 0].copy(), sums


def _completed(done: Completion, v: int, weight: np.ndarray) -> tuple[dict, np.ndarray]:
    """The parents are complete already. The node takes each level, or its mean ± its sd."""
    model = done.model
    if model.sizes[v]:
        shares = done.probabilities(v) * weight
        own, rows = shares.nonzero()
        weight = shares[own, rows]
    else:
        sd = np.sqrt(done.variance(v))
        shares = np.array([1 - (sd > 0) / 2, (sd > 0) / 2]) * weight
        side, rows = shares.nonzero()
        own, weight = done.values[v][rows] + (2 * side - 1) * sd[rows], shares[side, rows]
    columns = {model.labels[p]: done.values[p][rows] for p in model.parents[v]}
    return columns | {model.labels[v]: own}, weight


def _joined(parts: list) -> Any:
    if len(parts) == 1:
        return parts[0]
    columns, weights = zip(*parts)
    joined = {label: np.concatenate([part[label] for part in columns]) for label in columns[0]}
    return joined, np.concatenate(weights)
