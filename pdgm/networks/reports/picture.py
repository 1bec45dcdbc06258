"""Pictures of networks: coefficients on the arrows and, on request, distributions in the nodes."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from pdgm.display import diagram, markup
from pdgm.display.diagram import Diagram, Edge
from pdgm.display.palette import INK
from pdgm.display.picture import PathLike, Picture
from pdgm.display.text import counted, format_number
from pdgm.errors import LimitError, listing
from pdgm.networks.inference import sampling
from pdgm.networks.local import Fixed
from pdgm.networks.reports.shapes import Shapes

MAX_CARDS = 250  # nodes that show their distributions
OBSERVED = "#FBE7B2"
_KEYS = [("before", markup.BEFORE, "■"), ("after", markup.AFTER, "■"), ("observed", OBSERVED, "■")]
_MARKED = {"fillcolor": OBSERVED, "penwidth": "2", "color": INK}


def draw(network: Any, path: PathLike | None = None, **options: Any) -> Picture:
    """Draw a network, and write it to `path` if given. The options are `to_graphviz`'s."""
    title = f"Network of {counted(len(network.nodes), 'node')}"
    return Picture(to_graphviz(network, **options).source, title).save(path)


def inline(network: Any) -> str:
    """Give the picture as HTML, or nothing where it would be too large to read."""
    edges = sum(len(local.parents) for local in network.locals.values())
    return draw(network)._repr_html_() if diagram.is_small(len(network.nodes), edges) else ""


def to_graphviz(
    network: Any, *, given: Any = None, distributions: bool = False, **options: Any
) -> Any:
    """Build the picture of a network as an object of the graphviz package.

    With `distributions`, each node shows its own; with `given`, before and after that evidence.
    The other options are those of `Graph.draw`: `groups`, `layout` and `labels`.
    """
    edges, captions = list(arrows(network)), []
    if any(edge.hollow for edge in edges):
        captions.append("Hollow head: the direction is not settled.")
    if network.log:
        captions.append(f"Slopes refer to the logarithm of {listing(network.log, 4)}.")
    if any(edge.label and network.nodes[edge.head] in network.levels for edge in edges):
        captions.append("Slopes into a categorical node are log odds against its first level.")
    if any(network._model.nodes[v].inputs for v in network._model.shaped):
        captions.append("On a curve, the slope is the average one.")
    cards, keys = {}, []
    if distributions or given is not None:
        if len(network.nodes) > MAX_CARDS:
            raise LimitError(
                f"At most {MAX_CARDS} nodes can show their distributions, not "
                f"{len(network.nodes):,}. Use plot.evidence(given, nodes) for some of them."
            )
        before = after = network.query()
        if given is not None:
            after, keys = network.query(given=given), _KEYS
        cards = _cards(network, before, after)
        captions += ["The distributions are simulated."] * (simulated(before) or simulated(after))
    for i, (name, local) in enumerate(network.locals.items()):
        if isinstance(local, Fixed):
            cards[i] = {"label": markup.plain(f"{name} = {format_number(local.value)}"), **_MARKED}
    plan = Diagram(network.nodes, edges, cards, keys, captions, "Figures: coefficients.")
    return diagram.to_graphviz(plan, **options)


def arrows(network: Any, labelled: bool = True) -> Iterator[Edge]:
    """Yield the arrows, each as wide as the change that shuffling its parent makes in the child.

    The change is in the child's mean, or probabilities, relative to their spread. For a Gaussian
    node it is the standardised coefficient, so it does not depend on units.
    """
    model, place = network._model, {name: i for i, name in enumerate(network.nodes)}
    unsettled = set(map(frozenset, network._open))
    values = list(sampling.forward(model, 4_000, np.random.default_rng(0)))
    shapes = Shapes(network, 250) if model.shaped and labelled else None
    for v, node in enumerate(model.nodes):
        expected = _expected(model, v, values)
        shares = expected.mean(axis=-1)
        spread = (shares * (1 - shares)).sum() if model.sizes[v] else values[v].var()
        if v in model.scales:  # on the hidden scale
            spread = expected.var() + np.square(node.local.moments(node.given(values))[1]).mean()
        averages = list(shapes.rows(v, errors=False)) if shapes and v in model.shaped else []
        for k, u in enumerate(model.parents[v], -len(node.by)):
            kept, values[u] = values[u], np.roll(values[u], 1)
            change = np.square(_expected(model, v, values) - expected).mean(axis=-1).sum() / 2
            values[u] = kept
            size = min(1, np.sqrt(change / spread)) if spread > 0 else 0
            slopes = np.array([row.estimate for row in averages if row.parent == u])
            if k >= 0 and v not in model.shaped:
                slopes = node.slopes[k][bool(model.sizes[v]) :].ravel()
            sign, label = _label(slopes, model.sizes[v]) if k >= 0 else (0, "")
            ends = model.labels[u], model.labels[v]
            hollow = frozenset(ends) in unsettled
            yield Edge(place[ends[0]], place[ends[1]], True, size, sign, label, hollow=hollow)


def _expected(model: Any, v: int, values: list) -> np.ndarray:
    node = model.nodes[v]
    if model.sizes[v]:
        return np.exp(node.log_probabilities(values))
    if v in model.scales:
        return node.local.moments(node.given(values))[0]
    return np.atleast_1d(node.mean(values, node.case(values)))


def _label(slopes: np.ndarray, levels: int) -> tuple[int, str]:
    """Give the sign of a numeric parent, and its slope or range of slopes."""
    if not slopes.size:
        return 0, ""
    low, high = slopes.min(), slopes.max()
    ends = dict.fromkeys(format_number(end, 3).replace("-", "−") for end in (low, high))
    return 0 if levels and len(slopes) > 1 else int(low >= 0) - int(high <= 0), "\nto ".join(ends)


def _cards(network: Any, before: Any, after: Any) -> dict[int, dict[str, str]]:
    """Give each node a label that shows its distribution."""
    cards = {}
    for i, name in enumerate(network.nodes):
        rows = [f"<td><b>{markup.text(name, 13, INK, 20)}</b></td>"]
        if observed := name in after.evidence:
            rows.append(f"<td>{markup.text(after.evidence[name], 10, INK, 28)}</td>")
        if name in network.levels:
            old = None if after is before else before.marginal(name).tolist()
            shape = markup.bars(network.levels[name], after.marginal(name).tolist(), old)
        else:
            shape = _density(name, before, after)
            if after.sd[name] > 0 or not observed:
                mean, sd = format_number(after.mean[name]), format_number(after.sd[name], 3)
                rows.append(f"<td>{markup.text(f'mean {mean}, sd {sd}')}</td>")
        label = markup.table([*rows, markup.block(1, 3), f"<td>{shape}</td>"])
        cards[i] = {"label": f"<{label}>", "margin": "0.12,0.08"}
        if observed:
            cards[i] |= _MARKED
    return cards


def simulated(answer: Any) -> bool:
    """Say whether a query's answer rests on random draws."""
    return answer.method != "Exact"


def span(name: Hashable, *answers: Any, tail: float = 0.002) -> tuple[float, float]:
    """Give a range that holds nearly all of a numeric node's distribution in each answer."""
    ends = np.array([answer.quantile([tail, 1 - tail]).loc[[name]] for answer in answers])
    low, high = ends.min(), ends.max()
    return (low, high) if high > low else (low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2)


def _density(name: Hashable, before: Any, after: Any) -> str:
    low, high = span(name, before, after, tail=0.005)
    grid = np.linspace(low, high, 60)
    old, new = (
        answer.density(name, grid) if answer.sd[name] > 0 else np.zeros(len(grid))
        for answer in (before, after)
    )
    top = max(old.max(), new.max()) or 1
    if after.sd[name] < (high - low) / len(grid):  # too narrow for the grid: one full column
        top = old.max() or 1
        new = top * (np.arange(len(grid)) == abs(grid - after.mean[name]).argmin())
    old = np.zeros(len(grid)) if after is before else old
    digits = int(np.clip(2 + np.log10(max(abs(low), abs(high)) / (high - low)), 3, 15))
    return markup.density(new / top, old / top, *(format_number(x, digits) for x in (low, high)))
