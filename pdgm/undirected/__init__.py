"""Maximum-likelihood fits of a given undirected graph."""

from pdgm.undirected.fit import NestedTest, UndirectedFit
from pdgm.undirected.gaussian import GaussianFit, fit_ggm
from pdgm.undirected.loglinear import LoglinearFit, fit_loglinear

__all__ = [
    "GaussianFit",
    "LoglinearFit",
    "NestedTest",
    "UndirectedFit",
    "fit_ggm",
    "fit_loglinear",
]
