"""The entry to the DAG learners: check the options, choose the method, and resample."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pdgm.errors import LimitError, PdgmValueError, check_option, check_share
from pdgm.graphs import PAG, PDAG
from pdgm.learning import bootstrap as resampling
from pdgm.learning.dag.account import account
from pdgm.learning.dag.checked import search
from pdgm.learning.dag.designed import by_design, lagged, with_design, with_past
from pdgm.learning.dag.firm import with_firm_arrows
from pdgm.learning.dag.found import Found, report
from pdgm.learning.dag.hidden import as_pag, with_hidden_causes
from pdgm.learning.dag.knowledge import Knowledge
from pdgm.learning.dag.pc import learn_by_tests
from pdgm.learning.designed import innovations
from pdgm.learning.parts import narrowed
from pdgm.sources.selection import Selection, select
from pdgm.sources.source import Source

MAX_COLUMNS = 10_000


def learn_dag(
    source: Source,
    columns: Any,
    *,
    method: str,
    tiers: Any,
    require: Any,
    forbid: Any,
    max_parents: int | None,
    penalty: float | None,
    restarts: int | None,
    alpha: float,
    bootstrap: int,
    rng: Any,
    lags: int = 0,
    hidden: bool = False,
) -> PDAG | PAG:
    """Learn the class of the DAG behind a table; `DataFrame.gm.learn_dag` describes the options."""
    _check_options(method, penalty, restarts, alpha, bootstrap)
    check_option("hidden", hidden, [False, True])
    if hidden and method == "pc":
        raise PdgmValueError("hidden=True starts from a search by score. Drop method='pc'.")
    conclude = with_hidden_causes if hidden else account
    if columns is None and len(source.labels) > MAX_COLUMNS:
        raise LimitError(f"A DAG is learned on at most {MAX_COLUMNS:,} columns. Choose some.")
    if method == "pc":
        if lags:
            raise PdgmValueError("lags= needs a search by score. Drop method='pc'.")
        source = source.following((), "method='pc'")
    source = source.in_time() if lags else source
    selection, past = select(source, columns), list[int]()
    if not selection.columns:
        raise PdgmValueError(" ".join(["No column can be used.", *selection.notes, "See audit()."]))
    if lags:
        source, selection, past = lagged(source, selection, lags)
    knowledge = Knowledge(source, selection.columns, tiers, require, forbid, max_parents)
    knowledge = with_past(knowledge, past) if lags else knowledge
    knowledge.check_reach(selection.constant)
    if bootstrap:
        source.rows((), "The bootstrap")  # a refusal should come before the search
    generator = np.random.default_rng(rng)

    if method == "pc":
        found = learn_by_tests(source, selection, knowledge, alpha)
    else:
        first = partial(search, method=method, penalty=penalty, restarts=restarts, rng=generator)
        searched, known = by_design(source, selection, knowledge, first)
        method, found = searched.plan.method, with_design(conclude(searched, known), source, past)
        if penalty is None and not hidden:
            found = with_firm_arrows(found, searched, known)

    def again(resample: Source) -> Found:
        own = narrowed(resample, selection)
        if method == "pc":
            return replace(learn_by_tests(resample, own, knowledge, alpha), pvalues=None)
        anew = partial(search, method=method, penalty=penalty, restarts=restarts)
        return conclude(*by_design(resample, own, knowledge, anew), explain=False)

    resamples = []
    if bootstrap:
        rows = innovations(source, selection)[0]
        resamples = resampling.bootstrap(rows, again, bootstrap, generator, selection.columns)
    joined = {
        one.columns[v]
        for one in [found, *resamples]
        for arc in one.directed + one.undirected
        for v in arc
    }
    selection = selection._replace(
        columns=tuple(j for j in selection.columns if j not in past or j in joined)
    )
    graph = report(knowledge, selection, method, found, resamples)
    return as_pag(graph) if hidden else graph


def best_parents(
    source: Source,
    selection: Selection,
    penalty: float | None = None,
    restarts: int | None = None,
    rng: Any = 0,
    retest: bool = False,
) -> dict[int, tuple[int, ...]]:
    """Give each selected column's parents in the best DAG that the default score finds."""
    best = search(source, selection, Knowledge(source), "auto", penalty, restarts, rng, retest)
    sample, parents = best.score.sample, best.parents
    found = {j: tuple(sample.columns[v] for v in own) for j, own in zip(sample.columns, parents)}
    return {j: found.get(j, ()) for j in selection.columns}


def _check_options(method: str, penalty: Any, restarts: Any, alpha: float, bootstrap: Any) -> None:
    check_option("method", method, ["auto", "order", "exact", "pc"])
    check_share("alpha", alpha)
    resampling.check_count("bootstrap", bootstrap)
    if restarts is not None:
        resampling.check_count("restarts", restarts)
    if penalty is not None and not (isinstance(penalty, Real) and 0 < float(penalty) < math.inf):
        raise PdgmValueError(f"penalty={penalty!r} must be a positive number; 1 is plain BIC.")
    idle = {
        "penalty": penalty is not None and method == "pc",
        "restarts": restarts is not None and method in ("pc", "exact"),
        "alpha": alpha != 0.01 and method != "pc",
    }
    for option in filter(idle.get, idle):
        wanted = "pc" if option == "alpha" else "order"
        raise PdgmValueError(
            f"{option}= has no effect on method={method!r}. Drop it, or pass method={wanted!r}."
        )
