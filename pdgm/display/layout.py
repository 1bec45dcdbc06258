"""Places for nodes, in points, as complex numbers. `boxes` holds each node's width + height·j."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pdgm.display.picture import measure
from pdgm.errors import PdgmValueError

WIDE = 1.7  # a slide's width over its height
CROWDING = 2  # the middle of a layout is about this much fuller than the whole
TRIES = 12  # starts of neato, each of which takes a few milliseconds
Link = tuple[int, int, float]  # two nodes, and how hard their edge pulls, from 0 to 1


def spring(boxes: np.ndarray, links: Sequence[Link], gap: float) -> np.ndarray:
    """Place joined nodes near each other, with about `gap` points of each edge in view.

    neato finds several shapes. Each is turned to lie across the page, and the clearest is kept.
    """
    if not links:
        return measure(_source(boxes, [], layout="osage"))[0]
    a, b, pull = map(np.array, zip(*links))
    lengths = (gap + (boxes[a] + boxes[b]).real / 3) / (0.35 + 0.65 * pull)
    edges = [
        f"n{u} -- n{v} [len={length / 72:.2f} weight={share**2 + 0.01:.2f}]"
        for u, v, length, share in zip(a, b, lengths, pull)
    ]

    needed = ((boxes.real + gap / 2) * (boxes.imag + gap / 2)).sum()

    def attempt(seed: int) -> np.ndarray:
        shape = measure(_source(boxes, edges, layout="neato", mode="sgd", start=seed, pack=16))[0]
        shape -= shape.mean()
        shape *= np.exp(-0.5j * np.angle((shape**2).sum()))  # the long axis runs across
        x, y = shape.real, shape.imag
        x = x * np.clip(WIDE * y.std() / max(x.std(), 1), 1, WIDE)
        # Boxes that are given too little room would be stacked into a tower.
        area = 12 * max(x.std(), boxes.real.mean()) * max(y.std(), boxes.imag.mean())
        shape = (x + 1j * y) * max(1, CROWDING * needed / area) ** 0.5
        pinned = [f'n{i} [pos="{z.real:.0f},{z.imag:.0f}"]' for i, z in enumerate(shape)]
        return measure(_source(boxes, pinned, layout="nop", overlap="vpsc", sep=f"+{gap / 3:.0f}"))[
            0
        ]

    def cost(shape: np.ndarray) -> float:
        low, high = corners(shape, boxes)
        return (1 + _clutter(shape, boxes, a, b, pull)) * shrinkage(high - low) ** 2

    return min(map(attempt, range(1, 1 + (TRIES if len(links) < 200 else 2))), key=cost)


def _source(boxes: np.ndarray, statements: Sequence[str], **settings: object) -> str:
    lines = [f'{name}="{value}"' for name, value in settings.items()]
    lines.append('node [shape=box fixedsize=true label=""]')
    lines += [
        f"n{i} [width={z.real / 72:.2f} height={z.imag / 72:.2f}]" for i, z in enumerate(boxes)
    ]
    return "graph {\n" + "\n".join([*lines, *statements]) + "\n}"


def _clutter(places: np.ndarray, boxes: np.ndarray, a: Any, b: Any, pull: np.ndarray) -> float:
    """Count the crossings of edges and, three times, the edges that run into other nodes."""
    step = (places[b] - places[a])[:, None]
    seen = (places - places[a, None]) / step  # each node, in a frame where an edge is 0 to 1
    splits = seen.imag[:, a] * seen.imag[:, b] < -1e-9
    away = (seen - seen.real.clip(0, 1)) * step
    hits = (abs(away.real) < boxes.real / 2 + 4) & (abs(away.imag) < boxes.imag / 2 + 4)
    return pull @ (splits & splits.T) @ pull / 2 + 3 * pull @ (hits.sum(axis=1) - 2)


def wings(boxes: np.ndarray, centre: int, order: Sequence[int], gap: float) -> np.ndarray:
    """Place one node in the middle, and the others in an arc on each side, from the top down."""
    places = np.zeros(len(boxes), complex)
    for sign, side in (-1, list(order[::2])), (1, list(order[1::2])):
        if side:
            heights = boxes[side].imag + max(8, 120 / len(side) - 8)
            y = heights.sum() / 2 - heights.cumsum() + heights / 2
            reach = (1.6 * gap + 0.3 * heights.sum()) * np.sqrt(1 - (1.5 * y / heights.sum()) ** 2)
            places[side] = sign * (reach + (boxes[centre] + boxes[side]).real / 2) + 1j * y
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
    """Say by how much a picture must shrink to fit a slide."""
    return max(1, size.real / 900, size.imag / 560)


def inside(box: Any, direction: Any) -> Any:
    """Give the length of a ray from a box's centre to its border."""
    return (
        abs(direction)
        / 2
        / np.maximum(abs(direction.real) / box.real, abs(direction.imag) / box.imag)
    )


def _clearing(places: np.ndarray, boxes: np.ndarray, gap: float) -> float:
    """Give the least magnification at which `gap` lies between any two boxes."""
    a, b = np.nonzero(places[:, None] != places)
    step = places[a] - places[b]
    return float(((inside(boxes[a] + boxes[b], step) + gap) / abs(step)).max(initial=1))


def corners(places: np.ndarray, boxes: np.ndarray) -> tuple[complex, complex]:
    """Give the lower left and upper right corners of the whole."""
    low, high = places - boxes / 2, places + boxes / 2
    return complex(low.real.min(), low.imag.min()), complex(high.real.max(), high.imag.max())
