"""Fit a network on a DAG: choose each node's kind of distribution, then estimate them all."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pdgm.display.text import counted
from pdgm.errors import PdgmTypeError, PdgmValueError, check_option, listing, unknown
from pdgm.graphs import DAG, PDAG, as_directed
from pdgm.labels import as_labels
from pdgm.networks import linear
from pdgm.networks.fitting import forms, textbook
from pdgm.networks.fitting.designed import rows_to_fit, with_errors
from pdgm.networks.fitting.forms import Wishes
from pdgm.networks.fitting.general import General
from pdgm.networks.fitting.pilot import Pilot
from pdgm.networks.fitting.reader import Reader, Rows
from pdgm.networks.fitting.textbook import Estimates
from pdgm.networks.inference import sampling
from pdgm.networks.local import check_cells
from pdgm.networks.model import Model
from pdgm.networks.network import Network
from pdgm.networks.parameters import Family
from pdgm.networks.record import Fit
from pdgm.reading.schema import Kind
from pdgm.sources.scales import settle_ordinal
from pdgm.sources.source import Source

EXACT_EM = 2_000  # rows with gaps, up to which a mixed network of textbook nodes gets exact EM
SEARCHED = {
    "learned": "The graph was learned from data: p-values and intervals do not allow for the "
    "search.",
    "predictive": "The arrows were chosen to predict well. They are not causes.",
}


def fit_gbn(source: Source, dag: Any, *, log: Any = (), variance: Any = ()) -> Network:
    """Fit a network whose nodes are all numeric."""
    return _fit(source, dag, "gaussian", None, log, variance)


def fit_bn(
    source: Source,
    dag: Any,
    *,
    form: str = "auto",
    prior: Any = None,
    log: Any = (),
    variance: Any = (),
    predictive: bool = False,
    notes: Sequence[str] = (),
) -> Network:
    """Fit a network of categorical and numeric nodes. A `predictive` DAG was chosen to predict."""
    check_option("form", form, ["auto", "textbook"])
    return _fit(source.with_listed_levels(), dag, form, prior, log, variance, predictive, notes)


def _fit(
    source: Source,
    spec: Any,
    form: str,
    prior: Any,
    log: Any,
    variance: Any,
    predictive: bool = False,
    remarks: Sequence[str] = (),
) -> Network:
    graph = as_directed(spec, source.labels)
    columns = _columns(source, graph)
    whole, source = source, rows_to_fit(source, columns)
    log, variance = _named(log, columns, "log"), _named(variance, columns, "variance")
    if (log or variance) and not source.has_rows:
        source.rows((), "log=" if log else "variance=")
    arrows = "predictive" if predictive else "learned" if graph.evidence else "given"
    notes = [SEARCHED[arrows], *remarks] if arrows in SEARCHED else []
    numeric = numeric_nodes(source, columns, log + variance, form == "gaussian", notes)
    dag = graph
    if isinstance(dag, PDAG):  # categorical parents first: a table or regression is the exact model
        dag = dag.to_dag([v for v in columns if v not in numeric] if numeric else ())
    reader = Reader(columns, numeric, log)
    families = [_family(source, dag, reader, node) for node in columns]
    pdag = graph if isinstance(graph, PDAG) and graph.open_edges else None
    plain = columns if form != "auto" or not isinstance(prior, Mapping | None) else prior or ()
    wishes = Wishes(
        _priors(prior, families, pdag), plain, log, variance, predictive, whole.layout.is_survey
    )
    if form == "auto" and source.has_rows and numeric:
        found, method = _by_form(source, reader, families, wishes, pdag)
    else:
        found, method = textbook.estimate(source, reader, families, wishes, pdag), ""
    found, shrunk = _with_shrunk_tables(found, families, wishes)
    notes += source.notes(list(columns.values()))  # after the passes, which gather what they need
    notes += _table_notes(families, prior, shrunk)
    notes += _gap_notes(source.n - found.n, found.n - found.whole, found.allowed_for)
    nodes = {node: found.nodes[node] for node in columns if node in found.nodes}
    notes += [*found.notes, *(note for node in nodes.values() for note in node.notes)]
    method = method or "maximum likelihood" + " (EM)" * bool(found.n > found.whole)
    size = round(sum(node.parameters for node in nodes.values()))
    records = {v: node.record for v, node in nodes.items()}
    notes = list(dict.fromkeys(notes))
    read = {v: source.variable(columns[v]) for v in nodes}
    numbers = {v: x for v, x in read.items() if v in numeric}
    dates = {v: x.zone for v, x in numbers.items() if x.zone is not None}
    # Whole numbers that seldom repeat have levels too, but new rows would hold other values.
    scores = {v: x.scores for v, x in numbers.items() if x.levels and x.kind is not Kind.NUMERIC}
    locals_ = {v: node.local for v, node in nodes.items()}
    covariance = _covariance(source, reader, locals_) if arrows == "learned" else None
    shrinkable = tuple(f.node for f in families if f.is_table and f.node not in plain)
    head = method, round(found.n), found.loglik, size, records, tuple(notes)
    fit = Fit(*head, pdag, arrows, covariance, shrinkable)
    network = Network(locals_, dates=dates, scores=scores, fit=fit, variables=read)
    return with_errors(network, whole, Reader(columns, numeric, log))


def _covariance(source: Source, reader: Reader, locals_: Mapping) -> linear.Covariance | None:
    """Take the covariance of all nodes, against which effects along learned arrows are checked."""
    model = Model(locals_, {}, {}, {})
    sizes, columns = [model.sizes[v] for v in model.listed], [reader.columns[v] for v in locals_]
    if len(linear.owners(sizes)) > linear.MAX_FEATURES:
        return None
    if not source.has_rows:
        moments = source.moments(columns)
        return linear.Covariance(moments.cov, np.full(len(sizes), moments.n))
    drawn = sampling.forward(model, 16, np.random.default_rng(0))
    centre = {label: x.mean() for label, x in zip(model.labels, drawn)}  # to keep the digits
    sums = replace(reader, centre=centre).sum(source, partial(_linear_sums, list(locals_), sizes))
    return linear.covariance(sums, sizes)


def _linear_sums(nodes: list, sizes: list[int], rows: Rows, counts: np.ndarray) -> np.ndarray:
    return linear.sums([rows[node] for node in nodes], sizes, counts)


def _by_form(
    source: Source, reader: Reader, families: list[Family], wishes: Wishes, pdag: PDAG | None
) -> tuple[Estimates, str]:
    """Fit each node in the form that its rows call for, and name the method if it is not ML."""
    general = General(Pilot(source, reader, wishes.predictive, wishes.weighted), families, wishes)
    if general.is_hopeless:
        return textbook.estimate(source, reader, families, wishes, pdag), ""
    general.choose()
    exact = general.lacking.mean() * source.n <= EXACT_EM or not any(f.levels for f in families)
    exact = exact and not (wishes.predictive and general.has_gaps)
    if not exact or len(general.textbook) < len(families):
        general.fill()
    if exact and len(general.textbook) == len(families):
        return textbook.estimate(source, reader, families, wishes, pdag), ""
    varying = [f for f in families if f.node not in general.constant]
    plain = set(general.textbook).difference(general.filled)
    whole, rest = (
        [f for f in varying if f.node in plain],
        [f.node for f in varying if f.node not in plain],
    )
    nodes, n, complete = general.finish(partial(reader.sum, source), rest)
    loglik, notes = sum(node.loglik for node in nodes.values()), []
    if general.constant:
        notes.append(f"Left out, for having one value and no edge: {listing(general.constant)}.")
    if whole:
        found = textbook.estimate(source, reader, whole, wishes, pdag, alone=False)
        nodes, notes = nodes | found.nodes, notes + found.notes
        loglik += sum(node.loglik for node in found.nodes.values())
    if general.has_gaps:
        loglik = general.loglik(Model({v: x.local for v, x in nodes.items()}, {}, {}, {}), n)
    for column in general.columns:  # the density of x is that of ln x, over x
        if column.label in wishes.log:
            loglik -= n * column.weights @ column.seen / column.mass.sum()
    method = "penalised likelihood" + " (stochastic EM)" * bool(general.filled)
    return Estimates(nodes, n, complete, float(loglik), False, notes), method


def _with_shrunk_tables(
    found: Estimates, families: Sequence[Family], wishes: Wishes
) -> tuple[Estimates, list[Hashable]]:
    nodes, loglik, shrunk = dict(found.nodes), found.loglik, []
    for family in (family for family in families if family.is_table):
        old = nodes[family.node]
        record, share = old.record, 1.0
        if found.whole < found.n:  # the table's errors tell what the gaps cost
            values = old.local.probabilities.reshape(record.counts.shape)  # type: ignore[union-attr]
            rows = record.counts.sum(axis=1, keepdims=True)
            ideal = (rows * values * (1 - values) / np.maximum(rows + 1, 1)).sum()
            share = min(ideal / max((rows * record.se(values) ** 2).sum(), 1e-9), 1) or 1.0
        if new := forms.table(family, record.counts, wishes, share):
            nodes[family.node], loglik = new, loglik + new.loglik - old.loglik
            shrunk.append(family.node)
    return found._replace(nodes=nodes, loglik=loglik), shrunk


def _table_notes(families: Sequence[Family], prior: Any, shrunk: list[Hashable]) -> list[str]:
    notes = [_prior_note(prior)] * (sum(family.is_table for family in families) > len(shrunk))
    if shrunk:
        notes.append(
            f"Where rows are few, the tables of {listing(shrunk)} lean on a logit in which the "
            "parents add up; prior=0 gives plain shares."
        )
    return notes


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


def numeric_nodes(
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
