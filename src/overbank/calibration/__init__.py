"""Inferring inputs from observations: samplers, likelihoods and residual error models."""
