"""The source over a published covariance matrix."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn, Self, TypeVar

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError, listing
from pdgm.reading import hints, text
from pdgm.reading.schema import Kind, Variable
from pdgm.sources.cells import Cells, Request
from pdgm.sources.chunk import Chunk
from pdgm.sources.source import Source

T = TypeVar("T")


class CovarianceSource(Source):
    """Covariances (divisor n - 1) of n rows. One triangle is enough; means default to zero."""

    has_rows = in_memory = False
    size: float
    has_means: bool
    mean: np.ndarray
    cov: np.ndarray

    def __init__(self, cov: pd.DataFrame, n: int, mean: Any = None) -> None:
        if not isinstance(cov, pd.DataFrame):
            raise PdgmTypeError("cov must be a DataFrame whose columns name the variables.")
        if not isinstance(n, Real) or n % 1 or n < 2:
            raise PdgmValueError(f"n={n!r} must be the number of rows: a whole number, at least 2.")
        super().__init__(hints.bare_labels(cov.columns.tolist()))
        self.indices(list(self.labels))
        self.size, self.has_means = float(n), mean is not None
        self.cov = self._checked(self._square(cov))
        self.mean = np.zeros(len(self.labels)) if mean is None else self._means(mean)

    def _square(self, cov: pd.DataFrame) -> np.ndarray:
        rows = hints.bare_labels(cov.index.tolist())
        if len(rows) == len(self.labels) and set(rows) == set(self.labels):
            cov = cov.iloc[[rows.index(label) for label in self.labels]]
        elif rows != list(range(len(self.labels))):
            raise PdgmValueError(
                f"A covariance matrix has the same labels on rows and columns, and this has "
                f"{listing(rows, 4)} against {listing(self.labels, 4)}. "
                "From a file, read it with index_col=0; pass means as mean=."
            )
        matrix = np.empty(cov.shape)
        for j, label in enumerate(self.labels):
            try:
                matrix[:, j] = pd.to_numeric(cov.iloc[:, j].map(text.tidy)).astype(float)
            except (TypeError, ValueError) as error:
                raise PdgmValueError(f"Column {label!r} must hold numbers: {error}.") from None
        return np.where(np.isnan(matrix), matrix.T, matrix)

    def _checked(self, cov: np.ndarray) -> np.ndarray:
        def refuse(wrong: np.ndarray, what: str) -> None:
            if wrong.any():
                names = self.listing(dict.fromkeys(np.argwhere(wrong)[0]))
                raise PdgmValueError(f"This is no covariance matrix: the entry for {names} {what}.")

        refuse(~np.isfinite(cov), "is missing or infinite. Fill it in")
        refuse(cov.diagonal() < 0, "is a negative variance. Correct it")
        sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
        corr = cov / np.outer(sd, sd)
        refuse(np.abs(corr - corr.T) > 1e-6, "differs across the diagonal. Keep one triangle")
        refuse(np.abs(corr) > 1 + 1e-9, "implies a correlation beyond 1. Look for a typing error")
        values, vectors = np.linalg.eigh(corr)
        if len(values) and values[0] < -1e-9:
            worst = self.listing(np.argsort(-np.abs(vectors[:, 0]))[:3])
            raise PdgmValueError(
                f"This is no covariance matrix: no data can have these entries for {worst}. Look "
                "for a typing error, too much rounding, or entries from different sets of rows."
            )
        return (cov + cov.T) / 2

    def _means(self, mean: Any) -> np.ndarray:
        try:
            if hasattr(mean, "keys"):
                mean = [mean[label] for label in self.labels]
            means = np.array(mean, float)
        except (KeyError, TypeError, ValueError):
            means = np.empty(0)
        if means.shape != (len(self.labels),) or not np.isfinite(means).all():
            raise PdgmValueError(f"mean= needs a number for each of {listing(self.labels)}.")
        return means

    def fresh(self) -> Self:
        return self

    @property
    def n(self) -> float:
        return self.size

    def describe(self, columns: Sequence[int]) -> list[Variable]:
        reason = "from a covariance matrix"
        return [
            Variable(self.labels[j], Kind.NUMERIC, (), True, reason, declared=True) for j in columns
        ]

    def notes(self, columns: Sequence[int]) -> tuple[str, ...]:
        means = "" if self.has_means else " Means are taken as 0."
        return (f"From a covariance matrix, so normal theory is assumed and not checked.{means}",)

    def cells(self, requests: Sequence[Request]) -> list[Cells]:
        return [self._cell(*request) for request in requests]

    def _cell(self, categorical: Sequence[int], numeric: Sequence[int]) -> Cells:
        if categorical:
            self.rows(categorical, "Counting cells")
        columns = np.array(numeric, np.intp)
        scatter = self.cov[np.ix_(columns, columns)] * (self.n - 1)
        count = np.array([self.n])
        return Cells((), np.empty((1, 0), np.intp), count, self.mean[None, columns], scatter[None])

    def sum(self, function: Callable[[Chunk], T], columns: Sequence[int]) -> T:
        self.rows(columns)

    def rows(self, columns: Sequence[int], purpose: str = "This method") -> NoReturn:
        raise PdgmValueError(
            f"{purpose} needs the rows, and a covariance matrix has none. "
            "Call it on the table itself."
        )
