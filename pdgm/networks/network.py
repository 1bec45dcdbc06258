"""The Network: local distributions on a DAG, and the face of every question asked of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError, unknown
from pdgm.networks import sampling
from pdgm.networks.local import Frozen, Local, Table
from pdgm.networks.model import Model


class Network:
    """A Bayesian network, built from a local distribution for each node."""

    def __init__(self, locals: Mapping[Any, Local], *, fit: Any = None) -> None:
        if not isinstance(locals, Mapping) or not locals:
            raise PdgmTypeError("A network needs a dictionary such as {'x': Gaussian(0, sd=1)}.")
        for label, local in locals.items():
            if not isinstance(local, Local):
                raise PdgmTypeError(
                    f"Node {label!r} needs a Gaussian, LogNormal, ConditionalGaussian, Table or "
                    f"Logit, not {local!r}."
                )
            for parent in local.parents:
                if parent not in locals:
                    raise unknown(f"node, as parent of {label!r}, called", parent, locals)
        self.nodes = tuple(locals)
        self.fit = fit
        self._model = model = Model(locals)
        self.levels = Frozen((k, v.levels) for k, v in locals.items() if hasattr(v, "levels"))
        self.log = tuple(label for label in locals if model.logged[model.position[label]])
        self.locals = Frozen(
            (label, local.arranged(self.levels) if isinstance(local, Table) else local)
            for label, local in locals.items()
        )

    @property
    def dag(self) -> Any:
        from pdgm.graphs.dag import DAG

        return DAG([(p, v) for v in self.nodes for p in self.locals[v].parents], nodes=self.nodes)

    def sample(self, n: int, given: Any = None, rng: Any = None) -> pd.DataFrame:
        if given is not None:
            raise PdgmValueError("Evidence is not supported yet.")
        model, columns = self._model, []
        values = sampling.forward(model, n, np.random.default_rng(rng))
        for v in model.listed:
            if model.sizes[v]:
                levels = pd.Index(model.levels[v], tupleize_cols=False)
                columns.append(pd.Categorical.from_codes(values[v], levels, validate=False))
            else:
                columns.append(np.exp(values[v]) if model.logged[v] else values[v])
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = pd.Index(self.nodes, tupleize_cols=False)
        return frame
