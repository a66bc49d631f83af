"""The water between the nodes, as a plane over each triangle.

A dry node has no water level, and its bed must not stand in for one: the river would seem to climb
the bank. So each triangle's plane is the one that `spatial/banks.py` gives to points near its three
corners. The surface goes on, level, under higher ground, and comes down to lower ground as at a
front. It ends with the last triangle that has a wet corner.
"""

from dataclasses import dataclass

import numpy as np

from overbank.maps.hazard.layers import HazardMaps
from overbank.spatial.banks import water_at

_NEAR_CORNERS = np.eye(3) + 1e-7 * (1 - 3 * np.eye(3))


@dataclass(frozen=True)
class NodeWater:
    """One map at the nodes. A dry node has its bed for a level, as in a solver's results."""

    depth: np.ndarray
    level: np.ndarray
    speed: np.ndarray

    @classmethod
    def of(cls, maps: HazardMaps, end: int, period: int) -> "NodeWater":
        """Runs that kept no level or no speed give the bed plus the depth, and zero."""
        values = {name: own[end, period].astype(float) for name, own in maps.values.items()}
        depth, bed = values["depth"], maps.ground.bed
        level = np.where(depth > 0, values.get("level", bed + depth), bed)
        return cls(depth, level, np.nan_to_num(values.get("speed", 0 * depth)))


def planes(water: NodeWater, triangles: np.ndarray, plain: bool = False) -> dict[str, np.ndarray]:
    """The `level`, `speed` and `ground` at each triangle's corners; NaN where all three are dry.

    With `plain`, each corner keeps its node's own values, for cells that lie on the nodes.
    """
    wet = (water.depth[triangles] > 0).any(axis=1)
    depth, level, speed = (own[triangles[wet]] for own in (water.depth, water.level, water.speed))
    found = {"ground": level - depth, "level": level, "speed": speed}
    if not plain:
        near = [water_at(weights, level, depth) for weights in _NEAR_CORNERS]
        found["level"] = np.column_stack([corner.level for corner in near])
        found["speed"] = np.column_stack([corner.mean(speed) for corner in near])
    whole = {name: np.full(triangles.shape, np.nan, np.float32) for name in found}
    for name, values in found.items():
        whole[name][wet] = values
    return whole
