"""The sufficient statistics of every family, with as little work on the rows as possible."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from pdgm.networks.fitting.reader import Reader
from pdgm.networks.parameters import Family
from pdgm.sources.cells import Cells, Request, combine, tabulate
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

PACK = 2**14  # cells of a joint table from which several families' tables are summed

Axes = dict[int, int]  # the columns of a table, each with its number of levels
Pack = tuple[Axes, dict[Hashable, Axes]]  # a joint table, and the nodes' tables within it


def summarise(source: Source, reader: Reader, families: Sequence[Family]) -> dict[Hashable, Cells]:
    """Summarise each family on the rows that hold all of it. Without gaps, this is one pass.

    One matrix serves all the all-numeric families, and small tables are counted together.
    """
    plain = [f for f in families if not f.levels and not f.by]
    nodes = list(dict.fromkeys(v for family in plain for v in family.members))
    if len(nodes) ** 2 > 200 * sum(len(family.members) ** 2 for family in plain):
        plain, nodes = [], []  # so sparse that most of the matrix would be wasted
    rest = {
        f.node: f.members for f in families if not f.is_table and (f.levels or f.by or not plain)
    }
    packs = _packed([family for family in families if family.is_table], reader.columns)
    answers, counts = _ask(source, reader, [*rest.values(), *([nodes] if plain else [])], packs)
    found = dict(zip(rest, answers))
    for number, (joint_axes, members) in enumerate(packs):
        for node, axes in members.items():
            table = counts.get((number, node), 0.0)
            if number in counts:
                table = table + _margin(counts[number], list(joint_axes), list(axes))
            found[node] = _cells(table)
    if plain and 0 < (joint := answers[-1]).n == source.n:
        position = {node: i for i, node in enumerate(nodes)}
        for family in plain:
            at = np.array([position[v] for v in family.members])
            moments = joint.mean[:, at], joint.scatter[:, at[:, None], at]
            found[family.node] = Cells((), joint.keys, joint.count, *moments)
    elif plain:
        answers, _ = _ask(source, reader, [family.members for family in plain], [])
        found |= zip((family.node for family in plain), answers)
    return found


def _packed(tables: Sequence[Family], columns: Mapping[Hashable, int]) -> list[Pack]:
    """Put each table into the recent pack that it enlarges least, or into a new one."""
    packs: list[Pack] = []
    for family in tables:
        axes = dict(
            zip(map(columns.__getitem__, family.members), (*family.shape, len(family.levels)))
        )
        best: Pack = {}, {}
        least = math.inf
        for pack in packs[-16:]:
            size = math.prod((pack[0] | axes).values())
            growth = math.prod(levels for j, levels in axes.items() if j not in pack[0])
            if 0 < size <= PACK and growth < least and len(pack[0] | axes) <= 24:
                best, least = pack, growth
        if not best[1]:
            packs.append(best)
        best[0].update(axes)
        best[1][family.node] = axes
    return packs


def _ask(source: Source, reader: Reader, groups: Sequence, packs: list[Pack]) -> tuple[list, dict]:
    requests = [
        Request(
            tuple(reader.columns[v] for v in group if v not in reader.numeric),
            tuple(reader.columns[v] for v in group if v in reader.numeric),
        )
        for group in groups
    ]
    if not packs and not reader.logged:
        return source.cells(requests), {}
    return source.sum(partial(_answer, reader, requests, packs), list(reader.columns.values()))


def _answer(reader: Reader, requests: list, packs: list[Pack], chunk: Chunk) -> tuple[list, dict]:
    """Count a pack at once where the chunk has no gap in it, and otherwise table by table."""
    chunk, counts = reader.logarithms(chunk), {}
    gaps = {j for joint, _ in packs for j in joint}
    gaps = {j for j in gaps if chunk.codes(j).min(initial=0) < 0}
    for number, (joint, members) in enumerate(packs):
        tables: dict = {number: joint}
        if not gaps.isdisjoint(joint):
            tables = {(number, node): axes for node, axes in members.items()}
        for key, axes in tables.items():
            rows, shape = chunk.only(axes).complete(gaps.intersection(axes)), list(axes.values())
            place = combine([rows.codes(j) for j in axes], shape, len(rows))
            counts[key] = np.bincount(place, rows.weights, math.prod(shape)).reshape(shape)
    return [tabulate(chunk, request) for request in requests], counts


def _margin(table: np.ndarray, axes: list[int], kept: list[int]) -> np.ndarray:
    front = np.moveaxis(table, [axes.index(j) for j in kept], range(len(kept)))
    return front.reshape(*front.shape[: len(kept)], -1).sum(axis=-1)


def _cells(table: np.ndarray) -> Cells:
    keys, count = np.argwhere(table), table[table > 0]
    return Cells(table.shape, keys, count, np.empty((len(keys), 0)), np.empty((len(keys), 0, 0)))
