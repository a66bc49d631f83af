"""First guesses of a field on the fine mesh, from the coarse runs.

Still water is flat, so the better guess of a depth is most often the coarse level less the fine
bed. The level is interpolated between the wet corners only, since that of a dry one is just the top
of a bank. A sheet of water on a slope follows the ground instead, and there the coarse depth itself
is the better guess. Both are offered, and so is no guess at all; `correction` weighs them.

The guesses go on below the ground (`dry_ground`), so they tell how far a dry node is from flooding.
"""

from dataclasses import dataclass

import numpy as np

from overbank.maps.blocks import centred, in_blocks
from overbank.maps.coarse.transfer import Transfer
from overbank.maps.covariances import PooledFit
from overbank.maps.emulator import emulated_locations
from overbank.maps.runs import FieldDesign

DRY_WEIGHT = 1e-9  # of a dry corner against a wet one: it counts only if none is wet


@dataclass(frozen=True)
class Floors:
    """The levels that heights are measured from, in each coarse run: (nodes, coarse runs)."""

    coarse: np.ndarray
    fine: np.ndarray


class CarriedField:
    def __init__(
        self,
        design: FieldDesign,
        heights: np.ndarray,
        transfer: Transfer,
        floors: Floors | None = None,
        threads: int = 1,
    ) -> None:
        """`heights` (coarse locations, runs) are 0 where dry. A level needs `floors`."""
        self.design, self._transfer, self._floors = design, transfer, floors
        self._wet = heights > 0
        self._ever_wet = np.asarray(self._wet.any(axis=1, keepdims=True))
        wet = emulated_locations(self._ever_wet[:, 0])
        pooled = PooledFit.fit(design, heights[wet], threads)
        self.covariance = pooled.covariance
        self._extended = heights.copy()
        self._extended[wet] = np.where(self._wet[wet], heights[wet], pooled.extended.clip(max=0))
        self._floods = design.floods(heights)
        if floors:
            self._levels = self._extended + floors.coarse
            self._counts = self._wet + np.float32(DRY_WEIGHT) * self._ever_wet

    def products(self) -> np.ndarray:
        """(coarse runs, coarse runs): the products of their centred fields."""

        def product(block: slice) -> np.ndarray:
            values = centred(self._extended[block].astype(float))
            return values.T @ values

        return np.sum(list(in_blocks(product, len(self._extended))), axis=0)

    def floods(self, nodes: np.ndarray | slice) -> np.ndarray:
        """(nodes, states): whether some coarse run wets a corner around the node."""
        return self._transfer.any(self._floods, nodes)

    def guesses(self, nodes: np.ndarray | slice) -> np.ndarray:
        """(guesses, nodes, coarse runs). The first ignores the coarse water."""
        direct = self._transfer(self._extended, nodes, self._ever_wet)
        if not self._floors:
            return np.array([np.zeros_like(direct), direct])
        floor = self._floors.fine[nodes]
        from_level = self._transfer(self._levels, nodes, self._counts) - floor
        reached = self._transfer.any(self._wet, nodes)
        from_level = np.where(reached, from_level, np.minimum(from_level, direct))
        from_level[~self.floods(nodes).any(axis=1)] = 0
        dug = np.broadcast_to(floor.max(axis=1, keepdims=True) - floor, direct.shape)  # by a breach
        return np.array([dug, direct, from_level])
