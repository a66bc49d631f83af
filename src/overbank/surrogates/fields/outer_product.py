"""The outer-product emulator (Rougier 2008), whose covariance is inputs ⊗ space ⊗ time + noise.

In the eigenvectors of the three factors that matrix is diagonal, so it is never formed.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from overbank.surrogates.fields.emulator import Latent
from overbank.surrogates.fields.kronecker import Factor, leading, nearest_kronecker
from overbank.surrogates.fields.scales import Pooled

KEPT_VARIANCE = 0.99999  # of the factors over space and time; the rest is noise


def outer_product(pooled: Pooled, times: int = 1) -> Latent:
    """The locations are points, each with this many `times` in a row."""
    values, system = pooled.extended, pooled.design.kriging(pooled.covariance).system
    # The factor over the inputs, in the directions that each location's own trend leaves free.
    precisions, contrasts = np.linalg.eigh(system.precision())
    by_input = 1 / precisions[-system.freedom :].clip(1e-12 * precisions[-1] + 1e-30)
    contrasts = contrasts[:, -system.freedom :].astype(np.float32)
    residual = (values - values[:, :1]) @ contrasts
    (by_point, space), (by_time, time) = _factors(residual, times)

    turned = (space.T @ residual.reshape(len(space), -1)).reshape(-1, times, len(by_input))
    turned = time.T @ turned
    spectrum = by_point[:, None, None] * by_time[:, None] * by_input
    inside, whole = np.sum(turned**2, dtype=float), np.vecdot(residual, residual).sum(dtype=float)
    ratio = _likeliest_ratio(turned, spectrum, max(whole - inside, 0), residual.size)
    turned *= 1 - 1 / (1 + ratio * spectrum)
    residual -= (space @ (time @ turned).reshape(len(turned), -1)).reshape(residual.shape)
    # Kriging the runs with their noise taken off is kriging them with the whole covariance.
    cleaned = residual @ -contrasts.T
    cleaned += values
    return Latent([pooled.covariance], np.zeros(len(values), np.int16), cleaned)


def _factors(residual: np.ndarray, times: int) -> list[Factor]:
    """Over space and over time, from the covariance that the runs show."""
    if times > 1:
        samples = residual.T.reshape(residual.shape[1], -1, times).astype(float)
        return [leading(factor, KEPT_VARIANCE) for factor in nearest_kronecker(samples)]
    # A mesh has too many nodes for a matrix over them, but its rank is at most that of the runs.
    sizes, turn = leading(residual.T @ residual, KEPT_VARIANCE)
    space = residual @ (turn / sizes**0.5).astype(np.float32)
    return [(sizes / residual.shape[1], space), leading(np.ones((1, 1)), KEPT_VARIANCE)]


def _likeliest_ratio(turned: np.ndarray, spectrum: np.ndarray, outside: float, size: int) -> float:
    """Of the variance of the process to that of the noise.

    Of all `size` coefficients, those beyond the factors' eigenvectors are noise alone, and their
    squares sum to `outside`.
    """
    squares = turned.astype(float) ** 2

    def deviance(log_ratio: float) -> float:
        total = 1 + spectrum * np.exp(log_ratio)
        return np.log(total).sum() + size * np.log(np.sum(squares / total) + outside + 1e-300)

    start = -np.log(spectrum.max())
    return np.exp(minimize_scalar(deviance, bounds=(start, start + 45), options={"xatol": 0.05}).x)
