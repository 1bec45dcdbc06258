"""The moments of features within groups: all that a regression needs of the rows."""

from dataclasses import dataclass

import numpy as np

from pdgm.stats.variance import Design


@dataclass(slots=True)
class Moments:
    """Each group's mass and means, and the scatter around those means, summed over the groups.

    `n` counts the cases, which is what degrees of freedom go by. The mass counts their weights.
    The moments of two chunks add up to those of both.
    """

    n: float
    mass: np.ndarray  # (groups,)
    mean: np.ndarray  # (groups, features)
    scatter: np.ndarray  # (features, features)

    @classmethod
    def of(
        cls, values: np.ndarray, design: Design, group: np.ndarray | None = None, groups: int = 1
    ) -> "Moments":
        """Summarise (features, rows) of values. They are centred and weighted in place."""
        weights, rows = design.mass, values.shape[1]
        origin = values[:, :1].copy() if rows else np.zeros((len(values), 1))
        values -= origin  # so that a constant has no scatter at all
        if group is None:
            mass = np.array([rows if weights is None else weights.sum()], float)
            sums = (values.sum(axis=1) if weights is None else values @ weights)[:, None]
        else:
            mass = np.bincount(group, weights, groups).astype(float)
            sums = group_sums(values if weights is None else values * weights, group, groups)
        mean = sums / np.maximum(mass, 1e-300)
        values -= mean if group is None else mean.take(group, axis=1)
        if weights is not None:
            values *= np.sqrt(weights)
        return cls(design.n(values), mass, (mean + origin).T, values @ values.T)

    def __add__(self, other: "Moments") -> "Moments":
        mass, apart = self.mass + other.mass, other.mean - self.mean
        share = (other.mass / np.maximum(mass, 1e-300))[:, None]
        between = (self.mass[:, None] * share * apart).T @ apart
        mean = np.where(share < 1, self.mean + share * apart, other.mean)
        return Moments(self.n + other.n, mass, mean, self.scatter + other.scatter + between)

    def only(self, places: np.ndarray) -> "Moments":
        """Keep some of the features, in this order."""
        scatter = self.scatter.take(places, axis=0).take(places, axis=1)
        return Moments(self.n, self.mass, self.mean.take(places, axis=1), scatter)

    @property
    def centre(self) -> np.ndarray:
        """Each feature's mean over all groups."""
        return self.mass @ self.mean / max(self.mass.sum(), 1e-300)

    def squares(self) -> np.ndarray:
        """Give each feature's sum of squares around its `centre`."""
        if len(self.mass) == 1:
            return self.scatter.diagonal()
        return self.scatter.diagonal() + self.mass @ (self.mean - self.centre) ** 2


def group_sums(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """Sum (features, rows) of values within each group, as (features, groups)."""
    if groups < min(len(values), 32):  # BLAS is then quicker than counting
        return values @ (group == np.arange(groups)[:, None]).T.astype(float)
    sums = np.empty((len(values), groups))
    for total, row in zip(sums, values):
        total[:] = np.bincount(group, row, groups)
    return sums
