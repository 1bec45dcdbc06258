"""Nodes whose parents add up, through curves and products: ordered ones, and other labels."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pdgm.networks.nodes.scale import Noise, Scale, quick_log_mass
from pdgm.networks.nodes.terms import Sum

WIDEST = 12.0  # ln sd goes no farther from 0
STRAY = np.log(1e-6)  # what a value past its column's bounds costs, beside the bound itself

Parents = Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class General:
    """`family` maps each parent to its levels, or to () if it is numeric."""

    family: Mapping[Hashable, tuple]
    levels: tuple

    def __post_init__(self) -> None:
        places = {k for total in self.sums for term in total.terms for k in term.parents}
        if not places <= set(range(len(self.family))):
            raise ValueError("a term names a parent that the node lacks")

    @property
    def parents(self) -> tuple[Hashable, ...]:
        return tuple(self.family)

    @property
    def sums(self) -> tuple[Sum, ...]:
        """The sums whose coefficients are the node's parameters."""
        raise NotImplementedError

    def to_plain(self) -> dict[str, Any]:
        """Give everything but the labels, for JSON."""
        raise NotImplementedError

    def __eq__(self, other: Any) -> bool:
        def plain(node: General) -> tuple:
            return list(node.family.items()), node.levels, node.to_plain()

        return type(other) is type(self) and plain(self) == plain(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(parents={list(self.family)})"


@dataclass(frozen=True, eq=False, repr=False)
class Additive(General):
    """An ordered node, as `fit_bn` makes it: P(Y ≤ y | parents) = G((h(y) - μ) / σ).

    h is the rising `scale` and G the distribution of the `noise`. μ is the `location` and ln σ the
    `spread`, each a sum of terms in the parents. A value that many rows share is a stretch of the
    scale, so counts, ratings, zeros and caps are one case. Ordered `levels` count from 0.

    >>> import pdgm
    >>> rows = pdgm.datasets.crop().sample(500, rng=0).round()
    >>> rows.gm.fit_bn("V -> W").locals["W"]
    Additive(parents=['V'])
    """

    location: Sum
    spread: Sum
    scale: Scale
    noise: Noise
    log: bool = False  # y is the logarithm of the node's value

    @property
    def ordered(self) -> bool:
        return bool(self.levels)

    @property
    def sums(self) -> tuple[Sum, ...]:
        return self.location, self.spread

    def moments(self, parents: Parents, ndim: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Give μ and σ."""
        log_sd = self.spread(parents, ndim)[0]
        return self.location(parents, ndim)[0], np.exp(log_sd.clip(-WIDEST, WIDEST))

    def quantile(self, parents: Parents, z: np.ndarray) -> np.ndarray:
        """Give the values at which the CDF equals that of the standard normal numbers z."""
        mean, sd = self.moments(parents, z.ndim)
        return self.scale.value(mean + sd * self.noise.quantile(z))

    def normal_scores(self, parents: Parents, *scores: Any) -> list[np.ndarray]:
        """Turn points of the hidden scale into standard normal numbers."""
        mean, sd = self.moments(parents, np.ndim(scores[0]))
        return [self.noise.score((score - mean) / sd) for score in scores]

    def log_density(self, parents: Parents, own: np.ndarray) -> np.ndarray:
        """Give ln of the density. Where values are rounded, it is the probability over the step."""
        low, high, log_width = self.scale.stretch(own)
        stray = (own < self.scale.values[0]) | (own > self.scale.values[-1])
        return quick_log_mass(*self.normal_scores(parents, low, high)) + (STRAY * stray - log_width)

    def log_probabilities(self, parents: Parents) -> np.ndarray:
        """Give ln P(level | parents) as (levels, ...)."""
        ndim = parents[0].ndim if parents else 1
        return self.log_density(parents, np.arange(len(self.levels)).reshape(-1, *[1] * ndim))

    def to_plain(self) -> dict[str, Any]:
        names = ("location", "spread", "scale", "noise")
        return {name: getattr(self, name).to_plain() for name in names} | {"log": self.log}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any], family: Mapping, levels: tuple) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        location, spread = (Sum.from_plain(plain[name]) for name in ("location", "spread"))
        scale = Scale.from_plain(plain["scale"])
        coded = scale.step == 1 and scale.values[[0, -1]].tolist() == [0, len(levels) - 1]
        if len(location.coefficients) * len(spread.coefficients) != 1 or (levels and not coded):
            raise ValueError("its location, spread and scale do not fit its levels")
        noise = Noise.from_plain(plain["noise"])
        return cls(family, levels, location, spread, scale, noise, bool(plain["log"]))


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveLogit(General):
    """A categorical node, as `fit_bn` makes it where a `Logit` is too straight.

    `odds` holds the log odds of each later level against the first, as sums of terms.

    >>> import pdgm
    >>> rows = pdgm.datasets.crop().sample(500, rng=0).eval("odd = abs(V - 50 + E - G) > 15")
    >>> rows.gm.fit_bn("V -> odd").locals["odd"]
    AdditiveLogit(parents=['V'])
    """

    odds: Sum
    ordered: bool = False

    @property
    def sums(self) -> tuple[Sum, ...]:
        return (self.odds,)

    def log_probabilities(self, parents: Parents) -> np.ndarray:
        """Give ln P(level | parents) as (levels, ...)."""
        odds, log_total = self._normalised(parents)
        return np.concatenate([-log_total[None], odds - log_total])

    def log_density(self, parents: Parents, own: np.ndarray) -> np.ndarray:
        odds, log_total = self._normalised(parents)
        chosen = np.take_along_axis(odds, np.maximum(own.astype(np.intp) - 1, 0)[None], axis=0)
        return chosen[0] * (own > 0) - log_total

    def _normalised(self, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        odds = self.odds(parents).clip(-300, 300)
        return odds, np.log1p(np.exp(odds).sum(axis=0))

    def to_plain(self) -> dict[str, Any]:
        return {"odds": self.odds.to_plain(), "ordered": bool(self.ordered)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any], family: Mapping, levels: tuple) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        odds = Sum.from_plain(plain["odds"])
        if len(odds.coefficients) != len(levels) - 1:
            raise ValueError("it needs log odds for each level but the first")
        return cls(family, levels, odds, bool(plain["ordered"]))
