"""The correlations of all columns' blocks, from which any regression among them follows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pdgm.stats.association import Association, Products, wilks_tests
from pdgm.stats.regression import EXACT, inverse_factor, least_squares, whitener
from pdgm.stats.variance import Design


class Relations(NamedTuple):
    """How some pairs of blocks depend on each other. All entries have one shape."""

    log_wilks: np.ndarray  # of Wilks' lambda
    correlation: np.ndarray  # the partial correlation of their lines; 0 if one has none
    p: np.ndarray  # features on one side
    q: np.ndarray  # and on the other
    n: np.ndarray  # rows that hold both
    dof: np.ndarray  # those rows, less 1 and the given features

    @property
    def deviance(self) -> np.ndarray:
        return -self.n * self.log_wilks

    def take(self, places: Any) -> "Relations":
        return Relations(*(array[places] for array in self))

    def tests(self) -> Association:
        """Test the blocks; or their lines, if that is the clearer after doubling both p-values."""
        whole = wilks_tests(self.log_wilks, self.p, self.q, self.dof)
        both = (self.p * self.q > 1) & (self.correlation != 0)
        if not both.any():
            return whole
        line = wilks_tests(np.log1p(-(self.correlation**2).clip(max=1 - EXACT)), 1, 1, self.dof)
        found = Association(
            *np.where(
                both & (line.log_pvalue < whole.log_pvalue), np.broadcast_arrays(*line), whole
            )
        )
        return found._replace(log_pvalue=np.minimum(found.log_pvalue + np.log(2) * both, 0))

    def clearer_than(self, log_level: float) -> dict[int, float]:
        """Give the log p-values that are under a level, by place, the least first."""
        close = np.flatnonzero(self.deviance > -log_level)  # no smaller deviance can pass
        log_pvalues = self.take(close).tests().log_pvalue.round(6)
        order = np.argsort(log_pvalues, kind="stable")
        return {int(close[k]): log_pvalues[k] for k in order if log_pvalues[k] < log_level}


@dataclass(frozen=True, eq=False)
class Gram:
    """The features of one column are uncorrelated and stand together. A number's line is first."""

    corr: np.ndarray  # (features, features)
    starts: np.ndarray  # (columns + 1,) where each column's features begin
    n: np.ndarray  # (columns, columns) rows that hold both
    lines: np.ndarray  # (columns,) whether the first feature has a direction
    values: np.ndarray | None = None  # (features, rows): the same features on some rows

    @classmethod
    def of(
        cls,
        cov: np.ndarray,
        starts: np.ndarray,
        n: np.ndarray,
        lines: Any = True,
        values: np.ndarray | None = None,
    ) -> "Gram":
        """Turn each column's own block into an identity. A constant relates to nothing."""
        scale = np.where(cov.diagonal() > 0, cov.diagonal(), np.inf) ** -0.5
        corr, keep = cov * scale * scale[:, None], np.ones(len(cov), bool)
        values = None if values is None else values * scale[:, None]
        for start, end in pairwise(starts.tolist()) if len(cov) >= len(starts) else ():
            if end - start > 1:
                weights = whitener(corr[start:end, start:end], np.ones(end - start))
                used = slice(start, start + weights.shape[1])
                corr[used] = weights.T @ corr[start:end]
                corr[:, used] = corr[:, start:end] @ weights
                if values is not None:
                    values[used] = weights.T @ values[start:end]
                keep[max(used.stop, start + 1) : end] = False
        corr = corr if keep.all() else corr[np.ix_(keep, keep)]
        np.fill_diagonal(corr, 1)
        starts = np.append(0, keep.cumsum())[starts]
        return cls(
            corr,
            starts,
            n,
            lines | (np.diff(starts) == 1),
            None if values is None else values[keep],
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def features(self, columns: Sequence[int]) -> np.ndarray:
        starts = self.starts
        return np.array([f for c in columns for f in range(starts[c], starts[c + 1])], np.intp)

    def only(self, columns: Sequence[int], rows: bool = False) -> "Gram":
        """Keep some columns, in this order; and their values, if `rows`."""
        places, columns = self.features(columns), list(columns)
        starts = np.append(0, self.sizes[columns].cumsum())
        corr = self.corr.take(places, axis=0).take(places, axis=1)
        values = self.values[places] if rows and self.values is not None else None
        return Gram(
            corr,
            starts,
            self.n.take(columns, axis=0).take(columns, axis=1),
            self.lines[columns],
            values,
        )

    def log_det(self, columns: Sequence[int]) -> float:
        places = self.features(columns)
        corr = self.corr.take(places, axis=0).take(places, axis=1)
        return float(np.linalg.slogdet(corr + 10 * EXACT * np.eye(len(places)))[1])

    def relations(self, target: int, given: Sequence[int]) -> Relations:
        """Relate every column to the target, given those of `given` that are not itself."""
        given, sizes = list(given), self.sizes
        places = self.features([*given, target])
        k, rows = len(places) - sizes[target], self.corr.take(places, axis=0)
        # In this factor the first k members span the given features, and the rest the target's.
        root = inverse_factor(rows.take(places, axis=1) + 100 * EXACT * np.eye(len(places))).T
        loading = root.T @ rows
        log_wilks, correlation = np.zeros((2, len(sizes)))
        for size, columns in self._by_size.items():
            own = loading.T[self.starts[columns, None] + np.arange(size)]
            left = np.eye(size) - own[..., :k] @ own[..., :k].mT
            log_wilks[columns], correlation[columns] = _wilks(left, own[..., k:])
        starts = np.cumsum(sizes[given]) - sizes[given]
        for size in set(sizes[given].tolist()):  # the same, in the inverse of the family's matrix
            alike = np.flatnonzero(sizes[given] == size)
            own, columns = root[starts[alike, None] + np.arange(size)], np.take(given, alike)
            log_wilks[columns], correlation[columns] = _wilks(own @ own.mT, own[..., k:])
            correlation[columns] *= -1
        log_wilks[target] = correlation[target] = 0
        correlation *= self.lines & self.lines[target]
        n = np.minimum(self.n[target], self.n[target, given].min(initial=np.inf))
        dof = n - 1.0 - k
        dof[given] += sizes[given]
        return Relations(log_wilks, correlation, np.full(len(sizes), sizes[target]), sizes, n, dof)

    def arrows(self, parents: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray, Relations]:
        """Give a DAG's tails and heads, and relate them given the head's other parents.

        Families whose blocks have the same sizes are inverted together.
        """
        alike, sizes, found = defaultdict(list), self.sizes.tolist(), [np.empty((8, 0))]
        for child, own in enumerate(parents):
            family = [*sorted(own, key=sizes.__getitem__), child]
            alike[tuple(sizes[v] for v in family)].append(family)
        for (*shape, last), families in alike.items():
            members, places = np.array(families), np.array([*map(self.features, families)])
            corr, k = self.corr[places[:, :, None], places[:, None]], sum(shape)
            root = inverse_factor(corr + 100 * EXACT * np.eye(k + last)).mT
            heads = members[:, -1]
            n = self.n[heads[:, None], members].min(axis=1)
            for tails, size, end in zip(members.T, shape, np.cumsum(shape)):
                rows = root[:, end - size : end]
                log_wilks, r = _wilks(rows @ rows.mT, rows[..., k:])
                r *= -1.0 * (self.lines[tails] & self.lines[heads])
                figures = tails, heads, log_wilks, r, last, size, n, n - 1 - k + size
                found.append(np.array(np.broadcast_arrays(*figures)))
        table = np.concatenate(found, axis=1)
        return table[0].astype(int), table[1].astype(int), Relations(*table[2:])

    def relation(self, a: int, b: int, given: Sequence[int] = ()) -> Relations:
        """Relate one pair."""
        members = [a, b, *(c for c in given if c not in (a, b))]
        return self.only(members).relations(0, range(2, len(members))).take(1)

    def products(
        self, a: int, b: int, given: Sequence[int], design: Design, lines: bool
    ) -> Products:
        """Sum the products of two columns' residuals, or of their `lines`', over `values`."""
        assert self.values is not None
        places = self.features([*(c for c in given if c not in (a, b)), a, b])
        corr, (p, q) = self.corr.take(places, axis=0).take(places, axis=1), self.sizes[[a, b]]
        k, values = len(places) - p - q, self.values.take(places, axis=0)
        slopes = (
            least_squares(corr[:k, :k] + 100 * EXACT * np.eye(k), corr[:k, k:]) if k else corr[:0]
        )
        sides = []
        for own in np.split(values[k:] - slopes.T @ values[:k], [p]):
            own = own[:1] if lines else own
            weighted = own if design.mass is None else own * design.mass
            sides.append(whitener(weighted @ own.T, np.full(len(own), design.n(own))).T @ own)
        return Products.of(sides[0], sides[1], design)

    def explained(self, target: int, given: Sequence[int], whole: bool) -> float:
        """Give the adjusted R² of a column's first feature, or the mean of its `whole` block's."""
        own, places = self.features([target])[: None if whole else 1], self.features(given)
        rows, n = self.corr.take(places, axis=0), self.n[target, given].min()
        share = np.vdot(rows[:, own], least_squares(rows[:, places], rows[:, own])) / len(own)
        dof = n - 1 - len(places)
        return float(np.clip(1 - (1 - share) * (n - 1) / dof, 0, 1)) if dof > 0 else np.nan

    @cached_property
    def _by_size(self) -> dict[int, np.ndarray]:
        return {size: np.flatnonzero(self.sizes == size) for size in set(self.sizes.tolist())}


def _wilks(left: np.ndarray, cross: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Relate a stack of blocks, with these covariances, to features whose own are the identity."""
    floor = 1e4 * EXACT  # a block of which less is left says nothing more
    correlation = cross[:, 0, 0] / np.sqrt(np.maximum(left[:, 0, 0], floor))
    if left.shape[1] == 1:
        share = (cross[:, 0] ** 2).sum(axis=1) / np.maximum(left[:, 0, 0], floor)
        return np.log1p(-np.minimum(share, 1 - EXACT)), correlation.clip(-1, 1)
    left = left + floor * np.eye(left.shape[1])
    logs = np.linalg.slogdet(np.array([left - cross @ cross.mT, left]))[1]
    return np.minimum(logs[0] - logs[1], 0), correlation.clip(-1, 1)
