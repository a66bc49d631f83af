"""The water of a coarse mesh, laid over the fine mesh's own ground.

Thinning moves the bed between the nodes that it keeps, by more than it moves the water's surface.
So the level is carried over, and the depth is what that leaves above the fine bed.
"""

from dataclasses import dataclass, replace

import numpy as np

from overbank.spatial.banks import Water, water_at
from overbank.spatial.thinning.transfer import Thinning


@dataclass(frozen=True)
class Lift:
    thinning: Thinning
    fine_bed: np.ndarray

    @property
    def coarse_bed(self) -> np.ndarray:
        return self.fine_bed[self.thinning.kept]

    def water(self, level: np.ndarray, depth: np.ndarray, nodes: np.ndarray | slice) -> Water:
        """At these fine nodes, from the level and the depth at every coarse one.

        The level of dry ground is the ground. A bed that moved in the run moves the fine bed too.
        """
        corners = self.thinning.corners(nodes)
        weights = self.thinning.weights[nodes].astype(float)
        weights /= weights.sum(axis=-1, keepdims=True)
        water = water_at(weights, level[corners], depth[corners])
        relief = self.fine_bed[nodes] - np.vecdot(
            self.fine_bed[self.thinning.kept[corners]], weights
        )
        ground = water.ground + relief
        # A hollow that thinning has filled in gets wet gradually, and not from a film beside it.
        deepest = water.depth + water.corner_depths.max(axis=-1)
        over_ground = np.clip(water.level - ground, 0, deepest)
        return replace(water, level=ground + over_ground, depth=over_ground, ground=ground)
