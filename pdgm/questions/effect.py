"""`df.gm.effect`: read the question, and estimate it for each set of covariates."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdgm.display.estimate import Estimate
from pdgm.errors import PdgmValueError
from pdgm.graphs.adjustment import possible_adjustments
from pdgm.graphs.base import BaseGraph
from pdgm.questions import timing
from pdgm.questions.adjusted import Adjusted, Question
from pdgm.questions.averages import Answers
from pdgm.questions.effect_result import Effect
from pdgm.questions.roles import Outcome, check_levels, one_group, pair, plain, spell
from pdgm.questions.table import Table
from pdgm.sources.source import Source


def effect(
    source: Source, cause: Hashable, on: Any, adjust: Any, between: Any, by: Hashable, through: Any
) -> Effect:
    question = _read(source, cause, on, between, by, through)
    if isinstance(adjust, str) and adjust.strip() not in source.labels and "->" in adjust:
        from pdgm.graphs import DAG

        adjust = DAG(adjust)
    graph = getattr(adjust, "dag", adjust)  # a network stands for its graph
    if isinstance(graph, BaseGraph):
        return _from_graph(source, question, graph)
    if adjust is None:
        raise PdgmValueError(
            "adjust= needs the columns that may cause both, or a graph. For a randomised trial, "
            "pass adjust=[]."
        )
    return _estimate(source, question, source.indices(adjust))


def _read(
    source: Source, cause: Hashable, on: Any, between: Any, by: Any, through: Any
) -> Question:
    j, outcome = source.index(cause), Outcome.of(source, on)
    v, segment = source.variable(j), None if by is None else source.index(by)
    if len(v.levels) == 1:
        raise one_group(v.label)
    ends = None if between is None else pair(source, j, between)
    arms: tuple[float, ...] = ()
    if v.levels and ends and set(ends) <= set(v.scores):
        arms = ends
    elif len(v.levels) == 2 or (v.levels and not (v.numbers and not v.declared)):
        check_levels(v, "Name two of them with between=.")
        arms = tuple(v.scores)
    return Question(j, outcome, arms, ends, segment, source.indices(through))


def _check_roles(source: Source, question: Question, covariates: Sequence[int]) -> None:
    roles = {"the cause": [question.cause], "the outcome": question.outcome.columns}
    roles |= {"in through=": question.through, "in adjust=": covariates}
    if question.by is not None and question.by not in covariates:
        roles["by="] = [question.by]
    for (first, a), (second, b) in itertools.combinations(roles.items(), 2):
        if both := set(a) & set(b):
            raise PdgmValueError(
                f"{source.listing(sorted(both))} is both {first} and {second}. Name it once."
            )


def _from_graph(source: Source, question: Question, graph: Any) -> Effect:
    """Give one answer, or the range of those that the graph's open edges allow."""
    if len(question.outcome.columns) > 1:
        raise PdgmValueError("With a graph, the outcome must be about one column. List adjust=.")
    cause, on = source.labels[question.cause], question.outcome.label
    cases = possible_adjustments(graph, cause, on)
    sets = list(dict.fromkeys(case.columns for case in cases if not case.reverse))
    if not sets:
        raise PdgmValueError(
            f"In this graph {on!r} is a cause of {cause!r}, so there is no effect to estimate. If "
            "that is wrong, learn it with tiers=, or list the columns in adjust=."
        )
    found = [_estimate(source, question, source.indices(list(columns))) for columns in sets]
    reverse = any(case.reverse for case in cases)
    if len(found) == 1 and not reverse:
        return found[0]
    if math.isnan(found[0].value):
        raise PdgmValueError(
            "The graph leaves open what to adjust for, and a range needs a single effect. Name two "
            "levels with between=, and one level of the outcome."
        )
    rows = [(one.value, one.se, *one.interval(), one.pvalue) for one in found]
    always = [label for label in sets[0] if all(label in columns for columns in sets)]
    names = [", ".join(str(c) for c in columns if c not in always) or "nothing" for columns in sets]
    rows += [(0.0, 0.0, 0.0, 0.0, math.nan)] * reverse
    names += [f"(if {on} causes {cause})"] * reverse
    columns = ["effect", "se", "low", "high", "pvalue"]
    table = pd.DataFrame(
        rows, pd.Index(names, name="also adjusted for" if always else "adjusted for"), columns
    ).sort_values("effect")
    edges = dict.fromkeys(" - ".join(sorted(map(str, e))) for case in cases for e in case.arrows)
    note = (
        f"The graph leaves the direction of {', '.join(edges) or 'some edges'} open. Learn it with "
        "tiers=, or list the columns in adjust=."
    )
    return Effect(
        math.nan,
        math.nan,
        what=found[0].what,
        method="The range over the sets that the graph allows",
        n=found[0].n,
        bounds=(float(table.effect.min()), float(table.effect.max())),
        notes=(note, *min(found, key=lambda one: one.overlap).notes),
        adjusted=tuple(always),
        raw=found[0].raw,
        cases=tuple(found),
        _table=table,
        _words=found[0]._words,
    )


def _estimate(source: Source, question: Question, covariates: Sequence[int]) -> Effect:
    _check_roles(source, question, covariates)
    source.given |= set(covariates)  # a column that is adjusted for may still be the clusters
    cause, outcome, arms, between, by, through = question
    needed = [cause, *outcome.columns, *through, *([] if by is None else [by])]
    given = list(dict.fromkeys([*covariates, *([] if by is None else [by])]))
    table = Table(timing.adjusted(source, outcome.columns, given, cause), needed, given)
    outcome.check(table)
    fit = Adjusted(table, question, given)
    answers, places, v = fit.answers, fit.places, table.variables[cause]
    ends = arms if len(arms) == 2 else between
    change = "per day" if v.time else "per unit"
    if ends or arms:
        low, high = (spell(v, x, np.ptp(ends or arms) / 10) for x in ends or arms[:2])
        change = f"from {low} to {high}" if ends else f"against {low}"
    what = f"Effect of {v.label} on {outcome.name}, {change}"
    single = places.shape[1] == places.shape[3] == 1
    adjusted = tuple(source.labels[j] for j in given)
    notes = [*fit.notes, *outcome.notes]
    if not single:
        ways = ["two levels with between="] * (places.shape[1] > 1)
        ways += [f"on={{{outcome.label!r}: {level!r}}}" for level in outcome.levels[-1:]]
        notes.append(f"The table holds each effect. For a single one, name {' and '.join(ways)}.")
    if by is not None and not fit.varies.all():
        notes.append(
            f"A segment in which {v.label!r} varies in too few rows has no effect of its own."
        )

    def one(found: Answers, k: int, name: str) -> Estimate:
        value, se = (float(found.value[k]), float(found.se[k])) if single else (math.nan, math.nan)
        limits = (-1, 1) if outcome.share and ends else (-math.inf, math.inf)
        return Estimate(
            value, se, what=name, dof=float(found.dof[k]), limits=limits, n=round(fit.n)
        )

    method = "Doubly robust" if fit.covariates else "A plain comparison"
    total = one(answers, 0, what)
    return Effect(
        total.value,
        total.se,
        what=what,
        method=method,
        n=total.n,
        dof=total.dof,
        limits=total.limits,
        bounds=(total.value, total.value) if single else None,
        notes=(*notes, *table.notes()),
        pvalue=math.exp(answers[places[0, :, 0]].log_pvalue()),
        raw=replace(one(fit.raw, 0, "Raw difference"), method="A plain comparison"),
        adjusted=adjusted,
        robustness=_robustness(total.value, answers.reach[0]),
        overlap=fit.share,
        heterogeneity=_heterogeneity(fit) if by is not None else math.nan,
        direct=replace(one(answers, places[1].flat[0], "Direct effect"), method=method)
        if through
        else None,
        mediated=replace(one(answers, places[2].flat[0], "Mediated effect"), method=method)
        if through
        else None,
        _table=_table(fit),
        _balance=fit.balance(),
        _curve=_curve(fit),
        _words=Effect.Words(
            v.label,
            outcome.name,
            outcome.share,
            bool(arms),
            None if by is None else source.labels[by],
            tuple(source.labels[j] for j in through),
            bool(fit.covariates),
            "" if arms else spell(v, fit.origin),
        ),
    )


def _robustness(value: float, reach: float) -> float:
    """Give Cinelli and Hazlett's robustness value, (√(f⁴ + 4f²) - f²) / 2."""
    f = abs(value) / max(reach, 1e-150)
    return 2 * f / (math.hypot(f, 2) + f)


def _heterogeneity(fit: Adjusted) -> float:
    """Test that the total effect is the same in all segments."""
    places = fit.places[0][:, 1:][:, fit.varies]
    if places.shape[1] < 2:
        return math.nan
    rows = np.eye(len(fit.answers.value))
    apart = (rows[places[:, 1:]] - rows[places[:, :1]]).reshape(-1, len(rows))
    return math.exp(fit.answers.combined(apart).log_pvalue())


def _table(fit: Adjusted) -> pd.DataFrame:
    """Lay out the effects, with a level of the index for each thing in which they differ."""
    question, v, places = fit.question, fit.variable, fit.places
    by = None if question.by is None else fit.table.variables[question.by].label
    axes = [
        ("part", ["total", "direct", "mediated"][: len(places)]),
        (v.label, [plain(v, score) for score in question.arms[1:]] or [None]),
        (by, ["all", *fit.names]),
        (question.outcome.label, list(question.outcome.levels) or [None]),
    ]
    table = pd.DataFrame(fit.answers.columns("effect"))
    part, _, segment, _ = np.indices(places.shape).reshape(4, -1)
    table["raw"] = np.where(part == 0, np.resize(fit.raw.value, len(table)), np.nan)
    kept = np.ones(len(table), bool)
    if by is not None:
        table.loc[~np.append(True, fit.varies)[segment]] = np.nan
        table["n"] = np.append(fit.n, fit.rows).round().astype(int)[segment]
        kept = (segment > 0) & (table.n > 0).to_numpy()
    shown = [(name, labels) for name, labels in axes if len(labels) > 1] or axes[:1]
    keys = list(itertools.product(*(labels for _, labels in shown)))
    if len(shown) > 1:
        table.index = pd.MultiIndex.from_tuples(keys, names=[name for name, _ in shown])
    else:
        table.index = pd.Index(
            [key for (key,) in keys], object, name=shown[0][0], tupleize_cols=False
        )
    return table[kept]


def _curve(fit: Adjusted) -> pd.DataFrame | None:
    if not len(fit.curve.value):
        return None
    index = pd.Index(fit.grid, name=fit.variable.label)
    return pd.DataFrame(fit.curve.columns("effect"), index).drop(columns="pvalue")
