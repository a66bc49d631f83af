"""Student's pair copula, with the methods of vinecopulib's and several times its speed.

With x and y the quantiles of Student's law t_ν at u and v (Aas et al. 2009, cited in `vine.py`),

    c(u, v) = K [(1 + x²/ν) (1 + y²/ν)]^((ν + 1) / 2)
                / [1 + (x² − 2ρxy + y²) / (ν (1 − ρ²))]^((ν + 2) / 2),
    h(v | u) = t_ν+1((y − ρx) / s),    s² = (ν + x²) (1 − ρ²) / (ν + 1),

where K = Γ(ν/2 + 1) Γ(ν/2) / (Γ((ν + 1) / 2)² √(1 − ρ²)). Nearly all the time goes to t_ν and its
inverse. But the asinh of a quantile is a very smooth function of its normal score, so splines give
both to about ten digits.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln, ndtr, ndtri, stdtr, stdtrit

from overbank.laws.sampling import TRIM

KNOTS = 1000
SCORE_REACH = 7.0  # of the splines; beyond the score of TRIM


def _odd_spline(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The odd function through these points, whose `x` rise evenly from 0; constant beyond them.

    SciPy's own evaluation searches for each point's piece, which even knots make needless.
    """
    pieces = CubicSpline(np.r_[-x[:0:-1], x], np.r_[-y[:0:-1], y]).c
    step, reach = x[1], x[-1] * (1 - 1e-12)

    def evaluate(at: np.ndarray) -> np.ndarray:
        offset = np.clip(at, -reach, reach) + x[-1]
        piece = np.fmax(offset / step, 0).astype(np.intp)
        offset -= piece * step
        value = pieces[0].take(piece)
        for coefficients in pieces[1:]:
            value *= offset
            value += coefficients.take(piece)
        return value

    return evaluate


@lru_cache(maxsize=64)  # plausible laws make the same vine many times
class _StudentLaw:
    """The CDF and the quantiles of t_ν."""

    def __init__(self, nu: float) -> None:
        # The lower tail keeps its digits, and the upper one is its mirror image.
        reach = np.arcsinh(-stdtrit(nu, ndtr(-SCORE_REACH)))
        sizes = np.linspace(0, reach, KNOTS)
        scores = -ndtri(stdtr(nu, -np.sinh(sizes)))
        even = np.linspace(0, SCORE_REACH, KNOTS)
        self._score = _odd_spline(sizes, scores)
        self._size = _odd_spline(even, CubicSpline(scores, sizes)(even))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return ndtr(self._score(np.arcsinh(x)))

    def ppf(self, u: np.ndarray) -> np.ndarray:
        return np.sinh(self._size(ndtri(u.clip(TRIM, 1 - TRIM))))


class StudentCopula:
    """Each method takes pairs (u, v), as an array of (points, 2)."""

    def __init__(self, rho: float, nu: float) -> None:
        self.rho, self.nu = rho, nu
        self._margin, self._conditional = _StudentLaw(nu), _StudentLaw(nu + 1)

    def pdf(self, pairs: np.ndarray) -> np.ndarray:
        rho, nu, (x, y) = self.rho, self.nu, self._margin.ppf(pairs.T)
        constant = gammaln(nu / 2 + 1) + gammaln(nu / 2) - 2 * gammaln((nu + 1) / 2)
        joint = 1 + (x**2 + (y - rho * x) ** 2 / (1 - rho**2)) / nu
        margins = (1 + x**2 / nu) * (1 + y**2 / nu)
        logarithm = constant + (nu + 1) / 2 * np.log(margins) - (nu + 2) / 2 * np.log(joint)
        return np.exp(logarithm) / np.sqrt(1 - rho**2)

    def _scale(self, x: np.ndarray) -> np.ndarray:
        """The s above."""
        return np.sqrt((self.nu + x**2) * (1 - self.rho**2) / (self.nu + 1))

    def hfunc1(self, pairs: np.ndarray) -> np.ndarray:
        """h(v | u)."""
        x, y = self._margin.ppf(pairs.T)
        return self._conditional.cdf((y - self.rho * x) / self._scale(x))

    def hinv1(self, pairs: np.ndarray) -> np.ndarray:
        """The v at which h(v | u) is the second of the pair."""
        x, standard = self._margin.ppf(pairs[:, 0]), self._conditional.ppf(pairs[:, 1])
        return self._margin.cdf(self.rho * x + self._scale(x) * standard)

    def hfunc2(self, pairs: np.ndarray) -> np.ndarray:
        return self.hfunc1(pairs[:, ::-1])

    def hinv2(self, pairs: np.ndarray) -> np.ndarray:
        return self.hinv1(pairs[:, ::-1])
