"""Places for nodes, in points, as complex numbers. `boxes` holds each node's width + height·j.

networkx finds the shape of each component. This module picks its clearest try, turns it to fit
a page, makes room for the boxes, and sets the components side by side.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError

Link = tuple[int, int, float]  # two nodes, and how hard their edge pulls, from 0 to 1


def spring(boxes: np.ndarray, links: Sequence[Link], gap: float) -> np.ndarray:
    """Place joined nodes near each other, with about `gap` points of each edge in view."""
    import networkx

    graph = networkx.empty_graph(len(boxes))
    graph.add_weighted_edges_from(links)
    parts = sorted(map(sorted, networkx.connected_components(graph)), key=len, reverse=True)
    shapes = [_component(graph.subgraph(part), part, boxes[part], gap) for part in parts]
    bounds = [corners(shape, boxes[part]) for shape, part in zip(shapes, parts)]
    sizes = [high - low + 28 + 22j for low, high in bounds]
    page = max(420, 1.3 * sum(s.real * s.imag for s in sizes) ** 0.5, *(s.real for s in sizes))
    rows: list[list[int]] = [[]]
    for k, size in enumerate(sizes):
        if sum(sizes[i].real for i in rows[-1]) + size.real > page:
            rows.append([])
        rows[-1].append(k)
    places, top = np.zeros(len(boxes), complex), 0.0
    for row in rows:
        left, height = -sum(sizes[k].real for k in row) / 2, max(sizes[k].imag for k in row)
        for k in row:
            centre = complex(left + sizes[k].real / 2, top - height / 2)
            places[parts[k]] = shapes[k] - sum(bounds[k]) / 2 + centre
            left += sizes[k].real
        top -= height
    return places


def circle(boxes: np.ndarray, gap: float) -> np.ndarray:
    """Place the nodes clockwise from the top."""
    ring = 1j * np.exp(-2j * np.pi * np.arange(len(boxes)) / len(boxes))
    return ring * max(60, _clearing(ring, boxes, gap))


def given(nodes: Sequence[Hashable], boxes: np.ndarray, places: Mapping, gap: float) -> np.ndarray:
    """Stretch the user's coordinates, in any unit, to the size that the boxes need."""
    try:
        points = np.array([complex(*map(float, places[name])) for name in nodes])
        if not np.isfinite(points).all():
            raise ValueError("one is not finite")
    except (KeyError, TypeError, ValueError) as error:
        raise PdgmValueError(f"layout= needs two numbers (x, y) for every node: {error}.") from None
    points = (points - points[0]) / (abs(points - points[0]).max() or 1)
    return points * min(
        _clearing(points, boxes, gap), 3 * abs(boxes).max() * len(boxes) ** 0.5 + 200
    )


def label_distances(places: np.ndarray, boxes: np.ndarray, a: Any, b: Any) -> list[float]:
    """Say how far from node b each edge's label lies: half way, unless something is in its way."""
    step = places[a] - places[b] + 1e-9
    start = places[b] + step / abs(step) * inside(boxes[b], step)
    seen = np.maximum(abs(step) - inside(boxes[a] + boxes[b], step), 1)
    shares, distances = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.22, 0.78]), []
    taken: list[complex] = []
    for k in range(len(step)):
        spots = (start[k] + shares * seen[k] * step[k] / abs(step[k]))[:, None]
        along = (spots - places[b]) / step
        to_edges = np.delete(abs((along - along.real.clip(0, 1)) * step), k, axis=1)
        away = np.delete(spots - places, [a[k], b[k]], axis=1) + 1e-9
        to_nodes = abs(away) - inside(np.delete(boxes, [a[k], b[k]]), away) - 10
        room = np.hstack([to_edges, to_nodes, abs(spots - taken) / 2]).min(axis=1, initial=20)
        best = int(np.argmax(np.minimum(room, np.minimum(shares, 1 - shares) * seen[k])))
        taken.append(spots[best, 0])
        distances.append(shares[best] * seen[k])
    return distances


def touching(places: np.ndarray, boxes: np.ndarray) -> bool:
    """Say whether any two boxes lie within the margins that Graphviz keeps around them."""
    apart, room = places[:, None] - places, (boxes[:, None] + boxes) / 2 + 9 + 9j
    return ((abs(apart.real) < room.real) & (abs(apart.imag) < room.imag)).sum() > len(places)


def shrinkage(size: complex) -> float:
    """Say by how much a picture must shrink to fit a page."""
    return max(1, size.real / 750, size.imag / 800)


def inside(box: Any, direction: Any) -> Any:
    """Give the length of a ray from a box's centre to its border."""
    return (
        abs(direction)
        / 2
        / np.maximum(abs(direction.real) / box.real, abs(direction.imag) / box.imag)
    )


def _component(graph: Any, nodes: list[int], boxes: np.ndarray, gap: float) -> np.ndarray:
    import networkx

    if (size := len(nodes)) == 1:
        return np.zeros(1, complex)
    pulls = networkx.to_numpy_array(graph, nodes)
    graph, (a, b) = networkx.from_numpy_array(pulls), np.nonzero(np.triu(pulls))
    pull = pulls[a, b]
    firm = pull >= np.sort(pull)[-size:][0]  # the edges that must have room
    start = networkx.kamada_kawai_layout(graph, weight=None)
    tries = [start] if firm.all() else []
    for seed in range(2 if size > 60 else 8):
        tries.append(
            networkx.spring_layout(graph, pos=None if seed else start, iterations=150, seed=seed)
        )
    shapes = []
    for found in tries:
        shape = np.array([complex(*found[v]) for v in range(size)])
        shape -= shape.mean()
        shape *= np.exp(-0.5j * np.angle((shape**2).sum()))  # the long axis runs across
        shape = shape if shape[0].real <= shape[-1].real else -shape.conj()
        for turned in [shape, shape * -1j] if size > 5 else [shape]:
            step = turned[b] - turned[a]
            needed = (inside(boxes[a] + boxes[b], step) + gap) / abs(step)
            scale = np.quantile(needed[firm], 1 if size < 9 else 0.6 if firm.all() else 0.8)
            shapes.append(_relax(turned * scale, boxes, (pulls > 0) & firm.all(), gap))

    def cost(shape: np.ndarray) -> float:
        low, high = corners(shape, boxes)
        return (1 + _clutter(shape, boxes, a, b, pull)) * shrinkage(high - low) ** 2

    strong = pull >= np.sort(pull)[-2 * size :][0]
    shape = min(shapes, key=cost)
    return min(shape, _step_aside(shape, boxes, a[strong], b[strong]), key=cost)


def _step_aside(places: np.ndarray, boxes: np.ndarray, a: Any, b: Any) -> np.ndarray:
    """Move nodes off the edges that pass behind them, and would seem to end in them."""
    for _ in range(60):
        step = (places[b] - places[a])[:, None]
        seen = (places - places[a, None]) / step
        across = 1j * step / abs(step) * np.where(seen.imag < 0, -1, 1)
        reach = (abs(across.real) * boxes.real + abs(across.imag) * boxes.imag) / 2 + 7
        push = np.maximum(reach - abs(seen.imag * step), 0) * (abs(seen.real - 0.5) < 0.49) * across
        if abs(push).max() < 1:
            break
        move = push.sum(axis=0)
        for end, share in (a, 1 - seen.real), (b, seen.real):
            np.subtract.at(move, end, (push * share).sum(axis=1))
        places = _relax(places + 0.4 * move, boxes, False, 30)
    return places


def _clutter(places: np.ndarray, boxes: np.ndarray, a: Any, b: Any, pull: np.ndarray) -> float:
    """Count the crossings of edges and, three times, the edges that run into other nodes."""
    step = (places[b] - places[a])[:, None]
    seen = (places - places[a, None]) / step  # each node, in a frame where an edge is 0 to 1
    splits = seen.imag[:, a] * seen.imag[:, b] < -1e-9
    away = (seen - seen.real.clip(0, 1)) * step
    hits = (abs(away.real) < boxes.real / 2 + 4) & (abs(away.imag) < boxes.imag / 2 + 4)
    return pull @ (splits & splits.T) @ pull / 2 + 3 * pull @ (hits.sum(axis=1) - 2)


def _relax(places: np.ndarray, boxes: np.ndarray, joined: Any, gap: float) -> np.ndarray:
    """Push apart the boxes that are too close, and at first draw in edges that are too long."""
    places = places + 1e-3 * np.exp(1j * np.arange(len(places)))
    for turn in range(150):
        step = places[:, None] - places + np.eye(len(places)) * 1e9
        between = abs(step) - inside(boxes + boxes[:, None], step)
        move = np.maximum(np.where(joined, 0.9, 0.6) * gap - between, 0)
        if turn < 100:
            move -= 0.15 * joined * np.maximum(between - 1.6 * gap, 0)
        if abs(move).max() < 0.5:
            break
        places = places + 0.3 * (move * step / abs(step)).sum(axis=1)
    return places


def _clearing(places: np.ndarray, boxes: np.ndarray, gap: float) -> float:
    """Give the least magnification at which `gap` lies between any two boxes."""
    a, b = np.nonzero(places[:, None] != places)
    step = places[a] - places[b]
    return float(((inside(boxes[a] + boxes[b], step) + gap) / abs(step)).max(initial=1))


def corners(places: np.ndarray, boxes: np.ndarray) -> tuple[complex, complex]:
    """Give the lower left and upper right corners of the whole."""
    low, high = places - boxes / 2, places + boxes / 2
    return complex(low.real.min(), low.imag.min()), complex(high.real.max(), high.imag.max())
