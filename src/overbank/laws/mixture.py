"""Gaussian mixtures over normal scores, whose every conditional law is known in closed form.

    p(z) = Σ_k π_k N(z; μ_k, Σ_k)

Given the held scores z_h, component k has a probability proportional to π_k N(z_h; μ_k,h, Σ_k,hh).
Within it, a free draw z* becomes a conditional one by Matheron's rule (Chilès and Delfiner 2012,
where it is conditioning by kriging):

    z = z* + Σ_·h Σ_hh⁻¹ (z_h − z*_h).

Reference
    Chilès, J.-P. and Delfiner, P. (2012). Geostatistics: Modeling Spatial Uncertainty, 2nd edition.
        Wiley.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from overbank.laws.sampling import REACH

BLOCK = 512  # points whose whitened values, for every law, stay in cache

Sampler = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # from normal noise to scores


def rows_by_pattern(held: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each different row of a boolean array, with the indices where it occurs."""
    packed = np.packbits(held, axis=1)
    order = np.lexsort(packed.T)
    starts = np.flatnonzero((np.diff(packed[order], axis=0) != 0).any(axis=1)) + 1
    for rows in np.split(order, starts) if len(order) else ():
        yield held[rows[0]], rows


def _log_normals(z: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The log density of each normal law at each point, (laws, n), in the precision of `z`."""
    inverse = np.linalg.inv(np.linalg.cholesky(covariances))
    affine = np.concatenate(np.concatenate([inverse, -inverse @ means[..., None]], axis=2))
    points = np.vstack([z.T, np.ones(len(z), np.float32)])
    affine, squares = affine.astype(points.dtype), np.empty((len(means), len(z)), points.dtype)
    for start in range(0, len(z), BLOCK):
        block = points[:, start : start + BLOCK]
        white = (affine @ block).reshape(*means.shape, block.shape[1])
        np.einsum("kin,kin->kn", white, white, out=squares[:, start : start + BLOCK])
    squares *= -0.5
    squares += _column(np.log(np.einsum("kii->ki", inverse) / np.sqrt(2 * np.pi)).sum(1), squares)
    return squares


def _column(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return values.astype(like.dtype)[:, None]


class Mixture:
    """A mixture of normal laws. With one component it is the Gaussian copula."""

    reach = REACH

    def __init__(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> None:
        self.weights, self.means, self.covariances = weights, means, covariances
        self._roots = np.linalg.cholesky(covariances)

    @classmethod
    def gaussian(cls, correlation: np.ndarray) -> "Mixture":
        return cls(np.ones(1), np.zeros((1, len(correlation))), correlation[None])

    @classmethod
    def fit(cls, z: np.ndarray, sizes: tuple[int, ...]) -> "Mixture":
        """The best by BIC among mixtures with these numbers of components."""
        from sklearn.mixture import GaussianMixture  # slow to import, and seldom needed

        with warnings.catch_warnings(action="ignore"):  # an unconverged fit is still a mixture
            fits = [
                GaussianMixture(size, init_params="k-means++", max_iter=60, random_state=0).fit(z)
                for size in sizes
            ]
        best = min(fits, key=lambda fit: fit.bic(z))
        return cls(best.weights_, best.means_, best.covariances_)

    def margin(self, columns: list[int]) -> "Mixture":
        """The law of these columns alone."""
        return Mixture(
            self.weights, self.means[:, columns], self.covariances[:, columns][:, :, columns]
        )

    def logpdf(self, z: np.ndarray) -> np.ndarray:
        """In single precision, and far quicker, if `z` is."""
        parts = _log_normals(z, self.means, self.covariances)
        parts += _column(np.log(self.weights), parts)
        top = parts.max(axis=0)  # SciPy's logsumexp takes three times as long
        parts -= top
        parts.clip(-60, 0, out=parts)  # subnormal numbers are slow
        return top + np.log(np.exp(parts, out=parts).sum(axis=0))

    def conditional_sample(
        self, z: np.ndarray, held: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw what is not held, given what is."""
        drawn = np.empty(noise.shape)
        for pattern, rows in rows_by_pattern(held):
            given = self.given(pattern, z[rows][:, pattern])
            drawn[rows] = given(noise[rows], rng)
        return np.where(held, z, drawn)

    def given(self, pattern: np.ndarray, known: np.ndarray) -> Sampler:
        """A sampler for points whose columns in `pattern` are `known`.

        Its noise may stack several draws for each point: (..., n, size).
        """
        across = self.covariances[:, pattern]
        within = across[:, :, pattern]
        gains, odds = np.linalg.solve(within, across), np.ones((1, len(known)))
        if len(self.weights) > 1:
            fit = _log_normals(known, self.means[:, pattern], within)
            odds = softmax(fit + np.log(self.weights)[:, None], axis=0)
            for before, own in pairwise(odds):  # a cumulative sum; NumPy's is slow on this axis
                own += before

        def sample(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            part = np.zeros(noise.shape[:-1], np.uint8)
            if len(self.weights) > 1:
                level = rng.random(part.shape)
                for edge in odds[:-1]:
                    part += level > edge
            order = np.argsort(part, axis=None, kind="stable")
            own = noise.reshape(len(order), -1).take(order, axis=0)
            held = known.take(order % len(known), axis=0)
            # Matheron's rule: draw freely, then shift by the regression on what is held.
            for k, (start, stop) in enumerate(pairwise([0, *np.bincount(part.ravel()).cumsum()])):
                free = self.means[k] + own[start:stop] @ self._roots[k].T
                own[start:stop] = free + (held[start:stop] - free[:, pattern]) @ gains[k]
            drawn = np.empty(own.shape)
            drawn[order] = own
            return drawn.reshape(noise.shape)

        return sample
