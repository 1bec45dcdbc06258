"""A graph as text: its edges, the strongest first, and what else its evidence says."""

from collections.abc import Hashable, Sequence

import pandas as pd

from pdgm.display.text import Report
from pdgm.errors import listing
from pdgm.graphs.evidence import Evidence
from pdgm.graphs.parts import ROLES, Parts

SHORT = 10  # edges that are taken in at a glance, near copies or not


def report(
    title: str, shown: Parts, evidence: Evidence | None, legend: Sequence[str], picture: str
) -> Report:
    """Set out a graph's edges as a list or, if they were learned, as a table."""
    names = [f"{x} {link} {y}" for x, link, y in shown.links()]
    joined = {v for edge in shown.edges for v in edge}
    alone = [] if picture and joined else [v for v in shown.nodes if v not in joined]
    kinds = [("Without edges", alone), *((role.title(), getattr(shown, role)) for role in ROLES)]
    facts = [f"{what}: {listing(labels, 20)}" for what, labels in kinds if labels]
    facts += [] if picture else legend
    if evidence is None:
        return Report(title, None if picture else _listed(names, 60), *facts, picture=picture)
    table = pd.DataFrame([evidence.of_edge(*edge) for edge in shown.edges]).dropna(
        axis=1, how="all"
    )
    table.insert(0, "edge", names)
    if len(names) > SHORT and any(copied := [evidence.is_copy(*edge) for edge in shown.edges]):
        facts.insert(0, f"Near copies: {_listed(table.edge[copied].tolist(), 12)}")
        table = table[~pd.Series(copied)]
    if "effect" in table:
        table = table.sort_values("effect", key=abs, ascending=False, kind="stable")
    rows = SHORT if picture else 30
    if high := _high(evidence, [shown.edges[k] for k in table.index[:rows]]):
        facts.insert(0, f"Signs take as high: {_listed(high, 20)}")
    conflicts = [f"Conflict: {conflict}" for conflict in evidence.conflicts]
    if len(conflicts) > 10:
        conflicts[8:] = [f"... and {len(conflicts) - 8:,} more in .conflicts"]
    return Report(
        title,
        evidence.summary,
        table if len(table) else None,
        *facts,
        *conflicts,
        notes=evidence.notes,
        rows=rows,
        picture=picture,
    )


def _high(evidence: Evidence, edges: Sequence[tuple[Hashable, Hashable]]) -> list[str]:
    return [f"{v} = {level}" for v, level in evidence.high_levels(edges).items()]


def _listed(items: list[str], most: int) -> str:
    return "; ".join(items[:most] + ["..."] * (len(items) > most))
