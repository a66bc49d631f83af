"""The evenly spread noise from which every law is sampled.

It is Φ⁻¹(u), for points u of a scrambled Sobol' sequence. Each such point is uniform, so means have
no bias, and for a smooth function they converge faster than with independent points (Owen 1997).

Reference
    Owen, A. B. (1997). Scrambled net variance for integrals of smooth functions. Annals of
        Statistics 25, 1541–1562.
"""

import warnings

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

REACH = 1e-15  # a probability nearer than this to 1 has no digits left
TRIM = 1e-10  # vinecopulib trims its arguments this far from 0 and 1


class NormalSequence:
    """Standard normal points from a scrambled Sobol' sequence (Owen 1997)."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        self._sobol = qmc.Sobol(dimensions, rng=rng)

    def take(self, count: int) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # any count is valid, a power of two best
            # The points are multiples of 2⁻³⁰. Half a step keeps them off 0, whose score is −∞.
            return ndtri(self._sobol.random(count) + 2.0**-31)
