"""Conditional-independence tests, graphs and fitted networks from a pandas DataFrame.

Importing pdgm gives every DataFrame the accessor `.gm`.

>>> import pdgm
>>> test = pdgm.datasets.breast_cancer().gm.ci_test("centre", "outcome", given="grade")
>>> round(test.pvalue, 3)
0.741
"""

from pdgm import datasets
from pdgm.accessor import Accessor, from_covariance, gm
from pdgm.display.estimate import Estimate
from pdgm.errors import LimitError, PdgmError, PdgmWarning
from pdgm.graphs import DAG, PAG, PDAG, Graph
from pdgm.independence.result import CITest
from pdgm.labels import Lag
from pdgm.networks.inference.posterior import Posterior
from pdgm.networks.inference.queries import MostProbable
from pdgm.networks.loading import load
from pdgm.networks.local import ConditionalGaussian, Fixed, Gaussian, Logit, LogNormal, Table
from pdgm.networks.network import Network
from pdgm.networks.nodes.additive import Additive, AdditiveLogit
from pdgm.reading.crosstab import from_crosstab
from pdgm.version import __version__ as __version__

__all__ = [
    "DAG",
    "PAG",
    "PDAG",
    "Accessor",
    "Additive",
    "AdditiveLogit",
    "CITest",
    "ConditionalGaussian",
    "Estimate",
    "Fixed",
    "Gaussian",
    "Graph",
    "Lag",
    "LimitError",
    "LogNormal",
    "Logit",
    "MostProbable",
    "Network",
    "PdgmError",
    "PdgmWarning",
    "Posterior",
    "Table",
    "datasets",
    "from_covariance",
    "from_crosstab",
    "gm",
    "load",
]
