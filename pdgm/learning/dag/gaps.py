"""Gaps in a search: every family is scored on the same rows, so none gains by losing some.

A numeric table has its covariance from EM. Any other has its gaps drawn from the network found
so far, which is stochastic structural EM (Friedman 1998). Filled values confirm the arrows that
they came from, so each arrow pays for the rows that did not really show it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdgm.errors import LimitError
from pdgm.learning.dag.local import Local
from pdgm.learning.dag.sample import MAX_GATHERED, Parents, Sample, relabelled
from pdgm.learning.dag.scores import Score
from pdgm.threads import checkpoint


def gap_toll(score: Score, parents: Parents) -> np.ndarray:
    """Raise an arrow's price by the ratio of all rows to those that bear on it.

    Those rows hold both its ends, and any node that is adjacent to both in the graph so far.
    """
    sample = score.sample
    assert sample.pairs is not None
    around = [set(own) for own in parents]
    for child, own in enumerate(parents):
        for parent in own:
            around[parent].add(child)
    rows = sample.pairs.astype(float)
    for v, others in enumerate(map(list, around)):
        shared, block = sample.pairs[v, others], np.ix_(others, others)
        rows[block] = np.minimum(rows[block], np.minimum.outer(shared, shared))
    price = score.price_of_term * np.outer(sample.terms, sample.terms) + score.prior
    toll = (sample.n / rows.clip(1) - 1) * price
    return np.where(rows > 3, toll, np.inf)


class Filler:
    """A Gibbs sampler over the gaps of a sample with categorical nodes."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self.rng = _one_by_one(relabelled(sample)), rng
        self.nodes = [*self.sample.codes, *self.sample.values.T]  # views: the draws go in here
        self.gates, self.gaps = _gates(sample), {}
        for v, column in enumerate(self.nodes):
            categorical = v < len(sample.levels)
            missing = column < 0 if categorical else np.isnan(column)
            if missing.any():
                self.gaps[v] = rows = np.flatnonzero(missing)
                if categorical:
                    count = np.bincount(column[~missing], self.sample.weights[~missing])
                    column[rows] = rng.choice(len(count), len(rows), p=count / count.sum())
                else:
                    column[rows] = rng.normal(size=len(rows))
        assert sample.pairs is not None
        self.sweeps = min(round(2 * sample.n / sample.pairs.diagonal().min()), 10)

    def fill(self, parents: Parents) -> Sample:
        """Refit the network and redraw the gaps in turn, and give the completed sample."""
        touched = [v for v, own in enumerate(parents) if self.gaps.keys() & {v, *own}]
        for _ in range(self.sweeps * any(parents)):
            models = {v: self._fit(v, parents[v]) for v in touched}
            for v, rows in self.gaps.items():
                blanket = [model for model in models.values() if v in model.members]
                width = self._width(v) * max(model.width for model in blanket)
                for part in np.array_split(rows, min(len(rows) * width // 2**22 + 1, len(rows))):
                    checkpoint()
                    self._redraw(v, part, blanket)
        return self.sample

    def _fit(self, child: int, parents: Sequence[int]) -> Local:
        kinds = self.sample.split([*parents, child])
        return Local(self.sample.cells(*kinds), *kinds, child)

    def _width(self, v: int) -> int:
        return int(self.sample.levels[v]) if v < len(self.sample.levels) else 3

    def _redraw(self, v: int, rows: np.ndarray, blanket: list[Local]) -> None:
        c = len(self.sample.levels)
        row = {u: self.nodes[u][rows, None] for model in blanket for u in model.members}

        def log_density(models: list[Local], values: np.ndarray) -> np.ndarray:
            nothing = np.zeros((len(rows), values.shape[-1]))
            return sum((model.log_density(row | {v: values}) for model in models), nothing)

        if v < c:
            odds = log_density(blanket, np.arange(self._width(v))[None])
            self.nodes[v][rows] = (odds + self.rng.gumbel(size=odds.shape)).argmax(axis=1)
            return
        # The numeric nodes' terms are a parabola in v, so three points give a normal to draw from.
        # Categorical children then accept or refuse the draw, as Metropolis has it.
        numeric = [model for model in blanket if model.child >= c]
        low, middle, high = log_density(numeric, np.array([[-1.0, 0.0, 1.0]])).T
        precision = np.maximum(2 * middle - low - high, 1e-3)
        drawn = (high - low) / 2 / precision + self.rng.normal(size=len(rows)) / np.sqrt(precision)
        both = np.column_stack([drawn, self.nodes[v][rows]])
        new, old = log_density([model for model in blanket if model.child < c], both).T
        taken = old - new < self.rng.exponential(size=len(rows))
        self.nodes[v][rows[taken]] = drawn[taken]


def _gates(sample: Sample) -> list[int]:
    """Find the categorical nodes with a level at which some column is mostly skipped.

    The first draws are noise, and so make that column seem to act differently at that level. An
    arrow at the gate would keep it so in all later draws; it has to wait until they have settled.
    """
    gaps = [np.flatnonzero(gap) for gap in (*(sample.codes < 0), *np.isnan(sample.values.T))]
    gates = []
    for v, codes in enumerate(sample.codes + 1):
        checkpoint()
        count = np.bincount(codes, sample.weights)[1:].round()
        for rows in filter(len, gaps):
            held = count - np.bincount(codes[rows], sample.weights[rows], len(count) + 1)[1:]
            expected = count * held.sum() / count.sum()
            if (expected - held > np.maximum(expected / 2, 4 * np.sqrt(expected))).any():
                gates.append(v)
                break
    return gates


def _one_by_one(sample: Sample) -> Sample:
    """Copy a sample, with a row of its own for each observation with a gap, in sorted order."""
    gapped = (sample.codes < 0).any(axis=0) | np.isnan(sample.values).any(axis=1)
    rows = np.flatnonzero(gapped)
    if sample.weights[rows].sum() * len(sample) > MAX_GATHERED:
        raise LimitError(
            f"The rows with gaps hold more than {MAX_GATHERED:,} values, which is the limit. Make "
            "a gap a level with fillna('missing'), use a sample of the rows, or method='pc'."
        )
    rows = rows[np.lexsort([*sample.values[rows].T, *sample.codes[:, rows]])]
    rows = np.append(np.flatnonzero(~gapped), rows.repeat(sample.weights[rows].astype(int)))
    weights = np.where(gapped, 1.0, sample.weights)[rows]
    codes = sample.codes.take(rows, axis=1)
    return replace(sample, codes=codes, values=sample.values[rows], weights=weights)
