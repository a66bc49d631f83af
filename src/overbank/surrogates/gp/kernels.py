"""Correlation functions, with their gradients and their Fourier features.

Every function takes points that are already divided by their length scales. With d the distance
between two points (Rasmussen and Williams 2006, equations 4.9 and 4.17):

    Gaussian      k = exp(−d² / 2)
    Matérn 3/2    k = (1 + r) exp(−r),             r = √3 d
    Matérn 5/2    k = (1 + r + r² / 3) exp(−r),    r = √5 d

The tensor kernel is a product of Matérn 5/2 kernels, one for each input (Roustant et al. 2012). The
additive one is a mean of Gaussian kernels, one for each input (Durrande et al. 2012).

An analysis evaluates these at millions of points, so the arithmetic is done in place and in blocks
that stay in the processor's cache.

References
----------
Durrande, N., Ginsbourger, D. and Roustant, O. (2012). Additive covariance kernels for
    high-dimensional Gaussian process modeling. Annales de la Faculté des Sciences de Toulouse 21,
    481-499.
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
Roustant, O., Ginsbourger, D. and Deville, Y. (2012). DiceKriging, DiceOptim: two R packages for the
    analysis of computer experiments by kriging-based metamodeling and optimization. Journal of
    Statistical Software 51(1).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import block_diag

from overbank.surrogates.gp.fourier_features import (
    Features,
    Function,
    fourier_features,
    random_features,
)
from overbank.surrogates.gp.gaussian_series import GaussianSeries, terms_needed

# Takes a symmetric matrix W to ∂tr(W R)/∂z, (points, inputs), where R holds the correlations
# between the points z. The likelihood needs no more, so ∂R/∂z itself is never formed.
TraceGradient = Callable[[np.ndarray], np.ndarray]

# These set only the speed, and are judgements of what fits in a processor's cache.
BLOCK_NUMBERS = 40_000
TILE_RUNS = 300
STRIP_ROWS = 48
# From this many inputs or points, the additive kernel is quicker summed by power series.
MANY_INPUTS, MANY_POINTS = 30, 150


class Kernel(ABC):
    """A correlation function k of points that are divided by their length scales."""

    @abstractmethod
    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The correlations between the rows of `a` and those of `b`: (len(a), len(b))."""

    @abstractmethod
    def with_gradient(self, z: np.ndarray) -> tuple[np.ndarray, TraceGradient]:
        """The correlations R between the rows of `z`, and the gradient of tr(W R)."""

    @abstractmethod
    def features(self, inverse_lengths: np.ndarray, rng: np.random.Generator) -> Features:
        """Fourier features whose random sum has this correlation over the unit box."""

    def differences(self, z: np.ndarray, moved: np.ndarray) -> Iterator[np.ndarray]:
        """How k(z, z) changes as each input in turn takes its column of `moved`."""
        matrix = self.between(z, z)
        for alone in np.eye(z.shape[1], dtype=bool):
            points = np.where(alone, moved, z)
            yield self.between(points, points) - matrix

    def weighted_sum(self, runs: np.ndarray, weights: np.ndarray, dtype: type) -> Function:
        """The function z ↦ k(z, runs) @ weights, in the precision of `dtype` or better."""
        runs, weights = runs.astype(dtype), weights.astype(dtype)

        def evaluate(z: np.ndarray) -> np.ndarray:
            z, values = z.astype(dtype), np.empty((len(z), weights.shape[1]), weights.dtype)
            for rows in blocks(len(z), len(runs) * runs.itemsize // 8):
                np.matmul(self.between(z[rows], runs), weights, out=values[rows])
            return values

        return evaluate


@dataclass(frozen=True)
class Radial(Kernel):
    """A Matérn kernel of smoothness ν = 1.5 or 2.5. An infinite ν gives the Gaussian."""

    smoothness: float

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a is b:
            return self._among(a, slope=False)[0]
        return self._profile(_left(a) @ self._right(b), slope=False)[0]

    def with_gradient(self, z: np.ndarray) -> tuple[np.ndarray, TraceGradient]:
        value, slope = self._among(z, slope=True)

        def trace_gradient(weight: np.ndarray) -> np.ndarray:
            # ∂tr(W R)/∂zᵢ = 2 Σⱼ Wᵢⱼ slopeᵢⱼ (zⱼ − zᵢ)
            sums = (weight * slope) @ np.column_stack([z, np.ones(len(z))])
            return 2 * (sums[:, :-1] - sums[:, -1:] * z)

        return value, trace_gradient

    def differences(self, z: np.ndarray, moved: np.ndarray) -> Iterator[np.ndarray]:
        """Only one input's part of the squared distances is computed again."""
        squares = _left(z) @ self._right(z)
        matrix = self._profile(squares.copy(), slope=False)[0]
        for old, new in zip(z.T[:, :, None], moved.T[:, :, None], strict=True):
            left, right = [_left(new), -_left(old)], [self._right(new), self._right(old)]
            changed = np.hstack(left) @ np.vstack(right)
            changed += squares
            yield self._profile(changed, slope=False)[0] - matrix

    def features(self, inverse_lengths: np.ndarray, rng: np.random.Generator) -> Features:
        return random_features(len(inverse_lengths), 2 * self.smoothness, 1, rng)

    def weighted_sum(self, runs: np.ndarray, weights: np.ndarray, dtype: type) -> Function:
        """The same sum, over tiles of runs that stay in cache however many the runs are."""
        count = 1 + len(runs) // TILE_RUNS
        tiles: list[tuple[np.ndarray, np.ndarray]] = [
            (self._right(some.astype(dtype)), weight.astype(dtype))
            for some, weight in zip(
                np.array_split(runs, count), np.array_split(weights, count), strict=True
            )
        ]

        def evaluate(z: np.ndarray) -> np.ndarray:
            left = _left(z.astype(dtype))
            values = np.zeros((len(z), weights.shape[1]), left.dtype)
            for rows in blocks(len(z), len(runs) // count * left.itemsize // 8):
                for right, weight in tiles:
                    values[rows] += self._profile(left[rows] @ right, slope=False)[0] @ weight
            return values

        return evaluate

    def _among(self, z: np.ndarray, slope: bool) -> tuple[np.ndarray, np.ndarray]:
        """`_profile` between the rows of `z`. Strips below the diagonal are mirrored above it."""
        left, right = _left(z), self._right(z)
        if len(z) < 2 * STRIP_ROWS:
            return self._profile(left @ right, slope)
        # The Gaussian is its own slope.
        found = np.empty((2 if slope and np.isfinite(self.smoothness) else 1, len(z), len(z)))
        for start in range(0, len(z), STRIP_ROWS):
            end = start + STRIP_ROWS
            strips = self._profile(left[start:end] @ right[:, :end], slope)
            for matrix, strip in zip(found, strips, strict=False):
                matrix[start:end, :end] = strip
                matrix[:start, start:end] = strip[:, :start].T
        return found[0], found[-1]

    def _right(self, b: np.ndarray) -> np.ndarray:
        """The factor that `_left(a)` multiplies to give r² = 2 ν d², or else −d² / 2.

        It uses d² = −2 a·b + |a|² + |b|², so that one matrix product gives all the distances.
        """
        factor = -0.5 if np.isinf(self.smoothness) else 2 * self.smoothness
        return factor * np.vstack([-2 * b.T, np.ones(len(b), b.dtype), np.vecdot(b, b)])

    def _profile(self, r: np.ndarray, slope: bool) -> tuple[np.ndarray, np.ndarray]:
        """k and, if `slope`, −2 ∂k/∂(d²). It overwrites `r`, which holds what `_right` says."""
        if np.isinf(self.smoothness):
            r.clip(-60, 0, out=r)  # subnormal numbers are slow
            return np.exp(r, out=r), r
        np.sqrt(r.clip(0, 3600, out=r), out=r)
        decay = np.negative(r)
        np.exp(decay, out=decay)
        if self.smoothness == 1.5:
            r += 1
            r *= decay
            return r, 3 * decay if slope else r
        value = r * (1 / 3)  # 1 + r + r² / 3, by Horner's rule
        value += 1
        value *= r
        value += 1
        value *= decay
        return value, 5 / 3 * (1 + r) * decay if slope else value


class Tensor(Kernel):
    """A product of one Matérn 5/2 per input, as in DiceKriging (Roustant et al. 2012)."""

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        value = np.ones((len(a), len(b)), a.dtype)
        total, gap, factor = np.zeros_like(value), np.empty_like(value), np.empty_like(value)
        for i, (left, right) in enumerate(zip(5**0.5 * a.T, 5**0.5 * b.T.copy(), strict=True)):
            np.abs(np.subtract(left[:, None], right, out=gap), out=gap)
            total -= gap
            np.multiply(gap, 1 / 3, out=factor)
            factor += 1
            factor *= gap
            factor += 1
            value *= factor
            if i % 8 == 7 or i == a.shape[1] - 1:  # often enough for the product not to overflow
                value *= np.exp(total, out=total)
                total[:] = 0
        return value

    def with_gradient(self, z: np.ndarray) -> tuple[np.ndarray, TraceGradient]:
        value = np.vstack([self.between(z[rows], z) for rows in blocks(len(z), len(z))])

        def trace_gradient(weight: np.ndarray) -> np.ndarray:
            # In one input, with s = √5 (zᵢ − zⱼ): ∂log k/∂zᵢ = −√5 s / (3 + s² / (1 + |s|)).
            weight, sums = weight * value, np.empty_like(z)
            for rows in blocks(len(z), len(z)):
                for i, column in enumerate(5**0.5 * z.T.copy()):
                    step = column[rows, None] - column
                    rise = np.abs(step)
                    rise += 1
                    denominator = step * step
                    denominator /= rise
                    denominator += 3
                    step /= denominator
                    sums[rows, i] = np.vecdot(weight[rows], step)
            return -2 * 5**0.5 * sums

        return value, trace_gradient

    def features(self, inverse_lengths: np.ndarray, rng: np.random.Generator) -> Features:
        return random_features(len(inverse_lengths), 5, len(inverse_lengths), rng)


class Additive(Kernel):
    """The mean of one Gaussian per input: effects that do not interact (Durrande et al. 2012)."""

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        counts = _series_terms(a, b)
        left = GaussianSeries(a, counts).terms
        value = left.T @ (left if a is b else GaussianSeries(b, counts).terms)
        for i in np.flatnonzero(counts == 0):
            own = a[:, i : i + 1]
            value += KERNELS["Gaussian"].between(own, own if a is b else b[:, i : i + 1])
        value /= a.shape[1]
        return value

    def with_gradient(self, z: np.ndarray) -> tuple[np.ndarray, TraceGradient]:
        counts = _series_terms(z, z)
        series = GaussianSeries(z, counts)
        value, gradients = series.terms.T @ series.terms, {}
        for i in np.flatnonzero(counts == 0):
            own, gradients[i] = KERNELS["Gaussian"].with_gradient(z[:, i : i + 1])
            value += own

        def trace_gradient(weight: np.ndarray) -> np.ndarray:
            found = series.trace_gradient(weight)
            for i, gradient in gradients.items():
                found[:, i : i + 1] = gradient(weight)
            return found / z.shape[1]

        value /= z.shape[1]
        return value, trace_gradient

    def differences(self, z: np.ndarray, moved: np.ndarray) -> Iterator[np.ndarray]:
        one = KERNELS["Gaussian"].between
        for old, new in zip(z.T[:, :, None], moved.T[:, :, None], strict=True):
            yield (one(new, new) - one(old, old)) / z.shape[1]

    def weighted_sum(self, runs: np.ndarray, weights: np.ndarray, dtype: type) -> Function:
        """The same sum, at a cost that does not grow with the runs.

        It is a sum of smooth functions of one input, each of which a Chebyshev series gives
        closely. The series cover the runs and a tenth of their span on either side; farther points
        are summed directly.
        """
        directly = super().weighted_sum(runs, weights, float)
        centre, reach = (runs.max(0) + runs.min(0)) / 2, 0.6 * np.ptp(runs, axis=0) + 1e-9
        degree = int(14 + 7 * reach.max())
        nodes = chebyshev.chebpts1(degree + 1)
        series = []
        for column, middle, half in zip(runs.T, centre, reach, strict=True):
            near = KERNELS["Gaussian"].between(middle + half * nodes[:, None], column[:, None])
            series.append(chebyshev.chebfit(nodes, near @ weights / len(centre), degree))
        coefficients = np.stack(series, axis=1).reshape(-1, weights.shape[1])

        def evaluate(z: np.ndarray) -> np.ndarray:
            t, values = (z - centre) / reach, np.empty((len(z), weights.shape[1]))
            for rows in blocks(len(z), len(coefficients) // 8):
                basis = np.moveaxis(chebyshev.chebvander(t[rows].T.clip(-1, 1), degree), 2, 0)
                values[rows] = basis.reshape(len(coefficients), -1).T @ coefficients
            far = (np.abs(t) > 1).any(axis=1)
            values[far] = directly(z[far])
            return values

        return evaluate

    def features(self, inverse_lengths: np.ndarray, rng: np.random.Generator) -> Features:
        """Features on a regular grid of frequencies for each input, with no random draw.

        The midpoint rule over the normal spectrum, cut at 7, gives a kernel that recurs. It does so
        only after 1.2 boxes and seven length scales, so within the box it cannot be told from the
        Gaussian.
        """
        steps = 2 * np.pi / (1.2 * inverse_lengths + 7)
        grids = [np.arange(step / 2, 7, step) for step in steps]
        frequencies = block_diag(*(grid[:, None] for grid in grids))
        weights = [np.exp(-0.5 * grid**2) for grid in grids]
        return fourier_features(
            frequencies, np.concatenate([weight / weight.sum() for weight in weights])
        )


KERNELS: dict[str, Kernel] = {
    "additive": Additive(),
    "Matérn 3/2": Radial(1.5),
    "Matérn 5/2": Radial(2.5),
    "Gaussian": Radial(np.inf),
    "tensor Matérn 5/2": Tensor(),
}


def blocks(rows: int, columns: int) -> list[slice]:
    """Slices of `rows`, small enough for a few matrices with these columns to stay in cache."""
    size = max(64, BLOCK_NUMBERS // max(columns, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def _series_terms(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each input, the terms of its `GaussianSeries`; none where it is summed directly."""
    if a.shape[1] < MANY_INPUTS and min(len(a), len(b)) < MANY_POINTS:
        return np.zeros(a.shape[1], int)
    return terms_needed(np.abs(np.vstack([a, b])).max(axis=0))


def _left(a: np.ndarray) -> np.ndarray:
    return np.column_stack([a, np.vecdot(a, a), np.ones(len(a), a.dtype)])
