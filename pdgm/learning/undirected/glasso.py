"""The graph of the graphical lasso, from a table's correlations."""

import numpy as np

from pdgm.errors import LimitError, PdgmValueError
from pdgm.graphs import Evidence, Graph
from pdgm.learning.signs import sign_notes
from pdgm.learning.undirected import lasso
from pdgm.reading.schema import Kind
from pdgm.sources import correlations
from pdgm.sources.selection import Selection
from pdgm.sources.source import Source

MAX_COLUMNS = 10_000
EMPTY = "EBIC finds no edge worth its price. On few rows, a lower gamma= or a penalty= shows more."
FULL = "EBIC chose the least penalty on its path, so weak edges may be false."
CORRELATIONS = {
    "pearson": (correlations.pearson, "Pearson correlations"),
    "spearman": (correlations.spearman, "Spearman correlations"),
    "polychoric": (correlations.polychoric, "polychoric and polyserial correlations"),
}


def glasso_graph(
    source: Source, selection: Selection, *, penalty: float | None, correlation: str, gamma: float
) -> Graph:
    """Solve the lasso at `penalty`, or at the one of least EBIC."""
    columns = [j for j in selection.columns if j not in selection.constant]
    _check(source, selection, columns)
    estimate, name = CORRELATIONS[correlation]
    labels, details = [source.labels[j] for j in columns], {"penalty": penalty or 0.0}
    effects, explained, notes = {}, {}, list(selection.notes)
    if len(columns) > 1:
        found = estimate(source, columns)
        notes += [*found.notes, *sign_notes(source, columns)]
        # A correlation from fewer rows is noisier. Rescaling its columns raises its penalty by as
        # much as its standard error, and leaves the partial correlations in the same units.
        cost = found.n / np.maximum(found.present, 1)
        s = found.matrix
        if (cost > 1).any():
            s = s / np.sqrt(np.outer(cost, cost))
            notes.append("Rows with gaps are used; columns with more gaps are penalised more.")
        if penalty is None:
            details["penalty"], details["ebic"] = lasso.choose(s, found.n, gamma, cost)
            steps = lasso.penalties(s)
            if details["penalty"] == steps[0]:
                notes.append(EMPTY)
            elif details["penalty"] == steps[-1]:
                notes.append(FULL)
        precision = lasso.Lasso(s).solve(details["penalty"])
        x, y = np.nonzero(precision)
        x, y, root = x[x < y], y[x < y], np.sqrt(precision.diagonal())
        partials = (-precision[x, y] / (root[x] * root[y])).tolist()
        effects = {(labels[a], labels[b]): r for a, b, r in zip(x.tolist(), y.tolist(), partials)}
        explained = dict(zip(labels, _explained(s, precision).tolist()))
    how = f", chosen by EBIC with gamma {gamma:g}" if penalty is None else ""
    description = f"Graphical lasso on {name}, at penalty {details['penalty']:.5g}{how}"
    evidence = Evidence(
        "glasso",
        description,
        source.n,
        notes,
        effects=effects,
        explained=explained,
        details=details,
    )
    return Graph(list(effects), [source.labels[j] for j in selection.columns], evidence=evidence)


def _check(source: Source, selection: Selection, columns: list[int]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise LimitError(
            f"The graphical lasso takes up to {MAX_COLUMNS:,} columns, not {len(columns):,}. "
            "Pick some with columns=."
        )
    for j in selection.categorical:
        variable = source.variable(j)
        if variable.kind is Kind.CATEGORICAL and len(variable.levels) > 2:
            raise PdgmValueError(
                f"The graphical lasso needs numbers or ordered levels, and {variable.label!r} has "
                f"{len(variable.levels)} categories without an order. Use method='bic', leave it "
                f"out, or give the order: types={{{variable.label!r}: [...]}}."
            )


def _explained(s: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Give the R² of each node's lasso regression, whose residual is (K x)_j / K_jj."""
    from scipy.sparse import csr_array

    sparse = csr_array(precision)
    residual = sparse.multiply(sparse @ s).sum(axis=1) / precision.diagonal() ** 2
    return np.clip(1 - residual / s.diagonal(), 0, 1)
