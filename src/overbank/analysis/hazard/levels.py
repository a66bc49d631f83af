"""Return levels, read from a weighted sample.

If point i has the value yᵢ and stands for fᵢ floods a year, the level z is passed

    F(z) = Σ fᵢ 1[yᵢ > z]

times a year, and the level of the return period T solves F(z) = 1 / T. Each point is taken to lie
in the middle of its own share, and levels between points are interpolated. A floor that several
points share, such as dry ground, begins where the higher points end: the first point on it may be
an everyday flood, whose share would otherwise carry a far rarer level past 1 / T.
"""

import numpy as np
from numpy.typing import ArrayLike

# An error of a level matters beyond the first of these shares of the curve's rise up to that level.
# On a plateau there is no rise, and the second, of the whole curve's, serves. Both are judgements.
OF_ITS_RISE, OF_WHOLE_RISE = 0.1, 0.01


def return_levels(values: np.ndarray, frequencies: np.ndarray, targets: ArrayLike) -> np.ndarray:
    """The levels that are passed as often as each of `targets`: (targets, columns).

    `values` is (points, columns), and `frequencies` is (points,), in the unit of the targets.
    """
    counted = frequencies > 0
    columns, frequencies = np.ascontiguousarray(values[counted].T), frequencies[counted]
    levels = np.full((len(columns), np.size(targets)), np.nan)
    for level, column in zip(levels, columns, strict=True) if counted.any() else ():
        order = np.argsort(column)[::-1]
        shares = frequencies[order]
        passed = np.cumsum(shares) - shares / 2
        if len(floor := np.flatnonzero(column[order] == column[order[-1]])) > 1:
            passed[floor] -= shares[floor] / 2
        level[:] = np.interp(targets, passed, column[order])  # type: ignore[arg-type]
    return levels.T


def exceedance(values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """How often each point's value is reached or passed, in each column: (points, columns)."""
    found = np.empty(values.shape)
    for k, column in enumerate(values.T):
        _, place = np.unique(-column, return_inverse=True)
        found[:, k] = np.cumsum(np.bincount(place, frequencies))[place]
    return found


def material_error(curve: np.ndarray, level: float) -> float:
    """The least error that matters in this level, on a curve that starts at everyday floods."""
    return float(max(OF_ITS_RISE * abs(level - curve[0]), OF_WHOLE_RISE * np.ptp(curve)))
