"""Fit a network's local distributions to data."""

from pdgm.networks.fitting.fit import fit_bn, fit_gbn

__all__ = ["fit_bn", "fit_gbn"]
