"""Load the reference networks of a data folder, as in `load(folder, "ecoli70")`.

The folder holds Scutari's Bayesian Network Repository: `discrete/*.bif.gz`, and `gaussian/*.json`
and `mixed/*.json` with `nodes`, `arcs` and `cpds`.
"""

import itertools
import json
from pathlib import Path

import numpy as np

import pdgm
from pdgm import ConditionalGaussian, Gaussian, Network, Table


def path_of(folder, name):
    (path,) = (
        p
        for kind in ("discrete", "gaussian", "mixed")
        for p in Path(folder, kind).glob(f"{name}.*")
    )
    return path


def names(folder, kind):
    """List the networks of one kind: "discrete", "gaussian" or "mixed"."""
    return sorted(path.name.split(".")[0] for path in Path(folder, kind).iterdir())


def load(folder, name):
    path = path_of(folder, name)
    if path.suffix != ".json":
        return pdgm.load(path)
    spec = json.loads(path.read_text())
    return Network({node: _local(spec["cpds"], node) for node in spec["nodes"]})


def _local(cpds, node):
    cpd = cpds[node]
    if cpd["type"] == "dnode":
        _, *parents = levels = cpd["levels"]
        table = np.reshape(cpd["prob"], [len(named) for named in levels.values()], order="F")
        return Table(levels[node], np.moveaxis(table, 0, -1), parents)
    if cpd["type"] == "gnode":
        return _gaussian(cpd["coefficients"], cpd["sd"])
    by = cpd["discrete_parents"][::-1]  # the file runs through its first parent fastest
    cases = {
        key: _gaussian({term: b[k] for term, b in cpd["coefficients"].items()}, cpd["sd"][k])
        for k, key in enumerate(itertools.product(*(cpd["levels"][parent] for parent in by)))
    }
    return ConditionalGaussian(by, cases)


def _gaussian(terms, sd):
    slopes = dict(terms)
    return Gaussian(slopes.pop("(Intercept)"), slopes, sd=sd)
