"""What a reader needs to make sense of an edge's effect."""

from collections.abc import Iterable
from typing import Any

from pdgm.errors import listing
from pdgm.graphs.evidence import COPY
from pdgm.independence.regression import is_flag
from pdgm.learning.retest import Judge
from pdgm.sources.source import Source


def sign_notes(source: Source, columns: Iterable[int]) -> list[str]:
    """Say which of two labels counts as the higher, where a method gives their effects a sign."""
    variables = [source.variable(j) for j in columns if not is_flag(source, j)]
    higher = [f"{v.label} = {v.levels[1]}" for v in variables if len(v.levels) == 2]
    return [f"Signs take these as the higher of two levels: {listing(higher)}."] * bool(higher)


def about_edges(judge: Judge, edges: Iterable[tuple[int, int]]) -> dict[str, Any]:
    """Give the `highest` levels and the near `copies` of a graph's evidence."""
    variables, gram = judge.source.describe(judge.columns), judge.gram
    highest = {
        v.label: v.levels[-1] for v, signed in zip(variables, judge.signed) if signed and v.levels
    }
    copies = [
        (variables[a].label, variables[b].label)
        for a, b in edges
        if judge.signed[a]
        and judge.signed[b]
        and abs(gram.corr[gram.starts[a], gram.starts[b]]) > COPY
    ]
    return {"highest": highest, "copies": copies}
