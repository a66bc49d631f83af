"""Uncertainty and sensitivity of hydraulic models whose inputs depend on each other."""
