"""`independence_graph`: the choice of a method, and the bootstrap around any of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pdgm.errors import LimitError, PdgmValueError, check_option, check_share
from pdgm.graphs import Evidence, Graph
from pdgm.graphs.evidence import triangle
from pdgm.learning import bootstrap as resampling
from pdgm.learning.designed import at_level, designed_graph, innovations
from pdgm.learning.parts import narrowed
from pdgm.learning.retest import FALSE_DISCOVERIES
from pdgm.learning.undirected.glasso import CORRELATIONS, glasso_graph
from pdgm.learning.undirected.searched import searched_graph
from pdgm.learning.undirected.tested import tested_graph
from pdgm.sources.selection import Selection, select
from pdgm.sources.source import Source
from pdgm.sources.views import plain

METHODS = ("auto", "tests", "bic", "blankets", "glasso")
WIDE = 1000  # columns, from which a search over whole graphs may take minutes
WIDE_AND_SHORT = 300  # the same, on fewer rows than columns
TRACE = 1e-12  # stands for an effect that is 0 or unknown, as 0 stands for no edge
MAX_REPLICATES = 200_000_000  # resamples times pairs

Learner = Callable[[Source, Selection], Graph]


def independence_graph(
    source: Source,
    columns: Any = None,
    *,
    bootstrap: int = 0,
    rng: Any = 0,
    level: str | None = None,
    **options: Any,
) -> Graph:
    """Learn the graph; `options` are those of `choose`."""
    resampling.check_count("bootstrap", bootstrap)
    lasso = (
        options.get("method") == "glasso"
        or options.get("correlation", "pearson") != "pearson"
        or options.get("gamma", 0.5) != 0.5
    )
    if lasso and not level:
        source = source.following((), "The graphical lasso")
    source, selection = at_level(source, select(source, columns), level)
    learn = choose(source, selection, **options)
    if lasso:
        learn = partial(_plainly, learn)
    else:
        rule = options.get("alpha") or FALSE_DISCOVERIES, options.get("correction", "fdr_bh")
        learn = partial(designed_graph, learn, *rule)
    if bootstrap:
        _check_bootstrap(source, selection, bootstrap)
    graph = learn(source, selection)
    if not bootstrap:
        return graph
    source = innovations(source, selection)[0]
    draws = resampling.bootstrap(
        source, partial(_replicate, learn, selection), bootstrap, rng, selection.columns
    )
    replicates = np.array(draws)
    shares = np.count_nonzero(replicates, axis=0)[_places(graph)] / bootstrap
    return _amended(
        graph,
        description=f"{_evidence(graph).description}; {bootstrap:,} bootstrap samples",
        stability=dict(zip(graph.edges, shares.tolist())),
        replicates=replicates,
    )


def _plainly(learn: Learner, source: Source, selection: Selection) -> Graph:
    if source.layout.is_survey:
        raise PdgmValueError(
            "The graphical lasso cannot allow for weights= or strata=. Leave it out."
        )
    return learn(plain(source), selection)


def choose(
    source: Source,
    selection: Selection,
    *,
    method: str = "auto",
    alpha: float | None = None,
    correction: str | None = "fdr_bh",
    penalty: float | None = None,
    correlation: str = "pearson",
    gamma: float = 0.5,
) -> Learner:
    """Check the options, and give the learner that they and the table call for."""
    check_option("method", method, METHODS)
    check_option("correlation", correlation, CORRELATIONS)
    _check_number("gamma", gamma, zero=True)
    if alpha is not None:
        check_share("alpha", alpha)
    if penalty is not None:
        _check_number("penalty", penalty, zero=False)
    asked = [  # each option that was set, with the methods that have it
        (option, methods)
        for option, methods, given in [
            ("alpha", ["tests"], alpha is not None),
            ("correction", ["tests"], correction != "fdr_bh"),
            ("correlation", ["glasso"], correlation != "pearson"),
            ("gamma", ["glasso"], gamma != 0.5),
            ("penalty", ["glasso", "bic"], penalty is not None),
        ]
        if given
    ]
    if method == "auto":
        size = len(selection.categorical) + len(selection.numeric)
        wide = size > (WIDE if source.n >= size else WIDE_AND_SHORT)
        method = asked[0][1][0] if asked else "blankets" if wide else "bic"
    for option, methods in asked:
        if method not in methods:
            raise PdgmValueError(
                f"{option}= is an option of method={methods[0]!r}, and the other arguments ask for "
                f"method={method!r}. Leave one of them out."
            )
    if method == "glasso":
        return partial(glasso_graph, penalty=penalty, correlation=correlation, gamma=gamma)
    if method == "bic":
        return partial(searched_graph, penalty=penalty)
    stepwise = method == "blankets"
    return partial(tested_graph, alpha=alpha or 0.05, correction=correction, stepwise=stepwise)


def _check_number(name: str, value: Any, zero: bool) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf and (zero or value)):
        least = "0 or more" if zero else "above 0"
        raise PdgmValueError(f"{name}={value!r} must be a number, {least}.")


def _check_bootstrap(source: Source, selection: Selection, count: int) -> None:
    source.rows((), "The bootstrap")
    if (size := count * math.comb(len(selection.columns), 2)) > MAX_REPLICATES:
        raise LimitError(
            f"bootstrap={count} would keep {size:,} effects, and the limit is "
            f"{MAX_REPLICATES:,}. Use fewer samples or fewer columns."
        )


def _replicate(learn: Learner, selection: Selection, resample: Source) -> np.ndarray:
    """Give each pair's effect in one resample, and 0 where it has no edge."""
    graph = learn(resample, narrowed(resample, selection))
    effects = np.zeros(math.comb(len(graph.nodes), 2), np.float32)
    found = np.array([_evidence(graph).effect(*edge) for edge in graph.edges])
    effects[_places(graph)] = np.where(abs(found) > TRACE, found, TRACE)
    return effects


def _places(graph: Graph) -> np.ndarray:
    """Give each edge's place among the pairs of nodes."""
    index = {node: k for k, node in enumerate(graph.nodes)}
    x, y = (np.array([index[edge[end]] for edge in graph.edges], int) for end in (0, 1))
    return triangle(x, y, len(index))


def _evidence(graph: Graph) -> Evidence:
    assert graph.evidence is not None
    return graph.evidence


def _amended(graph: Graph, **changes: Any) -> Graph:
    return Graph(graph.edges, graph.nodes, evidence=replace(_evidence(graph), **changes))
