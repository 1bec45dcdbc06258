"""How stable centralities are when cases are dropped (Epskamp, Borsboom and Fried 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.palette import GREY, SERIES
from pdgm.display.plots import panels
from pdgm.display.text import Displayed, Report, counted
from pdgm.errors import PdgmValueError
from pdgm.graphs import Graph
from pdgm.graphs.centrality import BRIDGES, MEASURES, centralities, group_codes
from pdgm.learning.bootstrap import check_count, subsamples
from pdgm.learning.undirected.learner import choose, narrowed
from pdgm.sources.selection import select
from pdgm.sources.source import Source

# All four are those of the paper.
DROPPED = np.linspace(0.05, 0.75, 10)
CORRELATION, CERTAINTY = 0.7, 0.95
VERDICTS = [(0.5, "stable"), (0.25, "read with care"), (0, "do not read")]


@dataclass(frozen=True, repr=False, eq=False)
class CentralityStability(Displayed):
    """How well each centrality of part of the cases agrees with that of all.

    `coefficients` holds the share of the cases that each measure can lose. `table` has a row for
    each measure and share `dropped`: the mean `correlation`, the `low` and `high` ends of its
    central 95%, and the share of samples that `held` a correlation of 0.7.
    """

    _table: pd.DataFrame
    samples: int
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    @property
    def coefficients(self) -> pd.Series:
        table = self._table
        unbroken = (table.held >= CERTAINTY).groupby(table.measure).cummin()
        return (
            (table.dropped * unbroken)
            .groupby(table.measure, sort=False)
            .max()
            .rename("coefficient")
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Plot each measure's correlation against the share dropped. Returns the axes."""
        (ax,) = panels(1, ax, size=(6.5, 3.6))
        for (name, rows), colour in zip(self._table.groupby("measure", sort=False), SERIES):
            x = 100 * rows.dropped
            ax.plot(x, rows.correlation, "-o", color=colour, ms=4, label=name.replace("_", " "))
            ax.fill_between(x, rows.low, rows.high, color=colour, alpha=0.12, linewidth=0)
        ax.axhline(CORRELATION, color=GREY, linewidth=0.8, linestyle="--")
        ax.set(xlabel="cases dropped, %", ylabel="correlation with all cases")
        ax.legend(frameon=False, loc="lower left")
        return ax

    def _report(self) -> Report:
        table = self.coefficients.round(2).to_frame()
        table["its order"] = [
            next(w for least, w in VERDICTS if c >= least) for c in table.coefficient
        ]
        meaning = (
            "The coefficient is the share of cases that can be dropped while "
            f"{CERTAINTY:.0%} of the samples\ncorrelate at least {CORRELATION} with all cases. "
            f"The most tried is {DROPPED[-1]}."
        )
        title = f"Stability of the centralities, from {counted(self.samples, 'sample')}"
        return Report(title, table, meaning, notes=self.notes)


def centrality_stability(
    source: Source, columns: Any, samples: int, groups: Any, rng: Any, **options: Any
) -> CentralityStability:
    """Run the case-dropping bootstrap; `DataFrame.gm.centrality_stability` has the options."""
    check_count("samples", samples)
    if samples < len(DROPPED):
        raise PdgmValueError(
            f"samples={samples} must be at least {len(DROPPED)}, one for each share."
        )
    source.rows((), "Dropping cases")
    selection = select(source, columns)
    if len(selection.columns) < 3:
        raise PdgmValueError("Centralities can be compared among three columns or more.")
    learn = choose(source, selection, **options)
    whole = learn(source, selection)
    measures = MEASURES if groups is None else MEASURES + BRIDGES
    codes = None if groups is None else group_codes(whole.nodes, groups)

    def measured(graph: Graph) -> np.ndarray:
        values = centralities(np.nan_to_num(graph.adjacency(weighted=True)), measures, codes)
        spread = np.linalg.norm(values := values - values.mean(axis=0), axis=0)
        return values / np.where(spread > 1e-12, spread, np.inf)  # equal values have no order

    own = measured(whole)

    def agreement(part: Source) -> np.ndarray | None:
        try:
            return (own * measured(learn(part, narrowed(part, selection)))).sum(axis=0)
        except PdgmValueError:
            return None

    dropped = np.resize(DROPPED, samples)
    found = subsamples(source, selection.columns, agreement, (1 - dropped).tolist(), rng)
    notes = list(selection.notes)
    if failed := sum(one is None for one in found):
        notes.append(f"{counted(failed, 'sample')} had too few cases for a graph, and count as 0.")
    frame = pd.DataFrame([np.zeros(len(measures)) if one is None else one for one in found])
    long = (
        frame.set_axis(measures, axis=1).assign(dropped=dropped).melt("dropped", var_name="measure")
    )
    table = long.groupby(["measure", "dropped"], sort=False).value.agg(
        correlation="mean",
        low=lambda r: r.quantile(0.025),
        high=lambda r: r.quantile(0.975),
        held=lambda r: (r >= CORRELATION).mean(),
    )
    return CentralityStability(table.reset_index(), samples, tuple(notes))
