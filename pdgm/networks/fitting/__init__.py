"""Fit a network's local distributions to data. `fit` has the entries."""
