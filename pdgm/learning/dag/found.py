"""What a method found, and the PDAG that reports it."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdgm.graphs import PDAG, Evidence
from pdgm.graphs.orientation import Arc
from pdgm.learning.dag.knowledge import Knowledge
from pdgm.sources.selection import Selection

CAUSAL = "Arrows are causal only if no common cause is missing from the columns."


@dataclass
class Found:
    """A class of DAGs on the nodes 0, 1, ..., which stand for `columns`."""

    columns: Sequence[int]
    directed: list[Arc]
    undirected: list[Arc]
    description: str
    details: dict[str, Any]
    effects: Mapping[Arc, float] = field(default_factory=dict)
    pvalues: np.ndarray | None = None  # (p, p): the largest that any test of the pair gave
    conflicts: Sequence[str] = ()
    notes: Sequence[str] = ()
    signed: Collection[Arc] = ()  # the effects that have a sign
    methods: str = ""
    references: Sequence[str] = ()
    about: Mapping[str, Any] = field(default_factory=dict)  # further fields of the evidence


def report(
    knowledge: Knowledge,
    selection: Selection,
    method: str,
    found: Found,
    resamples: Sequence[Found],
) -> PDAG:
    """Put the labels back, and attach the evidence."""
    source = knowledge.source
    nodes = [source.labels[j] for j in selection.columns]
    names = [source.labels[j] for j in found.columns]
    position = {label: k for k, label in enumerate(nodes)}

    def labelled(of: Found, arcs: Any) -> list[tuple[Hashable, Hashable]]:
        return [(source.labels[of.columns[a]], source.labels[of.columns[b]]) for a, b in arcs]

    effects = dict(zip(labelled(found, found.effects), found.effects.values()))
    signed = {pair: effects[pair] for pair in labelled(found, sorted(found.signed))}
    arrows = Counter(arrow for one in resamples for arrow in labelled(one, one.directed))
    joined = Counter(
        tuple(sorted(pair, key=position.__getitem__))
        for one in resamples
        for pair in labelled(one, one.directed + one.undirected)
    )
    direction = {pair: count / len(resamples) for pair, count in arrows.items()}
    stability: dict[Any, float] = {pair: count / len(resamples) for pair, count in joined.items()}

    directed = labelled(found, found.directed)
    directed.sort(key=lambda arrow: (position[arrow[0]], position[arrow[1]]))
    undirected = labelled(found, found.undirected)
    if resamples:
        for pair in directed + undirected:
            stability.setdefault(tuple(sorted(pair, key=position.__getitem__)), 0.0)
    tested = None if found.pvalues is None else ([position[v] for v in names], found.pvalues)
    shares = (stability, direction) if resamples else None
    evidence = Evidence(
        method,
        found.description + (f"; {len(resamples):,} bootstrap samples" if resamples else ""),
        source.n,
        notes=(*selection.notes, *found.notes, *knowledge.notes(), CAUSAL),
        table=partial(_table, nodes, directed, undirected, effects, tested, shares),
        effects=signed,
        strengths={pair: abs(effect) for pair, effect in effects.items() if pair not in signed},
        stability=stability,
        direction={arrow: direction.get(arrow, 0.0) for arrow in directed if resamples},
        conflicts=tuple(sorted(found.conflicts)),
        order=[name for name in names if name in position],
        tiers={
            source.labels[j]: tier
            for j, tier in knowledge.tier.items()
            if source.labels[j] in position
        },
        details=found.details,
        methods=found.methods,
        references=found.references,
        **found.about,
    )
    return PDAG(directed, undirected, nodes, evidence=evidence)


def _table(
    nodes: list[Hashable],
    directed: list,
    undirected: list,
    effects: dict,
    tested: tuple[list[int], np.ndarray] | None,
    shares: tuple[dict, dict] | None,
) -> pd.DataFrame:
    position, (x, y) = {v: k for k, v in enumerate(nodes)}, np.triu_indices(len(nodes), 1)

    def square(values: Mapping, blank: Any) -> np.ndarray:
        matrix = np.full((len(nodes), len(nodes)), blank)
        for (a, b), value in values.items():
            matrix[position[a], position[b]] = value
        return matrix

    arrow, line = (square(dict.fromkeys(pairs, 1), 0) for pairs in (directed, undirected))
    kind = (arrow + 2 * arrow.T + 3 * (line + line.T))[x, y]
    labels, effect = pd.Series(nodes), square(effects, np.nan)
    table = {
        "x": labels.array[x],
        "y": labels.array[y],
        "edge": kind > 0,
        "arrow": np.array(["", "->", "<-", "-"], object)[kind],
        "effect": np.fmax(effect, effect.T)[x, y],
    }
    if tested:
        pvalues = square({}, np.nan)
        pvalues[np.ix_(tested[0], tested[0])] = tested[1]
        table["pvalue"] = pvalues[x, y]
    if shares:
        stability, direction = (square(share, 0.0) for share in shares)
        table |= {
            "stability": stability[x, y],
            "x_to_y": direction[x, y],
            "y_to_x": direction[y, x],
        }
    return pd.DataFrame(table)
