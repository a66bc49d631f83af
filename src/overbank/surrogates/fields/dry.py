"""Carry a field on below the ground, so that kriging sees no kink where it dries.

A dry run says only that the water stayed at or under the ground. It is given the most probable
height that obeys this. Dry runs far from the shore then cease to count, which leaves each location
with its wet runs and the dry ones that border them: the design of Spiller et al. (2014).
"""

import numpy as np

from overbank.surrogates.covariance import Covariance
from overbank.surrogates.fields.layout import Design

SWEEPS, RELAXATION = 32, 1.7
STEP = 0.015  # of the median precision: small, since the smooth shapes are the slow ones to settle


class Extension:
    """Douglas–Rachford splitting (Lions and Mercier 1979), with one matrix for all locations."""

    def __init__(self, design: Design, covariance: Covariance) -> None:
        self._design = design
        precision = design.kriging(covariance).system.precision()
        sizes, axes = np.linalg.eigh(precision)
        step = STEP * np.median(sizes).clip(1e-6 * sizes[-1]) + 1e-300
        self._smooth = ((axes * (step / (step + sizes.clip(0)))) @ axes.T).astype(np.float32)

    def __call__(self, heights: np.ndarray) -> np.ndarray:
        shore = np.flatnonzero((heights == 0).any(axis=1))
        seen = heights[shore]
        low = np.where(seen > 0, seen, -np.inf)
        # A regime that never wets a location says nothing of the others there.
        high = np.where(self._design.floods(seen)[:, self._design.states], seen, np.inf)
        point = seen.copy()
        for _ in range(SWEEPS):
            allowed = np.minimum(np.maximum(point, low), high)
            point += RELAXATION * ((2 * allowed - point) @ self._smooth - allowed)
        extended = heights.copy()
        extended[shore] = point.clip(low, high)
        return extended
