"""The `.gm` accessor: signatures and documentation. Each method hands its work to a package."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdgm.accessor.fits import FitMethods
from pdgm.accessor.graphs import GraphMethods
from pdgm.accessor.questions import QuestionMethods
from pdgm.accessor.tables import TableMethods
from pdgm.accessor.tests import TestMethods
from pdgm.sources import layout
from pdgm.sources.covariance import CovarianceSource
from pdgm.sources.frame import FrameSource

if TYPE_CHECKING:
    from pdgm.reading.columns import Declared

snapshot: Any = singledispatch(FrameSource.snapshot)  # pdgm.dask adds its kind of frame


@pd.api.extensions.register_dataframe_accessor("gm")
class Accessor(TableMethods, TestMethods, QuestionMethods, GraphMethods, FitMethods):
    """Tests, graphs and fitted networks for one table.

    `df.gm` reads the table afresh on every call. `df.gm(freq=..., types=...)` says how to read it.

    >>> import pdgm
    >>> pdgm.datasets.breast_cancer().gm.independence_graph().edges
    (('centre', 'grade'),)
    """

    def __call__(
        self,
        freq: Hashable = None,
        types: Mapping[Hashable, Declared] | None = None,
        *,
        cluster: Any = None,
        time: Any = None,
        weights: Hashable = None,
        strata: Any = None,
    ) -> Accessor:
        """Take a snapshot of the table, read as you say; see `pdgm.gm`."""
        return gm(
            self._table, freq, types, cluster=cluster, time=time, weights=weights, strata=strata
        )

    def __repr__(self) -> str:
        methods = [name for name in dir(self) if not name.startswith("_")]
        return f"pdgm's methods for this table: {', '.join(methods)}"


def gm(
    df: Any,
    freq: Hashable = None,
    types: Mapping[Hashable, Declared] | None = None,
    *,
    cluster: Any = None,
    time: Any = None,
    weights: Hashable = None,
    strata: Any = None,
) -> Accessor:
    """Give the methods of `df.gm`, on a snapshot that reads each column only once.

    This is `df.gm(freq, types)` in a form that editors and type checkers can see. Later changes
    to `df` do not reach the snapshot.

    Parameters
    ----------
    df
        A pandas or Dask DataFrame, or a table of Polars, Arrow or DuckDB, which is loaded whole.
    freq
        The column that counts the cases in each row, or False if each row is one case. By default a
        frequency table is recognised, and an ambiguous one is an error.
    types
        For some columns, "numeric", "ordinal" or "categorical", or a list of the labels from lowest
        to highest. It overrules the reading rules.
    cluster
        The column that names the customer, school or other unit whose rows are not independent.
        By default the reading rules look for one; False takes the rows as independent.
    time
        The column, index or columns (such as year and month) that name each row's time, alone or
        with the cluster. By default the reading rules look for it; False turns that off.
    weights, strata
        A survey's sampling weights and strata, in which its clusters are nested. They are never
        guessed. A method that cannot follow a design that you declare refuses it.

    Examples
    --------
    >>> import pdgm
    >>> df = pdgm.datasets.breast_cancer().rename(columns={"count": "patients"})
    >>> pdgm.gm(df, freq="patients").ci_test("centre", "grade").n
    474
    """
    return Accessor(snapshot(df, freq, types, layout.Declared(cluster, time, weights, strata)))


def from_covariance(cov: pd.DataFrame, n: int, mean: Any = None) -> Accessor:
    """Give the methods of `df.gm` for a published covariance or correlation matrix.

    Methods that would check the rows use the textbook's normal theory instead, and say so.

    Parameters
    ----------
    cov
        The matrix, with divisor n - 1, labelled by variable. One triangle is enough.
    n
        The number of rows behind it.
    mean
        The means, by label or in order. They matter only for intercepts, and default to 0.

    Examples
    --------
    >>> import pandas as pd
    >>> cov = pd.DataFrame([[1, 0.3], [0.3, 1]], ["x", "y"], ["x", "y"])
    >>> round(from_covariance(cov, n=100).ci_test("x", "y").pvalue, 4)
    0.0024
    """
    return Accessor(CovarianceSource(cov, n, mean))
