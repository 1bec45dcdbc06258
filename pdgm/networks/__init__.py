"""Bayesian networks: local distributions, fitting, inference and files."""
