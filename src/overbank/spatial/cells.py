"""A mesh for values that belong to cells, as finite-volume solvers compute them.

Averaging cells onto their corners would mix the water beside a wall with the top of that wall, and
so raise its level. The cells' centres become the nodes instead, and keep their values: the centres
around each corner make a polygon, which is cut into triangles (the dual mesh). Corners on the
mesh's edge are nodes too, with the values of the nearest cell, so that no ground is left out.
Areas and volumes count whole cells, as the solver's own do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from overbank.errors import OverbankError
from overbank.spatial.mesh import Mesh, Region

_FLAT = 1e-4  # of a cell's area: a smaller triangle is three points on a line, but for rounding


@dataclass(frozen=True)
class CellMesh(Mesh):
    """`areas` is the cell of each node, in the square of the coordinates' unit; 0 at a corner."""

    areas: np.ndarray = field(kw_only=True)

    def region(self, polygon: Sequence[Sequence[float]] | None) -> Region:
        counted = self.areas > 0
        nodes = np.flatnonzero(counted if polygon is None else counted & self.inside(polygon))
        if not len(nodes):
            raise self._empty_polygon("cell of the mesh")
        areas = self.areas if self.scales is None else self.areas * self.scales.prod(axis=1)
        return Region(nodes, areas[nodes])


def mesh_of_nodes(x: np.ndarray, y: np.ndarray, faces: np.ndarray) -> Mesh:
    """For values at the corners. `faces` is (count, most corners), filled up with -1."""
    _require_sound(x, y, faces)
    fans = np.vstack([faces[:, [0, k, k + 1]] for k in range(1, faces.shape[1] - 1)])
    return Mesh(x, y, fans[(fans >= 0).all(axis=1)].astype(np.int32), np.zeros(len(x)))


def mesh_of_cells(x: np.ndarray, y: np.ndarray, faces: np.ndarray) -> tuple[CellMesh, np.ndarray]:
    """For values on the faces: the mesh, and the face whose values each of its nodes takes."""
    _require_sound(x, y, faces)
    count, corners = len(faces), x + 1j * y  # points as complex numbers, to subtract and cross
    face, start, end = _sides(faces)
    centres = _sums(face, corners[start]) / np.bincount(face)
    areas = np.bincount(face, _area(centres[face], corners[start], corners[end]))
    start, end = np.where(areas[face] < 0, [end, start], [start, end])  # all anticlockwise now
    areas = np.abs(areas)

    # Each side that two faces share gives one triangle of the polygon around its first corner.
    beyond = _faces_beyond(face, start, end, len(x))
    shared = beyond >= 0
    around, right, left = start[shared], beyond[shared], face[shared]
    nearest = _nearest_faces(face, start, np.abs(centres[face] - corners[start]), len(x))
    is_side = (nearest[around] == right) | (nearest[around] == left)
    is_flat = _area(centres[nearest[around]], centres[right], centres[left]) < _FLAT * areas[left]
    # A polygon is cut from one of its centres, unless it is open or that would fold a triangle.
    added = np.unique(np.concatenate([start[~shared], end[~shared], around[is_flat & ~is_side]]))
    apex = nearest.copy()
    apex[added] = count + np.arange(len(added))
    triangles = np.vstack(
        [
            np.column_stack([apex[around], right, left]),
            np.column_stack([apex[start], apex[end], face])[~shared],
        ]
    )
    nodes = np.concatenate([centres, corners[added]])
    mesh = CellMesh(
        nodes.real.copy(),
        nodes.imag.copy(),
        triangles[_area(*nodes[triangles.T]) > 0].astype(np.int32),
        np.zeros(len(nodes)),
        areas=np.concatenate([areas, np.zeros(len(added))]),
    )
    return mesh, np.concatenate([np.arange(count), nearest[added]])


def _require_sound(x: np.ndarray, y: np.ndarray, faces: np.ndarray) -> None:
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise OverbankError("some coordinates of its mesh are not numbers. Write the file again.")
    if not len(faces) or faces.shape[1] < 3 or faces[:, :3].min() < 0 or faces.max() >= len(x):
        raise OverbankError(
            "a face of its mesh names a node that does not exist. Check `start_index` and "
            "`_FillValue`."
        )


def _sides(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each side of each face: that face, and the corners where the side starts and ends."""
    following = np.roll(faces, -1, axis=1)
    following = np.where(following < 0, faces[:, :1], following)
    exists = (faces >= 0) & (faces != following)  # some files repeat a triangle's last corner
    return np.nonzero(exists)[0], faces[exists].astype(int), following[exists].astype(int)


def _faces_beyond(face: np.ndarray, start: np.ndarray, end: np.ndarray, size: int) -> np.ndarray:
    """The face that has each side the other way round, or -1 on the mesh's edge."""
    forwards, backwards = start * size + end, end * size + start
    order = np.argsort(forwards)
    found = order[np.searchsorted(forwards, backwards, sorter=order).clip(max=len(order) - 1)]
    return np.where(forwards[found] == backwards, face[found], -1)


def _nearest_faces(
    face: np.ndarray, corner: np.ndarray, distance: np.ndarray, size: int
) -> np.ndarray:
    order = np.lexsort([distance, corner])
    used, first = np.unique(corner[order], return_index=True)
    nearest = np.full(size, -1)
    nearest[used] = face[order[first]]
    return nearest


def _sums(groups: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.bincount(groups, points.real) + 1j * np.bincount(groups, points.imag)


def _area(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """Of triangles; negative if they turn clockwise."""
    return ((second - first).conjugate() * (third - first)).imag / 2
