"""Networks as labelled adjacency matrices, in which an arrow leads from a row to a column."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from pdgm.errors import PdgmValueError, listing
from pdgm.graphs import DAG
from pdgm.graphs.matrices import square
from pdgm.networks.local import Gaussian


def slopes(dag: DAG, locals: Mapping[Hashable, Any]) -> pd.DataFrame:
    """Write each arrow of a linear Gaussian network as its coefficient."""
    if others := [v for v, local in locals.items() if type(local) is not Gaussian]:
        raise PdgmValueError(
            f"Only a Gaussian node has one slope for each parent, and so not {listing(others)}. "
            "Leave out weighted=True."
        )
    matrix = dag.adjacency().astype(float)
    place = {v: k for k, v in enumerate(dag.nodes)}
    for v, local in locals.items():
        for parent, slope in local.coefficients.items():
            matrix.iloc[place[parent], place[v]] = slope
    return matrix


def gaussians(matrix: Any) -> dict[Hashable, Gaussian]:
    """Read a matrix of slopes as Gaussian nodes with an intercept of 0 and an sd of 1."""
    labels, values = square(matrix)
    return {
        v: Gaussian(0, {u: slope for u, slope in zip(labels, column) if slope}, sd=1)
        for v, column in zip(labels, values.T.tolist())
    }
