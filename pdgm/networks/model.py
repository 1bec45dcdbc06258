"""A network as arrays, for inference. Nodes are integers, numbered parents first.

The `values` of some rows are indexed by node: level codes for a categorical node, and numbers on
the linear scale (logarithms, for a log-normal node) for a numeric one. Rows are the last axis.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmError, PdgmTypeError, PdgmValueError, listing, unknown
from pdgm.networks.local import (
    ConditionalGaussian,
    Fixed,
    Levels,
    Local,
    Logit,
    LogNormal,
    Table,
    by_combination,
)
from pdgm.networks.nodes.additive import General
from pdgm.networks.nodes.scale import LOG_ROOT_2PI
from pdgm.reading.dates import to_dates

ROOT_HALF = 0.5**0.5

Parents = tuple[tuple, tuple, tuple]  # a node's `by`, `shape` and `inputs`


@dataclass(frozen=True, eq=False)
class Node:
    """What all nodes share: categorical parents `by`, of sizes `shape`, and numeric `inputs`."""

    by: tuple[int, ...]
    shape: tuple[int, ...]
    inputs: tuple[int, ...]

    def case(self, values: Any) -> Any:
        """Number each row's combination of categorical parents, the last one fastest."""
        case: Any = values[self.by[0]].astype(np.intp) if self.by else 0
        for parent, size in zip(self.by[1:], self.shape[1:]):
            case *= size
            same = case.shape == values[parent].shape
            case = np.add(case, values[parent], out=case if same else None)
        return case


@dataclass(frozen=True, eq=False)
class Regression(Node):
    """A numeric node: `intercept` (cases), `slopes` (inputs, cases) and `sd` (cases).

    `spreads` maps each case whose sd varies to a function of the list of inputs.
    """

    intercept: np.ndarray
    slopes: np.ndarray
    sd: np.ndarray
    spreads: dict[int, Callable]

    def mean(self, values: Any, case: Any) -> Any:
        mean = self.intercept[case]
        for parent, slope in zip(self.inputs, self.slopes):
            mean = mean + slope[case] * values[parent]
        return mean

    def scale(self, values: Any, case: Any) -> Any:
        if not self.spreads:
            return self.sd[case]
        case, *inputs = np.broadcast_arrays(case, *(values[parent] for parent in self.inputs))
        sd = np.array(self.sd[case])
        for number, spread in self.spreads.items():
            if (rows := case == number).any():
                sd[rows] = spread([x[rows] for x in inputs])
        return sd

    def quantile(self, values: Any, z: np.ndarray) -> np.ndarray:
        """Give the values whose noise is the standard normal z."""
        case = self.case(values)
        return self.mean(values, case) + self.scale(values, case) * z

    def noise(self, values: Any, own: Any) -> tuple[np.ndarray, np.ndarray]:
        """Give the least and the greatest z at which `quantile` gives these values."""
        case = self.case(values)
        z = (own - self.mean(values, case)) / self.scale(values, case)
        return z, z

    def noise_below(self, values: Any, x: float) -> np.ndarray:
        """Give the z below which the values are less than x."""
        return self.noise(values, x)[0]

    def log_density(self, values: Any, own: Any) -> Any:
        case = self.case(values)
        sd = self.scale(values, case)
        z = own - self.mean(values, case)
        z *= ROOT_HALF / sd
        z *= z
        return np.subtract(-LOG_ROOT_2PI - np.log(sd), z, out=z)


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """A categorical node with a `table`: an axis for each parent, then its own."""

    table: np.ndarray

    @cached_property
    def columns(self) -> np.ndarray:
        """The table as (levels, cases)."""
        return np.ascontiguousarray(self.table.reshape(-1, self.table.shape[-1]).T)

    @cached_property
    def log_columns(self) -> np.ndarray:
        return log(self.columns)

    def log_probabilities(self, values: Any) -> np.ndarray:
        """Give ln P(level | parents) as (levels, rows)."""
        return self.log_columns.take(np.atleast_1d(self.case(values)), axis=1)

    def log_density(self, values: Any, own: Any) -> Any:
        return self.log_columns.take(own * np.intp(self.columns.shape[1]) + self.case(values))


@dataclass(frozen=True, eq=False)
class Softmax(Node):
    """A logit: `intercept` (levels, 1), `slopes` (inputs, levels, 1) and, for each categorical
    parent, `offsets` (levels, the parent's levels). The first level's terms are 0.
    """

    intercept: np.ndarray
    slopes: np.ndarray
    offsets: tuple[np.ndarray, ...]

    def log_probabilities(self, values: Any) -> np.ndarray:
        """Give ln P(level | parents) as (levels, rows)."""
        ones = [1] * max([1, *(np.ndim(values[parent]) for parent in self.inputs + self.by)])
        odds = self.intercept.reshape(-1, *ones)
        for parent, slope in zip(self.inputs, self.slopes):
            odds = odds + slope.reshape(-1, *ones) * values[parent]
        for parent, offset in zip(self.by, self.offsets):
            odds = odds + offset.take(np.atleast_1d(values[parent]), axis=1)
        return odds - log_sum(odds)

    def log_density(self, values: Any, own: Any) -> Any:
        return np.take_along_axis(self.log_probabilities(values), own[None], axis=0)[0]


@dataclass(frozen=True, eq=False)
class Shaped(Node):
    """A general node, whose `local` distribution takes the values of the nodes at `places`."""

    local: Any
    places: tuple[int, ...]

    def given(self, values: Any) -> list[np.ndarray]:
        return [np.atleast_1d(values[parent]) for parent in self.places]

    def quantile(self, values: Any, z: np.ndarray) -> np.ndarray:
        return self.local.quantile(self.given(values), z)

    def noise(self, values: Any, own: Any) -> list[np.ndarray]:
        return self.local.normal_scores(self.given(values), *self.local.scale.stretch(own)[:2])

    def noise_below(self, values: Any, x: float) -> np.ndarray:
        cut = np.atleast_1d(self.local.scale.cut(x))
        return self.local.normal_scores(self.given(values), cut)[0]

    def log_probabilities(self, values: Any) -> np.ndarray:
        return self.local.log_probabilities(self.given(values))

    def log_density(self, values: Any, own: Any) -> Any:
        return self.local.log_density(self.given(values), np.atleast_1d(own))


def log(x: Any) -> Any:
    """The logarithm, with ln 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(x)


def log_sum(x: np.ndarray, axis: int = 0) -> Any:
    """ln Σ exp(x), without overflow."""
    top = np.maximum(x.max(axis, keepdims=True), -np.finfo(float).max)
    return log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def gaps_in(column: np.ndarray) -> np.ndarray:
    """Tell which rows lack a value: NaN among numbers, -1 among codes."""
    return np.isnan(column) if column.dtype.kind == "f" else column < 0


def has_gaps(column: np.ndarray) -> bool:
    """Tell whether any row lacks its value. `argmin` finds a NaN or a -1 without a new array."""
    return len(column) > 0 and bool(gaps_in(column[column.argmin()]))


def triangle(x: np.ndarray) -> Any:
    """The R of x = QR: the fewest rows that have the cross products of x."""
    return np.linalg.qr(x, mode="r")


def labelled(labels: Iterable[Hashable], name: Hashable = None, dtype: Any = None) -> pd.Index:
    """An Index in which a tuple is one label."""
    return pd.Index(list(labels), dtype, name=name, tupleize_cols=False)


class Model:
    """The local distributions of an acyclic network, checked against each other, as arrays."""

    predictive = False  # its arrows were chosen to predict: they are many, and no causes

    def __init__(
        self, locals: Mapping[Hashable, Local], dates: Mapping, scores: Mapping, variables: Mapping
    ) -> None:
        order = TopologicalSorter({label: local.parents for label, local in locals.items()})
        self.labels = tuple(order.static_order())
        self.position = {label: v for v, label in enumerate(self.labels)}
        self.listed = [self.position[label] for label in locals]  # the user's order
        self.levels: list[Levels] = [getattr(locals[label], "levels", ()) for label in self.labels]
        self.sizes = [len(levels) for levels in self.levels]  # 0 for a numeric node
        self.ordered = [getattr(locals[label], "ordered", False) for label in self.labels]
        self.logged = [_is_logged(locals[label]) for label in self.labels]
        self.zones = {self.position[label]: zone for label, zone in dates.items()}
        self.variables = {self.position[label]: read for label, read in variables.items()}
        self.nodes: list[Any] = []
        self._level_indexes: dict[int, pd.Index] = {}
        for label in self.labels:
            try:
                self.nodes.append(self._compile(label, locals[label]))
            except PdgmError as error:
                raise type(error)(f"Node {label!r}: {error}") from None
        self.parents = [(*node.by, *node.inputs) for node in self.nodes]
        self.tabular = all(isinstance(node, Lookup) for node in self.nodes)
        self.codes = [{level: k for k, level in enumerate(levels)} for levels in self.levels]
        held = {self.position[k]: x for k, x in locals.items() if isinstance(x, Fixed)}
        self.fixed = {v: local.value for v, local in held.items()}
        self.shaped = {v for v, node in enumerate(self.nodes) if isinstance(node, Shaped)}
        self.scales = {v: self.nodes[v].local.scale for v in self.shaped if not self.sizes[v]}
        rounded = held.keys() | {v for v, scale in self.scales.items() if scale.step}
        self.scores = {
            self.position[k]: x for k, x in scores.items() if self.position[k] not in rounded
        }
        # What is known before any evidence: fixed numbers, and the code of an only level.
        self.constants: dict[int, Any] = {v: 0 for v, size in enumerate(self.sizes) if size == 1}
        self.constants |= {v: local.intercept for v, local in held.items()}
        # The nodes that have a closed form only where their numeric parents are observed.
        self.curved = [
            bool(node.inputs) and (isinstance(node, Softmax | Shaped) or bool(node.spreads))
            for node in self.nodes
        ]

    def index(self, label: Hashable) -> int:
        """Give a node's number."""
        if not (isinstance(label, Hashable) and label in self.position):
            raise unknown("node", label, (self.labels[v] for v in self.listed))
        return self.position[label]

    def level_index(self, v: int) -> pd.Index:
        """Give a node's levels for pandas. Building that costs as much as a small query."""
        if v not in self._level_indexes:
            self._level_indexes[v] = labelled(self.levels[v], self.labels[v])
        return self._level_indexes[v]

    def column(self, v: int, values: np.ndarray) -> Any:
        """Turn codes into levels, and numbers back to the original scale."""
        if self.sizes[v]:
            levels = self.level_index(v).rename(None)
            return pd.Categorical.from_codes(values, levels, self.ordered[v], validate=False)
        return np.exp(values) if self.logged[v] else values

    def dated(self, v: int, column: Any) -> Any:
        """Turn a column into dates, if its node holds them."""
        return to_dates(column, self.zones[v]) if v in self.zones else column

    @cached_property
    def order(self) -> list[int]:
        """The nodes, parents first, in an order that does not depend on how they were listed."""
        depth: list[int] = []
        for parents in self.parents:
            depth.append(1 + max((depth[p] for p in parents), default=0))
        return sorted(range(len(depth)), key=lambda v: (depth[v], str(self.labels[v])))

    @cached_property
    def children(self) -> list[list[int]]:
        return [[c for c in self.order if v in self.parents[c]] for v in range(len(self.nodes))]

    def ancestors(self, nodes: Iterable[int]) -> list[int]:
        """List the nodes and their ancestors, parents first. No other node bears on them."""
        found = set(waiting := list(nodes))
        for v in waiting:
            for parent in self.parents[v]:
                if parent not in found:
                    found.add(parent)
                    waiting.append(parent)
        return sorted(found)

    def _compile(self, label: Hashable, local: Local) -> Node:
        if isinstance(local, Table):
            by, shape, _ = self._family(local.parents, ())
            table = local.arranged(self._levels_of(by)).probabilities
            if table.shape[:-1] != shape:
                raise PdgmValueError(
                    f"The probabilities have shape {table.shape}, but the levels of the parents "
                    f"{list(local.parents)} call for {(*shape, table.shape[-1])}."
                )
            return Lookup(by, shape, (), table)
        if isinstance(local, Logit):
            return self._softmax(local)
        if isinstance(local, General):
            return self._shaped(local)
        names = local.by if isinstance(local, ConditionalGaussian) else ()
        inputs = local.parents[len(names) :]
        family = self._family(names, inputs)
        cases = [local]
        if isinstance(local, ConditionalGaussian):
            cases = by_combination(local.cases, names, self._levels_of(family[0]), local.default)
        return self._regression(label, family, cases)

    def _regression(self, label: Hashable, family: Parents, cases: list) -> Regression:
        inputs = [self.labels[v] for v in family[2]]
        spreads: dict[int, Callable] = {
            number: partial(_varying_sd, label, case.sd, inputs)
            for number, case in enumerate(cases)
            if callable(case.sd)
        }
        return Regression(
            *family,
            intercept=np.array([case.intercept for case in cases]),
            slopes=np.array([[case.coefficients.get(p, 0.0) for case in cases] for p in inputs]),
            sd=np.array([1.0 if k in spreads else case.sd for k, case in enumerate(cases)]),
            spreads=spreads,
        )

    def _shaped(self, local: General) -> Shaped:
        places = tuple(self.position[parent] for parent in local.parents)
        for v, (parent, levels) in zip(places, local.family.items()):
            if self.levels[v] != levels:
                kind = f"the levels {listing(levels)}" if levels else "numbers"
                raise PdgmValueError(f"It was fitted to {kind} of {parent!r}. Fit it again.")
        by = [parent for parent, levels in local.family.items() if levels]
        return Shaped(*self._family(by, (p for p in local.parents if p not in by)), local, places)

    def _softmax(self, local: Logit) -> Softmax:
        terms, zero = local.coefficients, (0.0,) * (len(local.levels) - 1)
        names = [parent for parent in terms if isinstance(terms[parent], Mapping)]
        inputs = [parent for parent in terms if parent not in names]
        family = self._family(names, inputs)
        levels, offsets = self._levels_of(family[0]), []
        for name in names:
            cases = {(level,): odds for level, odds in terms[name].items()}
            rows = by_combination(cases, (name,), levels, zero)
            offsets.append(np.array([(0.0, *odds) for odds in rows]).T)
        slopes = np.array([(0.0, *terms[parent]) for parent in inputs])[..., None]
        return Softmax(*family, np.array([0.0, *local.intercept])[:, None], slopes, tuple(offsets))

    def _family(self, by: Iterable, inputs: Iterable) -> Parents:
        """Number the categorical and the numeric parents, and check that they are of that kind."""
        by, inputs = (tuple(self.position[p] for p in group) for group in (by, inputs))
        for v in by:
            if not self.sizes[v]:
                raise PdgmTypeError(
                    f"Its parent {self.labels[v]!r} is numeric, so it has no levels. "
                    "Give it a coefficient, in a Gaussian or a Logit."
                )
        for v in inputs:
            if self.sizes[v]:
                raise PdgmTypeError(
                    f"Its parent {self.labels[v]!r} is categorical, so one number does not fit "
                    "it. Use a ConditionalGaussian, or in a Logit a coefficient for each level."
                )
        return by, tuple(self.sizes[v] for v in by), inputs

    def _levels_of(self, nodes: Iterable[int]) -> dict[Hashable, Levels]:
        return {self.labels[v]: self.levels[v] for v in nodes}


def _is_logged(local: Local) -> bool:
    if isinstance(local, ConditionalGaussian):
        return _is_logged(local.regressions[0])
    return getattr(local, "log", isinstance(local, LogNormal))


def _varying_sd(label: Hashable, sd: Callable, parents: list, inputs: list) -> np.ndarray:
    try:
        result = np.asarray(sd(dict(zip(parents, inputs))), dtype=float)
    except (KeyError, TypeError, ValueError) as error:
        raise PdgmValueError(
            f"The sd function of {label!r} failed with {error!r}. It is given one dictionary, with "
            f"an array for each parent in its coefficients, here {parents}. Use np.where for "
            "cases, and a coefficient of 0 for a parent that only moves the spread."
        ) from error
    if not (np.isfinite(result) & (result >= 0)).all():
        raise PdgmValueError(
            f"The sd function of {label!r} gave a negative or undefined value. "
            "It must give a finite sd of 0 or more for every value of the parents."
        )
    return np.maximum(result, 1e-100)  # a formula such as |A - 50| touches 0
