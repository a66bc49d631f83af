"""The inverse h-function of a pair copula, which sampling calls once per point and edge."""

from collections.abc import Callable

import numpy as np
import pyvinecopulib as pv
from scipy.interpolate import RectBivariateSpline
from scipy.special import ndtr, ndtri

BISECTED = ("frank", "bb1", "bb6", "bb7", "bb8", "tawn")  # vinecopulib takes 35 steps for these
SCORES = np.linspace(-5, 5, 81)
NEAR = 1e-4  # as a share of the tail beyond the level; Newton's step then squares the error


def inverse_h(copula: pv.Bicop, unknown: int) -> Callable[[np.ndarray], np.ndarray]:
    """Takes pairs whose column `unknown` holds a level of its conditional CDF, and gives its value.

    A table gives a guess, and one Newton step polishes it. The library takes the poor guesses.
    """
    h, exact = (copula.hfunc1, copula.hinv1) if unknown else (copula.hfunc2, copula.hinv2)
    if copula.family.name not in BISECTED:
        return exact
    grid = np.stack(np.meshgrid(SCORES, SCORES, indexing="ij"), axis=-1)
    table = ndtri(exact(ndtr(grid.reshape(-1, 2))).clip(1e-12, 1 - 1e-12))
    spline = RectBivariateSpline(SCORES, SCORES, table.reshape(grid.shape[:2]))

    def invert(pairs: np.ndarray) -> np.ndarray:
        level, guess = pairs[:, unknown], pairs.copy(order="F")
        guess[:, unknown] = ndtr(spline.ev(*ndtri(pairs).T))
        miss = h(guess) - level
        with np.errstate(all="ignore"):
            found = guess[:, unknown] - miss / copula.pdf(guess)
        good = (abs(miss) < NEAR * np.minimum(level, 1 - level)) & (found > 0) & (found < 1)
        if not good.all():
            found[~good] = exact(pairs[~good])
        return found

    return invert
