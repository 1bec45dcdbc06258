"""The answer to a query: the distribution of some nodes under evidence."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pdgm.display.text import Displayed, Report
from pdgm.errors import LimitError, PdgmTypeError, check_share, listing, unknown
from pdgm.events.boxes import Event, describe
from pdgm.networks.model import Model, labelled, log
from pdgm.reading.dates import spell

MAX_JOINT = 2**20  # cells in `probabilities`
_TAILS = (0.025, 0.975)


def pool(log_weights: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> tuple[Any, Any]:
    """Average over cases and over the replicates on the last axis; give the standard error too."""
    top = max(part.max() for part in log_weights)
    weights = [np.exp(part - top) for part in log_weights]
    total: Any = sum(weights)
    origin = values[0][..., :1]
    sums: Any = sum(weight * (value - origin) for weight, value in zip(weights, values))
    mean, runs = sums.sum(axis=-1) / total.sum(), len(total)
    scatter = ((sums - mean[..., None] * total) ** 2).sum(axis=-1) * runs / max(runs - 1, 1)
    return origin[..., 0] + mean, np.sqrt(scatter) / total.sum() * (runs > 1)


def method_of(parts: Sequence[Any]) -> str:
    """Name the least exact of the methods that were used."""
    return max(part.method for part in parts)  # Exact < Quasi-Monte Carlo < Simulation


class Posterior(Displayed):
    """The distribution of some nodes given evidence, on the original scale.

    Numeric nodes have `mean`, `sd`, `cov`, `corr`, `interval()`, `quantile()` and `density()`;
    where they form a mixture, these are the mixture's. Categorical nodes have their joint
    `probabilities`, `marginal(node)` and `marginals`. `method` tells how the answer was found, and
    `se` gives the error of a simulated one.

    >>> import pdgm
    >>> answer = pdgm.datasets.crop().query("C", given={"V": 80})
    >>> answer.interval(0.9).round(2)
         low   high
    C  51.55  79.65
    """

    def __init__(self, model: Model, targets: list[int], given: Event, parts: list[Any]) -> None:
        self._model, self._targets, self._given, self._parts = model, targets, given, parts

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The nodes asked about."""
        return self._labels(self._targets)

    @property
    def numeric(self) -> tuple[Hashable, ...]:
        """The numeric ones among `nodes`."""
        return self._labels([v for v in self._targets if not self._model.sizes[v]])

    @property
    def categorical(self) -> tuple[Hashable, ...]:
        """The categorical ones among `nodes`."""
        return self._labels([v for v in self._targets if self._model.sizes[v]])

    @property
    def method(self) -> str:
        """How the answer was found."""
        return method_of(self._parts)

    @property
    def evidence(self) -> dict[Hashable, str]:
        """What was observed of each node, in words."""
        return {own.label: describe(self._given, own) for own in self._given.domains.values()}

    @property
    def mean(self) -> pd.Series:
        """The mean of each numeric node."""
        return self._series(self._moments[0], "mean")

    @property
    def sd(self) -> pd.Series:
        """The standard deviation of each numeric node."""
        return self._series(np.sqrt(self._moments[2].diagonal()), "sd")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix of the numeric nodes."""
        return pd.DataFrame(self._cov, self._index.copy(), self._index.copy(), copy=True)

    @property
    def corr(self) -> pd.DataFrame:
        """The correlation matrix. It is NaN for a node whose value is known."""
        sd = np.sqrt(self._cov.diagonal())
        sd = np.where(sd > 0, sd, np.nan)
        return (self.cov / np.outer(sd, sd)).clip(-1, 1)

    @property
    def se(self) -> pd.Series:
        """The computation's standard error, 0 where it is exact.

        For a numeric node it is that of the mean; for a categorical one, the largest among its
        levels' probabilities.
        """
        errors = dict(zip(self.numeric, self._moments[1])) if self.numeric else {}
        errors |= {v: self._joint((self._model.index(v),))[1].max() for v in self.categorical}
        return pd.Series([errors[v] for v in self.nodes], labelled(self.nodes), name="se")

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Give the central interval, `low` to `high`, that holds each numeric node."""
        check_share("level", level)
        return self.quantile([(1 - level) / 2, (1 + level) / 2]).set_axis(["low", "high"], axis=1)

    def quantile(self, q: Any) -> pd.DataFrame:
        """Give quantiles, with a row for each numeric node and a column for each share in q."""
        shares = np.atleast_1d(q).tolist()
        for share in shares:
            check_share("q", share)
        rows = [[self._quantile(i, share) for share in shares] for i in range(len(self._index))]
        return pd.DataFrame(rows, self._index.copy(), shares)

    def density(self, node: Hashable, x: Any) -> np.ndarray:
        """Give a numeric node's density at the points x. A simulated one is a kernel estimate."""
        v, points = self._find(node, self.numeric, "numeric"), np.asarray(x, float).ravel()
        logged, density = self._model.logged[v], np.zeros(len(points))
        at = points[inside := points > 0 if logged else np.isfinite(points)]
        for share, part in zip(self._shares, self._parts):
            density[inside] += share * (
                part.density(v, log(at)) / at if logged else part.density(v, at)
            )
        return density.reshape(np.shape(x))

    @property
    def probabilities(self) -> pd.Series:
        """The joint probabilities of the categorical nodes, indexed by their levels."""
        nodes = tuple([v for v in self._targets if self._model.sizes[v]])
        if not nodes:
            raise PdgmTypeError("No node here is categorical. Use .mean, .sd or .interval().")
        if (cells := math.prod([self._model.sizes[v] for v in nodes])) > MAX_JOINT:
            raise LimitError(
                f"The joint table of {listing(self.categorical, 3)} has {cells:,} cells; the limit "
                f"is {MAX_JOINT:,}. Use .marginals, or ask about fewer nodes."
            )
        return self._table(nodes)

    def marginal(self, node: Hashable) -> pd.Series:
        """Give the probabilities of one categorical node's levels."""
        return self._table((self._find(node, self.categorical, "categorical"),))

    @property
    def marginals(self) -> pd.Series:
        """The probabilities of each categorical node by itself, indexed by node and level."""
        model = self._model
        nodes = [v for v in self._targets if model.sizes[v]]
        levels: dict[Hashable, int] = {}
        codes = [levels.setdefault(k, len(levels)) for v in nodes for k in model.levels[v]]
        owners = np.arange(len(nodes)).repeat([model.sizes[v] for v in nodes])
        named = [labelled(self._labels(nodes), dtype=object), labelled(levels, dtype=object)]
        index = pd.MultiIndex(
            named, [owners, codes], names=["node", "level"], verify_integrity=False
        )
        shares = np.concatenate([[], *(self._joint((v,))[0] for v in nodes)])
        return pd.Series(shares, index, name="probability")

    def _labels(self, nodes: Sequence[int]) -> tuple[Hashable, ...]:
        return tuple([self._model.labels[v] for v in nodes])

    def _find(self, node: Hashable, among: tuple, kind: str) -> int:
        if node not in among:
            raise unknown(f"{kind} node in this answer called", node, among)
        return self._model.index(node)

    def _joint(self, nodes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        tables = [part.joint(nodes) for part in self._parts]
        if len(tables) == 1 == tables[0].shape[-1]:
            return tables[0][..., 0], np.zeros(1)
        shares, errors = pool([part.log_probability for part in self._parts], tables)
        return shares.clip(0, 1), errors

    def _table(self, nodes: tuple[int, ...]) -> pd.Series:
        levels = [self._model.level_index(v) for v in nodes]
        index = levels[0].view() if len(nodes) == 1 else pd.MultiIndex.from_product(levels)
        return pd.Series(self._joint(nodes)[0].flatten(), index, name="probability", copy=False)

    @cached_property
    def _numeric(self) -> list[int]:
        if nodes := [v for v in self._targets if not self._model.sizes[v]]:
            return nodes
        raise PdgmTypeError("No node here is numeric. Use .probabilities or .marginals.")

    @cached_property
    def _index(self) -> pd.Index:
        return labelled(self._labels(self._numeric))

    def _series(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._index.view(), name=name, copy=True)

    @cached_property
    def _shares(self) -> np.ndarray:
        top = max(part.log_probability.max() for part in self._parts)
        weights = np.array([np.exp(part.log_probability - top).mean() for part in self._parts])
        return weights / weights.sum()

    def _mix(self, cross: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means, their errors and the covariance, over all cases of the evidence."""
        means, covs = zip(*(part.moments(self._numeric, cross) for part in self._parts))
        mean, error = pool([part.log_probability for part in self._parts], means)
        if len(means) == 1:
            return mean, error, covs[0]
        apart = np.array([runs.mean(axis=1) for runs in means]) - mean
        return mean, error, np.tensordot(self._shares, covs, 1) + (apart.T * self._shares) @ apart

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._mix(cross=False)

    @cached_property
    def _cov(self) -> np.ndarray:
        return self._mix(cross=True)[2] if any(self._model.sizes) else self._moments[2]

    def _quantile(self, i: int, q: float) -> float:
        v = self._numeric[i]
        back: Any = math.exp if self._model.logged[v] else float
        if len(self._parts) == 1 and (normal := self._parts[0].normal(v)):
            return back(normal[0] + normal[1] * ndtri(q))
        from scipy.optimize import brentq

        def excess(x: float) -> float:
            return sum(share * part.cdf(v, x) for share, part in zip(self._shares, self._parts)) - q

        mean, sd = self._moments[0][i], math.sqrt(self._moments[2][i, i])
        if sd == 0:
            return mean
        low, high = mean - 1.1 * sd / math.sqrt(q), mean + 1.1 * sd / math.sqrt(1 - q)  # Cantelli
        if self._model.logged[v]:
            high, sd = math.log(high), min(sd / mean, 1)
            low = math.log(low) if low > 0 else high - 1
            while excess(low) > 0:
                low -= high - low
        found = brentq(excess, low, high, xtol=1e-10 * sd)
        if scale := self._model.scales.get(v):  # the root may lie a hair beside a value with mass
            near = scale.values[abs(scale.values - found).argmin()]
            found = scale.rounded(near if abs(near - found) < 1e-9 * sd else found)
        return back(found)

    def _dates(self, i: int) -> str:
        v, days = self._numeric[i], (self._moments[0][i], *(self._quantile(i, q) for q in _TAILS))
        mean, low, high = (spell(day, self._model.zones[v]) for day in days)
        return f"{self._model.labels[v]} counts days since 1970: mean {mean}, 95% {low} to {high}"

    def _report(self) -> Report:
        exact = self.method == "Exact"
        numeric = categorical = None
        dated = []
        if self.numeric:
            numeric = pd.concat([self.mean, self.sd], axis=1)
            if len(numeric) <= 30:
                numeric[["2.5%", "97.5%"]] = self.interval().to_numpy()
            if not exact:
                numeric["se of mean"] = self._moments[1]
            dated = [self._dates(i) for i, v in enumerate(self._numeric) if v in self._model.zones]
        if nodes := tuple(v for v in self._targets if self._model.sizes[v]):
            small = math.prod(self._model.sizes[v] for v in nodes) <= 30
            categorical = (self.probabilities if small else self.marginals).to_frame()
            if not exact:
                scopes = [nodes] if small else [(v,) for v in nodes]
                categorical["se"] = np.concatenate([self._joint(s)[1].ravel() for s in scopes])
        title = f"Distribution given {self._given}" if self._given.domains else "Distribution"
        notes = self._given.notes
        return Report(title, numeric, *dated, categorical, self.method, notes=notes, rows=60)
