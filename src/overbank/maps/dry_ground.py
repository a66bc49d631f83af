"""Carry a field on below the ground, so that kriging meets no kink where it dries.

A dry run says only that the water stayed at or under the ground. At each location, the heights z of
all the runs are therefore taken as the most probable ones that agree with what was seen:

    minimise ½ zᵀ P z   such that   zᵢ = hᵢ in a wet run,   zᵢ ≤ 0 in a dry one,

where P is the precision matrix of universal kriging, which is blind to the trend. Dry runs far from
the shore then cease to count. That leaves each location with its wet runs and the dry ones that
border them, which is the design that Spiller et al. (2014) choose for it.

The problem is solved by Douglas–Rachford splitting (Lions and Mercier 1979). With Π the projection
on the constraints, S = (I + P/τ)⁻¹ and a relaxation λ, each iteration is

    u ← u + λ (S (2 Π(u) − u) − Π(u)),

and z = Π(u) at the end. One matrix S serves every location, so an iteration is a single product.

References
----------
Lions, P.-L. and Mercier, B. (1979). Splitting algorithms for the sum of two nonlinear operators.
    SIAM Journal on Numerical Analysis 16(6), 964–979.
Spiller, E. T., Bayarri, M. J., Berger, J. O., Calder, E. S., Patra, A. K., Pitman, E. B. and
    Wolpert, R. L. (2014). Automating emulator construction for geophysical hazard maps. SIAM/ASA
    Journal on Uncertainty Quantification 2(1), 126–152.
"""

import numpy as np

from overbank.maps.runs import FieldDesign
from overbank.surrogates.gp.covariance import Covariance

# These three are judgements. With more iterations, a test finds the exact solution.
ITERATIONS = 32
RELAXATION = 1.7  # λ: any value between 0 and 2 converges
# τ over the median eigenvalue of P. It is small, since smooth shapes are the slowest to settle.
STEP = 0.015


class WithinBounds:
    """The most probable values between bounds, along the last axis, under the precision P."""

    def __init__(self, precision: np.ndarray) -> None:
        eigenvalues, vectors = np.linalg.eigh(precision)
        tau = STEP * np.median(eigenvalues).clip(1e-6 * eigenvalues[-1]) + 1e-300
        shrinkage = tau / (tau + eigenvalues.clip(0))
        self._smoother = ((vectors * shrinkage) @ vectors.T).astype(np.float32)  # S

    def __call__(self, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        u = start.copy()
        for _ in range(ITERATIONS):
            projected = np.minimum(np.maximum(u, low), high)
            u += RELAXATION * ((2 * projected - u) @ self._smoother - projected)
        return u.clip(low, high)


class BelowGround:
    """Turns heights (locations, runs), which are 0 where dry, into heights that go on below 0."""

    def __init__(self, design: FieldDesign, covariance: Covariance) -> None:
        self._design = design
        self._within = WithinBounds(design.kriging(covariance).system.precision())

    def __call__(self, heights: np.ndarray) -> np.ndarray:
        sometimes_dry = np.flatnonzero((heights == 0).any(axis=1))
        seen = heights[sometimes_dry]
        low = np.where(seen > 0, seen, -np.inf)
        # A regime that never wets a location says nothing of the others there.
        high = np.where(self._design.floods(seen)[:, self._design.states], seen, np.inf)
        extended = heights.copy()
        extended[sometimes_dry] = self._within(seen, low, high)
        return extended
