"""How a thinned mesh lies in the fine mesh that it was made from."""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError
from overbank.files import digest
from overbank.spatial.mesh import Mesh, opposite_areas
from overbank.spatial.thinning.triangles import NO_TWIN, edges, twins

_MOST_STEPS, _RESTARTS = 100, 6


@dataclass(frozen=True)
class Thinning:
    """Nodes are numbered from 0. The coarse ones keep the order that they had in the fine mesh."""

    kept: np.ndarray  # the fine number of each coarse node
    triangles: np.ndarray  # of the coarse mesh
    holder: np.ndarray  # for each fine node, the coarse triangle that holds it, or the nearest
    weights: np.ndarray  # (fine nodes, 3): of that triangle's corners

    @classmethod
    def load(cls, path: Path) -> "Thinning":
        try:
            with path.open("rb") as file:
                return cls(**np.load(file))
        except (zipfile.BadZipFile, ValueError, EOFError):
            raise OverbankError(
                f"{path} is damaged. Restore it from a backup, or delete it to have it made again."
            ) from None

    def save(self, path: Path) -> None:
        np.savez(
            path, kept=self.kept, triangles=self.triangles, holder=self.holder, weights=self.weights
        )

    @cached_property
    def name(self) -> str:
        """The same for the same nodes and triangles, however they were stored."""
        return digest([self.kept.tolist(), self.triangles.tolist()])

    def mesh(self, fine: Mesh) -> Mesh:
        kept = self.kept
        scales = None if fine.scales is None else fine.scales[kept]
        return Mesh(fine.x[kept], fine.y[kept], self.triangles, fine.bed[kept], scales)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The coarse number of each fine node, or -1 if it was removed."""
        numbers = np.full(len(self.holder), -1)
        numbers[self.kept] = np.arange(len(self.kept))
        return numbers

    def corners(self, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The three coarse nodes around each of these fine ones."""
        return self.triangles[self.holder[nodes]]

    def interpolate(
        self, values: np.ndarray, nodes: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Values at the coarse nodes, at these fine ones."""
        return (values[self.corners(nodes)] * self.weights[nodes]).sum(axis=-1)

    def stand_ins(self, nodes: np.ndarray, bed: np.ndarray, of_a_crest: bool = False) -> np.ndarray:
        """The coarse node that best takes the place of each fine one. `bed` is the fine mesh's.

        It is a corner of its triangle, on like ground, and rather lower than higher: a gauge at the
        foot of a dyke must not move to the dry crest. The stand-in `of_a_crest` is rather higher.
        """
        corners = self.corners(nodes)
        rise = bed[self.kept[corners]] - bed[nodes, None]
        rise = -rise if of_a_crest else rise
        unlike = np.maximum(2 * rise, -rise)  # in metres, against the whole triangle's weight of 1
        best = corners[np.arange(len(nodes)), (unlike - self.weights[nodes]).argmin(axis=1)]
        return np.where(self.numbers[nodes] >= 0, self.numbers[nodes], best)


def locate(
    x: np.ndarray, y: np.ndarray, triangles: np.ndarray, near: np.ndarray, on_wall: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The triangle of every node and its weights there, by a walk from the corner `near` it.

    A walk never crosses a wall, so a node that a straightened wall has left outside takes the
    nearest triangle on its own side.
    """
    from scipy.spatial import KDTree

    twin = twins(triangles).reshape(-1, 3)
    of_corner = np.zeros(len(x), int)
    np.maximum.at(of_corner, triangles.ravel(), np.arange(triangles.size) // 3)
    holder, weights = np.zeros(len(x), np.int32), np.full((len(x), 3), -np.inf)

    def walk(nodes: np.ndarray, at: np.ndarray) -> None:
        for _ in range(_MOST_STEPS):
            corners = triangles[at]
            here = opposite_areas(x[corners] - x[nodes, None], y[corners] - y[nodes, None])
            here /= here.sum(axis=1, keepdims=True).clip(1e-300)
            is_better = here.min(axis=1) > weights[nodes].min(axis=1)
            holder[nodes[is_better]], weights[nodes[is_better]] = at[is_better], here[is_better]
            exits = np.where(twin[at] == NO_TWIN, 0, here)
            goes_on = exits.min(axis=1) < -1e-9
            nodes, at = nodes[goes_on], twin[at, exits.argmin(axis=1)][goes_on] // 3

    walk(np.arange(len(x)), of_corner[near])
    # A corner or an island may have stood in the way. A wall's nodes start again from the two
    # walls that meet `near` them, and others from the triangles around them.
    walls = np.flatnonzero(twin.ravel() == NO_TWIN)
    for ends in edges(triangles):
        np.put(of_corner, ends[walls], walls // 3)
        walk(np.flatnonzero(on_wall), of_corner[near[on_wall]])
    lost = np.flatnonzero((weights.min(axis=1) < -1e-6) & ~on_wall)
    centres = KDTree(np.column_stack([x[triangles].mean(axis=1), y[triangles].mean(axis=1)]))
    ranks = list(range(1, min(_RESTARTS, len(triangles)) + 1))
    for starts in centres.query(np.column_stack([x[lost], y[lost]]), ranks)[1].T:
        walk(lost, starts)
    weights = np.where(weights > 1e-9, weights, 0)
    return holder, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
