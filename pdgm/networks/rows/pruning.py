"""Complete rows under only those families that bear on the question."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pdgm.networks.inference.elimination import plan
from pdgm.networks.model import Lookup, Model, gaps_in, has_gaps
from pdgm.networks.rows.completion import Completer, Completion, Values
from pdgm.sources.cells import group

QUICK = 2**13  # cells for each row, up to which a dense network is summed exactly


def completions(
    model: Model, targets: Sequence[int] | None, values: Values, fine: int
) -> Iterator[tuple[Any, Completion]]:
    """Yield the positions of some rows with their completion; without targets, under all families.

    A row that needs draws gets just its own families, so that no other row can move its answer.
    """
    if targets is None:
        yield from Completer(model, list(values), values, fine).batches()
        return
    gaps = {v: lacking for v, column in values.items() if (lacking := gaps_in(column)).any()}
    hard = [gaps[p] for v in values if model.curved[v] for p in model.nodes[v].inputs if p in gaps]
    if not hard:
        linked = _linked(model, targets, values, dict.fromkeys(gaps, True))
        yield from Completer(model, sorted(linked), values, fine).batches()
        return
    drawn = np.any(hard, axis=0)
    own = [drawn & rows for rows in _linked(model, targets, values, gaps).values()]
    kind = group(own, [2] * len(own), len(drawn))[0]
    for rows in np.split(kind.argsort(kind="stable"), np.bincount(kind).cumsum()[:-1]):
        alike = drawn[rows[0]]  # then one row tells which families all of them need
        some = {v: True for v in gaps if gaps[v][rows[:1] if alike else rows].any()}
        part = {v: column[rows] for v, column in values.items()}
        completer = Completer(model, sorted(_linked(model, targets, values, some)), part, fine)
        yield from ((rows[at], done) for at, done in completer.batches())


def has_closed_form(model: Model, targets: Sequence[int] | None, values: Values) -> bool:
    """Tell whether a question meets only textbook nodes, in tables that can be summed quickly."""
    gaps = {v: True for v, column in values.items() if has_gaps(column)}
    families = values if targets is None else _linked(model, targets, values, gaps)
    if not model.shaped.isdisjoint(families):
        return False
    if not model.predictive:
        return True
    scopes = [[u for u in (*model.parents[v], v) if u in gaps] for v in families]
    scopes = [[u for u in scope if model.sizes[u]] for scope in scopes]
    if any(model.curved[v] or (not model.sizes[v] and scope) for v, scope in zip(families, scopes)):
        return False
    return plan(list(map(tuple, scopes)), model.sizes).cells <= QUICK


def has_zeros(node: Any) -> bool:
    """Tell whether a node rules some rows out."""
    return isinstance(node, Lookup) and not node.table.all()


def _linked(
    model: Model, targets: Sequence[int], values: Values, gaps: Mapping[int, Any]
) -> dict[int, Any]:
    """Find the families that gaps link to the targets, or that could make a row impossible.

    `gaps`, and the result, give for each node a mask of rows, or True for all of them.
    """
    families = {v: [v] for v in values}
    for v in values:
        for parent in model.parents[v]:
            families[parent].append(v)
    waiting = [u for v in targets for u in families[v]]
    waiting += [v for v in values if v in model.fixed or has_zeros(model.nodes[v])]
    linked: dict[int, Any] = dict.fromkeys(waiting, True)
    for v in waiting:
        for member in gaps.keys() & {*model.parents[v], v}:
            reach = linked[v] & gaps[member]
            for u in families[member]:
                if (before := linked.get(u, False)) is not True and np.any(reach > before):
                    linked[u] = before | reach
                    waiting.append(u)
    return linked
