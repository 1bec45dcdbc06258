"""Check the score's arrows from numeric to categorical nodes against the rows.

The score takes a logit's deviance from Wilks' statistic, which assumes that the numeric parents
are normal. Where they form clusters instead, as penguins' measurements do by species, it is too
low, and would turn the cause of the clusters into their effect.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pdgm.learning.dag.local import Local
from pdgm.learning.dag.sample import Parents, Sample
from pdgm.learning.dag.scores import measure
from pdgm.sources.cells import Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

Model = tuple[Local, np.ndarray, np.ndarray]  # with the centre and scale of its numeric parents


def overstated(source: Source, sample: Sample, parents: Parents) -> np.ndarray:
    """Give, for each categorical node, its deviance on the rows less that in the score.

    It takes two passes, or none if no such node has a numeric parent.
    """
    c, excess = len(sample.levels), np.zeros(len(sample.levels))
    requests = {
        v: Request(
            tuple(sample.columns[u] for u in (*own, v) if u < c),
            tuple(sample.columns[u] for u in own if u >= c),
        )
        for v, own in enumerate(parents[:c])
        if max(own, default=0) >= c
    }
    models, claimed = {}, {}
    for (v, request), cells in zip(requests.items(), source.cells(list(requests.values()))):
        if cells.n < 3:
            continue
        whole = cells.margin()
        centre, scale = whole.mean[0], np.sqrt(whole.scatter[0].diagonal() / cells.n)
        scale[scale == 0] = 1
        scatter = cells.scatter / np.outer(scale, scale)
        cells = replace(cells, mean=(cells.mean - centre) / scale, scatter=scatter)
        family, given = measure(cells), measure(cells.margin(range(len(cells.shape) - 1)))
        claimed[v] = max(family.counts + family.pooled - given.counts - given.pooled, 0)
        models[v] = Local(cells, *request, sample.columns[v]), centre, scale
    if models:
        columns = sorted({j for local, _, _ in models.values() for j in local.members})
        for v, deviance in source.sum(partial(_deviances, models), columns).items():
            excess[v] = deviance - claimed[v]
    return excess


def _deviances(models: dict[int, Model], chunk: Chunk) -> dict[int, float]:
    deviances = dict.fromkeys(models, 0.0)
    for v, (local, centre, scale) in models.items():
        complete, step = chunk.only(local.members).complete(local.members), 2**22 // local.width + 1
        for rows in (complete.take(slice(i, i + step)) for i in range(0, len(complete), step)):
            row = {j: rows.codes(j)[:, None] for j in (*local.by, local.child)}
            row |= dict(
                zip(local.inputs, ((rows.matrix(local.inputs) - centre) / scale).T[..., None])
            )
            terms = -2 * local.log_density(row)[:, 0]
            deviances[v] += terms.sum() if rows.weights is None else terms @ rows.weights
    return deviances
