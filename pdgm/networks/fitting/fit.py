"""Fit a network on a DAG: choose each node's kind of distribution, then estimate them all."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pdgm.display.text import counted
from pdgm.errors import LimitError, PdgmTypeError, PdgmValueError, listing, unknown, warn
from pdgm.graphs import DAG, PDAG, as_directed
from pdgm.labels import as_labels
from pdgm.networks.fitting.em import EM
from pdgm.networks.fitting.estimator import Estimator, TableEstimator
from pdgm.networks.fitting.logit import LogitEstimator
from pdgm.networks.fitting.reader import Reader, Rows, complete
from pdgm.networks.fitting.regression import RegressionEstimator
from pdgm.networks.fitting.summaries import summarise
from pdgm.networks.fitting.variance import VarianceEstimator
from pdgm.networks.local import check_cells
from pdgm.networks.model import gaps_in
from pdgm.networks.network import Network
from pdgm.networks.parameters import Family
from pdgm.networks.record import Fit
from pdgm.reading.schema import Kind
from pdgm.sources.cells import Cells
from pdgm.sources.scales import settle_ordinal
from pdgm.sources.source import Source
from pdgm.sources.table import zone_of

MAX_REGRESSIONS = 2**16  # combinations of one numeric node's categorical parents
MAX_PASSES = 200  # for a logit or a variance model
SEARCHED = "The graph was learned from data: p-values and intervals do not allow for the search."
RIDGE = (
    "The gaps leave some parameters all but undetermined: other values fit as well, and their "
    "standard errors are large."
)


def fit_gbn(source: Source, dag: Any, *, log: Any = (), variance: Any = ()) -> Network:
    """Fit a network whose nodes are all numeric."""
    return _fit(source, dag, None, log, variance, all_numeric=True)


def fit_bn(
    source: Source, dag: Any, *, prior: Any = None, log: Any = (), variance: Any = ()
) -> Network:
    """Fit a network of categorical and numeric nodes."""
    return _fit(source, dag, prior, log, variance, all_numeric=False)


def _fit(
    source: Source, spec: Any, prior: Any, log: Any, variance: Any, all_numeric: bool
) -> Network:
    graph = as_directed(spec, source.labels)
    columns = _columns(source, graph)
    log, variance = _named(log, columns, "log"), _named(variance, columns, "variance")
    if (log or variance) and not source.has_rows:
        source.rows((), "log=" if log else "variance=")
    notes = [SEARCHED] if graph.evidence else []
    numeric = _numeric(source, columns, log + variance, all_numeric, notes)
    dag = graph
    if isinstance(dag, PDAG):  # categorical parents first: a table or regression is the exact model
        dag = dag.to_dag([v for v in columns if v not in numeric] if numeric else ())
    reader = Reader(columns, numeric, log)
    families = [_family(source, dag, reader, node) for node in columns]
    pdag = graph if isinstance(graph, PDAG) and graph.undirected_edges else None
    priors = _priors(prior, families, pdag)

    summaries = summarise(source, reader, families)
    notes += source.notes(list(columns.values()))  # after the pass, which gathers what they need
    families = _varying(families, summaries, dag, notes)
    reader.columns = {family.node: columns[family.node] for family in families}
    reader.logged = [node for node in log if node in reader.columns]
    for family in families:
        _check_rows(family, cells := summaries[family.node], source.n, family.node in variance)
        if not family.levels:
            reader.centre[family.node] = float(cells.count @ cells.mean[:, -1] / cells.n)
    estimators = [
        _estimator(f, summaries[f.node], reader, priors.get(f.node, 0), f.node in variance)
        for f in families
    ]
    if any(family.is_table for family in families):
        notes.append(_prior_note(prior))
    tied = [e for e in estimators if summaries[e.family.node].n < source.n]
    return _estimate(source, reader, estimators, tied, notes, pdag)


def _estimate(
    source: Source,
    reader: Reader,
    estimators: list[Estimator],
    tied: list[Estimator],
    notes: list[str],
    pdag: PDAG | None,
) -> Network:
    """Finish the fits on complete families, refit those with gaps by EM, and build the network."""
    total = partial(reader.sum, source)
    for _ in range(MAX_PASSES):
        if not (moving := [e for e in estimators if not e.settled]):
            break
        for estimator, sums in zip(moving, total(partial(_gather, moving))):
            estimator.improve(sums)
    unsettled = [e.family.node for e in estimators if not e.settled]
    records = {e.family.node: e.record for e in estimators}
    method, n, loglik = "maximum likelihood", source.n, sum(e.loglik for e in estimators)
    logs = {v: n * reader.centre[v] for v in reader.logged}
    if tied:
        em = EM(total, estimators, tied)
        unsettled = [] if em.run() else [e.family.node for e in tied]
        n, whole, logs = total(partial(_census, {v: reader.centre[v] for v in logs}))
        records |= (joint := em.records(max(n - whole, 1)))
        method, loglik = method + " (EM)" * bool(n > whole), em.loglik
        notes += _gap_notes(source.n - n, n - whole, bool(joint))
        if unsettled and joint and em.on_ridge:
            unsettled = []
            notes.append(RIDGE)
    if unsettled:
        notes.append(f"The fit of {listing(unsettled)} did not converge. Try fewer parents.")
        warn(notes[-1])
    locals_ = {}
    for estimator in estimators:
        node = estimator.family.node
        values, records[node] = estimator.finish(records[node], reader.centre)
        if pdag and pdag.neighbors(node) and not estimator.family.levels:
            sd = len(estimator.family.inputs) + 1  # uncorrected, it suits either direction
            values[:, sd] = estimator.values[:, sd]
        locals_[node] = estimator.family.local(values)
        notes += estimator.notes()
    loglik -= sum(logs.values())  # the density of x is that of ln x, over x
    size = sum(e.parameters for e in estimators)
    fit = Fit(method, round(n), float(loglik), size, records, tuple(notes), pdag)
    zones = {v: zone_of(source, j) for v, j in reader.columns.items() if v in reader.numeric}
    dates = {v: zone for v, zone in zones.items() if zone is not None}
    # Whole numbers that seldom repeat have levels too, but new rows would hold other values.
    read = {v: source.variable(reader.columns[v]) for v in zones}
    scores = {v: x.scores for v, x in read.items() if x.levels and x.kind is not Kind.NUMERIC}
    return Network(locals_, dates=dates, scores=scores, fit=fit)


def _gap_notes(empty: float, lacking: float, allowed_for: bool) -> list[str]:
    notes = [f"Left out, for having no value: {counted(empty, 'row')}."] if empty else []
    if lacking:
        errors = ", and the standard errors allow for the gaps."
        if not allowed_for:
            errors = "; the standard errors, only the rows that hold a node's whole family."
        notes.append(
            f"{counted(lacking, 'row has', 'rows have')} gaps, taken as missing at random. "
            f"The estimates use these rows too{errors}"
        )
    return notes


def _gather(estimators: Sequence[Estimator], rows: Rows, weights: np.ndarray) -> list:
    return [e.gather(*complete(rows, weights, e.family.members)) for e in estimators]


def _census(logged: Mapping[Hashable, float], rows: Rows, weights: np.ndarray) -> tuple:
    """Count the rows that hold any value and those that hold all, and sum the logarithms."""
    held = ~np.array([gaps_in(column) for column in rows.values()])
    logs = {node: np.nansum(weights * (rows[node] + centre)) for node, centre in logged.items()}
    return weights @ held.any(axis=0), weights @ held.all(axis=0), logs


def _columns(source: Source, graph: DAG | PDAG) -> dict[Hashable, int]:
    if hidden := [node for node in graph.latent if node not in source.labels]:
        raise PdgmValueError(
            f"The graph has the unobserved {listing(hidden)}, and a fit needs a column for each "
            "node. Take it out, or use adjustment_sets() to see what can be estimated."
        )
    if not graph.nodes:
        raise PdgmValueError("The DAG has no nodes. Write it as in 'a -> b; b -> c'.")
    return dict(zip(graph.nodes, source.indices(list(graph.nodes))))


def _named(given: Any, nodes: Mapping[Hashable, int], option: str) -> list[Hashable]:
    if isinstance(given, bool) and given not in nodes:
        raise PdgmTypeError(f"{option}= takes the names of nodes, as in {option}={[*nodes][:1]}.")
    for label in (labels := as_labels(given, nodes)):
        if not isinstance(label, Hashable) or label not in nodes:
            raise unknown(f"node, for {option}=, called", label, nodes)
    return list(dict.fromkeys(labels))


def _numeric(
    source: Source, columns: Mapping[Hashable, int], named: list, all_numeric: bool, notes: list
) -> set[Hashable]:
    """Give the numeric nodes. Few-valued numbers are read as a search would read them."""
    source.describe(list(columns.values()))
    variables = {node: source.variable(j) for node, j in columns.items()}
    source.require([columns[node] for node in named], Kind.NUMERIC, "A node in log= or variance=")
    if all_numeric:
        for node, v in variables.items():
            if v.levels and (not v.numbers or (v.declared and v.kind is Kind.CATEGORICAL)):
                raise PdgmValueError(
                    f"fit_gbn needs numbers, and {node!r} holds the categories "
                    f"{listing(v.levels, 3)}. Use fit_bn, which takes any columns."
                )
        return set(columns)
    numeric = {node for node, v in variables.items() if v.kind is Kind.NUMERIC or not v.levels}
    scores = settle_ordinal(source, list(columns.values()))
    if ordinal := [v for v, j in columns.items() if j in scores and variables[v].numbers]:
        notes.append(
            f"Few-valued, and fitted as numbers: {listing(ordinal)}. "
            f"For categories, use df.gm(types={{{ordinal[0]!r}: 'categorical'}})."
        )
    return numeric.union(ordinal, named)


def _family(source: Source, dag: DAG, reader: Reader, node: Hashable) -> Family:
    def levels(v: Hashable) -> tuple:
        return () if v in reader.numeric else source.variable(reader.columns[v]).levels

    by = tuple(v for v in dag.parents(node) if v not in reader.numeric)
    inputs = tuple(v for v in dag.parents(node) if v in reader.numeric)
    own = source.variable(reader.columns[node])
    logged, ordered = node in reader.logged, own.kind is Kind.ORDINAL and not own.numbers
    family = Family(node, levels(node), by, tuple(map(levels, by)), inputs, logged, ordered=ordered)
    if family.is_table:
        check_cells([*family.shape, len(family.levels)], f"Node {node!r}")
    elif not family.levels and family.cases > MAX_REGRESSIONS:
        raise LimitError(
            f"Node {node!r} needs a regression for each of {family.cases:,} combinations of "
            f"{listing(by)}; the limit is {MAX_REGRESSIONS:,}. Remove parents, or merge levels."
        )
    return family


def _priors(prior: Any, families: Sequence[Family], pdag: PDAG | None) -> dict[Hashable, float]:
    """Give the count that each table adds to a cell."""
    tables = [family.node for family in families if family.is_table]
    if isinstance(prior, Mapping):
        for node in set(prior).difference(tables):
            raise unknown("node with a probability table, for prior=, called", node, tables)
    for count in prior.values() if isinstance(prior, Mapping) else [0 if prior is None else prior]:
        if not (isinstance(count, Real) and 0 <= float(count) < math.inf):
            raise PdgmValueError(
                f"prior={count!r} must be the count to add to each cell: 0 or more, such as 1."
            )
    if prior is not None and not isinstance(prior, Mapping):
        return dict.fromkeys(tables, prior)
    # Parents across an open edge share one imagined row, so that its direction changes no answer.
    default = {}
    for family in (family for family in families if family.is_table):
        open_ = pdag.neighbors(family.node) if pdag else ()
        shared = math.prod(size for v, size in zip(family.by, family.shape) if v in open_)
        default[family.node] = 1 / max(shared * len(family.levels), 1)
    return default | dict(prior or {})


def _prior_note(prior: Any) -> str:
    default = "one imagined row for each combination of parents, spread over the levels"
    if prior is None:
        return f"Tables add {default}; prior=0 gives plain shares."
    if isinstance(prior, Mapping):
        return f"Tables add these counts to each cell: {dict(prior)}; the others add {default}."
    return f"Tables add a count of {prior:g} to each cell." if prior else "Tables are plain shares."


def _varying(families: list[Family], summaries: Mapping, dag: DAG, notes: list) -> list[Family]:
    """Leave out numeric constants without edges, which is how a learned graph holds them."""

    def constant(family: Family) -> bool:
        cells = summaries[family.node]
        alone = not family.levels and len(family.members) == 1 and not dag.children(family.node)
        return alone and cells.n > 1 and cells.scatter.sum() <= 0

    if 0 < len(left := [f.node for f in families if constant(f)]) < len(families):
        notes.append(f"Left out, for having one value and no edge: {listing(left)}.")
        return [family for family in families if family.node not in left]
    return families


def _check_rows(family: Family, cells: Cells, n: float, varying: bool) -> None:
    need = int(not n or not family.by) if family.is_table else len(family.inputs) + 2
    need *= 5 if varying and family.inputs else 1
    if cells.n < need:
        held = f"{cells.n:,.0f} of {counted(n, 'row')} hold {listing(family.members)}"
        raise PdgmValueError(
            f"Fitting {family.node!r} needs at least {counted(need, 'complete row')}, and "
            f"{held if cells.n < n else f'the table has {n:,.0f}'}. Add rows, or remove parents."
        )


def _estimator(
    family: Family, cells: Cells, reader: Reader, prior: float, varying: bool
) -> Estimator:
    if family.is_table:
        return TableEstimator(family, cells, prior)
    if family.levels:
        return LogitEstimator(family, cells)
    if varying and len(family.members) == 1:
        raise PdgmValueError(
            f"variance= lets the sd of {family.node!r} depend on its parents, and it has none. "
            "Add an arrow into it, or leave it out of variance=."
        )
    kind = VarianceEstimator if varying and family.inputs else RegressionEstimator
    return kind(family, cells, reader.centre)
