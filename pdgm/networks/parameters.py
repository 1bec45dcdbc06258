"""A local distribution as one array of named parameters, and back."""

import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdgm.networks.local import (
    ConditionalGaussian,
    Gaussian,
    Levels,
    Local,
    Logit,
    LogNormal,
    Table,
    by_combination,
    constant_sd,
)
from pdgm.networks.nodes.additive import General
from pdgm.networks.spread import Form, Spread


@dataclass(frozen=True)
class Family:
    """A node with its categorical parents `by` and its numeric parents `inputs`.

    Its parameters form an array (q, p). A table and a regression have a row for each case, that
    is, each combination of the levels of `by`, the last parent fastest.

    - Table: the probability of each level.
    - Regression: intercept, slopes, sd, and then an exponent for each of `forms`.
    - Logit: a single row. For each level but the first: intercept, slopes, and an offset for each
      level but the first of each categorical parent.
    - A general node: a single row, of the coefficients of its sums. It has no `terms` or `local`.
    """

    node: Hashable
    levels: Levels  # () for a numeric node
    by: tuple[Hashable, ...]
    by_levels: tuple[Levels, ...]
    inputs: tuple[Hashable, ...]
    logged: bool = False
    forms: tuple[Form, ...] = ()
    ordered: bool = False

    @property
    def is_table(self) -> bool:
        return bool(self.levels) and not self.inputs

    @property
    def members(self) -> tuple[Hashable, ...]:
        return (*self.by, *self.inputs, self.node)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.by_levels))

    @property
    def cases(self) -> int:
        return math.prod(self.shape)

    def case(self, rows: Mapping[Hashable, np.ndarray]) -> np.ndarray:
        """Give each row's case from its parents' level codes."""
        if not self.by:
            return np.zeros(len(rows[self.node]), dtype=np.intp)
        return np.ravel_multi_index([rows[parent] for parent in self.by], self.shape)

    def case_name(self, case: int) -> str:
        """Spell a case as in "sex=f, class=1st"."""
        codes = np.unravel_index(case, self.shape)
        return ", ".join(f"{p}={ls[c]}" for p, ls, c in zip(self.by, self.by_levels, codes))

    def terms(self) -> list[Hashable]:
        """Name the parameters, row by row. None stands for an sd, and for a repeated exponent."""
        names: list[Any] = ["(intercept)" if "intercept" in self.inputs else "intercept"]
        names += self.inputs
        if self.is_table:
            given = [f" | {self.case_name(c)}" if self.by else "" for c in range(self.cases)]
            return [f"P({level}{case})" for case in given for level in self.levels]
        if self.levels:
            names += [f"{p}={v}" for p, levels in zip(self.by, self.by_levels) for v in levels[1:]]
            groups = [str(level) for level in self.levels[1:]] if len(self.levels) > 2 else []
        else:
            names += [None, *map(_form_name, self.inputs, self.forms)]
            groups = [self.case_name(case) for case in range(self.cases)] if self.by else []
        if not groups:
            return names
        split = len(names) - len(self.forms)
        own, common = names[:split], names[split:]
        rows = [[None if t is None else f"{group}: {t}" for t in own] for group in groups]
        return [t for row in rows[:-1] for t in row + [None] * len(common)] + rows[-1] + common

    def local(self, values: np.ndarray) -> Local:
        """Build the local distribution that has these parameters."""
        if self.is_table:
            return Table(
                self.levels, values.reshape(*self.shape, -1), list(self.by), ordered=self.ordered
            )
        if self.levels:
            columns = iter(values.reshape(len(self.levels) - 1, -1).T.tolist())
            intercept = next(columns)
            terms: dict[Hashable, Any] = {parent: next(columns) for parent in self.inputs}
            for parent, levels in zip(self.by, self.by_levels):
                terms[parent] = {level: next(columns) for level in levels[1:]}
            return Logit(self.levels, intercept, terms, ordered=self.ordered)
        cases = [self._regression(row) for row in values.tolist()]
        if not self.by:
            return cases[0]
        keys = itertools.product(*self.by_levels)
        return ConditionalGaussian(list(self.by), dict(zip(keys, cases)))

    def _regression(self, row: list[float]) -> Gaussian:
        k = len(self.inputs)
        sd: Any = row[k + 1]
        if self.forms:
            sd = Spread(sd, self.inputs, tuple(row[k + 2 :]), self.forms)
        kind = LogNormal if self.logged else Gaussian
        return kind(row[0], dict(zip(self.inputs, row[1:])), sd=sd)


def parameters_of(network: Any, node: Hashable) -> tuple[Family, np.ndarray]:
    """Give a node's family and its parameters. An sd that is the user's own function is NaN."""
    local, levels = network.locals[node], network.levels
    by = tuple(parent for parent in local.parents if parent in levels)
    inputs = tuple(parent for parent in local.parents if parent not in levels)
    head = node, levels.get(node, ()), by, tuple(levels[parent] for parent in by), inputs
    if isinstance(local, General):
        values = np.concatenate([total.coefficients.ravel() for total in local.sums])
        return Family(*head, node in network.log), values[None]
    if node in levels:
        family = Family(*head, ordered=local.ordered)
        if isinstance(local, Table):
            return family, local.probabilities.reshape(-1, len(local.levels))
        if not inputs:  # a logit by hand, whose terms are those of its table
            return family, _tabulated(local, levels)
        return family, _log_odds(local, by, inputs, levels).reshape(1, -1)
    cases = [local]
    if isinstance(local, ConditionalGaussian):
        cases = by_combination(local.cases, by, levels, local.default)
    fitted = all(isinstance(case.sd, Spread) for case in cases)
    rows = [
        [case.intercept, *(case.coefficients.get(parent, 0.0) for parent in inputs)]
        + ([case.sd.scale, *case.sd.exponents] if fitted else [constant_sd(case)])
        for case in cases
    ]
    return Family(*head, node in network.log, cases[0].sd.forms if fitted else ()), np.array(rows)


def _offsets(local: Logit, parent: Hashable, levels: Mapping) -> np.ndarray:
    zero = (0.0,) * (len(local.levels) - 1)
    return np.array([local.coefficients[parent].get(level, zero) for level in levels[parent]])


def _log_odds(local: Logit, by: tuple, inputs: tuple, levels: Mapping) -> np.ndarray:
    offsets = [_offsets(local, parent, levels) for parent in by]
    intercept = np.array(local.intercept) + sum(offset[0] for offset in offsets)
    slopes = [local.coefficients[parent] for parent in inputs]
    return np.vstack([intercept, *slopes, *(offset[1:] - offset[0] for offset in offsets)]).T


def _tabulated(local: Logit, levels: Mapping) -> np.ndarray:
    from scipy.special import softmax

    odds = np.array(local.intercept)
    for parent in local.parents:
        odds = odds[..., None, :] + _offsets(local, parent, levels)
    return softmax(np.insert(odds.reshape(-1, odds.shape[-1]), 0, 0.0, axis=1), axis=1)


def _form_name(parent: Hashable, form: Form) -> str:
    if not form.softness:
        return f"ln sd: {parent}"
    shift = f" {'-' if form.centre > 0 else '+'} {abs(form.centre):.4g}" if form.centre else ""
    return f"ln sd: ln|{parent}{shift}|"
