"""Tables drawn from random DAGs, each with the DAG behind it."""

import numpy as np
import pandas as pd

from pdgm.graphs import DAG


def _arrows(rng, p, degree):
    return np.triu(rng.random((p, p)) < degree / (p - 1), 1)


def _slopes(rng, shape):
    return rng.uniform(0.25, 1, shape) * rng.choice([-1, 1], shape)


def _shuffled(rng, columns, arrows):
    """Hide the order of the DAG in both the names and the order of the columns."""
    names = [f"v{k}" for k in rng.permutation(len(columns))]
    frame = pd.DataFrame(dict(zip(names, columns)))[sorted(names)]
    return frame, DAG([(names[a], names[b]) for a, b in np.argwhere(arrows)], frame.columns)


def gaussian(p, degree, n, seed):
    """Linear equations with slopes of size 0.25 to 1 and noise variances of 0.5 to 2."""
    rng = np.random.default_rng([seed, p, degree])
    arrows = _arrows(rng, p, degree)
    slopes = arrows * _slopes(rng, (p, p))
    x = rng.normal(size=(p, n)) * np.sqrt(rng.uniform(0.5, 2, (p, 1)))
    for v in range(p):
        x[v] += slopes[arrows[:, v], v] @ x[arrows[:, v]]
    return _shuffled(rng, x / x.std(axis=1, keepdims=True), arrows)


def mixed(p, degree, n, seed, share=0.5, logits=False):
    """A `share` of categorical nodes with 2 to 4 levels and Dirichlet(1) tables, the rest normal.

    A numeric node has an intercept for each cell of its categorical parents; half of them also
    have their own slopes and variance in each. Only with `logits` may a categorical node have
    numeric parents.
    """
    rng = np.random.default_rng([seed, p, degree, logits])
    arrows = _arrows(rng, p, degree)
    levels = np.where(np.arange(p) < share * p, rng.integers(2, 5, p), 0)
    if logits:
        rng.shuffle(levels)
    columns = []
    for v in range(p):
        cell, cells, inputs = np.zeros(n, int), 1, []
        for u in np.flatnonzero(arrows[:, v]):
            if levels[u]:
                cell, cells = cell * levels[u] + columns[u], cells * levels[u]
            else:
                inputs.append(columns[u])
        x = np.reshape(inputs, (len(inputs), n)).T
        if levels[v]:
            odds = np.log(rng.dirichlet(np.ones(levels[v]), cells))[cell]
            odds += x @ rng.normal(size=(len(inputs), levels[v]))
            columns.append((odds + rng.gumbel(size=odds.shape)).argmax(axis=1))
            continue
        own = cell * rng.integers(2)
        y = rng.normal(size=cells)[cell] + (x * _slopes(rng, (cells, len(inputs)))[own]).sum(axis=1)
        y += rng.normal(size=n) * np.sqrt(rng.uniform(0.5, 2, cells))[own]
        columns.append((y - y.mean()) / y.std())
    named = [
        pd.Categorical.from_codes(c, list("abcd")[:k]) if k else c for c, k in zip(columns, levels)
    ]
    return _shuffled(rng, named, arrows)


def categorical(p, degree, n, seed):
    return mixed(p, degree, n, seed, share=1)
