"""The water of a coarse mesh, laid over the fine mesh's own ground.

Thinning moves the bed between the nodes that it keeps, by more than it moves the water's surface.
So the level is carried over, and the depth is what that leaves above the fine bed.

Those depths do not add up to the water of the run, since the two beds hold different volumes below
one level. Volumes therefore share out the water of each coarse node, which loses none.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from overbank.spatial.banks import Water, water_at
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.transfer import Thinning

_TRACE = 1e-12  # metres, so that water which lifts to no depth at all still has somewhere to go


@dataclass(frozen=True)
class Lift:
    thinning: Thinning
    fine: Mesh

    @property
    def coarse_bed(self) -> np.ndarray:
        return self.fine.bed[self.thinning.kept]

    def water(self, level: np.ndarray, depth: np.ndarray, nodes: np.ndarray | slice) -> Water:
        """At these fine nodes, from the level and the depth at every coarse one.

        The level of dry ground is the ground. A bed that moved in the run moves the fine bed too.
        """
        corners = self.thinning.corners(nodes)
        weights = self.thinning.weights[nodes].astype(float)
        weights /= weights.sum(axis=-1, keepdims=True)
        water = water_at(weights, level[corners], depth[corners])
        relief = self.fine.bed[nodes] - np.vecdot(
            self.fine.bed[self.thinning.kept[corners]], weights
        )
        ground = water.ground + relief
        # A hollow that thinning has filled in gets wet gradually, and not from a film beside it.
        deepest = water.depth + water.corner_depths.max(axis=-1)
        over_ground = np.clip(water.level - ground, 0, deepest)
        return replace(water, level=ground + over_ground, depth=over_ground, ground=ground)

    def conserved(self, depth: np.ndarray, lifted: np.ndarray) -> np.ndarray:
        """Depths at the fine nodes that hold the same volume as `depth` at the coarse ones.

        A coarse node's water goes to the fine nodes around it, by their weight, their area and
        their `lifted` depth. So none goes to dry ground behind a dyke.
        """
        fine_areas, coarse_areas = self._areas
        corners = self.thinning.corners()
        claims = self.thinning.weights * (lifted.astype(float) + _TRACE)[:, None]
        claimed = np.bincount(corners.ravel(), (claims * fine_areas[:, None]).ravel(), len(depth))
        met = coarse_areas * np.maximum(depth, 0) / claimed
        return (claims * met[corners]).sum(axis=1)

    @cached_property
    def _areas(self) -> tuple[np.ndarray, np.ndarray]:
        return self.fine.node_areas(), self.thinning.mesh(self.fine).node_areas()
