"""A stationary process as a sum of waves with random heights, from which to draw it."""

from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]
# Functions of the points, and the standard deviation of each one's coefficient.
Features = tuple[Function, np.ndarray]
FREQUENCIES = 256


def random_waves(size: int, freedom: float, draws: int, rng: np.random.Generator) -> Features:
    """Random Fourier features (Rahimi and Recht 2007), drawn by importance.

    What the runs leave unknown lies in the tail of the spectrum, which a plain draw of a few
    hundred waves would miss. So most of them come from the spectrum stretched to several scales,
    and all are weighted back. The spectrum is Student's law, whose scale is drawn `draws` times:
    once for a radial kernel, and once per input for a product.
    """
    waves = rng.standard_normal((FREQUENCIES, size))
    if np.isfinite(freedom):
        waves /= np.sqrt(rng.chisquare(freedom, (FREQUENCIES, draws)) / freedom)
        stretches = np.array([1, 1, 1.5, 2, 3, 5, 10, 20])
    else:
        stretches = np.sqrt(1 + np.array([0, 0, 2, 4, 7, 11, 16, 25]) / size)
    waves *= np.resize(stretches, FREQUENCIES)[:, None]

    squares = (waves**2).reshape(FREQUENCIES, draws, -1).sum(axis=2) / stretches[:, None, None] ** 2
    if np.isfinite(freedom):
        squares = (freedom + size / draws) * np.log1p(squares / freedom)
    density = -0.5 * squares.sum(axis=2) - size * np.log(stretches)[:, None]
    weight = np.exp(density[0] - np.logaddexp.reduce(density, axis=0))
    return waves_of(waves, weight)


def waves_of(waves: np.ndarray, weight: np.ndarray) -> Features:
    amplitude = np.tile(np.sqrt(weight / weight.sum()), 2)
    amplitude[amplitude < 1e-12] = 0

    def features(z: np.ndarray) -> np.ndarray:
        phase = z @ waves.T.astype(z.dtype)
        values = np.empty((len(z), 2, len(waves)), z.dtype)
        np.cos(phase, out=values[:, 0])
        np.sin(phase, out=values[:, 1])
        return values.reshape(len(z), 2 * len(waves))

    return features, amplitude
