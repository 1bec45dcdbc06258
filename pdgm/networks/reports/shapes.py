"""What a general node does, in its own units, averaged over rows that the network draws."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from pdgm.display.text import format_number
from pdgm.errors import listing
from pdgm.networks.inference import gradients, sampling
from pdgm.networks.inference.contrasts import nudged
from pdgm.networks.model import Model
from pdgm.networks.nodes.additive import Additive, AdditiveLogit
from pdgm.networks.nodes.terms import Indicators, design
from pdgm.reading.dates import spell

ROWS, DRAWS = 1_000, 16  # of the parents, and of the node's noise in each
LISTED = 12  # levels of a parent that each get a row
SLIGHT = 0.12  # of a curve's range: a smaller turn is not named


class Row(NamedTuple):
    """One line of `coefficients`."""

    term: Hashable
    parent: int
    estimate: float
    se: float


class Shapes:
    """The averages of a network's nodes, each with the other parents as they come."""

    def __init__(self, network: Any, rows: int = ROWS) -> None:
        self.network, self.model, rng = network, network._model, np.random.default_rng(0)
        self.values = sampling.forward(self.model, rows, rng)
        shifts = (rng.permutation(rows) + 0.5) / rows
        self.noise = ndtri((np.arange(DRAWS) + shifts[:, None]) / DRAWS)

    def family(self, v: int, changes: dict | None = None) -> dict[int, np.ndarray]:
        values = {p: self.values[p] for p in self.model.parents[v]} | (changes or {})
        return {p: np.broadcast_to(x, len(self.noise))[:, None] for p, x in values.items()}

    def expected(self, v: int, changes: dict | None = None) -> np.ndarray:
        """Give the mean as (1, rows), or the levels' probabilities as (levels, rows)."""
        node, values = self.model.nodes[v], self.family(v, changes)
        if self.model.sizes[v]:
            return np.exp(node.log_probabilities(values)).reshape(self.model.sizes[v], -1)
        return self.model.column(v, node.quantile(values, self.noise)).mean(axis=1)[None]

    def sd(self, v: int) -> float:
        """Give the root of a node's mean variance given its parents, on the linear scale."""
        return float(
            np.sqrt(self.model.nodes[v].quantile(self.family(v), self.noise).var(axis=1).mean())
        )

    def curve(self, v: int, p: int, points: int = 25, tail: float = 0.02) -> tuple:
        """Give values of a parent, and the mean or the probabilities with all rows set to each."""
        at = np.arange(self.model.sizes[p])
        if not self.model.sizes[p]:
            shares = np.linspace(tail, 1 - tail, points)
            at = np.unique(np.quantile(self.values[p], shares, method="inverted_cdf"))
        return at, np.array([self.expected(v, {p: x}).mean(axis=1) for x in at]).T

    def rows(self, v: int, errors: bool = True) -> Iterator[Row]:
        """Yield each number's average slope, and each level's average difference from the first."""
        model, local = self.model, self.model.nodes[v].local
        groups = (
            local.levels[1:] if isinstance(local, AdditiveLogit) and local.levels[2:] else [None]
        )
        found = []
        for p in model.nodes[v].places:
            label, levels = model.labels[p], model.levels[p]
            if not levels:
                *ends, span = nudged(model, p, self.values[p])
                low, high = (self._mean(v, {p: end}, errors, span) for end in ends)
                found.append((label, p, high - low))
                continue
            first = self._mean(v, {p: 0}, errors)
            counts = np.bincount(self.values[p], minlength=len(levels))[1:]
            for k in sorted(1 + np.argsort(-counts, kind="stable")[:LISTED]):
                found.append((f"{label}={levels[k]}", p, self._mean(v, {p: k}, errors) - first))
        fit = self.network.fit and self.network.fit.nodes[model.labels[v]]
        for k, group in enumerate(groups):
            for term, p, own in found:
                se = np.linalg.norm(own[k, 1:] @ fit.shared[0]) if errors and fit else 0
                yield Row(
                    term if group is None else f"{group}: {term}", p, own[k, 0], float(se) or np.nan
                )

    def _mean(self, v: int, changes: dict, errors: bool, unit: Any = 1.0) -> np.ndarray:
        """Give the mean, or each mean log odds, per `unit`, followed by its gradient."""
        node, values = self.model.nodes[v], self.family(v, changes)
        local, parents = node.local, node.given(values)
        if isinstance(local, AdditiveLogit):
            x = design(local.odds.terms, [x[:, 0] for x in parents], len(self.noise))
            x = (x / unit).mean(axis=1)
            odds = local.odds.coefficients
            return np.column_stack([odds @ x, np.kron(np.eye(len(odds)), x)])
        own = node.quantile(values, self.noise)
        y = (np.exp(own) if local.log else own) / np.reshape(unit, (-1, 1))
        if not errors:
            return np.array([[y.mean()]])
        weight = (y - y.mean(axis=1, keepdims=True)) / y.size
        return np.append(y.mean(), gradients.general_gradient(local, parents, own, weight))[None]

    def movement(self, v: int, p: int) -> str:
        """Say how a numeric parent moves a node, between the ends of its usual range."""
        model = self.model
        at, means = self.curve(v, p, 9, 0.05)
        if len(at) < 2:
            return ""
        what, y = "", means[0]
        if model.sizes[v]:
            level = (
                len(means) - 1
                if model.ordered[v]
                else np.ptp(means, axis=1).round(9)[::-1].argmax()
            )
            level = level if model.ordered[v] else len(means) - 1 - level
            what, y = f"P({model.levels[v][level]}) ", means[level]
        x0, x1 = (written(model, p, x) for x in model.column(p, at[[0, -1]]))
        y0, y1 = (written(model, v, end) for end in y[[0, -1]])
        return f"{what}{_course(at, y)}, from {y0} at {x0} to {y1} at {x1}"

    def words(self, v: int) -> list[str]:
        """Describe a general node: a phrase for its nature, then a sentence for each finding."""
        model, local = self.model, self.model.nodes[v].local
        names = [model.labels[p] for p in model.nodes[v].places]
        lines = [
            f"  With {model.labels[p]}, {'it ' * (not model.sizes[v])}{course}."
            for p in model.nodes[v].inputs
            if (course := self.movement(v, p))
        ]
        terms = local.sums[0].terms
        if pairs := [
            " and ".join(str(names[k]) for k in t.parents) for t in terms if t.parents[1:]
        ]:
            lines.append(f"  Act together: {'; '.join(pairs)}.")
        pooled = [
            t.factors[0]
            for t in terms
            if isinstance(t.factors[0], Indicators) and not t.parents[1:]
        ]
        if many := [names[factor.parent] for factor in pooled if len(factor) > LISTED]:
            lines.append(f"  Each value of {listing(many)} has an effect of its own, pooled.")
        if not isinstance(local, Additive):
            which = repr(local.levels[1]) if len(local.levels) == 2 else "each level"
            return [f"log odds of {which} against {local.levels[0]!r}, in curves", *lines]
        if varied := dict.fromkeys(names[term.parents[0]] for term in local.spread.terms):
            lines.append(f"  Its spread varies with {listing(varied)}.")
        return [self._nature(v), *lines]

    def _nature(self, v: int) -> str:
        model = self.model
        if model.sizes[v]:
            return "ordered levels; estimates count steps up"
        scale, y = model.scales[v], model.column(v, self.values[v])
        if model.logged[v]:
            return "log-normal"
        low, high = scale.values[[0, -1]]
        found = ["whole days" if v in model.zones else "whole numbers"] * (scale.step == 1)
        reach = 1e2 * (y.std() or 1)  # a tail without a bound ends much farther out
        if v not in model.zones and y.mean() - low < reach:
            bounded = high - y.mean() < reach
            start = format_number(low) if abs(low) > 1e-9 * reach else "0"
            found.append(
                f"from {start} to {format_number(high)}" if bounded else f"{start} or more"
            )
        elif v not in model.zones and high - y.mean() < reach:
            found.append(f"at most {format_number(high)}")
        values, counts = np.unique(y, return_counts=True)
        if counts.max() > len(y) / 5:
            found.append(
                f"{counts.max() / len(y):.0%} at {written(model, v, values[counts.argmax()])}"
            )
        ends = (written(model, v, x) for x in np.quantile(y, [0.05, 0.95], method="inverted_cdf"))
        return ", ".join([*found, "mostly {} to {}".format(*ends)])


def written(model: Model, v: int, x: float) -> str:
    """Write a node's value, or one of its probabilities."""
    if model.sizes[v]:
        return f"{x:.0%}"
    return spell(round(x), model.zones[v]) if v in model.zones else format_number(x, 4)


def _course(x: np.ndarray, y: np.ndarray) -> str:
    """Name the course of a curve."""
    size = np.ptp(y)
    if size == 0:
        return "stays level"
    dip, peak = (min(y[0], y[-1]) - y.min()) / size, (y.max() - max(y[0], y[-1])) / size
    if max(dip, peak) > SLIGHT:
        if min(dip, peak) > SLIGHT:
            return "goes up and down"
        return "falls and then rises" if dip > peak else "rises and then falls"
    ahead = np.mean((y - y[0]) / (y[-1] - y[0]) - (x - x[0]) / (x[-1] - x[0]))
    pace = " ever more slowly" if ahead > SLIGHT else " ever faster" if ahead < -SLIGHT else ""
    return ("rises" if y[-1] > y[0] else "falls") + pace
