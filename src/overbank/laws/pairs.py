"""Pair copulas, which vinecopulib evaluates, and the inverse of their h-functions.

The config follows the conventions of R's VineCopula, which differ from vinecopulib's in the signs
of rotated copulas and in Tawn's. `vine.py` defines the h-function.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyvinecopulib as pv
from scipy.interpolate import RectBivariateSpline
from scipy.special import ndtr, ndtri

from overbank.config.dependence import COPULAS, Dependence
from overbank.laws.student import StudentCopula

# vinecopulib inverts the h-functions of these families by 35 steps of bisection.
BISECTED = ("frank", "bb1", "bb6", "bb7", "bb8", "tawn")
# The two values below are judgements. They change the time taken, and hardly the result.
SCORES = np.linspace(-5, 5, 81)  # the normal scores at which an inverse is tabulated
NEAR = 1e-4  # the miss of a good guess, as a share of the tail; Newton's step then squares it


def pair_copula(edge: Dependence) -> pv.Bicop:
    """The copula of (u, v) = `edge.pair`. Both libraries rotate in the same direction."""
    family, parameters = edge.copula, edge.unrotated_parameters
    if family == "independence":
        return pv.Bicop()
    if family in ("tawn1", "tawn2"):
        theta, psi = parameters
        family, parameters = "tawn", [psi, 1, theta] if family == "tawn1" else [1, psi, theta]
    return pv.Bicop(
        family=getattr(pv.families, family),
        rotation=edge.rotation,
        parameters=np.array(parameters, float)[:, None],
    )


def quick_copula(edge: Dependence) -> pv.Bicop | StudentCopula:
    """The same copula, for evaluation at many points."""
    return StudentCopula(*edge.parameters) if edge.copula == "student" else pair_copula(edge)


def config_keys(copula: pv.Bicop) -> dict[str, Any]:
    """`copula`, `rotation` and `parameters` of the edge that gives this copula back."""
    family, values = copula.family.name, copula.parameters.ravel().tolist()
    if family == "indep":
        return {"copula": "independence"}
    if family == "tawn":
        first, second, theta = values
        if 1 not in (first, second):
            raise ValueError("VineCopula's Tawn copulas have one asymmetry parameter at 1")
        family, values = ("tawn1", [theta, first]) if second == 1 else ("tawn2", [theta, second])
    if copula.rotation in (90, 270):
        values = [-v if p.signed else v for p, v in zip(COPULAS[family], values, strict=True)]
    return {"copula": family, "rotation": copula.rotation, "parameters": values}


def inverse_h(copula: pv.Bicop | StudentCopula, unknown: int) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse h-function, which sampling calls once per point and edge.

    It takes pairs whose column `unknown` holds a level of the conditional CDF, and gives the value
    at that level. A table gives a guess, and one Newton step polishes it. Where the guess is poor,
    vinecopulib's own inverse is used.
    """
    h, exact = (copula.hfunc1, copula.hinv1) if unknown else (copula.hfunc2, copula.hinv2)
    if isinstance(copula, StudentCopula) or copula.family.name not in BISECTED:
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
