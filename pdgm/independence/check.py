"""Test the independencies that a graph implies."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from pdgm.display.text import Displayed, Report, counted, format_p
from pdgm.errors import LimitError, PdgmValueError
from pdgm.graphs import DAG, PAG, Graph, as_any_graph, as_dag
from pdgm.independence.batch import run
from pdgm.independence.calls import designed, hypothesis_of, tests_table
from pdgm.independence.result import NO_INFORMATION
from pdgm.reading.schema import Kind
from pdgm.sources import blocks
from pdgm.sources.source import Source

MAX_NODES = 500
MANY = 120  # tests, from which one look at the whole table is much quicker than one for each


@dataclass(frozen=True, repr=False, eq=False)
class Check(Displayed):
    """How a graph's independencies fare in the data.

    `table` has a test for each pair without an edge, the worst first, with Holm's `adjusted`
    p-values. `pvalue` is the least of those: it holds its level however the tests are related.

    >>> import pdgm
    >>> check = pdgm.datasets.breast_cancer().gm.check("centre -> grade; grade -> outcome")
    >>> round(check.pvalue, 3), len(check.table)
    (0.741, 1)
    """

    _table: pd.DataFrame
    pvalue: float
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    def _report(self) -> Report:
        table = self._table
        title = f"Check of {counted(len(table), 'implied independence', 'implied independencies')}"
        if table.empty:
            return Report(
                title, "The graph implies none, so no data can contradict it.", notes=self.notes
            )
        failed = int((table.adjusted <= 0.05).sum())
        verdict = f"The data contradict {failed} of them" if failed else "The data contradict none"
        line = f"{verdict} at the 5% level: overall p = {format_p(self.pvalue)}, by Holm's method."
        shown = table[
            ["x", "y", "given", "effect", "pvalue", "log_pvalue", "adjusted", "n", "method"]
        ]
        return Report(title, line, shown, notes=self.notes, rows=10)


def check(source: Source, graph: Any, *, method: str) -> Check:
    graph = as_any_graph(getattr(graph, "dag", graph), labels=source.labels)
    graph = graph if isinstance(graph, Graph | PAG) else as_dag(graph)
    unseen = (*graph.latent, *graph.selected) if isinstance(graph, DAG) else ()
    observed = [node for node in graph.nodes if node not in unseen]
    if len(observed) > MAX_NODES:
        raise LimitError(
            f"check tests every pair without an edge, for at most {MAX_NODES} nodes, and this "
            f"graph has {len(observed):,}. Check a part of it, or pass chosen pairs to ci_tests."
        )
    columns = source.indices(observed)
    hypotheses = [hypothesis_of(source, [x], [y], list(z)) for x, y, z in _implied(graph, observed)]
    source = designed(source, hypotheses, method)
    if method == "auto" and len(hypotheses) > MANY and _is_textbook(source, columns):
        method = "pearson"
    outcomes = run(source, hypotheses, method)
    table = tests_table(source, hypotheses, outcomes, "holm")
    notes = source.notes(columns)
    if blind := [outcome for outcome in outcomes if not outcome.informative]:
        why = next((o.problem for o in blind if o.problem), f"Such a test {NO_INFORMATION}.")
        if len(blind) == len(outcomes):
            raise PdgmValueError(f"None of the graph's independencies can be tested. {why}")
        notes += (f"{len(blind)} of them could not be tested. {why}",)
    table = table.sort_values("log_pvalue", kind="stable", ignore_index=True)
    return Check(table, float(table.adjusted.min()) if hypotheses else 1.0, notes)


def _is_textbook(source: Source, columns: Sequence[int]) -> bool:
    """Say whether all are bell-shaped numbers with straight relations, in independent rows."""
    numbers = all(variable.kind is Kind.NUMERIC for variable in source.describe(columns))
    plain = source.layout.is_plain and not source.layout.clock
    return numbers and plain and blocks.curved(source, columns, ()).plain


def _implied(
    graph: Graph | DAG | PAG, observed: list[Hashable]
) -> Iterator[tuple[Hashable, Hashable, Any]]:
    """Give the local Markov property pair by pair; with latent nodes, a minimal separator."""
    place = {node: i for i, node in enumerate(graph.order)} if isinstance(graph, DAG) else {}
    for x, y in combinations(observed, 2):
        if graph.adjacent(x, y):
            continue
        if isinstance(graph, Graph):
            yield x, y, min(graph.neighbors(x), graph.neighbors(y), key=len)
        elif isinstance(graph, DAG) and not (graph.latent or graph.selected):
            yield x, y, graph.parents(max(x, y, key=place.__getitem__))
        elif (given := next(graph.separators(x, y), None)) is not None:
            yield x, y, given
