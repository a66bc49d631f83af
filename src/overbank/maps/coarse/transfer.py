"""Linear interpolation from the nodes of a coarse mesh to those of a fine one.

The two meshes need share no node. A fine node beyond the coarse mesh takes its nearest coarse node.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from overbank.maps.breaches import LOWERED
from overbank.spatial.mesh import Mesh, opposite_areas

LEAST_WEIGHT = 1e-6  # so that a node on a corner that is left out still has the other two


@dataclass(frozen=True)
class Transfer:
    corners: np.ndarray  # (fine nodes, 3): the coarse nodes around each
    weights: np.ndarray

    @classmethod
    def identity(cls, count: int) -> "Transfer":
        """For fields that have the same locations, as series do."""
        return cls(np.arange(count)[:, None], np.ones((count, 1), np.float32))

    @classmethod
    def between(cls, coarse: Mesh, fine: Mesh) -> "Transfer":
        from matplotlib.tri import Triangulation

        places = np.column_stack([fine.x, fine.y])
        nearest = KDTree(np.column_stack([coarse.x, coarse.y])).query(places)[1]
        corners, weights = nearest[:, None].repeat(3, axis=1), np.ones((len(places), 3))
        finder = Triangulation(coarse.x, coarse.y, coarse.triangles).get_trifinder()
        found = np.asarray(finder(fine.x, fine.y))
        inside = found >= 0
        around = corners[inside] = coarse.triangles[found[inside]]
        areas = opposite_areas(
            coarse.x[around] - fine.x[inside, None], coarse.y[around] - fine.y[inside, None]
        )
        weights[inside] = (areas / areas.sum(axis=1, keepdims=True)).clip(LEAST_WEIGHT)
        return cls(corners, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))

    def only(self, wanted: np.ndarray) -> "Transfer":
        """Nothing is carried to the fine nodes that are not `wanted`."""
        return replace(self, weights=self.weights * wanted[:, None])

    def any(self, marks: np.ndarray, nodes: np.ndarray | slice) -> np.ndarray:
        """Whether a corner around each of these nodes is marked, in each column of `marks`."""
        return (marks[self.corners[nodes]] & (self.weights[nodes, :, None] > 0)).any(axis=1)

    def __call__(
        self, values: np.ndarray, nodes: np.ndarray | slice, counts: np.ndarray | None = None
    ) -> np.ndarray:
        """From `values` (coarse nodes, runs) to these fine nodes.

        Each corner's weight is multiplied by its `counts`, which has the shape of `values` or one
        column. Where no corner counts, the result is 0.
        """
        corners, weights = self.corners[nodes], self.weights[nodes, :, None]
        if counts is not None:
            weights = weights * counts[corners]
            weights /= weights.sum(axis=1, keepdims=True).clip(1e-30)
        return (weights * values[corners]).sum(axis=1)


def carried_beds(
    transfer: Transfer,
    beds: tuple[np.ndarray, np.ndarray],
    final_beds: tuple[np.ndarray, np.ndarray],
    twins: np.ndarray,
) -> np.ndarray:
    """The fine bed at the end of each coarse run, with its breaches: (fine nodes, coarse runs).

    `beds` and `final_beds` are the coarse and then the fine mesh's. `twins` gives the coarse run at
    the inputs of each of those fine runs.

    A fine node is erodible if a fine run shows so; if none tells, it is so if its erodible corners
    weigh as much as they do at the nodes that are known to be. It gives way if most of those
    corners do, and falls to their level.
    """
    (coarse_bed, bed), (coarse_final, fine_final) = beds, final_beds
    fell = coarse_final < coarse_bed[:, None] - LOWERED
    erodible = fell.any(axis=1, keepdims=True)
    near = np.flatnonzero(transfer.any(erodible, slice(None)))
    bottoms = transfer(coarse_final, near, fell)
    falls = (transfer(fell, near, erodible) > 0.5) & (bottoms < bed[near, None] - LOWERED)

    seen = (fine_final[near] < bed[near, None] - LOWERED).any(axis=1)
    told, weights = seen | falls[:, twins].any(axis=1), transfer(erodible, near)[:, 0]
    falls &= np.where(told, seen, weights >= _threshold(weights[told], seen[told]))[:, None]
    carried = bed.astype(np.float32)[:, None].repeat(coarse_final.shape[1], axis=1)
    carried[near] = np.where(falls, bottoms, carried[near])
    return carried


def _threshold(weights: np.ndarray, marked: np.ndarray) -> float:
    """The least weight, from a half up, that best parts the marked nodes from the rest."""
    candidates = np.linspace(0.5, 0.999, 100)
    return float(min(candidates, key=lambda each: np.count_nonzero((weights >= each) != marked)))
