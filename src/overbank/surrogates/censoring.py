"""Kriging of values known only to lie on one side of a limit, by expectation propagation.

A yes or no is the sign of a hidden function, and an output stuck at a bound hides a value beyond
it. Each such run is replaced by a value with a noise (Rasmussen and Williams 2006, section 3.6).
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from overbank.surrogates.kriging import Kriging, System

LARGEST_NOISE = 1e6


def propagate(model: Kriging, side: np.ndarray, limit: np.ndarray | float, sweeps: int) -> Kriging:
    """Update the stand-ins of the runs whose `side` is +1 (above `limit`) or -1 (below it)."""
    assert model.noise is not None
    rows = np.flatnonzero(side)
    sign, limit = side[rows], np.broadcast_to(limit, side.shape)[rows]
    matrix, trend = model.covariance.matrix(model.z, model.states), model.covariance.trend(model.z)
    y, noise = model.y.copy(), model.noise.copy()
    for _ in range(sweeps):
        system = System(matrix + np.diag(noise), trend)
        precision = system.precision_diagonal()[rows]
        mean = y[rows, 0] - system.solve(y)[0][rows, 0] / precision
        variance = np.maximum(1 / precision - noise[rows], 1e-12)
        score = np.maximum(sign * (mean - limit) / np.sqrt(variance), -30)
        ratio = np.exp(-0.5 * score**2 - log_ndtr(score)) / np.sqrt(2 * np.pi)
        shrink = np.clip(ratio * (ratio + score), 0, 0.999)
        weight = np.maximum(shrink / (1 - shrink) / variance, 1 / LARGEST_NOISE)
        value = mean + sign * np.sqrt(variance) / (ratio + score)
        # All runs move at once, which needs damping.
        old, new = 0.35 / noise[rows], 0.65 * weight
        y[rows, 0] = (old * y[rows, 0] + new * value) / (old + new)
        noise[rows] = 1 / (old + new)
    return replace(model, y=y, noise=noise)
