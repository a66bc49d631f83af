"""Correlation functions, with their gradients and their random features.

Every function takes points already divided by their length scales. The Matérn and Gaussian
families are those of Rasmussen and Williams (2006), chapter 4.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# Functions of the points, and the standard deviation of each one's coefficient.
Features = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]
# Takes the derivative of a loss by the matrix to its derivative by the points.
Pullback = Callable[[np.ndarray], np.ndarray]
FREQUENCIES = 256


class Kernel(Protocol):
    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...
    def within(self, z: np.ndarray) -> tuple[np.ndarray, Pullback]: ...
    def features(self, rates: np.ndarray, rng: np.random.Generator) -> Features: ...


@dataclass(frozen=True)
class Radial:
    """Matérn of this smoothness (1.5 or 2.5) in the distance; infinite gives the Gaussian."""

    smoothness: float

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._profile(a, b, slope=False)[0]

    def within(self, z: np.ndarray) -> tuple[np.ndarray, Pullback]:
        value, slope = self._profile(z, z, slope=True)

        def pullback(weight: np.ndarray) -> np.ndarray:
            pull = (weight * slope) @ np.column_stack([z, np.ones(len(z))])
            return 2 * (pull[:, :-1] - pull[:, -1:] * z)

        return value, pullback

    def features(self, rates: np.ndarray, rng: np.random.Generator) -> Features:
        return _waves(rates, 2 * self.smoothness, 1, rng)

    def _profile(self, a: np.ndarray, b: np.ndarray, slope: bool) -> tuple[np.ndarray, np.ndarray]:
        """The correlation and, if asked, minus twice its derivative by the squared distance."""
        if np.isinf(self.smoothness):
            value = _squared_distances(a, b, -0.5)
            np.maximum(value, -60, out=value)  # subnormal numbers are slow
            return np.exp(value, out=value), value
        r = _squared_distances(a, b, 2 * self.smoothness)
        np.sqrt(np.abs(r, out=r), out=r)
        np.minimum(r, 60, out=r)
        decay = np.negative(r)
        np.exp(decay, out=decay)
        if self.smoothness == 1.5:
            r += 1
            r *= decay
            return r, 3 * decay if slope else r
        value = r * (1 / 3)
        value += 1
        value *= r
        value += 1
        value *= decay
        return value, 5 / 3 * (1 + r) * decay if slope else value


class Tensor:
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

    def within(self, z: np.ndarray) -> tuple[np.ndarray, Pullback]:
        value = np.vstack([self.between(z[rows], z) for rows in blocks(len(z), len(z))])

        def pullback(weight: np.ndarray) -> np.ndarray:
            weight, pull = weight * value, np.empty_like(z)
            for rows in blocks(len(z), len(z)):
                for i, column in enumerate(5**0.5 * z.T.copy()):
                    step = column[rows, None] - column
                    rise = np.abs(step)
                    rise += 1
                    below = step * step
                    below /= rise
                    below += 3
                    step /= below
                    pull[rows, i] = np.vecdot(weight[rows], step)
            return -2 * 5**0.5 * pull

        return value, pullback

    def features(self, rates: np.ndarray, rng: np.random.Generator) -> Features:
        return _waves(rates, 5, len(rates), rng)


KERNELS: dict[str, Kernel] = {
    "Matérn 3/2": Radial(1.5),
    "Matérn 5/2": Radial(2.5),
    "Gaussian": Radial(np.inf),
    "tensor Matérn 5/2": Tensor(),
}


def blocks(rows: int, columns: int) -> list[slice]:
    """Rows in blocks small enough for a few matrices of these columns to stay in cache."""
    size = max(64, 40_000 // max(columns, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def _squared_distances(a: np.ndarray, b: np.ndarray, factor: float) -> np.ndarray:
    """`factor` times the squared distances, in a single matrix product."""
    size = a.shape[1]
    left, right = np.ones((len(a), size + 2), a.dtype), np.full((size + 2, len(b)), factor, b.dtype)
    left[:, :size], left[:, size] = a, np.vecdot(a, a)
    right[:size], right[size + 1] = -2 * factor * b.T, factor * np.vecdot(b, b)
    return left @ right


def _waves(rates: np.ndarray, freedom: float, draws: int, rng: np.random.Generator) -> Features:
    """Random Fourier features (Rahimi and Recht 2007), drawn by importance.

    What the runs leave unknown lies in the tail of the spectrum, which a plain draw of a few
    hundred waves would miss. So half of them come from the spectrum stretched to several scales,
    and all are weighted back.
    """
    size = len(rates)
    stretches = np.maximum(1, np.array([0, 0, 0, 0, 1, 2, 3, 5])[:, None] / rates.clip(1e-3))
    stretches[4:] = np.minimum(stretches[4:], np.array([2, 4, 8, 20])[:, None])
    waves = rng.standard_normal((FREQUENCIES, size))
    if np.isfinite(freedom):
        waves /= np.sqrt(rng.chisquare(freedom, (FREQUENCIES, draws)) / freedom)
    waves *= np.resize(stretches, waves.shape)

    squares = ((waves / stretches[:, None]) ** 2).reshape(8, FREQUENCIES, draws, -1).sum(axis=3)
    if np.isfinite(freedom):
        squares = (freedom + size / draws) * np.log1p(squares / freedom)
    density = -0.5 * squares.sum(axis=2) - np.log(stretches).sum(axis=1)[:, None]
    weight = np.exp(density[0] - np.logaddexp.reduce(density, axis=0))
    amplitude = np.tile(np.sqrt(weight / weight.sum()), 2)
    amplitude[amplitude < 1e-12] = 0

    def features(z: np.ndarray) -> np.ndarray:
        phase = z @ waves.T.astype(z.dtype)
        values = np.empty((len(z), 2, FREQUENCIES), z.dtype)
        np.cos(phase, out=values[:, 0])
        np.sin(phase, out=values[:, 1])
        return values.reshape(len(z), -1)

    return features, amplitude
