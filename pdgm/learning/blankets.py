"""Estimate each column's Markov blanket by stepwise regression, and refine it by tests."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pdgm.independence.batch import run
from pdgm.independence.gram import RIDGE, Gram, pillai
from pdgm.independence.outcome import Hypothesis, Outcome
from pdgm.sources.source import Source

LEVEL = 0.002  # at which a column enters and stays, up to 20 candidates; with more, in proportion
MAX_SIZE = 30
ROWS_PER_FEATURE = 3
ROUNDS = 2  # of refinement; more gained nothing
STAY = 0.05  # the level at which a member survives a round


class Tester:
    """The default tests among some columns, named by their places. None is run twice."""

    def __init__(self, source: Source, columns: Sequence[int], nominal: Collection[int]) -> None:
        self.source, self.columns, self.nominal = source, columns, nominal
        self.levels = [len(source.variable(j).levels) if j in nominal else 0 for j in columns]
        self.known: dict[Hypothesis, Outcome] = {}

    def terms(self, given: Collection[int]) -> int:
        """Count the coefficients of a regression in each cell of the categorical columns."""
        levels = [self.levels[c] for c in given]
        return math.prod(filter(None, levels)) * (levels.count(0) + 1)

    def test(self, triples: Iterable[tuple[int, int, frozenset[int]]]) -> list[Outcome]:
        """Test each a and b given the other members of a set, in one batch."""
        batch, columns = [], self.columns
        for a, b, members in triples:
            given = tuple([columns[c] for c in sorted(members - {a, b})])
            batch.append(Hypothesis((columns[min(a, b)],), (columns[max(a, b)],), given))
        new = [hypothesis for hypothesis in dict.fromkeys(batch) if hypothesis not in self.known]
        outcomes = run(self.source, new, "auto", nominal=self.nominal)
        self.known.update((h, outcome._replace(strata=None)) for h, outcome in zip(new, outcomes))
        return [self.known[hypothesis] for hypothesis in batch]


def refined(tester: Tester, blankets: list[frozenset[int]], grow: bool) -> list[frozenset[int]]:
    """Let each blanket drop a member that the default test does not need, or else gain one.

    A regression lacks the interactions of categories, and takes in other columns to mimic them.
    """
    places, enter = range(len(blankets)), math.log(LEVEL / len(blankets))
    for _ in range(ROUNDS):
        others = [[b for b in (places if grow else sorted(blankets[a])) if b != a] for a in places]
        outcomes = iter(tester.test((a, b, blankets[a]) for a in places for b in others[a]))
        changed = []
        for members, candidates in zip(blankets, others):
            log_p = {b: o.log_pvalue * o.informative for b, o in zip(candidates, outcomes)}
            weak = [b for b in candidates if b in members and log_p[b] > math.log(STAY)]
            strong = [b for b in candidates if b not in members and log_p[b] < enter]
            move = (
                sorted(weak, key=log_p.__getitem__)[-1:]
                or sorted(strong, key=log_p.__getitem__)[:1]
            )
            changed.append(members.symmetric_difference(move))
        blankets = changed
    return blankets


def blanket(gram: Gram, target: int) -> tuple[list[int], np.ndarray]:
    """Grow a blanket by the most significant column at a time, then drop those no longer needed.

    Also gives each column's relation to the target, given the blanket, as `Gram.partial` does.
    """
    sizes, n = gram.sizes, gram.n[target]
    threshold = math.log(LEVEL * min(1, 20 / len(sizes)))
    members: list[int] = []
    while len(members) < MAX_SIZE:
        used = sizes[members].sum()
        relation = _outside(gram, target, members)
        # P-values are dear, and none passes whose deviance is below minus the log of the level.
        share = np.minimum(relation**2 / np.minimum(sizes[target], sizes), 1 - 1e-15)
        close = -n * np.log1p(-share) * np.minimum(sizes[target], sizes) > -threshold
        able = np.flatnonzero(close & ((used + sizes) * ROWS_PER_FEATURE <= np.maximum(n, 9)))
        _, log_pvalue = pillai(relation[able], sizes[target], sizes[able], n[able] - 1 - used)
        if log_pvalue.min(initial=0) > threshold:
            break
        members.append(int(able[log_pvalue.argmin()]))
    inside = np.empty(0)
    while members:
        inside = gram.partial([target, *members])[0, 1:]
        dof = n[members] - 1 - sizes[members].sum() + sizes[members]
        _, log_pvalue = pillai(inside, sizes[target], sizes[members], dof)
        if log_pvalue.max() <= threshold:
            break
        inside = np.delete(inside, log_pvalue.argmax())
        del members[log_pvalue.argmax()]
    relation = _outside(gram, target, members)
    relation[members] = inside
    return members, relation


def _outside(gram: Gram, target: int, members: list[int]) -> np.ndarray:
    """Relate the target to each other column, given the members, from residual covariances.

    A column's features count as uncorrelated still, which is close enough to choose by.
    """
    given, own = gram.features(members), gram.features([target])
    inner = gram.corr[np.ix_(given, given)] + RIDGE * np.eye(len(given))
    shared = np.linalg.inv(np.linalg.cholesky(inner)) @ gram.corr[given]
    left = 1 - np.einsum("gf,gf->f", shared, shared)
    scale = 1 / np.sqrt(np.where(left > 1e-8, left, np.inf))
    cross = (gram.corr[own] - shared[:, own].T @ shared) * scale[own, None] * scale
    trace = np.add.reduceat((cross**2).sum(axis=0), gram.starts[:-1])
    trace[target] = 0
    return np.sqrt(trace) * np.where(cross[0, gram.starts[:-1]] < 0, -1, 1)
