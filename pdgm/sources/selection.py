"""The reading rules for a whole table: which columns a method uses, and as what."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from pdgm.errors import PdgmValueError, warn
from pdgm.reading import hints
from pdgm.reading.schema import Kind
from pdgm.sources.cells import Cells, Request, tabulate
from pdgm.sources.chunk import Chunk
from pdgm.sources.identities import find_dummies, find_identities, near_sums, relabelled
from pdgm.sources.scales import settle_ordinal
from pdgm.sources.source import Source


class Selection(NamedTuple):
    """The columns in use, in the table's order or the caller's; each is in one of three groups."""

    columns: tuple[int, ...]
    categorical: tuple[int, ...]
    numeric: tuple[int, ...]  # with the ordinal columns that are used as scores
    constant: tuple[int, ...]  # to be isolated nodes
    notes: tuple[str, ...]


class Survey(NamedTuple):
    """What one look at every column shows."""

    present: dict[int, float]  # rows with a value
    constant: list[int]
    left_out: dict[int, str]  # with the reason


def select(source: Source, labels: Any = None, keep: Sequence[int] = ()) -> Selection:
    """Choose the columns. One that the caller names, or that is in `keep`, is never left out."""
    if labels is None:
        source.check_layout()
        if len(set(source.labels)) < len(source.labels):
            source.indices(list(source.labels))  # raises, with the repeated label
        design = source.layout.roles.keys() - set(keep)
        columns = [j for j in range(source.width) if j != source.counts and j not in design]
    else:
        columns = list(source.indices(labels))
    merged = merge_dummies(source, [j for j in columns if j not in keep]) if labels is None else {}
    stands_for = {j: new for new, group in merged.items() for j in group}
    columns = list(dict.fromkeys(stands_for.get(j, j) for j in columns))
    found = survey(source, columns, named=keep if labels is None else columns)
    columns = [j for j in columns if j not in found.left_out]
    if source.n < 2:
        raise PdgmValueError(
            f"This needs at least 2 rows, and the table has {source.n:.0f}. Add rows."
        )
    if labels is None and not columns:
        why = f" Left out: {_reasons(source, found)}; name them to use them." * bool(found.left_out)
        raise PdgmValueError(f"The table has no usable column.{why}")
    if found.constant:
        warn(f"No edge can reach {source.listing(found.constant)}: there is only one value.")
    varying = [j for j in columns if j not in found.constant]
    scores = settle_ordinal(source, varying)
    numeric = [j for j in varying if j in scores or source.variable(j).kind is Kind.NUMERIC]
    notes = list(source.notes(columns))
    notes += list(near_sums(source, varying).values())[:3]
    notes += [
        f"{source.listing(group)} are dummies, read as one variable, {source.labels[new]!r}."
        for new, group in merged.items()
    ]
    if found.left_out:
        notes.append(f"Left out: {_reasons(source, found)}.")
    if found.constant:
        notes.append(f"Constant: {source.listing(found.constant)}.")
    if scores:
        notes.append(f"Ordinal, used as scores: {source.listing(scores)}.")
    categorical = tuple(sorted(set(varying) - set(numeric), key=varying.index))
    return Selection(
        tuple(columns), categorical, tuple(numeric), tuple(found.constant), tuple(notes)
    )


def merge_dummies(source: Source, columns: Sequence[int]) -> dict[int, list[int]]:
    """Derive a variable from each set of dummies, unless the table has that variable already."""
    columns = [
        j for j, v in zip(columns, source.describe(columns)) if not (v.problem or v.declared)
    ]
    if not (groups := find_dummies(source, columns)):
        return {}
    coded = relabelled(
        source, [j for j in columns if source.variable(j).levels and not source.variable(j).skip]
    )
    return {
        new: group
        for name, group in groups.items()
        if not coded.keys() >= set(group) and (new := source.derive(name)) is not None
    }


def _reasons(source: Source, found: Survey) -> str:
    return ", ".join(f"{source.labels[j]!r} ({why})" for j, why in sorted(found.left_out.items()))


def survey(source: Source, columns: Sequence[int], named: Collection[int] = ()) -> Survey:
    """Find the constant columns and those to leave out; a complete table takes one pass."""
    variables = dict(zip(columns, source.describe(columns)))
    left_out = {j: v.skip for j, v in variables.items() if v.skip and j not in named}
    variables = {j: source.variable(j) for j in columns if j not in left_out}
    numeric = tuple(j for j, v in variables.items() if v.kind is Kind.NUMERIC)
    others = tuple(j for j in variables if j not in numeric)
    requests = [Request((), numeric), *(Request((j,)) for j in others)]
    joint, *margins = source.remember(requests)
    present = {j: cells.n for j, cells in zip(others, margins)}
    constant = {j for j, cells in zip(others, margins) if len(cells.count) < 2}
    for j, (n, mean, scatter) in zip(numeric, _singles(source, numeric, joint)):
        present[j], v = n, variables[j]
        if scatter <= n * (1e-15 * mean) ** 2:
            constant.add(j)
        elif _is_counter(n, mean, scatter) and not (
            j in named or v.declared or hints.names_time(v.label)
        ):
            left_out[j] = "row counter"
    sparse = [j for j, n in present.items() if n < min(3, source.n / 2) and j not in named]
    left_out |= dict.fromkeys(sparse, "almost empty")
    varying = [j for j in variables if j not in constant and j not in left_out]
    for j, identity in find_identities(source, varying, present, named).items():
        if j in named:
            raise PdgmValueError(
                f"Column {source.labels[j]!r} is {identity}, so it adds nothing and "
                "leaves the others' tests undefined. Leave it out."
            )
        left_out[j] = identity
    return Survey(present, [j for j in variables if j in constant and j not in left_out], left_out)


def _singles(source: Source, numeric: Sequence[int], joint: Cells) -> list[tuple[float, ...]]:
    """Give each column's own count of rows, mean and scatter."""
    if joint.n == source.n > 0 and source.counts is None:
        n = joint.n
        return [
            (n, *pair) for pair in zip(joint.mean[0].tolist(), joint.scatter[0].diagonal().tolist())
        ]
    singles = source.sum(partial(_tabulate_singles, numeric), numeric) if numeric else []
    return [(cells.n, cells.mean.sum(), cells.scatter.sum()) for cells in singles]


def _tabulate_singles(numeric: Sequence[int], chunk: Chunk) -> list[Cells]:
    return [tabulate(chunk.unweighted(), Request((), (j,))) for j in numeric]


def _is_counter(n: float, mean: float, scatter: float) -> bool:
    """Whether these are the moments of 0 ... n - 1 or 1 ... n, in any order."""
    off = abs(abs(mean - n / 2) - 0.5)
    return n > 2 and off < 1e-12 * n and math.isclose(scatter, n * (n * n - 1) / 12, rel_tol=1e-10)
