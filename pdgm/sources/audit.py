"""Show how each column is read."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.reading.schema import Kind
from pdgm.sources.chunk import Chunk
from pdgm.sources.identities import near_sums
from pdgm.sources.scales import settle_ordinal
from pdgm.sources.selection import merge_dummies, survey
from pdgm.sources.source import Source


def audit(source: Source) -> pd.DataFrame:
    """Give every decision with its reason. What would stop a method is a note here."""
    source.check_layout()
    everything = range(source.width)
    table_note = ""
    try:
        counts, _ = source.counts, source.n
    except PdgmValueError as error:
        source.counts, counts, table_note = None, None, str(error)
    variables, layout = source.describe(everything), source.layout
    roles = layout.roles
    usable = [j for j, v in enumerate(variables) if j != counts and not v.problem]
    faults = source.sum(partial(_faults, usable), usable) if source.has_rows else {}
    infinite = {j for j, (_, rows) in faults.items() if rows}
    usable = [j for j in usable if j not in roles]
    merged = merge_dummies(source, usable)
    dummy_of = {j: source.labels[new] for new, group in merged.items() for j in group}
    found = survey(source, [j for j in usable if j not in infinite and j not in dummy_of])
    used = [j for j in usable if j not in found.left_out and j not in infinite]
    varying = [j for j in used if j not in found.constant and j not in dummy_of]
    scores, near = settle_ordinal(source, varying), near_sums(source, varying)
    rows = []
    for j, v in enumerate(variables):
        notes = [f"{v.reason}.".capitalize() if v.reason else "", v.problem, near.get(j, "")]
        if j in found.left_out:
            notes.append(f"Left out: {found.left_out[j]}.")
        elif j in dummy_of:
            notes.append(f"A dummy: whole-table methods use it as a level of {dummy_of[j]!r}.")
        elif j in found.constant:
            notes.append("Constant, so it gets no edge.")
        elif j in infinite:
            notes.append("It holds infinite values; correct them or make them gaps.")
        elif v.kind is Kind.ORDINAL and j in used:
            notes.append(f"Graphs use it as {'scores' if j in scores else 'categories'}.")
        if j == counts:
            notes = ["The number of cases in each row."]
        elif j in roles:
            notes = [note for note in layout.notes if repr(v.label) in note]
        notes += source.column_notes(j) if j in usable else []
        notes.append(table_note if repr(v.label) in table_note else "")
        kind = "counts" if j == counts else v.kind.value
        levels = None if kind not in ("ordinal", "categorical") else len(v.levels)
        missing = faults[j][0] if j in faults else None if v.problem else 0
        rows.append((kind, levels, missing, j in used, " ".join(filter(None, notes))))
    index = pd.Index(source.labels[: source.width], name="column", tupleize_cols=False)
    table = pd.DataFrame(rows, index, ["kind", "levels", "missing", "used", "note"])
    table.attrs["notes"] = layout.notes
    return table.astype({"levels": "Int64", "missing": "Int64"})


def _faults(columns: Sequence[int], chunk: Chunk) -> dict[int, tuple[float, int]]:
    """Count each column's gaps and infinities."""
    return {
        j: (
            chunk.only(()).take(chunk.gaps(j)).n,
            int(np.count_nonzero(np.isinf(chunk.arrays[j]))),
        )
        for j in columns
    }
