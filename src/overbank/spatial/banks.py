"""The water at a point, from the three corners of its triangle, of which some may be dry.

At a dry node, a solver's free surface is the ground. Interpolating it would tilt the river up the
bank, and put water on a quay that stands above it. So the surface of the wet corners is carried on,
level, under any corner that stands above it, and the depth is what that leaves over the point's own
ground. Where no corner stands above the water, this is plain linear interpolation.

A corner above the water may hold some itself. A film, which the solver leaves behind on slopes and
crests, is no part of the river. A sheet that runs down a slope or over a dyke is kept. One case
passes into the other gradually, since a surrogate would have to learn any jump.

The rule is Overbank's own. docs/outputs.md describes it for users, and benchmarks/bank_points.py
measures it.
"""

from dataclasses import dataclass

import numpy as np

WET = 0.01  # metres: a node under less water is dry. TELEMAC follows no maximum below it either
# The bounds of the two gradual passages are judgements.
FILM = (0.1, 0.2)  # metres: water above a deeper pool is a film up to one, a sheet from the other
EVEN_FLOW = (1 / 3, 2 / 3)  # of the deepest corner's depth: from here on, one flow covers a slope


@dataclass(frozen=True)
class Water:
    """At one point. Arrays have the leading axes of the corners' values, such as time."""

    level: np.ndarray  # below the ground at a dry point: that of the water beside it
    depth: np.ndarray
    ground: np.ndarray
    on_bank: np.ndarray  # whether water stands in the triangle, below one of its corners
    weights: np.ndarray  # of the corners, by the point's place alone
    wet_weights: np.ndarray  # of the corners in that water; `weights` if there is none
    corner_depths: np.ndarray

    def mean(self, at_corners: np.ndarray) -> np.ndarray:
        """A quantity that the water carries, averaged over the corners that are in it."""
        return (self.wet_weights * at_corners).sum(axis=-1)


def water_at(weights: np.ndarray, levels: np.ndarray, depths: np.ndarray) -> Water:
    """`levels` and `depths` have the corners on their last axis; a dry one's level is its bed.

    `weights` are those of one point, or have a row for each of many.
    """
    # A point on an edge or a node belongs to several triangles: only what they share may count.
    counted = np.where(weights > 0, np.arange(3), weights.argmax(axis=-1, keepdims=True))
    counted = np.broadcast_to(counted, levels.shape)
    levels, depths = (np.take_along_axis(v, counted, -1).astype(float) for v in (levels, depths))
    beds, wet = levels - depths, depths > WET
    lowest = np.eye(3)[levels.argmin(axis=-1)]  # stands in for the water where there is none

    # The pool is the water of the deepest corner, with the wet corners that lie below its surface.
    in_pool = beds < np.take_along_axis(levels, depths.argmax(axis=-1, keepdims=True), axis=-1)
    pool = _sum(_normalised(weights * in_pool * _ramp(depths, WET, FILM[0]), lowest) * levels)
    height = np.maximum(beds - pool, 0)

    # How far each corner counts as water: above the pool, only as part of a sheet.
    even = _ramp(depths / np.maximum(depths.max(axis=-1, keepdims=True), WET), *EVEN_FLOW)
    in_sheet = np.maximum(_ramp(depths, *FILM), even.min(axis=-1, keepdims=True))
    is_water = wet * np.where(height > 0, in_sheet, 1)
    shares = _normalised(weights * is_water, lowest)

    # Among those corners, the surface is the pool's until a sheet that runs into it stands higher.
    levelled = levels - (1 - even) * (height + np.minimum(height, depths))
    sheet = np.minimum(depths, np.where(height > 0, depths, 0).max(axis=-1, keepdims=True))
    surface = np.maximum(_sum(shares * levelled), _sum(shares * (beds + sheet)))

    # It goes on under higher ground, and comes down to lower, as at a front or behind a dyke.
    level = np.vecdot(is_water * surface + (1 - is_water) * np.minimum(levels, surface), weights)
    ground = np.vecdot(beds, weights)
    return Water(
        level=level,
        depth=np.maximum(level - ground, 0),
        ground=ground,
        on_bank=wet.any(axis=-1) & ((is_water < 1) & (levels > surface + WET)).any(axis=-1),
        weights=weights,
        wet_weights=_normalised(weights * is_water, weights),
        corner_depths=depths,
    )


def describe_bank(water: Water, is_final: bool) -> str | None:
    """In words, that the point is dry or on a bank, at the run's end or at its highest water."""
    if (water.corner_depths <= WET).all():
        state = "is dry at the end" if is_final else "stays dry"
        return f"the point {state}, with its whole triangle: its ground is at {water.ground:.2f} m"
    if not water.on_bank:
        return None
    state = f"{water.depth:.2f} m under water" if water.depth else "dry"
    when = "at the end" if is_final else "at its highest"
    return (
        f"the point straddles a bank, and is {state}: its ground is at {water.ground:.2f} m, and "
        f"the water of its wet corners at {water.level:.2f} m {when}"
    )


def _sum(at_corners: np.ndarray) -> np.ndarray:
    return at_corners.sum(axis=-1, keepdims=True)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)


def _normalised(shares: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    total = _sum(shares)
    return np.where(total > 0, shares / np.where(total > 0, total, 1), otherwise)
