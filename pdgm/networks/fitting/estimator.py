"""What the estimators of all local distributions share, and the simplest of them: the table."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pdgm.display.text import counted
from pdgm.errors import listing
from pdgm.networks.fitting.reader import Rows
from pdgm.networks.parameters import Family
from pdgm.networks.record import NodeFit


class Estimator(ABC):
    """The state of one node's fit. It works on numbers less their `centre`, to keep their digits.

    It is built from the cells of the rows that hold its whole family. If that leaves it not
    `settled`, passes of `gather` and `improve` follow. EM then calls `maximise`.
    """

    family: Family
    values: np.ndarray  # (q, p), as the family lays them out
    record: NodeFit  # as if the rows last seen were complete
    loglik: float  # of those rows
    settled = True

    def gather(self, rows: Rows, weights: np.ndarray) -> Any:
        """Sum what `improve` needs over complete rows."""
        raise NotImplementedError

    def improve(self, sums: Any) -> None:
        """Take one step towards the maximum, and set `settled` when it is reached."""
        raise NotImplementedError

    def expected(self, family: Any) -> Any:
        """Turn a chunk's expected family into sums that add across chunks."""
        return family

    @abstractmethod
    def maximise(self, sums: Any) -> None:
        """Take EM's M-step. It must depend on nothing but the sums and `values`."""

    def allows(self, values: np.ndarray) -> bool:
        """Whether these parameters make a distribution."""
        return True

    @abstractmethod
    def finish(self, record: NodeFit, centre: Mapping[Hashable, float]) -> tuple[Any, NodeFit]:
        """Give the parameters and their record in the user's units."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What the summary must say of this fit."""

    @property
    def parameters(self) -> int:
        """The number of free parameters."""
        return self.values.size

    def _cases(self, chosen: np.ndarray) -> str:
        cases = np.flatnonzero(chosen)
        more = f" and {len(cases) - 3:,} more" if len(cases) > 3 else ""
        return "; ".join(map(self.family.case_name, cases[:3])) + more


class TableEstimator(Estimator):
    """Probabilities (count + a) / (rows + levels · a), the mean under a Dirichlet prior."""

    def __init__(self, family: Family, counts: np.ndarray, prior: float) -> None:
        self.family, self.prior = family, prior
        self.maximise(counts)
        self.seen = self.record.counts

    def maximise(self, sums: np.ndarray) -> None:
        counts = sums.reshape(self.family.cases, -1)
        size = counts.sum(axis=1) + self.prior * counts.shape[1]
        self.values = np.full(counts.shape, 1 / counts.shape[1])
        np.divide(counts + self.prior, size[:, None], out=self.values, where=size[:, None] > 0)
        self.record = NodeFit(counts, size, None, np.empty((*counts.shape, 0)))
        self.loglik = float(counts[counts > 0] @ np.log(self.values[counts > 0]))

    def allows(self, values: np.ndarray) -> bool:
        return bool(((values > 0) | (values == self.values)).all())

    def finish(self, record: NodeFit, centre: Mapping[Hashable, float]) -> tuple[Any, NodeFit]:
        return self.values, record

    def notes(self) -> list[str]:
        if not (unseen := self.seen.sum(axis=1) == 0).any():
            return []
        known = (self.record.counts[unseen] > 0).any()
        return [
            f"{self.family.node!r} has no complete row for {counted(unseen.sum(), 'combination')} "
            f"of {listing(self.family.by)} ({self._cases(unseen)}). There its levels "
            + ("rest on rows with gaps." if known else "are taken as equally likely.")
        ]

    @property
    def parameters(self) -> int:
        return self.values.size - len(self.values)
