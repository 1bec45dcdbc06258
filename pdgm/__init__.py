"""Conditional-independence tests, graphs and fitted networks from a pandas DataFrame."""
