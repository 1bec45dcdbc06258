"""Bayesian networks.

`network` is the face. `local` holds the distributions that a user writes, `model` the same as
arrays, and `parameters` as named estimates. `fitting`, `inference`, `rows`, `reports` and `files`
do the work.
"""
