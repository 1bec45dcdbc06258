"""Learn a DAG from data: by search over orders, exactly, or by PC."""

from pdgm.learning.dag.learner import best_parents, learn_dag

__all__ = ["best_parents", "learn_dag"]
