"""Uncertain evidence: a likelihood for each level, as an observed child (Pearl 1988)."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError
from pdgm.networks.inference import evidence
from pdgm.networks.local import Table
from pdgm.networks.model import Model


def with_reports(network: Any, given: Any) -> tuple[Model, Any]:
    """Give the model and the evidence, in which each likelihood is a report that was observed."""
    model = network._model
    if not (isinstance(given, Mapping) and any(isinstance(x, Mapping) for x in given.values())):
        return model, given
    reports, plain = dict[Any, Any](), {}
    for label, value in given.items():
        if not isinstance(value, Mapping):
            plain[label] = value
            continue
        chances = _likelihoods(model, label, value)
        seen = "(" + ", ".join(f"{level}: {x:g}" for level, x in value.items()) + ")"
        name = f"likelihood of {label}"
        while name in model.position:
            name += "'"
        reports[name] = Table((seen, "other"), np.column_stack([chances, 1 - chances]), [label])
        plain[name] = seen
    wider = Model({**network.locals, **reports}, network.dates, network.scores, network.variables)
    wider.listed = wider.listed[: len(network.nodes)]
    return wider, plain


def _likelihoods(model: Model, label: Any, given: Mapping) -> np.ndarray:
    domain = evidence.domain(model, label)
    if not domain.codes:
        raise PdgmValueError(
            f"{label!r} is numeric, and likelihoods are for levels. Give it a value or a range."
        )
    proper = all(isinstance(x, Real) and 0 <= float(x) < math.inf for x in given.values())
    if not (proper and any(given.values())):
        raise PdgmValueError(
            f"The likelihoods of {label!r} must be finite numbers, 0 or more, and not all 0."
        )
    chances = np.zeros(len(domain.codes))
    for level, x in given.items():
        chances[domain.code(level)] += x
    return chances / chances.max()
