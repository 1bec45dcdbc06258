"""What a fit leaves on a network besides its parameters. Plain data that holds no row."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from typing import Any, Self

import numpy as np

from pdgm.networks.linear import Covariance


@dataclass(frozen=True, eq=False)
class NodeFit:
    """The evidence behind one node's parameters, which `parameters.Family` lays out as (q, p).

    Their covariance is kept as a root, RR', which loses no digits to a column's offset. R has the
    block-diagonal columns `own`, then the columns `shared`. `guessed` holds block-diagonal columns
    too: the doubt about lines that their own rows do not determine, which is no sampling error.
    """

    counts: np.ndarray  # rows in each case, (q,); for a table, in each cell, (q, p)
    size: np.ndarray  # (q,) residual degrees of freedom; for a table, rows plus prior counts
    own: np.ndarray | None  # (q, p, p); None for a table, where `size` gives it, and if `tied`
    shared: np.ndarray  # (q, p, s)
    tied: bool = False  # gaps tie nodes together: all such nodes have the same `shared` columns
    guessed: np.ndarray | None = None  # (q, p, numeric parents + 1)

    def __post_init__(self) -> None:
        for array in (self.counts, self.size, self.own, self.shared, self.guessed):
            if array is not None:
                array.flags.writeable = False

    def se(self, values: np.ndarray) -> np.ndarray:
        """Give the standard errors, as (q, p)."""
        variance = np.square(self.shared).sum(axis=-1)
        if self.own is not None:
            variance += np.square(self.own).sum(axis=-1)
        elif not self.tied:
            variance += values * (1 - values) / self._rows[:, None]
        return np.sqrt(variance)

    def own_variance(self, values: np.ndarray, gradient: np.ndarray) -> float:
        """Give the variance that the block-diagonal columns lend to gradient · parameters."""
        if self.own is not None:
            return float(np.square(np.einsum("qp,qpk->qk", gradient, self.own)).sum())
        apart = gradient - (gradient * values).sum(axis=1, keepdims=True)
        return float((values * apart**2).sum(axis=1) @ (1 / self._rows))

    def root(self, values: np.ndarray) -> np.ndarray:
        """Give R in full, with a row for each parameter."""
        q, p, s = self.shared.shape
        shared = self.shared.reshape(q * p, s)
        if self.tied:
            return shared
        own = self._blocks(values)
        blocks = np.zeros((q, p, q, own.shape[2]))
        blocks[np.arange(q), :, np.arange(q)] = own
        return np.hstack([blocks.reshape(q * p, q * own.shape[2]), shared])

    def draw(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Give R times random signs, as (q, p), without building R. Not for a tied node."""
        q, p, s = self.shared.shape
        signs = rng.choice([-1.0, 1.0], size=(q, p if self.own is None else self.own.shape[2]))
        if self.own is None:
            steps = signs * np.sqrt(values / self._rows[:, None])
            steps -= values * steps.sum(axis=1, keepdims=True)
        else:
            steps = np.einsum("qab,qb->qa", self.own, signs)
        return steps + self.shared @ rng.choice([-1.0, 1.0], s)

    def _blocks(self, values: np.ndarray) -> np.ndarray:
        if self.own is not None:
            return self.own
        # A root of the multinomial covariance (diag p - pp') / n.
        scaled = np.sqrt(values / self._rows[:, None])[:, None, :]
        return (np.eye(values.shape[1]) - values[:, :, None]) * scaled

    @property
    def _rows(self) -> np.ndarray:
        return np.maximum(self.size, 1)


@dataclass(frozen=True, eq=False)
class Fit:
    """The record of a fit. `pdag` is the graph that was given, if it left directions open."""

    method: str
    n: int
    loglik: float
    parameters: int
    nodes: Mapping[Hashable, NodeFit]
    notes: tuple[str, ...] = ()
    pdag: Any = None
    arrows: str = "given"  # or "learned" by a search for causes, or "predictive"
    covariance: Covariance | None = None  # of all nodes, to check learned arrows against
    shrinkable: tuple = ()  # the tables that lean on a logit where their rows are few

    @property
    def bic(self) -> float:
        """-2 loglik + parameters · ln n. Lower is better."""
        return -2 * self.loglik + self.parameters * math.log(self.n)

    def to_plain(self) -> dict[str, Any]:
        """Give everything but the nodes' labels and `pdag`, for JSON."""
        nodes = [
            {field.name: np.asarray(getattr(node, field.name)).tolist() for field in fields(node)}
            for node in self.nodes.values()
        ]
        names = "method", "n", "loglik", "parameters", "arrows"
        head = {name: getattr(self, name) for name in names}
        head["covariance"] = self.covariance and [part.tolist() for part in self.covariance]
        head["shrinkable"] = [node in self.shrinkable for node in self.nodes]
        return head | {"nodes": nodes, "notes": list(self.notes)}

    @classmethod
    def from_plain(cls, plain: Mapping, nodes: Sequence[Hashable], pdag: Any = None) -> Self:
        """Undo `to_plain`. Damage raises KeyError, TypeError or ValueError."""
        fits = dict(zip(nodes, map(_node_from_plain, plain["nodes"]), strict=True))
        if (n := int(plain["n"])) < 1:
            raise ValueError("a fit has at least one row")
        numbers = n, float(plain["loglik"]), int(plain["parameters"])
        notes, arrows = tuple(map(str, plain["notes"])), str(plain.get("arrows", "given"))
        kept = plain.get("covariance")
        covariance = kept and Covariance(*(np.array(part, float) for part in kept))
        shrinkable = tuple(compress(nodes, plain.get("shrinkable", ())))
        return cls(
            str(plain["method"]), *numbers, fits, notes, pdag, arrows, covariance, shrinkable
        )


def _node_from_plain(plain: Mapping) -> NodeFit:
    counts, size, shared = (np.array(plain[k], dtype=float) for k in ("counts", "size", "shared"))
    own, guessed = (
        None if given is None else np.array(given, dtype=float)
        for given in (plain["own"], plain.get("guessed"))
    )
    q, p, _ = shared.shape
    fitting = counts.shape in ((q,), (q, p)) and size.shape == (q,)
    fitting = fitting and (guessed is None or guessed.shape[:-1] == (q, p))
    if not fitting or (own is not None and own.shape not in ((q, p, p), (q, p, 0))):
        raise ValueError("the arrays of a node's fit do not match each other")
    return NodeFit(counts, size, own, shared, bool(plain["tied"]), guessed)
