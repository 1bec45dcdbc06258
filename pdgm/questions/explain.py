"""Why two columns are related: alone, given the others, and which of those make the difference."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.text import Displayed, Report
from pdgm.errors import PdgmValueError, listing
from pdgm.independence.batch import run
from pdgm.independence.calls import hypothesis_of, result_of
from pdgm.independence.outcome import Hypothesis
from pdgm.independence.regression import Comparison, comparison_job, is_flag
from pdgm.independence.result import CITest
from pdgm.sources import blocks
from pdgm.sources.features import run_jobs
from pdgm.sources.selection import select
from pdgm.sources.source import Source
from pdgm.stats.gram import Gram

MAX_NAMED = 3  # columns that are said to account for the change
MAX_COLUMNS = 500  # with more, the others are screened one by one first
MAX_GIVEN = 100  # features of the other columns
SMALL = 0.05  # a change in correlation that needs no explaining


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """The association of two columns alone and given others.

    `columns` account for the change, and `reversed` tells whether they reverse its sign. `marginal`
    and `conditional` are the default tests alone and given all others. `table` has the
    `association` and the test at each step. None of this tells a common cause from a mediator.

    >>> import pdgm
    >>> why = pdgm.datasets.crop().sample(500, rng=1).gm.explain("E", "W")
    >>> why.columns, why.marginal.independent(), why.conditional.independent()
    (('V',), False, True)
    """

    x: Hashable
    y: Hashable
    columns: tuple[Hashable, ...]
    reversed: bool
    marginal: CITest
    conditional: CITest
    _table: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    def _report(self) -> Report:
        table, names = self._table, listing(self.columns)
        alone, after = table.association.iloc[[0, len(self.columns)]]
        change = f"from {alone:.3g} to {after:.3g}"
        if not (table.pvalue <= 0.05).any():
            verdict = "There is no evidence that they are, alone or given other columns."
        elif not self.columns and abs(table.association.iloc[-1] - alone) > SMALL:
            verdict = (
                f"No single column changes the association by much, but together they move it from "
                f"{alone:.3g} to {table.association.iloc[-1]:.3g}."
            )
        elif not self.columns:
            verdict = "No other column changes the association by much."
        elif self.reversed and abs(after) < abs(alone) / 3:
            verdict = f"Given {names}, most of the association goes; the rest reverses, {change}."
        elif self.reversed:
            verdict = f"The sign reverses given {names}, {change} (Simpson's paradox)."
        elif abs(after) <= abs(alone):
            share = "most" if abs(after) < abs(alone) / 2 else "part"
            verdict = f"Given {names}, {share} of the association goes: it falls {change}."
        else:
            verb = "grows" if alone * after > 0 else "moves"
            verdict = f"Given {names}, the association {verb} {change}."
        title = f"Why {self.x} and {self.y} are related"
        return Report(title, verdict, table.drop(columns="informative"), notes=self.notes)


def explain(source: Source, x: Hashable, y: Hashable, labels: Any) -> Explanation:
    pair = hypothesis_of(source, [x], [y])
    marginal = result_of(source, pair, "auto", 0)
    if not marginal.informative:
        raise PdgmValueError(
            f"{x!r} and {y!r} vary too little to be related. Choose other columns."
        )
    tested = pair.x + pair.y
    if labels is not None:
        labels = [source.labels[j] for j in dict.fromkeys(tested + source.indices(labels))]
    selection = select(source, labels, keep=tested)
    columns = [*tested, *(j for j in selection.columns if j not in tested + selection.constant)]
    if len(columns) > MAX_COLUMNS:
        columns[2:] = _most_related(source, tested, columns[2:], selection.categorical)
    summary = blocks.gram(source, blocks.straight(source, columns, selection.categorical))
    others = _within_reach(summary)
    steps = _steps(summary, others)
    sets = [steps[:k] for k in range(len(steps) + 1)] + [others] * (len(others) > len(steps))
    hypotheses = [pair._replace(given=tuple(columns[c] for c in given)) for given in sets]
    outcomes = run(source, hypotheses, "auto")
    jobs = [comparison_job(source, h, selection.categorical) for h in hypotheses]
    association = [_strength(one) for one in run_jobs(source, jobs, columns)]
    names = [", ".join(str(source.labels[j]) for j in h.given) for h in hypotheses]
    notes = list(selection.notes)
    if len(others) < len(columns) - 2:
        notes.append(f"Of the other columns, the rows allow for the {len(others)} most related.")
    if len(sets) > len(steps) + 1:
        names[-1] = f"all {len(others)} others" if len(others) > 1 else names[-1]
    if summary.sizes[0] == summary.sizes[1] == 1:
        sides = [_more(source, j, j in selection.categorical) for j in tested]
        if any(j in selection.categorical for j in tested):
            notes.append(f"A positive association pairs {sides[0]} with {sides[1]}.")
    table = pd.DataFrame(
        {
            "association": association,
            "pvalue": [np.exp(o.log_pvalue) if o.informative else np.nan for o in outcomes],
            "log_pvalue": [o.log_pvalue if o.informative else np.nan for o in outcomes],
            "n": [int(o.n) for o in outcomes],
            "method": [o.method for o in outcomes],
            "informative": [o.informative for o in outcomes],
        },
        pd.Index(["nothing", *names[1:]], name="given"),
    )
    if not (table.pvalue.iloc[[0, len(steps), -1]] <= 0.05).any():  # the steps followed noise
        table, steps = table.iloc[sorted({0, len(table) - 1})], []
    # A reversal needs a sign on both sides: one that is more than a standard error from zero.
    alone, after = np.array(association)[[0, len(steps)]] * np.sqrt(marginal.n)
    return Explanation(
        x,
        y,
        tuple(source.labels[columns[c]] for c in steps),
        bool(alone * after < 0 and abs(alone) > 2 and abs(after) > 1),
        marginal,
        CITest.of(source, hypotheses[-1], outcomes[-1]),
        table,
        tuple(notes),
    )


def _most_related(
    source: Source, tested: tuple[int, ...], others: list[int], nominal: Collection[int]
) -> list[int]:
    """Screen a very wide table, by each column's textbook test against x and y together."""
    batch = [Hypothesis(tested, (j,)) for j in others]
    log_pvalues = [o.log_pvalue for o in run(source, batch, "f", nominal=frozenset(nominal))]
    return [others[i] for i in np.sort(np.argsort(log_pvalues, kind="stable")[:MAX_COLUMNS])]


def _more(source: Source, j: int, nominal: bool) -> str:
    variable = source.variable(j)
    if nominal and not is_flag(source, j):
        return f"{variable.label} = {variable.levels[-1]!r}"
    return f"higher {variable.label}"


def _strength(compared: Comparison) -> float:
    """Give the partial correlation; with more than two levels, a strength from 0 to 1."""
    cross = compared.cross
    if cross.size <= 1:
        return cross.item() if cross.size else np.nan
    return float(np.linalg.norm(cross) / np.sqrt(min(cross.shape)))


def _association(summary: Gram, given: list[int]) -> float:
    """Give the strength for columns 0 and 1 from the summary alone, which suffices to choose by."""
    found, smaller = summary.relation(0, 1, given), summary.sizes[:2].min()
    return float(
        found.correlation
        if found.p * found.q == 1
        else np.sqrt(-np.expm1(found.log_wilks / smaller))
    )


def _within_reach(summary: Gram) -> list[int]:
    """Give the other columns, or as many of the most related as the rows allow."""
    related = (summary.corr[: summary.starts[2]] ** 2).sum(axis=0)
    order = np.argsort(
        -np.add.reduceat(related, summary.starts[:-1]) / summary.sizes, kind="stable"
    )
    order = order[(order > 1) & (summary.n[0, order] >= summary.n[0, 1] / 2)]
    room = min(summary.n[0, 1] / 3, MAX_GIVEN + summary.sizes.max())
    return sorted(order[summary.sizes[order].cumsum() <= room].tolist())


def _steps(summary: Gram, others: list[int]) -> list[int]:
    """Add the column that moves the association most, while much of the way to the end is left."""
    start, end = _association(summary, []), _association(summary, others)
    steps: list[int] = []
    now, small = start, min(SMALL, abs(start) / 2) + 1 / np.sqrt(summary.n[0, 1])
    while len(steps) < min(MAX_NAMED, len(others)) and abs(end - now) > max(
        small, abs(end - start) / 4
    ):
        moved = {c: _association(summary, [*steps, c]) for c in others if c not in steps}
        best = max(moved, key=lambda c: (moved[c] - now) * np.sign(end - start))
        if (moved[best] - now) / (end - start) < 0.1:
            break
        steps.append(best)
        now = moved[best]
        if (end - now) * (end - start) < 0:
            break
    return steps
