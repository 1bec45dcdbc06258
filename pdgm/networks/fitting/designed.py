"""Fits on rows in clusters or from a survey: weighted estimates, and errors by a sandwich.

A node's record holds a root R of its parameters' covariance for independent rows. Along R's columns
the information is 1, so the sandwich is R V R', where V is the variance of the scores along them.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pdgm.labels import Lag
from pdgm.networks.fitting.reader import Reader
from pdgm.networks.network import Network
from pdgm.networks.nodes.additive import General
from pdgm.networks.parameters import Family, parameters_of
from pdgm.networks.record import NodeFit
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source
from pdgm.sources.views import Lens, View
from pdgm.stats.clusters import ALONE
from pdgm.stats.regression import whitener
from pdgm.stats.variance import Sandwich

STEP = 1e-4  # of a standard error
MAX_DIRECTIONS = 40  # a node with more parameters gets their mean design effect, from random ones
RANDOM = 16
FEW = 200  # clusters, up to which their leverage matters


def rows_to_fit(source: Source, columns: Mapping[Hashable, int]) -> Source:
    """Give the rows that have a past, each counted as often as its weight says."""
    steps = {node.steps for node in columns if isinstance(node, Lag)}
    lags = [j for k in sorted(steps) for j in source.past_marks(k)]
    if not lags and source.layout.is_plain:
        return source
    return View(source, Lens(False, needed=lags, weighed=True))


def with_errors(network: Network, source: Source, reader: Reader) -> Network:
    """Give the same network with standard errors that follow the design."""
    if source.layout.is_plain:
        return network
    model, rng = network._model, np.random.default_rng(0)
    few = not source.layout.is_survey and len(source.layout.cluster or ()) <= FEW
    moved, roots = {}, {}
    for node, record in network.fit.nodes.items():
        family, values = parameters_of(network, node)
        if family.is_table or record.tied or values.size > MAX_DIRECTIONS:
            root = record.shared.reshape(values.size, -1)
            draws = (
                root @ rng.choice([-1.0, 1.0], root.shape[1])
                if record.tied
                else record.draw(values, rng)
                for _ in range(RANDOM)
            )
            steps = [draw.reshape(values.shape) for draw in draws]
        else:
            roots[node] = root = (root := record.root(values))[:, root.any(axis=0)]
            steps = [step.reshape(values.shape) for step in root.T]
        changed = (_local(network, family, values + STEP * step) for step in steps)
        own = model.nodes[model.index(node)], *(model._compile(node, local) for local in changed)
        moved[node] = own, family.members, few and node in roots
    work = partial(_sums, reader, model.position, moved)
    sums = source.sum(work, list(reader.columns.values()))
    records = {
        node: _record(
            record,
            roots.get(node),
            source.layout.is_survey,
            model.index(node) in model.shaped,
            *sums[node],
        )
        for node, record in network.fit.nodes.items()
    }
    kept = {name: getattr(network, name) for name in ("dates", "scores", "variables")}
    return Network(network.locals, fit=replace(network.fit, nodes=records), **kept)


def _local(network: Network, family: Family, values: np.ndarray) -> Any:
    """Give a node's distribution with other parameters."""
    local: Any = network.locals[family.node]
    if not isinstance(local, General):
        return family.local(values.clip(0) if family.is_table else values)
    parts = np.split(values[0], np.cumsum([own.coefficients.size for own in local.sums])[:-1])
    names = ["odds"] if len(parts) == 1 else ["location", "spread"]
    sums: dict[str, Any] = {
        name: replace(own, coefficients=part.reshape(own.coefficients.shape))
        for name, own, part in zip(names, local.sums, parts)
    }
    return replace(local, **sums)


def _sums(reader: Reader, position: Mapping, moved: Mapping, chunk: Chunk) -> dict[Hashable, list]:
    """Sum each node's scores by cluster, and their products: by cluster too, if those are few."""
    chunk = chunk if chunk.weights is None else chunk.take(chunk.weights > 0)
    rows, design, sums = reader.rows(chunk)[0], chunk.design, {}
    for node, (versions, members, few) in moved.items():
        held = ~np.any([chunk.gaps(reader.columns[v]) for v in members], axis=0)
        values = {position[v]: rows[v][held] for v in members}
        densities = np.array([one.log_density(values, rows[node][held]) for one in versions])
        scores = np.zeros((len(versions) - 1, len(chunk)))
        with np.errstate(invalid="ignore"):  # a row of weight 0 may be impossible
            scores[:, held] = np.nan_to_num(
                (densities[1:] - densities[0]) / STEP, posinf=0, neginf=0
            )
        total = (scores if design.mass is None else scores * design.mass) @ scores.T
        products = [Sandwich.of(scores * row, design) for row in scores] if few else []
        sums[node] = [Sandwich.of(scores, design), total, products]
    return sums


def _record(
    record: NodeFit,
    root: np.ndarray | None,
    survey: bool,
    general: bool,
    scores: Sandwich,
    squares: np.ndarray,
    products: Sequence[Sandwich],
) -> NodeFit:
    if not len(scores.totals) or not squares.any():
        return record
    q, p, _ = record.shared.shape
    if survey:
        dof = scores.dof + 2 - p  # p counts the sd, and the intercept is among the strata's
    else:
        dof = scores.cases.sum() ** 2 / (scores.cases @ scores.cases) - 1  # as if equal in size
    size = np.minimum(record.size, max(dof, 1))
    if root is None:
        effect = float(scores.cov.trace() / squares.trace())
        if record.counts.ndim == 2 and not record.tied:  # a table, whose size counts its rows
            return replace(record, size=record.size / max(effect, 1e-6))
        own = None if record.own is None else record.own * effect**0.5
        size = record.size if record.counts.ndim == 2 else size
        return replace(record, size=size, own=own, shared=record.shared * effect**0.5)
    if general:  # its root may be a sandwich already, so only the design's effect is applied
        values, vectors = np.linalg.eigh(squares)
        root = root @ (vectors / np.sqrt(np.maximum(values, 0.1))) @ vectors.T
    values, vectors = np.linalg.eigh(_corrected(scores, products) if products else scores.cov)
    shared = root @ (vectors * np.sqrt(values.clip(0)))
    return replace(record, size=size, own=np.zeros((q, p, 0)), shared=shared.reshape(q, p, -1))


def _corrected(scores: Sandwich, products: Sequence[Sandwich]) -> np.ndarray:
    """Give the scores' variance after Bell and McCaffrey, by each cluster's information."""
    own = np.array([row.totals for row in products]).T
    white = whitener(own.sum(axis=0))
    shares, vectors = np.linalg.eigh(white.T @ own @ white)
    along = np.einsum("gak,ag->gk", vectors, white.T @ scores.totals)
    along *= np.where(shares > ALONE, 0, np.maximum(1 - shares, 1 - ALONE) ** -0.5)
    totals = own.sum(axis=0) @ white @ np.einsum("gak,gk->ag", vectors, along)
    return totals @ totals.T
