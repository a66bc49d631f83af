"""Quantiles, events, sensitivity indices and rankings of inputs."""
