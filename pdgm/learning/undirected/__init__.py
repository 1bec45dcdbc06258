"""Undirected graphs from data, and their comparison between groups."""

from pdgm.learning.undirected.groups import GroupComparison, compare_groups
from pdgm.learning.undirected.learner import independence_graph

__all__ = ["GroupComparison", "compare_groups", "independence_graph"]
